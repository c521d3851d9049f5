"""A normal state follows a shift as the exact filter does, though it sees one row at a time."""

import pickle

import numpy as np
import pytest
from grid_filter import grid_filter, local_level_series

from lepage import Stable, StateSpace, StudentT, fit_state_space
from lepage.models.statespace import lookback

INITIAL = 0.0, 10.0
CASES = [
    (1.0, Stable(1.5), [(50, 60)]),
    (1.0, Stable(1.5), [(40, 60), (68, -60)]),
    (1.0, Stable(1.5), [(40, 40), (50, 40)]),
    (0.1, StudentT(3), [(70, 8)]),
]


def series_and_grid(sd, noise, jumps):
    y = local_level_series(sd, noise, 120, 1, jumps)
    y[[25, 53]] = np.nan
    return y, grid_filter(y, sd, noise, INITIAL, spacing=0.6 * sd)


@pytest.mark.parametrize("first", [20, 60, 110])
@pytest.mark.parametrize(("sd", "noise", "jumps"), CASES)
def test_later_values_are_scored_as_by_the_grid(sd, noise, jumps, first):
    y, grid = series_and_grid(sd, noise, jumps)
    fit = fit_state_space(y[:first], state_noise=sd, observation_noise=noise, initial=INITIAL)
    errors = (fit.logpdf(y[first:]) - grid.terms[first:])[~np.isnan(y[first:])]
    assert np.abs(errors).max() < 0.5  # a row too late costs 5 to 10
    assert abs(errors.sum()) < 0.6
    assert fit.cdf(y[first:]) == pytest.approx(grid.cdf()[first:], abs=0.1, nan_ok=True)


@pytest.mark.parametrize(("sd", "noise", "jumps"), CASES)
def test_an_online_filter_follows_on_time(sd, noise, jumps):
    y, grid = series_and_grid(sd, noise, jumps)
    tracker, updates = StateSpace.local_level(sd, noise, INITIAL).online(rng=0), []
    for value in y:
        updates.append(tracker.update(value))
        tracker = pickle.loads(pickle.dumps(tracker))
    exact = grid.filtered()
    assert np.max(np.abs([u.state_mean for u in updates] - exact.mean) / exact.sd) < 0.3
    assert [u.loglik for u in updates] == pytest.approx(grid.terms, abs=0.5)
    assert tracker.loglik == pytest.approx(grid.loglik, abs=0.6)


@pytest.mark.parametrize(
    "model",
    [
        StateSpace.local_trend([1.0, 0.02], Stable(1.5)),
        StateSpace.local_trend([1.0, 0.0], Stable(1.5), (0, [10, 0])),
        StateSpace(1.0, [[1], [1]], 1.0, [Stable(1.5), StudentT(2, scale=3)]),
    ],
    ids=["trend", "known slope", "two series"],
)
def test_online_agrees_with_the_filter_of_the_whole_series(model):
    y = model.simulate(100, rng=0).y
    y[50:] += 50
    tracker, whole = model.online(rng=0), model.filter(y, rng=0)
    means = np.array([tracker.update(value).state_mean for value in y])
    assert np.all(np.abs(means - whole.state_mean)[5:] <= 0.5 * whole.state_sd[5:] + 1e-9)
    assert tracker.loglik == pytest.approx(whole.loglik, abs=1)


def test_looking_back_takes_constant_memory(monkeypatch):
    monkeypatch.setattr(lookback, "MEMORY", 50)
    tracker, sizes = StateSpace.local_level(1.0, Stable(1.5)).online(100, rng=0), []
    for value in local_level_series(1.0, Stable(1.5), 200, 0, [(120, 40)]):
        update = tracker.update(value)
        sizes.append(len(pickle.dumps(tracker)))
    assert max(sizes) < 1.05 * sizes[60]
    assert abs(update.state_median - value) < 10
