"""The digamma function, for compiled code."""

import math

from lepage.numerics.compile import subroutine


@subroutine
def digamma(x: float) -> float:
    """ψ(x) for x > 0, to about 1e-14: the recurrence up to 10, then the asymptotic series."""
    total = 0.0
    while x < 10:
        total -= 1 / x
        x += 1
    v = 1 / (x * x)
    series = v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v * (1 / 240 - v / 132))))
    return total + math.log(x) - 0.5 / x - series
