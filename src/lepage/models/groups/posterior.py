"""Sample a grouped model until its shared parameters and its levels have converged."""

import math

import numpy as np

from lepage.inference.estimate import from_draws
from lepage.inference.sample import MAX_DOUBLINGS, chain_generators, check_draws_fit, run_on
from lepage.models.groups.chains import WARM_UP, GroupChains
from lepage.models.groups.estimate import GroupedEstimate
from lepage.models.groups.pose import Posed
from lepage.numerics.progress import progress
from lepage.numerics.types import Floats, Seed

METHOD = "posterior, by Hamiltonian and groupwise Metropolis moves"
PATIENCE = 30.0  # seconds of work, roughly, up to which chains may double more often than usual
MOST_DOUBLINGS = 7


def posterior(posed: Posed, draws: int, count: int, rng: Seed) -> GroupedEstimate:
    """Draws from the exact posterior, in ``count`` chains."""
    check_draws_fit(count, draws, len(posed.shared.names))
    chains = GroupChains(posed, draws, chain_generators(np.random.default_rng(rng), count))
    with progress("Warming up", count * WARM_UP) as advance:
        chains.warm_up(advance)
    k = posed.shared.scale_index

    def finish(shared: Floats) -> GroupedEstimate:
        thetas = np.array(chains.kept)
        chains.kept, theta = list(thetas), thetas.mean(axis=(0, 1))
        own = from_draws(chains.density, shared, METHOD).theta
        theta[:k], theta[k - len(own) :] = own[:k], own[k:]
        return GroupedEstimate(posed.whole, METHOD, theta, thetas, shared=shared)

    affordable = int(math.log2(PATIENCE / (chains.cost * draws * count)))
    doublings = min(max(affordable, MAX_DOUBLINGS), MOST_DOUBLINGS)
    return run_on(chains, count, draws, finish, doublings=doublings)[0]
