"""The standard stable law's density and tails by direct integration, at one (α, β).

Points share their nodes, in any order, so a batch costs far less a point than a single one.
"""

import math

import numpy as np

from lepage.numerics.compile import kernel, subroutine, summing_subroutine
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp, expm1
from lepage.stable.contour import (
    BLOCK,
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
    """The nodes and weights of Gauss's rule for the weight exp(u − eᵘ), by Lanczos's method."""
    u = np.arange(-100, 5, 0.125)
    basis = [np.sqrt(0.125 * np.exp(u - np.exp(u)))]
    for _ in range(size - 1):
        known, vector = np.array(basis), u * basis[-1]
        vector -= known @ vector @ known
        basis.append(vector / np.linalg.norm(vector))
    nodes, vectors = np.linalg.eigh(np.array(basis) * u @ np.transpose(basis))
    return np.array([nodes, vectors[0] ** 2])


_LEVELS, _GUMBEL = _gauss_gumbel(8)
_RULE = np.array([_LEVELS, _GUMBEL / np.exp(_LEVELS - np.exp(_LEVELS))])
# A normal cdf with a deviation of two nodes: a step that the trapezoid rule integrates exactly.
_RAMP = np.array([math.erfc(-j / math.sqrt(8)) / 2 for j in range(-MARGIN, MARGIN + 1)])
_RAMP_SLOPE = np.exp(-(np.arange(-MARGIN, MARGIN + 1) ** 2) / 8) / math.sqrt(8 * math.pi)
_SMALL = math.log(0.06)  # for g below 0.06, eight terms of the series of g exp(−g) are enough
_TERMS = 8


@summing_subroutine
def _peak_sums(path: Contour, weight: Floats) -> Floats:
    """log Σ weight · g exp(−g) for each point."""
    level, offset, first, last = path.nodes[LEVEL], path.offset, path.first, path.last
    # Most of a window has small g. Running sums of the powers of g serve that part for all points.
    reach = path.shared if len(offset) * 50 > path.shared else 0
    powers = np.zeros((reach, _TERMS))
    for k in range(1, reach):
        ratio, factor = math.exp(level[k - 1] - level[k]), 1.0
        for n in range(_TERMS):
            factor *= ratio
            powers[k, n] = (powers[k - 1, n] + weight[k - 1]) * factor
    out = np.empty(len(offset))
    for i in range(len(offset)):
        start, floor, total = first[i], path.floor[i], 0.0
        if start < reach:
            start = last[i] - BLOCK
            while start > first[i] and level[start] + offset[i] > _SMALL:
                start -= BLOCK
            if start > first[i]:
                g = math.exp(level[start] + offset[i])
                for n in range(_TERMS - 1, -1, -1):
                    total = powers[start, n] - total * g / (n + 1)
                total *= g * math.exp(floor) if floor else g
        for k in range(np.uint64(start), np.uint64(last[i])):  # type: ignore[call-overload]
            g = exp(offset[i] + level[k])
            total += weight[k] * g * exp(floor - g)
        out[i] = math.log(total) - (floor * math.exp(path.excess[i]) if floor else 0.0)
    return out


@subroutine
def densities(path: Contour) -> Floats:
    """The log-density of each point."""
    alpha = path.side.alpha
    out = _peak_sums(path, path.nodes[D_ANGLE])
    constant = math.log(alpha / (math.pi * abs(path.side.bend)))
    for i in range(len(out)):
        if out[i] > -math.inf:
            out[i] += constant - math.log(path.distance[i]) + path.excess[i] / 2
            out[i] -= (1 + alpha) * path.beyond[i]
    return out


@summing_subroutine
def _rise(nodes: Floats, first: int, last: int, offset: float, steep: bool) -> float:
    """∫ (1 − exp(−g)) dθ, to full relative precision when it is small."""
    total = 0.0
    if steep:  # by parts
        for j in range(len(_GUMBEL)):
            total += _GUMBEL[j] * nodes[HIGH, first + j]
        return total
    # Take away a smooth step, so that the sum ends with the window, and add that by parts.
    for j in range(len(_RAMP)):
        k = last - len(_RAMP) + j
        total += _RAMP_SLOPE[j] * nodes[HIGH, k] - _RAMP[j] * nodes[D_ANGLE, k]
    for k in range(np.uint64(first), np.uint64(last)):  # type: ignore[call-overload]
        total -= nodes[D_ANGLE, k] * expm1(-exp(offset + nodes[LEVEL, k]))
    return total


@subroutine
def _tails(path: Contour, inward: Floats, outward: Floats) -> None:
    """Write the logs of the mass on ζ's side of each point, and on its other side."""
    side, nodes = path.side, path.nodes
    by_parts = np.empty(nodes.shape[1])
    for k in range(len(by_parts)):
        by_parts[k] = nodes[LOW, k] * nodes[D_LEVEL, k] / math.pi
    log_decay = _peak_sums(path, by_parts)  # ∫ exp(−g) dθ / π
    for i in range(len(log_decay)):
        log_decay[i] -= path.excess[i] / 2
        decay = math.exp(log_decay[i])
        rise = side.length / math.pi - decay
        if rise < decay / 16:
            first, last = path.first[i], path.last[i]
            rise = _rise(nodes, first, last, path.offset[i], first >= path.shared) / math.pi
        if side.bend > 0:
            inner = math.log((side.gap + side.bend * side.length) / math.pi + rise)
            outer = log_decay[i]
        else:
            inner = math.log(side.gap / math.pi + decay) if side.gap > 0 else log_decay[i]
            outer = math.log(rise)
        small = min(inner, outer) - side.alpha * path.beyond[i]
        large = math.log1p(-math.exp(small))
        inward[path.place[i]] = small if inner < outer else large
        outward[path.place[i]] = large if inner < outer else small


@kernel
def log_density(alpha: float, beta: float, x: Floats, s1: bool) -> Floats:
    """The log-density at scale 1 and location 0, in S1 if ``s1`` and otherwise in S0."""
    out = np.full(len(x), math.nan)
    for sign in (1.0, -1.0):
        path = make_contour(alpha, beta, x, s1, sign, _RULE, DEPTH)
        for i, value in enumerate(densities(path)):
            out[path.place[i]] = value
    return out


@kernel
def log_values(alpha: float, beta: float, x: Floats, s1: bool) -> Floats:
    """Rows of the log-density, the log-cdf and the log-sf."""
    out = np.full((3, len(x)), math.nan)
    for sign in (1.0, -1.0):
        path = make_contour(alpha, beta, x, s1, sign, _RULE, DEPTH)
        for i, value in enumerate(densities(path)):
            out[0, path.place[i]] = value
        _tails(path, out[1 if sign > 0 else 2], out[2 if sign > 0 else 1])
    return out
