"""Sample a grouped model until its shared parameters, its levels and its effects have converged."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lepage.inference.diagnostics import MAX_RHAT, MIN_ESS
from lepage.inference.estimate import from_draws
from lepage.inference.modes import COLLAPSED
from lepage.inference.problem import TieError
from lepage.inference.sample import MAX_DOUBLINGS, chain_generators, check_draws_fit, run_on
from lepage.models.groups.chains import WARM_UP, GroupChains
from lepage.models.groups.estimate import GroupedEstimate
from lepage.models.groups.pose import Posed
from lepage.numerics.progress import progress
from lepage.numerics.types import Floats, Seed

METHOD = "posterior, by Hamiltonian and groupwise Metropolis moves"
PATIENCE = 30.0  # seconds of work, roughly, up to which chains may double more often than usual
MOST_DOUBLINGS = 7


@dataclass(frozen=True)
class _Judged:
    """An estimate, whose slowest effects count among its diagnostics."""

    found: GroupedEstimate
    notes: tuple[str, ...] = ()

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        slow = self.found.slow
        rows = {"ess": MIN_ESS * slow["share"], "rhat": 1 + (MAX_RHAT - 1) * slow["excess"]}
        return pd.concat([self.found.diagnostics, pd.DataFrame(rows)])


def posterior(posed: Posed, draws: int, count: int, rng: Seed) -> GroupedEstimate:
    """Draws from the exact posterior, in ``count`` chains. Ties may show that a lattice matters."""
    check_draws_fit(count, draws, len(posed.shared.names))
    try:
        return _sample(posed, draws, count, rng)
    except TieError:
        if not _has_step(posed):
            raise
    rounded = Posed(posed.whole.on_lattice(), posed.shared.on_lattice(), posed.coded)
    return _sample(rounded, draws, count, rng)


def _has_step(posed: Posed) -> bool:
    return bool(posed.shared.lattice and posed.shared.lattice.step)


def _sample(posed: Posed, draws: int, count: int, rng: Seed) -> GroupedEstimate:
    chains = GroupChains(posed, draws, chain_generators(np.random.default_rng(rng), count))
    with progress("Warming up", count * WARM_UP) as advance:
        chains.warm_up(advance)
    k = posed.shared.scale_index

    def finish(shared: Floats) -> _Judged:
        if _has_step(posed) and shared[..., k].min() < COLLAPSED * chains.survey.first.theta[k]:
            raise TieError("a chain's scale has collapsed")
        thetas = np.array(chains.kept)
        chains.kept, theta = list(thetas), thetas.mean(axis=(0, 1))
        own = from_draws(chains.density, shared, METHOD).theta
        theta[:k], theta[k - len(own) :] = own[:k], own[k:]
        return _Judged(GroupedEstimate(posed.whole, METHOD, theta, thetas, shared=shared))

    affordable = int(math.log2(PATIENCE / (chains.cost * draws * count)))
    doublings = min(max(affordable, MAX_DOUBLINGS), MOST_DOUBLINGS)
    return run_on(chains, count, draws, finish, doublings=doublings)[0].found
