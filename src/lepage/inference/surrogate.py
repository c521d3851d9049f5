"""Sampling from a posterior whose likelihood is dear and noisy, as a particle filter's is.

A Gaussian process is fitted to a few hundred values of the log-posterior, which averages their
noise away, and the chains run on the process. Particle MCMC needs thousands of values, each with
less noise than 1, so its time grows with the square of a series' length. Here it is linear.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar, cast

import numpy as np

from lepage.inference.independence import IndependenceChains, Mixture, adapt
from lepage.inference.priors import constrain, constrained, log_prior
from lepage.inference.results import Fit
from lepage.inference.sample import BURN_IN, run_on
from lepage.inference.target import Target
from lepage.numerics.compile import kernel
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats

F = TypeVar("F", bound=Fit)
Loglik = Callable[[Floats, np.random.Generator], float]

GOAL = 0.05  # error of the posterior means, in standard deviations: that of 400 independent draws
SEARCH_ROUNDS = 15  # most with a tempered likelihood
LEAST_ROUNDS, USUAL_ROUNDS, MOST_ROUNDS = 7, 11, 24  # after those; the most if it is unsettled
SETTLED = 0.25  # the most error, and movement in two rounds, that then ends the rounds
WIDER = 1.3  # where no point has been tried, a surrogate errs on the wide side
SPREAD = 0.6  # new points follow this power of the posterior, so that they reach its tails
CHOICE = 5  # candidates for each new point
POOL = 5000  # importance draws that stand for a surrogate
PROBES = 500  # those of them that carry its error
LENGTHS = (1.5, 3.0, 6.0, 12.0)  # of the kernel, in units of the normal law's typical radius
SIGNALS = np.logspace(-2, 8, 41)  # the process's variance over the noise's
IMPOSSIBLE = -1e100  # stands for the logarithm of zero, so that differences stay numbers
SURE = 2.0  # the standard error of the log-posterior up to which the chains trust it
THIN = 4  # values of the process are cheap, so draws may as well be nearly independent


def _squeeze(drop: Floats, knee: float) -> Floats:
    """A drop below the peak, logarithmic past the knee: cliffs far out must not bend the body."""
    return np.minimum(drop, knee) + knee * np.log(np.maximum(drop / knee, 1))


def _cauchy(a: Floats, b: Floats, length: float) -> Floats:
    """Cauchy's kernel, which is smooth and mixes many length scales."""
    square = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    return 1 / (1 + square / (length**2 * a.shape[1]))


class Surrogate:
    """A log-posterior fitted to noisy ``logliks`` at ``points``: a normal law's, plus a process.

    That law has this ``mean`` and covariance root @ root.T. The kernel's length, its variance and
    the noise maximise the marginal likelihood.
    """

    cost = 1e-5  # seconds for a value
    wary = False  # whether to shun the places that are little known, where a peak may be false

    def __init__(
        self, priors: Floats, points: Floats, logliks: Floats, mean: Floats, root: Floats
    ) -> None:
        values = _log_priors(priors, points) + logliks
        self.priors, self.mean, self.root = priors, mean, root
        self.headroom = logliks.max() - values.max()
        # The knee lies past the body and past the noise, which shows in the spread of the best.
        spread = values.max() - np.sort(values)[-_batch(len(mean)) // 2]
        self.knee = 8 + len(mean) + min(3 * spread, 25)
        drop = np.minimum(values.max() - values, 100 * self.knee)
        self.nodes, base = self._whiten(points)
        near = (drop < 3 * self.knee) | (base < 3 * self.knee)
        self.nodes, base, drop = self.nodes[near], base[near], drop[near]
        # Within the knee all count alike: weights that followed the noise would widen the body.
        trust = 1 / (1 + 20 * np.clip(drop / self.knee - 1, 0, 2) ** 2)
        residual = _squeeze(base, self.knee) - _squeeze(drop, self.knee)
        self.level = np.average(residual, weights=trust**2)

        best = math.inf
        for length in LENGTHS:
            gram = trust[:, None] * _cauchy(self.nodes, self.nodes, length) * trust
            spectrum, vectors = np.linalg.eigh(gram)
            rotated = trust * (residual - self.level) @ vectors
            variances = 1 + np.outer(SIGNALS, np.maximum(spectrum, 0))
            noises = np.mean(rotated**2 / variances, axis=1)
            scores = np.log(noises) + np.log(variances).mean(axis=1)
            scores += SIGNALS * noises < len(mean)  # loud noise must not make the base look right
            if scores[k := scores.argmin()] < best:
                best, self.length, self.var = scores[k], length, SIGNALS[k] * noises[k]
                self.half = trust[:, None] * vectors * np.sqrt(SIGNALS[k] / variances[k])
        self.weights = self.half @ ((residual - self.level) @ self.half)

    def _whiten(self, points: Floats) -> tuple[Floats, Floats]:
        """The points in the normal law's units, and how far its log-density has dropped there."""
        white = (points - self.mean) @ np.linalg.inv(self.root).T
        return white, (white**2).sum(axis=1) / 2

    def values(self, points: Floats) -> Floats:
        white, base = self._whiten(points)
        drop = _squeeze(base, self.knee) - self.level
        # Away from its nodes a process can overshoot. So it is walled in, and neither the
        # posterior nor the likelihood may rise far above the best that has been seen.
        d = len(self.mean)
        least = np.maximum(-_log_priors(self.priors, points) - self.headroom, 0) - 1 - d / 2
        for rows in blocks(len(points), 128):  # in the cache
            likeness = _cauchy(white[rows], self.nodes, self.length)
            nearest = (1 / likeness.max(axis=1) - 1) * self.length**2 * d  # the squared distance
            wall = 2 * np.maximum(nearest - 1 - d / 2, 0)
            drop[rows] = np.maximum(drop[rows] - likeness @ self.weights, least[rows]) + wall
        if self.wary:
            drop += 3 * np.maximum(self.doubt(points) - SURE, 0)
        beyond = np.clip(drop / self.knee - 1, 0, 100)
        return -np.minimum(drop, self.knee) - self.knee * np.expm1(beyond)

    def doubt(self, points: Floats) -> Floats:
        """The standard error of ``values``, where they are within the knee."""
        learned = _cauchy(self._whiten(points)[0], self.nodes, self.length) @ self.half
        return np.sqrt(self.var * np.maximum(1 - (learned**2).sum(axis=1), 0))

    def error(self, draws: Floats, quantities: Floats) -> float:
        """The largest standard error that the fit leaves in a quantity's mean, over its sd."""
        white = self._whiten(draws)[0]
        pull = (quantities - quantities.mean(axis=0)) / quantities.std(axis=0) / len(draws)
        before = np.sum(pull * (_cauchy(white, white, self.length) @ pull), axis=0)
        learned = (pull.T @ _cauchy(white, self.nodes, self.length) @ self.half) ** 2
        return math.sqrt(self.var * max((before - learned.sum(axis=1)).max(), 0))


def _batch(dimensions: int) -> int:
    """The number of points in a round."""
    return 10 + 5 * max(dimensions, 6)


def _choose(points: Floats, log_weights: Floats, size: int, rng: np.random.Generator) -> Floats:
    """A weighted sample without replacement, by Gumbel's trick."""
    return points[np.argsort(-log_weights - rng.gumbel(size=len(points)))[:size]]


@dataclass(frozen=True)
class _Guess:
    """What is known of the posterior: a proposal, and draws with the log-densities of both."""

    mixture: Mixture
    pool: Floats
    proposed: Floats
    target: Floats

    @classmethod
    def of(cls, surrogate: Surrogate, rng: np.random.Generator) -> "_Guess":
        start = Mixture(np.ones(1), surrogate.mean[None], surrogate.root[None])
        mixture = adapt(cast(Target, surrogate), start, rng)[0]
        wide = replace(mixture, roots=WIDER * mixture.roots)
        pool = wide.draw(POOL, rng)
        return cls(mixture, pool, wide.logpdf(pool), surrogate.values(pool))

    def draw(self, size: int, power: float, rng: np.random.Generator) -> Floats:
        """Different points that follow this power of the posterior."""
        return _choose(self.pool, power * self.target - self.proposed, size, rng)

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the covariance."""
        log = self.target - self.proposed
        weights = np.exp(np.minimum(log - np.sort(log)[-30], 0))  # never a mere handful
        cov = np.atleast_2d(np.cov(self.pool.T, aweights=weights))
        return np.average(self.pool, axis=0, weights=weights), cov


@kernel
def _log_priors(priors: Floats, points: Floats) -> Floats:
    """The log-density of the priors at each point, in the sampler's coordinates."""
    totals = np.zeros(len(points))
    for i in range(len(points)):
        for k in range(len(priors)):
            x, stretch, _ = constrain(priors[k, 0], priors[k, 1], points[i, k])
            inside = priors[k, 0] < x < priors[k, 1] and stretch > 0
            totals[i] += log_prior(priors[k], x)[0] + math.log(stretch) if inside else IMPOSSIBLE
    return totals


def _evaluate(priors: Floats, loglik: Loglik, points: Floats, rng: np.random.Generator) -> Floats:
    """The log-likelihood at each point."""

    @np.errstate(all="ignore")  # the first rounds reach absurd parameters
    def value(task: tuple[Floats, float, np.random.Generator]) -> float:
        parameters, prior, rng = task
        return loglik(parameters, rng) if prior > IMPOSSIBLE else IMPOSSIBLE

    tasks = constrained(priors, points), _log_priors(priors, points), rng.spawn(len(points))
    return np.fmax(thread_map(value, zip(*tasks, strict=True)), IMPOSSIBLE)


def sample_noisy(
    priors: Floats,
    loglik: Loglik,
    start: Floats,
    draws: int,
    count: int,
    rng: np.random.Generator,
    finish: Callable[[Floats, float], F],
) -> F:
    """Run ``count`` chains on the posterior of parameters with these tabulated ``priors``.

    ``loglik(parameters, rng)`` estimates the log-likelihood, and the search begins round ``start``,
    in the sampler's coordinates. ``finish`` makes the fit from the parameters (chain, draw, ·) and
    the error that the surrogate leaves in their means, in standard deviations.
    """
    d, size = len(start), _batch(len(start))
    means, cov, mapped = [start], np.eye(d), 0
    new, points, found = start + rng.standard_normal((size, d)), np.empty((0, d)), np.empty(0)
    with progress("Mapping the posterior", SEARCH_ROUNDS // 2 + USUAL_ROUNDS) as advance:
        for round_ in itertools.count():
            points = np.vstack([points, new])
            found = np.append(found, _evaluate(priors, loglik, new, rng))
            if np.median(found) <= IMPOSSIBLE / 2:
                raise ValueError("the model cannot explain the series with most of its parameters")
            # Until the points have closed in, the likelihood is tempered to suit their spread.
            ranked = np.sort(found[-size:])
            heat = max((ranked[-2] - ranked[size // 2]) / (4 + 2 * d), 1)
            if mapped or heat == 1 or round_ == SEARCH_ROUNDS:
                mapped, heat = mapped + 1, 1
            values = _log_priors(priors, points) + found / heat
            if values[-size:].max() < values.max() - 4 - 2 * d:  # a false peak: back to the best
                best = points[np.argsort(-values)[: size // 2]]
                means[-1], cov = best.mean(axis=0), np.atleast_2d(np.cov(best.T))
            root = WIDER * np.linalg.cholesky(cov)
            surrogate = Surrogate(priors, points, found / heat, means[-1], root)
            guess = _Guess.of(surrogate, rng)
            mean, cov = guess.moments()
            means.append(mean)
            if mapped >= LEAST_ROUNDS:
                probes = guess.draw(PROBES, 1, rng)
                error = surrogate.error(probes, constrained(priors, probes))
                moved = np.max(np.abs(mean - means[-3]) / np.sqrt(np.diag(cov)))
                if moved < SETTLED and error < (GOAL if mapped < USUAL_ROUNDS else SETTLED):
                    break
                if mapped == MOST_ROUNDS:
                    error = max(error, moved)
                    break
            new = guess.draw(CHOICE * size if mapped else size, SPREAD, rng)
            if mapped:  # of these likely points, the least known are tried
                new = _choose(new, 3 * np.log(surrogate.doubt(new) + 1e-300), size, rng)
            if mapped > 1:  # a mean that moves is on a ridge: look ahead, and widen along it
                shift = mean - means[-2]
                new[::3] += 2 * shift
                cov = cov + np.outer(shift, shift)
            advance(1)
    surrogate.wary = True
    chains = IndependenceChains(cast(Target, surrogate), guess.mixture, probes[0], rng.spawn(count))
    thread_map(lambda chain: chains.run(chain, 1, BURN_IN, lambda _: None), range(count))
    return run_on(chains, count, draws, lambda u: finish(constrained(priors, u), error), THIN)[0]
