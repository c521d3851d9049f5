"""Clusters from components: one that overlaps a larger one belongs to that one's cluster.

No family fits a real group exactly, so with enough rows the posterior covers it with several
components. Their separation is the gap between their means along Fisher's discriminant, over the
mean of their standard deviations along it.
"""

import math

from lepage.models.mixture.clusters import Base, Clusters
from lepage.models.mixture.triangular import factor, solve, solve_transposed
from lepage.numerics.compile import lean_subroutine
from lepage.numerics.types import Floats, Ints

# Two equal normal laws have one mode up to a separation of 2. At 2.4 the density between them dips
# by less than a tenth, and one row in nine would be misplaced.
SEPARATION = 2.4
# This share of each variance is added, so that nothing is parted only by a direction in which the
# columns all but determine each other, such as the sum of percentages.
RIDGE = 0.004
MIN_TAIL = 4.0  # heavier tails count as these, since the variance then says little of the overlap


@lean_subroutine
def _describe(
    factors: Floats, root: Floats, unit: float, inverse: Floats, column: Floats, out: Floats
) -> None:
    """One block's posterior scale matrix times ``unit``, with its mean as a last row.

    They are in the data's columns. ``inverse`` and ``column`` are scratch.
    """
    d = len(root)
    for c in range(d + 1):  # each column of L U⁻¹
        for r in range(d + 1):
            column[r] = 1.0 if r == c else 0.0
            for inner in range(c, r):
                column[r] -= factors[r, inner] * column[inner]
        for r in range(d):
            inverse[c, r] = 0.0
            for inner in range(r + 1):
                inverse[c, r] += root[r, inner] * column[inner + 1]
    for r in range(d):
        out[d, r] = inverse[0, r]
        for c in range(r + 1):
            entry = 0.0
            for inner in range(1, c + 2):
                entry += inverse[inner, r] * inverse[inner, c] / factors[inner, inner]
            out[r, c] = entry * unit * (1 + RIDGE * (r == c))


@lean_subroutine
def _separation(a: Floats, b: Floats, v: Floats, z: Floats) -> float:
    """The separation of two described components. ``v`` and ``z`` are scratch."""
    blocks, d = len(a), len(v) - 1
    gap = own = 0.0
    for g in range(blocks):
        for r in range(d):
            z[r] = a[g, d, r] - b[g, d, r]
            for c in range(r + 1):
                v[r, c] = a[g, r, c] + b[g, r, c]
        factor(v, d)
        solve_transposed(v, z, d)
        for r in range(d):
            gap += z[r] ** 2
        solve(v, z, d)
        for r in range(d):
            for c in range(r + 1):
                own += (2 - (r == c)) * a[g, r, c] * z[r] * z[c]
    return 2 * gap / (math.sqrt(max(own, 0.0)) + math.sqrt(max(gap - own, 0.0))) if gap else 0.0


@lean_subroutine
def join(
    clusters: Clusters, k: int, base: Base, root: Floats, groups: Ints, squares: Floats
) -> int:
    """Number each component's cluster in ``groups``, and return the number of clusters.

    ``squares`` is scratch.
    """
    sizes, count = clusters.sizes, 0
    v, z = squares[k, 0], squares[k + 1, 0, 0]
    inflation = 1 / (1 - 2 / max(base.tail, MIN_TAIL))
    for j in range(k):
        groups[j], unit = -1, inflation / (base.df + sizes[j])
        for g in range(len(root)):
            _describe(clusters.factors[j, g], root[g], unit, v, z, squares[j, g])
    for _ in range(k):
        largest = -1
        for j in range(k):
            if groups[j] < 0 and (largest < 0 or sizes[j] > sizes[largest]):
                largest = j
        least, group = SEPARATION, count
        for j in range(k):
            gap = _separation(squares[largest], squares[j], v, z) if groups[j] >= 0 else least
            if gap < least:
                least, group = gap, groups[j]
        groups[largest] = group
        count += group == count
    return count
