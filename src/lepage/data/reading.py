"""One formula on one table: each factor is evaluated on all rows, and then rows are dropped."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor

from lepage.data import terms
from lepage.data.columns import find_column, fold, listing, show_time
from lepage.data.curves import Mean
from lepage.data.design import INTERCEPT, read_extra
from lepage.data.encoder import as_labels, as_numbers, in_rows, is_categorical
from lepage.data.evaluation import evaluate, is_by_row
from lepage.data.expressions import Expression, bind, is_row_array
from lepage.data.faults import Faults
from lepage.data.functions import Categories
from lepage.data.matrices import Values
from lepage.data.observations import check_same_rows
from lepage.data.variables import Variable, find_levels, learn_variable, spelling_notes
from lepage.numerics.types import Floats

_AS_LABELS = re.compile(r"(?:C|factor|as\.factor|relevel)\(([^(),]*|`[^`]*`)(?:,.*)?\)")
_GROUP_TERM = re.compile(r"\([\w\s.+-]+\|\|?[\w\s.:/]+\)")


class Reading:
    """The state of that work: ``parse`` comes first, and then ``evaluate_all``."""

    def __init__(
        self, frame: pd.DataFrame, namespace: Mapping[str, Any], extra: Mapping[str, Any]
    ) -> None:
        self.frame, self.namespace, self.size = frame, namespace, len(frame)
        self.labels = list(map(str, frame.columns))
        self.extra = read_extra(extra, frame)
        self.taken = [name for name in extra.values() if isinstance(name, str)]
        self.variables: dict[str, Variable] = {}
        self.table: dict[str, pd.Series] = {}
        self.faults, self.complete = Faults(frame.index), np.ones(len(frame), bool)
        self.collective: list[str] = []
        self.notes: list[str] = []

    def parse(self, formula: str, scale: str | None, parameters: list[str]) -> None:
        left, right = terms.sides(formula)
        if not left or not right:
            raise ValueError(f"the formula {formula!r} must look like 'y ~ x1 + x2'")
        self.left = self.bind(terms.response(left, self.labels))
        self.mean = self.curve(right, parameters) if parameters else None
        used = {fold(name) for name in [*self.left.columns, *self.taken]}
        taken = [label for label in self.labels if fold(label) in used]
        self.centre = terms.Terms() if self.mean else terms.parse(right, self.labels, taken)
        left, right = terms.sides("1" if scale is None else scale)
        self.scale = terms.Terms() if scale is None else terms.parse(right, self.labels, taken)
        if scale is not None and (left or self.scale.groups or "1" not in self.scale.fixed):
            raise ValueError(f"scale must look like '~ x1 + x2', with its intercept, not {scale!r}")
        factors = self.centre.regressors() + self.scale.regressors()
        self.regressors = {factor.expr: self.bind(factor) for factor in factors}
        self.keys = {f.expr: self.bind(f) for g in self.centre.groups for f in g.keys.factors}
        self.inputs = self.mean.inputs() if self.mean else []
        self.read()

    def bind(self, factor: Factor) -> Expression:
        owner, dot, _ = factor.expr.partition(".")  # as in day.dt.month
        attribute = dot and (owner in self.labels or hasattr(self.namespace.get(owner), "columns"))
        if factor.eval_method.value == "python" or (
            attribute and fold(factor.expr) not in map(fold, self.labels)
        ):
            return bind(factor.expr, self.labels, self.namespace, self.size)
        own = None if factor.expr in self.labels else self.namespace.get(factor.expr)
        if isinstance(own, np.ndarray | pd.DataFrame) and own.ndim == 2 and len(own) == self.size:
            return Expression(factor.expr, [], {factor.expr: own})
        return Expression(factor.expr, [factor.expr])

    def curve(self, text: str, parameters: list[str]) -> Mean:
        expression = bind(text, [*self.labels, *parameters], self.namespace, self.size)
        for name in parameters:
            if name in self.labels:
                raise ValueError(f"{name!r} is both a column and a parameter; rename the parameter")
            if name not in expression.columns:
                raise ValueError(f"the parameter {name!r} is not in the formula")
        if _GROUP_TERM.search(text):
            raise ValueError("a nonlinear formula cannot have group terms")
        return Mean(expression, parameters)

    def read(self) -> None:
        """Read each column in use. One that only names levels is taken as it is."""
        right = [*self.regressors.values(), *self.inputs]
        valued = [e for e in [self.left, *right] if not _AS_LABELS.fullmatch(e.text)]
        valued += [key for key in self.keys.values() if not key.is_column]
        as_values = {name for expression in valued for name in expression.columns}
        computed = {name for each in valued if not each.is_column for name in each.columns}
        self.used = list(dict.fromkeys(n for e in [*right, *self.keys.values()] for n in e.columns))
        for name in dict.fromkeys([*self.left.columns, *self.used]):
            if name == INTERCEPT:
                raise ValueError(f"a column cannot be called {INTERCEPT!r}; rename it")
            own = None if name in self.labels else self.namespace.get(name)
            if is_row_array(own, self.size):
                check_same_rows(data=self.frame, **{f"your {name}": own})
                column = pd.Series(own, name=name).set_axis(self.frame.index)
            else:
                column = self.frame[find_column(self.frame, name)]
            try:
                found = learn_variable(column, name not in as_values, name in computed)
            except ValueError as error:
                if name not in self.regressors or column.dtype.kind != "O":
                    raise
                raise ValueError(f"{error}; if it holds categories, put it inside C()") from None
            self.variables[name], self.table[name] = found

    def evaluate(self, expression: Expression) -> Any:
        used = [] if expression.is_column else expression.columns
        if not self.size or any(self.table[name].isna().all() for name in used):
            raise ValueError(f"no row has a value in each of {listing(self.table)}")
        value, missing = evaluate(expression, self.table, self.size, learn=True)
        self.complete &= ~missing
        if not is_by_row(expression, self.table, self.size, value):
            self.collective.append(expression.text)
        return value

    def evaluate_all(self) -> None:
        """Find the complete rows, and in them the response and each factor, key and input."""
        response = self.evaluate(self.left)
        raw = {name: self.evaluate(each) for name, each in self.regressors.items()}
        keys = {name: self.evaluate(each) for name, each in self.keys.items()}
        inputs = [(each, self.evaluate(each)) for each in self.inputs]
        for array in self.extra.values():
            self.complete &= ~np.isnan(array)
        if not self.complete.any():
            raise ValueError(f"no row has a value in each of {listing([*self.table, *self.extra])}")
        self.y = self.one_column(self.left, response).copy()
        for factor in self.centre.offsets + self.scale.offsets:
            self.one_column(self.regressors[factor.expr], raw[factor.expr])
        self.values = {name: self.factor(self.regressors[name], raw[name]) for name in raw}
        self.key_values = {name: self.categories(self.keys[name], keys[name]) for name in keys}
        self.input_values = [self.one_column(*pair, finite=False) for pair in inputs]

    def numbers(self, expression: Expression, value: Any, finite: bool = True) -> Floats:
        array = as_numbers(expression, value, ~self.complete, self.faults, finite)
        self.faults.refuse()
        for place, origin in expression.state.items():
            if place.startswith("origin"):
                self.notes.append(
                    f"In {expression.text!r} a date is the number of days since "
                    f"{show_time(origin)}. For an effect of each date, put it inside C()."
                )
        return in_rows(self.complete, array)

    def one_column(self, expression: Expression, value: Any, finite: bool = True) -> Floats:
        if is_categorical(value) or len(array := self.numbers(expression, value, finite)) != 1:
            role = "the response " if expression is self.left else ""
            raise ValueError(f"{role}{expression.text!r} must be one column of numbers")
        return array[0]

    def categories(self, expression: Expression, value: Any) -> Values:
        value = value if isinstance(value, Categories) else Categories(value)
        if not is_row_array(value.values, self.size):
            raise ValueError(f"{expression.text!r} must have one value for each row")
        labels = as_labels(value)
        if not expression.is_column:
            lost = labels.isna().to_numpy() & self.complete
            self.faults.add(lost, lambda _: f"{expression.text} is nan")
            self.faults.refuse()
        try:
            codes, levels = find_levels(labels[self.complete], value.levels)
        except ValueError as error:
            raise ValueError(f"cannot work out {expression.text!r}: {error}") from None
        self.notes += spelling_notes((expression.columns or [expression.text])[0], levels, codes)
        return Values(codes, None, levels, value.contrasts, value.spans_intercept)

    def factor(self, expression: Expression, value: Any) -> Values:
        if is_categorical(value):
            return self.categories(expression, value)
        array = self.numbers(expression, value)
        if np.ndim(value) == 1:
            return Values(array)
        fields = list(map(str, getattr(value, "columns", range(len(array)))))
        spans = getattr(value, "attrs", {}).get("spans_intercept", False)
        return Values(array, fields, spans_intercept=spans)
