"""Moves of one term's effects. Given all else its groups are independent, so one pass over the
rows scores a proposal for each, and each accepts or refuses its own.
"""

import math

import numpy as np

from lepage.inference.priors import log_prior
from lepage.inference.rows import CENTRE, D_CENTRE, LOG_SCALE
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
    ACCEPTED,
    DISTANCE,
    FIRST,
    FORCE,
    LOGLIK,
    PULL,
    SPARE,
    TRIED,
    Chain,
    settle,
)
from lepage.numerics.compile import inner_kernel, lean_subroutine
from lepage.numerics.hints import called
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats, Ints

FULL_STEPS = 0.92  # the others are shorter, for groups whose curvature the surrogate understates
SHORTEST = 5.0  # log of the factor by which they may be
TO_ZERO = 0.25  # share of the jumps that lead to the prior's bulk, and not to a row
SD_STEP = 2.0  # about 2.4 sds of the log of an sd, times the root of the number of groups
WEIGHTY = 1.25  # a jump that changes the effects' sum of squares by this factor moves their sd too


@lean_subroutine
def step_groups(
    chain: Chain, batch: Batch, gain: float, climbing: bool, rng: np.random.Generator
) -> float:
    """Propose from the normal law round a step of Newton's; NaN asks for a table.

    The curvature is ``gain`` times the surrogate's. With normal noise this is Gibbs's draw.
    """
    called()
    q, count, cubes = batch.size, batch.count, chain.cubes
    vectors, precision, lower = chain.vectors, chain.precision[0], chain.lower
    ones, distance, accepted = chain.ones, vectors[DISTANCE], vectors[ACCEPTED]
    lengths, spreads, noise = vectors[SPARE], vectors[SPARE + 1], vectors[SPARE + 2]
    rise, asymmetry = vectors[SPARE + 3], vectors[SPARE + 4]
    tried, force, move = cubes[TRIED], cubes[FORCE], cubes[FIRST]
    fill_precision(batch, chain.theta, chain.precision)
    factorise(batch, gain, precision, ones, lower)
    for g in range(count):
        short = (rng.random() - FULL_STEPS) / (1 - FULL_STEPS)
        length = math.exp(-SHORTEST * short) if short > 0 else 1.0
        lengths[g], spreads[g] = length, math.sqrt(length * (2 - length))
    for back in range(2):
        table, effects = (chain.seen, tried) if back else (chain.rows, batch.effects)
        to_groups(batch, table[LOGLIK], chain.counts, noise)
        distances(batch, precision, effects, ones, cubes[PULL], distance)
        put(noise, 1.0, -0.5, distance, batch.mixing, count)
        put(rise, float(back), 2.0 * back - 1, noise, ones, count)
        for i in range(q):
            to_groups(batch, table[D_CENTRE], batch.columns[i], force[i])
            put(force[i], 1.0, -1.0, cubes[PULL, i], batch.mixing, count)
        solve(lower, force, q, count, 0.0)
        for i in range(q):
            own, pushed = move[i], force[i]
            for g in range(count):
                drift = lengths[g] * pushed[g] if abs(pushed[g]) < math.inf else 0.0
                if back:
                    noise[g] = (own[g] + drift) / spreads[g]
                else:
                    noise[g] = rng.standard_normal()
                    own[g] = tried[i, g] = drift + spreads[g] * noise[g]
            put(asymmetry, float(back + i), 0.5 - back, noise, noise, count)
        if not back:
            solve(lower, tried, q, count, 1.0)
            for i in range(q):
                put(tried[i], 1.0, 1.0, batch.effects[i], ones, count)
            if call_address(chain.at.score, 0.0, (chain, batch, chain.theta, tried)):
                return math.nan
    for g in range(count):
        sure = rise[g] + asymmetry[g] > 0 or (climbing and rise[g] > 0)
        accepted[g] = sure or rng.random() < math.exp(rise[g] + asymmetry[g])
    settle(chain, batch)
    return 0.0


@lean_subroutine
def _cauchy(x: float, width: float) -> float:
    """π times its density."""
    return width / (width * width + x * x)


@lean_subroutine
def _log_law(prior: Floats, sd: float, count: int, squares: float, products: float) -> float:
    """Of the log of an sd and its effects, whose exponent is −(squares/2sd + products)/sd."""
    exponent = (0.5 * squares / sd + products) / sd
    return log_prior(prior, sd)[0] - (count - 1) * math.log(sd) - exponent


@inner_kernel
def jump_groups(
    chain: Chain,
    batch: Batch,
    order: Ints,
    firsts: Ints,
    spreads: Floats,
    peak: float,
    width: float,
    rng: np.random.Generator,
) -> float:
    """Propose that one effect of each group put one of its rows on the noise's peak, or be small.

    Under heavy tails each of those can be a mode. The rows of group g are ``order[firsts[g]:]``,
    and ``spreads`` are typical sizes of the effects. The mixing variables are integrated out.
    The effect's sd then takes a random step, for groups in modes that the surrogate lacks.
    """
    q, count, vectors = batch.size, batch.count, chain.vectors
    j, y, ones = int(rng.random() * q), chain.data.observed.y, chain.ones
    column, old, tried = batch.columns[j], batch.effects[j], chain.cubes[TRIED]
    new, distance, shifts = tried[j], vectors[DISTANCE], chain.cubes[PULL, j]
    for i in range(q):
        put(tried[i], 0.0, 1.0, batch.effects[i], ones, count)
    for g in range(count):
        pick, cauchy = (rng.random() - TO_ZERO) / (1 - TO_ZERO), math.tan(math.pi * rng.random())
        i = order[firsts[g] + int(abs(pick) * (firsts[g + 1] - firsts[g]))]
        if pick < 0:
            new[g] = spreads[j] * cauchy
        elif column[i] != 0:
            new[g] += (y[i] - chain.rows[CENTRE, i] - peak + width * cauchy) / column[i]
    if call_address(chain.at.score, 0.0, (chain, batch, chain.theta, tried)):
        return math.nan
    for side in range(2):
        table, near = chain.seen if side else chain.rows, chain.seen[LOG_SCALE]
        for i in range(len(y)):
            near[i] = _cauchy(y[i] - table[CENTRE, i] - peak, width) * (-1 if column[i] < 0 else 1)
        to_groups(batch, near, column, vectors[SPARE + side])
        to_groups(batch, table[LOGLIK], chain.counts, vectors[SPARE + 2 + side])
    fill_precision(batch, chain.theta, chain.precision)
    distances(batch, chain.precision[0], batch.effects, ones, chain.cubes[PULL], distance)
    own, k = chain.precision[0, j, j], batch.scalable[j]
    put(shifts, 1.0, -own, old, ones, count)  # the prior's exponent is −(own·b² + 2·shift·b + …)/2
    prior, first = chain.data.priors[k], chain.theta[batch.places[j, j]] if k >= 0 else 1.0
    sd, unit = first, own * first * first
    squares, products = unit * inner(old, old, count), first * inner(old, shifts, count)
    for g in range(count):
        a, b, share = old[g], new[g], (1 - TO_ZERO) / (firsts[g + 1] - firsts[g])
        odds = share * vectors[SPARE, g] + TO_ZERO * _cauchy(a, spreads[j])
        odds /= share * vectors[SPARE + 1, g] + TO_ZERO * _cauchy(b, spreads[j])
        more_squares, more_products = unit * (b * b - a * a), first * (b - a) * shifts[g]
        change, next_sd = -(0.5 * more_squares / sd + more_products) / sd, sd
        growth = 1 + more_squares / squares
        if batch.df:
            change = -0.5 * (batch.df + q) * math.log(1 - 2 * change / (batch.df + distance[g]))
        elif k >= 0 and not 1 / WEIGHTY < growth < WEIGHTY:
            next_sd = sd * math.sqrt(growth)
            change = _log_law(prior, next_sd, count, 0.0, products + more_products)
            change -= _log_law(prior, sd, count, 0.0, products)
        change += vectors[SPARE + 3, g] - vectors[SPARE + 2, g]
        vectors[ACCEPTED, g] = accepted = rng.random() < odds * math.exp(change)
        if accepted:
            sd, squares, products = next_sd, squares + more_squares, products + more_products
    settle(chain, batch)
    if batch.df:
        call_address(chain.at.draw_mixing, 0.0, (chain, batch, rng))
    if k >= 0:
        put(distance, 0.0, 1.0, old, batch.mixing, count)
        squares, products = (
            unit * inner(distance, old, count),
            first * inner(distance, shifts, count),
        )
        next_sd = sd * math.exp(SD_STEP * rng.standard_normal() / math.sqrt(count))
        change = _log_law(prior, next_sd, count, squares, products)
        if rng.random() < math.exp(change - _log_law(prior, sd, count, squares, products)):
            sd = next_sd
        chain.theta[batch.places[j, j]] = sd
        chain.point[k] += math.log(sd / first)
    return 0.0


@inner_kernel
def draw_mixing(chain: Chain, batch: Batch, rng: np.random.Generator) -> float:
    """Of Student-t effects."""
    ones, distance = chain.ones, chain.vectors[DISTANCE]
    fill_precision(batch, chain.theta, chain.precision)
    distances(batch, chain.precision[0], batch.effects, ones, chain.cubes[FORCE], distance)
    for g in range(batch.count):
        gamma = rng.standard_gamma((batch.df + batch.size) / 2)
        batch.mixing[g] = 2 * gamma / (batch.df + distance[g])
    return 0.0
