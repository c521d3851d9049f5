"""Every law passes the conformance test, at seeded points from all of its parameter range.

Each function below makes one law from a generator. A new law needs one more of them.
"""

import numpy as np
import pytest
from conformance import check_law, random_state, spread, unit

import lepage as lp


def stable(rng):
    near = spread(rng, -12, -1)
    alphas = [rng.uniform(0.02, 2), rng.uniform(1, 2), 0.02, 1 - near, 1, 1 + near, 2 - near, 2]
    beta = rng.choice([-1, 1]) * rng.choice([0, unit(rng), 1])
    alpha = rng.choice(alphas)
    scale = spread(rng, -30 if alpha > 0.03 else 0, 30)  # a tail of 1e-9 must have x/scale finite
    loc = rng.choice([0, scale * rng.normal()])
    return lp.Stable(alpha, beta, loc, scale, rng.choice(["S0", "S1"]))


def student_t(rng):
    return lp.StudentT(spread(rng, -0.7, 7), rng.normal(), spread(rng, -3, 3))


def skew_t(rng):
    return lp.SkewT(spread(rng, -0.7, 4), spread(rng, -0.7, 4), rng.normal(), spread(rng, -3, 3))


def tempered_stable(rng):
    rate = rng.choice([0, spread(rng, -9, 9), spread(rng, -1, 1)])
    return lp.PositiveTemperedStable(unit(rng), spread(rng, -9, 9), rate)


def mittag_leffler(rng):
    return lp.GeneralizedMittagLeffler(unit(rng), spread(rng, -3, rng.choice([2, 10])) - 1)


def _draws(rng):
    return int(spread(rng, 0, rng.choice([3, 15])))


def n_blocks(rng):
    alpha, theta, _, _ = random_state(rng)
    return lp.PitmanYor(alpha, theta).n_blocks(_draws(rng))


def new_blocks(rng):
    alpha, theta, n, k = random_state(rng)
    return lp.PitmanYor(alpha, theta).new_blocks(_draws(rng), n=n, k=k)


def draws_in_new_blocks(rng):
    alpha, theta, n, k = random_state(rng)
    return lp.PitmanYor(alpha, theta).draws_in_new_blocks(_draws(rng), n=n, k=k)


def new_blocks_limit(rng):
    alpha, theta, n, k = random_state(rng, rng.uniform(0.01, 1))
    return lp.PitmanYor(alpha, theta).new_blocks_limit(n=n, k=k)


def _economy(rng, alpha=None, sigma=None):
    alpha, theta, n, k = random_state(rng, alpha)
    return lp.GrowthModel(alpha, theta, sigma or unit(rng), spread(rng, -4, 4)), {"n": n, "k": k}


def output(rng):
    return _economy(rng)[0].output(_draws(rng))


def new_output(rng):
    model, state = _economy(rng)
    return model.new_output(int(spread(rng, 0, 2.5)), **state)


def output_limit(rng):
    alpha = rng.uniform(0.01, 1)
    return _economy(rng, alpha, rng.choice([alpha, unit(rng)]))[0].limit()


def new_output_limit(rng):
    model, state = _economy(rng, sigma=1 - 1e-10)
    return model.new_limit(**state)


def balanced_limit(rng):
    alpha = rng.uniform(0.01, 1)
    model, state = _economy(rng, alpha, alpha)
    return model.new_limit(**state)


def new_species(rng):
    sizes = np.minimum(rng.zipf(1 + spread(rng, -1, 1), int(spread(rng, 0.5, 5))), 10**6)
    sizes = [*sizes, 1, 2]  # with singletons alone, or none, the likelihood has no maximum
    model = rng.choice(["generalized-gamma", "pitman-yor", "dirichlet"])
    fit = lp.fit_species(sizes, model, rng.choice(["bayes", "ml"]), rng=rng)
    return fit.new_species(int(spread(rng, 0, 12)))


CASES = {
    stable: 150,
    student_t: 15,
    skew_t: 25,
    tempered_stable: 30,
    mittag_leffler: 40,
    n_blocks: 40,
    new_blocks: 60,
    draws_in_new_blocks: 60,
    new_blocks_limit: 20,
    output: 20,
    new_output: 20,
    output_limit: 20,
    new_output_limit: 30,
    balanced_limit: 4,
    new_species: 20,
}


@pytest.mark.parametrize("make", CASES)
def test_conformance(make):
    for seed in range(CASES[make]):
        law = make(np.random.default_rng(seed))
        try:
            check_law(law)
        except Exception as error:
            error.add_note(f"seed {seed}: {law}")
            raise


@pytest.mark.parametrize(
    "law",
    [
        lp.Stable(0.1, 1, parameterization="S1"),
        lp.Stable(1 + 1e-9, -1 + 1e-9, parameterization="S1"),
        lp.PositiveTemperedStable(0.97, 1e6, 1e-3),
        lp.PositiveTemperedStable(0.01, 1e4, 1),
        lp.GrowthModel(0.99, -0.9, 0.99, 5).new_limit(n=1, k=1),
        lp.GrowthModel(0.05, 1e4, 0.05, 1e3).new_limit(n=1e8, k=1e5),
        lp.GrowthModel(0.5, 1, 0.5, 0.1).new_output(1000, n=10, k=4),
    ],
)
def test_corners(law):
    check_law(law)
