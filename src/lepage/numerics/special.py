"""Logs of gamma-function ratios, without the cancellation of differences of ``lgamma``.

The scalar functions are for kernels, and run uncompiled from Python. ``log_pochhammer`` and
``log_pochhammer_ratio`` broadcast over arrays.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Floats, Size, Values

# Stirling's series in 1/x, odd powers from the highest down; its error is below 1e-16 from here.
STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
STIRLING_FROM = 12.0
LOG_2PI = math.log(2 * math.pi)


@subroutine
def log1pmx(x: float) -> float:
    """log(1 + x) − x, accurate near 0."""
    if abs(x) > 0.25:
        return math.log1p(x) - x
    v = x / (2 + x)
    total = 0.0
    for j in range(19, 1, -2):
        total = (total + 1 / j) * v * v
    return v * (2 * total - x)


@subroutine
def stirling_error(x: float) -> float:
    """log Γ(x) − [(x − ½) log x − x + ½ log 2π], for x > 0."""
    if x < STIRLING_FROM:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - LOG_2PI / 2
    total = 0.0
    for coefficient in STIRLING:
        total = total / (x * x) + coefficient
    return total / x


@subroutine
def deviance(x: float, mean: float, excess: float) -> float:
    """x log(x/mean) − x + mean, for x > 0, given excess = x − mean without rounding error."""
    if abs(excess) < 0.25 * x:
        return -x * log1pmx(-excess / x)
    return x * math.log(x / mean) - excess


@subroutine
def _stirling_step(x: float, a: float) -> float:
    """stirling_error(x + a) − stirling_error(x), accurate however small a is."""
    u, v = 1 / (x + a), 1 / x
    value, slope = 0.0, 0.0  # Horner's rule for the series at v, and its divided difference
    for coefficient in STIRLING:
        slope = slope * u * u + value * (u + v)
        value = value * v * v + coefficient
    return -a * u * v * (slope * u + value)


@subroutine
def log_rising(x: float, n: float) -> float:
    """log (x)_n = log Γ(x + n) − log Γ(x), for real x > 0 and x + n > 0."""
    if min(x, x + n) < STIRLING_FROM:
        return math.lgamma(x + n) - math.lgamma(x) if n != 0 else 0.0
    return n * math.log(x) + log_rising_excess(x, n)


@subroutine
def log_rising_excess(x: float, n: float) -> float:
    """log[(x)_n / x^n], accurate when n is tiny beside x."""
    if min(x, x + n) < STIRLING_FROM:
        return math.lgamma(x + n) - math.lgamma(x) - n * math.log(x)
    return x * log1pmx(n / x) + (n - 0.5) * math.log1p(n / x) + _stirling_step(x, n)


@subroutine
def log_rising_ratio(x: float, a: float, n: float) -> float:
    """log[(x + a)_n / (x)_n] for x, x + a > 0 and n ≥ 0.

    The relative accuracy holds as a tends to 0, and for any size of x and n.
    """
    sign = 1.0
    if a < 0:
        x, a, sign = x + a, -a, -1.0
    a, n = min(a, n), max(a, n)
    total = 0.0
    while x < STIRLING_FROM:
        total += math.log1p(a / x * (n / (x + a + n)))
        x += 1
    # Stirling's formula at the four arguments, grouped so that no two terms nearly cancel.
    total += a * math.log1p(n / (x + a)) + n * math.log1p(a / (x + n))
    total -= (x - 0.5) * math.log1p(a / x * (n / (x + a + n)))
    return sign * (total + _stirling_step(x + n, a) - _stirling_step(x, a))


@kernel
def _log_risings(x: Floats, n: Floats, out: Floats) -> None:
    for j in range(out.size):
        out[j] = log_rising(x[j], n[j])


@kernel
def _log_rising_ratios(x: Floats, a: Floats, n: Floats, out: Floats) -> None:
    for j in range(out.size):
        out[j] = log_rising_ratio(x[j], a[j], n[j])


def elementwise(loop: Callable[..., None], *arguments: ArrayLike) -> Values:
    """Broadcast the arguments, and call the kernel ``loop(*flat_arguments, flat_out)``."""
    shape = np.broadcast(*arguments).shape
    rows = np.empty((len(arguments) + 1, *shape))
    for index, argument in enumerate(arguments):
        rows[index] = argument
    loop(*rows.reshape(len(rows), -1))
    return rows[-1].copy()


def log_pochhammer(x: ArrayLike, n: ArrayLike) -> Values:
    """``log_rising`` for arrays."""
    return elementwise(_log_risings, x, n)


def log_pochhammer_ratio(x: ArrayLike, a: ArrayLike, n: ArrayLike) -> Values:
    """``log_rising_ratio`` for arrays."""
    return elementwise(_log_rising_ratios, x, a, n)


def log_gamma_draws(shape: Values, rng: np.random.Generator, size: Size = None) -> Values:
    """Logs of gamma variables, which stay finite for tiny shapes. A shape of 0 gives −inf."""
    size = np.shape(shape) if size is None else size
    with np.errstate(divide="ignore"):
        lifted = np.log(rng.standard_gamma(np.add(shape, 1), size))
        return lifted - rng.standard_exponential(size) / shape
