"""The jumps of a measure whose Lévy density is any function, by quadrature.

In y = log s the jumps have the intensity w = s·ρ(s). It is integrated by Gauss's rule on panels
that are halved until it is a polynomial on each. Below 1e-100 and above 1e100 it is continued as
the power that it is there, and so is a pole at the largest possible jump.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre, polynomial
from numpy.typing import NDArray

from lepage.measures.atomic import call_on_arrays
from lepage.measures.base import Base
from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats

REACH = 230.0  # of y; a density up to s⁻³ is still a float there
FINEST = 2.0**-30  # a panel's width; much closer to a pole, the rounding of s would show
TOLERANCE = 1e-11  # on a panel's last Legendre terms, relative to its mass
NOTHING = 1e-290  # an intensity that rounding to 0 makes rough
EVALUATIONS = 2**20  # of the density in one call
MOST_ROUGH = 2000  # panels in one round; an eighth of it where each size costs a sum over the base

_NODES, _WEIGHTS = legendre.leggauss(12)
_LAST_TERMS = legendre.legvander(_NODES, 11)[:, 10:] * _WEIGHTS[:, None] * 11
_TO_POWERS = np.linalg.inv(polynomial.polyvander(_NODES, 11))


class Panels(NamedTuple):
    """The edges in y, and w at the nodes of each panel."""

    edges: Floats
    values: Floats

    @property
    def nodes(self) -> Floats:
        return _nodes(self.edges[:-1], self.edges[1:])

    @property
    def weights(self) -> Floats:
        return np.diff(self.edges)[:, None] / 2 * _WEIGHTS


def _nodes(low: Floats, high: Floats) -> Floats:
    return (low + high)[..., None] / 2 + (high - low)[..., None] / 2 * _NODES


@dataclass(frozen=True)
class GivenIntensity:
    """``density(sizes)`` or ``density(sizes, points)``, with locations from ``base``."""

    density: Callable[..., Any]
    base: Base

    @cached_property
    def homogeneous(self) -> bool:
        """Whether the density can be called with the sizes alone."""
        try:
            inspect.signature(self.density).bind(1.0)
        except TypeError:
            return False
        return True

    @cached_property
    def _rule(self) -> tuple[NDArray[Any], Floats]:
        return (np.zeros(1), np.ones(1)) if self.homogeneous else self.base.rule

    def _local(self, y: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of a flat y, each with w by size and node of the base, times the node's weight."""
        points, weights = self._rule
        for block in blocks(len(y), max(EVALUATIONS // len(points), 1)):
            sizes = np.repeat(np.exp(y[block]), len(points))
            where = [] if self.homogeneous else [np.resize(points, (len(sizes), *points.shape[1:]))]
            with np.errstate(all="ignore"):
                values = call_on_arrays("levy_density", self.density, sizes, *where)
                if values.shape != sizes.shape:
                    raise ValueError(
                        "levy_density must give one value for each of an array's sizes"
                    )
                if (values < 0).any():
                    raise ValueError(
                        f"levy_density is negative at {sizes[np.argmax(values < 0)]:g}"
                    )
                local = (sizes * values).reshape(-1, len(points)) * weights
            yield block, local

    def _unchecked(self, y: Floats) -> Floats:
        parts = (local.sum(axis=1) for _, local in self._local(y.ravel()))
        return np.concatenate([[], *parts]).reshape(y.shape)

    def intensity(self, y: Floats) -> Floats:
        """w over the whole space."""
        values = np.where(y > self._top, 0.0, self._unchecked(y))
        if not np.isfinite(values).all():
            raise self._not_finite(y[~np.isfinite(values)].flat[0])
        return values

    @staticmethod
    def _not_finite(y: float) -> ValueError:
        return ValueError(
            f"levy_density is not a finite number at the size {math.exp(y):g}; "
            "where there are no jumps it must be 0, as in np.where(s < 1, ..., 0)"
        )

    @cached_property
    def _first_edges(self) -> Floats:
        """Finer at the usual sizes, so that a bump of 1% in width is seen, if that is cheap."""
        return np.union1d(
            np.arange(-REACH, REACH + 1, 2), np.arange(-30, 30, 1 / 16 if self.homogeneous else 1)
        )

    @cached_property
    def _top(self) -> float:
        """The log of the largest possible jump. Past a 0 there, a formula may overflow to NaN."""
        y = _nodes(self._first_edges[:-1], self._first_edges[1:]).ravel()
        values = self._unchecked(y)
        positive = np.flatnonzero(values > 0)
        last = positive[-1] if positive.size else -1
        if not np.isfinite(head := values[: last + 2]).all():
            raise self._not_finite(y[np.argmin(np.isfinite(head))])
        if last < 0:
            raise ValueError("levy_density is 0 at every size that was tried, from 1e-100 to 1e100")
        if last == len(y) - 1:
            return math.inf
        low, high = y[last], y[last + 1]
        for _ in range(55):
            middle = (low + high) / 2
            inside = self._unchecked(np.array([middle]))[0] > 0
            low, high = (middle, high) if inside else (low, middle)
        return high

    @cached_property
    def panels(self) -> Panels:
        """Panels on which w is a polynomial, but for the finest ones round a step."""
        edges = self._first_edges
        if self._top < math.inf:
            edges = np.union1d(
                edges[edges < self._top - FINEST], self._top - FINEST * 2.0 ** np.r_[:30]
            )
        low, high, starts, rows = edges[:-1], edges[1:], [], []
        while low.size:
            values, width = self.intensity(_nodes(low, high)), high - low
            # Near a pole, a panel is as wide as it is far from it, and s is rounded.
            allowed = (TOLERANCE + 1e-14 / width) * (values @ _WEIGHTS) + NOTHING
            rough = (np.abs(values @ _LAST_TERMS).sum(axis=1) > allowed) & (width > FINEST)
            rough &= rough.sum() < (MOST_ROUGH if self.homogeneous else MOST_ROUGH / 8)
            starts.append(low[~rough])
            rows.append(values[~rough])
            middle = (low + high)[rough] / 2
            low, high = np.append(low[rough], middle), np.append(middle, high[rough])
        order = np.argsort(low := np.concatenate(starts))
        return Panels(np.append(low[order], edges[-1]), np.concatenate(rows)[order])

    @cached_property
    def _below(self) -> tuple[float, float]:
        """w at the first edge, and the index a with which it goes on as s⁻ᵃ."""
        first, later = self.intensity(np.array([-REACH, 10 - REACH]))
        index = math.log(first / later) / 10 if min(first, later) > NOTHING else -1.0
        if index > 1 - 1e-12:
            raise ValueError(
                "the small jumps have an infinite sum: near 0, levy_density must grow more slowly "
                f"than s^-2, not as s^{-1 - index:.3g}"
            )
        return first, index or 1e-100  # the formulas hold as the index tends to 0

    @cached_property
    def _above(self) -> tuple[float, float]:
        """w at the last edge, and the width that makes it the number of larger jumps."""
        edge, bounded = self.panels.edges[-1], self._top < math.inf
        last, earlier = self.intensity(np.array([edge, edge - (FINEST if bounded else 10)]))
        if min(last, earlier) <= NOTHING:
            return 0.0, 1.0
        fall = 1 + math.log2(earlier / last) if bounded else math.log(earlier / last) / 10
        if fall < 1e-5:  # the rounding of s beside a pole hides a smaller one
            raise ValueError("levy_density must have a finite integral over the large jumps")
        return last, (FINEST if bounded else 1) / fall

    @cached_property
    def tails(self) -> Floats:
        """The expected number of jumps above each edge."""
        masses = (self.panels.values * self.panels.weights).sum(axis=1)
        return np.cumsum(np.append(masses, math.prod(self._above))[::-1])[::-1]

    def _integral(self, low: Floats, high: Floats, order: int) -> Floats:
        """∫ s^order·w dy, within one panel."""
        y = _nodes(low, high)
        return (self.intensity(y) * np.exp(order * y)) @ _WEIGHTS * (high - low) / 2

    def tail(self, y: Floats) -> Floats:
        """The expected number of jumps above each size."""
        edges, (first, index) = self.panels.edges, self._below
        inside = np.clip(y, edges[0], edges[-1])
        after = np.searchsorted(edges, inside)
        count = self.tails[after] + self._integral(inside, edges[after], 0)
        count = count + first * np.expm1(index * np.maximum(inside - y, 0)) / index
        return np.where(
            y < self._top, count * np.exp(np.minimum(inside - y, 0) / self._above[1]), 0
        )

    @np.errstate(divide="ignore", invalid="ignore")
    def log_level(self, arrivals: Floats) -> Floats:
        """The log of the jump of each arrival, by inverting the tail; −∞ if none is left."""
        (edges, values), tails, (first, index) = self.panels, self.tails, self._below
        panel = np.clip(np.searchsorted(-tails, -arrivals) - 1, 0, len(values) - 1)
        half = (edges[panel + 1] - edges[panel]) / 2
        density = _TO_POWERS @ values[panel].T
        mass = polynomial.polyint(density, lbnd=1)  # minus the mass from t to the panel's end
        target = (np.clip(arrivals, tails[-1], tails[0]) - tails[panel + 1]) / half
        low, high, t = np.array([[-1.0], [1.0], [0.0]]) * np.ones(len(arrivals))
        for _ in range(50):  # Newton's steps, or halving where one leaves the bracket
            excess = polynomial.polyval(t, mass, False) + target
            low, high = np.where(excess < 0, t, low), np.where(excess < 0, high, t)
            guess = t - excess / polynomial.polyval(t, density, False)
            before, t = t, np.where((low <= guess) & (guess <= high), guess, (low + high) / 2)
            if np.all((np.abs(t - before) < 1e-9) | (arrivals >= tails[0])):
                break
        smaller = edges[0] - np.log1p(np.maximum(index * (arrivals - tails[0]) / first, -1)) / index
        larger = edges[-1] + self._above[1] * np.log(tails[-1] / arrivals)
        y = np.where(
            arrivals < tails[-1], np.minimum(larger, self._top), edges[panel] + half * (1 + t)
        )
        return np.where(arrivals > tails[0], smaller, y)

    def _sizes_below(self, level: float, order: int) -> tuple[Floats, Floats]:
        """Nodes and weights in y for ∫ s^order·w dy up to a level within the panels."""
        edges = np.append(self.panels.edges[self.panels.edges < level], level)
        part = Panels(edges, np.empty(0))
        return np.append(-REACH, part.nodes), np.append(1 / (order - self._below[1]), part.weights)

    @np.errstate(divide="ignore")
    def omitted(self, cutoff: float, order: int) -> Floats:
        """The log of a cumulant of the jumps after the cutoff, at each node of the base."""
        level = float(self.log_level(np.array([cutoff]))[0])
        y, weights = self._sizes_below(np.clip(level, -REACH, self.panels.edges[-1]), order)
        weights = weights * np.exp(order * y)
        total = sum(weights[block] @ local for block, local in self._local(y))
        return np.log(total) + (order - self._below[1]) * min(level + REACH, 0)

    def exponent(self, heights: Floats, weights: Floats) -> float:
        """∫∫ (1 − exp(−s·f(x))) ρ ds base(dx), from f and the weights at the nodes of the base."""
        y, widths = self._sizes_below(edge := self.panels.edges[-1], 1)
        y, widths = np.append(y, edge), np.append(widths, self._above[1])
        total = 0.0
        if self.homogeneous:
            masses = widths * self.intensity(y)
            heights, where = np.unique(heights, return_inverse=True)
            for height, weight in zip(heights, np.bincount(where, weights), strict=True):
                total -= weight * (np.expm1(-height * np.exp(y)) @ masses)
            return total
        for block, local in self._local(y):
            total -= widths[block] @ (np.expm1(-np.outer(np.exp(y[block]), heights)) * local).sum(1)
        return total

    def draw_points(self, y: Floats, rng: np.random.Generator) -> NDArray[Any]:
        """A location for each jump. Where its law depends on the size, by the base's nodes."""
        if self.homogeneous:
            return self.base.draw(len(y), rng)
        picks = np.empty(len(y), np.int64)
        for block, local in self._local(np.clip(y, -REACH, self.panels.edges[-1])):
            sums = np.cumsum(local, axis=1)
            picks[block] = (sums < rng.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1)
        points, weights = self._rule
        if self.base.quantile is None:
            return points[picks]
        return self.base.quantile(np.cumsum(weights)[picks] - weights[picks] * rng.random(len(y)))
