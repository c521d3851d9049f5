"""The sampler against exact posteriors, and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lepage import Stable, StateSpace, fit_state_space
from lepage.cli.main import main


def assert_matches(fit, name, grid, weights):
    mean = np.sum(grid * weights) / weights.sum()
    sd = np.sqrt(np.sum((grid - mean) ** 2 * weights) / weights.sum())
    error = sd * np.hypot(fit.diagnostics.loc[name, "ess"] ** -0.5, fit.surrogate_error)
    assert fit.surrogate_error < 0.07
    assert fit.params[name] == pytest.approx(mean, abs=4 * error)
    assert fit.stderr[name] == pytest.approx(sd, abs=4 * error)


def test_the_posterior_of_a_level_seen_exactly_is_that_of_its_moves():
    moves = Stable(1.3, scale=2).rvs(50, rng=0)
    moves[25] = 6000
    prior = {"state_scale": stats.lognorm(1, scale=2)}
    y = np.cumsum(np.r_[0, moves])
    fit = fit_state_space(y, observation_noise=0.0, fixed={"state_beta": 0}, priors=prior, rng=0)
    alphas, scales = np.linspace(0.51, 1.99, 38), np.linspace(0.3, 6, 80)
    log = np.array([Stable(a).logpdf(moves / scales[:, None]).sum(axis=1) for a in alphas])
    log += prior["state_scale"].logpdf(scales) - 50 * np.log(scales)
    assert_matches(fit, "state_alpha", alphas[:, None], np.exp(log - log.max()))
    assert_matches(fit, "state_scale", scales, np.exp(log - log.max()))
    assert fit.states.jump_probability[26] > 0.99
    assert fit.model.params["state_alpha"] == fit.params["state_alpha"]
    assert fit.forecast(2, paths=5000, rng=0).median().to_numpy() == pytest.approx(y[-1], abs=0.5)


def test_the_damping_of_a_normal_langevin_model():
    times = np.cumsum(np.random.default_rng(0).exponential(1, 60))
    y = StateSpace.langevin(1.0, 0.3, (0, 1), damping=0.5).simulate(times=times, rng=1).y
    known = {"state_noise": 1.0, "observation_noise": 0.3, "initial": (0, 1)}
    prior = {"damping": stats.uniform(0, 2)}
    fit = fit_state_space(y, "langevin", times=times, priors=prior, rng=0, **known)
    grid = np.linspace(0.01, 1.99, 100)
    log = [StateSpace.langevin(**known, damping=g).filter(y, times=times).loglik for g in grid]
    assert_matches(fit, "damping", grid, np.exp(log - np.max(log)))


def test_a_coarsely_rounded_sensor_is_tracked():
    level = np.where(np.arange(120) < 70, 20.1, 26.2)
    y = np.round(level + np.random.default_rng(0).normal(0, 0.3, 120))
    y[30] = 85
    fit = fit_state_space(y, fixed={"state_beta": 0, "observation_beta": 0}, rng=0)
    assert "rounded to steps of 1" in str(fit.summary())
    assert fit.draws["observation_scale"].min() > 0.25
    assert fit.states.state_median == pytest.approx(level, abs=0.4)
    events = fit.states.events()
    assert list(events.index) == [30, 70]
    assert [events["residual"][30], events["change"][70]] == pytest.approx([65, 6], abs=0.4)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.arange(9.0), {}, "too short: 9 observations"),
        (np.repeat(np.arange(20.0) ** 2, 3), {}, "too many ties: 40 of 59"),
        (np.arange(50.0), {"model": "local-trend"}, "too many ties"),
        (np.arange(200_001.0), {}, "200,001 steps, and a fit takes at most 200,000"),
        (np.arange(50.0), {"model": "level"}, "model must be one of"),
        (np.arange(50.0), {"fixed": {"damping": 0}}, "a name in fixed or priors"),
        (np.arange(50.0), {"fixed": {"state_alpha": 3}}, "state_alpha must be in"),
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
        fit = fit_state_space(series, observation_noise="normal", fixed=fixed, rng=1)
        assert record["loglik"] == pytest.approx(fit.loglik)
        assert (record["state_mean"] == pytest.approx(list(fit.states.state_mean))) == smoothed
