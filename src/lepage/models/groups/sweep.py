"""One iteration of the sampler: for each term its groups and the shared parameters, then links.

The moves are called by address, so that each is compiled once, and only if it is needed.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.inference.likelihood import Data
from lepage.models.groups.batches import Batch, fill_precision, to_rows
from lepage.models.groups.links import Link
from lepage.models.groups.watching import WATCHED, Given, evaluate, keep_rows
from lepage.noise.family import FRAME_ROWS, GRID_LOG_WIDTH, LOG_WIDTH, MAX_SHAPES, PEAK
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats, Ints

ACCEPTANCE = 0.8
LONGEST_STEP = 1.3  # leapfrog steps are unstable from 2 on
CLIMB, TUNE, SAMPLE = range(3)


class Addresses(NamedTuple):
    """Of the kernels of these names. A move that is not needed has 0."""

    log_density: int
    conditional: int
    move_shared: int
    step_groups: int
    jump_groups: int
    move_link: int


class Layout(NamedTuple):
    """The terms along the first axis, and the links, each padded to the largest. See ``Batch``."""

    sizes: Ints  # effects, groups, and iterations from one jump to the next
    laws: Floats  # df and sd
    codes: Ints
    columns: Floats
    places: Ints
    scalable: Ints
    order: Ints  # the rows by group
    firsts: Ints  # where each group begins in that order
    offset: Floats  # the user's
    links: Ints  # parent, which and child
    shares: Floats
    owners: Ints


class Guide(NamedTuple):
    """What warm-up has learnt. It shapes the proposals, and not the target."""

    weights: Floats
    targets: Floats
    width: float  # of the noise, when those were measured
    curvature: Floats
    cross: Floats
    spreads: Floats
    roots: Floats


class State(NamedTuple):
    """A chain. ``theta`` is that of ``point``; the rest has a row for each term."""

    point: Floats
    theta: Floats
    effects: Floats
    mixing: Floats
    steps: Floats


@subroutine
def batch_of(layout: Layout, guide: Guide, state: State, t: int) -> Batch:
    """Term t."""
    return Batch(
        layout.sizes[t, 0],
        layout.sizes[t, 1],
        layout.laws[t, 0],
        layout.laws[t, 1],
        layout.codes[t],
        layout.columns[t],
        layout.places[t],
        layout.scalable[t],
        guide.curvature[t],
        guide.cross[t],
        state.effects[t],
        state.mixing[t],
    )


@subroutine
def _draw_mixing(batch: Batch, theta: Floats, rng: np.random.Generator) -> None:
    precision = np.empty((3, batch.size, batch.size))
    fill_precision(batch, theta, precision)
    for g in range(batch.count):
        distance = batch.df
        for c in range(batch.size):
            for d in range(batch.size):
                distance += precision[0, c, d] * batch.effects[c, g] * batch.effects[d, g]
        batch.mixing[g] = 2 * rng.standard_gamma((batch.df + batch.size) / 2) / distance


@kernel
def sweep(
    at: Addresses,
    data: Data,
    seen: Floats,
    layout: Layout,
    guide: Guide,
    state: State,
    phase: int,
    done: int,
    thin: int,
    rng: np.random.Generator,
    out: Floats,
) -> bool:
    """Iterate ``thin`` times for each row of ``out``, which gets θ and then all effects.

    ``done`` iterations of this phase came before. False asks for a table, and spoils the state.
    """
    point, theta, terms, n = state.point, state.theta, len(layout.sizes), len(layout.offset)
    others, rows, totals = np.empty(n), np.empty((WATCHED, n)), np.empty(state.mixing.shape[1])
    frame, k = np.zeros((FRAME_ROWS, 1 + MAX_SHAPES)), len(theta) - 1 - data.noise.shapes
    for iteration in range(len(out) * thin):
        for t in range(terms):
            base = layout.offset
            for s in range(terms):
                if s != t:
                    to_rows(batch_of(layout, guide, state, s), state.effects[s], base, others)
                    base = others
            batch = batch_of(layout, guide, state, t)
            given = Given(
                at.log_density, data, batch, base, guide.weights, guide.targets, seen, rows
            )
            if iteration == t == 0:
                if math.isnan(evaluate(given, point, batch.effects, np.empty(len(point)))):
                    return False
                keep_rows(given)
            call_address(data.noise.frame, 0.0, (theta[k + 1 :], frame))
            gain = (guide.width / theta[k]) ** 2 * math.exp(-2 * frame[LOG_WIDTH, 0])
            step = given, point, theta, gain, phase == CLIMB, totals, rng
            asked = call_address(at.step_groups, 0.0, step)
            due = phase == CLIMB or (done + iteration) % layout.sizes[t, 2] == 0
            if at.jump_groups and due and not math.isnan(asked):
                width = theta[k] * math.exp(min(frame[LOG_WIDTH, 0], frame[GRID_LOG_WIDTH, 0]))
                groups = layout.order[t], layout.firsts[t], guide.spreads[t]
                jump = given, *groups, theta[k] * frame[PEAK, 0], width, point, theta
                asked = call_address(at.jump_groups, 0.0, (*jump, totals, rng))
            if math.isnan(asked):
                return False
            if batch.df:
                _draw_mixing(batch, theta, rng)
            shared = at.conditional, given, guide.roots[t], state.steps[t], phase == CLIMB
            acceptance = call_address(at.move_shared, 0.0, (*shared, point, theta, rng))
            if math.isnan(acceptance):
                return False
            if phase != SAMPLE:
                rate = 1.0 if phase == CLIMB else 2 / (done + iteration + 4) ** 0.8
                tuned = state.steps[t] * math.exp(rate * (acceptance - ACCEPTANCE))
                state.steps[t] = min(tuned, LONGEST_STEP)
        for s in range(len(layout.links)):
            parent, which, child = layout.links[s, 0], layout.links[s, 1], layout.links[s, 2]
            link = Link(parent, which, child, layout.shares[s], layout.owners[s])
            pair = batch_of(layout, guide, state, parent), batch_of(layout, guide, state, child)
            call_address(at.move_link, 0.0, (data, link, *pair, point, theta, rng))
        if (iteration + 1) % thin == 0:
            row, place = out[iteration // thin], len(theta)
            for j in range(len(theta)):
                row[j] = theta[j]
            for t in range(terms):
                for j in range(layout.sizes[t, 0]):
                    for g in range(layout.sizes[t, 1]):
                        row[place + g] = state.effects[t, j, g]
                    place += layout.sizes[t, 1]
    return True
