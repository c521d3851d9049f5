"""An expression's value on the rows of a table, with the rows for which it is missing.

The fit keeps whatever summarises its rows, such as the mean in ``x - np.mean(x)`` or a spline's
knots, so that a new row's value does not depend on the rows that come with it.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from pandas.api.typing import Rolling, SeriesGroupBy

from lepage.data.expressions import Expression, is_row_array, known_name
from lepage.data.functions import CHOICES, FILLS, KNOWN, LAGS, RECODES, Categories
from lepage.numerics.types import Bools

Table = Mapping[str, pd.Series]  # columns whose rows are numbered from 0
PROBED = 2000  # rows at each end on which unknown code is tried again


def _power(base: Any, exponent: Any) -> Any:
    """Python's own integers would take for ever over 9**9**9."""
    return float(base) ** exponent if isinstance(base, int) else base**exponent


def _is_in(values: Any, among: Any) -> Any:
    if not isinstance(values, pd.Series):
        return values in among
    return values.isin(among if np.ndim(among) or isinstance(among, set) else [among])


_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LOGIC: dict[type, Callable[..., Any]] = {
    ast.And: lambda *values: reduce(np.logical_and, values),
    ast.Or: lambda *values: reduce(np.logical_or, values),
    ast.Not: np.logical_not,
    ast.Invert: np.logical_not,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: _is_in,
}


def evaluate(
    expression: Expression, table: Table, size: int, learn: bool = False
) -> tuple[Any, Bools]:
    """The value, and where it is missing. A NaN elsewhere is a fault, like the log of −1."""
    run = _Run(expression, table, size, learn)
    try:
        with np.errstate(all="ignore"):
            value, missing = run.visit(expression.tree)
            value = run.days(value, "value")
    except Exception as error:  # the user's own code may raise anything
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ValueError(f"cannot work out {expression.text!r}: {cause}") from error
    return value, missing | np.zeros(size, bool)


def is_by_row(expression: Expression, table: Table, size: int, value: Any) -> bool:
    """Whether part of the table gives the same values as all of it, where it gives any.

    Known functions do. A rank, a running sum or a function that standardises does not.
    """
    tables = any(_is_table(own, size) for own in expression.values.values())
    if expression.is_column or not (tables or expression.unsafe_part()):
        return True
    whole, half = _cells(value), max(min(size // 2, PROBED), 1)
    for rows in (slice(half), slice(-half, None), slice(-1, None)):
        part = {name: _alone(table[name].iloc[rows]) for name in expression.columns}
        expected = whole[rows]
        try:
            found = _cells(evaluate(expression, part, len(expected))[0])
        except ValueError:
            if len(expected) > 1:
                return False
            continue
        if found.shape != expected.shape:
            return False
        given = ~pd.isna(found)
        if found.dtype.kind == expected.dtype.kind == "f":
            if not np.allclose(found[given], expected[given], rtol=1e-9, atol=0):
                return False
        elif (found[given] != expected[given]).any():
            return False
    return True


def _alone(part: pd.Series) -> pd.Series:
    """Some rows as they would come in a table of their own."""
    if part.dtype == "category" and not part.cat.ordered:
        part = part.cat.remove_unused_categories()
    return part.reset_index(drop=True)


def _cells(value: Any) -> Any:
    return np.atleast_1d(value.values if isinstance(value, Categories) else value)


class _Run:
    """Each visit gives a value and its missing rows, or False if it has nothing to do with rows."""

    def __init__(self, expression: Expression, table: Table, size: int, learn: bool) -> None:
        self.expression, self.table, self.size, self.learn = expression, table, size, learn
        self.state = expression.state

    def visit(self, node: ast.expr) -> tuple[Any, Any]:
        if isinstance(node, ast.Name):
            return self.name(node.id)
        place = f"{node.col_offset}:{node.end_col_offset}"
        if f"summary {place}" in self.state:
            return self.state[f"summary {place}"], False
        known = len(self.state)
        value, missing = self.compute(node, place)
        if (
            self.learn
            and (missing is not False or len(self.state) > known)
            and self.is_summary(value)
        ):
            for step in list(self.state)[known:]:  # such as the rows that a mean was taken of
                del self.state[step]
            self.state[f"summary {place}"] = value
            return value, False
        return self.as_rows(value) if missing is not False else value, missing

    def name(self, name: str) -> tuple[Any, Any]:
        if name in self.expression.columns:
            return self.table[name], self.table[name].isna().to_numpy()
        value = self.expression.lookup(name)
        if self.learn and _is_table(value, self.size):
            rows = value.reset_index(drop=True) if isinstance(value, pd.DataFrame) else value
            return rows, np.zeros(self.size, bool)
        return value, False

    def compute(self, node: ast.expr, place: str) -> tuple[Any, Any]:
        match node:
            case ast.Constant(value=value):
                return value, False
            case ast.Call() if not _unpacks(node):
                return self.call(node, place)
            case ast.Attribute(value=owner, attr=name):
                return self.apply(operator.attrgetter(name), owner)
            case ast.Subscript(value=owner, slice=key) if not _has_slice(key):
                value, missing = self.apply(operator.getitem, owner, key)
                return value, missing | self.gaps(value) if missing is not False else False
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                function = _on_numbers(_ARITHMETIC[type(op)])
                if not isinstance(op, ast.Add | ast.Sub):
                    function = self.on_days(function, place)
                return self.apply(function, left, right)
            case ast.UnaryOp(op=op, operand=operand):
                return self.apply(
                    _LOGIC.get(type(op)) or _on_numbers(_ARITHMETIC[type(op)]), operand
                )
            case ast.BoolOp(op=op, values=operands):
                return self.apply(_LOGIC[type(op)], *operands)
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _LOGIC:
                return self.apply(_LOGIC[type(op)], left, right)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                kind = list if isinstance(node, ast.List) else tuple
                return self.apply(lambda *values: kind(values), *items)
        return self.python(node)

    def apply(self, function: Callable[..., Any], *nodes: ast.expr) -> tuple[Any, Any]:
        visited = [self.visit(node) for node in nodes]
        return function(*(value for value, _ in visited)), _either(visited)

    def python(self, node: ast.expr) -> tuple[Any, Any]:
        """Any other syntax, such as a lambda, is left to Python."""
        names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
        meant = {*self.expression.columns, *self.expression.values, *KNOWN}
        found = {name: self.name(name) for name in names & meant}
        scope: dict[str, Any] = {name: value for name, (value, _) in found.items()} | {
            "__builtins__": {}
        }
        return eval(compile(ast.Expression(node), "formula", "eval"), scope), _either(
            found.values()
        )

    def call(self, node: ast.Call, place: str) -> tuple[Any, Any]:
        function, owners, own = None, [], False
        if isinstance(node.func, ast.Attribute):
            name, owners = node.func.attr, [node.func.value]
        elif isinstance(node.func, ast.Name):
            name, function = node.func.id, self.expression.lookup(node.func.id)
            own = name in self.expression.values and known_name(function) is None
            name = name if name == "is.na" else name.rpartition(".")[2]
        else:
            raise TypeError(f"{ast.unparse(node.func)} is not a function")
        visited = [self.visit(n) for n in [*owners, *node.args]]
        named = {str(keyword.arg): self.visit(keyword.value) for keyword in node.keywords}
        missing = _either([*visited, *named.values()])
        args = [_blank(*pair) if name in LAGS else pair[0] for pair in visited]
        options = {key: value for key, (value, _) in named.items()}

        def run(*args: Any) -> Any:
            if function is None:
                return getattr(args[0], name)(*args[1:], **options)
            return function(*args, **options)

        if missing is False:
            return run(*args), False
        if getattr(function, "__is_stateful_transform__", False):
            options["_state"] = self.state.setdefault(f"transform {place}", {})
            value = self.where_present(run, self.days(args[0], place), args[1:])
        elif name == "astype":
            value = self.where_present(run, args[0], args[1:])
        elif isinstance(function, np.ufunc) or name in ("log", "as.numeric"):
            value = self.on_days(run, place)(*args)
        else:
            value = run(*args)
        if self.learn and self.is_summary(value) and np.any(pd.isna(value)):
            return run(*(a.dropna() if isinstance(a, pd.Series) else a for a in args)), missing
        windows = args and isinstance(args[0], Rolling | SeriesGroupBy)
        if own or windows or name in LAGS or name in FILLS:
            return value, self.gaps(value)
        if name in CHOICES:
            return value, _either(visited[len(owners) :][:1]) | self.gaps(value)
        return value, missing | self.gaps(value) if name in RECODES else missing

    def where_present(self, run: Callable[..., Any], first: Any, rest: list[Any]) -> Any:
        """A function that takes no NaN, on the rows that have a value."""
        first = _as_pandas(first)
        cells = first.to_numpy()
        usable = np.isfinite(cells) if cells.dtype.kind == "f" else pd.notna(cells)
        if usable.all() and len(first):
            return _as_pandas(run(first, *rest))
        present = first[np.atleast_2d(usable.T).all(axis=0)]
        # Without any row there is still the shape of the answer to find.
        value = _as_pandas(run(present if len(present) or self.learn else pd.Series([0.0]), *rest))
        return value.iloc[: len(present)].set_axis(present.index).reindex(first.index)

    def on_days(self, function: Callable[..., Any], place: str) -> Callable[..., Any]:
        return lambda *args: function(*(self.days(a, f"{place} {i}") for i, a in enumerate(args)))

    def days(self, value: Any, place: str) -> Any:
        """Dates as days since the fit's first, and durations as days; anything else as it is."""
        if isinstance(value, pd.Timedelta):
            return value / pd.Timedelta(days=1)
        if not isinstance(value, pd.Series) or value.dtype.kind not in "mM":
            return value
        if value.dtype.kind == "M":
            value = value - self.state.setdefault(f"origin {place}", value.min())
        return value / pd.Timedelta(days=1)

    def is_summary(self, value: Any) -> bool:
        if isinstance(value, np.ndarray | pd.Series | pd.Index | list | tuple):
            return np.shape(value)[:1] != (self.size,) and not _holds_rows(value)
        return pd.api.types.is_scalar(value)

    def as_rows(self, value: Any) -> Any:
        if isinstance(value, FactorValues):
            categorical = value.__formulaic_metadata__.kind.value == "categorical"
            return Categories(value.__wrapped__) if categorical else _as_pandas(value)
        if not isinstance(value, pd.Series) and is_row_array(value, self.size):
            return pd.Series(value)
        return value

    def gaps(self, value: Any) -> Bools:
        if _is_table(value := self.as_rows(value), self.size):
            return np.atleast_2d(np.asarray(pd.isna(value)).T).any(axis=0)  # type: ignore[return-value]
        return np.zeros(self.size, bool)


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    """True counts as 1: NumPy would take the sum of two conditions for their union."""
    return lambda *args: function(*map(_counted, args))


def _counted(value: Any) -> Any:
    return (
        value.astype(float) if isinstance(value, pd.Series) and value.dtype.kind == "b" else value
    )


def _is_table(value: Any, size: int) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame | np.ndarray) and value.shape[:1] == (size,)


def _unpacks(node: ast.Call) -> bool:
    starred = any(isinstance(argument, ast.Starred) for argument in node.args)
    return starred or any(keyword.arg is None for keyword in node.keywords)


def _has_slice(node: ast.expr) -> bool:
    return any(isinstance(part, ast.Slice) for part in ast.walk(node))


def _holds_rows(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(item, pd.Series) for item in value)


def _either(visited: Any) -> Any:
    return reduce(operator.or_, (missing for _, missing in visited), False)


def _blank(value: Any, missing: Any) -> Any:
    """With NaN in the missing rows, which a comparison leaves as False."""
    if not isinstance(value, pd.Series):
        return value
    return _counted(value).mask(missing | value.isna())


def _as_pandas(value: Any) -> Any:
    if isinstance(value, FactorValues):
        names, value = value.__formulaic_metadata__.column_names, value.__wrapped__
        if names:
            return pd.DataFrame(value, columns=names)
    if isinstance(value, pd.Series | pd.DataFrame):
        return value
    return pd.DataFrame(value) if isinstance(value, dict) or value.ndim == 2 else pd.Series(value)
