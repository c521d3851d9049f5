"""The times of a series: their order, repeats and gaps, and the times that come next."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from lepage.data.columns import counted, fold, holds_numbers, numbers, show_time, wrong_cell
from lepage.data.date_formats import DATE_ORDERS, date_readings, holds_dates
from lepage.numerics.checks import check_choice
from lepage.numerics.types import Ints

Data = TypeVar("Data", pd.Series, pd.DataFrame)

TIME_NAMES = frozenset(
    {"date", "datetime", "day", "month", "period", "t", "time", "timestamp", "week", "year"}
    | {"année", "año", "datum", "fecha", "jahr", "observation_date", "yyyymm", "yyyymmdd"}
)
HOLIDAY = 2  # weekdays off that need no remark
CLOSURE = 6  # weekdays that a market may stay shut, as over the Chinese New Year
MAX_FILL = 10  # rows of the calendar for each row of data, beyond which the times are irregular
MONDAY_TO_FRIDAY = "1111100"
DAY = pd.Timedelta(1, "D")


@dataclass(frozen=True)
class Calendar:
    """Regular times: the place of each of a series' times, counted in ``step`` from its first."""

    step: Any  # a pandas offset, or a number
    places: Ints
    trading: bool = False  # weekdays, less holidays

    def gaps(self) -> Ints:
        """How many steps are missing after each time but the last."""
        missing = np.diff(self.places) - 1
        return np.where(missing <= CLOSURE, 0, missing) if self.trading else missing


def find_calendar(times: pd.Index) -> Calendar | None:
    """The calendar of increasing dates or numbers, or None if they are irregular."""
    if len(times) < 2 or not times.is_unique:
        return None
    if isinstance(times, pd.PeriodIndex):
        return _regular(times.asi8, 1)
    if not isinstance(times, pd.DatetimeIndex):
        return _regular(times.to_numpy(np.float64), times.dtype.type(1).item())
    local = times.tz_localize(None)
    shortest = (local[1:] - local[:-1]).min()
    if shortest < DAY / 2:
        return _regular(times.asi8 - times.asi8[0], pd.Timedelta(1, times.unit))
    days = local.to_numpy().astype("datetime64[D]")
    if shortest >= 25 * DAY:  # months, each perhaps dated by its first or last trading day
        months = _regular(days.astype("datetime64[M]").astype(np.int64), 1)
        if months is not None:
            ends = (local.day.min() >= 26 and local.day.nunique() > 1) or local.is_month_end.all()
            step = pd.offsets.MonthEnd(months.step) if ends else pd.DateOffset(months=months.step)
            return Calendar(step, months.places)
    elif shortest < 2 * DAY and (week := _working_week(local)):
        weekdays = _regular(np.busday_count(days[0], days, week), 1)
        if weekdays is not None:
            usual = week == MONDAY_TO_FRIDAY
            step = (
                pd.offsets.BusinessDay() if usual else pd.offsets.CustomBusinessDay(weekmask=week)
            )
            return Calendar(step, weekdays.places, trading=True)
    # A weekly series moves by a day or two around holidays.
    return _regular(days.astype(np.int64), pd.DateOffset(days=1), slack=0.3)


def _working_week(dates: pd.DatetimeIndex) -> str | None:
    """The days of the week that daily dates keep to, as a NumPy mask, unless they use all."""
    used = np.bincount(dates.day_of_week, minlength=7) > 0
    if not used[5:].any():
        return MONDAY_TO_FRIDAY
    other = 5 <= used.sum() < 7 and len(dates) > 15  # three weeks show that a day is always off
    return "".join(map(str, used.astype(int))) if other else None


def _regular(ticks: Any, unit: Any, slack: float = 0.05) -> Calendar | None:
    """Most steps are equal, and every tick lies within ``slack`` steps of a whole number."""
    steps = np.diff(ticks)
    step = np.quantile(steps, 0.25, method="lower")
    if step <= 0:
        return None
    multiples = np.rint(steps / step).astype(np.int64)
    uneven = np.abs(steps / step - multiples).max() > slack or multiples.min() < 1
    if uneven or np.mean(multiples == 1) < 0.5 or multiples.sum() > MAX_FILL * len(ticks) + 1000:
        return None
    size = step.item() if isinstance(unit, float) else int(step)
    return Calendar(unit * size, np.concatenate([[0], np.cumsum(multiples)]))


def read_times(column: pd.Series, date_order: str | None = None) -> tuple[pd.Index, list[str]]:
    """A column of dates or numbers as an index, with a note if the dates needed a decision.

    Where 03/04/05 can be read several ways and only one gives a regular series, that one is
    taken. Otherwise ``date_order`` must say which.
    """
    if date_order is not None:
        check_choice("date_order", date_order, DATE_ORDERS)
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.Index(column), []
    if not holds_dates(column) and holds_numbers(column):
        return _numeric_times(column), []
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
    if known.empty or (known % 1 != 0).any():
        return pd.Index(values)
    low, high = known.min(), known.max()
    for style, digits in (("%Y%m%d", 1e4), ("%Y%m", 1e2)):
        if 1700 * digits < low and high < 2200 * digits:
            dates = pd.to_datetime(values.map("{:.0f}".format), format=style, errors="coerce")
            if dates.count() == len(known):
                return pd.DatetimeIndex(dates)
    if "dat" in fold(column.name) and low > 10_000 and high < 80_000:  # a spreadsheet's 1927–2119
        return pd.DatetimeIndex(pd.to_datetime(values, unit="D", origin="1899-12-30"))
    for unit, ticks in (("s", 1), ("ms", 1000)):
        if 3e8 * ticks < low and high < 4e9 * ticks:  # 1979–2096
            return pd.DatetimeIndex(pd.to_datetime(values, unit=unit))
    return pd.Index(values if values.hasnans else values.astype(np.int64))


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
        return data, []
    times, notes = read_times(data.index.to_series())
    data, sorting = sort_by_time(data.set_axis(times.rename(data.index.name)))
    data, gaps = fill_gaps(data) if fill else (data, [])
    return data, notes + sorting + gaps


def sort_by_time(data: Data) -> tuple[Data, list[str]]:
    """The rows in the order of their index, each time once."""
    notes = []
    if data.index.hasnans:
        notes.append(f"Left out {counted(data.index.isna().sum(), 'row')} without a date.")
        data = data[data.index.notna()]
    if not data.index.is_monotonic_increasing:
        was = "ran newest first" if data.index.is_monotonic_decreasing else "were out of order"
        notes.append(f"The rows {was}; they have been put in date order.")
        data = data.sort_index(kind="stable")
    if data.index.has_duplicates:
        copies = pd.DataFrame(data).rename_axis(None).reset_index().duplicated().to_numpy()
        data = data[~copies]
        if data.index.has_duplicates:
            repeats = data.index[data.index.duplicated()]
            raise ValueError(
                f"{counted(repeats.nunique(), 'duplicate date')} with differing values, the first "
                f"{show_time(repeats[0])}; keep one row for each, or fit each series apart (`by=`)"
            )
        notes.append(f"Left out {counted(copies.sum(), 'duplicate row')} (same date and values).")
    return data, notes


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
        added = [_after(times[i : i + 1], calendar.step, missing[i]) for i in missing.nonzero()[0]]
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


def _after(last: pd.Index, step: Any, count: int) -> pd.Index:
    """The ``count`` times after the only one in ``last``."""
    if not isinstance(last, pd.DatetimeIndex):
        return last.repeat(count) + step * np.arange(1, count + 1)
    start = last[0] + pd.offsets.MonthEnd(0) if isinstance(step, pd.offsets.MonthEnd) else last[0]
    return pd.date_range(start, periods=count + 1, freq=step, unit=last.unit)[1:]


def next_dates(index: pd.Index, steps: int) -> pd.Index:
    """The ``steps`` times after those of ``index``, or steps 1, 2, ... if it keeps no calendar."""
    if isinstance(index, pd.DatetimeIndex) and index.freq is not None and index.freq.n > 0:
        return _after(index[-1:], index.freq, steps).rename(index.name)
    timed = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or index.dtype.kind in "iuf"
    calendar = find_calendar(index) if timed and index.is_monotonic_increasing else None
    if calendar is None:
        return pd.RangeIndex(1, steps + 1, name="step")
    return _after(index[-1:], calendar.step, steps).rename(index.name)
