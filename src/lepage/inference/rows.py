"""Rows' log-likelihoods from their centres and scales, whatever the family and the predictor.

A family's kernels, and that of rounded and censored rows, are called by address. So each is
compiled once, and only if it is needed.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lepage.noise.family import (
    BLOCK,
    D_SHAPE,
    D_X,
    FRAME_ROWS,
    MAX_SHAPES,
    ROWS,
    VALUE,
    Family,
    X,
)
from lepage.numerics.compile import inner_kernel, kernel, summing_subroutine
from lepage.numerics.pointers import address_of, call_address
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import exp

PRECISION, D_STRETCH, BLOCK_ROWS = ROWS, ROWS + 1, ROWS + 2
"""More rows of a block: 1/scale, and the slope of the log-likelihood in the log-scale."""

CENTRE, LOG_SCALE, D_CENTRE, D_LOG_SCALE, WORK_ROWS = range(5)
"""Rows of a predictor's work. A row's scale is the noise's times exp(``LOG_SCALE``)."""

NOTHING = np.empty(0)


class Observed(NamedTuple):
    """The responses. A row lies from ``y − below`` to ``y + above``; it is exact if both are 0."""

    y: Floats
    weights: Floats = NOTHING  # empty if every row counts once
    below: Floats = NOTHING  # both empty if every row is exact
    above: Floats = NOTHING

    def take(self, rows: Any) -> "Observed":
        return Observed(*(np.ascontiguousarray(v[rows]) if len(v) else v for v in self))

    @property
    def counts(self) -> Floats:
        """The weights, or ones."""
        return self.weights if len(self.weights) else np.ones(len(self.y))

    @property
    def widths(self) -> Floats:
        """0 for an exact row, and infinite for a censored one."""
        return self.below + self.above if len(self.below) else np.zeros(len(self.y))


class Noise(NamedTuple):
    """A family, as compiled code takes it: addresses of kernels, and their memory."""

    block: int
    frame: int
    observe: int
    intervals: int  # 0 if no row needs it
    shapes: int
    state_size: int
    starts: Ints
    pool: Floats
    tolerance: float = 0.0  # the error that a row's log-density may have, beyond the family's own


@cache
def _compiled(kind: type[Family]) -> Noise:
    table = np.empty((0, 0))
    noise = Noise(
        address_of(kind.block, NOTHING, NOTHING, kind.starts, kind.pool, table, 0, False),
        address_of(kind.frame, NOTHING, table),
        *(0, 0, len(kind.shapes), kind.state_size, kind.starts, kind.pool),
    )
    arguments = Observed(NOTHING), NOTHING, NOTHING, 0, 0, table, 0, False, table, NOTHING
    return noise._replace(observe=address_of(observe, noise, *arguments))


def exact_noise(family: Family) -> Noise:
    """The family, for rows that are all exact."""
    return _compiled(type(family))


@summing_subroutine
def dot(a: Floats, b: Floats, size: int) -> float:
    """Σ a·b over the first ``size`` entries; Σ a if b is empty."""
    total = 0.0
    if len(b):
        for i in range(size):
            total += a[i] * b[i]
    else:
        for i in range(size):
            total += a[i]
    return total


@inner_kernel
def observe(
    noise: Noise,
    observed: Observed,
    theta: Floats,
    state: Floats,
    first: int,
    size: int,
    work: Floats,
    place: int,
    varying: bool,
    rows: Floats,
    gradient: Floats,
) -> float:
    """The log-likelihood of a block of rows from ``first``, or NaN to ask for a table.

    ``theta`` is the scale and the shapes. Set ``state[0]`` to 0 when the shapes change. The rows'
    centres, and their log-scales if these are ``varying``, are in ``work`` from column ``place``.
    ``rows[VALUE]`` gets each row's own term, unweighted. Unless ``gradient`` is empty, the slopes
    in ``theta`` are added to it, and ``work`` gets those in the centres and log-scales.
    """
    slopes, scale, log_scale = len(gradient) > 0, theta[0], math.log(theta[0])
    z, value, d_z, precision = rows[X], rows[VALUE], rows[D_X], rows[PRECISION]
    y, centre, stretch = observed.y[first:], work[CENTRE, place:], work[LOG_SCALE, place:]
    if varying:
        for i in range(size):
            precision[i] = exp(-log_scale - stretch[i])
            z[i] = (y[i] - centre[i]) * precision[i]
    else:
        inverse = 1 / scale
        for i in range(size):
            z[i] = (y[i] - centre[i]) * inverse
        for i in range(size if slopes or len(observed.below) else 0):
            precision[i] = inverse
    shapes, fresh = theta[1:], state[0] == 0
    if fresh:
        state[1] = noise.tolerance
    arguments = shapes, state, noise.starts, noise.pool, rows, size, slopes
    if math.isnan(call_address(noise.block, 0.0, arguments)):
        return math.nan
    for i in range(size):
        value[i] -= log_scale + stretch[i] if varying else log_scale
    d_stretch = rows[D_STRETCH]
    for i in range(size if slopes else 0):
        d_stretch[i] = -1 - z[i] * d_z[i]
    if len(observed.below):
        ends = observed.below[first:], observed.above[first:]
        given = noise, shapes, state, fresh, *ends, rows, size, slopes
        if math.isnan(call_address(noise.intervals, 0.0, given)):
            return math.nan
    weight = observed.weights[first:]
    if slopes:
        for k in range(noise.shapes):
            gradient[1 + k] += dot(rows[D_SHAPE + k], weight, size)
        gradient[0] += dot(d_stretch, weight, size) / scale
        d_centre, d_log_scale = work[D_CENTRE, place:], work[D_LOG_SCALE, place:]
        for i in range(size):
            count = weight[i] if len(weight) else 1.0
            d_centre[i], d_log_scale[i] = -count * d_z[i] * precision[i], count * d_stretch[i]
    total = dot(value, weight, size)
    return total if total > -math.inf else -math.inf


@kernel
def _score(
    noise: Noise,
    observed: Observed,
    thetas: Floats,
    centres: Floats,
    log_scales: Floats,
    out: Floats,
) -> bool:
    """False asks for a table."""
    rows, work = np.empty((BLOCK_ROWS, BLOCK)), np.empty((WORK_ROWS, BLOCK))
    state, varying = np.empty(noise.state_size), log_scales.shape[1] > 0
    for d in range(len(thetas)):
        state[0] = 0.0
        for first in range(0, len(observed.y), BLOCK):
            size = min(BLOCK, len(observed.y) - first)
            for i in range(size):
                work[CENTRE, i] = centres[d, first + i]
            for i in range(size if varying else 0):
                work[LOG_SCALE, i] = log_scales[d, first + i]
            given = noise, observed, thetas[d], state, first, size, work, np.int64(0), varying, rows
            if math.isnan(call_address(noise.observe, 0.0, (*given, state[:0]))):
                return False
            for i in range(size):
                out[d, first + i] = rows[VALUE, i]
    return True


def score_rows(
    family: Family,
    noise: Noise,
    observed: Observed,
    thetas: Floats,
    centres: Floats,
    log_scales: Floats,
) -> Floats:
    """Each row's unweighted log-likelihood (draw, row). ``log_scales`` may have no columns."""
    out = np.empty(centres.shape)
    thetas, centres, log_scales = (
        np.require(v, float, ["C", "W"]) for v in (thetas, centres, log_scales)
    )
    while not _score(noise, observed, thetas, centres, log_scales, out):
        family.supply()
    return out


@kernel
def _frames(noise: Noise, shapes: Floats, out: Floats) -> None:
    frame = np.empty((FRAME_ROWS, 1 + MAX_SHAPES))
    for d in range(len(shapes)):
        for row in range(FRAME_ROWS):
            frame[row, 0] = 0.0
        call_address(noise.frame, 0.0, (shapes[d], frame))
        for row in range(FRAME_ROWS):
            out[row, d] = frame[row, 0]


def frames(family: Family, shapes: Floats) -> Floats:
    """The values of the family's frame, along a new first axis, for shapes along the last."""
    flat = np.array(shapes, order="C").reshape(math.prod(shapes.shape[:-1]), shapes.shape[-1])
    out = np.empty((FRAME_ROWS, len(flat)))
    _frames(exact_noise(family), flat, out)
    return out.reshape(FRAME_ROWS, *shapes.shape[:-1])
