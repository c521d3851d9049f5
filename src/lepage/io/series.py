"""One series from a table: which column, in what order, and as prices or returns."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.calendars import find_calendar
from lepage.data.columns import (
    as_frame,
    counted,
    find_column,
    fold,
    holds_numbers,
    listing,
    numbers,
    row_name,
    sample,
    show_time,
    wrong_cell,
)
from lepage.data.date_formats import CLOCK, date_readings, holds_dates, looks_timed, months_run_back
from lepage.data.dates import (
    DATE_HINT,
    DATE_WORD,
    SERIAL_DAYS,
    TIME_NAMES,
    digit_readings,
    fill_gaps,
    is_timed,
    read_times,
    sort_by_time,
)
from lepage.data.oddities import looks_like_walk, unit_changes

# The column to take from a price history, best first.
PRICES = ("adj close", "adj. close", "adjusted close", "adjclose", "close", "close/last", "price")
RETURNS = " returns"  # ends the name of a series that was made from prices
# By language, since a "tag" or "dia" beside English headings is no day.
DATE_PARTS = (
    ("year yr", "month mon mo quarter", "day", "hour"),
    ("jahr", "monat", "tag"),
    ("année", "mois", "jour"),
    ("año ano anno", "mes mês mese", "día dia giorno"),
    ("jaar", "maand", "dag"),
)


@dataclass(frozen=True)
class TakenSeries:
    """Floats (NaN where missing) by date, other columns in the same rows, and what to tell."""

    values: pd.Series
    others: pd.DataFrame
    facts: dict[str, Any]
    notes: list[str]
    since: Any = None  # for returns, the time of the first price


def take_series(
    data: Any,
    column: Hashable | None = None,
    *,
    date: Hashable | None = None,
    date_order: str | None = None,
    duplicates: str | None = None,
    returns: bool = False,
    others: Sequence[Hashable] = (),
    spacing: str = "regular",
    walk_hint: bool = True,
) -> TakenSeries:
    """Take a series from a table.

    Parameters
    ----------
    column
        By default the only column of numbers, or the closing price of a price history.
    date
        The column of times; by default the first with dates or a name such as ``year``.
        ``"none"`` takes the rows as oldest first, and ``"reversed"`` as newest first.
    date_order
        How to read 03/04/05: ``"dmy"``, ``"mdy"`` or ``"ymd"``.
    duplicates
        For a time that occurs twice: the ``"first"`` or ``"last"`` value in the table, or the
        ``"mean"``. By default that is an error.
    returns
        Turn prices into 100·diff(log).
    others
        Columns to keep beside the series.
    spacing
        ``"regular"`` sorts by date and fills gaps with NaN, ``"irregular"`` only sorts, and
        ``"none"`` is for a sample whose order does not matter: dates are read only for returns.
    walk_hint
        Point out a series that looks like a random walk.
    """
    frame = as_frame(data)
    if date is None and (
        is_timed(frame.index) or looks_timed(frame.index.to_flat_index().to_series())
    ):
        frame = frame.reset_index(names=frame.index.name or "date")
    kept = [find_column(frame, name) for name in others]
    named = None if column is None else find_column(frame, column)
    if date is None:
        time = _time_columns(frame, kept if named is None else [named, *kept])
    else:
        time = [] if date in ("none", "reversed") else [find_column(frame, date)]
    name = _value_column(frame, [*time, *kept]) if named is None else named
    table = pd.DataFrame({key: numbers(frame[key]) for key in (name, *kept)}, frame.index)
    if returns and (table[name] <= 0).any():
        fault = "is not a positive price, which `returns=True` needs"
        raise wrong_cell(frame[name], table[name] <= 0, fault, skippable=True)
    if (blank := table[name].isna()).all():
        raise ValueError(f"column {name!r} has no values")
    notes, times = [], frame.index
    if blank.any():
        where = f"{counted(blank.sum(), 'row')}, from {row_name(frame.index, blank.argmax())}"
        notes.append(f"Column {name!r} is missing in {where}.")
    table = table.iloc[::-1] if date == "reversed" else table
    if time and (returns or spacing != "none"):
        times, reading = read_times(_joined(frame[time]), date_order)
        table, sorting = sort_by_time(table.set_axis(times), duplicates)
        notes += reading + sorting
        known = table[name].notna()
        calendar = None if known.all() else find_calendar(table.index[known])
        if calendar is not None and calendar.trading:  # a holiday's row may be blank or absent
            ahead = table.index > table.index[known][-1]  # the rows to forecast
            table = table[known | (ahead & bool(kept))]
            notes.append("Days without a value are left out, as holidays are.")
        if spacing != "irregular":
            table, gaps = fill_gaps(table)
            notes += gaps
    elif spacing != "none":
        table.index = times = pd.RangeIndex(1, len(table) + 1, name="step")
        times = times[::-1] if date == "reversed" else times
    facts: dict[str, Any] = {"column": name}
    since = None
    if returns:
        for at, factor in unit_changes(table[name]).head(3).items():
            row = row_name(frame.index, int(np.argmax(times == at)))
            notes.append(
                f"In {row}{f' ({show_time(at)})' if time else ''} the price changes by a factor "
                f"of about {factor:,.0f}, as if its unit did. `rows=` takes the rows on one side."
            )
        table[name], since = 100 * np.log(table[name]).diff(), table.index[0]
        table = table.iloc[1:]
        facts["values"] = "returns, 100·diff(log)"
    elif walk_hint and looks_like_walk(table[name].dropna().to_numpy()):
        notes.insert(
            0,
            f"Column {name!r} looks like a random walk, as prices do: each value lies close to "
            "the one before. For its returns, add `returns=True`.",
        )
    values = table[name].rename(f"{name}{RETURNS}" if returns else name)
    values.attrs["dated"] = bool(time)  # even where the dates have not been read
    return TakenSeries(values, table[kept], facts, notes, since)


def with_dates(frame: pd.DataFrame, date_order: str | None) -> pd.DataFrame:
    """The frame with its dates parsed, if they leave no doubt: once for all of its series."""
    times = _time_columns(frame, [])
    if len(times) == 1 and frame[times[0]].dtype.kind == "O":
        with suppress(ValueError):  # a wrong date is reported by the series that has it
            dates, *other_readings = date_readings(frame[times[0]], date_order).values()
            return frame if other_readings else frame.assign(**{str(times[0]): dates})
    return frame


def series_columns(frame: pd.DataFrame, taken: Sequence[Hashable] = ()) -> list[Hashable]:
    """The columns of numbers that are neither times nor row counters."""
    numeric = [
        name
        for name, column in frame.items()
        if name not in taken
        and holds_numbers(column)
        and column.count()
        and not looks_timed(column)
    ]
    measured = [name for name in numeric if not _counts_rows(frame, name)]
    return [name for name in measured if fold(name) not in TIME_NAMES] or measured or numeric


def _counts_rows(frame: pd.DataFrame, name: Hashable) -> bool:
    column = frame[name]
    if column.dtype.kind not in "iu" or len(column) <= 2:
        return False
    if name == "column1" and "column2" not in frame:  # the nameless row labels of pandas and R
        return column.is_unique
    return bool((column.diff().iloc[1:] == 1).all())


def _time_columns(frame: pd.DataFrame, taken: Sequence[Hashable]) -> list[Hashable]:
    """The columns that give the time: one, a date and a clock time, or year, month and day."""
    free = {fold(name): name for name in frame if name not in taken and frame.shape[1] > 1}
    timelike = [name for name in free.values() if looks_timed(frame[name])]
    clocks = [name for name in timelike if re.fullmatch(CLOCK, sample(frame[name])[0])]
    # A constant, such as the day of export, is no time unless a clock goes with it.
    varied = [n for n in timelike if clocks or len(frame) == 1 or len(set(sample(frame[n]))) > 1]
    dates = [name for name in varied if name not in clocks]
    if dates:
        readable = (name for name in dates if not dates[1:] or holds_dates(frame[name]))
        return [next(readable, dates[0]), *clocks[:1]]
    for language in DATE_PARTS:
        parts = [next((free[k] for k in keys.split() if k in free), None) for keys in language]
        if None not in parts[:2]:
            return list(takewhile(lambda name: name is not None, parts))
    numeric = [name for name in free.values() if holds_numbers(frame[name])]
    unread = [
        name
        for key, name in free.items()
        if name not in numeric + clocks
        and (re.search(DATE_HINT, key) or months_run_back(frame[name]))
    ]
    for name in clocks:  # without their dates they can only confirm the order
        times = pd.to_datetime(frame[name].dropna(), format="mixed", errors="coerce")
        unread += [] if times.is_monotonic_increasing else [name]
    spare = numeric if len(numeric) + len(taken) > 1 else []  # else they are the series
    return [*(name for name in spare if _tells_time(frame[name])), *unread][:1]


def _tells_time(column: pd.Series) -> bool:
    """Whether numbers are times: by their name, as 20240131 is, or as they count down evenly."""
    name, values = fold(column.name), pd.to_numeric(column, errors="coerce").dropna()
    falls = values.is_monotonic_decreasing and values.nunique() > 2
    in_order = falls or values.is_monotonic_increasing
    if name in TIME_NAMES:  # but a "time" may be what was measured
        return len(values) > 0 and (in_order or name not in ("t", "time") or values.min() > 3e8)
    if digit_readings(column):
        return True
    serial = values.max() < SERIAL_DAYS[1] and not in_order  # as most amounts of five digits are
    hinted = re.search(DATE_WORD if serial else f"{DATE_HINT}|epoch|time|unix", name)
    if not (values.min() >= 1700 and (in_order or hinted) and values.nunique() > 2):
        return False
    times = read_times(values)[0]
    even = (values % 1 == 0).all() and find_calendar(times.unique().sort_values()) is not None
    if times.dtype.kind == "M":  # a population may be as large as a Unix time
        return bool(hinted or falls or not times.second.any())
    return falls and bool(hinted or even)


def _joined(parts: pd.DataFrame) -> pd.Series:
    """The columns of ``_time_columns`` as one."""
    first, *rest = (column for _, column in parts.items())
    for part in rest:
        first, part = (c.convert_dtypes().astype("string").str.strip() for c in (first, part))
        spelt = {
            "quarter": "Q" + part.str[-1],
            "hour": part.str.replace(r"^(\d+)$", r"\1:00", regex=True),
        }
        first = (first + " " + spelt.get(fold(part.name), part)).rename(first.name)
    return first


def _value_column(frame: pd.DataFrame, taken: Sequence[Hashable]) -> Hashable:
    names = series_columns(frame, taken)
    if len(names) == 1:
        return names[0]
    folded = {fold(name).replace("_", " ").rstrip("*"): name for name in names}
    is_history = len(folded.keys() & {"open", "high", "low", "volume", *PRICES}) > 1
    for price in PRICES if is_history else ():
        if price in folded:
            return folded[price]
    if not names:
        raise ValueError(f"no column holds numbers; the columns are {listing(frame.columns)}")
    raise ValueError(f"several columns hold numbers; choose with `column=` among {listing(names)}")
