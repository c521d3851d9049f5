"""The times of a series: their order, repeats and gaps, and the times that come next."""

import re
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from lepage.data.calendars import DAY as DAY
from lepage.data.calendars import find_calendar, times_after
from lepage.data.columns import counted, fold, holds_numbers, numbers, show_time, wrong_cell
from lepage.data.date_formats import (
    DATE_ORDERS,
    NO_DATES,
    date_readings,
    holds_dates,
    looks_timed,
    spell_digits,
)
from lepage.numerics.checks import check_choice

Data = TypeVar("Data", pd.Series, pd.DataFrame)

TIME_NAMES = frozenset(
    {"date", "datetime", "day", "month", "period", "t", "time", "timestamp", "week", "year"}
    | {"année", "año", "datum", "fecha", "jahr", "observation_date", "yyyymm", "yyyymmdd"}
)
HOLIDAY = 2  # weekdays off that need no remark
# Dates written as numbers, by their length: 1871.01 is a month too.
_STYLES = {7: "%Y.%m"} | {size + 2: "%Y%m%d%H%M%S"[:size] for size in (4, 6, 8, 10, 12)}
FEWEST = 5  # numbers, below which they may be dates in order by chance
MONTH = 31  # days; more numbers than this are seldom all dates unless they are meant to be
SERIAL_DAYS = 10_000, 80_000  # a spreadsheet's 1927–2119
# In a heading. "data" is a date in Portuguese and Italian, but also an English word.
DATE_WORD = r"(?<![a-z])date|(?<!man)(?<!candi)date$|datum|fecha"
DATE_HINT = rf"{DATE_WORD}|(?<![a-z])data"
DUPLICATES = ("first", "last", "mean")


def read_times(column: pd.Series, date_order: str | None = None) -> tuple[pd.Index, list[str]]:
    """A column of dates or numbers as an index, with a note if the dates needed a decision.

    Where 03/04/05 can be read several ways and only one gives a regular series, that one is
    taken. Otherwise ``date_order`` must say which.
    """
    if date_order is not None:
        check_choice("date_order", date_order, DATE_ORDERS)
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.Index(column), []
    if holds_numbers(column) and not looks_timed(column):
        times = _numeric_times(column)
        dated = times.dtype.kind == "M"
        settled = dated and np.nanmax(numbers(column)) >= SERIAL_DAYS[1]
        readings = {} if settled else digit_readings(column, date_order)
        if not readings or (dated and not _outdo(readings, times)):
            return _checked(times, column), []
    else:
        readings = date_readings(column, date_order)
    notes = []
    if len(readings) > 1:
        ranks = {order: _regularity(dates) for order, dates in readings.items()}
        best = [order for order in ranks if ranks[order] == max(ranks.values())]
        if len(best) > 1 or not ranks[best[0]]:
            first, second, *_ = readings.values()
            choices = " or ".join(f"`date_order={order!r}`" for order in readings)
            fault = f"can be read as {' or '.join(DATE_ORDERS[o] for o in readings)}"
            differs = (first != second) & first.notna()
            raise wrong_cell(column, differs, f"is ambiguous: it {fault}; give {choices}")
        readings = {best[0]: readings[best[0]]}
        notes.append(
            f"The dates are ambiguous. They are read as {DATE_ORDERS[best[0]]}, which alone makes "
            "them a regular series; `date_order=` overrides that."
        )
    return next(iter(readings.values())).rename(column.name), notes


def _regularity(dates: pd.DatetimeIndex) -> int:
    """0 for dates in no order, 1 for dates in order, 2 if they also keep a calendar."""
    dates = dates.dropna()
    if not (dates.is_monotonic_increasing or dates.is_monotonic_decreasing):
        return 0
    calendar = find_calendar(dates.unique().sort_values())
    return 1 + (calendar is not None and not calendar.gaps().any())


def _numeric_times(column: pd.Series) -> pd.Index:
    """Years and other plain numbers stay; 20240131, 202401, serial days and Unix times do not."""
    values = pd.Series(numbers(column), name=column.name)
    known = values.dropna()
    low, high, whole = known.min(), known.max(), (known % 1 == 0).all()
    spell = ("{:.0f}" if whole else "{:.2f}").format
    if re.match("1[7-9]|2[01]", spell(low)) and (style := _STYLES.get(len(spell(low)))):
        text = values.map(spell).where(values.round(2) == values)
        if (dates := pd.to_datetime(text, format=style, errors="coerce")).count() == len(known):
            return pd.DatetimeIndex(dates)
    if _is_dated(column) and low > SERIAL_DAYS[0] and high < SERIAL_DAYS[1]:
        return pd.DatetimeIndex(pd.to_datetime(values, unit="D", origin="1899-12-30")).round("s")
    for unit, ticks in {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}.items():
        if 3e8 * ticks < low and high < 4e9 * ticks:  # 1979–2096
            return pd.DatetimeIndex(pd.to_datetime(values, unit=unit)).round("us")
    return pd.Index(values.astype(np.int64) if whole and not values.hasnans else values)


def _is_dated(column: pd.Series) -> bool:
    return bool(re.search(rf"{DATE_WORD}|(?<![a-z])dat|date[^s]|time.?stamp", fold(column.name)))


def digit_readings(column: pd.Series, date_order: str | None = None) -> dict[str, pd.DatetimeIndex]:
    """As ``date_readings``, for numbers such as 31012024 or 310124; empty if they are no dates.

    Codes and amounts are often dates by chance, so the heading or the order must bear them out. An
    order that they also have as numbers shows little.
    """
    values = pd.to_numeric(column, errors="coerce").astype(float)
    known = values.dropna()
    if known.diff().nunique() < 2 or (text := spell_digits(values)) is None:  # a counter
        return {}
    try:
        readings = date_readings(text, date_order)
    except ValueError:
        return {}
    rises, falls = known.is_monotonic_increasing, known.is_monotonic_decreasing
    ordered = any(map(_regularity, readings.values()))
    regular = any(_regularity(dates.sort_values()) == 2 for dates in readings.values())
    if date_order or re.search(DATE_WORD, fold(column.name)):
        dates = ordered or regular or not (rises or falls) or known.max() >= 1e6  # 202452 is a week
    elif known.max() >= 1e6:  # codes such as 1012001 vary at their end, and dates at their start
        days = (known // 10_000).nunique()
        dates = days >= FEWEST or (days > 2 and (ordered or regular))
    else:
        telling = not falls or regular or known.nunique() > MONTH
        dates = known.nunique() >= FEWEST and ordered and not rises and telling
    return readings if dates else {}


def _outdo(readings: dict[str, pd.DatetimeIndex], times: pd.Index) -> bool:
    """Whether 10124, 10224, ... make a better series with the year last than as serial days."""
    ranks = (_regularity(dates) for order, dates in readings.items() if order != "ymd")
    return times.nunique() >= FEWEST and max(ranks, default=0) > _regularity(times)


def _checked(times: pd.Index, column: pd.Series) -> pd.Index:
    """The times, unless they are dates that were not read, and whose order would mislead."""
    if times.dtype.kind != "M" and _is_dated(column) and not _regularity(times):
        fractions = (times.dropna() % 1 != 0).any()
        if times.min() > 9999 or (times.max() < 32 and fractions):  # 31132024, 31.01
            raise wrong_cell(column, times.notna(), "is not a date that can be read", [NO_DATES])
    return times


def is_timed(index: pd.Index) -> bool:
    """Whether an index holds times: dates, or numbers under a name such as ``year``."""
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return True
    if index.dtype.kind in "iuf":
        return fold(index.name) in TIME_NAMES
    return index.nlevels == 1 and holds_dates(index.to_series())


def in_time_order(data: Data, fill: bool = True) -> tuple[Data, list[str]]:
    """A series or frame, oldest row first, with notes on what that took.

    Repeated times are an error unless the rows are copies. With ``fill``, a gap in a regular
    calendar gets rows of NaN, so that no lag spans it; weekends and market holidays are no gaps.
    Data whose index holds no times come back as they are.
    """
    if not is_timed(data.index):
        if data.index.nlevels == 1 and looks_timed(data.index.to_series()):
            raise ValueError(
                f"the index looks like times, but {data.index[0]!r} cannot be read; give it as "
                "dates, or pass the values as an array, oldest first"
            )
        return data, []
    times, reading = read_times(data.index.to_series())
    data, sorting = sort_by_time(data.set_axis(times.rename(data.index.name)))
    data, gaps = fill_gaps(data) if fill else (data, [])
    return data, reading + sorting + gaps


def sort_by_time(data: Data, duplicates: str | None = None) -> tuple[Data, list[str]]:
    """The rows in the order of their index, each time once. ``duplicates`` says by which row."""
    notes: list[str] = []
    if data.index.hasnans:
        notes.append(f"Left out {counted(data.index.isna().sum(), 'row')} without a date.")
        data = data[data.index.notna()]
    if not data.index.is_monotonic_increasing:
        was = "ran newest first" if data.index.is_monotonic_decreasing else "were out of order"
        notes.append(f"The rows {was}; they have been put in date order.")
        data = data.sort_index(kind="stable")
    if not (repeated := data.index.duplicated()).any():
        return data, notes
    if duplicates is not None:
        data = data.groupby(level=0).agg(check_choice("duplicates", duplicates, DUPLICATES))
        left = f"{counted(repeated.sum(), 'row')} fewer"
        return data, [*notes, f"Rows of the same time are replaced by the {duplicates} ({left})."]
    copies = pd.DataFrame(data).rename_axis(None).reset_index().duplicated().to_numpy()
    if len(times := data.index[repeated & ~copies]):
        raise ValueError(
            f"{counted(times.nunique(), 'duplicate date')} with differing values, the first "
            f"{show_time(times[0])}; take the series with `duplicates='first'`, 'last' or 'mean', "
            "or fit each series apart with `by=`"
        )
    return data[~copies], [*notes, f"Left out {counted(copies.sum(), 'duplicate row')} (copies)."]


def fill_gaps(data: Data) -> tuple[Data, list[str]]:
    """Rows in time order, with a row of NaN for each time that their calendar misses."""
    times = data.index
    calendar = find_calendar(times)
    if calendar is None:
        if len(times) < 3:
            return data, []
        return data, [
            f"The times are unevenly spaced ({_longest(times, times[1:] - times[:-1])}); each row "
            "is taken as one step after the last."
        ]
    missing, notes = calendar.gaps(), []
    closed = np.diff(calendar.places) - 1 - missing
    if closed.max() > HOLIDAY:
        notes.append(
            f"Gaps of up to {counted(closed.max(), 'weekday')} ({_longest(times, closed)}) are "
            "taken as market holidays: lags and returns span them."
        )
    if missing.any():
        added = [
            times_after(times[i : i + 1], calendar.step, missing[i]) for i in missing.nonzero()[0]
        ]
        data = data.reindex(times.append(added).sort_values().rename(times.name))
        notes.append(
            f"The times have {counted(len(added), 'gap')}, of {counted(missing.sum(), 'step')} in "
            f"all ({_longest(times, missing)}). They count as missing values, so that no lag or "
            "return spans them."
        )
    return data, notes


def _longest(times: pd.Index, gaps: Any) -> str:
    i = np.argmax(gaps)
    return f"the longest gap is from {show_time(times[i])} to {show_time(times[i + 1])}"


def next_dates(index: pd.Index, steps: int) -> pd.Index:
    """The ``steps`` times after those of ``index``, or steps 1, 2, ... if it keeps no calendar."""
    if isinstance(index, pd.DatetimeIndex) and index.freq is not None and index.freq.n > 0:
        return times_after(index[-1:], index.freq, steps).rename(index.name)
    timed = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or index.dtype.kind in "iuf"
    calendar = find_calendar(index) if timed and index.is_monotonic_increasing else None
    if calendar is None:
        return pd.RangeIndex(1, steps + 1, name="step")
    return times_after(index[-1:], calendar.step, steps).rename(index.name)
