"""The compiled log-likelihood and log-posterior of a standardised regression.

The parameters θ are the coefficients, the coefficients of the log-scale, the scale, and the shapes.
The free ones are reached from a point u by ``constrain``.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.inference.priors import constrain, log_prior
from lepage.models.regression.noise import STABLE, STUDENT
from lepage.numerics.compile import callback, subroutine, summing_subroutine
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import exp, log
from lepage.stable.tiled import (
    BLOCK,
    D_ALPHA,
    D_BETA,
    D_X,
    ROWS,
    TABLE_SIZE,
    VALUE,
    Tile,
    X,
    log_densities,
    open_tile,
)

_PRECISION, _ONES = ROWS, ROWS + 1  # two more rows of a block: 1/scale, and weights of one


class Data(NamedTuple):
    """Everything that the kernel reads. Only the rows from ``first`` to ``last`` count."""

    y: Floats
    columns: Floats  # (coefficient, row)
    scale_columns: Floats
    weights: Floats  # empty if every row counts once
    family: int
    theta: Floats  # the values of the fixed parameters
    free: Ints
    priors: Floats  # of the free parameters; their ranges define u
    posterior: bool  # whether the priors and the Jacobian count, with the first row
    sheared: bool  # whether u holds the place of the noise's peak instead of the intercept
    first: int
    last: int
    pointwise: Floats  # gets each row's log-likelihood, unless it is empty
    tile_starts: Ints
    tile_pool: Floats


@subroutine
def peak_offset(alpha: float) -> tuple[float, float]:
    """h and dh/dα, where the S0 density peaks near −β·h for small α; h fades out by α = 1.

    That peak is so sharp that data fix its place far better than the S0 location, which then lies
    on a thin curved ridge. Coordinates that follow the peak straighten it. α may be an array.
    """
    tan = np.tan(np.pi / 2 * np.minimum(alpha, 1.0))
    fade = 1 / (1 + tan**4 / 3)
    return tan * fade, (1 - tan**4) * fade * fade * np.pi / 2 * (1 + tan * tan)


@summing_subroutine
def _dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@subroutine
def _add(out: Floats, factor: float, column: Floats, size: int) -> None:
    for i in range(size):
        out[i] += factor * column[i]


@subroutine
def _student_constant(df: float) -> float:
    return math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(math.pi * df)


@subroutine
def _student(df: float, rows: Floats, size: int) -> None:
    z, value, d_z, d_df = rows[X], rows[VALUE], rows[D_X], rows[D_ALPHA]
    constant, step, inverse = _student_constant(df), 2e-4 * df, 1 / df
    d_constant = (_student_constant(df + step) - _student_constant(df - step)) / (2 * step)
    for i in range(size):
        spread = 1 + z[i] * z[i] * inverse
        log_spread = log(spread)
        value[i] = constant - 0.5 * (df + 1) * log_spread
        d_z[i] = slope = -(1 + inverse) * z[i] / spread
        d_df[i] = d_constant - 0.5 * (log_spread + slope * z[i] * inverse)


@subroutine
def _log_likelihood(data: Data, theta: Floats, gradient: Floats, slopes: bool) -> float:
    """Adds the derivatives in θ to ``gradient``. NaN asks for a tile."""
    p, q = len(data.columns), len(data.scale_columns)
    scale, shape = theta[p + q], p + q + 1
    rows, table = np.empty((ROWS + 2, BLOCK)), np.empty(TABLE_SIZE)
    z, value, d_z, precision = rows[X], rows[VALUE], rows[D_X], rows[_PRECISION]
    for i in range(min(BLOCK, data.last - data.first)):
        precision[i], rows[_ONES, i] = 1 / scale, 1.0
    tile = Tile(0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    if data.family == STABLE:
        alpha, beta = theta[shape], theta[shape + 1]
        tile = open_tile(data.tile_starts, data.tile_pool, alpha, beta, slopes, table)
        if tile.start < 0:
            return math.nan
    total, log_scale = 0.0, math.log(scale)
    for first in range(data.first, data.last, BLOCK):
        size, y = min(BLOCK, data.last - first), data.y[first:]
        weight = data.weights[first:] if len(data.weights) else rows[_ONES]
        for i in range(size):
            z[i] = y[i]
        for j in range(p):
            _add(z, -theta[j], data.columns[j][first:], size)
        if q:
            for i in range(size):
                precision[i] = -log_scale
            for j in range(q):
                _add(precision, -theta[p + j], data.scale_columns[j][first:], size)
            for i in range(size):
                precision[i] = exp(precision[i])
        for i in range(size):
            z[i] *= precision[i]

        if data.family == STABLE:
            if not log_densities(tile, data.tile_starts, data.tile_pool, table, rows, size, slopes):
                return math.nan
        elif data.family == STUDENT:
            _student(theta[shape], rows, size)
        else:
            for i in range(size):
                value[i], d_z[i] = -0.5 * (z[i] * z[i] + math.log(2 * math.pi)), -z[i]
        _add(value, -log_scale, rows[_ONES], size)
        for j in range(q):
            _add(value, -theta[p + j], data.scale_columns[j][first:], size)
        total += _dot(value, weight, size)
        if not total > -math.inf:
            total = -math.inf
        for i in range(size if len(data.pointwise) else 0):
            data.pointwise[first - data.first + i] = value[i] * weight[i]

        if slopes:
            for k in range(len(theta) - shape):
                gradient[shape + k] += _dot(rows[D_BETA if k else D_ALPHA], weight, size)
            for i in range(size):  # from here on, the derivatives in the log-scale and the centre
                z[i] = -weight[i] * (1 + z[i] * d_z[i])
                d_z[i] *= -weight[i] * precision[i]
            for j in range(p):
                gradient[j] += _dot(d_z, data.columns[j][first:], size)
            for j in range(q):
                gradient[p + j] += _dot(z, data.scale_columns[j][first:], size)
            gradient[p + q] += _dot(z, rows[_ONES], size) / scale
    return total


@callback
def log_density(data: Data, point: Floats, gradient: Floats) -> float:
    """The log-likelihood or log-posterior at u. Fills ``gradient``, unless it is empty."""
    count = len(data.theta)
    work = np.empty((4, count))
    theta, d_theta, stretch, d_jacobian = work[0], work[1], work[2], work[3]
    posterior = data.posterior and data.first == 0
    total = 0.0
    for j in range(count):
        theta[j], d_theta[j] = data.theta[j], 0.0
    for k in range(len(point)):
        low, high = data.priors[k, 0], data.priors[k, 1]
        theta[data.free[k]], stretch[k], d_jacobian[k] = constrain(low, high, point[k])
        if not (abs(point[k]) < math.inf and 0 < stretch[k] < math.inf):
            return -math.inf
    offset = d_offset = 0.0
    if data.sheared:  # the last three parameters are then the scale, α and β
        offset, d_offset = peak_offset(theta[-2])
        theta[0] += theta[-3] * theta[-1] * offset
    for k in range(len(point) if posterior else 0):
        value, d_theta[data.free[k]] = log_prior(data.priors[k], theta[data.free[k]])
        total += value + math.log(stretch[k])
    if not abs(total) < math.inf:
        return -math.inf
    total += _log_likelihood(data, theta, d_theta, len(gradient) > 0)
    if data.sheared:
        d_theta[-3] += d_theta[0] * theta[-1] * offset
        d_theta[-2] += d_theta[0] * theta[-3] * theta[-1] * d_offset
        d_theta[-1] += d_theta[0] * theta[-3] * offset
    for k in range(len(gradient)):
        gradient[k] = d_theta[data.free[k]] * stretch[k] + (d_jacobian[k] if posterior else 0.0)
    return total
