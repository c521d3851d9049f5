"""The chains of a grouped model, and their warm-up."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from lepage.inference.target import SLICE
from lepage.models.groups.guide import Survey
from lepage.models.groups.joint_move import JointMove, are_tangled
from lepage.models.groups.layout import first_state, lay_out
from lepage.models.groups.pose import Posed
from lepage.models.groups.sweep import CLIMB, SAMPLE, TUNE, State, sweep, tuned
from lepage.noise.family import FRAME_ROWS, MAX_SHAPES
from lepage.numerics.packed import Packed
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats

# The windows of warm-up. The guide is measured before each: afresh at first, and then on average.
CLIMBS, TUNINGS = (2, 2, 3, 3, 4, 6), (15, 10, 10, 10, 10, 10, 25)
ENOUGH = 4  # the last tuning for a single term whose posterior proves so normal that one leap does
WARM_UP = sum(CLIMBS + TUNINGS)
OVERHEAD = 4e-5  # seconds for a term's moves, however few its rows
CHEAP = 2e-4  # seconds for an iteration, below which the windows are made longer
FEW = 20  # shared parameters, up to which every chain measures the curvature in every window
SNAPSHOTS = 4  # states, from which their mean says more of a row than it has noise
LEAST_ANGLE = 0.2  # of a leap, with which a window follows one of climbing
JUDGED = 1, len(CLIMBS)  # the windows before which the terms are judged to need a joint move
JOINT_EVERY = 2  # iterations
JOINT_ANGLE = 1.6  # the widest of its leaps
KEPT = 10_000_000  # numbers in the draws of the effects
LEAST_KEPT = 200  # draws of them, in all


class GroupChains:
    """Their states are the shared parameters. ``kept`` has the whole θ at every ``stride``-th."""

    def __init__(self, posed: Posed, draws: int, rngs: Sequence[np.random.Generator]) -> None:
        self.posed, self.rngs, problem = posed, rngs, posed.shared
        self.density, coded, state = first_state(problem, posed.coded)
        self.survey = Survey(self.density, coded, lay_out(self.density, coded), state)
        self.states, self.done = [_copy(state) for _ in rngs], np.zeros(len(rngs), int)
        self.guide, width = self.survey.blank_guide, len(posed.whole.names)
        self.joint: JointMove | None = None
        self.survey.chain(state)  # compiles, before any thread starts
        self.cost = sum(
            OVERHEAD
            + 5 * (self.density.cost + len(term.columns) * (3e-9 * problem.n + 3e-8 * term.count))
            for term in posed.coded
        )
        self.stride = math.ceil(draws * len(rngs) / max(KEPT // width, LEAST_KEPT))
        self.kept = [np.empty((0, width)) for _ in rngs]

    def warm_up(self, advance: Callable[[float], None]) -> None:
        """Climb to the posterior's bulk, and tune there. ``advance`` gets ``WARM_UP`` a chain."""
        survey, states = self.survey, self.states
        thin = round(min(max(CHEAP / self.cost, 1), 3))

        def work(chain: int, count: int, phase: int) -> None:
            for out in self._iterate(chain, count, thin, phase):
                advance(len(out))

        rows: Any
        hessians: list[Floats]
        for window, length in enumerate(CLIMBS + TUNINGS):
            phase = CLIMB if window < len(CLIMBS) else TUNE
            if window <= len(CLIMBS) + 1:
                rows, seen, hessians, self.done[:] = 0.0, 0, [], 0
            turn = [states[window % len(states)]]
            some = turn if phase == CLIMB else states
            for state in some:
                rows += survey.rows(state)
                seen += 1
            trust = (phase == TUNE) * seen / (seen + SNAPSHOTS)
            self.guide = survey.surrogate(self.guide, rows / seen, some, trust)
            some = some if len(self.density.free) <= FEW else turn
            hessians += thread_map(partial(survey.hessians, self.guide), some)
            self.guide = survey.metric(self.guide, hessians, phase == CLIMB)
            given = survey, self.guide, states[0]
            if self.joint or (window in JUDGED and are_tangled(*given)):
                self.joint = JointMove(*given)
            thread_map(partial(work, count=length, phase=phase), range(len(states)))
            angles = np.median([state.angles for state in states], axis=0)
            for state in states:
                state.angles[:] = np.maximum(angles, LEAST_ANGLE * (phase == CLIMB))
            if window == len(CLIMBS) + ENOUGH and len(angles) == 2 and angles[0] > math.pi / 2:
                advance(len(states) * sum(TUNINGS[ENOUGH + 1 :]))
                break

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        """Every ``thin``-th of the chain's next states. Half of those kept before stay."""
        k, size = self.posed.shared.scale_index, len(self.posed.shared.names)
        shared, kept, count = [], [self.kept[chain][1::2]], 0
        for out in self._iterate(chain, draws, thin, SAMPLE):
            whole = self.posed.theta(out[:, :size], out[:, size:])
            shared.append(np.hstack([whole[:, :k], whole[:, k - size :]]))
            kept.append(
                whole[-count % self.stride :: self.stride].copy() if self.stride > 1 else whole
            )
            count += len(out)
            advance(len(out))
        self.kept[chain] = np.concatenate(kept)
        return np.concatenate(shared)

    def _iterate(self, chain: int, count: int, thin: int, phase: int) -> Iterator[Floats]:
        """The sweep's output, a fraction of a second at a time."""
        rng, layout, state = self.rngs[chain], self.survey.layout, self.states[chain]
        own = self.survey.chain(state), self.survey.batches(self.guide, state)
        given: Any = *own, *map(Packed, (layout, self.guide, state))
        work: Any = np.zeros((FRAME_ROWS, 1 + MAX_SHAPES)), np.empty((3, len(state.point)))
        width = len(self.posed.shared.names) + int(layout.sizes[:, :2].prod(axis=1).sum())
        # Each call starts with a pass over the rows, so the longest are worth a few slices.
        most = max(int(SLICE / self.cost), min(int(5 * SLICE / self.cost), 8), 1)
        most = JOINT_EVERY if self.joint else most
        pieces = math.ceil(thin / most)
        each = math.ceil(thin / pieces)
        for rows in blocks(count, max(most // thin, 1)):
            out = np.empty((rows.stop - rows.start, width))
            for _ in range(pieces):
                before, seed = _copy(state), rng.bit_generator.state
                where: Any = phase, int(self.done[chain]), each
                checkpoint()
                while not sweep(*given, *where, *work, rng, out):  # type: ignore[call-arg]
                    checkpoint()
                    self.density.supply()
                    rng.bit_generator.state = seed  # draws must not depend on what was ready
                    for array, old in zip(state, before, strict=True):
                        array[:] = old
                self.done[chain] += len(out) * each
                if self.joint:
                    acceptance = self.joint(given[0], state, phase == CLIMB, rng)
                    if phase != SAMPLE:
                        done = self.done[chain] // JOINT_EVERY
                        angle = tuned(state.angles[-1], acceptance, phase == CLIMB, done)
                        state.angles[-1] = min(angle, JOINT_ANGLE)
            yield out


def _copy(state: State) -> State:
    return State._make(map(np.copy, state))
