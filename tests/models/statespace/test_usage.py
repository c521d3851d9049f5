"""Inputs, outputs, updates one at a time, forecasts and messages."""

import pickle

import numpy as np
import pandas as pd
import pytest

from lepage import Stable, StateSpace

MODEL = StateSpace.local_level(Stable(1.4), Stable(1.7), (0, 10))
Y = MODEL.simulate(60, rng=0).y


@pytest.mark.parametrize(
    "times", [None, pd.Timestamp("2024") + pd.to_timedelta(Y**2, "h").sort_values()]
)
def test_updates_equal_the_filter_in_constant_memory(times):
    model = MODEL if times is None else StateSpace.langevin(Stable(1.5), 1.0, damping=0.1)
    y = [None if t == 7 else value for t, value in enumerate(Y)]
    batch, online, sizes = model.filter(y, 100, times=times, rng=3), model.online(100, rng=3), []
    for t, value in enumerate(y):
        update = online.update(value, None if times is None else times[t])
        assert update.state_mean == pytest.approx(batch.state_mean[t])
        assert update.jump_probability == pytest.approx(batch.jump_probability[t])
        sizes.append(len(saved := pickle.dumps(online)))
        online = pickle.loads(saved)
    assert (online.n, online.loglik) == (60, pytest.approx(batch.loglik))
    assert np.ptp(sizes[1:]) < 100


def test_results_follow_the_unit_of_the_data():
    scaled = StateSpace.local_level(
        Stable(1.4, scale=2**-30), Stable(1.7, scale=2**-30), (0, 10 * 2**-30)
    )
    first, second = MODEL.smooth(Y, rng=0), scaled.smooth(Y * 2**-30, rng=0)
    assert second.loglik == pytest.approx(first.loglik + 60 * 30 * np.log(2))
    assert second.state_mean * 2**30 == pytest.approx(first.state_mean)


def test_dates_are_ordered_filled_and_carried_on():
    days = pd.date_range("2024-01-01", periods=60, name="day")
    series = pd.Series(Y + 500 * (np.arange(60) >= 40), days, name="flow $")
    result = MODEL.smooth(series.drop(days[10]).iloc[::-1], rng=0)
    assert result.n == 59 and result.state_mean.index.equals(days)
    assert result.events().loc["2024-02-10", "change"] == pytest.approx(500, abs=15)
    for said in ("newest first", "1 gap", "2024-02-10", "Monte Carlo error"):
        assert said in result.summary()
    assert list(result.table())[:2] == ["flow $", "level_mean"]
    forecast = result.forecast(3, rng=0)
    assert forecast.median().index[0] == pd.Timestamp("2024-03-01")
    assert result.plot()._repr_png_() and forecast.plot()._repr_png_()
    assert pickle.loads(pickle.dumps(result)).loglik == result.loglik


def test_several_series_keep_their_names():
    model = StateSpace(1.0, [[1], [2]], Stable(1.5), [1.0, Stable(1.5)], (0, 1))
    frame = pd.DataFrame(model.simulate(40, rng=1).y, columns=["a", "b"])
    frame.loc[20, "b"] += 1000
    result = model.filter(frame, rng=0)
    assert result.outlier_probability.loc[20].to_dict() == pytest.approx({"a": 0, "b": 1})
    ahead = result.forecast(1, series="b", rng=0).median()
    assert ahead.item() == pytest.approx(2 * result.state_median.iloc[-1], abs=0.3)


def test_a_forecast_has_the_exact_stable_law():
    """From a level known exactly, h steps ahead is the sum of h stable moves."""
    result = StateSpace.local_level(Stable(1.5, 0.5, 0, 1, "S1"), 0.0).filter([3.0], rng=0)
    forecast, law = result.forecast(8, paths=100_000, rng=1), Stable(1.5, 0.5, 3, 4, "S1")
    assert law.cdf(forecast.interval(0.9).iloc[-1]) == pytest.approx([0.05, 0.95], abs=0.003)
    assert law.sf(forecast.value_at_risk(0.01, "upper").iloc[-1]) == pytest.approx(0.01, rel=0.12)
    for tail in ("lower", "upper"):
        exact = law.expected_shortfall(0.05, tail=tail)
        assert forecast.expected_shortfall(0.05, tail).iloc[-1] == pytest.approx(exact, rel=0.07)
    with pytest.raises(ValueError, match="cannot show a probability of 1e-06"):
        forecast.quantile(1e-6)


@pytest.mark.parametrize(("alpha", "beta"), [(1.2, 0.0), (1.5, 0.5), (1.9, -0.3)])
def test_a_shortfall_is_right_by_default_at_any_horizon(alpha, beta):
    model = StateSpace.local_level(Stable(alpha, beta, 0, 1, "S1"), Stable(alpha), (3.0, 0.0))
    forecast, steps = model.filter([3.0], rng=0).forecast(30, rng=0), [1, 5, 30]
    found = forecast.expected_shortfall()
    laws = [Stable(alpha, beta * h / (h + 1), 3, (h + 1) ** (1 / alpha), "S1") for h in steps]
    exact = [law.expected_shortfall(0.01) for law in laws]
    assert found.iloc[np.subtract(steps, 1)].to_numpy() == pytest.approx(exact, rel=0.015)
    mass = np.sum(np.arange(1.0, 31) ** alpha)  # a move counts in each later step
    total = Stable(alpha, beta * mass / (mass + 30), 90, (mass + 30) ** (1 / alpha), "S1")
    found = forecast.total().expected_shortfall().iloc[-1]
    assert found == pytest.approx(total.expected_shortfall(0.01), rel=0.015)


def test_only_a_heavy_side_has_an_infinite_shortfall():
    forecast = StateSpace.local_level(Stable(0.8, 1), 1.0).filter([0, 1], rng=0).forecast(2, rng=0)
    assert np.isfinite(forecast.expected_shortfall()).all()
    assert (forecast.expected_shortfall(tail="upper") == np.inf).all()
    assert "too heavy to have a mean" in forecast.summary(tail="upper")


def test_doubtful_models_are_pointed_out():
    stuck = StateSpace.local_level(0.1, Stable(1.5), (0, 1)).filter(
        Y * 0 + 900 * (np.arange(60) > 30)
    )
    assert "from 31, are taken for outliers" in stuck.summary()
    assert "±0.999999" in StateSpace.local_level(Stable(1.5, 1), 1).filter([0, 1]).summary()
    explosive = StateSpace(3.0, 1.0, Stable(1.5), 1.0).filter(Y[:5], rng=0)
    assert "explosive" in explosive.forecast(5).summary()
    with pytest.raises(ValueError, match=r"explosive.*eigenvalue of size 3"):
        explosive.forecast(1000, paths=100)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: StateSpace([[1, 0]], [[1, 0]], 1, 1), "transition must have as many columns"),
        (lambda: StateSpace(np.eye(2), [[1, 0, 0]], 1, 1), "a column for each of the 2 states"),
        (lambda: StateSpace(np.eye(2), [1, 0], 1, 1, loading=np.eye(3)), "loading must have a row"),
        (lambda: StateSpace(np.eye(2), [1, 0], [1, 1, 1], 1), "one law or a list of 2"),
        (lambda: StateSpace(np.nan, 1, 1, 1), "transition must be in"),
        (lambda: StateSpace(np.eye(2), [1, 0], 1, 1, (0, [1, 2, 3])), "initial must hold"),
        (lambda: StateSpace(np.eye(2), [1, 0], 1, 1, (0, [[1, 2], [2, 1]])), "semidefinite"),
        (lambda: StateSpace.local_level(-1, 1), "state_noise must be in"),
        (lambda: StateSpace.local_level("stable", 1), "must be a Stable, a StudentT"),
        (lambda: StateSpace.local_level(Stable(0.1), 1), r"alpha of state_noise must be in \[0.3"),
        (lambda: StateSpace.local_level(0, 0, (0, 1)).filter([1, 2]), "at observation 2"),
        (lambda: StateSpace(9, 1, Stable(1.5), 1).filter([1] + [np.nan] * 400), "explosive"),
        (lambda: StateSpace.regression(Y[:9], 1, 1).filter(Y), "matrices for 9 times, but"),
        (lambda: StateSpace.regression([1, np.nan], 1, 1), "has missing values"),
        (lambda: StateSpace.local_level(1, 1, resolution=-1), "resolution must be in"),
        (lambda: MODEL.filter([]), "too short"),
        (lambda: MODEL.filter([np.nan]), "too short"),
        (lambda: MODEL.filter([1, np.inf]), "infinite at position 1"),
        (lambda: MODEL.filter([1, 1e60]), "too far"),
        (lambda: MODEL.filter(np.ones((5, 2))), "1 series"),
        (lambda: MODEL.filter(Y, 0), "particles"),
        (lambda: MODEL.filter(Y, 10**9), "GB of memory"),
        (lambda: MODEL.filter(Y, times=Y), "times needs the Langevin model"),
        (lambda: StateSpace.langevin(1, 1).filter([1, 2], times=[1, 0]), "must be in order"),
        (lambda: StateSpace.langevin(1, 1).online().update(1), "time must be given"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
