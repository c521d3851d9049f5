"""Moves that no row can feel, between effects that are confounded.

A *link* joins a parent, which is a coefficient or one effect of a coarse term, to a child term
whose columns add up to the parent's within each of the child's groups. Examples are the intercept
and any (1 | g), a regressor that is constant in each group, and schools and the classes in them.
If the parent rises and the child falls to match, only their priors change.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.inference.likelihood import Data
from lepage.inference.priors import log_prior
from lepage.models.groups.batches import Batch, fill_precision
from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats, Ints


class Link(NamedTuple):
    """``parent`` is a term's number, or −1; ``which`` its effect, or the free coefficient."""

    parent: int
    which: int
    child: int
    shares: Floats  # (effect, group): how the child's effects make up one unit of the parent
    owners: Ints  # the parent's group that holds each of the child's


@kernel
def move_link(
    data: Data,
    link: Link,
    parent: Batch,
    child: Batch,
    point: Floats,
    theta: Floats,
    rng: np.random.Generator,
) -> float:
    """Draw the parent from its normal law, and then a factor for its effects and their sd."""
    q, j, shares, is_term = child.size, link.which, link.shares, link.parent >= 0
    work = np.zeros((3, parent.count if is_term else 1))
    slopes, curvatures, moves = work[0], work[1], work[2]
    precision = np.empty((3, max(q, parent.size), max(q, parent.size)))
    fill_precision(child, theta, precision)
    for c in range(q):
        for d in range(q):
            for k in range(child.count):
                weight = child.mixing[k] * precision[0, c, d] * shares[c, k]
                slopes[link.owners[k]] += weight * child.effects[d, k]
                curvatures[link.owners[k]] += weight * shares[d, k]
    if is_term:
        fill_precision(parent, theta, precision)
        slope = curvature = 0.0
        for g in range(parent.count):
            pull, total = slopes[g], curvatures[g] + parent.mixing[g] * precision[0, j, j]
            for c in range(parent.size):
                pull -= parent.mixing[g] * precision[0, j, c] * parent.effects[c, g]
            moves[g] = (pull + math.sqrt(total) * rng.standard_normal()) / total
            parent.effects[j, g] += moves[g]
            slope += (slopes[g] - curvatures[g] * moves[g]) * parent.effects[j, g]
            curvature += curvatures[g] * parent.effects[j, g] ** 2
        k, place = parent.scalable[j], parent.places[j, j]
    else:
        k, place, slope, curvature = j, data.free[j], slopes[0], curvatures[0]
    move = (slope + math.sqrt(curvature) * rng.standard_normal()) / curvature
    if k >= 0 and abs(move) < math.inf and (move > -1 or not is_term):
        new = theta[place] * (1 + move) if is_term else theta[place] + move
        change = log_prior(data.priors[k], new)[0] - log_prior(data.priors[k], theta[place])[0]
        if rng.random() < math.exp(change):
            theta[place] = new
            point[k] += math.log1p(move) if is_term else move
            for g in range(len(moves)):
                moves[g] += move * parent.effects[j, g] if is_term else move
                if is_term:
                    parent.effects[j, g] *= 1 + move
    for c in range(q):
        for k in range(child.count):
            child.effects[c, k] -= shares[c, k] * moves[link.owners[k]]
    return 0.0
