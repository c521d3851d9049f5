import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lepage as lp

LAW = lp.Stable(1.5, 0.4, 2.0, 3.0)
X = LAW.rvs(800, 1)
TRUTH = [1.5, 0.4, 2.0, 3.0]


@pytest.fixture(scope="module")
def fit():
    return lp.fit_stable(X)


def test_the_maximum_is_that_of_a_direct_search(fit):
    def loss(values):
        return -lp.Stable(*values).logpdf(X).sum()

    best = optimize.minimize(loss, TRUTH, method="Nelder-Mead", options={"fatol": 1e-9})
    assert list(fit.params.index) == ["alpha", "beta", "loc", "scale"]
    assert np.allclose(fit.params, best.x, atol=2e-4)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-6)
    assert fit.law == lp.Stable(*fit.params) and fit.n == 800 and fit.converged


@pytest.mark.parametrize("form", ["S0", "S1"])
def test_standard_errors_are_the_observed_information(form):
    fit = lp.fit_stable(X, parameterization=form)

    def score(values):
        return lp.Stable(*values, form).score(X).sum(axis=0)

    hessian = optimize.approx_fprime(fit.params.to_numpy(), score, 1e-6)
    assert np.abs(score(fit.params) * fit.stderr).max() < 2e-3
    assert np.allclose(fit.stderr, np.sqrt(np.diag(np.linalg.inv(-hessian))), rtol=3e-3)


@pytest.mark.parametrize("method", ["ml", "quantile", "ecf"])
@pytest.mark.parametrize(("factor", "shift"), [(0.005, 0), (1, 1e9), (-1, 0), (1e200, 0)])
def test_a_fit_follows_the_unit_and_the_sign(method, factor, shift):
    plain, moved = (lp.fit_stable(x, method).law for x in (X, factor * X + shift))
    back = (moved - shift) / factor
    for name in ("alpha", "beta", "loc", "scale"):
        assert getattr(back, name) == pytest.approx(getattr(plain, name), abs=1e-4)


def test_the_posterior_matches_a_grid():
    x, grid = X[:60], np.linspace(0.3, 2, 341)
    log = lp.Stable(grid[:, None], 0.4, 2.0, 3.0).logpdf(x).sum(axis=1)
    exact = np.average(grid, weights=np.exp(log - log.max()))
    fit = lp.fit_stable(x, "bayes", fixed={"beta": 0.4, "loc": 2, "scale": 3}, rng=0)
    error = fit.stderr["alpha"] / np.sqrt(fit.diagnostics.loc["alpha", "ess"])
    assert abs(fit.params["alpha"] - exact) < 4 * error
    assert fit.draws["alpha"].shape == (4, 1000) and (fit.stderr.iloc[1:] == 0).all()


def test_s1_changes_only_the_location():
    s0, s1 = (lp.fit_stable(X, "bayes", parameterization=p, rng=0) for p in ("S0", "S1"))
    alpha, beta, loc, scale = s0.draws.values()
    assert np.allclose(s1.draws["loc"], loc - beta * scale * np.tan(np.pi * alpha / 2))
    assert s1.law.parameterization == "S1" and s1.loglik == pytest.approx(s0.loglik)
    assert np.allclose(s1.value_at_risk(), s0.value_at_risk())
    assert "S1 location is unbounded" in (
        lp.fit_stable(lp.Stable(1, 0.5).rvs(300, 0), parameterization="S1").summary()
    )


def test_a_fixed_s1_location_gives_the_levy_scale_in_closed_form():
    x = stats.levy.rvs(scale=2, size=400, random_state=0)
    known = {"alpha": 0.5, "beta": 1, "loc": 0}
    fit = lp.fit_stable(x, parameterization="S1", fixed=known)
    scale = 1 / np.mean(1 / x)
    assert fit.params["scale"] == pytest.approx(scale, rel=1e-4)
    assert fit.stderr["scale"] == pytest.approx(scale * np.sqrt(2 / 400), rel=1e-2)
    free = lp.fit_stable(x, parameterization="S1", fixed={"loc": 0})
    assert free.loglik >= fit.loglik and abs(free.params["alpha"] - 0.5) < 0.05


@pytest.mark.parametrize("method", ["ml", "quantile", "ecf"])
def test_weights_count_as_repeats(method):
    weights = np.arange(800) % 3
    weighted = lp.fit_stable(X, method, weights=weights)
    repeated = lp.fit_stable(np.repeat(X, weights), method)
    assert np.allclose(weighted.params, repeated.params, atol=5e-3 if method == "ecf" else 1e-4)
    if method == "ml":
        assert np.allclose(weighted.stderr, repeated.stderr, rtol=1e-2)
        assert np.allclose(weighted.expected_shortfall(), repeated.expected_shortfall(), rtol=2e-2)


def test_the_standard_error_of_a_median():
    fixed = {"alpha": 1, "beta": 0, "scale": 1}
    fit = lp.fit_stable(stats.cauchy.rvs(size=9000, random_state=0), "quantile", fixed=fixed)
    assert fit.stderr["loc"] == pytest.approx(np.pi / 2 / np.sqrt(9000), rel=1e-4)


@pytest.mark.parametrize("method", ["quantile", "ecf"])
def test_quick_standard_errors_are_the_spread_of_the_estimates(method):
    fits = [lp.fit_stable(LAW.rvs(1000, seed), method) for seed in range(60)]
    errors = np.array([(fit.params - TRUTH) / fit.stderr for fit in fits])
    assert np.allclose(np.sqrt(np.mean(errors**2, axis=0)), 1, atol=3.5 / np.sqrt(2 * 60))


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_compare_counts_weights_as_repeats(method):
    def table(x, weights=None):
        models = {"free": None, "symmetric": {"beta": 0}}
        options = {"weights": weights, "rng": 0}
        return lp.compare(
            {k: lp.fit_stable(x, method, fixed=v, **options) for k, v in models.items()}
        )

    weights = 1 + np.arange(200) % 7
    weighted, repeated = table(X[:200], weights), table(np.repeat(X[:200], weights))
    assert np.allclose(weighted, repeated, atol=1e-3 if method == "ml" else 0.4)
    with pytest.raises(ValueError, match="different weights"):
        lp.compare({"a": lp.fit_stable(X[:200], weights=weights), "b": lp.fit_stable(X[:200])})


def test_ties_are_named_whether_repeated_or_weighted(fit):
    with pytest.raises(ValueError, match="400 of the 1,200 values of 'x' are tied at 0"):
        lp.fit_stable(np.r_[0, X], weights=np.r_[400, np.ones(800)], resolution=0)
    assert "90 are tied at 0" in lp.fit_stable(np.r_[X, np.zeros(90)]).summary()
    assert "tied" not in fit.summary() and "tied" not in lp.fit_stable(X.round()).summary()


@pytest.mark.parametrize("method", ["ml", "bayes", "ecf"])
def test_a_fixed_alpha_of_two_is_no_boundary(method):
    fit = lp.fit_stable(lp.Stable(2).rvs(200, 0), method, fixed={"alpha": 2}, rng=0)
    assert (fit.stderr[["alpha", "beta"]] == 0).all() and "boundary" not in fit.summary()


def test_risk_of_a_normal_sample_is_in_closed_form():
    x = np.random.default_rng(0).normal(1, 2, 2000)
    fit, z = lp.fit_stable(x, fixed={"alpha": 2, "beta": 0}), stats.norm.isf(0.05)
    risk, shortfall = (
        f(0.05, "upper").loc[0.05] for f in (fit.value_at_risk, fit.expected_shortfall)
    )
    assert risk["estimate"] == pytest.approx(x.mean() + z * x.std(), rel=1e-5)
    error = x.std() * np.sqrt((1 + z**2 / 2) / 2000)
    assert risk["high"] - risk["low"] == pytest.approx(2 * 1.96 * error, rel=0.15)
    assert risk["breaches"] == np.sum(x > risk["estimate"]) and risk["expected"] == 100
    assert shortfall["estimate"] == pytest.approx(
        x.mean() + x.std() * stats.norm.pdf(z) / 0.05, 1e-5
    )
    assert shortfall["observed"] == pytest.approx(np.sort(x)[-100:].mean())


def test_an_infinite_shortfall_has_a_probability_and_no_mean():
    fit = lp.fit_stable(lp.Stable(1.03).rvs(300, 2), "bayes", rng=0)
    row = fit.expected_shortfall().iloc[0]
    assert row["p_infinite"] == pytest.approx(np.mean(fit.draws["alpha"] <= 1), abs=0.1)
    assert row["low"] == -np.inf and np.isfinite(row["high"]) and not row.isna().any()


def test_the_summary_speaks_against_the_law_only_when_it_is_wrong(fit):
    assert not fit.summary().notes
    assert not lp.fit_stable(np.sort(X)).summary().notes
    rng = np.random.default_rng(0)
    turbulent = rng.standard_t(6, 8000) * np.repeat(np.exp(rng.normal(0, 0.5, 160)), 50)
    summary = lp.fit_stable(turbulent).summary()
    for words in ("Student-t fits", "1% value at risk is breached", "sizes cluster"):
        assert words in summary


def test_a_boundary_has_no_standard_error():
    fit = lp.fit_stable(np.random.default_rng(0).random(200))
    assert fit.params["alpha"] == 2 and fit.stderr[["alpha", "beta"]].isna().all()
    assert "boundary" in fit.summary() and "noise" not in fit.summary()


def test_goodness_of_fit(fit):
    for name, peer in (("ks", stats.kstest), ("cvm", stats.cramervonmises)):
        test = fit.goodness_of_fit(name, 9, rng=0)
        assert test.statistic == pytest.approx(peer(X, fit.law.cdf).statistic)
    # With α = 2 this is the test of normality, whose 10% point is 0.63 (Stephens 1974).
    x = np.random.default_rng(0).normal(size=100)
    null = lp.fit_stable(x, fixed={"alpha": 2, "beta": 0}).goodness_of_fit(repeats=400, rng=0)[2]
    assert abs(np.mean(null > 0.63) - 0.1) < 3 * np.sqrt(0.09 / 400)
    laplace = np.random.default_rng(0).laplace(size=2000)
    assert lp.fit_stable(laplace).goodness_of_fit(repeats=39, rng=0).pvalue == 1 / 40


def test_missing_values_many_fits_and_comparison(fit):
    frame = pd.DataFrame({"a": X, "b": np.r_[np.full(5, np.nan), X[5:]]})
    table = lp.fit_many(lp.fit_stable, frame)
    assert list(table["n"]) == [800, 795] and list(table["dropped"]) == [0, 5]
    assert table.loc["a", "value_at_risk_0.01"] == pytest.approx(fit.law.ppf(0.01))
    normal = lp.regress(X, noise="normal", method="ml")
    assert lp.compare({"normal": normal, "stable": fit}).index[0] == "stable"
    assert pickle.loads(pickle.dumps(fit)).stderr.equals(fit.stderr)


def test_plots_show_the_sample():
    fit = lp.fit_stable(pd.Series(X, name="$ cost $"), weights=1 + np.arange(800) % 2)
    assert fit.plot_kinds == ("density", "pp", "tail")
    for kind in fit.plot_kinds:
        assert r"\$ cost \$" in fit.plot(kind).axes[0].get_xlabel()


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X[:3], {}, "too few values"),
        (np.ones((9, 2)), {}, "one column"),
        ([*X, np.inf], {}, "not a finite number"),
        (np.r_[X, np.zeros(700)], {"resolution": 0}, "tied at 0"),
        (lp.Stable(0.15).rvs(500, 0), {}, "method='ecf'"),
        (X, {"method": "moments"}, "method must be"),
        (X, {"fixed": {"alpha": 2.5}}, r"^alpha must be in \[0.3, 2\]"),
        (X, {"fixed": {"gamma": 1}}, "'gamma'"),
        (X, {"priors": {"alpha": (1, 1)}}, "takes no priors"),
        (X, {"weights": -np.ones(800)}, "negative"),
        (X, {"weights": np.full(800, 1 / 800)}, "weights sum to 1"),
        (X, {"method": "ecf", "resolution": 1}, "every value as exact"),
    ],
)
def test_bad_input_names_its_cause(x, options, message):
    with pytest.raises(ValueError, match=message):
        lp.fit_stable(x, **options)


def test_sp500():
    prices = pytest.importorskip("arch.data.sp500").load()["Adj Close"]
    fit = lp.fit_stable(100 * np.log(prices).diff())
    assert np.allclose(fit.params, [1.533836, -0.160459, 0.073067, 0.590318], rtol=0, atol=1e-5)
    assert np.allclose(fit.stderr, [0.02496, 0.04079, 0.01418, 0.00994], rtol=0, atol=2e-5)
    assert fit.loglik == pytest.approx(-7484.496334, abs=1e-5)
    assert "breached 21 times where 50" in fit.summary() and "42.8 higher" in fit.summary()


def test_a_known_s1_location_at_alpha_one():
    x = lp.Stable(1, 0.5, 2, 3, "S1").rvs(600, 0)
    fit = lp.fit_stable(x, parameterization="S1", fixed={"alpha": 1, "loc": 2})
    assert (abs(fit.params - [1, 0.5, 2, 3]) <= 3 * fit.stderr).all() and fit.stderr.max() < 0.3
    assert "maximum likelihood" in fit.summary()
