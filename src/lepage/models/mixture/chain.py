"""The compiled loop of one Markov chain."""

import math
from typing import NamedTuple

import numpy as np

from lepage.models.mixture.birth_death import birth_death
from lepage.models.mixture.clusters import Base, Clusters, build, log_marginal
from lepage.models.mixture.collapsed import gibbs, split_merge
from lepage.models.mixture.components import Components, draw_components, draw_labels
from lepage.models.mixture.hamiltonian import hamiltonian
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Floats, Ints
from lepage.partitions.eppf import log_eppf

# The columns of a trace. The last two serve the warm-up.
TRACE = ("n_clusters", "log_posterior", "alpha", "theta", "accepted", "rows")

ALPHA_SHAPE = 4.0  # a learned α is Beta(1, 4), and a learned θ + α is Exponential(1)
PRIOR_STEPS = 8  # Metropolis steps for α and θ in one iteration


class Plan(NamedTuple):
    """The work of one iteration."""

    points: Ints  # these get Gibbs updates in every iteration
    run: int  # and so do this many in a row, from a random start
    splits: int  # proposals to split or merge
    births: int  # proposals of a birth or a death
    reach: float  # leapfrog steps where no label is in doubt; 0 for no Hamiltonian move
    step: float  # their length
    learned: int  # 0: α and θ are given; 1: θ is learned; 2: both are


@subroutine
def _log_prior(sizes: Ints, alpha: float, theta: float, learned: int) -> float:
    """The log-probability of the partition, with the log-density of what is learned."""
    value = log_eppf(sizes, alpha, theta)
    if learned == 2:
        value += math.log(ALPHA_SHAPE) + (ALPHA_SHAPE - 1) * math.log(1 - alpha)
    return value - (theta + alpha) if learned else value


@subroutine
def _learn(
    sizes: Ints, alpha: float, theta: float, learned: int, rng: np.random.Generator
) -> tuple[float, float, float]:
    """New α and θ given the partition, and their ``_log_prior``."""
    current = _log_prior(sizes, alpha, theta, learned)
    for turn in range(PRIOR_STEPS if learned else 0):
        jump = 3 / math.sqrt(len(sizes)) * rng.standard_normal()
        new_alpha, mass = alpha, theta + alpha
        if learned == 2 and turn % 2:
            new_alpha = alpha / (alpha + (1 - alpha) * math.exp(jump))
            jacobian = math.log(new_alpha * (1 - new_alpha) / (alpha * (1 - alpha)))
        else:
            mass, jacobian = mass * math.exp(jump), jump
        proposed = _log_prior(sizes, new_alpha, mass - new_alpha, learned)
        if proposed - current + jacobian > -rng.standard_exponential():
            alpha, theta, current = new_alpha, mass - new_alpha, proposed
    return alpha, theta, current


@subroutine
def _rotate(values: np.ndarray, shift: int, out: np.ndarray) -> None:
    """``out = np.roll(values, -shift)``."""
    cut = len(values) - shift
    for source, target in ((values[shift:], out[:cut]), (values[:shift], out[cut:])):
        for i in range(len(source)):
            target[i] = source[i]


@kernel
def advance(
    data: Floats,
    x: Floats,
    partition: Ints,
    clusters: Clusters,
    components: Components,
    k: int,
    base: Base,
    alpha: float,
    theta: float,
    plan: Plan,
    trace: Floats,
    rng: np.random.Generator,
) -> int:
    """Update ``partition`` once for each row of ``trace``, and return the number of rows filled.

    It stops early if ``components`` has too little room. Each move treats the early points
    differently, so every iteration starts the data, copied to ``x``, at a random point.
    """
    blocks, width, n = data.shape
    labels, visits = np.empty(n, np.int64), np.empty(plan.run + len(plan.points), np.int64)
    build(clusters, base.kappa, data, partition, k)
    for row in range(len(trace)):
        if k + plan.births > len(components.rows):
            return row
        shift = int(rng.random() * n)
        _rotate(partition, shift, labels)
        for g in range(blocks):
            for c in range(width):
                _rotate(data[g, c], shift, x[g, c])
        accepted, rows = False, 0
        if plan.births or plan.reach:
            draw_components(x, labels, clusters, k, base.df, alpha, components, rng)
            if plan.reach:
                step = plan.step * (0.5 + rng.random())
                accepted, rows = hamiltonian(x, components, k, base, alpha, step, plan.reach, rng)
            k = birth_death(x, components, clusters, k, base, alpha, theta, plan.births, rng)
            draw_labels(components, k, labels, rng)
            build(clusters, base.kappa, x, labels, k)
        k = split_merge(x, labels, clusters, k, base, alpha, theta, plan.splits, rng)
        for i in range(len(visits)):
            visits[i] = i if i < plan.run else (plan.points[i - plan.run] - shift) % n
        k = gibbs(x, labels, clusters, k, base, alpha, theta, visits, rng)
        alpha, theta, density = _learn(clusters.sizes[:k], alpha, theta, plan.learned, rng)
        for j in range(k):
            density += log_marginal(base, clusters.sizes[j], clusters.log_dets[j])
        record = float(k), density, alpha, theta, 1.0 if accepted else 0.0, float(rows)
        for column in range(len(record)):
            trace[row, column] = record[column]
        _rotate(labels, n - shift, partition)
    return len(trace)
