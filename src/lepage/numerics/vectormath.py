"""Elementary functions without branches or calls, so that a compiled loop around them vectorises.

They are within two units in the last place, and about five times faster than the C library's in
such a loop. Elsewhere they gain nothing: use ``math``.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, type_callable

from lepage.numerics.compile import inline

_LN2_HIGH = 2977044471 / 2**32  # few bits, so that its multiples are exact
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Taylor coefficients, highest power first, as far as they count on the reduced ranges.
_EXPM1 = tuple(1 / math.factorial(n) for n in range(13, 0, -1))
_ATANH = tuple(2 / n for n in range(21, 1, -2))
_ATANH_EVEN, _ATANH_ODD = (tuple(2 / n for n in range(top, 0, -4)) for top in (13, 15))
_SIN = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(21, 1, -2))


@inline
def to_bits(x: float) -> int:
    """The 64 bits of a float, as an integer."""
    return np.float64(x).view(np.int64)  # type: ignore[return-value]


@inline
def from_bits(bits: int) -> float:
    """The float with these 64 bits."""
    return np.int64(bits).view(np.float64)


def horner(coefficients: tuple[float, ...], x: float) -> float:
    """A polynomial, highest power first."""
    return reduce(lambda total, coefficient: total * x + coefficient, coefficients)


@type_callable(horner)
def _type_horner(context: Any) -> Any:
    return lambda coefficients, x: types.float64 if x == types.float64 else None


@lower_builtin(horner, types.UniTuple, types.float64)
def _lower_horner(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    # Written out, since LLVM leaves a loop partly rolled, and then cannot vectorise around it.
    coefficients, x = cgutils.unpack_tuple(builder, arguments[0]), arguments[1]
    return reduce(lambda total, term: builder.fadd(builder.fmul(total, x), term), coefficients)


@intrinsic
def polynomial(typing: Any, table: Any, first: Any, t: Any) -> Any:
    """In compiled code, Σ table.flat[first + k]·tᵏ over k < 12, for a contiguous table.

    Where each point has its own polynomial the loop cannot vectorise, so this does, across the
    coefficients. It takes half the time of scalar code.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index, t = ir.IntType(32), values[2]

        def lanes(vector: Any, *chosen: int) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(index, len(chosen))(chosen))

        def step(high: Any, power: Any, low: Any) -> Any:
            return builder.fadd(builder.fmul(high, power), low)

        four = ir.VectorType(ir.DoubleType(), 4)
        data = context.make_array(table)(context, builder, values[0]).data
        start = builder.bitcast(builder.gep(data, [values[1]]), four.as_pointer())
        low, middle, high = (
            builder.load(builder.gep(start, [index(k)]), align=8) for k in range(3)
        )
        square = lanes(builder.insert_element(four(None), builder.fmul(t, t), index(0)), 0, 0, 0, 0)
        fourth = builder.fmul(square, square)
        cubic = step(step(high, fourth, middle), fourth, low)
        line = step(lanes(cubic, 2, 3), lanes(square, 0, 1), lanes(cubic, 0, 1))
        return step(
            builder.extract_element(line, index(1)), t, builder.extract_element(line, index(0))
        )

    return types.float64(table, first, types.float64), generate


@inline
def exp(x: float) -> float:
    """eˣ for any float."""
    x = -746.0 if x < -746.0 else x
    x = 710.0 if x > 710.0 else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    power = to_bits(rounded) - (_ROUNDER_BITS - 2046)
    half = power >> 1  # two factors reach the subnormal numbers and infinity
    return (1.0 + r * horner(_EXPM1, r)) * from_bits(half << 52) * from_bits((power - half) << 52)


@inline
def expm1(x: float) -> float:
    """eˣ − 1 for any float."""
    small, large = x * horner(_EXPM1, x), exp(x) - 1.0
    return small if abs(x) < 0.35 else large


@inline
def log(x: float) -> float:
    """The natural logarithm of any float."""
    subnormal = x < 2.0**-1022
    bits = to_bits(x * (2.0**54 if subnormal else 1.0))
    power = (bits - _ROOT_HALF_BITS) >> 52
    f = from_bits(bits - (power << 52)) - 1.0
    k = from_bits(power + _ROUNDER_BITS) - (_ROUNDER + 54 if subnormal else _ROUNDER)
    s = f / (2.0 + f)
    value = k * _LN2_HIGH + (f - (s * (f - s * s * horner(_ATANH, s * s)) - k * _LN2_LOW))
    value = value if x < math.inf else x
    value = -math.inf if x == 0 else value
    return math.nan if x < 0 else value


@inline
def log_finite(x: float) -> float:
    """log x for 2⁻¹⁰²² ≤ x < ∞, within 2e-14, in half the time. Any other x gives some number."""
    power = (to_bits(x) - _ROOT_HALF_BITS) >> 52
    mantissa = from_bits(to_bits(x) - (power << 52))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    fourth = square * square  # two short chains of steps, which do not wait for each other
    series = horner(_ATANH_EVEN, fourth) + square * horner(_ATANH_ODD, fourth)
    return (from_bits(power + _ROUNDER_BITS) - _ROUNDER) * math.log(2) + s * series


@inline
def log1p(x: float) -> float:
    """log(1 + x) for any float."""
    total = 1.0 + x
    lost = (x - (total - 1.0)) / total
    return log(total) + (lost if abs(x) < 1 else 0.0)


@inline
def sin(x: float) -> float:
    """The sine, for |x| ≤ π/2 only."""
    return x + x * (x * x) * horner(_SIN, x * x)
