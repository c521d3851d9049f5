"""The blocks behind tied observations, when the base law has atoms.

Two blocks can then draw the same value. A value of base probability p, seen r times, lies in t
blocks with weight S(r, t)·pᵗ, where S is the generalized Stirling number; and the whole has the
factor V(n, Σt). The t are drawn exactly: their sum by convolution, then each given the rest.
"""

from collections.abc import Callable

import numpy as np

from lepage.numerics.special import elementwise
from lepage.numerics.types import Floats, Ints, Values
from lepage.partitions.block_kernels import log_generalized_stirling

MAX_TIED = 20_000  # observations; the convolution's time grows as their square, to about 5 s


def _convolve(first: Floats, second: Floats) -> Floats:
    """The convolution of two sequences that are given as logarithms."""
    short, long = sorted((first, second), key=len)
    out = np.full(len(short) + len(long) - 1, -np.inf)
    for j, term in enumerate(short):
        part = out[j : j + len(long)]
        np.logaddexp(part, long + term, out=part)
    return out


def _pick(logs: Floats, rng: np.random.Generator) -> int:
    return int(np.argmax(logs + rng.gumbel(size=len(logs))))


def draw_blocks_of_values(
    alpha: float,
    log_weight: Callable[[Values, Values], Values],
    sizes: Ints,
    chances: Floats,
    rng: np.random.Generator,
) -> Ints:
    """The number of blocks of each value, given its count and its probability under the base."""
    blocks, tied = np.ones_like(sizes), np.flatnonzero((sizes > 1) & (chances > 0))
    if not tied.size:
        return blocks
    if (total := sizes[tied].sum()) > MAX_TIED:
        raise ValueError(
            f"{total:,} observations are tied at atoms of the base; the limit is {MAX_TIED:,}"
        )
    # Each sequence is indexed by the number of blocks beyond the first of each value.
    each, sums = [], [np.zeros(1)]
    for size, chance in zip(sizes[tied], chances[tied], strict=True):
        t = np.arange(1, size + 1)
        each.append(elementwise(log_generalized_stirling, alpha, size, t) + t * np.log(chance))
        sums.append(_convolve(sums[-1], each[-1]))
    whole = sums.pop()
    extra = _pick(whole + log_weight(sizes.sum(), sizes.size + np.arange(len(whole))), rng)
    for value, own, others in zip(tied[::-1], each[::-1], sums[::-1], strict=True):
        taken = np.arange(max(extra - len(others) + 1, 0), min(extra + 1, len(own)))
        chosen = taken[_pick(own[taken] + others[extra - taken], rng)]
        blocks[value] += chosen
        extra -= chosen
    return blocks
