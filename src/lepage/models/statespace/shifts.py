"""The states of a model that cannot jump, where the series shifts all the same.

Particles lose the paths that climb a ramp to the new level. So these states come from Gaussian-sum
filters: a plain one, which holds that the level stayed, and tilted ones, which hold that it moved.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from lepage.models.statespace.describe import Figures, gather
from lepage.models.statespace.ending import Ending, square_roots
from lepage.models.statespace.events import runs
from lepage.models.statespace.likelihood import Filter, Resolution, Series
from lepage.models.statespace.ramps import LONG_RUN, find_tilt
from lepage.models.statespace.rivals import Mixture, Reading, blend, carry, climb, resume, started
from lepage.models.statespace.system import System
from lepage.numerics.progress import progress
from lepage.numerics.types import Bools, Floats

THRESHOLD = 5.0  # scales that make a jump or an outlier: 3.5 standard deviations at α = 2
FINENESS = 4.0  # errors add up over a ramp, which is long where the state moves slowly
SUSPECT = 3, 0.1  # so many rows, each an outlier with this chance, can mislead particles
NUMBERS, COMPONENTS = 1 << 24, (30, 1000)  # that a filter records in all, and at each step
MARGIN = 5.0  # in log-likelihood: away from its ramp a tilted filter errs by less
SCOUTS, SLIGHT = 32, 1e-4  # paths that try every component, and a share of them that counts as none


def long_runs(
    observed: Bools, chances: Floats, least: int = LONG_RUN, probability: float = 0.5
) -> list[slice]:
    """Where at ``least`` so many observations in a row are outliers, with this probability."""
    seen = np.flatnonzero(observed)
    found = runs(chances[seen].max(axis=1) > probability)
    return [
        slice(int(seen[run.start]), int(seen[run.stop - 1]) + 1)
        for run in found
        if run.stop - run.start >= least
    ]


def _trace(run: Filter, before: list[Mixture], start: int, stop: int) -> Iterator[Mixture]:
    """Filter these rows, from the mixture that ``before`` has for the last row ahead of them."""
    sums = resume(run, before[start - 1]) if start else run.start()
    total = before[start - 1].loglik if start else 0.0
    for t in range(start, stop):
        mixture, total = carry(run, sums, slice(t, t + 1), total)
        yield mixture


class Shifted:
    """The filters of one series. A draw past ``threshold`` scales is an outlier."""

    def __init__(
        self, system: System, series: Series, level: float = 0.95, threshold: float = THRESHOLD
    ) -> None:
        self.system, self.series = system, series
        self.reading = Reading(system, series, level, threshold)
        self.length, self.tilt = len(series.y), find_tilt(system, series)
        room = NUMBERS // (self.length * (len(system.mean) + 1) ** 2)
        self.resolution = Resolution(FINENESS, int(np.clip(room, *COMPONENTS)))
        self.plain = (
            Filter(system, series, self.resolution)
            if self.tilt is None
            else self._tilted(0 * self.tilt)
        )
        tilted = [] if self.tilt is None else [self._tilted(self.tilt)]
        with progress("Following the shifts", 1 + len(tilted)) as advance:
            self.traces = []
            for run in self.plain, *tilted:
                self.traces.append([*_trace(run, [], 0, self.length)])
                advance(1)
        self.best = max(self.traces, key=lambda trace: trace[-1].loglik)

    def _tilted(self, tilt: Floats) -> Filter:
        return Filter(self.system, self.series, self.resolution, tilt)

    def ending(self) -> Ending:
        return Ending.of(self.system, self.length, *self.best[-1].filtered()[2:])

    def filtered(self) -> Figures:
        """Each state given the observations up to its time."""
        laws = enumerate(self.mixtures())
        return gather([self.reading.figures(t, *one.filtered()[2:]) for t, one in laws])

    def mixtures(self) -> list[Mixture]:
        """The laws behind ``filtered``."""
        # A plain filter catches up in the end, but with too low a likelihood. So each ramp gets a
        # new one: until the ramp has shown itself, it is likelier that the level stayed.
        ramps = [] if self.tilt is None else runs(np.count_nonzero(self.tilt[:, :-1], axis=1) > 0)
        best, moved = [*self.traces[0]], self.traces[-1]
        for start, stop in pairwise([0, *(ramp.start for ramp in ramps[1:]), self.length]):
            if start and moved[start - 1].loglik > best[start - 1].loglik + MARGIN:
                best[start - 1] = moved[start - 1]
            stayed = _trace(self.plain, best, start, stop) if start else best[:stop]
            best[start:stop] = map(blend, stayed, moved[start:stop])
        # And a level that will come back can be away for long enough that a ramp is likelier.
        chances = np.array(
            [self.reading.outliers(t, *one.filtered()[2:]) for t, one in enumerate(best)]
        )
        for run in long_runs(self.series.seen, chances):
            start = max(2 * run.start - run.stop - LONG_RUN, 0)
            if (tilt := self._climb(best, start, run.stop)) is not None:
                stop = min(run.stop + LONG_RUN, self.length)
                rivals = _trace(self._tilted(tilt), best, start, stop)
                best[start:stop] = map(blend, best[start:stop], rivals)
        return best

    def _climb(self, before: list[Mixture], start: int, stop: int) -> Floats | None:
        """The tilt toward a ramp within these rows that ends at their last observations."""
        system = self.system
        if start:
            system = started(system, *before[start - 1].filtered().moments())
        if (tilt := climb(system, self.series.part(slice(start, stop)))) is None:
            return None
        return np.pad(tilt, ((start, self.length - stop), (0, 0)))

    def smoothed(self, paths: int, rng: np.random.Generator) -> Figures:
        """Each state given all the observations, from paths that are drawn backward."""
        parts = [self.reading.figures(self.length - 1, *self.best[-1].filtered()[2:])]
        later, even = self.ending().draw(paths, rng)[1], np.full(paths, 1 / paths)
        transition, offset, loading, _ = self.plain.system.dynamics(self.series.gaps)
        with progress("Smoothing", self.length) as advance:
            for t in range(self.length - 1, 0, -1):
                step = transition[t], offset[t], loading[t]
                means, covs, later = _step_back(self.best[t - 1], *step, later, rng)
                parts.append(self.reading.figures(t - 1, even, means, covs))
                advance(1)
        return gather(parts[::-1])


def _step_back(
    now: Mixture,
    transition: Floats,
    offset: Floats,
    loading: Floats,
    later: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats]:
    """For each path's ``later`` state: the mean and covariance of the one before, and a draw."""
    centres, cross = now.means @ transition.T + offset, now.covs @ transition.T
    spreads = transition @ cross + loading @ loading.T
    diagonal = np.einsum("kaa->ka", spreads)
    diagonal += 1e-12 * diagonal + 1e-300  # a state may be known exactly
    whitening = np.linalg.inv(np.linalg.cholesky(spreads))
    heights = now.log_weight + np.log(np.einsum("kaa->ka", whitening)).sum(axis=1)

    def shares(states: Floats, some: Bools) -> Floats:
        white = whitening[some] @ (states.T - centres[some, :, None])
        logs = heights[some, None] - np.einsum("kan,kan->kn", white, white) / 2
        odds = np.exp(logs - logs.max(axis=0))
        return odds / odds.sum(axis=0)

    scouts = later[[*later.argmin(axis=0), *later.argmax(axis=0), *range(min(SCOUTS, len(later)))]]
    some = shares(scouts, np.ones(len(heights), bool)).max(axis=1) > SLIGHT
    picks = np.sum(np.cumsum(shares(later, some), axis=0)[:-1] < rng.random(len(later)), axis=0)
    gain = cross[some] @ whitening[some].mT @ whitening[some]
    rest = np.eye(len(offset)) - gain @ transition  # Joseph's form takes no difference of variances
    covs = rest @ now.covs[some] @ rest.mT + gain @ loading @ loading.T @ gain.mT
    means = now.means[some][picks] + np.einsum(
        "nab,nb->na", gain[picks], later - centres[some][picks]
    )
    noise = rng.standard_normal(((len(later) + 1) // 2, len(offset)))
    noise = np.vstack([noise, -noise])[: len(later)]  # pairs cancel in the paths' mean
    return means, covs[picks], means + np.einsum("nab,nb->na", square_roots(covs)[picks], noise)
