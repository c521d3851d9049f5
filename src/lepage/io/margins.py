"""Rows among and below the values that are no data: blanks, totals and footnotes."""

import math
import re

import numpy as np
import pandas as pd

from lepage.models.columns import counted, holds_numbers
from lepage.models.date_formats import holds_dates, looks_like_date

FOOTER_ROWS = 20
HAND_MADE_ROWS = 200_000  # longer tables come from programs, which write no subtotals
SUM_ROWS = 8  # among fewer rows, the last may equal the sum of the rest by chance
_TOTAL = re.compile(
    r"((grand|sub|column)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|insgesamt|somme|suma"
    r"|合计|合計|итого)( \(.*\))?:?",
    re.IGNORECASE,
)
_SUBTOTAL = r"(Sub[ -]?[Tt]otal|SUB[ -]?TOTAL|Zwischensumme|Sous-total)( .*|:)?"
_STATISTIC = re.compile(r"(average|mean|median|mittelwert|moyenne):?", re.IGNORECASE)


def drop_footer(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop the totals and footnotes at the end."""
    end, notes = len(frame), []
    while end > max(len(frame) - FOOTER_ROWS, 1):
        row = frame.iloc[end - 1].dropna()
        if len(row):
            if not _is_footer(row, frame.iloc[: end - 1]):
                break
            notes.append(f"Skipped row {row.name}, {str(row.iloc[0])[:50]!r}, below the values.")
        end -= 1
    return (frame.iloc[:end].copy(deep=False), notes[::-1]) if notes else (frame, [])


def _is_footer(row: pd.Series, above: pd.DataFrame) -> bool:
    text, column = row.iloc[0], above[row.index[0]]
    if not isinstance(text, str) or looks_like_date(text := text.strip()):
        return False
    if text.startswith(("```", "# ")):
        return True
    if _TOTAL.fullmatch(text) or _STATISTIC.fullmatch(text):
        if holds_numbers(column) or holds_dates(column):
            return True
        # A list of words may end in "total", and a column of groups may have one called so.
        return above.shape[1] > 1 and text[0] != text[0].lower() and not (column == text).any()
    lone = len(row) == 1 and above.shape[1] > 1 and row.index[0] == above.columns[0]
    sentence = ":" in text or len(text.split()) > 3
    return lone and any(map(str.isalpha, text)) and (sentence or holds_dates(column))


def drop_interludes(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop comments and subtotals among the values, and a total above them."""
    if len(frame) > HAND_MADE_ROWS or len(frame) < 2:
        return frame, []
    unwanted = np.zeros(len(frame), bool)
    for j in range(min(frame.shape[1], 2)):
        if frame.iloc[:, j].dtype.kind == "O":
            text = frame.iloc[:, j].astype(str).fillna("")
            unwanted |= text.str.fullmatch(_SUBTOTAL).to_numpy(bool)
            if j == 0 and (comments := text.str.startswith("# ").to_numpy(bool)).any():
                unwanted |= comments & frame.iloc[:, 1:].isna().all(axis=1).to_numpy()
    label = frame.iloc[0, 0]
    if isinstance(label, str) and _TOTAL.fullmatch(label):
        unwanted[0] |= _is_footer(frame.iloc[0].dropna(), frame.iloc[1:])
    if not unwanted.any():
        return frame, []
    rows = counted(unwanted.sum(), "row")
    note = f"Skipped {rows} of totals or comments, from row {frame.index[unwanted][0]}."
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
