"""The generalized Mittag-Leffler law: the limit of the number of Pitman–Yor blocks over n^α."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from lepage.measures.mittag_leffler_density import log_density
from lepage.measures.mittag_leffler_draws import exact_log_draws, series_log_draws
from lepage.numerics.checks import check_choice, check_count, check_range
from lepage.numerics.special import log_pochhammer, log_pochhammer_ratio
from lepage.numerics.tabulated import TabulatedPositiveLaw
from lepage.numerics.types import Floats, Seed, Size, Values

MAX_Q = 1e15  # the law's relative width, about q^−½, must stay well above the spacing of floats
MAX_TERMS = 10_000_000
MAX_ALL_TERMS = 10**11  # of all the draws of one call: hours of one core


class MittagLefflerFamily(TabulatedPositiveLaw):
    """The laws with E U^r = Γ(s + r)Γ(N)/(Γ(s)Γ(N + rα)), where N = sα + c for some s, c > 0."""

    alpha: Values

    @property
    @abstractmethod
    def _shapes(self) -> tuple[Values, Values]:
        """s and c."""

    def moment(self, order: ArrayLike) -> Values:
        """E U^order for any real order; infinite where a pole at 0 makes it so."""
        shape, old = self._shapes
        order = check_range("order", order)
        finite = order > -shape
        order = order * finite
        value = log_pochhammer(shape, order)
        value = value - log_pochhammer(shape * self.alpha + old, order * self.alpha)
        with np.errstate(over="ignore"):
            return np.where(finite, np.exp(value), np.inf)[()]

    def mean(self) -> Values:
        """The mean."""
        return self.moment(1.0)

    def var(self) -> Values:
        """The variance."""
        shape, old = self._shapes
        bend = log_pochhammer_ratio(shape * self.alpha + old, self.alpha, self.alpha)
        return self.mean() ** 2 * np.expm1(np.log1p(1 / shape) - bend)

    def _log_mass(self, y: Floats) -> Floats:
        out = np.empty(y.size)
        log_density(self.alpha, *self._shapes, y, out)
        return out

    def _log_bulk(self) -> tuple[float, float]:
        return math.log(self.mean()), min(self.cv(), 1.0)

    def _logpdf_at_zero(self) -> float:
        shape, old = self._shapes
        if shape != 1:
            return math.copysign(math.inf, 1 - shape)
        return log_pochhammer(old, self.alpha)


@dataclass(frozen=True)
class GeneralizedMittagLeffler(MittagLefflerFamily):
    """The law of Z with density proportional to z^q times that of T^−α, T positive stable.

    Its moments are E Z^r = Γ(qα + 1)Γ(q + r + 1)/(Γ(q + 1)Γ((q + r)α + 1)). The number of blocks
    of ``PitmanYor(alpha, theta)`` in n draws, over n^α, tends to Z with q = θ/α.

    Parameters
    ----------
    alpha
        The index, in (0, 1).
    q
        The tilt, above −1. The density has a pole at 0 if it is negative.
    """

    alpha: Values
    q: Values

    _broadcast = ("alpha", "q")

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", check_range("alpha", self.alpha, 0, 1))
        object.__setattr__(self, "q", check_range("q", self.q, -1, MAX_Q))
        np.broadcast(self.alpha, self.q)

    @property
    def _shapes(self) -> tuple[Values, Values]:
        return self.q + 1, 1 - self.alpha

    def rvs(
        self,
        size: Size = None,
        rng: Seed = None,
        *,
        method: str = "exact",
        terms: int = 1000,
        compensate: bool = True,
    ) -> Values:
        """Independent draws.

        Parameters
        ----------
        method
            ``"exact"``, by rejection; or ``"series"``, the truncated series of Lijoi, Muliere,
            Prünster and Taddei, which needs q > 0.
        terms
            The length of that series.
        compensate
            Whether to add the mean of the omitted terms. Without it the draws are too large: by
            70% at α = 0.9 and q = 2, with 1,000 terms.
        """
        rng, draw = np.random.default_rng(rng), exact_log_draws
        slots = np.empty(self._draw_shape(size))
        if check_choice("method", method, ("exact", "series")) == "series":
            check_range("for the series sampler, q", self.q, 0)
            terms = check_count("terms", terms, 1, MAX_TERMS)
            check_count("size times terms", slots.size * terms, 0, MAX_ALL_TERMS)
            draw = partial(series_log_draws, terms=terms, compensate=compensate)
        return self._each(lambda law, x: np.exp(draw(law.alpha, law.q, x.size, rng)), slots)
