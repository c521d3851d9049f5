"""From a curve's formula to the steps of its kernel.

The formula is run once on stand-ins that write down what is done to them. So it may call the
user's own functions, as long as those are made of NumPy's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from lepage.models.curves import kernel as ops
from lepage.models.curves.anchors import Anchors
from lepage.numerics.types import Floats, Ints

MAX_POWER = 16  # of whole powers that are multiplied out, so that a negative base has one
MAX_STEPS = 5000


class Program(NamedTuple):
    """Rows of ``steps`` and of ``numbers``, as the kernel reads them."""

    steps: Ints
    numbers: Floats


@dataclass
class _Tape:
    steps: list[tuple[int, ...]] = field(default_factory=list)
    numbers: list[tuple[float, float]] = field(default_factory=list)
    known: dict[Any, "_Value"] = field(default_factory=dict)

    def add(self, step: tuple[int, ...], numbers: tuple[float, float] = (0.0, 0.0)) -> "_Value":
        if len(self.steps) >= MAX_STEPS:
            raise ValueError(f"the curve takes more than {MAX_STEPS:,} operations")
        if (step, numbers) not in self.known:
            self.known[step, numbers] = _Value(self, len(self.steps))
            self.steps.append(step)
            self.numbers.append(numbers)
        return self.known[step, numbers]

    def place(self, operand: Any) -> int:
        if isinstance(operand, _Value):
            return operand.place
        if np.ndim(operand):
            raise TypeError("an array that is not a column")
        return self.add((ops.CONSTANT, 0, 0, 0, True), (float(operand), 0.0)).place


class _Value(NDArrayOperatorsMixin):
    """Stands for a step's value in every row."""

    def __init__(self, tape: _Tape, place: int) -> None:
        self.tape, self.place = tape, place

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # of x += y, which binds the result anyway
        return self.__array_function__(ufunc, (), inputs, options)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function.__name__ not in _RULES:
            raise TypeError(f"the function {function.__name__}")
        return _RULES[function.__name__](*inputs, **options)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a function that needs an array")

    def __bool__(self) -> NoReturn:
        raise TypeError("a condition outside ifelse()")


def _operation(op: int) -> Callable[..., Any]:
    def apply(*operands: Any) -> _Value:
        tape = next(each.tape for each in operands if isinstance(each, _Value))
        places = [tape.place(each) for each in operands]
        uniform = all(tape.steps[place][-1] for place in places)
        return tape.add((op, *(places * 3)[:3], uniform))

    return apply


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Real) and exponent in range(-MAX_POWER, MAX_POWER + 1):
        product = math.prod([base] * abs(int(exponent)))  # type: ignore[call-overload]
        return 1 / product if exponent < 0 else product
    return np.exp(exponent * np.log(base))


_SAME_NAME = "add subtract multiply divide less exp expm1 log log1p sqrt sin cos tanh"
_select = _operation(ops.SELECT)
_RULES: dict[str, Callable[..., Any]] = {
    **{name: _operation(getattr(ops, name.upper())) for name in _SAME_NAME.split()},
    "arctan": _operation(ops.ATAN),
    "erfc": _operation(ops.ERFC),
    "where": lambda condition, a, b: _select(a, b, condition),
    "power": _power,
    "float_power": _power,
    "negative": lambda x: 0 - x,
    "positive": lambda x: x,
    "reciprocal": lambda x: 1 / x,
    "square": lambda x: x * x,
    "absolute": lambda x: _select(-x, x, x < 0),
    "fabs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "cbrt": lambda x: np.sign(x) * abs(x) ** (1 / 3),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "greater": lambda a, b: np.less(b, a),
    "less_equal": lambda a, b: 1 - np.less(b, a),
    "greater_equal": lambda a, b: 1 - np.less(a, b),
    "equal": lambda a, b: (a <= b) * (b <= a),
    "not_equal": lambda a, b: (a < b) + (b < a),
    "minimum": lambda a, b: _select(b, a, b < a),
    "maximum": lambda a, b: _select(b, a, a < b),
    "clip": lambda x, low, high: _clip(x, low, high),
    "exp2": lambda x: 2.0**x,
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "arcsin": lambda x: np.arctan(x / np.sqrt(1 - x * x)),
    "arcsinh": lambda x: _select(_arcsinh(x), -_arcsinh(-x), x >= 0),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "logit": lambda p: np.log(p / (1 - p)),
    "erf": lambda x: 1 - _RULES["erfc"](x),
    "ndtr": lambda x: _RULES["erfc"](-x / math.sqrt(2)) / 2,
}


def _clip(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _arcsinh(x: Any) -> Any:
    return np.log1p(x + x * x / (1 + np.sqrt(1 + x * x)))


def compile_curve(anchors: Anchors, factors: Floats, y_unit: float) -> Program:
    """The curve over ``y_unit``, where a coordinate is the pilot's plus its factor times θ."""
    tape, curve = _Tape(), anchors.curve
    pairs = enumerate(zip(anchors.pilot.tolist(), factors.tolist(), strict=True))
    parameters = [tape.add((ops.PARAMETER, j, 0, 0, True), pair) for j, pair in pairs]
    inputs = [tape.add((ops.INPUT, j, 0, 0, False)) for j in range(len(curve.inputs))]
    try:
        value = curve.evaluate(anchors.parameters(parameters), inputs)
    except (TypeError, AttributeError) as error:
        raise ValueError(
            f"a curve's parameters cannot enter {error}; they may enter arithmetic, comparisons, "
            "ifelse(), and NumPy's powers, logarithms and circular functions"
        ) from None
    tape.steps.append((ops.DIVIDE, tape.place(value), tape.place(y_unit), 0, False))
    steps = np.array(tape.steps, np.int64)
    read_by_rows = steps[(steps[:, -1] == ops.BY_ROW) & (steps[:, 0] > ops.PARAMETER), 1:4]
    steps[read_by_rows, -1] *= ops.SPREAD
    return Program(steps, np.array([*tape.numbers, (0.0, 0.0)]))
