"""The law of a new point, given draws of the partition and of the base measure.

In one draw a new point joins component j with a weight of n_j − α, or opens a component under the
base measure. The predictive law is the average over draws: one long mixture of Student t laws.
Normal components are integrated over their posteriors, and Student t ones are drawn from theirs.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from lepage.models.mixture.coordinates import Coordinates
from lepage.models.mixture.state import Draw
from lepage.models.mixture.students import Students
from lepage.numerics.checks import check_memory
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Ints
from lepage.partitions.gibbs import GibbsProcess

NORMAL = 1e7  # degrees of freedom that stand for a normal law
BLOCK = 512  # points whose columns stay in the first-level cache


class Predictive:
    """The mixture for some draws. Its methods take values in the data's units, NaN if missing."""

    def __init__(
        self, draws: Sequence[Draw], prior: GibbsProcess | str, coordinates: Coordinates
    ) -> None:
        counts = np.array([len(draw.sizes) for draw in draws])
        check_memory(
            "The components of the kept draws", 12 * counts.sum() * draws[0].factors[0].nbytes
        )
        self.coordinates, self.draw = coordinates, np.repeat(np.arange(len(draws)), counts)
        self.kappa, df, self.tail, alpha, theta = np.transpose([draw.numbers for draw in draws])
        sizes, n = np.concatenate([draw.sizes for draw in draws]), len(draws[0].labels)
        self.masses, self.openings = sizes - alpha[self.draw], theta + alpha * counts
        if isinstance(prior, GibbsProcess):
            ratios = prior.log_weight(n + 1, counts + 1) - prior.log_weight(n + 1, counts)
            self.openings = np.exp(ratios)
        totals = (n - alpha * counts + self.openings) * len(draws)

        # The columns of L U⁻¹ are a component's mean and, times D^(−1/2), the root of its scale.
        factors, roots = (
            np.concatenate([d.factors for d in draws]),
            np.array([d.root for d in draws]),
        )
        width, diagonals = roots.shape[2], np.diagonal(factors, axis1=2, axis2=3)
        columns = (
            roots[self.draw] @ np.linalg.inv(np.tril(factors, -1) + np.eye(width + 1))[:, :, 1:]
        )
        self.means, self.roots = (
            columns[..., 0],
            columns[..., 1:] / np.sqrt(diagonals[..., None, 1:]),
        )
        self.doubts, self.dfs = (
            diagonals[:, 0, 0],
            df[self.draw] + sizes,
        )  # 1/κ and df, a posteriori

        rng, weights = np.random.default_rng(0), self.masses / totals[self.draw]
        if np.isfinite(self.tail[0]):
            self.seen = self._drawn(weights, rng)
            variances = self.tail / rng.chisquare(self.tail)
        else:
            self.seen = _integrated(weights, self.means, self.roots, self.dfs, 1 + self.doubts)
            variances = np.ones(len(draws))
        origins, spreads = np.zeros(roots.shape[:3]), variances + 1 / self.kappa
        unseen = _integrated(self.openings / totals, origins, roots, df, spreads)
        self.unseen = unseen[self.openings > 0]  # α < 0 may leave no room for a component
        self.law = Students.concatenate([self.seen, self.unseen])

    def _drawn(self, weights: Floats, rng: np.random.Generator) -> Students:
        """Each component drawn from its posterior, by Bartlett's decomposition."""
        width = self.means.shape[2]
        dfs = self.dfs[:, None, None] - np.arange(width)[::-1]
        lengths = np.sqrt(rng.chisquare(dfs, self.means.shape))
        bartlett = np.tril(rng.standard_normal(self.roots.shape), -1)
        roots = self.roots @ np.linalg.inv(bartlett + lengths[..., None] * np.eye(width))
        shifts = (roots @ rng.standard_normal((*self.means.shape, 1)))[..., 0]
        means = self.means + np.sqrt(self.doubts)[:, None, None] * shifts
        tails = np.minimum(self.tail[self.draw], NORMAL)
        return Students(weights, means, roots, tails, np.ones(len(tails), bool))

    def logpdf(self, values: Floats) -> Floats:
        """The log-density of the cells that each row has."""
        return self._map(self.law, np.zeros(len(self.law.weights), np.int64), values)[:, 0]

    def log_parts(self, values: Floats, groups: Ints) -> Floats:
        """Its parts (row, group), by the ``groups`` of the components that hold rows."""
        return self._map(self.seen, groups, values)

    def quantiles(self, values: Floats, levels: list[float], rng: np.random.Generator) -> Floats:
        """Posterior quantiles (row, level) of the mixture's density at each row.

        Each partition gives one draw of the weights and components. Those that no row has opened
        are replaced by their mean.
        """
        masses, rest = rng.standard_gamma(self.masses), rng.standard_gamma(self.openings)
        totals, open_ = np.bincount(self.draw, masses) + rest, np.flatnonzero(self.openings)
        unseen = replace(self.unseen, weights=(rest / totals)[open_])
        law = Students.concatenate([self._drawn(masses / totals[self.draw], rng), unseen])
        groups, weighty = np.append(self.draw, open_), law.weights > 0

        def ends(logs: Floats) -> Floats:
            return np.quantile(np.exp(logs), levels, axis=1).T

        return self._map(law[weighty], groups[weighty], values, ends)

    def _map(
        self,
        law: Students,
        groups: Ints,
        values: Floats,
        reduce: Callable[[Floats], Floats] = np.asarray,
    ) -> Floats:
        """``reduce`` of the log-densities (row, group), by blocks of rows with the same gaps."""
        empty = np.log(np.bincount(groups, law.weights).clip(1e-300))[None]
        out = np.tile(reduce(empty), (len(values), 1))
        present = ~np.isnan(values)
        patterns = {0: np.arange(len(values))}
        if not present.all():
            patterns = pd.Series(map(bytes, np.packbits(present, axis=1))).pipe(
                lambda codes: codes.groupby(codes).indices
            )

        def fill(marginal: Students, columns: Ints, rows: Ints) -> None:
            points, slopes = self.coordinates[columns](values[np.ix_(rows, columns)])
            out[rows] = reduce(marginal.log_parts(points, groups) + slopes.sum(axis=1)[:, None])
            advance(len(rows))

        with progress("Evaluating", len(values)) as advance:
            for rows in patterns.values():
                if (columns := np.flatnonzero(present[rows[:1]])).size:
                    work = partial(fill, law.marginal(columns), columns)
                    thread_map(work, [rows[part] for part in blocks(len(rows), BLOCK)])
        return out

    def rvs(self, size: int, rng: np.random.Generator) -> Floats:
        """Rows drawn from the law."""
        return self.coordinates.undo(self.law.rvs(size, rng))


def _integrated(
    weights: Floats, means: Floats, roots: Floats, dfs: Floats, spreads: Floats
) -> Students:
    """Normal laws of covariance spread · Σ, integrated over Σ ~ InverseWishart(df, root rootᵀ)."""
    dfs = dfs - means.shape[2] + 1
    roots = roots * np.sqrt(spreads / dfs)[:, None, None, None]
    return Students(weights, means, roots, dfs, np.zeros(len(dfs), bool))
