"""The law of a new point, given draws of the partition.

In one draw a new point joins cluster j with probability (n_j − α) / (θ + n), and is then Student t.
Otherwise it opens a cluster, and is Student t under the base measure. The predictive law is the
average over draws: one long mixture, whose last term is the base measure's.
"""

import math
from collections.abc import Callable

import numpy as np

from lepage.models.mixture.base import Whitening
from lepage.models.mixture.clusters import (
    Clusters,
    build,
    empty_clusters,
    opening_weight,
    whitened_base,
)
from lepage.models.mixture.components import CHUNK, NEGLIGIBLE, add_squares, draw_map, log_normal
from lepage.numerics.checks import check_memory
from lepage.numerics.compile import kernel
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import exp, log, log1p

FAR = 1e140  # coordinates stop here, so that their squares are finite


@kernel
def _student_sums(
    x: Floats, maps: Floats, peaks: Floats, powers: Floats, groups: Ints, out: Floats
) -> None:
    """The log of each group's sum of exp(peak) · ∏_blocks (1 + |W x|²)^−power."""
    n = x.shape[2]
    term, squares, y = np.empty(n), np.empty(n), np.empty(n)
    sums = np.zeros(out.shape)  # in units of exp(out), which is the largest term so far
    for j in range(len(groups)):
        for i in range(n):
            term[i] = peaks[j]
        for g in range(len(x)):
            for i in range(n):
                squares[i] = 0.0
            add_squares(x[g], maps[j, g], 0, 1.0, squares, y)
            power = powers[j]
            for i in range(n):
                term[i] -= power * log1p(squares[i])
        tops, totals = out[groups[j]], sums[groups[j]]
        for i in range(n):
            ratio = exp(max(-abs(term[i] - tops[i]), NEGLIGIBLE))
            totals[i] = totals[i] * ratio + 1 if term[i] > tops[i] else totals[i] + ratio
            tops[i] = max(tops[i], term[i])
    for group in range(len(out)):
        for i in range(n):
            out[group, i] += log(sums[group, i])


@kernel
def _normal_sums(
    x: Floats,
    factors: Floats,
    dfs: Floats,
    weights: Floats,
    groups: Ints,
    out: Floats,
    rng: np.random.Generator,
) -> None:
    """Add to each group the weighted densities of components drawn from their posteriors."""
    w, term, y = np.empty(factors.shape[1:]), np.empty(x.shape[2]), np.empty(CHUNK)
    for j in range(len(groups)):
        draw_map(factors[j], dfs[j], w, rng)
        log_normal(x, w, weights[j], 0, term, y)
        sums = out[groups[j]]
        for i in range(len(term)):
            sums[i] += exp(term[i])


class Predictive:
    """The mixture for partitions (draw, point) of ``data``, and each draw's α and θ."""

    def __init__(
        self, data: Floats, whiten: Whitening, partitions: np.ndarray, alpha: Floats, theta: Floats
    ) -> None:
        x, counts = whiten(data), partitions.max(axis=1).astype(np.int64) + 1
        base = whitened_base(whiten.base.kappa, whiten.base.df, x)
        ends, width = np.cumsum(counts), x.shape[1]
        check_memory("The clusters of the kept draws", 24 * ends[-1] * len(x) * width**2)
        clusters = empty_clusters(ends[-1] + 1, x)

        def fill(start: int, k: int, labels: np.ndarray) -> None:
            part = Clusters._make(field[start:] for field in clusters)
            build(part, base.kappa, x, labels.astype(np.int64), k)

        thread_map(
            lambda s: fill(ends[s] - counts[s], counts[s], partitions[s]), range(len(counts))
        )
        fill(ends[-1], 1, np.empty(0))
        self.whiten, self.factors = whiten, clusters.factors
        self.dfs: Floats = base.df + clusters.sizes.astype(np.float64)
        self.draw = np.repeat(np.arange(len(counts)), counts)
        self.masses = clusters.sizes[:-1] - alpha[self.draw]
        self.openings = np.array(list(map(opening_weight, alpha, theta, counts)))
        totals = (theta + len(data)) * len(counts)
        self.weights = np.append(self.masses / totals[self.draw], (self.openings / totals).sum())
        self.peaks = np.diff(base.constants)[clusters.sizes] - clusters.log_dets / 2
        self.peaks += whiten.log_jacobian
        scales = np.diagonal(clusters.factors, axis1=2, axis2=3)
        scales = np.sqrt(scales / (1 + scales[..., :1]))
        self.maps = (np.tril(clusters.factors, -1) + np.eye(width)) * scales[..., None]

    def _log_sums(self, x: Floats, terms: slice, log_weights: Floats, groups: Ints) -> Floats:
        """The weighted log-density (group, point) of each group of some terms."""
        out = np.full((groups.max() + 1, x.shape[2]), -math.inf)
        peaks, powers = self.peaks[terms] + log_weights, (self.dfs[terms] + 1) / 2
        _student_sums(x, self.maps[terms], peaks, powers, groups, out)
        return out

    def log_parts(self, points: Floats, groups: Ints | None = None) -> Floats:
        """The log-density (point, 1), or its parts (point, group) by the groups of the clusters."""
        if groups is None:  # the last term weighs 0 if α < 0 leaves no room for a cluster
            groups = np.zeros(np.count_nonzero(self.weights), np.int64)
        terms = slice(len(groups))
        logs = np.log(self.weights[terms])
        count = groups.max() + 1
        return self._map(lambda x: self._log_sums(x, terms, logs, groups).T, points, count)

    def quantiles(self, points: Floats, levels: list[float], rng: np.random.Generator) -> Floats:
        """Posterior quantiles (point, level) of the mixture's density at each point.

        Each partition gives one draw of the weights and components. The clusters that no point has
        opened are replaced by their mean.
        """
        masses, rest = rng.standard_gamma(self.masses), rng.standard_gamma(self.openings)
        totals = np.bincount(self.draw, masses) + rest
        weights, seed = masses / totals[self.draw], rng.integers(2**63)

        def band(x: Floats) -> Floats:
            unseen = self._log_sums(x, slice(-1, None), np.zeros(1), np.zeros(1, np.int64))
            densities = np.outer(rest / totals, np.exp(unseen - self.whiten.log_jacobian))
            same = np.random.default_rng(seed)  # every block of points sees the same components
            _normal_sums(x, self.factors, self.dfs, weights, self.draw, densities, same)
            return np.quantile(densities, levels, axis=0).T * np.exp(self.whiten.log_jacobian)

        return self._map(band, points, len(levels))

    def _map(self, function: Callable[[Floats], Floats], points: Floats, width: int) -> Floats:
        out = np.empty((len(points), width))
        points = points.clip(-FAR, FAR)
        with progress("Evaluating", len(points)) as advance:

            def fill(part: slice) -> None:
                out[part] = function(self.whiten(points[part]).clip(-FAR, FAR))
                advance(part.stop - part.start)

            thread_map(fill, blocks(len(points), CHUNK // 2))
        return out

    def rvs(self, size: int, rng: np.random.Generator) -> Floats:
        """Rows drawn from the law: W x = z / √χ² is solved for x, one column after another."""
        terms = rng.choice(len(self.weights), size, p=self.weights / self.weights.sum())
        _, count, width, _ = self.maps.shape
        x = np.ones((size, count, width))
        spread = np.sqrt(rng.chisquare(self.dfs[terms, None] - width + 2, (size, count)))
        for r in range(1, width):
            row = self.maps[terms, :, r]
            known = (row[..., :r] * x[..., :r]).sum(axis=2)
            x[..., r] = (rng.standard_normal((size, count)) / spread - known) / row[..., r]
        return self.whiten.undo(x[..., 1:].transpose(1, 2, 0))
