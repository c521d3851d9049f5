import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import lepage as lp

FORMULA = "y ~ x*group + I(x**2) + np.log(z)"


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(1), 300
    group = rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2])
    x, z = rng.normal(2 + (group == "b"), 1), rng.lognormal(0, 2, n)
    y = 1 + x * (1 + 0.2 * (group == "c")) + 0.3 * x**2 + np.log(z) + rng.standard_t(4, n)
    return pd.DataFrame({"y": y, "x": x, "z": z, "group": group})


@pytest.fixture(scope="module")
def normal(data):
    return lp.regress(FORMULA, data, noise="normal", method="ml")


@pytest.fixture(scope="module")
def ols(data):
    return smf.ols(FORMULA, data).fit()


@pytest.fixture(scope="module")
def posterior(data):
    return lp.regress(FORMULA, data, noise="skew-t", rng=0)


def test_cov_and_contrasts_are_those_of_least_squares(normal, ols):
    shrink, names = ols.df_resid / ols.nobs, ["Intercept", "x", "group[T.b]", "x:group[T.c]"]
    expected = ols.cov_params().loc[names, names] * shrink
    np.testing.assert_allclose(normal.cov.loc[names, names], expected, rtol=1e-3)
    text = "x + 2*x:group[T.c] - group[T.b]"
    ours, theirs = normal.contrast(text).iloc[0], ols.t_test(text)
    assert ours["estimate"] == pytest.approx(theirs.effect[0])
    assert ours["stderr"] == pytest.approx(theirs.sd[0, 0] * shrink**0.5, rel=1e-3)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_the_joint_test_is_the_exact_f_test(data, method):
    few = data.head(25)
    theirs = smf.ols("y ~ x + group", few).fit().f_test("group[T.b], group[T.c]")
    fit = lp.regress("y ~ x + group", few, noise="normal", method=method, rng=0, draws=4000)
    ours = fit.test("group")
    assert (ours["df"], ours["df_residual"]) == (2, 21)
    assert ours["p_value"] == pytest.approx(theirs.pvalue, rel=1e-3 if method == "ml" else 0.1)
    assert fit.test("group", "group[T.b] = group[T.c]").to_numpy() == pytest.approx(ours)
    with pytest.raises(ValueError, match="contradict"):
        fit.test("x = 0", "x = 1")


@pytest.mark.parametrize("noise", ["stable", "student-t", "skew-t", "normal"])
@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_parameter_as_a_contrast_is_its_row_of_the_table(data, noise, method):
    fit = lp.regress("y ~ x + group", data.head(60), noise=noise, method=method, rng=0, draws=200)
    expected = fit.table(0.9).loc[["x"]]
    pd.testing.assert_frame_equal(fit.contrast("x", level=0.9), expected, rtol=1e-5)
    pd.testing.assert_frame_equal(fit.slopes("x", level=0.9), expected, rtol=1e-3)
    np.testing.assert_allclose(np.sqrt(np.diag(fit.cov)), fit.stderr)
    assert fit.means("group", versus="a")["estimate"].to_numpy() == pytest.approx(fit.params[2:4])


def test_a_posterior_contrast_is_worked_out_draw_by_draw(posterior):
    draws = np.exp(posterior.draws["x"]) / posterior.draws["np.log(z)"] ** 2
    row = posterior.contrast({"odd": "exp(x) / np.log(z)^2"}).loc["odd"]
    expected = [draws.std(), *np.quantile(draws, [0.025, 0.975])]
    assert row[["stderr", "low", "high"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("text", ["w - x", "x +", "1 + 2", "x.real", "open(x)", "x[0]", ""])
def test_a_wrong_contrast_lists_the_parameters(normal, text):
    with pytest.raises(ValueError, match=r"cannot work out.*'Intercept'"):
        normal.contrast(text)


def test_slopes_are_the_mean_derivatives(normal, data):
    b, shares = normal.params, data["group"].value_counts(normalize=True)
    text = f"x + {2 * data.x.mean()}*`I(x ** 2)`"
    overall = f"{text} + {shares['b']}*x:group[T.b] + {shares['c']}*x:group[T.c]"
    np.testing.assert_allclose(normal.slopes("x"), normal.contrast(overall), rtol=1e-5)
    by_group = normal.slopes("x", by="group")
    expected = normal.contrast(text, f"{text} + x:group[T.b]", f"{text} + x:group[T.c]")
    np.testing.assert_allclose(by_group, expected, rtol=1e-5)
    assert by_group.index.tolist() == [("x", "a"), ("x", "b"), ("x", "c")]
    every = normal.slopes()["estimate"]
    assert every["z"] == pytest.approx(b["np.log(z)"] * np.mean(1 / data.z), rel=1e-4)
    assert every["group: b - a"] == pytest.approx(
        b["group[T.b]"] + b["x:group[T.b]"] * data.x.mean()
    )
    at_ten = normal.slopes("x", at={"x": 10, "group": "a"})["estimate"].item()
    assert at_ten == pytest.approx(b["x"] + 20 * b["I(x ** 2)"])


def test_other_ways_to_ask(normal, data):
    weighted = normal.contrast({"x": 2, "group[T.b]": -1})
    np.testing.assert_allclose(weighted, normal.contrast("2*x - group[T.b]"))
    assert normal.test("x = 0, group:x").equals(normal.test("x", "x:group[T.b]", "x:group[T.c]"))
    dated = data.assign(day=pd.date_range("2020", periods=len(data)))
    fit = lp.regress("y ~ day + x + lag(x)", dated, noise="normal", method="ml")
    np.testing.assert_allclose(fit.slopes(), fit.contrast("day", "x + lag(x)"), rtol=0.01)


def test_slopes_of_splines_and_of_steps(data):
    fit = lp.regress("y ~ bs(x, df=4)", data, noise="normal", method="ml")
    rows = data[data.x.between(0, 4)]
    moved = [fit.predict(rows.assign(x=rows.x + h))["centre"] for h in (1e-3, -1e-3)]
    expected = np.mean(moved[0] - moved[1]) / 2e-3
    assert fit.slopes("x", data=rows)["estimate"].item() == pytest.approx(expected, rel=1e-5)
    assert np.isfinite(fit.slopes("x").to_numpy()).all()
    steps = lp.regress("y ~ I(x > 2)", data.round(), noise="normal", method="ml")
    with pytest.raises(ValueError, match="jumps"):
        steps.slopes("x")


def test_means_average_the_predictions(normal, ols, data):
    expected = [ols.predict(data.assign(group=level)).mean() for level in "abc"]
    assert normal.means("group")["estimate"].to_dict() == pytest.approx(
        dict(zip("abc", expected, strict=True))
    )
    row = normal.means(at={"x": 1, "z": 2, "group": "c"}).iloc[0]
    theirs = ols.get_prediction(pd.DataFrame({"x": [1], "z": [2], "group": ["c"]}))
    assert row["estimate"] == pytest.approx(theirs.predicted_mean[0])
    assert row["stderr"] == pytest.approx(theirs.se_mean[0] * (292 / 300) ** 0.5, rel=1e-3)
    for question, said in [("x", "choose some"), ("w", "no regressor")]:
        with pytest.raises(ValueError, match=said):
            normal.means(question)
    with pytest.raises(ValueError, match="never saw"):
        normal.means("group", versus="d")


def test_the_mean_response_is_that_of_the_fitted_law():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.uniform(0, 2, 2000)})
    noise = stats.jf_skew_t(6, 2).rvs(2000, rng)
    data["y"] = 1 + data.x + np.exp(data.x / 2) * noise
    fit = lp.regress("y ~ x", data, scale="~ x", noise="skew-t", method="ml")
    b, new = fit.params, pd.DataFrame({"x": [0.5, 1.5]})
    law = lp.SkewT(b["noise_left_df"], b["noise_right_df"], 0, b["noise_scale"])
    x = np.sinh(np.linspace(-12, 12, 20001))
    expected = b["Intercept"] + b["x"] * new.x
    expected += np.exp(b["scale_x"] * new.x) * np.trapezoid(x * law.pdf(x), x)
    table = fit.mean_response(new)
    assert table["mean"].tolist() == pytest.approx(expected.tolist(), rel=1e-5)
    assert (table["mean_low"] > fit.predict(new)["centre_high"]).all()
    means = fit.means(at={"x": new.x}, of="mean")
    np.testing.assert_allclose(means[["estimate", "low", "high"]], table.iloc[:, :3], rtol=0.01)


@pytest.mark.parametrize("limits", [(3, None), (3, 6), (None, 6)])
def test_the_mean_of_a_censored_response(data, limits):
    options = {"noise": "student-t", "method": "ml", "fixed": {"noise_df": 1.5}}
    fit = lp.regress("y ~ x", data, censored=limits, **options)
    b, x = fit.params, [0, 2, 1e6]
    expected = []
    for centre in b["Intercept"] + b["x"] * np.array(x[:2]):
        law = stats.t(1.5, centre, b["noise_scale"])
        low, high = limits[0] or -np.inf, limits[1] or np.inf
        ends = (limits[0] or 0) * law.cdf(low) + (limits[1] or 0) * law.sf(high)
        expected.append(ends + law.expect(lb=low, ub=high))
    expected.append(limits[1] or b["Intercept"] + b["x"] * 1e6)
    means = fit.mean_response({"x": x})["mean"]
    assert means.tolist() == pytest.approx(expected, rel=1e-6, abs=0.01)


def test_a_mean_that_does_not_exist_is_refused():
    y = lp.Stable(0.8).rvs(400, 0)
    with pytest.raises(ValueError, match="too heavy"):
        lp.regress(y, None, method="ml").mean_response()


def test_fits_side_by_side_keep_names_as_text(data, normal):
    odd = data.rename(columns={"x": "50% & $x_1$"})
    fit = lp.regress("y ~ `50% & $x_1$` + I(z > 1)", odd, method="ml", fixed={"noise_beta": 0})
    table = lp.side_by_side({"a_1": normal, r"\input{b}": fit})
    error = normal.stderr["x"]
    assert 0.1 < error < 1 and table.loc["x", "a_1"] == f"{normal.params['x']:.2f} ({error:.2f})"
    assert table.loc["noise_beta"].tolist() == ["", "0 (fixed)"]
    latex = table.drop("Rows").to_latex()
    for text in (r"50\% \& \$x\_1\$", r"a\_1", r"\textbackslash{}input\{b\}", r"\textgreater{}"):
        assert text in latex


def test_a_maximum_whose_intervals_rest_on_unconverged_chains_has_not_converged(monkeypatch):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=30), "y": rng.standard_t(3, 30)}
    assert lp.regress("y ~ x", data, noise="student-t", method="ml").converged
    monkeypatch.setattr("lepage.inference.estimate.DRAWS", 20)  # too few for an ESS of 400
    fit = lp.regress("y ~ x", data, noise="student-t", method="ml")
    assert "NOT CONVERGED" in fit.summary() and not fit.converged
