"""Results that only commands have: one with remarks added, and the table of many fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, listing, show_time
from lepage.inference.results import Result
from lepage.inference.summary import WIDTH, Summary
from lepage.models.many import INTERRUPTED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_ROWS = 60
PLOTTED_COLUMNS = 9
SHOWN_NOTES = 5
CELL_WIDTH = 8
TEXTS = ["notes", "error"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Annotated(Result):
    """``result``, with more facts and notes in its summary and JSON, and more tables shown."""

    result: Result
    facts: Mapping[str, object]
    tables: Mapping[str, pd.DataFrame]

    def summary(self) -> Summary:
        inner = self.result.summary()
        facts, tables = {**inner.facts, **self.facts}, {**inner.tables, **self.tables}
        return Summary(inner.title, facts, tables, [*inner.notes, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return self._added_to(self.result.to_dict())

    def headline(self) -> dict[str, Any]:
        return self._added_to(self.result.headline())

    def _added_to(self, record: dict[str, Any]) -> dict[str, Any]:
        return {**record, **self.facts, "notes": [*record["notes"], *self.notes]}

    def table(self) -> pd.DataFrame:
        return self.result.table()

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        return self.result._plots()


def annotate(
    result: Result,
    notes: Sequence[str] = (),
    tables: Mapping[str, pd.DataFrame] | None = None,
    **facts: object,
) -> Annotated:
    """Add what a command knows and the fit does not, such as the rows that reading skipped."""
    if not isinstance(result, Annotated):
        result = Annotated(n=result.n, params=result.params, result=result, facts={}, tables={})
    return replace(
        result,
        notes=(*result.notes, *notes),
        facts={**result.facts, **facts},
        tables={**result.tables, **(tables or {})},
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ManyFits(Result):
    """The table of ``fit_many``."""

    rows: pd.DataFrame

    @classmethod
    def from_table(cls, rows: pd.DataFrame) -> "ManyFits":
        n = int(rows["n"].sum()) if "n" in rows else 0
        return cls(n=n, params=pd.Series(dtype=float), rows=rows)

    @property
    def interrupted(self) -> bool:
        return bool((self.rows["error"] == INTERRUPTED).any())

    def table(self) -> pd.DataFrame:
        return self.rows

    def to_dict(self) -> dict[str, Any]:
        failed = int(self.rows["error"].count())
        params = self._figures().drop(columns="n", errors="ignore")
        by_group = {label: row.dropna() for label, row in params.astype(object).iterrows()}
        return {"n": self.n, "params": by_group, "failed": failed, "fits": self.rows, "notes": []}

    def summary(self) -> Summary:
        rows, figures = self.rows, self._figures()
        unfinished = int((rows["error"] == INTERRUPTED).sum())
        counts = {"failed": rows["error"].count() - unfinished, "unfinished": unfinished}
        facts = {"fitted": rows["error"].isna().sum()} | {k: n for k, n in counts.items() if n}
        for name, column in rows.drop(columns=TEXTS, errors="ignore").items():
            if column.nunique() == 1 and isinstance(shared := column.dropna().iloc[0], str):
                facts[name] = shared
        notes = [*self._remarks("error", "No result for "), *self._remarks("notes", "")]
        if "converged" in rows and (doubtful := rows["converged"].isin([False]).to_numpy()).any():
            groups = listing(figures.index[doubtful])
            notes.insert(0, f"NOT CONVERGED: do not rely on the estimates for {groups}.")
        widths = np.cumsum([max(len(str(name)), CELL_WIDTH) + 2 for name in figures])
        shown = figures.iloc[:SHOWN_ROWS, : np.searchsorted(widths, WIDTH)]
        if shown.size < rows.drop(columns=TEXTS, errors="ignore").size:
            notes.append("--csv and --json give every row and column.")
        return Summary(counted(len(rows), "fit"), facts, {"Estimates": shown}, notes)

    def _figures(self) -> pd.DataFrame:
        """The numbers other than standard errors, under one label for each row."""
        figures = (
            self.rows.drop(columns=TEXTS, errors="ignore")
            .select_dtypes("number")
            .set_axis(self._labels())
        )
        return figures[[name for name in figures if not str(name).endswith("_stderr")]]

    def _labels(self) -> pd.Index:
        # A missing key has turned whole numbers into floats.
        keys = self.rows.index.to_frame().convert_dtypes().astype(object).fillna("(missing)")
        labels = [", ".join(map(show_time, key)) for key in keys.itertuples(index=False)]
        return pd.Index(labels, name=", ".join(map(str, keys.columns)))

    def _remarks(self, column: str, prefix: str) -> list[str]:
        """Each distinct text of a column once, after the groups that have it."""
        if column not in self.rows:
            return []
        groups = pd.Series(self._labels()).groupby(self.rows[column].to_numpy(), sort=False)
        remarks = []
        for text, labels in groups:
            more = f" and {len(labels) - 3:,} more" if len(labels) > 3 else ""
            remarks.append(f"{prefix}{', '.join(labels[:3])}{more}: {text}")
        if len(remarks) > SHOWN_NOTES:
            remarks[SHOWN_NOTES:] = [f"The {column!r} column of --csv and --json has more."]
        return remarks

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        def estimates() -> "Figure":
            from lepage.plots.many import plot_estimates

            figures = self._figures().drop(columns=["n", "dropped", "loglik"], errors="ignore")
            figures = figures.iloc[:, :PLOTTED_COLUMNS]
            stderr = self.rows.reindex(columns=[f"{name}_stderr" for name in figures])
            return plot_estimates(
                list(figures.index),
                list(figures.columns),
                figures.to_numpy(float, na_value=np.nan),
                stderr.to_numpy(float, na_value=np.nan),
            )

        return {"estimates": estimates}
