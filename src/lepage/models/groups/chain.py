"""A chain as its moves see it, and their one costly step: a pass over the rows.

A pass leaves each row's log-likelihood and slopes in a table. When some groups accept a proposal,
only their rows are taken over, so the value and the gradient at the chain's state cost no pass.
The priors and the coordinates are the engine's: its ``log_density`` is run with no rows, and with
a predictor that only hands θ out and takes the slopes in θ back.
"""

import math
from typing import NamedTuple

from lepage.inference.likelihood import Data
from lepage.inference.predictor import Inputs
from lepage.inference.rows import CENTRE, LOG_SCALE, WORK_ROWS, Noise, Observed
from lepage.models.groups.batches import Batch, add_effects, put, to_rows
from lepage.noise.family import BLOCK, D_SHAPE, VALUE
from lepage.numerics.compile import inner_kernel, lean_subroutine
from lepage.numerics.hints import called
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats, Ints

LOGLIK = WORK_ROWS
"""A table is a predictor's work, then each row's log-likelihood and its slopes in the shapes.
Those last are unweighted."""

HELD, SUMS, TRIED, FORCE, PULL, FIRST, SECOND, CUBES = range(8)
ACCEPTED, DISTANCE, SPARE = range(3)
VECTORS = SPARE + 5


class Addresses(NamedTuple):
    """Of the kernels of these names. A move that is not needed has 0."""

    log_density: int
    linear_kernel: int
    observe: int
    score: int
    conditional: int
    jump_groups: int
    draw_mixing: int
    move_link: int


class Chain(NamedTuple):
    """The model, the shared parameters, and memory for one thread."""

    at: Addresses
    data: Data  # for the priors alone. The centre's offset holds the other terms' effects
    counts: Floats  # the rows' weights
    ones: Floats  # for each row
    carriers: Ints  # the places in ``values`` of what carries the effects along
    point: Floats
    theta: Floats
    values: Floats  # θ and then the point, at the latest evaluation
    slopes: Floats  # in those
    rows: Floats  # the table at the chain's state
    seen: Floats  # and that of the latest pass
    block: Floats  # for the family
    table: Floats
    precision: Floats  # (3, effect, effect)
    lower: Floats  # (effect, effect, group)
    cubes: Floats  # (CUBES, effect, group)
    vectors: Floats  # (VECTORS, group)


@inner_kernel
def exchange(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    """A predictor whose ``numbers`` are the chain's ``values`` and then its ``slopes``."""
    numbers = inputs.numbers
    for j in range(len(gradient)):
        numbers[j] = theta[j]
        gradient[j] += numbers[len(numbers) // 2 + j]
    return 0.0


@inner_kernel
def no_rows(
    noise: Noise,
    observed: Observed,
    theta: Floats,
    state: Floats,
    first: int,
    size: int,
    work: Floats,
    place: int,
    varying: bool,
    rows: Floats,
    gradient: Floats,
) -> float:
    """In place of ``rows.observe``."""
    return 0.0


@inner_kernel
def score(chain: Chain, batch: Batch, theta: Floats, effects: Floats) -> float:
    """Fill ``chain.seen``. NaN asks for a table of the family's."""
    data, seen, block, state = chain.data, chain.seen, chain.block, chain.table
    noise, observed, n = data.noise, data.observed, len(chain.counts)
    linear = data.predictor.inputs, observed.y, theta, 0, n, seen, theta[:0]
    call_address(chain.at.linear_kernel, 0.0, linear)
    add_effects(batch, effects, seen[CENTRE])
    own, state[0] = theta[len(theta) - 1 - noise.shapes :], 0.0
    for first in range(0, n, BLOCK):
        size = BLOCK if first + BLOCK < n else n - first
        rows = first, size, seen, first, data.predictor.varying, block, chain.slopes
        if math.isnan(call_address(chain.at.observe, 0.0, (noise, observed, own, state, *rows))):
            return math.nan
        for k in range(1 + noise.shapes):
            source, out = block[D_SHAPE + k - 1 if k else VALUE], seen[LOGLIK + k, first:]
            for i in range(size):
                out[i] = source[i]
    return 0.0


@lean_subroutine
def settle(chain: Chain, batch: Batch) -> None:
    """The groups that have ``ACCEPTED`` take their ``TRIED`` effects, and their rows as seen."""
    called()
    accepted, chosen = chain.vectors[ACCEPTED], chain.seen[LOG_SCALE]
    to_rows(batch, chain.ones, accepted, 0.0, chosen)
    for k in range(len(chain.rows)):
        if k != LOG_SCALE:
            _choose(chosen, chain.seen[k], chain.rows[k], len(chosen))
    for j in range(batch.size):
        _choose(accepted, chain.cubes[TRIED, j], batch.effects[j], batch.count)


@lean_subroutine
def _choose(chosen: Floats, new: Floats, out: Floats, count: int) -> None:
    called()
    for i in range(count):
        one, other = new[i], out[i]
        out[i] = one if chosen[i] else other


@lean_subroutine
def settle_all(chain: Chain, batch: Batch) -> None:
    """Every group does."""
    ones = chain.ones
    put(chain.vectors[ACCEPTED], 0.0, 1.0, ones, ones, batch.count)
    settle(chain, batch)
