"""One iteration of the sampler: for each term its groups and the shared parameters, then links.

Moves that not every model needs are called by address, so that they are compiled only if it does.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.inference.rows import LOG_SCALE
from lepage.models.groups.batches import Batch, add_effects, put, to_groups
from lepage.models.groups.chain import SUMS, TRIED, Chain, settle_all
from lepage.models.groups.group_moves import step_groups
from lepage.models.groups.links import Link
from lepage.models.groups.shared_moves import move_shared
from lepage.noise.family import GRID_LOG_WIDTH, LOG_WIDTH, PEAK
from lepage.numerics.compile import lean_kernel, lean_subroutine
from lepage.numerics.hints import brief, called
from lepage.numerics.packed import item
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats, Ints

ACCEPTANCE = 0.8
CLIMB, TUNE, SAMPLE = range(3)


class Layout(NamedTuple):
    """The terms along the first axis, and the links, each padded to the largest. See ``Batch``."""

    sizes: Ints  # effects, groups, and iterations from one jump to the next
    laws: Floats  # df and sd
    codes: Ints
    runs: Ints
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

    weights: Floats  # the surrogate of a row with centre η is target·η − weight·η²/2
    targets: Floats
    width: float  # of the noise, when those were measured
    curvature: Floats
    cross: Floats
    spreads: Floats
    roots: Floats
    widest: Floats  # angle of a leap


class State(NamedTuple):
    """A chain. ``theta`` is that of ``point``; the rest has a row for each term."""

    point: Floats
    theta: Floats
    effects: Floats
    mixing: Floats
    angles: Floats  # of the leaps; the last is that of the joint move


def batch_of(layout: Layout, guide: Guide, state: State, t: int) -> Batch:
    """Term t."""
    return Batch(
        layout.sizes[t, 0],
        layout.sizes[t, 1],
        layout.laws[t, 0],
        layout.laws[t, 1],
        layout.codes[t],
        layout.runs[t],
        layout.columns[t],
        layout.places[t],
        layout.scalable[t],
        guide.curvature[t],
        guide.cross[t],
        state.effects[t],
        state.mixing[t],
    )


@lean_subroutine
def tuned(angle: float, acceptance: float, climbing: bool, done: int) -> float:
    """A step toward the wanted acceptance, which shrinks as the tuning goes on."""
    rate = 1.0 if climbing else 2 / (done + 4.0) ** 0.8
    return angle * math.exp(rate * (acceptance - ACCEPTANCE))


@lean_subroutine
def _turn_to(chain: Chain, batches: Batch, layout: Layout, guide: Guide, t: int) -> None:
    """Put the other terms' effects in the offset, and sum the surrogate by term t's groups."""
    called()
    base, rest = chain.data.predictor.inputs.offsets[0], chain.seen[LOG_SCALE]
    for i in range(len(base)):
        base[i] = layout.offset[i]
    for s in range(len(layout.sizes)):
        if s != t:
            add_effects(item(batches, s), item(batches, s).effects, base)
    for i in range(len(base)):
        rest[i] = guide.targets[i] - guide.weights[i] * base[i]
    batch = item(batches, t)
    for j in range(batch.size):
        to_groups(batch, batch.columns[j], rest, chain.cubes[SUMS, j])


@lean_kernel
def sweep(
    chain: Chain,
    batches: Batch,
    layout: Layout,
    guide: Guide,
    state: State,
    phase: int,
    done: int,
    thin: int,
    frame: Floats,
    work: Floats,
    rng: np.random.Generator,
    out: Floats,
) -> bool:
    """Iterate ``thin`` times for each row of ``out``, which gets θ and then all effects.

    ``done`` iterations of this phase came before. False asks for a table, and spoils the state.
    The tuples are all ``Packed``.
    """
    brief()
    at, theta, terms, ones = chain.at, state.theta, len(layout.sizes), chain.ones
    noise, climbing = chain.data.noise, phase == CLIMB
    k = len(theta) - 1 - noise.shapes
    for iteration in range(len(out) * thin):
        for t in range(terms):
            batch = item(batches, t)
            if iteration == 0 or terms > 1:
                _turn_to(chain, batches, layout, guide, t)
            if iteration + t == 0:
                for j in range(batch.size):
                    put(chain.cubes[TRIED, j], 0.0, 1.0, batch.effects[j], ones, batch.count)
                if call_address(at.score, 0.0, (chain, batch, theta, batch.effects)):
                    return False
                settle_all(chain, batch)
            call_address(noise.frame, 0.0, (theta[k + 1 :], frame))
            width = theta[k] * math.exp(frame[LOG_WIDTH, 0])
            if step_groups(
                chain, batch, guide.width * guide.width / (width * width), climbing, rng
            ):
                return False
            if at.jump_groups and (climbing or (done + iteration) % layout.sizes[t, 2] == 0):
                width = min(width, theta[k] * math.exp(frame[GRID_LOG_WIDTH, 0]))
                groups = layout.order[t], layout.firsts[t], guide.spreads[t]
                jump = chain, batch, *groups, theta[k] * frame[PEAK, 0], width, rng
                if call_address(at.jump_groups, 0.0, jump):
                    return False
            elif batch.df:
                call_address(at.draw_mixing, 0.0, (chain, batch, rng))
            angle = state.angles[t]
            acceptance = move_shared(chain, batch, guide.roots[t], angle, climbing, work, rng)
            if math.isnan(acceptance):
                return False
            if phase != SAMPLE:
                angle = tuned(angle, acceptance, climbing, done + iteration)
                state.angles[t] = min(angle, guide.widest[t])
        for s in range(len(layout.links)):
            parent, which, child = layout.links[s, 0], layout.links[s, 1], layout.links[s, 2]
            link = Link(parent, which, child, layout.shares[s], layout.owners[s])
            pair = item(batches, max(parent, 0)), item(batches, child)
            call_address(at.move_link, 0.0, (chain, link, *pair, rng))
        row, place = out[iteration // thin], len(theta)
        for j in range(len(theta)):
            row[j] = theta[j]
        for t in range(terms):
            for j in range(layout.sizes[t, 0]):
                put(row[place:], 0.0, 1.0, state.effects[t, j], ones, layout.sizes[t, 1])
                place += layout.sizes[t, 1]
    return True
