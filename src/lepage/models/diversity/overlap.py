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
from lepage.models.species.forecast import MixedCount, OneBetaBinomial
from lepage.models.species.model import Particles
from lepage.models.species.sums import SumOfCounts, seen_and_unseen
from lepage.numerics.law import DiscreteLaw
from lepage.numerics.types import Floats, Values

RARE = 20  # species seen more often than this, in both samples together, are not fitted
COMMON = 1000  # a species seen more often counts as seen so often: the grid of rates has an end
# The prior's deviations: of the log-odds of the mean share from that of the draws, of the log
# concentration at λ = 1, and of its power of λ.
PRIOR = np.array([1.5, 2.5, 0.3])
CONCENTRATIONS = (-9.0, 6.0)  # in logs; beyond them no sample tells one from the next
MISFIT = 0.07  # the model's relative error, on the tuning sets of benchmarks/species_shared.py
DEEP = 50.0  # sample sizes: the farthest forecast that has been tested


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

    def terms(self, m: Floats) -> tuple[DiscreteLaw, DiscreteLaw]:
        """The laws of the new shared species among those seen in one sample, and in neither."""
        (best, root), community, times = self._posterior, self.community, m / self.pairs.sizes
        (a, _, species), points = self._single, (best, *(best + root.T), *(best - root.T))
        seen = np.array([self._found(z, times) @ species for z in points])
        both = np.array([self._unseen(z, times) for z in points]) + 1e-300
        unseen, trials = both @ community.species, species @ (m[(a > 0).astype(int)] > 0)
        # The unseen follow the pooled forecast of new species, at a depth that finds as many.
        depth, rates = times.min() / 2, community.rates
        once = np.exp(-rates) * -np.expm1(-rates * depth) + 1e-300
        found = once @ community.species
        means = unseen[0] / found * self.futures.mean(depth * community.counts.n)
        shape = WIDER * community.total(both[0] / unseen[0] - once / found)[1]
        misfit = MISFIT * min(seen[0], trials - seen[0])
        return seen_and_unseen(
            OneBetaBinomial(0, min(trials, m.sum()), seen[0], 0),
            np.array([*(seen[1:4] - seen[4:]) / 2, misfit, 0]),
            MixedCount(m.min(), means),
            np.array([*np.log(unseen[1:4] / unseen[4:]) / 2, MISFIT, shape]),
        )


@dataclass(frozen=True, eq=False)
class NewShared(SumOfCounts):
    """The species newly found in both samples, after more draws from each. These may be arrays."""

    m_a: Values
    m_b: Values
    overlap: Overlap = field(repr=False)

    _broadcast = ("m_a", "m_b")

    def _terms(self) -> tuple[DiscreteLaw, DiscreteLaw]:
        return self.overlap.terms(np.array([self.m_a, self.m_b], float))
