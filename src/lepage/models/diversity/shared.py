"""What two samples have in common: the species seen, those still to find, and their similarity."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.inference.results import Result
from lepage.inference.summary import Summary, show
from lepage.models.diversity.overlap import NewShared, Overlap
from lepage.models.diversity.pairs import pair_up
from lepage.models.species.fit import fit_species
from lepage.models.species.report import doubts
from lepage.numerics.checks import check_number, check_range
from lepage.numerics.law import DiscreteLaw
from lepage.partitions.tallies import whole_numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_TIMES = 1000  # of a sample's size: the pooled community's grid of rates reaches no further
SHOWN = (1, 10)  # the further draws in the summary, in sample sizes


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SharedSpecies(Result):
    """The result of ``shared_species``. ``params`` holds the corrected similarities."""

    level: float
    _overlap: Overlap

    @property
    def seen(self) -> int:
        """The number of species seen in both samples."""
        return self._overlap.pairs.shared

    def richness(self) -> pd.Series:
        """A lower bound on the shared species, seen and unseen: ``estimate``, ``low``, ``high``."""
        return self._overlap.pairs.lower_bound(self.level)

    def similarity(self) -> pd.DataFrame:
        """Jaccard's, Sørensen's and Morisita's index of abundance: as observed, and corrected."""
        return self._overlap.pairs.similarity(self.level, self._overlap.hidden)

    def new_shared(self, m_a: ArrayLike, m_b: ArrayLike) -> DiscreteLaw:
        """The law of the species newly found in both, after so many more draws from each."""
        draws = [
            whole_numbers(name, check_range(name, m, 0, MAX_TIMES * n, "[]"))[()]
            for name, m, n in zip(
                ("m_a", "m_b"), (m_a, m_b), self._overlap.pairs.sizes, strict=True
            )
        ]
        return NewShared(draws[0], draws[1], self._overlap)

    def forecast(self, times: ArrayLike = SHOWN) -> pd.DataFrame:
        """The new shared species and their total, after ``times`` each sample's draws again."""
        steps = np.ravel(check_range("times", times, 0, MAX_TIMES, "[]"))
        m_a, m_b = np.round(np.outer(self._overlap.pairs.sizes, steps)).astype(np.int64)
        law = self.new_shared(m_a, m_b)
        low, high = np.array(law.interval(self.level), np.int64)
        columns = {"m_a": m_a, "m_b": m_b, "new_shared": law.mean(), "low": low, "high": high}
        return pd.DataFrame(
            columns | {"total": self.seen + law.mean()}, pd.Index(steps, name="times")
        )

    def table(self) -> pd.DataFrame:
        """The similarities, which ``--csv`` writes."""
        return self.similarity()

    def _sides(self) -> dict[str, list[int]]:
        pairs = self._overlap.pairs
        k = [int(pairs.species @ (counts > 0)) for counts in (pairs.a, pairs.b)]
        return {"sizes": [int(n) for n in pairs.sizes], "k": k}

    def summary(self) -> Summary:
        """The shared species seen, a bound on all of them, the forecast and the similarities."""
        (estimate, low, high), sides = map(show, self.richness()), self._sides()
        level = f"{100 * self.level:g}%"
        facts = {
            "Draws": " and ".join(map(show, sides["sizes"])),
            "Species seen": " and ".join(map(show, sides["k"])),
            "Seen in both": self.seen,
            "Shared, lower bound": f"{estimate} ({level} interval {low} to {high})",
        }
        tables = {
            f"Similarity of the communities, with {level} intervals": self.similarity(),
            f"New shared species if both samples go on, with {level} intervals": (
                self.forecast().rename(index="{:g}".format)
            ),
        }
        return Summary("Shared species", facts, tables, self.notes)

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return (
            super().to_dict()
            | self._sides()
            | {
                "level": self.level,
                "seen": self.seen,
                "richness": self.richness().to_dict(),
                "similarity": self.similarity().to_dict("index"),
                "forecast": self.forecast().reset_index().to_dict("records"),
            }
        )

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.diversity import plot_shared

        def curve(ax: Any = None) -> "Figure":
            table = self.forecast(max(SHOWN) * np.linspace(0, 1, 13) ** 2)
            totals = self.seen + table[["new_shared", "low", "high"]].set_axis(table.index + 1)
            return plot_shared(totals.rename(columns={"new_shared": "shared"}), self.level, ax)

        return {"curve": curve}


def shared_species(a: Any, b: Any, *, level: float = 0.95) -> SharedSpecies:
    """The species that two communities share, and their similarity, allowing for the unseen.

    Parameters
    ----------
    a, b
        The two samples: counts of the same species in the same order, mappings or Series from
        names to counts, or the text labels of the draws.
    level
        The probability of the intervals.
    """
    level, pairs = check_number("level", level, 0, 1), pair_up(a, b)
    fit = fit_species(pairs.pooled, singletons=True)
    overlap = Overlap(pairs, fit._community, fit._particles)
    return SharedSpecies(
        n=fit.n,
        params=pairs.similarity(level, overlap.hidden)["estimate"].rename(None).rename_axis(None),
        notes=(*doubts(fit.counts), *fit.notes),
        level=level,
        _overlap=overlap,
    )
