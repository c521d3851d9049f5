"""The base of all laws: SciPy's method names, derived from the logarithmic forms.

A law is a frozen dataclass. It supplies the log-density, both log tails, its support, moments and
draws, and overrides whatever else it can do faster.
"""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics import quantiles
from lepage.numerics.checks import as_floats, check_count, check_memory, check_number, check_range
from lepage.numerics.types import Floats, Seed, Size, Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Law(ABC):
    """A probability law on the line."""

    @abstractmethod
    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""

    @abstractmethod
    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""

    @abstractmethod
    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible value."""

    @abstractmethod
    def mean(self) -> Values:
        """The mean."""

    @abstractmethod
    def var(self) -> Values:
        """The variance."""

    @abstractmethod
    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Independent draws."""

    @abstractmethod
    def hpd(self, level: float = 0.95) -> tuple[Values, Values]:
        """The shortest interval that holds ``level`` of the mass."""

    @abstractmethod
    def _quantile(self, p: Floats, upper: bool) -> Values:
        """The point with mass ``p`` below it, or above it if ``upper``. NaN gives NaN."""

    def cdf(self, x: ArrayLike) -> Values:
        """P(X ≤ x)."""
        return np.exp(self.logcdf(x))

    def sf(self, x: ArrayLike) -> Values:
        """P(X > x), accurate however small it is."""
        return np.exp(self.logsf(x))

    def ppf(self, p: ArrayLike) -> Values:
        """The quantile: the least x with cdf(x) ≥ p."""
        return self._quantile(_probabilities(p), False)

    def isf(self, p: ArrayLike) -> Values:
        """The upper quantile: the least x with sf(x) ≤ p."""
        return self._quantile(_probabilities(p), True)

    def median(self) -> Values:
        """The median."""
        return self.ppf(0.5)

    def std(self) -> Values:
        """The standard deviation."""
        return np.sqrt(self.var())

    def cv(self) -> Values:
        """The coefficient of variation: the standard deviation over the mean."""
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = self.std()
            return np.where(spread == 0, 0.0, spread / self.mean())[()]

    def interval(self, level: float = 0.95) -> tuple[Values, Values]:
        """The interval that holds ``level`` of the mass, with equal tails."""
        tail = (1 - check_range("level", level, 0, 1, "[]")) / 2
        return self.ppf(tail), self.isf(tail)

    def plot(self) -> "Figure":
        """Draw the density or the probabilities."""
        from lepage.plots.laws import plot_law

        return plot_law(self)

    def to_scipy(self) -> Any:
        """This law as one of SciPy's new distributions, like ``scipy.stats.Normal()``.

        If it has a density, it can be truncated, transformed and mixed with SciPy's own.
        """
        from lepage.interop.scipy_laws import to_scipy

        return to_scipy(self)


class ContinuousLaw(Law):
    """A law with a density."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Values:
        """The log-density."""

    def pdf(self, x: ArrayLike) -> Values:
        """The density."""
        with np.errstate(over="ignore"):  # beside a pole
            return np.exp(self.logpdf(x))

    def hpd(self, level: float = 0.95) -> tuple[Values, Values]:
        """The shortest interval that holds ``level`` of the mass."""
        level = check_number("level", level, 0, 1, "(]")
        return self.support() if level == 1 else quantiles.continuous_hpd(self, level)

    def _quantile(self, p: Floats, upper: bool) -> Values:
        return quantiles.continuous_quantile(self, p, upper)

    def _bulk(self) -> tuple[Values, Values]:
        """Roughly where the mass lies and how wide it is, to start the search for a quantile."""
        mean, std = self.mean(), self.std()
        return np.where(np.isfinite(mean), mean, 0.0), np.where(np.isfinite(std), std, 1.0)

    def _guess(self, p: Floats, upper: bool) -> Values:
        """Where that search starts."""
        return self._bulk()[0]


class DiscreteLaw(Law):
    """A law on the whole numbers."""

    @abstractmethod
    def logpmf(self, k: ArrayLike) -> Values:
        """log P(X = k)."""

    def pmf(self, k: ArrayLike) -> Values:
        """P(X = k)."""
        return np.exp(self.logpmf(k))

    def hpd(self, level: float = 0.95) -> tuple[Values, Values]:
        """The shortest interval that holds at least ``level`` of the mass, ends included."""
        level = check_number("level", level, 0, 1, "(]")
        return self.support() if level == 1 else quantiles.discrete_hpd(self, level)

    def _quantile(self, p: Floats, upper: bool) -> Values:
        return quantiles.discrete_quantile(self, p, upper)

    def _bracket(self, p: Floats, upper: bool) -> tuple[Values, Values]:
        """Whole numbers that enclose the quantile. The first is finite."""
        return self.support()


def draw_shape(size: Size, own: tuple[int, ...] = (), each: float = 24.0) -> tuple[int, ...]:
    """The shape of ``size`` draws of ``each`` bytes, from parameters of the shape ``own``."""
    shape = own if size is None else tuple(check_count("size", n) for n in np.atleast_1d(size))
    pairs = zip(reversed(own), reversed(shape), strict=False)
    if len(own) > len(shape) or any(have not in (1, need) for have, need in pairs):
        raise ValueError(f"size {shape} does not hold parameters of shape {own}")
    check_memory(f"{math.prod(shape):,} draws", each * math.prod(shape))
    return shape


def _probabilities(p: ArrayLike) -> Floats:
    array = as_floats("p", p)
    if array.size:
        for end in (np.fmin.reduce(array, axis=None), np.fmax.reduce(array, axis=None)):
            if not np.isnan(end):
                check_range("p", end, 0, 1, "[]")
    return array
