"""Score-driven volatility: the log of the scale is a slow part plus a fast one.

With z the residual over ``unit`` times its scale, and s = z·√((ν + 1)/(ν + z²)), each part moves as

    a ← exp(−1/memory)·a + κ·(s² − 1) − leverage·s,    κ = √(reaction² + (0.4·leverage)²).

s² − 1 is the score of a Student-t law's log-scale (Harvey, 2013). It is bounded, so the noise needs
no variance and one wild value cannot blow the scale up. It does not depend on the noise's family.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lepage.inference.parameters import Parameter
from lepage.inference.predictor import Inputs
from lepage.inference.priors import Prior, log_normal
from lepage.inference.problem import Problem
from lepage.inference.rows import CENTRE, D_CENTRE, D_LOG_SCALE, LOG_SCALE
from lepage.models.autoregression.serial import (
    SCALE_INDEX,
    SPARE,
    STATE,
    SerialPredictor,
    mean_kernel,
)
from lepage.numerics.compile import inline, kernel
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp

# With less κ for its leverage, a huge rise would lower the scale, and so enlarge the next s.
GUARD = 0.4
FARTHEST = 100.0  # of the log-scale, so that no proposal overflows
OWN, UNIT = 8, "volatility_unit"  # how many parameters, and the last
LANES, TILE = 16, 64  # values of θ that move in step, and rows that they take at a time
TINY = 1e-300
PULL, TYPICAL = 0.7, 1.35  # see ``_shift``; the latter is a scale over its median residual


def _positive(name: str, median: float, sd: float, error: float) -> tuple[Parameter, float]:
    prior = log_normal(median, sd)
    return Parameter(f"volatility_{name}", prior, logarithmic=True, error=error, reach=1.0), median


def _normal(name: str, mean: float, sd: float, error: float) -> tuple[Parameter, float]:
    prior = Prior(loc=mean, scale=sd, precision=1.0)
    return Parameter(f"volatility_{name}", prior, error=error, reach=0.03), mean


@inline
def _recursion(own: Any) -> tuple[Any, ...]:
    """For each part its persistence, κ and leverage; then ν, and 1 over the unit of z."""
    return (
        np.exp(-1 / own[0]),
        np.sqrt(own[1] * own[1] + GUARD * GUARD * own[2] * own[2]),
        own[2],
        np.exp(-1 / own[3]),
        np.sqrt(own[4] * own[4] + GUARD * GUARD * own[5] * own[5]),
        own[5],
        own[6],
        1 / (own[7] * own[8]),
    )


@inline
def _shift(own: Any, log_scale: Any, numbers: Floats) -> tuple[Any, Any]:
    """The log of the user's ``unit`` over θ's, and its slope in the noise's log-scale.

    The mean of s² − 1, times the sum of memory·κ, must bring the noise's scale to the data's
    typical one. That ties the unit to a curved ridge, which this straightens.
    """
    terms = _recursion(own)
    slope = numbers[0] / (1 + own[0] * terms[1] + own[3] * terms[4])
    return slope * (log_scale - numbers[1]), slope


@inline
def _step(terms: Any, slow: Any, fast: Any, square: Any, u: Any) -> tuple[Any, Any, Any]:
    """The next two parts, and s/u. ``square`` is exp(2·(slow + fast)); u is z times its root."""
    spread = terms[6] * square + (u * u + TINY)
    share = (terms[6] + 1) / spread
    ratio = np.sqrt(spread) * (share / np.sqrt(terms[6] + 1))  # root and quotient run side by side
    s, s2 = u * ratio, u * u * share
    return (
        terms[0] * slow - terms[1] + terms[1] * s2 - terms[2] * s,
        terms[3] * fast - terms[4] + terms[4] * s2 - terms[5] * s,
        ratio,
    )


@inline
def _bounded(log_scale: float) -> float:
    return min(max(log_scale, -FARTHEST), FARTHEST)


@kernel
def score_kernel(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    """See ``Predictor``. The slopes come from the recursion run backwards."""
    start = inputs.integers[SCALE_INDEX] - OWN
    own, centre = theta[start:].copy(), work[CENTRE]
    shift, slope = _shift(own, math.log(own[8]), inputs.numbers)
    own[7] *= math.exp(shift)
    terms, slows, fasts, ratios = _recursion(own), work[STATE], work[STATE + 1], work[SPARE + 1]
    slow = fast = 0.0
    if not len(gradient):
        mean_kernel(inputs, y, theta, first, size, work, gradient)
        for i in range(size):
            slows[i], fasts[i], u = slow, fast, (y[i] - centre[i]) * terms[7]
            work[LOG_SCALE, i] += _bounded(slow + fast)
            square = math.exp(2 * _bounded(slow + fast))
            slow, fast, ratios[i] = _step(terms, slow, fast, square, u)
        return 0.0
    df, sums = terms[6], gradient[start:]
    keep_slow = push_slow = tilt_slow = keep_fast = push_fast = tilt_fast = d_df = d_unit = 0.0
    inverse, inverse_more = 1 / df, 1 / (df + 1)
    for i in range(size - 1, -1, -1):  # slow and fast are now the slopes in the next row's parts
        s = (y[i] - centre[i]) * terms[7] * ratios[i]
        room = 1 - s * s * inverse_more
        keep_slow, keep_fast = keep_slow + slow * slows[i], keep_fast + fast * fasts[i]
        push_slow, push_fast = push_slow + slow * (s * s - 1), push_fast + fast * (s * s - 1)
        tilt_slow, tilt_fast = tilt_slow - slow * s, tilt_fast - fast * s
        d_s = slow * (2 * terms[1] * s - terms[2]) + fast * (2 * terms[4] * s - terms[5])
        d_df += d_s * (0.5 * s * (inverse_more - room * inverse))
        d_unit -= d_s * (s * room)
        work[D_CENTRE, i] -= d_s * (ratios[i] * room * terms[7])
        both = work[D_LOG_SCALE, i] - d_s * (s * room)
        slow, fast = terms[0] * slow + both, terms[3] * fast + both
    d_gain = -d_unit * shift * slope / PULL
    for j, keep, push, tilt in (
        (0, keep_slow, push_slow, tilt_slow),
        (3, keep_fast, push_fast, tilt_fast),
    ):
        d_square = (push + d_gain * own[j]) / terms[j + 1]  # the slope in κ²/2
        sums[j] += keep * terms[j] / (own[j] * own[j]) + d_gain * terms[j + 1]
        sums[j + 1] += d_square * own[j + 1]
        sums[j + 2] += tilt + d_square * GUARD * GUARD * own[j + 2]
    sums[6] += d_df
    sums[7] += d_unit / theta[start + 7]
    sums[8] += d_unit * (1 + slope) / own[8]
    return mean_kernel(inputs, y, theta, first, size, work, gradient)


@kernel
def _in_step(terms: Floats, y: Floats, centres: Floats, log_scales: Floats) -> None:
    """Add the log-scales of up to ``LANES`` draws. Time is serial, but draws fill SIMD lanes."""
    lanes, size = centres.shape
    memory = np.zeros((10 + TILE) * LANES)  # at fixed offsets, which plainly do not overlap
    for d in range(LANES):
        for j in range(8):
            memory[(2 + j) * LANES + d] = terms[j, min(d, lanes - 1)]
    for first in range(0, size, TILE):
        count, values = min(TILE, size - first), y[first:]
        for d in range(lanes):
            centre, inverse = centres[d, first:], terms[7, d]
            for i in range(count):
                memory[(10 + i) * LANES + d] = (values[i] - centre[i]) * inverse
        for i in range(count):
            row = memory[(10 + i) * LANES :]
            for d in range(lanes):
                slow, fast, u = memory[d], memory[LANES + d], row[d]
                own = (
                    memory[2 * LANES + d],
                    memory[3 * LANES + d],
                    memory[4 * LANES + d],
                    memory[5 * LANES + d],
                    memory[6 * LANES + d],
                    memory[7 * LANES + d],
                    memory[8 * LANES + d],
                )
                row[d] = both = _bounded(slow + fast)
                memory[d], memory[LANES + d], _ = _step(own, slow, fast, exp(2 * both), u)
        for d in range(lanes):
            out = log_scales[d, first:]
            for i in range(count):
                out[i] += memory[(10 + i) * LANES + d]


@dataclass(frozen=True, eq=False, kw_only=True)
class ScorePredictor(SerialPredictor):
    """The priors are centred on what daily returns show. They keep the two parts apart."""

    kernel = staticmethod(score_kernel)
    states, batch, penalised = 2, 2 * LANES, True
    parameters: ClassVar[dict[Parameter, float]] = dict(
        [
            _positive("slow_memory", 200.0, 0.25, 12.0),
            _normal("slow_reaction", 0.026, 0.007, 0.2),
            _normal("slow_leverage", 0.0, 0.008, 0.25),
            _positive("fast_memory", 10.0, 0.4, 14.0),
            _normal("fast_reaction", 0.022, 0.011, 0.4),
            _normal("fast_leverage", 0.0, 0.035, 0.45),
            _positive("df", 12.0, 0.3, 14.0),
            _positive("unit", 1.0, 0.3, 1.5),
        ]
    )

    def uncentre(self, values: Floats) -> None:
        """Only a reaction's size counts. θ keeps its sign, as the posterior is then near normal."""
        super().uncentre(values)
        own, numbers = np.moveaxis(values, -1, 0)[self.scale_index - OWN :], self.inputs.numbers
        own[7] *= np.exp(_shift(own, np.log(own[8]) - numbers[2], numbers)[0])
        own[[1, 4]] = np.abs(own[[1, 4]])

    def own(self, thetas: Floats) -> Floats:
        own = super().own(thetas)
        own[7] *= np.exp(_shift(own, np.log(own[8]), self.inputs.numbers)[0])
        return own

    @staticmethod
    def numbers(linear: Problem) -> Floats:
        """``PULL``, or 0 if the user names the unit; the typical log-scale; log(y's unit)."""
        named = UNIT in {*linear.parameters.fixed, *linear.parameters.own}
        # Without regressors the standard unit is the median residual.
        spread = linear.starts.spread if len(linear.predictor.inputs.columns) > 1 else 1.0
        return np.array([0.0 if named else PULL, *np.log([TYPICAL * spread, linear.y_unit])])

    def locate(self, y: Floats, thetas: Floats) -> tuple[Floats, Floats]:
        centres, log_scales = SerialPredictor(**vars(self)).locate(y, thetas)
        terms = np.array(_recursion(self.own(thetas)))
        for first in range(0, len(thetas), LANES):
            some = slice(first, first + LANES)
            _in_step(terms[:, some].copy(), y, centres[some], log_scales[some])
        return centres, log_scales

    @staticmethod
    def stretch(own: Any, state: Any) -> Any:
        return np.exp(np.clip(state[0] + state[1], -FARTHEST, FARTHEST))

    @staticmethod
    def moved(own: Any, state: Any, residual: Floats) -> Any:
        terms, square = _recursion(own), ScorePredictor.stretch(own, state) ** 2
        return _step(terms, state[0], state[1], square, residual * terms[7])[:2]
