"""With normal noise, everything equals the Kalman filter and smoother of statsmodels."""

import numpy as np
import pytest
from scipy.linalg import expm
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

import lepage as lp


def reference(y, transition, observation, state_cov, observation_sd, mean, cov, drift=0.0):
    d = len(mean)
    kalman = KalmanSmoother(len(observation), d, tolerance=0)
    kalman.bind(np.ascontiguousarray(y.reshape(len(y), -1)))
    kalman["transition"], kalman["design"] = np.asarray(transition), np.asarray(observation, float)
    kalman["selection"], kalman["state_cov"] = np.eye(d), state_cov
    kalman["obs_cov"], kalman["state_intercept"] = (
        np.diag(observation_sd) ** 2.0,
        np.zeros(d) + drift,
    )
    kalman.initialize_known(np.asarray(mean, float), np.asarray(cov, float))
    return kalman.smooth()


def check(model, y, expected, **options):
    for result, mean, cov in (
        (model.filter(y, **options), expected.filtered_state, expected.filtered_state_cov),
        (model.smooth(y, **options), expected.smoothed_state, expected.smoothed_state_cov),
    ):
        assert result.loglik == pytest.approx(expected.llf_obs.sum(), abs=1e-8)
        assert result.loglik_stderr == 0
        assert result.state_mean == pytest.approx(mean.T.squeeze(), abs=1e-7)
        assert result.state_sd**2 == pytest.approx(cov.diagonal().squeeze(), abs=1e-7)
        assert result.state_high == pytest.approx(result.state_mean + 1.959963985 * result.state_sd)
        assert not result.jump_probability.any()


def test_a_local_level_with_drift_given_as_a_stable_law_of_alpha_two():
    model = lp.StateSpace.local_level(lp.Stable(2, loc=0.3, scale=0.5), 2.0, (1.0, 10.0))
    y = model.simulate(80, rng=0).y
    y[[0, 30, 31, 79]] = np.nan
    check(model, y, reference(y, [[1.0]], [[1]], [[0.5]], [2.0], [1], [[100]], 0.3))


def test_general_matrices_with_some_series_missing():
    rng = np.random.default_rng(1)
    transition, observation, loading, root = (
        rng.normal(0, 0.5, shape) for shape in [(3, 3), (2, 3), (3, 2), (3, 2)]
    )
    initial = [1, 2, 3], root @ root.T
    model = lp.StateSpace(transition, observation, [1, 2], [0.5, 1], initial, loading=loading)
    y = model.simulate(1500, rng=rng).y  # several stretches
    y[rng.random(y.shape) < 0.2] = np.nan
    cov = loading * [1, 4] @ loading.T
    check(model, y, reference(y, transition, observation, cov, [0.5, 1], *initial))


def test_an_autoregression_observed_exactly():
    transition = [[0.5, 0.3], [1, 0]]
    model = lp.StateSpace(transition, [1, 0], [1, 0], 0, (0, 2))
    y = model.simulate(40, rng=2).y
    y[20] = np.nan
    check(
        model, y, reference(y, transition, [[1, 0]], np.diag([1.0, 0]), [0], [0, 0], 4 * np.eye(2))
    )


@pytest.mark.parametrize("damping", [0, 1e-4, 0.7, 3])
def test_langevin_at_irregular_times(damping):
    times = np.cumsum(np.random.default_rng(3).exponential(0.5, 50))
    times[10] = times[9]
    model = lp.StateSpace.langevin(1.5, 0.5, (0, 3), damping=damping)
    y = model.simulate(times=times, rng=4).y
    drift = np.array([[0, 1], [0, -damping]])
    van_loan = np.block([[-drift, np.diag([0, 1.5**2])], [np.zeros((2, 2)), drift.T]])
    blocks = expm(van_loan * np.append(np.diff(times), 0)[:, None, None])
    transition = blocks[:, 2:, 2:].mT
    by_time = (np.moveaxis(part, 0, 2) for part in (transition, transition @ blocks[:, :2, 2:]))
    expected = reference(y, next(by_time), [[1, 0]], next(by_time), [0.5], [0, 0], 9 * np.eye(2))
    check(model, y, expected, times=times)


def test_an_unknown_first_state_gives_least_squares_far_from_zero():
    t = np.arange(30)
    y = 1e8 + 3 * t + np.random.default_rng(5).normal(size=30)
    result = lp.StateSpace.local_trend(0.0, 1.0).smooth(y)
    slope, level = np.polyfit(t, y - 1e8, 1)
    assert result.state_mean[:, 0] - 1e8 == pytest.approx(level + slope * t, abs=1e-5)
    assert result.state_sd[:, 1] == pytest.approx(np.sum((t - t.mean()) ** 2) ** -0.5)


def test_a_regression_with_drifting_coefficients():
    x = np.c_[np.ones(63), np.random.default_rng(6).normal(size=63)]
    model = lp.StateSpace.regression(x, [0.2, 0.1], 0.5, (0, 2))
    y = model.simulate(60, rng=7).y
    cov = np.diag([0.04, 0.01])
    expected = reference(y, np.eye(2), x[:60].T[None].copy(), cov, [0.5], [0, 0], 4 * np.eye(2))
    check(model, y, expected)
    last = expected.filtered_state[:, -1]
    ahead = model.filter(y).forecast(3, rng=0).median()
    assert ahead.to_numpy() == pytest.approx(x[60:] @ last, abs=0.03)
    online = lp.StateSpace(np.eye(2), [1, 0], [0.2, 0.1], 0.5, (0, 2)).online()
    updates = [online.update(value, observation=row) for value, row in zip(y, x, strict=False)]
    assert updates[-1].state_mean == pytest.approx(last)
