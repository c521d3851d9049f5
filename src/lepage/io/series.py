"""One series from a table: which column, in what order, and as prices or returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lepage.models.columns import (
    as_frame,
    counted,
    find_column,
    fold,
    holds_numbers,
    listing,
    numbers,
    wrong_cell,
)
from lepage.models.date_formats import holds_dates
from lepage.models.dates import TIME_NAMES, fill_gaps, find_calendar, read_times, sort_by_time

# The column to take from a price history, best first.
PRICES = ("adj close", "adj. close", "adjusted close", "adjclose", "close", "close/last", "price")
# A random walk of n steps has a lag-one correlation of about 1 − 5/n, and seldom below 1 − 20/n.
WALK_REACH = 20
WALK_CORRELATION = 0.8


@dataclass(frozen=True)
class TakenSeries:
    """Floats (NaN where missing) by date, other columns in the same rows, and what to tell."""

    values: pd.Series
    others: pd.DataFrame
    facts: dict[str, object]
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
    date, date_order
        The column of times, by default the first with dates or a name such as ``year``, and
        how to read 03/04/05: ``"dmy"``, ``"mdy"`` or ``"ymd"``.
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
    kept = [find_column(frame, name) for name in others]
    named = None if column is None else find_column(frame, column)
    time = _time_column(frame, [named, *kept]) if date is None else find_column(frame, date)
    name = _value_column(frame, [time, *kept]) if named is None else named
    values = numbers(frame[name])
    if returns and (values <= 0).any():
        raise wrong_cell(frame[name], values <= 0, "is not a positive price, as --returns needs")
    columns = {name: values} | {other: numbers(frame[other]) for other in kept}
    table, notes = pd.DataFrame(columns, frame.index), []
    if blank := np.isnan(values).sum():
        if blank == len(values):
            raise ValueError(f"column {name!r} has no values")
        first = frame.index[np.isnan(values)][0]
        notes.append(f"Column {name!r} is missing in {counted(blank, 'row')}, from row {first}.")
    dated = time is not None and (returns or spacing != "none")
    if dated:
        times, reading = read_times(frame[time], date_order)
        table, sorting = sort_by_time(table.set_axis(times))
        notes += reading + sorting
        if returns and blank:
            table, closed = _skip_closures(table, name)
            notes += closed
        if spacing != "irregular":
            table, gaps = fill_gaps(table)
            notes += gaps
    elif spacing != "none":
        table.index = pd.RangeIndex(1, len(table) + 1, name="step")
    if returns:
        table[name] = 100 * np.log(table[name]).diff()
        table = table.iloc[1:]
    elif walk_hint and _looks_like_walk(table[name].dropna().to_numpy()):
        notes.insert(
            0,
            f"Column {name!r} looks like a random walk, as prices do: each value lies close to "
            "the one before. For its returns, add --returns.",
        )
    facts: dict[str, object] = {"column": name}
    if returns:
        facts["values"] = "returns, 100·diff(log)"
    return TakenSeries(table[name], table[kept], facts, notes)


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
    plain = [n for n in numeric if fold(n) not in TIME_NAMES and not _counts_rows(frame[n])]
    return plain or numeric


def _counts_rows(column: pd.Series) -> bool:
    return column.dtype.kind in "iu" and len(column) > 2 and (column.diff().iloc[1:] == 1).all()


def _time_column(frame: pd.DataFrame, taken: Sequence[Hashable]) -> Hashable | None:
    free = [name for name in frame if name not in taken and frame.shape[1] > 1]
    if (dates := next((name for name in free if holds_dates(frame[name])), None)) is not None:
        return dates
    named = [name for name in free if fold(name) in TIME_NAMES and frame[name].count()]
    # With a year and a month in two columns, neither is the time.
    return named[0] if len(named) == 1 else None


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
    raise ValueError(f"several columns hold numbers; choose with --column among {listing(names)}")


def _skip_closures(table: pd.DataFrame, name: Hashable) -> tuple[pd.DataFrame, list[str]]:
    """A weekday without a price is a holiday, whether its row is blank or absent."""
    calendar = find_calendar(table.index)
    if calendar is None or not calendar.trading:
        return table, ["A return next to a missing price is missing too."]
    note = "Those rows are left out like market holidays: a return runs from price to price."
    return table.dropna(subset=[name]), [note]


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
