"""Two samples of the same species, and the estimates that need no model: similarity, and a bound.

Each estimate is a function of a few sums over species, and its error is the jackknife's.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lepage.data.columns import holds_numbers
from lepage.models.species.samples import whole_counts
from lepage.numerics.types import Floats, Values
from lepage.partitions.counts import Counts
from lepage.partitions.estimators import lognormal_interval


@dataclass(frozen=True, eq=False)
class Pairs:
    """``species[i]`` species were seen ``a[i]`` times in one sample and ``b[i]`` in the other."""

    a: Floats
    b: Floats
    species: Floats

    @cached_property
    def sizes(self) -> Floats:
        """The draws of each sample."""
        return np.array([self.a, self.b]) @ self.species

    @cached_property
    def shared(self) -> int:
        """The species seen in both."""
        return int(self.species @ (self.a * self.b > 0))

    @cached_property
    def pooled(self) -> Counts:
        """The two samples as one."""
        return Counts.from_frequencies(np.column_stack([self.a + self.b, self.species]))

    def jackknife(
        self, terms: Callable[[Floats, Floats], list[Any]], estimate: Callable[..., Floats]
    ) -> tuple[Floats, Floats]:
        """``estimate(n_a, n_b, *sums of terms)``, and its variance from leaving out each draw."""

        def rows(a: Floats, b: Floats) -> Floats:
            return np.array([a, b, *terms(a, b)], float)

        whole = rows(self.a, self.b)
        sums, variance = whole @ self.species, 0.0
        for side, counts in enumerate((self.a, self.b)):
            fewer = rows(self.a - (side == 0), self.b - (side == 1))
            without = estimate(*(sums[:, None] + (fewer - whole))[:, counts > 0])
            draws = (counts * self.species)[counts > 0]
            variance += (without - (without @ draws / draws.sum())[..., None]) ** 2 @ draws
        return estimate(*sums), np.asarray(variance)

    def similarity(self, level: float, hidden: Floats) -> pd.DataFrame:
        """Three indices of abundance, as observed and corrected for the species not seen.

        Chao's correction of the first two is a lower bound. Their upper limits therefore also
        take as shared so many ``hidden`` draws of each sample.
        """
        estimate, variance = self.jackknife(_abundance_terms, _corrected)
        estimate, reach = np.minimum(estimate, 1), ndtri((1 + level) / 2) * np.sqrt(variance)
        shares = np.array([self.a, self.b]) / self.sizes[:, None]
        both = shares @ (self.species * (self.a * self.b > 0))
        morisita = 2 * shares.prod(axis=0) @ self.species / (shares**2 @ self.species).sum()
        observed = _indices(both, morisita)
        most = np.maximum(estimate, _indices(both + hidden / self.sizes, 0))
        # An estimate that is capped at 1 hides its error, but the observed index is then a bound.
        low = np.where(estimate < 1, estimate, observed) - reach
        columns = {"observed": observed, "estimate": estimate, "low": low, "high": most + reach}
        names = pd.Index(["jaccard", "sorensen", "morisita"], name="index")
        return pd.DataFrame(columns, names).clip(0, 1)

    def lower_bound(self, level: float) -> pd.Series:
        """Pan, Chao and Foissner's lower bound on the shared species, with its interval."""

        def terms(a: Floats, b: Floats) -> list[Any]:
            return [
                t
                for r in (1, 2)
                for t in ((a == r) & (b > 0), (a > 0) & (b == r), (a == r) & (b == r))
            ]

        def unseen(n_a: Any, n_b: Any, *sums: Any) -> Any:
            a, b = (1 - 1 / n_a) / 2, (1 - 1 / n_b) / 2
            parts = zip((a, b, a * b), sums[:3], sums[3:], strict=True)
            return sum(w * once * (once - 1) / (twice + 1) for w, once, twice in parts)

        more, variance = self.jackknife(terms, unseen)
        ends = np.array([more, *lognormal_interval(float(more), float(variance), level)])
        return pd.Series(self.shared + ends, ["estimate", "low", "high"])


def _indices(shares: Values, morisita: Values) -> Floats:
    """From each sample's share of draws that belong to shared species."""
    u, v = np.clip(shares, 1e-100, 1)
    return np.array([u * v / (u + v - u * v), 2 * u * v / (u + v), morisita]).round(15)


def _abundance_terms(a: Floats, b: Floats) -> list[Any]:
    def side(own: Floats, other: Floats) -> list[Any]:
        once, twice = (own > 0) & (other == 1), (own > 0) & (other == 2)
        return [own * (other > 0), own * once, once, twice, own * (own - 1)]

    return [a * b, *side(a, b), *side(b, a)]


def _corrected(n_a: Values, n_b: Values, products: Values, *sums: Values) -> Floats:
    """The indices of Chao, Chazdon, Colwell and Shen, and Morisita's, from the sums of terms."""
    shares, squares = [], 0.0
    for n, other, (both, rare, once, twice, pairs) in ((n_a, n_b, sums[:5]), (n_b, n_a, sums[5:])):
        shares.append((both + (1 - 1 / other) * once / (2 * np.maximum(twice, 1)) * rare) / n)
        squares += pairs / (n * (n - 1))
    return _indices(shares, 2 * products / np.maximum(squares * n_a * n_b, 1))


def pair_up(a: Any, b: Any) -> Pairs:
    """From counts in the same order of species, counts by name, or the labels of the draws."""
    (first, named), (second, also_named) = _by_species("a", a), _by_species("b", b)
    if named != also_named:
        raise ValueError("name the species in both samples, or in neither")
    if named:
        first, second = first.align(second, fill_value=0)
    elif len(first) != len(second):
        raise ValueError(
            f"a has {len(first):,} counts and b has {len(second):,}: list the same species in "
            "both, or give mappings from their names"
        )
    cells = pd.DataFrame({"a": first.to_numpy(), "b": second.to_numpy()}).value_counts(sort=False)
    cells = cells.reset_index().to_numpy(float)
    pairs = Pairs(*cells[cells[:, :2].any(axis=1)].T)
    if pairs.sizes.min() < 3:
        raise ValueError(f"each sample needs 3 draws or more, not {pairs.sizes.min():.0f}")
    if max(pairs.a.max(), pairs.b.max()) == 1:
        raise ValueError(
            "every count is 0 or 1: these are presences, and counts of draws are needed"
        )
    return pairs


def _by_species(name: str, sample: Any) -> tuple[pd.Series, bool]:
    """A sample's counts, and whether their index names the species."""
    if isinstance(sample, Counts):
        raise ValueError(f"{name} is Counts, which has no names: give the count of each species")
    if not isinstance(sample, Mapping) and np.ndim(sample) != 1:
        raise ValueError(f"{name} must be one sample: a sequence, Series or mapping of counts")
    column = pd.Series(dict(sample) if isinstance(sample, Mapping) else sample, name=name)
    if len(column) and not holds_numbers(column):
        if column.isna().any():
            raise ValueError(f"{column.isna().sum():,} of the labels of {name} are missing")
        return column.astype(object).value_counts(sort=False), True
    counts = whole_counts(column)
    if not isinstance(sample, Mapping) and counts.index.equals(pd.RangeIndex(len(counts))):
        return counts, False
    return counts.groupby(counts.index.to_flat_index(), sort=False, dropna=False).sum(), True
