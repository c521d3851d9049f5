"""Fits without their rows. What those showed was written down when the fit was saved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.io.saved.engine import no_rows
from lepage.models.curves.fit import CurveFit
from lepage.models.regression.fit import RegressionFit
from lepage.models.stable_fit.estimate import Sample
from lepage.models.stable_fit.result import StableFit
from lepage.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.95  # of the summary that is kept


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Loaded(Fit):
    """Comes before a kind of fit among the bases of its loaded form."""

    shown: Summary
    record: Mapping[str, Any]
    majority: Any = None

    @property
    def loglik(self) -> float:
        return self.record["loglik"]

    def summary(self, level: float = LEVEL) -> Summary:
        """As it was when the fit was saved. Another ``level`` changes the first table alone."""
        if level == LEVEL:
            return self.shown
        tables = {f"Parameters, with {100 * level:g}% intervals": self.table(level)}
        for caption, table in list(self.shown.tables.items())[1:]:
            tables[f"{caption} (as saved, at {LEVEL:.0%})"] = table
        return replace(self.shown, tables=tables)

    def to_dict(self) -> dict[str, Any]:
        return dict(self.record)

    def _arviz_groups(self) -> dict[str, Mapping[str, Any]]:
        return {}

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.draws import plot_posterior, plot_trace

        if not self.draws:
            return {"fit": no_rows}
        draws = self.draws
        return {"posterior": lambda: plot_posterior(draws), "trace": lambda: plot_trace(draws)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoadedRegression(Loaded, RegressionFit):  # type: ignore[misc]
    _own_rows = no_rows

    @property
    def minority(self) -> pd.Index:
        return pd.Index(self.record.get("majority", {}).get("left_out", []))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoadedCurveFit(LoadedRegression, CurveFit):  # type: ignore[misc]
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class RowlessSample(Sample):
    """A sample that remembers its size alone."""

    size: float = 0.0  # type: ignore[misc]

    def total(self, terms: Floats) -> Any:
        return np.nan

    def tail_means(self, shares: Floats, tail: str) -> Floats:
        return np.full(len(shares), np.nan)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoadedStableFit(Loaded, StableFit):  # type: ignore[misc]
    """The columns that check a risk against the sample are NaN, unless the summary has that p."""

    goodness_of_fit = no_rows

    def headline(self) -> dict[str, Any]:
        return self.to_dict()

    def value_at_risk(
        self, p: ArrayLike = 0.01, tail: str = "lower", level: float = 0.95
    ) -> pd.DataFrame:
        table = super().value_at_risk(p, tail, level)
        return self._checked(table, tail, "value_at_risk", ["breaches", "p_coverage"])

    def expected_shortfall(
        self, p: ArrayLike = 0.01, tail: str = "lower", level: float = 0.95
    ) -> pd.DataFrame:
        table = super().expected_shortfall(p, tail, level)
        return self._checked(table, tail, "expected_shortfall", ["observed"])

    def _checked(self, table: pd.DataFrame, tail: str, key: str, names: list[str]) -> pd.DataFrame:
        known = self.record[key].loc[lambda rows: ~rows.index.duplicated() & (tail == self.tail)]
        return table.assign(**{name: known[name].reindex(table.index).to_numpy() for name in names})
