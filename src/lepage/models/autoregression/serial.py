"""The predictor whose rows depend on earlier residuals: moving averages, at a constant scale.

A factor 1 + θBᵏ is undone by the innovations algorithm (Brockwell and Davis, 1991, §5.2): with
r the variance of the innovation k steps back, in units of the noise's, its weight is θ/r and the
new one's variance is 1 + θ² − θ²/r. So the first seasons count for what they are worth, and
θ = −1, a season that never changes, is an ordinary value. For one factor and normal noise that is
the exact likelihood. Several are undone in turn, the longest first.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from lepage.inference.parameters import Parameter
from lepage.inference.predictor import Compiled, Inputs, kernel_address
from lepage.inference.priors import Prior
from lepage.inference.problem import Problem
from lepage.inference.rows import CENTRE, D_CENTRE, D_LOG_SCALE, LOG_SCALE, NOTHING, WORK_ROWS
from lepage.models.autoregression.history import PLACE
from lepage.models.regression.predictor import LinearPredictor, linear_kernel
from lepage.numerics.compile import lean_kernel, lean_subroutine
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import log

MAX_AVERAGES = 3
STATE, SPARE, INNOVATION = WORK_ROWS, WORK_ROWS + 2, WORK_ROWS + 4
"""Rows of ``work``: two of a volatility's state before each row, two spare, and for each moving
average its innovations and their variances."""
LINEAR, MEAN, AVERAGES, SCALE_INDEX, FITTED, LINKS = range(6)
"""Of ``Inputs.integers``. The first two are addresses of kernels, so that each is compiled once and
only if needed. From ``LINKS`` on: for each moving average and each row, the row that lies its lag
back, or −1."""


def average_parameters(lags: tuple[int, ...]) -> list[Parameter]:
    return [Parameter(f"ma{lag}", Prior(-1.0, 1.0), closed=True, reach=0.3) for lag in lags]


@lean_subroutine
def _average(weight: float, links: Ints, y: Floats, work: Floats, row: int) -> None:
    """Add one moving average to the centres and log-scales."""
    centre, log_scale, innovation, r = work[CENTRE], work[LOG_SCALE], work[row], work[row + 1]
    for i in range(len(y)):
        back, variance = links[i], 1 + weight * weight
        if back >= 0:
            gain = weight / r[back]
            centre[i] += gain * innovation[back]
            variance -= gain * weight
        innovation[i], r[i] = y[i] - centre[i], variance
    for i in range(len(y)):
        log_scale[i] += 0.5 * log(r[i])


@lean_subroutine
def _average_slope(weight: float, links: Ints, size: int, work: Floats, row: int) -> float:
    """``_average`` backwards: the slope in the weight, and those in the centres that it took."""
    d_centre, d_r, innovation, r, total = work[D_CENTRE], work[SPARE], work[row], work[row + 1], 0.0
    for i in range(size):
        d_r[i] = 0.5 * work[D_LOG_SCALE, i] / r[i]
    for i in range(size - 1, -1, -1):
        back = links[i]
        total += 2 * weight * d_r[i]
        if back >= 0:
            inverse = 1 / r[back]
            gain, d_gain = weight * inverse, d_centre[i] * innovation[back] - weight * d_r[i]
            total += d_gain * inverse - gain * d_r[i]
            d_r[back] -= d_gain * gain * inverse
            d_centre[back] -= gain * d_centre[i]
    return total


@lean_subroutine
def call_mean(
    which: int, inputs: Inputs, y: Floats, theta: Floats, size: int, work: Floats, gradient: Floats
) -> float:
    """The ``LINEAR`` or the whole ``MEAN`` kernel, which starts from log-scales of 0."""
    for i in range(0 if len(gradient) else size):
        work[LOG_SCALE, i] = 0.0
    given = inputs, y, theta, np.int64(0), size, work, gradient
    return call_address(inputs.integers[which], 0.0, given)


@lean_kernel
def mean_kernel(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    """See ``Predictor``."""
    count, p, links = inputs.integers[AVERAGES], len(inputs.columns), inputs.integers[LINKS:]
    for j in range(count if len(gradient) else 0):
        row = INNOVATION + 2 * j
        gradient[p + j] += _average_slope(theta[p + j], links[j * size :], size, work, row)
    call_mean(LINEAR, inputs, y, theta, size, work, gradient)
    for j in range(-1 if len(gradient) else count - 1, -1, -1):
        _average(theta[p + j], links[j * size :], y, work, INNOVATION + 2 * j)
    return 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class SerialPredictor(LinearPredictor):
    """After the coefficients, θ has the moving averages' and then a subclass's ``parameters``."""

    kernel = staticmethod(mean_kernel)
    serial, scratch = True, INNOVATION + 2 * MAX_AVERAGES - WORK_ROWS
    parameters: ClassVar[dict[Parameter, float]] = {}  # each with where a search begins
    states: ClassVar[int] = 0  # rows of ``work`` from ``STATE`` that the volatility needs
    penalised: ClassVar[bool] = False  # whether the likelihood alone leaves them adrift

    averages: tuple[int, ...]
    fitted: int  # rows; any after these are new
    places: Ints  # of the rows, in the series

    @property
    def varying(self) -> bool:
        return True

    @property
    def cost(self) -> float:
        return super().cost + 6e-9 * len(self.averages) + 1e-9 * len(self.parameters)

    def at(self, places: Any) -> Self:
        """For rows that stand at these places of the series."""
        places, links = np.asarray(places, np.int64), []
        for lag in self.averages:
            back = np.searchsorted(places, places - lag)
            links.append(np.where(places[back] == places - lag, back, -1))
        integers = np.concatenate([[0, 0, len(links), self.scale_index, self.fitted], *links])
        return replace(self, inputs=self.inputs._replace(integers=integers), places=places)

    def compiled(self, size: int) -> Compiled:
        integers = self.inputs.integers.copy()  # an address is good for this process alone
        integers[LINEAR] = kernel_address(linear_kernel)
        integers[MEAN] = kernel_address(mean_kernel if self.averages else linear_kernel)
        return super().compiled(size)._replace(inputs=self.inputs._replace(integers=integers))

    def take(self, rows: Any) -> Self:
        return super().take(rows).at(self.places[rows])

    def on(self, rows: Any, y_unit: float) -> Self:
        """The predictor of a ``History``'s design."""
        return super().on(rows, y_unit).at(rows.extra[PLACE])

    def trace(self, y: Floats, theta: Floats) -> Floats:
        """The kernel's ``work`` at θ."""
        work = np.empty((WORK_ROWS + self.scratch, len(y)))
        self.kernel(self.compiled(len(y)).inputs, y, np.array(theta), 0, len(y), work, NOTHING)
        return work

    @staticmethod
    def numbers(linear: Problem) -> Floats:
        """``Inputs.numbers``, given the problem with a linear predictor in place of this."""
        return NOTHING

    def own(self, thetas: Floats) -> Floats:
        """The ``parameters`` and then the noise's scale, (parameter, draw)."""
        return thetas.T[self.p + len(self.averages) : self.scale_index + 1].copy()

    @staticmethod
    def stretch(own: Any, state: Any) -> Any:
        """The factor on the noise's scale."""
        return 1.0

    @staticmethod
    def moved(own: Any, state: Any, residual: Floats) -> Any:
        """The state after this residual. The arrays broadcast."""
        return state
