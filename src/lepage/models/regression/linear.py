"""The linear part of a regression, and weighted least squares on it."""

import math
from dataclasses import dataclass

import numpy as np

from lepage.inference.optimise import inverse_root
from lepage.models.regression.noise import NORMAL, SCALE
from lepage.models.regression.problem import Problem
from lepage.numerics.compile import summing_kernel
from lepage.numerics.types import Floats, Ints

FLATTEST = 1e-15  # least eigenvalue of a scaled Gram matrix
_BLOCK = 512  # rows whose columns stay in the cache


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
        y = design.y - combine(problem.theta[: problem.p], design.columns)
        return cls(problem, y, design.columns[free], weights)

    @property
    def free(self) -> Ints:
        """The places in θ of these coefficients."""
        return self.problem.free[: len(self.columns)]

    def residuals(self, theta: Floats) -> Floats:
        return self.y - combine(theta[self.free], self.columns)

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
        gram = moments(self.columns, self.row_weights(theta, residuals), residuals)[0]
        return inverse_root(gram, FLATTEST)


def least_squares(linear: Linear, theta: Floats) -> Floats:
    """θ with the coefficients and the scale of least squares."""
    theta, weights = theta.copy(), np.ones(len(linear.y)) * linear.weights
    for _ in range(3):  # repeating it wins back the digits that the normal equations lose
        gram, pull = moments(linear.columns, weights, linear.residuals(theta))
        root = inverse_root(gram, FLATTEST)
        theta[linear.free] += root @ (pull @ root)
    if SCALE not in linear.problem.fixed:
        variance = np.average(linear.residuals(theta) ** 2, weights=weights)
        theta[linear.problem.scale_index] = math.sqrt(variance)
    return theta
