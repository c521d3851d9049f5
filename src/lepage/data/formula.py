"""From a formula and a table to a design. Formulaic does the algebra; this module, the checking."""

import ast
import builtins
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import TRANSFORMS

from lepage.data.columns import (
    MISSING_MARKS,
    as_frame,
    find_column,
    holds_numbers,
    listing,
    numbers,
    row_name,
)
from lepage.data.design import INTERCEPT, Design, Encoded, check_size
from lepage.numerics.types import Bools, Floats

_QUOTED = re.compile(r"`([^`]*)`")
# Text that means a missing category. "None" or "-" may well be a group of its own.
_NO_CATEGORY = MISSING_MARKS & {"", ".", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "null", "NULL"}


def from_formula(formula: str, data: Any, scale: str | None = None) -> Design:
    """The design of ``y ~ x1 + C(group)``, and of the scale's formula, such as ``~ x1``."""
    frame = as_frame(data)
    parsed = _parse(formula, frame)
    parts = [getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)]
    if not all(isinstance(part, SimpleFormula) for part in parts):
        raise ValueError(f"the formula {formula!r} must look like 'y ~ x1 + x2'")
    if scale is not None:
        parts.append(_parse(scale, frame))
        if not isinstance(parts[2], SimpleFormula) or "1" not in parts[2]:
            raise ValueError(f"scale must look like '~ x1 + x2', with its intercept, not {scale!r}")
    numeric = _kinds(parts, frame)
    table, complete = _read(frame, numeric)
    if not len(table):
        raise ValueError(f"no row has a value in each of {listing(numeric)}")
    for part in parts:
        _check_levels(part, table, numeric)
    (lhs, y), *sides = (_materialise(part, table) for part in parts)
    if len(y) != 1 or any(kind.value == "categorical" for kind, _ in lhs.encoder_state.values()):
        raise ValueError(f"the response {str(parts[0])!r} must be one column of numbers")
    specs, columns = zip(*sides, strict=True)
    if INTERCEPT in numeric:
        raise ValueError(f"a column cannot be called {INTERCEPT!r}; rename it")
    return Design(
        formula.strip(),
        lhs.column_names[0],
        y[0],
        list(specs[0].column_names),
        columns[0],
        [] if scale is None else list(specs[1].column_names[1:]),
        columns[0][:0] if scale is None else columns[1][1:],
        table.index,
        int(np.sum(~complete)),
        partial(_encode, specs, {name: numeric[name] for name in _kinds(parts[1:], frame)}),
    )


def _encode(specs: Sequence[ModelSpec], numeric: dict[str, bool], new: Any) -> Encoded:
    frame = as_frame(new)
    table, complete = _read(frame, numeric)
    columns, *scale = (_materialise(spec, table)[1] for spec in specs)
    return frame.index, complete, columns, scale[0][1:] if scale else columns[:0]


@contextmanager
def _explained(what: str) -> Iterator[None]:
    """Turn formulaic's complaints into one line."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except DataMismatchWarning as warning:
        levels = re.findall(r"\{.*\}", str(warning))
        raise ValueError(f"{what} has categories that the fit never saw: {levels[0]}") from None
    except (FormulaicError, SyntaxError, TypeError) as error:
        raise ValueError(f"cannot work out {what}: {str(error).splitlines()[0]}") from None


def _parse(formula: str, frame: pd.DataFrame) -> Any:
    available = {"__formulaic_variables_available__": list(map(str, frame.columns))}
    try:
        with _explained(f"the formula {formula!r}"):
            return Formula(formula, _context=available)
    except ValueError as error:
        odd = [n for n in map(str, frame.columns) if not n.isidentifier() and n in str(formula)]
        hint = f" Put a name such as `{odd[0]}` between backticks." if odd else ""
        raise ValueError(f"{error}{hint}") from None


def _names(factor: Any, frame: pd.DataFrame) -> list[str]:
    """The columns that a factor reads. Formulaic's own list misses some, such as poly(x, 2)'s."""
    if factor.eval_method.value != "python":
        return [factor.expr] if factor.eval_method.value == "lookup" else []
    names = _QUOTED.findall(factor.expr)
    nodes = list(ast.walk(ast.parse(_QUOTED.sub("None", factor.expr).strip())))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                names.append(name)
            case ast.Name(id=name) if node not in called:
                if name in frame.columns or not (name in TRANSFORMS or hasattr(builtins, name)):
                    names.append(name)
    return names


def _kinds(parts: Sequence[Any], frame: pd.DataFrame) -> dict[str, bool]:
    """Whether each column in use is read as numbers. Inside C(), a column is read as it is."""
    numeric: dict[str, bool] = {}
    for factor in (factor for part in parts for term in part for factor in term.factors):
        for name in _names(factor, frame):
            column = frame[find_column(frame, name)]
            wanted = column.dtype.kind in "bmMc" or holds_numbers(column)
            numeric[name] = numeric.get(name, False) or (wanted and factor.expr[:2] != "C(")
    return numeric


def _read(frame: pd.DataFrame, numeric: dict[str, bool]) -> tuple[pd.DataFrame, Bools]:
    """The complete rows of these columns, and which they are."""
    columns, complete = {}, np.ones(len(frame), bool)
    for name, as_numbers in numeric.items():
        column = frame[find_column(frame, name)]
        columns[name] = numbers(column) if as_numbers else column.array
        complete &= ~pd.isna(columns[name])
        if not as_numbers and column.dtype.kind == "O" and column.dtype != "category":
            columns[name] = column.astype(str).str.strip().to_numpy(object)
            complete &= ~pd.Index(columns[name]).isin(_NO_CATEGORY)
    table = pd.DataFrame(columns, index=frame.index, copy=False)
    table = table if complete.all() else table[complete]
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    return table, complete


def _check_levels(part: Any, table: pd.DataFrame, numeric: dict[str, bool]) -> None:
    """Refuse categories that are constant, or so many that the design would be too large."""
    levels = {name: table[name].nunique() for name in _kinds([part], table) if not numeric[name]}
    count = 0
    for term in part:
        factors = [f for f in term.factors if f.eval_method.value == "lookup" or f.expr[:2] == "C("]
        names = [
            name
            for f in factors
            if re.fullmatch(r"C\((`.*`|\w+)(,.*)?\)|[^(]*", f.expr)
            for name in _names(f, table)
        ]
        count += math.prod(max(levels.get(name, 1) - 1, 1) for name in names)
    most = max(levels, key=levels.__getitem__, default=None)
    check_size(len(table), count, f" ({most!r} has {levels[most]:,} categories)" if most else "")


def _materialise(part: Any, table: pd.DataFrame) -> tuple[ModelSpec, Floats]:
    """A side's specification and its columns, (coefficient, row), in an array of their own."""
    spec = part if isinstance(part, ModelSpec) else ModelSpec(part, na_action="ignore")
    with _explained(f"'{spec.formula}'"):
        matrix = spec.get_model_matrix(table.reset_index(drop=True))
    for term, places in matrix.model_spec.term_indices.items():
        if not places:
            raise ValueError(f"the regressor {str(term)!r} is constant")
    columns = np.empty(matrix.shape[::-1])
    for row, (name, values) in zip(columns, matrix.items(), strict=True):
        row[:] = values
        if not (finite := np.isfinite(row)).all():
            place = int(np.argmin(finite))
            raise ValueError(f"{row_name(table.index, place)}: {name} is {row[place]}")
    return matrix.model_spec, columns
