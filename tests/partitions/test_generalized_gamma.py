import math
from collections import Counter
from functools import cache

import mpmath
import numpy as np
import pytest
from conformance import check_law
from enumeration import assert_follows, set_partitions
from scipy import special, stats

import lepage as lp

NGG = lp.NormalizedGeneralizedGamma
PROCESSES = [(0.5, 1.0), (0.1, 30.0), (0.9, 0.01), (0.02, 0.5)]


@cache
def weight(alpha, mass, n, k):
    """V(n, k) as an alternating sum of incomplete gamma functions, in high precision."""
    with mpmath.workdps(60):
        a, b = mpmath.mpf(alpha), mpmath.mpf(mass)
        terms = (
            (-1) ** i * math.comb(n - 1, i) * b ** (i / a) * mpmath.gammainc(k - i / a, b)
            for i in range(n)
        )
        return float(a ** (k - 1) * mpmath.exp(b) * mpmath.fsum(terms) / mpmath.gamma(n))


def chance(alpha, mass, labels):
    sizes = np.bincount(labels)
    return weight(alpha, mass, len(labels), len(sizes)) * special.poch(1 - alpha, sizes - 1).prod()


@pytest.mark.parametrize(("alpha", "mass"), PROCESSES)
def test_against_enumeration(alpha, mass):
    process, n = NGG(alpha, mass), 6
    shapes, blocks, frequencies = Counter(), np.zeros(n + 1), np.zeros(n + 1)
    for labels in set_partitions(n):
        sizes, p = np.bincount(labels), chance(alpha, mass, labels)
        assert process.eppf(sizes) == pytest.approx(p, rel=1e-12, abs=0)
        shapes[tuple(sorted(sizes))] += p
        blocks[len(sizes)] += p
        frequencies += p * np.bincount(sizes, minlength=n + 1)
    assert blocks.sum() == pytest.approx(1, rel=1e-13)
    for sizes, p in shapes.items():
        assert process.log_sampling_formula(Counter(sizes)) == pytest.approx(np.log(p), abs=1e-12)
    np.testing.assert_allclose(process.n_blocks(n).pmf(np.arange(n + 1)), blocks, 1e-11)
    np.testing.assert_allclose(process.expected_frequencies(n), frequencies[1:], 1e-11)
    start = (0, 0, 1)
    following = [chance(alpha, mass, (*start, j)) / chance(alpha, mass, start) for j in range(3)]
    np.testing.assert_allclose(process.predictive([2, 1]), following, 1e-12)
    assert process.predictive([]) == [1]


@pytest.mark.parametrize(("alpha", "mass"), PROCESSES)
def test_continuations_against_enumeration(alpha, mass):
    process, start, m, state = NGG(alpha, mass), (0, 0, 1), 3, {"n": 3, "k": 2}
    paths = {
        labels: chance(alpha, mass, labels) / chance(alpha, mass, start)
        for labels in set_partitions(3 + m, start)
    }
    joint = np.zeros((m + 1, m + 1))
    for labels, p in paths.items():
        joint[max(labels) - 1, sum(label > 1 for label in labels)] += p
    values = np.arange(m + 1)
    laws = process.new_blocks(m, **state), process.draws_in_new_blocks(m, **state)
    for law, pmf in zip(laws, (joint.sum(axis=1), joint.sum(axis=0)), strict=True):
        np.testing.assert_allclose(law.pmf(values), pmf, 1e-11)
        assert law.mean() == pytest.approx(values @ pmf, rel=1e-11)
        assert law.var() == pytest.approx((values - law.mean()) ** 2 @ pmf, rel=1e-10)
    covariance = values @ joint @ values - laws[0].mean() * laws[1].mean()
    assert process.new_covariance(m, **state) == pytest.approx(covariance, rel=1e-10)
    last_is_new = sum(p for labels, p in paths.items() if labels[-1] > max(labels[:-1]))
    assert process.discovery_probability(m - 1, **state) == pytest.approx(last_is_new, rel=1e-11)

    rng = np.random.default_rng(0)
    drawn = ((*start, *process.sample_partition(m, rng, sizes=[2, 1])) for _ in range(2000))
    assert_follows(Counter(drawn), paths)
    pairs = zip(*process.sample_new(m, **state, size=20_000, rng=rng), strict=True)
    assert_follows(Counter(pairs), dict(np.ndenumerate(joint)))


@pytest.mark.parametrize(("alpha", "mass"), [*PROCESSES, (0.7, 1e5), (1e-6, 1e7), (0.3, 1e-20)])
def test_a_million_draws_have_probabilities_that_add_to_one(alpha, mass):
    """The total is taken before the table scales it."""
    process = NGG(alpha, mass)
    law = process.n_blocks(10**6)
    assert abs(law._table.log_total) < 1e-10
    # Blocks are opened one draw at a time.
    growth = process.n_blocks(10**6 + 1).mean() - law.mean()
    assert law.discovery_probability() == pytest.approx(growth, abs=1e-11 * law.mean())
    assert len(set(process.sample_partition(10**6, 0).tolist())) in range(
        int(law.ppf(1e-6)), int(law.isf(1e-6)) + 1
    )


@pytest.mark.parametrize(
    ("process", "limit"),
    [(NGG(1e-10, 2.5e10), lp.DirichletProcess(2.5)), (NGG(0.4, 1e-12), lp.PitmanYor(0.4, 0))],
)
def test_limits(process, limit):
    assert process.log_eppf([300, 20, 1]) == pytest.approx(limit.log_eppf([300, 20, 1]), abs=1e-8)
    k = limit.n_blocks(10**6).ppf([0.01, 0.5, 0.99])
    np.testing.assert_allclose(process.n_blocks(10**6).pmf(k), limit.n_blocks(10**6).pmf(k), 1e-7)


def test_the_normalised_inverse_gaussian_diversity():
    """The blocks over √n tend to mass/√T, for an inverse Gaussian total T."""
    process = NGG(0.5, 3.0)
    total, limit, s = stats.invgauss(1 / 3, scale=4.5), process.n_blocks_limit(), np.arange(1, 6)
    np.testing.assert_allclose(limit.cdf(s), total.sf((3 / s) ** 2), 1e-10)
    assert limit.moment(-2) == pytest.approx(total.mean() / 9, rel=1e-10)
    for exact, law in (
        (process.n_blocks(1e14), limit),
        (process.new_blocks(1e14, n=50, k=4), process.new_blocks_limit(n=50, k=4)),
    ):
        assert exact.mean() / 1e7 == pytest.approx(law.mean(), rel=1e-5)
        assert exact.std() / 1e7 == pytest.approx(law.std(), rel=1e-5)
        check_law(exact)
        check_law(law)


def test_draws_in_new_blocks_from_tables():
    process = NGG(0.6, 4.0)
    law, values = process.draws_in_new_blocks(400, n=30, k=12), np.arange(401)
    assert law.pmf(values) @ values == pytest.approx(law.mean(), rel=1e-10)
    sizes = np.arange(1, 301)
    frequencies = process.expected_frequencies(300)
    assert frequencies @ sizes == pytest.approx(300, rel=1e-10)
    assert frequencies.sum() == pytest.approx(process.n_blocks(300).mean(), rel=1e-10)


def test_sticks_have_the_predictive_rule_as_their_mean():
    process, rng = NGG(0.6, 2.0), np.random.default_rng(0)
    for sizes, means in (([5, 1], process.predictive([5, 1])[:2]), ([], [process.eppf([2])])):
        draws = np.array([process.stick_weights(3, rng, sizes=sizes) for _ in range(2000)])
        draws = draws[:, : len(means)]
        assert np.all(abs(draws.mean(axis=0) - means) < 4.5 * stats.sem(draws))


@pytest.mark.parametrize(
    "process", [lp.PitmanYor(0.5, 1), lp.PitmanYor(-1, 4), NGG(0.7, 2.0)], ids=repr
)
def test_posterior_under_a_base_with_atoms(process):
    """The mean mass of a value is the chance that it comes next, summed over all partitions."""

    def probability(values):
        total = 0.0
        for labels in set_partitions(len(values)):
            pairs = set(zip(labels, values, strict=True))
            if len(pairs) == max(labels) + 1:
                chances = (0.3 if value else 0.7 for _, value in pairs)
                total += process.eppf(np.bincount(labels)) * math.prod(chances)
        return total

    seen, base, rng = [1, 1, 1, 1, 0, 0], stats.bernoulli(0.3), np.random.default_rng(0)
    measures = (process.sample_measure(5, rng, base=base, observations=seen) for _ in range(1500))
    masses = [measure(0.5, 1) for measure in measures]
    exact = probability([*seen, 1]) / probability(seen)
    assert abs(np.mean(masses) - exact) < 4 * stats.sem(masses)


def test_ten_equal_observations():
    process, base, rng = lp.PitmanYor(0.5, 1), stats.bernoulli(0.5), np.random.default_rng(0)
    measures = (
        process.sample_measure(5, rng, base=base, observations=[1] * 10) for _ in range(600)
    )
    masses = [measure(0.5, 1) for measure in measures]
    assert abs(np.mean(masses) - 0.885) < 4 * stats.sem(masses)


def test_from_mean_blocks_and_bad_input():
    for known in ({"alpha": 0.25}, {"mass": 3.0}):
        assert NGG.from_mean_blocks(20, 1000, **known).n_blocks(1000).mean() == pytest.approx(20)
    assert NGG(0.5).n_blocks([0, 1, 2]).mean() == pytest.approx(
        [0, 1, 2 - weight(0.5, 1, 2, 1) / 2]
    )
    for make, message in (
        (lambda: NGG(0, 1), r"alpha must be in \(0, 1\)"),
        (lambda: NGG(0.5, -1), "mass must be in"),
        (lambda: NGG(0.5).log_weight(3, 4), "cannot come from"),
        (lambda: NGG.from_mean_blocks(2, 1000, alpha=0.5), "mean must be in"),
    ):
        with pytest.raises(ValueError, match=message):
            make()
