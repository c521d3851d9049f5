import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.signal import lfilter

import lepage as lp
from lepage.models.autoregression.structure import is_stationary

NOISE = lp.Stable(1.5, 0.5)
AR5 = [0.3, 0.2, -0.25, 0.15, 0.1]


def simulate(coefficients, noise=NOISE, n=600, seed=0):
    return lfilter([1], np.r_[1, -np.array(coefficients)], noise.rvs(n + 100, seed))[100:]


def ml(*arguments, **options):
    return lp.autoregress(*arguments, method="ml", **options)


Y = simulate([0.5, -0.3])
KNOWN = {"lag1": 0.5, "lag2": -0.3}


def test_normal_noise_equals_statsmodels():
    from statsmodels.tsa.ar_model import AutoReg

    x = np.random.default_rng(0).normal(size=603)
    y = simulate([0.5, -0.3], lp.Stable(2.0)) + x[:600]
    fit, peer = ml(y, [1, 3], exog=x[:600], noise="normal"), AutoReg(y, [1, 3], exog=x[:600]).fit()
    assert list(fit.params.index[:4]) == ["Intercept", "lag1", "lag3", "x0"]
    assert np.allclose(fit.params[:4], peer.params) and fit.loglik == pytest.approx(peer.llf)
    theirs = peer.get_prediction(600, 602, exog_oos=x[600:, None])
    ours = fit.forecast(3, exog=x[600:])
    assert np.allclose(ours.median(), theirs.predicted_mean, atol=0.01)
    # Ours are wider by the parameters' uncertainty, about 4/600 in variance.
    assert np.allclose(ours.interval(), theirs.conf_int(), atol=0.04)


@pytest.mark.parametrize(("truth", "seed"), [([0.5, -0.3, 0.2], 0), (AR5, 1), (AR5, 2)])
def test_heavy_tails_give_the_best_mode_and_chains_that_agree(truth, seed):
    y, order = simulate(truth, lp.Stable(1.15), 1000, seed), len(truth)
    fit, best = (
        lp.autoregress(y, order, noise="stable", rng=seed),
        ml(y, order, noise="stable"),
    )
    assert fit.diagnostics["rhat"].max() < 1.01 and fit.stationary_probability == 1
    assert (abs(fit.params[1 : order + 1] - truth) < 4 * fit.stderr[1 : order + 1]).all()
    lags = np.array([y[order - j : -j] for j in range(1, order + 1)])
    for loc, *slopes, alpha, beta, scale in np.array([*fit.draws.values()])[:, 0, ::20].T:
        law = lp.Stable(alpha, beta, loc, scale)
        assert law.logpdf(y[order:] - slopes @ lags).sum() < best.loglik


@pytest.mark.parametrize("truth", [[], [0.6], [0.3, 0, 0.4]])
def test_the_order_is_found(truth):
    fit = ml(simulate(truth, seed=3) + 1000, max_order=5)
    assert (fit.problem.family.name, fit.model.volatility) == ("stable", "constant")
    assert not fit.model.structure.log
    assert fit.order == len(truth) and fit.orders["probability"].sum() == pytest.approx(1)


def test_stationarity_agrees_with_the_roots():
    coefficients = np.random.default_rng(0).normal(0, 0.45, (300, 4))
    roots = [np.abs(np.roots(np.r_[1, -row])).max() for row in coefficients]
    assert (is_stationary(coefficients) == np.less(roots, 1)).all()


@pytest.mark.parametrize(
    "noise", [NOISE, lp.Stable(1.0, 0.5, 1, 2), lp.Stable(1.6, -1, 2, 0.5, "S1"), lp.Stable(0.8)]
)
def test_with_known_parameters_the_forecast_is_the_law_of_the_sum(noise):
    y = simulate([0.5, -0.3], noise)
    fit = lp.autoregress(y, 2, noise=noise, fixed=KNOWN, priors={"Intercept": (0, 1e-9)}, rng=0)
    forecast = fit.forecast(3, paths=40_000, rng=0)
    first = 0.5 * y[-1] - 0.3 * y[-2]
    second = 0.5 * first - 0.3 * y[-1]
    laws = noise + first, noise + 0.5 * noise + second
    laws += (noise + 0.5 * noise + -0.05 * noise + (0.5 * second - 0.3 * first),)
    levels = [1e-7, 0.05, 0.5, 0.99]
    for step, law in enumerate(laws):
        assert np.allclose(law.cdf(forecast.quantile(levels).iloc[step]), levels, rtol=5e-3)
        assert stats.kstest(forecast.paths.iloc[step], law.cdf).pvalue > 1e-3
        shortfall = forecast.expected_shortfall(0.05).iloc[step]
        assert shortfall == pytest.approx(law.expected_shortfall(0.05), rel=5e-3, abs=0.02)


def test_a_faint_tail_keeps_its_weight():
    noise, still = lp.Stable(1.6, -1), {"Intercept": (0, 1e-9)}
    y = np.r_[simulate([-0.01], noise), 0.0]
    fit = lp.autoregress(y, 1, noise=noise, fixed={"lag1": -0.01}, priors=still, rng=0)
    assert fit.forecast(2).quantile(1 - 1e-5).iloc[1] == pytest.approx(6.69, abs=0.01)


def test_the_total_is_the_law_of_the_sum():
    fit = lp.autoregress(Y, 2, noise=NOISE, fixed=KNOWN, priors={"Intercept": (0, 1e-9)}, rng=0)
    first = 0.5 * Y[-1] - 0.3 * Y[-2]
    law = 1.5 * NOISE + NOISE + (1.5 * first - 0.3 * Y[-1])
    forecast = fit.forecast(2, paths=20_000, rng=0)
    row = forecast.total().table(p=0.05).iloc[1]
    expected = [2, law.ppf(0.05), law.expected_shortfall(0.05)]
    assert np.allclose(row[["steps", "value_at_risk", "expected_shortfall"]], expected, rtol=1e-3)
    assert np.allclose(forecast.total().paths, forecast.paths.cumsum())
    known = {name: getattr(forecast, name) for name in ("n", "params", "paths", "history")}
    plain = lp.Forecast(**known, tail_index=np.array([[1.5, 1.5]])).total().table(p=0.05).iloc[1]
    assert abs(plain["value_at_risk"] - law.ppf(0.05)) < 4 * plain["value_at_risk_error"] < 1
    assert "single step" in forecast.summary() and "running sum" in forecast.total().summary()


def test_later_values_are_judged_one_step_ahead():
    fit = lp.autoregress(Y[:500], 2, noise=NOISE, fixed=KNOWN, priors={"Intercept": (0, 1e-9)})
    shocks = Y[500:] - 0.5 * Y[499:-1] + 0.3 * Y[498:-2]
    assert np.allclose(fit.logpdf(Y[500:]), NOISE.logpdf(shocks), atol=1e-5)
    assert np.allclose(fit.cdf(Y[500:]), NOISE.cdf(shocks), atol=1e-5)
    dated = pd.Series(Y, pd.date_range("1970", periods=600, freq="MS"))
    fit, later = ml(dated[:500], 1), dated[500:].drop(dated.index[510])[::-1]
    found = fit.logpdf(later)
    assert found.index.equals(later.index) and list(found.index[found.isna()]) == [dated.index[511]]
    with pytest.raises(ValueError, match="must follow the series"):
        fit.cdf(dated[490:])


def test_fill_values_leave_the_orders_that_can_be_fitted():
    y = Y.copy()
    y[[100, 300, 450]] = 9.97e36
    fit = ml(y)
    assert np.isfinite(fit.forecast(2, rng=0).interval()).all(axis=None)


def test_a_long_forecast_keeps_no_paths():
    fit = ml(Y[:48], 1, noise="student-t")
    fit.forecast(2).median()
    tracemalloc.start()
    median = fit.forecast(1000, rng=0).median()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(median).all() and peak < 20e6  # its paths would take 80 MB


def test_the_forecast_includes_the_parameters_uncertainty():
    y = np.random.default_rng(0).normal(size=8)
    flat = {"Intercept": (0, 1e3), "noise_scale": stats.loguniform(1e-3, 1e3)}
    forecast = lp.autoregress(y, 0, noise="normal", priors=flat, rng=0).forecast(rng=0)
    exact = stats.t(7, y.mean(), y.std(ddof=1) * np.sqrt(1 + 1 / 8))
    # 200 draws leave an error of 0.007 in this mass. Known parameters would give 0.83.
    assert np.diff(exact.cdf(forecast.interval(0.9).iloc[0]))[0] == pytest.approx(0.9, abs=0.025)
    draws = forecast.law.rvs((2000, 1), 0)[:, 0]
    assert stats.kstest(draws, lambda x: forecast.law.cdf(x[:, None])[:, 0]).pvalue > 1e-3
    assert forecast.law.var()[0] == pytest.approx(exact.var(), rel=0.25)


def test_student_shortfalls_match_quadrature():
    law, still = stats.t(3), {"Intercept": (0, 1e-9)}
    known = {"noise": lp.StudentT(3), "fixed": {"lag1": -0.7}, "priors": still}
    fit = lp.autoregress(np.r_[Y, 0.0], 1, **known, rng=0)
    found = fit.forecast(2, rng=0).expected_shortfall(0.05, "upper").to_numpy()
    assert found[0] == pytest.approx(law.expect(lb=law.isf(0.05), conditional=True), rel=1e-4)
    # The shortfall is the least of q + E(S − q)⁺/p, and E(ε − x)⁺ is in closed form.
    q = np.linspace(2.5, 3.5, 21)

    def excess(other):
        x = q - 0.7 * other
        return law.pdf(other) * ((3 + x**2) / 2 * law.pdf(x) - x * law.sf(x))

    exact = np.min(q + integrate.quad_vec(excess, -np.inf, np.inf)[0] / 0.05)
    assert found[1] == pytest.approx(exact, rel=0.005)


def test_student_forecasts_follow_their_law():
    fit = ml(Y, 2, noise="student-t")
    intercept, first, second, df, scale = fit.params
    law = stats.t(df, intercept + first * Y[-1] + second * Y[-2], scale)
    forecast = pickle.loads(pickle.dumps(fit.forecast(2, paths=50_000, rng=0)))
    assert np.allclose(law.cdf(forecast.quantile([0.1, 0.5]).iloc[0]), [0.1, 0.5], atol=0.012)


def test_a_missing_last_lag_is_inferred_from_both_sides():
    y = np.r_[simulate([0.5, -0.3], lp.Stable(2.0), 200), 0, 0, np.nan, 4]
    fit = ml(y, 2, noise="normal", fixed=KNOWN | {"Intercept": 0})
    # The missing value has prior mean 0, and 4 = 0.5·it + noise, so its mean is 1.6.
    error = 0.3 * fit.params["noise_scale"] / np.sqrt(200)
    assert abs(fit.forecast(rng=0).median().iloc[0] - (2 - 0.3 * 1.6)) < 4 * error


def test_dates_are_ordered_kept_and_never_spanned():
    series = pd.Series(Y, pd.date_range("1970-01-31", periods=600, freq="ME"), name="flow")
    fit = ml(series.drop(series.index[100])[::-1], 2)
    assert np.allclose(fit.params, ml(np.where(np.arange(600) == 100, np.nan, Y), 2).params)
    assert (fit.n, fit.dropped) == (595, 3) and fit.residuals.index[0] == series.index[2]
    assert list(fit.forecast(2).paths.index.astype(str)) == ["2020-01-31", "2020-02-29"]
    assert "1 gap" in fit.summary() and fit.plot().axes[0].get_ylabel() == "flow"


def test_rows_after_the_last_value_hold_the_future_regressors():
    x = pd.DataFrame({"price": np.random.default_rng(0).normal(size=602)})
    fit = ml(np.r_[Y, np.nan, np.nan] + 2 * x["price"], 1, exog=x)
    assert fit.forecast(2).median().equals(fit.forecast(2, exog=x[600:]).median())
    with pytest.raises(ValueError, match="needs the values of 'price'"):
        fit.forecast(3)


def test_an_explosive_series_says_so():
    fit = ml(lfilter([1], [1, -1.05], NOISE.rvs(150, 0)), 1)
    assert fit.stationary_probability == 0 and "explosive" in fit.summary()
    forecast = fit.forecast(3, rng=0)
    assert np.isfinite(forecast.interval()).all(axis=None) and "explosive" in forecast.notes[0]
    with pytest.raises(ValueError, match="explosive"):
        fit.forecast(9000)
    assert "random walk" in ml(np.cumsum(Y - Y.mean()), 3).summary()


def test_the_backtest_of_a_right_model_finds_the_true_probabilities():
    y = simulate([0.5], n=2000)
    test = ml(y, 1).backtest(500, refits=4)
    assert test.n == 1499 and list(test.probabilities) == [
        "stable",
        "student-t",
        "skew-t",
        "normal",
    ]
    # A fit to n rows knows a probability to about 0.5/√n, or 0.015 here.
    errors = test.probabilities["stable"] - NOISE.cdf(y[501:] - 0.5 * y[500:-1])
    assert errors.abs().mean() < 0.02
    assert test.ranking().index[0] == "stable" and not test.summary().notes
    assert test.table().loc[("normal", "80% interval"), "p_coverage"] < 1e-6
    assert len(test.plot().axes) == 4


def test_a_backtest_without_breaches_shows_no_empty_table():
    test = ml(Y, 2, noise="normal").backtest(len(Y) - 40, refits=1, p=1e-4)
    assert test.shortfall_table().isna().all(axis=None)
    assert "Expected shortfall" not in test.summary()


def test_the_backtest_sees_only_the_past():
    test = ml(Y, 2, noise="normal").backtest(300, window=200, refits=1, tail="upper")
    past = ml(Y[100:302], 2, noise="normal")
    intercept, first, second, scale = past.params
    below = stats.norm.cdf(Y[302:], intercept + first * Y[301:-1] + second * Y[300:-2], scale)
    assert np.median(abs(test.probabilities["normal"] - below)) < 0.003
    breaches = test.table().loc[("normal", "5% value at risk"), "breaches"]
    assert breaches == np.sum(test.probabilities["normal"] > 0.95)


def test_the_series_method_forecasts_and_backtests():
    fit = lp.autoregress(Y[:200], 2, method="series", noise=NOISE, draws=200, rng=0)
    exact = lp.autoregress(Y[:200], 2, noise=NOISE, rng=0)
    assert fit.to_dict()["cutoff"] == fit.series.cutoff > 0 and fit.backtest(refits=1).n == 99
    assert np.allclose(fit.forecast(2).interval(), exact.forecast(2).interval(), atol=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ml(Y[:3], 5), "too short"),
        (lambda: ml(Y[:8], 3), "too short"),
        (lambda: ml(Y[:30], 1).backtest(), "too short"),
        (lambda: ml([np.nan] * 9), "no values"),
        (lambda: ml(Y, volatility="arch"), "volatility"),
        (lambda: ml(Y, season=1), "season must be"),
        (lambda: ml(Y, log=True), "no logarithm"),
        (lambda: ml(Y, moving_average=4), "at most 3"),
        (lambda: ml(np.ones(50)), "no model can be chosen"),
        (lambda: lp.autoregress(Y, 1, volatility="score", method="series"), "constant volatility"),
        (lambda: ml(np.arange(50.0)), "no noise"),
        (lambda: ml(Y, -1), "order must be"),
        (lambda: ml(Y, fixed={"lag1": 0}), "give the order"),
        (lambda: ml(Y, 1, exog=Y[1:]), "600 rows but exog has 599"),
        (lambda: ml(Y, 1, exog={"lag1": Y[::-1]}), "rename"),
        (lambda: ml(Y, 1).forecast(0), "steps must be"),
        (lambda: ml(Y, 1).forecast(1, exog=[1]), "no regressors"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_sp500():
    prices = pytest.importorskip("arch.data.sp500").load()["Adj Close"]
    fit = ml(100 * np.log(prices).diff(), 0, noise="stable", volatility="constant")
    test = fit.backtest(refits=4)
    known = test.in_sample["loglik"].drop("skew-t")
    assert np.allclose(known, [-7484.50, -7441.71, -8069.91], rtol=0, atol=0.01)
    assert test.in_sample.loc["stable", "breaches 1%"] == 21
    assert test.ranking().index[0].endswith("-t") and "come in runs" in test.summary()
    assert "sizes cluster" in fit.summary()


def test_future_regressors_are_taken_by_their_dates_or_labels():
    x = pd.Series(np.cos(np.arange(600.0)), pd.date_range("2020", periods=600), name="x")
    y, known = 5 * x + Y, {"noise": "normal", "volatility": "constant"}
    fit = ml(y[:580], 0, exog=x[:580], **known)
    expected = fit.params["Intercept"] + fit.params["x"] * x[590:593]
    later = y[580:590].drop(y.index[583:586])
    for given in (x, x[::-1], x[580:], x[590:], x.set_axis(x.index.astype(str))):
        assert np.allclose(fit.forecast(3, later=later, exog=given).median(), expected, atol=0.02)
    with pytest.raises(ValueError, match="has them for 1"):
        fit.forecast(3, later=later, exog=x.drop(x.index[591]))
    x, y = x.reset_index(drop=True), y.reset_index(drop=True)
    fit = ml(y[:590], 0, exog=x[:590], **known)
    for given in (x, x[590:], x[590:].reset_index(drop=True)):
        assert np.allclose(fit.forecast(3, exog=given).median(), expected, atol=0.3)


def test_the_shortfall_allows_for_a_missing_value_that_it_looks_back_on():
    y, fixed = np.r_[np.sin(np.arange(30.0)), 1.0, np.nan, 0.5], {"lag2": 0.9, "noise_scale": 1}
    fit = lp.autoregress(
        y, [2], noise="normal", fixed=fixed, priors={"Intercept": (0, 1e-9)}, rng=0
    )
    exact = lp.Stable(2.0, loc=0.81 * y[-4], scale=np.sqrt(1.81 / 2)).expected_shortfall(0.05)
    assert fit.forecast(rng=0).expected_shortfall(0.05).iloc[0] == pytest.approx(exact, rel=0.03)


def test_the_mean_after_a_logarithm_is_of_the_series():
    y = np.exp(np.random.default_rng(0).normal(3, 0.5, 400))
    fit = ml(y, 0, log=True, noise="normal")
    exact = stats.lognorm(fit.params["noise_scale"], scale=np.exp(fit.params["Intercept"])).mean()
    assert np.allclose(fit.mean_response()["mean"], exact)
    with pytest.raises(ValueError, match="has no mean"):
        ml(y, 0, log=True, noise="student-t").mean_response()


def test_later_rows_change_nothing_in_a_backtest_of_earlier_ones():
    past = np.round(simulate([0.0], n=200))
    fits = [
        ml(np.r_[past, later], noise="student-t")
        for later in (np.round(Y[:300]), np.cumsum(Y[:300]))
    ]
    tests = [fit.backtest(150 - fit.model.structure.reach, refits=1, rng=0) for fit in fits]
    first = [test.scores["student-t"].loc[170:199] for test in tests]
    assert np.allclose(*first) and not tests[0].unconverged.any()
    assert "chosen from earlier rows" in tests[1].summary()


def test_a_backtest_counts_the_fits_that_did_not_converge(monkeypatch):
    fit = ml(Y, 1, noise="student-t")
    monkeypatch.setattr("lepage.inference.optimise.MAX_STEPS", 1)
    test = fit.backtest(refits=2)
    assert test.unconverged["student-t"] == 2 and "NOT CONVERGED: 2 of the 2" in test.summary()


def test_rounding_does_not_look_like_clustered_sizes():
    rng = np.random.default_rng(0)
    x = np.linspace(-4, 4, 1500)  # where it is low, every value is censored and far from its centre
    y = np.maximum(x + rng.standard_t(5, 1500), 0)
    fit = ml(y, 0, exog=x, noise="student-t", censored=(0, None))
    assert fit.model.volatility == "constant" and "cluster" not in fit.summary()


def test_later_regressors_are_matched_by_date_and_may_be_missing():
    x = pd.Series(np.cos(np.arange(600.0)), pd.date_range("2020", periods=600), name="x")
    y = 5 * x + Y
    fit = ml(y[:590], 2, exog=x[:590], noise="student-t", volatility="constant")
    expected = fit.logpdf(y[590:], x[590:].to_numpy())
    pd.testing.assert_series_equal(fit.logpdf(y[590:], x[::-1]), expected)
    ahead = [fit.forecast(exog=given, rng=0).median().iloc[0] for given in (x, [x.iloc[590]])]
    assert ahead[0] == ahead[1]
    missing = x.index[590:] == x.index[594]
    pd.testing.assert_series_equal(
        fit.logpdf(y[590:], x[590:].mask(missing)), expected.mask(missing)
    )


@pytest.mark.parametrize("tail", ["lower", "upper"])
def test_the_shortfall_allows_for_the_uncertainty_of_the_parameters(tail):
    """A short normal sample's next value, and the sum of its next n, have Student's law."""
    y, n = np.random.default_rng(0).normal(size=15), 15
    priors = {"Intercept": (0, 1e3), "noise_scale": stats.loguniform(1e-3, 1e3)}
    fit = lp.autoregress(y, 0, noise="normal", volatility="constant", priors=priors, rng=0)
    table = fit.forecast(n, rng=0).total().table(p=0.025, tail=tail)
    for steps in (1, n):
        law = stats.t(n - 1, steps * y.mean(), y.std(ddof=1) * np.sqrt(steps + steps**2 / n))
        ends = {"lb": law.isf(0.025)} if tail == "upper" else {"ub": law.ppf(0.025)}
        found = table["expected_shortfall"].iloc[steps - 1] - law.mean()
        assert found == pytest.approx(law.expect(**ends, conditional=True) - law.mean(), rel=0.04)


@pytest.mark.parametrize("tail", ["lower", "upper"])
def test_a_simulated_shortfall_is_the_mean_of_the_paths_beyond_the_value_at_risk(tail):
    y = simulate([0.8], lp.StudentT(8), n=40)
    fit = lp.autoregress(y, 1, noise="student-t", fixed={"noise_df": 8}, rng=0)
    forecast, sign = fit.forecast(5, rng=0), 1 if tail == "lower" else -1
    ordered, limit = np.sort(sign * forecast.paths.iloc[-1]), forecast.value_at_risk(0.025, tail)
    beyond = sign * ordered[: len(ordered) // 40].mean() - limit.iloc[-1]
    found = forecast.expected_shortfall(0.025, tail)
    assert (found - limit).iloc[-1] == pytest.approx(beyond, rel=0.1)
    assert np.allclose(forecast.table(p=0.025, tail=tail)["expected_shortfall"], found)


def test_a_late_value_without_a_logarithm_does_not_stop_the_back_test():
    y = np.exp(np.cumsum(np.random.default_rng(0).normal(0.04, 0.1, 160)))
    assert ml(y[:80]).model.structure.log
    y[-5] = 0
    assert np.isfinite(ml(y).backtest(80, refits=2, rng=0).scores["student-t"]).all()
