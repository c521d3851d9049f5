"""Hamiltonian moves of the shared parameters, which carry one term's effects along.

Under a normal surrogate of the likelihood, a group's effects given the shared parameters have a
mean m and a precision L Lᵀ. The move holds u = Lᵀ(effects − m) still. That is the centred
parameterization for a group whose rows fix its effects, the non-centred one for a group whose rows
say little, and the right blend between. The surrogate only sets the coordinates: the target is the
exact posterior.
"""

import math

import numpy as np

from lepage.inference.priors import constrain
from lepage.models.groups.batches import (
    Batch,
    add_product,
    copy_effects,
    factorise,
    fill_precision,
    inner,
    pull_of_prior,
    solve,
    to_groups,
)
from lepage.models.groups.watching import SLOPE, Given, evaluate, keep_rows
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import log

DURATION = 1.6  # of a trajectory: a quarter turn, after which a normal target forgets its start
MAX_STEPS = 24
DIVERGENCE = 200.0  # energy error that ends a trajectory
DIFFERENCE = 1e-6  # relative step in a parameter of the effects' covariance


@subroutine
def _covariance_slopes(
    batch: Batch, theta: Floats, lower: Floats, u: Floats, force: Floats, m: Floats, b: Floats
) -> Floats:
    """The slopes in θ that pass through the effects' precision.

    ``force`` is L⁻¹ times the slope in the effects b, and is left as (L Lᵀ)⁻¹ times it.
    """
    q, count = u.shape
    inverse, slopes, work = np.zeros((q, q, count)), np.zeros((q, q)), np.empty((2, count))
    for c in range(q):  # inverse[c] is that column of L⁻¹
        inverse[c, c, :] = 1.0
        solve(lower, inverse[c], False)
    middle, product = work[0], work[1]
    for i in range(q):
        for j in range(i + 1):
            share, extra, left, right = 0.5 if i == j else 1.0, 1.0 * (i == j), u[i], force[j]
            for g in range(count):
                middle[g] = share * (left[g] * right[g] + extra) * batch.mixing[g]
            for c in range(i + 1):
                product[:] = 0.0
                add_product(product, 1.0, middle, inverse[c, i])
                for d in range(j + 1):
                    slopes[c, d] -= inner(product, inverse[d, j])
    solve(lower, force, True)
    for c in range(q):
        for d in range(q):
            product[:] = 0.0
            add_product(product, 1.0, force[c], m[d])
            add_product(product, 0.5, b[c], b[d])
            slopes[c, d] -= inner(product, batch.mixing)
    out, moved = np.zeros(len(theta)), np.empty((3, q, q))
    for i in range(q):
        for j in range(i + 1):
            place = batch.places[i, j]
            if place < 0:
                continue
            here = theta[place]
            step = DIFFERENCE * (here if i == j else 1 - here * here)
            for sign in (-1.0, 1.0):
                theta[place] = here + sign * step
                total = 0.5 * count * fill_precision(batch, theta, moved)
                for c in range(q):
                    total += inner(slopes[c], moved[0, c])
                out[place] += sign * total / (2 * step)
            theta[place] = here
    return out


@kernel
def conditional(given: Given, point: Floats, fresh: bool, held: Floats, gradient: Floats) -> float:
    """The log-posterior at ``point`` with u held, and its gradient. NaN asks for a table.

    ``held`` is (3, effect, group): u, the surrogate's sums by group, and the effects, which are
    filled in. If it is ``fresh``, the first two are first set from the chain's effects.
    """
    data, batch, (u, sums, b) = given.data, given.batch, (held[0], held[1], held[2])
    q, count, inputs = batch.size, batch.count, data.predictor.inputs
    row_slopes, theta, stretch = given.seen[SLOPE], data.theta.copy(), point.copy()
    for j in range(len(point)):
        theta[data.free[j]], stretch[j], _ = constrain(
            data.priors[j, 0], data.priors[j, 1], point[j]
        )
    carried, p = theta.copy(), len(inputs.columns)
    for j in range(len(point)):
        if data.free[j] >= p:
            carried[data.free[j]] = point[j]
    precision, lower, work = np.empty((3, q, q)), np.empty((q, q, count)), np.empty((3, q, count))
    m, force, pull = work[0], work[1], work[2]
    value = 0.5 * count * fill_precision(batch, theta, precision)
    factorise(batch, np.float64(1.0), precision[0], lower)
    if fresh:
        for i in range(len(row_slopes)):
            row_slopes[i] = given.targets[i] - given.weights[i] * given.base[i]
        to_groups(batch, row_slopes, sums)
    copy_effects(batch, sums, m)
    for i in range(q):
        for j in range(len(theta)):
            mean, cross, coefficient = m[i], batch.cross[i, j], carried[j]
            for g in range(count):
                mean[g] -= coefficient * cross[g]
    solve(lower, m, False)
    for i in range(q):
        if fresh:
            for g in range(count):
                u[i, g] = batch.effects[i, g] / lower[i, i, g] - m[i, g]
            for k in range(i + 1, q):
                add_product(u[i], 1.0, lower[k, i], batch.effects[k])
        for g in range(count):
            b[i, g], force[i, g] = m[i, g] + u[i, g], log(lower[i, i, g])
        for g in range(count):
            value += force[i, g]
    solve(lower, m, True)
    solve(lower, b, True)
    pull_of_prior(batch, precision[0], b, pull)
    for i in range(q):
        value -= 0.5 * inner(pull[i], b[i])
    if not abs(value) < math.inf:
        return -math.inf
    value += evaluate(given, point, b, gradient)
    to_groups(batch, row_slopes, force)
    for i in range(q):
        for g in range(count):
            force[i, g] -= pull[i, g]
    solve(lower, force, False)
    slopes = _covariance_slopes(batch, theta, lower, u, force, m, b)
    for j in range(len(point)):
        place = data.free[j]
        gradient[j] += slopes[place] * stretch[j]
        for i in range(q):
            gradient[j] -= inner(force[i], batch.cross[i, place]) * (stretch[j] if place < p else 1)
    return value


@kernel
def move_shared(
    target: int,
    given: Given,
    root: Floats,
    step: float,
    climbing: bool,
    point: Floats,
    theta: Floats,
    rng: np.random.Generator,
) -> float:
    """One trajectory from ``point``, whose θ and effects follow. Gives the acceptance, or NaN.

    ``target`` is the address of ``conditional``, and the rows of ``root`` are steps of about one
    standard deviation. While ``climbing``, any gain in density is accepted too.
    """
    batch, there, gradient = given.batch, point.copy(), point.copy()
    held, momentum = np.empty((3, batch.size, batch.count)), np.empty(len(root))
    steps = min(int(DURATION / step * (0.7 + 0.6 * rng.random()) + 0.7), MAX_STEPS)
    step *= 0.85 + 0.3 * rng.random()
    start = value = energy = error = 0.0
    for leap in range(max(steps, 1) + 1):
        for k in range(len(root) if leap else 0):
            momentum[k] += 0.5 * step * inner(root[k], gradient)
            for j in range(len(point)):
                there[j] += step * momentum[k] * root[k, j]
        value = call_address(target, 0.0, (given, there, leap == 0, held, gradient))
        if math.isnan(value):
            return value
        for k in range(len(root)):
            if leap:
                momentum[k] += 0.5 * step * inner(root[k], gradient)
            else:
                momentum[k] = rng.standard_normal()
        if leap == 0:
            keep_rows(given)
            start, energy = value, 0.5 * inner(momentum, momentum) - value
        error = 0.5 * inner(momentum, momentum) - value - energy
        if not error < DIVERGENCE:
            break
    acceptance = math.exp(min(-error, 0.0)) if error < DIVERGENCE else 0.0
    if climbing and value > start:
        acceptance = 1.0
    if rng.random() < acceptance:
        keep_rows(given)
        copy_effects(batch, held[2], batch.effects)
        for j in range(len(point)):
            point[j] = there[j]
        for j in range(len(theta)):
            theta[j] = given.data.predictor.inputs.numbers[given.seen.size + j]
    return acceptance
