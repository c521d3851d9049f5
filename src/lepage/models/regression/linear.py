"""The linear part of a problem, and weighted least squares on it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lepage.inference.optimise import inverse_root
from lepage.inference.problem import Problem
from lepage.noise.family import SCALE
from lepage.numerics.compile import summing_kernel
from lepage.numerics.types import Floats, Ints, Values

SAMPLE = 4096  # rows that set a centre, a unit or a spread
FLATTEST = 1e-15  # least eigenvalue of a scaled Gram matrix
_BLOCK = 512  # rows whose columns stay in the cache
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fill the unit interval evenly, in any run


def thinned(values: Floats) -> Floats:
    """At most ``SAMPLE`` entries, from all along the last axis."""
    return values[..., :: -(-values.shape[-1] // SAMPLE) | 1]


@summing_kernel
def moments(columns: Floats, weights: Floats, residuals: Floats) -> tuple[Floats, Floats]:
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


def combine(coefficients: Floats, columns: Floats) -> Floats:
    """Σ coefficient · column, without waking the threads of BLAS."""
    return np.einsum("j,jn->n", coefficients, columns)


@dataclass(frozen=True, eq=False)
class Linear:
    """y less the offset and the fixed terms, and the columns of the free ones.

    ``rows`` says which of the problem's these are.
    """

    problem: Problem
    y: Floats
    columns: Floats
    weights: Values
    rows: Any

    @classmethod
    def of(cls, problem: Problem) -> "Linear":
        (columns, _, offsets, *_), (y, weights, *_) = problem.predictor.inputs, problem.observed
        free = problem.free[problem.free < len(columns)]
        if len(offsets):
            y = y - offsets[0]
        if len(free) < len(columns):
            y, columns = (
                y - combine(problem.parameters.theta[: len(columns)], columns),
                columns[free],
            )
        return cls(problem, y, columns, weights if len(weights) else 1.0, slice(None))

    def take(self, rows: Any) -> "Linear":
        weights = self.weights[rows] if np.ndim(self.weights) else self.weights
        columns, places = np.ascontiguousarray(self.columns[:, rows]), np.arange(self.problem.n)
        return Linear(self.problem, self.y[rows], columns, weights, places[self.rows][rows])

    def untied(self) -> "Linear":
        """With rounded rows spread over their cells, and without the censored if enough remain."""
        if self.problem.exact:
            return self
        _, _, below, above = self.problem.observed
        known = np.isfinite(below + above)
        shares = np.arange(len(known)) * _GOLDEN % 1
        moves = np.where(known, above, 0) * shares - np.where(known, below, 0) * (1 - shares)
        spread_out = replace(self, y=self.y + moves)
        enough = 3 * len(self.columns) < known.sum() < len(known)
        return spread_out.take(known) if enough else spread_out

    def resampled(self) -> "Linear":
        """As many rows, of equal weight, each taken about as often as its weight asks."""
        if not np.ndim(self.weights):
            return self
        ends = np.cumsum(self.weights)
        rows = np.searchsorted(ends, (np.arange(len(ends)) + 0.5) / len(ends) * ends[-1])
        return replace(self.take(rows), weights=1.0)

    @property
    def free(self) -> Ints:
        """The places in θ of these coefficients."""
        return self.problem.free[: len(self.columns)]

    @cached_property
    def prior(self) -> tuple[Floats, Floats]:
        """About the mean and the precision that the user's priors give these coefficients."""
        parameters, size = self.problem.parameters, len(self.problem.names)
        mean, precision = np.zeros(size), np.zeros((size, size))
        for j, prior in enumerate(map(parameters.own.get, parameters.names)):
            if prior is not None and (prior.precision or prior.df):
                mean[j], precision[j, j] = prior.loc, prior.scale**-2
        places = parameters.joint.places
        mean[places], precision[np.ix_(places, places)] = parameters.joint[1:]
        return mean[self.free], precision[np.ix_(self.free, self.free)]

    def residuals(self, theta: Floats) -> Floats:
        return self.y - combine(theta[self.free], self.columns)

    def widths(self, theta: Floats, width: float) -> Values:
        """Of each row's noise, given that at a log-scale of 0."""
        (columns, scale_columns, offsets, *_), log = self.problem.predictor.inputs, 0.0
        if len(scale_columns):
            log = combine(theta[len(columns) :][: len(scale_columns)], scale_columns)[self.rows]
        return width * np.exp(log + (offsets[1, self.rows] if len(offsets) > 1 else 0.0))

    def row_weights(self, widths: Values, residuals: Floats) -> Floats:
        """About the curvature of each row's log-likelihood: none for an outlier."""
        if not self.problem.family.heavy:
            return self.weights / widths**2 * np.ones(len(residuals))
        return 2 * self.weights / (4 * widths**2 + residuals**2)

    def root(self, theta: Floats, width: float) -> Floats:
        """A rough root of the coefficients' covariance."""
        residuals = self.residuals(theta)
        weights = self.row_weights(self.widths(theta, width), residuals)
        gram = moments(self.columns, weights, residuals)[0]
        return inverse_root(gram + self.prior[1] if self.problem.parameters.own else gram, FLATTEST)


def least_squares(linear: Linear, theta: Floats) -> Floats:
    """θ with the coefficients and the scale of least squares."""
    theta = theta.copy()
    weights = np.ones(len(linear.y)) * linear.weights / linear.widths(theta, 1.0) ** 2
    for _ in range(3):  # repeating it wins back the digits that the normal equations lose
        gram, pull = moments(linear.columns, weights, linear.residuals(theta))
        root = inverse_root(gram, FLATTEST)
        theta[linear.free] += root @ (pull @ root)
    if SCALE not in linear.problem.parameters.fixed:
        squares = weights @ linear.residuals(theta) ** 2
        theta[linear.problem.scale_index] = math.sqrt(
            squares / np.sum(linear.weights + 0 * weights)
        )
    return theta
