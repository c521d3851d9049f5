"""Rows that carry on a series, and may start by repeating it."""

import numpy as np
import pandas as pd

from lepage.data.columns import counted, show_time
from lepage.data.dates import fill_gaps, is_timed

TELLING = 8  # distinct values: a stretch with so many does not recur by chance


def in_same_zone(times: pd.Index, known: pd.Index) -> pd.Index:
    """The same instants, in the time zone of the ``known`` times."""
    if not (isinstance(times, pd.DatetimeIndex) and isinstance(known, pd.DatetimeIndex)):
        return times
    if (times.tz is None) != (known.tz is None):
        having, lacking = ("fit's", "new") if times.tz is None else ("new", "fit's")
        raise ValueError(
            f"the {having} times have a time zone and the {lacking} ones have none; give both one"
        )
    return times if known.tz is None else times.tz_convert(known.tz)


def rows_after(known: pd.Series, rows: pd.DataFrame, fill: bool) -> tuple[pd.DataFrame, list[str]]:
    """The rows after the series' end, with notes. Their first column has the values.

    Times tell which those are, and with ``fill`` any that are skipped get NaN. Without times, they
    are the rows after a copy of the series' last values, or all if there is none.
    """
    own = known.index
    if isinstance(own, pd.PeriodIndex) and isinstance(rows.index, pd.DatetimeIndex):
        rows = rows.to_period(own.freq)
    timed = is_timed(own) and is_timed(rows.index)
    if timed := timed and (own.dtype.kind in "iuf") == (rows.index.dtype.kind in "iuf"):
        rows = rows.set_axis(in_same_zone(rows.index, own))
        seen = int(np.sum(rows.index <= own[-1]))
    else:
        seen = _end_of_copy(known.to_numpy(), rows.iloc[:, 0].to_numpy())
    end = show_time(own[-1])
    if seen == len(rows):
        raise ValueError(f"the file has no value after {end}, where the fit ends")
    rows, notes = rows.iloc[seen:], []
    if seen:
        notes.append(f"The fit has seen the {counted(seen, 'row')} to {end}.")
    if timed and fill:
        times = fill_gaps(pd.Series(0, own.append(rows.index)))[0].index
        if skipped := len(times := times[times > own[-1]]) - len(rows):
            notes.append(f"Missing since the fit's end: {counted(skipped, 'step')}.")
            rows = rows.reindex(times.rename(rows.index.name))
    return rows, notes


def _end_of_copy(known: np.ndarray, values: np.ndarray) -> int:
    """How many values there are up to the end of the first copy of the last known ones."""
    ends, distinct = np.arange(1, len(values) + 1), set()
    for back, value in enumerate(known[::-1], 1):
        ends = ends[ends >= back]
        ends = ends[np.isclose(values[ends - back], value, rtol=1e-12, atol=0, equal_nan=True)]
        distinct.add(str(value))  # as text, NaN equals itself
        if len(distinct) == TELLING or not len(ends):
            break
    return int(ends[0]) if len(ends) else 0
