"""Sampling from a posterior whose likelihood a particle filter estimates.

The sampler is particle marginal Metropolis–Hastings (Andrieu, Doucet and Holenstein, 2010) with
independent proposals. It is exact for any number of particles, and needs no gradient.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar, cast

import numpy as np

from lepage.inference.independence import IndependenceChains, Mixture
from lepage.inference.priors import constrain, log_prior
from lepage.inference.results import Fit
from lepage.inference.sample import BURN_IN, run_on
from lepage.inference.target import Target
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats

F = TypeVar("F", bound=Fit)

NOISE = 0.5  # the log-likelihood's sd to aim for: more makes chains stick, less costs particles
MOST_PARTICLES = 2000
PILOT_POINTS = 16
NUDGE = 1e-5  # moves a point's seed, and next to nothing else
ENOUGH = 70  # effective points for each dimension that end the annealing
MAX_ROUNDS, COMPONENTS = 30, 3
WIDER = 1.2  # a proposal fitted to few points is too narrow somewhere, and chains would stick there
DOUBLINGS = 3


@dataclass(frozen=True)
class Marginal:
    """A log-posterior on ℝᵈ, from tabulated priors and ``loglik(parameters, particles, rng)``.

    A point seeds its own filter, so the estimate that a chain holds never changes under it.
    """

    priors: Floats
    loglik: Callable[[list[float], int, np.random.Generator], float]
    particles: int
    cost = 0.01  # seconds for a value; the filter itself looks out for Ctrl-C

    @np.errstate(all="ignore")  # the proposal's heavy tails reach absurd parameters
    def value(self, point: Floats) -> float:
        parameters, total = [], 0.0
        for prior, u in zip(self.priors, point, strict=True):
            x, stretch, _ = constrain(prior[0], prior[1], u)
            if not (prior[0] < x < prior[1] and stretch > 0):
                return -math.inf
            parameters.append(float(x))
            total += log_prior(prior, x)[0] + math.log(stretch)
        rng = np.random.default_rng(np.array(point).view(np.uint32))
        total += self.loglik(parameters, self.particles, rng)
        return total if math.isfinite(total) else -math.inf

    def values(self, points: Floats) -> Floats:
        return np.array(thread_map(self.value, points))

    def tuned(self, points: Floats, least: int) -> "Marginal":
        """With as many particles as bring the noise at ``points`` down to ``NOISE``."""
        values = self.values(np.vstack([points, points + NUDGE])).reshape(2, -1)
        noise = np.sqrt(np.mean(np.diff(values, axis=0).clip(-5, 5) ** 2) / 2)
        # Stratification makes the noise fall faster than the root of the number of particles.
        wanted = self.particles * (noise / NOISE) ** 1.4
        return replace(self, particles=int(np.clip(wanted, least, MOST_PARTICLES)))


def _effective(log: Floats) -> tuple[Floats, float]:
    """Normalised weights, and their effective number."""
    weights = np.exp(log - log.max())
    weights /= weights.sum()
    return weights, 1 / np.sum(weights**2)


def anneal(
    target: Marginal, mixture: Mixture, rng: np.random.Generator, tune: bool
) -> tuple[Marginal, Mixture]:
    """Move a wide mixture onto the posterior by adaptive importance sampling.

    Values are dear, so each round refits to the points of all rounds, weighted against the sum of
    their proposals. Weights that rest on too few points are tempered.
    """
    d, least = mixture.means.shape[1], target.particles
    size, proposals = 40 + 20 * d, []
    points, values = np.empty((0, d)), np.empty(0)
    with progress("Finding the posterior", MAX_ROUNDS) as advance:
        for round_ in range(MAX_ROUNDS):
            proposals.append(mixture)
            points = np.vstack([points, mixture.draw(size, rng)])
            values = np.append(values, target.values(points[-size:]))
            if np.isfinite(values).sum() < size / 2:
                raise ValueError("the model cannot explain the series with most of its parameters")
            log = values - np.logaddexp.reduce([each.logpdf(points) for each in proposals])
            weights, count = _effective(log)
            if count > size / 2 and len(mixture.weights) < COMPONENTS:
                mixture = mixture.extended(points[np.argmax(values - mixture.logpdf(points))])
            while _effective(log)[1] < size / 6:
                log *= 0.8
            for _ in range(3):
                mixture = mixture.refitted(points, _effective(log)[0])
            mixture = replace(mixture, roots=WIDER * mixture.roots)
            if count > ENOUGH * d:
                break
            if tune and round_ % 3 == 2:
                target = target.tuned(rng.choice(points, PILOT_POINTS, p=weights), least)
            advance(1)
    return target, mixture


def sample_marginal(
    target: Marginal,
    start: Mixture,
    draws: int,
    count: int,
    rng: np.random.Generator,
    finish: Callable[[Floats], F],
    tune: bool,
) -> F:
    """Run ``count`` chains, after annealing from ``start``. ``tune`` may add particles."""
    target, mixture = anneal(target, start, rng, tune)
    chains = IndependenceChains(cast(Target, target), mixture, mixture.means[0], rng.spawn(count))
    thread_map(lambda chain: chains.run(chain, 1, BURN_IN, lambda _: None), range(count))
    return run_on(chains, count, draws, finish, doublings=DOUBLINGS)[0]
