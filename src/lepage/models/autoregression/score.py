"""Score-driven volatility: the log of the scale is a slow part plus a fast one.

With z the residual over ``unit`` times its scale, and s = z·√((ν + 1)/(ν + z²)), each part moves as

    a ← exp(−1/memory)·a + κ·(s² − 1) − leverage·s,    κ = √(reaction² + (0.4·leverage)²).

s² − 1 is the score of a Student-t law's log-scale (Harvey, 2013). It is bounded, so the noise needs
no variance and one wild value cannot blow the scale up. It does not depend on the noise's family.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from lepage.inference.parameters import Parameter
from lepage.inference.predictor import Inputs
from lepage.inference.priors import Prior, log_normal
from lepage.inference.problem import Problem
from lepage.inference.rows import CENTRE, D_CENTRE, D_LOG_SCALE, LOG_SCALE, Noise, Observed
from lepage.models.autoregression.serial import (
    MEAN,
    SCALE_INDEX,
    SPARE,
    STATE,
    SerialPredictor,
    call_mean,
)
from lepage.noise.family import ROWS, VALUE, Family, X
from lepage.numerics.compile import inline, lean_kernel
from lepage.numerics.pointers import call_address
from lepage.numerics.threads import blocks, checkpoint
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp

# With less κ for its leverage, a huge rise would lower the scale, and so enlarge the next s.
GUARD = 0.4
FARTHEST = 100.0  # of the log-scale, so that no proposal overflows
OWN, UNIT = 8, "volatility_unit"  # how many parameters, and the last
LANES, TILE = 32, 128  # values of θ that move in step, and rows that they take at a time
TINY, HUGE = 1e-300, 1e150
TERMS = 9  # that ``_recursion`` gives
PULL, TYPICAL = 0.7, 1.35  # see ``_shift``; the latter is a scale over its median residual


def _positive(name: str, median: float, sd: float, error: float) -> tuple[Parameter, float]:
    prior = log_normal(median, sd)
    return Parameter(f"volatility_{name}", prior, logarithmic=True, error=error, reach=1.0), median


def _normal(name: str, mean: float, sd: float, error: float) -> tuple[Parameter, float]:
    prior = Prior(loc=mean, scale=sd, precision=1.0)
    return Parameter(f"volatility_{name}", prior, error=error, reach=0.03), mean


@inline
def _recursion(own: Any) -> tuple[Any, ...]:
    """For each part its persistence, κ and leverage; then ν, 1/√(ν + 1) and 1 over z's unit."""
    return (
        np.exp(-1 / own[0]),
        np.sqrt(own[1] * own[1] + GUARD * GUARD * own[2] * own[2]),
        own[2],
        np.exp(-1 / own[3]),
        np.sqrt(own[4] * own[4] + GUARD * GUARD * own[5] * own[5]),
        own[5],
        own[6],
        1 / np.sqrt(own[6] + 1),
        1 / (own[7] * own[8]),
    )


@inline
def _shift(own: Any, terms: Any, log_scale: Any, numbers: Floats) -> tuple[Any, Any]:
    """The log of the user's ``unit`` over θ's, and its slope in the noise's log-scale.

    The mean of s² − 1, times the sum of memory·κ, must bring the noise's scale to the data's
    typical one. That ties the unit to a curved ridge, which this straightens.
    """
    slope = numbers[0] / (1 + own[0] * terms[1] + own[3] * terms[4])
    return slope * (log_scale - numbers[1]), slope


@inline
def _step(terms: Any, slow: Any, fast: Any, square: Any, u: Any) -> tuple[Any, Any, Any]:
    """The next two parts, and s/u. ``square`` is exp(2·(slow + fast)); u is z times its root."""
    spread = terms[6] * square + (u * u + TINY)
    share = (terms[6] + 1) / spread
    ratio = np.sqrt(spread) * (share * terms[7])  # root and quotient run side by side
    s, s2 = u * ratio, u * u * share
    return (
        terms[0] * slow - terms[1] + terms[1] * s2 - terms[2] * s,
        terms[3] * fast - terms[4] + terms[4] * s2 - terms[5] * s,
        ratio,
    )


@inline
def _bounded(log_scale: float) -> float:
    return min(max(log_scale, -FARTHEST), FARTHEST)


@lean_kernel
def score_kernel(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    """See ``Predictor``. The slopes come from the recursion run backwards."""
    start = inputs.integers[SCALE_INDEX] - OWN
    own, centre = theta[start:], work[CENTRE]
    terms, slows, fasts, ratios = _recursion(own), work[STATE], work[STATE + 1], work[SPARE + 1]
    shift, slope = _shift(own, terms, math.log(own[8]), inputs.numbers)
    unit = terms[8] * math.exp(-shift)  # 1 over it
    slow = fast = 0.0
    if not len(gradient):
        call_mean(MEAN, inputs, y, theta, size, work, gradient)
        for i in range(size):
            slows[i], fasts[i], u = slow, fast, (y[i] - centre[i]) * unit
            work[LOG_SCALE, i] += _bounded(slow + fast)
            square = math.exp(2 * _bounded(slow + fast))
            slow, fast, ratios[i] = _step(terms, slow, fast, square, u)
        return 0.0
    df, sums = terms[6], gradient[start:]
    keep_slow = push_slow = tilt_slow = keep_fast = push_fast = tilt_fast = d_df = d_unit = 0.0
    inverse, inverse_more = 1 / df, 1 / (df + 1)
    for i in range(size - 1, -1, -1):  # slow and fast are now the slopes in the next row's parts
        s = (y[i] - centre[i]) * unit * ratios[i]
        room = 1 - s * s * inverse_more
        keep_slow, keep_fast = keep_slow + slow * slows[i], keep_fast + fast * fasts[i]
        push_slow, push_fast = push_slow + slow * (s * s - 1), push_fast + fast * (s * s - 1)
        tilt_slow, tilt_fast = tilt_slow - slow * s, tilt_fast - fast * s
        d_s = slow * (2 * terms[1] * s - terms[2]) + fast * (2 * terms[4] * s - terms[5])
        d_df += d_s * (0.5 * s * (inverse_more - room * inverse))
        d_unit -= d_s * (s * room)
        work[D_CENTRE, i] -= d_s * (ratios[i] * room * unit)
        both = work[D_LOG_SCALE, i] - d_s * (s * room)
        slow, fast = terms[0] * slow + both, terms[3] * fast + both
    d_gain = -d_unit * shift * slope / PULL
    for j in range(0, 6, 3):
        keep, push = (keep_fast, push_fast) if j else (keep_slow, push_slow)
        d_square = (push + d_gain * own[j]) / terms[j + 1]  # the slope in κ²/2
        sums[j] += keep * terms[j] / (own[j] * own[j]) + d_gain * terms[j + 1]
        sums[j + 1] += d_square * own[j + 1]
        sums[j + 2] += (tilt_fast if j else tilt_slow) + d_square * GUARD * GUARD * own[j + 2]
    sums[6] += d_df
    sums[7] += d_unit / own[7]
    sums[8] += d_unit * (1 + slope) / own[8]
    return call_mean(MEAN, inputs, y, theta, size, work, gradient)


@lean_kernel
def _in_step(
    noise: Noise,
    rows: Floats,
    terms: Floats,
    shapes: Floats,
    memory: Floats,
    work: Floats,
    states: Floats,
    totals: Floats,
) -> bool:
    """Add the log-likelihoods of ``LANES`` draws to ``totals``. False asks for a table.

    Time is serial, but draws fill SIMD lanes. A residual is the sum of the ``rows`` (column, row)
    times the draw's weights. ``terms`` (term, draw) holds the recursion's, the inverse of the
    noise's scale, and those weights. ``memory`` has the parts, the sums of the log-scales and then
    the same terms and a tile of rows, at fixed offsets, which plainly do not overlap.
    """
    own, tile, size = 3 * LANES, (4 + TERMS) * LANES, rows.shape[1]
    for j in range(TERMS + 1):
        for d in range(LANES):
            memory[own + j * LANES + d] = terms[j, d]
    for first in range(0, size, TILE):
        count = min(TILE, size - first)
        for i in range(count):
            row = memory[tile + i * LANES :]
            for d in range(LANES):
                row[d] = 0.0
            for j in range(len(rows)):
                value, weights = rows[j, first + i], terms[TERMS + 1 + j]
                for d in range(LANES):
                    row[d] += value * weights[d]
        for i in range(count):
            row = memory[tile + i * LANES :]
            for d in range(len(totals)):
                slow, fast = memory[d], memory[LANES + d]
                mine = (
                    memory[own + d],
                    memory[own + LANES + d],
                    memory[own + 2 * LANES + d],
                    memory[own + 3 * LANES + d],
                    memory[own + 4 * LANES + d],
                    memory[own + 5 * LANES + d],
                    memory[own + 6 * LANES + d],
                    memory[own + 7 * LANES + d],
                )
                both = _bounded(slow + fast)
                shrunk = row[d] * exp(-both)
                z = min(max(shrunk * memory[own + 8 * LANES + d], -HUGE), HUGE)
                memory[d], memory[LANES + d], _ = _step(mine, slow, fast, 1.0, z)
                memory[2 * LANES + d] += both
                row[d] = shrunk * memory[own + 9 * LANES + d]
        for d in range(len(totals)):
            for i in range(count):
                work[X, i] = memory[tile + i * LANES + d]
            given = shapes[d], states[d], noise.starts, noise.pool, work, count, size < 0
            if math.isnan(call_address(noise.block, 0.0, given)):
                return False
            total = 0.0
            for i in range(count):
                total += work[VALUE, i]
            totals[d] += total
    for d in range(len(totals)):
        totals[d] -= memory[2 * LANES + d]
    return True


@dataclass(frozen=True, eq=False, kw_only=True)
class ScorePredictor(SerialPredictor):
    """The priors are centred on what daily returns show. They keep the two parts apart."""

    kernel = staticmethod(score_kernel)
    states, curved, penalised = 2, True, True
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
        own[7] *= np.exp(_shift(own, _recursion(own), np.log(own[8]) - numbers[2], numbers)[0])
        own[[1, 4]] = np.abs(own[[1, 4]])

    def own(self, thetas: Floats) -> Floats:
        own = super().own(thetas)
        own[7] *= np.exp(_shift(own, _recursion(own), np.log(own[8]), self.inputs.numbers)[0])
        return own

    @staticmethod
    def numbers(linear: Problem) -> Floats:
        """``PULL``, or 0 if the user names the unit; the typical log-scale; log(y's unit)."""
        named = UNIT in {*linear.parameters.fixed, *linear.parameters.own}
        # Without regressors the standard unit is the median residual.
        spread = linear.starts.spread if len(linear.predictor.inputs.columns) > 1 else 1.0
        return np.array([0.0 if named else PULL, *np.log([TYPICAL * spread, linear.y_unit])])

    def in_bulk(self, observed: Observed) -> Callable[[Family, Noise, Floats], Floats] | None:
        if self.averages or len(observed.below) or len(observed.weights):
            return None
        return partial(self._log_likelihoods, observed.y)

    def _log_likelihoods(self, y: Floats, family: Family, noise: Noise, thetas: Floats) -> Floats:
        rows = np.vstack(
            [y - self.inputs.offsets[0] if len(self.inputs.offsets) else y, self.inputs.columns]
        )
        scales, shapes = thetas[:, self.scale_index], thetas[:, self.scale_index + 1 :].copy()
        weights = np.ones(len(thetas)), *-thetas.T[: self.p]
        terms = np.array([*_recursion(self.own(thetas)), 1 / scales, *weights])
        terms, work = np.pad(terms, [(0, 0), (0, LANES)]), np.empty((ROWS, TILE))
        totals, states = np.empty(len(thetas)), np.empty((LANES, noise.state_size))
        for some in blocks(len(thetas), LANES):
            given = noise, rows, terms[:, some.start :][:, :LANES].copy(), shapes[some]
            while True:
                checkpoint()
                totals[some], states[:, :2] = 0.0, (0.0, noise.tolerance)
                memory = np.zeros((4 + TERMS + TILE) * LANES)
                if _in_step(*given, memory, work, states, totals[some]):
                    break
                family.supply()
        return np.fmax(totals - len(y) * np.log(scales), -math.inf)  # overflow is impossible data

    @staticmethod
    def stretch(own: Any, state: Any) -> Any:
        return np.exp(np.clip(state[0] + state[1], -FARTHEST, FARTHEST))

    @staticmethod
    def moved(own: Any, state: Any, residual: Floats) -> Any:
        terms, square = _recursion(own), ScorePredictor.stretch(own, state) ** 2
        return _step(terms, state[0], state[1], square, residual * terms[8])[:2]
