"""The Hill numbers of several samples: their table, summary and figures."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.inference.results import Result
from lepage.inference.summary import Summary, show
from lepage.models.diversity.curves import Curves
from lepage.models.species.fit import fit_each
from lepage.models.species.samples import Samples
from lepage.numerics.checks import check_number
from lepage.numerics.progress import progress
from lepage.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ["sample", "q", "size", "coverage", "estimate", "low", "high"]
RICHNESS = ["richness", "richness_low", "richness_high"]
STEPS = np.linspace(0, 1, 15) ** 2  # of the default sizes, which crowd where the curves bend
FURTHER = np.linspace(1.2, 2, 5)  # and their multiples of the sample's size
FEW_SIZES = 12
SHOWN_ROWS = 60
HIGHEST = 1 - 1e-9  # of the default coverage


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diversity(Result):
    """The result of ``diversity``. Every band is about the community, not about this sample."""

    q: tuple[float, ...]
    size: tuple[float, ...] | None
    coverage: tuple[float, ...] | None
    level: float
    _samples: Samples  # each one's Curves, or the error that says why it has none

    @cached_property
    def _curves(self) -> dict[Hashable, Curves]:
        return {name: each for name, each in self._samples.items() if isinstance(each, Curves)}

    @cached_property
    def _common(self) -> float:
        """The highest coverage that every sample reaches by doubling."""
        return min(*(each.coverage(2 * each.counts.n) for each in self._curves.values()), HIGHEST)

    def _tabulate(self, sizes: Callable[[Curves], Any], by_coverage: bool) -> pd.DataFrame:
        rows: list[tuple[Any, ...]] = []
        with progress("Estimating diversity", len(self._curves)) as advance:
            for name, curves in self._curves.items():
                estimate = curves.hill_at_coverage if by_coverage else curves.hill
                places = [(int(size), curves.coverage(size)) for size in sizes(curves)]
                rows += [(name, q, *at, *estimate(at[0], q)) for q in self.q for at in places]
                advance(1)
        return pd.DataFrame(rows, columns=COLUMNS)

    def _at_coverage(self, coverages: Sequence[float]) -> pd.DataFrame:
        return self._tabulate(lambda curves: map(curves.size_for, coverages), True)

    @cached_property
    def _table(self) -> pd.DataFrame:
        if self.coverage is not None:
            return self._at_coverage(self.coverage)
        return self._tabulate(lambda curves: self.size or _sizes(curves.counts.n), False)

    def table(self) -> pd.DataFrame:
        """A row for each sample, order and size or coverage."""
        return self._table.copy()

    def compare(self, coverage: float | None = None) -> pd.DataFrame:
        """The table of ``compare_species``: a row for each sample, with its richness."""
        target = self._common if coverage is None else check_number("coverage", coverage, 0, 1)

        def row(each: Curves | ValueError) -> dict[str, Any]:
            if isinstance(each, ValueError):
                raise each
            size = each.size_for(target)
            band = zip(("species", "low", "high"), each.hill_at_coverage(size, 0), strict=True)
            place = {"coverage": each.coverage(size), "forecast": size > each.counts.n}
            return {"n": each.fit.n, "k": each.fit.k, "size": int(size)} | dict(band) | place

        return fit_each(row, self._samples)

    def samples(self) -> pd.DataFrame:
        """Each sample's size, species and coverage; Chao's lower bound; the model's richness.

        Both have their interval. The richness is a median, and infinite where there may be no end.
        """
        rows = []
        for curves in self._curves.values():
            fit, counts = curves.fit, curves.fit.counts
            row = {"n": counts.n, "k": counts.k, "coverage": curves.coverage(curves.counts.n)}
            richness = zip(RICHNESS, fit.richness(self.level), strict=False)
            rows.append(row | fit.chao() | dict(richness))
        names = pd.Index(list(self._curves), name="sample", tupleize_cols=False)
        return pd.DataFrame(rows, names)

    def summary(self) -> Summary:
        """The samples, and their Hill numbers: by default, at one coverage."""
        asked = self.size or self.coverage or (self._common,)
        first = list(self._curves)[: max(SHOWN_ROWS // (len(self.q) * len(asked)), 1)]
        shown = replace(self, _samples=Samples({name: self._samples[name] for name in first}))
        table = shown._at_coverage(asked) if self.size is None else shown._table
        equal = "coverage" if self.size is None else "size"
        table = table.sort_values("q", kind="stable").assign(q=table["q"].map("{:g}".format))
        caption = f"Hill numbers at equal {equal}, with {100 * self.level:g}% intervals"
        samples = shown.samples().rename(columns=lambda name: re.sub(r".*_", "", name))
        tables = {"Samples": samples, caption: table.set_index("sample").head(SHOWN_ROWS)}
        notes = [
            "The intervals are about each community: they include the sampling error of the sample "
            "itself. Chao's estimate is a lower bound. The richness is the model's median, and inf "
            "means that it sees no end to new species.",
            *self.notes,
        ]
        if len(first) < len(self._curves) or len(table) > SHOWN_ROWS:
            how = "" if self.size or self.coverage else f" with `coverage={asked[0]:.6g}`"
            notes.append(
                f"Only {min(len(table), SHOWN_ROWS)} rows are shown, of {len(first)} of the "
                f"{show(len(self._curves))} samples. The table{how} has them all."
            )
        return Summary("Diversity", {}, tables, notes)

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        tables = {"samples": self.samples().reset_index(), "table": self._table}
        records = {name: table.to_dict("records") for name, table in tables.items()}
        return super().to_dict() | {"level": self.level} | records

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.diversity import plot_diversity

        def draw(against: str) -> "Callable[..., Figure]":
            def figure(ax: Any = None) -> "Figure":
                own = {name: curves.counts.n for name, curves in self._curves.items()}
                units = next(iter(self._curves.values())).counts.units is not None
                return plot_diversity(self._drawn(against), own, against, units, self.level, ax)

            return figure

        kinds = ("size", "coverage") if self.coverage is None else ("coverage", "size")
        return {kind: draw(kind) for kind in kinds}

    def _drawn(self, against: str) -> pd.DataFrame:
        """Whole curves, which reach whatever size or coverage was asked for."""
        if against == "size" and self.size is None and self.coverage is None:
            return self._table

        def sizes(curves: Curves) -> Floats:
            asked = self.size or [curves.size_for(c) for c in self.coverage or ()]
            # A few draws may cover most of a community, and the steps of size pass over them.
            few = np.geomspace(1, curves.counts.n, FEW_SIZES if against == "coverage" else 0)
            return np.union1d(np.round(few), _sizes(curves.counts.n, max(asked, default=0)))

        return self._tabulate(sizes, against == "coverage")


def _sizes(n: int, reach: float = 0) -> Floats:
    further = n + (FURTHER - 1) * max(reach - n, n)
    return np.unique(np.round([*(1 + (n - 1) * STEPS), *further]))
