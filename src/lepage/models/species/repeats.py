"""Species seen at least r times, after more sampling.

A species seen j < r times needs r − j more. Its rate is uncertain, and has the posterior that the
smooth community gives to a species seen j times; the unseen species are those with j = 0.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import softmax, xlog1py, xlogy

from lepage.models.species.allowance import WIDER
from lepage.models.species.community import STEP, Community, more_than
from lepage.models.species.forecast import BetaBinomials, most_new
from lepage.models.species.model import Particles
from lepage.numerics.types import Floats, Values
from lepage.partitions.counts import Counts

MAX_TIMES = 1000  # the smooth community is fitted to counts up to three times this
ROOM = 6.0  # standard deviations above the greatest forecast of new species: a bound on them
ERROR = 1e-3  # the least relative error of the forecast: that of the grid of rates


@dataclass(frozen=True, eq=False)
class Repeats:
    """How the species of ``community.counts`` come to be seen ``times`` times."""

    community: Community
    times: int

    @cached_property
    def _grid(self) -> tuple[Floats, Floats, Floats]:
        """Chances fine enough to tell counts near ``times`` apart, their species, and the matrix
        that interpolates the community's nodes to them."""
        community, size = self.community, self.community.rates.size
        parts = int(np.ceil(STEP * np.sqrt(self.times) / 1.5))
        places = np.arange((size - 1) * parts + 1) / parts
        between = np.maximum(1 - np.abs(places[:, None] - np.arange(size)), 0)
        rates, species = np.exp(between @ np.log([community.rates, community.species + 1e-300]).T).T
        return -np.expm1(-rates / community.counts.n), species / parts, between

    @cached_property
    def short(self) -> tuple[Floats, Floats, Floats]:
        """The counts below ``times``, their numbers of species, and their rates' posteriors."""
        counts, (chances, species, _) = self.community.counts, self._grid
        short = counts.frequency < self.times
        seen = counts.frequency[short, None].astype(float)
        logs = np.log(species) + xlogy(seen, chances) + xlog1py(counts.n - seen, -chances)
        return seen, counts.species[short].astype(float), softmax(logs, axis=1)

    @cached_property
    def already(self) -> int:
        """The species that have been seen often enough."""
        return self.community.counts.k - int(self.short[1].sum())

    def of_seen(self, m: float) -> tuple[Floats, Floats]:
        """Each short count's chance of getting there, and the sum's slopes in the log species."""
        seen, species, posterior = self.short
        reach = more_than(self.times - seen - 1, m, self._grid[0])
        chance = (posterior * reach).sum(axis=1)
        return chance, species @ (posterior * (reach - chance[:, None]))

    def of_unseen(self, m: float, times: int) -> Floats:
        """The species at each chance that are unseen, and that ``m`` more draws find so often."""
        chances, species, _ = self._grid
        missed = np.exp(xlog1py(self.community.counts.n, -chances))
        return species * missed * more_than(np.array(times - 1.0), m, chances)

    def moments(self, m: float, futures: Particles) -> tuple[float, float]:
        """The mean number of species that get there, and the variance of that mean."""
        (chance, slopes), unseen = self.of_seen(m), self.of_unseen(m, self.times)
        # Follow the forecast of new species, at the depth that would find these species once.
        depth = max(m / self.times, 1)
        unseen *= futures.mean(depth).mean() / max(self.of_unseen(depth, 1).sum(), 1e-300)
        unseen *= min(1, futures.mean(m).mean() / max(unseen.sum(), 1e-300))
        mean = self.short[1] @ chance + unseen.sum()
        by_rate = (slopes + unseen) @ self._grid[2] / (self.community.species + 1e-300)
        return mean, (WIDER * self.community.total(by_rate)[1]) ** 2 + (ERROR * mean) ** 2


@dataclass(frozen=True, eq=False)
class SpeciesSeen(BetaBinomials):
    """The species seen often enough after ``m`` more draws. ``m`` may be an array."""

    m: Values
    repeats: Repeats = field(repr=False)
    futures: Particles = field(repr=False)
    doubt: float  # the relative error that clumping adds

    _broadcast = ("m",)

    @cached_property
    def _candidates(self) -> float:
        """The species that could get there: those seen too seldom, and a bound on new ones."""
        counts: Counts = self.repeats.community.counts
        (seen, species, _), m, times = self.repeats.short, float(self.m), self.repeats.times
        new = np.quantile(self.futures.mean(m), 0.99)
        new = min(np.ceil(new + ROOM * np.sqrt(new)), most_new(counts, m)) * (m >= times)
        candidates = species[seen[:, 0] + m >= times].sum() + new
        return min(candidates, most_new(counts, m))

    def _span(self) -> tuple[float, float]:
        return self.repeats.already, self._candidates

    def _moments_of_groups(self) -> tuple[Floats, Floats, Floats]:
        mean, variance = self.repeats.moments(float(self.m), self.futures)
        variance += (self.doubt * mean * max(1 - mean / max(self._candidates, 1), 0)) ** 2
        return np.array([min(mean, self._candidates)]), np.array([variance]), np.ones(1)
