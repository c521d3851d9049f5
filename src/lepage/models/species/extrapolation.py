"""The forecasts, curves and richness of a fitted model of species."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from lepage.inference.results import Fit
from lepage.models.species.allowance import Allowance
from lepage.models.species.clumping import Clumped, Clumping, unordered
from lepage.models.species.community import Community, fit_community
from lepage.models.species.forecast import NewSpecies, most_new
from lepage.models.species.model import PARTICLES, Particles
from lepage.models.species.repeats import MAX_TIMES, Repeats, SpeciesSeen
from lepage.numerics.checks import check_count, check_number
from lepage.numerics.law import DiscreteLaw
from lepage.numerics.quantiles import least_integer
from lepage.numerics.types import Floats, Values
from lepage.partitions.counts import Counts
from lepage.partitions.pitman_yor import PitmanYor
from lepage.partitions.tallies import MAX_DRAWS, whole_numbers

CURVE_POINTS = 25  # on each side of the sample's own size
MAX_LENGTH = 10_000  # of the table of frequencies
JOIN = 16  # a power that confines the join of coverage to the last fifth of the sample


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Extrapolation(Fit):
    """What a fitted model says of its sample and of more draws. See ``SpeciesFit``."""

    counts: Counts
    model: str
    method: str
    singletons: bool
    clumping: Clumping | None
    loglik: float
    m: tuple[int, ...]
    level: float
    _particles: Particles
    _title: str
    backtested: pd.DataFrame | None = None  # a back-test for the summary to show

    @property
    def k(self) -> int:
        """The number of species seen."""
        return self.counts.k

    @cached_property
    def completed(self) -> Counts:
        """``counts``, with the fitted number of singletons if the fit left them out."""
        if self.singletons:
            return self.counts
        fitted = round(self._particles.frequencies(1).mean())
        return Counts.from_frequencies(self.counts.to_dict() | {1: fitted})

    @cached_property
    def _community(self) -> Community:
        if isinstance(self._particles, Allowance):
            return self._particles.community
        return fit_community(self.completed)

    @cached_property
    def _futures(self) -> Particles:
        """Those of continuing the sample; ``_particles`` are those of independent draws."""
        if self.clumping is not None:
            return Clumped(self._particles, self.clumping, self.n)
        if self.counts.units is not None and self.method == "bayes":
            return Clumped(self._particles, unordered(self.counts), self.n)
        return self._particles

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """The draws come from quadrature: they count as independent, and have no R-hat."""
        sizes = {name: min(draws.size, PARTICLES) for name, draws in self.draws.items()}
        return pd.DataFrame({"ess": pd.Series(sizes, dtype=float), "rhat": np.nan})

    def new_species(self, m: ArrayLike) -> DiscreteLaw:
        """The law of the number of new species in ``m`` more draws. ``m`` may be an array."""
        draws = whole_numbers("m", m)[()]
        if self.method == "ml" and "theta" in self.params:
            process = PitmanYor(self.params.get("alpha", 0.0), self.params["theta"])
            return process.new_blocks(draws, n=self.completed.n, k=self.completed.k)
        return NewSpecies(draws, self._futures, self.counts)

    def species_seen(self, m: ArrayLike, at_least: int = 1) -> DiscreteLaw:
        """The law of the species seen ``at_least`` times in all, after ``m`` more draws."""
        draws, times = whole_numbers("m", m)[()], check_count("at_least", at_least, 1, MAX_TIMES)
        if times == 1:
            return NewSpecies(draws, self._futures, self.counts, self.completed.k)
        return SpeciesSeen(draws, Repeats(self._community, times), self._futures)

    def draws_for_share(self, share: float, at_least: int = 1, of: float | None = None) -> float:
        """The further draws that are expected to bring a share of species to ``at_least`` times.

        The share is of the species seen so far. Or it is ``of`` a known number, such as the bases
        of a genome, and new species count too. The answer is inf if 1e15 draws would not do.
        """
        share = check_number("share", share, 0, 1)
        repeats = Repeats(self._community, check_count("at_least", at_least, 1, MAX_TIMES))
        if of is not None:
            wanted = share * check_number("of", of, self.k, np.inf, "[)")
            return _least(lambda m: self.species_seen(m, at_least).mean() >= wanted)
        wanted = share * self.completed.k - repeats.already
        return _least(lambda m: repeats.short[1] @ repeats.of_seen(float(m))[0] >= wanted)

    def discovery_probability(self, m: ArrayLike = 0) -> Values:
        """The chance that, after ``m`` more draws, the next one is a new species.

        For incidence data it is the share of the next unit's species that are new.
        """
        each = np.vectorize(lambda draws: self._particles.discovery(draws).mean(), [float])
        return np.minimum(each(whole_numbers("m", m)) / (self.counts.total / self.n), 1)[()]

    def coverage(self, m: ArrayLike = 0) -> Values:
        """The share of the community that belongs to species seen, after ``m`` more draws."""
        return 1 - self.discovery_probability(m)

    def draws_for_coverage(self, coverage: float) -> float:
        """The further draws that bring the expected coverage to this; inf if 1e15 would not."""
        wanted = check_number("coverage", coverage, 0, 1)
        return _least(lambda m: self.coverage(m) >= wanted)

    def draws_for_species(self, new: float) -> float:
        """The further draws in which so many new species are expected; inf if 1e15 would not do."""
        wanted = check_number("new", new, 0, np.inf, "[)")
        return _least(lambda m: self._futures.mean(float(m)).mean() >= wanted)

    def forecast(self, m: ArrayLike | None = None, level: float | None = None) -> pd.DataFrame:
        """By ``m``: the new species with their interval, the total of species, and the coverage."""
        draws = whole_numbers("m", self.m if m is None else m).ravel()
        law = self.new_species(draws)
        low, high = law.interval(self.level if level is None else level)
        columns = {
            "new_species": law.mean(),
            "low": low.astype(np.int64),
            "high": high.astype(np.int64),
            "total": self.completed.k + law.mean(),
            "coverage": self.coverage(draws),
        }
        return pd.DataFrame(columns, pd.Index(draws.astype(np.int64), name="m"))

    def curve(self, sizes: ArrayLike | None = None, level: float | None = None) -> pd.DataFrame:
        """The species found against the total number of draws, with a band and the coverage.

        The band is about this sample: up to its size, the spread among its subsamples round the
        exact rarefaction, and from there the forecast of continuing it. For bands about the
        community, which comparisons need, see ``diversity``. By default the curve runs to the
        last of ``m``.
        """
        counts = self.completed
        level = check_number("level", self.level if level is None else level, 0, 1)
        if sizes is None:
            steps = np.linspace(0, 1, CURVE_POINTS) ** 2
            sizes = np.unique(np.round([counts.n * steps, counts.n + max(self.m) * steps]))
        sizes = whole_numbers("sizes", sizes).ravel()
        within = np.minimum(sizes, counts.n)
        species = counts.rarefy(within)
        reach = ndtri((1 + level) / 2) * counts.rarefied_std(within)
        most = np.minimum(most_new(counts, within), counts.k)
        ahead = self.forecast(sizes - within, level)
        columns = {
            "species": species + ahead["new_species"],
            "low": np.maximum(species - reach, np.minimum(within, 1)) + ahead["low"],
            "high": np.minimum(species + reach, most) + ahead["high"],
            "coverage": ahead["coverage"].where(sizes >= counts.n, self._rarefied(within)),
            "forecast": sizes > counts.n,
        }
        table = {name: np.asarray(column) for name, column in columns.items()}
        return pd.DataFrame(table, pd.Index(sizes.astype(np.int64), name="size"))

    def _rarefied(self, sizes: Floats) -> Floats:
        """The coverage of subsamples, which near the end turns to meet the fit's own estimate."""
        counts, end = self.completed, self.coverage()
        lift = max(end - counts.coverage(), 0) * (sizes / counts.n) ** JOIN
        return np.minimum(counts.coverage(sizes) + lift, end)

    def at_coverage(self, coverage: float) -> dict[str, Any]:
        """The row of ``curve``, with its ``size``, at which the coverage reaches this."""
        counts, wanted = self.completed, check_number("coverage", coverage, 0, 1)
        if self.coverage() >= wanted:
            size = min(_least(lambda size: self._rarefied(size) >= wanted, counts.n), counts.n)
        elif (size := counts.n + self.draws_for_coverage(wanted)) > MAX_DRAWS:
            raise ValueError(f"a coverage of {wanted:g} needs over {MAX_DRAWS:.0e} draws")
        return self.curve(size).reset_index().to_dict("records")[0]

    def richness(self, level: float | None = None) -> pd.Series:
        """The community's total number of species: median, interval, and ``p_unbounded``.

        The last is the probability that there is no end to them. The quantiles that fall in
        that part are infinite, as they all are under Pitman–Yor and Dirichlet.
        """
        tail = (1 - check_number("level", self.level if level is None else level, 0, 1)) / 2
        unseen = self._particles.unseen()
        small = unseen < MAX_DRAWS
        # A fixed stream: like the particles, these are nodes of a quadrature.
        found = np.where(
            small, np.random.default_rng(0).poisson(np.where(small, unseen, 0)), unseen
        )
        ends = self.completed.k + np.quantile(found, [0.5, tail, 1 - tail], method="inverted_cdf")
        return pd.Series([*ends, np.isinf(unseen).mean()], ["median", "low", "high", "p_unbounded"])

    def frequencies(self, length: int = 10) -> pd.DataFrame:
        """The observed and fitted numbers of species seen 1 to ``length`` times."""
        length = check_count("length", length, 1, MAX_LENGTH)
        index = pd.RangeIndex(1, length + 1, name="frequency")
        fitted = self._particles.frequencies(length).mean(axis=1)
        return pd.DataFrame(
            {"observed": self.counts.head(length).astype(int), "fitted": fitted}, index
        )

    @cached_property
    def _forecast(self) -> pd.DataFrame:
        return self.forecast()

    def table(self, level: float | None = None) -> pd.DataFrame:
        """The forecast at ``m``, which ``--csv`` writes."""
        return self._forecast if level is None else self.forecast(level=level)

    def parameters(self) -> pd.DataFrame:
        """The parameters' estimates, standard errors and intervals."""
        return super().table(self.level)[["estimate", "stderr", "low", "high"]]


def _least(reached: Callable[[Floats], Any], most: float = MAX_DRAWS) -> float:
    """The least number of draws, up to ``most``, at which ``reached`` holds; else infinity."""
    end = np.array(float(most))
    return int(least_integer(reached, np.zeros(()), end)) if reached(end) else np.inf
