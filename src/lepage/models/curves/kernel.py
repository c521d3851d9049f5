"""A curve's program, run on a block of rows: forwards for the centres, backwards for the slopes.

``Inputs.integers`` holds the numbers of steps, of parameters and of rows, and then for each step
its operation, three operands, and how its values are laid out. ``Inputs.numbers`` holds
two numbers for each step, and then the curve's inputs, one after another.
"""

import math

from lepage.inference.predictor import Inputs
from lepage.inference.rows import CENTRE, D_CENTRE, D_LOG_SCALE, LOG_SCALE, WORK_ROWS, dot
from lepage.models.regression.predictor import combine_block
from lepage.numerics.compile import inner_kernel, subroutine
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp, expm1, log, log1p

CONSTANT, INPUT, PARAMETER, LESS, SELECT, ADD, SUBTRACT, MULTIPLY, DIVIDE = range(9)
EXP, EXPM1, LOG, LOG1P, SQRT, SIN, COS, ATAN, TANH, ERFC = range(9, 19)
BY_ROW, SINGLE, SPREAD = range(3)  # a value for each row; one for all; that one in every row
HEAD, WIDTH = 3, 5  # integers before the steps, and in each
FAR = 1e100  # the centre of a row in which the curve has no value, as NaN would ask for a table


@subroutine
def _forward(op: int, a: Floats, b: Floats, c: Floats, out: Floats, size: int) -> None:
    if op == ADD or op == SUBTRACT:  # noqa: SIM109
        sign = 1.0 if op == ADD else -1.0
        for i in range(size):
            out[i] = a[i] + sign * b[i]
    elif op == MULTIPLY:
        for i in range(size):
            out[i] = a[i] * b[i]
    elif op == DIVIDE:
        for i in range(size):
            out[i] = a[i] / b[i]
    elif op == EXP:
        for i in range(size):
            out[i] = exp(a[i])
    elif op == LOG:
        for i in range(size):
            out[i] = log(a[i])
    else:
        for i in range(size):
            out[i] = _rare(op, a[i], b[i], c[i])


@subroutine
def _rare(op: int, a: float, b: float, c: float) -> float:
    if op == LESS:
        return 1.0 if a < b else 0.0
    if op == SELECT:
        return a if c else b
    if op == EXPM1:
        return expm1(a)
    if op == LOG1P:
        return log1p(a)
    if op == SQRT:
        return math.sqrt(a)
    if op == SIN:
        return math.sin(a)
    if op == COS:
        return math.cos(a)
    if op == ATAN:
        return math.atan(a)
    return math.tanh(a) if op == TANH else math.erfc(a)


@subroutine
def _slope(op: int, second: bool, a: float, b: float, c: float, value: float) -> float:
    """Of a step's value, in its first or its ``second`` operand."""
    if op == ADD or op == SUBTRACT:  # noqa: SIM109
        return -1.0 if second and op == SUBTRACT else 1.0
    if op == MULTIPLY:
        return a if second else b
    if op == DIVIDE:
        return (-value if second else 1.0) / b
    if op == EXP or op == EXPM1:  # noqa: SIM109
        return value if op == EXP else value + 1
    if op == LOG or op == LOG1P:  # noqa: SIM109
        return 1 / (a if op == LOG else a + 1)
    if op == SELECT:
        return 1.0 if (c == 0) == second else 0.0
    if op == SQRT:
        return 0.5 / value
    if op == SIN or op == COS:  # noqa: SIM109
        return math.cos(a) if op == SIN else -math.sin(a)
    if op == ATAN:
        return 1 / (1 + a * a)
    return 1 - value * value if op == TANH else -2 / math.sqrt(math.pi) * math.exp(-a * a)


@inner_kernel
def curve_kernel(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    """See ``Predictor``. The scratch rows hold each step's values, and then their adjoints."""
    code, numbers, scale_columns = inputs.integers, inputs.numbers, inputs.scale_columns
    count, p, n = code[0], code[1], code[2]
    values, adjoints, last = work[WORK_ROWS:], work[WORK_ROWS + count :], count - 1
    if not len(gradient):
        for k in range(count):
            step, out = code[HEAD + WIDTH * k :], values[k]
            if step[0] == INPUT:
                column = numbers[2 * count + step[1] * n + first :]
                for i in range(size):
                    out[i] = column[i]
            elif step[0] == CONSTANT:
                out[0] = numbers[2 * k]
            elif step[0] == PARAMETER:
                out[0] = numbers[2 * k] + numbers[2 * k + 1] * theta[step[1]]
            else:
                a, b, c = values[step[1]], values[step[2]], values[step[3]]
                _forward(step[0], a, b, c, out, 1 if step[4] else size)
            shared = out[0]
            for i in range(size if step[4] == SPREAD else 0):
                out[i] = shared
        for i in range(size):
            work[CENTRE, i] = values[last, i] if abs(values[last, i]) < FAR else FAR
        if len(scale_columns) or len(inputs.offsets) > 1:
            offset = inputs.offsets[1] if len(inputs.offsets) > 1 else y[:0]
            combine_block(scale_columns, theta[p:], offset, first, size, work[LOG_SCALE])
        return 0.0
    for j in range(len(scale_columns)):
        gradient[p + j] += dot(work[D_LOG_SCALE], scale_columns[j][first:], size)
    for k in range(count):
        for i in range(1 if code[HEAD + WIDTH * k + 4] == SINGLE else size):
            adjoints[k, i] = 0.0
    for i in range(size):
        adjoints[last, i] = work[D_CENTRE, i] if work[CENTRE, i] != FAR else 0.0
    for k in range(last, -1, -1):
        step, adjoint, value = code[HEAD + WIDTH * k :], adjoints[k], values[k]
        op = step[0]
        if step[4] == SPREAD:
            adjoint[0] = dot(adjoint, y[:0], size)
        if op == PARAMETER:
            gradient[step[1]] += adjoint[0] * numbers[2 * k + 1]
        for side in range(0 if op <= LESS else 2 if op <= DIVIDE else 1):
            a, b, c, out = (
                values[step[1]],
                values[step[2]],
                values[step[3]],
                adjoints[step[1 + side]],
            )
            if code[HEAD + WIDTH * step[1 + side]] < PARAMETER:
                continue
            for i in range(1 if step[4] else size):
                term = adjoint[i] * _slope(op, side == 1, a[i], b[i], c[i], value[i])
                out[i] += term if term == term else 0.0  # 0·∞, as at the logarithm of a dose of 0
    return 0.0
