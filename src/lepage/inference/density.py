"""A problem's likelihood or posterior, as the optimiser and the samplers see it."""

import math
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from lepage.inference.intervals import compiled_noise
from lepage.inference.likelihood import Data, log_density
from lepage.inference.optimise import Maximum
from lepage.inference.priors import Prior, constrain, constrained, tabulate, unconstrain
from lepage.inference.problem import Problem
from lepage.inference.rows import NOTHING
from lepage.inference.target import evaluate_points
from lepage.noise.family import LOG_WIDTH, PEAK, SCALE
from lepage.numerics.pointers import address_of
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats

SLAB = 1 << 16  # numbers in a slab of rows: it stays in the cache for a whole batch of points
SAMPLING_ERROR = 1e-7  # in a rare row's log-density: no number of draws could show it
SHARE = 1 << 17  # rows that are worth a thread's start


class Density:
    """The posterior under these priors, on all of ℝᵈ; without priors, the likelihood.

    The likelihood's coordinates are θ itself, or its logarithm where that is nearer to normal,
    within the box from ``low`` to ``high``. ``spared`` is as in ``likelihood.Data``.
    """

    def __init__(
        self, problem: Problem, priors: list[Prior] | None = None, spared: float = 0.0
    ) -> None:
        self.problem, self.free, self.supply = problem, problem.free, problem.family.supply
        self.each = [problem.parameters.each[j] for j in self.free]
        self.low, self.high = np.full((2, len(self.free)), [[-math.inf], [math.inf]])
        if priors is not None:
            self.priors = [priors[j] for j in self.free]
        else:
            self.priors = [Prior(0.0) if one.logarithmic else Prior() for one in self.each]
            for k, one in enumerate(self.each):
                ends = (problem.least_scale, math.inf) if one.name == SCALE else one.prior[:2]
                with np.errstate(divide="ignore"):
                    self.low[k], self.high[k] = np.log(ends) if one.logarithmic else ends
        (predictor, observed), given = problem.merged, problem.parameters
        free_intercept = predictor.has_intercept and self.free[0] == 0
        noise = compiled_noise(problem.family, not problem.exact)
        self.data = Data(
            predictor.compiled(len(observed.y)),
            noise._replace(tolerance=0.0 if priors is None else SAMPLING_ERROR),
            observed,
            given.theta,
            self.free,
            tabulate(self.priors),
            given.joint,
            priors is not None,
            bool(free_intercept and self.priors[0][:2] == Prior()[:2]),
            SCALE not in given.fixed and SCALE not in given.own,
            float(spared),
            0,
            len(observed.y),
            NOTHING,
        )
        inexact = 0 if problem.exact else 1e-5 + 2e-8 * np.count_nonzero(observed.widths)
        self.cost = 2e-6 + len(observed.y) * (4e-9 + predictor.cost) + inexact
        self._slab = max(SLAB // len(problem.names), 2048 if problem.exact else 8192)

    @cached_property
    def address(self) -> int:
        return address_of(log_density, self.data, NOTHING, NOTHING)

    def _parts(self, size: int) -> list[Data]:
        if self.data.last <= size or self.problem.predictor.serial:
            return [self.data]
        return [
            self.data._replace(first=r.start, last=r.stop) for r in blocks(self.data.last, size)
        ]

    def _evaluate(self, data: Data, point: Floats, gradient: Floats) -> float:
        while math.isnan(value := log_density(data, point, gradient)):
            checkpoint()
            self.supply()
        return value

    def gradient(self, point: Floats) -> tuple[float, Floats]:
        """The log-density and its gradient."""

        def part(data: Data) -> tuple[float, Floats]:
            gradient = np.zeros(len(point))
            return self._evaluate(data, point, gradient), gradient

        if len(parts := self._parts(SHARE)) == 1:
            return part(self.data)
        values, gradients = zip(*thread_map(part, parts), strict=True)
        return sum(values), sum(gradients[1:], gradients[0])

    def values(self, points: Floats) -> Floats:
        """The log-density at each row of ``points``."""
        points = np.ascontiguousarray(points, float)  # a call by address checks no types
        total, values = np.zeros((2, len(points)))
        in_bulk = self.problem.predictor.in_bulk(self.data.observed)
        for data in [self.data._replace(last=0)] if in_bulk else self._parts(self._slab):
            checkpoint()
            values[:] = math.nan
            while evaluate_points(self.address, data, points, values):
                self.supply()
            total += values
        if in_bulk:
            thetas = self.theta(points[possible := np.isfinite(total)])
            total[possible] += in_bulk(self.problem.family, self.data.noise, thetas)
        return total

    def framed(self, theta: Floats) -> Floats:
        """θ with the noise's peak and width in place of the intercept and the scale."""
        theta, k, frame = theta.copy(), self.problem.scale_index, self.problem.frame(theta)
        theta[..., 0] += self.data.peaked * theta[..., k] * frame[PEAK]
        theta[..., k] *= np.exp(self.data.widened * frame[LOG_WIDTH])
        return theta

    def unframed(self, theta: Floats) -> Floats:
        """The inverse of ``framed``, in place."""
        k, frame = self.problem.scale_index, self.problem.frame(theta)
        theta[..., k] /= np.exp(self.data.widened * frame[LOG_WIDTH])
        theta[..., 0] -= self.data.peaked * theta[..., k] * frame[PEAK]
        return theta

    def theta(self, points: Floats) -> Floats:
        """θ from coordinates, along the last axis."""
        theta = np.empty((*points.shape[:-1], len(self.data.theta)))
        theta[:] = self.data.theta
        theta[..., self.free] = constrained(self.data.priors, points)
        if len(anchor := self.data.anchor):
            places, width = self.free[: len(anchor)], theta[..., self.problem.scale_index, None]
            theta[..., places] = anchor + width * theta[..., places]
        for j, shape in enumerate(self.problem.family.shapes, self.problem.scale_index + 1):
            if shape.logarithmic:  # the exponential of an end's logarithm may lie past that end
                theta[..., j] = np.clip(theta[..., j], shape.low, shape.high)
        return self.unframed(theta)

    def straightened(self, mode: Maximum, count: int) -> tuple["Density", Maximum, float]:
        """This posterior with its first coordinates in the noise's widths, its mode, that width.

        The narrower the noise, the better the coefficients are known, which in a small sample
        makes a funnel. Measured from its tip and in widths, they are nearly independent of it.
        """
        k = list(self.free).index(self.problem.scale_index)
        width, stretch, _ = constrain(self.priors[k].low, self.priors[k].high, mode.point[k])
        by_width = mode.root[k] * stretch
        slopes = mode.root[:count] @ by_width / (by_width @ by_width)
        point, root, other = mode.point.copy(), mode.root.copy(), copy(self)
        point[:count], root[:count] = slopes, (root[:count] - np.outer(slopes, by_width)) / width
        other.data = self.data._replace(anchor=mode.point[:count] - slopes * width)
        return other, replace(mode, point=point, root=root), width

    def point(self, theta: Floats) -> Floats:
        """The coordinates of θ, moved inside the priors' ranges; not once ``straightened``."""
        pairs = zip(self.framed(theta)[self.free].tolist(), self.priors, strict=True)
        return np.array([unconstrain(prior.low, prior.high, value) for value, prior in pairs])
