"""Arithmetic on a fit's parameters, written with their names: ``x1 - x2``, ``exp(g[T.b])``."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from lepage.data.columns import listing
from lepage.numerics.types import Floats

_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ["exp", "expm1", "log", "log10", "sqrt", "abs"]},
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
}
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


def by_label(contrasts: Sequence[Any]) -> dict[str, str]:
    """Texts, lists of them, mappings of labels to them or of names to weights, as one mapping."""
    labelled: dict[str, str] = {}
    for each in contrasts:
        if isinstance(each, str):
            labelled |= {text: text for text in _split(each)}
        elif isinstance(each, list | tuple):
            labelled |= by_label(each)
        elif isinstance(each, Mapping) and all(isinstance(text, str) for text in each.values()):
            labelled |= each
        elif isinstance(each, Mapping) and all(isinstance(w, Real) for w in each.values()):
            text = " + ".join(f"{float(weight)!r} * {name}" for name, weight in each.items())
            labelled[text] = text
        else:
            raise ValueError(f"a contrast is a text such as 'x1 - x2', not {each!r}")
    if not labelled:
        raise ValueError("give at least one contrast, such as 'x1 - x2'")
    return labelled


def _split(text: str) -> list[str]:
    """At the commas that stand outside all brackets and backticks."""
    parts = [""]
    for piece in re.split(r"(`[^`]*`|,)", text):
        closed = sum(map(parts[-1].count, "([")) == sum(map(parts[-1].count, ")]"))
        if piece == "," and closed:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def read_contrast(text: str, names: Sequence[str]) -> Callable[[Floats], Floats]:
    """The function of rows of values, which have these names. ``a = b`` stands for a − b."""
    places = {name: place for place, name in enumerate(names)}
    present = sorted((name for name in names if name in text), key=len, reverse=True)
    known = "|".join(map(re.escape, present)) or "(?!)"
    used: dict[str, int] = {}

    def stand_in(match: re.Match[str]) -> str:
        used[key := f"_{len(used)}_"] = places[match["quoted"] or match["bare"]]
        return key

    source = re.sub(rf"`(?P<quoted>{known})`|(?<![\w.])(?P<bare>{known})(?![\w.])", stand_in, text)
    source = re.sub(r"\bnp\.", "", source).replace("^", "**").replace("−", "-")
    source = " - ".join(f"({side})" for side in re.split("==?", source, maxsplit=1))
    unreadable = ValueError(
        f"cannot work out {text!r}: a contrast has numbers, + - * / ^, {', '.join(_FUNCTIONS)} "
        f"and the parameters, which are {listing(names)}"
    )

    def value(node: ast.expr, values: Floats) -> Any:
        match node:
            case ast.Name(id=key) if key in used:
                return values[:, used[key]]
            case ast.Constant(value=int(number) | float(number)):
                return np.float64(number)
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(node.left, values), value(node.right, values))
            case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(node.operand, values))
            case ast.Call(func=ast.Name(id=name), args=[only], keywords=[]) if name in _FUNCTIONS:
                return _FUNCTIONS[name](value(only, values))
        raise unreadable

    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError:
        raise unreadable from None
    if not used:
        raise unreadable

    @np.errstate(all="ignore")
    def contrast(values: Floats) -> Floats:
        if not np.isfinite(result := value(tree, values)).all():
            raise ValueError(f"{text!r} has no finite value at some plausible parameters")
        return result

    return contrast
