"""Small triangular systems inside kernels. Each works in place, on the first m rows and columns."""

import math

from lepage.numerics.compile import lean_subroutine
from lepage.numerics.types import Floats

LEAST_PIVOT = 1e-15  # as a share of its diagonal entry; anything smaller is rounding


@lean_subroutine
def copy_lower(source: Floats, target: Floats) -> None:
    """Copy the whole lower triangles of an array (block, row, column)."""
    for g in range(source.shape[0]):
        for r in range(source.shape[1]):
            for c in range(r + 1):
                target[g, r, c] = source[g, r, c]


@lean_subroutine
def factor(a: Floats, m: int) -> float:
    """Turn the lower triangle of a positive definite A into V with A = Vᵀ V; return log det A."""
    total = 0.0
    for r in range(m - 1, -1, -1):
        least = LEAST_PIVOT * a[r, r]
        for later in range(r + 1, m):
            slope = a[later, r]
            for c in range(r + 1):
                a[r, c] -= slope * a[later, c]
        a[r, r] = max(a[r, r], least)
        total += math.log(a[r, r])
        unit = 1 / math.sqrt(a[r, r])
        for c in range(r + 1):
            a[r, c] *= unit
    return total


@lean_subroutine
def solve(v: Floats, b: Floats, m: int) -> None:
    """b ← V⁻¹ b."""
    for r in range(m):
        rest = b[r]
        for c in range(r):
            rest -= v[r, c] * b[c]
        b[r] = rest / v[r, r]


@lean_subroutine
def solve_transposed(v: Floats, b: Floats, m: int) -> None:
    """b ← V⁻ᵀ b."""
    for r in range(m - 1, -1, -1):
        b[r] /= v[r, r]
        for c in range(r):
            b[c] -= v[r, c] * b[r]
