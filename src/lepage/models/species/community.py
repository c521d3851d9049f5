"""A smooth estimate of the whole community: how many species have each chance of being drawn.

A species of rate λ turns up in one draw, or unit, with chance p = 1 − exp(−λ/n). The numbers of
species on a grid of log λ are fitted to the whole histogram, under a Gaussian prior on the
curvature of their logarithm. Nothing else is assumed of their shape, so whatever the counts
determine (any forecast up to m = n) comes out as sharp as Good and Toulmin's series, and what they
leave open is as uncertain as the histogram is irregular. Uncertainty is by Laplace's method.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import betainc, softmax

from lepage.numerics.types import Floats, Values
from lepage.partitions.counts import Counts

STEP = 0.35  # of the grid, in log λ; it integrates Poisson probabilities of counts up to 30
BELOW = 28  # nodes below the typical singleton's rate: they reach 1/18,000 of it
TYPICAL = 3.0  # the most that the typical singleton's rate, 2·f2/f1, is taken to be
ABOVE = 1.5  # how far the grid runs past the last count, in log λ
GRAIN = 3e-5  # the grid cannot fit the species seen r times to better than GRAIN · r² of them
COMMON = 3000  # species seen more often than this are left out: they tell nothing of the rest
# Counts are fitted singly up to 8, and then in classes that are wider than the grid's step.
CLASSES = np.round(np.concatenate([np.arange(8), 8 * 1.5 ** np.arange(16)]))
# The prior was chosen on the tuning sets of benchmarks/species_holdout.py; the optimum is flat.
SLOPE = (-0.5, 1.3)  # mean and deviation at the singletons' rate; −α under a power law
MEMORY = 5.0  # the span of log λ over which the curvature keeps its lasting part
# Kinds of community: the prior's weight, the mean curvature, and the deviations of
# its lasting part and of its white noise.
ROUGHNESS = np.array(
    [
        (1.0, -0.03, 0.07, 0.1),  # nearly a power law
        (0.5, -0.25, 0.2, 0.2),  # like a log-normal law
        (0.1, -0.3, 0.3, 0.7),
        (0.01, -0.5, 0.4, 3.0),  # separate classes, such as true k-mers and reading errors
        (0.03, -7.0, 4.0, 0.3),  # species of much the same abundance
    ]
)
LOCAL = -0.4  # further curvature for incidence data: real sets of plots run out of species sooner
LEVEL = 20.0  # the prior's deviation of the log number of species: next to flat
MAX_STEPS, SETTLED = 200, 1e-4  # of the climb; the latter is a rise of the log-posterior


@dataclass(frozen=True, eq=False)
class Community:
    """The fit to ``counts``. A first axis of the arrays runs over the rows of ``ROUGHNESS``."""

    counts: Counts
    rates: Floats
    weights: Floats  # the posterior probability of each roughness
    modes: Floats  # the likeliest numbers of species at the rates
    roots: Floats  # of the covariances of those numbers

    @cached_property
    def chances(self) -> Floats:
        """Each rate as the chance of turning up in one draw or unit."""
        return -np.expm1(-self.rates / self.counts.n)

    @cached_property
    def species(self) -> Floats:
        """The estimated number of species at each rate."""
        return self.weights @ self.modes

    @cached_property
    def _root(self) -> Floats:
        """Of the covariance of ``species``, within and between the kinds of roughness."""
        between = (self.modes - self.species)[:, :, None]
        parts = np.concatenate([self.roots, between], axis=2) * np.sqrt(self.weights)[:, None, None]
        return np.concatenate(parts, axis=1)

    def deviations(self, values: Floats) -> Floats:
        """Independent parts, on a last axis, of the error of ``values @ species``."""
        return values @ self._root

    def total(self, values: Floats) -> tuple[Values, Values]:
        """The sum over all species of ``values`` by rate, and its standard error."""
        return values @ self.species, np.linalg.norm(self.deviations(values), axis=-1)


def more_than(count: Values, draws: Values, chances: Floats) -> Floats:
    """The probability that a species turns up more than ``count`` times in ``draws``."""
    possible = count < draws
    return np.where(possible, betainc(count + 1, np.where(possible, draws - count, 1), chances), 0)


def fit_community(counts: Counts) -> Community:
    """Fit the community at each roughness, and weigh the fits by their evidence."""
    n, (f1, f2) = counts.n, counts.head(2)
    last = min(3 * counts.frequency[-1] + 5, COMMON, n)
    anchor = np.log(min((2 * f2 + 1) / (f1 + 1), TYPICAL))
    rates = np.exp(np.arange(anchor - BELOW * STEP, np.log(last) + ABOVE, STEP))
    edges = np.append(CLASSES[last > CLASSES], last)
    chances = -np.expm1(-rates / n)
    classes = np.maximum(-np.diff(more_than(edges[:, None], n, chances), axis=0), 1e-300)
    observed = np.bincount(np.searchsorted(edges, counts.frequency), counts.species, edges.size + 1)
    weights = 1 / (1 + observed[1:-1] * np.minimum(GRAIN * edges[1:] ** 2, STEP) ** 2)
    classes, observed = weights[:, None] * classes, weights * observed[1:-1]
    evidence, modes, roots = [], [], []
    priors = _priors(rates.size, 0.0 if counts.units is None else LOCAL)
    logs = priors[0][0] + np.log((observed.sum() + 0.5) / (classes @ np.exp(priors[0][0])).sum())
    for mean, precision, log_weight in priors:
        # Each fit starts from the one before it.
        logs, height, curvature = _climb(classes, observed, mean, precision, logs)
        factor = np.linalg.cholesky(curvature)
        root = np.exp(logs)[:, None] * np.linalg.inv(factor).T
        # What misfit remains, beyond chance, enlarges every error.
        expected = classes @ np.exp(logs)
        root *= np.sqrt(max(np.mean((observed - expected) ** 2 / (expected + 1)), 1))
        if counts.units is None:  # the chances of a draw add up to 1, which is no estimate
            total = chances @ root
            root -= np.outer(root @ total, total) / (total @ total)
        evidence.append(log_weight + height - np.log(np.diag(factor)).sum())
        modes.append(np.exp(logs))
        roots.append(root)
    return Community(counts, rates, softmax(evidence), np.array(modes), np.array(roots))


@cache
def _priors(nodes: int, further: float) -> list[tuple[Floats, Floats, float]]:
    """For each roughness: the mean and precision of the logs, and the log of its constant."""
    x = STEP * (np.arange(nodes) - BELOW)
    # The level, the slope and the curvatures determine the logs, and the other way round.
    unit = np.eye(nodes)
    slope = (unit[BELOW + 1] - unit[BELOW - 1]) / (2 * STEP)
    bends = np.diff(unit, 2, axis=0) / STEP**2
    lasting = np.exp(-np.abs(x[1:-1, None] - x[1:-1]) / MEMORY)
    priors = []
    for weight, bend, deviation, noise in ROUGHNESS:
        covariance = deviation**2 * lasting + noise**2 / STEP * np.eye(nodes - 2)
        precision = bends.T @ np.linalg.solve(covariance, bends)
        precision += np.outer(slope, slope) / SLOPE[1] ** 2 + np.diag(unit[BELOW]) / LEVEL**2
        constant = np.log(weight) - np.linalg.slogdet(covariance)[1] / 2
        priors.append((SLOPE[0] * x + (bend + further) * x**2 / 2, precision, constant))
    return priors


def _move(step: Floats) -> Floats:
    """The change of the logs that changes the numbers by these shares, as far as they can fall.

    The counts are linear in the numbers. A huge sample fixes them so tightly that a step which was
    straight in the logs could only creep.
    """
    return np.log1p(np.maximum(step, -0.5)) + 2 * np.minimum(step + 0.5, 0)


@np.errstate(divide="ignore")
def _climb(
    classes: Floats, observed: Floats, mean: Floats, precision: Floats, logs: Floats
) -> tuple[Floats, float, Floats]:
    """The posterior's mode by Fisher's scoring, with its log-height and its curvature."""
    divisor = np.maximum(observed, 1)

    def height(logs: Floats) -> float:
        excess = classes @ np.exp(logs) - observed
        # In this form the deviance of a class of 1e12 species does not drown in rounding.
        fit = observed @ np.log1p(excess / divisor) - excess.sum()
        return fit - (logs - mean) @ precision @ (logs - mean) / 2

    level = height(logs)
    for _ in range(MAX_STEPS):
        parts = classes * np.exp(logs)
        expected = np.maximum(parts.sum(axis=1), 1e-300)
        shares = parts / expected[:, None]
        gradient = (observed - expected) @ shares - precision @ (logs - mean)
        curvature = shares.T @ parts + precision
        step = np.linalg.solve(curvature, gradient)
        while (
            gradient @ step > SETTLED and not (higher := height(new := logs + _move(step))) >= level
        ):
            step /= 2
        if not gradient @ step > SETTLED:
            break
        logs, level = new, higher
    return logs, level, curvature
