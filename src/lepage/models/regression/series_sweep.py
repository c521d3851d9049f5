"""Sweeps of the series sampler: the arrivals, then the coefficients, then the noise's law.

Given the arrivals the model is a weighted least-squares problem. The coefficients are drawn from
their normal conditional law, and the noise's scale, α and β by a Metropolis step whose proposal is
the normal law that Fisher scoring fits, so nothing needs tuning.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.inference.parameters import Joint
from lepage.inference.priors import constrain, log_prior
from lepage.measures.weights import series_terms
from lepage.models.regression.series_arrivals import Arrivals, Terms, add_sums, update_span
from lepage.numerics.compile import kernel, subroutine, summing_subroutine
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import log
from lepage.stable.contour import tan_half_pi

DIFFERENCE = 1e-5  # step of the slopes that shape a proposal; any step leaves the sampler exact
PRIOR_CURVATURE = 1.0  # that of a uniform prior, once unconstrained
MEMORY = (-0.9, 0.8)  # a proposal's correlation with the state: low overrelaxes, high unsticks


class Model(NamedTuple):
    """What all chains share. A state is the p coefficients and the unconstrained noise."""

    y: Floats
    columns: Floats  # (coefficient, row)
    priors: Floats  # of the coefficients, scale, α and β; a fixed one has a range of one point
    learns: bool  # whether any of the last three is free
    mixture: bool
    period: int  # sweeps between updates of the second span; 0 if it is empty
    s1: bool = False  # whether the noise has the S1 location 0
    intercept: bool = False  # whether the first coefficient is one
    joint: Joint = Joint()  # a normal prior on some of the p coefficients


@summing_subroutine
def _gram(rows: Floats, out: Floats) -> None:
    """The lower triangle of rows·rowsᵀ."""
    for j in range(len(rows)):
        for k in range(j + 1):
            total = 0.0
            for i in range(rows.shape[1]):
                total += rows[j, i] * rows[k, i]
            out[j, k] = total


@subroutine
def _factorise(system: Floats) -> None:
    """Replace a precision by its Cholesky factor L, and a gradient g in the last row by L⁻¹g."""
    for j in range(len(system)):
        for k in range(min(j + 1, len(system) - 1)):
            total = system[j, k]
            for i in range(k):
                total -= system[j, i] * system[k, i]
            system[j, k] = math.sqrt(total) if j == k else total / system[k, k]


@subroutine
def _step(system: Floats, memory: float, rng: np.random.Generator, step: Floats) -> float:
    """A step towards a factorised system's normal law, and its log-density up to a constant.

    It keeps the fraction ``memory`` of the distance from that law's mean.
    """
    size, density = len(system) - 1, 0.0
    for j in range(size - 1, -1, -1):
        noise = rng.standard_normal()
        total = (1 - memory) * system[size, j] + math.sqrt(1 - memory**2) * noise
        for k in range(j + 1, size):
            total -= system[k, j] * step[k]
        step[j] = total / system[j, j]
        density += math.log(system[j, j]) - noise * noise / 2
    return density


@subroutine
def _fill_residuals(model: Model, point: Floats, v: Floats) -> None:
    for i in range(len(v)):
        v[i] = model.y[i]
    for j in range(len(model.columns)):
        column, coefficient = model.columns[j], point[j]
        for i in range(len(v)):
            v[i] -= coefficient * column[i]


@subroutine
def _update_coefficients(
    model: Model, sums: Floats, terms: Terms, v: Floats, rng: np.random.Generator, point: Floats
) -> None:
    p, n = model.columns.shape
    rows, system, step = np.empty((p + 1, n)), np.empty((p + 1, p + 1)), np.empty(p)
    weight = rows[p]
    for i in range(n):
        weight[i] = 1 / math.sqrt(terms.rest + terms.var * (sums[0, 1, i] + sums[1, 1, i]))
    for j in range(p):
        row, column = rows[j], model.columns[j]
        for i in range(n):
            row[i] = weight[i] * column[i]
    for i in range(n):
        weight[i] *= v[i] - terms.centre - terms.mean * (sums[0, 0, i] + sums[1, 0, i])
    _gram(rows, system)
    for j in range(p):
        prior = model.priors[j]
        distance, scale, precision, df = point[j] - prior[2], prior[3], prior[8], prior[10]
        if df:  # a Student-t prior is normal given a gamma-distributed precision
            precision = 2 * rng.standard_gamma((df + 1) / 2) / (df + (distance / scale) ** 2)
        system[j, j] += precision / scale**2
        system[p, j] -= precision / scale**2 * distance
    places, means, precisions = model.joint
    for a, j in enumerate(places):
        for b, k in enumerate(places):
            system[j, k] += precisions[a, b]  # what lies above the diagonal is not read
            system[p, j] -= precisions[a, b] * (point[k] - means[b])
    _factorise(system)
    _step(system, 0.0, rng, step)
    for j in range(p):
        point[j] += step[j]
    _fill_residuals(model, point, v)


@subroutine
def noise_terms(priors: Floats, s1: bool, u: Floats, cutoff: float) -> Terms:
    """The constants of a row's conditional law, from the unconstrained scale, α and β."""
    scale = constrain(priors[0, 0], priors[0, 1], u[0])[0]
    alpha = constrain(priors[1, 0], priors[1, 1], u[1])[0]
    beta = constrain(priors[2, 0], priors[2, 1], u[2])[0]
    mean, sd, centre, rest = series_terms(alpha, beta, cutoff)
    bulk = scale * beta * tan_half_pi(alpha) if s1 and alpha != 1 else 0.0
    centre, var = bulk + scale * centre, (scale * sd) ** 2
    return Terms(1 / alpha, scale * mean, centre, var, scale**2 * rest, bulk)


@subroutine
def _score(
    priors: Floats, s1: bool, cutoff: float, v: Floats, u: Floats, sums: Floats, system: Floats
) -> float:
    """The log-density of the noise's parameters u, given their sums. Fills a factorised system."""
    n, terms = len(v), noise_terms(priors, s1, u, cutoff)
    # A row's mean and its variance each give one observation of a least-squares problem.
    rows, weight, density = np.empty((4, 2 * n)), np.empty(n), np.empty(n)
    for i in range(n):
        weight[i] = 1 / math.sqrt(terms.rest + terms.var * (sums[0, 1, i] + sums[1, 1, i]))
    for i in range(n):
        z = weight[i] * (v[i] - terms.centre - terms.mean * (sums[0, 0, i] + sums[1, 0, i]))
        rows[3, i], rows[3, n + i] = z, (z * z - 1) * math.sqrt(0.5)
    for i in range(n):
        density[i] = log(weight[i]) - rows[3, i] ** 2 / 2
    for k in range(3):
        here = u[k]
        u[k] += DIFFERENCE
        moved = noise_terms(priors, s1, u, cutoff)
        u[k], power = here, moved.power - terms.power
        for i in range(n):
            change = (moved.mean - terms.mean) * (sums[0, 0, i] + sums[1, 0, i])
            change += terms.mean * power * (sums[0, 2, i] + sums[1, 2, i])
            change += moved.centre - terms.centre
            rows[k, i] = change * weight[i] * (1 / DIFFERENCE)
        for i in range(n):
            change = (moved.var - terms.var) * (sums[0, 1, i] + sums[1, 1, i])
            change += terms.var * power * (sums[0, 3, i] + sums[1, 3, i])
            change += moved.rest - terms.rest
            rows[k, n + i] = change * weight[i] ** 2 * (math.sqrt(0.5) / DIFFERENCE)
    _gram(rows, system)

    total = 0.0
    for i in range(n):
        total += density[i]
    for k in range(3):
        system[k, k] += PRIOR_CURVATURE
        if priors[k, 0] == priors[k, 1]:  # a stand-in that has no effect keeps the system whole
            total -= PRIOR_CURVATURE * u[k] ** 2 / 2
            system[3, k] -= PRIOR_CURVATURE * u[k]
            continue
        value, stretch, pull = constrain(priors[k, 0], priors[k, 1], u[k])
        height, slope = log_prior(priors[k], value)
        bend = (slope - log_prior(priors[k], value + DIFFERENCE * stretch)[1]) / DIFFERENCE
        total += height + math.log(stretch)
        system[3, k] += slope * stretch + pull
        system[k, k] += max(stretch * (bend - slope * pull), 0.0)
    _factorise(system)
    return total


@subroutine
def _prior_change(model: Model, point: Floats, move: float) -> float:
    """The change in the coefficients' log-prior if the first one moves."""
    change = (
        log_prior(model.priors[0], point[0] + move)[0] - log_prior(model.priors[0], point[0])[0]
    )
    places, means, precisions = model.joint
    for a, j in enumerate(places):
        for b, k in enumerate(places):
            if j == 0:
                change -= precisions[a, b] * move * (point[k] - means[b] + (k == 0) * move / 2)
    return change


@subroutine
def _update_noise(
    model: Model, state: Arrivals, v: Floats, rng: np.random.Generator, point: Floats
) -> None:
    """An S1 law's bulk swings with α and β. In half of the steps an intercept takes up the swing.

    Such a step holds the S0 location, and is a step of the S0 model but for the intercept's prior.
    """
    priors, u, sums, cutoff = model.priors[-3:], point[-3:], state.sums, state.edges[2]
    carried = model.s1 and model.intercept and rng.random() < 0.5
    s1, bulk = (
        model.s1 and not carried,
        noise_terms(priors, carried, u, cutoff).bulk if carried else 0.0,
    )
    for i in range(len(v) if carried else 0):
        v[i] -= bulk
    system, step, proposal = np.empty((4, 4)), np.empty(3), np.empty(3)
    memory = MEMORY[0] + (MEMORY[1] - MEMORY[0]) * rng.random() ** 3
    log_ratio = -_score(priors, s1, cutoff, v, u, sums, system) - _step(system, memory, rng, step)
    for k in range(3):
        proposal[k] = u[k] + step[k]
    proposed = noise_terms(priors, carried, proposal, cutoff)
    if carried:
        log_ratio += _prior_change(model, point, bulk - proposed.bulk)
    if priors[1, 0] < priors[1, 1]:  # only α changes the sums
        sums, power = np.zeros(sums.shape), proposed.power
        for span in range(2):
            add_sums(state, state.starts[span], state.ends[span], power, sums[span])
    log_ratio += _score(priors, s1, cutoff, v, proposal, sums, system)
    for j in range(3):  # the density of the step back
        back = (1 - memory) * system[3, j]
        for k in range(j, 3):
            back += system[k, j] * step[k]
        log_ratio += math.log(system[j, j]) - back * back / (2 * (1 - memory**2))
    if -rng.standard_exponential() < log_ratio:
        for k in range(3):
            u[k] = proposal[k]
        source, target = sums.reshape(-1), state.sums.reshape(-1)
        for i in range(len(source)):
            target[i] = source[i]
        if carried:
            point[0] += bulk - proposed.bulk
    if carried:
        _fill_residuals(model, point, v)


@kernel
def run_sweeps(
    model: Model,
    state: Arrivals,
    done: int,
    frozen: bool,
    rng: np.random.Generator,
    point: Floats,
    out: Floats,
) -> None:
    """Fill each row of ``out`` with the state after a sweep. If ``frozen``, only arrivals move."""
    p, n = model.columns.shape
    u, v = point[p:], np.empty(n)
    _fill_residuals(model, point, v)
    terms = noise_terms(model.priors[p:], model.s1, u, state.edges[2])
    for sweep in range(len(out)):
        for span in range(2 if model.period and (done + sweep) % model.period == 0 else 1):
            update_span(state, span, v, terms, model.mixture and span == 0, rng)
        if not frozen:
            _update_coefficients(model, state.sums, terms, v, rng, point)
        if model.learns and not frozen:
            _update_noise(model, state, v, rng, point)
            terms = noise_terms(model.priors[p:], model.s1, u, state.edges[2])
        for j in range(len(point)):
            out[sweep, j] = point[j]
