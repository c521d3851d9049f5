"""The numbers of a regression, and how arrays become them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from lepage.data.columns import as_frame, counted, find_column, fold, numbers
from lepage.data.faults import Faults
from lepage.data.observations import as_series, check_same_rows
from lepage.numerics.checks import check_memory
from lepage.numerics.types import Bools, Floats, Ints

if TYPE_CHECKING:
    from lepage.data.curves import Curve

INTERCEPT = "Intercept"
MAX_COEFFICIENTS = 1000
_BY_PLACE: Any = np.ndarray | list | tuple | range | Real  # regressors that have no names

Encoded = tuple[pd.Index, Bools, Floats, Floats]
"""New rows: their labels, which are complete, and both kinds of column for those that are."""


@dataclass(frozen=True)
class Group:
    """Rows in groups, each of which has its own coefficients of ``columns``."""

    name: str
    levels: list[Any]
    codes: Ints  # each row's place among the levels; −1 for a group that the fit never saw
    names: list[str]
    columns: Floats  # (coefficient, row)
    correlated: bool = True  # not so in (x || g)
    baseline: int | None = None  # of a fixed factor, the level that has no coefficient


@dataclass(frozen=True)
class Rows:
    """New rows: their labels, which are complete, and ``Design``'s numbers for those that are."""

    index: pd.Index
    complete: Bools
    columns: Floats
    scale_columns: Floats
    offset: Floats | None = None
    scale_offset: Floats | None = None
    groups: list[Group] = field(default_factory=list)
    factors: list[Group] = field(default_factory=list)
    curve: "Curve | None" = None


class Encoder(Protocol):
    """Reads new rows, in any form that the data may take, or one row as a mapping or a Series."""

    def __call__(self, new: Any) -> Encoded: ...
    def rows(self, new: Any) -> Rows: ...
    def response(self, new: Any) -> Floats: ...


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
    encode: Encoder  # picklable
    weights: Floats | None = None  # a row of weight k counts as k rows
    notes: tuple[str, ...] = ()
    variables: pd.DataFrame | None = None  # the table's columns that the right-hand sides use
    terms: dict[str, list[int]] = field(default_factory=dict)  # the places of each one's columns
    extra: dict[str, Floats] = field(default_factory=dict)
    offset: Floats | None = None
    scale_offset: Floats | None = None  # of the log of the scale
    groups: list[Group] = field(default_factory=list)
    factors: list[Group] = field(default_factory=list)  # fixed effects too many for dummies
    curve: "Curve | None" = None  # a nonlinear mean, in place of the columns

    @property
    def size(self) -> float:
        """The number of rows, counted with their weights."""
        return len(self.y) if self.weights is None else float(self.weights.sum())

    def read(self, new: Any) -> Encoded:
        """The columns of new rows. A row that cannot be used is incomplete, with a warning."""
        return self.encode(new)

    def rows(self, new: Any) -> Rows:
        """As ``read``, with the offsets, groups and curve too."""
        return self.encode.rows(new)

    def response_of(self, new: Any) -> Floats:
        """The response in each of the new rows, NaN where it is missing."""
        return self.encode.response(new)

    def take(self, rows: Any) -> "Design":
        """A copy of some of the rows."""

        def some(values: Any) -> Any:
            return None if values is None else np.array(values[..., rows], order="C")

        def parts(groups: list[Group]) -> list[Group]:
            return [replace(g, codes=some(g.codes), columns=some(g.columns)) for g in groups]

        by_row = "y", "columns", "scale_columns", "weights", "offset", "scale_offset"
        return replace(
            self,
            index=self.index[rows],
            variables=None if self.variables is None else self.variables.iloc[rows],
            extra={name: some(values) for name, values in self.extra.items()},
            groups=parts(self.groups),
            factors=parts(self.factors),
            curve=self.curve and self.curve.take(rows),
            **{name: some(getattr(self, name)) for name in by_row},
        )

    @property
    def counts(self) -> Floats:
        """The weights, or ones."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def has_intercept(self) -> bool:
        return self.names[:1] == [INTERCEPT]


@dataclass(frozen=True)
class ArrayEncoder:
    """Regressors by name or by place, after an intercept."""

    left: str
    names: list[str]
    constant: int | None = None  # where the fit's own X had a column of ones

    def __call__(self, new: Any) -> Encoded:
        rows = self.rows(new)
        return rows.index, rows.complete, rows.columns, rows.scale_columns

    def rows(self, new: Any) -> Rows:
        frame = self._frame(new)
        faults = Faults(frame.index)
        columns = {name: faults.numbers(frame[find_column(frame, name)]) for name in self.names}
        faults.warn()
        complete, matrix = _stack(len(frame), columns, np.ones(len(frame), bool))
        return Rows(frame.index, complete, matrix, matrix[:0])

    def response(self, new: Any) -> Floats:
        frame = as_matrix(new_frame(new, [self.left]))
        return numbers(frame[find_column(frame, self.left)])

    def _frame(self, new: Any) -> pd.DataFrame:
        count = len(self.names)
        if isinstance(new, pd.Series) and count > 1:
            return as_matrix(new.to_frame().T)
        if isinstance(new, pd.Series | Mapping):
            return as_matrix(new_frame(new, self.names))
        if not isinstance(new, _BY_PLACE):
            return as_matrix(new)
        if np.ndim(new) < 2:
            new = np.reshape(new, (1, -1) if count > 1 else (-1, 1))
        frame = as_matrix(new)
        if self.constant is not None and frame.shape[1] == count + 1:
            frame = frame.drop(columns=frame.columns[self.constant])
        if frame.shape[1] != count:
            raise ValueError(f"the fit has {counted(count, 'regressor')}, not {frame.shape[1]}")
        return frame.set_axis(self.names, axis=1)


def new_frame(new: Any, names: Collection[str]) -> pd.DataFrame:
    """New rows as a frame. A mapping of scalars is one row, as is a Series labelled by names."""
    if isinstance(new, pd.Series) and new.index.dtype.kind == "O":
        wanted = set(map(fold, names))
        if wanted & set(map(fold, new.index)) or not wanted:
            cells = {name: [value] for name, value in new.items()}
            return pd.DataFrame(cells, None if new.name is None else [new.name])
    if isinstance(new, Mapping) and not any(map(np.ndim, new.values())):
        new = {name: [value] for name, value in new.items()}
    return as_frame(new)


def read_extra(extra: Mapping[str, Any], table: Any) -> dict[str, Floats]:
    """Numbers for each row, from a column's name, an array or one number. They may be infinite."""
    found = {}
    for name, given in extra.items():
        if given is None:
            continue
        if isinstance(given, str):
            if not isinstance(table, pd.DataFrame):
                raise ValueError(f"{name} can name a column only with a formula and a table")
            given = table[find_column(table, given)]
        elif isinstance(given, Real):
            given = np.full(len(table), given)
        if np.ndim(given) != 1:
            raise ValueError(f"{name} must be a column's name or have one number for each row")
        check_same_rows(**{"the data": table, name: given})
        column = given if isinstance(given, pd.Series) else pd.Series(given, name=name)
        floats = column.dtype.kind == "f"
        found[name] = np.array(
            column.to_numpy(float, na_value=np.nan) if floats else numbers(column)
        )
    return found


def complete_rows(
    response: pd.Series,
    columns: dict[str, Floats],
    weights: Floats | None = None,
    extra: Mapping[str, Floats] | None = None,
) -> Design:
    """The design of a response on an intercept and these columns, without incomplete rows."""
    y = numbers(response)
    extra = extra or {}
    complete = ~np.isnan(y)
    for values in extra.values():
        complete &= ~np.isnan(values)
    complete, matrix = _stack(len(y), columns, complete)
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
        ArrayEncoder(name, list(columns)),
        None if weights is None else weights[complete],
        terms={term: [place] for place, term in enumerate([INTERCEPT, *columns])},
        extra={key: values[complete] for key, values in extra.items()},
    )


def from_arrays(y: Any, X: Any, extra: Mapping[str, Any] | None = None) -> Design:
    """The design of y on an intercept and the columns of X, which a frame may name.

    A column of ones, such as statsmodels' ``add_constant`` adds, is that intercept.
    """
    response = as_series(y, "y")
    columns = {} if X is None else read_regressors(y, X, "X")
    ones = (i for i, x in enumerate(columns.values()) if len(x) and x[0] == 1 and (x == 1).all())
    notes: tuple[str, ...] = ()
    if (constant := next(ones, None)) is not None:
        name = list(columns)[constant]
        notes = (f"The column of ones, {name!r}, is the {INTERCEPT}.",)
        del columns[name]
    rows = response if isinstance(y, pd.Series | pd.DataFrame) else range(len(response))
    design = complete_rows(response, columns, extra=read_extra(extra or {}, rows))
    if design.dropped:
        columns = dict(zip(columns, design.columns[1:].copy(), strict=True))
    return replace(
        design,
        encode=ArrayEncoder(design.response, list(columns), constant),
        notes=notes,
        variables=pd.DataFrame(columns, design.index, copy=False),
    )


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
