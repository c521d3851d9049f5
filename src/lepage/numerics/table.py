"""A table of a smooth log-mass function: its values, tail sums and total, at any width.

The function lives on the whole numbers (``step`` 1) or on the line (``step`` 0). It is fitted by
Chebyshev polynomials on pieces that are halved until the fit is good, so a law that is spread
over a billion values costs a few hundred evaluations. Pieces are cut into cells over which the
mass changes by a factor of about e at most, and a cell is summed by the five-point Gauss rule
for its own number of points.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Floats, Ints

DEGREE = 20
NODES = (1 - np.cos(np.linspace(0, np.pi, DEGREE + 1))) / 2
DEPTH = 790.0  # the table reaches this far below the peak, in logs: past the smallest float
TOLERANCE = 3e-12  # on a piece's last coefficients near the peak; it grows with the depth
NOISE = 1e-4  # the largest error that can be put down to the function's own rounding
FINEST = 2.0**-42  # a piece's relative width, below which its nodes would run into each other
SHORT = 32  # a piece of so few whole numbers is evaluated at each
MAX_PIECES = 20_000  # in one round; a smooth function needs a few dozen
LADDER = 3.0 ** np.arange(1, 60)  # the first cuts, in spreads either side of the centre
END_CUTS = np.round(SHORT * 2.6 ** np.arange(40))  # the ratio that one polynomial of a log spans

LogMass = Callable[[Floats], Floats]


class Cells(NamedTuple):
    """Cell j is [starts[j], starts[j + 1]), and lies in the piece owners[j]."""

    starts: Floats
    owners: Ints
    pieces: Floats  # a row holds the centre, the inverse half-width and the coefficients
    step: float


@subroutine
def _value(pieces: Floats, row: int, x: float) -> float:
    t = (x - pieces[row, 0]) * pieces[row, 1]
    a, b = 0.0, 0.0
    if pieces[row, 1] > 0:
        for j in range(DEGREE + 2, 2, -1):
            a, b = 2 * t * a + (pieces[row, j] - b), a
    return t * a + (pieces[row, 2] - b)


@subroutine
def gauss_rule(width: float, step: float) -> tuple[float, float, float, float]:
    """The outer and inner offsets from the middle, then their weights, for a mean over a cell.

    The middle has the remaining weight. With ``step`` 1 the cell holds five points or more.
    """
    ratio = (step / width) ** 2
    b1, b2, b3 = (1 - ratio) / 12, (1 - 4 * ratio) / 15, (1 - 9 * ratio) * 9 / 140
    b4 = (1 - 16 * ratio) * 4 / 63  # the recurrence of Gram's polynomials
    half = (b1 + b2 + b3 + b4) / 2
    root = math.sqrt(half * half - b1 * (b3 + b4) - b2 * b4)
    outer, inner = half + root, half - root
    return (
        width * math.sqrt(outer),
        width * math.sqrt(inner),
        b1 * (b1 + b2 - inner) / (4 * outer * root),
        b1 * (outer - b1 - b2) / (4 * inner * root),
    )


@kernel
def _log_values(pieces: Floats, rows: Ints, x: Floats, out: Floats) -> None:
    for j in range(x.size):
        out[j] = _value(pieces, rows[j], x[j])


@kernel
def _log_sums(
    pieces: Floats, rows: Ints, starts: Floats, ends: Floats, step: float, out: Floats
) -> None:
    """The log-mass of each [start, end), which lies within one cell."""
    for j in range(out.size):
        row, width = rows[j], ends[j] - starts[j]
        middle = starts[j] + (width - step) / 2
        level = _value(pieces, row, middle)
        if width <= step or level == -math.inf:
            out[j] = level if width > 0 else -math.inf
            continue
        if width < 5 * step:
            outer, inner = (width - 1) / 2, 0.5
            outer_weight, inner_weight = 1 / width, (width == 4) / 4
        else:
            outer, inner, outer_weight, inner_weight = gauss_rule(width, step)
        total = 1 - 2 * (outer_weight + inner_weight)
        for side in (-1.0, 1.0):
            total += outer_weight * math.exp(_value(pieces, row, middle + side * outer) - level)
            total += inner_weight * math.exp(_value(pieces, row, middle + side * inner) - level)
        out[j] = level + math.log(total * width)


@dataclass(frozen=True, eq=False)
class Table:
    """The mass on [starts[0], starts[-1]), scaled to a total of 1. Arguments are flat arrays."""

    cells: Cells

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        """The unscaled log-mass below each cell's start, and from it upwards."""
        starts, owners, pieces, step = self.cells
        masses = np.empty(owners.size)
        _log_sums(pieces, owners, starts[:-1], starts[1:], step, masses)
        below = np.logaddexp.accumulate(np.append(-np.inf, masses))
        return below, np.logaddexp.accumulate(np.append(masses, -np.inf)[::-1])[::-1]

    @property
    def log_total(self) -> float:
        """The log of the total before scaling."""
        return float(self._sums[0][-1])

    def _locate(self, x: Floats) -> tuple[Floats, Ints]:
        starts = self.cells.starts
        x = np.clip(x, starts[0], starts[-1])
        return x, np.minimum(np.searchsorted(starts, x, "right"), starts.size - 1) - 1

    def log_mass(self, x: Floats) -> Floats:
        """The log-mass at ``x``: −inf where the table has none."""
        starts, owners, pieces, _ = self.cells
        clipped, cell = self._locate(x)
        out = np.empty(x.size)
        _log_values(pieces, owners[cell], clipped, out)
        return np.where((x < starts[0]) | (x >= starts[-1]), -np.inf, out - self.log_total)

    def log_tail(self, x: Floats, upper: bool) -> Floats:
        """The log-mass below ``x``, or if ``upper`` from ``x`` upwards."""
        starts, owners, pieces, step = self.cells
        below, above = self._sums
        x, cell = self._locate(x)
        # Sum the smaller tail, so that the larger one is right in its distance from 1.
        high = (below[cell] > above[cell]) | (x == starts[-1])
        out = np.empty(x.size)
        first, last = np.where(high, x, starts[cell]), np.where(high, starts[cell + 1], x)
        _log_sums(pieces, owners[cell], first, last, step, out)
        with np.errstate(divide="ignore", invalid="ignore"):
            out = np.logaddexp(out, np.where(high, above[cell + 1], below[cell]))
            out = np.minimum(out - self.log_total, 0.0)
            out = np.where(high == upper, out, np.log1p(-np.exp(out)))
        return np.where(np.isnan(x), np.nan, out)

    def enclose(self, p: Floats, upper: bool) -> tuple[Floats, Floats]:
        """The start and end of the cell where the tail's mass reaches ``p``."""
        below, above = self._sums
        with np.errstate(divide="ignore"):
            small = np.log(np.minimum(p, 1 - p)) + self.log_total
        end = np.where(
            (p > 0.5) != upper, np.searchsorted(-above, -small), np.searchsorted(below, small)
        )
        end = np.clip(end, 1, below.size - 1)
        return self.cells.starts[end - 1], self.cells.starts[end]

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Whole numbers: a cell by inversion, then a point of it by rejection."""
        starts, owners, pieces, _ = self.cells
        cell = np.searchsorted(np.exp(self._sums[0][1:-1] - self.log_total), rng.random(count))
        out = starts[cell]
        rows = np.flatnonzero(starts[cell + 1] - out > 1)

        def height(x: Floats) -> Floats:
            values = np.empty(x.size)
            _log_values(pieces, owners[cell], x, values)
            return values

        cell = cell[rows]
        # The log-mass changes by at most about 1 across a cell, so a mode tops its ends by under ½.
        bound = np.maximum(height(starts[cell]), height(starts[cell + 1] - 1)) + 0.5
        while rows.size:
            x = starts[cell] + np.floor((starts[cell + 1] - starts[cell]) * rng.random(rows.size))
            out[rows] = x
            again = height(x) < bound - rng.standard_exponential(rows.size)
            rows, cell, bound = rows[again], cell[again], bound[again]
        return out


def tabulate(
    log_mass: LogMass,
    first: float,
    last: float,
    centre: float,
    spread: float,
    step: float,
    peaks: Sequence[float] | Floats = (),
) -> Table:
    """The table of ``log_mass`` from ``first`` to ``last``, which may be infinite.

    Its peaks must lie at the ends, or within reach of the first cuts: those are ``peaks``,
    ``centre``, and 3, 9, 27, ... times ``spread`` either side of it.
    """
    ladder = centre + max(spread, 6 * step) * np.concatenate([-LADDER, [0], LADDER])
    ladder = np.append(ladder, peaks)
    cuts = np.append(np.round(ladder) if step else ladder, [first, last + step])
    cuts = np.unique(cuts[np.isfinite(cuts) & (first <= cuts) & (cuts <= last + step)])
    heights = log_mass(np.minimum(cuts, last))
    peak = np.max(heights)
    if not np.isfinite(peak):
        raise ValueError(f"the law cannot be tabulated: its log-mass reaches {peak}")
    kept = np.maximum(heights[:-1], heights[1:]) > peak - DEPTH
    centre, finer = np.clip(centre, first, last), [cuts]
    if step and heights[0] > peak - DEPTH:  # a count's log-mass is singular just past its ends
        finer.append(first + END_CUTS[first + 2 * END_CUTS < centre])
    if step and heights[-1] > peak - DEPTH and last < np.inf:
        finer.append(last + 1 - END_CUTS[last - 2 * END_CUTS > centre])
    edges = np.unique(np.concatenate(finer))
    kept = kept[np.searchsorted(cuts, edges[:-1], "right") - 1]
    return Table(_cut(_fit(log_mass, edges[:-1][kept], edges[1:][kept], peak, step), step))


def _fit(log_mass: LogMass, starts: Floats, ends: Floats, peak: float, step: float) -> Floats:
    """Rows of a piece's start, end, steepest slope and coefficients, in order."""
    done, before = [], np.zeros(starts.size)
    while starts.size:
        if starts.size > MAX_PIECES:
            raise ValueError("the law cannot be tabulated: its log-mass is not smooth")
        short = ends - starts <= SHORT * step
        if short.any():
            x = starts[short, None] + np.arange(SHORT)
            x = x[x < ends[short, None]]
            done.append(np.column_stack([x, x + 1, 0 * x, log_mass(x), np.zeros((x.size, DEGREE))]))
            starts, ends, before = starts[~short], ends[~short], before[~short]
        span = (ends - starts - step)[:, None]
        offsets = (span - DEGREE * step) * NODES
        x = starts[:, None] + (np.round(offsets) + np.arange(DEGREE + 1) if step else offsets)
        values = log_mass(x.ravel()).reshape(x.shape)
        tops = values.max(axis=1)
        peak = np.max(tops, initial=peak)
        if np.isnan(peak):
            raise ValueError("the law cannot be tabulated: its log-mass is NaN")
        with np.errstate(invalid="ignore"):
            t = np.clip(2 * (x - starts[:, None]) / span - 1, -1, 1)
            basis = np.cos(np.arccos(t)[:, :, None] * np.arange(DEGREE + 1))
            series = np.linalg.solve(basis, (values - tops[:, None])[:, :, None])[:, :, 0]
            series[:, 0] += tops
            error = np.abs(series[:, -3:]).max(axis=1)
            slopes = np.abs(np.diff(values) / np.diff(x)).max(axis=1)
            # Rounding noise stops both halves from improving; a singular end stops only one.
            stuck = (error > before / 4) & (error < NOISE) & (before > 0)
            stuck &= np.isin(ends, starts[stuck]) | np.isin(starts, ends[stuck])
            good = (error < TOLERANCE * (1 + (peak - tops) / 4)) | stuck
            good |= (step == 0) & (ends - starts < FINEST * np.abs(starts))
            good &= values.min(axis=1) > peak - 2 * DEPTH
        live = tops > peak - DEPTH
        done.append(np.column_stack([starts, ends, slopes, series])[live & good])
        starts, ends, error = (array[live & ~good] for array in (starts, ends, error))
        middles = np.floor((starts + ends) / 2) if step else (starts + ends) / 2
        starts, ends = np.append(starts, middles), np.append(middles, ends)
        before = np.tile(error, 2)
    rows = np.concatenate(done)
    return rows[np.argsort(rows[:, 0])]


def _cut(rows: Floats, step: float) -> Cells:
    """Cut the pieces into cells. A gap between two pieces becomes a piece without mass."""
    gaps = np.flatnonzero(rows[1:, 0] > rows[:-1, 1])
    empty = np.zeros((gaps.size, rows.shape[1]))
    empty[:, 0], empty[:, 1], empty[:, 3] = rows[gaps, 1], rows[gaps + 1, 0], -np.inf
    rows = np.insert(rows, gaps + 1, empty, axis=0)
    starts, ends, slopes = rows[:, :3].T
    widths = ends - starts
    counts = np.maximum(np.ceil(slopes * widths), 24)
    if step:  # between whole numbers, a polynomial fitted to so few of them is not to be trusted
        counts = np.where(widths <= 256, widths, np.minimum(counts, widths))
    counts = counts.astype(np.int64)
    owners = np.repeat(np.arange(counts.size), counts)
    offsets = (np.arange(owners.size) - (counts.cumsum() - counts)[owners]) * (widths / counts)[
        owners
    ]
    cells = starts[owners] + (np.floor(offsets) if step else offsets)
    scales = np.divide(2, widths - step, out=np.zeros(widths.size), where=widths > step)
    pieces = np.column_stack([starts + (widths - step) / 2, scales, rows[:, 3:]])
    return Cells(np.append(cells, ends[-1]), owners, pieces, float(step))
