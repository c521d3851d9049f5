"""Hamiltonian Monte Carlo on all the components at once, with the labels summed out.

Where components overlap, the labels pin the parameters and the parameters pin the labels, so that
drawing each in turn is a slow random walk. This move crosses the same ground in a straight line.

It needs no fitted metric. A weight moves in its square root, and W is multiplied from the left by
a matrix near the identity, so each component moves in its own units, at a pace of 1/√(its weight).
Had the labels been known, every coordinate would then have variance near 1, and summing them out
only widens the law. Left multiplication keeps the Haar measure ∏ W_rr^−(r+1) dW, so densities are
taken against that.
"""

import math

import numpy as np

from lepage.models.mixture.clusters import Base
from lepage.models.mixture.components import (
    CHUNK,
    Components,
    add_rows,
    fill_row,
    log_fall,
    log_likelihood,
    swap,
)
from lepage.models.mixture.triangular import copy_lower
from lepage.numerics.compile import lean_subroutine, lean_summing_subroutine
from lepage.numerics.types import Floats

# A component anchored after this share of the points is small, mixes well, and stays put.
EARLY = 0.125
SHAPE = 2.0  # of a path's random length: loose enough that both ends would choose it
DIAGONAL = math.sqrt(0.5)  # a point says twice as much about a log scale as about a shift


@lean_summing_subroutine
def _moments(x: Floats, shares: Floats, kappa: float, out: Floats) -> None:
    """The lower triangle of diag(κ, 1, ..., 1) + Σ share · x xᵀ."""
    blocks, width, n = x.shape
    for low in range(0, n, CHUNK):
        part = shares[low : low + CHUNK]
        for g in range(blocks):
            for r in range(width):
                for c in range(r + 1):
                    first, second = x[g, r, low:], x[g, c, low:]
                    moment = out[g, r, c] if low else (r == c) * (1.0 if r else kappa)
                    for i in range(len(part)):
                        moment += part[i] * first[i] * second[i]
                    out[g, r, c] = out[g, c, r] = moment


@lean_summing_subroutine
def _pulls(components: Components, j: int, inverses: Floats, base: Base) -> float:
    """Write each point's expected weight in a component to ``scratch``; return its mean size."""
    pulls, row, anchor = components.scratch, components.rows[j], components.anchors[j]
    size = 1.0
    for i in range(len(pulls)):
        pulls[i] = row[i] * inverses[i]
        size += pulls[i]
    pulls[anchor] = 1.0
    if base.tail < math.inf:
        later, distances = pulls[anchor:], components.distances[j, anchor:]
        for i in range(len(later)):
            later[i] *= (base.tail + base.columns) / (base.tail + distances[i])
    return size


@lean_subroutine
def _kick(w: Floats, moments: Floats, df: float, step: float, momenta: Floats) -> None:
    """Push the momenta of one W up the gradient; ``df`` includes the component's points."""
    blocks, width, _ = w.shape
    for g in range(blocks):
        for r in range(1, width):
            momenta[g, r, r] += step * DIAGONAL * (df - width + 1 + 2 * r)
            for b in range(r + 1):
                product = 0.0
                for a in range(r + 1):
                    product += w[g, r, a] * moments[g, a, b]
                for c in range(b, r + 1):
                    momenta[g, r, c] -= step * product * w[g, c, b] * (DIAGONAL if c == r else 1)


@lean_subroutine
def _drift(w: Floats, momenta: Floats, step: float, sums: Floats) -> None:
    """W ← (I − E/2)⁻¹ (I + E/2) W for E = step · momenta, which −E undoes exactly."""
    blocks, width, _ = w.shape
    sums[0] = 2.0
    for g in range(blocks):
        for c in range(width):
            for r in range(max(c, 1), width):
                half = 0.5 * step * DIAGONAL * momenta[g, r, r]
                new = w[g, r, c] * (1 + half)
                for a in range(c, r):
                    new += 0.5 * step * momenta[g, r, a] * sums[a]
                new /= 1 - half
                sums[r], w[g, r, c] = w[g, r, c] + new, new


@lean_subroutine
def _energy(x: Floats, components: Components, momenta: Floats, base: Base, alpha: float) -> float:
    """Minus the log-density, with the terms of the components that stay put left out."""
    maps, weights, anchors = components[:3]
    blocks, width, _ = x.shape
    energy = -log_likelihood(components.totals, components.free)
    for j in range(len(momenta)):
        energy += weights[j] - (0.5 - alpha) * math.log(weights[j]) + momenta[j, 0, 0, 0] ** 2 / 2
        energy += log_fall(base.tail, base.columns, components.distances[j, anchors[j]])
        for g in range(blocks):
            for r in range(1, width):
                squares = (base.kappa - 1) * maps[j, g, r, 0] ** 2
                for c in range(r + 1):
                    squares += maps[j, g, r, c] ** 2 + momenta[j, g, r, c] ** 2
                power = base.df - width + 2 + 2 * r
                energy += squares / 2 - power * math.log(maps[j, g, r, r])
    return energy


@lean_summing_subroutine
def _mean_leaps(components: Components, moving: int, reach: float) -> float:
    """The mean length of a path: ``reach`` times the root of the number of doubtful labels."""
    rows, totals, free = components.rows, components.totals, components.free
    doubt = 0.0
    for j in range(moving):
        for i in range(len(totals)):
            share = rows[j, i] / totals[i]
            doubt += share * (1 - share) if free[i] else 0.0
    return reach * math.sqrt(1 + doubt)


@lean_subroutine
def hamiltonian(
    x: Floats,
    components: Components,
    k: int,
    base: Base,
    alpha: float,
    step: float,
    reach: float,
    vectors: Floats,
    squares: Floats,
    rng: np.random.Generator,
) -> tuple[bool, int]:
    """Follow one path. Returns whether its end was accepted, and how many rows it computed.

    The more the components overlap, the longer the path. Its length is a gamma variable whose mean
    depends on the state, so its density at both ends enters the acceptance ratio. ``vectors`` and
    ``squares`` are scratch.
    """
    maps, weights, anchors, rows, _, _, totals, free, scratch = components
    blocks, width, n = x.shape
    moving = 0
    for j in range(k):
        if anchors[j] <= max(EARLY * n, 4):
            swap(components, j, moving)
            moving += 1
    momenta = squares[:moving]  # entry [j, 0, 0, 0] is the weight's
    old_maps, moments = squares[moving:], squares[-1]
    old_weights, roots, sums, inverses = vectors[0], vectors[1], vectors[2], vectors[3]
    for j in range(moving):
        old_weights[j], roots[j] = weights[j], math.sqrt(weights[j])
        copy_lower(maps[j], old_maps[j])
        for g in range(blocks):
            for r in range(width):
                for c in range(r + 1):
                    momenta[j, g, r, c] = rng.standard_normal()
    mean = _mean_leaps(components, moving, reach)
    length = mean * rng.standard_gamma(SHAPE) / SHAPE
    count = 1 + int(length)
    start = _energy(x, components, momenta, base, alpha) + SHAPE * (math.log(mean) + length / mean)
    for leap in range(count + 1):
        push = step if 0 < leap < count else step / 2
        for i in range(n):
            inverses[i] = 1 / totals[i] if free[i] else 0.0
        for j in range(moving):
            size = _pulls(components, j, inverses, base)
            _moments(x, scratch, base.kappa, moments)
            momenta[j, 0, 0, 0] += push * ((size - alpha - 0.5) / roots[j] - roots[j])
            pace = push / math.sqrt(weights[j] + base.df + width)
            _kick(maps[j], moments, base.df + size, pace, momenta[j])
            if leap < count:
                middle = roots[j] + step * momenta[j, 0, 0, 0] / 4
                _drift(maps[j], momenta[j], step / math.sqrt(middle**2 + base.df + width), sums)
                roots[j] = 2 * middle - roots[j]
                weights[j] = roots[j] ** 2
                fill_row(x, components, j, base.tail)
        add_rows(rows, k, -1, totals)
    mean = _mean_leaps(components, moving, reach)
    end = _energy(x, components, momenta, base, alpha) + SHAPE * (math.log(mean) + length / mean)
    if -rng.standard_exponential() < start - end < math.inf:
        return True, moving * count
    for j in range(moving):
        copy_lower(old_maps[j], maps[j])
        weights[j] = old_weights[j]
        fill_row(x, components, j, base.tail)
    add_rows(rows, k, -1, totals)
    return False, moving * count
