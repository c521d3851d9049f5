"""The law of a sum of two independent counts, at a cost that does not depend on their size."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtri

from lepage.models.species.forecast import MixedCount, OneBetaBinomial
from lepage.models.species.model import spread
from lepage.numerics.law import DiscreteLaw
from lepage.numerics.tabulated import MemberwiseLaw
from lepage.numerics.types import Floats, Seed, Size, Values

NODES = 200  # quantiles that stand for the narrower of the two laws
WIDEST = 1.5  # the most that errors spread the log of the unseen species


def seen_and_unseen(
    seen: OneBetaBinomial, errors: Floats, unseen: MixedCount, relative: Floats
) -> tuple[DiscreteLaw, DiscreteLaw]:
    """Two terms of a forecast, widened by the ``errors`` and the ``relative`` errors of a fit.

    Both list the same independent sources. Where they agree, the first term takes the covariance.
    """
    shared = 2 * max(float(errors @ relative), 0) * np.median(unseen.means)
    deviation = min(float(np.linalg.norm(relative)), WIDEST)
    factors = np.exp(deviation * ndtri(spread(13)))
    return (
        replace(seen, variance=seen.variance + float(errors @ errors) + shared),
        replace(unseen, means=unseen.means * factors / factors.mean()),
    )


class SumOfCounts(MemberwiseLaw, DiscreteLaw):
    """The wider law, shifted by each of the other's quantiles in turn."""

    @abstractmethod
    def _terms(self) -> tuple[DiscreteLaw, DiscreteLaw]:
        """The two laws, for scalar parameters."""

    @cached_property
    def _laws(self) -> tuple[DiscreteLaw, DiscreteLaw]:
        return self._terms()

    @cached_property
    def _mixture(self) -> tuple[DiscreteLaw, Floats, Floats]:
        narrow, wide = sorted(self._laws, key=lambda law: np.ptp(law.interval(0.9)))
        shifts, times = np.unique(narrow.ppf((np.arange(NODES) + 0.5) / NODES), return_counts=True)
        return wide, shifts, times / NODES

    def _mix(self, method: Callable[[DiscreteLaw, Floats], Floats], x: ArrayLike) -> Values:
        def mixed(law: SumOfCounts, points: Floats) -> Floats:
            wide, shifts, weights = law._mixture
            return np.minimum(logsumexp(method(wide, points[:, None] - shifts), 1, weights), 0)

        return self._each(mixed, x)

    def logpmf(self, k: ArrayLike) -> Values:
        """log P(X = k)."""
        return self._mix(lambda law, k: law.logpmf(k), k)

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return self._mix(lambda law, x: law.logcdf(x), x)

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return self._mix(lambda law, x: law.logsf(x), x)

    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible number."""

        def end(law: SumOfCounts, side: int) -> Floats:
            return law._mixture[0].support()[side] + law._mixture[1][-side]

        return self._each(lambda law, _: end(law, 0), 0), self._each(lambda law, _: end(law, 1), 0)

    def mean(self) -> Values:
        """The mean."""
        return self._each(lambda law, _: np.sum([term.mean() for term in law._laws]), 0)

    def var(self) -> Values:
        """The variance."""
        return self._each(lambda law, _: np.sum([term.var() for term in law._laws]), 0)

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Independent draws."""
        rng, slots = np.random.default_rng(rng), np.empty(self._draw_shape(size))
        draws = self._each(lambda law, x: np.add(*(t.rvs(x.size, rng) for t in law._laws)), slots)
        return draws.astype(np.int64)

    def _quantile(self, p: Floats, upper: bool) -> Values:
        return self._each(lambda law, p: DiscreteLaw._quantile(law, p, upper), p)

    def _bracket(self, p: Floats, upper: bool) -> tuple[Values, Values]:
        wide, shifts, _ = self._mixture
        quantile = wide.isf(p) if upper else wide.ppf(p)
        return quantile + shifts[0], quantile + shifts[-1]
