"""Simulated paths of the growth model's output."""

from collections.abc import Callable

import numpy as np

from lepage.numerics.checks import check_memory
from lepage.numerics.progress import progress
from lepage.numerics.types import Floats, Ints, Seed, Values
from lepage.partitions.pitman_yor import PitmanYor
from lepage.partitions.state import weights

LEAP = 200_000  # innovations; a longer step is cheaper as one draw from the exact law


def sample_paths(
    economy: PitmanYor,
    slope: Callable[[Values], Values],
    steps: Values,
    paths: int,
    state: tuple[int, int],
    exponential: bool,
    rng: Seed,
) -> Floats:
    """A share B of the innovations lands in new sectors, and forms a partition of its own."""
    count = np.size(steps) if np.ndim(steps) else steps
    check_memory(f"{paths:,} paths of {count:,} steps", 8.0 * (paths + 8) * count)
    steps = steps if np.ndim(steps) else np.arange(1, steps + 1)
    if steps.ndim > 1 or np.any(np.diff(steps) < 0):
        raise ValueError("m must be one number, or a flat list of them in rising order")
    rng, out = np.random.default_rng(rng), np.zeros((paths, count))
    new, old = weights(economy.alpha, economy.theta, *state)
    if count == 0 or new == 0 < old:
        return out
    process, slopes = PitmanYor(economy.alpha, new), slope(steps)
    with progress("Simulating", paths) as advance:
        for path in out:
            sizes = (
                rng.binomial(np.diff(steps, prepend=0), rng.beta(new, old)).cumsum()
                if old
                else steps
            )
            if exponential:
                path[:] = _exponential_path(process.sample_partition(sizes[-1], rng), sizes, slopes)
            else:
                path[:] = _sectors(process, sizes, rng) + slopes * sizes
            advance(1)
    return out


def _sectors(process: PitmanYor, sizes: Ints, rng: np.random.Generator) -> Ints:
    """The number of blocks after each number of draws, in one partition."""
    leaps = (np.diff(sizes, prepend=0) > LEAP) & (sizes > 5 * LEAP)
    start = np.argmax(np.append(leaps, True))
    labels = process.sample_partition(sizes[start - 1] if start else 0, rng)
    counts = np.zeros(sizes.size, np.int64)
    counts[:start] = np.append(0, np.maximum.accumulate(labels) + 1)[sizes[:start]]
    for j in range(start, sizes.size):
        n, k = (sizes[j - 1], counts[j - 1]) if j else (0, 0)
        counts[j] = k + process.new_blocks(sizes[j] - n, n=n, k=k).rvs(rng=rng)
    return counts


@np.errstate(over="ignore")
def _exponential_path(labels: Ints, sizes: Ints, slopes: Floats) -> Floats:
    """Σ exp(slope·innovations) over the sectors, after each number of the labelled innovations."""
    innovations, out = np.zeros(labels.max(initial=-1) + 1), np.empty(sizes.size)
    done = sectors = 0
    for j, size in enumerate(sizes):
        np.add.at(innovations, labels[done:size], 1.0)
        done, sectors = size, max(sectors, labels[done:size].max(initial=-1) + 1)
        out[j] = np.exp(slopes[j] * innovations[:sectors]).sum()
    return out
