"""The α-stable law."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_choice, check_count, check_range
from lepage.numerics.law import ContinuousLaw, draw_shape
from lepage.numerics.types import Floats, Seed, Size, Values
from lepage.stable import forms, functionals
from lepage.stable.contour import MIN_ALPHA
from lepage.stable.evaluate import DENSITY, ODDS, QUANTILE, SLOPES, Quantity, Transform, evaluate
from lepage.stable.sampling import standard_draws

PARAMETERIZATIONS = ("S0", "S1")
MAX_ORDER = 10_000  # of a moment, which takes a step for each order
_RANGES = {
    "alpha": (MIN_ALPHA, 2.0, "[]"),
    "beta": (-1.0, 1.0, "[]"),
    "loc": (-math.inf, math.inf, "()"),
    "scale": (0.0, math.inf, "()"),
}


@dataclass(frozen=True)
class Stable(ContinuousLaw):
    """The stable law. With u = scale·|t|, its characteristic function in S0 has the logarithm

        i·loc·t − u^α + iβ sgn(t) tan(πα/2) (u^α − u),

    or the limit of this at α = 1. S1 leaves out the last −u, which moves the location.

    The parameters broadcast with each other and with the arguments of every method. ``a + b`` is
    the law of the sum of independent variables with the same α, and ``2 * a + 1`` that of an
    affine map.

    Parameters
    ----------
    alpha
        The tail index, from 0.02 to 2. At 2 the law is normal with variance 2·scale².
    beta
        The skew, from −1 to 1. The right tail is (1 + β)/(1 − β) times as heavy as the left.
    loc, scale
        The location, and the positive scale.
    parameterization
        "S0" is continuous in all parameters. "S1", SciPy's default, has its mean at ``loc``.
    """

    alpha: Values
    beta: Values = 0.0
    loc: Values = 0.0
    scale: Values = 1.0
    parameterization: str = "S0"

    __array_ufunc__ = None  # so that an array times a law is a law

    def __post_init__(self) -> None:
        check_choice("parameterization", self.parameterization, PARAMETERIZATIONS)
        shapes = []
        for name, (low, high, ends) in _RANGES.items():
            value = check_range(name, getattr(self, name), low, high, ends)
            if not isinstance(value, float):
                value = value.copy()
                value.flags.writeable = False
                shapes.append(value.shape)
            object.__setattr__(self, name, value)
        if shapes:
            np.broadcast_shapes(*shapes)

    @property
    def _form(self) -> tuple[Values, Values, bool]:
        return self.alpha, self.beta, self.parameterization == "S1"

    @property
    def _origin(self) -> Values:
        """Where the standard law's 0 lies. S1 at α = 1 is no location-scale family."""
        if self.parameterization == "S0" or not np.count_nonzero(self.alpha == 1):
            return self.loc
        return self.loc + (self.alpha == 1) * forms.s0_minus_s1(1.0, self.beta, self.scale)

    def _spread(self, value: Values) -> Values:
        """A value in the shape of the parameters."""
        return (value + np.zeros(np.broadcast(*self._form, self.loc, self.scale).shape))[()]

    def _at(self, quantity: Quantity, x: ArrayLike, after: Transform) -> Values:
        place = self._origin, self.scale
        return evaluate(quantity, self._form, as_floats("x", x), place, forms.standardize, after)

    @np.errstate(all="ignore")
    def _each(self, function: Callable[..., Any], *arguments: Values, shape: str = "") -> Values:
        """A function of the standard law at each set of parameters and further arguments."""
        signature = ",".join(["()"] * (3 + len(arguments))) + f"->({shape})"

        def call(*values: Any) -> Any:
            return function(*(value.item() for value in values))

        return np.vectorize(call, [float], signature=signature)(*self._form, *arguments)

    def logpdf(self, x: ArrayLike) -> Values:
        """The log-density."""
        return self._at(DENSITY, x, forms.log_density)

    def pdf(self, x: ArrayLike) -> Values:
        """The density."""
        return self._at(DENSITY, x, forms.density)

    def cdf(self, x: ArrayLike) -> Values:
        """P(X ≤ x)."""
        return self._at(ODDS, x, lambda odds, *_: forms.probability(odds))

    def sf(self, x: ArrayLike) -> Values:
        """P(X > x), accurate however small it is."""
        return self._at(ODDS, x, lambda odds, *_: forms.probability(-odds))

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return self._at(ODDS, x, lambda odds, *_: forms.log_probability(odds))

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return self._at(ODDS, x, lambda odds, *_: forms.log_probability(-odds))

    def _quantile(self, p: Floats, upper: bool) -> Values:
        def odds(p: Floats, *_: Values) -> Floats:
            return -forms.log_odds(p) if upper else forms.log_odds(p)

        return evaluate(QUANTILE, self._form, p, (self._origin, self.scale), odds, forms.restore)

    @np.errstate(all="ignore")
    def score(self, x: ArrayLike) -> Floats:
        """The derivatives of ``logpdf`` in alpha, beta, loc and scale, along a new last axis.

        The derivative in x is minus that in loc. They are one-sided at α = 2 and β = ±1, and NaN
        where there is none: where the density is 0, and in α for a skewed S1 law at α = 1.
        """
        x = as_floats("x", x)
        rows = self._at(SLOPES, x, forms.score)
        one = self.alpha == 1
        if self.parameterization == "S1" and np.count_nonzero(one):
            # The origin then moves with β and the scale.
            rows[0] = np.where(one & (self.beta != 0), np.nan, rows[0])
            pull = np.where(one, rows[2], 0) * 2 / np.pi
            rows[1] += pull * self.scale * np.log(self.scale)
            rows[3] += pull * self.beta * (1 + np.log(self.scale))
        return np.moveaxis(rows, 0, -1)

    @np.errstate(all="ignore")
    def fisher_information(self) -> Floats:
        """The expected outer product of ``score`` with itself, along two new last axes.

        At α = 2 the entry for α is infinite, and at β = ±1 that for β; the rest of that row and
        column is NaN.
        """
        alpha, beta, s1 = self._form
        if s1 and np.any((alpha == 1) & ((beta != 0) | (self.scale != 1))):
            raise ValueError("S1 is not continuous at alpha = 1: take the information in S0")
        units = np.stack(np.broadcast_arrays(1.0, 1.0, *[self._spread(self.scale)] * 2), -1)
        matrix = self._each(functionals.information, shape="4,4")
        return matrix / units[..., None] / units[..., None, :]

    @np.errstate(all="ignore")
    def cf(self, t: ArrayLike) -> Values:
        """The characteristic function E exp(itX)."""
        t = as_floats("t", t)
        log_cf = forms.log_cf(*self._form, self.scale * t) + 1j * self._origin * t
        return np.where(np.abs(self.scale * t) ** self.alpha > 746, 0, np.exp(log_cf))[()]

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Exact independent draws. One too large for a float is infinite."""
        shape = draw_shape(size, np.broadcast(*self._form, self.loc, self.scale).shape, 8.0)
        with np.errstate(over="ignore"):
            draws = forms.restore(standard_draws(*self._form, shape, rng), self._origin, self.scale)
        if np.count_nonzero((self.alpha < 1) & (abs(self.beta) == 1)):
            np.clip(draws, *self.support(), out=draws)  # rounding can cross the edge
        return draws[()]

    def to(self, parameterization: str) -> "Stable":
        """The same law in "S0" or "S1". Only ``loc`` changes."""
        check_choice("parameterization", parameterization, PARAMETERIZATIONS)
        if parameterization == self.parameterization:
            return self
        step = forms.s0_minus_s1(self.alpha, self.beta, self.scale)
        loc = self.loc + step if parameterization == "S0" else self.loc - step
        return replace(self, loc=loc, parameterization=parameterization)

    def support(self) -> tuple[Values, Values]:
        """The whole line, or for α < 1 and β = ±1 a half line that ends at the S1 location."""
        edge, beta = self._spread(self.to("S1").loc), np.where(self.alpha < 1, self.beta, 0)
        return np.where(beta == 1, edge, -np.inf)[()], np.where(beta == -1, edge, np.inf)[()]

    def mean(self) -> Values:
        """The S1 location if α > 1. Otherwise ±∞ if β = ±1, and else NaN: there is no mean."""
        lacking = np.where(abs(self.beta) == 1, np.copysign(np.inf, self.beta), np.nan)
        return self._spread(np.where(self.alpha > 1, self.to("S1").loc, lacking))

    def var(self) -> Values:
        """2·scale² if α = 2, and otherwise infinite."""
        return self._spread(np.where(self.alpha == 2, 2 * np.square(self.scale), np.inf))

    def moment(self, order: int) -> Values:
        """E X^order for a whole order: ±∞ where it diverges, NaN where both tails make it so."""
        order = check_count("order", order, 0, MAX_ORDER)
        if order < 2:
            return self.mean() if order else self._spread(1.0)
        before, normal = 1.0, self.loc
        for k in range(1, order):
            before, normal = normal, self.loc * normal + 2 * k * self.scale**2 * before
        odd = np.where(abs(self.beta) == 1, np.copysign(np.inf, self.beta), np.nan)
        return self._spread(np.where(self.alpha == 2, normal, odd if order % 2 else np.inf))

    @np.errstate(over="ignore")
    def absolute_moment(self, order: ArrayLike, about: ArrayLike = 0.0) -> Values:
        """The fractional moment E |X − about|^order, which is finite for −1 < order < α."""
        order, about = check_range("order", order), check_range("about", about)
        point = forms.standardize(about, self._origin, self.scale)
        log_moment = self._each(functionals.absolute_moment, point, order)
        return np.exp(log_moment + order * np.log(self.scale))

    def mode(self) -> Values:
        """The point of greatest density."""
        return self._origin + self.scale * self._each(functionals.mode)

    def entropy(self) -> Values:
        """The differential entropy, in nats."""
        standard = self._each(lambda alpha, beta, _: functionals.entropy(alpha, beta))
        return self._spread(standard + np.log(self.scale))

    def expected_shortfall(self, p: ArrayLike, tail: str = "lower") -> Values:
        """E[X | X ≤ ppf(p)], or with ``tail="upper"`` E[X | X ≥ isf(p)].

        It has the sign of the data, and is infinite in a heavy tail with α ≤ 1.
        """
        if check_choice("tail", tail, ("lower", "upper")) == "upper":
            return -(-self).expected_shortfall(p)
        p = as_floats("p", p)
        check_range("p", p[~np.isnan(p)], 0, 1, "[]")
        alpha, beta, s1 = self._form
        if isinstance(alpha, float) and isinstance(beta, float):
            standard = functionals.shortfalls(alpha, beta, s1, p)
        else:
            standard = self._each(functionals.shortfalls, p)
        below = self._origin + self.scale * standard
        return np.where(p == 1, self.mean(), below)[()]

    def __add__(self, other: "Stable | ArrayLike") -> "Stable":
        if not isinstance(other, Stable):
            return replace(self, loc=self.loc + check_range("a shift", other))
        if np.any(self.alpha != other.alpha):
            raise ValueError("only stable laws with the same alpha have a stable sum")
        other = other.to(self.parameterization)
        beta, scale, drift = forms.add(self.alpha, self.beta, self.scale, other.beta, other.scale)
        loc = self.loc + other.loc + (drift if self.parameterization == "S0" else 0.0)
        return replace(self, beta=beta, loc=loc, scale=scale)

    def __mul__(self, factor: ArrayLike) -> "Stable":
        size = check_range("the size of a factor", np.abs(as_floats("a factor", factor)), 0)
        sign, loc = np.sign(factor), self.loc
        if self.parameterization == "S1":
            loc = loc - (self.alpha == 1) * 2 / np.pi * self.beta * self.scale * np.log(size)
        beta, loc = sign * self.beta + 0.0, sign * size * loc + 0.0  # + 0.0 turns −0 into 0
        return replace(self, beta=beta, loc=loc, scale=size * self.scale)

    def __neg__(self) -> "Stable":
        return self * -1.0

    def __sub__(self, other: "Stable | ArrayLike") -> "Stable":
        return self + (-other if isinstance(other, Stable) else -check_range("a shift", other))

    def __rsub__(self, other: ArrayLike) -> "Stable":
        return -self + other

    def __truediv__(self, divisor: ArrayLike) -> "Stable":
        check_range("the size of a divisor", np.abs(as_floats("a divisor", divisor)), 0)
        return self * np.divide(1.0, divisor)

    __radd__ = __add__
    __rmul__ = __mul__
