"""The warm-up: chains start far apart, and each must find the best arrangement for itself.

With many columns or rows, exact moves can take longer than any run to leave an arrangement of
components that has next to no posterior mass. So a chain that lags behind another tries bolder
changes, and keeps those that raise its mass. It never sees the other's state: chains that then
agree have found the same arrangement independently, and those that do not fail the diagnostics.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from lepage.models.mixture.chain import TRACE
from lepage.models.mixture.coordinates import as_rows
from lepage.models.mixture.model import Model
from lepage.models.mixture.sampler import ROUND, Chain
from lepage.models.mixture.starts import many_parts, start
from lepage.models.mixture.state import State
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats

ROUNDS = 12  # on the first points; later stages start near equilibrium and get a third as many
GROWTH = 4  # each stage takes in so many times more points
LAG = 4.0  # a log mass this much lower, beyond its error, is negligible
MAX_TRIALS = 60  # for each chain
RESTART = 6  # one trial in so many starts afresh
LOG_MASS = TRACE.index("log_mass")


def warm_up(model: Model, rngs: list[np.random.Generator], work: float) -> list[Chain]:
    """Chains that have taken in all the points. Their searches may cost ``work`` in all."""
    n = len(model.points)
    order = rngs[0].permutation(n)
    chains = [Chain(model, order, rng, 1 if c % 2 else None) for c, rng in enumerate(rngs)]
    stages = 1 + math.ceil(math.log(n / chains[0].n, GROWTH))
    with progress("Warming up", len(chains) * stages) as advance:
        for stage in range(stages):
            thread_map(partial(_tune, first=not stage, advance=advance), chains)
            _catch_up(chains, work / stages)
    thread_map(Chain.rank_outliers, chains)
    return chains


def _tune(chain: Chain, first: bool, advance: Callable[[float], None]) -> None:
    rounds = ROUNDS if first else ROUNDS // 3
    if not first:
        chain.grow(GROWTH * chain.n)
    for turn in range(rounds):
        chain.tune(turn)
        advance(1 / rounds)


def _log_masses(chain: Chain) -> Floats:
    return chain.iterate(ROUND)[:, LOG_MASS]


def _catch_up(chains: list[Chain], work: float) -> None:
    """Let the chains that lag search, until none does or the work is spent."""
    limit = sum(chain.work for chain in chains) + work
    masses = np.array(thread_map(_log_masses, chains))
    for trial in range(MAX_TRIALS):
        means = masses.mean(axis=1)
        lagging = np.flatnonzero(means < means.max() - LAG - np.median(masses.std(axis=1)))
        if not lagging.size or sum(chain.work for chain in chains) > limit:
            return
        change = _restart if trial % RESTART == RESTART - 1 else (_split, _dissolve)[trial % 2]
        pairs = [(chains[c], means[c]) for c in lagging]
        masses[lagging] = thread_map(partial(_try, change), pairs)


def _try(change: Callable[[Chain], None], pair: tuple[Chain, float]) -> Floats:
    """Make a change and let the chain settle; undo it unless the log mass has risen."""
    chain, mass = pair
    state, data = chain.state.copy(), chain.data.copy()
    change(chain)
    chain.iterate(ROUND)
    if _log_masses(chain).mean() < mass:
        chain.data = data
        chain.restore(state)
    return _log_masses(chain)  # afresh, since the higher of two estimates is biased


def _relabel(chain: Chain, state: State, chosen: np.ndarray, label: int) -> None:
    labels = np.where(chosen, label, state.labels)
    seated = labels >= 0
    labels[seated] = np.unique(labels[seated], return_inverse=True)[1]
    chain.restore(state._replace(labels=labels))


def _split(chain: Chain) -> None:
    """Part a component, more often a large one, between two of its points."""
    labels = chain.state.labels
    members = np.flatnonzero(labels == chain.rng.choice(labels))
    if len(members) > 1 and chain.prior.openings[chain.k] > 0:
        points = as_rows(chain.data)
        a, b = points[chain.rng.choice(members, 2, replace=False)]
        chosen = (labels == labels[members[0]]) & ((points - (a + b) / 2) @ (a - b) > 0)
        _relabel(chain, chain.state, chosen, chain.k)


def _dissolve(chain: Chain) -> None:
    """Share out a component's points among the others."""
    _relabel(chain, chain.state, chain.state.labels == chain.rng.integers(chain.k), -1)


def _restart(chain: Chain) -> None:
    """Start from a random number of parts, at least twice as many as there are now."""
    most = max(many_parts(chain.n), 2 * chain.k)
    parts = int(chain.rng.integers(2 * chain.k, most + 1))
    chain.restore(start(chain.model, chain.data, parts, chain.rng))
    chain.iterate(4 * ROUND)
