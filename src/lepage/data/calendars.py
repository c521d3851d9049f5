"""The calendar that a series' times keep: what most of its weeks or months show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lepage.numerics.types import Ints

CLOSURE = 6  # weekdays that a market may stay shut, as over the Chinese New Year
MAX_FILL = 10  # rows of the calendar for each row of data, beyond which the times are irregular
CYCLES = 3  # weeks or months that show a pattern of days
DAY = pd.Timedelta(1, "D")


@dataclass(frozen=True)
class Calendar:
    """Regular times: the place of each of a series' times, counted in ``step`` from its first."""

    step: Any  # a pandas offset, a number, or a list of the days of each month
    places: Ints
    trading: bool = False  # some days of the week, less holidays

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
    days = local.to_numpy().astype("datetime64[D]")
    steps = np.diff(days).astype(np.int64)
    if steps.min() == 0:
        return _regular(times.asi8 - times.asi8[0], pd.Timedelta(1, times.unit))
    months = days.astype("datetime64[M]").astype(np.int64)
    # Each month may be dated by its first or last trading day.
    if steps.min() >= 25 and (found := _regular(months, 1)):
        ends = (local.day.min() >= 26 and local.day.nunique() > 1) or local.is_month_end.all()
        step = pd.offsets.MonthEnd(found.step) if ends else pd.DateOffset(months=found.step)
        return Calendar(step, found.places)
    paydays, turn = np.unique(np.where(local.is_month_end, 31, local.day), return_inverse=True)
    if 1 < len(paydays) <= min(3, len(days) / CYCLES) and (
        found := _regular(months * len(paydays) + turn, 1)
    ):
        return Calendar(paydays.tolist(), found.places)
    weeks = np.bincount(local.day_of_week, minlength=7)
    week = (
        2 * weeks > weeks.max() if weeks.max() >= CYCLES else np.arange(7) < 5 + 2 * weeks[5:].any()
    )
    mask = "".join(map(str, week.astype(int)))
    usual = np.quantile(steps, 0.25, method="lower")
    if 1 < week.sum() < 7 and (usual == 1 or (usual < 5 and weeks.max() >= CYCLES)):
        # A session on a day that is usually off is a step like any other.
        places = np.cumsum([0, *np.maximum(np.busday_count(days[:-1], days[1:], mask), 1)])
        if (found := _regular(places, 1)) and found.step == 1:
            step = pd.offsets.BDay() if mask == "1111100" else pd.offsets.CDay(weekmask=mask)
            return Calendar(step, found.places, trading=True)
    # A weekly series moves by a day or two around holidays.
    return _regular(days.astype(np.int64), pd.DateOffset(days=1), 0.3 if usual % 7 == 0 else 0.05)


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


def times_after(last: pd.Index, step: Any, count: int) -> pd.Index:
    """The ``count`` times after the only one in ``last``."""
    if not isinstance(last, pd.DatetimeIndex):
        return last.repeat(count) + step * np.arange(1, count + 1)
    if isinstance(step, list):
        times = (last[0] + pd.DateOffset(months=i, day=d) for i in range(count + 1) for d in step)
        return pd.DatetimeIndex(
            [time for time in times if time > last[0]][:count], dtype=last.dtype
        )
    start = last[0] + pd.offsets.MonthEnd(0) if isinstance(step, pd.offsets.MonthEnd) else last[0]
    return pd.date_range(start + step, periods=count, freq=step, unit=last.unit)
