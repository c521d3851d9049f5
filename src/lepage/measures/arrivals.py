"""Unit-rate Poisson arrivals, over which every series in this package is a sum."""

import numpy as np

from lepage.numerics.types import Floats, Ints


def draw_arrivals(cutoff: float, rng: np.random.Generator) -> Floats:
    """The arrivals in (0, cutoff), in order. The early ones keep their full relative precision."""
    times = np.cumsum(rng.standard_exponential(rng.poisson(cutoff) + 1))
    return times[:-1] * (cutoff / times[-1])


def draw_arrival_sets(
    low: float, high: float, count: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """The arrivals in (low, high] of independent processes, unsorted, and the process of each."""
    owners = np.repeat(np.arange(count), rng.poisson(high - low, count))
    return high - (high - low) * rng.random(len(owners)), owners
