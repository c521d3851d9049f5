"""The clusters of a partition, with their means and covariances integrated out.

Data arrive whitened, so that the base measure has mean 0 and scale matrix I, and as an array
``x[block, column, point]``. Blocks are independent: a full covariance is one block of d variables,
a diagonal one is d blocks of one. Column 0 of each block is the constant 1. A point of a
Student t component is normal given a weight w, and arrives multiplied by √w, the constant included.

All that a cluster knows is then A = diag(κ, 1, ..., 1) + Σ x xᵀ. It is held as A⁻¹ = Uᵀ D U, with U
unit lower triangular, and changed one point at a time. Adding a point keeps D positive whatever
the data, so no matrix is ever factored or inverted.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.models.mixture.triangular import copy_lower
from lepage.numerics.compile import lean_inline, lean_subroutine
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import log

FLUSH = 1e100  # a running product past this goes into its logarithm, long before it could overflow
# A removal that leaves a smaller share of a determinant would lose as many digits.
MIN_REMAINDER = 1e-5


class Base(NamedTuple):
    """The whitened base measure, and the components' degrees of freedom (∞ for normal ones)."""

    kappa: float
    df: float
    tail: float
    columns: int
    constants: Floats  # [n] is the part of n points' log-density that depends on n alone


@lean_subroutine
def whitened_base(kappa: float, df: float, tail: float, x: Floats, constants: Floats) -> Base:
    """The base measure for points like ``x``. It fills ``constants``, two longer than ``x``."""
    blocks, d = x.shape[0], x.shape[1] - 1
    for n in range(len(constants)):
        constants[n] = log((df + n + 1) / (df + n + 1 - d))
    step = math.lgamma((df + 1) / 2) - math.lgamma((df + 1 - d) / 2)
    following = math.lgamma((df + 2) / 2) - math.lgamma((df + 2 - d) / 2)
    total = 0.0
    for n in range(len(constants)):
        rise, constants[n] = constants[n], total
        total += blocks * (step - d / 2 * math.log(math.pi))
        step, following = following, step + rise
    return Base(kappa, df, tail, blocks * d, constants)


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


@lean_subroutine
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


@lean_subroutine
def copy(clusters: Clusters, source: int, target: int) -> None:
    """Overwrite one slot with another."""
    copy_lower(clusters.factors[source], clusters.factors[target])
    clusters.sizes[target] = clusters.sizes[source]
    clusters.log_dets[target] = clusters.log_dets[source]


@lean_inline
def update(factors: Floats, slot: int, x: Floats, i: int, sign: float) -> None:
    """Add (sign 1) or remove (sign −1) point i in a slot's factors."""
    last = x.shape[1] - 1  # above the diagonal, this column holds Σ D_l p_l U_l over earlier rows
    for g in range(x.shape[0]):
        factors[slot, g, 0, last] = factors[slot, g, 0, 0] * x[g, 0, i]
        before = 1 + sign * factors[slot, g, 0, 0] * x[g, 0, i] ** 2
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


@lean_inline
def log_det(factors: Floats, slot: int) -> float:
    """The log-determinant of a slot's posterior scale matrix."""
    total, product = 0.0, 1.0
    for g in range(factors.shape[1]):
        for r in range(1, factors.shape[2]):
            product *= factors[slot, g, r, r]
            if product < 1 / FLUSH:
                total, product = total + math.log(product), 1.0
    return -total - math.log(product)


@lean_inline
def growth(factors: Floats, slot: int, x: Floats, i: int, sign: float) -> float:
    """What adding (sign 1) or removing (sign −1) point i would add to a slot's ``log_det``.

    It is −∞ for a removal that cannot be done accurately.
    """
    ratio = 1 + sign * factors[slot, 0, 0, 0] * x[0, 0, i] ** 2
    total, product, scale = 0.0, 1.0 if ratio > MIN_REMAINDER else 0.0, sign / ratio
    for g in range(x.shape[0]):
        distance = 0.0
        for r in range(1, x.shape[1]):
            p = x[g, r, i]
            for c in range(r):
                p += factors[slot, g, r, c] * x[g, c, i]
            distance += factors[slot, g, r, r] * p * p
        ratio = 1 + scale * distance
        product *= ratio if ratio > MIN_REMAINDER else 0.0
        if not 1 / FLUSH < product < FLUSH:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@lean_subroutine
def log_marginal(base: Base, clusters: Clusters, slot: int) -> float:
    """The joint log-density of a cluster's points, but for the factor w^(d/2) of each."""
    size, share = clusters.sizes[slot], base.kappa * clusters.factors[slot, 0, 0, 0]
    spread = (base.df + size) * clusters.log_dets[slot]
    return base.constants[size] + 0.5 * (base.columns * math.log(share) - spread)


@lean_inline
def log_predictive(
    base: Base, size: int, determinant: float, added: float, leverage: float, sign: int
) -> float:
    """The log-density of a point given a cluster's others, as it joins (sign 1) or leaves (−1).

    ``added`` is its ``growth``, and ``leverage`` its weight over κ and the cluster's weights.
    """
    step = base.constants[size + sign] - base.constants[size]
    loss = base.columns * math.log(1 + sign * leverage) + (base.df + size + sign) * added
    return sign * (step - 0.5 * loss) - 0.5 * determinant


@lean_subroutine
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
