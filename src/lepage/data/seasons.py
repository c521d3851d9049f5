"""The seasons that a calendar suggests."""

import pandas as pd

from lepage.data.calendars import DAY, find_calendar

YEAR = 365.2425 * DAY
MAX_PERIOD = 1440  # steps: a day of minutes. A longer cycle is seldom seen often enough to fit
WHOLE = 0.02  # a year is 52.18 weeks, and a month strays from a twelfth of it by up to 2%


def seasonal_periods(times: pd.Index) -> tuple[int, ...]:
    """The steps in each natural cycle of increasing times, the shortest first.

    Months give (12,), quarters (4,), weeks (52,), days (7, 365), weekdays (5,), hours (24, 168)
    and half-hours (48, 336). Years, plain numbers and irregular times give none.
    """
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if not (isinstance(times, pd.DatetimeIndex) and times.is_monotonic_increasing):
        return ()
    if (calendar := find_calendar(times)) is None:
        return ()
    if calendar.trading:
        return (pd.date_range(times[0], periods=7, freq=calendar.step).day_of_week.nunique(),)
    step = (times[-1] - times[0]) / calendar.places[-1]
    periods = (cycle / step for cycle in (DAY, 7 * DAY, YEAR))
    return tuple(
        round(period)
        for period in periods
        if 2 <= round(period) <= MAX_PERIOD and abs(period / round(period) - 1) < WHOLE
    )
