"""Values that continue a fitted series."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import show_time
from lepage.data.dates import fill_gaps, is_timed, read_times
from lepage.data.observations import as_series
from lepage.data.sequel import in_same_zone
from lepage.models.statespace.observations import Observations, read_gaps, read_values
from lepage.models.statespace.system import System
from lepage.numerics.types import Floats

Case = tuple[System, Observations]
"""A model, and the series less its season and regressors, under one draw of the parameters."""


def read_later(data: Observations, new: Any, name: str, times: Any) -> tuple[pd.Series, Floats]:
    """The values under their times, and the gap before each."""
    labelled = isinstance(new, pd.Series | pd.DataFrame)
    later = as_series([new] if np.ndim(new) == 0 else new, name)
    y = read_values(later, 1)[:, 0]
    index, gaps = _times(data, later.index if labelled else None, times, len(y), name)
    return pd.Series(y, index), gaps


def continued(case: Case, later: pd.Series, gaps: Floats, columns: Floats) -> Case:
    """With these further rows, whose season and regressors are ``columns``."""
    system, data = case
    y, own = later.to_numpy()[:, None], data.frame
    return system.extended(columns[:, : len(data.regressors.names)]), replace(
        data,
        frame=pd.DataFrame(np.vstack([own, y]), own.index.append(later.index), own.columns),
        values=np.vstack([data.values, y - (columns @ data.coefficients)[:, None]]),
        gaps=np.append(data.gaps, gaps),
        columns=np.vstack([data.columns, columns]),
    )


def _times(
    data: Observations, index: pd.Index | None, times: Any, count: int, name: str
) -> tuple[pd.Index, Floats]:
    """Of the new values, and their gaps. Dates that do not continue the series are refused."""
    own = data.frame.index
    if index is not None and is_timed(index) and is_timed(own):
        index = in_same_zone(read_times(index.to_series())[0], own)
    elif not data.continuous:
        index = None
    if data.continuous:
        if (times := index if times is None else times) is None:
            raise ValueError("the Langevin model needs the `times=` of the new values")
        times = own[-1:].append(read_gaps(times, count, data.time_unit)[0])
        return times[1:].rename(own.name), read_gaps(times, count + 1, data.time_unit)[1][1:]
    if times is not None:
        raise ValueError("times needs the Langevin model: any other takes one step a row")
    if index is not None and count:
        whole = own.append(index)
        if not (whole.is_monotonic_increasing and whole.is_unique) or len(
            fill_gaps(pd.Series(0, whole))[0]
        ) > len(whole):
            raise ValueError(
                f"{name} must continue the series, which ends at {show_time(own[-1])}, with a row "
                "for each time in order; a missing value is NaN"
            )
    return (data.future(count) if index is None else index).rename(own.name), np.ones(count)
