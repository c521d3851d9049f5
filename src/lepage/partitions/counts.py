"""A sample of species, kept as its frequency histogram: f_r species were seen exactly r times.

The histogram is all that an exchangeable model can use, and it is short: a sample of n draws has
fewer than √(2n) different frequencies. Incidence data have the same form: f_r species were present
in exactly r of n units, such as plots or traps.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_count, check_memory, check_number, check_range
from lepage.numerics.types import Floats, Ints, Seed, Values
from lepage.partitions.estimators import chao_variance, log_missed, lognormal_interval
from lepage.partitions.tallies import (
    MAX_DRAWS,
    as_counts,
    as_table,
    blocks_of_draws,
    blocks_of_units,
    whole_numbers,
    word_codes,
)

FEW_UNITS = 10  # among fewer, two units that are alike can look like a filter of the rare species


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """A sample in which ``species[i]`` species were seen exactly ``frequency[i]`` times.

    ``n`` is the number of draws (individuals, reads, words) and ``k`` that of species.
    ``counts[r]`` is f_r, the number of species seen r times. Everything costs time in proportion
    to the histogram's length, whatever ``n``, which may reach 1e15.

    For incidence data ``units`` is set: ``n`` and every other size then count units. A text, or a
    table of units, also keeps in ``blocks`` each species' count in each stretch of it. A sample
    from a table keeps its ``margins``, the species' presences and totals, which show any filter.
    """

    frequency: Ints
    species: Ints
    notes: tuple[str, ...] = ()  # on how a file was read
    units: int | None = None
    blocks: Ints | None = None
    margins: "tuple[Counts, ...]" = ()

    def __post_init__(self) -> None:
        frequency = as_counts("frequencies", self.frequency)
        species = as_counts("numbers of species", self.species)
        if frequency.size != species.size:
            raise ValueError(f"{frequency.size} frequencies for {species.size} numbers of species")
        seen = (frequency > 0) & (species > 0)
        if not seen.any():
            raise ValueError("the sample is empty: no species has a count above 0")
        check_range("the number of draws", frequency @ species.astype(float), 1, MAX_DRAWS, "[]")
        if self.units is not None:
            object.__setattr__(self, "units", check_count("units", self.units, 2, MAX_DRAWS))
            if (most := frequency[seen].max()) > self.units:
                raise ValueError(f"a species is in {most:,} units, but there are {self.units:,}")
        frequency, rows = np.unique(frequency[seen], return_inverse=True)
        species = np.bincount(rows, species[seen]).astype(np.int64)
        for name, array in (("frequency", frequency), ("species", species)):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    @classmethod
    def from_abundances(cls, abundances: Any) -> "Counts":
        """From one count for each species: a sequence, a Series or a mapping. Zeros are ignored."""
        values = abundances.values() if isinstance(abundances, Mapping) else abundances
        return cls(*np.unique(as_counts("counts", values), return_counts=True))

    @classmethod
    def from_frequencies(cls, frequencies: Any) -> "Counts":
        """From a histogram: a mapping or Series ``{r: f_r}``, or rows of pairs (r, f_r)."""
        if hasattr(frequencies, "items") and not hasattr(frequencies, "columns"):
            frequencies = list(frequencies.items())
        pairs = as_floats("frequencies", frequencies)
        if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
            raise ValueError("frequencies must be a mapping {r: f_r} or rows of pairs (r, f_r)")
        return cls(*pairs.reshape(-1, 2).T)

    @classmethod
    def from_incidence(cls, frequencies: Any, units: int | None = None) -> "Counts":
        """From the number of ``units`` in which each species was present.

        Or from a table with species in rows and units in columns, in the order of sampling. Any
        count above 0 in it is a presence.
        """
        if np.ndim(frequencies) == 2 and (units is None or min(np.shape(frequencies)) > 1):
            table = as_table(frequencies)
            if units not in (None, table.shape[1]):
                raise ValueError(f"units is {units}, but the table has {table.shape[1]} columns")
            counts = cls.from_incidence(np.count_nonzero(table, axis=1), table.shape[1])
            return replace(counts, blocks=blocks_of_units(np.sign(table))).part_of(table)
        if units is None:
            raise ValueError("incidence frequencies need the number of `units=`")
        return replace(cls.from_abundances(frequencies), units=units)

    @classmethod
    def from_units(cls, table: Any) -> "Counts":
        """The pooled draws of a table with species in rows and units, such as plots, in columns."""
        cells = as_table(table)
        pooled = cls.from_abundances(cells.sum(axis=1, dtype=float))
        return replace(pooled, blocks=blocks_of_units(cells)).part_of(cells)

    def part_of(self, table: Any) -> "Counts":
        """This sample with the ``margins`` of its table, dense or sparse, with species in rows."""
        margins = []
        if table.shape[1] >= FEW_UNITS:
            margins.append(Counts.from_incidence((table > 0).sum(axis=1), table.shape[1]))
        # A threshold in every cell, as in denoising, only says what counts as a presence.
        if self.units is None or (table == 1).sum() >= (table == 2).sum() > 0:
            margins.append(Counts.from_abundances(table.sum(axis=1, dtype=float)))
        return replace(self, margins=tuple(margins))

    @classmethod
    def from_labels(cls, labels: Iterable[Any]) -> "Counts":
        """From the species of each draw, as any hashable labels. A missing label is an error."""
        import pandas as pd

        if isinstance(labels, str | bytes | Mapping) or getattr(labels, "ndim", 1) != 1:
            raise ValueError(
                "labels must be a flat sequence with one label for each draw; "
                "see also Counts.from_text and Counts.from_abundances"
            )
        if hasattr(labels, "__array__"):
            tally = pd.Series(labels).value_counts(sort=False, dropna=False)
        else:
            counter = Counter(labels)
            tally = pd.Series(counter.values(), pd.Index(counter, object, tupleize_cols=False))
        if missing := int(tally[tally.index.isna()].sum()):
            raise ValueError(f"{missing:,} of the labels are missing; drop them first")
        return cls.from_abundances(tally)

    @classmethod
    def from_text(cls, text: str) -> "Counts":
        """From the words of a text: runs of letters and inner apostrophes, whatever their case."""
        codes = word_codes(text)
        counts = cls.from_abundances(np.bincount(codes))
        return replace(counts, blocks=blocks_of_draws(codes)) if counts.n > 1 else counts

    @classmethod
    def from_pandas(cls, data: Any) -> "Counts":
        """From a Series or a one-column frame: numbers are abundances, and anything else labels.

        ``read_counts`` takes the frames with more columns.
        """
        column = data.squeeze(axis=1) if data.ndim == 2 else data
        if column.ndim == 2:
            raise ValueError(
                f"the frame has {data.shape[1]} columns: choose one, or use read_counts"
            )
        if column.infer_objects().dtype.kind in "iuf":
            return cls.from_abundances(column.to_numpy(float, na_value=np.nan))
        return cls.from_labels(column)

    @cached_property
    def n(self) -> int:
        """The number of draws, or for incidence data that of units."""
        return self.total if self.units is None else self.units

    @cached_property
    def total(self) -> int:
        """The sum of the species' counts: the draws, or the presences in all units."""
        return int(self.frequency @ self.species)

    @cached_property
    def k(self) -> int:
        """The number of species seen."""
        return int(self.species.sum())

    def __getitem__(self, r: int) -> int:
        return int(self.species[self.frequency == r].sum())

    __iter__ = None  # Python would otherwise iterate through __getitem__ without end

    def head(self, length: int) -> Floats:
        """f_1 to f_length."""
        check_memory(f"{length:,} frequencies", 16.0 * length)
        rare = self.frequency <= length
        return np.bincount(self.frequency[rare] - 1, self.species[rare], length).astype(float)

    def to_dict(self) -> dict[int, int]:
        """The histogram ``{r: f_r}``."""
        return dict(zip(self.frequency.tolist(), self.species.tolist(), strict=True))

    def __eq__(self, other: object) -> bool:
        same_kind = isinstance(other, Counts) and self.units == other.units
        return same_kind and self.to_dict() == other.to_dict()  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash((self.n, self.k))

    def __repr__(self) -> str:
        if self.units is not None:
            return f"Counts(units={self.n}, k={self.k}, uniques={self[1]}, duplicates={self[2]})"
        return f"Counts(n={self.n}, k={self.k}, singletons={self[1]}, doubletons={self[2]})"

    def good_turing(self) -> float:
        """Good and Turing's chance that the next draw is a new species: f_1/total."""
        return self[1] / self.total

    def chao1(self, m: ArrayLike = np.inf) -> Values:
        """Chao's lower bound on total richness, or its extrapolation to ``m`` more draws.

        For incidence data the same formula is called Chao2.
        """
        n, singletons, doubletons = self.n, self[1], self[2]
        more = check_range("m", m, 0, np.inf, "[]")
        unseen = singletons**2 / doubletons if doubletons else singletons * (singletons - 1)
        unseen *= (n - 1) / (2 * n)
        rate = np.log1p(singletons / (n * unseen)) if unseen else 1.0
        return self.k - unseen * np.expm1(-more * rate)

    def chao2(self, m: ArrayLike = np.inf) -> Values:
        """Chao's lower bound from incidence data, or its extrapolation to ``m`` more units."""
        if self.units is None:
            raise ValueError("Chao2 is for incidence data; for draws use chao1")
        return self.chao1(m)

    def chao_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The log-normal interval of Chao1 or Chao2. It bounds richness from below only."""
        unseen = self.chao1() - self.k
        if unseen == 0:  # each species then stands for those that chance might have missed
            missed = np.exp(-self.frequency)
            unseen, variance = self.species @ missed, self.species @ (missed * (1 - missed))
            return float(self.k), self.k + lognormal_interval(unseen, variance, level)[1]
        variance = chao_variance(self.n, self.k, float(self[1]), float(self[2]), unseen)
        low, high = lognormal_interval(unseen, variance, level)
        return self.k + low, self.k + high

    def _log_missed(self, size: Floats) -> Floats:
        return log_missed(self.n, size[..., None], self.frequency)

    def _sizes(self, size: ArrayLike) -> Floats:
        return whole_numbers("size", check_range("size", size, 0, self.n, "[]"))

    def rarefy(self, size: ArrayLike) -> Values:
        """The exact mean number of species in ``size`` of the draws, taken without replacement."""
        return -np.expm1(self._log_missed(self._sizes(size))) @ self.species

    def rarefied_std(self, size: ArrayLike) -> Values:
        """The standard deviation of that number, for independent thinning given its total."""
        sizes = self._sizes(size)
        share, missed = sizes / self.n, np.exp(self._log_missed(sizes))
        slope = missed @ (self.frequency * self.species)
        variance = (missed * (1 - missed)) @ self.species
        if self.units is not None:  # the units of a subsample have no fixed total
            return np.sqrt(variance)
        return np.sqrt(np.maximum(variance - share * slope**2 / np.maximum(self.n - sizes, 1), 0))

    def coverage(self, size: ArrayLike | None = None) -> Values:
        """The chance that one more draw repeats a species of the first ``size``, by default all.

        Below n the estimate is unbiased. At n it is Good and Turing's. For incidence data it is
        the share of one more unit's species that are not new.
        """
        sizes = np.minimum(self._sizes(self.n if size is None else size), self.n - 1)
        missed = np.exp(self._log_missed(sizes))
        left = (self.n - sizes) * (self.total / self.n)
        return np.maximum(1 - missed @ (self.frequency * self.species) / left, 0)

    def subsample(self, share: float, rng: Seed = None) -> "Counts":
        """Keep each draw with probability ``share``: given its size, a simple random subsample.

        Of incidence data, keep that share of the units, as if species occurred independently.
        """
        share = check_number("share", share, 0, 1, "(]")
        generator = np.random.default_rng(rng)
        if self.units is not None:
            check_memory(f"{self.k:,} species", 24.0 * self.k)
            present, size = np.repeat(self.frequency, self.species), round(share * self.n)
            found = generator.hypergeometric(present, self.n - present, size)
            return Counts.from_incidence(found, size)
        few = self.species <= self.frequency
        kept = [generator.binomial(np.repeat(self.frequency[few], self.species[few]), share)]
        species = [np.ones_like(kept[0])]
        for r, count in zip(self.frequency[~few], self.species[~few], strict=True):
            kept.append(np.arange(r + 1))
            species.append(generator.multinomial(count, _binomial_pmf(r, share)))
        return Counts(np.concatenate(kept), np.concatenate(species))


def _binomial_pmf(r: int, share: float) -> Floats:
    from scipy.special import bdtr

    return np.diff(bdtr(np.arange(r + 1), r, share), prepend=0).clip(0)
