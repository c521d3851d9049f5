"""From a formula and a table to a design.

``terms`` parses the formula, ``reading`` evaluates its factors, ``matrices`` makes columns of
them, and ``encoder`` repeats all that on new rows.
"""

import re
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import as_frame, listing
from lepage.data.design import INTERCEPT, Design, Group
from lepage.data.encoder import FormulaEncoder, GroupTerm, Regressor, in_rows, total
from lepage.data.matrices import Block, Layout, Values, lay_out, plan
from lepage.data.reading import Reading
from lepage.data.terms import Grouping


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
        reading = Reading(frame, namespace or {}, extra or {})
        reading.parse(formula, scale, list(parameters))
    except ValueError as error:
        odd = [n for n in map(str, frame.columns) if not n.isidentifier() and n in formula]
        odd = [n for n in odd if f"`{n}`" not in formula and not re.fullmatch(r"[\w.]*", n)]
        if not odd:
            raise
        raise ValueError(f"{error} Put a name such as `{odd[0]}` between backticks.") from None
    reading.evaluate_all()
    return _design(reading, formula.strip(), max_dummies)


def _design(reading: Reading, title: str, max_dummies: int | None) -> Design:
    values, size, complete = reading.values, len(reading.y), reading.complete
    regressors = {name: Regressor(reading.regressors[name], values[name].levels) for name in values}
    blocks = plan(reading.centre.fixed, values)
    coded = [block for block in blocks if _is_large_factor(block, values, max_dummies)]
    factors = [_factor_term(block, regressors[block.parts[0].factor]) for block in coded]
    centre, columns = lay_out([block for block in blocks if block not in coded], values, size)
    scale, scale_columns = lay_out(plan(reading.scale.fixed, values), values, size)
    groups = [_group(reading, grouping) for grouping in reading.centre.groups]
    _check_distinct([group for _, group in groups])
    encoder = FormulaEncoder(
        title,
        reading.variables,
        reading.left,
        regressors,
        centre,
        scale,
        [factor.expr for factor in reading.centre.offsets],
        [factor.expr for factor in reading.scale.offsets],
        [term for term, _ in groups],
        factors,
        reading.mean,
        reading.collective,
    )
    notes = [*reading.centre.notes, *reading.scale.notes, *reading.notes]
    notes += _alias_notes(centre, scale, *(term.layout for term in encoder.groups))
    arrays = {name: value.array for name, value in values.items()}
    rows = slice(None) if size == reading.size else complete
    index = reading.frame.index[rows]
    variables = {name: reading.table[name].array[rows] for name in reading.used}
    places: dict[str, list[int]] = {}
    for place, (term, _) in enumerate(labels := centre.kept()):
        places.setdefault(term, []).append(place)
    return Design(
        title,
        reading.left.text,
        reading.y,
        [name for _, name in labels],
        columns,
        [name for _, name in scale.kept()[1:]],
        scale_columns[1:],
        index,
        reading.size - size,
        encoder,
        notes=tuple(dict.fromkeys(notes)),
        variables=pd.DataFrame(variables, index, copy=False),
        terms=places,
        extra={name: in_rows(complete, array) for name, array in reading.extra.items()},
        offset=total(encoder.offsets, arrays),
        scale_offset=total(encoder.scale_offsets, arrays),
        groups=[group for _, group in groups],
        factors=[term.group(arrays[term.name], np.ones((1, size))) for term in factors],
        curve=reading.mean.on(reading.input_values, size) if reading.mean else None,
    )


def _group(reading: Reading, grouping: Grouping) -> tuple[GroupTerm, Group]:
    names, keys = [factor.expr for factor in grouping.keys.factors], reading.key_values
    codes, cells = keys[names[0]].array, []
    if len(names) > 1:
        codes, pairs = pd.MultiIndex.from_arrays([keys[name].array for name in names]).factorize(
            sort=True
        )
        cells = [pairs.get_level_values(i).tolist() for i in range(len(names))]
    if not codes.any():
        raise ValueError(f"{str(grouping.keys)!r} has one level, so it makes no groups")
    layout, columns = lay_out(plan(grouping.terms, reading.values), reading.values, len(codes))
    own = [Regressor(reading.keys[name], keys[name].levels) for name in names]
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
