"""A log-likelihood interpolated from a few hundred of its values."""

import math

import numpy as np

from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats

LENGTHS = (1.0, 2.0, 4.0)  # of the kernel, in typical radii of the posterior: rough to smooth
SIGNALS = np.logspace(-1, 7, 33)  # the process's variance over that of the values' roughness
TUNING = 250  # nodes from which the kernel is chosen; that takes their number cubed


def _compress(drop: Floats, cutoff: float) -> Floats:
    """A drop below the peak, logarithmic past the cutoff: cliffs far out must not bend the body."""
    return np.minimum(drop, cutoff) + cutoff * np.log(np.maximum(drop / cutoff, 1))


def _cauchy(a: Floats, b: Floats, length: float) -> Floats:
    """Cauchy's kernel, which is smooth and mixes many length scales."""
    rate = 1 / (length**2 * a.shape[1])
    square = a @ (-2 * rate * b.T)
    square += rate * (a**2).sum(axis=1)[:, None]
    square += 1 + rate * (b**2).sum(axis=1)
    return np.reciprocal(square, out=square)


class Emulator:
    """A concave quadratic, plus a Gaussian process that is fitted to what it leaves.

    ``relevance`` is the log-posterior at the ``points``: the lower it is, the less precisely a
    point is fitted. The kernel's length and variance maximise the marginal likelihood.
    """

    def __init__(self, points: Floats, logliks: Floats, relevance: Floats) -> None:
        d = points.shape[1]
        self.cutoff = 8.0 + d  # a normal law has under 1e-4 of its mass below this drop
        near = relevance >= min(relevance.max() - 4 * self.cutoff, np.median(relevance))
        points, logliks, relevance = points[near], logliks[near], relevance[near]
        weight = 1 / (1 + np.clip((relevance.max() - relevance - d) / 2, 0, 6) ** 2)
        self.top = logliks.max()
        drop = np.minimum(self.top - logliks, 100 * self.cutoff)
        self.mean = np.average(points, axis=0, weights=weight)
        cov = np.atleast_2d(np.cov(points.T, aweights=weight))
        self.whitening = np.linalg.inv(
            np.linalg.cholesky(cov + np.diag(1e-9 * np.diag(cov) + 1e-300))
        ).T
        self.nodes = (points - self.mean) @ self.whitening
        self._fit_quadratic(drop, weight)
        residual = weight * (_compress(drop, self.cutoff) - self._quadratic(self.nodes))

        best, some = math.inf, slice(None, None, -(-len(drop) // TUNING))
        for length in LENGTHS:
            gram = _cauchy(self.nodes[some], self.nodes[some], length) * np.outer(
                *[weight[some]] * 2
            )
            spectrum, vectors = np.linalg.eigh(gram)
            variances = 1 + np.outer(SIGNALS, np.maximum(spectrum, 0))
            scores = np.log(np.mean((residual[some] @ vectors) ** 2 / variances, axis=1) + 1e-300)
            scores += np.log(variances).mean(axis=1)
            if scores.min() < best:
                best, self.length, signal = scores.min(), length, SIGNALS[scores.argmin()]
        gram = _cauchy(self.nodes, self.nodes, self.length) * np.outer(weight, weight)
        self.weights = weight * np.linalg.solve(gram + np.eye(len(gram)) / signal, residual)

    def _fit_quadratic(self, drop: Floats, weight: Floats) -> None:
        """By weighted least squares; any curvature of the wrong sign is then left out."""
        x, d = self.nodes, self.nodes.shape[1]
        rows, columns = np.triu_indices(d)
        linear, weight = np.c_[np.ones(len(x)), x], weight / np.maximum(drop / self.cutoff, 1)
        terms = np.c_[x[:, rows] * x[:, columns], linear]
        curvature = np.zeros((d, d))
        curvature[rows, columns] = np.linalg.lstsq(terms * weight[:, None], drop * weight)[0][
            : len(rows)
        ]
        spectrum, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        self.half = vectors * np.sqrt(np.maximum(spectrum, 0))
        rest = drop - np.sum((x @ self.half) ** 2, axis=1)
        self.line = np.linalg.lstsq(linear * weight[:, None], rest * weight)[0]

    def _quadratic(self, white: Floats) -> Floats:
        drop = self.line[0] + white @ self.line[1:] + np.sum((white @ self.half) ** 2, axis=1)
        return _compress(drop, self.cutoff)

    def __call__(self, points: Floats) -> Floats:
        white = (points - self.mean) @ self.whitening
        drop, d = self._quadratic(white), len(self.mean)
        # Away from its nodes a process can overshoot. So it stays near the best value that was
        # seen, and falls from two typical radii beyond the nearest node.
        for rows in blocks(len(points), 128):  # in the cache
            likeness = _cauchy(white[rows], self.nodes, self.length)
            square = (1 / likeness.max(axis=1) - 1) * self.length**2 * d
            drop[rows] = np.maximum(drop[rows] + likeness @ self.weights, -1 - d / 6)
            drop[rows] += np.maximum(square - 4 * d, 0) / 2
        beyond = np.clip(drop / self.cutoff - 1, 0, 100)
        return self.top - np.minimum(drop, self.cutoff) - self.cutoff * np.expm1(beyond)
