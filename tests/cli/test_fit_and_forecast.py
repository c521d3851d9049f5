import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import lepage as lp
from lepage.cli.main import main

RETURNS = lfilter([1], [1, -0.4], lp.Stable(1.7).rvs(300, 0))
DAYS = pd.bdate_range("2020-01-01", periods=301, name="Date")


@pytest.fixture
def prices(tmp_path):
    """A price history, newest row first."""
    close = 50 * np.exp(np.cumsum(np.r_[0, RETURNS]) / 100)
    pd.DataFrame({"Open": close + 1, "Close": close}, DAYS)[::-1].to_csv(tmp_path / "prices.csv")
    return str(tmp_path / "prices.csv")


def record(capsys, *arguments):
    main([*map(str, arguments), "--json", "--seed", "1"])
    return json.loads(capsys.readouterr().out)


def test_fit_equals_python(prices, capsys):
    options = [
        "--parameterization",
        "S1",
        "--p",
        "0.025",
        "--tail",
        "upper",
        "--goodness-of-fit",
        "--repeats",
        "9",
    ]
    found = record(capsys, "fit", prices, "--returns", *options)
    fit = lp.fit_stable(RETURNS, parameterization="S1")
    assert found["n"] == 300 and found["params"] == pytest.approx(fit.params.to_dict(), abs=1e-4)
    assert found["value_at_risk_0.025"] == pytest.approx(fit.law.isf(0.025), rel=1e-4)
    assert 0.1 <= found["p_goodness_of_fit"] <= 1


def test_fit_by_group_with_weights(tmp_path, capsys):
    weights, groups = 1 + np.arange(300) % 3, np.repeat(["a", "b"], 150)
    pd.DataFrame({"x": RETURNS, "w": weights, "g": groups}).to_csv(tmp_path / "x.csv", index=False)
    found = record(
        capsys, "fit", tmp_path / "x.csv", "--weights", "w", "--by", "g", "--fixed=beta=0"
    )
    fit = lp.fit_stable(RETURNS[150:], weights=weights[150:], fixed={"beta": 0})
    assert found["fits"][1]["alpha"] == pytest.approx(fit.params["alpha"])


def test_forecast_equals_python(prices, tmp_path, capsys):
    options = ["--steps", 2, "--level", 0.8, "--tail", "upper", "--backtest"]
    found = record(capsys, "forecast", prices, "--returns", *options, "--plot", tmp_path / "a.png")
    forecast = lp.autoregress(RETURNS, rng=1).forecast(2)
    assert found["order"] == 1 and found["backtest"]["n"] == 150
    assert found["forecast"][0]["Date"] == str((DAYS[-1] + pd.offsets.BDay()).date())
    assert found["next_low"] == pytest.approx(forecast.interval(0.8).iloc[0, 0], rel=1e-3)
    assert found["next_value_at_risk"] == pytest.approx(forecast.quantile(0.99).iloc[0], rel=1e-3)
    assert (tmp_path / "a.png").stat().st_size > 0


def test_forecast_runs_as_far_as_the_regressors(tmp_path, capsys):
    x = np.random.default_rng(0).normal(size=303)
    pd.DataFrame({"y": np.r_[RETURNS, [np.nan] * 3] + x, "x": x}).to_csv(tmp_path / "x.csv")
    arguments = "forecast", tmp_path / "x.csv", "--exog", "x", "--method", "ml", "--order", 1
    assert len(record(capsys, *arguments)["forecast"]) == 3
    for wrong in (["--steps", 4], ["--window", 100], ["--p", 2]):
        with pytest.raises(SystemExit, match="2"):
            record(capsys, *arguments, *wrong)
        assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize("command", [["fit"], ["forecast"], ["regress", "y ~ x"]])
def test_netcdf_without_draws_is_refused_before_the_file_is_read(command, capsys):
    with pytest.raises(SystemExit):
        main([command[0], "absent.csv", *command[1:], "--method", "ml", "--netcdf", "draws.nc"])
    assert "no posterior draws" in capsys.readouterr().err


def test_forecast_takes_a_structure_and_saves_it(prices, tmp_path, capsys):
    given = ["--order", "1,5", "--volatility", "garch", "--noise", "normal", "--method", "ml"]
    saved = tmp_path / "fit"
    found = record(capsys, "forecast", prices, "--returns", *given, "--total", "--save", saved)
    assert found["lags"] == [1, 5] and found["volatility"] == "garch"
    assert [row["steps"] for row in found["total"]] == list(range(1, 11))
    days = pd.bdate_range(DAYS[-1], periods=4)[1:]
    pd.DataFrame({"Date": days, "r": [1.0, -2.0, 0.5]}).to_csv(tmp_path / "new.csv", index=False)
    scored = record(capsys, "predict", saved, tmp_path / "new.csv")
    assert scored["mean_logpdf"] == pytest.approx(lp.load(saved).logpdf([1.0, -2.0, 0.5]).mean())


def test_fit_points_to_forecast_on_dated_returns(prices, capsys):
    assert "lepage forecast" in " ".join(record(capsys, "fit", prices, "--returns")["notes"])


def test_portfolio_equals_python(tmp_path, capsys):
    changes = np.random.default_rng(0).standard_t(5, (301, 3))
    table = pd.DataFrame(100 * np.cumprod(1 + changes / 100, axis=0), DAYS, [*"abc"])
    table.assign(cash=1.5)[::-1].to_csv(tmp_path / "p.csv", index_label="Date")
    arguments = "portfolio", tmp_path / "p.csv", "--method", "ml"
    found = record(capsys, *arguments, "--prices", "--weights", "c=70,a=-30")
    returns = pd.DataFrame(changes[1:], columns=[*"abc"])
    risk = lp.portfolio_risk(returns, {"c": 0.7, "a": -0.3}, method="ml")
    assert found["expected_shortfall"] == pytest.approx(risk.expected_shortfall, rel=0.01)
    main([*map(str, arguments), "--prices", "--weights", "a=1e6,cash=0", "--backtest"])
    shown = capsys.readouterr().out
    assert "Breaches out of sample" in shown
    assert "weights, which add up to 1,000,000" in shown and "horizon  " in shown
    assert "-0.000" not in shown
    loss = float(shown.split("1% value at risk")[1].split()[0].replace(",", ""))
    assert loss == pytest.approx(1e4 * stats.t(5).ppf(0.01), rel=0.25)  # in money
    assert [row["holding"] for row in found["contributions"]] == ["c", "a"] and found["converged"]
    with pytest.raises(SystemExit, match="2"):
        record(capsys, *arguments)
    assert "--prices" in capsys.readouterr().err


def test_a_saved_series_is_forecast_from_the_end_of_its_grown_file(prices, tmp_path, capsys):
    table, saved = pd.read_csv(prices), tmp_path / "fit"
    table[5:].to_csv(tmp_path / "old.csv", index=False)
    table[:5].to_csv(tmp_path / "new.csv", index=False)
    given = ["--returns", "--order", 1, "--volatility", "constant", "--noise", "normal"]
    fit = record(capsys, "forecast", tmp_path / "old.csv", *given, "--save", saved)
    assert record(capsys, "predict", saved)["next_median"] == pytest.approx(fit["next_median"])
    found = record(capsys, "predict", saved, prices, "--steps", 2)
    assert [row["value"] for row in found["predictions"]] == pytest.approx(RETURNS[-5:])
    line = fit["params"]["Intercept"] + fit["params"]["lag1"] * RETURNS[-1]
    assert found["next_median"] == pytest.approx(line, abs=0.03) and len(found["forecast"]) == 2
    assert found["forecast"][0]["Date"] == str((DAYS[-1] + pd.offsets.BDay()).date())
    main(["predict", str(saved), prices])
    assert "00:00" not in capsys.readouterr().out
    for name, fault in [("new.csv", "needs the price before"), ("old.csv", "no value after")]:
        with pytest.raises(SystemExit, match="2"):
            record(capsys, "predict", saved, tmp_path / name)
        assert fault in capsys.readouterr().err


def test_a_saved_series_takes_later_regressors_without_dates(tmp_path, capsys):
    x = np.random.default_rng(0).normal(size=303)
    table = pd.DataFrame({"y": np.r_[RETURNS, [np.nan] * 3] + 50 * x, "x": x})
    table[:290].assign(y=table["y"][:289]).to_csv(tmp_path / "old.csv", index=False)
    table[289:].to_csv(tmp_path / "new.csv", index=False)
    given = ["--exog", "x", "--method", "ml", "--order", 0, "--volatility", "constant"]
    record(capsys, "forecast", tmp_path / "old.csv", *given, "--save", tmp_path / "fit")
    found = record(capsys, "predict", tmp_path / "fit", tmp_path / "new.csv")["forecast"]
    assert [row["median"] for row in found] == pytest.approx(50 * x[300:], abs=1)
    assert [row["step"] for row in found] == [301, 302, 303]


def test_the_default_forecast_covers_a_whole_season(tmp_path, capsys):
    months = pd.date_range("2000", periods=120, freq="MS", name="month")
    sales = 100 + 20 * (months.month == 12) + np.random.default_rng(0).normal(size=120)
    pd.Series(sales, months, name="sales").to_csv(tmp_path / "s.csv")
    found = record(capsys, "forecast", tmp_path / "s.csv", "--method", "ml")["forecast"]
    assert found[-1]["month"] == "2010-12-01" and found[-1]["median"] == pytest.approx(120, abs=2)


@pytest.mark.parametrize("option", [["--method", "ml"], ["--draws", 500], ["--resolution", 0]])
def test_another_option_leaves_the_noise_to_be_chosen(prices, capsys, option):
    given = ["--returns", "--order", 1, "--volatility", "constant", "--steps", 1]
    assert record(capsys, "forecast", prices, *given, *option)["chosen"] == ["noise"]


def test_a_wrong_plot_kind_is_named_by_its_flag(prices, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        record(capsys, "fit", prices, "--plot", tmp_path / "a.png", "--plot-kind", "pie")
    assert "--plot-kind must be one of 'density'" in capsys.readouterr().err
