"""The clusters of a partition, with their means and covariances integrated out.

Data arrive whitened, so that the base measure has mean 0 and scale matrix I, and as an array
``x[block, column, point]``. Blocks are independent: a full covariance is one block of d variables,
a diagonal one is d blocks of one. Column 0 of each block is the constant 1.

All that a cluster knows is then A = diag(κ, 1, ..., 1) + Σ x xᵀ. It is held as A⁻¹ = Uᵀ D U, with U
unit lower triangular, and changed one point at a time. Adding a point keeps D positive whatever
the data, so no matrix is ever factored or inverted.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import inline, kernel, subroutine
from lepage.numerics.types import Floats, Ints

FLUSH = 1e100  # a running product past this goes into its logarithm, long before it could overflow


class Base(NamedTuple):
    """The whitened base measure; ``constants[n]`` is the part of n points' log-density set by n."""

    kappa: float
    df: float
    constants: Floats


def whitened_base(kappa: float, df: float, x: Floats) -> Base:
    """The base measure, for clusters of up to all the points of ``x`` and one more."""
    from scipy.special import gammaln

    blocks, d, n = x.shape[0], x.shape[1] - 1, np.arange(x.shape[2] + 1)
    steps = gammaln((df + n + 1) / 2) - gammaln((df + n + 1 - d) / 2)
    steps += d / 2 * np.log((kappa + n) / (kappa + n + 1) / math.pi)
    return Base(float(kappa), float(df), np.append(0.0, np.cumsum(blocks * steps)))


class Clusters(NamedTuple):
    """Slots for clusters. Those in use come first; the next few are scratch space."""

    factors: Floats  # [slot, block, row, column]: D on the diagonal, U below it
    sizes: Ints
    log_dets: Floats  # of the posterior scale matrices


def empty_clusters(count: int, x: Floats) -> Clusters:
    """Room for ``count`` clusters. Memory is touched only as they come into use."""
    blocks, width, _ = x.shape
    return Clusters(
        np.empty((count, blocks, width, width)), np.empty(count, np.int64), np.empty(count)
    )


@inline
def opening_weight(alpha: float, theta: float, k: int) -> float:
    """The weight θ + kα of a new cluster beside k others; exactly 0 at the limit set by α < 0."""
    if k == 0:
        return 1.0
    weight = theta + k * alpha
    return weight if weight > -alpha / 2 else 0.0


@subroutine
def clear(clusters: Clusters, slot: int, kappa: float) -> None:
    """Make a slot an empty cluster."""
    factors = clusters.factors
    for g in range(factors.shape[1]):
        for r in range(factors.shape[2]):
            for c in range(r):
                factors[slot, g, r, c] = 0.0
            factors[slot, g, r, r] = 1.0
        factors[slot, g, 0, 0] = 1 / kappa
    clusters.sizes[slot] = 0
    clusters.log_dets[slot] = 0.0


@subroutine
def copy(clusters: Clusters, source: int, target: int) -> None:
    """Overwrite one slot with another."""
    factors = clusters.factors
    for g in range(factors.shape[1]):
        for r in range(factors.shape[2]):
            for c in range(r + 1):
                factors[target, g, r, c] = factors[source, g, r, c]
    clusters.sizes[target] = clusters.sizes[source]
    clusters.log_dets[target] = clusters.log_dets[source]


@inline
def update(factors: Floats, slot: int, x: Floats, i: int, sign: float) -> float:
    """Add (sign 1) or remove (sign −1) point i in a slot's factors.

    Returns the least ratio of determinants, at most 1. A removal loses that share of the digits.
    """
    last = x.shape[1] - 1  # above the diagonal, this column holds Σ D_l p_l U_l over earlier rows
    least = 1.0
    for g in range(x.shape[0]):
        factors[slot, g, 0, last] = factors[slot, g, 0, 0]
        before = 1 + sign * factors[slot, g, 0, 0]
        factors[slot, g, 0, 0] /= before
        for r in range(1, last + 1):
            p = x[g, r, i]
            for c in range(r):
                p += factors[slot, g, r, c] * x[g, c, i]
            scaled = factors[slot, g, r, r] * p
            after = before + sign * scaled * p
            pull = sign * p / before
            for c in range(r):
                old = factors[slot, g, r, c]
                factors[slot, g, r, c] = old - pull * factors[slot, g, c, last]
                factors[slot, g, c, last] += scaled * old
            factors[slot, g, r, r] *= before / after
            if r < last:
                factors[slot, g, r, last] = scaled
            before = after
        least = min(least, before)
    return least


@inline
def log_det(factors: Floats, slot: int) -> float:
    """The log-determinant of a slot's posterior scale matrix."""
    total, product = 0.0, 1.0
    for g in range(factors.shape[1]):
        for r in range(1, factors.shape[2]):
            product *= factors[slot, g, r, r]
            if product < 1 / FLUSH:
                total, product = total + math.log(product), 1.0
    return -total - math.log(product)


@inline
def growth(factors: Floats, slot: int, x: Floats, i: int) -> float:
    """What point i would add to a slot's ``log_det``."""
    total, product = 0.0, 1.0
    for g in range(x.shape[0]):
        distance = 0.0
        for r in range(1, x.shape[1]):
            p = x[g, r, i]
            for c in range(r):
                p += factors[slot, g, r, c] * x[g, c, i]
            distance += factors[slot, g, r, r] * p * p
        product *= 1 + distance / (1 + factors[slot, g, 0, 0])
        if product > FLUSH:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inline
def log_marginal(base: Base, size: int, determinant: float) -> float:
    """The joint log-density of a cluster's points, from their number and its ``log_det``."""
    return base.constants[size] - 0.5 * (base.df + size) * determinant


@inline
def log_predictive(base: Base, size: int, determinant: float, added: float) -> float:
    """The log-density, in a cluster, of one more point whose ``growth`` is ``added``."""
    step = base.constants[size + 1] - base.constants[size]
    return step - 0.5 * (determinant + (base.df + size + 1) * added)


@kernel
def build(clusters: Clusters, kappa: float, x: Floats, labels: Ints, k: int) -> None:
    """Fill the first k slots from the labels. Points labelled −1 are in no cluster."""
    factors, sizes, log_dets = clusters
    for slot in range(k):
        clear(clusters, slot, kappa)
    for i in range(len(labels)):
        if labels[i] >= 0:
            update(factors, labels[i], x, i, 1.0)
            sizes[labels[i]] += 1
    for slot in range(k):
        log_dets[slot] = log_det(factors, slot)
