"""Random measures: formulas against known values, samplers against their Laplace functionals."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, stats

import lepage as lp
from lepage.measures.jumps import METHODS, Intensity


def assert_mean(values, expected):
    values = np.asarray(values)
    assert abs(values.mean() - expected) < 4.5 * values.std() / np.sqrt(len(values))


def realisations(measure, count, **options):
    rng = np.random.default_rng(0)
    return [measure.sample(rng=rng, **options) for _ in range(count)]


def test_known_values():
    tempered, gamma = lp.GeneralizedGammaMeasure(0.5, 2, 1), lp.GammaMeasure(2, 1)
    found_and_known = [
        (tempered.laplace(), 0.43673567711547),
        (tempered.levy_tail(0.1), 1.9192428253936),
        (gamma.levy_tail(0.1), 3.6458479168388),
        (np.exp(Intensity(0.5, 1.0).log_level("ferguson-klass", 0.5)), 0.20226535338837),
        (np.exp(Intensity(0.0, 1.0).log_level("ferguson-klass", 0.5)), 0.55322150359301),
        (2 * np.exp(Intensity(0.5, 1.0).log_moment(1, np.log(0.1))), 0.34527915398142),
        (np.exp(Intensity(0.5, 2.0).log_omitted("rosinski", 10 / np.pi**0.5)), 0.051892726126587),
        (lp.GammaMeasure(2, lambda x: 1 + x).laplace(), 256 / 729),
    ]
    np.testing.assert_allclose(*np.transpose(found_and_known), rtol=1e-12)


@pytest.mark.parametrize("alpha", [0.0, 1e-9, 0.3, 0.9, 1 - 1e-9])
def test_tail_and_its_inverse(alpha):
    intensity, sizes = Intensity(alpha, 3.0), np.array([1e-250, 1e-9, 0.1, 0.66, 0.67, 5, 200])
    with mp.workdps(40):
        a = mp.mpf(alpha)
        constant = a * 3**a / mp.gamma(1 - a) if alpha else 1
        expected = [float(constant * mp.gammainc(-a, 3 * mp.mpf(size))) for size in sizes]
    np.testing.assert_allclose(np.exp(intensity.log_tail(np.log(sizes))), expected, rtol=1e-12)
    back = np.exp(intensity.log_level("ferguson-klass", np.array(expected)))
    np.testing.assert_allclose(back, sizes, rtol=1e-11)


@pytest.mark.parametrize(
    "measure",
    [
        lp.GammaMeasure(2, 3),
        lp.StableMeasure(0.6, 2),
        lp.GeneralizedGammaMeasure(lambda x: 0.2 + x / 2, 2, lambda x: 1 + x),
    ],
)
def test_density_integrates_to_the_tail_and_the_exponent(measure):
    assert integrate.quad(measure.levy_density, 0.3, np.inf)[0] == pytest.approx(
        measure.levy_tail([0.3])[0]
    )
    exponent = integrate.quad(lambda s: -np.expm1(-2 * s) * measure.levy_density(s), 0, np.inf)[0]
    assert measure.laplace(2) == pytest.approx(np.exp(-exponent), rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "measure",
    [
        lp.GammaMeasure(2, lambda x: 1 + x),
        lp.StableMeasure(0.9, 0.7, fixed={0.2: stats.expon(), 0.3: 0.25}),
        lp.GeneralizedGammaMeasure(0.9, 2, 3),
        lp.GeneralizedGammaMeasure(lambda x: 0.9 - x / 2, lambda x: 3 * x, 2),
    ],
    ids=["gamma", "stable", "tempered", "uneven"],
)
def test_samplers_match_the_laplace_functional(measure, method):
    draws = realisations(measure, 600, tolerance=0.01, method=method)
    assert_mean([np.exp(-draw.total) for draw in draws], measure.laplace())
    assert_mean([np.exp(-draw.integrate(np.cos)) for draw in draws], measure.laplace(np.cos))
    left = measure.laplace(lambda x: 2 * (x <= 0.5))
    assert_mean([np.exp(-2 * draw(0, 0.5)) for draw in draws], left)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("alpha", "rate"), [(0.0, 2.0), (0.4, 9.0), (0.2, 0.0)])
def test_omitted_cumulants_are_those_of_the_later_jumps(method, alpha, rate):
    intensity, rng = Intensity(alpha, rate), np.random.default_rng(1)
    jumps = np.exp(intensity.log_jumps(method, rng.uniform(0.5, 3, 100_000), rng))
    for order in (1, 2):
        early, late = np.exp(intensity.log_omitted(method, np.array([0.5, 3]), order))
        assert_mean(2.5 * jumps**order, early - late)


@pytest.mark.parametrize("mass", [0.3, 8])
def test_normalised_gamma_measure_is_dirichlet(mass):
    base = stats.Normal()
    edges, cells = base.icdf([0, 0.2, 0.5, 1]), np.array([0.2, 0.3, 0.5])
    draws = realisations(lp.GammaMeasure(mass, 5, base=base), 1000)
    masses = np.array([draw.normalize()(edges[:-1], edges[1:]) for draw in draws])
    np.testing.assert_allclose(masses.sum(axis=1), 1)
    for column, cell in zip(masses.T, cells, strict=True):
        assert stats.kstest(column, stats.beta(mass * cell, mass * (1 - cell)).cdf).pvalue > 1e-4
    assert_mean(masses[:, 0] * masses[:, 1], mass * 0.2 * 0.3 / (mass + 1))


@pytest.mark.parametrize("theta", [-0.3, 0.0, 4.0])
def test_tilting_gives_pitman_yor(theta):
    rng = np.random.default_rng(2)
    draws = [lp.StableMeasure(0.5, 3).sample_tilted(theta, 0.01, rng=rng) for _ in range(500)]
    assert_mean([np.sum(draw.shares**2) for draw in draws], 0.5 / (1 + theta))
    # At α = 1/2 the tilted total is mass²/(4·Gamma(θ + 1/2)).
    gammas = [9 / 4 / draw.total for draw in draws]
    assert stats.kstest(gammas, stats.gamma(theta + 0.5).cdf).pvalue > 1e-4


def test_tolerance_bounds_the_reported_error():
    measure = lp.GeneralizedGammaMeasure(0.8, 3, 1)
    coarse, fine = measure.sample(1e-3, rng=0), measure.sample(1e-5, rng=0)
    assert coarse.error < 2e-3 and fine.error < 2e-5 and fine.omitted < coarse.omitted
    assert np.all(np.diff(fine.weights) <= 0)
    assert fine.weights.sum() + fine.omitted == pytest.approx(fine.total)
    with pytest.raises(ValueError, match=r"tolerance 1e-12.* GB of memory; the limit is 8 GB"):
        measure.sample(1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_extreme_parameters_still_normalise(method):
    for measure in (
        lp.GammaMeasure(1e-5),
        lp.StableMeasure(1e-3),
        lp.GeneralizedGammaMeasure(1e-3, 1e-3, 1e100),
        lp.GeneralizedGammaMeasure(0.999, 1e-8, 1e-100),
        lp.GammaMeasure(lambda x: 5.0 * (x > 0.5)),
    ):
        draw = measure.sample(method=method, rng=3).normalize()
        assert draw(0, 1) == pytest.approx(1) and draw.error < 2e-3


def test_draws_from_a_realisation_follow_it():
    for rate in (1.0, lambda x: np.exp(2 * x)):
        draw = lp.GeneralizedGammaMeasure(0.9, 1, rate, base=stats.norm()).sample(rng=4)
        points = draw.rvs((100, 200), rng=5).ravel()
        assert_mean(points <= 0.3, draw.normalize()(high=0.3))
        assert_mean(np.isin(points, draw.atoms), 1 - draw.omitted_share)
        assert draw(lambda x: x <= 0.3) == pytest.approx(draw(high=0.3), rel=1e-3)
        assert np.ndim(draw.rvs(rng=0)) == 0
    assert draw.plot().axes[0].lines


@pytest.mark.parametrize("method", METHODS)
def test_rate_zero_is_the_stable_measure(method):
    measure = lp.GeneralizedGammaMeasure(0.6, 2, 0)
    assert measure.laplace(3) == pytest.approx(np.exp(-2 * 3**0.6))
    stable = lp.StableMeasure(0.6, 2).sample(method=method, rng=0)
    np.testing.assert_array_equal(measure.sample(method=method, rng=0).weights, stable.weights)


def test_discrete_and_multivariate_bases():
    counts = lp.StableMeasure(0.8, base=stats.poisson(3)).sample(rng=6)
    assert counts(1, 2) == pytest.approx(counts(lambda k: k == 2), rel=1e-12)
    plane = lp.GammaMeasure(4, base=stats.multivariate_normal([0, 0]), fixed={(9, 9): 1.0})
    draw = pickle.loads(pickle.dumps(plane)).sample(rng=7)
    assert draw.rvs(5, rng=0).shape == (5, 2) and draw(lambda x: x[:, 0] > 8) == pytest.approx(1)
    assert plane.laplace(lambda x: x[:, 0] > 0) == pytest.approx(2**-2 / np.e, rel=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lp.StableMeasure(1.0), "alpha must be in"),
        (lambda: lp.GammaMeasure(1, 0), "rate must be in"),
        (lambda: lp.GammaMeasure(fixed=[0.5]), "fixed must map"),
        (lambda: lp.GammaMeasure().sample().integrate(lambda x: x * np.nan), "not NaN"),
        (lambda: lp.GammaMeasure(base="normal"), "expected a law"),
        (lambda: lp.GammaMeasure(1, lambda x: x - 0.5).sample(), "rate must be in"),
        (lambda: lp.GammaMeasure().sample(method="x"), "method must be one of"),
        (lambda: lp.GammaMeasure().laplace(-1), "function must be in"),
        (lambda: lp.GammaMeasure().sample()(1, 0), "low ≤ high"),
        (lambda: lp.StableMeasure(0.5).sample_tilted(-0.5), "theta must be in"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
