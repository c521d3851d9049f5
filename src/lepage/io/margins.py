"""Rows that are no data: those without values, and those that arithmetic shows to be summaries."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted
from lepage.io.layout import Layout, cell_kind
from lepage.io.parse import TAIL_ROWS

HAND_MADE_ROWS = 200_000  # longer tables come from programs, which add rows only at the end
ROUNDING = 1e-3  # by which a labelled summary may differ from that of its rounded parts
DIGITS = 4  # that must agree in a sum under any other label, to rule out chance
HITS_PER_MISS = 3  # under a label that recurs: a few subtotals may be zero, or mistyped
MOST_MISSES = 50  # after which a label is plainly an answer, and its rows are not worth the time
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
    size, named = len(frame), dict[int, re.Match]()
    start = 0 if size <= HAND_MADE_ROWS else size - TAIL_ROWS
    for label in labels:
        codes, cells = pd.factorize(frame[label].iloc[start:])
        matches = map(re.compile(_ANY, re.IGNORECASE).fullmatch, map(str, cells.tolist()))
        told = {code: match for code, match in enumerate(matches) if match}
        for i in np.flatnonzero(np.isin(codes, list(told))).tolist():
            named[start + i] = told[codes[i]]
    found, tried = np.zeros(size, bool), {i: told.lastgroup for i, told in named.items()}
    if named:
        found[_proved(named, values)] = True
    elif size > 3 and frame.iloc[-1].count() > 1:  # a total in any language, but no bare number
        last = values.iloc[-1].dropna()
        sums = (np.isclose(values[n].iloc[:-1].sum(), last[n], 1e-9, 0) for n in last.index)
        if last.any() and all(sums):
            tried[size - 1], found[-1] = "sum", _digits(last) >= DIGITS
    notes = [
        f"Row {frame.index[i]} is kept, since arithmetic does not prove it the {tried[i]} of the "
        "others; `rows=` leaves it out."
        for i in (0, size - 1)
        if tried.get(i) in ("sum", "mean") and not found[i]
    ]
    frame, said = _drop(frame, found, "of totals or statistics (`rows=` keeps them)")
    return frame, said + notes


def _proved(named: dict[int, re.Match], values: pd.DataFrame) -> list[int]:
    """Which of these rows are what their labels say, by more than chance.

    Small whole numbers often agree. So only a subtotal may stand among the data, and a label that
    recurs, as the answer "All" does, must add up nearly every time.
    """
    rows = values.drop(index=values.index[list(named)]).dropna(how="all").index
    outer = {i for i in named if len(rows) > 1 and not rows[0] < values.index[i] < rows[-1]}
    marks = sorted(i for i in named if i in outer or named[i]["sum"])
    misses = Counter(named[i][0] for i in named.keys() - marks)
    data, hits = values.drop(index=values.index[marks]), []
    for before, i, after in zip([-1, *marks], marks, [*marks[1:], len(values)], strict=False):
        word, statistic, parts = named[i][0], str(named[i].lastgroup), [data] if i in outer else []
        if statistic == "sum" and len(values) > 2:  # a subtotal stands below or above its parts
            parts += [values.iloc[before + 1 : i], values.iloc[i + 1 : after]]
        agreements = (_agrees(values.iloc[i], part, statistic) for part in parts if len(part))
        if misses[word] < MOST_MISSES and any(agreements):
            hits.append(i)
        else:
            misses[word] += 1
    counts = Counter(named[i][0] for i in hits)
    hits = [i for i in hits if counts[named[i][0]] >= HITS_PER_MISS * misses[named[i][0]]]
    if len(hits) == 1 and named[hits[0]].lastgroup not in ("sum", "mean"):  # Max may be a pupil
        return hits if _digits(values.iloc[hits[0]]) >= DIGITS - 1 else []
    return hits


def _digits(row: pd.Series) -> int:
    return sum(len(re.sub(r"^[-0.]*|\.", "", f"{x:.12g}")) for x in row.dropna())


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
