"""Rounded and censored responses."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lepage as lp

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
