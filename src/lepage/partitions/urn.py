"""The predictive rule, one draw at a time. Each draw takes one uniform number and constant time."""

from collections.abc import Callable

import numpy as np

from lepage.numerics.compile import kernel
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, checkpoint
from lepage.numerics.types import Floats, Ints

BATCH = 1 << 20  # draws in one call of the kernel


@kernel
def count_blocks(alpha: float, first: float, sizes: Ints, rng: np.random.Generator) -> Ints:
    """The number of blocks in a fresh partition of each size; ``first`` is θ + α."""
    counts = np.zeros(sizes.size, np.int64)
    for j in range(sizes.size):
        opened = 0
        for i in range(1, sizes[j]):
            opened += rng.random() * (first + (i - alpha)) < first + opened * alpha
        counts[j] = opened + (sizes[j] > 0)
    return counts


@kernel
def _seat(
    alpha: float,
    new: Floats,
    old: Floats,
    opened: int,
    start: int,
    uniforms: Floats,
    labels: Ints,
    joiners: Ints,
) -> int:
    """Label the draws from ``start`` on, and return the number of blocks opened so far.

    A block that these draws opened has the weight 1 − α of its first draw, plus 1 for each draw
    that joined it. So a draw picks a block uniformly, or copies a uniformly chosen joiner.
    ``old`` holds the running sums of the given blocks' weights, from 0. ``new`` holds for each
    draw the weight of a new block, less α for each that these draws opened; ±∞ decides the matter.
    """
    given, past = old.size - 1, old[-1]
    for i in range(start, start + uniforms.size):
        joined = i - opened
        founders = opened * (1 - alpha)
        fresh = max(new[i - start] + opened * alpha, 0.0)
        u = uniforms[i - start] * (joined + founders + past + fresh)
        if u < joined:
            label = joiners[int(u)]
        elif u < joined + founders:
            label = given + min(int((u - joined) / (1 - alpha)), opened - 1)
        elif u < joined + founders + past:
            label, high = 0, given
            while high - label > 1:
                middle = (label + high) // 2
                if old[middle] <= u - (joined + founders):
                    label = middle
                else:
                    high = middle
        else:
            labels[i] = given + opened
            opened += 1
            continue
        labels[i] = joiners[joined] = label
    return opened


def draw_labels(
    alpha: float, new: Callable[[int], Floats], sizes: Ints, count: int, rng: np.random.Generator
) -> Ints:
    """The blocks of ``count`` draws, after blocks of ``sizes``.

    ``new(size)`` gives ``_seat``'s weights for the next so many draws, the very first left out.
    """
    labels, joiners = np.zeros(count, np.int64), np.empty(count, np.int64)
    old = np.append(0.0, np.cumsum(sizes - alpha))
    opened = certain = int(sizes.size == 0 and count > 0)  # the very first draw opens block 0
    with progress("Drawing", count) as advance:
        for block in blocks(count - certain, BATCH):
            checkpoint()
            uniforms = rng.random(block.stop - block.start)
            start, weights = block.start + certain, new(uniforms.size)
            opened = _seat(alpha, weights, old, opened, start, uniforms, labels, joiners)
            advance(uniforms.size)
    return labels
