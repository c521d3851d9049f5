"""Threshold GARCH with a power δ. After a residual e, a row's scale σ moves as

    σ^δ ← (1 − persistence)·noise_scale^δ + (rise if e > 0 else fall)·|e|^δ + persistence·σ^δ.

δ = 2 is the model of Glosten, Jagannathan and Runkle, and δ = 1 Zakoian's. δ is estimated, since
noise without a variance wants a low one. ``noise_scale`` is the scale after a long calm.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from lepage.inference.parameters import Parameter
from lepage.inference.predictor import Inputs
from lepage.inference.priors import Prior
from lepage.inference.problem import Problem
from lepage.inference.rows import CENTRE, D_CENTRE, D_LOG_SCALE, LOG_SCALE
from lepage.models.autoregression.serial import (
    FITTED,
    MEAN,
    SCALE_INDEX,
    SPARE,
    STATE,
    SerialPredictor,
    call_mean,
)
from lepage.noise.family import Family
from lepage.numerics.compile import lean_kernel
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp, log

OWN = 4  # parameters
# Before the first row, |e|^δ and the δth power of the standard deviation are a fading mean of the
# first |e|^δ, as in the package arch. A t law's squared scale is 1 − 2/df times its variance; that
# ratio is kept above a floor, since the variance may be infinite.
FADING, FIRST_ROWS, LEAST_RATIO = 0.94, 75, 0.2
LARGEST = 1e25  # of a simulated (σ/noise_scale)^δ, where a draw of the parameters is explosive
# |e|^δ stands for (e² + b²)^(δ/2) − b^δ, with b this share of the noise's scale. That is exact at
# δ = 2. Below, each row would otherwise put a cusp in the likelihood, and spoil its curvature.
BLUNT = 0.03
TINY = 1e-150


@lean_kernel
def garch_kernel(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    """See ``Predictor``. The state h is (σ/noise_scale)^δ."""
    k = inputs.integers[SCALE_INDEX]
    rise, fall, persistence, power = theta[k - 4], theta[k - 3], theta[k - 2], theta[k - 1]
    centre, h, logs, sizes = work[CENTRE], work[STATE], work[STATE + 1], work[SPARE + 1]
    ratio = 1.0
    for j in range(len(inputs.numbers)):
        ratio -= inputs.numbers[j] / theta[k + 1 + j]
    narrowing = math.pow(max(ratio, LEAST_RATIO), power / 2)
    inverse, lasting = 1 / theta[k], (rise + fall) / 2 + persistence * narrowing
    least = math.pow(BLUNT, power)
    if not len(gradient):
        call_mean(MEAN, inputs, y, theta, size, work, gradient)
        for i in range(size):
            x = (y[i] - centre[i]) * inverse
            logs[i] = 0.5 * log(x * x + BLUNT * BLUNT)
            sizes[i] = max(exp(power * logs[i]) - least, 0.0)
    count = min(FIRST_ROWS, size, inputs.integers[FITTED])
    before, share = 0.0, (1 - FADING) / (1 - math.pow(FADING, count))
    for i in range(count - 1, -1, -1):
        before = FADING * before + share * sizes[i]
    if not len(gradient):
        state = 1 - persistence + lasting * before
        for i in range(size):
            h[i] = 1 - persistence + (rise if y[i] > centre[i] else fall) * sizes[i]
        for i in range(size):
            h[i], state = state, persistence * state + h[i]
        log_scale = work[LOG_SCALE]
        for i in range(size):
            log_scale[i] += log(h[i] + TINY) / power
        return 0.0
    d_next, d_log_scale, d_centre = work[SPARE], work[D_LOG_SCALE], work[D_CENTRE]
    d_rise = d_fall = d_persistence = d_power = d_scale = d_first = 0.0
    for i in range(size):
        d_next[i] = d_log_scale[i] / (power * (h[i] + TINY))
        d_power -= d_log_scale[i] * log(h[i] + TINY) / (power * power)
    for i in range(size - 1, -1, -1):
        d_next[i], d_first = d_first, persistence * d_first + d_next[i]
    for i in range(size):
        e = y[i] - centre[i]
        d_persistence += d_next[i] * (h[i] - 1)
        d_rise += d_next[i] * sizes[i] if e > 0 else 0.0
        d_fall += 0.0 if e > 0 else d_next[i] * sizes[i]
        d_next[i] *= rise if e > 0 else fall
    for i in range(count):
        d_next[i] += d_first * lasting * share
        share *= FADING
    for i in range(size):
        x, whole = (y[i] - centre[i]) * inverse, sizes[i] + least
        pull = d_next[i] * whole * x / (x * x + BLUNT * BLUNT)
        d_power += d_next[i] * (whole * logs[i] - least * math.log(BLUNT))
        d_scale -= pull * x
        d_centre[i] -= pull * power * inverse
    gradient[k - 4] += d_rise + d_first * before / 2
    gradient[k - 3] += d_fall + d_first * before / 2
    gradient[k - 2] += d_persistence + d_first * (before * narrowing - 1)
    d_log_narrowing = d_first * persistence * before * narrowing
    gradient[k - 1] += d_power + d_log_narrowing * math.log(max(ratio, LEAST_RATIO)) / 2
    for j in range(len(inputs.numbers) if ratio > LEAST_RATIO else 0):
        df = theta[k + 1 + j]
        gradient[k + 1 + j] += d_log_narrowing * power * inputs.numbers[j] / (2 * ratio * df * df)
    gradient[k] += d_scale * power * inverse
    return call_mean(MEAN, inputs, y, theta, size, work, gradient)


def _df_weights(family: Family) -> Floats:
    """Of each 1/shape in 2/df, where the shapes are degrees of freedom."""
    shapes = family.shapes
    return np.array([2 / len(shapes) for shape in shapes if shape.name.endswith("_df")], float)


def _bounded(name: str, prior: Prior, error: float, reach: float) -> Parameter:
    return Parameter(f"volatility_{name}", prior, closed=True, error=error, reach=reach)


@dataclass(frozen=True, eq=False, kw_only=True)
class GarchPredictor(SerialPredictor):
    """The priors are uniform, the persistence's in log(1 − persistence).

    ``rise`` and ``fall`` grow with 1 − persistence, so one that was uniform itself would draw it
    down. The power's range goes past 2, so that an interval can hold that common value.
    """

    kernel = staticmethod(garch_kernel)
    states, curved = 1, True
    parameters: ClassVar[dict[Parameter, float]] = {
        _bounded("rise", Prior(0.0, 2.0), 0.3, 0.1): 0.05,
        _bounded("fall", Prior(0.0, 2.0), 0.3, 0.1): 0.08,
        _bounded("persistence", Prior(0.0, 0.9999, co_power=-1.0), 0.3, 0.1): 0.9,
        _bounded("power", Prior(0.25, 3.0), 8.0, 0.4): 1.2,
    }

    @staticmethod
    def numbers(linear: Problem) -> Floats:
        return _df_weights(linear.family)

    def under(self, family: Family) -> Self:
        return replace(self, inputs=self.inputs._replace(numbers=_df_weights(family)))

    @staticmethod
    def stretch(own: Any, state: Any) -> Any:
        return state[0] ** (1 / own[3])

    @staticmethod
    def moved(own: Any, state: Any, residual: Floats) -> Any:
        rise, fall, persistence, power, scale = own
        push = np.where(residual > 0, rise, fall) * (
            np.hypot(residual / scale, BLUNT) ** power - BLUNT**power
        )
        return (np.minimum(1 - persistence + push + persistence * state[0], LARGEST),)
