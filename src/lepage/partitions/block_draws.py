"""Exact draws of the number of blocks, for many sizes of partition at once."""

from functools import cache, partial

import numpy as np

from lepage.numerics.progress import progress
from lepage.numerics.special import elementwise
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats, Ints, Values
from lepage.partitions.block_kernels import log_block_pmf
from lepage.partitions.blocks import NewBlocks
from lepage.partitions.state import max_blocks
from lepage.partitions.urn import count_blocks

SIMULATE_UP_TO = 2000  # draws; beyond, one probability costs less than running the urn
BATCH = 4096  # draws or probabilities in one call of a kernel
OVERLAP = 0.4  # two laws bound those between them well if their cdfs at a median keep this ratio


def draw_block_counts(alpha: float, theta: float, sizes: Ints, rng: np.random.Generator) -> Ints:
    """For each of ``sizes``, an exact draw of the number of blocks in a partition of that size."""
    counts = np.zeros(sizes.size, np.int64)
    if not sizes.any():
        return counts
    law = cache(partial(NewBlocks, alpha, theta))
    first = float(law(1)._state[1])
    small = np.flatnonzero(sizes <= SIMULATE_UP_TO)
    large = np.flatnonzero(sizes > SIMULATE_UP_TO)
    pending = [(large, sizes[large].min(), sizes[large].max())] if large.size else []
    with progress("Drawing", sizes.size) as advance:
        for block in blocks(small.size, BATCH):
            counts[small[block]] = count_blocks(alpha, first, sizes[small[block]], rng)
            advance(block.stop - block.start)
        while pending:
            checkpoint()
            rows, low, high = pending.pop()
            if not rows.size:
                continue
            if np.ptp(sizes[rows]) == 0:
                counts[rows] = law(sizes[rows[0]]).rvs(rows.size, rng)
            elif (found := _draw_between(law(low), law(high), sizes[rows], rng)) is not None:
                counts[rows] = found
            else:
                middle = min(max(int(np.sqrt(float(low) * high)), low), high - 1)
                below = sizes[rows] <= middle
                pending += [
                    (rows[~below], middle + (middle == low), high),
                    (rows[below], low, middle),
                ]
                continue
            advance(rows.size)
    return counts


def _log_pmf(law: NewBlocks, sizes: Ints, counts: Floats) -> Floats:
    """log P(K = count) in partitions of each size, with the parameters of ``law``."""
    _, new, old, _ = law._state
    most = np.minimum(sizes, max_blocks(law.alpha, law.theta))
    inside = np.clip(counts, 1, most)

    def part(block: slice) -> Floats:
        return elementwise(log_block_pmf, law.alpha, new, old, sizes[block] - 1, inside[block] - 1)

    values = np.concatenate([[], *thread_map(part, blocks(sizes.size, BATCH))])
    return np.where(inside == counts, values, -np.inf)


def _draw_between(
    low: NewBlocks, high: NewBlocks, sizes: Ints, rng: np.random.Generator
) -> Floats | None:
    """Draw by rejection for sizes between those of two laws; None if these lie too far apart.

    The likelihood ratio of two sizes is monotone in X, the number of blocks or of the other items.
    So if all three laws are scaled to agree at a pivot, the one between lies between the other
    two: under ``low`` up to the pivot, and under ``high`` past it.
    """
    flipped = low.mean() > low.m / 2

    def turn(size: Values, x: Values) -> Values:
        """From X to the number of blocks, and back."""
        return size - x if flipped else x

    pivot = turn(low.m, low.median())
    at_low, at_high = turn(low.m, pivot), turn(high.m, pivot)
    if flipped:
        left, shifted = low.sf(at_low - 1), high.sf(at_high - 1)
        right = high.cdf(at_high - 1)
    else:
        left, shifted = low.cdf(at_low), high.cdf(at_high)
        right = high.sf(at_high)
    if shifted < OVERLAP * left:
        return None
    height = _log_pmf(low, sizes, turn(sizes, np.full(sizes.size, pivot)))
    scales = height - np.array([[low.logpmf(at_low)], [high.logpmf(at_high)]])
    chance_left = left / (left + right * np.exp(scales[1] - scales[0]))
    counts, rows = np.empty(sizes.size), np.arange(sizes.size)

    def draw(law: NewBlocks, is_left: bool, mass: float, count: int) -> Floats:
        """Draws of X from one side of the pivot, which has this much of the law's mass."""
        kept = np.empty(0)
        while kept.size < count:
            x = turn(law.m, law.rvs(int(min(1.1 * (count + 8) / mass, 8 * BATCH)), rng))
            kept = np.append(kept, np.compress((x <= pivot) == is_left, x))
        return kept[:count]

    while rows.size:
        side, test = 1 - rng.random((2, rows.size))
        is_left, x = side <= chance_left[rows], np.empty(rows.size)
        x[is_left] = draw(low, True, float(left), int(is_left.sum()))
        x[~is_left] = draw(high, False, float(right), int((~is_left).sum()))
        bounds = scales[:, rows] + [law.logpmf(turn(law.m, x)) for law in (low, high)]
        needed = np.log(test) + bounds.max(axis=0)
        counts[rows] = turn(sizes[rows], x)
        doubtful = needed > bounds.min(axis=0)
        rows = rows[doubtful]
        rows = rows[needed[doubtful] > _log_pmf(low, sizes[rows], counts[rows])]
    return counts
