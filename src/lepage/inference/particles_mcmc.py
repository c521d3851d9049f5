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

NOISE = 0.4  # the sd of the log-likelihood that costs the least for an effective draw
MOST_PARTICLES = 2000
PILOT_POINTS = 16
NUDGE = 1e-5  # moves a point's seed, and next to nothing else
EFFECTIVE = 0.3  # share of a round's points that tempering keeps effective
MAX_ROUNDS, LAST_ROUNDS = 30, 3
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

    def value(self, point: Floats) -> float:
        parameters, total = [], 0.0
        for prior, u in zip(self.priors, point, strict=True):
            x, stretch, _ = constrain(prior[0], prior[1], u)
            if not (prior[0] < x < prior[1] and stretch > 0):
                return -math.inf
            parameters.append(float(x))
            total += log_prior(prior, x)[0] + math.log(stretch)
        # Single precision, so that rounding errors, as from a change of unit, keep the seed.
        rng = np.random.default_rng(point.astype(np.float32).view(np.uint32))
        return total + self.loglik(parameters, self.particles, rng)

    def values(self, points: Floats) -> Floats:
        return np.array(thread_map(self.value, points))

    def tuned(self, points: Floats, least: int) -> "Marginal":
        """With as many particles as bring the noise at ``points`` down to ``NOISE``."""
        values = self.values(np.vstack([points, points + NUDGE])).reshape(2, -1)
        noise = np.sqrt(np.mean(np.diff(values, axis=0).clip(-5, 5) ** 2) / 2)
        # Stratification makes the noise fall faster than the root of the number of particles.
        wanted = self.particles * (noise / NOISE) ** 1.4
        return replace(self, particles=int(np.clip(wanted, least, MOST_PARTICLES)))


def _tempered(log: Floats) -> tuple[Floats, bool]:
    """Weights from the highest power of exp(log) that keeps enough of them effective."""
    power = 1.0
    while True:
        weights = np.exp(power * (log - log.max()))
        weights /= weights.sum()
        if np.sum(weights**2) * np.isfinite(log).sum() * EFFECTIVE <= 1:
            return weights, power > 0.5
        power *= 0.8


def anneal(
    target: Marginal, mixture: Mixture, rng: np.random.Generator, tune: bool
) -> tuple[Marginal, Mixture]:
    """Move a wide mixture onto the posterior, by steps short enough for importance sampling.

    The last rounds are larger, and add components where the mixture falls short.
    """
    size, least, arrivals = 40 + 20 * mixture.means.shape[1], target.particles, 0
    with progress("Finding the posterior", MAX_ROUNDS) as advance:
        for round_ in range(MAX_ROUNDS):
            points = mixture.draw(size * (1 + arrivals), rng)
            values = target.values(points)
            if values.max() == -math.inf:
                raise ValueError("no parameters that the priors allow can explain the series")
            log = values - mixture.logpdf(points)
            weights, arrived = _tempered(log)
            if arrived and arrivals:
                mixture = mixture.extended(points[log.argmax()])
            for _ in range(3):
                mixture = mixture.refitted(points, weights)
            arrivals += arrived
            if arrivals == LAST_ROUNDS:
                break
            if tune and (arrived or round_ % 4 == 3):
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
