"""The log-density and its derivatives at an array of points, from the tile of one (α, β).

A tile's rows cost two logarithms and four polynomials at each point. For many points it is quicker
to fit the four rows themselves first, on pieces that are read from the bits of width + |y|, and
to evaluate them together in the lanes of one vector. Points that no piece serves go to the tile.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import chebyshev, polynomial

from lepage.numerics.compile import subroutine
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import from_bits, to_bits
from lepage.stable.contour import tan_half_pi
from lepage.stable.tiled import BLOCK, ROWS, TABLE_SIZE, VALUE, Tile, X, log_densities, open_tile
from lepage.stable.tiles import ABSENT, LINE

REFIT_FROM = 800  # points; the fit costs about as much as reading that many from the tile
_STRETCH = 128  # points that are searched together for those that no piece served
_TERMS, _PIECE_BITS = 8, 2  # a piece is a quarter of an octave
_PIECES = 4 << _PIECE_BITS  # on each side; they reach 15 widths of the peak
_SHIFT, _SIZE = 52 - _PIECE_BITS, 4 * _TERMS
# One more node than terms: the coefficient that is dropped measures the error.
_NODES = chebyshev.chebpts1(_TERMS + 1)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _TERMS))
_KEPT = chebyshev.chebvander(_NODES, _TERMS - 1) @ _TO_SERIES[:-1]
_FIT = np.vstack(
    [np.linalg.pinv(polynomial.polyvander(_NODES, _TERMS - 1)) @ _KEPT, _TO_SERIES[-1]]
)


@intrinsic
def _four_polynomials(typing: Any, table: Any, first: Any, t: Any) -> Any:
    """Σ table[first + 4k + row]·tᵏ for the four rows at once."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index, four = ir.IntType(32), ir.VectorType(ir.DoubleType(), 4)
        data = context.make_array(table)(context, builder, values[0]).data
        start = builder.bitcast(builder.gep(data, [values[1]]), four.as_pointer())
        terms = [builder.load(builder.gep(start, [index(k)]), align=8) for k in range(_TERMS)]
        power = builder.insert_element(four(None), values[2], index(0))
        power = builder.shuffle_vector(power, power, ir.VectorType(index, 4)([0] * 4))
        while len(terms) > 1:  # Estrin's scheme, whose steps do not wait for each other
            pairs = zip(terms[::2], terms[1::2], strict=True)
            terms = [builder.fadd(builder.fmul(high, power), low) for low, high in pairs]
            power = builder.fmul(power, power)
        rows = [builder.extract_element(terms[0], index(row)) for row in range(4)]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(types.float64, 4)(table, first, types.float64), generate


@subroutine
def _refit(
    tile: Tile, starts: Ints, pool: Floats, table: Floats, rows: Floats, tolerance: float
) -> Floats:
    """The coefficients by piece, power and row. A piece that misses the tolerance has NaN."""
    count = 2 * _PIECES
    for j in range(_TERMS + 1):
        for piece in range(count):
            bits = to_bits(1.0) + ((piece >> 1) << _SHIFT)
            low, high = from_bits(bits), from_bits(bits + (1 << _SHIFT))
            y = tile.width * ((low + high + (high - low) * _NODES[j]) / 2 - 1)
            rows[X, j * count + piece] = tile.sign * ((-y if piece & 1 else y) - tile.shift)
    # Without the direct integral, the nodes in a light tail come back as NaN.
    log_densities(tile, np.full(len(starts), ABSENT), pool, table, rows, (_TERMS + 1) * count, True)
    pieces, term = np.empty((count + 2) * _SIZE), np.empty(count)
    pieces[count * _SIZE :] = math.nan
    for row in range(4):
        for k in range(_TERMS + 1):
            for piece in range(count):
                total = 0.0
                for j in range(_TERMS + 1):
                    total += _FIT[k, j] * rows[VALUE + row, j * count + piece]
                term[piece] = total
            for piece in range(count):
                if k < _TERMS:
                    pieces[piece * _SIZE + 4 * k + row] = term[piece]
                elif not abs(term[piece]) < (10 * tolerance if row else tolerance):
                    pieces[piece * _SIZE] = math.nan  # a tile's derivatives have a digit less too
    return pieces


@subroutine
def _read_pieces(tile: Tile, pieces: Floats, origin: float, x: Any, out: Any, rows: Floats) -> None:
    places, t, narrowness = rows[X].view(np.int64), rows[VALUE], 1 / tile.width
    for first in range(0, len(x), BLOCK):
        size, points = min(BLOCK, len(x) - first), x[first:]
        for i in range(size):  # apart from the loop below, this one vectorises
            y = tile.sign * (points[i] - origin) + tile.shift
            bits = to_bits(1 + abs(y) * narrowness)
            piece = min(((bits - to_bits(1.0)) >> _SHIFT) & (2**62 - 1), _PIECES)
            places[i] = (2 * piece + (y < 0)) * _SIZE
            t[i] = 2 * from_bits(to_bits(1.0) | ((bits << _PIECE_BITS) & (2**52 - 1))) - 3
        value, d_x, d_alpha, d_beta = out[0, first:], out[1, first:], out[2, first:], out[3, first:]
        for i in range(size):
            value[i], d_x[i], d_alpha[i], d_beta[i] = _four_polynomials(pieces, places[i], t[i])


@subroutine
def read_tile(
    starts: Ints,
    pool: Floats,
    alpha: float,
    beta: float,
    s1: bool,
    x: Any,
    out: Any,
    tolerance: float,
) -> bool:
    """Fill the one or four rows of ``out``. The arrays may be of either precision.

    ``tolerance`` is the error that may be added to the tile's own. False means that something has
    to be supplied first.
    """
    room, slopes = np.empty(ROWS * BLOCK + TABLE_SIZE + LINE), len(out) > 1
    room = room[-np.int64(room.ctypes.data) // 8 % LINE :]
    rows, table = room[: ROWS * BLOCK].reshape(ROWS, BLOCK), room[ROWS * BLOCK :]
    tile = open_tile(starts, pool, alpha, beta, slopes, table)
    if tile.start < 0:
        return False
    tan = tan_half_pi(alpha) if s1 and alpha != 1 else 0.0
    refitted, value = slopes and len(x) >= REFIT_FROM, out[0]
    if refitted:
        pieces = _refit(tile, starts, pool, table, rows, tolerance)
        _read_pieces(tile, pieces, beta * tan, x, out, rows)
    places, first = np.empty(BLOCK, np.uint64), 0
    while first < len(x):
        size = 0
        while size <= BLOCK - _STRETCH and first < len(x):
            stretch, left = value[first : first + _STRETCH], 0 if refitted else 1
            for i in range(len(stretch)):  # this test vectorises, and seldom finds a point
                left += math.isnan(stretch[i])
            for i in range(len(stretch) if left else 0):
                if not refitted or math.isnan(stretch[i]):
                    places[size], rows[X, size] = first + i, x[first + i] - beta * tan
                    size += 1
            first += _STRETCH
        if not log_densities(tile, starts, pool, table, rows, size, slopes):
            return False
        for row in range(len(out)):
            source, target = rows[VALUE + row], out[row]
            for j in range(size):
                target[places[j]] = source[j]
    if s1 and slopes:  # as ``forms.shift_slopes``
        turn = math.nan if alpha == 1 and beta != 0 else beta * math.pi / 2 * (1 + tan * tan)
        d_x, d_alpha, d_beta = out[1], out[2], out[3]
        for j in range(len(x)):
            d_alpha[j] -= d_x[j] * turn
            d_beta[j] -= d_x[j] * tan
    return True
