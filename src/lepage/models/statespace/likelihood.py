"""The likelihood of a model by the Gaussian-sum filter, at a chosen fineness."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lepage.models.statespace.gaussian_sum import Terms, gaussian_sum
from lepage.models.statespace.langevin import WINDOWS
from lepage.models.statespace.merging import Components, Grid, new_components, new_work
from lepage.models.statespace.system import System
from lepage.numerics.threads import blocks, checkpoint
from lepage.numerics.types import Bools, Floats, Ints

# Merging errs by about width² at each step, at random. Classes that narrow with the fourth root of
# the length keep the error of the whole near 0.2, and at this length they are the ones below.
UNIT_LENGTH = 2000
LENGTHS = 0.4, 5.0  # of that one, between which it holds: shorter is cheap, and longer too dear
# The grids that gave the least error for their time on simulated and real series. Merging variances
# after a state's noise costs the most accuracy, since the next observation tells them apart.
AFTER_NOISE = Grid(octaves=0.5, sds=1.0, light=4e-3, least=6e-6, power=2.0)
AFTER_OBSERVATION = Grid(octaves=1.2, sds=1.3, light=4e-4, least=4e-5, power=2.0)
ORDINARY = 2.0  # a step's log-density may fall this far below the median, and be no surprise
SLOW_GAIN = 0.1  # the worth that the jumps of one step may have, though no surprise follows
USUAL_JUMP = 2e-3  # a jump's chance in a step, down to which it is far from negligible
RAREST = 1e-8  # the factor on what is negligible for a state that hardly ever jumps
# A state that jumps less often than this forgets slowly, and so do the errors of merging it. Its
# filter is finer, by up to this factor.
FREQUENT_JUMP, STEADY = 0.05, 1.7
REACH = 3.0  # of a noise's mixture, in ranges of the data
STRETCH = 2000  # steps between returns to Python
_NONE = np.empty((0, 0))


class Resolution(NamedTuple):
    """The error falls with the square of ``fineness``, while components fit in ``capacity``."""

    fineness: float = 1.0
    capacity: int = 1000
    windows: int = WINDOWS  # of a Langevin step


class Filtered(NamedTuple):
    """Each step's log-likelihood and cdf, and the components of the last state."""

    loglik: Floats
    cdf: Floats
    weight: Floats
    means: Floats
    covs: Floats

    def moments(self) -> tuple[Floats, Floats]:
        """The last state's mean and covariance."""
        mean = self.weight @ self.means
        between = (self.means - mean).T * self.weight @ (self.means - mean)
        return mean, np.einsum("k,kab->ab", self.weight, self.covs) + between


class Series(NamedTuple):
    """Observations (time, series), the gaps before them, and the rows that make their signals.

    A row may be longer than the model's state. The rest multiplies constant coefficients, whose
    prior is normal round 0 with covariance ``prior``. ``surprise`` comes from an earlier run,
    through ``surveyed``, and tells the filter where it must take care.
    """

    y: Floats
    gaps: Floats
    rows: Floats
    prior: Floats = _NONE
    surprise: Floats | None = None

    @property
    def seen(self) -> Bools:
        """The times at which something was observed."""
        return np.asarray(~np.isnan(self.y).all(axis=1))

    def part(self, rows: slice) -> "Series":
        return Series(self.y[rows], self.gaps[rows], self.rows[rows], self.prior)

    def surveyed(self, loglik: Floats) -> "Series":
        """With the most by which the next steps' log-likelihoods fall short of ordinary ones."""
        if not np.isfinite(loglik).all():
            return self
        seen = self.seen
        short = np.append(0, np.cumsum(seen * (np.median(loglik[seen]) - ORDINARY - loglik)))
        return self._replace(surprise=np.maximum.accumulate(short[::-1])[::-1] - short)


class Filter:
    """A model's Gaussian-sum filter for one series. It carries components through any rows."""

    def __init__(
        self, system: System, series: Series, resolution: Resolution, tilt: Floats = _NONE
    ) -> None:
        length, jumps, moving = len(series.y), system.jumps, len(system.mean)
        share = min(max(length / UNIT_LENGTH, LENGTHS[0]), LENGTHS[1])
        fineness = resolution.fineness * share**0.25
        if system.damping is not None:  # a normal kick is exact in one window
            system = replace(system, windows=resolution.windows if jumps else 1)
        self.system, self.series, self.tilt = system, series, tilt
        self.terms, chances = _terms(system, series, fineness * (1.0 if jumps else STEADY))
        self.capacity = 2 if system.normal else resolution.capacity
        views, terms = moving if jumps else min(moving, 2), int(np.diff(self.terms.start).max())
        self.work = new_work(self.capacity, series.rows.shape[2], views, terms)
        # A normal state that lags behind the data catches up only through unlikely components.
        # One that seldom jumps must likewise keep its jumps, until many observations have judged.
        rarity = 1e-250 if len(tilt) else min(max(chances.sum() / USUAL_JUMP, RAREST), 1.0)
        steady = min(max(FREQUENT_JUMP / (chances.sum() + 1e-300), 1) ** 0.25, STEADY)
        fineness *= steady ** (1 / views) if jumps else STEADY  # each view multiplies the classes
        power, small = (
            min(2.0, max(min(w.powers) for w in system.state_noise)),
            rarity / fineness**4,
        )
        # A small jump shows too slowly to cause a surprise, and gains the more the rarer it is.
        rare = [chance for chance, w in zip(chances, system.moves, strict=True) if w.heavy] or [1.0]
        gains = [math.e + SLOW_GAIN / max(chance, 1e-300) for chance in (rare[0], min(rare))]
        self.grids: Any = tuple(
            Grid(octaves / fineness, sds / fineness, light * small, least * small, power, *gains)
            for octaves, sds, light, least, *_ in (AFTER_NOISE, AFTER_OBSERVATION)
        )
        surveyed = jumps and series.surprise is not None
        self.surprise: Any = series.surprise if surveyed else np.full(length + 1, np.nan)
        self.order, self.lag = _order(system, series), _lags(system, series)

    def start(self) -> Components:
        """Before any observation."""
        moving, states = len(self.system.mean), self.series.rows.shape[2]
        mean, cov = np.zeros(states), np.zeros((states, states))
        mean[:moving], cov[:moving, :moving] = self.system.mean, self.system.cov
        cov[moving:, moving:] = self.series.prior
        return new_components(self.capacity, mean, cov)

    def advance(self, sums: Components, part: slice, with_cdf: bool = False) -> Floats:
        """The log-likelihood and the cdf of each of these steps."""
        checkpoint()
        y, gaps, rows = (field[part] for field in self.series[:3])
        found = np.array([np.zeros(len(y)), np.full(len(y), np.nan)])
        steps = y, rows, *self.system.dynamics(gaps)[:3]
        guides = self.lag[part], self.surprise[part.start :], self.tilt[part], self.order
        cdf = found[1] if with_cdf else np.empty(0)
        gaussian_sum(*steps, *guides, self.terms, sums, self.work, self.grids, found[0], cdf)
        return found


def filter_series(
    system: System,
    series: Series,
    resolution: Resolution,
    with_cdf: bool = False,
    tilt: Floats = _NONE,
) -> Filtered:
    """Run the filter. If the model cannot explain a step, the log-likelihoods are −inf."""
    run, found = Filter(system, series, resolution, tilt), np.empty((2, len(series.y)))
    sums = run.start()
    for part in blocks(len(series.y), STRETCH):
        found[:, part] = run.advance(sums, part, with_cdf)
        if not np.isfinite(found[0, part]).all():
            found[0], sums = -np.inf, run.start()
            break
    return Filtered._make([*found, *(part[: sums.size[0]] for part in sums[1:4])])


def _order(system: System, series: Series) -> Ints:
    """Of a step's noises. One that shows only later, as a slope's, comes after the observations.

    It would multiply the components for nothing, and its jumps would be merged among a level's.
    """
    sources = np.arange(len(system.moves))[::-1]
    observations = len(sources) + np.arange(system.series)
    if system.damping is not None or not system.jumps:
        return np.append(sources, observations)
    shows = (
        np.count_nonzero(series.rows[..., : len(system.mean)] @ system.loading, (0, 1))[sources] > 0
    )
    return np.concatenate([sources[shows], observations, sources[~shows]])


def _lags(system: System, series: Series) -> Floats:
    """How much of a slope each step's signal has taken up since the last observation.

    While the slope is vague, as at the start, that part would hide all else in the signal.
    """
    if len(system.mean) == 1 or not system.jumps:
        return np.zeros(len(series.y))
    time, seen = np.cumsum(series.gaps), ~np.isnan(series.y[:, 0])
    since = time - np.maximum.accumulate(np.append(0, (time * seen)[:-1]))
    if system.damping is None:
        return since * system.transition[0, 1]
    # A kick moves the position and the velocity together, so later on there is nothing to gain.
    since[np.cumsum(seen) - seen > 1] = 0
    return (
        np.expm1(np.minimum(system.damping * since, 30)) / system.damping
        if system.damping
        else since
    )


def _terms(system: System, series: Series, fineness: float) -> tuple[Terms, Floats]:
    """Also the chance that each source moves a signal by more than the observations' noise."""
    y, gaps, rows = series[:3]
    reach, fineness = REACH * float(np.nanmax(y) - np.nanmin(y)), math.sqrt(fineness)
    moves, effects = system.moves, np.ones(len(system.moves))
    if system.jumps:
        # What a unit of each noise does to a signal, at once or a step later, over a short gap.
        short = np.ones(1) if system.damping is None else np.quantile(gaps[gaps > 0], [0.1])
        transition, _, loading, _ = system.dynamics(short)
        size = np.abs(rows[..., : len(system.mean)]).mean(axis=(0, 1))
        effects = size @ np.maximum(abs(loading), abs(transition @ loading))[0, :, : len(moves)]
    parts = [
        noise.normals(reach / effect if effect else 0, fineness)
        for noise, effect in zip(moves, effects, strict=True)
    ]
    unit = min(noise.unit for noise in system.observation_noise)
    chances = [
        part.weight @ (part.var * effect**2 > unit**2) * noise.heavy
        for noise, part, effect in zip(moves, parts, effects, strict=True)
    ]
    for noise in system.observation_noise:
        standard = noise.normals(reach / noise.scale if noise.heavy else 0, fineness)
        parts.append(noise.in_units(standard).scaled(noise.loc, noise.unit))
    start = np.cumsum([0, *(len(part.var) for part in parts)])
    return Terms._make([*map(np.concatenate, zip(*parts, strict=True)), start]), np.array(chances)
