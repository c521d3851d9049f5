"""The laws of √(a + b)·sinh(½ logit B), where B is beta(a, b).

With a = b that is Student's t, and otherwise the skew-t of Jones and Faddy (2003). Both are moved
so that the mode is at ``loc``.
"""

from abc import abstractmethod
from dataclasses import fields
from typing import Any

import numpy as np
import scipy  # its subpackages load when first used, which fits need not wait for
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_choice, check_range
from lepage.numerics.law import ContinuousLaw, draw_shape
from lepage.numerics.special import log_gamma_draws
from lepage.numerics.types import Floats, Seed, Size, Values

MAX_DF = 1e7  # the log-density is right to about df·1e-15
_UNDERFLOW = 1e-280  # a tail below this comes from its series, in logarithms
_NEAR_ONE = 0.99  # up to this, 1 − p has lost two digits at most, and is ten times quicker
_FRACTION_DEPTH = 12  # that far out, each level gains about three digits


class BetaT(ContinuousLaw):
    """The base of frozen dataclasses with degrees of freedom, ``loc`` and ``scale``."""

    loc: Values
    scale: Values

    @property
    @abstractmethod
    def _halves(self) -> tuple[Values, Values]:
        """a and b: half the powers of the lower and of the upper tail."""

    def __post_init__(self) -> None:
        ranges: dict[str, Any] = {"loc": (), "scale": (0,)}
        for name in (field.name for field in fields(self)):  # type: ignore[arg-type]
            value = check_range(name, getattr(self, name), *ranges.get(name, (0, MAX_DF, "(]")))
            object.__setattr__(self, name, value if isinstance(value, float) else value.copy())
        self._shaped(0.0)

    def _shaped(self, value: Values) -> Values:
        return (value + np.zeros(np.broadcast(*self._halves, self.loc, self.scale).shape))[()]

    def _logit(self, x: ArrayLike) -> Values:
        a, b = self._halves
        z = (as_floats("x", x) - self.loc) / self.scale
        return 2 * np.arcsinh(z / np.sqrt(a + b) + _mode(a, b))

    def _value(self, logit: Values) -> Values:
        a, b = self._halves
        return self.loc + self.scale * np.sqrt(a + b) * (np.sinh(logit / 2) - _mode(a, b))

    @np.errstate(over="ignore")
    def logpdf(self, x: ArrayLike) -> Values:
        """The log-density."""
        (a, b), logit = self._halves, self._logit(x)
        log = (a + 0.5) * scipy.special.log_expit(logit) + (b + 0.5) * scipy.special.log_expit(
            -logit
        )
        return log + np.log(4 / np.sqrt(a + b) / self.scale) - scipy.special.betaln(a, b)

    @np.errstate(all="ignore")
    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return _log_beta_cdf(*self._halves, self._logit(x))

    @np.errstate(all="ignore")
    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return _log_beta_cdf(*self._halves[::-1], -self._logit(x))

    def _bulk(self) -> tuple[Values, Values]:
        return self._shaped(self.loc), self.scale * (1 + _mode(*self._halves) ** 2)

    @np.errstate(all="ignore")
    def _guess(self, p: Floats, upper: bool) -> Values:
        a, b = self._halves[::-1] if upper else self._halves
        share = scipy.special.betaincinv(a, b, p)
        rest = np.asarray(1 - share)
        scipy.special.betainccinv(b, a, p, out=rest, where=share > _NEAR_ONE)
        logit = np.log(share / rest)
        return self._value(-logit if upper else logit)

    def support(self) -> tuple[Values, Values]:
        """The whole line."""
        return self._shaped(-np.inf), self._shaped(np.inf)

    def mode(self) -> Values:
        """The point of greatest density, which is ``loc``."""
        return self._shaped(self.loc)

    @np.errstate(all="ignore")
    def mean(self) -> Values:
        """The mean: ±∞ if one tail's power is at most 1, and NaN if both are."""
        a, b = self._halves
        finite = self.loc + self.scale * np.sqrt(a + b) * (_mean(a, b) - _mode(a, b))
        ends = np.where(a > 0.5, 0, -np.inf) + np.where(b > 0.5, 0, np.inf)
        return np.where(ends == 0, finite, ends)[()]

    @np.errstate(all="ignore")
    def var(self) -> Values:
        """The variance, which is infinite unless both tails' powers exceed 2."""
        a, b = self._halves
        square = np.divide((a - b) ** 2 + a + b - 2, 4 * (a - 1) * (b - 1))
        finite = np.square(self.scale) * (a + b) * (square - _mean(a, b) ** 2)
        return self._shaped(np.where((a > 1) & (b > 1), finite, np.inf))

    @np.errstate(over="ignore")
    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Exact independent draws."""
        shape, generator = draw_shape(size, np.shape(self.mode())), np.random.default_rng(rng)
        first, second = (log_gamma_draws(half, generator, shape) for half in self._halves)
        return self._value(first - second)

    @np.errstate(all="ignore")
    def expected_shortfall(self, p: ArrayLike, tail: str = "lower") -> Values:
        """E[X | X ≤ ppf(p)], or with ``tail="upper"`` E[X | X ≥ isf(p)].

        It has the sign of the data, and is infinite in a tail whose power is at most 1.
        """
        upper = check_choice("tail", tail, ("lower", "upper")) == "upper"
        p, sign = as_floats("p", p), -1 if upper else 1
        a, b = self._halves[::sign]
        logit = sign * self._logit(self.isf(p) if upper else self.ppf(p))
        b = np.where(abs(b - 0.5) < 1e-8, 0.5 + 1e-8, b)  # the two terms below are 0/0 at ½
        # The partial mean of sinh is two incomplete beta integrals; by parts, one and an edge.
        whole = scipy.special.betaln(a, b)
        inner = _log_beta_cdf(a - 0.5, b + 0.5, logit) + scipy.special.betaln(a - 0.5, b + 0.5)
        edge = (a - 0.5) * scipy.special.log_expit(logit) + (b - 0.5) * scipy.special.log_expit(
            -logit
        )
        part = ((a - b) * np.exp(inner - whole) - np.exp(edge - whole)) / (2 * b - 1)
        standard = np.where((a > 0.5) & (p != 0), part / p - _mode(a, b), -np.inf)
        below = self.loc + sign * self.scale * np.sqrt(a + b) * standard
        return np.where(p == 1, self.mean(), below)[()]


def _mode(a: Values, b: Values) -> Values:
    """The mode of sinh(½ logit B)."""
    return (a - b) / np.sqrt((2 * a + 1) * (2 * b + 1))


def _mean(a: Values, b: Values) -> Values:
    """The mean of sinh(½ logit B), where it is finite."""
    return (a - b) / 2 * scipy.special.poch(a, -0.5) * scipy.special.poch(b, -0.5)


def _log_beta_cdf(a: Values, b: Values, logit: Values) -> Values:
    """log P(logit B ≤ this), from whichever of B and 1 − B is small, and so exact as a float."""
    left: Any = np.broadcast_arrays(a, b, logit)[2] < 0
    first: Any = np.where(left, a, b)
    second: Any = np.where(left, b, a)
    log_x = scipy.special.log_expit(-abs(logit))
    x: Any = np.exp(log_x)
    near = np.asarray(scipy.special.betainc(first, second, x))
    log_near = np.asarray(np.log(near))
    if (tiny := (near < _UNDERFLOW) | (x < _UNDERFLOW)).any():
        p, q, y = first[tiny], second[tiny], x[tiny]
        log_near[tiny] = p * log_x[tiny] + q * np.log1p(-y) - np.log(p) - scipy.special.betaln(p, q)
        log_near[tiny] += _log_series(p, q, y)
        near[tiny] = np.exp(log_near[tiny])
    log_far = np.asarray(np.log1p(-near))
    if (most := near > _NEAR_ONE).any():
        far = scipy.special.betaincc(first[most], second[most], x[most])
        log_far[most], log_near[most] = np.log(far), np.log1p(-far)
    return np.where(left, log_near, log_far)[()]


def _log_series(a: Floats, b: Floats, x: Floats) -> Floats:
    """log ₂F₁(a + b, 1; a + 1; x) far below the mean, by a continued fraction run backwards."""
    rest = np.ones_like(x)
    for m in range(_FRACTION_DEPTH, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        rest = 1 + odd / (1 + even / rest)
    return -np.log(rest)
