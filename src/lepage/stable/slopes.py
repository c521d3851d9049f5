"""The standard law's functions with their derivatives, for frameworks that differentiate.

Each takes ``(x, alpha, beta, s1, slopes)``, broadcasts, and returns rows: the value and, if
``slopes``, its derivatives in x, α and β. A sampler may propose anything, so parameters out of
range give NaN instead of an error. Where the value is infinite the derivatives are 0: a term of
weight 0 then leaves a mixture's gradient alone.
"""

import math
from collections.abc import Callable
from functools import wraps

import numpy as np

from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats, Ints, Seed, Values
from lepage.stable import contour, forms, tiles
from lepage.stable.law import Stable
from lepage.stable.reading import read_tile
from lepage.stable.sampling import standard_draws

MANY = 16  # points for each (α, β), from which opening a tile costs less than the integrals
STEP = 1e-6  # of the differences in α and β; it balances rounding with a one-sided step's error

Function = Callable[[Values, Values, Values, bool, bool], Floats]


@kernel
def _read_tile(
    starts: Ints, pool: Floats, alpha: float, beta: float, s1: bool, x: Floats, out: Floats
) -> bool:
    return read_tile(starts, pool, alpha, beta, s1, x, out, tiles.TOLERANCE)


def _total(function: Function) -> Function:
    """Let a function of valid float64 parameters take any."""

    @wraps(function)
    @np.errstate(all="ignore")
    def total(x: Values, alpha: Values, beta: Values, s1: bool, slopes: bool) -> Floats:
        x, alpha, beta = np.array(x, float, order="C"), np.asarray(alpha), np.asarray(beta)
        shape = np.broadcast(x, alpha, beta).shape
        if x.shape != shape:
            x = np.broadcast_to(x, shape).copy()
        one = alpha.size == beta.size == 1
        if one:
            alpha, beta = float(alpha.item()), float(beta.item())
        valid = (alpha >= contour.MIN_ALPHA) & (alpha <= 2) & (abs(beta) <= 1)
        if one and valid:
            rows = function(x, alpha, beta, s1, slopes)
        else:
            alpha, beta = (np.where(valid, v, 1.0).astype(float) for v in (alpha, beta))
            rows = function(np.where(valid, x, np.nan), alpha, beta, s1, slopes)
        if slopes and not math.isfinite(rows[0].sum()):
            rows[1:] = np.where(np.isinf(rows[0]), 0.0, rows[1:])
        return rows

    return total


def _law(alpha: Values, beta: Values, s1: bool) -> Stable:
    return Stable(alpha, beta, parameterization="S1" if s1 else "S0")


def _to_s0(x: Floats, alpha: Values, beta: Values, s1: bool) -> Floats:
    return x - forms.s0_minus_s1(alpha, beta, 1.0) if s1 else x


def _one_density(x: Floats, alpha: float, beta: float, s1: bool, slopes: bool) -> Floats:
    if alpha < tiles.MIN_ALPHA or x.size < MANY:
        return _exact_density(x, alpha, beta, s1, slopes)
    rows = np.empty((4 if slopes else 1, x.size))
    while not _read_tile(tiles.STARTS, tiles.POOL, alpha, beta, s1, x.ravel(), rows):
        tiles.supply_tiles()
    return rows.reshape(len(rows), *x.shape)


def _exact_density(x: Floats, alpha: Values, beta: Values, s1: bool, slopes: bool) -> Floats:
    law = _law(alpha, beta, s1)
    if not slopes:
        return np.array([law.logpdf(x)])
    score = law.score(x)
    return np.array([law.logpdf(x), -score[..., 2], score[..., 0], score[..., 1]])


@_total
def log_density(x: Floats, alpha: Values, beta: Values, s1: bool, slopes: bool) -> Floats:
    """The log-density: from the fitting tiles where one (α, β) serves many points."""
    if isinstance(alpha, float):
        return _one_density(x, alpha, beta, s1, slopes)
    pairs, numbers = np.unique(alpha + 1j * beta, return_inverse=True)
    if x.size <= MANY * len(pairs):
        return _exact_density(x, alpha, beta, s1, slopes)
    numbers = np.broadcast_to(numbers, x.shape).ravel()
    groups = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
    rows = np.empty((4 if slopes else 1, x.size))
    for pair, group in zip(pairs.tolist(), groups, strict=True):
        rows[:, group] = _one_density(x.ravel()[group], pair.real, pair.imag, s1, slopes)
    return rows.reshape(len(rows), *x.shape)


def _difference(
    function: Callable[[Values], Floats], at: Values, low: float, high: float
) -> Floats:
    left, right = np.maximum(at - STEP, low), np.minimum(at + STEP, high)
    return (function(right) - function(left)) / (right - left)


@_total
def log_cdf(x: Floats, alpha: Values, beta: Values, s1: bool, slopes: bool) -> Floats:
    """log P(X ≤ x). Its derivatives in α and β are differences, taken in S0, which is smooth."""
    law = _law(alpha, beta, s1)
    if not slopes:
        return np.array([law.logcdf(x)])
    value, z = law.logcdf(x), _to_s0(x, alpha, beta, s1)
    by_alpha = _difference(lambda a: Stable(a, beta).logcdf(z), alpha, contour.MIN_ALPHA, 2)
    by_beta = _difference(lambda b: Stable(alpha, b).logcdf(z), beta, -1, 1)
    rows = np.array([value, np.exp(law.logpdf(x) - value), by_alpha, by_beta])
    if s1:
        forms.shift_slopes(rows, alpha, beta, 1.0)
    return rows


@_total
def follow(x: Floats, alpha: Values, beta: Values, s1: bool, slopes: bool) -> Floats:
    """x itself, which moves with α and β so as to keep its cdf: the derivatives of a draw."""
    if not slopes:
        return x[None]
    _, by_x, by_alpha, by_beta = log_cdf(x, alpha, beta, s1, True)
    return np.array([x, np.zeros_like(x), -by_alpha / by_x, -by_beta / by_x])


@_total
def quantile(p: Floats, alpha: Values, beta: Values, s1: bool, slopes: bool) -> Floats:
    """The inverse of the cdf."""
    law = _law(alpha, beta, s1)
    rows = follow(law.ppf(np.where((p >= 0) & (p <= 1), p, np.nan)), alpha, beta, s1, slopes)
    if slopes:
        rows[1] = 1 / law.pdf(rows[0])
    return rows


def draws(alpha: Values, beta: Values, s1: bool, shape: tuple[int, ...], rng: Seed) -> Floats:
    """Draws for any 0 < α ≤ 2, since a prior may reach below the density's range; else NaN."""
    alpha, beta = np.asarray(alpha, float)[()], np.asarray(beta, float)[()]
    valid = (alpha > 0) & (alpha <= 2) & (abs(beta) <= 1)
    return np.where(valid, standard_draws(alpha, beta, s1, shape, rng), np.nan)
