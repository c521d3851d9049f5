"""The standard stable law's density and tails by direct integration, at one (α, β).

Points share their nodes, in any order, so a batch costs far less a point than a single one.
"""

import math

import numpy as np

from lepage.numerics.compile import kernel, subroutine, summing_subroutine
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp, expm1
from lepage.stable.contour import (
    D_ANGLE,
    D_LEVEL,
    DEPTH,
    HIGH,
    LEVEL,
    LOW,
    MARGIN,
    Contour,
    make_contour,
)


def _gauss_gumbel(size: int) -> Floats:
    """Rows u and du of Gauss's rule for the weight exp(u − eᵘ), by Lanczos's method."""
    u = np.arange(-100, 5, 0.125)
    basis = [np.sqrt(0.125 * np.exp(u - np.exp(u)))]
    for _ in range(size - 1):
        known, vector = np.array(basis), u * basis[-1]
        vector -= known @ vector @ known
        basis.append(vector / np.linalg.norm(vector))
    nodes, vectors = np.linalg.eigh(np.array(basis) * u @ np.transpose(basis))
    return np.array([nodes, vectors[0] ** 2 / np.exp(nodes - np.exp(nodes))])


_RULE = _gauss_gumbel(8)
# A normal cdf with a deviation of two nodes: a step that the trapezoid rule integrates exactly.
_RAMP = np.array([math.erfc(-j / math.sqrt(8)) / 2 for j in range(-MARGIN, MARGIN + 1)])
_RAMP_SLOPE = np.exp(-(np.arange(-MARGIN, MARGIN + 1) ** 2) / 8) / math.sqrt(8 * math.pi)


@summing_subroutine
def _peak_sum(level: Floats, weight: Floats, offset: float, floor: float) -> float:
    """Σ weight · g exp(floor − g)."""
    total = 0.0
    for k in range(len(level)):
        g = exp(offset + level[k])
        total += weight[k] * g * exp(floor - g)
    return total


@summing_subroutine
def _rise_sum(level: Floats, weight: Floats, offset: float) -> float:
    """Σ weight · (1 − exp(−g))."""
    total = 0.0
    for k in range(len(level)):
        total -= weight[k] * expm1(-exp(offset + level[k]))
    return total


@subroutine
def _floor(path: Contour, i: int) -> tuple[float, float]:
    """The least g of point i as its nodes see it, and as it is."""
    if path.side.gap > 0 or path.first[i] >= path.shared:
        return 0.0, 0.0
    floor = math.exp(path.side.least + path.offset[i])
    return floor, floor * math.exp(path.excess[i])


@subroutine
def density_at(path: Contour, i: int) -> float:
    """The log-density of point i."""
    side, window = path.side, slice(path.first[i], path.last[i])
    floor, least = _floor(path, i)
    if least == math.inf or side.length == 0:
        return -math.inf
    total = _peak_sum(path.nodes[LEVEL][window], path.nodes[D_ANGLE][window], path.offset[i], floor)
    value = math.log(total * side.alpha / (math.pi * abs(side.bend))) - math.log(path.distance[i])
    return value + path.excess[i] / 2 - least - (1 + side.alpha) * path.beyond[i]


@subroutine
def _rise(path: Contour, i: int) -> float:
    """∫ (1 − exp(−g)) dθ, to full relative precision when it is small."""
    nodes, first, last = path.nodes, path.first[i], path.last[i]
    level = nodes[LEVEL][first:last]
    total = 0.0
    if first >= path.shared:  # by parts
        for k in range(first, last):
            g = math.exp(nodes[LEVEL, k])
            total += g * math.exp(-g) * nodes[D_LEVEL, k] * nodes[HIGH, k]
        return total
    # Take away a smooth step, so that the sum ends with the window, and add that by parts.
    for j in range(len(_RAMP)):
        k = last - len(_RAMP) + j
        total += _RAMP_SLOPE[j] * nodes[HIGH, k] - _RAMP[j] * nodes[D_ANGLE, k]
    return total + _rise_sum(level, nodes[D_ANGLE][first:last], path.offset[i])


@subroutine
def _tails_at(path: Contour, by_parts: Floats, i: int) -> tuple[float, float]:
    """The logs of the mass towards ζ from point i, and away from it."""
    side, window = path.side, slice(path.first[i], path.last[i])
    if side.length == 0:
        return 0.0, -math.inf
    floor, least = _floor(path, i)
    total = _peak_sum(path.nodes[LEVEL][window], by_parts[window], path.offset[i], floor)
    log_decay = math.log(total / math.pi) - path.excess[i] / 2 - least  # ∫ exp(−g) dθ / π
    decay = math.exp(log_decay)
    rise = side.length / math.pi - decay
    if rise < decay / 16:
        rise = _rise(path, i) / math.pi
    if side.bend > 0:
        inner = math.log((side.gap + side.bend * side.length) / math.pi + rise)
        outer = log_decay
    else:
        inner = math.log(side.gap / math.pi + decay) if side.gap > 0 else log_decay
        outer = math.log(rise)
    small = min(inner, outer) - side.alpha * path.beyond[i]
    large = math.log1p(-math.exp(small))
    return (small, large) if inner < outer else (large, small)


@kernel
def log_density(alpha: float, beta: float, x: Floats, s1: bool) -> Floats:
    """The log-density at scale 1 and location 0, in S1 if ``s1`` and otherwise in S0."""
    out = np.full(len(x), math.nan)
    for sign in (1.0, -1.0):
        path = make_contour(alpha, beta, x, s1, sign, _RULE, DEPTH)
        for i in range(len(path.offset)):
            out[path.place[i]] = density_at(path, i)
    return out


@kernel
def log_values(alpha: float, beta: float, x: Floats, s1: bool) -> Floats:
    """Rows of the log-density, the log-cdf and the log-sf."""
    out = np.full((3, len(x)), math.nan)
    for sign in (1.0, -1.0):
        path = make_contour(alpha, beta, x, s1, sign, _RULE, DEPTH)
        by_parts = np.empty(path.nodes.shape[1])
        for k in range(len(by_parts)):
            by_parts[k] = path.nodes[LOW, k] * path.nodes[D_LEVEL, k]
        for i in range(len(path.offset)):
            inner, outer = _tails_at(path, by_parts, i)
            out[0, path.place[i]] = density_at(path, i)
            out[1, path.place[i]] = inner if sign > 0 else outer
            out[2, path.place[i]] = outer if sign > 0 else inner
    return out
