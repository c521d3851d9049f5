"""Random-walk Metropolis whose steps are differences of earlier states, at many scales.

This is the differential evolution of ter Braak and Vrugt (2008), with an archive that is frozen
after the warm-up. It needs no gradients, so it copes with the sharp ridges and the several modes
that very heavy tails give a posterior. Its cost grows as the square of the dimension.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lepage.inference.optimise import Maximum
from lepage.inference.target import SLICE, Target
from lepage.numerics.compile import call_with, kernel
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats

WINDOWS = 100, 200, 400  # states that the warm-up keeps; each window's become the next's archive
WHOLE = 0.14  # share of the steps that aim at another mode, as a whole difference may
SCALES = 3.0  # e-folds by which other steps may fall short of the best for a normal target
PARTIAL = 0.4  # share of the steps that move only the coordinates on one side of ``split``


@kernel
def _run(
    density: Any,
    data: Any,
    archive: Floats,
    split: int,
    centres: Floats,
    maps: Floats,
    log_sizes: Floats,
    point: Floats,
    thin: int,
    rng: Any,
    out: Floats,
) -> bool:
    """Fill ``out`` with every ``thin``-th state after ``point``. False if the density asked."""
    d, nothing = len(point), np.empty(0)
    here, there = point.copy(), point.copy()
    value = density(data, here, nothing)
    for i in range(len(out)):
        for _ in range(thin):
            a, b = int(rng.random() * len(archive)), int(rng.random() * len(archive))
            first, last, kind = 0, d, rng.random()
            if kind < PARTIAL and 0 < split < d:
                first, last = (0, split) if kind < PARTIAL / 2 else (split, d)
            length = 2.4 / math.sqrt(last - first) * math.exp(-SCALES * rng.random() ** 2)
            length = 1.0 if kind > 1 - WHOLE else length
            for j in range(d):
                step = length * (archive[a, j] - archive[b, j]) if first <= j < last else 0.0
                there[j] = here[j] + step
            volume = 0.0
            if len(centres) > 1 and kind > 1 - WHOLE / 2:  # from one mode's shape to another's
                a, b = int(rng.random() * len(centres)), int(rng.random() * (len(centres) - 1))
                b += b >= a
                volume = log_sizes[b] - log_sizes[a]
                for j in range(d):
                    there[j] = centres[b, j]
                    for k in range(d):
                        there[j] += maps[a, b, j, k] * (here[k] - centres[a, k])
            proposed = density(data, there, nothing)
            if math.isnan(proposed + value):
                return False
            if rng.random() < math.exp(proposed - value + volume):
                value, here, there = proposed, there, here
        for j in range(d):
            out[i, j] = here[j]
    return True


class WalkChains:
    """Chains that share an archive. The coordinates before ``split`` often move by themselves."""

    def __init__(
        self,
        target: Target,
        starts: Floats,
        archive: Floats,
        split: int,
        modes: Sequence[Maximum],
        rngs: Sequence[np.random.Generator],
    ) -> None:
        self.target, self.points, self.rngs = target, starts.copy(), rngs
        self.archive, self.split = archive, split
        roots = np.array([mode.root for mode in modes])
        maps = roots @ np.linalg.inv(roots)[:, None]
        self.modes = np.array([mode.point for mode in modes]), maps, np.linalg.slogdet(roots)[1]

    def warm_up(self, thin: int, advance: Callable[[float], None]) -> None:
        """Fill the archive; ``advance`` gets ``sum(WINDOWS)`` for each chain."""
        first = self.archive
        for length in WINDOWS:
            run = partial(self.run, draws=length, thin=thin, advance=advance)
            paths = [path[length // 4 :] for path in thread_map(run, range(len(self.rngs)))]
            # Some of the first archive stays, so that a mode that no chain is in can be reached.
            self.archive = np.concatenate([*paths, first[: len(self.rngs) * length // 10]])

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        """Every ``thin``-th of the chain's next states."""
        target, rng, out = self.target, self.rngs[chain], np.empty((draws, self.points.shape[1]))
        for rows in blocks(draws, max(int(SLICE / (thin * target.cost)), 1)):
            state = rng.bit_generator.state
            given = self.archive, self.split, *self.modes, self.points[chain]
            checkpoint()
            while not call_with(_run, target.kernel, target.data, *given, thin, rng, out[rows]):
                target.supply()
                rng.bit_generator.state = state  # draws must not depend on what was ready
            self.points[chain] = out[rows][-1]
            advance(rows.stop - rows.start)
        return out
