"""Zolotarev's function for the positive stable law, relative to its value at 0.

    R(u) = sinc(αu)^α · sinc((1−α)u)^(1−α) / sinc(u),    0 < u < π,

rises from 1 to infinity, and log R ≥ α(1−α)u²/2. Each difference sinc(cu) − sinc(u) is summed as
one series, so log R keeps its relative accuracy for small u and for α near 0 or 1.
"""

import math

from lepage.numerics import vectormath
from lepage.numerics.compile import inline, subroutine
from lepage.numerics.types import Floats

TERMS = 14  # the next is below 1e-17 at u = π


@subroutine
def fill_series(alpha: float, series: Floats) -> None:
    """Set the (2, TERMS) coefficients of (sinc(cu) − sinc(u))/u² in u², for c = α and 1 − α."""
    for row in range(2):
        c, rest = (alpha, 1 - alpha) if row == 0 else (1 - alpha, alpha)
        term, powers = -rest * (1 + c), 0.0
        for k in range(TERMS):
            term /= -(2 * k + 2) * (2 * k + 3)
            powers = 1 + c * c * powers
            series[row, k] = term * powers


@inline
def _log_sinc_ratio(series: Floats, row: int, u: float, sine: float) -> tuple[float, float]:
    """log(sinc(cu)/sinc(u)) and its derivative."""
    value, slope = 0.0, 0.0
    for k in range(TERMS - 1, -1, -1):
        slope = slope * (u * u) + value
        value = value * (u * u) + series[row, k]
    excess = u * u * value * (u / sine)
    growth = 3 / u + 2 * u * slope / value - math.cos(u) / sine
    return math.log1p(excess), growth * excess / (1 + excess)


@inline
def log_zolotarev(alpha: float, series: Floats, u: float, gap: float) -> tuple[float, float, float]:
    """log R(u), its derivative, and log(sinc(αu)/sinc(u)), given gap = π − u."""
    sine = vectormath.sin(min(u, gap))
    first, first_slope = _log_sinc_ratio(series, 0, u, sine)
    second, second_slope = _log_sinc_ratio(series, 1, u, sine)
    rest = 1 - alpha
    return alpha * first + rest * second, alpha * first_slope + rest * second_slope, first
