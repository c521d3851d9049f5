"""With stable noise, the filter and the smoother agree with quadrature and with exact densities."""

import numpy as np
import pytest
from grid_filter import even_grid_loglik, grid_filter, local_level_series
from scipy.integrate import quad_vec

from lepage import SkewT, Stable, StateSpace, StudentT
from lepage.models.statespace.cells import stable_cells

INITIAL = 0.0, 10.0
JUMP, IN_A_ROW = [(200, 3000)], [(200, 3000), (201, -3000), (202, 5000)]


@pytest.mark.parametrize(
    ("alpha", "beta"), [(0.5, 0), (1, 0.5), (1.2, -0.9), (1.2, 1), (1.5, 0), (1.99, 0.5)]
)
def test_cells_make_the_stable_density(alpha, beta):
    x = np.sinh(np.linspace(-25, 25, 2000))
    cells, exact = stable_cells(alpha, beta), Stable(alpha, beta).pdf(x)
    normal = np.exp(-((x[:, None] - cells.mean) ** 2) / (2 * cells.var))
    density = normal / np.sqrt(2 * np.pi * cells.var) @ cells.probability
    divergence = exact * np.log(np.maximum(exact, 1e-300) / density) - exact + density
    assert divergence @ np.gradient(x) < (5e-5 if beta == 1 else 1e-5)
    assert density[-100:] == pytest.approx(exact[-100:], rel=0.03)


@pytest.mark.parametrize(
    ("state", "observation", "jumps", "outliers", "missing"),
    [
        (Stable(1.2, 0.5), 1.0, JUMP, [], []),
        (Stable(1.8), 1.0, IN_A_ROW, [], []),
        (Stable(1.5, 1), 1.0, JUMP, [], []),
        (Stable(1.4, -0.9), 1.0, JUMP, [], range(195, 205)),
        (1.0, Stable(1.3, 0.5), [], IN_A_ROW, [50]),
        (Stable(1.8), Stable(1.2, -0.5), JUMP, [(100, 3000)], []),
        (StudentT(2), SkewT(2, 5), JUMP, [(100, -3000)], []),
    ],
)
def test_against_the_grid(state, observation, jumps, outliers, missing):
    y = local_level_series(state, observation, 400, 0, jumps, outliers)
    y[missing] = np.nan
    model = StateSpace.local_level(state, observation, INITIAL)
    grid = grid_filter(y, state, observation, INITIAL)
    seen = ~np.isnan(y)
    for method, exact in (model.filter, grid.filtered()), (model.smooth, grid.smoothed()):
        result = method(y, rng=1)
        assert abs(result.loglik - grid.loglik) < 1
        # 1,000 independent draws would put the mean within 0.03 sd, and the median within 0.04.
        assert np.max(np.abs(result.state_mean - exact.mean)[seen] / exact.sd[seen]) < 0.15
        assert np.max(np.abs(result.state_median - exact.median)[seen] / exact.sd[seen]) < 0.25
        assert np.median(np.abs(result.state_sd / exact.sd - 1)) < 0.02
        assert result.outlier_probability == pytest.approx(exact.outlier, abs=0.07)


def test_the_reported_error_is_the_spread_of_the_runs():
    model = StateSpace.local_level(Stable(1.4), Stable(1.6), INITIAL)
    y = model.simulate(100, rng=0).y
    runs = [model.filter(y, 200, rng=seed) for seed in range(30)]
    reported = np.sqrt(np.mean([run.loglik_stderr**2 for run in runs[:8]]))
    assert reported == pytest.approx(np.std([run.loglik for run in runs]), rel=0.5)


@pytest.mark.parametrize("size", [3000, -1e9])
def test_an_outlier_does_not_move_a_normal_state(size):
    model = StateSpace.local_level(1.0, Stable(1.5))
    y = model.simulate(60, rng=2).y
    wild, without = y.copy(), y.copy()
    wild[30], without[30] = size, np.nan
    result = model.filter(wild, rng=0)
    assert result.state_mean == pytest.approx(model.filter(without, rng=1).state_mean, abs=0.1)
    assert result.outlier_probability[30] > 0.999


def test_a_normal_state_recovers_from_outliers_at_the_start():
    y = local_level_series(1.0, Stable(1.5), 40, 0, outliers=[(0, 3000), (1, 3000)])
    result = StateSpace.local_level(1.0, Stable(1.5)).smooth(y, rng=0)
    assert np.abs(result.state_median).max() < 20


def test_a_jump_of_a_trillion_scales_leaves_the_later_states_as_they_were():
    model = StateSpace.local_level(Stable(1.5), 1.0, INITIAL)
    y, after = model.simulate(40, rng=0).y, np.arange(40) >= 20
    small, huge = (model.smooth(y + size * after, rng=0) for size in (1e4, 1e12))
    assert huge.state_mean - 1e12 * after == pytest.approx(small.state_mean - 1e4 * after, abs=0.1)
    assert huge.loglik - small.loglik == pytest.approx(-2.5 * np.log(1e8), abs=0.3)


@pytest.mark.parametrize("lasts", [True, False])
def test_both_explanations_live_until_the_next_observation_decides(lasts):
    state, observation = Stable(1.8), Stable(1.2)
    y = np.zeros(30)
    y[20 : 30 if lasts else 21] = 1e6
    model = StateSpace.local_level(state, observation, INITIAL)
    filtered, smoothed = (run(y, threshold=1000, rng=0) for run in (model.filter, model.smooth))
    odds = state.pdf(1e6) / observation.pdf(1e6)  # about 1e-4
    assert filtered.jump_probability[20] == pytest.approx(odds, rel=0.4)
    assert smoothed.jump_probability[20] == pytest.approx(float(lasts), abs=0.01)
    assert smoothed.outlier_probability[20] == pytest.approx(1 - lasts, abs=0.01)
    assert smoothed.state_median[20] == pytest.approx(1e6 * lasts, abs=3)


def test_a_jump_in_the_slope_is_found_though_it_shows_a_step_late():
    """Without other noise, the second differences are the slope's noise."""
    noise = Stable(1.4, 0.3, loc=0.2, scale=2)
    kicks = noise.rvs(100, rng=3)
    kicks[50] = 6000
    y = np.cumsum(np.cumsum(np.r_[0, 0, kicks]))
    result = StateSpace.local_trend([0.0, noise], 0.0, (0, 1)).smooth(y, 4000, rng=0)
    exact = noise.logpdf(kicks).sum() - np.log(2 * np.pi)
    assert abs(result.loglik - exact) < min(4 * result.loglik_stderr + 0.05, 1)
    assert result.jump_probability[1:-1] == pytest.approx(
        1.0 * (np.abs(kicks - 0.2) > 10), abs=1e-3
    )


def langevin_position(noise, damping, time):
    """The exact law of the position after a start at rest: ∫ g(u) dL is stable."""
    alpha, beta, loc, scale = (
        getattr(noise.to("S1"), k) for k in ("alpha", "beta", "loc", "scale")
    )

    def terms(u):
        g = -np.expm1(-damping * u) / damping
        return np.array([g, g**alpha, g * np.log(g)])

    mean, power, entropy = quad_vec(terms, 0, time)[0]
    shift = -2 / np.pi * beta * scale * entropy if alpha == 1 else 0
    return Stable(alpha, beta, loc * mean + shift, scale * power ** (1 / alpha), "S1")


@pytest.mark.parametrize(
    ("noise", "damping", "time"),
    [(Stable(1.3, 0.6, 0.5, 2), 0.5, 3), (Stable(1, -0.5), 2, 0.1), (Stable(0.8), 4, 20)],
)
def test_langevin_steps_have_the_exact_marginal_law(noise, damping, time):
    law = langevin_position(noise, damping, time)
    model = StateSpace.langevin(noise, 0.0, (0, 0), damping=damping)
    for x in law.ppf([1e-5, 0.1, 0.5, 0.9]):
        result = model.filter([np.nan, x], 30_000, times=[0, time], rng=0)
        assert result.loglik == pytest.approx(law.logpdf(x), abs=0.1)
    start, gaps = np.zeros((20_000, 2)), np.array([float(time)])
    drawn = model._system.simulate(
        start, gaps, model._system.design(0, 1), np.random.default_rng(0)
    )[0].ravel()
    levels = np.array([0.05, 0.3, 0.5, 0.7, 0.95])
    assert law.cdf(np.quantile(drawn, levels)) == pytest.approx(levels, abs=0.015)


def test_langevin_follows_a_huge_jump_between_observations():
    times = np.cumsum(np.random.default_rng(0).exponential(1, 80))
    model = StateSpace.langevin(Stable(1.5), 1.0, INITIAL, damping=0.2)
    y, states = model.simulate(times=times, rng=1)
    since = np.maximum(times - times[40:42].mean(), 0)
    states += 3000 * np.c_[-np.expm1(-0.2 * since) / 0.2, (since > 0) * np.exp(-0.2 * since)]
    result = model.smooth(y - 3000 * np.expm1(-0.2 * since) / 0.2, times=times, rng=2)
    assert np.mean((result.state_low < states) & (states < result.state_high)) > 0.88
    assert np.abs(result.state_median - states).max() < 15
    assert result.jump_probability[41] > 0.99


def test_a_move_lost_in_the_observation_noise_is_no_jump():
    state = Stable(1.1, scale=0.01)
    result = StateSpace.local_level(state, 1.0, (0, 0)).filter([0, np.nan], 20_000, rng=0)
    assert result.jump_probability[1] == pytest.approx(2 * state.sf(1.0), rel=0.1)


@pytest.mark.parametrize(
    ("shift", "sd", "steps"), [(60, 1.0, 120), (-150, 1.0, 200), (40, 0.5, 150)]
)
def test_the_likelihood_of_a_shift_that_a_normal_state_cannot_make(shift, sd, steps):
    y = local_level_series(sd, Stable(1.5), steps, 0, jumps=[(steps // 2, shift)])
    result = StateSpace.local_level(sd, Stable(1.5), INITIAL).filter(y, 200, rng=0)
    exact = grid_filter(y, sd, Stable(1.5), INITIAL, spacing=0.6 * sd).loglik
    assert abs(result.loglik - exact) < 2 * result.loglik_stderr + 0.02 < 0.5
    assert "a normal one cannot jump" in result.summary()
    vague = StateSpace.local_level(sd, Stable(1.5)).filter(y, 200, rng=0)
    assert vague.loglik == pytest.approx(exact - np.log(1e9), abs=0.2)


@pytest.mark.parametrize(
    "jumps", [[(50, 60)], [(50, 20)], [(40, 60), (62, -60)], [(30, -50), (75, -40)]], ids=str
)
def test_a_normal_state_follows_a_shift_on_time(jumps):
    y = local_level_series(1.0, Stable(1.5), 110, 0, jumps=jumps)
    y[[20, 53]] = np.nan
    model, grid = (
        StateSpace.local_level(1.0, Stable(1.5), INITIAL),
        grid_filter(y, 1.0, Stable(1.5), INITIAL),
    )
    found, exact = model.smooth(y, rng=0), grid.smoothed()
    assert found.state_mean / exact.sd == pytest.approx(exact.mean / exact.sd, abs=0.2)
    assert found.state_sd == pytest.approx(exact.sd, rel=0.15)
    assert found.outlier_probability == pytest.approx(exact.outlier, abs=0.1)
    assert found.forecast(1, rng=0).median().item() == pytest.approx(exact.median[-1], abs=0.2)

    found, exact = model.filter(y, rng=0), grid.filtered()
    assert found.state_mean / exact.sd == pytest.approx(exact.mean / exact.sd, abs=0.3)


def test_rounded_observations_have_the_probability_of_their_step():
    noises = Stable(1.6, scale=0.5), StudentT(4, scale=0.8)
    model = StateSpace.local_level(*noises, INITIAL, resolution=4.0)
    y = model.simulate(100, rng=0).y
    assert (y % 4 == 0).all()
    exact = even_grid_loglik(y, *noises, INITIAL, 0.2, 4.0)
    assert model.filter(y, rng=0).loglik == pytest.approx(exact, abs=0.3)
