"""The compiled loop of one Markov chain."""

import math
from typing import Any, NamedTuple

import numpy as np

from lepage.models.mixture.birth_death import birth_death
from lepage.models.mixture.clusters import (
    Base,
    Clusters,
    build,
    empty_clusters,
    log_marginal,
    whitened_base,
)
from lepage.models.mixture.collapsed import gibbs, split_merge
from lepage.models.mixture.components import (
    Components,
    draw_components,
    draw_labels,
    empty_components,
)
from lepage.models.mixture.hamiltonian import hamiltonian
from lepage.models.mixture.joining import join
from lepage.models.mixture.learning import (
    Hyperprior,
    learn_kappa,
    learn_scale,
    learn_tail,
    log_scale_volume,
)
from lepage.models.mixture.partition_prior import PartitionPrior, learn_prior, log_prior
from lepage.models.mixture.state import State, rotate, whiten
from lepage.numerics.compile import allocating_subroutine, lean_kernel, lean_subroutine
from lepage.numerics.types import Floats, Ints

# The columns of a trace. The last three serve the warm-up. ``log_mass`` estimates the log of the
# posterior mass of the arrangement that the chain is in, as in Chib's method.
TRACE = (
    *("n_clusters", "log_posterior", "rand_distance", "alpha", "theta"),
    *("log_mass", "accepted", "rows"),
)
START: Any = np.int64(0)  # a literal 0 would have ``whiten`` compiled a second time


class Plan(NamedTuple):
    """The work of one iteration."""

    points: Ints  # these get Gibbs updates in every iteration
    run: int  # and so do this many in a row, from a random start
    splits: int  # proposals to split or merge
    births: int  # proposals of a birth or a death
    reach: float  # leapfrog steps where no label is in doubt; 0 for no Hamiltonian move
    step: float  # their length
    learns_base: bool
    hyperprior: Hyperprior
    reference: Ints  # a partition from which to measure the distance; may be empty


class Room(NamedTuple):
    """A chain's working memory. After an iteration, ``clusters`` and ``groups`` describe it."""

    x: Floats
    constants: Floats
    clusters: Clusters
    components: Components
    groups: Ints  # each component's cluster
    # The moves make no arrays, which spares them the counting of references. They work in these.
    integers: Ints
    vectors: Floats
    squares: Floats  # like ``components.maps``: one for each cluster, or two for each slot

    @classmethod
    def empty(cls, x: Floats, slots: int) -> "Room":
        """Room for points like ``x``, in up to ``slots`` components."""
        blocks, width, n = x.shape
        parts = empty_clusters(n + 3, x), empty_components(slots, x), np.arange(n)
        scratch = np.empty((2, 2 * n + 1), np.int64), np.empty((5, n + width))
        squares = np.empty((max(n, 2 * slots) + 3, blocks, width, width))
        return cls(np.empty_like(x), np.empty(n + 3), *parts, *scratch, squares)


@lean_subroutine
def _log_density(clusters: Clusters, k: int, base: Base, root: Floats, n: int) -> float:
    """The log-density of the n points given the partition, before they were whitened."""
    value = 0.0
    for j in range(k):
        value += log_marginal(base, clusters, j)
    for g in range(root.shape[0]):
        for r in range(root.shape[1]):
            value -= n * math.log(root[g, r, r])
    return value


@allocating_subroutine
def _rand_distance(labels: Ints, groups: Ints, count: int, reference: Ints) -> float:
    """The share of pairs of points that are together in just one of two partitions."""
    others = 0
    for label in reference:
        others = max(others, label + 1)
    shared = np.zeros((count + 1) * (others + 1))  # the last row and column are the margins
    pairs = 0.0
    for i, other in enumerate(reference):
        start = groups[labels[i]] * (others + 1)
        cell, row, column = start + other, start + others, count * (others + 1) + other
        pairs += shared[row] + shared[column] - 2 * shared[cell]
        for place in (cell, row, column):
            shared[place] += 1
    return pairs / max(len(labels) * (len(labels) - 1) / 2, 1.0)


@lean_kernel
def advance(
    data: Floats,
    state: State,
    k: int,
    room: Room,
    prior: PartitionPrior,
    plan: Plan,
    homeless: Ints,
    recorded: Ints,
    trace: Floats,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Update ``state`` once for each row of ``trace``; return the rows filled and the new k.

    First the ``homeless`` points, labelled −1, draw their labels. Clusters are found only for the
    rows that are ``recorded``. It stops early if there is too little room for components. Each move
    treats the early points differently, so every iteration starts the data at a random point.
    """
    n = data.shape[2]
    x, constants, clusters, components, groups, integers, vectors, squares = room
    partition, weights, root, numbers = state
    kappa, df, tail, alpha, theta = numbers
    labels, visits = integers[0, :n], integers[1, : plan.run + len(plan.points)]
    scales, spare, ones = vectors[4, :n], vectors[0, :n], data[0, 0]
    base = whitened_base(kappa, df, tail, x, constants)
    whiten(data, START, root, weights, x)
    build(clusters, kappa, x, partition, k)
    k = gibbs(x, partition, clusters, k, base, alpha, prior.openings, homeless, vectors[0], rng)
    for row in range(len(trace)):
        if k + plan.births > len(components.rows):
            return row, k
        shift = int(rng.random() * n)
        rotate(partition, shift, labels)
        whiten(data, shift, root, ones, x)
        draw_components(x, labels, clusters, k, base, alpha, components, rng)
        accepted, rows, weighting, log_mass = False, 0, 0.0, 0.0
        if plan.reach:
            step = plan.step * (0.5 + rng.random())
            accepted, rows = hamiltonian(
                x, components, k, base, alpha, step, plan.reach, vectors, squares, rng
            )
        if plan.births or plan.reach:
            k = birth_death(
                x, components, clusters, k, base, alpha, prior.openings, plan.births, spare, rng
            )
            log_mass -= draw_labels(components, k, labels, rng)
        if tail < math.inf:
            tail, weighting = learn_tail(components, labels, base, scales, rng)
            for i in range(n):
                weights[i + shift - n] = scales[i]
        if plan.learns_base:
            kappa = learn_kappa(components.maps, k, kappa, plan.hyperprior.kappa_limit, rng)
            df = learn_scale(components.maps, k, df, plan.hyperprior, root, squares, rng)
        base = whitened_base(kappa, df, tail, x, constants)
        whiten(data, shift, root, scales if tail < math.inf else ones, x)
        build(clusters, kappa, x, labels, k)
        log_mass += weighting + _log_density(clusters, k, base, root, n)
        log_mass += log_prior(prior, clusters.sizes[:k], alpha, theta)
        if plan.learns_base:
            log_mass += log_scale_volume(root, df, plan.hyperprior, clusters.sizes[:k])

        k = split_merge(
            x, labels, clusters, k, base, alpha, prior.openings, plan.splits, integers[1], rng
        )
        for i in range(len(visits)):
            visits[i] = i if i < plan.run else (plan.points[i - plan.run] - shift) % n
        k = gibbs(x, labels, clusters, k, base, alpha, prior.openings, visits, vectors[0], rng)
        if prior.learned:
            alpha, theta = learn_prior(prior, clusters.sizes[:k], alpha, theta, rng)
        rotate(labels, n - shift, partition)
        for place, number in enumerate((kappa, df, tail, alpha, theta)):
            numbers[place] = number

        count, distance = k, 0.0
        density = weighting + _log_density(clusters, k, base, root, n)
        density += log_prior(prior, clusters.sizes[:k], alpha, theta)
        if recorded[row]:
            if tail < math.inf:
                count = join(clusters, k, base, root, groups, squares)
            distance = _rand_distance(partition, groups, count, plan.reference)
        record = float(count), density, distance, alpha, theta, log_mass, 1.0 * accepted, 1.0 * rows
        for column, value in enumerate(record):
            trace[row, column] = value
    return len(trace), k
