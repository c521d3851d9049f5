"""One Kalman step for many particles at once, in square-root form.

Every quantity of a step (a *row*: an observation or a state) is a linear function of independent
normal variables (the *columns*: the factors of the last state, then the noises). Weighted
Gram–Schmidt on the rows conditions on those that are observed, and factors the covariance of the
rest as L·D·Lᵀ. No variance is ever found as a difference, so a jump of 10¹² scales does no harm.
The particle is the last index of every array, and the loops over it vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.models.statespace.cells import Cells
from lepage.numerics.compile import lean_subroutine
from lepage.numerics.hints import called
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import log

ROUNDING = 1e-28  # a row that keeps less of its variance is a function of the rows before it


class Steps(NamedTuple):
    """At step t, rows = lift[t] @ last state + offset[t] + loading[t] @ noises.

    The rows are the observations, then the new state. Noise k is a draw of ``source[k]``, except
    that the noises past the number of sources have mean zero, and their source's energy for a
    variance. A source jumps when its draw passes ``limit[t]`` in size.
    """

    lift: Floats
    offset: Floats
    loading: Floats
    limit: Floats
    source: Ints


class Clouds(NamedTuple):
    """Weighted normal laws of the state, indexed by time first and by particle last.

    A covariance is factor·diag(pivot)·factorᵀ, and ``var`` is its diagonal. A particle came from
    ``parent`` by drawing ``cell`` from each source.
    """

    weight: Floats
    mean: Floats
    var: Floats
    factor: Floats
    pivot: Floats
    parent: Ints
    cell: Ints


class Joint(NamedTuple):
    """The joint law of a step's rows and columns, for each particle."""

    array: Floats  # (row, column, particle)
    prior_var: Floats  # of the columns
    column_mean: Floats
    column_var: Floats
    mean: Floats  # of the rows
    factor: Floats
    pivot: Floats
    log_density: Floats  # of the observed rows
    scratch: Floats


def new_clouds(times: int, states: int, sources: int, particles: int) -> Clouds:
    """Room for the clouds of this many times."""
    shapes = [(), (states,), (states,), (states, states), (states,), (), (sources,)]
    kinds = [float] * 5 + [np.int64] * 2
    return Clouds(*map(np.zeros, [(times, *shape, particles) for shape in shapes], kinds))


def new_joint(steps: Steps, particles: int) -> Joint:
    """Room for one of these steps."""
    rows, states = steps.lift.shape[1:]
    columns = states + len(steps.source)
    shapes = [(rows, columns), *[(columns,)] * 3, (rows,), (rows, rows), (rows,), (), ()]
    return Joint(*(np.zeros((*shape, particles)) for shape in shapes))


@lean_subroutine
def predict(
    joint: Joint, steps: Steps, cells: Cells, clouds: Clouds, t: int, parent: Ints, cell: Ints
) -> None:
    """Set up step t for particles that start at ``parent`` in cloud t and draw ``cell``."""
    array, prior_var, column_mean, column_var, mean, _, _, _, gathered = joint
    rows, columns, n = array.shape
    states = clouds.mean.shape[1]
    for r in range(rows):
        offset = steps.offset[t, r]
        for i in range(n):
            mean[r, i] = offset
    for c in range(states):
        for i in range(n):
            gathered[i] = clouds.mean[t, c, parent[i]]
            prior_var[c, i] = clouds.pivot[t, c, parent[i]]
        for r in range(rows):
            lift = steps.lift[t, r, c]
            for i in range(n):
                mean[r, i] += lift * gathered[i]
                array[r, c, i] = lift
        for k in range(c + 1, states):
            for i in range(n):
                gathered[i] = clouds.factor[t, k, c, parent[i]]
            for r in range(rows):
                lift = steps.lift[t, r, k]
                for i in range(n):
                    array[r, c, i] += lift * gathered[i]
    for k in range(columns - states):
        c, j, drawn = states + k, steps.source[k], k < len(cell)
        var = cells.var if drawn else cells.energy
        for i in range(n):
            column_mean[c, i] = cells.mean[cell[j, i]] * drawn
            column_var[c, i] = prior_var[c, i] = var[cell[j, i]]
        for r in range(rows):
            loading = steps.loading[t, r, k]
            for i in range(n):
                mean[r, i] += loading * column_mean[c, i]
                array[r, c, i] = loading


@lean_subroutine
def _product(joint: Joint, q: int, r: int, total: Floats) -> None:
    """The covariance of rows q and r."""
    called()
    array, prior_var = joint.array, joint.prior_var
    for i in range(len(total)):
        total[i] = 0.0
    for c in range(len(prior_var)):
        for i in range(len(total)):
            total[i] += prior_var[c, i] * array[q, c, i] * array[r, c, i]


@lean_subroutine
def condition(joint: Joint, values: Floats) -> None:
    """Observe the first rows at ``values`` (row, particle), and factor the rest. NaN is missing.

    An observed row without variance is passed over, and its pivot is left at zero.
    """
    array, prior_var, column_mean, column_var, mean, factor, pivot, log_density, residual = joint
    rows, columns, n = array.shape
    for i in range(n):
        log_density[i] = 0.0
    for r in range(rows):
        _product(joint, r, r, pivot[r])
    for r in range(rows):
        observed = r < len(values)
        if observed and math.isnan(values[r, 0]):
            continue
        precision = factor[r, r]  # the unit diagonal is not stored
        _product(joint, r, r, precision)
        for i in range(n):
            var = precision[i] if precision[i] > ROUNDING * pivot[r, i] else 0.0
            pivot[r, i], precision[i] = var, 1 / var if var > 0 else 0.0
        for q in range(r + 1, rows):
            _product(joint, q, r, factor[q, r])
            for i in range(n):
                factor[q, r, i] *= precision[i]
            for c in range(columns):
                for i in range(n):
                    array[q, c, i] -= factor[q, r, i] * array[r, c, i]
        if not observed:
            continue
        for i in range(n):
            residual[i] = values[r, i] - mean[r, i]
            spread = 2 * math.pi * pivot[r, i] if pivot[r, i] > 0 else 1.0
            log_density[i] -= (log(spread) + residual[i] ** 2 * precision[i]) / 2
        for q in range(r + 1, rows):
            for i in range(n):
                mean[q, i] += factor[q, r, i] * residual[i]
        for c in range(columns):
            for i in range(n):
                covariance = prior_var[c, i] * array[r, c, i]
                column_mean[c, i] += covariance * precision[i] * residual[i]
                column_var[c, i] -= covariance * precision[i] * covariance


@lean_subroutine
def keep(joint: Joint, clouds: Clouds, t: int) -> None:
    """Store the law of the last rows as cloud t."""
    _, states, n = clouds.mean.shape
    skip = len(joint.mean) - states
    for k in range(states):
        for i in range(n):
            clouds.mean[t, k, i] = joint.mean[skip + k, i]
            clouds.var[t, k, i] = clouds.pivot[t, k, i] = joint.pivot[skip + k, i]
        for c in range(k):
            for i in range(n):
                entry = clouds.factor[t, k, c, i] = joint.factor[skip + k, skip + c, i]
                clouds.var[t, k, i] += entry**2 * joint.pivot[skip + c, i]


@lean_subroutine
def jump_probability(joint: Joint, steps: Steps, t: int, weight: Floats, out: Floats) -> None:
    """The probability that step t held a jump of the state, then an outlier in each series."""
    states, sources = steps.lift.shape[2], steps.limit.shape[1]
    moves, quiet = sources + 1 - len(out), joint.scratch
    for j in range(sources):
        if j == 0 or j >= moves:  # the state's sources count together
            for i in range(len(weight)):
                quiet[i] = 1.0
        limit = steps.limit[t, j]
        for i in range(len(weight) if limit < math.inf else 0):
            size = abs(joint.column_mean[states + j, i])
            width = math.sqrt(2 * max(joint.column_var[states + j, i], 1e-12))
            if size + 3 * width > limit:  # otherwise the probability is below 2e-5
                tails = math.erfc((limit - size) / width) + math.erfc((limit + size) / width)
                quiet[i] *= 1 - tails / 2
        if j >= moves - 1:
            total = 0.0
            for i in range(len(weight)):
                total += weight[i] * (1 - quiet[i])
            out[j + 1 - moves] = min(total, 1.0)
