"""Clusters of bad rows, small samples, and the notes that say what to write."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lepage as lp


def clustered(n, bad, p=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 10, (n, p))
    y = 1 + 2 * X.sum(axis=1) + rng.normal(size=n)
    X[:bad], y[:bad] = rng.normal(20, 0.5, (bad, p)), rng.normal(0, 0.5, bad)
    return y, X


@pytest.mark.parametrize("noise", ["stable", "student-t", "skew-t"])
@pytest.mark.parametrize(("n", "bad", "p"), [(100, 15, 1), (400, 40, 10)])
def test_a_far_cluster_does_not_hide_the_best_mode(noise, n, bad, p):
    y, X = clustered(n, bad, p)
    fit = lp.regress(y, X, noise=noise, method="ml")
    line = {"Intercept": 1} | {f"x{j}": 2 for j in range(p)}
    assert fit.loglik >= lp.regress(y, X, noise=noise, method="ml", fixed=line).loglik
    assert abs((fit.majority or fit).params["x0"] - 2) < 0.2


def test_the_posterior_follows_the_majority_too():
    fit = lp.regress(*clustered(100, 15), rng=0)
    assert fit.converged and abs(fit.params["x0"] - 2) < 0.15


def test_nearly_half_of_the_values_may_lie_elsewhere():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=550), rng.normal(-40, 1, 450)]
    assert lp.fit_stable(x).loglik > lp.Stable(0.45, -0.8, -0.5, 2).logpdf(x).sum()


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_two_answers_are_both_given(method, tmp_path):
    fit = lp.regress(*clustered(100, 40), method=method, rng=0)
    assert fit.n == 100 and fit.params["x0"] < 0 and list(fit.minority) == list(range(40))
    assert fit.majority.n == 60 and abs(fit.majority.params["x0"] - 2) < 0.15
    assert fit.summary().notes[0].startswith("TWO ANSWERS") and fit.majority.majority is None
    assert fit.to_dict()["majority"]["left_out"] == list(range(40))
    assert abs(fit.majority.predict([5.0])["centre"].item() - 11) < 0.5
    assert "the majority's fit" in [line.get_label() for line in fit.plot().axes[0].lines]


def test_clean_tables_have_no_majority():
    for seed in range(12):
        y, X = clustered(30 + 20 * seed, 0, 1 + seed % 3, seed)
        y += lp.Stable(1.3).rvs(len(y), seed) * (seed % 2)
        assert lp.regress(y, X, method="ml").majority is None


def test_a_small_samples_maximum_has_the_posteriors_intervals():
    y, X = clustered(15, 0)
    fit, posterior = (lp.regress(y, X, method=method, rng=1) for method in ("ml", "bayes"))
    ours, theirs = (each.table().loc["x0", ["low", "high"]] for each in (fit, posterior))
    assert np.allclose(ours, theirs, atol=0.3 * posterior.stderr["x0"])
    assert "come from the posterior" in fit.summary()
    normal = lp.regress(y, X, method="ml", noise="normal").table().loc["x0"]
    peer = stats.linregress(X[:, 0], y)
    reach = stats.t.isf(0.025, 13) * peer.stderr
    assert normal["high"] - normal["low"] == pytest.approx(2 * reach, rel=0.08)


def test_s1_holds_a_line_without_an_intercept_to_the_mean():
    rng = np.random.default_rng(0)
    x, law = rng.uniform(1, 2, 1000), lp.Stable(1.5, 0.8, parameterization="S1")
    data = {"x": x, "y": 2 * x + law.rvs(1000, rng)}
    for method in ("ml", "bayes"):
        fit = lp.regress("y ~ x - 1", data, parameterization="S1", method=method, rng=0)
        assert fit.converged and abs(fit.params["x"] - 2) < 3 * fit.stderr["x"] < 0.4
        slope, alpha, beta, scale = fit.params
        fitted = lp.Stable(alpha, beta, slope * x, scale, "S1")
        assert fit.loglik == pytest.approx(fitted.logpdf(data["y"]).sum())
    assert "Without an intercept" in lp.regress("y ~ x - 1", data, method="ml").summary()
    s0, s1 = (lp.regress("y ~ x", data, parameterization=p, method="ml") for p in ("S0", "S1"))
    assert s1.loglik == pytest.approx(s0.loglik, abs=1e-5)


def test_a_joint_prior_allows_more_coefficients_than_rows():
    rng = np.random.default_rng(0)
    X, y, cov = rng.normal(size=(4, 6)), rng.normal(size=4), 0.5 + np.eye(7)
    names = ("Intercept", *(f"x{j}" for j in range(6)))
    priors = {names: stats.multivariate_normal(np.ones(7), cov)}
    fit = lp.regress(y, X, noise="normal", fixed={"noise_scale": 0.5}, priors=priors, rng=0)
    design = np.column_stack([np.ones(4), X])
    exact = np.linalg.inv(np.linalg.inv(cov) + design.T @ design / 0.25)
    mean, sd = (
        exact @ (np.linalg.solve(cov, np.ones(7)) + design.T @ y / 0.25),
        np.diag(exact) ** 0.5,
    )
    assert (abs(fit.params[:7] - mean) < 4.5 * sd / np.sqrt(fit.diagnostics["ess"][:7])).all()
    np.testing.assert_allclose(fit.stderr[:7], sd, rtol=0.08)
    assert lp.regress(y, X, noise=lp.Stable(1.5), priors=priors, rng=0).converged


def test_notes_say_what_to_write():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(1, 10, 300))
    data = pd.DataFrame({"x": x, "y": x * (5 + rng.normal(size=300))})
    summary = lp.regress("y ~ x", data, method="ml").summary()
    assert "scale='~ x'" in summary and "turbulent" not in summary and "cluster" not in summary
    assert "spread" not in lp.regress("y ~ x", data, scale="~ x", method="ml").summary()
    data.loc[[3, 9], "y"] = -9999
    assert "missing=-9999" in lp.regress("y ~ x", data, method="ml").summary()


def test_the_predictive_law_is_students_under_normal_noise():
    y, X = clustered(30, 0)
    flat = {"Intercept": (0, 1e4), "x0": (0, 1e4), "noise_scale": stats.loguniform(1e-3, 1e3)}
    fit = lp.regress("y ~ x0", {"y": y, "x0": X[:, 0]}, noise="normal", priors=flat, rng=0)
    line, x = stats.linregress(X[:, 0], y), X[:, 0]
    s = np.sqrt(np.sum((y - line.intercept - line.slope * x) ** 2) / 28)
    spread = s * np.sqrt(1 + 1 / 30 + (4 - x.mean()) ** 2 / (30 * x.var()))
    exact, new = stats.t(28, line.intercept + 4 * line.slope, spread), np.array([7.5, 9, 11])
    rows = {"x0": [4, 4, 4, np.nan], "y": [*new, 9]}
    np.testing.assert_allclose(fit.logpdf(rows), [*exact.logpdf(new), np.nan], atol=0.05)
    np.testing.assert_allclose(fit.cdf(rows), [*exact.cdf(new), np.nan], atol=0.01)


def test_the_majority_is_that_of_the_weights():
    rng = np.random.default_rng(5)
    x = np.r_[rng.uniform(0, 10, 30), rng.normal(20, 0.5, 45)]
    y = np.r_[1 + 2 * x[:30], np.zeros(45)] + rng.normal(size=75)
    weights = np.repeat([8, 1], [30, 45])
    fit = lp.regress(y, x, weights=weights, method="ml")
    rows = lp.regress(np.repeat(y, weights), np.repeat(x, weights), method="ml")
    assert fit.params["x0"] == pytest.approx(2, abs=0.2)
    assert fit.loglik == pytest.approx(rows.loglik, abs=1e-3)
    assert weights[fit.minority].sum() == len(rows.minority)


def test_large_weights_make_no_minority_in_clean_tables():
    rng = np.random.default_rng(6)
    for _ in range(25):
        x, weights = rng.normal(size=(100, 2)), 500 * rng.lognormal(0, 0.7, 100)
        y = x @ [1, 2] + rng.standard_t(4, 100)
        assert lp.regress(y, x, weights=weights, method="ml", noise="student-t").majority is None
