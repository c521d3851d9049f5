"""A proposal for a posterior with one mode on a curved ridge: a normal law, bent to fit.

The bending is a triangular map (Parno and Marzouk, 2018). Given the coordinates before it, each has
a centre that is quadratic in them, a log-scale that is linear in them, and a skew. That is one term
for each of a cubic log-density's, but unlike a cubic it is a proper law, and follows a ridge far
out. The terms are fitted to exact values of the log-density, by least squares.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from lepage.inference.independence import Mixture, Tails
from lepage.inference.optimise import Maximum
from lepage.inference.target import Target
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Bools, Floats

TAILS = Tails(0.1, 4.0, 150.0)  # of the law before it is bent
REACH = 8.0  # standard errors past which the bending levels off, so that no tail is light
KNEE = 2.5  # standard errors over which a skewed coordinate changes its slope
PRIOR_SD = 0.25  # of a term, against a misfit of 1: it steadies those that few points fix
POINTS_PER_TERM, FEWEST_POINTS = 1.6, 400  # in each round
MAX_ROUNDS, MAX_STEPS = 6, 6
GOOD = 0.8  # efficiency past which another round costs more than it gains
HEAVIEST = 3.0  # weight of a point in the fit, relative to the mean


@cache
def _used(bent: int) -> Bools:
    """Which features enter each coordinate's centre, and then its log-scale; last, its skew."""
    before = np.arange(bent)[:, None]
    centre = np.arange(bent * (bent + 1) // 2) < (before + 1) * (before + 2) // 2
    return np.hstack([centre, np.arange(bent) <= before, np.ones((bent, 1), bool)])


def _product(terms: Any, features: Floats) -> Floats:
    """Without BLAS, whose threads would spin for longer than the chains run."""
    return np.einsum("...j,jn->...n", terms, features)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _one_blas_thread() -> AbstractContextManager[Any]:
    """For the same reason. Under another thread's limit this sets none, lest it restore that."""
    limited = all(library["num_threads"] == 1 for library in _blas().info())
    return nullcontext() if limited else _blas().limit(limits=1)


def _add_features(x: Floats, k: int, products: Floats, levelled: Floats) -> None:
    """Those that coordinate k brings. Both arrays begin with a row of ones."""
    first = (k + 1) * (k + 2) // 2
    levelled[k + 1] = x / np.sqrt(1 + (x / REACH) ** 2)
    products[first] = x
    products[first + 1 : first + k + 2] = levelled[1 : k + 2] * levelled[k + 1]


@dataclass(frozen=True)
class Bent:
    """The law of ``mode + root @ x``, where the first coordinates of x are bent by ``terms``."""

    mode: Floats
    root: Floats
    terms: Floats  # (coordinate, feature), laid out as ``_used``

    @property
    def _straight(self) -> Mixture:
        size = len(self.mode)
        return Mixture(np.ones(1), np.zeros((1, size)), np.eye(size)[None], TAILS)

    def _parts(self, size: int) -> tuple[Floats, ...]:
        """The terms of centres and log-scales, the skews, and room for the features."""
        centre, scale, skew = np.split(self.terms, [-1 - len(self.terms), -1], axis=1)
        room = (np.ones((part.shape[1], size)) for part in (centre, scale))
        return centre, scale, np.tanh(skew), *room

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        x = np.ascontiguousarray(self._straight.draw(size, rng).T)
        centre, scale, skews, products, levelled = self._parts(size)
        for k, (skew,) in enumerate(skews):
            w, flat, known = x[k] + skew * KNEE, 1 - skew**2, (k + 1) * (k + 2) // 2
            u = (w - skew * np.sqrt(w * w + flat * KNEE**2)) / flat
            x[k] = _product(centre[k, :known], products[:known])
            x[k] += u * np.exp(_product(scale[k, : k + 1], levelled[: k + 1]))
            if k + 1 < len(skews):
                _add_features(x[k], k, products, levelled)
        return np.ascontiguousarray(_product(self.root, x).T) + self.mode

    def _unbent(self, points: Floats) -> tuple[Floats, Floats, tuple[Floats, ...]]:
        """The points before bending, the log of the Jacobian, and what slopes need."""
        z = _product(np.linalg.inv(self.root), np.ascontiguousarray((points - self.mode).T))
        centre, scale, skew, products, levelled = self._parts(len(points))
        for k in range((bent := len(skew)) - 1):
            _add_features(z[k], k, products, levelled)
        shrink = np.exp(-_product(scale, levelled))
        u = (z[:bent] - _product(centre, products)) * shrink
        arm = np.sqrt(u * u + KNEE**2)
        z[:bent], slope = u + skew * (arm - KNEE), 1 + skew * u / arm
        known = products, levelled, skew, shrink, u, arm, slope
        return z, np.log(slope * shrink).sum(axis=0), known

    def logpdf(self, points: Floats) -> Floats:
        """The log-density, up to a constant."""
        z, jacobian, _ = self._unbent(points)
        return self._straight.logpdf(z.T) + jacobian

    def _misfit(self, points: Floats, values: Floats, weights: Floats) -> Floats:
        z, jacobian, _ = self._unbent(points)
        gaps = values + 0.5 * np.einsum("in,in->n", z, z) - jacobian
        return np.sqrt(weights) * (gaps - np.average(gaps, weights=weights))

    def _slopes(self, points: Floats, weights: Floats) -> Floats:
        """Of the weighted log-density less its mean, (term, point)."""
        z, _, (products, levelled, skew, shrink, u, arm, slope) = self._unbent(points)
        z = z[: len(u)]
        by_u = skew * KNEE**2 / (arm**3 * slope) - z * slope
        by_skew = (u / (arm * slope) - z * (arm - KNEE)) * (1 - skew**2)
        rows = []
        for k, (by_centre, by_scale) in enumerate(zip(-by_u * shrink, -by_u * u - 1, strict=True)):
            known = products[: (k + 1) * (k + 2) // 2]
            rows += [by_centre * known, by_scale * levelled[: k + 1], by_skew[k]]
        slopes = np.vstack(rows)
        slopes -= (slopes @ weights / weights.sum())[:, None]
        slopes *= np.sqrt(weights)
        return slopes

    def fitted(self, points: Floats, values: Floats, weights: Floats) -> "Bent":
        """After some steps of Gauss and Newton's method."""
        used, law = _used(len(self.terms)), self
        misfit = self._misfit(points, values, weights)
        for _ in range(MAX_STEPS):
            checkpoint()
            ridge = max(float(np.mean(misfit**2)), 0.01) / PRIOR_SD**2
            slopes, terms = law._slopes(points, weights), law.terms[used]
            gram = slopes @ slopes.T
            gram[np.diag_indices_from(gram)] += ridge
            step = np.linalg.solve(gram, slopes @ misfit - ridge * terms)
            loss = misfit @ misfit + ridge * terms @ terms
            for length in (1, 0.5, 0.2, 0.05):
                trial = replace(law, terms=np.zeros(used.shape))
                trial.terms[used] = moved = terms + length * step
                gaps = trial._misfit(points, values, weights)
                if (less := gaps @ gaps + ridge * moved @ moved) < loss:
                    law, misfit = trial, gaps
                    break
            if not less < 0.7 * loss:
                break
        return law


def bend(
    target: Target, mode: Maximum, curved: Sequence[int], rng: np.random.Generator
) -> tuple[Bent, float]:
    """Fit the law in the ``curved`` coordinates. Also gives the share of draws that are effective.

    That share is measured on new points, before the last fit.
    """
    order = np.r_[curved, np.setdiff1d(np.arange(len(mode.point)), curved)]
    root = np.linalg.qr(mode.root[order].T).R.T  # triangular in that order
    root = (root * np.sign(np.diag(root)))[np.argsort(order)]
    used = _used(len(curved))
    law, efficiency = Bent(mode.point, root, np.zeros(used.shape)), 0.0
    size, seen = max(round(POINTS_PER_TERM * used.sum()), FEWEST_POINTS), []
    for _ in range(MAX_ROUNDS):
        points = law.draw(size, rng)
        pieces = [points[rows] for rows in blocks(size, size // 2 + 1)]
        values = np.concatenate(thread_map(target.values, pieces))
        if not np.isfinite(values).any():
            return law, 0.0
        log = values - law.logpdf(points)
        weights = np.exp(log - log.max())
        efficiency = float(weights.mean() ** 2 / np.mean(weights**2))
        weights = np.minimum(weights / np.quantile(weights, 0.6), HEAVIEST)
        kept = weights > 1e-3
        seen.append((points[kept], values[kept], weights[kept]))
        with _one_blas_thread():
            law = law.fitted(*map(np.concatenate, zip(*seen, strict=True)))
        if efficiency > GOOD:
            break
    return law, efficiency
