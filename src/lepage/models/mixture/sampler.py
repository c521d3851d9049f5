"""One chain of partitions: its state, how its moves are tuned, and what it keeps."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lepage.models.mixture.chain import TRACE, Plan, Room, advance
from lepage.models.mixture.coordinates import as_blocks, as_rows
from lepage.models.mixture.missing import impute
from lepage.models.mixture.model import Model
from lepage.models.mixture.starts import many_parts, start
from lepage.models.mixture.state import DF, Draw, State
from lepage.numerics.checks import check_memory
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats, Ints

FIRST_POINTS = 2000  # a chain starts on this many points
ROUND = 10  # iterations between adjustments of the plan
LARGE = 0.01  # the share of the points that makes a component large
ACCEPTANCE = 0.7  # of Hamiltonian paths
CALL_COST = 2e8  # work in one call of the kernel, so that Ctrl-C is heard
NONE = np.empty(0, np.int64)
RESULTS = TRACE.index("log_mass")  # the columns of a trace before this one are a fit's draws

# The mix of moves gave the most effective draws a second on normal, skewed and heavy-tailed
# clusters in one to five dimensions, among those tried.
MIN_RUN, MAX_RUN, MAX_FAVOURED = 100, 5000, 3000
SPLITS = 4  # or the effective number of components, if that is more
BOOST = 4  # times as many in chains that run on: what holds those up is how large clusters divide
BIRTHS = 60
REACH = 0.7
FEW_COLUMNS = 5  # with more, Hamiltonian paths are not worth their cost, and splits seldom succeed
PATH_COST = 2e7  # the work of a mean path is held below this, so that large data get some draws


class Chain:
    """One chain, which sees the points in the given order, and at first only the early ones."""

    def __init__(
        self, model: Model, order: Ints, rng: np.random.Generator, parts: int | None = None
    ) -> None:
        self.model, self.order, self.rng = model, order, rng
        self.prior = model.prior._replace(openings=model.prior.openings.copy())
        self.step, self.reach, self.splits = 0.5, REACH, SPLITS
        self.boost = 1
        self.rows = 0.0  # those of a mean Hamiltonian path
        self.favoured = self.reference = NONE
        self.work = 0.0  # done so far, in the units of ``cost``
        self.kept: list[Draw] = []
        self._take(FIRST_POINTS)
        self.restore(start(model, self.data, parts or many_parts(self.n), rng))

    @property
    def n(self) -> int:
        """The number of points taken in so far."""
        return self.data.shape[2]

    def _take(self, size: int) -> None:
        points = self.model.points[self.order[:size]]
        self.incomplete = np.flatnonzero(np.isnan(points).any(axis=1))
        absent = np.isnan(as_blocks(points[self.incomplete], self.model.blocks))
        self.absent = np.moveaxis(absent, 2, 0).copy()
        self.data = as_blocks(np.nan_to_num(points), self.model.blocks)
        self.room = Room.empty(self.data, 0)

    def grow(self, size: int) -> None:
        """Work on the first ``size`` points."""
        old = self.data
        self._take(size)
        self.data[..., : old.shape[2]] = old
        new = (0, self.n - old.shape[2])
        labels = np.pad(self.state.labels, new, constant_values=-1)
        scales = np.pad(self.state.scales, new, constant_values=1.0)
        self.restore(self.state._replace(labels=labels, scales=scales))
        self.rows *= math.sqrt(self.n / old.shape[2])
        self._limit_paths()

    def replace_points(self, points: Floats) -> None:
        """Go on with other coordinates of the same points, the missing cells filled in."""
        self.data = as_blocks(points, self.model.blocks)
        self.restore(self.state)

    def restore(self, state: State) -> None:
        """Go on from a copy of a state. Points labelled −1 draw their labels."""
        self.state, self.k = state.copy(), int(state.labels.max()) + 1
        self._advance(
            self.plan(1), np.flatnonzero(state.labels < 0), NONE, np.empty((0, len(TRACE)))
        )

    def _advance(self, plan: Plan, homeless: Ints, recorded: Ints, trace: Floats) -> int:
        state = self.data, self.state, self.k, self.room, self.prior
        filled, self.k = advance(*state, plan, homeless, recorded, trace, self.rng)
        return filled

    def plan(self, boost: int) -> Plan:
        """The moves of one iteration.

        A birth has to guess a covariance, which gets hard as columns are added. Small clusters
        then come from Gibbs updates, so those take over.
        """
        n, d, moves = self.n, self.model.points.shape[1], self.model.moves
        narrow = d <= FEW_COLUMNS
        return Plan(
            points=self.favoured[: min(n * d // 50, n // 2, MAX_FAVOURED) * ("gibbs" in moves)],
            run=min(n, max(MIN_RUN, n * min(d, FEW_COLUMNS) // 20), MAX_RUN) * ("gibbs" in moves),
            splits=(boost * self.splits if narrow else self.splits // 2) * ("split-merge" in moves),
            births=min(BIRTHS, 2 * BIRTHS // d + 2) * ("birth-death" in moves),
            reach=self.reach * ("hamiltonian" in moves and narrow),
            step=self.step,
            learns_base=self.model.base is None,
            hyperprior=self.model.hyperprior,
            reference=self.reference,
        )

    def _unit_costs(self) -> tuple[float, float]:
        """The work of one component's row, and of one point's visit to one component."""
        blocks, width, n = self.data.shape
        entries = blocks * width * (width + 1) / 2
        return (n + 200) * (1.5 + entries / 6), 22 + 0.4 * entries

    def cost(self, boost: int) -> float:
        """The work of one iteration, in about nanoseconds. A clock would not be reproducible."""
        plan, (row, visit), n, k = self.plan(boost), self._unit_costs(), self.n, self.k
        visits = n * (2 + 4 * plan.splits / k) + (k * k / 2 + 20) * self.data.shape[1]
        visits += (plan.run + len(plan.points) + 3 * len(self.incomplete)) * (k + 2)
        return 20_000 + (k + 1.3 * self.rows + plan.births / 2) * row + visits * visit

    def _limit_paths(self) -> None:
        """Shorten the Hamiltonian paths if they cost too much."""
        change = min(REACH / self.reach, PATH_COST / (self._unit_costs()[0] * self.rows + 1))
        self.reach, self.rows = self.reach * change, self.rows * min(change, 1)

    def iterate(self, count: int, thin: int = 0) -> Floats:
        """Run on, and return the trace. Clusters are found in every ``thin``-th row, if any."""
        trace, recorded = np.empty((count, len(TRACE))), np.zeros(count, np.int64)
        if thin:
            recorded[thin - 1 :: thin] = 1
        done, plan, cost = 0, self.plan(self.boost), self.cost(self.boost)
        batch = 1 if len(self.incomplete) else math.ceil(CALL_COST / cost)
        self.work += count * cost
        while done < count:
            checkpoint()
            if len(self.incomplete):
                state = self.state, self.room.clusters, self.k
                impute(self.data, self.absent, self.incomplete, *state, self.rng)
            if (slots := self.k + max(plan.births, 1)) > len(self.room.components.rows):
                check_memory(f"A chain with {self.k:,} components", 32 * slots * self.n)
                self.room = Room.empty(self.data, 2 * slots)
            rows = slice(done, done + batch)
            done += self._advance(plan, NONE, recorded[rows], trace[rows])
        return trace

    def tune(self, turn: int) -> None:
        """Run one round, and adjust the moves; the less so, the later the ``turn``."""
        accepted, rows = self.iterate(ROUND)[:, -2:].mean(axis=0)
        self.rows += (rows - self.rows) / 2
        self.step *= math.exp((accepted - ACCEPTANCE) * 2 / math.sqrt(turn + 1))
        self._limit_paths()
        shares = np.bincount(self.state.labels) / self.n
        self.splits = max(SPLITS, round(1 / float(shares @ shares)))
        self.rank_points()

    def rank_points(self) -> None:
        """Order the points by how much they need Gibbs updates.

        Those far outside all large components open small ones. In many columns, those between two
        components need them too, since a drawn covariance holds on to its own points.
        """
        self.restore(self.state)  # which leaves the whitened points in their order
        (factors, sizes, _), x = self.room.clusters, self.room.x / self.state.scales
        nearest, second = np.full((2, self.n), np.finfo(float).max)
        for j in np.flatnonzero(sizes[: self.k] >= LARGE * self.n):
            residuals = (np.tril(factors[j], -1) + np.eye(factors.shape[2])) @ x
            scales = (sizes[j] + self.state.numbers[DF]) * np.diagonal(factors[j], 0, 1, 2)
            distances = np.einsum("gr,gri->i", scales[:, 1:], residuals[:, 1:] ** 2)
            second = np.minimum(second, np.maximum(nearest, distances))
            nearest = np.minimum(nearest, distances)
        ranks = np.argsort(np.argsort(-nearest))
        if self.model.points.shape[1] > FEW_COLUMNS:  # two in doubt for each outlier
            ranks = np.minimum(2 * ranks, np.argsort(np.argsort(-nearest / second)))
        self.favoured = np.argsort(ranks, kind="stable")

    def points(self) -> Floats:
        """The points in the data's order, with the present draw of the missing cells."""
        return as_rows(self.data)[np.argsort(self.order)]

    def draw(self) -> Draw:
        """The state after a recorded iteration."""
        groups, (factors, sizes, _) = self.room.groups[: self.k], self.room.clusters
        labels = np.empty(self.n, np.min_scalar_type(self.k))
        labels[self.order] = groups[self.state.labels]
        parts = groups, sizes[: self.k], factors[: self.k], self.state.root, self.state.numbers
        return Draw._make([labels, *(part.copy() for part in parts)])


@dataclass
class Chains:
    """Warmed-up chains, for ``run_on``. Each keeps every ``stride``-th draw."""

    chains: list[Chain]
    stride: int

    def __post_init__(self) -> None:
        first = self.chains[0]
        first.iterate(1, thin=1)
        reference = first.room.groups[first.state.labels]
        for chain in self.chains:
            chain.reference = reference

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        one, traces = self.chains[chain], []
        one.boost = BOOST if thin > 1 else 1
        del one.kept[::2]  # the earlier draws are being thinned by two
        for first in range(0, draws, self.stride):
            size = min(self.stride, draws - first)
            traces.append(one.iterate(size * thin, thin)[thin - 1 :: thin, :RESULTS])
            one.kept.append(one.draw())
            advance(size)
        return np.concatenate(traces)
