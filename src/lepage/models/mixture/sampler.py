"""Chains of partitions: how they start, how their moves are tuned, and what they keep."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from lepage.models.mixture.chain import TRACE, Plan, advance
from lepage.models.mixture.clusters import build, empty_clusters, whitened_base
from lepage.models.mixture.collapsed import gibbs
from lepage.models.mixture.components import empty_components
from lepage.numerics.checks import check_memory
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats

MOVES = ("gibbs", "split-merge", "birth-death", "hamiltonian")

FIRST_POINTS = 2000  # a chain starts on this many points
GROWTH = 4  # and takes in so many times more at each stage of the warm-up
FIRST_CLUSTERS = 40  # too many, because merges are found more easily than splits
ROUND = 10  # iterations between adjustments of the plan
ROUNDS = 12  # on the first points; later stages start near equilibrium and get a third as many
LARGE = 0.01  # the share of the points that makes a cluster large
ACCEPTANCE = 0.7  # of Hamiltonian paths
CALL_COST = 2e8  # work in one call of the kernel, so that Ctrl-C is heard

# The mix of moves gave the most effective draws a second on normal, skewed and heavy-tailed
# clusters in one to five dimensions, among those tried.
MIN_RUN, MAX_RUN, MAX_OUTLIERS = 100, 5000, 3000
SPLITS = 4  # or the effective number of clusters, if that is more
BOOST = 4  # times as many in chains that run on: what holds those up is how large clusters divide
BIRTHS = 60
REACH = 0.7
PATH_COST = 2e7  # the work of a mean path is held below this, so that large data get some draws


@dataclass(frozen=True)
class Model:
    """Whitened data, the base measure's two weights, and the prior of the partition."""

    x: Floats
    kappa: float
    df: float
    alpha: float  # with theta, the starting value if learned
    theta: float
    learned: int  # as in ``Plan``
    moves: Collection[str] = MOVES


class Chain:
    """One chain, which sees the points in an order of its own."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.order = rng.permutation(model.x.shape[2])
        self.alpha, self.theta = model.alpha, model.theta
        self.base = whitened_base(model.kappa, model.df, model.x)
        self.clusters = empty_clusters(len(self.order) + 3, model.x)
        self.step, self.reach, self.splits = 0.5, REACH, SPLITS
        self.boost = 1
        self.rows = 0.0  # those of a mean Hamiltonian path
        self.outliers = np.empty(0, np.int64)
        self.kept: list[tuple[np.ndarray, float, float]] = []
        self._take(FIRST_POINTS)
        self._scatter()

    def _take(self, size: int) -> None:
        """Work on the first ``size`` points."""
        self.data = np.take(self.model.x, self.order[:size], axis=2)
        self.x, self.components = np.empty_like(self.data), empty_components(0, self.data)

    def _scatter(self) -> None:
        """Start from the cells around centres drawn far apart, as in k-means++."""
        points = self.data.reshape(-1, self.data.shape[2])
        n = points.shape[1]
        count = min(FIRST_CLUSTERS, math.ceil(1.5 * math.sqrt(n)))
        if self.alpha < 0:
            count = min(count, round(self.theta / -self.alpha))
        self.labels, nearest = np.zeros(n, np.int64), np.full(n, np.inf)
        centre = 0
        for label in range(count):
            distances = np.square(points - points[:, [centre]]).sum(axis=0)
            self.labels[distances < nearest], self.k = label, label + 1
            nearest = np.minimum(nearest, distances)
            if not nearest.any():
                break
            centre = self.rng.choice(n, p=nearest / nearest.sum())

    def plan(self) -> Plan:
        """The moves of one iteration.

        A birth has to guess a covariance, which gets hard as columns are added. Small clusters
        then come from Gibbs updates, so those take over.
        """
        blocks, width, n = self.data.shape
        d, moves = blocks * (width - 1), self.model.moves
        return Plan(
            points=self.outliers[: min(n * d // 50, MAX_OUTLIERS) * ("gibbs" in moves)],
            run=min(n, max(MIN_RUN, n * d // 20), MAX_RUN) * ("gibbs" in moves),
            splits=self.boost * self.splits * ("split-merge" in moves),
            births=min(BIRTHS, 2 * BIRTHS // d + 2) * ("birth-death" in moves),
            reach=self.reach * ("hamiltonian" in moves),
            step=self.step,
            learned=self.model.learned,
        )

    def _unit_costs(self) -> tuple[float, float]:
        """The work of one component's row, and of one point's visit to one cluster."""
        blocks, width, n = self.data.shape
        entries = blocks * width * (width + 1) / 2
        return (n + 200) * (1 + entries / 6), 10 + entries

    def cost(self, boost: int) -> float:
        """The work of one iteration, in about nanoseconds. A clock would not be reproducible."""
        plan, (row, visit) = self.plan(), self._unit_costs()
        visits = len(self.labels) * (1 + boost * SPLITS / 2)
        visits += (plan.run + len(plan.points)) * (self.k + 4)
        return (self.k + self.rows + plan.births / 3) * row + visits * visit

    def _limit_paths(self) -> None:
        """Shorten the Hamiltonian paths if they cost too much."""
        change = min(REACH / self.reach, PATH_COST / (self._unit_costs()[0] * self.rows + 1))
        self.reach, self.rows = self.reach * change, self.rows * min(change, 1)

    def iterate(self, count: int) -> Floats:
        """Run on, and return the trace."""
        trace, done, plan = np.empty((count, len(TRACE))), 0, self.plan()
        while done < count:
            checkpoint()
            if (room := self.k + plan.births) > len(self.components.rows):
                check_memory(f"A chain with {self.k:,} clusters", 16 * room * len(self.labels))
                self.components = empty_components(2 * room, self.data)
            part = trace[done : done + math.ceil(CALL_COST / self.cost(self.boost))]
            state = self.labels, self.clusters, self.components, self.k, self.base
            done += advance(self.data, self.x, *state, self.alpha, self.theta, plan, part, self.rng)
            k, _, self.alpha, self.theta = trace[done - 1, :4].tolist()
            self.k = int(k)
        return trace

    def warm_up(self, report: Callable[[float], None]) -> None:
        """Take in all the points by stages, and tune the moves on the way."""
        n, rounds, reported = len(self.order), ROUNDS, 0.0
        while True:
            for turn in range(rounds):
                accepted, rows = self.iterate(ROUND)[:, 4:].mean(axis=0)
                self.rows += (rows - self.rows) / 2
                self.step *= math.exp((accepted - ACCEPTANCE) * 2 / math.sqrt(turn + 1))
                self._limit_paths()
                shares = np.bincount(self.labels) / len(self.labels)
                self.splits = max(SPLITS, round(1 / float(shares @ shares)))
                report((len(self.labels) / n - reported) / rounds)
            if len(self.labels) == n:
                self._rank_outliers()
                return
            reported = len(self.labels) / n
            self._take(GROWTH * len(self.labels))
            self._seat()
            self.rows *= math.sqrt(GROWTH)
            self._limit_paths()
            rounds = ROUNDS // 3

    def _rank_outliers(self) -> None:
        """Order the points from the furthest outside all large clusters: those open small ones."""
        factors, sizes, _ = self.clusters
        nearest = np.full(len(self.labels), np.inf)
        for j in np.flatnonzero(sizes[: self.k] >= LARGE * len(self.labels)):
            residuals = (np.tril(factors[j], -1) + np.eye(factors.shape[2])) @ self.data
            scales = sizes[j] * np.diagonal(factors[j], axis1=1, axis2=2)
            nearest = np.minimum(nearest, np.einsum("gr,gri->i", scales, residuals**2))
        self.outliers = np.argsort(-nearest, kind="stable")

    def _seat(self) -> None:
        """Put the points that have no label yet at the front, and draw their labels."""
        new = self.data.shape[2] - len(self.labels)
        self.order[: self.data.shape[2]] = np.roll(self.order[: self.data.shape[2]], new)
        self.data = np.roll(self.data, new, axis=2)
        self.labels = np.append(np.full(new, -1), self.labels)
        build(self.clusters, self.base.kappa, self.data, self.labels, self.k)
        state = self.labels, self.clusters, self.k, self.base
        self.k = gibbs(self.data, *state, self.alpha, self.theta, np.arange(new), self.rng)

    def partition(self) -> np.ndarray:
        """The labels in the data's order, in the smallest type that holds them."""
        labels = np.empty(len(self.order), np.min_scalar_type(self.k))
        labels[self.order] = self.labels
        return labels


@dataclass
class Chains:
    """Warmed-up chains, for ``run_on``. Each keeps the partition of every ``stride``-th draw."""

    chains: list[Chain]
    stride: int

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        one, traces = self.chains[chain], []
        one.boost = BOOST if thin > 1 else 1
        del one.kept[::2]  # the earlier draws are being thinned by two
        for start in range(0, draws, self.stride):
            size = min(self.stride, draws - start)
            traces.append(one.iterate(size * thin)[thin - 1 :: thin, :4])
            one.kept.append((one.partition(), one.alpha, one.theta))
            advance(size)
        return np.concatenate(traces)
