"""A long weighted sum of multivariate Student t densities, its marginals, and draws from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from lepage.models.mixture.components import NEGLIGIBLE, add_squares
from lepage.models.mixture.coordinates import as_blocks
from lepage.numerics.compile import kernel
from lepage.numerics.types import Bools, Floats, Ints
from lepage.numerics.vectormath import exp, log, log1p


@kernel
def _log_sums(
    x: Floats, maps: Floats, peaks: Floats, powers: Floats, joint: Bools, groups: Ints, out: Floats
) -> None:
    """The log of each group's sum of exp(peak) · (1 + |W x|²)^−power, by blocks unless joint."""
    n = x.shape[2]
    term, squares, y = np.empty(n), np.zeros(n), np.empty(n)
    sums = np.zeros(out.shape)  # in units of exp(out), which is the largest term so far
    for j in range(len(groups)):
        for i in range(n):
            term[i] = peaks[j]
        for g in range(len(x)):
            add_squares(x[g], maps[j, g], 0, squares, y)
            if g == len(x) - 1 or not joint[j]:
                power = powers[j]
                for i in range(n):
                    term[i] -= power * log1p(squares[i])
                    squares[i] = 0.0
        tops, totals = out[groups[j]], sums[groups[j]]
        for i in range(n):
            ratio = exp(max(-abs(term[i] - tops[i]), NEGLIGIBLE))
            totals[i] = totals[i] * ratio + 1 if term[i] > tops[i] else totals[i] + ratio
            tops[i] = max(tops[i], term[i])
    for group in range(len(out)):
        for i in range(n):
            out[group, i] += log(sums[group, i])


@dataclass(frozen=True, eq=False)
class Students:
    """Terms mean + root · z / √(χ² / df), with a χ² for each block unless ``joint``."""

    weights: Floats
    means: Floats  # [term, block, column]
    roots: Floats  # [term, block, row, column], lower triangular
    dfs: Floats
    joint: Bools

    @classmethod
    def concatenate(cls, parts: Sequence["Students"]) -> "Students":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __getitem__(self, terms: Any) -> "Students":
        return Students(*(getattr(self, field.name)[terms] for field in fields(self)))

    def marginal(self, columns: Ints) -> "Students":
        """The law of some columns, given in rising order."""
        _, blocks, width = self.means.shape
        if len(columns) == blocks * width:
            return self
        if blocks > 1:
            return replace(self, means=self.means[:, columns], roots=self.roots[:, columns])
        upper: Any = np.linalg.qr(self.roots[:, :, columns].swapaxes(2, 3), mode="r")
        return replace(self, means=self.means[..., columns], roots=upper.swapaxes(2, 3))

    @cached_property
    def _terms(self) -> tuple[Floats, Floats, Floats]:
        """The maps, peaks and powers that the kernel takes."""
        from scipy.special import gammaln

        count, blocks, width = self.means.shape
        inverses = np.tril(np.linalg.inv(self.roots)) / np.sqrt(self.dfs)[:, None, None, None]
        maps = np.zeros((count, blocks, width + 1, width + 1))
        maps[..., 1:, 1:], maps[..., 1:, :1] = inverses, -inverses @ self.means[..., None]
        powers = (self.dfs + np.where(self.joint, blocks * width, width)) / 2
        peaks = (gammaln(powers) - gammaln(self.dfs / 2)) * np.where(self.joint, 1, blocks)
        peaks += np.log(np.abs(np.diagonal(inverses, axis1=2, axis2=3))).sum(axis=(1, 2))
        return maps, peaks + np.log(self.weights) - blocks * width / 2 * math.log(math.pi), powers

    def log_parts(self, points: Floats, groups: Ints) -> Floats:
        """The log of each group's part (point, group) of the density. Each term has a group."""
        out = np.full((groups.max() + 1, len(points)), -math.inf)
        _log_sums(as_blocks(points, self.means.shape[1]), *self._terms, self.joint, groups, out)
        return out.T

    def rvs(self, size: int, rng: np.random.Generator) -> Floats:
        """Points (row, column) drawn from the law."""
        terms = rng.choice(len(self.weights), size, p=self.weights / self.weights.sum())
        _, blocks, width = self.means.shape
        dfs = self.dfs[terms, None]
        spread = np.sqrt(rng.chisquare(dfs, (size, blocks)) / dfs)
        spread = np.where(self.joint[terms, None], spread[:, :1], spread)
        points = self.means[terms]
        for c in range(width):
            z = rng.standard_normal((size, blocks)) / spread
            points += self.roots[terms, :, :, c] * z[..., None]
        return points.reshape(size, blocks * width)
