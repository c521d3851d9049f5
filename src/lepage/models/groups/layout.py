"""A posed problem as the compiled sampler takes it, and a chain's first state."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lepage.inference.density import Density
from lepage.inference.likelihood import Data, log_density
from lepage.inference.problem import FINEST, Problem, TieError
from lepage.inference.rows import NOTHING
from lepage.models.groups.confounding import find_links
from lepage.models.groups.group_moves import jump_groups, step_groups
from lepage.models.groups.links import Link, move_link
from lepage.models.groups.shared_moves import conditional, move_shared
from lepage.models.groups.start import Coded, polish
from lepage.models.groups.sweep import Addresses, Guide, Layout, State, batch_of
from lepage.models.groups.watching import Given, WatchedPredictor
from lepage.models.regression.checks import ROUNDING
from lepage.models.regression.linear import Linear
from lepage.models.regression.starts import spread_of
from lepage.numerics.pointers import address_of

JUMP_ROWS, JUMP_EVERY = 4, 4  # groups jump once in (rows / this) iterations, or at least in that
HEAVINESS = 0.4  # of the noise at the start


def padded(arrays: Sequence[Any], kind: type = float, dimensions: int = 1) -> Any:
    """The arrays along a new first axis, each filled with zeros to the largest shape."""
    shape = np.max([np.shape(array) for array in arrays] or [[0] * dimensions], axis=0)
    out = np.zeros((len(arrays), *shape), kind)
    for own, array in zip(out, arrays, strict=True):
        own[tuple(map(slice, np.shape(array)))] = array
    return out


def first_state(problem: Problem, coded: list[Coded]) -> tuple[Density, State]:
    """The posterior of the shared parameters given the effects, and where the chains begin."""
    rough, starts = polish(problem, coded), problem.starts
    spread = max(rough.spread, 0.3 * problem.least_scale / FINEST if problem.least_scale < 1 else 0)
    if not problem.exact and math.isinf(np.median(problem.observed.widths)):
        spread = max(spread, starts.spread)  # most differences were those of censored rows
    if spread < 100 * ROUNDING * (1 + abs(problem.y_centre) / problem.y_unit):
        if not rough.residuals.std() > 1e-9 or problem.family.heavy:
            raise TieError(
                f"{problem.name!r} is mostly tied within the groups, or fitted exactly, so the "
                "likelihood is unbounded as the scale goes to 0; keep one row of each group, or "
                "give its rounding as `resolution=`"
            )
        spread = rough.residuals.std()
    theta = starts.first.copy()
    theta[Linear.of(problem).free] = rough.line
    theta = problem.with_noise(theta, 1.0, shapes := problem.family.guess(HEAVINESS))
    shift, scale = problem.family.admit(
        problem.shapes(theta),
        2 * spread / problem.width(theta)
        if problem.family.heavy
        else rough.residuals.std() + spread,
        rough.residuals,
        problem.predictor.has_intercept and 0 in problem.free,
    )
    theta[0] += shift
    theta = problem.with_noise(theta, scale, shapes)
    for term, effects in zip(coded, rough.effects, strict=True):
        for place, effect in zip(np.diag(term.places), effects, strict=True):
            if place in problem.free:
                theta[place] = max(1.5 * spread_of(effect, 0), spread)
    watched = replace(problem, predictor=WatchedPredictor(**vars(problem.predictor)))
    density = Density(watched, problem.priors(spread))
    point, effects = density.point(theta), padded(rough.effects)
    state = point, density.theta(point), effects, np.ones(effects.shape[::2])
    return density, State(*state, np.full(len(coded), 0.7))


def lay_out(density: Density, coded: list[Coded]) -> Layout:
    """The arrays that all chains share."""
    problem, links = density.problem, list(find_links(density.problem, coded))
    logs = {j: k for k, j in enumerate(density.free) if density.priors[k][:2] == (0, math.inf)}
    offsets, sizes = problem.predictor.inputs.offsets, []
    for term in coded:
        rows = np.quantile(term.sizes, 0.1) / len(term.columns)
        sizes.append([len(term.columns), term.count, np.clip(rows // JUMP_ROWS + 1, 1, JUMP_EVERY)])
    return Layout(
        np.array(sizes, np.int64),
        np.array([(term.df, term.sd) for term in coded], float),
        np.array([term.codes for term in coded], np.int64),
        padded([term.columns for term in coded]),
        padded([term.places for term in coded], np.int64),
        padded([[logs.get(j, -1) for j in np.diag(term.places)] for term in coded], np.int64),
        np.array([term.order for term in coded], np.int64),
        padded([np.r_[0, term.sizes.cumsum()] for term in coded], np.int64),
        offsets[0] if len(offsets) else np.zeros(problem.n),
        padded([link[:3] for link in links], np.int64),
        padded([link.shares for link in links], float, 2),
        padded([link.owners for link in links], np.int64),
    )


def find_addresses(
    data: Data, layout: Layout, guide: Guide, state: State, jumps: bool
) -> Addresses:
    """Compile the moves that are needed."""
    batch, rng, v = batch_of(layout, guide, state, 0), np.random.default_rng(0), NOTHING
    table, ints = batch.effects, batch.codes
    given = Given(0, data, batch, v, v, v, table, table)
    jump = given, ints, ints, v, 0.0, 0.0, v, v, v, rng
    return Addresses(
        address_of(log_density, data, v, v),
        address_of(conditional, given, v, False, batch.cross, v),
        address_of(move_shared, 0, given, table, 0.0, False, v, v, rng),
        address_of(step_groups, given, v, v, 0.0, False, v, rng),
        address_of(jump_groups, *jump) if jumps else 0,
        address_of(move_link, data, Link(0, 0, 0, table, ints), batch, batch, v, v, rng),
    )
