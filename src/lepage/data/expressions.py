"""The Python in a formula: what its names stand for, and whether it is safe to store."""

import ast
import builtins
import copy
import keyword
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.functions import FUNCTIONS, KNOWN, METHODS

_WORD = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|!=|\^|%%|%in%|[&|!]"""
    r"|`(?P<quoted>[^`]*)`|(?<![\w.])(?P<name>[^\W\d]\w*(?:\.\w+)*)(?=(?P<called>\s*\()?)"
)
# R's operators. As words, & and | bind less tightly than a comparison, as they do there.
_OPERATORS = {"^": "**", "%%": "%", "%in%": " in ", "&": " and ", "|": " or ", "!": " not "}
_MODULES = {"np": np, "pd": pd}
# A caller's ``from math import log`` is not meant to replace the formula's own.
_LIBRARIES = {"builtins", "math", "statistics", "numpy", "pandas", "sklearn", "patsy", "formulaic"}
_SAFE_SYNTAX = (
    *(ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Dict, ast.Subscript, ast.Attribute),
    *(ast.Call, ast.keyword, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare),
    *(ast.Load, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)


@dataclass(frozen=True)
class Expression:
    """A column's name, or Python code on some columns."""

    text: str
    columns: list[str]
    values: dict[str, Any] = field(default_factory=dict)  # the caller's, as they were at the fit
    state: dict[str, Any] = field(default_factory=dict)  # what the fit learnt, by place in the text

    @property
    def is_column(self) -> bool:
        return self.columns == [self.text]

    @cached_property
    def tree(self) -> ast.expr:
        if self.is_column:
            return ast.Name(self.text, ast.Load())
        return _parse(self.text, {*self.columns, *self.values})

    def lookup(self, name: str) -> Any:
        """What a name stands for, other than a column."""
        return self.values[name] if name in self.values else KNOWN[name]

    def unsafe_part(self) -> str | None:
        """The first thing in the code that is not on the lists of what is harmless."""
        for name, value in self.values.items():
            if not is_plain(value) and known_name(value) is None:
                return f"your own {name!r}"
        for node in ast.walk(self.tree):
            match node:
                case ast.Attribute(attr=name) if name not in METHODS:
                    return f"'.{name}'"
                case ast.keyword(arg=argument) if argument is None or argument.startswith("_"):
                    return f"the argument {argument or '**'!r}"
                case ast.Name(id=name) if name not in {*self.columns, *self.values, *KNOWN}:
                    return repr(name)
                case _ if not isinstance(node, _SAFE_SYNTAX):
                    return repr(ast.unparse(node))
        return None


def is_plain(value: Any) -> bool:
    """Whether a value is only numbers, dates and text."""
    if isinstance(value, dict):
        return is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufU"
    return isinstance(value, str | int | float | pd.Timestamp | pd.Timedelta | None)


def known_name(function: Any) -> str | None:
    """The name that formulas have for a function, if any."""
    return next((name for name, known in FUNCTIONS.items() if known is function), None)


def is_row_array(value: Any, size: int) -> bool:
    """Whether a value has one cell for each of ``size`` rows."""
    if isinstance(value, list | tuple | range):
        return len(value) == size and not np.ndim(value[0])
    return getattr(value, "shape", None) == (size,)


def bind(text: str, labels: Collection[str], namespace: Mapping[str, Any], size: int) -> Expression:
    """Decide what each name in the code is: a column first, then the caller's, then ours.

    An array of the caller's with a value for each row counts as a column.
    """
    values = dict(_module_members(text, labels, namespace))
    tree = _parse(text, {*labels, *values})
    nodes = list(ast.walk(tree))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    columns = []
    for node in nodes:
        if not isinstance(node, ast.Name) or node.id in local or node.id in values:
            continue
        name, own = node.id, namespace.get(node.id)
        if node not in called and (name in labels or is_row_array(own, size)):
            columns.append(name)
        elif name in namespace and _is_meant(name, own, node in called):
            values[name] = copy.deepcopy(own) if is_plain(own) else own
        elif name not in KNOWN and hasattr(builtins, name):
            values[name] = getattr(builtins, name)
        elif name not in KNOWN and node in called:
            raise ValueError(f"cannot work out {text!r}: there is no function {name!r}")
        elif name not in KNOWN:
            columns.append(name)  # in another case perhaps; if not, reading it will say so
    return Expression(text, list(dict.fromkeys(columns)), values)


def _is_meant(name: str, own: Any, called: bool) -> bool:
    if not callable(own):
        return not called
    library = str(getattr(own, "__module__", "numpy")).partition(".")[0]
    return name not in KNOWN or library not in _LIBRARIES


def _module_members(
    text: str, labels: Collection[str], namespace: Mapping[str, Any]
) -> Iterator[tuple[str, Any]]:
    """``stats.zscore`` and the like. Keeping these and not their modules lets a fit be pickled."""
    for match in _WORD.finditer(text):
        name, *rest = (match["name"] or "").split(".")
        value = namespace.get(name, _MODULES.get(name))
        if not isinstance(value, ModuleType) or match["name"] in labels:
            continue
        while rest and isinstance(value, ModuleType):
            if not hasattr(value, rest[0]):
                raise ValueError(f"cannot work out {text!r}: there is no {name}.{rest[0]}")
            name, value = f"{name}.{rest[0]}", getattr(value, rest.pop(0))
        if name not in KNOWN and not isinstance(value, ModuleType):
            yield name, value


def _mask(
    text: str, names: Collection[str], operators: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """The text with these operators replaced, and a stand-in for each name that is no Python."""
    masked: dict[str, str] = {}

    def stand_in(spelling: str) -> str:
        masked[f"_name{len(masked)}_"] = spelling
        return f"_name{len(masked) - 1}_"

    def replace(match: re.Match[str]) -> str:
        if match["quoted"] is not None:
            return stand_in(match[0])
        if match["name"] is None:
            return operators.get(match[0], match[0])
        name = match["name"]
        while name and name not in names and name not in KNOWN:
            name = name.rpartition(".")[0]
        if "." in name or keyword.iskeyword(name):
            return stand_in(name) + match[0][len(name) :]
        return match[0]

    return _WORD.sub(replace, text.replace("\n", " ")).strip(), masked


def _syntax(source: str, text: str) -> ast.expr:
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"cannot work out {text!r}: {error.msg}") from None


def _parse(text: str, names: Collection[str]) -> ast.expr:
    source, masked = _mask(text, names, _OPERATORS)

    class Restore(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            node.id = masked.get(node.id, node.id).strip("`")
            return node

        def visit_Call(self, node: ast.Call) -> ast.AST:
            match node:
                case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                    return ast.copy_location(ast.Name(name, ast.Load()), node)
            return self.generic_visit(node)

    return Restore().visit(_syntax(source, text))


def tidy(text: str, labels: Collection[str]) -> str:
    """Code with Python's own spacing, to name a term by. R's operators leave it as typed."""
    source, masked = _mask(text, labels, {})
    if re.search(r"\^|%%|%in%|!(?!=)", source):
        return text.strip()
    spaced = ast.unparse(_syntax(source, text))
    spaced = re.sub(r"_name\d+_", lambda match: masked.get(match[0], match[0]), spaced)
    # Python drops parentheses round a & b that R's precedence needs.
    if re.search(r"[&|]", source) and ast.dump(_parse(spaced, labels)) != ast.dump(
        _parse(text, labels)
    ):
        return text.strip()
    return spaced
