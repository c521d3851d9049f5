"""A log-likelihood interpolated from a few hundred of its values."""

import math

import numpy as np
import scipy

from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats

LENGTH, SLACK = 2.0, 3.0  # of the kernel at first, in typical radii; and its log's range in tuning
SIGNALS = np.logspace(-1, 7, 17)  # the process's variance over that of the values' roughness
ITERATIONS = 12  # of tuning; more do not lower the error at new points
# Nodes from which the kernel is chosen, which takes their number cubed. With nine parameters, half
# as many raise the error at new points by a fifth.
TUNING = 500


def _compress(drop: Floats, cutoff: float) -> Floats:
    """A drop below the peak, logarithmic past the cutoff: cliffs far out must not bend the body."""
    return np.minimum(drop, cutoff) + cutoff * np.log(np.maximum(drop / cutoff, 1))


def _spread(a: Floats, b: Floats) -> Floats:
    """1 plus each squared distance. Its inverse is Cauchy's kernel, which mixes many lengths."""
    left = np.column_stack([a, (a**2).sum(axis=1), np.ones(len(a))])
    return left @ np.column_stack([-2 * b, np.ones(len(b)), 1 + (b**2).sum(axis=1)]).T


def _tune(x: Floats, residual: Floats, weight: Floats) -> tuple[Floats, float]:
    """Each column's inverse length and the process's variance, by the marginal likelihood."""
    weights, size = np.outer(weight, weight), len(x)

    def deviance(logs: Floats) -> tuple[float, Floats]:
        z = x * np.exp(logs[:-1])
        likeness = 1 / _spread(z, z)
        gram = math.exp(logs[-1]) * likeness * weights
        factor = scipy.linalg.lapack.dpotrf(gram + np.eye(size), lower=True)[0]
        root = scipy.linalg.lapack.dtrtri(factor, lower=True)[0]
        inverse = root.T @ root
        pull = inverse @ residual
        square = residual @ pull + 1e-300
        by_signal = (inverse - np.outer(pull, pull / square * size)) * gram
        by_pair = by_signal * likeness
        slopes = 4 * (np.sum(z * (by_pair @ z), axis=0) - by_pair.sum(axis=1) @ z**2)
        value = size * math.log(square) + 2 * np.log(factor.diagonal()).sum()
        return value, np.append(slopes, by_signal.sum())

    rate, columns = -math.log(LENGTH * x.shape[1] ** 0.5), x.shape[1]
    first = x * math.exp(rate)
    spectrum, vectors = np.linalg.eigh(weights / _spread(first, first))
    variances = 1 + np.outer(SIGNALS, np.maximum(spectrum, 0))
    scores = np.log(np.mean((residual @ vectors) ** 2 / variances, axis=1) + 1e-300)
    signal = SIGNALS[np.argmin(scores + np.log(variances).mean(axis=1))]
    logs = scipy.optimize.minimize(
        deviance,
        [*[rate] * columns, math.log(signal)],
        jac=True,
        bounds=[*[(rate - SLACK, rate + SLACK / 2)] * columns, np.log(SIGNALS[[0, -1]])],
        options={"maxfun": ITERATIONS},
    ).x
    return np.exp(logs[:-1]), math.exp(logs[-1])


class Emulator:
    """A concave quadratic, plus a Gaussian process that is fitted to what it leaves.

    The quadratic is in the first ``d`` columns of the ``points``. The process is in all, and has
    its own length in each, so it finds those that matter. ``relevance`` is the log-posterior at
    the points: the lower it is, the less precisely a point is fitted. An emulator that is ``like``
    another keeps its kernel.
    """

    def __init__(
        self,
        points: Floats,
        d: int,
        logliks: Floats,
        relevance: Floats,
        like: "Emulator | None" = None,
    ) -> None:
        self.cutoff = 8.0 + d  # a normal law has under 1e-4 of its mass below this drop
        near = relevance >= min(relevance.max() - 4 * self.cutoff, np.median(relevance))
        points, logliks, relevance = points[near], logliks[near], relevance[near]
        weight = 1 / (1 + np.clip((relevance.max() - relevance - d) / 2, 0, 6) ** 2)
        self.top = logliks.max()
        drop = np.minimum(self.top - logliks, 100 * self.cutoff)
        self.mean = np.average(points, axis=0, weights=weight)
        cov = np.atleast_2d(np.cov(points.T, aweights=weight))
        sd, cov = np.sqrt(np.diag(cov)), cov[:d, :d]
        self.whitening = np.linalg.inv(
            np.linalg.cholesky(cov + np.diag(1e-9 * np.diag(cov) + 1e-300))
        ).T
        self.nodes = (points - self.mean)[:, :d] @ self.whitening
        self._fit_quadratic(drop, weight)
        residual = weight * (_compress(drop, self.cutoff) - self._quadratic(self.nodes))

        if like is None:
            some = np.linspace(0, len(drop) - 1, min(len(drop), TUNING)).astype(int)
            units = np.where(sd > 1e-12 * np.abs(self.mean), sd, math.inf)  # a constant is left out
            rates, signal = _tune((points - self.mean)[some] / units, residual[some], weight[some])
        self.rates: Floats = like.rates if like else rates / units
        self.signal: float = like.signal if like else signal
        self.scaled = (points - self.mean) * self.rates
        gram = np.outer(weight, weight) / _spread(self.scaled, self.scaled)
        self.weights = weight * np.linalg.solve(gram + np.eye(len(gram)) / self.signal, residual)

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
        centred, d = points - self.mean, len(self.whitening)
        white, scaled = centred[:, :d] @ self.whitening, centred * self.rates
        drop = self._quadratic(white)
        # Away from its nodes a process can overshoot. So it stays near the best value that was
        # seen, and falls from two typical radii beyond the nearest node.
        for rows in blocks(len(points), 128):  # in the cache
            spread = _spread(scaled[rows], self.scaled)
            drop[rows] += np.reciprocal(spread, out=spread) @ self.weights
        np.maximum(drop, -1 - d / 6, out=drop)
        central = np.linalg.norm(self.nodes, axis=1).min()
        outer = np.flatnonzero(np.linalg.norm(white, axis=1) + central > 2 * d**0.5)
        for rows in blocks(len(outer), 128):
            square = _spread(white[outer[rows]], self.nodes).min(axis=1) - 1
            drop[outer[rows]] += np.maximum(square - 4 * d, 0) / 2
        beyond = np.clip(drop / self.cutoff - 1, 0, 100)
        return self.top - np.minimum(drop, self.cutoff) - self.cutoff * np.expm1(beyond)
