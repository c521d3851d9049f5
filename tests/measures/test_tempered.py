"""The tempered stable law against closed forms, its Laplace transform and high precision."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import lepage as lp


@pytest.mark.parametrize("mass", [1e-30, 1e-8, 0.01, 1, 30, 1e4])
def test_inverse_gaussian_in_both_far_tails(mass):
    law, p = lp.PositiveTemperedStable(0.5, mass), [1e-200, 1e-9, 0.01, 0.4]
    for x in [*law.ppf(p), *law.isf(p), law.mean()]:
        with mp.workdps(120):
            root, half = mp.sqrt(2 * mp.mpf(x)), mp.mpf(mass) / 2 / x
            image = mp.exp(2 * mp.mpf(mass)) * mp.ncdf(-root * (1 + half))
            pdf = mp.npdf(root * (1 - half)) * root * half / x
            tails = mp.ncdf(root * (1 - half)) + image, mp.ncdf(root * (half - 1)) - image
            expected = [float(mp.log(value)) for value in (pdf, *tails)]
        found = law.logpdf(x), law.logcdf(x), law.logsf(x)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("alpha", "mass"), [(0.001, 0.5), (0.02, 3), (0.3, 0.1), (0.8, 0.01)])
def test_against_the_power_series(alpha, mass):
    """The stable density's series, tempered and integrated term by term."""
    law = lp.PositiveTemperedStable(alpha, mass, 2.0)
    for x in (0.02, 0.7, 90.0):
        with mp.workdps(40):
            a, pdf, sf = mp.mpf(alpha), 0, 0
            for k in range(1, 50):
                term = mp.exp(mass * 2**a) * (-mp.mpf(mass)) ** k / mp.fac(k) * mp.rgamma(-k * a)
                pdf += term * mp.mpf(x) ** (-k * a - 1) * mp.exp(-2 * mp.mpf(x))
                sf += term * 2 ** (k * a) * mp.gammainc(-k * a, 2 * x) if term else 0
        np.testing.assert_allclose([law.pdf(x), law.sf(x)], [float(pdf), float(sf)], rtol=1e-11)


def test_random_parameters():
    """Draws follow the cdf and the Laplace transform, and the density is the cdf's slope."""
    rng = np.random.default_rng(0)
    for _ in range(40):
        alpha = rng.choice([rng.uniform(0.02, 0.98), 1 - 10 ** rng.uniform(-5, -1)])
        rate, tilt = (
            10 ** rng.uniform(-6, 6),
            10.0 ** rng.choice([-3, 0, 0, 1, 8]) * rng.uniform(0.5, 2),
        )
        law = lp.PositiveTemperedStable(alpha, tilt / rate**alpha, rate)
        draws, p = law.rvs(20_000, rng), np.linspace(0.05, 0.95, 10)
        x = law.ppf(p)
        assert np.abs((draws[:, None] <= x).mean(axis=0) - p).max() < stats.kstwo.isf(1e-5, 20_000)
        at = 1 / law.median()
        values = np.exp(-at * draws)
        expected = np.exp(-tilt * np.expm1(alpha * np.log1p(at / rate)))
        assert abs(values.mean() - expected) < 5 * values.std() / np.sqrt(len(draws)) + 1e-4
        step = 1e-4 / (law.pdf(x) + 1 / x)
        slope = (law.cdf(x + step) - law.cdf(x - step)) / (2 * step)
        np.testing.assert_allclose(slope, law.pdf(x), rtol=1e-4)


def test_moments_and_broadcasting():
    law, peer = lp.PositiveTemperedStable(0.5, 4.0, 1.0), stats.invgauss(1 / 4, scale=8)
    np.testing.assert_allclose(
        [law.moment(k) for k in range(5)], [peer.moment(k) for k in range(5)]
    )
    assert (law.mean(), law.var()) == pytest.approx((peer.mean(), peer.var()))
    assert lp.PositiveTemperedStable(0.5, 1, 0).mean() == np.inf
    many = lp.PositiveTemperedStable([[0.3], [0.6]], [0.5, 50, 5000], 2.0)
    assert many.cdf(1.0).shape == many.ppf(0.3).shape == many.rvs(rng=0).shape == (2, 3)
    draws = many.rvs((5000, 2, 3), rng=0)
    assert np.all(np.abs(draws.mean(axis=0) - many.mean()) < 4.5 * many.std() / np.sqrt(5000))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lp.PositiveTemperedStable(1.0), "alpha must be in"),
        (lambda: lp.PositiveTemperedStable(0.5, 0), "mass must be in"),
        (lambda: lp.PositiveTemperedStable(0.5, 1, np.nan), "rate must be in"),
        (lambda: lp.PositiveTemperedStable(0.5).rvs(10**10), "80.0 GB of memory"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "parameters",
    [(0.6, 3, 1), (0.05, 1, 1), (0.99, 1, 0), (0.3, 1e6, 2), (0.001, 0.01, 1), (0.5, 1e-9, 1)],
)
def test_tables_change_values_only_within_the_tolerance(parameters):
    law = lp.PositiveTemperedStable(*parameters)
    x = np.r_[law.rvs(4000, rng=0), 0, -1, np.inf, np.nan, np.geomspace(1e-9, 1e9, 96)]
    for method in (law.logpdf, law.logcdf, law.logsf):
        np.testing.assert_allclose(method(x)[-500:], method(x[-500:]), rtol=1e-12, atol=1e-12)
