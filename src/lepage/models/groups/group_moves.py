"""Moves of one term's effects. Given all else its groups are independent, so one pass over the
rows scores a proposal for each, and each accepts or refuses its own.
"""

import math

import numpy as np

from lepage.inference.priors import log_prior
from lepage.models.groups.batches import (
    add_product,
    copy_effects,
    factorise,
    fill_precision,
    pull_of_prior,
    solve,
    to_groups,
)
from lepage.models.groups.watching import LOGLIK, RESIDUAL, SLOPE, Given, evaluate
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Floats, Ints

FULL_STEPS = 0.85  # the others are shorter, for groups whose curvature the surrogate understates
SHORTEST = 5.0  # log of the factor by which they may be
TO_ZERO = 0.25  # share of the jumps that lead to the prior's bulk, and not to a row
SD_STEP = 2.0  # about 2.4 sds of the log of an sd, times the root of the number of groups
WEIGHTY = 1.25  # a jump that changes the effects' sum of squares by this factor moves their sd too


@subroutine
def _add_logliks(given: Given, rows: Floats, totals: Floats) -> None:
    codes, logliks = given.batch.codes, rows[LOGLIK]
    for i in range(len(codes)):
        totals[codes[i]] += logliks[i]


@kernel
def step_groups(
    given: Given,
    point: Floats,
    theta: Floats,
    gain: float,
    climbing: bool,
    totals: Floats,
    rng: np.random.Generator,
) -> float:
    """Propose from the normal law round a step of Newton's; NaN asks for a table.

    The curvature is ``gain`` times the surrogate's. With normal noise this is Gibbs's draw. It
    leaves the groups' log-likelihoods in ``totals``; of ``given.rows`` it keeps up the residuals.
    """
    batch = given.batch
    q, count = batch.size, batch.count
    precision, lower, work = np.empty((3, q, q)), np.empty((q, q, count)), np.empty((4, q, count))
    effects, move, pull, force = work[0], work[1], work[2], work[3]
    scalars = np.zeros((6, count))
    lengths, spreads, rise = scalars[0], scalars[1], scalars[2]
    asymmetry, later, accepted = scalars[3], scalars[4], scalars[5]
    fill_precision(batch, theta, precision)
    factorise(batch, gain, precision[0], lower)
    copy_effects(batch, batch.effects, effects)
    for g in range(count):
        short = (rng.random() - FULL_STEPS) / (1 - FULL_STEPS)
        lengths[g] = math.exp(-SHORTEST * short) if short > 0 else 1.0
        spreads[g], totals[g] = math.sqrt(lengths[g] * (2 - lengths[g])), 0.0
    for back in range(2):
        rows = given.seen if back else given.rows
        _add_logliks(given, rows, later if back else totals)
        pull_of_prior(batch, precision[0], effects, pull)
        to_groups(batch, rows[SLOPE], force)
        for i in range(q):
            add_product(rise, 0.5 - back, pull[i], effects[i])
            for g in range(count):
                force[i, g] -= pull[i, g]
        solve(lower, force, False)
        for i in range(q):
            for g in range(count):
                if back:
                    normal = (move[i, g] + lengths[g] * force[i, g]) / spreads[g]
                else:
                    normal = rng.standard_normal()
                    move[i, g] = force[i, g] = lengths[g] * force[i, g] + spreads[g] * normal
                asymmetry[g] += (0.5 - back) * normal * normal
        if not back:
            solve(lower, force, True)
            for i in range(q):
                for g in range(count):
                    effects[i, g] += force[i, g] if abs(force[i, g]) < math.inf else 0.0
            if math.isnan(evaluate(given, point, effects, np.empty(len(point)))):
                return math.nan
    for g in range(count):
        change = rise[g] + later[g] - totals[g]
        if rng.random() < math.exp(change + asymmetry[g]) or (climbing and change > 0):
            accepted[g], totals[g] = 1.0, later[g]
            for i in range(q):
                batch.effects[i, g] = effects[i, g]
    residuals, new = given.rows[RESIDUAL], given.seen[RESIDUAL]
    for i in range(len(residuals)):
        residuals[i] = new[i] if accepted[batch.codes[i]] else residuals[i]
    return 0.0


@subroutine
def _cauchy(x: float, width: float) -> float:
    """π times its density."""
    return width / (width * width + x * x)


@subroutine
def _log_sd_prior(given: Given, effect: int, sd: float) -> float:
    """The log-density of a ``scalable`` standard deviation."""
    return log_prior(given.data.priors[given.batch.scalable[effect]], sd)[0]


@subroutine
def _move_sd(given: Given, j: int, point: Floats, theta: Floats, rng: np.random.Generator) -> None:
    """A random walk with the effects held, for groups in modes that the surrogate lacks."""
    batch, change = given.batch, 0.0
    precision, sd = np.empty((3, batch.size, batch.size)), theta[batch.places[j, j]]
    fill_precision(batch, theta, precision)
    factor = math.exp(SD_STEP * rng.standard_normal() / math.sqrt(batch.count))
    for c in range(batch.size):
        share = precision[0, j, c] * ((1 - factor**-2.0) / 2 if c == j else 1 - 1 / factor)
        for g in range(batch.count):
            change += share * batch.mixing[g] * batch.effects[j, g] * batch.effects[c, g]
    change += _log_sd_prior(given, j, sd * factor) - _log_sd_prior(given, j, sd)
    if rng.random() < math.exp(change - (batch.count - 1) * math.log(factor)):
        theta[batch.places[j, j]] *= factor
        point[batch.scalable[j]] += math.log(factor)


@kernel
def jump_groups(
    given: Given,
    order: Ints,
    firsts: Ints,
    spreads: Floats,
    peak: float,
    width: float,
    point: Floats,
    theta: Floats,
    totals: Floats,
    rng: np.random.Generator,
) -> float:
    """Propose that one effect of each group put one of its rows on the noise's peak, or be small.

    Under heavy tails each of those can be a mode. The rows of group g are ``order[firsts[g]:]``,
    and ``spreads`` are typical sizes of the effects. The mixing variables are integrated out.
    """
    batch = given.batch
    q, count, j = batch.size, batch.count, int(rng.random() * batch.size)
    column, codes, old = batch.columns[j], batch.codes, batch.effects
    residuals = given.rows[RESIDUAL]
    if batch.scalable[j] >= 0:
        _move_sd(given, j, point, theta, rng)
    effects, work, precision = np.empty((q, count)), np.zeros((5, count)), np.empty((3, q, q))
    new, later, there, back, shifts = effects[j], work[0], work[1], work[2], work[3]
    copy_effects(batch, old, effects)
    for g in range(count):
        pick, cauchy = (rng.random() - TO_ZERO) / (1 - TO_ZERO), math.tan(math.pi * rng.random())
        i = order[firsts[g] + int(max(pick, 0.0) * (firsts[g + 1] - firsts[g]))]
        if pick < 0:
            new[g] = spreads[j] * cauchy
        elif column[i] != 0:
            new[g] += (residuals[i] - peak + width * cauchy) / column[i]
    if math.isnan(evaluate(given, point, effects, np.empty(len(point)))):
        return math.nan
    _add_logliks(given, given.seen, later)
    for i in range(len(codes)):
        there[codes[i]] += abs(column[i]) * _cauchy(given.seen[RESIDUAL, i] - peak, width)
        back[codes[i]] += abs(column[i]) * _cauchy(residuals[i] - peak, width)
    fill_precision(batch, theta, precision)
    own, squares, products, factor = precision[0, j, j], 0.0, 0.0, 1.0
    for g in range(
        count
    ):  # the prior's exponent is −(own·b² + 2·shift·b + what b does not change)/2
        for c in range(q):
            shifts[g] += precision[0, j, c] * old[c, g] if c != j else 0.0
        squares, products = squares + old[j, g] ** 2, products + old[j, g] * shifts[g]
    for g in range(count):
        a, b, share = old[j, g], new[g], (1 - TO_ZERO) / (firsts[g + 1] - firsts[g])
        odds = share * back[g] + TO_ZERO * _cauchy(a, spreads[j])
        odds /= share * there[g] + TO_ZERO * _cauchy(b, spreads[j])
        more_squares, more_products, stretch = b * b - a * a, (b - a) * shifts[g], 1.0
        change = -0.5 * own * more_squares / factor**2 - more_products / factor
        if batch.df:
            distance = batch.df
            for c in range(q):
                for d in range(q):
                    distance += precision[0, c, d] * old[c, g] * old[d, g]
            change = -0.5 * (batch.df + q) * math.log(1 - 2 * change / distance)
        elif batch.scalable[j] >= 0 and not 1 / WEIGHTY < 1 + more_squares / squares < WEIGHTY:
            stretch, sd = math.sqrt(1 + more_squares / squares), factor * theta[batch.places[j, j]]
            change = (products - (products + more_products) / stretch) / factor
            change += _log_sd_prior(given, j, sd * stretch) - _log_sd_prior(given, j, sd)
            change -= (count - 1) * math.log(stretch)
        if rng.random() < odds * math.exp(min(change + later[g] - totals[g], 500.0)):
            old[j, g], factor = b, factor * stretch
            squares, products = squares + more_squares, products + more_products
    if factor != 1:
        theta[batch.places[j, j]] *= factor
        point[batch.scalable[j]] += math.log(factor)
    return 0.0
