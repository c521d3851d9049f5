"""The probabilities of intervals, and their slopes, from any family's density.

The density is integrated over a grid that is even in v, where z = centre + width·sinh(sinh v). The
log-odds L = log(cdf/sf) is smooth in v for heavy and light tails alike, and is interpolated by
cubics that match its slope. That is good to about 1e-7 of the smaller tail, or 1e-4 of a normal
tail of 1e-15. An interval has the probability σ(L₂)·σ(−L₁)·(1 − exp(L₁ − L₂)), with σ logistic.
"""

import math
from functools import cache

import numpy as np

from lepage.inference.rows import (
    D_STRETCH,
    NOTHING,
    PRECISION,
    Noise,
    exact_noise,
)
from lepage.noise.family import (
    BLOCK,
    D_SHAPE,
    D_X,
    FRAME_ROWS,
    GRID_CENTRE,
    GRID_LOG_WIDTH,
    MAX_SHAPES,
    ROWS,
    VALUE,
    Family,
    X,
)
from lepage.numerics.compile import inline, kernel, subroutine
from lepage.numerics.pointers import address_of, call_address
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp, log_finite

NODES = BLOCK // 2  # with the points midway between them, they fill a block
REACH = 4.2  # of v, which is 1e14 widths; past it the tails are taken as exact powers
STEP = 2 * REACH / (NODES - 1)
TABLE_SIZE = 2 + 2 * NODES * (1 + MAX_SHAPES)
"""The grid's centre and 1/width; L and its slope in the node's number; then those by shape."""
FLOOR = -700.0  # of the log-density, so that its exponential is a float
TRUSTED = -600.0  # log-probabilities below this have felt the floor
NARROW = 1e-6  # a change of L below this is lost in its rounding

_V = np.linspace(-REACH, REACH, 2 * NODES - 1)
_POINTS = np.sinh(np.sinh(_V))
_LOG_STRETCH = np.log(STEP * np.cosh(np.sinh(_V)) * np.cosh(_V))


@inline
def _exponential(log_a: float, log_b: float, a: float, b: float) -> float:
    """The mean of an exponential that runs from a to b."""
    gap = log_a - log_b
    return (a + b) / 2 * (1 - gap * gap / 12) if abs(gap) < 2e-3 else (a - b) / gap


@kernel
def tabulate(noise: Noise, shapes: Floats, state: Floats, slopes: bool, table: Floats) -> float:
    """Fill the table for these shapes. NaN asks the family for a table of its own."""
    frame, size = np.zeros((FRAME_ROWS, 1 + MAX_SHAPES)), len(_POINTS)
    call_address(noise.frame, 0.0, (shapes, frame))
    centre, log_width = frame[GRID_CENTRE, 0], frame[GRID_LOG_WIDTH, 0]
    rows, width = np.empty((ROWS + 5, BLOCK)), math.exp(log_width)
    table[0], table[1] = centre, 1 / width
    for i in range(size):
        rows[X, i] = centre + width * _POINTS[i]
    arguments = shapes, state, noise.starts, noise.pool, rows, size, slopes
    if math.isnan(call_address(noise.block, 0.0, arguments)):
        return math.nan
    logs, density, change = rows[VALUE], rows[X], rows[ROWS]
    mass, d_mass = rows[ROWS + 1], rows[ROWS + 2]
    tails, d_tails = rows[ROWS + 3], rows[ROWS + 4]  # below each node, then above each
    for i in range(size):
        here = logs[i] + log_width + _LOG_STRETCH[i]
        logs[i] = here if here > FLOOR else FLOOR
        density[i] = exp(logs[i])
    # Richardson's extrapolation of a rule that is exact for exponentials, however steep.
    for j in range(NODES - 1):
        a, m, b = 2 * j, 2 * j + 1, 2 * j + 2
        whole = _exponential(logs[a], logs[b], density[a], density[b])
        left = _exponential(logs[a], logs[m], density[a], density[m])
        right = _exponential(logs[m], logs[b], density[m], density[b])
        mass[j] = max((2 * (left + right) - whole) / 3, left / 4)
    # Past the ends, the density in sinh v falls exponentially.
    spacing, last = (math.sinh(REACH) - math.sinh(REACH - STEP / 2)) / math.cosh(REACH), size - 1
    tilt = math.log(math.cosh(REACH) / math.cosh(REACH - STEP / 2))
    falls = max(logs[1] - logs[0] + tilt, 1e-3), max(logs[last - 1] - logs[last] + tilt, 1e-3)
    tails[0] = density[0] / STEP * spacing / falls[0]
    tails[2 * NODES - 1] = density[last] / STEP * spacing / falls[1]
    for j in range(1, NODES):
        tails[j] = tails[j - 1] + mass[j - 1]
        tails[2 * NODES - 1 - j] = tails[2 * NODES - j] + mass[NODES - 1 - j]
    for j in range(NODES):
        change[j] = log_finite(tails[j]) - log_finite(tails[NODES + j])
        d_mass[j] = density[2 * j] / tails[j] + density[2 * j] / tails[NODES + j]
    for j in range(NODES):  # apart from the loop above, which then vectorises
        table[2 + 2 * j], table[3 + 2 * j] = change[j], d_mass[j]
    for k in range(noise.shapes if slopes else 0):
        score, out = rows[D_SHAPE + k], table[2 + 2 * NODES * (k + 1) :]
        for i in range(size):
            score[i] = score[i] if logs[i] > FLOOR and abs(score[i]) < math.inf else 0.0
            change[i] = density[i] * score[i]
        # A cell's mean score, by Simpson's rule. On the edge of a family, where a light tail is
        # about to turn heavy, the score is enormous but its product with the density is smooth.
        for j in range(NODES - 1):
            a, m, b = 2 * j, 2 * j + 1, 2 * j + 2
            share = mass[j] / (density[a] + 4 * density[m] + density[b])
            d_mass[j] = share * (change[a] + 4 * change[m] + change[b])
        d_tails[0] = tails[0] * (score[0] - (score[1] - score[0]) / falls[0])
        end = score[last] - (score[last - 1] - score[last]) / falls[1]
        d_tails[2 * NODES - 1] = tails[2 * NODES - 1] * end
        for j in range(1, NODES):
            d_tails[j] = d_tails[j - 1] + d_mass[j - 1]
            d_tails[2 * NODES - 1 - j] = d_tails[2 * NODES - j] + d_mass[NODES - 1 - j]
        for j in range(NODES):
            lower, upper = d_tails[j] / tails[j], d_tails[NODES + j] / tails[NODES + j]
            out[2 * j] = lower - upper
            out[2 * j + 1] = density[2 * j] / tails[j] * (score[2 * j] - lower)
            out[2 * j + 1] += density[2 * j] / tails[NODES + j] * (score[2 * j] - upper)
    return 0.0


@inline
def grid_place(centre: float, narrowness: float, z: float) -> tuple[float, float]:
    """The number of the node at z, with its fraction, and the slope of that in z."""
    x = (z - centre) * narrowness
    size = min(abs(x), 1e150)
    outer = math.sqrt(1 + size * size)
    u = log_finite(size + outer)
    inner = math.sqrt(1 + u * u)
    # Past the grid, L goes on in a straight line in u, as under a power tail.
    beyond = u > math.sinh(REACH)
    v = REACH + (u - math.sinh(REACH)) / math.cosh(REACH) if beyond else log_finite(u + inner)
    speed = narrowness / (STEP * outer * (math.cosh(REACH) if beyond else inner))
    return (math.copysign(v, x) + REACH) / STEP, speed


@inline
def interpolate(table: Floats, layer: int, place: float) -> tuple[float, float]:
    """L, or in a later ``layer`` its slope in a shape, and the slope of that in the place."""
    inside = min(place, NODES - 1.0) if place > 0 else 0.0
    node = min(int(inside), NODES - 2)
    t, at = inside - node, np.uint64(2 + 2 * (NODES * layer + node))
    start, slope, rise = table[at], table[at + np.uint64(1)], table[at + np.uint64(2)] - table[at]
    cubic = slope + table[at + np.uint64(3)] - 2 * rise
    square = rise - slope - cubic
    here = slope + t * (2 * square + 3 * t * cubic)
    return start + t * (slope + t * (square + t * cubic)) + here * (place - inside), here


@subroutine
def _end(table: Floats, z: Floats, out: Floats, count: int) -> None:
    """Fill the rows of ``out`` with the place of each z, L there and its slope in z."""
    place, odds, speed, centre, narrowness = out[0], out[1], out[2], table[0], table[1]
    for n in range(count):
        place[n], speed[n] = grid_place(centre, narrowness, z[n])
    for n in range(count):
        odds[n], slope = z[n], 0.0
        if abs(z[n]) < math.inf:
            odds[n], slope = interpolate(table, 0, place[n])
        speed[n] *= slope


@kernel
def _intervals(
    noise: Noise,
    shapes: Floats,
    state: Floats,
    fresh: bool,
    below: Floats,
    above: Floats,
    rows: Floats,
    size: int,
    slopes: bool,
) -> float:
    """In a block that ``observe`` has filled, replace the densities of the inexact rows."""
    table = state[len(state) - TABLE_SIZE :]
    if fresh and math.isnan(tabulate(noise, shapes, state, slopes, table)):
        return math.nan
    work, which, count = np.empty((11, size)), np.empty(size, np.uint64), 0
    low, high, first, last = work[0], work[1], work[2:5], work[5:8]
    value, pull_low, pull_high = work[8], work[9], work[10]
    for i in range(size):
        which[count] = i
        low[count] = rows[X, i] - below[i] * rows[PRECISION, i]
        high[count] = rows[X, i] + above[i] * rows[PRECISION, i]
        count += below[i] + above[i] > 0
    _end(table, low, first, count)
    _end(table, high, last, count)
    start, end = first[1], last[1]
    for n in range(count):
        pull_low[n], pull_high[n] = exp(start[n]), exp(-end[n])
    for n in range(count):
        share = 1 - pull_low[n] * pull_high[n]
        here = log_finite(share / ((1 + pull_low[n]) * (1 + pull_high[n])))
        value[n] = here if share > NARROW else -math.inf
    for n in range(count if slopes else 0):
        inverse = 1 / (1 - pull_low[n] * pull_high[n])
        pull_low[n], pull_high[n] = (
            1 / (1 + pull_low[n]) - inverse,
            inverse - 1 / (1 + pull_high[n]),
        )
    for n in range(count):
        i = which[n]
        if not value[n] > TRUSTED:  # the density serves; its logarithm is then nearly the tail's
            width = below[i] + above[i]
            rows[VALUE, i] += math.log(width if width < math.inf else 1 / rows[PRECISION, i])
            rows[D_STRETCH, i] += 0.0 if width < math.inf else 1.0
            continue
        rows[VALUE, i] = value[n]
        if slopes:
            rows[D_X, i] = rows[D_STRETCH, i] = 0.0
            for k in range(noise.shapes):
                rows[D_SHAPE + k, i] = 0.0
            for side in range(2):
                z, pull, at = work[side, n], work[9 + side, n], 2 + 3 * side
                if abs(z) < math.inf:
                    rows[D_X, i] += pull * work[at + 2, n]
                    rows[D_STRETCH, i] -= pull * work[at + 2, n] * z
                    for k in range(noise.shapes):
                        rows[D_SHAPE + k, i] += pull * interpolate(table, k + 1, work[at, n])[0]
    return 0.0


@cache
def _address() -> int:
    noise, table = Noise(0, 0, 0, 0, 0, 0, Family.starts, NOTHING), np.empty((0, 0))
    return address_of(_intervals, noise, NOTHING, NOTHING, False, NOTHING, NOTHING, table, 0, False)


def compiled_noise(family: Family, intervals: bool) -> Noise:
    """The family as compiled code takes it, for rows of which some may be ``intervals``."""
    noise = exact_noise(family)
    if not intervals:
        return noise
    return noise._replace(intervals=_address(), state_size=noise.state_size + TABLE_SIZE)
