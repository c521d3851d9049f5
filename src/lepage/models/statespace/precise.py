"""The log-likelihood of a known model without Monte Carlo error, and a bound on its error."""

from dataclasses import replace

import numpy as np

from lepage.models.statespace.ending import Ending
from lepage.models.statespace.likelihood import Resolution, Series
from lepage.models.statespace.noise import Source
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.ramps import filter_whole, find_tilt
from lepage.models.statespace.sweep import Sweep
from lepage.models.statespace.system import System

FINENESS = (1.0, 1.4, 2.0)  # each errs about half as much as the last
SURVEY = 0.7  # the fineness of a run that only finds the surprises, or the last state
VAGUE = 1e3  # the largest sd of a first state, in ranges of the data, that covariances can carry


def as_series(system: System, data: Observations) -> Series:
    return Series(data.values, data.gaps, system.design(0, len(data.gaps)))


def narrowed(system: System, series: Series) -> System:
    """With a first state that is no vaguer than covariances can carry."""
    size = np.nanmax(series.y) - np.nanmin(series.y)
    size += np.nanmax(np.abs(series.y - series.rows @ system.mean))
    size += max(noise.unit for noise in system.sources)
    return replace(system, pivot=np.minimum(system.pivot, (VAGUE * size) ** 2))


def needs_tilt(system: System, data: Observations) -> bool:
    """Whether a normal state must make a shift that a particle filter would miss."""
    series = as_series(system, data)
    return find_tilt(narrowed(system, series), series) is not None


def precise_loglik(system: System, data: Observations) -> tuple[float, float]:
    """By ever finer Gaussian sums. The error is the range of their results."""
    series = as_series(system, data)
    narrow = narrowed(system, series)
    series = series.surveyed(filter_whole(narrow, series, Resolution(SURVEY)).loglik)
    sums = [filter_whole(narrow, series, Resolution(f)).loglik.sum() for f in FINENESS]
    if (narrow.pivot < system.pivot).any():  # so vague a state costs the same under any noise
        sums = np.add(sums, _normal_loglik(system, data) - _normal_loglik(narrow, data)).tolist()
    return float(sums[-1]), float(np.ptp(sums))


def last_state(system: System, data: Observations) -> Ending:
    """Given all the observations."""
    series = as_series(system, data)
    found = filter_whole(narrowed(system, series), series, Resolution(SURVEY))
    return Ending.of(system, len(data.gaps), *found[2:])


def _normal_loglik(system: System, data: Observations) -> float:
    """Of zeros from a first state round zero, with each noise made normal."""
    moves, errors = (
        tuple(Source("normal", (), 0.0, noise.unit) for noise in noises)
        for noises in (system.state_noise, system.observation_noise)
    )
    normal = replace(system, state_noise=moves, observation_noise=errors, mean=0 * system.mean)
    return (
        Sweep.start(normal, 1).through(0 * data.values, data.gaps, np.random.default_rng(0)).loglik
    )
