"""A user's series, as the filter takes it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, numbers
from lepage.data.dates import in_time_order, is_timed, next_dates
from lepage.data.observations import check_same_rows
from lepage.models.statespace.regressors import Regressors, find_changing, find_harmonics, read_exog
from lepage.numerics.checks import as_floats, check_range
from lepage.numerics.types import Bools, Floats

FARTHEST = 1e13  # typical changes from the median: a float there cannot hold such a change well
TIME_UNITS = {
    name: pd.Timedelta(1, name)
    for name in ("day", "hour", "minute", "second", "millisecond", "microsecond")
}


@dataclass(frozen=True, eq=False)
class Observations:
    """A row for each time and a column for each series, with the ``gaps`` before the rows.

    ``values`` are those of ``frame``, less ``columns @ coefficients``: a season and regressors.
    """

    frame: pd.DataFrame
    values: Floats
    gaps: Floats
    continuous: bool
    labelled: bool  # the user gave pandas, and gets pandas back
    notes: tuple[str, ...]
    columns: Floats
    time_unit: str = "day"
    regressors: Regressors = field(default_factory=Regressors)
    coefficients: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def seen(self) -> Bools:
        """The times at which something was observed."""
        return np.asarray(~np.isnan(self.values).all(axis=1))

    @property
    def exog(self) -> Floats:
        return self.columns[:, : len(self.regressors.names)]

    @property
    def dated(self) -> bool:
        return self.frame.index.dtype.kind in "mM"

    def less(self, coefficients: Floats) -> "Observations":
        """With the season and the regressors taken out by these coefficients."""
        known = (self.columns @ (coefficients - self.coefficients))[:, None]
        return replace(self, values=self.values - known, coefficients=coefficients)

    def effects(self) -> dict[str, Floats]:
        """What has been taken out, by name."""
        count, parts = len(self.regressors.names), self.columns * self.coefficients
        named = {"regression": parts[:, :count], "season": parts[:, count:]}
        return {name: part.sum(axis=1) for name, part in named.items() if part.any()}

    def later_columns(self, exog: Any, count: int) -> Floats:
        """``columns`` for the next steps."""
        waves = self.regressors.waves(len(self.gaps), count)
        return np.hstack([self.regressors.read(exog, count), waves])

    @property
    def n(self) -> int:
        return int(self.seen.sum())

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
        gap = self.usual_gap * (TIME_UNITS[self.time_unit] if self.dated else 1)
        return pd.Index(index[-1] + gap * pd.RangeIndex(1, steps + 1), name=index.name)


def read_gaps(times: Any, count: int, unit: str) -> tuple[pd.Index, Floats]:
    """Numbers or dates as an index, and the gap before each; dates count in ``unit``."""
    index = pd.Index(times) if np.ndim(times) == 1 else None
    if index is None or len(index) != count:
        raise ValueError(
            f"times must be {count:,} numbers or dates, not of shape {np.shape(times)}"
        )
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.dtype.kind == "O":
        index = pd.DatetimeIndex(index)
    elapsed = (index - index[0]) / TIME_UNITS[unit] if index.dtype.kind in "mM" else index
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


def read_observations(
    y: Any, times: Any, series: int, continuous: bool, time_unit: str | None = "day"
) -> Observations:
    """Check ``y``. A pandas index of times orders the rows, and serves as ``times`` if needed.

    Without a ``time_unit``, dates count in the longest that is not far above their usual gap.
    """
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
        times = np.arange(len(values)) if times is None else times
        index, gaps = read_gaps(times, len(values), time_unit or "day")
        if time_unit is None and index.dtype.kind in "mM" and gaps.any():
            usual = TIME_UNITS["day"] * np.median(gaps[gaps > 0])
            suiting = (name for name, unit in TIME_UNITS.items() if unit < 2 * usual)
            time_unit = next(suiting, "microsecond")
            index, gaps = read_gaps(times, len(values), time_unit)
    names = [f"y{k}" for k in range(series)] if series > 1 else ["y"]
    if labelled and getattr(y, "name", "") is not None:
        names = list(pd.DataFrame(y).columns)
    frame = pd.DataFrame(values, index, names)
    given = frame, values, gaps, continuous, labelled, tuple(notes), np.empty((len(values), 0))
    return Observations(*given, time_unit or "day")


def find_fill_values(data: Observations, values: Floats) -> tuple[Bools, tuple[str, ...]]:
    """The values so far from the series that they can only be codes, as 9.97e36 is; and a note."""
    y, far = data.frame.to_numpy()[data.seen, 0], np.zeros(values.shape, bool)
    if (changes := np.abs(np.diff(y))).any():
        far = np.abs(values - np.median(y)) > FARTHEST * np.median(changes[changes > 0])
    if not far.any():
        return far, ()
    count, first = counted(far.sum(), "value"), values[far][0]
    return far, (f"Taken as missing: {count} too far out to be measured, such as {first:g}.",)


def without_fill_values(data: Observations) -> Observations:
    """With NaN for those among its own values."""
    far, notes = find_fill_values(data, data.values)
    if not notes:
        return data
    frame = data.frame.mask(far)
    return replace(data, frame=frame, values=frame.to_numpy(copy=True), notes=data.notes + notes)


def with_regressors(data: Observations, y: Any, times: Any, exog: Any, season: Any) -> Observations:
    """Add the columns of a season and of ``exog``, which has a row for each row of ``y``."""
    frame, values, notes = pd.DataFrame(index=range(len(data.gaps))), data.values, data.notes
    if exog is not None:
        frame = read_exog(exog)
        check_same_rows(
            y=y, exog=frame if isinstance(exog, pd.Series | pd.DataFrame) else frame.values
        )
        if data.labelled and times is None:  # the rows go where those of y went
            frame = in_time_order(frame.set_axis(y.index), fill=not data.continuous)[0]
        unusable = frame.isna().any(axis=1).to_numpy()
        if lost := int((unusable & data.seen).sum()):
            notes += (f"A regressor is missing in {counted(lost, 'row')}, left out of the fit.",)
        values = np.where(unusable[:, None], np.nan, values)
        if np.isnan(values).all():
            raise ValueError("no row has both y and all its regressors")
    if data.continuous and season not in (None, "auto"):
        raise ValueError("a season needs regular steps, so the Langevin model has none")
    harmonics = () if data.continuous else find_harmonics(season, values[:, 0], data.frame.index)
    regressors = Regressors(
        tuple(frame.columns),
        harmonics,
        find_changing(harmonics, values[:, 0]) if season == "auto" else (),
    ).seen_at(~np.isnan(values[:, 0]))
    columns = np.hstack([np.nan_to_num(frame.to_numpy(float)), regressors.waves(0, len(values))])
    added: dict[str, Any] = {"regressors": regressors, "coefficients": np.zeros(columns.shape[1])}
    return replace(data, values=values, notes=notes, columns=columns, **added)
