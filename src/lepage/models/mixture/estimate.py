"""One clustering from many draws: the one with the least expected variation of information.

With f(m) = m log m, the variation of information between two partitions of n points is
(Σ f(sizes of one) + Σ f(sizes of the other) − 2 Σ f(sizes of their intersections)) / n. The search
keeps the table of intersections with every draw, so it works on the exact expected loss, not on a
bound, and needs no n × n array.

Draws are held as ``members[point, draw]``, with the clusters of all draws numbered in one series.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from lepage.numerics.compile import kernel
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats, Ints

Members = NDArray[np.int32]

CANDIDATES = 16  # draws whose expected loss is computed
# The search starts from the best of the candidates with few, a middling number and many clusters.
# The best of all are often the coarsest, and no move parts a cluster.
STARTS = 3
MAX_SWEEPS = 100  # a guard only: every sweep lowers the loss, and a few are enough
TOLERANCE = 1e-9  # a gain in n · loss that is only rounding
BLOCK = 20_000  # points in one call of a kernel


def number_clusters(partitions: NDArray[np.integer]) -> Members:
    """``members`` from labels (draw, point) that count from 0 in each draw."""
    counts = partitions.max(axis=1).astype(np.int32) + 1
    return np.add(partitions.T, np.cumsum(counts) - counts, dtype=np.int32, order="C")


def by_size(labels: NDArray[np.integer]) -> Ints:
    """The same partition, with the largest cluster as 0; equals go by their first points."""
    _, first, dense, sizes = np.unique(labels, True, True, True)
    return np.argsort(np.lexsort((first, -sizes)))[dense]


@kernel
def _count(members: Members, labels: Ints, table: Members) -> None:
    for i in range(len(labels)):
        for draw in range(members.shape[1]):
            table[labels[i], members[i, draw]] += 1


def intersections(members: Members, labels: Ints, spare: int = 0) -> Members:
    """How many points each cluster of ``labels`` shares with each cluster of each draw."""
    table = np.zeros((labels.max() + 1 + spare, members[:, -1].max() + 1), np.int32)
    _count(members, labels, table)
    return table


@kernel
def _move_points(members: Members, labels: Ints, table: Members, sizes: Ints, rises: Floats) -> int:
    """Move each point to the cluster that is best for it. ``rises[m]`` is f(m + 1) − f(m)."""
    draws, moved = members.shape[1], 0
    for i in range(len(labels)):
        own = best = labels[i]
        least, tried_empty = np.inf, False
        for j in range(len(sizes)):
            if sizes[j] == 0 and tried_empty:
                continue
            tried_empty |= sizes[j] == 0
            inside, shared = int(j == own), 0.0
            for draw in range(draws):
                shared += rises[table[j, members[i, draw]] - inside]
            cost = rises[sizes[j] - inside] - 2 * shared / draws - inside * TOLERANCE
            if cost < least:
                least, best = cost, j
        if best != own:
            for draw in range(draws):
                table[own, members[i, draw]] -= 1
                table[best, members[i, draw]] += 1
            sizes[own] -= 1
            sizes[best] += 1
            labels[i] = best
            moved += 1
    return moved


def _m_log_m(most: int) -> Floats:
    """f(0), ..., f(most)."""
    return np.arange(most + 1) * np.log(np.arange(most + 1).clip(1))


def expected_variation(members: Members, labels: Ints) -> float:
    """The mean variation of information between a clustering and the draws, in nats."""
    (n, draws), table = members.shape, intersections(members, labels)
    f = _m_log_m(n)
    theirs = (f[table.sum(axis=0)].sum() - 2 * f[table].sum()) / draws
    return max(f[np.bincount(labels)].sum() + theirs, 0.0) / n


def minimise_variation(members: Members) -> Ints:
    """The clustering with the least ``expected_variation``.

    From the best few draws, and from a single cluster, points are moved and clusters joined while
    that lowers the loss.
    """
    n, draws = members.shape
    f, loss = _m_log_m(n + 1), partial(expected_variation, members)
    rises = np.diff(f)

    def growth(a: Ints | Members, b: Ints | Members) -> Floats:
        return f[a + b] - f[a] - f[b]

    def join(labels: Ints) -> bool:
        table, sizes, joined = intersections(members, labels), np.bincount(labels), False
        for j in range(len(table) - 1, 0, -1):  # small clusters first
            met = np.flatnonzero(table[j])  # few, where the clusters are many
            shared = growth(table[:j, met], table[j, met]).sum(axis=1)
            gains = 2 * shared / draws - growth(sizes[:j], sizes[j])
            if gains[best := gains.argmax()] > TOLERANCE:
                table[best] += table[j]
                sizes[best] += sizes[j]
                labels[labels == j], joined = best, True
        return joined

    def descend(labels: Ints) -> Ints:
        for _ in range(MAX_SWEEPS):
            table = intersections(members, labels, spare=labels.max() + 2)
            sizes, moved = np.bincount(labels, minlength=len(table)), 0
            for part in blocks(n, BLOCK):
                checkpoint()
                moved += _move_points(members[part], labels[part], table, sizes, rises)
            labels = by_size(labels)
            if not join(labels) and not moved:
                break
            labels = by_size(labels)
        return labels

    picked = np.unique(np.linspace(0, draws - 1, CANDIDATES).astype(int))
    ordered = sorted((by_size(members[:, draw]) for draw in picked), key=np.max)
    starts = [min(part, key=loss) for part in np.array_split(ordered, min(STARTS, len(picked)))]
    return min(thread_map(descend, [*starts, np.zeros(n, np.int64)]), key=loss)


def _matches(members: Members, labels: Ints) -> Ints:
    """For each cluster of each draw, the one of ``labels`` with which it has most in common.

    It is −1 for a point that the draw leaves alone, unless it is alone in ``labels`` too.
    """
    table = intersections(members, labels)
    match = table.argmax(axis=0)
    match[(table.sum(axis=0) == 1) & (np.bincount(labels)[match] > 1)] = -1
    return match


def place_singletons(members: Members, labels: Ints) -> Ints:
    """Move each point that is alone in ``labels`` to its most probable cluster, if that is another.

    The least loss leaves a point alone whenever no cluster has it in half the draws, even if no
    draw leaves it alone. Each row with too few cells to place it would then count as a cluster.
    """
    match, placed = _matches(members, labels), labels.copy()
    for i in np.flatnonzero(np.bincount(labels)[labels] == 1):
        placed[i] = np.bincount(match[members[i]]).argmax()
    return by_size(placed)


def certainties(members: Members, labels: Ints) -> Floats:
    """The share of draws in which each point's cluster matches that of its label."""
    match, parts = _matches(members, labels), blocks(len(labels), BLOCK)
    return np.concatenate([(match[members[p]] == labels[p, None]).mean(axis=1) for p in parts])
