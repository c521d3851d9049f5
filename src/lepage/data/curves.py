"""A mean that is not linear in its parameters, such as ``top / (1 + exp((mid - x) / width))``."""

import ast
import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lepage.data.expressions import Expression, known_name
from lepage.data.functions import KNOWN, LAGS
from lepage.numerics.types import Floats

COMPLEX_STEP = 1e-30  # of a parameter's size; no difference is taken, so nothing cancels
CENTRAL_STEP = 6e-6  # the cube root of the rounding error balances it against the truncation
# Functions whose value at x + ih holds their slope. Complex numbers compare by their real parts.
_ANALYTIC = {
    *("exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "sqrt", "square", "power"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "arctan", "plogis", "qlogis"),
    *("where", "ifelse", "minimum", "maximum", "pmin", "pmax", "I", "offset"),
}


@dataclass(frozen=True)
class Mean:
    """A curve's code. Its parameters are among the expression's columns."""

    expression: Expression
    parameters: list[str]

    @property
    def columns(self) -> list[str]:
        return [name for name in self.expression.columns if name not in self.parameters]

    def split(self) -> tuple[ast.expr, list[ast.expr]]:
        """The code with a stand-in for each largest part that has no parameter, and those parts."""
        parts: list[ast.expr] = []

        def uses(node: ast.AST, names: Sequence[str]) -> bool:
            called = [n.func for n in ast.walk(node) if isinstance(n, ast.Call)]
            found = (n for n in ast.walk(node) if isinstance(n, ast.Name) and n not in called)
            return any(n.id in names for n in found)

        def strip(node: ast.expr) -> ast.expr:
            if not uses(node, self.parameters):
                if not uses(node, self.columns):
                    return node
                parts.append(node)
                return ast.Name(f"input {len(parts) - 1}", ast.Load())
            match node := copy.copy(node):
                case ast.Name():
                    node.id = f"parameter {self.parameters.index(node.id)}"
                case ast.BinOp():
                    node.left, node.right = strip(node.left), strip(node.right)
                case ast.UnaryOp():
                    node.operand = strip(node.operand)
                case ast.Compare(comparators=[other]):
                    node.left, node.comparators = strip(node.left), [strip(other)]
                case ast.Call(func=ast.Name(id=name)) if self._is_elementwise(name):
                    node.args = [strip(argument) for argument in node.args]
                    node.keywords = [ast.keyword(k.arg, strip(k.value)) for k in node.keywords]
                case _:
                    raise ValueError(
                        f"a parameter can only enter arithmetic and functions of one row at a "
                        f"time, unlike {ast.unparse(node)!r}"
                    )
            return node

        return strip(self.expression.tree), parts

    def _is_elementwise(self, name: str) -> bool:
        function = self.expression.lookup(name)
        if isinstance(function, np.ufunc) or name.rpartition(".")[2] in {*_ANALYTIC, "clip"}:
            return True
        return known_name(function) is None and name not in LAGS

    def on(self, inputs: Sequence[Floats], size: int) -> "Curve":
        """The curve on the rows in which its inputs have these values."""
        return Curve(self, np.reshape(inputs, (len(inputs), size)))

    def inputs(self) -> list[Expression]:
        """The parts without parameters. They share the state, in which each has its own places."""
        expressions = []
        for part in self.split()[1]:
            used = {node.id for node in ast.walk(part) if isinstance(node, ast.Name)}
            columns = [name for name in self.columns if name in used]
            expressions.append(replace(self.expression, text=ast.unparse(part), columns=columns))
            vars(expressions[-1])["tree"] = part
        return expressions


@dataclass(frozen=True)
class Curve:
    """A nonlinear mean on some rows, in the data's own units."""

    mean: Mean
    inputs: Floats  # (input, row)

    @property
    def parameters(self) -> list[str]:
        return self.mean.parameters

    def take(self, rows: Any) -> "Curve":
        """The curve on some of its rows."""
        return Curve(self.mean, self.inputs[:, rows])

    def __call__(self, points: Any) -> Floats:
        """The mean, (..., row), at points of shape (..., parameter). NaN where it has none."""
        return self._values(np.asarray(points, float))

    def jacobian(self, points: Any) -> Floats:
        """The mean's slopes, (..., parameter, row)."""
        points = np.asarray(points, float)[..., None, :]
        sizes = np.where(points == 0, 1, np.abs(points)).swapaxes(-1, -2)
        moves = sizes * np.eye(len(self.parameters))

        def central() -> Floats:
            above, below = (self(points + s * CENTRAL_STEP * moves) for s in (1, -1))
            return (above - below) / (2 * CENTRAL_STEP * sizes)

        with np.errstate(all="ignore"):
            if not self._compiled[2]:
                return central()
            slopes = self._values(points + 1j * COMPLEX_STEP * moves).imag / (COMPLEX_STEP * sizes)
            # Complex arithmetic loses an infinity, such as the log of a dose of zero.
            return (
                slopes
                if (finite := np.isfinite(slopes)).all()
                else np.where(finite, slopes, central())
            )

    def evaluate(self, parameters: Iterable[Any], inputs: Iterable[Any]) -> Any:
        """The code's value for whatever stands for its parameters and its inputs."""
        own = {f"parameter {i}": value for i, value in enumerate(parameters)}
        own |= {f"input {i}": value for i, value in enumerate(inputs)}
        with np.errstate(all="ignore"):
            return eval(*self._compiled[:2], own)

    def _values(self, points: Any) -> Any:
        values = self.evaluate(np.moveaxis(points[..., None], -2, 0), self.inputs)
        shape = (*points.shape[:-1], self.inputs.shape[1])
        return values if values.shape == shape else values + np.zeros(shape)

    @cached_property
    def _compiled(self) -> tuple[Any, dict[str, Any], bool]:
        tree, expression = self.mean.split()[0], self.mean.expression
        code = compile(ast.fix_missing_locations(ast.Expression(tree)), "formula", "eval")
        called = [ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)]
        analytic = all(
            name not in expression.values and name.removeprefix("np.") in _ANALYTIC
            for name in called
        ) and not any(isinstance(node, ast.Mod | ast.FloorDiv) for node in ast.walk(tree))
        return code, KNOWN | expression.values | {"__builtins__": {}}, analytic

    def __getstate__(self) -> dict[str, Any]:
        return {"mean": self.mean, "inputs": self.inputs}
