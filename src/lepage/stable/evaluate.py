"""Evaluation on arrays: broadcasting, threads, and the choice between the integral and a table.

The choice and the table depend only on the call's own arguments, so a result never depends on what
was computed before it.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from lepage.numerics.compile import kernel
from lepage.numerics.piecewise import Piecewise, Span, span_of
from lepage.numerics.pointers import address_of, call_address
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Values
from lepage.stable.forms import restore, shift_slopes
from lepage.stable.integral import log_density, log_values
from lepage.stable.quantile import frame, quantiles
from lepage.stable.ray import log_densities
from lepage.stable.score import log_density_slopes

TOLERANCE = 1e-13  # of a table, a tenth of what the law promises
SLOPE_TOLERANCE = 1e-12  # likewise for the derivatives
MIN_TABLE = 1500  # points; no table pays for itself on fewer
_WIDE = 0.28  # below this α the mass spreads over so many octaves that a table takes logs first
_SAMPLE = 1024  # points that set a table's range
_TABLE_BLOCK = 65536  # points in one task: their temporary arrays stay in the processor's cache
_DIRECT_BLOCK = 4096
_MIXED_BLOCK = 256
_RAY_BLOCK = 16384
_SMALL_GROUP = 24  # points for each (α, β) below which a ray for each costs less than shared nodes
_MIN_RAYS = 32  # points; fewer do not repay the choice
_LARGE_GROUP = 200  # points for each (α, β) from which a Python loop over the pairs costs nothing

Transform = Callable[[Floats, Values, Values], Floats]
"""Of values, the location and the scale."""


class Quantity(NamedTuple):
    """A function of the standard law."""

    compiled: Any  # a kernel of (alpha, beta, x, s1)
    rows: tuple[int, ...] = ()  # the leading shape of its result
    reduce: Callable[[Floats], Floats] = lambda values: values

    def __call__(self, alpha: float, beta: float, x: Floats, s1: bool) -> Floats:
        return self.reduce(self.compiled(alpha, beta, x, s1))


@kernel
def _points_and_slopes(alpha: float, beta: float, x: Floats, s1: bool) -> Floats:
    """Rows of x itself, and the derivatives of the log-density in x, α and β."""
    rows = log_density_slopes(alpha, beta, x, s1)
    for i in range(len(x)):
        rows[0, i] = x[i]
    return rows


DENSITY = Quantity(log_density)
ODDS = Quantity(log_values, (3,), lambda logs: logs[1] - logs[2])
QUANTILE = Quantity(quantiles)
SLOPES = Quantity(_points_and_slopes, (4,))


@lru_cache(maxsize=32)
def _value_table(quantity: Quantity, alpha: float, beta: float, span: Span) -> Piecewise:
    """Against the distance z from the law's centre, or at small α against asinh(z/width)."""
    at_zeta, _, width = frame(alpha, beta, False)

    def function(z: Floats) -> Floats:
        return quantity(alpha, beta, width * np.sinh(z) if alpha < _WIDE else z, at_zeta)

    return Piecewise(function, span, lambda middle, value, slope: TOLERANCE * np.maximum(value, 1))


@lru_cache(maxsize=8)
def _slope_tables(alpha: float, beta: float, span: Span) -> list[Piecewise]:
    """Like ``_value_table``, for the derivatives in x, α and β."""
    at_zeta, _, width = frame(alpha, beta, False)

    def distance(z: Floats) -> Floats:
        return width * np.sinh(z) if alpha < _WIDE else z

    @cache  # the three tables start with the same nodes
    def rows(nodes: bytes) -> Floats:
        return SLOPES(alpha, beta, distance(np.frombuffer(nodes)), at_zeta)

    def table(row: int) -> Piecewise:
        def tolerance(middle: Floats, value: Floats, slope: Floats) -> Floats:
            # The derivative in x falls as 1/x, and that in the scale is x times it.
            usual = 1 / (width + np.abs(distance(middle))) if row == 1 else 1.0
            return SLOPE_TOLERANCE * np.maximum(value, usual)

        return Piecewise(lambda z: rows(z.tobytes())[row], span, tolerance)

    return [table(row) for row in (1, 2, 3)]


@lru_cache(maxsize=32)
def _quantile_table(alpha: float, beta: float, span: Span, centre: float) -> Piecewise:
    """asinh(z/width) against the log-odds less ``centre``."""
    at_zeta, _, width = frame(alpha, beta, False)

    def function(odds: Floats) -> Floats:
        values = np.arcsinh(quantiles(alpha, beta, centre + odds, at_zeta) / width)
        return np.where(np.isinf(values), np.nan, values)  # the quantile itself may still be finite

    def tolerance(odds: Floats, value: Floats, slope: Floats) -> Floats:
        # The error counts by what it does to the log-odds, and cannot go below rounding.
        return TOLERANCE * (slope * (1 + abs(centre + odds) / 8) + value / 32)

    return Piecewise(function, span, tolerance)


def clear_tables() -> None:
    """Forget the cached tables."""
    _value_table.cache_clear()
    _slope_tables.cache_clear()
    _quantile_table.cache_clear()


def _tabulated(
    quantity: Quantity, alpha: float, beta: float, s1: bool, sample: Floats, size: int
) -> Callable[[Floats], Floats] | None:
    """The quantity by way of a table, in place, if one pays on ``size`` points like these."""
    at_zeta, origin, width = frame(alpha, beta, s1)
    wide = alpha < _WIDE and quantity is not QUANTILE
    centre, finest, margin = 0.0, 1.0, 2 if wide else 0
    if quantity is QUANTILE and at_zeta and abs(beta) < 1:
        density, below, above = log_values(alpha, beta, np.zeros(1), True)[:, 0]
        centre, finest = below - above, min(width * math.exp(density - below - above), 1.0)
    elif quantity is not QUANTILE and not wide:
        centre, finest, margin = origin, width, math.ceil(5 / alpha)

    def argument(x: Floats) -> Floats:
        return np.arcsinh((x - origin) / width) if wide else x

    span = span_of(argument(sample) - centre, finest, margin)
    if size < 1.5 * span.cost:
        return None
    if quantity is QUANTILE:
        tables = [_quantile_table(alpha, beta, span, centre)]
    elif quantity is SLOPES:
        tables = _slope_tables(alpha, beta, span)
    else:
        tables = [_value_table(quantity, alpha, beta, span)]

    def look_up(x: Floats) -> Floats:
        if quantity is SLOPES:
            values = np.tile(argument(x), (4, 1))
            holes = np.concatenate([t.look_up(values[k], centre) for k, t in enumerate(tables, 1)])
            values[0] = x
            if at_zeta != s1:
                shift_slopes(values, alpha, beta, 1.0 if s1 else -1.0)
        else:
            values = argument(x)
            holes = tables[0].look_up(values, centre)
        missed = x[holes]
        if quantity is QUANTILE:
            restore(np.sinh(values, out=values), origin, width)
        if len(holes):  # often many are the same, such as NaN
            missed, copies = np.unique(missed, return_inverse=True)
            parts = [missed[block] for block in blocks(len(missed), _DIRECT_BLOCK)]
            exact = np.concatenate([quantity(alpha, beta, z, s1) for z in parts], axis=-1)
            values[..., holes] = exact[..., copies]
        return values

    return look_up


def _unchanged(values: Floats, loc: Values, scale: Values) -> Floats:
    return values


def _one_shape(
    quantity: Quantity,
    shape: tuple[float, float, bool],
    x: Floats,
    place: tuple[Values, Values] = (0.0, 1.0),
    before: Transform = _unchanged,
    after: Transform = _unchanged,
) -> Floats:
    """Flat points at one (α, β). The location and the scale are floats or flat arrays."""
    alpha, beta, s1 = shape

    def part(block: slice) -> list[Values]:
        return [value if isinstance(value, float) else value[block] for value in place]

    table = None
    if len(x) >= MIN_TABLE:
        some = slice(None, None, len(x) // _SAMPLE | 1)
        table = _tabulated(quantity, alpha, beta, s1, before(x[some], *part(some)), len(x))

    @np.errstate(all="ignore")
    def work(block: slice) -> Floats:
        z = before(x[block], *part(block))
        return after(table(z) if table else quantity(alpha, beta, z, s1), *part(block))

    size = _TABLE_BLOCK if table else _DIRECT_BLOCK
    if len(x) <= size:
        return work(slice(None))
    out = np.empty((len(x), 4)).T if quantity is SLOPES else np.empty(len(x))
    thread_map(lambda block: np.copyto(out[..., block], work(block)), blocks(len(x), size))
    return out


@kernel
def _each_run(
    address: int, like: Floats, alpha: Floats, beta: Floats, x: Floats, s1: bool, out: Floats
) -> None:
    """Call the kernel at this address on each run of points with the same parameters."""
    start = 0
    for stop in range(1, len(x) + 1):
        if stop == len(x) or alpha[stop] != alpha[start] or beta[stop] != beta[start]:
            arguments = alpha[start], beta[start], x[start:stop], s1
            values = call_address(address, like, arguments).reshape(len(out), -1)
            for row in range(len(out)):
                for i in range(start, stop):
                    out[row, i] = values[row, i - start]
            start = stop


def _many_shapes(quantity: Quantity, alpha: Values, beta: Values, s1: bool, x: Floats) -> Floats:
    """Standardised points, grouped by their (α, β), which broadcast to the shape of ``x``."""
    pairs, numbers = np.unique(alpha + 1j * beta, return_inverse=True)
    numbers = np.broadcast_to(numbers, x.shape).ravel()
    order = np.argsort(numbers, kind="stable")
    numbers, points = numbers[order], x.ravel()[order]
    if x.size >= _LARGE_GROUP * len(pairs):
        groups = np.split(points, np.searchsorted(numbers, np.arange(1, len(pairs))))
        shapes = [(pair.real, pair.imag, s1) for pair in pairs.tolist()]
        parts = thread_map(lambda k: _one_shape(quantity, shapes[k], groups[k]), range(len(pairs)))
    else:
        alphas, betas = pairs.real[numbers], pairs.imag[numbers]

        def work(block: slice) -> Floats:
            out = np.empty((math.prod(quantity.rows), len(points[block])))
            arguments = alphas[block], betas[block], points[block], s1, out
            _each_run(address, like, *arguments)
            return quantity.reduce(out.reshape(*quantity.rows, -1))

        trial = 2.0, 0.0, np.empty(0), s1
        address, like = address_of(quantity.compiled, *trial), quantity.compiled(*trial)
        parts = thread_map(work, blocks(x.size, _MIXED_BLOCK))
    values = np.empty((*parts[0].shape[:-1], x.size))
    values[..., order] = np.concatenate(parts, axis=-1)
    return values.reshape(values.shape[:-1] + x.shape)


def _own_shapes(alpha: Values, beta: Values, s1: bool, x: Floats) -> Floats:
    """The log-density where few points share their (α, β), and so could not share their nodes."""
    alphas, betas, points = (np.broadcast_to(v, x.shape).flatten() for v in (alpha, beta, x))
    out = np.empty(x.size)
    thread_map(
        lambda part: log_densities(alphas[part], betas[part], points[part], s1, out[part]),
        blocks(x.size, _RAY_BLOCK),
    )
    if (left := np.flatnonzero(np.isnan(out))).size:
        out[left] = _many_shapes(DENSITY, alphas[left], betas[left], s1, points[left])
    return out.reshape(x.shape)


def _seldom_shared(alpha: Values, beta: Values, size: int) -> bool:
    """Whether ``size`` points have under ``_SMALL_GROUP`` for each (α, β), judging by a sample."""
    alpha, beta = np.broadcast_arrays(alpha, beta)
    count = min(alpha.size, 8 * math.isqrt(alpha.size))  # enough for repeats to show
    some = np.random.default_rng(0).choice(alpha.size, count, replace=False)
    repeats = np.unique(alpha.flat[some] + 1j * beta.flat[some], return_counts=True)[1]
    others = repeats @ (repeats - 1) * (alpha.size - 1) / max(count * (count - 1), 1)
    return (1 + others) * size < _SMALL_GROUP * alpha.size


@np.errstate(all="ignore")
def evaluate(
    quantity: Quantity,
    shape: tuple[Values, Values, bool],
    x: Floats,
    place: tuple[Values, Values],
    before: Transform,
    after: Transform,
) -> Values:
    """``after(quantity(before(x)))`` for the standard law with this (α, β, whether S1).

    ``before`` returns a new array; ``after`` may write into its argument.
    """
    (alpha, beta, s1), (loc, scale) = shape, place
    if not (isinstance(alpha, float) and isinstance(beta, float)):
        z = before(np.broadcast_arrays(x, alpha, beta, loc, scale)[0], loc, scale)
        if z.size == 0:
            return np.empty((4, *z.shape) if quantity is SLOPES else z.shape)
        if quantity is DENSITY and z.size >= _MIN_RAYS and _seldom_shared(alpha, beta, z.size):
            return after(_own_shapes(alpha, beta, s1, z), loc, scale)
        return after(_many_shapes(quantity, alpha, beta, s1, z), loc, scale)
    if not (isinstance(loc, float) and isinstance(scale, float)):
        x, loc, scale = np.broadcast_arrays(x, loc, scale)
        place = loc.reshape(-1), scale.reshape(-1)
    elif x.size < MIN_TABLE:
        values = after(quantity(alpha, beta, before(x.reshape(-1), loc, scale), s1), loc, scale)
        return values.reshape(values.shape[:-1] + x.shape)[()]
    values = _one_shape(quantity, shape, x.reshape(-1), place, before, after)
    return values.reshape(values.shape[:-1] + x.shape)
