"""Short chains from fresh starts, which serve only to check the others."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lepage.models.mixture.agreement import HALF
from lepage.models.mixture.sampler import Chain
from lepage.models.mixture.state import Draw
from lepage.models.mixture.warm_up import warm_up
from lepage.numerics.threads import thread_map

THIN = 6  # a scout then runs for a third as long as a chain
GROWTH, MAX_THIN = 3, 54  # in the end it runs about as long as a chain that ran on


def scout(chain: Chain, thin: int = THIN) -> tuple[Draw, ...]:
    """A few draws of a warmed-up chain."""
    draws = []
    for _ in range(2 * HALF):
        chain.iterate(thin, thin)
        draws.append(chain.draw())
    return tuple(draws)


def second_opinions(
    chain: Chain, rngs: list[np.random.Generator], work: float
) -> Iterator[list[tuple[Draw, ...]]]:
    """The draws of a new scout for each generator, from ever longer runs.

    Short runs may differ only because they move slowly. A run may cost ``work``, going by the cost
    of ``chain``, and so may the warm-up's search. Very large data get no run.
    """
    most = min(MAX_THIN, int(work / (len(rngs) * 2 * HALF * chain.cost(1))))
    if not most:
        return
    scouts, thin = warm_up(chain.model, rngs, work), min(THIN, most)
    while thin <= most:
        yield thread_map(partial(scout, thin=thin), scouts)
        thin *= GROWTH
