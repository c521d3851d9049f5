"""The S0 log-density and its derivatives from tiles, for compiled likelihoods.

A tile's series, summed at one (α, β), is a table in x. ``open_tile`` finds the weights of that sum.
``log_densities`` sums the pieces as far out as its points reach, and reads blocks of points from
the table, in passes that vectorise wherever they can.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import allocating_subroutine, lean_subroutine, subroutine
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import log_finite, polynomial, to_bits
from lepage.stable.tiles import (
    ALPHA_EDGES,
    CELL_BITS,
    CELLS,
    CENTRED_BELOW,
    DEGREES,
    FIRST_TILE,
    HEAD,
    INTEGRAL,
    MAX_PIECES,
    ORDER,
    PEAK_WIDTHS,
    SERIES,
    SLOPES,
    STRIPS,
    WANTED,
    WIDTH,
)

BLOCK = 512  # most points in one call; the rows below then stay in the first-level cache
X, VALUE, D_X, D_ALPHA, D_BETA, _S, ROWS = range(7)
"""Rows of a block: the points, the log-density and its three derivatives, and scratch."""

_TABLE = MAX_PIECES * WIDTH
_TERMS = len(DEGREES) + 3  # a record's are padded to a multiple of four
_WEIGHTS = 4 * _TABLE + 4 * ORDER
_OPENED, _SUMMED, TABLE_SIZE = (_WEIGHTS + 3 * _TERMS + k for k in range(3))
"""Floats for the tables of values and of derivatives in α, β and s, the Chebyshev basis, the terms'
weights for the first three tables, how many tables have weights, and how many pieces are summed.
"""


class Tile(NamedTuple):
    """An opened tile. Its coordinate is y = sign·x + shift."""

    start: int  # of its record; negative if it has to be supplied first
    alpha: float
    beta: float
    sign: float
    width: float
    shift: float
    shift_d_alpha: float
    shift_d_beta: float
    strictness: float  # the tiles' tolerance over the error that the reader accepts


@subroutine
def _chebyshev(u: float, factor: float, out: Floats) -> None:
    """The polynomials at u, then their derivatives times ``factor``."""
    out[0], out[1], out[ORDER], out[ORDER + 1] = 1.0, u, 0.0, factor
    for k in range(2, ORDER):
        out[k] = 2 * u * out[k - 1] - out[k - 2]
        out[ORDER + k] = 2 * (u * out[ORDER + k - 1] + factor * out[k - 1]) - out[ORDER + k - 2]


@lean_subroutine
def open_tile(
    starts: Ints, pool: Floats, alpha: float, beta: float, slopes: bool, table: Floats
) -> Tile:
    """Prepare ``table`` for this (α, β), or ask for the tile."""
    band = 0
    while band < len(STRIPS) - 1 and alpha >= ALPHA_EDGES[band + 1]:
        band += 1
    sign, position = math.copysign(1.0, beta), abs(beta) * STRIPS[band]
    strip = min(int(position), STRIPS[band] - 1)
    start = starts[FIRST_TILE[band] + strip]
    tan = math.tan(math.pi / 2 * alpha) if ALPHA_EDGES[band] < CENTRED_BELOW else 0.0
    turn = abs(beta) * math.pi / 2 * (1 + tan * tan) if tan else 0.0
    width, shift = PEAK_WIDTHS[band], abs(beta) * tan
    tile = Tile(start, alpha, beta, sign, width, shift, turn, sign * tan, 1.0)
    if start < 0:
        starts[FIRST_TILE[band] + strip] = WANTED
        return tile

    basis = table[4 * _TABLE :]
    stretch = 2 / (ALPHA_EDGES[band + 1] - ALPHA_EDGES[band])
    _chebyshev((alpha - ALPHA_EDGES[band]) * stretch - 1, stretch, basis)
    _chebyshev(2 * (position - strip) - 1, 2 * sign * STRIPS[band], basis[2 * ORDER :])
    table[_OPENED], table[_SUMMED] = 3 if slopes else 1, 0.0
    for which in range(int(table[_OPENED])):
        in_alpha, in_beta = ORDER * (which == 1), ORDER * (2 + (which == 2))
        for t in range(int(pool[start + HEAD])):
            term = min(t, len(DEGREES) - 1)
            weight = basis[in_alpha + DEGREES[term, 0]] * basis[in_beta + DEGREES[term, 1]]
            table[_WEIGHTS + which * _TERMS + t] = weight
    return tile


@lean_subroutine
def _sum_pieces(record: Floats, table: Floats, end: int) -> None:
    """Extend the tables to this many pieces."""
    stride, begin = int(record[HEAD + 1]) * WIDTH, int(table[_SUMMED]) * WIDTH
    size, tables, table[_SUMMED] = end * WIDTH - begin, int(table[_OPENED]), end
    for t in range(0, int(record[HEAD]), 4):  # these stay in the first-level cache for all tables
        a = record[SERIES + t * stride + begin :]
        b, c, d = a[stride:], a[2 * stride :], a[3 * stride :]
        for which in range(tables):
            at, out = _WEIGHTS + which * _TERMS + t, table[which * _TABLE + begin :]
            wa, wb, wc, wd = table[at], table[at + 1], table[at + 2], table[at + 3]
            for k in range(size):
                out[k] = (out[k] if t else 0.0) + wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k]
    for first in range(begin, begin + size if tables > 1 else 0, WIDTH):
        for k in range(1, WIDTH + 1):
            table[3 * _TABLE + first + k - 1] = k * table[first + k] if k < WIDTH else 0.0


@lean_subroutine
def log_densities(
    tile: Tile, starts: Ints, pool: Floats, table: Floats, rows: Floats, size: int, slopes: bool
) -> bool:
    """From the first ``size`` points of row X, fill row VALUE, and the derivatives if asked.

    False means that something has to be supplied first.
    """
    x, value, s = rows[X], rows[VALUE], rows[_S]
    d_x, d_alpha, d_beta = rows[D_X], rows[D_ALPHA], rows[D_BETA]
    piece_of, limits = (
        pool[tile.start : tile.start + HEAD].view(np.uint8),
        pool[tile.start + HEAD + 2 :],
    )
    cells, narrowness, power = value.view(np.uint64), 1 / tile.width, 1 + tile.alpha
    furthest = np.uint64(0)
    for i in range(size):
        y = tile.sign * x[i] + tile.shift
        s[i] = here = log_finite(1 + abs(y) * narrowness)
        cell = (np.uint64(to_bits(1 + here)) >> np.uint64(52 - CELL_BITS)) - np.uint64(
            1023 << CELL_BITS
        )
        cell = cell if cell < CELLS else np.uint64(CELLS)
        cells[i] = cell + np.uint64(CELLS + 1 if y < 0 else 0)
        furthest = cell if cell > furthest else furthest
    last = max(piece_of[furthest], piece_of[furthest + np.uint64(CELLS + 1)])
    if last >= table[_SUMMED]:  # an even number of pieces fills whole cache lines
        _sum_pieces(pool[tile.start :], table, int(last) // 2 * 2 + 2)
    for i in range(size if slopes else 0):
        piece = np.uint64(piece_of[cells[i]])
        first, t = np.int64(piece) * WIDTH, s[i] - limits[piece + piece]
        d_alpha[i] = polynomial(table, first + _TABLE, t)
        d_beta[i] = polynomial(table, first + 2 * _TABLE, t)
        d_x[i] = polynomial(table, first + 3 * _TABLE, t)
    doubtful = 0
    for i in range(size):
        piece = np.uint64(piece_of[cells[i]])
        value[i] = p = polynomial(table, np.int64(piece) * WIDTH, s[i] - limits[piece + piece])
        if not p > tile.strictness * limits[piece + piece + np.uint64(1)]:
            s[i] = math.nan  # which marks the point
            doubtful += 1
    for i in range(size if slopes else 0):
        y, inverse = tile.sign * x[i] + tile.shift, 1 / value[i]
        d_y = (d_x[i] * inverse - power) / (y - tile.width if y < 0 else y + tile.width)
        d_x[i] = tile.sign * d_y
        d_alpha[i] = d_alpha[i] * inverse - s[i] + d_y * tile.shift_d_alpha
        d_beta[i] = d_beta[i] * inverse + d_y * tile.shift_d_beta
    for i in range(size):
        value[i] = log_finite(value[i]) - power * s[i]
    return doubtful == 0 or _integrate(tile, starts, rows, size, slopes)


@allocating_subroutine
def _integrate(tile: Tile, starts: Ints, rows: Floats, size: int, slopes: bool) -> bool:
    """Take the marked points from the direct integral, or ask for it."""
    address, scratch = starts[SLOPES if slopes else INTEGRAL], rows[_S]
    if address < 0:
        starts[SLOPES if slopes else INTEGRAL] = WANTED
        return False
    count = 0
    for i in range(size):
        if math.isnan(rows[VALUE, i]):
            scratch[count] = rows[X, i]
            count += 1
    arguments = tile.alpha, tile.beta, scratch[:count], False
    if slopes:
        exact = call_address(address, rows, arguments).reshape(-1)
    else:
        exact = call_address(address, scratch, arguments)
    place = 0
    for i in range(size):
        if math.isnan(rows[VALUE, i]):
            for row in range(4 if slopes else 1):
                rows[VALUE + row, i] = exact[row * count + place]
            place += 1
    return True
