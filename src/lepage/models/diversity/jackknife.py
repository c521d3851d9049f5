"""The sampling error of a sum over species, when the sample consists of plots, hosts or pages.

Such units differ far more than random draws from their pool would. The jackknife leaves out one
block of them at a time, and so needs no model of how they differ.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from lepage.numerics.types import Floats, Ints
from lepage.partitions.counts import Counts
from lepage.partitions.tallies import block_starts

RATIO = 1.03  # between the counts at which a function is tabulated; up to 33 that is every count


@dataclass(frozen=True, eq=False)
class Jackknife:
    """``changes`` turns a function at ``points`` into independent parts of its sum's error."""

    points: Floats
    changes: Floats

    def error(self, values: Floats) -> float:
        """The standard error of the sum of a function of the counts, given at ``points``."""
        return float(np.linalg.norm(self.changes @ values))


def jackknife(counts: Counts, blocks: Ints, level: float) -> Jackknife:
    """For a sample with these counts by species and block.

    The errors are enlarged so that a normal interval at ``level`` is Student's.
    """
    totals, size = blocks.sum(axis=1), blocks.shape[1]
    points = np.round(RATIO ** np.arange(np.log(totals.max()) / np.log(RATIO)))
    points = np.unique([0, *points, totals.max()])
    species, block = blocks.nonzero()
    changes = np.zeros((size, points.size))
    for sign, count in ((1, totals[species]), (-1, totals[species] - blocks[species, block])):
        place = np.interp(count, points, np.arange(points.size))
        below = np.minimum(place.astype(int), points.size - 2)
        np.add.at(changes, (block, below), sign * (below + 1 - place))
        np.add.at(changes, (block, below + 1), sign * (place - below))
    if counts.units is None:
        shares = blocks.sum(axis=0) / counts.n
    else:
        shares = np.diff(block_starts(counts.n), append=counts.n) / counts.n
    if (used := np.count_nonzero(shares)) < 2:
        return Jackknife(points, 0 * changes)
    # A block that is like the others changes the sum in proportion to its size.
    changes -= np.outer(shares, changes.sum(axis=0))
    student = stdtrit(used - 1, (1 + level) / 2) / ndtri((1 + level) / 2)
    return Jackknife(points, student * changes / np.sqrt(1 - shares)[:, None])
