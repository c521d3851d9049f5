"""Laws that need only supply a smooth log-mass: tails, quantiles and draws come from its table."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_range
from lepage.numerics.law import ContinuousLaw, DiscreteLaw, Law, draw_shape
from lepage.numerics.table import DEPTH, LogMass, Table, tabulate
from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats, Seed, Size, Values

EDGE = 35.0 - DEPTH  # below this log-mass, a tail sum would miss what the table leaves out
PROBE = 1e-3  # of the law's spread: the step that measures a far tail's slope
BLOCK = 1 << 15  # points at a time, so that the temporaries stay in the cache
MAX_ORDER = 1e6  # of a moment; 2 to this power has long overflowed


class MemberwiseLaw(Law):
    """A dataclass whose parameters may be arrays: each element is then a law of its own."""

    _broadcast: ClassVar[tuple[str, ...]] = ()  # the fields that are such parameters

    @cached_property
    def _parts(self) -> Any:
        """The laws with scalar parameters, or None if this is one."""
        grid = np.broadcast(*(getattr(self, name) for name in self._broadcast), 0)
        if grid.shape == ():
            return None
        this: Any = self
        changes = (dict(zip(self._broadcast, values, strict=False)) for values in grid)
        parts = (dataclasses.replace(this, **change) for change in changes)
        return np.fromiter(parts, object).reshape(grid.shape)

    @property
    def _members(self) -> Any:
        """An object array of the laws with scalar parameters, in the broadcast shape."""
        # A law that cached itself would keep its table until the garbage collector next ran.
        return np.array(self, object) if self._parts is None else self._parts

    def _each(self, method: Callable[[Any, Floats], Floats], x: ArrayLike) -> Values:
        """``method(law, flat_points)`` for each law with scalar parameters."""
        members = self._members
        x, index = np.broadcast_arrays(
            as_floats("x", x), np.arange(members.size).reshape(members.shape)
        )
        flat, out = x.ravel(), np.empty(x.size)
        if members.size == 1:
            for block in blocks(x.size, BLOCK):
                out[block] = method(members.flat[0], flat[block])
        elif x.size:
            groups = np.argsort(index, axis=None, kind="stable").reshape(members.size, -1)
            for member, group in zip(members.flat, groups, strict=True):
                out[group] = method(member, flat[group])
        return out.reshape(x.shape)[()]

    def _draw_shape(self, size: Size) -> tuple[int, ...]:
        """The shape of ``size`` draws, which the parameters must broadcast to."""
        return draw_shape(size, self._members.shape)


@np.errstate(all="ignore")
def _far_tail(log_mass: LogMass, x: Floats, probe: float, step: float) -> Floats:
    """The log-mass from ``x`` outwards, in the direction of ``probe``, far beyond the table.

    A parabola through three points, about one e-fold apart, errs by the square of 1/|log-mass|.
    """
    height = log_mass(x)
    stride = np.abs(probe / (height - log_mass(x + probe)))
    stride = np.maximum(np.ceil(stride), 1) if step else stride
    near, far = (height - log_mass(x + np.sign(probe) * stride * j) for j in (1, 2))
    bend = np.nan_to_num((far - 2 * near) / stride**2, posinf=0.0)
    fall = near / stride - bend * (stride - step) / 2  # over the first step, or at the start
    rate = -np.expm1(-fall) if step else fall
    total = np.log1p(-bend * (np.exp(-fall * step) / rate) ** 2) - np.log(rate)
    return height + np.nan_to_num(total, posinf=0.0, neginf=0.0)


class TabulatedLaw(MemberwiseLaw, DiscreteLaw):
    """A law on a range of whole numbers, however wide, whose log-pmf is smooth between its ends.

    A subclass is a frozen dataclass with ``_log_mass``, ``support``, ``mean`` and ``var``. Its
    modes must lie at the ends, within a few standard deviations of the mean, or at ``_peaks``.
    """

    @abstractmethod
    def _log_mass(self, k: Floats) -> Floats:
        """log P(X = k), up to a constant, for a flat array of whole numbers in the support."""

    def _peaks(self) -> Floats:
        """A point in each part of the law that a deep valley may cut off from the others."""
        return np.empty(0)

    @cached_property
    def _table(self) -> Table:
        return self._tabulate(self._log_mass, float(self.support()[0]))

    def _tabulate(self, log_mass: LogMass, first: float) -> Table:
        last, mean, std = map(float, (self.support()[1], self.mean(), self.std()))
        return tabulate(log_mass, first, last, mean, std, 1, self._peaks())

    def _exact_log_mass(self, k: Floats) -> Floats:
        first, last = self.support()
        inside = (first <= k) & (k <= last) & np.isfinite(k)
        out = np.full(k.size, -np.inf)
        out[inside] = self._log_mass(k[inside]) - self._table.log_total
        return out

    def _logpmf(self, k: Floats, far: bool) -> Floats:
        out = self._table.log_mass(k)
        if far and (beyond := out == -np.inf).any():
            out[beyond] = self._exact_log_mass(np.floor(k[beyond]))
        return np.where(k == np.floor(k), np.minimum(out, 0), np.where(np.isnan(k), k, -np.inf))

    def _log_tail(self, x: Floats, upper: bool, far: bool) -> Floats:
        k = np.floor(x)
        out = self._table.log_tail(k + 1, upper)
        if far and (beyond := out < EDGE).any():
            probe = np.floor(PROBE * self.std() + 1) * (1 if upper else -1)
            out[beyond] = _far_tail(self._exact_log_mass, k[beyond] + upper, probe, 1)
        return out

    def logpmf(self, k: ArrayLike) -> Values:
        """log P(X = k)."""
        return self._each(lambda law, k: law._logpmf(k, True), k)

    def pmf(self, k: ArrayLike) -> Values:
        """P(X = k)."""
        return np.exp(self._each(lambda law, k: law._logpmf(k, False), k))

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return self._each(lambda law, x: law._log_tail(x, False, True), x)

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return self._each(lambda law, x: law._log_tail(x, True, True), x)

    def cdf(self, x: ArrayLike) -> Values:
        """P(X ≤ x)."""
        return np.exp(self._each(lambda law, x: law._log_tail(x, False, False), x))

    def sf(self, x: ArrayLike) -> Values:
        """P(X > x), accurate however small it is."""
        return np.exp(self._each(lambda law, x: law._log_tail(x, True, False), x))

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Independent draws."""
        rng, slots = np.random.default_rng(rng), np.empty(self._draw_shape(size))
        return self._each(lambda law, x: law._table.draw(x.size, rng), slots).astype(np.int64)

    def moment(self, order: float) -> Values:
        """E X^order, for a law without negative values and an order of at least 0."""
        return self._each(TabulatedLaw._moments, check_range("order", order, 0, MAX_ORDER, "[]"))

    @np.errstate(over="ignore")
    def _moments(self, orders: Floats) -> Floats:
        first, last = self.support()
        if last == 0:
            return 0.0**orders

        def log_total(order: float) -> float:
            def weighted(k: Floats) -> Floats:
                return self._log_mass(k) + order * np.log(k)

            return self._tabulate(weighted, max(float(first), 1)).log_total

        whole = self._table.log_total
        return np.exp([log_total(order) - whole if order else 0.0 for order in orders])

    def _quantile(self, p: Floats, upper: bool) -> Values:
        return self._each(lambda law, p: DiscreteLaw._quantile(law, p, upper), p)

    def _bracket(self, p: Floats, upper: bool) -> tuple[Values, Values]:
        first, last = self.support()
        start, end = self._table.enclose(p, upper)  # one more each way allows for rounding
        return np.maximum(start - 1, first), np.minimum(end, last)


class TabulatedPositiveLaw(MemberwiseLaw, ContinuousLaw):
    """A law on (0, ∞) whose logarithm has a smooth density.

    A subclass is a frozen dataclass with ``_log_mass``, ``_log_bulk``, the moments and draws.
    """

    @abstractmethod
    def _log_mass(self, y: Floats) -> Floats:
        """The log-density of log X at a flat array of finite values, up to a constant."""

    @abstractmethod
    def _log_bulk(self) -> tuple[float, float]:
        """Roughly the mode of log X, and the width of that mode."""

    @abstractmethod
    def _logpdf_at_zero(self) -> float:
        """The limit of the log-density at 0."""

    @cached_property
    def _table(self) -> Table:
        return tabulate(self._log_mass, -np.inf, np.inf, *self._log_bulk(), 0)

    def _exact_log_mass(self, y: Floats) -> Floats:
        out = np.full(y.size, -np.inf)
        out[np.isfinite(y)] = self._log_mass(y[np.isfinite(y)]) - self._table.log_total
        return out

    @np.errstate(divide="ignore", invalid="ignore")
    def _logpdf(self, x: Floats) -> Floats:
        y = np.log(np.maximum(x, 0))
        out = self._table.log_mass(y)
        if (beyond := out == -np.inf).any():
            out[beyond] = self._exact_log_mass(y[beyond])
        return np.where(x <= 0, np.where(x == 0, self._logpdf_at_zero(), -np.inf), out - y)

    @np.errstate(divide="ignore", invalid="ignore")
    def _log_tail(self, x: Floats, upper: bool) -> Floats:
        y = np.log(np.maximum(x, 0))
        out = self._table.log_tail(y, upper)
        if (beyond := out < EDGE).any():
            probe = PROBE * self._log_bulk()[1] * (1 if upper else -1)
            out[beyond] = _far_tail(self._exact_log_mass, y[beyond], probe, 0)
        return out

    def logpdf(self, x: ArrayLike) -> Values:
        """The log-density."""
        return self._each(TabulatedPositiveLaw._logpdf, x)

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return self._each(lambda law, x: law._log_tail(x, False), x)

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return self._each(lambda law, x: law._log_tail(x, True), x)

    def support(self) -> tuple[Values, Values]:
        """0 and infinity."""
        return np.zeros(self._members.shape)[()], np.full(self._members.shape, np.inf)[()]

    def _quantile(self, p: Floats, upper: bool) -> Values:
        return self._each(lambda law, p: ContinuousLaw._quantile(law, p, upper), p)

    def _guess(self, p: Floats, upper: bool) -> Values:
        return np.exp(np.mean(self._table.enclose(p, upper), axis=0))
