"""A first guess of the effects, by Tukey's median polish."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lepage.inference.problem import Problem
from lepage.models.regression.checks import ROUNDING
from lepage.models.regression.linear import Linear, combine, thinned
from lepage.models.regression.starts import nearness_of, robust_line, spread_of
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Bools, Floats, Ints

ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Coded:
    """The rows of a term or a factor. No group is empty. See ``batches.Batch``."""

    name: str
    codes: Ints
    columns: Floats
    count: int
    width: int  # its entries of the whole θ
    places: Ints
    df: float
    sd: float = 0.0
    floating: bool = False  # whether the last level is a baseline that the intercept must take

    @property
    def fixed(self) -> bool:
        return self.sd > 0

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.codes)

    @cached_property
    def order(self) -> Ints:
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def pairs(self) -> Bools:
        """Which rows, in that ``order``, share a group with the next."""
        return np.diff(self.codes[self.order]) == 0

    @property
    def matrix(self) -> Any:
        """The first effect's sparse columns (row, group)."""
        return sparse.csr_array((self.columns[0], (np.arange(len(self.codes)), self.codes)))

    def take(self, rows: Ints) -> "Coded":
        return replace(self, codes=self.codes[rows], columns=self.columns.take(rows, axis=1))

    def sums(self, values: Floats) -> Floats:
        """Of values times columns, by (effect, group)."""
        return np.array([np.bincount(self.codes, values * column) for column in self.columns])

    def medians(self, values: Floats) -> Floats:
        """Of two middle values the one nearer to 0, since the other may be an outlier."""
        ordered, firsts = values[np.lexsort((values, self.codes))], self.sizes.cumsum() - self.sizes
        low, high = ordered[firsts + (self.sizes - 1) // 2], ordered[firsts + self.sizes // 2]
        return np.where(np.abs(low) < np.abs(high), low, high)


class Polish(NamedTuple):
    """The free coefficients, each term's effects, and the size of what they leave."""

    line: Floats
    effects: list[Floats]
    residuals: Floats
    spread: float


def polish(problem: Problem, coded: list[Coded]) -> Polish:
    """A robust line and the groups' medians, in turn. Slopes' effects stay 0."""
    linear, floor = Linear.of(problem), ROUNDING * (1 + abs(problem.y_centre) / problem.y_unit)
    line, residuals = np.zeros(len(linear.columns)), linear.y.copy()
    effects = [np.zeros((len(term.columns), term.count)) for term in coded]
    columns = thinned(linear.columns)
    for _ in range(ROUNDS):
        step = robust_line(0 * line, floor, thinned(residuals), columns, nearness_of(columns))[0]
        line, residuals = line + step, residuals - combine(step, linear.columns)
        for term, own in sorted(zip(coded, effects, strict=True), key=lambda pair: pair[0].count):
            for column, effect in zip(term.columns, own, strict=True):
                if term.fixed or (column == 1).all():
                    checkpoint()
                    effect += (medians := term.medians(residuals * column))
                    residuals -= column * medians[term.codes]
    # A median is one of its rows. Differences within the finest groups owe nothing to that.
    finest = max(coded, key=lambda term: term.count if term.count < problem.n else 0)
    gaps = np.diff(residuals[finest.order])[finest.pairs]
    spread = spread_of(gaps, 0) / math.sqrt(2) if len(gaps) else 1.0
    return Polish(line, effects, residuals, spread)
