"""Random-walk Metropolis whose steps are differences of earlier states, at many scales.

This is the differential evolution of ter Braak and Vrugt (2008), with an archive that is frozen
after the warm-up. It needs no gradients, so it copes with the sharp ridges and the several modes
that very heavy tails give a posterior. Its cost grows as the square of the dimension. A chain may
have companions on powers of the target, with which it swaps states (parallel tempering).
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lepage.inference.optimise import Maximum
from lepage.inference.target import SLICE, Target
from lepage.numerics.compile import kernel
from lepage.numerics.pointers import call_address
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats

WINDOWS = 100, 200, 400  # states that the warm-up keeps; each window's become the next's archive
WHOLE = 0.14  # share of the steps that aim at another mode, as a whole difference may
SCALES = 3.0  # e-folds by which other steps may fall short of the best for a normal target
PARTIAL = 0.4  # share of the steps that move only the coordinates on one side of ``split``
POWER = 0.75  # of each companion's target over the one before: about half of the swaps succeed


@kernel
def _run(
    density: int,
    data: Any,
    archives: Floats,
    split: int,
    centres: Floats,
    maps: Floats,
    log_sizes: Floats,
    points: Floats,
    thin: int,
    rng: np.random.Generator,
    out: Floats,
) -> bool:
    """Fill ``out`` with every ``thin``-th state after ``points``. False if the density asked."""
    (count, d), size, nothing = points.shape, archives.shape[1], np.empty(0)
    here, there, values = points.copy(), np.empty(d), np.empty(count)
    for t in range(count):
        values[t] = call_address(density, 0.0, (data, here[t], nothing))
    for step in range(len(out) * thin):
        for t in range(count):
            a, b = int(rng.random() * size), int(rng.random() * size)
            first, last, kind, volume = 0, d, rng.random(), 0.0
            if kind < PARTIAL and 0 < split < d:
                first, last = (0, split) if kind < PARTIAL / 2 else (split, d)
            length = 2.4 / math.sqrt(last - first) * math.exp(-SCALES * rng.random() ** 2)
            length = 1.0 if kind > 1 - WHOLE else length
            for j in range(d):
                move = length * (archives[t, a, j] - archives[t, b, j])
                there[j] = here[t, j] + (move if first <= j < last else 0.0)
            if len(centres) > 1 and kind > 1 - WHOLE / 2:  # from one mode's shape to another's
                a, b = int(rng.random() * len(centres)), int(rng.random() * (len(centres) - 1))
                b += b >= a
                volume = log_sizes[b] - log_sizes[a]
                for j in range(d):
                    there[j] = centres[b, j]
                    for k in range(d):
                        there[j] += maps[a, b, j, k] * (here[t, k] - centres[a, k])
            proposed = call_address(density, 0.0, (data, there, nothing))
            if math.isnan(proposed + values[t]):
                return False
            if rng.random() < math.exp(POWER**t * (proposed - values[t]) + volume):
                values[t] = proposed
                for j in range(d):
                    here[t, j] = there[j]
        for t in range(step % 2, count - 1, 2):
            if rng.random() < math.exp(POWER**t * (1 - POWER) * (values[t + 1] - values[t])):
                values[t], values[t + 1] = values[t + 1], values[t]
                for j in range(d):
                    here[t, j], here[t + 1, j] = here[t + 1, j], here[t, j]
        for t in range(count):
            for j in range(d):
                out[step // thin, t, j] = here[t, j]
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
        self.target, self.points, self.rngs = target, starts[:, None].copy(), rngs
        self.archives, self.split = archive[None], split
        roots = np.array([mode.root for mode in modes])
        maps = roots @ np.linalg.inv(roots)[:, None]
        self.modes = np.array([mode.point for mode in modes]), maps, np.linalg.slogdet(roots)[1]

    def warm_up(self, powers: int, thin: int, advance: Callable[[float], None]) -> None:
        """Go on with so many powers of the target; ``advance`` gets ``sum(WINDOWS)`` a chain."""
        self.points = np.repeat(self.points[:, :1], powers, axis=1)
        self.archives = first = np.repeat(self.archives[:1], powers, axis=0)
        for length in WINDOWS:
            run = partial(self._states, draws=length, thin=thin, advance=advance)
            paths = [path[length // 4 :] for path in thread_map(run, range(len(self.rngs)))]
            # Some of the first archive stays, so that a mode that no chain is in can be reached.
            kept = first[:, :: max(10 * first.shape[1] // (len(self.rngs) * length), 1)]
            self.archives = np.concatenate([np.concatenate(paths).swapaxes(0, 1), kept], 1).copy()

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        """Every ``thin``-th of the chain's next states."""
        return self._states(chain, draws, thin, advance)[:, 0]

    def _states(
        self, chain: int, draws: int, thin: int, advance: Callable[[float], None]
    ) -> Floats:
        target, rng, out = self.target, self.rngs[chain], np.empty((draws, *self.points.shape[1:]))
        for rows in blocks(draws, max(int(SLICE / (thin * target.cost * out.shape[1])), 1)):
            state = rng.bit_generator.state
            given = self.archives, self.split, *self.modes, self.points[chain]
            checkpoint()
            while not _run(target.address, target.data, *given, thin, rng, out[rows]):
                target.supply()
                rng.bit_generator.state = state  # draws must not depend on what was ready
            self.points[chain] = out[rows][-1]
            advance(rows.stop - rows.start)
        return out
