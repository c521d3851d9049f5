"""Estimates and posteriors, against published figures, statsmodels and quadrature."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from arch.data import nasdaq, sp500
from quadrature import assert_marginals, midpoints
from scipy import optimize, signal, stats

import lepage as lp
from lepage.inference import sample

# Two independent programs agree on these to five decimals.
CAPM = pd.DataFrame(
    {
        "estimate": [0.033080, 1.105800, 1.390342, -0.093429, 0.287397],
        "stderr": [0.00679, 0.00656, 0.02147, 0.03497, 0.00486],
    },
    ["Intercept", "sp500", "noise_alpha", "noise_beta", "noise_scale"],
)


@pytest.fixture(scope="module")
def returns():
    prices = {"nasdaq": nasdaq.load()["Adj Close"], "sp500": sp500.load()["Adj Close"]}
    return 100 * np.log(pd.DataFrame(prices)).diff()


def simulate(n, p, alpha, beta=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return 1 + X @ np.linspace(-1, 2, p) + lp.Stable(alpha, beta).rvs(n, rng), X


def test_maximum_likelihood_on_the_returns(returns):
    fit = lp.regress("nasdaq ~ sp500", returns, method="ml")
    assert (fit.n, fit.dropped) == (5030, 1)
    assert list(fit.params.index) == list(CAPM.index)
    np.testing.assert_allclose(fit.params, CAPM["estimate"], atol=1e-5)
    np.testing.assert_allclose(fit.stderr, CAPM["stderr"], atol=1e-5)
    assert fit.loglik == pytest.approx(-4413.219982, abs=1e-5)
    for text in ("Student-t fits", "sizes cluster", "S0 location", "1 left out"):
        assert text in fit.summary()
    for noise, loglik in (("student-t", -4388.91), ("normal", -5589.51)):
        other = lp.regress("nasdaq ~ sp500", returns, method="ml", noise=noise)
        assert other.loglik == pytest.approx(loglik, abs=0.006)


def test_posterior_on_the_returns(returns):
    fit = lp.regress("nasdaq ~ sp500", returns, rng=0)
    assert fit.converged and fit.draws["sp500"].shape == (4, 1000)
    assert (abs(fit.params - CAPM["estimate"]) < 0.15 * CAPM["stderr"]).all()
    np.testing.assert_allclose(fit.stderr, CAPM["stderr"], rtol=0.07)
    law = lp.Stable(*fit.params[["noise_alpha", "noise_beta"]], 0, fit.params["noise_scale"])
    assert fit.loglik == pytest.approx(law.logpdf(fit.residuals).sum(), abs=1e-5)


def test_normal_noise_is_least_squares():
    y, X = simulate(80, 2, 2.0)
    data = pd.DataFrame({"y": y, "a": X[:, 0] + 50, "b": X[:, 1], "g": list("pqrs") * 20})
    formula = "y ~ a + np.exp(b) + C(g)"
    fit, peer = lp.regress(formula, data, noise="normal", method="ml"), smf.ols(formula, data).fit()
    np.testing.assert_allclose(fit.params[peer.params.index], peer.params, 1e-7)
    np.testing.assert_allclose(fit.stderr[peer.params.index], peer.bse * (74 / 80) ** 0.5, 1e-3)
    assert fit.loglik == pytest.approx(peer.llf)
    np.testing.assert_allclose(fit.predict(data[:3])["centre"], peer.predict(data[:3]))


def test_scale_formula_against_a_direct_search():
    rng = np.random.default_rng(2)
    x = rng.uniform(5, 7, 300)
    y = 2 + x + np.exp(0.8 * x - 4) * lp.Stable(1.5, 0.3).rvs(300, rng)
    fit = lp.regress("y ~ x", {"x": x, "y": y}, scale="~ x", method="ml")

    def loss(theta):
        a, b, slope, alpha, beta, scale = theta
        return -lp.Stable(alpha, beta, a + b * x, scale * np.exp(slope * x)).logpdf(y).sum()

    assert fit.loglik == pytest.approx(-loss(fit.params), abs=1e-6)
    scaled = optimize.minimize(lambda u: loss(fit.params + u * fit.stderr / 100), np.zeros(6))
    assert -scaled.fun < fit.loglik + 1e-6
    assert abs(fit.params["scale_x"] - 0.8) < 3 * fit.stderr["scale_x"]


@pytest.fixture(params=["independence", "random walk", "tempered random walk", "NUTS"])
def sampler(request, monkeypatch):
    if request.param != "independence":
        monkeypatch.setattr(sample, "MIN_EFFICIENCY", 2)
    if request.param == "tempered random walk":
        monkeypatch.setattr(sample, "WALKS", [(3, 1)])
    if request.param == "NUTS":
        monkeypatch.setattr(sample, "WALK_UP_TO", (0, 0))
    return request.param


def test_every_noise_parameter_against_quadrature(sampler):
    y = np.array([-1.1, -0.4, -0.2, 0.1, 0.3, 0.9, 1.4, 2.2, 9.0, -3.0])
    priors = {
        "Intercept": stats.uniform(-2, 4),
        "noise_scale": stats.loguniform(0.3, 3),
        "noise_alpha": stats.uniform(1, 1),
    }
    fit = lp.regress(y, priors=priors, draws=5000, rng=1)
    assert sampler in fit.method
    grids = {
        "noise_alpha": midpoints(1, 2, 20),
        "noise_beta": midpoints(-1, 1, 16),
        "Intercept": midpoints(-2, 2, 40),
        "noise_scale": midpoints(0.3, 3, 45),
    }
    alphas, betas, loc, scale = grids.values()
    z = (y[:, None, None] - loc[:, None]) / scale
    log = [[lp.Stable(a, b).logpdf(z).sum(axis=0) for b in betas] for a in alphas]
    assert_marginals(fit, grids, np.array(log) - (len(y) + 1) * np.log(scale))


def test_known_law_with_two_modes_against_quadrature(sampler):
    law, rng = lp.Stable(0.9, 0.5, 1.0, 0.5, "S1"), np.random.default_rng(3)
    x = np.r_[rng.standard_normal(12), 60, -55]
    y = 0.5 * x + law.rvs(14, rng)
    y[-2:] = 0.4 * x[-2] + law.median(), 0.7 * x[-1] + law.median()
    priors = {"Intercept": (0, 1), "x0": (0, 1)}
    fit = lp.regress(y, x, noise=law, priors=priors, draws=5000, rng=2)
    a, b = midpoints(-2.5, 2.5, 200), midpoints(-1, 2, 2000)
    log = law.logpdf(y[:, None, None] - a[:, None] - b * x[:, None, None]).sum(axis=0)
    assert 0.1 < np.mean(fit.draws["x0"] < 0.55) < 0.9
    assert_marginals(fit, {"Intercept": a, "x0": b}, log - (a[:, None] ** 2 + b**2) / 2)


def test_student_t_against_quadrature():
    y = stats.t(3).rvs(25, np.random.default_rng(0))
    priors = {"noise_df": stats.uniform(1, 9), "noise_scale": stats.halfnorm(0, 2)}
    fit = lp.regress(y, noise="student-t", fixed={"Intercept": 0.1}, priors=priors, rng=0)
    df, scale = midpoints(1, 10, 90), midpoints(0, 4, 200)
    log = stats.t.logpdf(y[:, None, None], df[:, None], 0.1, scale).sum(axis=0) - scale**2 / 8
    assert_marginals(fit, {"noise_df": df, "noise_scale": scale}, log)
    assert (fit.params["Intercept"], fit.stderr["Intercept"]) == (0.1, 0)


@pytest.mark.parametrize(
    "case",
    [
        (400, 2, 2.0),
        (400, 2, 0.65),
        (400, 2, 1.002, 0.5),
        (400, 2, 1.4, 1.0),
        (30, 2, 1.5),
        (500, 40, 1.5),
    ],
    ids=str,
)
def test_hard_cases_converge(case):
    fit = lp.regress(*simulate(*case), rng=0)
    assert fit.converged and "NOT CONVERGED" not in fit.summary()
    assert abs(fit.params["x0"] + 1) < 4 * fit.stderr["x0"]


def test_an_outlier_barely_moves_the_coefficients():
    y, X = simulate(300, 2, 1.6)
    clean = lp.regress(y, X, rng=0)
    y[7] += 1e6
    fit = lp.regress(y, X, rng=0)
    assert fit.converged and fit.outliers()["score"].idxmax() == 7
    assert (abs(fit.params - clean.params) < 0.5 * clean.stderr)[["x0", "x1"]].all()


def test_lagged_jumps_do_not_trap_the_search():
    for seed in range(6):
        series = signal.lfilter([1], [1, -0.6, 0.3, -0.2], lp.Stable(1.15).rvs(600, seed))
        y, X = series[3:], np.column_stack([series[2:-1], series[1:-2], series[:-3]])
        truth = lp.Stable(1.15).logpdf(y - X @ [0.6, -0.3, 0.2]).sum()
        assert lp.regress(y, X, method="ml").loglik > truth


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_units_change_nothing_else(method):
    y, X = simulate(300, 2, 1.5, 0.4)
    fit = lp.regress(y, X, method=method, rng=0)
    other = lp.regress(1e3 + 1e-5 * y, X * [1e8, 1e-3], method=method, rng=0)
    factor = 1e-5 / np.array([1, 1e8, 1e-3, 1e-5, 1e-5, 1])
    moved = (other.params - [1e3, 0, 0, 0, 0, 0]) / factor - fit.params
    assert (abs(moved) < 0.01 * fit.stderr).all()
    np.testing.assert_allclose(other.stderr / factor, fit.stderr, rtol=0.01)


def test_a_seed_gives_the_same_draws_on_any_threads(sampler, monkeypatch):
    found = []
    for threads in "13":
        monkeypatch.setenv("LEPAGE_THREADS", threads)
        found.append(lp.regress(*simulate(100, 1, 1.5), draws=200, rng=5).draws["x0"])
    np.testing.assert_array_equal(*found)


def test_boundaries_are_reported():
    rng = np.random.default_rng(0)
    fit = lp.regress(rng.uniform(size=300), rng.standard_normal(300), method="ml")
    assert fit.params["noise_alpha"] == 2 and "boundary of 2" in fit.summary()
    assert list(fit.stderr.isna()) == [False, False, True, True, False]
    fit = lp.regress(rng.exponential(size=300) ** 2, method="ml")
    assert fit.params["noise_beta"] == 1 and np.isnan(fit.stderr["noise_beta"])
    assert "boundary of 1" in fit.summary()


def test_a_known_law_that_does_not_fit_is_pointed_out():
    y, X = simulate(300, 1, 1.5)
    for scale, wrong in ((1.0, False), (0.2, True)):
        fit = lp.regress(y, X, noise=lp.Stable(1.5, scale=scale), method="ml")
        assert ("do not follow the noise" in fit.summary()) == wrong


def test_few_rows_have_a_posterior_and_a_penalised_maximum():
    y, X = simulate(60, 25, 1.2)
    fit = lp.regress(y, X, method="ml")
    assert fit.converged and "penalised" in fit.method and 0.2 < fit.params["noise_scale"] < 3
    assert 0.2 < lp.regress(y, X, draws=200, rng=0).params["noise_scale"] < 3


def test_short_chains_are_not_presented_as_converged():
    fit = lp.regress(*simulate(100, 1, 1.5), draws=20, rng=0)
    assert not fit.converged and fit.summary().notes[0].startswith("NOT CONVERGED")


def test_predictions_against_the_exact_normal_posterior():
    y, X = simulate(40, 1, 2.0)
    flat = {"Intercept": (0, 1e4), "x0": (0, 1e4), "noise_scale": stats.loguniform(1e-3, 1e3)}
    fit = pickle.loads(pickle.dumps(lp.regress(y, X, noise="normal", priors=flat, rng=0)))
    new = pd.DataFrame({"x0": [-1.0, np.nan, 3.0]}, list("abc"))
    peer = (
        smf.ols("y ~ x0", pd.DataFrame({"y": y, "x0": X[:, 0]})).fit().get_prediction(new.dropna())
    )
    expected = peer.summary_frame(0.1).drop(columns="mean_se")
    found = fit.predict(new, level=0.9)
    assert found.loc["b"].isna().all()
    assert np.all(
        np.abs(found.dropna().to_numpy() - expected.to_numpy()) < 0.3 * peer.se_mean[:, None]
    )


def test_predictive_intervals_cover():
    y, X = simulate(3000, 1, 1.3, 0.5)
    found = lp.regress(y[:2000], X[:2000], rng=0).predict(X[2000:], level=0.8)
    for missed in (y[2000:] < found["low"], y[2000:] > found["high"]):
        assert abs(missed.mean() - 0.1) < 0.04


def test_compare_equals_arviz_and_finds_the_noise():
    import arviz

    y, X = simulate(200, 1, 1.3)
    fits = {name: lp.regress(y, X, noise=name, rng=0) for name in ("normal", "stable")}
    table = lp.compare(fits)
    assert list(table.index) == ["stable", "normal"] and table["unreliable_rows"].iloc[0] == 0
    loo = arviz.loo(fits["stable"].to_arviz())
    assert table["elpd"].iloc[0] == pytest.approx(
        getattr(loo, "elpd_loo", None) or loo.elpd, abs=0.05
    )
    ml = lp.regress(y, X, method="ml")
    assert lp.compare({"a": ml})["aic"].item() == pytest.approx(10 - 2 * ml.loglik)
    for other, message in ((ml, "mix"), (lp.regress(y + 1, X, rng=0), "different responses")):
        with pytest.raises(ValueError, match=message):
            lp.compare({"a": fits["stable"], "b": other})


def test_every_plot_draws(tmp_path):
    y, X = simulate(60, 2, 1.5)
    data = {"$ cost $": y, "$_a^^$": X[:, 0], "b": X[:, 1]}
    for formula in ("`$ cost $` ~ `$_a^^$`", "`$ cost $` ~ `$_a^^$` + b", "`$ cost $` ~ 1"):
        fit = lp.regress(formula, data, rng=0)
        assert fit.plot_kinds == (
            "fit",
            "tail",
            "posterior",
            "trace",
            "residuals",
            "influence",
            "curves",
        )
        for kind in fit.plot_kinds if "+" in formula else ["fit"]:
            fit.plot(kind).savefig(tmp_path / "figure.png")


@pytest.mark.parametrize("method", ["ml", "bayes"])
@pytest.mark.parametrize(("far", "count"), [(1e4, 1), (1e8, 1), (1e6, 3)])
def test_far_regressors_do_not_hold_the_line_in_a_worse_mode(method, far, count):
    rng = np.random.default_rng(2)
    x = rng.standard_normal(200)
    y = 1 + 10 * x + lp.Stable(1.5).rvs(200, rng)
    x[:count], y[:count] = far, 0
    fit = lp.regress(y, x, method=method, rng=0)
    assert fit.converged and abs(fit.params["x0"] - 10) < 4 * fit.stderr["x0"] < 1


def test_a_narrow_and_a_broad_mode_get_their_shares():
    rng, law = np.random.default_rng(3), lp.Stable(1.5)
    x = rng.standard_normal(200)
    y = rng.choice([0.5, 0.8, 1.1, 1.4]) * x + law.rvs(200, rng)
    x[0], y[0] = 1e8, 0
    slopes = np.sinh(np.linspace(-20, 20, 3000)) / 1e8
    logs = law.logpdf(y - slopes[:, None] * x).sum(axis=1) - slopes**2 / 200
    share = np.average(slopes > 0.15, weights=np.exp(logs - logs.max()) * np.gradient(slopes))
    fit = lp.regress("y ~ 0 + x", {"x": x, "y": y}, noise=law, priors={"x": (0, 10)}, rng=0)
    error = np.sqrt(share * (1 - share) / fit.diagnostics.loc["x", "ess"])
    assert 0.01 < share < 0.99 and abs(np.mean(fit.draws["x"] > 0.15) - share) < 4 * error


def test_the_origin_of_a_scale_regressor_changes_only_the_scale():
    t = np.linspace(-10, 10, 300)
    data = {"y": np.exp(0.05 * t) * lp.Stable(1.6).rvs(300, 0), "t": t, "year": 2000 + t}
    near, far = (lp.regress("y ~ 1", data, scale=f"~ {name}", rng=0) for name in ("t", "year"))
    assert far.loglik == pytest.approx(near.loglik, abs=0.05)
    assert np.allclose(far.outliers(), near.outliers(), rtol=0.05, atol=0.02)
    assert "center(x)" in far.summary() and "center(x)" not in near.summary()
    with pytest.raises(ValueError, match="far from the data"):
        lp.regress("y ~ 1", data | {"t": 1e6 + t}, scale="~ t", method="ml")
    centred = lp.regress("y ~ 1", data, scale="~ center(year)", rng=0)
    assert centred.loglik == pytest.approx(near.loglik, abs=0.05)
