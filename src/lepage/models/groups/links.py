"""Moves that no row can feel, between nested effects.

A *link* joins a parent, which is one effect of a coarse term, to a child term whose columns add up
to the parent's within each of the child's groups: schools, and the classes in them. If the parent
rises and the child falls to match, only their priors change. A coefficient, such as the intercept,
can be a parent too.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.inference.priors import log_prior
from lepage.models.groups.batches import Batch, fill_precision
from lepage.models.groups.chain import SPARE, Chain
from lepage.numerics.compile import inner_kernel, lean_subroutine
from lepage.numerics.hints import brief
from lepage.numerics.types import Floats, Ints

COEFFICIENT = -1  # in place of a parent's number; ``which`` is then its place in the point


class Link(NamedTuple):
    """``parent`` and ``child`` are the terms' numbers, and ``which`` is the parent's effect."""

    parent: int
    which: int
    child: int
    shares: Floats  # (effect, group): how the child's effects make up one unit of the parent
    owners: Ints  # the parent's group that holds each of the child's


@inner_kernel
def move_link(
    chain: Chain, link: Link, parent: Batch, child: Batch, rng: np.random.Generator
) -> float:
    """Move the parent, and the child's effects against it."""
    brief()
    j, shares, owners, theta = link.which, link.shares, link.owners, chain.theta
    slopes, curvatures = chain.vectors[SPARE], chain.vectors[SPARE + 1]
    moves, precision = chain.vectors[SPARE + 2], chain.precision[0]
    for g in range(parent.count):
        slopes[g] = curvatures[g] = 0.0
    fill_precision(child, theta, chain.precision)
    for c in range(child.size):
        for d in range(child.size):
            for k in range(child.count):
                weight = child.mixing[k] * precision[c, d] * shares[c, k]
                slopes[owners[k]] += weight * child.effects[d, k]
                curvatures[owners[k]] += weight * shares[d, k]
    if link.parent == COEFFICIENT:  # proposed from the child's prior, and judged by its own
        move = (slopes[0] + math.sqrt(curvatures[0]) * rng.standard_normal()) / curvatures[0]
        prior, place = chain.data.priors[j], chain.data.free[j]
        change = log_prior(prior, theta[place] + move)[0] - log_prior(prior, theta[place])[0]
        moves[0] = move if rng.random() < math.exp(change) else 0.0
        theta[place] += moves[0]
        chain.point[j] += moves[0]
    else:
        _move_parent(chain, j, parent, rng)
    for c in range(child.size):
        for k in range(child.count):
            child.effects[c, k] -= shares[c, k] * moves[owners[k]]
    return 0.0


@lean_subroutine
def _move_parent(chain: Chain, j: int, parent: Batch, rng: np.random.Generator) -> None:
    """Draw the parent's effects from their normal law, and then a factor for them and their sd."""
    brief()
    slopes, curvatures, theta = chain.vectors[SPARE], chain.vectors[SPARE + 1], chain.theta
    moves, precision, effects = chain.vectors[SPARE + 2], chain.precision[0], parent.effects[j]
    fill_precision(parent, theta, chain.precision)
    slope = curvature = 0.0
    for g in range(parent.count):
        pull, total = slopes[g], curvatures[g] + parent.mixing[g] * precision[j, j]
        for c in range(parent.size):
            pull -= parent.mixing[g] * precision[j, c] * parent.effects[c, g]
        moves[g] = (pull + math.sqrt(total) * rng.standard_normal()) / total
        effects[g] += moves[g]
        slope += (slopes[g] - curvatures[g] * moves[g]) * effects[g]
        curvature += curvatures[g] * effects[g] * effects[g]
    factor = 1 + (slope + math.sqrt(curvature) * rng.standard_normal()) / curvature
    k = parent.scalable[j]
    if k >= 0 and 0 < factor < math.inf:
        prior, sd = chain.data.priors[k], theta[parent.places[j, j]]
        if rng.random() < math.exp(log_prior(prior, sd * factor)[0] - log_prior(prior, sd)[0]):
            theta[parent.places[j, j]] *= factor
            chain.point[k] += math.log(factor)
            for g in range(parent.count):
                moves[g] += (factor - 1) * effects[g]
                effects[g] *= factor
