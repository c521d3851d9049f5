"""A series with its regressors, and the regression of each value on earlier ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, listing, show_time
from lepage.data.dates import in_time_order, next_dates
from lepage.data.design import Design, check_size, complete_rows, read_regressors
from lepage.data.observations import as_series
from lepage.data.sequel import in_same_zone
from lepage.models.autoregression.structure import Structure
from lepage.numerics.types import Floats

PLACE = "place"  # in ``Design.extra``: where each row stands in the series
SPARE_DATES = 10  # of the calendar that are looked up beyond twice the steps, for holidays


def _dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def _has_labels(exog: Any, labels: pd.Index) -> bool:
    labelled = isinstance(exog, pd.Series | pd.DataFrame) and exog.index.is_unique
    return bool(labelled and labels.isin(exog.index).all())


@dataclass(frozen=True, eq=False)
class History:
    """A series in time order, from its first value to its last.

    ``exog`` has a row for each of those times, and then any later rows that the data had.
    """

    series: pd.Series
    exog: pd.DataFrame
    notes: tuple[str, ...]

    @classmethod
    def read(cls, y: Any, exog: Any) -> "History":
        series = as_series(y, "y")
        columns: dict[Any, Floats] = {} if exog is None else read_regressors(y, exog, "exog")
        # The regressors' names are strings, so none can collide with 0.
        table, notes = in_time_order(pd.DataFrame({0: series.array} | columns, series.index))
        known = np.flatnonzero(table[0].notna())
        if not len(known):
            raise ValueError(f"{series.name!r} has no values")
        first, end = known[0], known[-1] + 1
        if first:
            notes.append(f"Left out {counted(first, 'row')} before the first value.")
        if after := len(table) - end:
            notes.append(f"The last value is followed by {counted(after, 'row')} without one.")
        return cls(
            table[0].iloc[first:end].rename(series.name), table.iloc[first:, 1:], tuple(notes)
        )

    def take(self, rows: slice) -> "History":
        """A stretch of the series."""
        return History(self.series.iloc[rows], self.exog.iloc[: len(self.series)].iloc[rows], ())

    def continued(self, later: Any, exog: Any) -> tuple["History", pd.Series]:
        """With ``later`` values at its end; and their places in it, by their labels.

        Dates show any gap between the two. Other values follow the last at once. Regressors are
        matched by their dates, or by other labels if they have all of ``later``'s.
        """
        labelled, later = isinstance(later, pd.Series | pd.DataFrame), as_series(later, "later")
        labels = later.index
        if later.index.dtype.kind == "O":  # dates as text
            later = in_time_order(later, fill=False)[0]
        later = later.set_axis(in_same_zone(later.index, self.series.index))
        if (dated := self._dated_regressors(exog)) is not None and _dated(later.index):
            exog = dated.reindex(later.index)
        elif labelled and _has_labels(exog, labels):
            exog = exog.loc[labels]
        own = self.exog.iloc[: len(self.series)].assign(**{PLACE: np.nan})
        given = self.regressors(exog, len(later), gaps=True)
        table = pd.DataFrame(given, later.index, self.exog.columns)
        table = pd.concat([own, table.assign(**{PLACE: np.arange(len(later))})])
        table.insert(0, 0, np.r_[self.series, later])
        if _dated(own.index) and _dated(later.index) and len(later):
            if (first := in_time_order(later, fill=False)[0].index[0]) <= own.index[-1]:
                raise ValueError(
                    f"`later` must follow the series, which ends at {show_time(own.index[-1])}; "
                    f"it starts at {show_time(first)}"
                )
            table = in_time_order(table)[0]
        elif len(later):
            ahead = next_dates(own.index, len(later))
            runs_on = ahead.dtype == own.index.dtype and ahead[0] > own.index[-1]
            table.index = own.index.append(ahead) if runs_on else pd.RangeIndex(len(table))
        rows = table.pop(PLACE).to_numpy()
        places = np.full(len(later), -1)
        places[rows[rows >= 0].astype(int)] = np.flatnonzero(rows >= 0)
        whole = History(table.pop(0).rename(self.series.name), table, self.notes)
        return whole, pd.Series(places, later.index)

    def _dated_regressors(self, exog: Any) -> Any:
        """Those given, or else the data's own, in time order; None if they or y lack dates."""
        times, exog = self.series.index, self.exog if exog is None and self.exog.size else exog
        if not (_dated(times) and isinstance(exog, pd.Series | pd.DataFrame)):
            return None
        exog = in_time_order(exog, fill=False)[0]
        if isinstance(exog.index, pd.PeriodIndex) and isinstance(times, pd.DatetimeIndex):
            return exog.to_timestamp()
        if isinstance(exog.index, pd.DatetimeIndex) and isinstance(times, pd.PeriodIndex):
            return exog.to_period(times.freq)
        return exog if _dated(exog.index) else None

    def future(self, exog: Any, steps: int, whole: "History", since: int) -> Floats:
        """The regressors of the steps after ``whole``, which is ``since`` values longer."""
        if (dated := self._dated_regressors(exog)) is None:
            return self.regressors(exog, since + steps)[since:]
        return whole.regressors(dated, steps)

    def _after(self, exog: Any, steps: int) -> Any:
        """Dated regressors from the next step on. A skipped date gets NaN, unless a holiday."""
        times = self.series.index
        ahead = next_dates(times, 2 * steps + SPARE_DATES)
        if not _dated(ahead):
            return exog[exog.index > times[-1]]
        known = ahead[ahead.isin(exog.index)]
        times = in_time_order(pd.Series(0.0, times.append(known)))[0].index
        return exog.reindex(times[times > self.series.index[-1]])

    def regressors(self, exog: Any, steps: int, gaps: bool = False) -> Floats:
        """Those of the next steps (step, regressor): the given ones, or else the data's own.

        With ``gaps``, an incomplete row is NaN and no error, and dates have been matched already.
        """
        if not self.exog.shape[1]:
            if exog is not None:
                raise ValueError("this fit has no regressors, so it takes no `exog=`")
            return np.empty((steps, 0))
        if not gaps and (dated := self._dated_regressors(exog)) is not None:
            exog = self._after(dated, steps)
        elif exog is None:
            exog = self.exog.iloc[len(self.series) :]
        values, own = self._read(exog), self.exog.iloc[: len(self.series)]
        if _has_labels(exog, own.index):  # the fit's own table may run on past the series' end
            rows = exog.index.get_indexer(own.index)
            same = np.isclose(values[rows], own.to_numpy(float)) | np.isnan(values[rows])
            values = values[rows[-1] + 1 :] if same.all() and rows[-1] + 1 < len(values) else values
        complete = ~np.isnan(values).any(axis=1)
        if (known := int(np.argmin(np.append(complete | gaps, False)))) < steps:
            raise ValueError(
                f"a forecast of {counted(steps, 'step')} needs the values of {listing(self.exog)} "
                f"at those times, and has them for {known:,}: give `exog=`, or end the data with "
                "rows that have the regressors but no value"
            )
        return values[:steps]

    def _read(self, exog: Any) -> Floats:
        # A design on the regressors alone reads new rows as the fit's would, by name or by place.
        reader = complete_rows(pd.Series(dtype=float), {name: np.empty(0) for name in self.exog})
        _, complete, columns, _ = reader.read(exog)
        values = np.full((len(complete), self.exog.shape[1]), np.nan)
        values[complete] = columns[1:].T
        return values

    def design(self, structure: Structure) -> Design:
        """The rows that have a value, every lag and every regressor.

        What differencing takes from a value is the row's offset, so the response is still the
        value as it was recorded, or its logarithm.
        """
        if len(self.series) <= structure.reach:
            raise ValueError(
                f"the series is too short: it has {counted(len(self.series), 'value')}, and "
                f"looking back {counted(structure.reach, 'step')} leaves none to fit"
            )
        check_size(len(self.series), len(structure.lags) + self.exog.shape[1])
        y, first = structure.transformed(self.series), structure.reach
        changes = structure.differenced(y)
        columns = {f"lag{lag}": changes[first - lag : len(y) - lag] for lag in structure.lags}
        if twice := [name for name in self.exog if name in columns]:
            raise ValueError(f"exog has a column with a lag's name, {listing(twice)}; rename it")
        for name, x in self.exog.items():
            columns[name] = structure.differenced(x.to_numpy())[first : len(y)]
        name = f"log({self.series.name})" if structure.log else self.series.name
        response = pd.Series(y[first:], self.series.index[first:], name=name)
        extra = {PLACE: np.arange(first, len(y), dtype=float)}
        if structure.differences:
            extra["offset"] = structure.carried(y)[first:]
        design = complete_rows(response, columns, extra=extra)
        title = f"Autoregression of {design.response}, {structure}"
        return replace(design, title=title, offset=design.extra.pop("offset", None))
