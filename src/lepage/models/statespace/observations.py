"""A user's series, as the filter takes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import numbers
from lepage.data.dates import DAY, in_time_order, is_timed, next_dates
from lepage.numerics.checks import as_floats, check_range
from lepage.numerics.types import Floats


@dataclass(frozen=True, eq=False)
class Observations:
    """A row for each time and a column for each series, with the ``gaps`` before the rows."""

    frame: pd.DataFrame
    values: Floats
    gaps: Floats
    continuous: bool
    labelled: bool  # the user gave pandas, and gets pandas back
    notes: tuple[str, ...]

    @property
    def n(self) -> int:
        """The number of times at which something was observed."""
        return int((~np.isnan(self.values)).any(axis=1).sum())

    @property
    def span(self) -> float:
        """The range of the values."""
        return float(np.nanmax(self.values) - np.nanmin(self.values))

    @property
    def usual_gap(self) -> float:
        gaps = self.gaps[self.gaps > 0]
        return float(np.median(gaps)) if len(gaps) else 1.0

    def like_input(self, values: Floats, columns: Any, name: str) -> Any:
        """An array (time, column) in the input's form, and flat if it has one column."""
        if not self.labelled:
            return values[:, 0] if values.shape[1] == 1 else values
        table = pd.DataFrame(values, self.frame.index, columns)
        return table.iloc[:, 0].rename(name) if values.shape[1] == 1 else table

    def future(self, steps: int) -> pd.Index:
        """The times of a forecast."""
        index = self.frame.index
        if not self.continuous:
            return next_dates(index, steps)
        gap = self.usual_gap * (DAY if isinstance(index, pd.DatetimeIndex) else 1)
        return pd.Index(index[-1] + gap * pd.RangeIndex(1, steps + 1), name=index.name)


def read_gaps(times: Any, count: int) -> tuple[pd.Index, Floats]:
    """Numbers or dates as an index, and the gap before each; dates count in days."""
    index = pd.Index(times) if np.ndim(times) == 1 else None
    if index is None or len(index) != count:
        raise ValueError(
            f"times must be {count:,} numbers or dates, not of shape {np.shape(times)}"
        )
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.dtype.kind == "O":
        index = pd.DatetimeIndex(index)
    elapsed = (index - index[0]) / DAY if index.dtype.kind in "mM" else index
    gaps = np.diff(check_range("times", elapsed), prepend=elapsed[0])
    if (gaps < 0).any():
        raise ValueError(f"times must be in order, but {index[np.argmax(gaps < 0)]} comes too late")
    return index, gaps


def read_values(y: Any, series: int) -> Floats:
    """An array (time, series) in which NaN, None and masked entries are missing."""
    if isinstance(y, pd.Series | pd.DataFrame):
        y = np.transpose([numbers(column) for _, column in pd.DataFrame(y).items()])
    values = as_floats("y", y)
    if np.ma.isMaskedArray(y):
        values = np.where(np.ma.getmaskarray(y), np.nan, values)
    shape = values.shape
    values = np.array(values[:, None] if values.ndim == 1 else values, order="C")
    if values.ndim != 2 or values.shape[1] != series:
        raise ValueError(
            f"y must have a row for each time and {series} series, as the model's observation "
            f"matrix has rows, not the shape {shape}"
        )
    if np.isinf(values).any():
        position = np.isinf(values).any(axis=1).argmax()
        raise ValueError(f"y is infinite at position {position}; a missing value is NaN")
    return values


def read_observations(y: Any, times: Any, series: int, continuous: bool) -> Observations:
    """Check ``y``. A pandas index of times orders the rows, and serves as ``times`` if needed."""
    if times is not None and not continuous:
        raise ValueError(
            "times needs the Langevin model: any other takes one step a row, with NaN for a "
            "missing value"
        )
    labelled = isinstance(y, pd.Series | pd.DataFrame)
    notes: list[str] = []
    if labelled and times is None:
        y, notes = in_time_order(y, fill=not continuous)
        times = y.index if is_timed(y.index) or y.index.dtype.kind in "iufm" else None
    values = read_values(y, series)
    if np.isnan(values).all():
        raise ValueError("y is too short: it holds no observation")
    index, gaps = y.index if labelled else None, np.minimum(np.arange(float(len(values))), 1)
    if continuous:
        index, gaps = read_gaps(np.arange(len(values)) if times is None else times, len(values))
    names = [f"y{k}" for k in range(series)] if series > 1 else ["y"]
    if labelled and getattr(y, "name", "") is not None:
        names = list(pd.DataFrame(y).columns)
    frame = pd.DataFrame(values, index, names)
    return Observations(frame, values, gaps, continuous, labelled, tuple(notes))
