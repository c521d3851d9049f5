"""The table that a mixture is fitted to, and new points in the same columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import (
    as_frame,
    counted,
    find_column,
    holds_numbers,
    listing,
    numbers,
)
from lepage.numerics.checks import as_floats
from lepage.numerics.types import Bools, Floats

TIED = 0.1  # the share of rows with one value in a column that earns a note


def _has_names(data: Any) -> bool:
    return hasattr(data, "columns") or isinstance(data, dict)


def _array(data: Any) -> Floats:
    array = as_floats("X", data)
    return np.where(data.mask, np.nan, array) if np.ma.is_masked(data) else array


def _column(column: pd.Series) -> Floats:
    if column.dtype.kind != "b" and not holds_numbers(column):
        raise ValueError(f"column {column.name!r} does not hold numbers; leave it out")
    return numbers(column)


@dataclass(frozen=True, eq=False)
class Data:
    """Values (row, column), finite or NaN, and their names. The model sees the ``used`` columns."""

    values: Floats
    index: pd.Index
    names: pd.Index
    named: bool  # the names are the user's
    flat: bool  # one column, given as a vector
    used: Bools

    @classmethod
    def read(cls, data: Any, keep_constant: bool) -> "Data":
        """From a frame, a mapping of columns, a matrix or a vector."""
        named = _has_names(data)
        if named or isinstance(data, pd.Series):
            frame, flat = as_frame(data), not named
        else:
            array = _array(data)
            if array.ndim not in (1, 2):
                raise ValueError(f"X must be a vector or a matrix, not of shape {array.shape}")
            frame, flat = pd.DataFrame(array).add_prefix("x"), array.ndim == 1
        if frame.empty:
            raise ValueError(f"X is empty: it has {frame.shape[0]} rows, {frame.shape[1]} columns")
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()].unique()
            raise ValueError(f"several columns are called {listing(repeated)}")
        values = np.column_stack([_column(column) for _, column in frame.items()])
        if np.isnan(values).all():
            raise ValueError("every cell is a missing value")
        used = (np.fmin.reduce(values) < np.fmax.reduce(values)) | keep_constant
        if not used.any():
            cause = "there is only one point" if len(values) == 1 else "every column is constant"
            raise ValueError(
                f"{cause}, so the data have no spread from which to set the clusters' scale; "
                "give more distinct points, or base=NormalInverseWishart(...)"
            )
        return cls(values, frame.index, frame.columns, named, flat, used)

    @property
    def points(self) -> Floats:
        """The values in the used columns."""
        return self.values if self.used.all() else self.values[:, self.used]

    def new_points(self, data: Any) -> tuple[Floats, tuple[int, ...]]:
        """New points in the used columns, and the shape of a result with one value for each."""
        d = len(self.names)
        if _has_names(data):
            data = as_frame(data)
            if self.named:
                data = data[[find_column(data, name) for name in self.names]]
            data = np.array([_column(column) for _, column in data.items()]).T
        array = _array(data)
        if d == 1 and array.ndim < 2:
            array = array[..., None]
        if array.shape[-1:] != (d,):
            raise ValueError(
                f"X has shape {array.shape}, but the mixture was fitted to {counted(d, 'column')}"
            )
        return array.reshape(-1, d)[:, self.used], array.shape[:-1]

    def notes(self, copies: int) -> list[str]:
        """What a summary should say of the table, in which so many rows were taken as copies."""
        notes = []
        if not self.used.all():
            notes.append(
                "Constant or empty columns are left out of the clusters and the density: "
                f"{listing(self.names[~self.used])}."
            )
        if copies:
            notes.append(
                f"Exact copies of other rows count once in the fit, and share their labels: "
                f"{counted(copies, 'row')}."
            )
        if (gaps := np.isnan(self.points)).any():
            where = listing(self.names[self.used][gaps.any(axis=0)])
            notes.append(
                f"Clustered from their other cells: {counted(gaps.any(axis=1).sum(), 'row')} "
                f"with missing values in {where}."
            )
        if blank := gaps.all(axis=1).sum():
            notes.append(
                f"Labelled by the clusters' sizes alone: {counted(blank, 'row')} with no value."
            )
        ties = np.array(
            [np.unique(c, return_counts=True, equal_nan=False)[1].max() for c in self.points.T]
        )
        if (tied := ties > max(TIED * len(self.values), 5)).any():
            notes.append(
                f"Many rows share a value in {listing(self.names[self.used][tied])}. The model is "
                "for continuous measurements, and may make a cluster of such rows."
            )
        return notes
