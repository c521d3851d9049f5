"""The laws of forecasts: mixtures of beta-binomial laws, which cost the same at any m.

The particles of a fit are pooled into groups by the rank of their means, and each group becomes one
beta-binomial law. The mixture has the particles' mean exactly, and follows their skew.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lepage.models.species.model import PARTICLES, Particles, scores
from lepage.numerics.special import elementwise
from lepage.numerics.tabulated import TabulatedLaw
from lepage.numerics.types import Floats, Values
from lepage.partitions.block_kernels import log_beta_binomial
from lepage.partitions.counts import Counts
from lepage.partitions.tallies import MAX_DRAWS

# Between the groups, as normal scores of the rank. None is at the median or at another usual level:
# where two groups lie far apart, rounding would put that quantile anywhere between them.
CUTS = np.linspace(-2.9, 2.9, 30)
GROUP = np.searchsorted(CUTS, scores(PARTICLES))
SIZES = np.bincount(GROUP)
# A group is spread by this share of the relative gap between the two below it, up to a limit:
# enough to leave no ripple in the mixture. A spread that followed the groups above would drag the
# lower quantiles down.
OVERLAP, WIDEST = 0.7, 0.3
LONE = 0.1  # and by at least this share of its own gap, so that a far group is no narrow spike
# Past so many sample sizes the groups keep their relative spreads. Each then only moves up with m,
# and so does every quantile of the mixture, even where the curves have all but stopped.
SETTLED = 1000
APART = 4.0  # standard deviations between neighbouring groups, from which a valley may part them
RUN = 10  # neighbours that share one dispersion, which is costly under Pitman–Yor
NEGLIGIBLE = 1e-9  # the least spread of a group beyond the binomial's, as a share of that
UNIT = 1e6  # a unit is taken as so many draws for each species seen, which bounds nothing


def most_new(counts: Counts, m: Values) -> Values:
    """The most new species that ``m`` more draws or units could bring."""
    return m if counts.units is None else np.minimum(UNIT * counts.k * m, MAX_DRAWS)


class BetaBinomials(TabulatedLaw):
    """A mixture of beta-binomial laws that all span the support."""

    @abstractmethod
    def _span(self) -> tuple[float, float]:
        """The least value, and the number of trials that may add to it."""

    @abstractmethod
    def _moments_of_groups(self) -> tuple[Floats, Floats, Floats]:
        """The mean that each law adds, its variance beyond the binomial's, and its weight."""

    @cached_property
    def _laws(self) -> tuple[Floats, Floats, Floats]:
        return self._moments_of_groups()

    @cached_property
    def _groups(self) -> tuple[Floats, Floats, Floats]:
        """The two shapes and the weight of each law."""
        trials, (mean, excess, weights) = max(self._span()[1], 1), self._laws
        p, q = np.maximum([mean, trials - mean], 1e-100) / trials
        extra = np.maximum(excess / (trials * p * q), NEGLIGIBLE)
        size = np.maximum((trials - 1) / extra - 1, NEGLIGIBLE)
        return size * p, size * q, weights

    def _log_mass(self, k: Floats) -> Floats:
        (least, trials), (a, b, weights) = self._span(), self._groups
        terms = elementwise(log_beta_binomial, a[:, None], b[:, None], trials, k - least)
        top = terms.max(axis=0)
        return top + np.log(weights @ np.exp(terms - top))

    def _peaks(self) -> Floats:
        mean, excess, _ = self._laws
        deviations = np.sqrt(mean + np.maximum(excess, 0))
        apart = np.diff(mean) > APART * np.minimum(deviations[:-1], deviations[1:])
        return self._span()[0] + mean[np.append(True, apart)]

    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible number."""
        least = self._each(lambda law, _: law._span()[0], 0)
        return least, least + self._each(lambda law, _: law._span()[1], 0)

    def mean(self) -> Values:
        """The expected number of species."""
        return self._each(lambda law, _: law._span()[0] + law._laws[0] @ law._laws[2], 0)

    def var(self) -> Values:
        """The variance."""
        return self._each(lambda law, _: law._variance(), 0)

    def _variance(self) -> Values:
        a, b, weights = self._groups
        size, m = a + b, self._span()[1]
        means, within = m * a / size, m * (a / size) * (b / size) * (size + m) / (size + 1)
        return weights @ (within + (means - weights @ means) ** 2)


@dataclass(frozen=True, eq=False)
class NewSpecies(BetaBinomials):
    """``seen`` plus the number of new species in ``m`` more draws. ``m`` may be an array."""

    m: Values
    particles: Particles = field(repr=False)
    counts: Counts = field(repr=False)
    seen: int = 0

    _broadcast = ("m",)

    def _span(self) -> tuple[float, float]:
        return self.seen, most_new(self.counts, float(self.m))

    def _moments_of_groups(self) -> tuple[Floats, Floats, Floats]:
        m, trials = float(self.m), self._span()[1]
        means = np.minimum(self.particles.mean(m), trials)
        order = np.argsort(means)
        means = means[order]
        dispersion = np.repeat(self.particles.dispersion(m, trials, order[RUN // 2 :: RUN]), RUN)
        horizon = SETTLED * self.counts.n
        spreads = _spreads(means if m <= horizon else np.sort(self.particles.mean(horizon)))
        return _pool(means, (dispersion - 1) * means * (1 - means / max(trials, 1)), spreads)


@dataclass(frozen=True, eq=False)
class OneBetaBinomial(BetaBinomials):
    """``least`` plus the successes in ``trials``, whose expected number has this variance."""

    least: float
    trials: float
    expected: float
    variance: float

    def _span(self) -> tuple[float, float]:
        return self.least, self.trials

    def _moments_of_groups(self) -> tuple[Floats, Floats, Floats]:
        return np.array([min(self.expected, self.trials)]), np.array([self.variance]), np.ones(1)


@dataclass(frozen=True, eq=False)
class MixedCount(BetaBinomials):
    """A count of at most ``trials``, whose mean is any of the particles' ``means``."""

    trials: float
    means: Floats

    def _span(self) -> tuple[float, float]:
        return 0, self.trials

    def _moments_of_groups(self) -> tuple[Floats, Floats, Floats]:
        means = np.sort(np.minimum(self.means, self.trials))
        excess = means**2 / max(self.trials, 1) * (1 - means / max(self.trials, 1))
        return _pool(means, excess, _spreads(means))


def _by_group(values: Floats) -> Floats:
    return np.bincount(GROUP, values) / SIZES


def _spreads(means: Floats) -> Floats:
    """The relative spread of each group of particles with these rising means."""
    mean = _by_group(means)
    gaps = 1 - np.append(means[0], mean[:-1]) / (mean + 1e-300)
    return np.maximum(OVERLAP * np.minimum(np.append(gaps[0], gaps[:-1]), WIDEST), LONE * gaps)


def _pool(means: Floats, excess: Floats, spreads: Floats) -> tuple[Floats, Floats, Floats]:
    """The groups of particles with these rising means, and variances beyond the binomial's."""
    mean = _by_group(means)
    return mean, _by_group(excess) + (spreads * mean) ** 2, SIZES / PARTICLES
