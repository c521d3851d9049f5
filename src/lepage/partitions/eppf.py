"""The probability of a partition under the Pitman–Yor law, for use inside kernels."""

import math

from lepage.numerics.compile import subroutine
from lepage.numerics.special import log_rising, log_rising_excess, log_rising_ratio

TINY = 1e-40  # stands for α = 0: every formula here keeps its relative accuracy as α → 0


@subroutine
def nonzero(alpha: float, b: float) -> float:
    """α, or in place of 0 a number that is ``TINY`` beside both 1 and the weight b."""
    tiny = max(TINY * min(b, 1.0), 1e-305)
    return alpha if abs(alpha) > tiny else tiny


@subroutine
def log_all_new(alpha: float, b: float, c: float, i: float) -> float:
    """The log-probability that each of the next i draws opens a block. α is not 0.

    b is the weight θ + kα of a new block, and c the weight n − kα of the old ones.
    """
    q = b / alpha
    if alpha > 0.5 and (1 - alpha) * (b + c) < i:
        shift = q * (1 - alpha) - c  # q − N
        ratio = log_rising_ratio(min(q, b + c), abs(shift), i)
        return i * math.log(alpha) + math.copysign(ratio, shift)
    if alpha > 0:
        rising = log_rising_excess(q, i)
    else:  # a falling factorial of the −q blocks that are left
        rising = log_rising_excess(1 - q - i, i) + i * math.log1p((i - 1) / q)
    return rising - log_rising_excess(b + c, i) - i * math.log1p(c / b)


@subroutine
def log_weight(alpha: float, theta: float, n: float, k: float) -> float:
    """log[(θ + α)…(θ + (k−1)α)/(θ + 1)_{n−1}]: the factor that does not depend on the sizes."""
    if k <= 1:
        return -log_rising(theta + 1, n - 1) if k else 0.0
    if alpha < 0 and k > 0.5 - theta / alpha:
        return -math.inf
    opening = log_all_new(nonzero(alpha, theta + alpha), theta + alpha, 1 - alpha, k - 1)
    return opening - log_rising(theta + k, n - k)
