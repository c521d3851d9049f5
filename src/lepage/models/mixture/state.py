"""What a chain knows between iterations, and the data as the moves see them."""

from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import lean_subroutine
from lepage.numerics.types import Floats, Ints

KAPPA, DF, TAIL, ALPHA, THETA = range(5)  # places in ``State.numbers``


class State(NamedTuple):
    """Arrays that the moves change in place."""

    labels: Ints  # each point's component
    scales: Floats  # the root of each point's weight; 1 under normal components
    root: Floats  # [block, row, column]: the Cholesky factor of the base measure's scale
    numbers: Floats

    def copy(self) -> "State":
        return State._make(part.copy() for part in self)


class Draw(NamedTuple):
    """What a fit keeps of one state."""

    labels: np.ndarray  # each row's cluster
    groups: Ints  # each component's cluster
    sizes: Ints  # with ``factors``, the components as in ``Clusters``
    factors: Floats
    root: Floats
    numbers: Floats


@lean_subroutine
def rotate(values: np.ndarray, shift: int, out: np.ndarray) -> None:
    """``out = np.roll(values, -shift)``."""
    cut = len(values) - shift
    for source, target in ((values[shift:], out[:cut]), (values[:shift], out[cut:])):
        for i in range(len(source)):
            target[i] = source[i]


@lean_subroutine
def whiten(data: Floats, shift: int, root: Floats, scales: Floats, x: Floats) -> None:
    """Write the data, begun at point ``shift``, whitened by ``root`` and times ``scales``."""
    blocks, width, n = data.shape
    for g in range(blocks):
        for r in range(width):
            out = x[g, r]
            rotate(data[g, r], shift, out)
            for i in range(n):
                out[i] *= scales[i]
            if r:
                for c in range(1, r):
                    column, slope = x[g, c], root[g, r - 1, c - 1]
                    for i in range(n):
                        out[i] -= slope * column[i]
                unit = 1 / root[g, r - 1, r - 1]
                for i in range(n):
                    out[i] *= unit
