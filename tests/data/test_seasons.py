"""Periods that the values show, without dates."""

import numpy as np
import pytest
from scipy.signal import lfilter

import lepage as lp
from lepage.data.seasons import apparent_periods


def seasonal(period, cycles, seed=0):
    rng = np.random.default_rng(seed)
    n, pattern = period * cycles, 3 * rng.normal(size=period)
    return np.tile(pattern, cycles) + 0.1 * np.arange(n) + rng.standard_t(3, n) / 2


@pytest.mark.parametrize(("period", "cycles"), [(4, 15), (7, 50), (12, 6), (52, 4), (288, 5)])
def test_the_period_is_found_and_not_a_multiple(period, cycles):
    y = seasonal(period, cycles)
    y[5::23] = np.nan
    assert apparent_periods(y) == (period,)


@pytest.mark.parametrize("poles", [[1], [1, -0.7], [1, -1], [1, -1.8, 0.8], [1, 0.3]])
def test_series_without_a_season_seldom_show_one(poles):
    noise = lp.Stable(1.5).rvs((200, 120), 0)
    assert sum(bool(apparent_periods(lfilter([1], poles, row))) for row in noise) <= 6


@pytest.mark.parametrize("y", [np.arange(50.0), np.ones(4), np.full(30, np.nan)])
def test_series_that_say_nothing_have_no_period(y):
    assert apparent_periods(y) == ()


def test_an_undated_series_is_forecast_with_its_season():
    y = seasonal(12, 9)
    median = lp.autoregress(y[:-12], rng=0).forecast(12, rng=0).table()["median"]
    assert np.abs(median - y[-12:]).mean() < 1


def test_a_state_space_fit_finds_the_season_of_an_undated_series():
    rng, normal = np.random.default_rng(0), {"state_noise": "normal", "observation_noise": "normal"}
    walk, pattern = rng.normal(size=140).cumsum(), np.tile([6, 2, 0, -1, -8, -3, 4], 20)
    fit = lp.fit_state_space(walk + pattern, method="ml", rng=0, **normal)
    np.testing.assert_allclose(fit.season, pattern, atol=0.6)
    assert lp.fit_state_space(walk, method="ml", rng=0, **normal).season is None
