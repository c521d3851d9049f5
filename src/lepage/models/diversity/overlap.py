"""The forecast of shared species, from a hierarchical model of two communities.

A species has a rate λ in the two samples together, which follows the smooth community of the pooled
counts. The share of it that falls to the first sample has a beta law, as in a hierarchical
Dirichlet process. The law's mean, its concentration and the power of λ by which that grows are
fitted to the way in which the rare species divide between the samples.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import betaln, expit, hyp1f1, logit, logsumexp, softmax

from lepage.models.diversity.pairs import Pairs
from lepage.models.species.allowance import WIDER
from lepage.models.species.community import Community
from lepage.models.species.forecast import BetaBinomials
from lepage.models.species.model import Particles
from lepage.numerics.types import Floats, Values

RARE = 20  # species seen more often than this, in both samples together, are not fitted
COMMON = 1000  # a species seen more often counts as seen so often: the grid of rates has an end
# The prior's deviations: of the log-odds of the mean share from that of the draws, of the log
# concentration at λ = 1, and of its power of λ.
PRIOR = np.array([1.5, 2.5, 0.3])
CONCENTRATIONS = (-9.0, 6.0)  # in logs; beyond them no sample tells one from the next
MISFIT = 0.07  # the model's relative error, on the tuning sets of benchmarks/species_shared.py
DEEP = 50.0  # sample sizes: the farthest forecast that has been tested
ROOM = 8.0  # standard deviations above the forecast of new species: a bound on them


@dataclass(frozen=True, eq=False)
class Overlap:
    """The fitted model. ``futures`` are those of the pooled sample's new species."""

    pairs: Pairs
    community: Community
    futures: Particles

    def _shapes(self, z: Floats) -> tuple[Floats, Floats]:
        """The beta law at each rate, for parameters in units of the prior's deviations."""
        (shift, level, power), sizes = PRIOR * z, self.pairs.sizes
        odds = logit(sizes[0] / sizes.sum()) + shift
        total = np.exp(np.clip(level + power * np.log(self.community.rates), *CONCENTRATIONS))
        return total * expit(odds), total * expit(-odds)

    def _joint(self, z: Floats, a: Floats, b: Floats) -> Floats:
        """log P(rate, and this division | the total a + b), less the binomial coefficient."""
        (first, second), rates = self._shapes(z), self.community.rates
        logs = np.log(self.community.species + 1e-300) + (a + b)[:, None] * np.log(rates) - rates
        division = betaln(first + a[:, None], second + b[:, None]) - betaln(first, second)
        return logs - logsumexp(logs, axis=1, keepdims=True) + division

    @cached_property
    def _posterior(self) -> tuple[Floats, Floats]:
        """The parameters' mode, and in columns a root of their covariance."""
        from scipy.optimize import approx_fprime, minimize

        rare = self.pairs.a + self.pairs.b <= RARE
        a, b, species = self.pairs.a[rare], self.pairs.b[rare], self.pairs.species[rare]
        scale = species.sum() + 1

        def loss(z: Floats) -> float:
            return (z @ z / 2 - species @ logsumexp(self._joint(z, a, b), axis=1)) / scale

        best = minimize(loss, np.zeros(3), method="BFGS", options={"gtol": 1e-6}).x
        curvature = approx_fprime(best, lambda z: approx_fprime(z, loss, 1e-3), 1e-3) * scale
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        return best, vectors / np.sqrt(np.maximum(values, 1))  # never wider than the prior

    @cached_property
    def _single(self) -> tuple[Floats, Floats, Floats]:
        """The pairs of counts of the species seen in one sample only."""
        single = self.pairs.a * self.pairs.b == 0
        return self.pairs.a[single], self.pairs.b[single], self.pairs.species[single]

    def _found(self, z: Floats, times: Floats) -> Floats:
        """The chance that the other sample finds each of those, in ``times`` its draws again."""
        (first, second), rates = self._shapes(z), self.community.rates
        a, b = np.minimum(self._single[:2], COMMON)
        lacking, wait = np.where(a[:, None] == 0, first, second), times[(a > 0).astype(int), None]
        missed = hyp1f1(lacking, first + second + (a + b)[:, None], -rates * wait)
        return (softmax(self._joint(z, a, b), axis=1) * (1 - missed)).sum(axis=1)

    def _unseen(self, z: Floats, times: Floats) -> Floats:
        """By rate: the chance that a species is unseen, and that both samples then find it."""
        shapes, rates = np.array(self._shapes(z)), self.community.rates
        alone = hyp1f1(shapes, shapes.sum(axis=0), -np.outer(times, rates)).sum(axis=0)
        ahead = hyp1f1(shapes[times.argmax()], shapes.sum(axis=0), -rates * np.ptp(times))
        both = 1 - alone + np.exp(-rates * times.min()) * ahead
        return np.exp(-rates) * np.maximum(both, 0) * times.all()

    @cached_property
    def hidden(self) -> Floats:
        """Each sample's draws of species that the other lacks, but far more sampling would find."""
        a, b, species = self._single
        return np.array([a, b]) @ (species * self._found(self._posterior[0], np.full(2, DEEP)))

    def moments(self, m: Floats) -> tuple[float, float, float]:
        """The mean number of new shared species, the variance of that mean, and a bound."""
        (best, root), community, times = self._posterior, self.community, m / self.pairs.sizes
        # Follow the pooled forecast of new species, which is better than the community's alone.
        depth, rates = times.min() / 2, community.rates
        plain = np.exp(-rates) * -np.expm1(-rates * depth) @ community.species
        factor = self.futures.mean(depth * community.counts.n).mean() / max(plain, 1e-300)
        (a, _, species), points = self._single, (best, *(best + root.T), *(best - root.T))
        unseen = factor * np.array([self._unseen(z, times) for z in points])
        totals = [self._found(z, times) @ species for z in points] + unseen @ community.species
        variance = ((totals[1:4] - totals[4:]) ** 2).sum() / 4 + (MISFIT * totals[0]) ** 2
        variance += (WIDER * community.total(unseen[0])[1]) ** 2
        new = np.quantile(self.futures.mean(times.max() * community.counts.n), 0.99)
        most = species @ (m[(a > 0).astype(int)] > 0) + np.ceil(new + ROOM * np.sqrt(new)) * m.all()
        return totals[0], variance, min(most, m.sum())


@dataclass(frozen=True, eq=False)
class NewShared(BetaBinomials):
    """The species newly found in both samples, after more draws from each. These may be arrays."""

    m_a: Values
    m_b: Values
    overlap: Overlap = field(repr=False)

    _broadcast = ("m_a", "m_b")

    @cached_property
    def _forecast(self) -> tuple[float, float, float]:
        return self.overlap.moments(np.array([self.m_a, self.m_b], float))

    def _span(self) -> tuple[float, float]:
        return 0, self._forecast[2]

    def _moments_of_groups(self) -> tuple[Floats, Floats, Floats]:
        mean, variance, most = self._forecast
        return np.array([min(mean, most)]), np.array([variance]), np.ones(1)
