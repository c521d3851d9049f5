"""Rows among and below the values that are no data: blanks, totals and footnotes."""

import math
import re

import numpy as np
import pandas as pd

from lepage.data.columns import counted, holds_numbers
from lepage.data.date_formats import holds_dates
from lepage.io.header import cell_kind

FOOTER_ROWS = 20
HAND_MADE_ROWS = 200_000  # longer tables come from programs, which write no subtotals
ROUNDING = 1e-3  # by which a labelled total may differ from the sum of its rounded parts
SUM_ROWS = 8  # among fewer rows, the last may equal the sum of the rest by chance
_TOTAL = re.compile(
    r"((grand|sub|column)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|insgesamt|somme|suma"
    r"|合计|合計|итого)( \(.*\))?:?",
    re.IGNORECASE,
)
_SUBTOTAL = r"(Sub[ -]?[Tt]otal|SUB[ -]?TOTAL|Zwischensumme|Sous-total)( .*|:)?"
_PERHAPS_TOTAL = re.compile(r"(?i:\b(totals?|sum|summe|gesamt|ergebnis|overall)\b)|^All\b")
_AVERAGE = re.compile(r"(average|avg|mean|median|mittelwert|moyenne):?", re.IGNORECASE)
# These are labels too (Max, or SD for South Dakota), unless they follow a total or an average.
_STATISTIC = re.compile(
    r"(s\.?d|sem?|std?\.? ?(dev|err(or)?)?|standard (deviation|error)|var(iance)?|(min|max)(imum)?"
    r"|range|count|n)[.:]?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"```|(Sources?|Notes?|Quelle) ?:|\(\d+ rows?.*\)$|\x1a$")


def drop_footer(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop the totals, statistics and footnotes at the end."""
    # Doubtful rows are passed over, and go only if a row above them proves to start the footer.
    end, only_words = len(frame), True
    for i in range(len(frame) - 1, max(len(frame) - FOOTER_ROWS, 1) - 1, -1):
        row, above = frame.iloc[i].dropna(), frame.iloc[:i]
        if row.empty:  # words that an empty row parts from a table of numbers are a footnote
            end = i if only_words and _has_numbers(above) else end
        elif _is_footer(row, above):
            end, only_words = i, True
        elif _STATISTIC.fullmatch(str(row.iloc[0]).strip()) and _has_numbers(above):
            only_words = False
        elif not (all(map(_is_wording, row)) and _has_numbers(above)):
            break
    rows = (frame.iloc[i].dropna() for i in range(end, len(frame)))
    notes = [
        f"Skipped row {row.name}, {str(row.iloc[0])[:50]!r}, below the values."
        for row in rows
        if len(row)
    ]
    return frame.iloc[:end].copy(deep=False) if notes else frame, notes


def _is_wording(cell: object) -> bool:
    return (
        isinstance(cell, str) and any(map(str.isalpha, cell)) and cell_kind(cell.strip()) == "text"
    )


def _has_numbers(frame: pd.DataFrame) -> bool:
    return any(holds_numbers(column) and column.count() for _, column in frame.items())


def _is_footer(row: pd.Series, above: pd.DataFrame) -> bool:
    text, column = row.iloc[0], above[row.index[0]]
    if not isinstance(text, str) or cell_kind(text := text.strip()) == "date":
        return False
    if _FOOTNOTE.match(text) or text.startswith("# "):
        return not str(column.iloc[0]).startswith(text[:2])  # unless the labels are like that
    if _TOTAL.fullmatch(text) or _AVERAGE.fullmatch(text):
        if holds_numbers(column) or holds_dates(column):
            return True
        # A list of words may end in "total", and a column of groups may have one called so.
        return above.shape[1] > 1 and text[0] != text[0].lower() and not (column == text).any()
    lone = len(row) == 1 and above.shape[1] > 1 and row.index[0] == above.columns[0]
    sentence = ":" in text or len(text.split()) > 3
    return lone and any(map(str.isalpha, text)) and (sentence or holds_dates(column))


def drop_interludes(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop comments, subtotals and repeats of the header among the values, and a total on top."""
    if len(frame) > HAND_MADE_ROWS or len(frame) < 2:
        return frame, []
    unwanted = np.zeros(len(frame), bool)
    for j in range(min(frame.shape[1], 2)):
        if frame.iloc[:, j].dtype.kind == "O":
            text = frame.iloc[:, j].astype(str).fillna("")
            unwanted |= text.str.fullmatch(_SUBTOTAL).to_numpy(bool)
            if j == 0 and (comments := text.str.startswith("# ").to_numpy(bool)).any():
                unwanted |= comments & frame.iloc[:, 1:].isna().all(axis=1).to_numpy()
    if frame.shape[1] > 1 and frame.iloc[:, 0].dtype.kind == "O":
        for i in np.flatnonzero(frame.iloc[:, 0].isin(frame.columns[:1])):
            unwanted[i] |= frame.iloc[i].tolist() == list(frame.columns)
    label = frame.iloc[0, 0]
    if isinstance(label, str) and _TOTAL.fullmatch(label):
        unwanted[0] |= _is_footer(frame.iloc[0].dropna(), frame.iloc[1:])
    if not unwanted.any():
        return frame, []
    rows = counted(unwanted.sum(), "row")
    note = f"Skipped {rows} of totals, headings or comments, from row {frame.index[unwanted][0]}."
    return frame[~unwanted].copy(deep=False), [note]


def drop_empty_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop rows without a value. In a single column they are missing values, and stay."""
    if frame.shape[1] < 2 or not (frame.iloc[:, -1].hasnans and frame.iloc[:, 0].hasnans):
        return frame, []
    empty = frame.isna().all(axis=1).to_numpy()
    if not empty.any():
        return frame, []
    note = f"Skipped {counted(empty.sum(), 'empty row')}, from row {frame.index[empty][0]}."
    return frame[~empty], [note]


def drop_group_totals(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop rows such as "East Total" or "All regions" whose numbers add up the rows before."""
    texts = [column for _, column in frame.iloc[:, :2].items() if column.dtype.kind == "O"]
    if len(frame) > HAND_MADE_ROWS or not texts:
        return frame, []
    labels = pd.Series("", frame.index)
    for text in texts:
        found = [cell for cell in text.unique() if _PERHAPS_TOTAL.search(str(cell))]
        labels = labels.mask(text.isin(found), text)
    labelled = (labels != "").to_numpy() & (np.arange(len(frame)) > 1)
    if not labelled.any():
        return frame, []
    values = np.nan_to_num(frame.select_dtypes("number").to_numpy(float), posinf=0, neginf=0)
    stated, so_far = values[labelled], np.cumsum(values * ~labelled[:, None], axis=0)[labelled]
    sums = [so_far, np.diff(so_far, axis=0, prepend=0)]
    agree = np.isclose(sums, stated, rtol=ROUNDING, atol=0).any(axis=0) & (stated != 0)
    # Some columns may hold averages or shares.
    adds_up = agree.any(axis=1) & (2 * agree.sum(axis=1) >= np.count_nonzero(stated, axis=1))
    totals = labels[labelled][adds_up]
    if totals.empty:
        return frame, []
    rows = f"{counted(len(totals), 'row')} of totals, from row {totals.index[0]}"
    if not labels[labelled].is_unique:  # as in men, women, total for each year
        return frame, [f"Kept {rows}: the label {totals.iloc[0]!r} may name a group."]
    return frame.drop(totals.index), [f"Skipped {rows}, {totals.iloc[0]!r}."]


def drop_sum_row(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop a last row whose numbers are the sums of those above, whatever its label."""
    if len(frame) <= SUM_ROWS:
        return frame, []
    evidence = 0
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "if":
            continue
        values = frame[name].to_numpy()
        if not np.isfinite(last := values[-1]):
            continue
        with np.errstate(all="ignore"):
            total = values[:-1].sum()
            total = np.nansum(values[:-1]) if np.isnan(total) else total
        if not math.isclose(total, last, rel_tol=1e-6):
            return frame, []
        # Small whole numbers agree by chance, and so does a value with its one repeat.
        if np.count_nonzero(values) > SUM_ROWS and last not in values[:-1]:
            evidence += 1 if last == round(last) and abs(last) < 1000 else 2
    label = frame.iloc[-1, 0]
    if evidence + bool(pd.isna(label) or _TOTAL.fullmatch(str(label))) < 2:
        return frame, []
    return frame.iloc[:-1], [f"Skipped row {frame.index[-1]}, which holds the columns' sums."]
