"""A sample of species, kept as its frequency histogram: f_r species were seen exactly r times.

The histogram is all that an exchangeable model can use, and it is short: a sample of n draws has
fewer than √(2n) different frequencies.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_memory, check_number, check_range
from lepage.numerics.special import log_pochhammer_ratio
from lepage.numerics.types import Floats, Ints, Seed, Values

MAX_DRAWS = 10**15  # floats hold whole numbers exactly up to 9e15


def whole_numbers(name: str, values: ArrayLike) -> Floats:
    """Numbers of draws, as floats: whole, not negative and within the limit."""
    numbers = np.asarray(check_range(name, values, 0, MAX_DRAWS, "[]"))
    if (broken := numbers != np.floor(numbers)).any():
        raise ValueError(f"{name} must be a whole number, not {numbers[broken].flat[0]}")
    return numbers


def _as_counts(name: str, values: Any) -> Ints:
    if isinstance(values, Iterable) and not hasattr(values, "__array__"):
        values = list(values)
    numbers = as_floats(name, values)
    if numbers.size != max(numbers.shape, default=1) and numbers.size:
        raise ValueError(
            f"{name} must be those of one sample, not a table of shape {numbers.shape}"
        )
    if missing := np.count_nonzero(np.isnan(numbers)):
        raise ValueError(f"{missing:,} of the {name} are missing; write 0 for a species not seen")
    check_range(name, numbers, 0, MAX_DRAWS, "[]")
    if (broken := numbers != np.floor(numbers)).any():
        raise ValueError(
            f"{name} must be whole numbers, not {numbers[broken].flat[0]:g}: proportions and "
            "normalised values have lost the number of draws, so give the raw counts"
        )
    return numbers.ravel().astype(np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """A sample in which ``species[i]`` species were seen exactly ``frequency[i]`` times.

    ``n`` is the number of draws (individuals, reads, words) and ``k`` that of species.
    ``counts[r]`` is f_r, the number of species seen r times. Everything costs time in proportion
    to the histogram's length, whatever ``n``, which may reach 1e15.
    """

    frequency: Ints
    species: Ints
    notes: tuple[str, ...] = ()  # on how a file was read

    def __post_init__(self) -> None:
        frequency = _as_counts("frequencies", self.frequency)
        species = _as_counts("numbers of species", self.species)
        if frequency.size != species.size:
            raise ValueError(f"{frequency.size} frequencies for {species.size} numbers of species")
        seen = (frequency > 0) & (species > 0)
        if not seen.any():
            raise ValueError("the sample is empty: no species has a count above 0")
        check_range("the number of draws", frequency @ species.astype(float), 1, MAX_DRAWS, "[]")
        frequency, rows = np.unique(frequency[seen], return_inverse=True)
        species = np.bincount(rows, species[seen]).astype(np.int64)
        for name, array in (("frequency", frequency), ("species", species)):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    @classmethod
    def from_abundances(cls, abundances: Any) -> "Counts":
        """From one count for each species: a sequence, a Series or a mapping. Zeros are ignored."""
        values = abundances.values() if isinstance(abundances, Mapping) else abundances
        return cls(*np.unique(_as_counts("counts", values), return_counts=True))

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
        text = unicodedata.normalize("NFC", text.casefold()).replace("’", "'")
        # Python's \w leaves out combining marks, such as the vowel signs of Indian scripts.
        letters = "".join(c for c in set(text) if unicodedata.category(c)[0] in "LM") or "a"
        return cls.from_labels(re.findall(f"[{letters}]+(?:'[{letters}]+)*", text))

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
        """The number of draws."""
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
        return isinstance(other, Counts) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.n, self.k))

    def __repr__(self) -> str:
        return f"Counts(n={self.n}, k={self.k}, singletons={self[1]}, doubletons={self[2]})"

    def good_turing(self) -> float:
        """Good and Turing's chance that the next draw is a new species: f_1/n."""
        return self[1] / self.n

    def chao1(self, m: ArrayLike = np.inf) -> Values:
        """Chao's lower bound on total richness, or its extrapolation to ``m`` more draws."""
        n, singletons, doubletons = self.n, self[1], self[2]
        more = check_range("m", m, 0, np.inf, "[]")
        unseen = singletons**2 / doubletons if doubletons else singletons * (singletons - 1)
        unseen *= (n - 1) / (2 * n)
        rate = np.log1p(singletons / (n * unseen)) if unseen else 1.0
        return self.k - unseen * np.expm1(-more * rate)

    def _log_missed(self, size: Floats) -> Floats:
        """log P(``size`` of the draws miss a species), with a last axis for its frequency."""
        spare = self.n - size[..., None] - self.frequency + 1
        ratio = log_pochhammer_ratio(np.maximum(spare, 1), size[..., None], self.frequency)
        return np.where(spare > 0, -ratio, -np.inf)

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
        return np.sqrt(np.maximum(variance - share * slope**2 / np.maximum(self.n - sizes, 1), 0))

    def coverage(self, size: ArrayLike | None = None) -> Values:
        """The chance that one more draw repeats a species of the first ``size``, by default all.

        Below n the estimate is unbiased. At n it is Good and Turing's.
        """
        sizes = np.minimum(self._sizes(self.n if size is None else size), self.n - 1)
        missed = np.exp(self._log_missed(sizes))
        return np.maximum(1 - missed @ (self.frequency * self.species) / (self.n - sizes), 0)

    def subsample(self, share: float, rng: Seed = None) -> "Counts":
        """Keep each draw with probability ``share``: given its size, a simple random subsample."""
        share = check_number("share", share, 0, 1, "(]")
        generator = np.random.default_rng(rng)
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
