import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lepage as lp
from lepage.inference.density import Density

SCORE = {
    "volatility_slow_memory": 180.0,
    "volatility_slow_reaction": 0.022,
    "volatility_slow_leverage": 0.005,
    "volatility_fast_memory": 9.0,
    "volatility_fast_reaction": 0.03,
    "volatility_fast_leverage": 0.04,
    "volatility_df": 10.0,
    "volatility_unit": 1.05,
}
NOISE = lp.StudentT(7)


def score_paths(shocks, parts=(0.0, 0.0)):
    """The manual's recursion at a noise scale of 1: values, scales, and the last state."""
    *own, df, unit = SCORE.values()
    values, scales = [], []
    for shock in shocks:
        scales.append(np.exp(sum(parts)) + 0 * shock)
        values.append(scales[-1] * shock)
        s = shock / unit * np.sqrt((df + 1) / (df + (shock / unit) ** 2))
        parts = [
            np.exp(-1 / memory) * part + np.hypot(reaction, 0.4 * lever) * (s * s - 1) - lever * s
            for part, (memory, reaction, lever) in zip(parts, (own[:3], own[3:]), strict=True)
        ]
    return np.array(values), np.array(scales), parts


SHOCKS = NOISE.rvs(2000, 0)
Y, SCALES, STATE = score_paths(SHOCKS)


def known(y):
    return lp.autoregress(y, 0, noise=NOISE, fixed=SCORE, priors={"Intercept": (0, 1e-9)}, rng=0)


def test_the_scale_follows_the_recursion_into_later_rows():
    fit = known(Y[:1500])
    assert np.allclose(fit.volatility, SCALES[:1500])
    assert np.allclose(fit.logpdf(Y[1500:]), stats.t.logpdf(Y, 7, scale=SCALES)[1500:], atol=1e-6)
    assert np.allclose(fit.cdf(Y[1500:]), stats.t.cdf(SHOCKS[1500:], 7), atol=1e-6)


def test_ten_day_risk_matches_plain_simulation_and_is_steady():
    sums = np.sort(score_paths(NOISE.rvs((10, 400_000), 1), STATE)[0].sum(axis=0))
    fit = known(Y)
    rows = [fit.forecast(10, rng=seed).total().table(p=0.025).iloc[-1] for seed in range(2)]
    for row in rows:  # the plain figures are good to about 0.4%
        assert row["value_at_risk"] == pytest.approx(sums[10_000], rel=0.015)
        assert row["expected_shortfall"] == pytest.approx(sums[:10_000].mean(), rel=0.02)
        assert 0 < row["expected_shortfall_error"] < 0.01 * -row["expected_shortfall"]


@pytest.mark.parametrize("averages", [[1, 5], None])
@pytest.mark.parametrize("volatility", ["constant", "score", "garch"])
def test_slopes_match_differences_and_batches_match_single_points(volatility, averages):
    y = np.where(np.arange(300) == 100, np.nan, Y[:300])
    given = {"moving_average": averages, "noise": "skew-t", "volatility": volatility}
    problem = lp.autoregress(y, 1, difference=1, method="ml", **given).problem
    density = Density(problem, problem.priors(1.0))
    point = density.point(problem.starts.first) + 0.01
    moves = 1e-6 * np.eye(len(point))
    differences = (density.values(point + moves) - density.values(point - moves)) / 2e-6
    assert np.allclose(density.gradient(point)[1], differences, atol=1e-4)
    points = point + 0.01 * np.random.default_rng(0).standard_normal((40, len(point)))
    assert np.allclose(density.values(points), [density.gradient(p)[0] for p in points], 0, 1e-9)


def test_the_default_finds_the_volatility_and_its_parameters_in_any_unit():
    fit = lp.autoregress(Y, rng=0)
    assert fit.converged and fit.order == 0 and "score volatility" in fit.summary()
    truth = pd.Series(SCORE)
    assert (abs(fit.params[truth.index] - truth) < 3 * fit.stderr[truth.index]).all()
    assert np.abs(np.log(fit.volatility / SCALES)).mean() < 0.06
    plain, small = (lp.autoregress(y, method="ml") for y in (Y, Y * 1e-6))
    assert np.allclose(small.volatility * 1e6, plain.volatility, rtol=1e-4)
    assert len(fit.plot("volatility").axes) == 2


@pytest.mark.parametrize(("power", "noise"), [(2, "normal"), (2, "student-t"), (1, "student-t")])
def test_garch_has_the_likelihood_of_arch(power, noise):
    arch = pytest.importorskip("arch")
    y = 100 * np.log(pytest.importorskip("arch.data.sp500").load()["Adj Close"]).diff()[1:]
    peer = arch.arch_model(y, o=1, power=power, dist=noise.replace("student-", "")).fit(disp="off")
    fit = lp.autoregress(y, 0, noise=noise, fixed={"volatility_power": power}, method="ml")
    # At a power of 1 the models differ within the rounded cusp.
    assert fit.loglik == pytest.approx(peer.loglikelihood, abs=0.05 if power == 2 else 0.1)
    assert fit.params["volatility_persistence"] == pytest.approx(peer.params["beta[1]"], abs=2e-3)
    assert np.isnan(fit.stderr["volatility_rise"])  # it is 0


def test_garch_recovers_a_low_power_under_stable_noise():
    h, y = 1.0, []
    for shock in lp.Stable(1.5).rvs(3000, 0):
        y.append(h * shock)
        h = 0.15 + (0.04 if shock > 0 else 0.08) * abs(y[-1]) + 0.85 * h
    fit = lp.autoregress(y, 0, volatility="garch", noise="stable", method="ml")
    truth = [0, 0.04, 0.08, 0.85, 1, 1.5, 0, 1]
    assert (abs(fit.params - truth) < 3.5 * fit.stderr).all()
    assert fit.forecast(2, rng=0).process.locate()[1].mean() * fit.params["noise_scale"] == (
        pytest.approx(h, rel=0.15)
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("volatility", ["score", "garch"])
def test_a_huge_step_and_a_long_horizon_overflow_nothing(volatility):
    y = np.r_[Y[:700], 100 * SCALES[700], Y[700:900], -100 * SCALES[900]]
    fit = lp.autoregress(y, 0, volatility=volatility, noise="student-t", rng=0, draws=200)
    assert np.isfinite(fit.forecast(1000, paths=200, rng=0).interval(0.8)).all(axis=None)
    assert np.isfinite(fit.logpdf([1e6, 0.0, 1.0])).all()


def test_the_backtest_of_a_right_model_holds_over_ten_steps():
    fit = lp.autoregress(Y, 0, volatility="score", noise="student-t", method="ml")
    single, several = (fit.backtest(500, steps=k, refits=2, p=0.05, rng=0) for k in (1, 10))
    assert np.abs(single.probabilities["student-t"] - NOISE.cdf(SHOCKS[500:])).mean() < 0.02
    assert np.allclose(several.outcomes, Y[500:].reshape(-1, 10).sum(axis=1))
    assert stats.kstest(several.probabilities["student-t"], "uniform").pvalue > 0.01
    exact = NOISE.expected_shortfall(0.05) * SCALES[500:]
    found = single.shortfalls["student-t", 0.05] / exact
    assert np.median(found) == pytest.approx(1, abs=0.2)  # 500 rows fix it to about 8%
    assert found.std() < 0.15 < (exact / exact.mean()).std()
    # A sum of ten is near to normal, so its score is near to that law's.
    rough = stats.norm.logpdf(several.outcomes, 0, np.sqrt(14) * SCALES[500::10]).mean()
    assert several.scores["student-t"].mean() == pytest.approx(rough, abs=0.1)
    assert "sums of 10 steps" in several.summary()


def test_a_year_of_returns_has_volatility_and_constant_stable_noise_has_none():
    years = [lp.autoregress(Y[k : k + 250], method="ml") for k in range(0, 2000, 400)]
    assert {fit.model.volatility for fit in years} == {"score"}
    for alpha in (1.3, 1.7):
        fit = lp.autoregress(lp.Stable(alpha).rvs(800, 0), method="ml")
        assert (fit.model.volatility, fit.problem.family.name) == ("constant", "stable")


def test_the_shortfall_of_a_short_series_is_steady_over_seeds():
    y, known = lp.Stable(1.7).rvs(500, 0), {"noise": "stable", "volatility": "constant"}
    fits = (lp.autoregress(y, 0, rng=seed, **known) for seed in range(6))
    found = [fit.forecast(10).total().expected_shortfall(0.025).iloc[-1] for fit in fits]
    assert np.ptp(found) < 0.05 * -np.mean(found)


def test_holidays_at_exactly_zero_leave_the_rows_exact():
    y = np.where(np.arange(2000) % 15 == 0, 0.0, Y)
    assert lp.autoregress(y, 0, volatility="score", noise="skew-t", method="ml").problem.exact


def test_what_is_given_switches_choices_off():
    assert (
        lp.autoregress(Y, fixed={"noise_alpha": 1.8}, method="ml").problem.family.name == "stable"
    )
    assert lp.autoregress(Y, fixed={"noise_scale": 1}, method="ml").model.volatility == "constant"
    walk = np.cumsum(SHOCKS[:400])
    assert lp.autoregress(walk, method="ml").model.structure.differences == (1,)
    assert lp.autoregress(walk, 1, method="ml").params["lag1"] == pytest.approx(1, abs=0.03)


def test_portfolio_contributions_add_up_and_follow_the_covariances():
    cov = np.array([[1, 0.5, 0], [0.5, 4, -1], [0, -1, 1]])
    values = np.random.default_rng(0).multivariate_normal(np.zeros(3), cov, 2500)
    table, weights = pd.DataFrame(values, columns=[*"abc"]).assign(cash=0.0), [0.5, 0.3, -0.2, 0.4]
    risk = lp.portfolio_risk(table, weights, steps=4, p=0.05, rng=0)
    parts = weights[:3] * (cov @ weights[:3])
    exact = lp.Stable(2.0, scale=np.sqrt(4 * parts.sum() / 2))
    assert risk.value_at_risk == pytest.approx(exact.ppf(0.05), rel=0.08)
    assert risk.expected_shortfall == pytest.approx(exact.expected_shortfall(0.05), rel=0.08)
    assert np.allclose(risk.table()[risk.params.index].sum(), risk.params)
    assert np.allclose(risk.table()["share"], [*parts / parts.sum(), 0], atol=0.08)
    assert len(risk.plot().axes[0].patches) == 4 and "Monte Carlo" in risk.summary()
    prices = 100 * np.exp(table.cumsum() / 100)
    for given, message in [
        ((table, [1, 2]), "a number for each"),
        ((table, {"d": 1}), "'d'"),
        ((table, [0, 0, 0, 0]), "not all 0"),
        ((prices,), "looks like prices"),
    ]:
        with pytest.raises(ValueError, match=message):
            lp.portfolio_risk(*given)


def test_a_closed_market_hides_no_crash_and_a_deposit_earns_its_interest():
    moves = np.c_[Y[:600], Y[600:1200], np.full(600, 0.02)] / 100
    moves[-1, :2] = -0.2
    days = pd.bdate_range("2020", periods=600)
    prices = pd.DataFrame(np.cumprod(1 + moves, axis=0), days, ["a", "b", "deposit"])
    holed = prices.assign(new=np.r_[np.full(500, np.nan), np.ones(100)])
    holed.iloc[-2, 0] = holed.iloc[100] = np.nan
    whole = lp.portfolio_risk(prices, [1, 1, 1], prices=True, method="ml")
    risk = lp.portfolio_risk(holed, [1, 1, 1, 0], prices=True, method="ml")
    assert risk.n == whole.n - 1 and "Carried the last price" in risk.summary()
    assert risk.value_at_risk == pytest.approx(whole.value_at_risk, rel=0.1)
    assert risk.contributions.loc["deposit", "value_at_risk"] == pytest.approx(2e-4)
