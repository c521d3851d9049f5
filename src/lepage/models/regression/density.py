"""A problem's likelihood or posterior, as the optimiser and the samplers see it."""

import math
from typing import Any

import numpy as np

from lepage.inference.priors import Prior, constrained, tabulate, unconstrain
from lepage.inference.target import evaluate_points
from lepage.models.regression.likelihood import Data, log_density, peak_offset
from lepage.models.regression.noise import DF, SCALE, STABLE
from lepage.models.regression.problem import Problem
from lepage.numerics.compile import call_with
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats
from lepage.stable.tiles import POOL, STARTS, supply_tiles

SLAB = 1 << 16  # numbers in a slab of rows: it stays in the cache for a whole batch of points
SHARE = 1 << 17  # rows that are worth a thread's start
_NOTHING = np.empty(0)


class Density:
    """The posterior under these priors, on all of ℝᵈ; without priors, the likelihood.

    The likelihood's coordinates are θ itself, but for the logs of the scale and of the degrees
    of freedom, within the box from ``low`` to ``high``.
    """

    kernel = staticmethod(log_density)
    supply = staticmethod(supply_tiles)

    def __init__(self, problem: Problem, priors: list[Prior] | None = None) -> None:
        design, self.free = problem.design, problem.free
        names = [problem.names[j] for j in self.free]
        self.low, self.high = np.full((2, len(names)), [[-math.inf], [math.inf]])
        if priors is not None:
            self.priors = [priors[j] for j in self.free]
        else:
            self.priors = [Prior(0.0) if name in (SCALE, DF) else Prior() for name in names]
            for k, name in enumerate(names):
                if name in problem.family.shapes:
                    ends = problem.family.shapes[name][:2]
                    self.low[k], self.high[k] = np.log(ends) if name == DF else ends
        free_intercept = design.has_intercept and self.free[0] == 0
        self.data = Data(
            design.y,
            design.columns,
            design.scale_columns,
            _NOTHING if design.weights is None else design.weights,
            problem.family.code,
            problem.theta,
            self.free,
            tabulate(self.priors),
            priors is not None,
            bool(
                free_intercept
                and problem.family.code == STABLE
                and self.priors[0][:2] == Prior()[:2]
            ),
            0,
            len(design.y),
            _NOTHING,
            STARTS,
            POOL,
        )
        width = 1 + problem.scale_index
        self.cost = 2e-6 + len(design.y) * (4e-9 + 1e-10 * width)
        self._slab = max(SLAB // width, 2048)

    def _parts(self, size: int) -> list[Data]:
        if self.data.last <= size:
            return [self.data]
        return [
            self.data._replace(first=r.start, last=r.stop) for r in blocks(self.data.last, size)
        ]

    def gradient(self, point: Floats) -> tuple[float, Floats]:
        """The log-density and its gradient."""

        def part(data: Data) -> tuple[float, Floats]:
            gradient = np.zeros(len(point))
            return evaluate(data, point, gradient), gradient

        values, gradients = zip(*thread_map(part, self._parts(SHARE)), strict=True)
        return sum(values), sum(gradients[1:], gradients[0])

    def values(self, points: Floats) -> Floats:
        """The log-density at each row of ``points``."""
        total, values = np.zeros((2, len(points)))
        for data in self._parts(self._slab):
            checkpoint()
            values[:] = math.nan
            evaluate(data._replace(last=data.first), points[0], _NOTHING)  # compiles the callback
            while call_with(evaluate_points, log_density, data, points, values):
                supply_tiles()
            total += values
        return total

    def theta(self, points: Floats) -> Floats:
        """θ from coordinates, along the last axis."""
        theta = np.tile(self.data.theta, (*points.shape[:-1], 1))
        theta[..., self.free] = constrained(self.data.priors, points)
        if self.data.sheared:
            theta[..., 0] += _shear(theta)
        return theta

    def point(self, theta: Floats) -> Floats:
        """The coordinates of θ, which is first moved inside the priors' ranges."""
        pairs = zip(self.free, self.priors, strict=True)
        point = np.array([unconstrain(prior.low, prior.high, theta[j]) for j, prior in pairs])
        if self.data.sheared:
            point[0] -= _shear(theta)
        return point

    def pointwise(self, thetas: Floats, rows: slice) -> Floats:
        """These rows' log-densities in standard units, unweighted, for each row of ``thetas``."""
        out, count = np.empty((len(thetas), rows.stop - rows.start)), len(self.data.theta)
        data = self.data._replace(
            weights=_NOTHING,
            free=np.arange(count),
            priors=tabulate([Prior()] * count),
            posterior=False,
            sheared=False,
            first=rows.start,
            last=rows.stop,
        )
        for theta, values in zip(thetas, out, strict=True):
            evaluate(data._replace(pointwise=values), theta, _NOTHING)
        return out


def evaluate(data: Data, point: Floats, gradient: Floats) -> float:
    """The kernel's value, once it has the tile that it needs."""
    while math.isnan(value := log_density(data, point, gradient)):
        supply_tiles()
    return value


def _shear(theta: Any) -> Any:
    return theta[..., -3] * theta[..., -1] * peak_offset(theta[..., -2])[0]
