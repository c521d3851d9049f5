"""Hamiltonian moves of the shared parameters, which carry one term's effects along.

Under a normal surrogate of the likelihood, a group's effects given the shared parameters have a
mean m and a precision L Lᵀ. The move holds u = Lᵀ(effects − m) still. That is the centred
parameterization for a group whose rows fix its effects, the non-centred one for a group whose rows
say little, and the right blend between. The surrogate only sets the coordinates: the target is the
exact posterior.
"""

import math

import numpy as np

from lepage.inference.rows import D_CENTRE, D_LOG_SCALE
from lepage.models.groups.batches import (
    Batch,
    distances,
    factorise,
    fill_precision,
    inner,
    put,
    solve,
    to_groups,
)
from lepage.models.groups.chain import (
    DISTANCE,
    FIRST,
    FORCE,
    HELD,
    LOGLIK,
    PULL,
    SECOND,
    SUMS,
    TRIED,
    Chain,
    settle_all,
)
from lepage.numerics.compile import lean_kernel, lean_subroutine
from lepage.numerics.hints import brief, called
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import log_finite

DURATION = 2.0  # of a trajectory; after a quarter turn, a normal target has forgotten its start
MAX_STEPS = 24
DIVERGENCE = 200.0  # energy error that ends a trajectory
DIFFERENCE = 1e-5  # relative step in a parameter of the effects' covariance


@lean_subroutine
def _place(chain: Chain, batch: Batch, fresh: bool, effects: Floats) -> float:
    """Fill in the effects for the held u, and give the log-density of u under their prior.

    ``FIRST`` has L Lᵀ m. If it is ``fresh``, u is first set from the chain's effects.
    """
    called()
    q, count, lower, cubes = batch.size, batch.count, chain.lower, chain.cubes
    ones, distance, precision = chain.ones, chain.vectors[DISTANCE], chain.precision[0]
    value = 0.5 * count * fill_precision(batch, chain.values, chain.precision)
    factorise(batch, 1.0, precision, ones, lower)
    for i in range(q):
        put(effects[i], 0.0, 1.0, cubes[FIRST, i], ones, count)
    solve(lower, effects, q, count, 0.0)
    for i in range(q):
        u, pivot = cubes[HELD, i], lower[i, i]
        if fresh:
            put(u, 0.0, -1.0, effects[i], ones, count)
            for k in range(i, q):
                put(u, 1.0, 1.0, lower[k, i], batch.effects[k], count)
        put(effects[i], 1.0, 1.0, u, ones, count)
        for g in range(count):
            distance[g] = log_finite(pivot[g])
        value -= inner(distance, ones, count)
    solve(lower, effects, q, count, 1.0)
    distances(batch, precision, effects, ones, cubes[PULL], distance)
    return value - 0.5 * inner(distance, batch.mixing, count)


@lean_subroutine
def _slopes_of_rows(chain: Chain, table: Floats) -> float:
    """Set the chain's slopes to those of a table's log-likelihood, and give that."""
    brief()
    data, slopes, n = chain.data, chain.slopes, len(chain.counts)
    for j in range(len(slopes)):
        slopes[j] = 0.0
    linear = data.predictor.inputs, data.observed.y, chain.values, 0, n, table, slopes
    call_address(chain.at.linear_kernel, 0.0, linear)
    k = len(chain.theta) - 1 - data.noise.shapes
    slopes[k] = inner(table[D_LOG_SCALE], chain.ones, n) / chain.values[k]
    for j in range(1, 1 + data.noise.shapes):
        slopes[k + j] = inner(table[LOGLIK + j], chain.counts, n)
    return inner(table[LOGLIK], chain.counts, n)


@lean_kernel
def conditional(chain: Chain, batch: Batch, point: Floats, fresh: bool, gradient: Floats) -> float:
    """The log-posterior at ``point`` with u held, and its gradient. NaN asks for a table.

    ``SUMS`` has the surrogate's sums by group, and ``TRIED`` gets the effects. A ``fresh`` point
    is the chain's own: it sets u, and needs no pass.
    """
    brief()
    q, count, size, cubes = batch.size, batch.count, len(chain.theta), chain.cubes
    values, slopes, carriers, ones = chain.values, chain.slopes, chain.carriers, chain.ones
    effects, force, spare = cubes[TRIED], cubes[FORCE], cubes[SECOND]
    priors = chain.data, point, gradient
    if not abs(call_address(chain.at.log_density, 0.0, priors)) < math.inf:
        return -math.inf
    for j in range(len(point)):
        values[size + j] = point[j]
    for i in range(q):
        put(cubes[FIRST, i], 0.0, 1.0, cubes[SUMS, i], ones, count)
        for k in range(len(carriers)):
            put(cubes[FIRST, i], 1.0, -values[carriers[k]], batch.cross[i, k], ones, count)
    value = _place(chain, batch, fresh, effects)
    if not abs(value) < math.inf:
        return -math.inf
    table = chain.rows if fresh else chain.seen
    if not fresh and call_address(chain.at.score, 0.0, (chain, batch, values[:size], effects)):
        return math.nan
    total, level = value + _slopes_of_rows(chain, table), value
    for i in range(q):
        to_groups(batch, batch.columns[i], table[D_CENTRE], force[i])
        level += inner(force[i], effects[i], count)
        put(spare[i], 0.0, 1.0, force[i], ones, count)
        put(spare[i], 1.0, -1.0, cubes[PULL, i], batch.mixing, count)
    solve(chain.lower, spare, q, count, 0.0)
    solve(chain.lower, spare, q, count, 1.0)
    for i in range(q):
        for k in range(len(carriers)):
            slopes[carriers[k]] -= inner(spare[i], batch.cross[i, k], count)
    for i in range(q):  # differences, with the likelihood taken as linear in the effects
        for j in range(i + 1):
            place = batch.places[i, j]
            if place >= 0:
                here = values[place]
                step = DIFFERENCE * (here if i == j else 1 - here * here)
                values[place] = here + step
                moved = _place(chain, batch, False, spare)
                for k in range(q):
                    moved += inner(force[k], spare[k], count)
                values[place], slopes[place] = here, (moved - level) / step
    total += call_address(chain.at.log_density, 0.0, priors)
    for j in range(len(point)):
        gradient[j] += slopes[size + j]
    return total if total > -math.inf else -math.inf


@lean_subroutine
def move_shared(
    chain: Chain,
    batch: Batch,
    root: Floats,
    angle: float,
    climbing: bool,
    work: Floats,
    rng: np.random.Generator,
) -> float:
    """One trajectory from the chain's point. Gives the acceptance, or NaN.

    The rows of ``root`` are steps of about one standard deviation. The leaps are sized so that on
    a standard normal target each is an exact turn by ``angle``; so a large study, whose posterior
    is nearly normal, needs one. While ``climbing``, any gain in density is accepted too.
    """
    brief()
    point, size, there, gradient, momentum = chain.point, len(root), work[0], work[1], work[2]
    leaps = int(DURATION / angle * (0.7 + 0.6 * rng.random()) + 0.3)
    angle *= 0.85 + 0.3 * rng.random()
    drift = math.sin(angle)
    kick = drift / (1 + math.cos(angle))
    for j in range(size):
        there[j] = point[j]
    start = value = energy = error = 0.0
    for leap in range(MAX_STEPS + 1):
        value = call_address(chain.at.conditional, 0.0, (chain, batch, there, leap == 0, gradient))
        if math.isnan(value):
            return value
        error = -value
        for k in range(size):
            push = kick * inner(root[k], gradient, size)
            speed = momentum[k] + push if leap else rng.standard_normal()
            momentum[k], error = speed + push, error + 0.5 * speed * speed
        if leap == 0:
            start, energy = value, error
        error -= energy
        if not error < DIVERGENCE or (leap and leap >= leaps) or leap == MAX_STEPS:
            break
        for k in range(size):
            for j in range(size):
                there[j] += drift * momentum[k] * root[k, j]
    acceptance = math.exp(-error) if error > 0 else 1.0 * (error <= 0)
    if climbing and value > start:
        acceptance = 1.0
    if rng.random() < acceptance:
        settle_all(chain, batch)
        for j in range(size):
            point[j] = there[j]
        for j in range(len(chain.theta)):
            chain.theta[j] = chain.values[j]
    return acceptance
