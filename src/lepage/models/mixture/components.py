"""Components with their weights, means and covariances drawn, and the labels summed out.

Each cluster gets a weight g ~ Gamma(size − α) and a lower triangular matrix W, which maps its
points to standard normal or Student t ones. Its first point is its anchor. Given the anchors, no
cluster can become empty and the other labels are independent: point i may join any cluster anchored
before it. So the labels can be summed out with no truncation, which leaves the density

    V(n, k) · ∏_j g_j^(−α) exp(−g_j) H(W_j) f_j(anchor_j) / Γ(1−α) · ∏_i Σ_j g_j f_j(x_i),

where i runs over the points that are not anchors and j over the clusters anchored before i. Every
loop over points here is free of branches and dependencies, and runs in vector registers.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.models.mixture.clusters import Base, Clusters
from lepage.numerics.compile import lean_subroutine, lean_summing_subroutine
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import exp, from_bits, log, to_bits

CHUNK = 1024  # points whose columns stay in the first-level cache through one component's passes
NEGLIGIBLE = -500.0  # smaller log-ratios count as −∞: subnormal floats are slow
MANTISSAS = 1000  # the product of so many numbers below 2 cannot overflow


class Components(NamedTuple):
    """Slots for components, and what they make of each point."""

    maps: Floats  # [slot, block, row, column]: W
    weights: Floats
    anchors: Ints
    rows: Floats  # [slot, point]: g f(x) / exp(offset) after the anchor, 0 up to it
    distances: Floats  # [slot, point]: |W x|², from the anchor on
    offsets: Floats  # keep the rows in the range of floats
    totals: Floats  # the sum of the rows
    free: Floats  # 0 at an anchor, otherwise 1
    scratch: Floats


def empty_components(count: int, x: Floats) -> Components:
    """Room for ``count`` components."""
    blocks, width, n = x.shape
    slots = np.empty((count, blocks, width, width)), np.empty(count), np.empty(count, np.int64)
    return Components(*slots, *np.empty((2, count, n)), *np.empty((4, n)))


@lean_subroutine
def draw_map(factors: Floats, df: float, out: Floats, rng: np.random.Generator) -> None:
    """Draw W from one cluster's posterior, which has ``df`` degrees of freedom (Bartlett)."""
    blocks, width, _ = factors.shape
    for g in range(blocks):
        out[g, 0, 0] = 1.0
        for r in range(1, width):
            for c in range(r + 1):
                if c < r:
                    z = rng.standard_normal()
                else:
                    z = math.sqrt(2 * rng.standard_gamma((df - width + 1 + r) / 2))
                out[g, r, c] = z * math.sqrt(factors[g, c, c])
                for column in range(c):
                    out[g, r, column] += out[g, r, c] * factors[g, c, column]


@lean_subroutine
def add_squares(x: Floats, w: Floats, low: int, out: Floats, y: Floats) -> None:
    """Add |W x|², within one block, for the points from ``low`` on. ``y`` is scratch."""
    for r in range(1, len(w)):
        shift = w[r, 0]
        for i in range(len(out)):
            y[i] = shift
        for c in range(1, r):
            column, slope = x[c, low:], w[r, c]
            for i in range(len(out)):
                y[i] += slope * column[i]
        column, slope = x[r, low:], w[r, r]
        for i in range(len(out)):
            out[i] += (y[i] + slope * column[i]) ** 2


@lean_subroutine
def log_peak(tail: float, d: int) -> float:
    """The log-density at 0 of the standard law in d dimensions with ``tail`` degrees of freedom."""
    if tail == math.inf:
        return -d / 2 * math.log(2 * math.pi)
    return math.lgamma((tail + d) / 2) - math.lgamma(tail / 2) - d / 2 * math.log(tail * math.pi)


@lean_subroutine
def log_fall(tail: float, d: int, distance: float) -> float:
    """How far that log-density has fallen at a squared distance."""
    return distance / 2 if tail == math.inf else (tail + d) / 2 * math.log1p(distance / tail)


@lean_subroutine
def _log_row(x: Floats, components: Components, j: int, tail: float) -> None:
    """Write a component's distances, and log(weight · density) in its row."""
    blocks, width, n = x.shape
    w, d = components.maps[j], blocks * (width - 1)
    peak = math.log(components.weights[j]) + log_peak(tail, d)
    for g in range(blocks):
        for r in range(1, width):
            peak += math.log(w[g, r, r])
    for low in range(components.anchors[j], n, CHUNK):
        part, row = components.distances[j, low : low + CHUNK], components.rows[j, low:]
        for i in range(len(part)):
            part[i] = 0.0
        for g in range(blocks):
            add_squares(x[g], w[g], low, part, components.scratch)
        if tail == math.inf:
            for i in range(len(part)):
                row[i] = peak - 0.5 * part[i]
        else:
            power, unit = (tail + d) / 2, 1 / tail
            for i in range(len(part)):
                row[i] = peak - power * log(1 + unit * part[i])


@lean_subroutine
def _exponentiate(row: Floats, offsets: Floats, anchor: int) -> None:
    """Turn the output of ``_log_row`` into a component's row."""
    for i in range(anchor + 1):
        row[i] = 0.0
    tail, shifts = row[anchor + 1 :], offsets[anchor + 1 :]
    for i in range(len(tail)):
        power = tail[i] - shifts[i]
        tail[i] = exp(min(max(power, NEGLIGIBLE), -NEGLIGIBLE)) * (power > NEGLIGIBLE)


@lean_subroutine
def fill_row(x: Floats, components: Components, j: int, tail: float) -> None:
    """Compute a component's row from its weight and W."""
    _log_row(x, components, j, tail)
    _exponentiate(components.rows[j], components.offsets, components.anchors[j])


@lean_subroutine
def add_rows(rows: Floats, k: int, skip: int, out: Floats) -> None:
    """Sum the first k rows, but for row ``skip``."""
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(k):
        if j != skip:
            for i in range(len(out)):
                out[i] += rows[j, i]


@lean_summing_subroutine
def log_likelihood(totals: Floats, free: Floats) -> float:
    """Σ log totals over the points that are not anchors, with one logarithm for many points."""
    result = 0.0
    for low in range(0, len(totals), MANTISSAS):
        part, counted = totals[low : low + MANTISSAS], free[low:]
        product, power = 1.0, 0
        for i in range(len(part)):
            value = part[i]
            bits = to_bits(value if counted[i] else 1.0)
            exponent = (bits >> 52) - 1023
            product *= from_bits(bits - (exponent << 52))
            power += exponent
        result += math.log(product) + power * math.log(2)
    return result


@lean_subroutine
def _exchange(one: Floats, other: Floats) -> None:
    for i in range(len(one)):
        one[i], other[i] = other[i], one[i]


@lean_subroutine
def swap(components: Components, a: int, b: int) -> None:
    """Exchange two slots."""
    maps, weights, anchors, rows, distances = components[:5]
    weights[a], weights[b] = weights[b], weights[a]
    anchors[a], anchors[b] = anchors[b], anchors[a]
    for g in range(maps.shape[1]):
        for r in range(maps.shape[2]):
            _exchange(maps[a, g, r], maps[b, g, r])
    _exchange(rows[a], rows[b])
    _exchange(distances[a], distances[b])


@lean_subroutine
def draw_components(
    x: Floats,
    labels: Ints,
    clusters: Clusters,
    k: int,
    base: Base,
    alpha: float,
    components: Components,
    rng: np.random.Generator,
) -> None:
    """Draw the components given the labels."""
    maps, weights, anchors, rows, _, offsets, totals, free, _ = components
    n = len(labels)
    for i in range(n - 1, -1, -1):
        anchors[labels[i]] = i
    for i in range(n):
        free[i], offsets[i] = 1.0, -math.inf
    for j in range(k):
        free[anchors[j]] = 0.0
        weights[j] = rng.standard_gamma(clusters.sizes[j] - alpha)
        draw_map(clusters.factors[j], base.df + clusters.sizes[j], maps[j], rng)
        _log_row(x, components, j, base.tail)
        later, tops = rows[j, anchors[j] + 1 :], offsets[anchors[j] + 1 :]
        for i in range(len(later)):
            tops[i] = max(tops[i], later[i])
    for j in range(k):
        _exponentiate(rows[j], offsets, anchors[j])
    add_rows(rows, k, -1, totals)


@lean_subroutine
def draw_labels(components: Components, k: int, labels: Ints, rng: np.random.Generator) -> float:
    """Draw every label given the components, and return the log-probability of that draw."""
    rows, targets = components.rows, components.scratch
    for i in range(len(labels)):
        targets[i] = rng.random() * components.totals[i]
    for i in range(len(labels)):
        labels[i] = 0
    for j in range(k - 1):
        for i in range(len(labels)):
            targets[i] -= rows[j, i]
            labels[i] += targets[i] >= 0
    for j in range(k):
        labels[components.anchors[j]] = j
    for i in range(len(labels)):
        targets[i] = rows[labels[i], i] / components.totals[i]
    return log_likelihood(targets, components.free)
