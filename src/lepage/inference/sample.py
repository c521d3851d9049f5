"""Sample a target with whichever sampler suits it, and run on until the chains have converged."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import pandas as pd

from lepage.inference.diagnostics import MAX_RHAT, MIN_ESS
from lepage.inference.independence import MILD, ROUGH, IndependenceChains, Mixture, Proposal, adapt
from lepage.inference.nuts import WINDOWS, NutsChains
from lepage.inference.optimise import Maximum
from lepage.inference.target import Target
from lepage.inference.transport import bend
from lepage.inference.walk import WINDOWS as WALK_WINDOWS
from lepage.inference.walk import WalkChains
from lepage.numerics.checks import check_memory
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats


class Sampled(Protocol):
    """A frozen dataclass that is made of draws."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def diagnostics(self) -> pd.DataFrame: ...

    @property
    def notes(self) -> tuple[str, ...]: ...


F = TypeVar("F", bound=Sampled)

# Below this share of effective proposals the independence sampler sticks too long to be trusted.
MIN_EFFICIENCY = 0.21
MOST_PROPOSALS = 16  # of that sampler for each kept draw; the others give as much for that work
WALK_UP_TO = 12, 25  # dimensions in which the walk beats NUTS: on a smooth target, and a rough one
WALKS = (1, 3), (5, 3)  # powers of the target and doublings: a plain walk, then a tempered one
MAX_CHAINS = 1000
MAX_DOUBLINGS = 4  # chains run on to at most 16 times their first length
MAX_DIVERGENT = 0.02  # share of trajectories past which the summary mentions them
BURN_IN = 30  # independence steps; each forgets the start with about the sampler's efficiency


class Chains(Protocol):
    """Markov chains that keep their own states and random streams."""

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        """Every ``thin``-th of the chain's next states; ``advance`` gets ``draws`` in all."""


def chain_generators(rng: np.random.Generator, count: int) -> list[np.random.Generator]:
    """A stream for each chain, so that the number of threads changes no draw."""
    return [np.random.default_rng(seed) for seed in rng.integers(2**63, size=(count, 2))]


def check_draws_fit(chains: int, draws: int, parameters: int) -> None:
    """Refuse draws that would not fit in memory, with the copies that a fit makes of them."""
    check_memory(f"{chains:,} chains of {draws:,} draws", 48.0 * draws * chains * parameters)


def run_on(
    chains: Chains,
    count: int,
    draws: int,
    finish: Callable[[Floats], F],
    thin: int = 1,
    doublings: int = MAX_DOUBLINGS,
    enough: Callable[[F], bool] = lambda _: False,
    spare: bool = False,
) -> tuple[F, bool]:
    """Run ``count`` chains until the fit that ``finish`` makes of (chain, draw, ·) has converged.

    Chains that have not are run as long again and thinned by two, so the shape never changes.
    A fit that is good ``enough`` stops them too. With a ``spare`` doubling, chains that have nearly
    converged get one more, which costs less than another sampler. Also says whether the fit is as
    good as its number of draws allows.
    """

    def extend(label: str, size: int) -> Floats:
        with progress(label, count * size) as advance:
            return np.array(thread_map(lambda c: chains.run(c, size, thin, advance), range(count)))

    states, ran_on = extend("Sampling", draws), False
    # Even independent draws miss the usual thresholds if there are only a few of them.
    ess, rhat = min(MIN_ESS, count * draws / 2), max(MAX_RHAT, 1 + 2.5 / draws)
    while True:
        fit = finish(states)
        settled = not ((fit.diagnostics["ess"] <= ess) | (fit.diagnostics["rhat"] >= rhat)).any()
        hopeless = fit.diagnostics["ess"].min() * 2**doublings < ess / 2 and ran_on
        near = (fit.diagnostics["rhat"] < 2 * rhat - 1).all()
        if settled or hopeless or doublings + (spare and near) <= 0 or enough(fit):
            return fit, settled
        thin, doublings, ran_on = 2 * thin, doublings - 1, True
        more = extend("Not converged yet: sampling on", (draws + 1) // 2)
        states = np.concatenate([states[:, 1::2], more], axis=1)


def _finish_as(finish: Callable[[Floats, str], F], sampler: str, states: Floats) -> F:
    return finish(states, sampler)


def sample(
    target: Target,
    modes: Sequence[Maximum],
    jumps: Floats,
    draws: int,
    count: int,
    rng: np.random.Generator,
    finish: Callable[[Floats, str], F],
    split: int = 0,
    rough: bool = False,
    curved: Sequence[int] = (),
) -> F:
    """Sample ``count`` chains from a target whose best mode comes first in ``modes``.

    ``jumps`` are directions in which the target has long tails. ``finish`` makes the fit from the
    states and the sampler's name. The coordinates before ``split`` depend little on the others. A
    ``rough`` target has ridges too sharp for gradients. Its ridge bends in the ``curved``
    coordinates.
    """
    masses = np.array([mode.log_mass for mode in modes])
    masses = np.exp(masses - masses.max()) + 0.05
    means, roots = np.array([m.point for m in modes]), np.array([m.root for m in modes])
    tails = ROUGH if len(jumps) or len(modes) > 1 else MILD
    mixture: Proposal
    efficiency, most = 0.0, MAX_DOUBLINGS - 1
    if curved and len(modes) == 1:
        mixture, efficiency = bend(target, modes[0], curved, rng)
    if efficiency < MIN_EFFICIENCY:
        first, most = Mixture(masses / masses.sum(), means, roots, tails), 2
        mixture, efficiency = adapt(target, first, rng)
    rngs = chain_generators(rng, count)
    # Each chain starts at a draw of its own, so that R-hat can see a mode that traps it.
    independent = IndependenceChains(target, mixture, means[0], rngs)
    thread_map(lambda chain: independent.run(chain, 1, BURN_IN, lambda _: None), range(count))
    if efficiency >= MIN_EFFICIENCY:
        thin = math.ceil(0.7 / efficiency**2)
        doublings = min(int(math.log2(MOST_PROPOSALS / thin)), most)
        named = partial(_finish_as, finish, "independence Metropolis")
        fit, settled = run_on(independent, count, draws, named, thin, doublings, spare=True)
        if settled:
            return fit
    if (size := means.shape[1]) <= WALK_UP_TO[rough]:
        far = means[0] + np.repeat(jumps, 8, axis=0) * rng.standard_cauchy((8 * len(jumps), 1))
        archive = rng.permutation(np.vstack([mixture.draw(1000, rng), far]))
        walk = WalkChains(target, independent.points, archive, split, modes, rngs)
        for powers, doublings in WALKS:
            with progress("Warming up", count * sum(WALK_WINDOWS)) as advance:
                walk.warm_up(powers, size, advance)
            named = partial(_finish_as, finish, "tempered " * (powers > 1) + "random walk")
            fit, settled = run_on(walk, count, draws, named, 2 * size, doublings, spare=True)
            if settled:
                break
        return fit
    between = [a - b for i, a in enumerate(means) for b in means[:i]]
    nuts = NutsChains(target, independent.points, roots[0], np.vstack([jumps, *between]), rngs)
    with progress("Warming up", count * sum(WINDOWS)) as advance:
        nuts.warm_up(advance)
    fit = run_on(nuts, count, draws, partial(_finish_as, finish, "NUTS"))[0]
    if (share := nuts.divergences.sum() / nuts.transitions.sum()) > MAX_DIVERGENT:
        note = (
            f"{share:.0%} of the sampler's trajectories diverged: the posterior has sharp features "
            "that it may visit too seldom. Fixing a parameter, or a tighter prior, may help."
        )
        return replace(fit, notes=(*fit.notes, note))
    return fit
