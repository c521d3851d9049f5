"""The compiled log-likelihood and log-posterior, for any predictor and any family.

θ is the predictor's parameters, the noise's scale, and its shapes. The free ones are reached from
a point u by ``constrain``. The family's frame then turns the place of the noise's peak into the
intercept, and its width into the scale, which straightens the ridges that these lie on.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.inference.parameters import Joint
from lepage.inference.predictor import Compiled
from lepage.inference.priors import constrain, log_prior
from lepage.inference.rows import BLOCK_ROWS, Noise, Observed
from lepage.noise.family import BLOCK, FRAME_ROWS, LOG_FLATNESS, LOG_WIDTH, MAX_SHAPES, PEAK
from lepage.numerics.compile import kernel, lean_subroutine
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats, Ints

ALIGNMENT = 64  # bytes, so that no vector straddles two cache lines
PAD = 24  # floats after each row of work, so that rows do not compete for the same cache lines


class Data(NamedTuple):
    """Everything that the kernel reads. Only the rows from ``first`` to ``last`` count."""

    predictor: Compiled
    noise: Noise
    observed: Observed
    theta: Floats  # the values of the fixed parameters
    free: Ints
    priors: Floats  # of the free parameters; their ranges define u
    joint: Joint
    posterior: bool  # whether the priors and the Jacobian count, with the first row
    peaked: bool  # whether u holds the place of the noise's peak instead of the intercept
    widened: bool  # whether u holds the noise's width instead of its scale
    spared: float  # rows whose density, as if they lay on the noise's peak, is taken out
    first: int
    last: int
    anchor: Floats  # the first entries of u are distances from this, in the noise's widths


@lean_subroutine
def _log_likelihood(data: Data, theta: Floats, gradient: Floats, memory: Floats) -> float:
    """Adds the slopes in θ to ``gradient``, unless it is empty. NaN asks for a table."""
    predictor, noise, observed = data.predictor, data.noise, data.observed
    k, span = len(theta) - 1 - noise.shapes, predictor.span
    of_work, of_rows = predictor.work_rows * (span + PAD), BLOCK_ROWS * (BLOCK + PAD)
    memory = memory[-np.int64(memory.ctypes.data) % ALIGNMENT // 8 :]
    work = memory[:of_work].reshape(predictor.work_rows, span + PAD)
    rows = memory[of_work : of_work + of_rows].reshape(BLOCK_ROWS, BLOCK + PAD)
    state, own, d_own, nothing = (
        memory[of_work + of_rows :][: noise.state_size],
        theta[k:],
        gradient[k:],
        theta[:0],
    )
    state[0] = total = 0.0
    for first in range(data.first, data.last, span):
        size = min(span, data.last - first)
        given = predictor.inputs, observed.y, theta, first, size, work
        call_address(predictor.address, 0.0, (*given, nothing))
        for place in range(0, size, BLOCK):
            part = first + place, min(BLOCK, size - place), work, place, predictor.varying
            arguments = noise, observed, own, state, *part, rows, d_own
            if math.isnan(total := total + call_address(noise.observe, 0.0, arguments)):
                return total
        if len(gradient):
            call_address(predictor.address, 0.0, (*given, gradient))
    return total


@lean_subroutine
def _log_density(data: Data, point: Floats, gradient: Floats, memory: Floats) -> float:
    count, shapes, free, priors = len(data.theta), data.noise.shapes, data.free, data.priors
    used = (4 + FRAME_ROWS) * (count + MAX_SHAPES)
    for j in range(used):
        memory[j] = 0.0
    work = memory[:used].reshape(4 + FRAME_ROWS, count + MAX_SHAPES)
    theta, d_theta, stretch, d_jacobian = work[0, :count], work[1, :count], work[2], work[3]
    posterior, k, frame = data.posterior and data.first == 0, count - 1 - shapes, work[4:]
    for j in range(count):
        theta[j] = data.theta[j]
    for j in range(len(point)):
        theta[free[j]], stretch[j], d_jacobian[j] = constrain(priors[j, 0], priors[j, 1], point[j])
        if not (abs(point[j]) < math.inf and 0 < stretch[j] < math.inf):
            return -math.inf
    call_address(data.noise.frame, 0.0, (theta[k + 1 :], frame))
    width, anchor = theta[k], data.anchor
    for j in range(len(anchor)):
        theta[free[j]] = anchor[j] + width * point[j]
    narrowing = math.exp(-frame[LOG_WIDTH, 0]) if data.widened else 1.0
    theta[k] *= narrowing
    if data.peaked:
        theta[0] -= theta[k] * frame[PEAK, 0]
    total = 0.0
    if posterior:
        total = len(anchor) * math.log(width) + math.log(narrowing)
        total += data.spared * (math.log(theta[k]) + frame[LOG_FLATNESS, 0])
        for j in range(len(point)):
            value, d_theta[free[j]] = log_prior(priors[j], theta[free[j]])
            total += value + math.log(stretch[j])
        places, mean, precision = data.joint
        for i in range(len(places)):
            for j in range(len(places)):
                pull = precision[i, j] * (theta[places[j]] - mean[j])
                total -= 0.5 * pull * (theta[places[i]] - mean[i])
                d_theta[places[i]] -= pull
        d_theta[k] += data.spared / theta[k]
        for j in range(shapes):
            d_theta[k + 1 + j] += data.spared * frame[LOG_FLATNESS, 1 + j]
    if not (abs(total) < math.inf and theta[k] > 0):
        return -math.inf
    total += _log_likelihood(data, theta, d_theta[: count if len(gradient) else 0], memory[used:])
    d_peak = -d_theta[0] if data.peaked else 0.0
    d_theta[k] += d_peak * frame[PEAK, 0]
    d_width = -d_theta[k] * theta[k] - posterior if data.widened else 0.0
    for j in range(1, 1 + shapes):
        d_theta[k + j] += d_peak * theta[k] * frame[PEAK, j] + d_width * frame[LOG_WIDTH, j]
    d_theta[k] = d_theta[k] * narrowing + len(anchor) / width
    for j in range(len(anchor)):
        d_theta[k] += d_theta[free[j]] * point[j]
        stretch[j] = width
    for j in range(len(gradient)):
        gradient[j] = d_theta[free[j]] * stretch[j] + (d_jacobian[j] if posterior else 0.0)
    return total


@kernel
def log_density(data: Data, point: Floats, gradient: Floats) -> float:
    """The log-likelihood or log-posterior at u. Fills ``gradient``, unless it is empty."""
    size = (4 + FRAME_ROWS) * (len(data.theta) + MAX_SHAPES) + ALIGNMENT + data.noise.state_size
    size += data.predictor.work_rows * (data.predictor.span + PAD) + BLOCK_ROWS * (BLOCK + PAD)
    return _log_density(data, point, gradient, np.empty(size))
