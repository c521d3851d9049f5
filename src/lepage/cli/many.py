"""The report on a table of many fits."""

import re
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
_SENTENCES = re.compile(r"(?<=[.?])\s+(?=[A-Z])")
_NUMBER = re.compile(r"[-−]?\d[\d,.e+-]*")
_END = re.compile(r"(.*_)?(low|high)(_\d+)?")  # of the interval of the column before the pair


def report_many(rows: pd.DataFrame, title: str | None = None) -> Report:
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
        shown=(_summary(rows, figures, title or counted(len(rows), "fit")),),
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


def _summary(rows: pd.DataFrame, figures: pd.DataFrame, title: str) -> Summary:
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
    last = int(np.searchsorted(widths, WIDTH))
    for column in _intervals(figures):  # an estimate does not go without an end of its interval
        last = column if column < last < column + 3 else last
    shown = figures.iloc[:SHOWN_ROWS, :last]
    if shown.size < rows.drop(columns=TEXTS, errors="ignore").size:
        notes.append("--csv and --json give every row and column.")
    return Summary(title, facts, {"Estimates": shown}, notes)


def _figures(rows: pd.DataFrame) -> pd.DataFrame:
    """The numbers other than standard errors, under one label for each row."""
    # A missing key has turned whole numbers into floats.
    keys = rows.index.to_frame().convert_dtypes().astype(object).fillna("(missing)")
    labels = [", ".join(map(show_time, key)) for key in keys.itertuples(index=False)]
    figures = rows.drop(columns=TEXTS, errors="ignore").select_dtypes("number")
    figures = figures.set_axis(pd.Index(labels, name=", ".join(map(str, keys.columns))))
    return figures[[name for name in figures if not str(name).endswith("_stderr")]]


def _intervals(figures: pd.DataFrame) -> list[int]:
    """The places of the columns that the two ends of their interval follow."""
    ends = [end[2] if (end := _END.fullmatch(str(name))) else None for name in figures]
    return [j for j in range(len(ends)) if ends[j + 1 : j + 3] == ["low", "high"]]


def _remarks(texts: pd.Series, labels: pd.Index, prefix: str) -> list[str]:
    """Each sentence of a column once, after the groups that have it, if with other figures."""
    said: dict[str, dict[str, str]] = {}
    for label, text in texts.set_axis(labels).dropna().items():
        for sentence in _SENTENCES.split(text):
            said.setdefault(_NUMBER.sub("0", sentence), {}).setdefault(str(label), sentence)
    together: dict[tuple[str, ...], list[list[str]]] = {}
    for versions in said.values():
        together.setdefault(tuple(versions), []).append(list(versions.values()))
    remarks = []
    for group, sentences in together.items():
        who = ", ".join(group[:3]) + (f" and {len(group) - 3:,} more" if len(group) > 3 else "")
        if any(len(set(versions)) > 1 for versions in sentences):
            who += f" (the figures are those of {group[0]})"
        remarks.append(f"{prefix}{who}: {' '.join(versions[0] for versions in sentences)}")
    if len(remarks) > SHOWN_NOTES:
        remarks[SHOWN_NOTES:] = [f"The {texts.name!r} column of --csv and --json has more."]
    return remarks


def _plot(rows: pd.DataFrame, figures: pd.DataFrame) -> "Figure":
    from lepage.plots.many import plot_estimates

    values = figures.to_numpy(float, na_value=np.nan)
    endless = np.isinf(values).any(axis=0)
    values = np.where(np.isinf(values), np.nan, values)
    stderr = rows.reindex(columns=[f"{name}_stderr" for name in figures])
    reach = np.array([2 * stderr.to_numpy(float, na_value=np.nan)] * 2)
    intervals = [] if np.isfinite(reach).any() else _intervals(figures)
    for j in intervals:
        reach[:, :, j] = np.abs(values[:, j + 1 : j + 3].T - values[:, j])
    hidden = figures.columns.isin(["n", "dropped", "loglik"])
    for j in intervals:  # a point without its bar would pass for exact
        hidden[j : j + 3] = endless[j + 2], True, True
    kept = np.flatnonzero(~hidden)[:PLOTTED_COLUMNS]
    meaning = "estimate and interval" if intervals else "estimate ± 2 standard errors"
    names = list(figures.columns[kept])
    return plot_estimates(list(figures.index), names, values[:, kept], reach[:, :, kept], meaning)
