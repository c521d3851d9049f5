"""Moves on the partition alone: Gibbs updates of single points, and splits and merges.

Each takes the number of clusters k, changes ``labels`` and ``clusters`` together, and returns the
new k. ``openings[k]`` is the prior weight of a new cluster beside k others.
"""

import math

import numpy as np

from lepage.models.mixture.clusters import (
    FLUSH,
    Base,
    Clusters,
    build,
    clear,
    copy,
    growth,
    log_det,
    log_marginal,
    log_predictive,
    update,
)
from lepage.numerics.compile import lean_subroutine
from lepage.numerics.types import Floats, Ints


@lean_subroutine
def _drop(clusters: Clusters, labels: Ints, slot: int, k: int) -> int:
    """Give the slot of a cluster that has no points left to the last cluster."""
    copy(clusters, k - 1, slot)
    for i in range(len(labels)):
        labels[i] = slot if labels[i] == k - 1 else labels[i]
    return k - 1


@lean_subroutine
def gibbs(
    x: Floats,
    labels: Ints,
    clusters: Clusters,
    k: int,
    base: Base,
    alpha: float,
    openings: Floats,
    points: Ints,
    weights: Floats,
    rng: np.random.Generator,
) -> int:
    """Draw the labels of some points in turn, each given the others. ``weights`` is scratch."""
    factors, sizes, log_dets = clusters
    clear(clusters, k, base.kappa)
    for i in points:
        own, weight, removed = labels[i], x[0, 0, i] ** 2, 0.0
        if own >= 0:
            removed = growth(factors, own, x, i, -1.0)
            if sizes[own] == 1:
                k = _drop(clusters, labels, own, k)
                clear(clusters, k, base.kappa)
                own = -1
            elif removed == -math.inf:
                own = labels[i] = -1
                build(clusters, base.kappa, x, labels, k)
        choices = k + (openings[k] > 0)
        top = -math.inf
        for j in range(choices):
            added, sign = (removed, -1) if j == own else (growth(factors, j, x, i, 1.0), 1)
            leverage = factors[j, 0, 0, 0] * weight
            weights[j] = log_predictive(base, sizes[j], log_dets[j], added, leverage, sign)
            top = max(top, weights[j])
        total = 0.0
        for j in range(choices):
            mass = sizes[j] - (j == own) - alpha if j < k else openings[k]
            total += math.exp(weights[j] - top) * mass
            weights[j] = total
        target, chosen = rng.random() * total, 0
        for j in range(choices - 1):
            chosen += weights[j] <= target
        if chosen == own:
            continue
        labels[i] = chosen
        for slot, sign in ((own, -1), (chosen, 1)):
            if slot >= 0:
                update(factors, slot, x, i, float(sign))
                sizes[slot] += sign
                log_dets[slot] = log_det(factors, slot)
        if chosen == k:
            k += 1
            clear(clusters, k, base.kappa)
    return k


@lean_subroutine
def _split_odds(
    clusters: Clusters, left: int, right: int, whole: int, base: Base, alpha: float
) -> float:
    """The log posterior odds of two clusters against their union, but for the opening weight."""
    odds = -math.lgamma(1 - alpha)
    for slot, sign in ((left, 1), (right, 1), (whole, -1)):
        prior = math.lgamma(clusters.sizes[slot] - alpha)
        odds += sign * (prior + log_marginal(base, clusters, slot))
    return odds


@lean_subroutine
def _deal(
    x: Floats,
    members: Ints,
    sides: Ints,
    given: bool,
    clusters: Clusters,
    k: int,
    base: Base,
    alpha: float,
    rng: np.random.Generator,
) -> float:
    """Deal points in turn to slots k and k + 1, each by its predictive density in the two.

    The first two points go one to each. Returns the log-probability of ``sides``, which are drawn
    unless they are ``given``.
    """
    factors, sizes, log_dets = clusters
    clear(clusters, k, base.kappa)
    clear(clusters, k + 1, base.kappa)
    total, product = 0.0, 1.0
    for m in range(len(members)):
        i, side = members[m], m
        added = growth(factors, k, x, i, 1.0), growth(factors, k + 1, x, i, 1.0)
        if m >= 2:
            gap = 0.0
            for j in range(k, k + 2):
                leverage = factors[j, 0, 0, 0] * x[0, 0, i] ** 2
                gap = log_predictive(base, sizes[j], log_dets[j], added[j - k], leverage, 1) - gap
            odds = math.exp(gap) * (sizes[k + 1] - alpha) / (sizes[k] - alpha)
            side = sides[m] if given else int(rng.random() * (1 + odds) >= 1)
            product *= 1 + (1 / odds if side else odds)
            if product > FLUSH:
                total, product = total + math.log(product), 1.0
        sides[m] = side
        update(factors, k + side, x, i, 1.0)
        sizes[k + side] += 1
        log_dets[k + side] += added[side]
    return -total - math.log(product)


@lean_subroutine
def _partner(x: Floats, first: int, candidates: int, rng: np.random.Generator) -> int:
    """The nearest of a few other points. The labels play no part, so no ratio needs its law."""
    n, best, least = x.shape[2], 0, math.inf
    for _ in range(1 + int(rng.random() * candidates)):
        other, distance = (first + 1 + int(rng.random() * (n - 1))) % n, 0.0
        for g in range(x.shape[0]):
            for c in range(1, x.shape[1]):
                distance += (x[g, c, other] / x[g, 0, other] - x[g, c, first] / x[g, 0, first]) ** 2
        if distance < least:
            best, least = other, distance
    return best


@lean_subroutine
def split_merge(
    x: Floats,
    labels: Ints,
    clusters: Clusters,
    k: int,
    base: Base,
    alpha: float,
    openings: Floats,
    count: int,
    scratch: Ints,
    rng: np.random.Generator,
) -> int:
    """Make ``count`` proposals, each to part or to join the clusters of two random points.

    A split deals the points to two new clusters; a merge needs the probability of dealing them as
    they are. Many clusters call for many proposals, and then for points that are near each other.
    """
    factors, sizes, log_dets = clusters
    n = len(labels)
    found, sides = scratch[: n + 1], scratch[n + 1 :]
    for _ in range(count if n > 1 else 0):
        first = int(rng.random() * n)
        second = _partner(x, first, count // 2, rng)
        if sizes[labels[first]] < sizes[labels[second]]:
            first, second = second, first
        large, small = labels[first], labels[second]
        splitting = large == small
        opening = openings[k if splitting else k - 1]
        if opening == 0:
            continue
        found[0], found[1], size = first, second, 2
        for i in range(n):
            found[size] = i
            size += ((labels[i] == large) | (labels[i] == small)) & (i != first) & (i != second)
        members, union = found[:size], k + 2
        threshold, odds = -rng.standard_exponential(), math.log(opening)
        if not splitting:
            copy(clusters, large, union)
            for m in range(size):
                sides[m] = labels[members[m]] == small
                if sides[m]:
                    update(factors, union, x, members[m], 1.0)
            sizes[union], log_dets[union] = size, log_det(factors, union)
            odds += _split_odds(clusters, large, small, union, base, alpha)
            if -odds < threshold:  # no deal could make up for it
                continue

        log_deal = _deal(x, members, sides, not splitting, clusters, k, base, alpha, rng)
        if splitting:
            odds += _split_odds(clusters, k, k + 1, large, base, alpha)
            if odds - log_deal > threshold:
                for m in range(size):
                    labels[members[m]] = k if sides[m] else large
                copy(clusters, k, large)
                copy(clusters, k + 1, k)
                k += 1
        elif log_deal - odds > threshold:
            for m in range(size):
                labels[members[m]] = large
            copy(clusters, union, large)
            k = _drop(clusters, labels, small, k)
    return k
