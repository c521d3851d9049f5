"""A series with its regressors, and the regression of each value on earlier ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, listing
from lepage.data.dates import in_time_order
from lepage.data.design import Design, check_size, complete_rows, read_regressors
from lepage.data.observations import as_series
from lepage.numerics.types import Bools, Floats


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

    def design(self, lags: tuple[int, ...]) -> Design:
        """The rows that have a value, all these lags and every regressor."""
        y, order = self.series.to_numpy(), max(lags, default=0)
        if len(y) <= order:
            raise ValueError(
                f"the series is too short: it has {counted(len(y), 'value')}, and order {order:,} "
                "leaves none to fit"
            )
        check_size(len(y), len(lags) + self.exog.shape[1])
        columns = {f"lag{lag}": y[order - lag : len(y) - lag] for lag in lags}
        if twice := [name for name in self.exog if name in columns]:
            raise ValueError(f"exog has a column with a lag's name, {listing(twice)}; rename it")
        columns |= {name: x.to_numpy()[order : len(y)] for name, x in self.exog.items()}
        design = complete_rows(self.series.iloc[order:], columns)
        kind = f"order {order}" if len(lags) == order else f"lags {', '.join(map(str, lags))}"
        return replace(design, title=f"Autoregression of {design.response}, {kind}")


def part_of(design: Design, rows: slice, columns: Any = slice(None)) -> Design:
    """A copy of some rows and columns, which a fit may rescale."""
    return replace(
        design,
        y=design.y[rows].copy(),
        names=np.array(design.names)[columns].tolist(),
        columns=np.array(design.columns[columns, rows], order="C"),
        scale_columns=design.scale_columns[:, rows].copy(),
        index=design.index[rows],
    )


def spread_out(lags: tuple[int, ...], coefficients: Floats) -> Floats:
    """The coefficients of all lags up to the longest, along the last axis."""
    full = np.zeros((*coefficients.shape[:-1], max(lags, default=0)))
    full[..., np.array(lags, int) - 1] = coefficients
    return full


@np.errstate(all="ignore")
def is_stationary(coefficients: Floats) -> Bools:
    """For each row, whether all its partial autocorrelations lie inside (−1, 1).

    They come from the Durbin–Levinson recursion run backwards, which needs no roots.
    """
    stationary = np.ones(len(coefficients), bool)
    while coefficients.shape[1]:
        rest, last = coefficients[:, :-1], coefficients[:, -1:]
        stationary &= np.abs(last[:, 0]) < 1
        coefficients = (rest + last * rest[:, ::-1]) / (1 - last**2)
    return stationary
