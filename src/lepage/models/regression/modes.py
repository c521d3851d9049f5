"""The modes of a regression's likelihood or posterior."""

import math
from collections.abc import Sequence

import numpy as np

from lepage.inference.optimise import Maximum, maximise
from lepage.inference.priors import constrain
from lepage.models.regression.density import Density
from lepage.models.regression.noise import ALPHA, BETA, DF, NORMAL, SCALE
from lepage.models.regression.starts import Linear, least_squares, pivots, tie_error
from lepage.numerics.types import Bools, Floats
from lepage.stable.tiles import MIN_ALPHA

COLLAPSE = 1e-4  # a scale this far below the residuals' spread is on its way to 0
FEW_ROWS = 10  # for each coefficient: with fewer, a small α comes from fitting rows exactly
MAX_MODES = 8
NEGLIGIBLE = 12.0  # log of the ratio to the best mode below which another is dropped
PROMISING = 25.0  # the same for a start, which has yet to climb
# A shape's standard error from one row, roughly, and the longest step that it takes.
_STEPS = {SCALE: (1.0, 1.0), ALPHA: (1.5, 0.25), BETA: (2.5, 0.5), DF: (3.0, 1.0)}
# The log of 1/(the height of the peak), by the parameters that it depends on.
_LOG_WIDTHS = {SCALE: math.log, ALPHA: lambda alpha: -math.lgamma(1 + 1 / alpha)}


class Search:
    """Climbs a density from a robust start, and then from the starts that pivotal rows suggest.

    A posterior is climbed without the density of the p rows that its p coefficients can put on the
    noise's peak. That gives about the mode of the noise's marginal posterior, which exists even
    where the likelihood is unbounded for want of rows.
    """

    def __init__(self, linear: Linear, density: Density, start: Floats) -> None:
        self.linear, self.density, self.start = linear, density, start
        problem = self.problem = linear.problem
        self.place = {problem.names[j]: k for k, j in enumerate(density.free)}
        self.low = density.low.copy()
        if SCALE in self.place and density.priors[k := self.place[SCALE]][:2] == (0, math.inf):
            self.low[k] = math.log(COLLAPSE * start[problem.scale_index])

    def objective(self, point: Floats) -> tuple[float, Floats]:
        value, gradient = self.density.gradient(point)
        for name, log_width in _LOG_WIDTHS.items() if self.density.data.posterior else ():
            if (k := self.place.get(name)) is not None:
                prior = self.density.priors[k]
                x, stretch, _ = constrain(prior.low, prior.high, point[k])
                p, x = len(self.linear.columns), max(x, 1e-300)
                value += p * log_width(x)
                gradient[k] += (
                    p * (log_width(1.0001 * x) - log_width(0.9999 * x)) * stretch / (2e-4 * x)
                )
        return value, gradient

    def climb(self, theta: Floats, held: Sequence[str] = ()) -> Maximum:
        """The maximum that lies uphill from θ, with the ``held`` parameters kept still."""
        density, p = self.density, len(self.linear.columns)
        point = density.point(theta)
        errors, reach = np.array([_STEPS.get(name, (1.0, 2.0)) for name in self.place]).T
        basis = np.diag(errors / math.sqrt(self.problem.design.size))
        basis[:p, :p], reach[:p] = self.linear.root(theta), math.inf
        for k, (name, prior) in enumerate(zip(self.place, density.priors, strict=True)):
            stretch = constrain(prior.low, prior.high, point[k])[1]
            if name not in (SCALE, DF):
                basis[k], reach[k] = basis[k] / stretch, reach[k] / min(stretch, 1)
        if density.data.posterior:  # a tight prior is narrower than the likelihood
            for k, (name, prior) in enumerate(zip(self.place, density.priors, strict=True)):
                if name in self.problem.priors and prior[:2] == (-math.inf, math.inf):
                    basis[k] *= min(1, prior.scale / np.linalg.norm(basis[k]))
        still = [name in held for name in self.place]
        low, high = np.where(still, point, self.low), np.where(still, point, density.high)
        return maximise(self.objective, point, basis, low, high, reach)

    def fault(self, top: Maximum) -> ValueError | None:
        """Why this is no proper maximum, if it is none."""
        problem, theta = self.problem, self.density.theta(top.point)
        n, p = len(self.linear.y), len(self.linear.columns)
        if not np.isfinite(top.value):
            return ValueError("the data are impossible under the fixed parameters of the noise")
        if SCALE not in self.place or problem.family.code == NORMAL:
            return None
        scale, tail = theta[problem.scale_index : problem.scale_index + 2]
        sunk = scale < 30 * COLLAPSE * self.start[problem.scale_index]
        if sunk:
            tied = np.abs(self.linear.residuals(theta)) < scale / 10
            if tied.sum() > p and _exact(self.linear, tied):
                return tie_error(self.linear, tied)
        if not self.density.data.posterior and (sunk or tail <= MIN_ALPHA) and n < FEW_ROWS * p:
            return ValueError(
                f"the likelihood has no interior maximum: with {n} rows for {p} coefficients it is "
                "unbounded as the scale goes to 0. Use method='bayes', which needs none"
            )
        return None

    def first(self) -> Maximum:
        """The first proper maximum, from the robust start or else from least squares."""
        normal = self.problem.family.code == NORMAL
        top = self.climb(least_squares(self.linear, self.start) if normal else self._feasible())
        if top.pinned.any() and not normal and self.fault(top) is None:
            # A shape that runs to a boundary before the line has settled can trap the search.
            settled = self.climb(self._feasible(), held=list(self.problem.family.shapes))
            other = self.climb(self.density.theta(settled.point))
            top = other if other.value > top.value + 1e-6 and not self.fault(other) else top
        if (error := self.fault(top)) is not None:
            if "ties" in str(error):
                raise error
            theta = least_squares(self.linear, self.start)
            for name, light in ((ALPHA, 1.95), (DF, 30.0)):
                if name in self.place:
                    theta[self.problem.names.index(name)] = light
            if self.fault(top := self.climb(theta)) is not None:
                raise error
        return self._off_the_normal(top)

    def _feasible(self) -> Floats:
        """The start, moved so that a fixed light or empty tail does not rule any row out."""
        problem, theta = self.problem, self.start.copy()
        beta, alpha = problem.fixed.get(BETA, 0), problem.fixed.get(ALPHA)
        if abs(beta) == 1 and 0 in self.linear.free and problem.design.has_intercept:
            scale, alpha = theta[-3], theta[-2]
            edge = math.tan(math.pi / 2 * min(alpha, 0.7)) * 0.9
            least = np.min(beta * self.linear.residuals(theta))
            theta[0] += beta * min(least + edge * scale, 0)
        elif (abs(beta) == 1 or alpha == 2) and SCALE in self.place:
            largest = np.abs(self.linear.residuals(theta)).max()
            theta[-3] = max(theta[-3], largest / (4 if theta[-2] > 1 else 0.5))
        return theta

    def _off_the_normal(self, top: Maximum) -> Maximum:
        """At α = 2, β has no gradient, yet it decides whether a smaller α is better."""
        if ALPHA in self.place and BETA in self.place and top.pinned[self.place[ALPHA]]:
            theta = self.density.theta(top.point)
            for beta in (-1.0, 1.0) if theta[-2] == 2 else ():
                theta[-1] = beta
                if self.objective(self.density.point(theta))[1][self.place[ALPHA]] < 0:
                    top = max(top, self.climb(theta), key=lambda found: found.value)
        return top

    def modes(self) -> tuple[list[Maximum], Floats]:
        """The modes that matter, best first, and the directions of the best one's long tails."""
        modes = [self.first()]
        explored: list[Maximum] = []
        while modes[0] not in explored and len(explored) < MAX_MODES:
            explored.append(best := modes[0])
            starts, directions = pivots(self.linear, self.density.theta(best.point))
            points = [self.density.point(theta) for theta in starts]
            values = np.array([self.objective(point)[0] for point in points])
            for i in np.argsort(-values, kind="stable")[:MAX_MODES]:
                if values[i] > best.value - PROMISING and _is_new(points[i], modes):
                    top = self.climb(starts[i])
                    if top.converged and not self.fault(top) and _is_new(top.point, modes):
                        modes.append(top)
            modes.sort(key=lambda mode: -mode.value)
        jumps = np.zeros((len(directions), len(self.place)))
        jumps[:, : directions.shape[1]] = directions
        return [m for m in modes if m.value > modes[0].value - NEGLIGIBLE][:MAX_MODES], jumps


def _is_new(point: Floats, modes: list[Maximum]) -> bool:
    """Whether the point is more than a standard error from each mode."""
    return all(
        np.sum(np.linalg.lstsq(mode.root, point - mode.point, 1e-15)[0] ** 2) > 1 for mode in modes
    )


def _exact(linear: Linear, rows: Bools) -> bool:
    """Whether one line passes through all these rows."""
    columns, y = linear.columns[:, rows].T, linear.y[rows]
    return bool(np.abs(y - columns @ np.linalg.lstsq(columns, y)[0]).max() < 1e-10)
