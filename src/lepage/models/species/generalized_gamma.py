"""The generalized gamma measure, fitted to the rare species, with an allowance for its error.

The numbers of species seen r times are independent Poisson variables with means

    c · (1 − α)_{r−1} · w^{r−1} / r!,        α < 1,  0 < w ≤ 1,

and after t·n more draws the rate of discovery has fallen by the factor (1 + w·t)^(α − 1). The code
uses a = (1 − α)·w in place of α, since a community of equally common species is then just w = 0.

No real community follows the model exactly, and that enters twice. The counts f_r lose weight as r
grows, because common species say little about unseen ones. And beyond t = 1, where the counts no
longer determine the curve, each particle multiplies its w by a factor of its own.

For incidence in n units the counterpart is the stable-beta process, in which the ratio of f_{r+1}
to f_r has the further factor (n − r)/(n − w·r).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv

from lepage.models.species.model import Model, Particles, check_singletons, spread
from lepage.numerics.types import Floats, Values

RARE = 16  # frequencies above this would have next to no weight
# These constants were fitted to the tuning sets of benchmarks/species_holdout.py, and rounded.
# The optimum is flat.
MISFIT = 0.015  # the model's relative error in f_r is about MISFIT · (r − 2)²
# The factor is mostly below 1, since real communities run out. It is at least w − RUN_OUT, as a
# power law (w near 1) ends late, and at most 1 + LINGER · a/(a + w).
RUN_OUT, LINGER = 0.3, 0.45
FISHER = (20.0, 0.22)  # the height and width of the prior's bump at α = 0, Fisher's log-series
EQUAL = (3.0, 0.01)  # and of that at w = 0, where all species are equally common
HORIZON = 100.0  # the prior is inversely proportional to the richness at this t
DEEP = 30.0  # the prior fades above this a, at which hardly a species is still unseen
EVEN = 1e-6  # the least w, which keeps α finite


def _profile(w: Floats, a: Floats, length: int, units: int | None) -> Floats:
    """E f_r / c for r = 1 to ``length``, on a first axis."""
    rows = np.ones((length, w.size))
    for r in range(1, length):
        rows[r] = rows[r - 1] * (a + (r - 1) * w) / (r + 1)
        if units is not None:
            rows[r] *= (units - r) / (units - w * r) if r < units else 0
    return rows


def _gain(w: Floats, a: Floats, t: Values) -> tuple[Floats, Floats]:
    """The new species by time t and the rate of discovery then, per unit of the present rate."""
    clock = np.log1p(w * t) / w
    growth = np.where(w == a, 1e-100, w - a)  # this form never falls with t, even by rounding
    return np.expm1(growth * clock) / growth, np.exp(-a * clock)


@dataclass(frozen=True, eq=False)
class _Futures(Particles):
    w: Floats
    a: Floats
    c: Floats
    n: Values  # includes the estimated singletons, if they were left out
    rate: Floats  # the present chance of a new species
    units: int | None

    @cached_property
    def _fall(self) -> Floats:
        """The present fall of the log rate. A unit's step is not small, as a draw's is."""
        return self.a if self.units is None else self.units * np.log1p(self.a / self.units)

    @cached_property
    def _later(self) -> tuple[Floats, Floats]:
        """The w and a that hold from t = 1."""
        least, most = np.maximum(self.w - RUN_OUT, 0), 1 + LINGER * self.a / (self.a + self.w)
        bend = least + (most - least) * spread(2)
        return bend * self.w / (1 + self.w), self._fall / (1 + self.w)

    def _path(self, m: float) -> tuple[Floats, Floats]:
        t = m / self.n
        first, slowed = _gain(self.w, self._fall, np.minimum(t, 1))
        second, fall = _gain(*self._later, np.maximum(t - 1, 0))
        return self.rate * self.n * (first + slowed * second), slowed * fall

    def parameters(self) -> dict[str, Floats]:
        return {"alpha": 1 - self.a / self.w, "w": self.w, "c": self.c}

    def mean(self, m: float) -> Floats:
        return self._path(m)[0]

    def discovery(self, m: float) -> Floats:
        return self.rate * self._path(m)[1]

    def unseen(self) -> Floats:
        first, slowed = _gain(self.w, self._fall, 1.0)
        w, a = self._later
        second = np.divide(slowed, a - w, out=np.full(w.size, np.inf), where=a > w)
        return self.rate * self.n * (first + np.where(self.rate > 0, second, 0))

    def frequencies(self, length: int) -> Floats:
        return self.c * _profile(self.w, self.a, length, self.units)


class GeneralizedGamma(Model):
    """The share is w and the scale is a. The likelihood is conditional on the total."""

    title = "generalized gamma"
    share_name = "w"

    @cached_property
    def _length(self) -> int:
        return min(RARE, self.counts.units or RARE)

    @cached_property
    def _weights(self) -> Floats:
        """Each f_r's Poisson variance as a share of its variance with the misfit added."""
        r, first = np.arange(1, self._length + 1), 1 if self.singletons else 2
        # A smooth stand-in for E f_r: weights that followed f_r itself would favour low counts.
        typical = (self.counts.head(first + 3)[first:].sum() + 3) / r
        return (r >= first) / (1 + typical * (MISFIT * np.maximum(r - first - 1, 0) ** 2) ** 2)

    @cached_property
    def _weighted(self) -> Floats:
        return self._weights * self.counts.head(self._length)

    def further_errors(self) -> dict[str, float]:
        return {"c": 1 / np.sqrt(max(self._weighted.sum(), 1))}

    def log_likelihood(self, share: Floats, scale: Floats) -> Floats:
        profile = _profile(share, scale, self._length, self.counts.units)
        return self._weighted @ np.log(profile / (self._weights @ profile))

    def log_prior(self, share: Floats, scale: Floats) -> Floats:
        # Below 1/n no sample can tell a from 0. Without singletons only the prior keeps it from 0.
        floor = (
            np.log1p(1 / (self.counts.n * scale)) if self.singletons else 2 * np.log1p(1 / scale)
        )
        richness = np.log1p(_gain(share, scale, HORIZON)[0])
        fisher = FISHER[0] * share * np.exp(-(((1 - scale / share) / FISHER[1]) ** 2) / 2)
        equal = EQUAL[0] * np.exp(-share / EQUAL[1])
        return np.log1p(fisher + equal) - richness - floor - 2 * np.log1p(scale / DEEP)

    def particles(self, share: Floats, scale: Floats, exact: bool) -> Particles:
        w, r = np.maximum(share, EVEN), np.arange(1, self._length + 1)
        profile = _profile(w, scale, self._length, units := self.counts.units)
        rare, common = self._weighted.sum(), max(self.counts.n - float(r @ self._weighted), 0)
        if not exact:  # Jeffreys's prior on the masses of the rare and of the common species
            rare, common = gammaincinv(rare + 0.5, spread(3)), common + 0.5
        c = rare / (self._weights @ profile)
        if units is not None:  # c/n is the rate half a unit ago
            return _Futures(w, scale, c, units, c / units / np.sqrt(1 + scale / units), units)
        n: Values = self.counts.n
        if not self.singletons:
            common = max(common - self.counts[1], 0)
            n += check_singletons(c) - self.counts[1]
        mass = c * (1 + (r * self._weights)[1:] @ profile[1:]) + common
        return _Futures(w, scale, c, n, c / mass, None)
