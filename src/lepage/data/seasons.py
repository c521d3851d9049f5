"""The seasons that a calendar suggests, or that the values show."""

import math

import numpy as np
import pandas as pd

from lepage.data.calendars import DAY, find_calendar
from lepage.numerics.types import Floats

YEAR = 365.2425 * DAY
MAX_PERIOD = 1440  # steps: a day of minutes. A longer cycle is seldom seen often enough to fit
WHOLE = 0.02  # a year is 52.18 weeks, and a month strays from a twelfth of it by up to 2%
CYCLES = 3  # that a series must span for its values to show a period
PLAIN = 0.25, 3.0  # the autocorrelation that such a period needs: so much, and so many errors
RIVALS = 0.8  # share of the best autocorrelation from which a lag's divisor is the period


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


def apparent_periods(values: Floats) -> tuple[int, ...]:
    """The period, if there is a plain one, at which the changes of a series come round.

    Their ranks must be alike one period apart and two, and unlike somewhere within a period.
    """
    ranks = pd.Series(np.diff(values)).rank()
    ranks, count = (ranks - ranks.mean()).fillna(0.0).to_numpy(), ranks.count()
    lags = np.arange(3, min(len(values) // CYCLES, MAX_PERIOD) + 1)  # one lag can make a zigzag
    if not (len(lags) and ranks.any()):
        return ()
    sums = np.fft.irfft(np.abs(np.fft.rfft(ranks, 2 * len(ranks))) ** 2)
    alike = sums / sums[0]
    error = math.sqrt((1 + 2 * alike[1] ** 2) / count)  # Bartlett's, since neighbours are related
    least = max(PLAIN[0], PLAIN[1] * error)
    peaks = (alike[lags] >= np.maximum(alike[lags - 1], alike[lags + 1])) & (alike[lags] > least)
    peaks &= (alike[2 * lags] > least / 2) & (np.minimum.accumulate(alike)[lags] < 0)
    if not len(lags := lags[peaks]):
        return ()
    best = lags[np.argmax(alike[lags])]
    return (int(lags[(best % lags == 0) & (alike[lags] >= RIVALS * alike[best])][0]),)
