"""Quadrature nodes for Zolotarev's integral, on the path of steepest descent.

With ζ = −β tan(πα/2) and y = x − ζ > 0, the density is α/(π |α−1| y) ∫ g exp(−g) dθ, where
log g = s(x) + u(θ) and u rises along the path. Points below ζ use the mirrored law.

*Geometry.* The three sines in u are the sides of a triangle whose angles are linear in θ. Each
angle and each supplement is a sum of positive terms, so no digits are lost at either end, near
α = 1, α = 2 or β = ±1. α = 1 itself is α − 1 = 1e-30, which no float can tell from it in S0.

*Nodes.* Let t be the logit of the position on the path. The trapezoid rule in v = u + 2t follows
both the peak of g exp(−g) and the ends of the path, and one grid serves every x. Newton's method
finds t at each v, and u is then taken as v − 2t: the rounding error of u, which 1/(α−1)
amplifies, only moves a node a little along a smooth weight. Where u is steep, points would share
no nodes, but the weight is then nearly polynomial in u, and a short rule in log g takes over.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import inline, subroutine
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import exp, log, sin

MIN_ALPHA = 0.02  # below it, the law's features lie closer to ζ than floats resolve on the path
STEP = 0.25  # in v; the error is about exp(−π²/STEP)
STRETCH = 2.0  # of t in v: a light tail's integrand is exp(−exp(2t))
DEPTH = 35.0  # the integrand is followed until it has fallen by exp(−DEPTH)
MARGIN = 17  # nodes past the end of each window, for sums of the weights beyond it
STEEP = 48.0  # du/dt from which the weight's singularities are too far off to matter
MAX_FLOOR = 1e10  # of g in a light tail; past it Laplace's approximation is exact, by scaling
BLOCK = 8  # nodes are made in whole vectors
_COARSE = 0.25  # step in t of the table from which two Newton steps reach full precision
_PROBES = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 320, 512.0])

LOGIT, LEVEL, SLOPE, LOW, HIGH, D_LEVEL, D_ANGLE = range(7)
"""Rows of a node table: t, u, du/dt, the distances to both ends, and the weights du and dθ."""
_GRID, _BOUND = 3, 4  # the coarse table has v and u + min(t, 0) in place of the distances


class Side(NamedTuple):
    """The constants of the path for the points above ζ."""

    alpha: float
    bend: float  # α − 1
    shift: float  # −ζ
    secant: float  # √(1 + ζ²)
    length: float
    gap: float  # the triangle's third angle at the low end; 0 in a light tail
    least: float  # u at the low end; −∞ unless the tail is light


class Contour(NamedTuple):
    """Nodes for the points on one side of ζ. Point i has log g = offset[i] + nodes[LEVEL]."""

    side: Side
    nodes: Floats
    shared: int  # the nodes before this one are on the grid; the rest belong to steep points
    place: Ints  # of each point in x
    first: Ints
    last: Ints
    offset: Floats
    floor: Floats  # the least g, which is positive in a light tail
    distance: Floats  # y
    beyond: Floats  # log of the factor by which x was drawn in along a pure power tail
    excess: Floats  # log of the factor by which g was lowered to MAX_FLOOR


@inline
def bend_of(alpha: float) -> float:
    """α − 1, kept off 0."""
    return alpha - 1 + (alpha == 1) * 1e-30


@subroutine
def tan_half_pi(alpha: float) -> float:
    """tan(πα/2) from a reduced argument, exact at α = ½, 3/2 and 2, and finite at α = 1."""
    bend = bend_of(alpha)
    if abs(bend) == 0.5:
        return -2 * bend
    if abs(bend) < 0.5:
        return -1 / math.tan(math.pi / 2 * bend)
    return math.tan(math.pi / 2 * (alpha if alpha < 1 else alpha - 2))


@subroutine
def far_point(alpha: float) -> float:
    """The |x| from which a heavy tail is a pure power, or else the largest float."""
    return 1e20 ** (1 / min(alpha, 1.0)) if alpha > 0.065 else 1.7976931348623157e308


@subroutine
def make_side(alpha: float, beta: float) -> Side:
    """The path above ζ; for the one below, pass −β."""
    bend = bend_of(alpha)
    tan = tan_half_pi(alpha)
    rise, run = (1 + beta) * abs(tan), 1 - beta * tan * tan
    if bend < 0:
        length = math.atan2(rise, run) / alpha
        gap = math.atan2((1 - beta) * tan, 1 + beta * tan * tan) / alpha
    else:
        length, gap = math.atan2(rise, -run) / alpha, math.atan2(rise, run)
    secant = math.hypot(1.0, beta * tan)
    least = math.log(abs(bend) * secant) - alpha * math.log1p(bend) / bend
    return Side(alpha, bend, beta * tan, secant, length, gap, least if gap == 0 else -math.inf)


@inline
def angles(side: Side, low: float, high: float) -> tuple[float, float, float]:
    """The triangle's angles π/2 − θ, α(θ + θ₀) and the third, at these distances from the ends."""
    below = side.bend < 0
    a, b = (high if below else low), side.alpha * (low if below else high)
    return a, b, side.gap + abs(side.bend) * low


@inline
def sin_cos(angle: float, supplement: float) -> tuple[float, float]:
    """The sine and cosine of an angle in [0, π], given also π minus it."""
    return sin(angle if angle < supplement else supplement), sin(0.5 * (supplement - angle))


@subroutine
def _trace(side: Side, nodes: Floats) -> None:
    """Fill in u, du/dt and the distances to the ends, from t."""
    alpha, bend = side.alpha, side.bend
    for k in range(nodes.shape[1]):
        odds = exp(nodes[LOGIT, k])
        share = 1 / (1 + odds)
        high = side.length * share
        low = high * odds
        a, b, c = angles(side, low, high)
        p, cos_a = sin_cos(a, b + c)
        q, cos_b = sin_cos(b, a + c)
        r, cos_c = sin_cos(c, a + b)
        over_p, over_q = 1 / p, 1 / q
        change = r * (cos_a * over_p - r / (1 + cos_c))  # q/p − 1, from q = p cos c + r cos a
        near = (abs(change) < 0.5) & (c < 1)
        ratio = 1 + change if near else q * over_p
        lost = (change - (ratio - 1)) * p * over_q if near else 0.0
        nodes[LEVEL, k] = log(r * over_p * side.secant) - alpha / bend * (log(ratio) + lost)
        slope = (r * over_p * (1 / bend) + (alpha + 1) * cos_b) * over_q + bend * cos_c / r
        nodes[SLOPE, k] = math.copysign(1.0, bend) * slope * low * share
        nodes[LOW, k], nodes[HIGH, k] = low, high


@subroutine
def _coarse_table(side: Side, lowest: float, highest: float, depth: float) -> Floats:
    """An even grid in t, wide enough for offsets from ``lowest`` to ``highest``."""
    n = len(_PROBES)
    probes = np.empty((5, 2 * n))
    for j in range(n):
        probes[LOGIT, j], probes[LOGIT, n + j] = -_PROBES[j], _PROBES[j]
    _trace(side, probes)
    top = math.log(math.exp(side.least + lowest) + 600) - lowest
    bottom = math.log1p(math.exp(side.least + highest)) - highest
    left = right = 0
    while right < n - 1 and probes[LEVEL, n + right] < top:
        right += 1
    while left < n - 1 and probes[LEVEL, left] > bottom:
        left += 1
    bottom -= max(_PROBES[left], _PROBES[right]) + depth + math.log1p(STEEP)
    while left < n - 1 and probes[LEVEL, left] - _PROBES[left] > bottom:
        left += 1
    table = np.empty((5, int((_PROBES[left] + _PROBES[right] + 6) / _COARSE)))
    for j in range(table.shape[1]):
        table[LOGIT, j] = j * _COARSE - _PROBES[left] - 2
    _trace(side, table)
    for j in range(table.shape[1]):
        t, u = table[LOGIT, j], table[LEVEL, j]
        table[_GRID, j], table[_BOUND, j] = u + STRETCH * t, u + min(t, 0.0)
    return table


@inline
def _locate(row: Floats, value: float, j: int) -> tuple[int, float]:
    """The cell of a rising row that holds ``value``, found from cell j, and the way through it."""
    while j > 0 and row[j] > value:
        j -= 1
    while j < len(row) - 2 and row[j + 1] <= value:
        j += 1
    return j, (value - row[j]) / (row[j + 1] - row[j])


@inline
def _between(row: Floats, j: int, part: float) -> float:
    return row[j] + part * (row[j + 1] - row[j])


@subroutine
def _start_nodes(table: Floats, stretch: float, target: Floats, logit: Floats) -> None:
    """Guess t where u + stretch · t meets each target, by cubic interpolation."""
    row, j = table[_GRID] if stretch else table[LEVEL], table.shape[1] // 2
    for k in range(len(target)):
        j, part = _locate(row, target[k], j)
        rise, rest = row[j + 1] - row[j], 1 - part
        before = rise / (table[SLOPE, j] + stretch) - _COARSE
        after = rise / (table[SLOPE, j + 1] + stretch) - _COARSE
        logit[k] = table[LOGIT, j] + part * (_COARSE + rest * (rest * before - part * after))


@subroutine
def _lay_nodes(
    side: Side, offset: Floats, floor: Floats, first: Ints, last: Ints, rule: Floats, depth: float
) -> tuple[Floats, int]:
    """The node table and its shared part's size. Sets each window, and steep points' offsets."""
    n, size = len(offset), rule.shape[1]
    lowest, highest = math.inf, -math.inf
    for i in range(n):
        lowest, highest = min(lowest, offset[i]), max(highest, offset[i])
    table = _coarse_table(side, lowest, highest, depth)
    level, grid, bound = table[LEVEL], table[_GRID], table[_BOUND]
    peak = left = right = len(level) // 2
    start, stop, steep = 2**62, -(2**62), 0
    for i in range(n):  # windows, in blocks of the grid; steep points get an empty one
        u = math.log1p(floor[i]) - offset[i]
        peak, _ = _locate(level, u, peak)
        t, slope = table[LOGIT, peak], (level[peak + 1] - level[peak]) / _COARSE
        if slope > STEEP:
            steep += 1
            continue
        left, part = _locate(bound, u - abs(t) - depth - min(slope, 3.0), left)
        first[i] = math.floor(_between(grid, left, part) / (STEP * BLOCK))
        top = math.log(floor[i] + DEPTH + 5 + max(-t, 0.0)) - offset[i]
        right, part = _locate(level, top, right)
        last[i] = math.ceil((_between(grid, right, part) / STEP + MARGIN + 1) / BLOCK)
        start, stop = min(start, first[i]), max(stop, last[i])

    position = np.zeros(max(stop - start, 0) + 1 if steep < n else 0, np.int64)
    for i in range(n):
        if first[i] < last[i]:
            position[first[i] - start] += 1
            position[last[i] - start] -= 1
    users = shared = 0
    for block in range(len(position)):  # blocks that no window covers take no room
        users += position[block]
        position[block] = shared
        shared += BLOCK if users else 0
    nodes = np.empty((7, shared + steep * size))
    target = nodes[D_ANGLE]
    for block in range(len(position) - 1):
        for k in range(position[block], position[block + 1]):
            target[k] = ((start + block) * BLOCK + k - position[block]) * STEP
    k = shared
    for i in range(n):
        if first[i] < last[i]:
            first[i], last[i] = position[first[i] - start], position[last[i] - start]
            continue
        first[i], last[i] = k, k + size
        for j in range(size):
            target[k] = rule[0, j] - offset[i]
            k += 1
        offset[i] = 0.0

    _start_nodes(table, STRETCH, target[:shared], nodes[LOGIT][:shared])
    _start_nodes(table, 0.0, target[shared:], nodes[LOGIT][shared:])
    for _ in range(3):  # the last pass is for the weights
        _trace(side, nodes)
        for k in range(len(target)):
            stretch = STRETCH if k < shared else 0.0
            miss = target[k] - nodes[LEVEL, k] - stretch * nodes[LOGIT, k]
            nodes[LOGIT, k] += miss / (nodes[SLOPE, k] + stretch)
    for k in range(len(target)):
        if k < shared:
            nodes[LEVEL, k] = target[k] - STRETCH * nodes[LOGIT, k]
            step = STEP / (nodes[SLOPE, k] + STRETCH)
        else:
            nodes[LEVEL, k] = rule[0, (k - shared) % size]
            step = rule[1, (k - shared) % size] / nodes[SLOPE, k]
        nodes[D_LEVEL, k] = step * nodes[SLOPE, k]
        nodes[D_ANGLE, k] = step * nodes[LOW, k] * (nodes[HIGH, k] / side.length)
    return nodes, shared


@subroutine
def make_contour(
    alpha: float, beta: float, x: Floats, s1: bool, sign: float, rule: Floats, depth: float
) -> Contour:
    """Nodes for the points of ``x`` above ζ (``sign`` 1) or below it (−1). NaN is on neither side.

    ``rule`` has rows log g and du, for steep points. Outside the support windows are empty.
    """
    side = make_side(alpha, sign * beta)
    s1 = s1 and alpha != 1
    far = far_point(alpha) * (side.secant if s1 and side.secant > 2 else 1.0)
    near = 1e-20 * (alpha / 4) ** (1 / alpha)  # the density no longer differs from that at ζ
    place, reals = np.empty(len(x), np.int64), np.empty((5, len(x)))
    offset, floor, distance, drawn, excess = reals[0], reals[1], reals[2], reals[3], reals[4]
    highest = math.log(MAX_FLOOR) - side.least
    n = 0
    for i in range(len(x)):
        z, beyond = sign * x[i], 0.0
        if abs(z) > far and alpha < 2 and beta * math.copysign(1.0, x[i]) > -1:
            z, beyond = math.copysign(far, z), math.log(abs(z) / far)
        y, z = (z, z - side.shift) if s1 else (z + side.shift, z)
        if not (y > 0 or (y == 0 and sign > 0)):
            continue
        if side.gap > 0 or side.bend > 0:
            y = max(y, near)
        if side.shift > 1 and abs(z) < side.shift / 2:
            s = math.log1p(z / side.shift) - math.log1p(1 / side.shift**2) / 2
        else:
            s = math.log(y / side.secant)
        s *= alpha / side.bend
        place[n], offset[n], distance[n], drawn[n] = i, min(s, highest), y, beyond
        excess[n] = s - highest if s > highest else 0.0
        floor[n] = math.exp(side.least + offset[n]) if side.gap == 0 else 0.0
        n += 1
    offset, first, last = offset[:n], np.zeros(n, np.int64), np.zeros(n, np.int64)
    nodes, shared = np.empty((7, 0)), 0
    if n and side.length > 0:
        nodes, shared = _lay_nodes(side, offset, floor, first, last, rule, depth)
    return Contour(side, nodes, shared, place, first, last, offset, floor, distance, drawn, excess)
