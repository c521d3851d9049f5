"""Closed forms on arrays: the two parameterizations, sums, and changes of scale.

Those that take an array of results may write into it, since they run on millions of points.
"""

import numpy as np

from lepage.numerics.types import Floats, Values
from lepage.stable.contour import bend_of, tan_half_pi


def _tan(alpha: Values) -> Values:
    if isinstance(alpha, float):
        return tan_half_pi(alpha)
    return np.vectorize(tan_half_pi, [float])(alpha)


def drift(alpha: Values, u: Values) -> Values:
    """tan(πα/2) · (u^(α−1) − 1), which is −(2/π) log u at α = 1."""
    return _tan(alpha) * np.expm1(bend_of(alpha) * np.log(u))


def s0_minus_s1(alpha: Values, beta: Values, scale: Values) -> Values:
    """A law's location in S0 less its location in S1."""
    return beta * scale * np.where(alpha == 1, 2 / np.pi * np.log(scale), _tan(alpha))[()]


def shift_slopes(rows: Floats, alpha: Values, beta: Values, sign: float) -> None:
    """From derivatives in α and β at a fixed S0 point to those at a fixed S1 point; back for −1.

    The rows are a value and its derivatives in x, α and β.
    """
    tan = s0_minus_s1(alpha, 1.0, 1.0)
    turn = np.where((alpha == 1) & (beta != 0), np.nan, beta * np.pi / 2 * (1 + tan * tan))
    rows[2] -= rows[1] * (sign * turn)
    rows[3] -= rows[1] * (sign * tan)


def log_cf(alpha: Values, beta: Values, s1: bool, t: Floats) -> Values:
    """The logarithm of the standard law's characteristic function."""
    power = np.abs(t) ** alpha
    phase = t * drift(alpha, np.where(t == 0, 1.0, np.abs(t)))
    if s1:
        phase = np.where(alpha == 1, phase, np.sign(t) * power * _tan(alpha))
    return 1j * beta * phase - power


def add(
    alpha: Values, beta: Values, scale: Values, other_beta: Values, other_scale: Values
) -> tuple[Values, Values, Values]:
    """β and the scale of a sum, and what its S0 location has beyond the sum of the locations."""
    unit = np.maximum(scale, other_scale)
    first, second = (scale / unit) ** alpha, (other_scale / unit) ** alpha
    total = unit * (first + second) ** (1 / alpha)
    extra = beta * scale * drift(alpha, scale / total)
    extra = extra + other_beta * other_scale * drift(alpha, other_scale / total)
    return (beta * first + other_beta * second) / (first + second), total, extra


def _is(value: Values, number: float) -> bool:
    return isinstance(value, float) and value == number


def standardize(x: Floats, loc: Values, scale: Values) -> Floats:
    """(x − loc)/scale, as a new array."""
    return x - loc if _is(scale, 1) else (x - loc) / scale


def restore(z: Floats, loc: Values, scale: Values) -> Floats:
    """loc + scale·z."""
    if not _is(scale, 1):
        z *= scale
    if not _is(loc, 0):
        z += loc
    return z


def log_density(standard: Floats, loc: Values, scale: Values) -> Floats:
    """The log-density, from the standard law's."""
    if not _is(scale, 1):
        standard -= np.log(scale)
    return standard


def density(standard: Floats, loc: Values, scale: Values) -> Floats:
    """The density, from the standard law's log-density."""
    return np.exp(log_density(standard, loc, scale), out=standard)


def score(rows: Floats, loc: Values, scale: Values) -> Floats:
    """The derivatives in α, β, the location and the scale, from z and those in z, α and β."""
    z, by_z, by_alpha, by_beta = rows
    return np.array([by_alpha, by_beta, by_z / -scale, (1 + z * by_z) / -scale])


def log_odds(p: Floats) -> Floats:
    """log(p/(1 − p))."""
    return np.log(p / (1 - p))


def probability(odds: Floats) -> Floats:
    """p from its log-odds."""
    ratio = np.exp(np.minimum(odds, 40.0, out=odds), out=odds)  # from 40 on, p rounds to 1
    return np.divide(ratio, 1 + ratio, out=ratio)


def log_probability(odds: Floats) -> Floats:
    """log p from its log-odds."""
    return np.minimum(odds, 0) - np.log1p(np.exp(-np.abs(odds)))
