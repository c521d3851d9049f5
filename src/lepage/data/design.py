"""The numbers of a regression, and how arrays become them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import as_frame, counted, find_column, numbers
from lepage.data.observations import as_series, check_same_rows
from lepage.numerics.checks import check_memory
from lepage.numerics.types import Bools, Floats

INTERCEPT = "Intercept"
MAX_COEFFICIENTS = 1000

Encoded = tuple[pd.Index, Bools, Floats, Floats]
"""New rows: their labels, which are complete, and both kinds of column for those that are."""


@dataclass(frozen=True)
class Design:
    """The complete rows of a regression. Its arrays are its own: ``Problem`` rescales them."""

    title: str
    response: str
    y: Floats
    names: list[str]  # the intercept, if there is one, comes first
    columns: Floats  # (coefficient, row)
    scale_names: list[str]
    scale_columns: Floats  # what the log of the scale depends on, without an intercept
    index: pd.Index
    dropped: int  # rows with missing values
    encode: Callable[[Any], Encoded]  # picklable
    weights: Floats | None = None  # a row of weight k counts as k rows

    @property
    def size(self) -> float:
        """The number of rows, counted with their weights."""
        return len(self.y) if self.weights is None else float(self.weights.sum())

    def read(self, new: Any) -> Encoded:
        """New rows, in any form that the data may take; a mapping of scalars is one row."""
        if isinstance(new, Mapping) and not any(map(np.ndim, new.values())):
            new = {name: [value] for name, value in new.items()}
        return self.encode(new)

    @property
    def counts(self) -> Floats:
        """The weights, or ones."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def has_intercept(self) -> bool:
        return self.names[:1] == [INTERCEPT]


def complete_rows(
    response: pd.Series, columns: dict[str, Floats], weights: Floats | None = None
) -> Design:
    """The design of a response on an intercept and these columns, without incomplete rows."""
    y = numbers(response)
    complete, matrix = _stack(len(y), columns, ~np.isnan(y))
    name = "y" if response.name is None else str(response.name)
    return Design(
        f"{name} ~ {' + '.join(columns) or 1}",
        name,
        y[complete],
        [INTERCEPT, *columns],
        matrix,
        [],
        matrix[:0],
        response.index if complete.all() else response.index[complete],
        len(y) - matrix.shape[1],
        partial(_encode_matrix, list(columns)),
        None if weights is None else weights[complete],
    )


def from_arrays(y: Any, X: Any) -> Design:
    """The design of y on an intercept and the columns of X, which a frame may name."""
    response = as_series(y, "y")
    if X is None:
        return complete_rows(response, {})
    return complete_rows(response, read_regressors(y, X, "X"))


def as_matrix(X: Any) -> pd.DataFrame:
    """Regressors as a frame; columns without names are x0, x1, ..."""
    if (
        not isinstance(X, np.ndarray | list | tuple | range)
        or getattr(X, "dtype", np.dtype(float)).names
    ):
        frame = as_frame(X.to_frame() if hasattr(X, "to_frame") else X)
    elif np.ndim(X) in (1, 2):
        frame = pd.DataFrame(X if np.ma.isMaskedArray(X) else np.asarray(X), copy=False)
    else:
        raise ValueError(f"X must have one or two dimensions, not shape {np.shape(X)}")
    return frame.rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")


def read_regressors(y: Any, X: Any, argument: str) -> dict[str, Floats]:
    """Each column of X as floats, by name. X has a row for each of y's."""
    frame = as_matrix(X)
    labelled = isinstance(X, pd.Series | pd.DataFrame)
    check_same_rows(y=y, **{argument: frame if labelled else range(len(frame))})
    check_size(len(frame), frame.shape[1])
    return {name: numbers(frame[find_column(frame, name)]) for name in frame.columns}


def check_size(rows: int, coefficients: int, cause: str = "") -> None:
    """Refuse a design past the limits, before it is made."""
    if coefficients > MAX_COEFFICIENTS:
        raise ValueError(
            f"the model has {coefficients:,} coefficients{cause}; the limit is {MAX_COEFFICIENTS:,}"
        )
    check_memory(f"{rows:,} rows by {coefficients:,} coefficients", 8 * rows * (coefficients + 2))


def _stack(size: int, columns: dict[str, Floats], complete: Bools) -> tuple[Bools, Floats]:
    for values in columns.values():
        complete = complete & ~np.isnan(values)
    matrix = np.empty((1 + len(columns), complete.sum()))
    matrix[0] = 1
    for row, values in zip(matrix[1:], columns.values(), strict=True):
        row[:] = values if len(row) == size else values[complete]
    return complete, matrix


def _encode_matrix(names: list[str], new: Any) -> Encoded:
    by_place = isinstance(new, np.ndarray | list | tuple | range | Real)
    if by_place and np.ndim(new) < 2:
        new = np.reshape(new, (1, -1) if len(names) > 1 else (-1, 1))
    frame = as_matrix(new)
    if by_place:
        if frame.shape[1] != len(names):
            raise ValueError(
                f"the fit has {counted(len(names), 'regressor')}, not {frame.shape[1]}"
            )
        frame.columns = names
    columns = {name: numbers(frame[find_column(frame, name)]) for name in names}
    complete, matrix = _stack(len(frame), columns, np.ones(len(frame), bool))
    return frame.index, complete, matrix, matrix[:0]
