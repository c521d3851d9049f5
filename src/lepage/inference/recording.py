"""How a response was recorded: exactly, rounded or censored. The data can show which."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lepage.inference.rows import NOTHING
from lepage.inference.summary import show
from lepage.noise.family import LEAST_POWER
from lepage.numerics.types import Bools, Floats, Values

SAMPLE = 1 << 16  # rows in which ties are sought
ON_LATTICE = 1e-3  # of a step: what single precision, or printing to few digits, leaves
SUBDIVISIONS = 5  # the least gap in a small sample may be this many steps
COARSE = 0.3  # steps, in median residuals, from which a few rows can lie exactly on one line
SHEPPARD = 3.0  # or from this over n^¼, where rounding biases the scale by a quarter of its error
RATING = 10  # steps: no response with so short a range is censored
HEAP = 5.0  # times the ties that neighbouring values lead one to expect
PLAIN_HEAP = 3.0  # the same at an end other than the start of counts, which can be very dispersed
DENSE = 3.5  # steps between the values at an end, below which they run on from it as counts do
END_HEAP, INNER_HEAP = 5, (10, 0.03)  # least rows; inside the range, also the least share
TIED = 4  # rows for each distinct value, from which uneven values count as rounded
WEIGHTY = 0.2  # or the share of one value, from which it may leave the likelihood unbounded


@dataclass(frozen=True, eq=False)
class Recording:
    """All in the response's own units. The default is a response that is exact.

    Attributes
    ----------
    low, high
        A value at or past one of these is censored. A name is that of a column of limits.
    step, origin
        Values are rounded to ``origin`` plus a multiple of ``step``, unless that is 0.
    cells
        Otherwise: rows of values that are rounded, and of how far below and above each reaches.
    bounds
        No value is predicted beyond these, as no count is below 0.
    """

    low: float | str = -math.inf
    high: float | str = math.inf
    step: float = 0.0
    origin: float = 0.0
    cells: Floats = field(default_factory=lambda: np.empty((3, 0)))
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @property
    def rounded(self) -> bool:
        return bool(self.step or self.cells.size)

    @property
    def censored(self) -> bool:
        return (self.low, self.high) != (-math.inf, math.inf)

    def limits(self, columns: Any) -> tuple[Values, Values]:
        """The limits of some rows. One whose column these rows lack does not bind."""
        low, high = (
            columns.get(limit, none) if isinstance(limit, str) else limit
            for limit, none in ((self.low, -math.inf), (self.high, math.inf))
        )
        return low, high

    def intervals(self, y: Floats, limits: tuple[Values, Values]) -> tuple[Floats, Floats, Floats]:
        """y within its limits, and how far below and above it each row may lie."""
        if not (self.rounded or self.censored):
            return y, NOTHING, NOTHING
        y = np.clip(y, *limits)
        below, above = np.full((2, len(y)), self.step / 2)
        if self.cells.size:
            place = np.minimum(np.searchsorted(self.cells[0], y), self.cells.shape[1] - 1)
            below, above = np.where(self.cells[0, place] == y, self.cells[1:, place], 0.0)
        low, high = y <= limits[0], y >= limits[1]
        if self.step:  # a limit between two steps takes in the whole of those beyond it, no more
            above[low] = (self._step_edge(y, 1) - y)[low]
            below[high] = (y - self._step_edge(y, -1))[high]
        below[low], above[high] = math.inf, math.inf
        return y, below, above

    def _step_edge(self, y: Floats, side: int) -> Floats:
        """The top of the last step at or below y; for side −1, the bottom of the first above."""
        steps = np.floor(side * (y - self.origin) / self.step + ON_LATTICE) + 0.5
        return self.origin + side * self.step * steps

    def restored(self, y: Floats, limits: tuple[Values, Values], errors: Floats) -> Floats:
        """Values that arithmetic has moved by these errors, back on their limits and cells."""
        marks = [*self.bounds, *limits]
        if self.cells.size:
            marks.append(
                self.cells[0].take(np.searchsorted(self.cells[0], y - errors), mode="clip")
            )
        for mark in marks:
            y = np.where(np.abs(y - mark) <= errors, mark, y)
        return y

    def upper_edge(self, y: Floats, limits: tuple[Values, Values]) -> Floats:
        """The greatest value that is recorded as at most y."""
        edge = y
        if self.step:
            edge = self._step_edge(y, 1)
        elif self.cells.size:
            value, below, above = self.cells
            place = np.maximum(np.searchsorted(value - below, y, "right") - 1, 0)
            start, end = (value - below)[place], (value + above)[place]
            edge = np.where((start <= y) & (y < end), np.where(y < value[place], start, end), y)
        low, high = np.maximum(limits[0], self.bounds[0]), np.minimum(limits[1], self.bounds[1])
        return np.where(y < low, -math.inf, np.where(y >= high, math.inf, edge))

    def clip(self, values: Floats, limits: tuple[Values, Values]) -> Floats:
        """Values, by row along the last axis, within what can be recorded."""
        return np.clip(np.clip(values, *self.bounds), *limits)

    def record(self, values: Floats, limits: tuple[Values, Values]) -> Floats:
        """What would be recorded of these values."""
        if self.step:
            values = self.origin + self.step * np.round((values - self.origin) / self.step)
        elif self.cells.size:
            value, below, above = self.cells
            place = np.maximum(np.searchsorted(value - below, values, "right") - 1, 0)
            inside = (value - below)[place] <= values
            values = np.where(inside & (values < (value + above)[place]), value[place], values)
        return self.clip(values, limits)

    def notes(self, name: str, below: Floats, above: Floats, counts: Floats) -> list[str]:
        """What was done with the rows of this response, and what the coefficients then mean."""
        notes = []
        ends = [
            f"{counts @ np.isinf(reach):,.0f} at or {side} {_shown(limit)}"
            for reach, side, limit in ((below, "below", self.low), (above, "above", self.high))
            if np.isinf(reach).any()
        ]
        if ends:
            notes.append(
                f"Values of {name!r} count as censored: {' and '.join(ends)}. The parameters "
                "describe the value that would be seen without the limit, and predictions the "
                "value that is recorded. `censored=False` takes them as exact."
            )
        how = f"rounded to steps of {self.step:.6g}"
        if self.cells.shape[1] == 1:
            value, reach = self.cells[:2, 0]
            count = counts @ (np.isfinite(below + above) & (below > 0))
            how = f"rounded where {count:,.0f} are tied at {value:.10g}, from within {show(reach)}"
        elif self.cells.size:
            how = f"rounded to the nearest of {self.cells.shape[1]:,} values"
        if self.rounded:
            notes.append(
                f"Values of {name!r} count as {how}. The parameters describe the value before "
                "rounding. `resolution=0` takes them as exact."
            )
        if self.step and self.bounds[1] - self.bounds[0] < 1.5 * self.step:
            notes.append(
                "Two values cannot show a scale, so the coefficients' signs and ratios mean more "
                "than their sizes. With `noise='normal'` they are changes in probability."
            )
        return notes


def _shown(limit: float | str) -> str:
    return repr(limit) if isinstance(limit, str) else f"{limit:.10g}"


class Tally:
    """The distinct values of a response, and how often each comes among the ``kept`` rows."""

    def __init__(self, y: Floats, weights: Floats | None = None, kept: Bools | None = None) -> None:
        self.least, self.most = float(y.min()), float(y.max())
        if kept is not None:
            y, weights = y[kept], None if weights is None else weights[kept]
        some = slice(None, None, -(-len(y) // SAMPLE) | 1)
        self.values, places = np.unique(y[some], return_inverse=True)
        self.counts = np.bincount(places, None if weights is None else weights[some]).astype(float)
        self.repeated = np.bincount(places) > 1
        self.rows, self.size = len(places), len(y) if weights is None else weights.sum()
        self.step = find_lattice(self.values)

    @property
    def tied(self) -> bool:
        """Whether the rows, whatever their weights, mostly share their values."""
        return self.rows >= TIED * len(self.values)

    def limits(self) -> tuple[float, float]:
        """The ends of the range whose heaps are far above what rounding explains."""
        values, counts = self.values, self.counts
        if len(values) < 4 or (self.step and values[-1] - values[0] < (RATING + 0.5) * self.step):
            return -math.inf, math.inf
        # One row of great weight, such as a large country's, is a heap only if it dwarfs all.
        tied = self.repeated | (counts > HEAP * np.sort(counts)[-2])
        low, high = -math.inf, math.inf
        if values[0] == self.least and tied[0] and self._is_heap(counts, values):
            low = self.least
        if values[-1] == self.most and tied[-1] and self._is_heap(counts[::-1], values[::-1]):
            high = self.most
        return low, high

    def _is_heap(self, counts: Floats, values: Floats) -> bool:
        """Whether the first count is far above the geometric run of the next, as no count's is."""
        rise = np.clip(counts[1] / counts[2], 1, counts[1] / counts[1:6].min())
        expected, factor = np.median(counts[1:6]), PLAIN_HEAP
        distances = np.abs(values[:6] - values[0])
        if np.median(np.diff(distances)) < DENSE * self.step:
            expected = max(counts[1] * rise, expected)
            first, second = np.abs(values[:2])
            if first in (0, self.step) and second > first:  # where counts begin
                # Dispersed counts fall off as 1/k, which lets several of them speak for the first.
                expected = max(expected, np.median(counts[1:6] * distances[1:]) / self.step)
                factor = HEAP
        least = expected * factor
        return counts[0] >= max(END_HEAP, least + 2 * math.sqrt(max(least - PLAIN_HEAP, 0)))

    def cells(self) -> Floats:
        """Uneven values that are mostly tied, each reaching halfway to its neighbours."""
        weighty = (~self.repeated & (self.counts > max(WEIGHTY * self.counts.sum(), TIED))).any()
        if self.step or len(self.values) < 2 or not (self.tied or weighty):
            return np.empty((3, 0))
        return self._halfway()

    def fallback(self, recording: Recording) -> Recording | None:
        """The rounding to assume if ties spoil a fit: at the least, that of the tied values."""
        if self.width():
            return self.rounded(recording)
        if len(self.values) < 2 or not self.repeated.any():
            return None
        return replace(recording, cells=self._halfway()[:, self.repeated])

    def _halfway(self) -> Floats:
        half = np.diff(self.values) / 2
        return np.array([self.values, np.r_[half[0], half], np.r_[half, half[-1]]])

    def width(self) -> float:
        """The step of the rounding, or the typical one if it is uneven; 0 if there is none."""
        if (cells := self.cells()).size:
            widths = cells[1] + cells[2]
            return float(np.quantile(widths, 0.5, weights=self.counts, method="inverted_cdf"))
        return self.step

    def matters(self, spread: float) -> bool:
        """Whether the rounding is coarse beside residuals of this median size."""
        if not (self.step or self.tied):  # weights alone are no sign of rounding
            return False
        return self.width() > spread * min(COARSE, SHEPPARD / self.size**0.25)

    def spikes(self, p: int) -> bool:
        """Whether one value is so often tied that some family's likelihood is unbounded there.

        A fit of ``p`` coefficients can place so many rows exactly in any case.
        """
        most = self.counts[self.repeated].max(initial=0)
        return bool(most - p > LEAST_POWER * (self.counts.sum() - most))

    def heap(self, p: int) -> Floats:
        """The cell of one value that is tied far more often than any other, or that ``spikes``.

        It is as wide as the gap round it, or else as its count needs at its neighbours' density.
        """
        values, counts = self.values, self.counts
        if len(values) < 3:
            return np.empty((3, 0))
        top = np.argmax(counts)
        others, distances = np.delete(counts, top), np.abs(np.delete(values, top) - values[top])
        far = counts[top] >= HEAP * others.max() or (0 < top < len(others) and self.spikes(p))
        if not far or counts[top] < max(INNER_HEAP[0], INNER_HEAP[1] * counts.sum()):
            return np.empty((3, 0))
        order = np.argsort(distances)
        reached, gap = np.cumsum(others[order]), distances[order[0]]
        near = np.searchsorted(reached, min(counts[top], reached[-1] / 2))
        needed = (distances[order[near]] - gap) * counts[top] / reached[near]
        reach = np.clip(needed, gap / 2, gap if gap > needed / 3 else np.median(distances))
        return np.array([[values[top]], [reach], [reach]])

    def rounded(self, recording: Recording, step: float | None = None) -> Recording:
        """The recording, rounded to this step or else as the values show."""
        if step is None and not self.step:
            return replace(recording, cells=self.cells())
        step = step or self.step
        bounds = (0.0 if self.least == 0 else -math.inf), math.inf
        if self.most - self.least < (RATING + 0.5) * step and self.counts[[0, -1]].min() > 1:
            bounds = self.least, self.most
        return replace(recording, step=step, origin=float(self.values[0]), bounds=bounds)


def find_lattice(values: Floats) -> float:
    """The greatest step of which all gaps between sorted distinct values are multiples, or 0."""
    gaps = np.diff(values)
    gaps = gaps[gaps > 1e-12 * np.abs(values[1:])]  # sums that differ by rounding are one value
    if not len(gaps):
        return 0.0
    least = np.median(gaps[gaps < (1 + 10 * ON_LATTICE) * gaps.min()])
    for parts in range(1, 1 + (SUBDIVISIONS if len(gaps) > 3 else 1)):
        multiples = gaps / (least / parts)
        whole = np.round(multiples)
        # A gap of very many steps says nothing, since its error is as many times the step's.
        telling = whole < 1 / ON_LATTICE
        close = np.abs(multiples - whole) < ON_LATTICE * (1 + whole / 30)
        if 2 * telling.sum() >= len(gaps) and close[telling].all():
            return float(f"{gaps[telling].sum() / whole[telling].sum():.6g}")
    return 0.0
