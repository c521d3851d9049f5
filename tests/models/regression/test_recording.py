"""Rounded and censored responses."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lepage as lp
from lepage.inference.recording import Tally

rng = np.random.default_rng(0)
X = rng.normal(size=400)
LATENT = 1 + 2 * X + lp.Stable(1.7).rvs(400, rng)


def ml(y, **options):
    return lp.regress("y ~ x", {"y": y, "x": X[: len(y)]}, method="ml", **options)


def test_censored_normal_noise_is_the_tobit_model():
    limit = np.where(X > 0, 3.0, 4.0)
    y = np.clip(1 + 2 * X + np.random.default_rng(1).normal(size=400), 0, limit)
    data = pd.DataFrame({"y": y, "x": X, "cap": limit})
    fit = lp.regress("y ~ x", data, noise="normal", method="ml", censored=(0, "cap"))

    def loss(theta):
        law = stats.norm(theta[0] + theta[1] * X, theta[2])
        logs = np.select([y == 0, y == limit], [law.logcdf(y), law.logsf(y)], law.logpdf(y))
        return -logs.sum()

    best = optimize.minimize(loss, [1, 2, 1], method="Nelder-Mead", tol=1e-9)
    np.testing.assert_allclose(fit.params, best.x, atol=2e-5)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-4)
    predicted = fit.predict({"x": [-5, 5], "cap": [4, 3.5]})
    assert (predicted.iloc[0] == 0).all() and (predicted.iloc[1] == 3.5).all()


@pytest.mark.parametrize("noise", ["stable", "skew-t"])
def test_a_heap_at_an_end_is_censored(noise):
    y = np.minimum(LATENT, 2.5)
    fit, whole = ml(y, noise=noise), ml(LATENT, noise=noise)
    assert f"{np.sum(y == 2.5)} at or above 2.5" in fit.summary()
    assert abs(fit.params["x"] - whole.params["x"]) < 2 * fit.stderr["x"]
    new = {"x": [0.0] * 3, "y": [1.0, 2.4999999, 2.5]}
    below = fit.cdf(new)
    assert below[2] == 1 and np.exp(fit.logpdf(new)[2]) == pytest.approx(1 - below[1], rel=1e-4)
    assert "censored" not in ml(LATENT.clip(max=4), noise="normal").summary()
    with pytest.raises(ValueError, match="rounded or censored"):
        lp.compare({"a": fit, "b": ml(y, noise="normal")})


@pytest.mark.parametrize(
    "y",
    [
        rng.poisson(0.2, 400),
        rng.poisson(np.exp(X + 1)),
        rng.negative_binomial(0.4, 0.1, 400),
        rng.choice(5, 400, p=[0.05, 0.02, 0.03, 0.1, 0.8]) + 1,
        X + rng.normal(size=400) > 1,
    ],
)
def test_counts_ratings_and_answers_are_rounded_but_never_censored(y):
    fit = ml(y)
    assert fit.converged and not fit.problem.recording.censored
    assert fit.problem.recording.step == 1
    ends = fit.predict()[["low", "high"]]
    assert (ends % 1 == 0).all(axis=None) and ends.min(axis=None) >= 0


def test_rounding_counts_only_where_it_matters():
    coarse = ml(3 * np.round(LATENT / 3))
    assert "steps of 3" in coarse.summary() and "rounded" not in ml(LATENT.round(2)).summary()
    assert abs(coarse.params["noise_scale"] - 1) < 2.5 * coarse.stderr["noise_scale"]
    values = np.arange(-30.0, 31, 3)
    new = {"x": np.zeros(len(values)), "y": values}
    steps = np.diff(coarse.cdf(new))
    np.testing.assert_allclose(steps, 3 * np.exp(coarse.logpdf(new))[1:], rtol=1e-4)


def test_equal_rows_are_merged_without_changing_the_fit():
    x = np.random.default_rng(2).integers(0, 4, 2500).astype(float)
    y = np.round(x + lp.Stable(1.6).rvs(2500, 3))
    fit = lp.regress(y, x, method="ml")
    a, b, alpha, beta, scale = fit.params
    law = lp.Stable(alpha, beta, a + b * x, scale)
    assert fit.loglik == pytest.approx(np.log(law.cdf(y + 0.5) - law.cdf(y - 0.5)).sum(), abs=1e-3)
    assert abs(b - 1) < 3 * fit.stderr["x0"] and len(fit.problem.merged[1].y) < 300


def test_the_zero_returns_of_a_thin_share_do_not_make_a_peak():
    x = lp.Stable(1.7).rvs(1500, 4)
    fit, whole = lp.fit_stable(np.where(abs(x) < 0.6, 0, x)), lp.fit_stable(x)
    assert "tied at 0" in fit.summary()
    assert (abs(fit.params - whole.params) < 0.5 * whole.stderr).all()


@pytest.mark.parametrize("cap", [65, np.inf])
def test_a_favourite_answer_does_not_flatten_the_line(cap):
    hours = np.round(43 - 4 * X + 8 * np.random.default_rng(5).standard_t(5, 400))
    stated = np.where(abs(hours - 40) < 4, 40, np.where(abs(hours - 50) < 3, 50, hours))
    fits = {
        noise: lp.regress(np.minimum(stated, cap), X, noise=noise, censored=(None, cap), rng=0)
        for noise in ("stable", "student-t")
    }
    for fit in fits.values():
        assert fit.converged and "tied at 40" in fit.summary()
        assert abs(fit.params["x0"] + 4) < 1 and fit.stderr["x0"] > 0.3
    assert len(lp.compare(fits)) == 2


@pytest.mark.parametrize("noise", ["stable", "student-t"])
def test_a_minority_exactly_on_one_line_is_rounded_and_noted(noise):
    last = np.round(50 + 20 * X)
    gift = np.where(np.arange(400) % 5 < 2, last, np.round(last + 15 * (LATENT - 2 * X)))
    fit = lp.regress(gift, last, noise=noise, rng=0)
    assert fit.converged and fit.problem.recording.step == 1
    assert "rows lie on the fitted line" in fit.summary()
    with pytest.raises(ValueError, match="exactly on one"):
        lp.regress(gift, last, noise=noise, resolution=0, rng=0)


def test_counts_that_are_nearly_all_censored_at_zero_are_not_refused():
    x = (np.arange(200) % 10 == 0).astype(float)
    y = np.zeros(200)
    y[[0, 10, 20, 30, 41]] = 1, 2, 12, 3, 1
    assert lp.regress(y, x, censored=(0, None), resolution=1, method="ml").params["x0"] > 0


def test_a_few_uneven_ties_are_not_refused():
    dose = np.repeat([0, 0.94, 1.88, 3.75, 7.5, 15.013, 30.7], [6, 3, 3, 3, 3, 3, 3])
    fit = lp.regress(dose, np.sqrt(dose) + X[:24], noise="student-t", method="ml")
    assert fit.estimate.maximum.converged and fit.problem.recording.rounded


def test_whole_numbers_on_one_line_are_no_spike():
    height = np.arange(58.0, 73)
    weight = np.round(0.083 * (height - 65) ** 2 + 3.45 * height - 89)
    assert lp.regress(weight, height, rng=0).converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"censored": (3, 1)}, "lower limit must be below"),
        ({"censored": 0}, "a pair"),
        ({"censored": (1e9, None)}, "every value"),
        ({"resolution": -1}, "resolution must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ml(LATENT, **options)


@pytest.mark.parametrize("limit", [0.1, 0.3, 0.7])
def test_the_fitted_rows_are_scored_as_the_same_rows_given_anew(limit):
    for y in (np.maximum(LATENT, limit), np.where(abs(LATENT - limit) < 0.5, limit, LATENT)):
        fit, same = ml(y), {"y": y, "x": X}
        assert not fit.problem.exact
        np.testing.assert_allclose(fit.logpdf(), fit.logpdf(same))
        np.testing.assert_allclose(fit.cdf(), fit.cdf(same))


def test_limits_between_two_steps_censor_whole_steps():
    y = np.round(LATENT)
    on, between = (ml(y, censored=ends, resolution=1) for ends in [(0, 4), (0.9, 3.3)])
    np.testing.assert_allclose(between.params, on.params, atol=1e-3)
    assert between.loglik == pytest.approx(on.loglik)


def test_a_column_of_equal_limits_is_that_number():
    y = np.maximum(LATENT, 0)
    by_row = ml(y, censored=(np.zeros(400), None))
    np.testing.assert_allclose(by_row.params, ml(y, censored=(0, None)).params)


def test_ties_at_a_limit_do_not_make_the_other_rows_rounded():
    summary = ml(np.where(LATENT > 3.5, LATENT, 0)).summary()
    assert "censored" in summary and "rounded" not in summary


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.zipf(1.5, n),
        lambda rng, n: rng.negative_binomial(0.4, 0.002, n),
        lambda rng, n: rng.poisson(np.exp(2.5 * rng.normal(size=n))),
    ],
)
def test_small_samples_of_dispersed_counts_are_not_censored(draw):
    rng = np.random.default_rng(2)
    limits = [Tally(draw(rng, n).astype(float)).limits() for n in [30, 100] * 100]
    assert np.isfinite(limits).any(axis=1).mean() < 0.04


def test_the_predicted_probabilities_of_counts_add_up_to_their_cdf():
    fit = ml(np.random.default_rng(3).poisson(np.exp(X / 2)))
    new = {"x": np.full(30, -1.0), "y": np.arange(30)}
    np.testing.assert_allclose(np.exp(fit.logpdf(new)).cumsum()[:5], fit.cdf(new)[:5], rtol=1e-5)


def test_a_frequency_table_of_uneven_values_is_fitted_as_its_rows():
    values, counts = np.log([1, 2, 3, 5, 8, 13, 20, 50]), [5, 20, 60, 100, 90, 40, 10, 3]
    table, rows = lp.fit_stable(values, weights=counts), lp.fit_stable(np.repeat(values, counts))
    np.testing.assert_allclose(table.params, rows.params, atol=1e-3)


def test_known_noise_takes_whole_numbers_on_one_line():
    data = {"x": np.arange(12), "y": 2 * np.arange(12)}
    fit = lp.regress("y ~ x", data, noise=lp.StudentT(3), method="ml")
    assert fit.params["x"] == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize("record", [lambda x: np.maximum(x, -1), lambda x: 3 * np.round(x / 3)])
def test_breaches_are_expected_as_the_values_were_recorded(record):
    fit = lp.fit_stable(record(lp.Stable(1.6).rvs(5000, 1)))
    assert "breached" not in fit.summary()
    assert (fit.value_at_risk([0.01, 0.05, 0.1])["p_coverage"] > 0.01).all()


def test_weights_decide_whether_rounding_matters_as_rows_would():
    rng = np.random.default_rng(4)
    x = rng.integers(0, 8, 3000)
    rows = pd.DataFrame({"x": x, "y": np.round(x + 3 * rng.standard_t(3, 3000))})
    table = rows.value_counts().reset_index()
    fit = lp.regress("y ~ x", table, weights="count", method="ml")
    assert "rounded" in fit.summary()
    assert fit.loglik == pytest.approx(lp.regress("y ~ x", rows, method="ml").loglik)
