"""The Poisson series against known values, quadrature and exact stable draws."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import lepage as lp

Series = lp.PoissonSeries

# The Kolmogorov distance at cutoffs 1, 3, 10, 30 and 100, to two digits.
DISTANCES = {
    (0.5, 0): [3.2e-2, 1.7e-3, 2.8e-6, 1.3e-9, 2.9e-13],
    (1.2, 0): [5.3e-3, 6.2e-4, 4.1e-5, 3.2e-6, 1.9e-7],
    (1.5, 0): [2.1e-3, 4.0e-4, 5.5e-5, 8.9e-6, 1.2e-6],
    (1.9, 0): [1.3e-4, 3.9e-5, 1.0e-5, 3.1e-6, 8.1e-7],
    (0.5, 0.5): [4.1e-2, 3.2e-3, 1.6e-5, 6.7e-8, 1.6e-10],
    (1.2, 0.5): [1.2e-2, 2.8e-3, 4.6e-4, 8.8e-5, 1.5e-5],
    (1.5, 0.5): [7.0e-3, 2.4e-3, 7.3e-4, 2.4e-4, 7.3e-5],
    (1.9, 0.5): [1.0e-3, 5.4e-4, 2.7e-4, 1.4e-4, 7.2e-5],
}


def test_known_values():
    series = Series.from_weights(1.5, 1, 1, 10)
    found_and_known = [
        (series.law.scale, 2.3967334100929),
        (Series(lp.Stable(1.5, 0.5, scale=2)).weight_sd, 2 * 0.5593612775082),
        (series.residual_mean, -6.4633040700957),
        (series.residual_var, 2.7849533001677),
        (series.residual_log_cf(2), -5.4859301079074 - 13.446488264499j),
        (Series.from_weights(1, 1, 1).residual_log_cf(2), -0.39779121988849 - 4.6316644967294j),
        (
            Series.from_weights(0.5, 1, 1).residual_log_cf(2),
            -0.0013332381013792 + 0.19998933410366j,
        ),
        (Series.from_weights(1, 1, 1, cutoff=1).shift, 0.093498305473915),
        (Series.from_weight_law(1, stats.norm(1, 1), cutoff=1).shift, 0.093498305473915),
        (Series.from_weight_law(0.5, stats.Normal(mu=1)).law.beta, 0.79267879479277),
        (Series(lp.Stable(1.5), 10).xi(1), 8.3076871728124e-4),
        (Series(lp.Stable(1.5), 100).xi(1), 8.3307620586112e-5),
        (Series(lp.Stable(0.5), 1000).xi(1), 1.6066316340982e-4),
    ]
    np.testing.assert_allclose(*np.transpose(found_and_known), rtol=1e-11)


@pytest.mark.parametrize(("alpha", "beta"), DISTANCES)
def test_kolmogorov_distance(alpha, beta):
    law = lp.Stable(alpha, beta, 5, 3)
    found = [Series(law, cutoff).kolmogorov_distance() for cutoff in (1, 3, 10, 30, 100)]
    known = np.array(DISTANCES[alpha, beta])
    assert np.all(np.abs(found - known) < 0.055 * 10 ** np.floor(np.log10(known)))


@pytest.mark.parametrize(("alpha", "beta"), [(0.1, 0.0), (0.5, 1.0), (1.0, -1.0)])
def test_kolmogorov_distance_is_that_of_the_draws(alpha, beta):
    series = Series(lp.Stable(alpha, beta, parameterization="S1"), 1)
    seen = stats.ks_2samp(series.rvs(200_000, 0), series.law.rvs(200_000, 1)).statistic
    assert seen == pytest.approx(series.kolmogorov_distance(), abs=0.005)


@pytest.mark.parametrize(("alpha", "beta", "tolerance"), [(1.5, 0.5, 1e-5), (0.3, 0, 1e-12)])
def test_cutoff_from_a_tolerance(alpha, beta, tolerance):
    series = Series.from_tolerance(lp.Stable(alpha, beta), tolerance)
    assert series.kolmogorov_distance() <= tolerance
    assert Series(series.law, 0.98 * series.cutoff).kolmogorov_distance() > tolerance


@pytest.mark.parametrize(
    ("alpha", "mean", "sd"), [(0.4, 1, 0), (1.0, -1, 0.2), (1.0, 0.3, 1), (1.9, 1, 0.5)]
)
def test_characteristic_function_by_quadrature(alpha, mean, sd):
    series = Series.from_weights(alpha, mean, sd, cutoff=1)
    for t in (-3.3, 4.3, 30.0):

        def integrand(v, t=t):  # by parts twice, and x = v¹⁰: no cancellation or pole at 0
            x = v**10
            curve = (1j * mean * t - (sd * t) ** 2 * x) ** 2 - (sd * t) ** 2
            wave = mp.exp(1j * mean * t * x - (sd * t * x) ** 2 / 2)
            return curve * wave * _second_integral(alpha, x) * 10 * v**9

        expected = mp.quad(integrand, np.linspace(0, 1, 9) ** 0.1)
        found = series.residual_log_cf(t) - 1j * t * series.residual_mean
        assert found == pytest.approx(complex(expected), rel=1e-11)


def _second_integral(alpha, x):
    """α·∫ (y − x)·y^(−1−α) dy from x to 1."""
    first = -mp.log(x) if alpha == 1 else (1 - x ** (1 - alpha)) / (1 - alpha)
    return alpha * first - (x ** (1 - alpha) - x)


@pytest.mark.parametrize("s", [1e-6, 0.5, 20.0, 1e4])
def test_delta_without_cancellation(s):
    with mp.workdps(60):
        a = mp.mpf(1.2) / 2
        t = (1 - a) * mp.mpf(s) ** 2 / (2 * 7 * a)
        expected = -mp.expm1(-t) / t - mp.gammainc(1 - a, 0, t) / t ** (1 - a) + a / (1 - a)
    assert Series(lp.Stable(1.2), 7).delta(s) == pytest.approx(float(expected), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "series",
    [
        Series(lp.Stable(0.4, 0.5, 1, 2), 20),
        Series(lp.Stable(0.7, 1, parameterization="S1"), 20),
        Series(lp.Stable(1.0, -0.6, 1, 3, "S1"), 20),
        Series(lp.Stable(1 + 1e-13, 0.8, 1, 3), 20),
        Series(lp.Stable(1.8, -1), 20),
        Series.from_weight_law(1.0, stats.expon(-0.3, 4), 20),
        Series.from_weight_law(1.4, stats.poisson(2, -1), 20, loc=3),
        Series.from_weight_law(1.4, stats.t(1.5)),
        Series.from_weight_law(1.0, stats.pareto(1.3, -2), 20, loc=1),
        Series.from_weight_law(0.4, stats.levy()),
        Series.from_weight_law(1.2, stats.zipf(2.5), 20),
    ],
)
def test_draws_cannot_be_told_from_exact_ones(series):
    assert stats.ks_2samp(series.rvs(100_000, 0), series.law.rvs(100_000, 1)).pvalue > 1e-3


def test_conditional_moments_give_the_law():
    series, rng = Series(lp.Stable(1.3, 0.7, -2, 3)), np.random.default_rng(0)
    mean, var = series.conditional(series.draw_arrivals((200, 250), rng))
    assert stats.kstest(rng.normal(mean, np.sqrt(var)).ravel(), series.law.cdf).pvalue > 1e-3
    assert series.conditional([]) == series.conditional([11]) == (series.shift, series.residual_var)
    assert stats.kstest(series.rvs(50_000, rng, residual=False), series.law.cdf).pvalue < 1e-3


@pytest.mark.parametrize("weights", [stats.norm(1, 1), stats.expon(), stats.bernoulli(0.2)])
@pytest.mark.parametrize("alpha", [0.6, 1.0, 1.5])
def test_the_residual_becomes_normal(alpha, weights):
    distances = []
    for cutoff in (1, 10, 300):
        series, upper = Series.from_weight_law(alpha, weights, cutoff), 3 * cutoff + 0.5
        mean, var, third = (series.residual_cumulant(order, upper) for order in (1, 2, 3))
        z = (series.residual_rvs(upper, 2500, rng=0) - mean) / np.sqrt(var)
        for order, expected in enumerate([0, 1, third / var**1.5], 1):
            assert abs(np.mean(z**order) - expected) < 5 * np.std(z**order) / 50
        distances.append(stats.kstest(z, "norm").statistic)
    assert distances[2] < stats.kstwo.isf(1e-4, 2500) < distances[0] and distances[1] < distances[0]


@pytest.mark.parametrize("alpha", [0.6, 1.0, 1.5])
def test_cumulants_on_a_range(alpha):
    series = Series.from_weights(alpha, 2, 1, cutoff=3)
    centring = 0 if alpha < 1 else np.log(8) if alpha == 1 else 3 * 8 ** (1 / 3)
    for order, moment in [(1, 2), (2, 5), (4, 43)]:
        expected = moment * mp.quad(lambda g, k=order: g ** (-k / alpha), [3, 8.5])
        expected -= 2 * centring * (order == 1)
        assert series.residual_cumulant(order, 8.5) == pytest.approx(float(expected))
    log_cf = mp.quad(lambda g: mp.expm1(2j * g ** (-1 / alpha) - g ** (-2 / alpha) / 2), [3, 8.5])
    assert series.residual_log_cf(1, 8.5) == pytest.approx(complex(log_cf) - 2j * centring)
    limits = series.residual_cumulant(1), series.residual_cumulant(2)
    assert limits == pytest.approx((series.residual_mean, series.residual_var))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Series(lp.Stable(2)), "no Poisson series"),
        (lambda: Series(1.5), "law must be a Stable"),
        (lambda: Series(lp.Stable([1, 1.5])), "must be one number"),
        (lambda: Series(lp.Stable(1), 0), "cutoff must be in"),
        (lambda: Series(lp.Stable(1), 1e12).rvs(), "40,000.0 GB of memory"),
        (lambda: Series(lp.Stable(1)).rvs(10**11), "800.0 GB of memory"),
        (lambda: Series(lp.Stable(1), 1e8).rvs(10**6), r"1e\+14 terms in all"),
        (lambda: Series.from_tolerance(lp.Stable(1.9, 0.5), 1e-12).draw_arrivals(), "GB of memory"),
        (lambda: Series.from_weights(1, 0, 0), "both be 0"),
        (lambda: Series.from_weight_law(1.5, stats.t(1.5)), r"E\|W\|\^alpha must be in"),
        (lambda: Series.from_weight_law(0.5, stats.cauchy()).rvs(residual=False), "mean must be"),
        (lambda: Series.from_weight_law(1, stats.t(1.5)).xi(1), "finite variance"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("cutoff", [1e6, 1e9, 1e15])
def test_xi_falls_as_one_over_the_cutoff(cutoff):
    assert cutoff * Series(lp.Stable(1.5), cutoff).xi(2) == pytest.approx(4 / 30, rel=1e-5)


@pytest.mark.parametrize(
    ("weights", "absolute"),
    [
        (stats.pareto(1.25), 25.0),
        (stats.t(1.3), 1.3**0.6 * mp.gamma(1.1) * mp.gamma(0.05) / mp.gamma(0.65) / mp.pi**0.5),
        (stats.zipf(2.5), mp.zeta(1.3) / mp.zeta(2.5)),
    ],
)
def test_slowly_converging_moments_give_the_scale(weights, absolute):
    constant = 2 / np.pi * mp.gamma(1.2) * np.sin(0.6 * np.pi)
    scale = Series.from_weight_law(1.2, weights).law.scale
    assert scale == pytest.approx(float(absolute / constant) ** (1 / 1.2), rel=1e-7)


@pytest.mark.parametrize("alpha", [0.6, 1.0, 1.5])
@pytest.mark.parametrize(
    ("weights", "cf"),
    [
        (stats.expon(), lambda u: 1 / (1 - 1j * u)),
        (stats.uniform(-1, 2), mp.sinc),
        (stats.bernoulli(0.25), lambda u: 0.75 + 0.25 * mp.expj(u)),
        (stats.t(3), lambda u: (1 + mp.sqrt(3) * u) * mp.exp(-mp.sqrt(3) * u)),
    ],
)
def test_characteristic_function_of_any_weights(alpha, weights, cf):
    series, s = Series.from_weight_law(alpha, weights, 3), 2.5
    t, mean = s / series.residual_var**0.5, mp.mpf(weights.mean())
    tau = t * 3 ** (-1 / alpha)
    with mp.workdps(70):  # with x = v², from where the integrand's cancellation leaves digits
        inner = mp.quad(
            lambda v: (cf(tau * v**2) - 1 - 1j * mean * tau * v**2) * 2 * v ** (-1 - 2 * alpha),
            [1e-11, 1],
            maxdegree=4,
        )
    expected = complex(3 * alpha * inner)
    found = series.residual_log_cf(t) - 1j * series.residual_mean * t
    assert found == pytest.approx(expected, rel=2e-6)
    assert series.xi(s) == pytest.approx(expected + s**2 / 2, rel=2e-5)
    assert np.isrealobj(series.xi(s)) == (mean == 0)


def test_kolmogorov_distance_of_any_weights():
    normal = Series.from_weight_law(1.2, stats.norm(1, 2), 3).kolmogorov_distance()
    assert normal == pytest.approx(Series.from_weights(1.2, 1, 2, 3).kolmogorov_distance(), 1e-3)
    series = Series.from_weight_law(1.2, stats.expon(), 1)
    drawn = stats.kstest(series.rvs(300_000, 0), series.law.cdf).statistic
    assert series.kolmogorov_distance() == pytest.approx(drawn, abs=stats.kstwo.isf(1e-4, 300_000))


@pytest.mark.parametrize("cutoff", [1, 3])
def test_the_normal_residual_leaks_below_the_support(cutoff):
    # Nearly all of the leak, 1.5% and 7e-5, comes from the draws that have no arrival.
    leak = np.exp(-cutoff) * stats.norm.cdf(-np.sqrt(3 * cutoff))
    series = Series(lp.Stable(0.5, 1, parameterization="S1"), cutoff)
    mean, var = series.conditional(series.draw_arrivals(200_000, rng=0))
    assert stats.norm.cdf(-mean / np.sqrt(var)).mean() == pytest.approx(leak, rel=0.05)


@pytest.mark.parametrize("alpha", [0.3, 1.0, 1.9])
def test_xi_is_the_closed_form_of_lemma_2(alpha):
    a, s = alpha / 2, np.array([1.0, 4.0, 30.0])
    t = (1 - a) * s**2 / (2 * 5 * a)
    lower = np.array([float(mp.gammainc(1 - a, 0, x)) for x in t])
    delta = -np.expm1(-t) / t - lower / t ** (1 - a) + a / (1 - a)
    np.testing.assert_allclose(Series(lp.Stable(alpha), 5).xi(s), 5 * t * delta, 1e-9)


@pytest.mark.parametrize("law", [lp.Stable(1.5, 0.9, 1, 2), lp.Stable(0.7, -0.5, 1, 2, "S1")])
def test_density_error_by_quadrature(law):
    series, t = Series(law, 4), np.linspace(1e-9, 60, 30_000)
    x = law.ppf([0.01, 0.1, 0.3, 0.5, 0.7, 0.9])
    normal = 1j * series.residual_mean * t - series.residual_var * t**2 / 2
    gap = law.cf(t) * np.expm1(normal - series.residual_log_cf(t))
    exact = np.trapezoid((gap * np.exp(-1j * t * x[:, None])).real, t) / np.pi
    np.testing.assert_allclose(series.density_error(x), exact, atol=0.01 * abs(exact).max())
