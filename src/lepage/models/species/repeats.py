"""Species seen at least r times, after more sampling.

A species seen j < r times needs r − j more. Its rate is uncertain, and has the posterior that the
smooth community gives to a species seen j times; the unseen species are those with j = 0.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import softmax, xlog1py, xlogy

from lepage.models.species.allowance import WIDER
from lepage.models.species.clumping import Clumped
from lepage.models.species.community import STEP, Community, more_than
from lepage.models.species.forecast import MixedCount, OneBetaBinomial, most_new
from lepage.models.species.model import Particles
from lepage.models.species.sums import SumOfCounts, seen_and_unseen
from lepage.numerics.law import DiscreteLaw
from lepage.numerics.types import Floats, Values

MAX_TIMES = 1000  # the smooth community is fitted to counts up to three times this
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

    def _frequent(self, m: float) -> float:
        """The share of another community's species that ``m`` draws would find often enough.

        It is taken to be like this one, and to fill half of those draws.
        """
        chances, species, _ = self._grid
        times, size = np.array([[self.times - 1.0], [0]]), np.ceil(m / 2)
        often, once = more_than(times, size, chances) @ species
        return often / max(once, 1e-300)

    def _errors(self, slopes: Floats) -> Floats:
        """The independent errors of a number with these slopes in the log species."""
        community = self.community
        return WIDER * community.deviations(slopes @ self._grid[2] / (community.species + 1e-300))

    def terms(self, m: float, futures: Particles) -> tuple[DiscreteLaw, DiscreteLaw]:
        """The laws of the seen and of the unseen species that get there."""
        (seen, species, _), (chance, slopes) = self.short, self.of_seen(m)
        trials, mean = species[seen[:, 0] + m >= self.times].sum(), float(species @ chance)
        doubt = futures.doubt if isinstance(futures, Clumped) else 0.0
        further = np.hypot(ERROR, doubt) * mean * max(1 - mean / max(trials, 1), 0)
        # The unseen follow the forecast of new species, at the depth that would find them once.
        depth = max(np.ceil(m / self.times), 1)
        often, once = self.of_unseen(m, self.times) + 1e-300, self.of_unseen(depth, 1) + 1e-300
        unseen = often.sum() / once.sum() * futures.mean(depth)
        if isinstance(futures, Clumped):
            unseen = unseen + self._frequent(m) * futures.turnover(m)
        return seen_and_unseen(
            OneBetaBinomial(self.already, trials, mean, further**2),
            self._errors(slopes),
            MixedCount(
                most_new(self.community.counts, m) // self.times * (m >= self.times),
                np.minimum(unseen, futures.mean(m)),
            ),
            self._errors(often / often.sum() - once / once.sum()),
        )


@dataclass(frozen=True, eq=False)
class SpeciesSeen(SumOfCounts):
    """The species seen often enough after ``m`` more draws. ``m`` may be an array."""

    m: Values
    repeats: Repeats = field(repr=False)
    futures: Particles = field(repr=False)

    _broadcast = ("m",)

    def _terms(self) -> tuple[DiscreteLaw, DiscreteLaw]:
        return self.repeats.terms(float(self.m), self.futures)
