"""Bold changes to a chain in its warm-up, each kept if it raises the chain's posterior mass.

With many columns or rows, exact moves can take longer than any run to leave an arrangement of
components that has next to no mass. These changes do not keep the posterior, and need not.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from lepage.models.mixture.chain import TRACE
from lepage.models.mixture.coordinates import as_rows
from lepage.models.mixture.cuts import best_cut
from lepage.models.mixture.sampler import ROUND, Chain
from lepage.models.mixture.starts import pooled_root, start
from lepage.models.mixture.state import DF
from lepage.numerics.types import Floats, Ints

MAX_PASSES = 6  # of ``refine``; each can double the number of components
RESTART = 3  # one trial in so many starts afresh
LOG_MASS = TRACE.index("log_mass")


def log_masses(chain: Chain) -> Floats:
    """Estimates of the log mass of the chain's arrangement, from one more round."""
    return chain.iterate(ROUND)[:, LOG_MASS]


def refine(chain: Chain) -> None:
    """Cut all the components that plainly fall in two, for as long as that pays."""
    for _ in range(MAX_PASSES):
        mass = log_masses(chain).mean()
        cuts = (_cut(chain, j) for j in range(chain.k))
        sides = [side for gain, side in cuts if gain > 0]
        if not sides or not _try(chain, partial(_part, sides=sides), mass):
            return


def explore(chain: Chain, mass: float, trial: int, parts: int) -> Floats:
    """Try one random change on a chain of this log mass, and return its ``log_masses`` after.

    A fresh start has more than ``parts`` components.
    """
    restart = trial % RESTART == RESTART - 1
    _try(chain, partial(_restart, parts=parts) if restart else (_split, _dissolve)[trial % 2], mass)
    return log_masses(chain)  # afresh, since the higher of two estimates is biased


def _try(chain: Chain, change: Callable[[Chain], None], mass: float) -> bool:
    """Make a change and let the chain settle; undo it unless the log mass has risen."""
    state, data = chain.state.copy(), chain.data.copy()
    change(chain)
    chain.rank_points()
    chain.iterate(ROUND)
    if log_masses(chain).mean() > mass:
        return True
    chain.data = data
    chain.restore(state)
    chain.rank_points()
    return False


def _cut(chain: Chain, component: int) -> tuple[float, Ints]:
    """The gain from a component's best cut, and the points on one side of it."""
    members = np.flatnonzero(chain.state.labels == component)
    points, scales = as_rows(chain.data[..., members]), chain.state.scales[members]
    residuals = scales[:, None] * (points - np.average(points, axis=0, weights=scales**2))
    gain, side = best_cut(residuals, chain.rng)
    return gain, members[side]


def _part(chain: Chain, sides: list[Ints]) -> None:
    """Make a component of each side, as far as the prior allows. No side is empty or whole."""
    labels, most = chain.state.labels.copy(), np.count_nonzero(chain.prior.openings)
    for label, side in zip(range(chain.k, most), sides, strict=False):
        labels[side] = label
    root, unit = chain.state.root, np.sqrt(chain.state.numbers[DF])
    if chain.model.base is None:  # the old scale would undo the cuts before it had shrunk
        root = unit * pooled_root(as_rows(chain.data), labels, root / unit)
    chain.restore(chain.state._replace(labels=labels, root=root))


def _split(chain: Chain) -> None:
    """Cut one component, more often a large one."""
    side = _cut(chain, chain.rng.choice(chain.state.labels))[1]
    _part(chain, [side] if side.size else [])


def _dissolve(chain: Chain) -> None:
    """Share out one component's points among the others."""
    labels, gone = chain.state.labels, chain.rng.integers(chain.k)
    labels = np.where(labels == gone, -1, labels - (labels > gone))
    chain.restore(chain.state._replace(labels=labels))


def _restart(chain: Chain, parts: int) -> None:
    """Start from two to four times so many parts."""
    parts = int(chain.rng.integers(2 * parts, 4 * parts + 1))
    chain.restore(start(chain.model, chain.data, parts, chain.rng))
    for _ in range(3):
        chain.rank_points()
        chain.iterate(ROUND)
    refine(chain)
