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
