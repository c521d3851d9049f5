"""Exact draws of the positive tempered stable law, at a cost that is bounded for any parameters.

Let L = mass·rate^α and b = (1−α)/α. Tilting Kanter's representation of the stable law gives a draw
as mean·R(u)·exp(−bw), where R is Zolotarev's function and (u, w) has a density proportional to

    R(u)·exp(w − L·(R(u)·φ(w) − 1)),    φ(w) = (1−α)·exp(w) + α·exp(−bw) ≥ 1,    0 < u < π.

Since Rφ − 1 ≥ (R − 1) + (φ − 1), for L ≥ 1 this lies under a product of two log-concave factors:
exp(−(L−1)·α(1−α)·u²/2) and exp(w − L·(φ − 1)). For L < 1, stable draws are kept with probability
exp(−rate·x). Either way a draw takes under three tries on average.
"""

import math

import numpy as np

from lepage.measures.tempered_integral import exp_excess
from lepage.measures.zolotarev import TERMS, fill_series, log_zolotarev
from lepage.numerics.compile import inline, kernel, subroutine
from lepage.numerics.types import Floats


@inline
def _factor(alpha: float, tilt: float, w: float) -> tuple[float, float]:
    """The log of the factor in w, and its derivative."""
    rest = 1 - alpha
    down = -rest / alpha * w
    value = w - tilt * (rest * exp_excess(w) + alpha * exp_excess(down))
    return value, 1 - tilt * rest * (math.expm1(w) - math.expm1(down))


@subroutine
def _envelope(alpha: float, tilt: float) -> tuple[float, float, float, float, float]:
    """A flat top with tangent tails over that factor: its height, its ends, the tails' lengths."""
    rest, b = 1 - alpha, (1 - alpha) / alpha
    mode = alpha * math.log1p(1 / (tilt * rest))  # Newton's method climbs from this lower bound
    for _ in range(100):
        gap = -math.expm1(-mode / alpha)
        step = (mode + math.log(tilt * rest * gap)) / (1 + (1 - gap) / (alpha * gap))
        mode -= step
        if not abs(step) > 1e-9 * mode:
            break
    height = _factor(alpha, tilt, mode)[0]
    width = 1 / math.sqrt(tilt * rest * (math.exp(mode) + b * math.exp(-b * mode)))
    # The tangents touch where the factor has fallen by about e. The search starts short of where
    # either exponential takes off, and steps in the log of both the distance and the fall.
    low, left = _tangent(alpha, tilt, mode, height, -min(width, mode + 1 / b))
    high, right = _tangent(alpha, tilt, mode, height, min(width, 1.0))
    return height, low, high, left, right


@subroutine
def _tangent(
    alpha: float, tilt: float, mode: float, height: float, reach: float
) -> tuple[float, float]:
    """Where a good tangent on the side of ``reach`` meets the top, and its decay length."""
    for _ in range(200):
        value, slope = _factor(alpha, tilt, mode + reach)
        fall = height - value
        if 0.6 < fall < 1.7:
            break
        step = math.log(fall) * fall / (slope * reach)
        reach *= math.exp(min(step, 0.3)) if fall < 1e300 else 0.5
    return mode + reach + fall / slope, 1 / abs(slope)


@kernel
def draw_tempered(rows: Floats, rng: np.random.Generator, out: Floats) -> None:
    """Fill ``out``, with the parameters (α, mass, rate) of one row for all or of a row for each."""
    series = np.empty((2, TERMS))
    height = low = high = left = right = 0.0
    for i in range(len(out)):
        if i < len(rows):
            alpha, mass, rate = rows[i, 0], rows[i, 1], rows[i, 2]
            fill_series(alpha, series)
            rest, b, tilt = 1 - alpha, (1 - alpha) / alpha, mass * rate**alpha
            log_unit = math.log(alpha) + (math.log(mass) + rest * math.log(rest)) / alpha
            precision = (tilt - 1) * alpha * rest
            precision = precision if precision > 1 / (2 * math.pi) else 0.0  # else u is uniform
            if tilt >= 1:
                height, low, high, left, right = _envelope(alpha, tilt)
        while True:
            if precision:
                u = abs(rng.standard_normal()) / math.sqrt(precision)
            else:
                u = math.pi * (1 - rng.random())
            if not 0 < u < math.pi:
                continue
            log_r = log_zolotarev(alpha, series, u, math.pi - u)[0]
            slack = rng.standard_exponential()
            if tilt < 1:
                x = math.exp(log_unit + log_r / alpha - b * math.log(rng.standard_exponential()))
                if not rate * x > slack:
                    break
                continue
            w = low - left + rng.random() * (left + high - low + right)
            if not low <= w <= high:
                beyond = rng.standard_exponential()
                w = low - left * beyond if w < low else high + right * beyond
                slack += beyond
            value, excess = _factor(alpha, tilt, w)[0], math.expm1(log_r)
            cost = height - value + excess * (tilt + w - value) - log_r - precision * u * u / 2
            if cost < slack:
                x = alpha * tilt / rate * math.exp(log_r - b * w)
                break
        out[i] = x
