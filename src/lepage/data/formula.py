"""From a formula and a table to a design: every term is evaluated, and then rows are dropped."""

import re
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor

from lepage.data import terms
from lepage.data.columns import as_frame, find_column, fold, listing, show_time
from lepage.data.curves import Curve, Mean
from lepage.data.design import INTERCEPT, Design, Group, read_extra
from lepage.data.encoder import (
    FormulaEncoder,
    GroupTerm,
    Regressor,
    as_labels,
    as_numbers,
    is_categorical,
    total,
)
from lepage.data.evaluation import evaluate, is_by_row
from lepage.data.expressions import Expression, bind, is_row_array
from lepage.data.faults import Faults
from lepage.data.functions import Categories
from lepage.data.matrices import Block, Layout, Values, lay_out, plan
from lepage.data.observations import check_same_rows
from lepage.data.variables import Variable, find_levels, learn_variable, spelling_notes
from lepage.numerics.types import Floats

_AS_LABELS = re.compile(r"(?:C|factor|as\.factor|relevel)\(([^(),]*|`[^`]*`)(?:,.*)?\)")


def caller_namespace() -> Mapping[str, Any]:
    """The variables of whoever called the function that asks, unless that is lepage itself."""
    frame = sys._getframe(2)
    if frame.f_globals.get("__name__", "").startswith("lepage."):
        return {}
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def from_formula(
    formula: str,
    data: Any,
    scale: str | None = None,
    *,
    namespace: Mapping[str, Any] | None = None,
    extra: Mapping[str, Any] | None = None,
    parameters: Sequence[str] = (),
    max_dummies: int | None = None,
) -> Design:
    """The design of ``y ~ x1 + C(group)``, and of the scale's formula, such as ``~ x1``.

    A name that is no column is looked up in ``namespace``. ``extra`` asks for further numbers by
    row, each as a column's name or an array. With ``parameters`` the right-hand side is a curve
    in them. A main effect with more than ``max_dummies`` levels goes to ``Design.factors``.
    """
    frame = as_frame(data)
    try:
        reading = _Reading(frame, namespace or {}, extra or {})
        reading.parse(formula, scale, list(parameters))
    except ValueError as error:
        odd = [n for n in map(str, frame.columns) if not n.isidentifier() and n in formula]
        odd = [n for n in odd if f"`{n}`" not in formula and not re.fullmatch(r"[\w.]*", n)]
        if not odd:
            raise
        raise ValueError(f"{error} Put a name such as `{odd[0]}` between backticks.") from None
    return reading.design(formula.strip(), max_dummies)


class _Reading:
    """One formula on one table."""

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
        if factor.eval_method.value == "python":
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
        if re.search(r"\(\s*[01]\b[^()]*\|", text):
            raise ValueError("a nonlinear formula cannot have group terms")
        return Mean(expression, parameters)

    def read(self) -> None:
        """Read each column in use. One that only names levels is taken as it is."""
        right = [*self.regressors.values(), *self.inputs]
        valued = [e for e in [self.left, *right] if not _AS_LABELS.fullmatch(e.text)]
        valued += [key for key in self.keys.values() if not key.is_column]
        as_values = {name for expression in valued for name in expression.columns}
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
            self.variables[name], self.table[name] = learn_variable(column, name not in as_values)

    def evaluate(self, expression: Expression) -> Any:
        if not self.size or any(self.table[name].isna().all() for name in expression.columns):
            raise ValueError(f"no row has a value in each of {listing(self.table)}")
        value, missing = evaluate(expression, self.table, self.size, learn=True)
        self.complete &= ~missing
        if not is_by_row(expression, self.table, self.size, value):
            self.collective.append(expression.text)
        return value

    def kept(self, array: Any) -> Any:
        return array if self.complete.all() else np.compress(self.complete, array, axis=-1)

    def numbers(self, expression: Expression, value: Any, finite: bool = True) -> Floats:
        array = as_numbers(expression, value, ~self.complete, self.faults, finite)
        self.faults.refuse()
        for place, origin in expression.state.items():
            if place.startswith("origin"):
                self.notes.append(
                    f"In {expression.text!r} a date is the number of days since "
                    f"{show_time(origin)}. For an effect of each date, put it inside C()."
                )
        return self.kept(array)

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
        self.faults.add(
            labels.isna().to_numpy() & self.complete, lambda _: f"{expression.text} is nan"
        )
        self.faults.refuse()
        try:
            codes, levels = find_levels(labels[self.complete], value.levels)
        except ValueError as error:
            raise ValueError(f"cannot work out {expression.text!r}: {error}") from None
        self.notes += spelling_notes((expression.columns or [expression.text])[0], levels, codes)
        return Values(codes, None, levels, value.contrasts, value.spans_intercept)

    def values(self, expression: Expression, value: Any) -> Values:
        if is_categorical(value):
            return self.categories(expression, value)
        array = self.numbers(expression, value)
        if np.ndim(value) == 1:
            return Values(array)
        fields = list(map(str, getattr(value, "columns", range(len(array)))))
        spans = getattr(value, "attrs", {}).get("spans_intercept", False)
        return Values(array, fields, spans_intercept=spans)

    def design(self, title: str, max_dummies: int | None) -> Design:
        response = self.evaluate(self.left)
        raw = {name: self.evaluate(each) for name, each in self.regressors.items()}
        raw_keys = {name: self.evaluate(each) for name, each in self.keys.items()}
        raw_inputs = [self.evaluate(each) for each in self.inputs]
        for array in self.extra.values():
            self.complete &= ~np.isnan(array)
        if not (size := int(self.complete.sum())):
            raise ValueError(f"no row has a value in each of {listing([*self.table, *self.extra])}")
        y = self.one_column(self.left, response).copy()
        for factor in self.centre.offsets + self.scale.offsets:
            self.one_column(self.regressors[factor.expr], raw[factor.expr])
        values = {name: self.values(self.regressors[name], value) for name, value in raw.items()}
        keys = {name: self.categories(self.keys[name], value) for name, value in raw_keys.items()}
        inputs = [
            self.one_column(*pair, False) for pair in zip(self.inputs, raw_inputs, strict=True)
        ]
        regressors = {name: Regressor(self.regressors[name], values[name].levels) for name in raw}

        blocks = plan(self.centre.fixed, values)
        coded = [block for block in blocks if _is_large_factor(block, values, max_dummies)]
        factors = [_factor_term(block, regressors[block.parts[0].factor]) for block in coded]
        centre, columns = lay_out([block for block in blocks if block not in coded], values, size)
        scale, scale_columns = lay_out(plan(self.scale.fixed, values), values, size)
        groups = [self.group(grouping, keys, values, size) for grouping in self.centre.groups]
        _check_distinct([group for _, group in groups])
        encoder = FormulaEncoder(
            title,
            self.variables,
            self.left,
            regressors,
            centre,
            scale,
            [factor.expr for factor in self.centre.offsets],
            [factor.expr for factor in self.scale.offsets],
            [term for term, _ in groups],
            factors,
            self.mean,
            self.collective,
        )
        notes = [*self.centre.notes, *self.scale.notes, *self.notes, *_alias_notes(centre, scale)]
        arrays = {name: value.array for name, value in values.items()}
        index = self.frame.index if size == self.size else self.frame.index[self.complete]
        variables = {name: self.table[name].array[self.complete] for name in self.used}
        places: dict[str, list[int]] = {}
        for place, (term, _) in enumerate(labels := centre.kept()):
            places.setdefault(term, []).append(place)
        return Design(
            title,
            self.left.text,
            y,
            [name for _, name in labels],
            columns,
            [name for _, name in scale.kept()[1:]],
            scale_columns[1:],
            index,
            self.size - size,
            encoder,
            notes=tuple(dict.fromkeys(notes)),
            variables=pd.DataFrame(variables, index, copy=False),
            terms=places,
            extra={name: self.kept(array) for name, array in self.extra.items()},
            offset=total(encoder.offsets, arrays),
            scale_offset=total(encoder.scale_offsets, arrays),
            groups=[group for _, group in groups],
            factors=[term.group(arrays[term.name], np.ones((1, size))) for term in factors],
            curve=self.mean and Curve(self.mean, np.reshape(inputs, (len(inputs), size))),
        )

    def group(
        self,
        grouping: terms.Grouping,
        keys: dict[str, Values],
        values: dict[str, Values],
        size: int,
    ) -> tuple[GroupTerm, Group]:
        names = [factor.expr for factor in grouping.keys.factors]
        codes, cells = keys[names[0]].array, []
        if len(names) > 1:
            codes, pairs = pd.MultiIndex.from_arrays([keys[n].array for n in names]).factorize(True)
            cells = [pairs.get_level_values(i).tolist() for i in range(len(names))]
        if not codes.any():
            raise ValueError(f"{str(grouping.keys)!r} has one level, so it makes no groups")
        layout, columns = lay_out(plan(grouping.terms, values), values, size)
        self.notes += _alias_notes(layout)
        own = [Regressor(self.keys[name], keys[name].levels) for name in names]
        term = GroupTerm(":".join(names), own, cells, layout, grouping.correlated)
        return term, term.group(codes.astype(np.int64), columns)


def _is_large_factor(block: Block, values: Mapping[str, Values], limit: int | None) -> bool:
    if limit is None or len(block.parts) != 1 or block.multiplier != 1:
        return False
    (part,) = block.parts
    return part.contrasts is None and len(values[part.factor].levels or ()) > limit


def _factor_term(block: Block, regressor: Regressor) -> GroupTerm:
    (part,) = block.parts
    baseline = min(set(range(len(regressor.levels or ()))) - set(part.picks), default=None)
    return GroupTerm(
        part.factor, [regressor], [], Layout([Block(INTERCEPT, 1, [])]), False, baseline
    )


def _check_distinct(groups: Sequence[Group]) -> None:
    effects = [(group.name, name) for group in groups for name in group.names]
    for group, name in effects:
        if effects.count((group, name)) > 1:
            raise ValueError(
                f"two terms give each {group!r} an effect for {name!r}; (x | g) has an intercept "
                "of its own, and (0 + x | g) has none"
            )


def _alias_notes(*layouts: Layout) -> Iterator[str]:
    for layout in layouts:
        if layout.aliases:
            labels = layout.labels()
            yield (
                f"Left out: {listing(labels[alias.place][1] for alias in layout.aliases)}. Some "
                "combinations of levels never occur, or too seldom to tell these from other terms."
            )
