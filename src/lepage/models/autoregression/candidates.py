"""The structures that are worth a fit, given what the series shows and the user has settled."""

import math

import numpy as np
import pandas as pd

from lepage.data.seasons import apparent_periods, seasonal_periods
from lepage.inference.remarks import rank_correlation
from lepage.models.autoregression.history import History
from lepage.models.autoregression.options import Options
from lepage.models.autoregression.structure import Structure
from lepage.numerics.types import Floats

MAX_ORDER, MAX_SEASONAL_ORDER = 10, 3  # that are tried by default
ROWS_PER_LAG = 15  # with fewer, the likelihood's spikes decide the order
PERSISTENT = 0.5  # rank autocorrelation below which differencing is not tried
FAINT = 0.08  # rank autocorrelation of the changes, a season apart, below which none is tried
FEWEST_ROWS = 10  # after the first season
WALK, SMOOTHED = Structure((), (1,)), Structure((), (1,), (1,))  # the latter is a local level


def _autocorrelation(values: Floats, lag: int) -> float:
    known = ~np.isnan(values[lag:] + values[:-lag])
    if known.sum() < FEWEST_ROWS:
        return 0.0
    return rank_correlation(values[lag:][known], values[:-lag][known])


def periods_of(times: pd.Index) -> tuple[int, ...]:
    """The calendar's periods; or the steps in a year, for times such as 1949.083."""
    if times.dtype.kind == "f" and len(times) > 1 and times[0] >= 1000 and times[-1] > times[0]:
        period = (len(times) - 1) / (times[-1] - times[0])
        return (round(period),) if 1.9 < period < 370 else ()
    return seasonal_periods(times)


def _periods(history: History, options: Options) -> list[int]:
    if options.season is not None:
        return [options.season] if options.season else []
    changes, count = np.diff(history.series.to_numpy()), history.series.count()
    least = max(FAINT, 1 / math.sqrt(count))
    return [
        period
        for period in periods_of(history.series.index)
        or apparent_periods(history.series.to_numpy())
        if 2 * period <= count and _autocorrelation(changes, period) > least
    ]


def candidates(history: History, options: Options) -> list[Structure]:
    """Each with its seasonal lags alone; the richest comes last."""
    found, periods = [], _periods(history, options)
    persistent = options.ordinary or _autocorrelation(history.series.to_numpy(), 1) > PERSISTENT
    if not options.season:
        found += [Structure(), WALK, SMOOTHED] if persistent else [Structure()]
    for s in periods:
        found += [Structure((s, s + 1)), Structure((), (s,), (s,)), Structure((), (s,), (1, s))]
        found += [Structure((periods[0],), (1, s), (1, s))] if s != periods[0] else []
        found += [Structure((), (1, s), (1, s))]
    found = [*dict.fromkeys(_as_given(one, options) for one in found)]
    enough = max(FEWEST_ROWS, 0.4 * history.series.count())
    return [one for one in found if _rows(history, one) >= enough] or found[:1]


def _rows(history: History, structure: Structure) -> int:
    return len(history.design(structure).y) if structure.reach < len(history.series) else 0


def _as_given(structure: Structure, options: Options) -> Structure:
    lags, differences, averages, _ = structure
    if options.ordinary:
        differences = (1,) * options.ordinary + tuple(lag for lag in differences if lag > 1)
    if options.differences is not None:
        differences = options.differences
    if options.season in differences:  # which leaves its lags nothing to do
        lags = ()
    averages = averages if options.averages is None else options.averages
    return Structure(lags, differences, averages, bool(options.log))


def ladder(history: History, options: Options, structure: Structure) -> list[Structure]:
    """The structure at each order from 0, or at the user's."""

    def at(lags: range | tuple[int, ...]) -> Structure:
        return structure._replace(lags=tuple(sorted({*lags, *structure.lags})))

    if options.lags is not None:
        return [at(options.lags)]
    if options.averages is None and structure.averages == (1,):  # a lag would cancel that term
        return [structure]
    count, top = history.series.count(), options.max_order
    if top is None:
        seasonal = max(structure.reach, *structure.averages, 0) > 2
        top = min(MAX_SEASONAL_ORDER if seasonal else MAX_ORDER, count // ROWS_PER_LAG)
        # Each missing value costs a row for every lag.
        while top and _rows(history, at(range(1, top + 1))) < max(
            count / 2, ROWS_PER_LAG * (top - 1)
        ):
            top -= 1
    return [at(range(1, order + 1)) for order in range(top + 1)]
