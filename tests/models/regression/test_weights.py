"""Weights and offsets, against repeated rows, a moved response and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal, assert_series_equal

import lepage as lp

FAMILIES = ["stable", "skew-t", "student-t", "normal"]


def table(n, most=4):
    rng = np.random.default_rng(n)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.uniform(1, 3, n)})
    data["w"] = rng.integers(0, most + 1, n)
    return data.assign(y=1 + 2 * data.x + data.z + rng.standard_t(2, n))


def repeated(data):
    return data.loc[data.index.repeat(data["w"])]


@pytest.mark.parametrize("noise", FAMILIES)
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ x + offset(z)", {"scale": "~ x + offset(log(z))"}),
        ("y ~ x", {"censored": (0, 6), "resolution": 0}),
        ("y ~ a + b * x + z^c", {"start": {"a": 0, "b": 1, "c": 1}}),
    ],
)
def test_weights_equal_repeated_rows_by_maximum_likelihood(noise, formula, options):
    data, options = table(400), options | {"noise": noise, "method": "ml"}
    weighted = lp.regress(formula, data, weights="w", **options)
    plain = lp.regress(formula, repeated(data), **options)
    assert weighted.loglik == pytest.approx(plain.loglik, abs=1e-5)
    assert_frame_equal(weighted.table(), plain.table(), rtol=1e-3, atol=1e-4)
    ours, theirs = weighted.predict(data[:3]), plain.predict(data[:3])
    error = (theirs["centre_high"] - theirs["centre_low"]).max() / 4
    assert_frame_equal(ours, theirs, atol=0.1 * error)  # the intervals come from draws
    assert_frame_equal(weighted.means(at={"x": 1}), plain.means(at={"x": 1}), rtol=1e-3)


@pytest.mark.parametrize("noise", FAMILIES)
def test_weights_equal_repeated_rows_in_the_posterior(noise):
    data = table(50)
    weighted = lp.regress("y ~ x + z", data, weights="w", noise=noise, rng=0, draws=5000).table()
    plain = lp.regress("y ~ x + z", repeated(data), noise=noise, rng=1, draws=5000).table()
    error = plain["stderr"] * np.sqrt(1 / plain["ess"] + 1 / weighted["ess"])
    assert (abs(weighted["estimate"] - plain["estimate"]) < 4 * error).all()
    assert_series_equal(weighted["stderr"], plain["stderr"], rtol=0.15)


def test_copies_of_whole_rows_are_not_taken_for_rounding():
    data, options = table(15, 30), {"noise": "student-t", "fixed": {"noise_df": 5}, "method": "ml"}
    weighted = lp.regress("y ~ x + z", data, weights="w", **options)
    plain = lp.regress("y ~ x + z", repeated(data), **options)
    assert_series_equal(weighted.params, plain.params, rtol=1e-3)


def test_known_precisions_are_weighted_least_squares():
    data = table(200).assign(precision=lambda d: 1e6 * np.exp(3 * d.z))
    theirs = smf.wls("y ~ x", data, weights=data["precision"]).fit()
    scale = "~ offset(-log(precision)/2)"
    fit = lp.regress("y ~ x", data, scale=scale, noise="normal", method="ml")
    assert fit.loglik == pytest.approx(theirs.llf)
    assert fit.params.tolist() == pytest.approx([*theirs.params, (theirs.ssr / 200) ** 0.5])
    assert_series_equal(fit.stderr[:2], theirs.bse * (198 / 200) ** 0.5, rtol=1e-3)
    new = data[:3]
    expected = theirs.get_prediction(new, weights=new["precision"]).conf_int(obs=True)
    posterior = lp.regress("y ~ x", data, scale=scale, noise="normal", rng=0)
    ends = posterior.predict(new)[["low", "high"]].to_numpy()
    assert (abs(ends - expected) < 0.01 * np.diff(expected)).all()


def test_known_standard_errors_leave_no_scale_to_fit():
    data = table(12).assign(se=lambda d: 50 * d.z)
    known = {"scale": "~ offset(log(se))", "fixed": {"noise_scale": 1}}
    fit = lp.regress("y ~ 1", data, noise="normal", method="ml", **known)
    precision = data["se"] ** -2
    assert fit.params["Intercept"] == pytest.approx(np.average(data["y"], weights=precision))
    assert fit.stderr["Intercept"] == pytest.approx(precision.sum() ** -0.5, rel=1e-3)


@pytest.mark.parametrize("noise", FAMILIES)
def test_offsets_move_and_stretch_the_response(noise):
    data, options = table(400).assign(big=lambda d: 1e4 * d.z), {"noise": noise, "method": "ml"}
    plain = lp.regress("y ~ x", data, **options)
    moved = data.assign(y=data.y + data.big)
    fit = lp.regress("y ~ x + offset(big)", moved, **options)
    assert_frame_equal(fit.table(), plain.table(), rtol=1e-3, atol=1e-4)
    assert_series_equal(fit.residuals, plain.residuals, atol=1e-4)
    assert_frame_equal(fit.predict(data).sub(data.big, axis=0), plain.predict(data), atol=1e-3)
    assert fit.slopes("big")["estimate"].item() == pytest.approx(1)
    stretched = data.assign(y=data.y * data.big)
    fit = lp.regress("y ~ 0 + big + big:x", stretched, scale="~ offset(log(big))", **options)
    np.testing.assert_allclose(fit.params, plain.params, rtol=1e-3, atol=1e-4)
    assert fit.loglik == pytest.approx(plain.loglik - np.log(data.big).sum())
    assert_series_equal(
        fit.logpdf(stretched), plain.logpdf(data) - np.log(data.big), atol=0.03, check_names=False
    )


@pytest.mark.parametrize(
    ("weights", "said"),
    [
        ([-1] + [1] * 19, "negative"),
        ([np.inf] + [1] * 19, "infinite"),
        ([0.05] * 20, "sum to 1"),
        ([1] * 19, "19"),
        ("v", "no column 'v'"),
    ],
)
def test_wrong_weights_are_named(weights, said):
    with pytest.raises(ValueError, match=said):
        lp.regress("y ~ x", table(20), weights=weights)


def test_a_missing_weight_is_counted():
    fit = lp.regress("y ~ x", table(20), weights=[np.nan, 0] + [2] * 18, noise="normal", rng=0)
    assert (fit.n, fit.dropped) == (18, 1) and "total weight 36" in fit.summary()
