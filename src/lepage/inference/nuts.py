"""The No-U-Turn sampler (Hoffman and Gelman, 2014) with multinomial draws and a dense metric.

Momentum lives in whitened coordinates, where a step p moves the point by ``root @ p``. Trees are
built without recursion: a subtree that ends at leaf i began at a leaf whose momentum was saved on
a stack. Two departures from the paper: the step size is tuned by Robbins and Monro's rule, and
each transition is followed by Metropolis jumps along given directions, which cross the gaps and
long tails that gradients do not.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lepage.inference.target import SLICE, Target
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.pointers import call_address
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats

MAX_DEPTH = 8
ACCEPTANCE = 0.8
DIVERGENCE = 1000.0  # energy error that ends a trajectory
WINDOWS = 40, 60, 120, 40  # warm-up; the metric is measured after each but the first and last
JUMPS = 4  # tried after each transition, at the least

# Rows of the work array. The two ends of the trajectory take three rows each.
POINT, MOMENTUM, FORCE, END = 0, 1, 2, 3
CHOSEN, CHOSEN_FORCE, PICK, PICK_FORCE, TOTAL, GRADIENT, STACK = 6, 7, 8, 9, 10, 11, 12


@subroutine
def _force(
    density: int, data: Any, root: Floats, point: Floats, gradient: Floats, force: Floats
) -> float:
    """The log-density at ``point``; its whitened gradient goes to ``force``."""
    value = call_address(density, 0.0, (data, point, gradient))
    for j in range(len(root)):
        force[j] = 0.0
    for i in range(len(root)):
        for j in range(len(root)):
            force[j] += root[i, j] * gradient[i]
    return value


@subroutine
def _transition(
    density: int, data: Any, root: Floats, step: float, work: Floats, value: float, rng: Any
) -> tuple[float, float, bool]:
    """Move the chosen point. Gives its log-density, the mean acceptance and any divergence."""
    d = len(root)
    energy = -value
    for j in range(d):
        p = rng.standard_normal()
        energy += 0.5 * p * p
        work[TOTAL, j] = p
        for end in (0, END):
            work[end + POINT, j], work[end + MOMENTUM, j] = work[CHOSEN, j], p
            work[end + FORCE, j] = work[CHOSEN_FORCE, j]
    weight, accepted, leaves, picked = 1.0, 0.0, 0, value
    for depth in range(MAX_DEPTH):
        end = END if rng.random() < 0.5 else 0
        h = step if end else -step
        new_weight, top = 0.0, 0
        for leaf in range(1 << depth):
            for j in range(d):
                work[end + MOMENTUM, j] += 0.5 * h * work[end + FORCE, j]
            for i in range(d):
                move = 0.0
                for j in range(d):
                    move += root[i, j] * work[end + MOMENTUM, j]
                work[end + POINT, i] += h * move
            here = _force(density, data, root, work[end + POINT], work[GRADIENT], work[end + FORCE])
            if math.isnan(here):
                return here, 0.0, False
            error = -here - energy
            for j in range(d):
                p = work[end + MOMENTUM, j] + 0.5 * h * work[end + FORCE, j]
                work[end + MOMENTUM, j] = p
                error += 0.5 * p * p
                if leaf % 2 == 0:  # subtrees begin here: save the momentum and the sum before it
                    work[STACK + 2 * top, j], work[STACK + 2 * top + 1, j] = p, work[TOTAL, j]
                work[TOTAL, j] += p
            leaves += 1
            if not error < DIVERGENCE:
                return value, accepted / leaves, True
            odds = math.exp(min(-error, 500.0))
            accepted += min(odds, 1.0)
            new_weight += odds
            if rng.random() * new_weight <= odds:
                picked = here
                for j in range(d):
                    work[PICK, j], work[PICK_FORCE, j] = work[end + POINT, j], work[end + FORCE, j]
            top += 1 - leaf % 2
            rest = leaf
            while rest % 2 == 1:  # one subtree ends here for each trailing 1 bit
                first = last = 0.0
                for j in range(d):
                    span = work[TOTAL, j] - work[STACK + 2 * top - 1, j]
                    first += span * work[STACK + 2 * top - 2, j]
                    last += span * work[end + MOMENTUM, j]
                if first <= 0 or last <= 0:
                    return value, accepted / leaves, False
                rest //= 2
                top -= rest % 2  # the start of the largest such subtree is needed again
        if rng.random() * weight < new_weight:
            value = picked
            for j in range(d):
                work[CHOSEN, j], work[CHOSEN_FORCE, j] = work[PICK, j], work[PICK_FORCE, j]
        weight += new_weight
        first = last = 0.0
        for j in range(d):
            first += work[TOTAL, j] * work[MOMENTUM, j]
            last += work[TOTAL, j] * work[END + MOMENTUM, j]
        if first <= 0 or last <= 0:
            break
    return value, accepted / leaves, False


@kernel
def _run(
    density: int,
    data: Any,
    root: Floats,
    jumps: Floats,
    start: Floats,
    step: float,
    tuned: int,
    rng: np.random.Generator,
    out: Floats,
) -> tuple[float, int]:
    """Fill ``out`` with states. Gives the step size, NaN if the density asked, and divergences.

    ``tuned`` counts the transitions that have tuned the step size; −1 leaves it alone.
    """
    d = len(start)
    work = np.zeros((STACK + 2 * MAX_DEPTH, d))
    for j in range(d):
        work[CHOSEN, j] = start[j]
    value = _force(density, data, root, work[CHOSEN], work[GRADIENT], work[CHOSEN_FORCE])
    divergences = 0
    for i in range(len(out)):
        jittered = step * (0.8 + 0.4 * rng.random())
        value, acceptance, diverged = _transition(density, data, root, jittered, work, value, rng)
        divergences += diverged
        if tuned >= 0:
            step *= math.exp(4 * (acceptance - ACCEPTANCE) / (tuned + i + 4) ** 0.8)
        for _ in range(max(JUMPS, len(jumps)) if len(jumps) else 0):
            which = int(rng.random() * len(jumps))
            length = math.tan(math.pi * rng.random())
            if rng.random() < 0.4:
                length = math.copysign(1.0, length)
            for j in range(d):
                work[PICK, j] = work[CHOSEN, j] + length * jumps[which, j]
            there = _force(density, data, root, work[PICK], work[GRADIENT], work[PICK_FORCE])
            if math.isnan(there) or rng.random() < math.exp(there - value):
                value = there
                for j in range(d):
                    work[CHOSEN, j], work[CHOSEN_FORCE, j] = work[PICK, j], work[PICK_FORCE, j]
        if math.isnan(value):
            return value, 0
        for j in range(d):
            out[i, j] = work[CHOSEN, j]
    return step, divergences


class NutsChains:
    """Chains that share one metric, measured on all of them during warm-up."""

    def __init__(
        self,
        target: Target,
        starts: Floats,
        root: Floats,
        jumps: Floats,
        rngs: Sequence[np.random.Generator],
    ) -> None:
        self.target, self.points, self.jumps, self.rngs = target, starts.copy(), jumps, rngs
        self.root = np.ascontiguousarray(root)
        self.steps = np.full(len(rngs), len(root) ** -0.25)
        self.divergences, self.transitions = np.zeros((2, len(rngs)), np.int64)
        target.gradient(starts[0])

    def warm_up(self, advance: Callable[[float], None]) -> None:
        """Tune the step size and the metric; ``advance`` gets ``sum(WINDOWS)`` for each chain."""
        d, chains = len(self.root), range(len(self.rngs))
        for window, length in enumerate(WINDOWS):
            paths = thread_map(
                partial(self.run, draws=length, thin=1, advance=advance, tune=True), chains
            )
            if 0 < window < len(WINDOWS) - 1:
                centred = np.concatenate([path - path.mean(axis=0) for path in paths])
                white = np.einsum("ij,nj->in", np.linalg.inv(self.root), centred)
                prior = 10 + 4 * d  # draws that the old metric is worth
                scatter = np.einsum("in,jn->ij", white, white) + prior * np.eye(d)
                self.root = self.root @ np.linalg.cholesky(scatter / (len(centred) + prior))
            self.steps[:] = np.median(self.steps)
        self.divergences[:] = self.transitions[:] = 0

    def run(
        self,
        chain: int,
        draws: int,
        thin: int,
        advance: Callable[[float], None],
        tune: bool = False,
    ) -> Floats:
        """Every ``thin``-th of the chain's next states."""
        target, rng = self.target, self.rngs[chain]
        out = np.empty((draws * thin, len(self.root)))
        # A transition takes some fifteen gradients, each worth two values.
        for rows in blocks(len(out), max(int(SLICE / (30 * target.cost)), 1)):
            state = rng.bit_generator.state
            while True:
                checkpoint()
                step, divergences = _run(
                    target.address,
                    target.data,
                    self.root,
                    self.jumps,
                    self.points[chain],
                    self.steps[chain],
                    rows.start if tune else -1,
                    rng,
                    out[rows],
                )
                if not math.isnan(step):
                    break
                target.supply()
                rng.bit_generator.state = state  # draws must not depend on what was ready
            self.points[chain], self.steps[chain] = out[rows][-1], step
            self.divergences[chain] += divergences
            self.transitions[chain] += rows.stop - rows.start
            advance((rows.stop - rows.start) / thin)
        return out[thin - 1 :: thin]
