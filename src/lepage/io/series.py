"""One series from a table: which column, in what order, and as prices or returns."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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
    wrong_cell,
)
from lepage.data.date_formats import date_readings, holds_dates
from lepage.data.dates import (
    TIME_NAMES,
    fill_gaps,
    find_calendar,
    is_timed,
    read_times,
    sort_by_time,
)

# The column to take from a price history, best first.
PRICES = ("adj close", "adj. close", "adjusted close", "adjclose", "close", "close/last", "price")
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
# A random walk of n steps has a lag-one correlation of about 1 − 5/n, and seldom below 1 − 20/n.
WALK_REACH = 20
WALK_CORRELATION = 0.8


@dataclass(frozen=True)
class TakenSeries:
    """Floats (NaN where missing) by date, other columns in the same rows, and what to tell."""

    values: pd.Series
    others: pd.DataFrame
    facts: dict[str, Any]
    notes: list[str]


def take_series(
    data: Any,
    column: Hashable | None = None,
    *,
    date: Hashable | None = None,
    date_order: str | None = None,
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
        ``"none"`` keeps the rows as they are.
    date_order
        How to read 03/04/05: ``"dmy"``, ``"mdy"`` or ``"ymd"``.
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
    if is_timed(frame.index) and date is None:
        frame = frame.reset_index(names=frame.index.name or "date")
    kept = [find_column(frame, name) for name in others]
    named = None if column is None else find_column(frame, column)
    if date is None:
        time = _time_columns(frame, kept if named is None else [named, *kept])
    else:
        time = [] if date == "none" else [find_column(frame, date)]
    name = _value_column(frame, [*time, *kept]) if named is None else named
    table = pd.DataFrame({key: numbers(frame[key]) for key in (name, *kept)}, frame.index)
    if returns and (table[name] <= 0).any():
        fault = "is not a positive price, which `returns=True` needs"
        raise wrong_cell(frame[name], table[name] <= 0, fault)
    notes = _missing(table[name])
    if time and (returns or spacing != "none"):
        times, reading = read_times(_joined(frame[time]), date_order)
        table, sorting = sort_by_time(table.set_axis(times))
        notes += reading + sorting
        calendar = find_calendar(table.index) if returns and table[name].hasnans else None
        if calendar is not None and calendar.trading:  # a holiday's row may be blank or absent
            table = table.dropna(subset=[name])
            notes.append("Days without a price are left out: a return runs from price to price.")
        if spacing != "irregular":
            table, gaps = fill_gaps(table)
            notes += gaps
    elif spacing != "none":
        table.index = pd.RangeIndex(1, len(table) + 1, name="step")
    facts: dict[str, Any] = {"column": name}
    if returns:
        table[name] = 100 * np.log(table[name]).diff()
        table = table.iloc[1:]
        facts["values"] = "returns, 100·diff(log)"
    elif walk_hint and _looks_like_walk(table[name].dropna().to_numpy()):
        notes.insert(
            0,
            f"Column {name!r} looks like a random walk, as prices do: each value lies close to "
            "the one before. For its returns, add `returns=True`.",
        )
    values = table[name].rename(f"{name} returns" if returns else name)
    return TakenSeries(values, table[kept], facts, notes)


def with_dates(frame: pd.DataFrame, date_order: str | None) -> pd.DataFrame:
    """The frame with its dates parsed, if they leave no doubt: once for all of its series."""
    times = _time_columns(frame, [])
    if len(times) == 1 and frame[times[0]].dtype.kind == "O":
        with suppress(ValueError):  # a wrong date is reported by the series that has it
            dates, *other_readings = date_readings(frame[times[0]], date_order).values()
            return frame if other_readings else frame.assign(**{str(times[0]): dates})
    return frame


def _missing(values: pd.Series) -> list[str]:
    blank = values.isna().to_numpy()
    if blank.all():
        raise ValueError(f"column {values.name!r} has no values")
    if not blank.any():
        return []
    first = row_name(values.index, int(blank.argmax()))
    return [f"Column {values.name!r} is missing in {counted(blank.sum(), 'row')}, from {first}."]


def series_columns(frame: pd.DataFrame, taken: Sequence[Hashable] = ()) -> list[Hashable]:
    """The columns of numbers that are neither times nor row counters."""
    numeric = [
        name
        for name, column in frame.items()
        if name not in taken
        and holds_numbers(column)
        and column.count()
        and not holds_dates(column)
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
    dates = [name for name in free.values() if holds_dates(frame[name])]
    if dates:
        clocks = [name for name in free.values() if _holds_clock_times(frame[name])]
        return dates[:1] + (clocks[:1] if frame[dates[0]].dtype.kind == "O" else [])
    numeric = {key: name for key, name in free.items() if holds_numbers(frame[name])}
    for part in ("month", "quarter"):
        if "year" in numeric and part in free and _months(frame[free[part]]).count():
            day = [numeric["day"]] if "day" in numeric else []
            return [numeric["year"], free[part], *day]
    named = [name for key, name in free.items() if key in TIME_NAMES]
    if len(named) == 1 and named[0] not in numeric.values():
        # Dates that cannot be read must be refused: their order is unknown.
        return named if "dat" in fold(named[0]) else []
    candidates = named or list(numeric.values())[:1]
    if len(candidates) != 1 or len(numeric) + len(taken) < 2:
        return []
    column = pd.to_numeric(frame[candidates[0]], errors="coerce").dropna()
    in_order = column.is_monotonic_increasing or column.is_monotonic_decreasing
    if not named:  # without a hint in the name, only 202401 and its like are times
        hinted = re.search("date|epoch|time|unix", fold(candidates[0]))
        possible = in_order and len(column) > 2 and (hinted or column.between(1e5, 1e8).all())
        return candidates if possible and read_times(column)[0].dtype.kind == "M" else []
    # A column called "time" may be what was measured.
    return named if len(column) and (in_order or fold(named[0]) not in ("t", "time")) else []


def _holds_clock_times(column: pd.Series) -> bool:
    cells = sample(column) if column.dtype.kind == "O" else []
    return bool(cells) and all(re.fullmatch(r"\d\d?:\d\d[\d:.]*( ?[AP]M)?", c) for c in cells)


def _months(column: pd.Series) -> pd.Series:
    """Months from their numbers or English names; for a column of quarters, the first of each."""
    if fold(column.name) == "quarter":
        return 3 * column.astype(str).str.extract(r"^[Qq]?([1-4])(?:\.0)?$")[0].astype(float) - 2
    if holds_numbers(column):
        return pd.to_numeric(column, errors="coerce")
    by_name = {name: float(number) for number, name in enumerate(MONTHS.split(), 1)}
    return column.astype(str).str[:3].str.lower().map(by_name)


def _joined(parts: pd.DataFrame) -> pd.Series:
    """The columns of ``_time_columns`` as one."""
    first, *rest = (column for _, column in parts.items())
    if not rest:
        return first
    if holds_dates(first):
        return (first + " " + rest[0]).rename(first.name)
    month, day = _months(rest[0]), numbers(rest[1]) if rest[1:] else 1
    if (unread := month.isna() & rest[0].notna()).any():
        fault = f"is not a {fold(rest[0].name)}; write its number, or give `date='none'`"
        raise wrong_cell(rest[0], unread, fault)
    digits = numbers(first) * 10_000 + month * 100 + day
    text = digits.map("{:.0f}".format, na_action="ignore")
    return text.astype(object).str.replace(r"(\d\d)(\d\d)$", r"-\1-\2", regex=True).rename("date")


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


def _looks_like_walk(values: np.ndarray) -> bool:
    """Whether neighbours are as alike as in a random walk, by ranks, which outliers leave be."""
    if len(values) < WALK_REACH or values.min() == values.max():
        return False
    ranks = pd.Series(values[:100_000]).rank().to_numpy()
    steps = np.diff(ranks)
    if steps.min() >= 0 or steps.max() <= 0:  # a sorted sample
        return False
    correlation = 1 - np.mean(steps**2) / (2 * ranks.var())
    return bool(correlation > max(WALK_CORRELATION, min(1 - WALK_REACH / len(ranks), 0.97)))
