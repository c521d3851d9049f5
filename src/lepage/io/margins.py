"""Rows that are no data: those without values, and those that arithmetic shows to be summaries."""

import re
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted
from lepage.io.layout import Layout, cell_kind
from lepage.io.parse import TAIL_ROWS

HAND_MADE_ROWS = 200_000  # longer tables come from programs, which add rows only at the end
ROUNDING = 1e-3  # by which a labelled summary may differ from that of its rounded parts
DIGITS = 4  # that must agree in a sum under any other label, to rule out chance
# The labels of pandas' statistics. A label says which arithmetic to try, and proves nothing.
_STATISTICS = {
    "sum": r"(.*\W)?((sub|zwischen)?(tota+l[se]?|sum(me|a)?)|somme|(ins)?gesamt|all"
    r"|合计|合計|итого)(\W.*)?",
    "mean": r"average|avg|mean|mittelwert|moyenne|media",
    "median": r"median",
    "std": r"s\.?d|std?\.? ?(dev)?|standard deviation",
    "sem": r"sem?|(std?\.?|standard) ?err(or)?",
    "var": r"var(iance)?",
    "min": r"min(imum)?",
    "max": r"max(imum)?",
    "count": r"count|n",
}
_ANY = "(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _STATISTICS.items()) + ")[.: ]*"


def drop_wording(frame: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    """Drop the footnotes and comments under a table of numbers, and headings among its rows."""
    end, width = len(frame), len(layout.names)
    for i in range(end - 1, max(end - TAIL_ROWS, 0), -1) if set(layout.kinds) != {"text"} else ():
        row = frame.iloc[i].dropna()
        first = str(row.get(0, "")).strip()
        phrase = bool(re.search(r": |^[#*`\x1a]|(\S+ ){3}", first))
        misfit = width > 1 and layout.kinds[0] != "text" and cell_kind(first) == "text"
        if (len(row) == 1 and (phrase or misfit)) or (": " in first and row.index[-1] >= width):
            end = i
        elif not row.empty:
            break
        elif end == i + 1 < len(frame):  # the empty row above a footnote
            end = i
    wording = np.arange(len(frame)) >= end
    if width > 1 and len(frame) <= HAND_MADE_ROWS and frame[0].dtype.kind == "O":
        comments = frame[frame[0].astype(str).str.startswith("# ", na=False)]
        wording |= frame.index.isin(comments.index[comments.count(axis=1) == 1])
        # Joined files repeat the header. Under a title it starts another table, and is refused.
        again = (
            frame[0].eq(layout.names[0]) & frame[1].eq(layout.names[1]) & frame[1].shift().notna()
        )
        wording |= again.to_numpy()
    return _drop(frame, wording, "of notes")


def drop_empty_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop rows without a value. In a single column they are missing values, and stay."""
    possible = frame.shape[1] > 1 and frame.iloc[:, -1].hasnans and frame.iloc[:, 0].hasnans
    return _drop(frame, possible and frame.isna().all(axis=1), "without values")


def drop_summaries(frame: pd.DataFrame, labels: list, values: pd.DataFrame) -> tuple[Any, list]:
    """Drop the rows that are totals or other statistics of the ``values`` in other rows."""
    size, named = len(frame), dict[int, str]()
    start = 0 if size <= HAND_MADE_ROWS else size - TAIL_ROWS
    for label in labels:
        text = frame[label].iloc[start:].astype(str)
        for i in np.flatnonzero(text.str.fullmatch(_ANY, case=False, na=False)).tolist():
            told = re.fullmatch(_ANY, text.iloc[i], re.IGNORECASE)
            if told and (told["sum"] or not 0 < start + i < size - TAIL_ROWS):
                named[start + i] = str(told.lastgroup)
    marks, found = sorted(named), np.zeros(size, bool)
    data = values.drop(index=values.index[marks]) if marks else values
    for before, i, after in zip([-1, *marks], marks, [*marks[1:], size], strict=False):
        parts = [data] if len(data) > 1 and not 0 < i < size - TAIL_ROWS else []
        if named[i] == "sum" and size > 2:  # a subtotal stands below or above its parts
            parts += [values.iloc[before + 1 : i], values.iloc[i + 1 : after]]
        found[i] = any(_agrees(values.iloc[i], part, named[i]) for part in parts if len(part))
    # A total in any language. A bare number is never one.
    if not named and size > 3 and frame.iloc[-1].count() > 1:
        last = values.iloc[-1].dropna()
        sums = (
            np.isclose(values[name].iloc[:-1].sum(), last[name], 1e-9, 0) for name in last.index
        )
        if last.any() and all(sums):
            named[size - 1] = "sum"
            found[-1] = sum(len(re.sub(r"^[-0.]*|\.", "", f"{x:.12g}")) for x in last) >= DIGITS
    doubts = [i for i in (0, size - 1) if named.get(i) in ("sum", "mean") and not found[i]]
    notes = [
        f"Row {frame.index[i]} is kept, since arithmetic does not prove it the {named[i]} of the "
        "others; `rows=` leaves it out."
        for i in doubts
    ]
    frame, said = _drop(frame, found, "of totals or statistics (`rows=` keeps them)")
    return frame, said + notes


@np.errstate(all="ignore")
def _agrees(row: pd.Series, parts: pd.DataFrame, statistic: str) -> bool:
    """Whether most of a row is that statistic, as far as its digits go. The rest may be years."""
    stated = row.to_numpy(float)
    step = 10.0 ** -np.array([len(f"{x:.12g}".partition(".")[2]) for x in stated])
    slack = np.clip(ROUNDING * np.abs(stated), 0.5001 * step, step * len(parts) ** 0.5)
    used = np.isfinite(stated) & (stated != 0)
    agree = used & (np.abs(parts.agg(statistic).to_numpy(float) - stated) <= slack)
    return agree.any() and 2 * agree.sum() + (statistic == "sum") > used.sum()


def _drop(frame: pd.DataFrame, rows: Any, what: str) -> tuple[pd.DataFrame, list[str]]:
    if not np.any(rows):
        return frame, []
    note = f"Skipped {counted(rows.sum(), 'row')} {what}, from row {frame.index[rows][0]}."
    return frame[~rows].copy(deep=False), [note]
