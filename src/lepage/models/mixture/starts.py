"""Where a chain starts: a partition with a chosen number of parts, and a base measure to suit."""

import math
from typing import Any

import numpy as np

from lepage.models.mixture.coordinates import as_rows
from lepage.models.mixture.learning import MEDIAN_TAIL
from lepage.models.mixture.model import GivenBase, Model
from lepage.models.mixture.state import State
from lepage.numerics.types import Floats, Ints

MANY = 40  # the most parts in a start
TAME = 10.0  # a point further from its part's mean counts as this far in the first scale matrix


def many_parts(n: int) -> int:
    """More parts than n points are likely to have clusters."""
    return min(MANY, math.ceil(1.5 * math.sqrt(n)))


def start(model: Model, data: Floats, parts: int, rng: np.random.Generator) -> State:
    """A state for ``data`` (block, 1 + column, point), in so many ``parts`` if the prior allows."""
    points = as_rows(data)
    labels = _cells(points, min(parts, int(np.count_nonzero(model.prior.openings))), rng)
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


def pooled_root(points: Floats, labels: Ints, guess: Floats) -> Floats:
    """The root (block, row, column) of the covariance within parts; ``guess`` counts as a point."""
    residuals = (points - _means(points, labels)).clip(-TAME, TAME)
    residuals = residuals.T.reshape(len(guess), -1, len(points))
    rows = np.concatenate([residuals, guess], axis=2) / math.sqrt(len(points) - labels.max())
    upper: Any = np.linalg.qr(rows.swapaxes(1, 2), mode="r")
    return upper.swapaxes(1, 2) * np.sign(np.diagonal(upper, axis1=1, axis2=2))[:, None]


def _means(points: Floats, labels: Ints) -> Floats:
    """The mean of each point's part."""
    sums = np.transpose([np.bincount(labels, column) for column in points.T])
    return (sums / np.bincount(labels)[:, None])[labels]


def _first_base(points: Floats, labels: Ints, model: Model) -> GivenBase:
    """A base measure as wide as the parts. A wider one would merge them before it had shrunk."""
    width, (limit, median, _) = points.shape[1] // model.blocks, model.hyperprior
    root = pooled_root(
        points, labels, np.tile(np.eye(width) / (labels.max() + 1), (model.blocks, 1, 1))
    )
    means = _means(points, labels).clip(-TAME, TAME).T.reshape(model.blocks, width, -1)
    kappa, df = 1 / (1 / limit + np.square(np.linalg.solve(root, means)).mean()), width + 1 + median
    return GivenBase(kappa, df, root * math.sqrt(df))
