"""Piecewise polynomials on the line, whose piece is read from the bits of a float.

Each octave of offset + |z| starts as four pieces on each side of 0. A piece is halved until it fits
its function, and left as a hole if it never does. Callers evaluate the holes directly.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import polynomial, to_bits

_TERMS = 12
_SLOT_BITS = 7  # the narrowest piece is this many halvings of an octave
_SLOTS = 2**_SLOT_BITS
_FIRST_WIDTH = _SLOTS // 4
# Two more nodes than terms: the two coefficients that are dropped measure the error.
_NODES = chebyshev.chebpts2(_TERMS + 2)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _TERMS + 1)).T
_TO_POWERS = np.array(
    [np.pad(chebyshev.cheb2poly([0] * n + [1]), (0, _TERMS - 1 - n)) for n in range(_TERMS)]
)
_NODES_PER_OCTAVE = len(_NODES) * _SLOTS // _FIRST_WIDTH

Tolerance = Callable[[Floats, Floats, Floats], Floats]
"""The error allowed on each piece, given its middle, its least |value| and its mean |slope|."""


class Span(NamedTuple):
    """The range of a table: a power of two, and the octaves of offset + |z| on each side."""

    offset: float
    above: int
    below: int

    @property
    def cost(self) -> int:
        """The least number of evaluations that the table takes."""
        return (self.above + self.below) * _NODES_PER_OCTAVE


def span_of(sample: Floats, finest: float, margin: int) -> Span:
    """The range for points like these: ``margin`` octaves wider, and no finer than ``finest``.

    It is rounded, so that similar samples share a table.
    """
    sample = sample[np.abs(sample) < 2.0**1000]
    nearest = np.min(np.abs(sample), where=sample != 0, initial=1.0)
    low = max(math.frexp(finest)[1] - 1, (math.frexp(nearest)[1] - margin) // 4 * 4, -1000)
    octaves = []
    for reach in (sample.max(initial=0.0), -sample.min(initial=0.0)):
        high = min((math.frexp(reach)[1] + margin + 1) // 2 * 2, 1020)
        octaves.append(max(high - low, 1) if reach > 0 else 0)
    return Span(2.0**low, *octaves)


@kernel
def _look_up(
    slots: NDArray[np.int32], pieces: Floats, offset: float, centre: float, x: Floats
) -> Ints:
    places, last = np.empty(len(x), np.int64), len(slots) // 2 - 1
    for i in range(len(x)):  # apart from the loop below, this one vectorises
        z = x[i] - centre
        slot = (to_bits(abs(z) + offset) - to_bits(offset)) >> (52 - _SLOT_BITS)
        places[i] = 2 * min(slot, last) + (z < 0)
    holes = 0
    for i in range(len(x)):
        row = np.uint32(slots[np.uint64(places[i])])
        if row == 0:
            places[holes] = i
            holes += 1
            continue
        t = (x[i] - centre - pieces[row, 0]) * pieces[row, 1]
        x[i] = polynomial(pieces, row * pieces.shape[1] + 2, t)
    return places[:holes]


class Piecewise:
    """A table of ``function``, which takes and returns flat arrays. It never changes once built."""

    @np.errstate(invalid="ignore", over="ignore")
    def __init__(self, function: Callable[[Floats], Floats], span: Span, tolerance: Tolerance):
        starts = [np.arange(0, n * _SLOTS, _FIRST_WIDTH) for n in (span.above, span.below)]
        start, side = np.concatenate(starts), np.repeat([0, 1], list(map(len, starts)))
        slots = np.zeros((max(span.above, span.below) * _SLOTS + 1, 2), np.int32)
        pieces = [np.full((1, _TERMS + 2), np.nan)]  # row 0 is every hole
        self._offset, width = span.offset, _FIRST_WIDTH
        while width and len(start):
            bits = to_bits(span.offset) + (np.array([start, start + width]) << (52 - _SLOT_BITS))
            near, far = (bits.view(np.float64) - span.offset) * (1 - 2 * side)
            middle, half = (near + far) / 2, np.abs(far - near) / 2
            values = function((middle[:, None] + half[:, None] * _NODES).ravel())
            values = values.reshape(len(start), -1)
            level = values[:, :1]
            series = np.where(values == level, 0.0, values - level) @ _TO_SERIES
            allowed = tolerance(middle, np.abs(values).min(axis=1), np.abs(series[:, 1]) / half)
            error = np.abs(series[:, _TERMS:]).sum(axis=1)
            good = (error <= allowed) & np.isfinite(error)
            rows = np.column_stack([middle, 1 / half, series[:, :_TERMS] @ _TO_POWERS])
            rows[:, 2] += level[:, 0]
            numbers = sum(map(len, pieces)) + np.arange(good.sum())
            slots[start[good, None] + np.arange(width), side[good, None]] = numbers[:, None]
            pieces.append(rows[good])
            again = ~good & np.isfinite(values).any(axis=1)
            width //= 2
            start, side = np.append(start[again], start[again] + width), np.tile(side[again], 2)
        self._slots, self._pieces = slots.ravel(), np.concatenate(pieces)

    def look_up(self, x: Floats, centre: float) -> Ints:
        """Replace each x by the value at x − centre. Return the places of those left in holes."""
        return _look_up(self._slots, self._pieces, self._offset, centre, x)
