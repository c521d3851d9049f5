"""Chains of the series sampler: their memory, their start and their warm-up."""

import math
from collections.abc import Callable

import numpy as np

from lepage.inference.priors import constrained
from lepage.measures.arrivals import draw_arrival_sets
from lepage.models.regression.series_arrivals import Arrivals
from lepage.models.regression.series_sweep import Model, noise_terms, run_sweeps
from lepage.numerics.checks import check_memory
from lepage.numerics.threads import blocks, checkpoint
from lepage.numerics.types import Floats

SETTLING = 30  # sweeps of the arrivals alone, in which each outlier finds its tiny arrival
WORK_PER_CALL = 4e6  # arrivals and products between returns to Python: about a tenth of a second
BYTES_PER_ENTRY = 32


class SeriesChains:
    """One chain from each row of ``points``, with arrivals in the two spans between ``edges``.

    If ``conditionals`` is set, each state is followed by the rows' conditional means and variances.
    """

    conditionals = False

    def __init__(
        self, model: Model, edges: Floats, points: Floats, rngs: list[np.random.Generator]
    ) -> None:
        p, n = model.columns.shape
        # Room for the state and a proposal, each 20 standard deviations over its expected size,
        # and for an outlier's point in every row of both.
        expected = n * np.diff(edges)
        room = 2 * (expected + 20 * np.sqrt(expected) + 50) + 3 * n
        job = f"{len(points)} chains of {n:,} rows at a cutoff of {edges[2]:.3g}"
        check_memory(job, len(points) * (BYTES_PER_ENTRY * room.sum() + 8 * n * (p + 50)))
        self.model, self.edges, self.points, self.rngs = model, edges, points, rngs
        self.starts = np.append(0, np.cumsum(room)).astype(np.int64)
        self.batch = math.ceil(
            WORK_PER_CALL / (2000 + n * (edges[2] + 10 + p * p / 100) + p**3 / 100)
        )
        self.states: dict[int, Arrivals] = {}
        self.sweeps = np.zeros(len(points), np.int64)

    def start(self, chain: int) -> None:
        """Draw a chain's arrivals from their prior."""
        alpha = constrained(self.model.priors, self.points[chain])[-2]
        n, size = len(self.model.y), self.starts[2]
        times, owners, ends = np.empty(size), np.empty(size, np.int64), self.starts[:2].copy()
        sums = np.zeros((2, 4 if self.model.learns else 2, 2 * n))
        for span in range(2):
            low, high = self.edges[span : span + 2]
            drawn, rows = draw_arrival_sets(low, high, n, self.rngs[chain])
            ends[span] += len(drawn)
            entries = slice(self.starts[span], ends[span])
            times[entries], owners[entries] = drawn, rows
            terms = [drawn ** (-k / alpha) for k in (1, 2)]
            terms += [-k * np.log(drawn) * terms[k - 1] for k in (1, 2) if self.model.learns]
            sums[span] = [np.bincount(rows, term, 2 * n) for term in terms]
        self.states[chain] = Arrivals(
            self.edges, self.starts, ends, times, owners, np.empty(size), sums, np.zeros(n)
        )

    def warm_up(
        self, chain: int, draws: int, thin: int, advance: Callable[[float], None]
    ) -> Floats:
        """Start a chain, let its arrivals settle, and return its first draws."""
        self.start(chain)
        self._sweep(self.model._replace(mixture=True), chain, SETTLING, 1, lambda _: None, True)
        states = self._sweep(self.model, chain, draws, thin, advance, False)
        self.sweeps[chain] = self.states[chain].accepted[:] = 0
        return states

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        """Every ``thin``-th of the chain's next states."""
        if not self.conditionals:
            return self._sweep(self.model, chain, draws, thin, advance, False)
        n, rows = len(self.model.y), []
        for _ in range(draws):
            (point,) = self._sweep(self.model, chain, 1, thin, advance, False)
            terms = noise_terms(self.model.priors[-3:], self.model.s1, point[-3:], self.edges[2])
            first, second = self.states[chain].sums[:, :2, :n].sum(axis=0)
            moments = terms.centre + terms.mean * first, terms.rest + terms.var * second
            rows.append(np.concatenate([point, *moments]))
        return np.array(rows)

    def _sweep(
        self,
        model: Model,
        chain: int,
        draws: int,
        thin: int,
        advance: Callable[[float], None],
        frozen: bool,
    ) -> Floats:
        point, state, kept = self.points[chain], self.states[chain], []
        for part in blocks(draws * thin, self.batch):
            checkpoint()
            out = np.empty((part.stop - part.start, len(point)))
            run_sweeps(model, state, self.sweeps[chain], frozen, self.rngs[chain], point, out)
            self.sweeps[chain] += len(out)
            kept.append(out[(-1 - part.start) % thin :: thin].copy())
            advance(len(out) / thin)
        return np.concatenate(kept)

    def acceptance(self) -> Floats:
        """The share of each row's proposals for its first span that were accepted."""
        return np.sum([state.accepted for state in self.states.values()], 0) / self.sweeps.sum()
