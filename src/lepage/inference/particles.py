"""Resampling and stratified sampling for particle methods."""

import math
from functools import cache
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import lean_subroutine
from lepage.numerics.types import Floats, Ints

RESERVE = 1.0  # most particles set aside for classes that may matter later, for each of the rest


@lean_subroutine
def systematic(weight: Floats, u: float, picks: Ints) -> float:
    """Fill ``picks`` with rising indices in proportion to ``weight``, and return its sum.

    ``u`` is uniform on [0, 1). An index of weight zero is never picked.
    """
    total, last = 0.0, 0
    for i in range(len(weight)):
        total += weight[i]
        last = i if weight[i] > 0 else last
    # Marking where each index's run starts, then summing the marks, needs no branch on the data.
    for k in range(len(picks)):
        picks[k] = 0
    scale, reached = len(picks) / total, 0.0
    for i in range(last):
        reached += weight[i]
        start = int(reached * scale + u)
        if start < len(picks):
            picks[start] += 1
    for k in range(1, len(picks)):
        picks[k] += picks[k - 1]
    return total


@cache
def lattice(dimensions: int) -> Floats:
    """Steps g such that the points i·g mod 1 fill the unit cube evenly.

    They are the golden ratio, then the square roots of the primes other than 5.
    """
    primes = (n for n in count(2) if n != 5 and all(n % k for k in range(2, math.isqrt(n) + 1)))
    return np.sqrt([(3 + 5**0.5) / 2, *islice(primes, dimensions)][:dimensions]) % 1


class Classes(NamedTuple):
    """A sorting of particles into classes, for ``resample``.

    The caller fills ``label`` and ``gain`` for each particle. Its gain is the factor by which
    later data could plausibly raise its share of the weight. The other arrays are scratch.
    """

    label: Ints
    gain: Floats
    order: Ints
    priority: Floats
    start: Ints
    mass: Floats
    worth: Floats


def new_classes(particles: int, labels: int) -> Classes:
    """Room for this many particles, with labels in ``range(labels)``."""
    sizes = [particles] * 4 + [labels] * 3
    kinds = [np.int64, float, np.int64, float, np.int64, float, float]
    return Classes(*map(np.zeros, sizes, kinds))


@lean_subroutine
def resample(weight: Floats, classes: Classes, u: float, parent: Ints, kept: Floats) -> None:
    """Choose each new particle's ``parent`` and its weight ``kept``, without bias.

    Plain resampling drops an explanation of small weight even if the next observation would
    confirm it. Here a class also draws on a reserve, by the weight that it could come to have, and
    its particles are made lighter to match. Parents come out in the order of their labels, which
    makes systematic sampling, and a lattice laid over the new particles, far less noisy.
    """
    label, gain, order, priority, start, mass, worth = classes
    low = high = label[0]
    for i in range(len(weight)):
        low, high = min(low, label[i]), max(high, label[i])
    for c in range(low, high + 1):
        start[c], mass[c], worth[c] = 0, 0.0, 0.0
    for i in range(len(weight)):
        start[label[i]] += 1
        mass[label[i]] += weight[i]
        worth[label[i]] += weight[i] * gain[i]
    claims, placed = 0.0, 0
    for c in range(low, high + 1):
        if worth[c] > 1:  # it could take over: past that, more worth earns little
            worth[c] = 1 + min(math.log(worth[c]) / 5, 4.0)
        claims += worth[c]
        start[c], placed = placed, placed + start[c]
    rate = RESERVE / max(claims, 2.0)
    for i in range(len(weight)):
        c = label[i]
        order[start[c]] = i
        priority[start[c]] = weight[i] * (1 + rate * worth[c] / mass[c]) if weight[i] > 0 else 0.0
        start[c] += 1
    each = systematic(priority, u, parent) / len(parent)
    for i in range(len(parent)):
        place = parent[i]
        parent[i] = order[place]
        kept[i] = each * weight[order[place]] / priority[place]
