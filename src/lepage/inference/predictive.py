"""The predictive law of some rows: for each, an equal mixture of noise laws over the draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lepage.inference.intervals import (
    NODES,
    REACH,
    STEP,
    compiled_noise,
    grid_place,
    interpolate,
    tabulate,
)
from lepage.inference.recording import Recording
from lepage.inference.rows import NOTHING, Observed, exact_noise, score_rows
from lepage.noise.family import Family
from lepage.numerics.compile import summing_kernel
from lepage.numerics.types import Floats, Seed, Values
from lepage.numerics.vectormath import exp

TOLERANCE = 1e-7  # of a quantile, on the log-odds
_GRID = np.sinh(np.sinh(STEP * np.arange(NODES) - REACH))


@dataclass(frozen=True, eq=False)
class Noises:
    """Draws of the noise: rows of its scale and its shapes."""

    family: Family
    thetas: Floats

    @cached_property
    def tables(self) -> Floats:
        """Each draw's log-odds, as ``intervals.tabulate`` leaves them."""
        noise, tables = exact_noise(self.family), np.empty((len(self.thetas), 2 + 2 * NODES))
        for theta, table in zip(self.thetas, tables, strict=True):
            shapes = theta[1:].copy()
            while math.isnan(tabulate(noise, shapes, np.zeros(noise.state_size), False, table)):
                self.family.supply()
        return tables

    def brackets(self, odds: float) -> Floats:
        """For each draw: standard values below, near and above the one with these log-odds."""
        tables = self.tables
        node = np.sum(tables[:, 2::2] < odds, axis=1)
        ends = np.clip([node - 1, node], 0, NODES - 1)
        logs, points = tables[np.arange(len(tables)), 2 + 2 * ends], _GRID[ends]
        share = np.clip((odds - logs[0]) / np.maximum(logs[1] - logs[0], 1e-300), 0, 1)
        near = points[0] + share * (points[1] - points[0])
        points[0, node == 0], points[1, node == NODES] = -1e150, 1e150
        return tables[:, 0] + np.array([points[0], near, points[1]]) / tables[:, 1]


@dataclass(frozen=True, eq=False)
class Predictive:
    """The law of each row's response as it is recorded, in its own units.

    ``centres`` and ``log_scales`` are (draw, row); the latter has no rows if all share a scale.
    Arguments and results have a value for each row.
    """

    noises: Noises
    centres: Floats
    log_scales: Floats
    recording: Recording = Recording()  # noqa: RUF009
    limits: tuple[Values, Values] = (-math.inf, math.inf)

    @property
    def scales(self) -> Floats:
        """By (draw, row)."""
        stretch = np.exp(self.log_scales) if self.log_scales.size else np.ones(self.centres.shape)
        return self.noises.thetas[:, :1] * stretch

    def _mixed(self, y: Floats, below: Floats, above: Floats) -> Floats:
        family, known = self.noises.family, np.isfinite(y)
        observed = Observed(np.where(known, y, 0.0), NOTHING, below, above)
        given = observed, self.noises.thetas, self.centres, self.log_scales
        logs = score_rows(family, compiled_noise(family, len(below) > 0), *given)
        top = np.maximum(logs.max(axis=0), -1e300)
        with np.errstate(divide="ignore"):
            return np.where(known, top + np.log(np.mean(np.exp(logs - top), axis=0)), np.nan)

    def logpdf(self, y: Floats) -> Floats:
        """The log-density: over its step for a rounded value; a censored one's log-probability."""
        y, below, above = self.recording.intervals(y, self.limits)
        widths = below + above if len(below) else np.zeros(1)
        if self.recording.step:  # an end of the range also takes the values that would pass it
            least, most = self.recording.bounds
            below[y == least], above[y == most] = math.inf, math.inf
        return self._mixed(y, below, above) - np.log(
            np.where(np.isinf(widths) | (widths == 0), 1, widths)
        )

    def logcdf(self, y: Floats) -> Floats:
        """log P(Y ≤ y)."""
        return self._tail(y, upper=False)

    def logsf(self, y: Floats) -> Floats:
        """log P(Y > y)."""
        return self._tail(y, upper=True)

    def _tail(self, y: Floats, upper: bool) -> Floats:
        edge, reach = self.recording.upper_edge(y, self.limits), [np.full(len(y), math.inf)]
        reach.insert(0 if upper else 1, np.zeros(len(y)))
        certain = np.where((edge > 0) != upper, 0.0, -math.inf)
        return np.where(np.isinf(edge), certain, np.minimum(self._mixed(edge, *reach), 0))

    def ppf(self, p: float) -> Floats:
        """The p-quantile, for 0 < p < 1."""
        return self._quantile(math.log(p) - math.log1p(-p))

    def isf(self, p: float) -> Floats:
        """The value that is passed with probability p."""
        return self._quantile(math.log1p(-p) - math.log(p))

    def _quantile(self, odds: float) -> Floats:
        centres, scales = (np.array(values.T, order="C") for values in (self.centres, self.scales))
        values = _quantiles(centres, scales, self.noises.tables, self.noises.brackets(odds), odds)
        return self.recording.record(values, self.limits)

    def rvs(self, rng: Seed = None) -> Floats:
        """A value for each (draw, row)."""
        law = self.noises.family.law(*self.noises.thetas[:, 1:].T[..., None])
        values = self.centres + self.scales * law.rvs(self.centres.shape, rng)
        return self.recording.record(values, self.limits)


@summing_kernel
def _quantiles(centres: Floats, scales: Floats, tables: Floats, own: Floats, odds: float) -> Floats:
    """By row, the point at which the mixture has these log-odds. The draws' ``own`` enclose it.

    Newton's method, with bisection where it leaves the bracket.
    """
    count = len(tables)
    out, work = np.empty(len(centres)), np.empty((4, count))
    places, speeds, origins, narrowness = work[0], work[1], work[2], work[3]
    for d in range(count):
        origins[d], narrowness[d] = tables[d, 0], tables[d, 1]
    for i in range(len(centres)):
        centre, scale, low, high, y = centres[i], scales[i], math.inf, -math.inf, 0.0
        for d in range(count):
            low = min(low, centre[d] + scale[d] * own[0, d])
            high = max(high, centre[d] + scale[d] * own[2, d])
            y += (centre[d] + scale[d] * own[1, d]) / count
        for _ in range(1000):
            for d in range(count):
                z = (y - centre[d]) / scale[d]
                places[d], speeds[d] = grid_place(origins[d], narrowness[d], z)
            for d in range(count):
                places[d], slope = interpolate(tables[d], 0, places[d])
                speeds[d] *= slope
            below = above = density = 0.0
            for d in range(count):
                ratio = exp(min(places[d], 700.0))
                upper = 1 / (1 + ratio)
                below, above = below + ratio * upper, above + upper
                density += ratio * upper * upper * speeds[d] / scale[d]
            excess = math.log(below / above) - odds
            if abs(excess) < TOLERANCE or not low < (low + high) / 2 < high:
                break
            low, high = (low, y) if excess > 0 else (y, high)
            y -= excess * below * above / (density * count)
            if excess * excess < TOLERANCE / 10 and low < y < high:
                break
            y = y if low < y < high else (low + high) / 2
        out[i] = y
    return out
