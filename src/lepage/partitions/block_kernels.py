"""Probabilities and moments of the number K of new blocks in m more draws.

A state is the weight b = θ + kα of a new block and the weight c = n − kα of the old ones. With
N = b + c and h(z) = (1 − (1 − z)^α)/α,

    P(K = i) = b(b + α)…(b + (i−1)α)/i! · m!/(N)_m · [z^m] (1 − z)^−c h(z)^i.

At the saddle point r = 1 − e^−t, the factors outside the contour integral are a ratio of two
negative binomial probabilities. Their deviance form keeps its digits at any m.
"""

import math

import numpy as np

from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.contour import bend, log_contour
from lepage.numerics.special import (
    LOG_2PI,
    deviance,
    log_rising,
    log_rising_ratio,
    stirling_error,
)
from lepage.numerics.table import gauss_rule
from lepage.numerics.types import Floats
from lepage.partitions.eppf import log_all_new, nonzero


@subroutine
def _saddle(alpha: float, c: float, i: float, d: float) -> tuple[float, float]:
    """The t with c·expm1(t) + i·excess(t) = d, and that excess: a new block's mean size less 1."""
    high = math.log1p(d / c)
    t, excess = high, 0.0
    last = False
    for _ in range(100):  # the left side is convex in t, and so is its log nearly
        curve, whole, slope = bend(alpha, complex(t))
        b = alpha / math.expm1(alpha * t)
        excess = b * curve.real
        if last:
            break
        total = c * whole.real + i * excess
        rise = c * (1 + whole.real) + i * (b * slope.real - excess * (b + alpha))
        # Newton's method for log(total) against log(expm1(t)), which is near a straight line.
        move = math.log(d / total) * total / rise * (1 + 1 / whole.real)
        t = min(math.log1p(whole.real * math.exp(move)), high)
        last = abs(move) < 1e-9
    return t, excess


@subroutine
def _log_count(x: float, shape: float, odds: float, failure: float) -> float:
    """log of (shape)_x/x! · odds^x · (1 + odds)^−(shape + x), given failure = 1 + odds.

    This is a negative binomial probability, or with a negative shape and odds a binomial one.
    """
    if shape < 0:
        trials, p = -shape, -odds
        rest, q = trials - x, failure
        if rest < 0.5:
            return trials * (math.log1p(-q) if q < 0.5 else math.log(p))
        factor = trials / rest
    else:
        trials, p = shape + x, odds / failure
        rest, q = shape, 1 / failure
        factor = rest / trials
    excess = x * q - rest * p
    total = stirling_error(trials) - stirling_error(rest) - stirling_error(x)
    total -= deviance(x, trials * p, excess) + deviance(rest, trials * q, -excess)
    return total + (math.log(factor / x) - LOG_2PI) / 2


@subroutine
def _log_contour(alpha: float, c: float, i: float, d: float) -> tuple[float, float, float]:
    """The saddle's t, and the logs of the integrand there and of the integral relative to that."""
    t, excess = _saddle(alpha, c, i, d)
    odds = math.expm1(t)
    height = c * t + i * ((1 - alpha) * t - math.log1p(excess)) + d * math.log1p(1 / odds)
    b = alpha / math.expm1(alpha * t)
    return t, height, log_contour(alpha, c, i, d, 1 / odds, b, excess / odds)


@subroutine
def _log_new_blocks(alpha: float, b: float, c: float, m: float, i: float) -> float:
    if i == 0:
        return -log_rising_ratio(c, b, m)
    if i == m:
        return log_all_new(alpha, b, c, i)
    d, total = m - i, b + c
    t, height, value = _log_contour(alpha, c, i, d)
    odds = math.expm1(t)
    if abs(m - total * odds) > 100 * d * (1 + odds):
        # The two deviances would be large and cancel, as when nearly all draws are new.
        value += height + log_all_new(alpha, b, c, i)
        return value + log_rising(i + 1, d) - log_rising(total + i, d)
    value += _log_count(i, b / alpha, math.expm1(alpha * t), math.exp(alpha * t))
    return value - _log_count(m, total, odds, 1 + odds)


@kernel
def log_block_pmf(alpha: Floats, b: Floats, c: Floats, m: Floats, i: Floats, out: Floats) -> None:
    """log P(K = i), for i in the support."""
    for j in range(out.size):
        out[j] = _log_new_blocks(nonzero(alpha[j], b[j]), b[j], c[j], m[j], i[j])


@kernel
def log_generalized_stirling(alpha: Floats, n: Floats, k: Floats, out: Floats) -> None:
    """The log of Σ ∏ (1 − α)_{size − 1} over the partitions of n items into k blocks."""
    for j in range(out.size):
        if 0 < k[j] < n[j]:
            discount = nonzero(alpha[j], 1.0)
            _, height, value = _log_contour(discount, 1 - discount, k[j] - 1, n[j] - k[j])
            out[j] = log_rising(k[j], n[j] - k[j]) + height + value
        else:
            out[j] = 0.0 if k[j] == n[j] else -math.inf


@kernel
def log_beta_binomial(b: Floats, c: Floats, m: Floats, count: Floats, out: Floats) -> None:
    """log P(L = count) for L ~ Binomial(m, Beta(b, c)): two negative binomials given their sum."""
    law, whole = (0.0, 0.0), 0.0  # the sum's term, which the points of one law share
    for j in range(out.size):
        total, rest = b[j] + c[j], m[j] - count[j]
        if count[j] == 0:
            out[j] = -log_rising_ratio(c[j], b[j], m[j])
        elif rest == 0:
            out[j] = -log_rising_ratio(b[j], c[j], m[j])
        else:
            odds = m[j] / total
            out[j] = _log_count(count[j], b[j], odds, 1 + odds)
            out[j] += _log_count(rest, c[j], odds, 1 + odds)
            if m[j] != law[0] or total != law[1]:
                law, whole = (m[j], total), _log_count(m[j], total, odds, 1 + odds)
            out[j] -= whole


@subroutine
def _variance_term(alpha: float, b: float, c: float, m: float, j: float) -> float:
    chance = -math.log1p(c / b) - log_rising_ratio(b + c + alpha, 1 - alpha, j)
    growth = log_rising_ratio(b + c + j + 1, 2 * alpha, m - j - 1)
    return -math.expm1(chance) * math.exp(chance + growth)


@kernel
def block_variance(alpha: Floats, b: Floats, c: Floats, m: Floats, out: Floats) -> None:
    """Var K = Σ_j u_j(1 − u_j) ∏_{j<l<m} (1 + 2α/(N + l)), with u_j the chance that draw j is new.

    The closed form cancels as α → 0, as α → 1 and for θ ≫ m. These terms are positive and smooth
    in j, and are summed by Gauss's rule over cells that grow geometrically.
    """
    for row in range(out.size):
        state = alpha[row], b[row], c[row], m[row]
        start, total, out[row] = 0.0, b[row] + c[row], 0.0
        if b[row] == 0 or -alpha[row] * math.log1p(m[row] / total) > 800:
            continue  # no block is left to find, or all are found but for a chance that underflows
        while start < m[row]:
            reach = (total + start) / (4 + 2 * abs(alpha[row]))
            width = min(np.floor(reach), m[row] - start)
            if width < 5:
                out[row] += _variance_term(*state, start)
                start += 1
                continue
            middle = start + (width - 1) / 2
            outer, inner, outer_weight, inner_weight = gauss_rule(width, 1.0)
            mean = (1 - 2 * (outer_weight + inner_weight)) * _variance_term(*state, middle)
            for side in (-1.0, 1.0):
                mean += outer_weight * _variance_term(*state, middle + side * outer)
                mean += inner_weight * _variance_term(*state, middle + side * inner)
            out[row] += width * mean
            start += width
