"""What a fit keeps of its formula, so as to read new rows as it read its own."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import find_column
from lepage.data.curves import Mean
from lepage.data.design import Encoded, Group, Rows, new_frame
from lepage.data.evaluation import Table, evaluate
from lepage.data.expressions import Expression
from lepage.data.faults import Faults
from lepage.data.functions import Categories
from lepage.data.matrices import Layout
from lepage.data.variables import Level, Variable, match_levels, unseen
from lepage.numerics.types import Bools, Floats, Ints


@dataclass(frozen=True)
class Regressor:
    """A factor of the formula: numbers, or categories with these levels."""

    expression: Expression
    levels: list[Level] | None = None


@dataclass(frozen=True)
class GroupTerm:
    """The groups that one or more keys make, and the columns that have an effect in each."""

    name: str
    keys: list[Regressor]
    cells: list[list[int]]  # with several keys, the codes of each group: (key, group)
    layout: Layout
    correlated: bool = True
    baseline: int | None = None

    def group(self, codes: Ints, columns: Floats) -> Group:
        levels: list[Any] = list(self.keys[0].levels or ())
        if self.cells:
            names = [
                np.array(list(map(str, key.levels or ())), object)[cells]
                for key, cells in zip(self.keys, self.cells, strict=True)
            ]
            levels = list(map(":".join, zip(*names, strict=True)))
        own = [name for _, name in self.layout.kept()]
        return Group(self.name, levels, codes, own, columns, self.correlated, self.baseline)

    def codes(self, labels: list[pd.Series]) -> Ints:
        """The groups of new rows, from their values of each key."""
        pairs = zip(labels, self.keys, strict=True)
        codes = [match_levels(values, key.levels or ()) for values, key in pairs]
        if not self.cells:
            return codes[0]
        return pd.MultiIndex.from_arrays(self.cells).get_indexer(pd.MultiIndex.from_arrays(codes))


@dataclass(frozen=True)
class FormulaEncoder:
    """Holds no row of the table, and never changes, so that threads can share it."""

    formula: str
    variables: dict[str, Variable]
    left: Expression
    regressors: dict[str, Regressor]
    centre: Layout
    scale: Layout
    offsets: list[str]
    scale_offsets: list[str]
    groups: list[GroupTerm]
    factors: list[GroupTerm]
    mean: Mean | None
    collective: list[str]  # expressions whose value in a row depends on the whole table

    def __call__(self, new: Any) -> Encoded:
        rows = self.rows(new)
        return rows.index, rows.complete, rows.columns, rows.scale_columns

    def expressions(self) -> list[Expression]:
        """All the code on the right-hand sides."""
        keys = [key for term in self.groups for key in term.keys]
        inputs = self.mean.inputs() if self.mean else []
        return [each.expression for each in [*self.regressors.values(), *keys]] + inputs

    def response(self, new: Any) -> Floats:
        """The left-hand side in every new row."""
        table, faults = self._read(new, [self.left])
        value, missing = evaluate(self.left, table, len(faults.index))
        values = as_numbers(self.left, value, missing, faults)[0]
        faults.warn()
        return np.where(missing | faults.rows, np.nan, values)

    def rows(self, new: Any) -> Rows:
        """The right-hand sides in those new rows that have a value for each."""
        table, faults = self._read(new, self.expressions())
        size = len(faults.index)
        missing = np.zeros(size, bool)

        def value_of(expression: Expression) -> tuple[Any, Bools]:
            value, gaps = evaluate(expression, table, size)
            np.logical_or(missing, gaps, out=missing)
            return value, gaps

        arrays = {
            name: _array(regressor, *value_of(regressor.expression), faults)
            for name, regressor in self.regressors.items()
        }
        codes = [
            term.codes([as_labels(value_of(key.expression)[0]) for key in term.keys])
            for term in self.groups
        ]
        inputs = [
            as_numbers(each, *value_of(each), faults, finite=False)[0]
            for each in (self.mean.inputs() if self.mean else [])
        ]
        layouts = [self.centre, self.scale, *(term.layout for term in self.groups)]
        with np.errstate(all="ignore"):
            built = [layout.build(arrays, size) for layout in layouts]
            for layout, columns in zip(layouts, built, strict=True):
                unknown = layout.unidentified(columns) & ~missing
                faults.add(unknown, lambda _: "the fit never saw this combination of levels")
        faults.warn()
        complete = ~missing & ~faults.rows
        kept = partial(in_rows, complete)
        centre, scale, *effects = (
            kept(a.unaliased(b)) for a, b in zip(layouts, built, strict=True)
        )
        arrays = {name: kept(array) for name, array in arrays.items()}
        ones = np.ones((1, centre.shape[1]))
        return Rows(
            faults.index,
            complete,
            centre,
            scale[1:],
            total(self.offsets, arrays),
            total(self.scale_offsets, arrays),
            [t.group(kept(c), e) for t, c, e in zip(self.groups, codes, effects, strict=True)],
            [term.group(arrays[term.name], ones) for term in self.factors],
            self.mean.on(list(map(kept, inputs)), centre.shape[1]) if self.mean else None,
        )

    def _read(self, new: Any, expressions: Iterable[Expression]) -> tuple[Table, Faults]:
        names = []
        for expression in expressions:
            if expression.text in self.collective:
                raise ValueError(
                    f"{expression.text} cannot be worked out for new rows, as its value in one row "
                    "depends on the others; make it a column of the table"
                )
            names += expression.columns
        frame = new_frame(new, names)
        faults = Faults(frame.index)
        table = {
            name: self.variables[name].read(frame[find_column(frame, name)], faults)
            for name in dict.fromkeys(names)
        }
        return table, faults


def in_rows(rows: Bools, array: Any) -> Any:
    """An array whose last axis is the rows, in these alone."""
    return array if rows.all() else np.compress(rows, array, axis=-1)


def total(names: Collection[str], arrays: Mapping[str, Any]) -> Floats | None:
    """The sum of some offsets."""
    return np.sum([arrays[name][0] for name in names], axis=0) if names else None


def is_categorical(value: Any) -> bool:
    if isinstance(value, pd.Series) and value.dtype.kind == "O":
        kind = pd.api.types.infer_dtype(value)
        return kind not in ("boolean", "integer", "floating", "mixed-integer-float", "empty")
    return isinstance(value, Categories)


def as_labels(value: Any) -> pd.Series:
    return pd.Series(value.values if isinstance(value, Categories) else value)


def as_numbers(
    expression: Expression, value: Any, missing: Bools, faults: Faults, finite: bool = True
) -> Floats:
    """A value as (field, row). Where it is not missing, NaN is a fault, and so may infinity be."""
    text = expression.text
    if np.ndim(value) not in (1, 2) or len(value) != len(missing):
        raise ValueError(f"{text!r} must have one value for each of the {len(missing):,} rows")
    if is_categorical(value) or np.iscomplexobj(value):
        raise ValueError(f"{text!r} must be real numbers")
    frame = value if isinstance(value, pd.Series | pd.DataFrame) else pd.DataFrame(value)
    try:
        array = np.atleast_2d(frame.to_numpy(float, na_value=np.nan).T)
    except (TypeError, ValueError):
        raise ValueError(f"{text!r} must be real numbers") from None
    wrong = ~np.isfinite(array) if finite else np.isnan(array)
    if wrong.any():
        faults.add(wrong.any(axis=0) & ~missing, lambda i: f"{text} is {array[wrong[:, i], i][0]}")
    return array


def _array(regressor: Regressor, value: Any, missing: Bools, faults: Faults) -> Any:
    if regressor.levels is None:
        return as_numbers(regressor.expression, value, missing, faults)
    labels, name = as_labels(value), regressor.expression.text
    codes = match_levels(labels, regressor.levels)
    faults.add((codes < 0) & ~missing, lambda i: unseen(name, labels.iloc[i]))
    return codes
