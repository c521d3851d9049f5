"""Sampling from a posterior whose likelihood is dear and approximate, as a filter's is.

The chains run on an emulator of the log-posterior, which is built in rounds. Each round draws new
points from the emulator so far and runs the filter there. Reweighting those points from the
emulator to the filter shows how far the emulator's means and sds are off. Once that is small, the
same test compares the filter with a finer one, which corrects it if need be. The error that is
reported was thus measured, on points that the emulator had not seen.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from lepage.inference.emulator import Emulator
from lepage.inference.independence import MAX_COMPONENTS, IndependenceChains, Mixture, adapt
from lepage.inference.optimise import Maximum
from lepage.inference.priors import constrain, constrained, log_prior
from lepage.inference.results import Fit
from lepage.inference.sample import BURN_IN, chain_generators, run_on
from lepage.inference.target import Target
from lepage.numerics.compile import kernel
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats

F = TypeVar("F", bound=Fit)
Loglik = Callable[[Floats, int], float]
"""Of the parameters and a level of refinement: 0 for the working filter, more for finer ones."""

TOLERANCE = 0.1  # of a posterior mean or sd, in sds: twice the error of 400 independent draws
GOAL = 0.06  # is sought while that is cheap, since the chains add an error of their own
CHANCE = 3.0  # about the largest square of a dozen standard normal draws
MOST_POINTS = 2000  # in an emulator, whose fit takes their number cubed
REMAINING = 0.5  # of the change from the finer filter: about what a still finer one would add
LEAST_SECONDS = 0.3  # of filtering, about: short series have the oddest posteriors, and are cheap
CHECKS = 30, 90  # points at which a finer filter is run: at a time, and at most
# New points follow these powers of the prior and of the likelihood, so that they reach the tails.
# The prior's is higher: far in its tails, as where a scale vanishes, the likelihood hardly changes.
PRIOR_POWER, POWER = 0.75, 0.5
POOL = 4000  # importance draws that stand for an emulator
IMPOSSIBLE = -1e100  # stands for the logarithm of zero, so that differences stay numbers
THIN = 6  # the emulator is cheap, so draws may be nearly independent


@kernel
def log_priors(priors: Floats, points: Floats) -> Floats:
    """The log-density of tabulated priors at each point, in the sampler's coordinates."""
    totals = np.zeros(len(points))
    for i in range(len(points)):
        for k in range(len(priors)):
            x, stretch, _ = constrain(priors[k, 0], priors[k, 1], points[i, k])
            inside = priors[k, 0] < x < priors[k, 1] and stretch > 0
            totals[i] += log_prior(priors[k], x)[0] + math.log(stretch) if inside else IMPOSSIBLE
    return totals


@dataclass(frozen=True, eq=False)
class Posterior:
    """Tabulated priors and a likelihood, in the sampler's coordinates.

    ``features`` maps the parameters (point, ·) to coordinates in which the log-likelihood is
    nearly quadratic, right up to the ends of their ranges, and then to any other functions of them
    on which it may depend simply. Each level above 0 refines the filter in one respect;
    ``remaining`` is the share of its change that more refinement would add.
    """

    priors: Floats
    loglik: Loglik
    features: Callable[[Floats], Floats] = np.asarray
    cost: float = 1e-3  # roughly the seconds that a value takes
    remaining: tuple[float, ...] = (REMAINING,)

    def logliks(self, points: Floats, level: int = 0) -> Floats:
        possible = log_priors(self.priors, points) > IMPOSSIBLE
        found, values = np.full(len(points), IMPOSSIBLE), constrained(self.priors, points)
        found[possible] = thread_map(lambda row: self.loglik(row, level), values[possible])
        return np.fmax(found, IMPOSSIBLE)

    def values(self, points: Floats) -> Floats:
        return log_priors(self.priors, points) + self.logliks(points)


def reweighting_error(values: Floats, log_weights: Floats, corrections: Floats) -> float:
    """How far adding ``corrections`` to the log-density moves any mean or sd, in sds.

    ``values`` (point, parameter) is a weighted sample. A move counts as its standard error, and
    further as far as it exceeds what chance gives the largest of them.
    """
    before, after = (np.exp(log - log.max()) for log in (log_weights, log_weights + corrections))
    before, after = before / before.sum(), after / after.sum()
    centred = values - before @ values
    z = centred / np.sqrt(before @ centred**2 + 1e-300)
    moves = (after - before)[:, None] * np.hstack([z, (z**2 - 1) / 2])
    square, variance = moves.sum(axis=0) ** 2, (moves**2).sum(axis=0)
    return float(np.sqrt(np.maximum(square - CHANCE * variance, 0) + variance).max())


@dataclass(frozen=True, eq=False)
class _Surrogate:
    """The posterior with an emulator in place of its likelihood, or ``powers`` of its two parts."""

    posterior: Posterior
    emulator: Emulator
    slope: Floats  # of a linear correction
    powers: tuple[float, float] = (1.0, 1.0)
    cost = 1e-5

    def values(self, points: Floats) -> Floats:
        priors = self.posterior.priors
        features = self.posterior.features(constrained(priors, points))
        loglik = self.emulator(features) + points @ self.slope
        return self.powers[0] * log_priors(priors, points) + self.powers[1] * loglik

    def draw(self, mixture: Mixture, size: int, rng: np.random.Generator) -> tuple[Mixture, Floats]:
        """Different points that follow it, and the proposal with a component where it was thin."""
        for _ in range(2):
            pool = mixture.draw(POOL, rng)
            log = self.values(pool) - mixture.logpdf(pool)
            weights = np.exp(np.minimum(log - np.sort(log)[-30], 0))  # never a mere handful
            if len(mixture.weights) < MAX_COMPONENTS:
                mixture = mixture.extended(pool[log.argmax()])
            for _ in range(2):
                mixture = mixture.refitted(pool, weights / weights.sum())
        return mixture, pool[rng.permutation(np.argsort(-log - rng.gumbel(size=POOL))[:size])]


class _Sample(NamedTuple):
    """Points, their weights under the posterior, and the filter's log-likelihoods there."""

    points: Floats
    log_weights: Floats
    logliks: Floats


def _emulate(
    posterior: Posterior, mixture: Mixture, rng: np.random.Generator
) -> tuple[_Surrogate, Mixture, _Sample, float]:
    """Run rounds until the emulator passes its test, starting from a rough proposal.

    Also gives a proposal that is fitted to the surrogate, the last round, and the error it showed.
    """
    priors, size = posterior.priors, 20 + 8 * len(posterior.priors)
    least = min(max(LEAST_SECONDS / posterior.cost, 2 * size), 4 * size)
    new, expected, emulator = mixture.draw(size, rng), None, None
    points, found, drawn = new[:0], np.empty(0), np.empty(0)
    last: _Sample
    error: float
    with progress("Mapping the posterior", 1) as advance:
        while True:
            logliks, done = posterior.logliks(new), False
            if np.median(logliks) <= IMPOSSIBLE / 2:
                raise ValueError("the model cannot explain the series with most of its parameters")
            points, found = np.vstack([points, new]), np.append(found, logliks)
            advance(len(new) / len(points) * size / len(points))
            if expected is not None and len(points) >= least:
                last = _Sample(new, expected - drawn, logliks)
                misfit = logliks + log_priors(priors, new) - expected
                error = reweighting_error(constrained(priors, new), last.log_weights, misfit)
                goal = GOAL if len(points) < MOST_POINTS / 4 else TOLERANCE
                done = error < goal or len(points) > MOST_POINTS
            # A kernel that has passed is kept: another could raise a hill that no test has seen.
            features, relevance = (
                posterior.features(constrained(priors, points)),
                found + log_priors(priors, points),
            )
            emulator = Emulator(features, len(priors), found, relevance, emulator if done else None)
            surrogate = _Surrogate(posterior, emulator, np.zeros(len(priors)))
            if done:
                return surrogate, mixture, last, error
            widened = replace(surrogate, powers=(PRIOR_POWER, POWER))
            mixture, new = widened.draw(mixture, max(size, len(points) // 3), rng)
            expected, drawn = surrogate.values(new), widened.values(new)


def _refine(
    posterior: Posterior, sample: _Sample, level: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """The slope that corrects the filter's log-likelihood to a finer one's, and the error left."""
    # Priority sampling (Duffield, Lund and Thorup, 2007) spends the dear runs where the weight is.
    priority = sample.log_weights + rng.standard_exponential(len(sample.points))
    order, differences = np.argsort(-priority), np.empty(0)
    cuts = np.append(priority[order], -np.inf)
    with progress("Checking against a finer filter", CHECKS[1]) as advance:
        # Mere roughness averages away, so a filter that fails at a few points is tried at more.
        for part in blocks(min(len(sample.points), CHECKS[1]), CHECKS[0]):
            points, log_weights, logliks = (field[order[: part.stop]] for field in sample)
            log_weights = np.maximum(log_weights, cuts[part.stop])
            finer = posterior.logliks(points[part], level)
            differences = np.append(differences, np.clip(finer - logliks[part], -100, 100))
            test = partial(reweighting_error, constrained(posterior.priors, points), log_weights)
            advance(CHECKS[0])
            error = test(differences)
            root = np.exp((log_weights - log_weights.max()) / 2)
            line = np.c_[points, np.ones(len(points))] * root[:, None]
            slope = np.linalg.lstsq(line, differences * root)[0][:-1]
            # A fitted line leaves less than the noise, and carries some of it.
            spent = math.sqrt(max(1 - 2 * line.shape[1] / len(line), 0.01))
            left = test(differences - points @ slope) / spent
            if (left := max(left, posterior.remaining[level - 1] * error)) >= error:
                slope, left = np.zeros(len(slope)), error
            if left < GOAL:
                break
    return slope, left


def _normal(mode: Maximum, power: float) -> Mixture:
    return Mixture(np.ones(1), mode.point[None], mode.root[None] / power**0.5)


def _run(
    target: Any,
    mixture: Mixture,
    thin: int,
    shape: tuple[int, int],
    rng: np.random.Generator,
    finish: Callable[[Floats], F],
) -> F:
    count, draws = shape
    chains = IndependenceChains(target, mixture, mixture.means[0], chain_generators(rng, count))
    thread_map(lambda chain: chains.run(chain, 1, BURN_IN, lambda _: None), range(count))
    return run_on(chains, count, draws, finish, thin)[0]


def sample_exact(
    posterior: Posterior,
    mode: Maximum,
    shape: tuple[int, int],
    rng: np.random.Generator,
    finish: Callable[[Floats, float], F],
) -> F:
    """As ``sample_approximate``, for a likelihood that is exact and cheap: there is no error."""
    mixture = adapt(cast(Target, posterior), _normal(mode, 1.0), rng)[0]
    priors = posterior.priors
    return _run(posterior, mixture, 1, shape, rng, lambda u: finish(constrained(priors, u), 0.0))


def sample_approximate(
    posterior: Posterior,
    mode: Maximum,
    shape: tuple[int, int],
    rng: np.random.Generator,
    finish: Callable[[Floats, float], F],
) -> F:
    """Run chains of this ``shape`` (chain, draw), from a ``mode`` that need only be rough.

    ``finish`` makes the fit from the parameters (chain, draw, ·) and the measured error of their
    means and sds, in sds. Where that is above ``TOLERANCE``, the draws are not the posterior's.
    """
    surrogate, wide, last, emulator_error = _emulate(posterior, _normal(mode, POWER), rng)
    levels = range(1, len(posterior.remaining) + 1)
    slopes, errors = zip(*(_refine(posterior, last, level, rng) for level in levels), strict=True)
    surrogate = replace(surrogate, slope=np.sum(slopes, axis=0))
    error = max(emulator_error, *errors)
    close = surrogate.draw(replace(wide, roots=wide.roots * POWER**0.5), 0, rng)[0]
    # The wide components carry the chains along any ridge that the close ones pass over.
    shares = np.append(0.7 * close.weights, 0.3 * wide.weights)
    mixture = Mixture(
        shares, np.vstack([close.means, wide.means]), np.vstack([close.roots, wide.roots])
    )
    return _run(
        surrogate,
        mixture,
        THIN,
        shape,
        rng,
        lambda u: finish(constrained(posterior.priors, u), error),
    )
