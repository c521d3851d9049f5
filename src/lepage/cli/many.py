"""The report on a table of many fits."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lepage.cli.flags import as_flags
from lepage.cli.report import Report
from lepage.data.columns import counted, listing, show_time
from lepage.inference.summary import WIDTH, Summary
from lepage.models.many import INTERRUPTED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_ROWS = 60
PLOTTED_COLUMNS = 9
SHOWN_NOTES = 5
CELL_WIDTH = 8
TEXTS = ["notes", "error"]


def report_many(rows: pd.DataFrame) -> Report:
    """From the table of ``fit_many``, unless every fit failed."""
    if rows["error"].notna().all() and not interrupted(rows):
        raise ValueError(f"every fit failed; the first: {rows['error'].iloc[0]}")
    rows = rows.copy()
    for name in rows.columns.intersection(TEXTS):
        rows[name] = rows[name].map(as_flags, na_action="ignore")
    figures = _figures(rows)
    params = figures.drop(columns="n", errors="ignore").astype(object)
    n = int(rows["n"].sum()) if "n" in rows else 0
    return Report(
        n=n,
        params=pd.Series(dtype=float),
        shown=(_summary(rows, figures),),
        record={
            "n": n,
            "params": {label: row.dropna() for label, row in params.iterrows()},
            "failed": int(rows["error"].count()),
            "fits": rows,
        },
        plots={"estimates": partial(_plot, rows, figures)},
        main_table=lambda: rows,
    )


def interrupted(rows: pd.DataFrame) -> int:
    """How many fits Ctrl-C left unfinished."""
    return int((rows["error"] == INTERRUPTED).sum())


def _summary(rows: pd.DataFrame, figures: pd.DataFrame) -> Summary:
    unfinished = interrupted(rows)
    counts = {"failed": rows["error"].count() - unfinished, "unfinished": unfinished}
    facts = {"fitted": rows["error"].isna().sum()} | {k: n for k, n in counts.items() if n}
    for name, column in rows.drop(columns=TEXTS, errors="ignore").items():
        if column.nunique() == 1 and isinstance(shared := column.dropna().iloc[0], str):
            facts[name] = shared
    notes = _remarks(rows["error"], figures.index, "No result for ")
    if "notes" in rows:
        notes += _remarks(rows["notes"], figures.index, "")
    if "converged" in rows and (doubtful := rows["converged"].isin([False]).to_numpy()).any():
        groups = listing(figures.index[doubtful])
        notes.insert(0, f"NOT CONVERGED: do not rely on the estimates for {groups}.")
    widths = np.cumsum([max(len(str(name)), CELL_WIDTH) + 2 for name in figures])
    shown = figures.iloc[:SHOWN_ROWS, : np.searchsorted(widths, WIDTH)]
    if shown.size < rows.drop(columns=TEXTS, errors="ignore").size:
        notes.append("--csv and --json give every row and column.")
    return Summary(counted(len(rows), "fit"), facts, {"Estimates": shown}, notes)


def _figures(rows: pd.DataFrame) -> pd.DataFrame:
    """The numbers other than standard errors, under one label for each row."""
    # A missing key has turned whole numbers into floats.
    keys = rows.index.to_frame().convert_dtypes().astype(object).fillna("(missing)")
    labels = [", ".join(map(show_time, key)) for key in keys.itertuples(index=False)]
    figures = rows.drop(columns=TEXTS, errors="ignore").select_dtypes("number")
    figures = figures.set_axis(pd.Index(labels, name=", ".join(map(str, keys.columns))))
    return figures[[name for name in figures if not str(name).endswith("_stderr")]]


def _remarks(texts: pd.Series, labels: pd.Index, prefix: str) -> list[str]:
    """Each distinct text of a column once, after the groups that have it."""
    remarks = []
    for text, group in pd.Series(labels).groupby(texts.to_numpy(), sort=False):
        more = f" and {len(group) - 3:,} more" if len(group) > 3 else ""
        remarks.append(f"{prefix}{', '.join(group[:3])}{more}: {text}")
    if len(remarks) > SHOWN_NOTES:
        remarks[SHOWN_NOTES:] = [f"The {texts.name!r} column of --csv and --json has more."]
    return remarks


def _plot(rows: pd.DataFrame, figures: pd.DataFrame) -> "Figure":
    from lepage.plots.many import plot_estimates

    figures = figures.drop(columns=["n", "dropped", "loglik"], errors="ignore")
    figures = figures.iloc[:, :PLOTTED_COLUMNS]
    stderr = rows.reindex(columns=[f"{name}_stderr" for name in figures])
    return plot_estimates(
        list(figures.index),
        list(figures.columns),
        figures.to_numpy(float, na_value=np.nan),
        stderr.to_numpy(float, na_value=np.nan),
    )
