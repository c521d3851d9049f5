"""The warm-up: chains start far apart, and each must find the best arrangement for itself.

Half start from one component and half from too many. A chain that lags behind another searches on,
but never sees the other's state: chains that then agree have found the same arrangement
independently, and those that do not fail the diagnostics.
"""

import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from lepage.models.mixture.model import Model
from lepage.models.mixture.sampler import ROUND, Chain
from lepage.models.mixture.search import explore, log_masses, refine
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats

ROUNDS = 12  # on the first points; later stages start near equilibrium and get a third as many
GROWTH = 4  # each stage takes in so many times more points
LAG = 4.0  # a log mass this much lower, beyond its error, is negligible
EVIDENCE = 3 * ROUND  # iterations whose mean log mass is good to well within its spread
DEPENDENCE = 2.0  # iterations for each independent estimate of the log mass
MAX_TRIALS = 100  # for each chain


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
    thread_map(Chain.rank_points, chains)
    return chains


def _tune(chain: Chain, first: bool, advance: Callable[[float], None]) -> None:
    rounds = ROUNDS if first else ROUNDS // 3
    if not first:
        chain.grow(GROWTH * chain.n)
    for turn in range(rounds):
        if turn == rounds // 2:
            refine(chain)
        chain.tune(turn)
        advance(1 / rounds)


def _catch_up(chains: list[Chain], work: float) -> None:
    """Let the chains that lag search, until none does or the work is spent."""
    limit = sum(chain.work for chain in chains) + work
    masses = thread_map(log_masses, chains)
    for trial in range(MAX_TRIALS):
        means = np.array([each.mean() for each in masses])
        noise = np.median([each.std() for each in masses])
        errors = noise * np.sqrt([DEPENDENCE / len(each) for each in masses])
        lagging = means + errors < (means - errors).max() - LAG
        settled = not lagging.any() and min(map(len, masses)) >= EVIDENCE
        if settled or sum(chain.work for chain in chains) > limit:
            return
        parts = chains[means.argmax()].k
        tasks = [
            partial(explore, chain, each.mean(), trial, parts)
            if lags
            else partial(_watch, chain, each)
            for chain, each, lags in zip(chains, masses, lagging, strict=True)
        ]
        masses = thread_map(operator.call, tasks)


def _watch(chain: Chain, masses: Floats) -> Floats:
    """The estimates of a chain's log mass, with more if they are too few."""
    return masses if len(masses) >= EVIDENCE else np.append(masses, log_masses(chain))
