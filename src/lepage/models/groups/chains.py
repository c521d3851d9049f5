"""The chains of a grouped model, and the warm-up that fits their surrogate and their metric."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lepage.inference.optimise import inverse_root
from lepage.inference.target import SLICE
from lepage.models.groups.group_moves import score
from lepage.models.groups.layout import find_addresses, first_state, lay_out, own_data, padded
from lepage.models.groups.pose import Posed
from lepage.models.groups.shared_moves import Given, conditional
from lepage.models.groups.sweep import CLIMB, SAMPLE, TUNE, Guide, State, batch_of, sweep
from lepage.noise.family import GRID_LOG_WIDTH, LOG_WIDTH
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats

# Warm-up. The guide is measured afresh after each window of climbing, and averaged after that.
CLIMBS, TUNINGS = (2, 2, 3, 3, 4, 6), (15, 15, 15, 15, 15, 15, 30)
CHEAP = 1e-4  # seconds for an iteration, below which each window is made longer to take as much
REACH = 0.3  # of the differences that measure a row's curvature, in widths of the noise's peak
LEAST_WEIGHT = 0.2  # of a row, beside the mean: effects that are held too tightly still move
LEAST_CURVATURE = 0.3  # of a bounded parameter's coordinate, whose prior alone gives about 1
FEW = 20  # shared parameters, up to which every chain measures the curvature in every window
KEPT = 10_000_000  # numbers in the draws of the effects
LEAST_KEPT = 200  # draws of them, in all


class GroupChains:
    """Their states are the shared parameters. ``kept`` has the whole θ at every ``stride``-th."""

    def __init__(self, posed: Posed, draws: int, rngs: Sequence[np.random.Generator]) -> None:
        self.posed, self.problem, self.rngs = posed, posed.shared, rngs
        self.density, state = first_state(self.problem, posed.coded)
        self.layout = lay_out(self.density, posed.coded)
        self.states = [_copy(state) for _ in rngs]
        cube, self.width = state.effects, len(posed.whole.names)
        self.guide = Guide(cube[0, 0], cube[0, 0], 1.0, cube[None], cube[None], cube[0], cube)
        jumps = self.problem.family.heavy or not self.problem.exact or self.layout.laws.any()
        self.at = find_addresses(self.density.data, self.layout, self.guide, state, bool(jumps))
        self.cost = sum(
            6
            * (self.density.cost + len(term.columns) * (3e-9 * self.problem.n + 3e-8 * term.count))
            for term in posed.coded
        )
        self.stride = -(-draws * len(rngs) // max(KEPT // self.width, LEAST_KEPT))
        self.kept = [np.empty((0, self.width)) for _ in rngs]
        self.done = np.zeros(len(rngs), int)

    @property
    def warm_up_length(self) -> int:
        """What ``warm_up`` gives to ``advance`` for each chain."""
        return sum(CLIMBS + TUNINGS)

    def warm_up(self, advance: Callable[[float], None]) -> None:
        """Climb to the posterior's bulk, and then tune the proposals there."""
        thin, chains = int(np.clip(CHEAP / self.cost, 1, 3) + 0.5), range(len(self.rngs))
        rows, hessians = [], []
        for window, length in enumerate(CLIMBS + TUNINGS):
            climbing = window < len(CLIMBS)
            if window <= len(CLIMBS) + 1:
                rows, hessians, self.done[:] = [0, 0.0], [], 0
            some = (
                self.states
                if len(self.density.free) <= FEW
                else [self.states[window % len(chains)]]
            )
            for state in self.states if window else self.states[:1]:
                rows = [rows[0] + 1, rows[1] + self._measure_rows(state)]
            self._fit_surrogate(rows[1] / rows[0])
            hessians += thread_map(self._hessians, some[:1] if climbing else some)
            self._fit_metric(np.mean(hessians, axis=0), climbing)
            work = partial(
                self._iterate, count=length, thin=thin, phase=CLIMB if climbing else TUNE
            )
            thread_map(lambda c, work=work: [advance(len(out)) for out in work(c)], chains)  # type: ignore[misc]
            steps = np.median([state.steps for state in self.states], axis=0)
            for state in self.states:
                state.steps[:] = np.maximum(steps, 0.2) if climbing else steps

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        """Every ``thin``-th of the chain's next states. Half of those kept before stay."""
        k, size = self.problem.scale_index, len(self.problem.names)
        shared, kept, count = [], [self.kept[chain][1::2]], 0
        for out in self._iterate(chain, draws, thin, SAMPLE):
            whole = self.posed.theta(out[:, :size], out[:, size:])
            shared.append(np.hstack([whole[:, :k], whole[:, k - size :]]))
            kept.append(whole[-count % self.stride :: self.stride].copy())
            count += len(out)
            advance(len(out))
        self.kept[chain] = np.concatenate(kept)
        return np.concatenate(shared)

    def _iterate(self, chain: int, count: int, thin: int, phase: int) -> Any:
        """Yield the sweep's output, a fraction of a second at a time."""
        rng, data = self.rngs[chain], own_data(self.density)
        width = len(self.problem.names) + int(self.layout.sizes[:, :2].prod(axis=1).sum())
        each = min(thin, max(int(SLICE / self.cost), 1))
        pieces = -(-thin // each)
        for rows in blocks(count, max(int(SLICE / (self.cost * thin)), 1)):
            out = np.empty((rows.stop - rows.start, width))
            for _ in range(pieces):
                before = rng.bit_generator.state
                while True:
                    checkpoint()
                    state, where = _copy(self.states[chain]), (phase, int(self.done[chain]), each)
                    if sweep(self.at, data, self.layout, self.guide, state, *where, rng, out):
                        break
                    self.density.supply()
                    rng.bit_generator.state = before  # draws must not depend on what was ready
                self.states[chain] = state
                self.done[chain] += len(out) * each
            yield out

    def _given(self, state: State, t: int) -> Given:
        layout, guide, base = self.layout, self.guide, self.layout.offset
        for s, term in enumerate(self.posed.coded):
            if s != t:
                base = base + _row_effects(term, state.effects[s])
        batch = batch_of(layout, guide, state, t)
        return Given(self.at.log_density, own_data(self.density), batch, base, *guide[:2])

    def _ask(self, kernel: Any, *arguments: Any) -> float:
        checkpoint()
        while math.isnan(value := kernel(*arguments)):
            self.density.supply()
        return value

    def _measure_rows(self, state: State) -> Floats:
        """Each row's centre, its log-likelihood's slope and curvature there, and its precision."""
        problem, theta, given = self.problem, state.theta, self._given(state, 0)
        frame, scales = problem.frame(theta), problem.residuals(theta)[1] * np.ones(problem.n)
        reach = REACH * scales * math.exp(min(frame[LOG_WIDTH], frame[GRID_LOG_WIDTH]))
        out, totals = np.empty((3, 2, problem.n)), np.empty(given.batch.count)
        for side, own in zip((-1, 0, 1), out, strict=True):
            moved = given._replace(base=given.base + side * reach)
            self._ask(score, moved, theta, state.effects[0], totals, own)
        slopes = np.nan_to_num(out[:, 1], posinf=0.0, neginf=0.0)
        centres = problem.observed.y - out[1, 0]
        centres += (self.density.framed(theta) - theta)[0] * self.density.data.peaked
        curvatures = (slopes[0] - slopes[2]) / (2 * reach)
        return np.array([centres, slopes[1], curvatures, problem.observed.counts / scales**2])

    def _fit_surrogate(self, rows: Floats) -> None:
        """Give each row a normal likelihood with its mean slope, and about its mean curvature."""
        (centres, slopes, curvatures, precisions), coded = rows, self.posed.coded
        shares = curvatures / precisions
        mean = shares.clip(0, np.quantile(shares, 0.99)).mean()
        typical = max(min(shares.mean(), mean), LEAST_WEIGHT * mean, 1e-6)
        shares = shares.clip(LEAST_WEIGHT * typical)
        weights = precisions * shares * typical / max(mean, typical)
        columns, effects = self.problem.predictor.inputs.columns, [s.effects for s in self.states]
        cross = [
            np.reshape(
                [term.sums(weights * x) for x in columns], (-1, len(term.columns), term.count)
            )
            for term in coded
        ]
        sizes = np.mean(np.abs(effects), axis=0)
        self.guide = Guide(
            weights,
            weights * centres + slopes,
            float(np.exp(np.mean([math.log(self.problem.width(s.theta)) for s in self.states]))),
            padded([[term.sums(weights * z) for z in term.columns] for term in coded]),
            padded([own.swapaxes(0, 1) for own in cross]),
            padded(
                [np.median(own[:, : t.count], axis=1) for own, t in zip(sizes, coded, strict=True)]
            )
            + 0.01 * self.problem.width(self.states[0].theta),
            self.guide.roots,
        )

    def _moved(self, t: int) -> Any:
        """The coordinates that move with term t: all but the other terms' parameters."""
        others = [term.places.ravel() for s, term in enumerate(self.posed.coded) if s != t]
        return np.flatnonzero(~np.isin(self.density.free, np.concatenate([[-1], *others])))

    def _hessians(self, state: State) -> Floats:
        """For each term, the curvature of the target of ``move_shared``."""
        d, columns = len(state.point), self.problem.predictor.inputs.columns
        out, (here, there) = np.zeros((len(state.steps), d, d)), np.zeros((2, d))
        steps = np.full(d, 1e-4)
        for k, j in enumerate(self.density.free[self.density.free < len(columns)]):
            steps[k] *= 10 * self.guide.width / math.sqrt(np.mean(columns[j] ** 2))
        for t, term in enumerate(self.posed.coded):
            given, held = self._given(state, t), np.empty((3, len(term.columns), term.count))
            if self._ask(conditional, given, state.point, True, held, here) == -math.inf:
                raise ValueError("the data are impossible under the fixed parameters of the noise")
            for k in self._moved(t):
                self._ask(
                    conditional,
                    given,
                    state.point + steps * (np.arange(d) == k),
                    False,
                    held,
                    there,
                )
                out[t, k] = (here - there) / steps[k]
        return np.nan_to_num(out + out.swapaxes(1, 2), posinf=0.0, neginf=0.0) / 2

    def _fit_metric(self, hessians: Floats, climbing: bool) -> None:
        """Far from the mode a curvature can vanish, so while climbing it has a higher floor."""
        density, roots = self.density, np.zeros(hessians.shape)
        least = np.where(np.isfinite(density.data.priors[:, :2]).any(axis=1), LEAST_CURVATURE, 0.0)
        if climbing:
            least[density.free >= self.problem.scale_index] += 0.02 * self.problem.size
            for term in self.posed.coded:
                least[np.isin(density.free, term.places)] += 0.1 * term.count
        for t, hessian in enumerate(hessians):
            own = np.ix_(self._moved(t), self._moved(t))
            root = inverse_root(hessian[own])
            floor = np.eye(len(root)) + root.T * least[self._moved(t)] @ root
            roots[t][own] = (root @ inverse_root(floor)).T
        self.guide = self.guide._replace(roots=roots)


def _copy(state: State) -> State:
    return State._make(map(np.copy, state))


def _row_effects(term: Any, effects: Floats) -> Floats:
    return np.einsum("jn,jn->n", term.columns, effects[: len(term.columns), term.codes])
