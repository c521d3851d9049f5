"""The rows of high leverage, on which a heavy-tailed fit can pivot."""

import numpy as np

from lepage.inference.optimise import inverse_root
from lepage.models.regression.linear import FLATTEST, Linear, moments
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats

PIVOTAL = 0.3  # leverage from which one row can make a mode of its own
MAX_PIVOTS, NEIGHBOURS = 24, 400  # rows tried both ways, and rows that may react to that
STEPS = 8  # of reweighted least squares with a row's choice forced, and as many with it free


def pivots(linear: Linear, theta: Floats) -> tuple[Floats, Floats]:
    """Other starts, and directions with long tails, from the rows of high leverage.

    A fit can pass through such a row or take it for an outlier, and each choice may be a mode.
    For each of them in turn the present choice is reversed, and the other rows settle round it.
    """
    columns, residuals = linear.columns, linear.residuals(theta)
    widths = linear.widths(theta, linear.problem.width(theta))
    weights = linear.row_weights(widths, residuals)
    gram = moments(columns, weights, residuals)[0]
    root = inverse_root(gram + linear.prior[1], FLATTEST)
    fullest = linear.row_weights(widths, np.zeros_like(residuals))
    # The leverage if the row were fitted is at most this, which is far cheaper to work out.
    bound = np.einsum("jn,jn->n", columns, columns) * fullest * np.sum(root**2)
    if bound.max() < PIVOTAL:
        return np.empty((0, len(theta))), np.empty((0, len(columns)))
    near = np.flatnonzero(bound > PIVOTAL / 30)
    leverage = np.sum((root.T @ columns[:, near]) ** 2, axis=0) * fullest[near]
    order = np.argsort(-leverage, kind="stable")[:NEIGHBOURS]
    near, leverage = near[order], leverage[order]
    white, r, full = root.T @ columns[:, near], residuals[near], fullest[near]
    fitted = weights[near] > full / 3
    count = min(int(np.sum(leverage > PIVOTAL)), MAX_PIVOTS)

    # In whitened coordinates the other rows pull back like a spring.
    spring = np.eye(len(root)) - (white * weights[near]) @ white.T
    balance = white @ (weights[near] * r)
    sharpness = full / (2 * np.broadcast_to(linear.weights, residuals.shape)[near])
    moves, own = np.zeros((count, len(root))), np.arange(count)
    for step in range(2 * STEPS if count else 0):
        checkpoint()
        trial = full / (1 + sharpness * (r - moves @ white) ** 2)
        if step < STEPS:
            trial[own, own] = np.where(fitted[own], 1e-6, 1e3) * full[own]
        curvature = spring + (white * trial[:, None]) @ white.T
        curvature += 1e-14 * np.einsum("kjj->k", curvature)[:, None, None] * np.eye(len(root))
        moves = np.linalg.solve(curvature, ((trial * r) @ white.T - balance)[..., None])[..., 0]
    starts = np.tile(theta, (count, 1))
    starts[:, linear.free] += moves @ root.T
    loose = fitted & (leverage > 2 * PIVOTAL)
    directions = (root @ white[:, loose] * np.sqrt(full[loose]) / leverage[loose]).T
    return starts[np.sum(moves**2, axis=1) > 2], 2 * directions
