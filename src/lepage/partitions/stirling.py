"""Stirling numbers and generalized factorial coefficients, in logs, at a constant cost each."""

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import check_count, check_range
from lepage.numerics.special import elementwise
from lepage.numerics.types import Values
from lepage.partitions.block_kernels import log_generalized_stirling
from lepage.partitions.state import check_counts

# As α → −∞, the generalized number over |α|^(n−k) counts partitions, to within n²/|α|.
FAR = 2.0**160


def log_stirling(n: ArrayLike, k: ArrayLike, kind: int = 1) -> Values:
    """The log of a Stirling number; −inf where it is 0. ``n`` and ``k`` broadcast.

    The first kind, unsigned, counts the permutations of n items with k cycles. The second counts
    their partitions into k blocks.
    """
    n, k = check_counts("n", n), check_counts("k", k)
    if check_count("kind", kind, 1, 2) == 1:
        return elementwise(log_generalized_stirling, 0.0, n, k)
    logs = elementwise(log_generalized_stirling, -FAR, n, k) - (n - k) * np.log(FAR)
    return np.where((k == 1) & (n > 0), 0.0, logs)[()]  # where that difference would be rounding


def log_generalized_factorial(n: ArrayLike, k: ArrayLike, alpha: ArrayLike) -> Values:
    """log |C(n, k; α)| for α < 1; −inf where it is 0. The arguments broadcast.

    The coefficient is C(n, k; α) = Σ_i (−1)^i (−iα)_n / (i!·(k − i)!), which makes
    (αx)_n = Σ_k C(n, k; α)·(x)_k. It has the sign of α^k.
    """
    n, k = check_counts("n", n), check_counts("k", k)
    alpha = check_range("alpha", alpha, -FAR, 1)
    with np.errstate(divide="ignore"):
        power = k * np.log(np.where(k == 0, 1.0, np.abs(alpha)))
    return power + elementwise(log_generalized_stirling, alpha, n, k)
