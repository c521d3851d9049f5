"""A measure with any Lévy density, against closed forms and the three families."""

import math

import numpy as np
import pytest
from scipy import special, stats

import lepage as lp


def tempered(alpha, rate):
    constant = alpha / special.gamma(1 - alpha) if alpha else 1
    return lambda s: 2 * constant * s ** (-1 - alpha) * np.exp(-rate * s)


@pytest.mark.parametrize("density", [lambda s: math.exp(-s) / s, lambda s: 1 / s if s < 1 else 0])
def test_a_function_of_single_numbers_is_told_the_way_through(density):
    with pytest.raises(ValueError, match=r"levy_density must take arrays.*np\.vectorize"):
        lp.RandomMeasure(density)
    tail = lp.RandomMeasure(np.vectorize(density, otypes=[float])).levy_tail(0.5)
    assert tail == pytest.approx(special.exp1(0.5) if density(2) else math.log(2))


def beta_process(c, top=1.0):
    return lambda s: np.where(s < top, c / s * (1 - s / top) ** (c - 1), 0)


@pytest.mark.parametrize(
    ("density", "family"),
    [
        (tempered(0, 3), lp.GammaMeasure(2, 3)),
        (tempered(0.5, 1e-9), lp.GeneralizedGammaMeasure(0.5, 2, 1e-9)),
        (tempered(0.005, 0), lp.StableMeasure(0.005, 2)),
        (tempered(0.995, 0), lp.StableMeasure(0.995, 2)),
    ],
)
def test_the_families_are_cases(density, family):
    measure, sizes = lp.RandomMeasure(density), [1e-120, 1e-9, 0.3, 40, 1e120]
    assert isinstance(family, lp.RandomMeasure)
    np.testing.assert_allclose(measure.levy_tail(sizes), family.levy_tail(sizes), 1e-10)
    assert measure.levy_density(0.3) == pytest.approx(family.levy_density(0.3))
    for function in (0.7, lambda x: 2.0 * (x > 0.5)):
        assert measure.laplace(function) == pytest.approx(family.laplace(function), rel=1e-10)
    ours, theirs = measure.sample(rng=1), family.sample(rng=1)
    assert ours.log_total == pytest.approx(theirs.log_total, abs=1e-9)
    np.testing.assert_allclose(ours.shares[:400], theirs.shares[:400], 1e-8, 1e-300)


@pytest.mark.parametrize(("c", "top"), [(0.1, 1.0), (0.5, 0.7), (1.0, 1.0), (3.0, 1.0)])
def test_beta_process(c, top):
    """Its Laplace exponent is Σ −(−λ)^k·c·B(k, c)/k!."""
    measure, k = lp.RandomMeasure(beta_process(c, top)), np.arange(1, 40)
    exponent = -np.sum((-2.0 * top) ** k * c * special.beta(k, c) / special.factorial(k))
    assert measure.laplace(2) == pytest.approx(np.exp(-exponent), rel=1e-6)
    rng = np.random.default_rng(0)
    draws = [measure.sample(rng=rng) for _ in range(150)]
    totals = [draw.total for draw in draws]
    assert abs(np.mean(totals) - top) < 4.5 * stats.sem(totals)
    assert max(draw.weights.max() for draw in draws) <= top * (1 + 1e-12)


def test_finitely_many_jumps():
    measure, rng = lp.RandomMeasure(lambda s: 0.8 * stats.gamma(5).pdf(s)), np.random.default_rng(0)
    assert measure.laplace() == pytest.approx(np.exp(-0.8 * (1 - 2**-5)), rel=1e-12)
    draws = [measure.sample(rng=rng) for _ in range(300)]
    counts = np.array([len(draw.atoms) for draw in draws])
    assert abs(counts.mean() - 0.8) < 4.5 * stats.sem(counts)
    jumps = np.concatenate([draw.weights for draw in draws])
    assert stats.kstest(jumps, stats.gamma(5).cdf).pvalue > 1e-4
    empty = draws[counts.argmin()]
    assert empty.total == empty(0, 1) == empty.error == 0
    with pytest.raises(ValueError, match="no mass"):
        empty.rvs()


def test_a_density_that_depends_on_the_location():
    measure = lp.RandomMeasure(lambda s, x: 2 * np.exp(-(1 + x) * s) / s)
    assert measure.laplace() == pytest.approx(256 / 729, rel=1e-10)
    # Here the small jumps fall evenly, and the large ones with the density 2x.
    many = lp.RandomMeasure(lambda s, x: 1000 * np.where(s < 1, 1.0, 2 * x * (s < 2)))
    draw = many.sample(rng=0)
    assert stats.kstest(draw.atoms[draw.weights > 1], stats.beta(2, 1).cdf).pvalue > 1e-4
    assert stats.kstest(draw.atoms[draw.weights < 1], "uniform").pvalue > 1e-4


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (3.0, "must be a function"),
        (lambda s: s**-2.0, "infinite sum"),
        (lambda s: 1 / s, "finite integral over the large"),
        (lambda s: np.where(s < 1, 1 / (1 - s), 0), "finite integral over the large"),
        (lambda s: (1 - s) / s, "negative at 1"),
        (lambda s: (1 - s) ** 0.5 / s, "not a finite number at the size 1"),
        (lambda s: 0 * s, "is 0 at every size"),
        (lambda s: 1.0, "one value for each"),
    ],
)
def test_bad_densities_are_named(density, message):
    with pytest.raises(ValueError, match=message):
        lp.RandomMeasure(density)
