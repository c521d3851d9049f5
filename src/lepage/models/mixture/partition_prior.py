"""The prior of the partition: V(n, k) · ∏ (1 − α)_{size − 1}, with V given or learned."""

import math
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import lean_subroutine
from lepage.numerics.types import Floats, Ints
from lepage.partitions.gibbs import GibbsProcess

ALPHA_SHAPE = 4.0  # a learned α is Beta(1, 4), and a learned θ + α is Exponential(1)
STEPS = 8  # Metropolis steps for α and θ in one iteration

# For each prior given by name: the starting α and θ, and how many of them are learned.
LEARNED = {"pitman-yor": (0.1, 1.0, 2), "dirichlet": (0.0, 1.0, 1)}


class PartitionPrior(NamedTuple):
    """Both tables are indexed by the number of clusters k."""

    learned: int  # 0: V is given; 1: θ is learned; 2: α and θ are
    log_weights: Floats  # log V(n, k), if it is given
    openings: Floats  # V(n, k + 1) / V(n, k), the weight of a new cluster beside k others


def tabulate(prior: GibbsProcess | str, n: int) -> tuple[PartitionPrior, float, float]:
    """The tables for n points, with α and θ. If those are learned, these are starting values."""
    if isinstance(prior, str):
        alpha, theta, learned = LEARNED[prior]
        openings = np.append(1.0, theta + alpha * np.arange(1, n + 1))
        return PartitionPrior(learned, np.empty(0), openings), alpha, theta
    logs = np.append(0.0, prior.log_weight(n, np.arange(1, n + 1)))
    openings = np.zeros(n + 1)
    ratios = np.exp(np.diff(logs[logs > -math.inf]))
    openings[: len(ratios)], openings[0] = ratios, 1.0
    return PartitionPrior(0, logs, openings), float(prior.alpha), math.nan


@lean_subroutine
def log_prior(prior: PartitionPrior, sizes: Ints, alpha: float, theta: float) -> float:
    """The log-probability of the partition, with the log-density of what is learned."""
    n, value = 0.0, -len(sizes) * math.lgamma(1 - alpha)
    for size in sizes:
        n += size
        value += math.lgamma(size - alpha)
    if not prior.learned:
        return value + prior.log_weights[len(sizes)]
    if prior.learned == 2:
        value += math.log(ALPHA_SHAPE) + (ALPHA_SHAPE - 1) * math.log(1 - alpha)
    # The prior keeps θ small, so V needs none of the care of ``log_weight``, nor its compile time.
    for k in range(1, len(sizes)):
        value += math.log(theta + k * alpha)
    return value + math.lgamma(theta + 1) - math.lgamma(theta + n) - (theta + alpha)


@lean_subroutine
def learn_prior(
    prior: PartitionPrior, sizes: Ints, alpha: float, theta: float, rng: np.random.Generator
) -> tuple[float, float]:
    """New α and θ given the partition. ``prior.openings`` follows them."""
    current = log_prior(prior, sizes, alpha, theta)
    for turn in range(STEPS):
        jump = 3 / math.sqrt(len(sizes)) * rng.standard_normal()
        new_alpha, mass = alpha, theta + alpha
        if prior.learned == 2 and turn % 2:
            new_alpha = alpha / (alpha + (1 - alpha) * math.exp(jump))
            jacobian = math.log(new_alpha * (1 - new_alpha) / (alpha * (1 - alpha)))
        else:
            mass, jacobian = mass * math.exp(jump), jump
        proposed = log_prior(prior, sizes, new_alpha, mass - new_alpha)
        if proposed - current + jacobian > -rng.standard_exponential():
            alpha, theta, current = new_alpha, mass - new_alpha, proposed
    for k in range(1, len(prior.openings)):
        prior.openings[k] = theta + k * alpha
    return alpha, theta
