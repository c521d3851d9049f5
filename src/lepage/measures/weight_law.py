"""The weights of a Poisson series when they follow any law: expectations by quadrature.

The rule is Gauss's in the logit of the quantile level. Past the level ``FAR`` each tail is taken
as the power law that it is there, which gives slowly converging moments, and tells infinite ones.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from lepage.measures import residual as inversion
from lepage.measures.base import Base
from lepage.measures.weights import log_tail_constant, residual_mean
from lepage.numerics.types import Floats, Values

FAR = 1e-12  # a law that finds its upper quantiles from 1 − p still has four digits there
BULK = 0.05  # the level in each tail at which weights of infinite variance are split
COUNTED = 2**16  # whole numbers on each side of the median, for a discrete law with a power tail


class Tail(NamedTuple):
    """P(W beyond x) = chance·(x/edge)^−power, from the edge outwards."""

    edge: float
    chance: float
    power: float


def _gauss(edges: Floats) -> tuple[Floats, Floats]:
    nodes, weights = legendre.leggauss(10)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


@dataclass(frozen=True)
class WeightLaw:
    """A law on the line, whose values outside ``bounds`` count as 0."""

    base: Base
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @cached_property
    def _own_var(self) -> float:
        law = self.base.law
        var = float(law.var() if hasattr(law, "var") else law.variance())
        return math.inf if math.isnan(var) else var

    @property
    def _discrete(self) -> bool:
        law = self.base.law
        return hasattr(law, "pmf") and bool(law.pmf(law.median()) > 0)

    def _counted(self) -> tuple[Floats, Floats, list[Tail]]:
        """Far quantiles of such a law would be found by summing its terms up to them."""
        values = self.base.law.median() + np.arange(-COUNTED, COUNTED + 1)
        chances, tails = self.base.law.pmf(values), []
        for end, inner, outward in ((0, COUNTED // 2, -0.5), (-1, -COUNTED // 2, 0.5)):
            if chances[end] > 0:
                fall = math.log(chances[inner] / chances[end])
                index = fall / math.log(values[end] / values[inner]) - 1
                edge = values[end] + outward
                chance = chances[end] * abs(values[end]) / index * (values[end] / edge) ** index
                tails.append(Tail(edge, chance, index))
        return values[chances > 0], chances[chances > 0], tails

    @cached_property
    def _whole(self) -> tuple[Floats, Floats, list[Tail]]:
        """Nodes, their probabilities and the tails beyond them."""
        if self._discrete:
            return self._counted() if self._own_var == math.inf else (*self.base.rule, [])
        law, lower = self.base.law, self.base.quantile
        upper = law.isf if hasattr(law, "isf") else law.iccdf
        # |W|^α has a cusp at 0, and the split of an infinite variance a step at each bound.
        steps = [BULK, 1 - BULK] if self._own_var == math.inf else []
        cuts = np.unique(np.clip([0, 1, float(law.cdf(0.0)), *steps], FAR, 1 - FAR))
        logits, widths = _gauss(np.union1d(np.arange(-46, 47, 2), np.arange(-6, 6, 0.5)))
        before, after = special.expit(logits), special.expit(-logits)
        nodes, chances = [], []
        for low, high in pairwise(cuts):
            below, above = low + (high - low) * before, (1 - high) + (high - low) * after
            nodes.append(np.where(below < 0.5, lower(below), upper(above)))
            chances.append((high - low) * before * after * widths)
        tails = []
        for quantile, level in ((lower, cuts[0]), (upper, 1 - cuts[-1])):
            edge, inner = map(float, quantile(np.array([level, 100 * level])))
            growing = edge * inner > 0 and abs(edge) > abs(inner) * (1 + 1e-9)
            tails.append(Tail(edge, level, math.log(100, edge / inner) if growing else 1e9))
        return np.concatenate(nodes), np.concatenate(chances), tails

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, list[Tail]]:
        nodes, chances, tails = self._whole
        return self._bounded(nodes), chances, [] if self.bounds[1] < math.inf else tails

    def _bounded(self, values: Floats) -> Floats:
        return np.where((self.bounds[0] <= values) & (values <= self.bounds[1]), values, 0.0)

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Independent weights."""
        return self._bounded(self.base.draw(size, rng))

    def powers(self, order: float) -> Floats:
        """E |W|^order over the negative and over the positive weights; either may be infinite."""
        nodes, chances, tails = self._parts
        sides = np.bincount(nodes > 0, np.abs(nodes) ** order * chances, 2).astype(float)
        for edge, chance, index in tails:
            # The index is known to about six digits.
            factor = index / (index - order) if index > order * (1 + 1e-6) else math.inf
            sides[int(edge > 0)] += chance * abs(edge) ** order * factor
        return sides

    def moment(self, order: int) -> float:
        """E W^order for a whole order: infinite or NaN if there is none."""
        negative, positive = self.powers(order).tolist()
        return positive + (-1) ** order * negative

    def mean_and_sd(self) -> tuple[float, float]:
        """The law's own, unless it is bounded here."""
        if self.bounds[1] == math.inf:
            return float(self.base.law.mean()), math.sqrt(self._own_var)
        mean = self.moment(1)
        return mean, math.sqrt(max(self.moment(2) - mean**2, 0))

    def location_at_one(self) -> float:
        """(1 − γ)·E W − E[W log|W|]: the S1 location of the series at α = 1."""
        nodes, chances, tails = self._parts
        total = special.xlogy(nodes, np.abs(nodes)) @ chances
        for edge, chance, index in tails:
            total += (
                chance * index / (index - 1) * (special.xlogy(edge, abs(edge)) + edge / (index - 1))
            )
        return (1 - np.euler_gamma) * self.moment(1) - float(total)

    @cached_property
    def rule(self) -> tuple[Floats, Floats]:
        """Nodes and probabilities for a law of finite variance, its power tails included."""
        nodes, chances, tails = self._parts
        depths, widths = _gauss(np.linspace(0, 20, 11) ** 2)
        for edge, chance, index in tails:
            nodes = np.append(nodes, edge * np.exp(depths / max(index, 2)))
            chances = np.append(chances, chance * np.exp(-depths) * widths)
        matters = chances * (1 + nodes**2 / self.moment(2)) > 1e-20
        return nodes[matters], chances[matters]

    @property
    def symmetric(self) -> bool:
        """Whether −W has the same law, as far as three of its absolute moments tell."""
        return all(math.isclose(*self.powers(order), rel_tol=1e-9) for order in (0.25, 0.5, 1))

    def bulk(self) -> "WeightLaw":
        """The law without its two tails of probability ``BULK``."""
        if self._discrete:
            nodes, chances, _ = self._whole
            ends = np.quantile(nodes, [BULK, 1 - BULK], weights=chances, method="inverted_cdf")
        else:
            ends = self.base.quantile(np.array([BULK, 1 - BULK]))
        return replace(self, bounds=tuple(ends))


class Weights(NamedTuple):
    """The mean and standard deviation of the weights, and their law unless it is normal."""

    mean: float
    sd: float
    law: WeightLaw | None = None

    def cumulant_series(self, alpha: float, cutoff: float, t: Floats, first: int) -> Values:
        """Σ κ_k·(it)^k/k! over the residual's cumulants from order ``first``."""
        if self.law is None:
            return inversion.cumulant_series(alpha, self.mean, self.sd, cutoff, t, first)[()]
        if self.sd == math.inf:
            raise ValueError("this needs weights of finite variance, as the limit theorem does")
        return inversion.mixed_cumulant_series(alpha, *self.law.rule, cutoff, t, first)[()]

    def centre(self, alpha: float, cutoff: float) -> float:
        """What the kept terms need beside them for the S1 location 0; at α = 1, from the law."""
        own = self.law.location_at_one() if self.law and alpha == 1 else 0.0
        return residual_mean(alpha, self.mean, cutoff) - own


def skew_and_scale(alpha: float, powers: Floats) -> tuple[float, float]:
    """β and the scale of the series whose weights have these ``powers(alpha)``."""
    negative, positive = powers.tolist()
    scale = math.exp((math.log(negative + positive) - log_tail_constant(alpha)) / alpha)
    return (positive - negative) / (positive + negative), scale
