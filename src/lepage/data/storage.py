"""A design's encoder as plain JSON data, and back, without running anything that a file says.

The names of the records' fields are the keys of saved files: a field may gain a sibling that has
a default, but it cannot be renamed.
"""

import math
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from lepage.data.design import ArrayEncoder, Encoder
from lepage.data.encoder import FormulaEncoder
from lepage.data.expressions import known_name
from lepage.data.functions import FUNCTIONS

_KINDS = {"formula": FormulaEncoder, "arrays": ArrayEncoder}


def store_encoder(encoder: Encoder) -> dict[str, Any]:
    """Data that strict JSON can hold. A formula that could not be loaded safely is refused."""
    _check(encoder, "the fit cannot be saved", "; make that term a column of the table")
    kind = next(name for name, kind in _KINDS.items() if isinstance(encoder, kind))
    return {"kind": kind, "encoder": _store(_KINDS[kind], encoder)}


def load_encoder(data: Any) -> Encoder:
    """The encoder that ``store_encoder`` described."""
    try:
        encoder = _load(_KINDS[data["kind"]], data["encoder"])
        _check(encoder, "it is not safe")
        if isinstance(encoder, FormulaEncoder):
            _check_references(encoder)
    except (
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        RecursionError,
        MemoryError,
    ) as error:
        raise ValueError(f"the saved formula cannot be read: {error}") from None
    return encoder


def _check(encoder: Encoder, verdict: str, cure: str = "") -> None:
    if isinstance(encoder, FormulaEncoder):
        if encoder.collective:
            raise ValueError(f"{verdict}, as {encoder.collective[0]!r} needs the whole table{cure}")
        whole = [encoder.mean.expression] if encoder.mean else []
        keys = [key for term in encoder.groups + encoder.factors for key in term.keys]
        others = [each.expression for each in [*encoder.regressors.values(), *keys]]
        for expression in [encoder.left, *whole, *others]:
            if part := expression.unsafe_part():
                raise ValueError(f"{verdict}, as {expression.text!r} uses {part}{cure}")


def _check_references(encoder: FormulaEncoder) -> None:
    """Refuse a damaged file now, not at its first prediction."""
    columns = {name for e in [encoder.left, *encoder.expressions()] for name in e.columns}
    layouts = [encoder.centre, encoder.scale, *(term.layout for term in encoder.groups)]
    parts = [part for layout in layouts for block in layout.blocks for part in block.parts]
    named = {part.factor for part in parts} | {term.name for term in encoder.factors}
    named |= {*encoder.offsets, *encoder.scale_offsets}
    if lost := (columns - set(encoder.variables)) | (named - set(encoder.regressors)):
        raise ValueError(f"it does not describe {min(lost)!r}")
    for part in parts:
        levels = encoder.regressors[part.factor].levels
        rows = part.picks if part.contrasts is None else part.contrasts
        beyond = levels and not all(0 <= pick < len(levels) for pick in part.picks)
        if len(rows) != len(part.names) or beyond:
            raise ValueError(f"the columns of {part.factor!r} do not match its levels")


def _store(hint: Any, value: Any) -> Any:
    if is_dataclass(value):
        hints = get_type_hints(type(value))
        return {f.name: _store(hints[f.name], getattr(value, f.name)) for f in fields(value)}
    if get_origin(hint) is dict:
        return {key: _store(get_args(hint)[1], item) for key, item in value.items()}
    if get_origin(hint) is list:
        return [_store(get_args(hint)[0], item) for item in value]
    return store_value(value)


def _load(hint: Any, data: Any) -> Any:
    """Data as the annotated type, which it must fit."""
    options = get_args(hint) if get_origin(hint) is UnionType else (hint,)
    kind, origin = options[0], get_origin(options[0])
    if data is None and type(None) in options:
        return None
    if is_dataclass(kind) and isinstance(data, dict):
        hints = get_type_hints(kind)
        return kind(**{key: _load(hints[key], item) for key, item in data.items()})  # type: ignore[operator]
    if origin is dict and isinstance(data, dict):
        return {key: _load(get_args(kind)[1], item) for key, item in data.items()}
    if origin is list and isinstance(data, list):
        return [_load(get_args(kind)[0], item) for item in data]
    value = load_value(data)
    if hint is Any or type(value) in options or (hint is float and type(value) is int):
        return value
    raise TypeError(f"{str(data)[:40]!r} is out of place")


def store_value(value: Any) -> Any:
    """A value without an annotation. What JSON lacks becomes a mapping from its kind."""
    match value.item() if isinstance(value, np.generic) else value:
        case float(number) if not math.isfinite(number):
            return {"float": str(number)}
        case (None | str() | int() | float()) as plain:
            return plain
        case list():
            return [store_value(item) for item in value]
        case tuple():
            return {"tuple": store_value(list(value))}
        case dict():
            return {"dict": [store_value(list(pair)) for pair in value.items()]}
        case np.ndarray() if value.dtype.kind in "biufU":
            return {"array": store_value(value.tolist())}
        case pd.Timestamp():
            return {"time": value.isoformat()}
        case pd.Timedelta():
            return {"duration": value.isoformat()}
    if name := known_name(value):
        return {"function": name}
    raise ValueError(
        f"the fit cannot be saved, as its formula keeps a {type(value).__name__}; make that term a "
        "column of the table"
    )


def load_value(data: Any) -> Any:
    """The inverse of ``store_value``."""
    match data:
        case None | str() | int() | float():
            return data
        case list():
            return [load_value(item) for item in data]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(load_value(items))
        case {"dict": list(pairs)}:
            return dict(load_value(pairs))
        case {"array": items} if (array := np.array(load_value(items))).dtype.kind in "biufU":
            return array
        case {"time": str(text)}:
            return pd.Timestamp(text)
        case {"duration": str(text)}:
            return pd.Timedelta(text)
        case {"function": str(name)}:
            return FUNCTIONS[name]
    raise TypeError(f"{str(data)[:40]!r} is out of place")
