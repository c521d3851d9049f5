"""One clustering from many draws: the one with the least expected variation of information.

With f(m) = m log m, the variation of information between two partitions of n points is
(Σ f(sizes of one) + Σ f(sizes of the other) − 2 Σ f(sizes of their intersections)) / n. The search
keeps the table of intersections with every draw, so it works on the exact expected loss, not on a
bound, and needs no n × n array.

Draws are held as ``members[point, draw]``, with the clusters of all draws numbered in one series.
"""

import numpy as np
from numpy.typing import NDArray

from lepage.numerics.compile import kernel
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats, Ints

Members = NDArray[np.int32]

CANDIDATES = 16  # draws whose expected loss is computed
STARTS = 3  # the best candidates, from which the search starts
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


def minimise_variation(members: Members) -> tuple[Ints, float]:
    """The clustering, and its expected variation of information from the draws in nats.

    From the best few draws, and from a single cluster, points are moved and clusters joined while
    that lowers the loss.
    """
    n, draws = members.shape
    f = np.arange(n + 2) * np.log(np.maximum(np.arange(n + 2), 1))
    rises = np.diff(f)

    def loss(labels: Ints) -> float:
        """n times the expected loss, but for the draws' own term."""
        return f[np.bincount(labels)].sum() - 2 * f[intersections(members, labels)].sum() / draws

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
    starts = sorted((by_size(members[:, draw]) for draw in picked), key=loss)[:STARTS]
    best = min(thread_map(descend, [*starts, np.zeros(n, np.int64)]), key=loss)
    constant = f[intersections(members, best).sum(axis=0)].sum() / draws
    return best, max(loss(best) + constant, 0.0) / n


def certainties(members: Members, labels: Ints) -> Floats:
    """The share of draws in which each point's cluster has most in common with its label's.

    A point that a draw leaves alone agrees only if it is alone in ``labels`` too.
    """
    table = intersections(members, labels)
    match = table.argmax(axis=0)
    match[(table.sum(axis=0) == 1) & (np.bincount(labels)[match] > 1)] = -1
    parts = blocks(len(labels), BLOCK)
    return np.concatenate([(match[members[p]] == labels[p, None]).mean(axis=1) for p in parts])
