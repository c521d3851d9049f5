"""Quantiles and shortest intervals of any law, found from its tails.

The law's parameters may be arrays: every search works on whole arrays of the broadcast shape.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lepage.numerics.types import Bools, Floats, Values

NEWTON_STEPS = 40  # then bisection alone, which needs at most 64 more
LAST_STEP = 1e-7  # a Newton step from this relative error in the tail leaves about its square
# Logits of the share of the excluded mass that lies below a candidate for the shortest interval.
SPLITS = np.array([-np.inf, -600, -150, -40, -12, -6, -3, -1.5, -0.5])
SPLITS = np.concatenate([SPLITS, [0], -SPLITS[::-1]])
STARTS = 129  # candidates in each round of the search for a shortest interval of whole numbers


def _rank(bits: Values) -> Values:
    """Floats' bits to integers in the floats' order, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)


def _middle(low: Floats, high: Floats) -> Floats:
    """The float that has as many floats between it and ``low`` as between it and ``high``."""
    a, b = _rank(np.asarray(low).view(np.int64)), _rank(np.asarray(high).view(np.int64))
    return np.asarray(_rank((a >> 1) + (b >> 1) + (a & b & 1))).view(np.float64)


def _log_tail(law: Any, x: Floats, above: Bools, needed: Bools) -> Floats:
    lower = law.logcdf(np.where(needed & ~above, x, np.nan)) if (needed & ~above).any() else np.nan
    upper = law.logsf(np.where(needed & above, x, np.nan)) if (needed & above).any() else np.nan
    return np.where(above, upper, lower)


@np.errstate(all="ignore")
def continuous_quantile(law: Any, p: Floats, upper: bool) -> Values:
    """Newton's method on the log of the smaller tail, inside a bracket that it bisects if stuck."""
    centre, spread = law._bulk()
    x = law._guess(p, upper) + 0 * spread
    p, first, last, x = np.broadcast_arrays(p, *map(np.float64, law.support()), x)
    above = (p > 0.5) != upper
    target = np.log(np.minimum(p, 1 - p))
    active = np.isfinite(target)
    low, high = first, last
    x = np.where((low < x) & (x < high), x, _middle(low, high))
    x = np.where(active, x, np.where(np.isnan(p), np.nan, np.where(above, last, first)))
    for count in range(NEWTON_STEPS + 66):
        if not active.any():
            break
        tail = _log_tail(law, x, above, active)
        left = (tail < target) != above
        low, high = np.where(left, x, low), np.where(left, high, x)
        # Beyond the quantile, a light tail is nearer to a straight line after a second log.
        error = np.where(tail < target, tail * np.log(tail / target), tail - target)
        density = law.logpdf(np.where(active, x, np.nan))
        step = np.where(above, error, -error) * np.exp(tail - density)
        # Step in the log of the distance from an origin, where power laws are straight.
        origin = np.where(x - first < last - x, first, last)
        origin = np.where(np.isfinite(origin), origin, centre - np.copysign(spread, x - centre))
        arm = x - origin
        guess = np.where(
            step / arm > -1, x + arm * np.expm1(step / arm), origin + arm * np.exp(step / arm)
        )
        close = (np.abs(error) < LAST_STEP) & (low <= guess) & (guess <= high)
        inside = (low < guess) & (guess < high) & (count < NEWTON_STEPS)
        middle = _middle(low, high)
        enclosed = middle <= low
        guess = np.where(close | inside, guess, np.where(enclosed, high, middle))
        x = np.where(active, guess, x)
        active = active & ~close & ~enclosed
    return x[()]


def _pick(values: Floats, index: Values) -> Floats:
    return np.take_along_axis(values, np.asarray(index)[None], axis=0)[0]


@np.errstate(all="ignore")
def continuous_hpd(law: Any, level: float) -> tuple[Values, Values]:
    """The shortest of a grid of intervals, refined until the density is equal at both ends.

    The grid includes the intervals that touch an end of the support, which win beside a pole.
    """

    def candidate(split: Floats) -> tuple[Floats, Floats, Floats]:
        low = law.ppf((1 - level) / (1 + np.exp(-split)))
        high = law.isf((1 - level) / (1 + np.exp(split)))
        return low, high, law.logpdf(low) - law.logpdf(high)

    lows, highs, gaps = candidate(SPLITS.reshape(-1, *[1] * np.ndim(law.median())))
    widths = highs - lows
    # The width falls while the gap is negative, so a cell where the gap turns holds a minimum.
    turns = (gaps[:-1] < 0) & (gaps[1:] >= 0)
    turns[[0, -1]] = False
    cell = np.argmin(np.where(turns, np.fmin(widths[:-1], widths[1:]), np.inf), axis=0)
    active = turns.any(axis=0)
    a, b = np.where(active, SPLITS[cell], 0), np.where(active, SPLITS[cell + 1], 0)
    gap_a, gap_b = _pick(gaps, cell), _pick(gaps, cell + 1)
    for _ in range(NEWTON_STEPS):  # regula falsi, Anderson and Björck's variant
        split = b - gap_b * (b - a) / (gap_b - gap_a)
        split = np.where(np.isfinite(gap_a - gap_b) & (gap_a != gap_b), split, (a + b) / 2)
        split = np.where(active, split, b)
        low, high, gap = candidate(split)
        active = active & (np.abs(gap) > 1e-11) & (np.abs(split - b) > 1e-11)
        if not active.any():
            break
        crossed, shrink = (gap < 0) != (gap_b < 0), 1 - gap / gap_b
        a = np.where(crossed, b, a)
        gap_a = np.where(crossed, gap_b, gap_a * np.where(shrink > 0, shrink, 0.5))
        b, gap_b = split, gap
    best = np.argmin(np.where(np.isnan(widths), np.inf, widths), axis=0)
    refined = turns.any(axis=0) & (high - low <= _pick(widths, best) * (1 + 1e-12))
    return (
        np.where(refined, low, _pick(lows, best))[()],
        np.where(refined, high, _pick(highs, best))[()],
    )


def least_integer(reached: Callable[[Floats], Bools], low: Floats, high: Floats) -> Floats:
    """The least whole number from ``low`` to ``high`` at which ``reached`` turns true."""
    low, high = np.broadcast_arrays(low - 1.0, high)
    while True:
        # Towards an infinite end, double.
        middle = np.floor(np.where(np.isinf(high), low + np.abs(low) + 1, (low + high) / 2))
        active = (low < middle) & (middle < high)
        if not active.any():
            return high
        found = reached(np.where(active, middle, np.nan))
        low, high = np.where(active & ~found, middle, low), np.where(active & found, middle, high)


@np.errstate(all="ignore")
def discrete_quantile(law: Any, p: Floats, upper: bool) -> Values:
    """Bisection on the cdf or, if ``upper``, on the survival function."""
    first, last = law.support()
    low, high = law._bracket(p, upper)
    low, high = (
        np.where(p == upper, first, np.where(p == 1 - upper, last, end)) for end in (low, high)
    )
    high = np.where(np.isnan(p), np.nan, high)
    return least_integer(lambda k: law.sf(k) <= p if upper else law.cdf(k) >= p, low, high)[()]


@np.errstate(all="ignore")
def discrete_hpd(law: Any, level: float) -> tuple[Values, Values]:
    """Zoom in on the best start. Of equally short intervals, take the one with most mass."""
    low, high = law.ppf((1 - level) * 1e-15), law.ppf(1 - level)
    steps = np.linspace(0, 1, STARTS).reshape(-1, *[1] * np.ndim(low))
    while True:
        starts = np.round(low + (high - low) * steps)
        spare = (1 - level) - law.cdf(starts - 1)
        ends = np.maximum(law.isf(np.maximum(spare, 0)), starts)
        excess = spare - law.sf(ends)
        widths = np.where(spare >= 0, ends - starts, np.inf)
        if np.all(high - low < STARTS):
            best = np.argmax(np.where(widths == widths.min(axis=0), excess, -np.inf), axis=0)
            return _pick(starts, best)[()], _pick(ends, best)[()]
        # Counting only the needed part of the last atom makes the width smooth in the start.
        best = np.argmin(widths - np.nan_to_num(np.clip(excess / law.pmf(ends), 0, 1)), axis=0)
        reach = np.maximum(np.ceil((high - low) / (STARTS - 1)), STARTS // 2)
        low = np.maximum(low, _pick(starts, best) - reach)
        high = np.minimum(high, _pick(starts, best) + reach)
