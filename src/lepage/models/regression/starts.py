"""Robust starting values, the rows on which a fit pivots, and the checks of the design."""

import math
from dataclasses import dataclass

import numpy as np

from lepage.inference.optimise import inverse_root
from lepage.models.columns import counted, listing, row_name
from lepage.models.regression.noise import ALPHA, BETA, DF, NORMAL, SCALE
from lepage.models.regression.problem import Problem, thinned
from lepage.numerics.compile import summing_kernel
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Bools, Floats, Ints
from lepage.stable.tiles import MIN_ALPHA

MAX_STEPS = 100
COLLINEAR = 1e-13  # share of a column's square that the earlier columns must leave unexplained
ROUNDING = 1e-14  # residuals this small, beside the response, are an exact fit
PIVOTAL = 0.3  # leverage from which one row can make a mode of its own
MAX_PIVOTS, NEIGHBOURS = 24, 400  # rows tried both ways, and rows that may react to that
FLATTEST = 1e-15
_BLOCK = 512


@summing_kernel
def _moments(columns: Floats, weights: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """X W Xᵀ and X W r."""
    p, n = columns.shape
    gram, pull, weighted = np.zeros((p, p)), np.zeros(p), np.empty(_BLOCK)
    for first in range(0, n, _BLOCK):
        size, w, r = min(_BLOCK, n - first), weights[first:], residuals[first:]
        for j in range(p):
            column, total = columns[j][first:], 0.0
            for i in range(size):
                weighted[i] = w[i] * column[i]
                total += weighted[i] * r[i]
            pull[j] += total
            for k in range(j + 1):
                column, total = columns[k][first:], 0.0
                for i in range(size):
                    total += weighted[i] * column[i]
                gram[j, k] += total
                gram[k, j] = gram[j, k]
    return gram, pull


def _combine(coefficients: Floats, columns: Floats) -> Floats:
    return np.einsum("j,jn->n", coefficients, columns)


def _spread(residuals: Floats, p: int, share: float = 0.5) -> float:
    """A quantile of the residuals' sizes, without the p that a fit can make zero."""
    sizes = np.abs(thinned(residuals))
    skipped = min(p * len(sizes) // len(residuals), len(sizes) - 1)
    place = skipped + int(share * (len(sizes) - skipped))
    return float(np.partition(sizes, place)[place])


@dataclass(frozen=True)
class Linear:
    """The linear part of a problem: y less the fixed terms, and the columns of the free ones."""

    problem: Problem
    y: Floats
    columns: Floats
    weights: Floats | float

    @classmethod
    def of(cls, problem: Problem) -> "Linear":
        design, free = problem.design, problem.free[problem.free < problem.p]
        weights = 1.0 if design.weights is None else design.weights
        if len(free) == problem.p:
            return cls(problem, design.y, design.columns, weights)
        y = design.y - _combine(problem.theta[: problem.p], design.columns)
        return cls(problem, y, design.columns[free], weights)

    @property
    def free(self) -> Ints:
        """The places in θ of these coefficients."""
        return self.problem.free[: len(self.columns)]

    def residuals(self, theta: Floats) -> Floats:
        return self.y - _combine(theta[self.free], self.columns)

    def row_weights(self, theta: Floats, residuals: Floats) -> Floats:
        """About the curvature of each row's log-likelihood: none for an outlier."""
        problem = self.problem
        scale = problem.scales(theta, problem.design.scale_columns)
        if problem.family.code == NORMAL:
            return self.weights / scale**2 * np.ones(len(residuals))
        return 2 * self.weights / (4 * scale**2 + residuals**2)

    def root(self, theta: Floats) -> Floats:
        """A rough root of the coefficients' covariance."""
        residuals = self.residuals(theta)
        gram = _moments(self.columns, self.row_weights(theta, residuals), residuals)[0]
        return inverse_root(gram, FLATTEST)


def robust_start(linear: Linear) -> Floats:
    """θ from a fit that neither far responses nor far regressors can carry away.

    It minimises Σ √(s² + r²), with s the residuals' spread and less weight on far rows.
    """
    problem, y, columns = linear.problem, linear.y, linear.columns
    p, theta = len(columns), problem.theta
    nearness = 1 / np.sqrt(np.maximum(np.einsum("jn,jn->n", columns, columns) / (9 * p + 1), 1))
    check_rank(columns, nearness**2, [problem.names[j] for j in linear.free])
    scale_columns = problem.design.scale_columns
    if len(scale_columns):
        names = [SCALE, *problem.names[problem.p : problem.scale_index]]
        check_rank(np.vstack([np.ones(len(y)), scale_columns]), np.ones(len(y)), names)
    nearness *= linear.weights
    coefficients = np.zeros(p)
    floor = ROUNDING * (1 + abs(problem.y_centre) / problem.y_unit)
    few = [np.ascontiguousarray(thinned(values)) for values in (y, columns, nearness)]
    for response, regressors, weights in [few, (y, columns, nearness)][len(few[0]) == len(y) :]:
        residuals = response - _combine(coefficients, regressors)
        for _ in range(MAX_STEPS):
            checkpoint()
            spread = max(_spread(residuals, p), floor)
            gram, pull = _moments(
                regressors, weights / np.sqrt(spread**2 + residuals**2), residuals
            )
            root = inverse_root(gram, 1e-13)
            step = root @ (pull @ root)
            change = _combine(step, regressors)
            coefficients, residuals = coefficients + step, residuals - change
            if np.abs(change * weights / np.maximum(weights, 1)).max() < 0.25 * spread:
                break
    theta[linear.free] = coefficients
    spread = _spread(residuals, p)
    if SCALE not in problem.fixed:
        if spread <= 4 * floor:
            raise tie_error(linear, np.abs(residuals) <= 40 * floor)
        if problem.family.code != NORMAL:
            _check_atoms(linear)
    # The ratio of two quantiles is 2.44 for a normal law and e⁰·⁹⁵ times that for Cauchy's.
    spread = max(spread, floor)
    heaviness = math.log(max(_spread(residuals, p, 0.9) / spread / 2.44, 1.1)) / 0.95
    guesses = {
        SCALE: spread,
        ALPHA: max(2 / (1 + heaviness), 0.8),
        BETA: 0.0,
        DF: 1 / min(heaviness, 1.2),
    }
    for j in problem.free[problem.free >= problem.scale_index]:
        theta[j] = guesses[problem.names[j]]
    return theta


def least_squares(linear: Linear, theta: Floats) -> Floats:
    """θ with the coefficients and the scale of least squares."""
    theta, weights = theta.copy(), np.ones(len(linear.y)) * linear.weights
    for _ in range(3):  # repeating it wins back the digits that the normal equations lose
        gram, pull = _moments(linear.columns, weights, linear.residuals(theta))
        root = inverse_root(gram, FLATTEST)
        theta[linear.free] += root @ (pull @ root)
    if SCALE not in linear.problem.fixed:
        variance = np.average(linear.residuals(theta) ** 2, weights=weights)
        theta[linear.problem.scale_index] = math.sqrt(variance)
    return theta


def check_rank(columns: Floats, weights: Floats, names: list[str]) -> None:
    """Name the first column that the earlier ones determine."""
    gram = _moments(columns, weights, weights)[0]
    size = np.sqrt(np.diag(gram))
    rest = gram / np.outer(size + (size == 0), size + (size == 0))
    for j, name in enumerate(names):
        if rest[j, j] < COLLINEAR:
            if np.ptp(columns[j]) == 0:
                raise ValueError(f"the regressor {name!r} is constant")
            shares = np.linalg.solve(gram[:j, :j], gram[:j, j]) * size[:j] / size[j]
            others = [other for other, s in zip(names, shares, strict=False) if abs(s) > 1e-5]
            raise ValueError(f"the regressor {name!r} is collinear with {listing(others)}")
        rest[j + 1 :, j + 1 :] -= np.outer(rest[j + 1 :, j], rest[j, j + 1 :] / rest[j, j])


def tie_error(linear: Linear, tied: Bools) -> ValueError:
    """The message for rows that one line passes through exactly."""
    problem, design = linear.problem, linear.problem.design
    count, first = int(tied.sum()), int(np.argmax(tied))
    what = "lie exactly on one fitted line"
    if np.ptp(design.y[tied]) == 0:
        value = design.y[first] * problem.y_unit + problem.y_centre
        what = f"are tied at {value if abs(value) > ROUNDING * problem.y_unit else 0:.10g}"
    return ValueError(
        f"{count:,} of the {counted(len(tied), 'value')} of {design.response!r} {what} (the first "
        f"is {row_name(design.index, first)}); with such ties, or an exact fit, the likelihood is "
        "unbounded as the scale goes to 0"
    )


def _check_atoms(linear: Linear) -> None:
    """Refuse a value that is tied far more often than rounding explains.

    With k of n rows tied the likelihood is unbounded once k − p > α·(n − k), even if a search
    from elsewhere would stop at a local maximum.
    """
    y = thinned(linear.y)
    values, counts = np.unique(y, return_counts=True)
    *_, second, most = 0, *np.sort(counts)
    value = values[np.argmax(counts)]
    alpha = linear.problem.fixed.get(ALPHA, linear.problem.fixed.get(DF, MIN_ALPHA))
    reachable = value == 0 or linear.problem.design.has_intercept
    if reachable and most > 4 * second and most - len(linear.columns) > alpha * (len(y) - most):
        raise tie_error(linear, linear.y == value)


def pivots(linear: Linear, theta: Floats) -> tuple[Floats, Floats]:
    """Other starts, and directions with long tails, from the rows of high leverage.

    A fit can pass through such a row or take it for an outlier, and each choice may be a mode.
    For each of them in turn the present choice is reversed, and the other rows settle round it.
    """
    columns, residuals = linear.columns, linear.residuals(theta)
    weights = linear.row_weights(theta, residuals)
    gram = _moments(columns, weights, residuals)[0]
    root = inverse_root(gram, FLATTEST)
    fullest = linear.row_weights(theta, np.zeros_like(residuals))
    # The leverage if the row were fitted is at most this, which is far cheaper to work out.
    bound = np.einsum("jn,jn->n", columns, columns) * fullest * np.sum(root**2)
    if bound.max() < PIVOTAL or linear.problem.family.code == NORMAL:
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
    moves, own = np.zeros((count, len(root))), np.arange(count)
    for step in range(16 if count else 0):
        checkpoint()
        trial = full / (
            1
            + full
            * (r - moves @ white) ** 2
            / (2 * np.broadcast_to(linear.weights, residuals.shape)[near])
        )
        if step < 8:
            trial[own, own] = np.where(fitted[own], 1e-6, 1e3) * full[own]
        curvature = spring + (white * trial[:, None]) @ white.T + 1e-12 * np.eye(len(root))
        moves = np.linalg.solve(curvature, ((trial * r) @ white.T - balance)[..., None])[..., 0]
    starts = np.tile(theta, (count, 1))
    starts[:, linear.free] += moves @ root.T
    loose = fitted & (leverage > 2 * PIVOTAL)
    directions = (root @ white[:, loose] * np.sqrt(full[loose]) / leverage[loose]).T
    return starts[np.sum(moves**2, axis=1) > 2], 2 * directions
