"""Where a chain starts: a partition with a chosen number of parts, and a base measure to suit."""

import math

import numpy as np

from lepage.models.mixture.coordinates import as_rows
from lepage.models.mixture.learning import MEDIAN_DF, MEDIAN_TAIL
from lepage.models.mixture.model import GivenBase, Model
from lepage.models.mixture.state import State
from lepage.numerics.types import Floats, Ints

MANY = 40  # the most parts in a start
TAME = 10.0  # a point further from its part's mean counts as this far in the first scale matrix


def many_parts(n: int) -> int:
    """More parts than n points are likely to have clusters."""
    return min(MANY, math.ceil(1.5 * math.sqrt(n)))


def start(model: Model, data: Floats, parts: int, rng: np.random.Generator) -> State:
    """A state for ``data`` (block, 1 + column, point), with as many ``parts`` as the prior allows."""
    points = as_rows(data)
    labels = _cells(points, min(parts, np.count_nonzero(model.prior.openings)), rng)
    kappa, df, root = model.base or _first_base(points, labels, model)
    tail = 1 + MEDIAN_TAIL if model.heavy else math.inf
    numbers = np.array([kappa, df, tail, model.alpha, model.theta])
    return State(labels, np.ones(len(labels)), np.array(root, order="C"), numbers)


def _cells(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """The cells around centres drawn far apart, as in k-means++."""
    labels, nearest = np.zeros(len(points), np.int64), np.full(len(points), np.inf)
    centre = rng.choice(len(points))
    for label in range(count):
        distances = np.square(points - points[centre]).sum(axis=1)
        labels[distances < nearest] = label
        nearest = np.minimum(nearest, distances)
        if not nearest.any():
            break
        centre = rng.choice(len(points), p=nearest / nearest.sum())
    return labels


def _first_base(points: Floats, labels: Ints, model: Model) -> GivenBase:
    """A base measure as wide as the parts. A wider one would merge them before it had shrunk."""
    sizes, (n, d), blocks = np.bincount(labels), points.shape, model.blocks
    means = np.transpose([np.bincount(labels, column) for column in points.T]) / sizes[:, None]
    residuals = (points - means[labels]).clip(-TAME, TAME).T.reshape(blocks, -1, n)
    width = d // blocks
    pooled = residuals @ residuals.transpose(0, 2, 1) + np.eye(width) / len(sizes) ** 2
    root = np.linalg.cholesky(pooled / (n - len(sizes) + 1))
    whitened = np.linalg.solve(root, means[labels].clip(-TAME, TAME).T.reshape(blocks, -1, n))
    df = width + 1 + MEDIAN_DF
    return GivenBase(1 / (1 / model.hyperprior.kappa_limit + 1 + np.square(whitened).mean()), df, root * math.sqrt(df))
