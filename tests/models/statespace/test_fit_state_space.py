"""Fits against exact posteriors and statsmodels, their events, and the command."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from grid_filter import even_grid_loglik, local_level_series, quadrature
from scipy import stats
from statsmodels.tsa.statespace.structural import UnobservedComponents

from lepage import Stable, StateSpace, StudentT, fit_state_space
from lepage.cli.main import main
from lepage.models.forecasting import shortfall
from lepage.models.statespace import marginal
from lepage.models.statespace.likelihood import Resolution, filter_series
from lepage.models.statespace.observations import read_observations
from lepage.models.statespace.precise import as_series

NORMAL = {"state_noise": "normal", "observation_noise": "normal"}
INITIAL, SCALE = (0.0, 10.0), stats.lognorm(0.5)
MONTHS = pd.date_range("2001", periods=96, freq="MS", name="month")


def assert_matches(fit, name, grid, weights):
    mean = np.sum(grid * weights) / weights.sum()
    sd = np.sqrt(np.sum((grid - mean) ** 2 * weights) / weights.sum())
    assert fit.converged
    assert fit.params[name] == pytest.approx(mean, abs=0.1 * sd)
    assert fit.stderr[name] == pytest.approx(sd, rel=0.1)


def test_the_posterior_of_a_level_seen_exactly_is_that_of_its_moves():
    moves = Stable(1.3, scale=2).rvs(50, rng=0)
    moves[25] = 6000
    prior = {"state_scale": stats.lognorm(1, scale=2)}
    y = np.cumsum(np.r_[0, moves])
    fixed = pd.Series({"state_beta": 0})
    fit = fit_state_space(y, observation_noise=0.0, fixed=fixed, priors=prior, rng=0)
    alphas, scales = np.linspace(0.51, 1.99, 38), np.linspace(0.3, 6, 80)
    log = np.array([Stable(a).logpdf(moves / scales[:, None]).sum(axis=1) for a in alphas])
    log += prior["state_scale"].logpdf(scales) - 50 * np.log(scales)
    assert_matches(fit, "state_alpha", alphas[:, None], np.exp(log - log.max()))
    assert_matches(fit, "state_scale", scales, np.exp(log - log.max()))
    assert fit.states.jump_probability[26] > 0.99
    assert fit.model.params["state_alpha"] == fit.params["state_alpha"]
    assert fit.forecast(2, paths=5000, rng=0).median().to_numpy() == pytest.approx(y[-1], abs=0.5)


@pytest.mark.parametrize(
    ("options", "priors", "noises"),
    [
        (
            {"state_noise": Stable(1.7), "observation_noise": "student-t"},
            {"observation_df": stats.lognorm(0.5, scale=3), "observation_scale": SCALE},
            lambda df=3.0, scale=1.5: (Stable(1.7), StudentT(df, 0, scale)),
        ),
        (
            NORMAL | {"resolution": 4.0},
            {"state_scale": SCALE, "observation_scale": SCALE},
            lambda state=0.8, observation=1.2: (state, observation),
        ),
    ],
    ids=["student-t", "rounded"],
)
def test_the_posterior_against_a_grid_filter(options, priors, noises):
    y, step = local_level_series(*noises(), 100, 0), options.get("resolution", 0.0)
    y = step * np.round(y / step) if step else y
    fit = fit_state_space(y, initial=INITIAL, priors=priors, rng=0, **options)

    def loglik(*values):
        return even_grid_loglik(y, *noises(*values), INITIAL, 0.3, step)

    def log_density(*values):
        return loglik(*values) + sum(map(lambda p, v: p.logpdf(v), priors.values(), values))

    mean, sd = quadrature(log_density, fit.draws, [0, 0], [np.inf] * 2)
    assert fit.converged
    assert fit.params.to_numpy() / sd == pytest.approx(mean / sd, abs=0.1)
    assert fit.stderr.to_numpy() == pytest.approx(sd, rel=0.1)
    assert fit.loglik == pytest.approx(loglik(*fit.params), abs=0.05)
    best = fit_state_space(y, initial=INITIAL, method="ml", **options)
    assert best.converged and not best.draws
    steps = 1 + 0.2 * np.vstack([np.eye(2), -np.eye(2)])
    assert loglik(*best.params) > max(loglik(*best.params * step) for step in steps) - 0.02


def test_a_rare_jump_is_kept_until_many_observations_show_it():
    y = np.random.default_rng(0).normal(size=80) + 2.5 * (np.arange(80) >= 30)
    move = Stable(1.7, scale=1e-4)
    fit = fit_state_space(y, state_noise=move, observation_noise=1.0, initial=INITIAL)
    # The level is constant but for one jump, at any time and of any size.
    sizes, cov = np.linspace(0.5, 6, 111), np.eye(80) + INITIAL[1] ** 2
    steps = sizes[:, None, None] * (np.arange(80) >= np.arange(1, 80)[:, None])
    density = stats.multivariate_normal(cov=cov).pdf(y - steps).sum(axis=1)
    assert fit.loglik == pytest.approx(np.log(0.05 * density @ move.pdf(sizes)), abs=0.1)


def test_a_poor_filter_is_not_called_converged(monkeypatch):
    y = local_level_series(Stable(1.3), Stable(1.5, scale=2), 150, 0)
    options = {
        "fixed": {"state_beta": 0, "observation_beta": 0, "observation_alpha": 1.5},
        "rng": 0,
    }
    good = fit_state_space(y, **options)
    monkeypatch.setitem(marginal.LEVELS, 0, (0.25, 1))  # classes three times too wide
    poor = fit_state_space(y, **options)
    assert good.converged and not poor.converged
    assert (poor.diagnostics["rhat"] < 1.01).all()  # the chains alone would not have shown it
    assert "does not confirm the draws" in poor.summary()


def test_the_damping_of_a_normal_langevin_model():
    times = np.cumsum(np.random.default_rng(0).exponential(1, 60))
    y = StateSpace.langevin(1.0, 0.3, (0, 1), damping=0.5).simulate(times=times, rng=1).y
    known = {"state_noise": 1.0, "observation_noise": 0.3, "initial": (0, 1)}
    prior = {"damping": stats.uniform(0, 2)}
    fit = fit_state_space(y, "langevin", times=times, priors=prior, draws=400, rng=0, **known)
    grid = np.linspace(0.01, 1.99, 100)
    log = [StateSpace.langevin(**known, damping=g).filter(y, times=times).loglik for g in grid]
    assert_matches(fit, "damping", grid, np.exp(log - np.max(log)))
    assert fit.surrogate_error == 0

    dates = pd.Timestamp("2024") + pd.to_timedelta(times, "s")
    plain = fit_state_space(y, "langevin", times=times, method="ml", **NORMAL)
    dated = fit_state_space(pd.Series(y, dates), "langevin", method="ml", **NORMAL)
    assert dated.params.to_numpy() == pytest.approx(plain.params.to_numpy(), rel=1e-3)
    assert "unit of time second" in dated.summary()


@pytest.fixture(scope="module")
def seasonal():
    rng = np.random.default_rng(0)
    price = pd.DataFrame({"price": rng.normal(100, 1, 96)}, MONTHS)
    y = np.cumsum(rng.normal(0, 0.5, 96)) + np.tile(rng.normal(0, 4, 12), 8) + rng.normal(size=96)
    return (y + 2 * price["price"]).rename("sales"), price


@pytest.mark.filterwarnings("ignore:Maximum Likelihood optimization")
def test_a_season_and_a_regressor_match_statsmodels(seasonal):
    y, price = seasonal
    y = y.mask(MONTHS == "2003-05-01")
    parts = {"seasonal": 12, "stochastic_seasonal": False, "mle_regression": False}
    model = UnobservedComponents(y, "llevel", exog=price - 100, use_exact_diffuse=True, **parts)
    peer = model.fit(disp=False, pgtol=1e-9, factr=10)
    # Newest first, and with a month absent.
    fit = fit_state_space(y.dropna()[::-1], exog=price[y.notna()][::-1], method="ml", **NORMAL)
    observation, level = np.sqrt(peer.params)
    slope, slope_sd = peer.smoothed_state[-1, -1], peer.smoothed_state_cov[-1, -1, -1] ** 0.5
    assert fit.params.to_numpy() == pytest.approx([level, observation, slope], rel=1e-3)
    assert fit.stderr["price"] == pytest.approx(slope_sd, rel=1e-3)
    assert fit.season.to_numpy() == pytest.approx(peer.smoothed_state[1], abs=1e-3)
    level = fit.states.state_median + 100 * fit.params["price"]
    assert level.to_numpy() == pytest.approx(peer.smoothed_state[0], abs=2e-3)
    ahead = peer.get_forecast(3, exog=np.ones(3)).predicted_mean
    forecast = fit.forecast(3, exog=[101.0] * 3, paths=20_000, rng=0)
    assert forecast.median().to_numpy() == pytest.approx(ahead.to_numpy(), abs=0.3)
    assert {"season", "regression"} < set(fit.states.table()) and fit.plot()._repr_png_()


def test_a_coefficient_has_its_exact_posterior_under_a_prior(seasonal):
    y, price = (part.to_numpy().ravel() for part in seasonal)
    known = {"state_noise": 0.0, "observation_noise": 4.0, "exog": price, "season": None, "rng": 0}
    fit, x = fit_state_space(y, priors={"x0": (1, 0.5)}, **known), price - price.mean()
    precision = x @ x / 16 + 4
    assert fit.params["x0"] == pytest.approx((x @ y / 16 + 4) / precision, rel=1e-3)
    assert fit.stderr["x0"] == pytest.approx(precision**-0.5, rel=0.05)
    held = fit_state_space(y, fixed={"x0": 2}, **known)
    assert held.states.state_mean == pytest.approx(np.mean(y - 2 * price), abs=0.01)


def test_a_shift_and_an_early_outlier_are_found_under_a_season(seasonal):
    y = seasonal[0] - 2 * seasonal[1]["price"] - 9 * (MONTHS >= "2006-02-01")
    y["2001-03-01"] += 40
    fit = fit_state_space(y, method="ml", rng=0)
    events = fit.states.events()
    assert list(events.drop_duplicates("kind").index[:2].strftime("%Y-%m")) == [
        "2006-02",
        "2001-03",
    ]
    assert fit.states.state_median.shape == (96,) and "12 steps" in fit.summary()
    noise = pd.Series(np.random.default_rng(1).normal(size=96), MONTHS)
    assert fit_state_space(noise, method="ml", **NORMAL).season is None


def test_a_slope_that_never_changes_is_a_converged_fit():
    y = np.random.default_rng(0).normal(size=60) + np.tile([5, 0, -3, 1], 15)
    quarters = pd.Series(y, pd.period_range("2000", periods=60, freq="Q"))
    fit = fit_state_space(quarters, "local-trend", method="ml", **NORMAL)
    assert fit.converged and fit.params["slope_scale"] < 0.01


@pytest.mark.parametrize("wild", [1e4, 1e7])
def test_a_normal_model_reaches_its_maximum_past_a_wild_value(wild):
    y = np.random.default_rng(0).normal(size=96) + wild * (np.arange(96) == 50)
    fit = fit_state_space(y, method="ml", **NORMAL)
    assert fit.converged  # the level is then constant, and the error's sd is that of the values
    assert fit.params["observation_scale"] == pytest.approx(y.std(ddof=1), rel=0.01)
    assert fit.stderr["observation_scale"] == pytest.approx(y.std() / 190**0.5, rel=0.05)


def test_a_normal_state_that_must_shift_has_its_maximum_and_its_error():
    rng = np.random.default_rng(0)
    y = np.cumsum(rng.normal(size=400)) + Stable(1.5).rvs(400, rng) + 60 * (np.arange(400) >= 200)
    error = Stable(1.1, scale=0.5)
    fit = fit_state_space(y, method="ml", state_noise="normal", observation_noise=error)
    best, step = fit.params["state_scale"], fit.stderr["state_scale"]
    below, above = (
        fit_state_space(y, state_noise=best + side * step, observation_noise=error).loglik
        for side in (-1, 1)
    )
    assert fit.converged and abs(above - below) < 1
    assert 2 * fit.loglik - below - above == pytest.approx(1, abs=0.5)


def test_a_season_is_fitted_though_part_of_each_cycle_is_missing():
    hours = pd.date_range("2020", periods=240, freq="h")
    daytime = (hours.hour >= 9) & (hours.hour < 18)
    wave = np.where(daytime, 8 * np.cos(hours.hour * 2 * np.pi / 9), np.nan)
    y = pd.Series(20 + wave + np.random.default_rng(0).normal(size=240), hours)
    for season in 24, "auto":
        fit = fit_state_space(y, method="ml", season=season, **NORMAL)
        cleaned = (fit.states.state_median + fit.season)[y.notna()]
        assert cleaned.to_numpy() == pytest.approx(20 + wave[y.notna()], abs=1.5)
        assert fit.states.state_median.to_numpy() == pytest.approx(20, abs=1.5)


def test_a_growing_season_is_followed():
    wave = np.linspace(2, 20, 96) * np.sin(np.arange(96) * np.pi / 6)
    y = pd.Series(wave + np.random.default_rng(0).normal(size=96), MONTHS)
    assert fit_state_space(y, method="ml", **NORMAL).season.to_numpy() == pytest.approx(
        wave, abs=1.5
    )


def test_a_drifting_coefficient_jumps():
    rng = np.random.default_rng(0)
    x, slope = rng.normal(size=120), np.where(np.arange(120) < 60, 1.0, 4.0)
    y = 5 + slope * x + rng.normal(0, 0.3, 120)
    noises = {"state_noise": 0.0, "observation_noise": "normal", "exog_noise": "stable"}
    fit = fit_state_space(y, exog=x, method="ml", rng=0, **noises)
    assert np.median(np.abs(fit.states.state_median[:, 1] - slope)) < 0.1
    assert abs(fit.states.events().index[0] - 60) <= 2
    ahead = fit.forecast(1, exog=[2.0], rng=0).median().item()
    assert ahead == pytest.approx(fit.states.state_median[-1] @ [1, 2], abs=0.1)
    assert fit.states.forecast(1, exog=[2.0], rng=0).median().item() == pytest.approx(
        ahead, abs=0.1
    )


def test_new_values_have_the_filters_one_step_law():
    noises = {"state_noise": Stable(1.4), "observation_noise": StudentT(3), "initial": INITIAL}
    y = pd.Series(local_level_series(Stable(1.4), StudentT(3), 96, 1), MONTHS)
    fit = pickle.loads(pickle.dumps(fit_state_space(y[:90], season=None, **noises)))
    exact = [even_grid_loglik(y.to_numpy()[:n], *noises.values(), 0.3) for n in range(90, 97)]
    assert fit.logpdf(y[90:]).to_numpy() == pytest.approx(np.diff(exact), abs=0.01)
    assert fit.cdf(y[90:]).index.equals(MONTHS[90:])
    levels = [0.05, 0.5, 0.9]
    quantiles = fit.forecast(1, rng=0).quantile(levels).iloc[0]
    assert [fit.cdf(x) for x in quantiles] == pytest.approx(levels, abs=0.01)
    assert np.isnan(fit.logpdf([np.nan, 1.0])).tolist() == [True, False]
    for later in y[80:], y[93:]:
        with pytest.raises(ValueError, match="must continue the series"):
            fit.logpdf(later)


def test_a_coarsely_rounded_sensor_is_tracked():
    level = np.where(np.arange(120) < 70, 20.1, 26.2)
    y = np.round(level + np.random.default_rng(0).normal(0, 0.3, 120))
    y[30] = 85
    fit = fit_state_space(y, fixed={"state_beta": 0, "observation_beta": 0}, rng=0)
    assert "rounded to steps of 1" in fit.summary() and fit.converged
    assert fit.states.state_median == pytest.approx(level, abs=0.4)
    events = fit.states.events()
    assert list(events.index) == [70, 30]
    assert [events["residual"][30], events["change"][70]] == pytest.approx([65, 6], abs=0.4)


def test_counts_over_an_uneven_interval_are_not_outliers():
    rng = np.random.default_rng(0)
    y = np.round(rng.normal(2, 0.45, 300)) / 15 + 0.002 * rng.integers(-1, 2, 300)
    y[[40, 200]] = 1.5, 0.6
    fit = fit_state_space(y, method="ml", rng=0)
    assert list(fit.states.events().index) == [40, 200]
    top = fit.plot().axes[0]
    arrows = [line.get_xdata() for line in top.lines if line.get_marker() == "^"]
    assert top.get_ylim()[1] < 0.6 and list(np.concatenate(arrows)) == [40, 200]


def test_a_burst_is_not_two_jumps_and_lasting_shifts_come_first():
    time = np.arange(300)
    level = 8.0 * (time >= 100) - 14 * (time >= 220)
    y = level + np.random.default_rng(0).normal(size=300)
    y[40:46] += 60
    y[150] = 9.97e36
    fit = fit_state_space(y, method="ml", rng=0)
    events = fit.states.events()
    assert list(events["kind"]) == ["jump", "jump", "burst"]
    assert list(events.index[:2]) == [220, 100] and events["rows"].iloc[2] == 6
    assert fit.states.state_median == pytest.approx(level, abs=1)
    assert "1 value too far out" in fit.summary()
    known = fit.model.smooth(np.where(time == 150, np.nan, y), rng=0)
    assert list(known.events()["kind"]) == ["jump", "jump", "burst"]
    assert list(known.events(burst=0)["kind"]) == ["jump"] * 4
    marked = [line.get_xdata() for line in known.plot().axes[0].lines[2:]]
    assert set(range(40, 46)) <= set(np.concatenate(marked))
    assert fit.forecast(1, paths=100, rng=0).history.max() < 100


@pytest.mark.parametrize("missing", [[], [1, 2]])
def test_a_vague_first_slope_hides_nothing_of_the_first_moves(missing):
    y = np.array([2.3, -4.0, -2.9, 4.4, 12.1, 20.1, 25.0, 33.2])
    y[missing] = np.nan
    moves, error, initial = [Stable(1.5, scale=1.8), Stable(1.3, scale=0.4)], Stable(1.1), (0, 2e4)
    fit = fit_state_space(
        y, "local-trend", state_noise=moves, observation_noise=error, initial=initial
    )
    particles = fit.model.filter(y, 100_000, rng=0)
    assert fit.loglik == pytest.approx(particles.loglik, abs=0.05)


def test_a_back_test_scores_each_value_by_an_earlier_fit():
    y = local_level_series(0.5, Stable(1.3), 120, 0, jumps=[(80, 40)])
    y[70] = np.nan
    options = {"method": "ml", "fixed": {"state_beta": 0, "observation_beta": 0}}
    test = fit_state_space(y, **options).backtest(60, refits=2, rng=0)
    first = fit_state_space(y[:60], **options).logpdf(y[60:90])
    assert test.n == 59 and list(test.scores.index[9:11]) == [69, 71]
    assert test.scores["stable"].to_numpy()[:29] == pytest.approx(first[~np.isnan(first)])
    assert test.ranking().index[0] == "stable" and "95% interval" in test.summary()
    assert test.to_dict()["unconverged"].sum() == test.unconverged.sum() < 4
    with pytest.raises(ValueError, match="too short for a back-test"):
        fit_state_space(y[:40], **options).backtest()


def test_later_rows_do_not_reach_a_back_tests_forecasts():
    y = pd.Series(np.cumsum(np.random.default_rng(0).normal(size=96)).round(), MONTHS)
    changed = y.where(np.arange(96) < 70, 30.1 * y + 50 * np.sin(np.arange(96) * np.pi / 6))
    one, other = (
        fit_state_space(values, method="ml", **NORMAL).backtest(refits=3, rng=0)
        for values in (y, changed)
    )
    assert one.scores[:22].to_numpy() == pytest.approx(other.scores[:22].to_numpy(), abs=1e-3)
    assert abs(one.scores.iloc[22, 0] - other.scores.iloc[22, 0]) > 1


@pytest.mark.parametrize("end", [[], [np.nan]])  # from strata, and from paths
def test_a_shortfall_is_that_of_the_mixed_forecast(end, monkeypatch):
    y = np.append(local_level_series(0.5, 1.0, 12, 0), end)
    fit = fit_state_space(y, **NORMAL, rng=0)
    many, usual = (fit.forecast(2, paths=paths, rng=0).total() for paths in (500_000, 50_000))
    ordered, table = np.sort(many.paths), usual.table()
    assert table["expected_shortfall"].equals(usual.expected_shortfall())
    assert table["expected_shortfall_error"].between(0.005, 0.3).all()
    middle = table["median"].to_numpy()
    # With so few rows some draws are far wider than the rest, and winsorising them costs 3%.
    for winsor, tolerance in (shortfall.WINSOR, 0.06), (1e9, 0.025):
        monkeypatch.setattr(shortfall, "WINSOR", winsor)
        for tail, beyond in ("lower", ordered[:, :5000]), ("upper", ordered[:, -5000:]):
            found = usual.table(tail=tail)["expected_shortfall"].to_numpy()
            assert found - middle == pytest.approx(beyond.mean(axis=1) - middle, rel=tolerance)


def test_the_parts_of_a_rounding_error_do_not_bias_the_likelihood():
    """A precise sensor: its noise is below the rounding, and its moves are a few steps of it."""
    move = Stable(1.4, scale=0.32)
    y = local_level_series(move, 0.0, 1000, 0).round(1)
    for scale in 0.003, 0.005, 0.01, 0.02:
        error = Stable(1.4, -0.2, scale=scale)
        data = read_observations(y, None, 1, False)
        system = StateSpace.local_level(move, error, INITIAL, resolution=0.1)._system
        found = filter_series(system, as_series(system, data), Resolution(0.75)).loglik.sum()
        exact = even_grid_loglik(y, move, error, INITIAL, 0.02, 0.1)
        assert found == pytest.approx(exact, abs=0.6)


def test_a_swell_that_passes_by_degrees_is_no_burst():
    y = np.cumsum(np.random.default_rng(0).normal(0, 0.3, 400))
    y[200:214] += [5, 7, 9, 11, 13, 15, 16, 15, 13, 11, 9, 7, 4.5, 2]
    y[300:308] += 16
    states = fit_state_space(
        y, state_noise=Stable(1.7, scale=0.7), observation_noise=Stable(1.5, scale=0.05)
    ).states
    assert states.state_median[206] == pytest.approx(y[206], abs=0.5)
    assert states.state_median[304] == pytest.approx(y[304] - 16, abs=2)


def test_slight_chances_do_not_add_up_to_a_jump():
    """On a steady slope every move has one sign, and each is a jump with the usual chance."""
    y = 0.5 * np.arange(300.0)
    y[150:] += 20
    move, error = Stable(1.5, loc=0.5, scale=0.1), Stable(1.9, scale=0.3)
    model = fit_state_space(y, state_noise=move, observation_noise=error, resolution=0).model
    states = model.smooth(y, threshold=1.5, rng=0)
    assert states.jump_probability[:150].sum() > 3
    events = states.events()
    assert list(events.index) == [150] and events["change"].item() == pytest.approx(20, abs=2)


def test_a_year_of_weeks_does_not_drift():
    weeks = pd.date_range("1980", periods=1500, freq="W")
    season = 3 * np.sin(4 * np.pi * (weeks - weeks[0]).days.to_numpy() / 365.2425)
    y = pd.Series(season + np.random.default_rng(0).normal(size=1500), weeks)
    fit = fit_state_space(y, state_noise=0.01, observation_noise=1.0)
    assert fit.season.to_numpy() == pytest.approx(season, abs=0.25)


def test_a_normal_observation_is_never_an_outlier():
    level = 30.0 * (np.abs(np.arange(100) - 41) < 2)
    y = level + np.random.default_rng(0).normal(size=100)
    states = fit_state_space(y, method="ml", observation_noise="normal", rng=0).states
    assert not states.outlier_probability.any()
    assert states.state_median == pytest.approx(level, abs=2)


def test_later_regressors_must_have_the_rows_of_the_new_values(seasonal):
    y, exog = seasonal[:2]
    fit = fit_state_space(y[:90], exog=exog[:90], method="ml", **NORMAL)
    with pytest.raises(ValueError, match="different row labels"):
        fit.logpdf(y[90:], exog=exog[:6])


RAMP = np.arange(50.0)
NOISY = np.sin(RAMP**2)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.arange(9.0), {}, "too short: 9 observations"),
        (np.repeat(NOISY[:20], 3), {}, "too many ties: 40 of 59"),
        (RAMP, {"model": "local-trend"}, "too many ties"),
        (np.arange(200_001.0), {}, "200,001 steps, and a fit takes at most 200,000"),
        (RAMP, {"model": "level"}, "model must be one of"),
        (RAMP, {"fixed": {"damping": 0}}, "fixed names 'damping'"),
        (RAMP, {"fixed": {"state_alpha": 3}}, "state_alpha must be in"),
        (RAMP, {"fixed": {"state_beta": 0}, "priors": {"state_beta": (0, 1)}}, "both be fixed"),
        (RAMP, {"method": "ml", "priors": {"state_beta": (0, 1)}}, "takes no priors"),
        (NOISY, {"season": 30}, "needs two cycles"),
        (NOISY, {"season": "yearly"}, "season, unless"),
        (NOISY, {"resolution": -1}, "resolution"),
        (NOISY, {"exog": RAMP[1:]}, "50 rows but exog has 49"),
        (NOISY, {"exog": np.ones(50)}, "'x0' cannot be told from"),
        (NOISY, {"exog": RAMP, "model": "local-trend"}, "'x0' cannot be told from"),
        (NOISY, {"exog": RAMP, "priors": {"x0": stats.expon()}}, "must be normal"),
        (NOISY, {"exog_noise": "normal"}, "needs `exog=`"),
        (NOISY, {"model": "langevin", "state_noise": "student-t"}, "stable or normal"),
    ],
)
def test_bad_input_names_its_cause(y, options, message):
    with pytest.raises(ValueError, match=message):
        fit_state_space(y, **options)


def test_the_command_equals_python(tmp_path, capsys):
    y = np.random.default_rng(0).normal(size=40) + 50 * (np.arange(40) >= 25)
    series = pd.Series(y.round(3), pd.RangeIndex(1980, 2020, name="year"), name="flow").drop(1990)
    series.iloc[::-1].to_csv(tmp_path / "in.csv")
    fixed = {"state_alpha": 1.2, "state_beta": 0, "state_scale": 0.1, "observation_scale": 1}
    options = [f"--fixed={name}={value}" for name, value in fixed.items()]
    options += ["--observation-noise", "normal", "--seed", "1", "--json"]
    for flags, smoothed in ([], True), (["--filtered"], False):
        main(["filter", str(tmp_path / "in.csv"), *options, *flags, f"--csv={tmp_path}/out.csv"])
        record, table = json.loads(capsys.readouterr().out), pd.read_csv(tmp_path / "out.csv")
        assert (record["n"], record["params"], record["smoothed"]) == (39, fixed, smoothed)
        assert table.loc[table["jump_probability"].idxmax(), "year"] == 2005
        assert record["events"][0]["time"] == "2005"
        fit = fit_state_space(series, observation_noise="normal", fixed=fixed, rng=1)
        assert record["loglik"] == pytest.approx(fit.loglik)
        assert (record["state_mean"] == pytest.approx(list(fit.states.state_mean))) == smoothed


def test_the_command_takes_a_season_and_a_regressor(seasonal, tmp_path, capsys):
    y, price = seasonal
    price.assign(sales=y).to_csv(tmp_path / "in.csv")
    options = ["--state-noise=normal", "--observation-noise=normal", "--method=ml", "--json"]
    main(["filter", str(tmp_path / "in.csv"), "--exog=price", "--season=12", *options])
    record = json.loads(capsys.readouterr().out)
    fit = fit_state_space(y, exog=price, method="ml", **NORMAL)
    assert record["params"] == pytest.approx(fit.params.to_dict(), rel=1e-4)
    assert record["season"] == pytest.approx(list(fit.season), abs=1e-4)
