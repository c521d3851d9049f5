"""The direction in which a cloud of points most nearly falls in two, by projection pursuit.

Two groups can lie side by side along a direction of little variance, where neither k-means nor a
random split would look.
"""

import numpy as np

from lepage.numerics.types import Bools, Floats

ROWS_PER_DIRECTION = 5  # with fewer, any cloud falls in two along some direction
MAX_DIRECTIONS = 40
STEPS = 20  # of FastICA, which converges cubically
LEAST_SHARE = 1e-12  # of the largest variance, or of a direction's own; less is rounding


def best_cut(residuals: Floats, rng: np.random.Generator) -> tuple[float, Bools]:
    """The gain in log-density from the best cut of centred points (row, column), and one side.

    The gain is that of two normal laws of one variance over a single one, less one for each
    direction that was searched. It is negative for a normal cloud.
    """
    m = len(residuals)
    axes, lengths, _ = np.linalg.svd(residuals, full_matrices=False)
    rank = int(np.count_nonzero(lengths**2 > LEAST_SHARE * lengths[0] ** 2))
    count = min(rank, m // ROWS_PER_DIRECTION, MAX_DIRECTIONS)
    if not count:
        return -np.inf, np.arange(m) < m // 2
    z, turn = axes[:, :count] * np.sqrt(m), rng.standard_normal((count, count))
    for _ in range(STEPS):  # Hyvärinen's symmetric iteration, with the contrast log cosh
        left, _, right = np.linalg.svd(turn)
        turn = left @ right
        projections = z @ turn
        slopes = np.tanh(projections)
        turn = z.T @ slopes / m - turn * (1 - slopes**2).mean(axis=0)
    ordered, shares = np.sort(projections, axis=0), np.arange(1, m)[:, None] / m
    ordered = (ordered - ordered.mean(axis=0)) / ordered.std(axis=0)
    between = np.square(np.cumsum(ordered, axis=0)[:-1] / m) / (shares * (1 - shares))
    gains = shares * np.log(shares) + (1 - shares) * np.log(1 - shares)
    gains = gains - np.log(np.maximum(1 - between, LEAST_SHARE)) / 2
    place, direction = np.unravel_index(gains.argmax(), gains.shape)
    ranks = projections[:, direction].argsort().argsort()
    return m * gains.max() - count, ranks > place
