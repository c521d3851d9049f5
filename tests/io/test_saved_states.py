"""A saved state-space fit, and forecasts from values that came after it."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import lepage as lp
from lepage.cli.main import main

RNG, N = np.random.default_rng(0), 100
MONTHS = pd.date_range("2011", periods=N + 9, freq="MS", name="month")
X = pd.DataFrame({"x": RNG.normal(size=N + 9).round(4)}, MONTHS)
WALK = np.cumsum(RNG.standard_t(3, N + 9)) + RNG.normal(size=N + 9)
Y = (WALK + 8 * np.sin(np.arange(N + 9) * np.pi / 6) + 2 * X.x).round(4).rename("y")
UNEVEN = pd.Timestamp("2024") + pd.to_timedelta(np.cumsum(RNG.integers(1, 99, N + 9)), "min")
NORMAL = {"method": "ml", "state_noise": "normal", "observation_noise": "normal"}
FLAGS = ["--method", "ml", "--state-noise", "normal", "--observation-noise", "normal"]


@pytest.mark.parametrize(
    ("y", "x", "options"),
    [
        (Y.mask(Y.index == "2013-05"), X, {"draws": 100, "fixed": {"state_beta": 0}}),
        (WALK, None, {"state_noise": lp.SkewT(3, 5), "observation_noise": 1, "initial": (0, 9)}),
        (Y, X, NORMAL | {"model": "local-trend", "exog_noise": "normal", "resolution": 2}),
        (pd.Series(WALK, UNEVEN), None, NORMAL | {"model": "langevin"}),
    ],
    ids=["season", "known", "drift", "langevin"],
)
def test_a_loaded_fit_answers_as_the_fit_did(tmp_path, y, x, options):
    old, new, ahead = (None,) * 3 if x is None else (x[:N], x[N : N + 6], x[N:])
    fit = lp.fit_state_space(y[:N], exog=old, rng=0, **options)
    fit.save(tmp_path / "first")
    lp.load(tmp_path / "first").save(tmp_path / "again")
    loaded, later = lp.load(tmp_path / "again"), y[N : N + 6]
    assert repr(loaded) == repr(fit)
    assert (loaded.loglik, loaded.converged) == (fit.loglik, fit.converged)
    assert loaded.plot_kinds == fit.plot_kinds
    for answer in (
        lambda one: one.table(0.8),
        lambda one: one.states.table(),
        lambda one: pd.DataFrame(one.logpdf(later, exog=new)),
        lambda one: one.forecast(3, later=later, exog=ahead, paths=200, rng=0).paths,
    ):
        pd.testing.assert_frame_equal(answer(loaded), answer(fit))
    with pytest.raises(ValueError, match="loaded fit"):
        loaded.backtest()


def test_a_series_labelled_by_year_and_month_is_saved(tmp_path):
    y = pd.Series(WALK, pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month]))
    y.iloc[14] += 60
    fit = lp.fit_state_space(y, state_noise=1.0, observation_noise=lp.StudentT(2), rng=0)
    fit.save(tmp_path / "fit")
    loaded = lp.load(tmp_path / "fit")
    assert "(2012, 3)" in [event["time"] for event in loaded.to_dict()["events"]]
    assert loaded.states.table().index.equals(y.index)


def check_same_paths(found, expected):
    pd.testing.assert_frame_equal(found.paths.T, expected.paths.T)  # pandas is slow by the column


def test_a_forecast_after_later_values_is_that_of_the_whole_series():
    given = NORMAL | {"season": None, "initial": (0, 50), "rng": 0}
    given["fixed"] = {"state_scale": 1, "observation_scale": 2, "x": 2}
    early, whole = (lp.fit_state_space(Y[:n], exog=X[:n], **given) for n in (N, N + 6))
    found = early.forecast(3, later=Y[N : N + 6], exog=X[N:], rng=0)
    check_same_paths(found, whole.forecast(3, exog=X[N + 6 :], rng=0))
    with pytest.raises(ValueError, match="later must continue"):
        early.forecast(3, later=Y[N + 1 : N + 7], exog=X[N:])


def test_a_fill_value_among_later_values_is_missing_as_it_is_in_a_fit():
    fit = lp.fit_state_space(WALK[:N], rng=0, **NORMAL)
    found, expected = (fit.forecast(2, later=[WALK[N], last], rng=0) for last in (9.97e36, np.nan))
    check_same_paths(found, expected)
    assert "1 value too far out" in found.summary()


@pytest.fixture
def lepage(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        main([*arguments, "--seed", "1"])
        return capsys.readouterr().out

    return run


def test_the_commands_forecast_save_and_continue(lepage):
    X.assign(y=Y[:N]).to_csv("old.csv")
    X.assign(y=Y[: N + 6]).to_csv("new.csv")
    fitting = "filter", "old.csv", "--column", "y", "--exog", "x", *FLAGS
    written = lepage(*fitting, "--steps", "4", "--save", "fit.lepage", "--csv", "-")
    fit = lp.fit_state_space(Y[:N], exog=X[:N], rng=1, **NORMAL)
    table, expected = pd.read_csv(io.StringIO(written)), fit.forecast(4, exog=X[N : N + 4], rng=1)
    assert pd.to_datetime(table["month"]).tolist() == MONTHS[N : N + 4].tolist()
    assert table["median"].tolist() == pytest.approx(expected.median().tolist(), abs=0.1)

    record = json.loads(lepage("predict", "fit.lepage", "new.csv", "--steps", "2", "--json"))
    scores = fit.logpdf(Y[N : N + 6], exog=X[N : N + 6])
    assert [row["logpdf"] for row in record["predictions"]] == pytest.approx(scores.tolist())
    expected = fit.forecast(2, later=Y[N : N + 6], exog=X[N : N + 8], rng=1)
    assert [row["median"] for row in record["forecast"]] == pytest.approx(
        expected.median().tolist()
    )
    with pytest.raises(SystemExit):
        lepage(*fitting, "--steps", "10")


def test_the_command_continues_uneven_times(lepage):
    y = pd.Series(WALK, UNEVEN.rename("time"), name="y")
    y[:N].to_csv("old.csv")
    y.to_csv("new.csv")
    lepage("filter", "old.csv", "--model", "langevin", *FLAGS, "--save", "fit.lepage")
    record = json.loads(lepage("predict", "fit.lepage", "new.csv", "--json"))
    expected = lp.load("fit.lepage").logpdf(y[N:]).tolist()
    assert [row["logpdf"] for row in record["predictions"]] == pytest.approx(expected)
    assert len(record["forecast"]) == 10


HOURS = pd.date_range("2024-03-01", periods=N + 9, freq="h", tz="UTC", name="time")
YEARS = pd.Index(range(1900, 1909 + N), name="year")
COMMANDS = [["filter", *FLAGS], ["forecast", "--order", "1", "--method", "ml"]]


def continued(lepage, rows, **writing):
    rows.to_csv("new.csv", **writing)
    record = json.loads(lepage("predict", "fit.lepage", "new.csv", "--steps", "2", "--json"))
    return [row["logpdf"] for row in record["predictions"]], record["forecast"]


@pytest.mark.parametrize("command", COMMANDS, ids=["filter", "forecast"])
@pytest.mark.parametrize("index", [None, HOURS, YEARS], ids=["undated", "hours", "years"])
def test_a_file_that_has_grown_counts_its_old_rows_once(lepage, command, index):
    y, dated = pd.Series(WALK, index, name="y"), index is not None
    y.iloc[:N].to_csv("old.csv", index=dated)
    lepage(command[0], "old.csv", *command[1:], "--save", "fit.lepage")
    expected = continued(lepage, y.iloc[N:], index=dated)
    assert expected[0] == pytest.approx(list(lp.load("fit.lepage").logpdf(WALK[N:])))
    assert continued(lepage, y, index=dated) == expected
    assert continued(lepage, y.iloc[N - 20 :], index=False) == expected
    with pytest.raises(SystemExit):
        continued(lepage, y.iloc[:N], index=dated)


@pytest.mark.parametrize("command", COMMANDS, ids=["filter", "forecast"])
def test_a_single_late_reading_keeps_its_time_in_any_zone(lepage, command, capsys):
    y = pd.Series(WALK, HOURS, name="y")
    y[:N].to_csv("old.csv")
    lepage(command[0], "old.csv", *command[1:], "--save", "fit.lepage")
    expected = continued(lepage, pd.concat([y[:N], y[-1:]]))
    assert pd.Timestamp(expected[1][0]["time"]) == HOURS[-1] + pd.Timedelta("1h")
    assert continued(lepage, y[-1:]) == expected
    assert continued(lepage, y[-1:].tz_convert("Asia/Tokyo")) == expected
    fit = lp.load("fit.lepage")
    here, there = (
        fit.forecast(2, later=y[N:].tz_convert(zone), rng=0) for zone in ("UTC", "Asia/Tokyo")
    )
    check_same_paths(here, there)
    with pytest.raises(SystemExit):
        continued(lepage, y[N:].tz_localize(None))
    assert "time zone" in capsys.readouterr().err
