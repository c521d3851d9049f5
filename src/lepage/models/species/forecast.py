"""The law of the number of new species, averaged over a fit's particles.

The particles are pooled, by the rank of their means, into a few overlapping groups, and each group
becomes the beta-binomial law with its mean and variance. The mixture has the particles' mean
exactly, follows their skew, stays within [0, m], and costs the same at any m.
"""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtri

from lepage.models.species.model import PARTICLES, Particles
from lepage.numerics.special import elementwise
from lepage.numerics.tabulated import TabulatedLaw
from lepage.numerics.types import Floats, Values
from lepage.partitions.block_kernels import log_beta_binomial

GROUPS = np.linspace(-3, 3, 13)  # their centres, as normal scores of the rank
OVERLAP = 0.35  # their width in those scores: enough to leave no ripple in the mixture
RUN = 10  # neighbours that share one dispersion, which is costly under Pitman–Yor
NEGLIGIBLE = 1e-9  # the least spread of a group beyond the binomial's, as a share of that


@cache
def _pooling() -> tuple[Floats, Floats]:
    """Each group's weight, and how it is shared among the ranks."""
    scores = ndtri((np.arange(PARTICLES) + 0.5) / PARTICLES)
    members = np.exp(-(((scores - GROUPS[:, None]) / OVERLAP) ** 2) / 2)
    members /= members.sum(axis=0)
    return members.mean(axis=1), members / members.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class NewSpecies(TabulatedLaw):
    """The number of new species in ``m`` more draws. ``m`` may be an array."""

    m: Values
    particles: Particles = field(repr=False)

    _broadcast = ("m",)

    @cached_property
    def _means(self) -> Floats:
        return self.particles.mean(float(self.m))

    @cached_property
    def _groups(self) -> tuple[Floats, Floats, Floats]:
        """The two shapes and the weight of each beta-binomial law."""
        (weights, members), m, order = _pooling(), max(self.m, 1), np.argsort(self._means)
        means = self._means[order]
        dispersion = self.particles.dispersion(float(self.m), order[RUN // 2 :: RUN])
        variances = np.repeat(dispersion, RUN) * means * (1 - means / m)
        mean = members @ means
        variance = members @ variances + (members * (means - mean[:, None]) ** 2).sum(axis=1)
        p, q = np.maximum([mean, members @ (m - means)], 1e-100) / m
        extra = np.maximum(variance / (m * p * q) - 1, NEGLIGIBLE)
        size = np.maximum((m - 1) / extra - 1, NEGLIGIBLE)
        return size * p, size * q, weights

    def _log_mass(self, k: Floats) -> Floats:
        a, b, weights = self._groups
        terms = elementwise(log_beta_binomial, a, b, self.m, k[:, None])
        top = terms.max(axis=1)
        return top + np.log(np.exp(terms - top[:, None]) @ weights)

    def support(self) -> tuple[Values, Values]:
        """0 and m."""
        return 0 * self.m, self.m

    def mean(self) -> Values:
        """The expected number of new species."""
        return self._each(lambda law, _: law._means.mean(), 0)

    def var(self) -> Values:
        """The variance."""
        return self._each(lambda law, _: law._variance(), 0)

    def _variance(self) -> float:
        a, b, weights = self._groups
        size, m = a + b, self.m
        within = m * (a / size) * (b / size) * (size + m) / (size + 1)
        return weights @ (within + (m * a / size - self._means.mean()) ** 2)
