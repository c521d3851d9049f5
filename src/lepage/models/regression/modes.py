"""The modes of a regression's likelihood or posterior."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from lepage.data.columns import counted
from lepage.inference.optimise import Maximum, maximise
from lepage.inference.priors import constrain
from lepage.models.regression.density import Density
from lepage.models.regression.linear import Linear, least_squares
from lepage.models.regression.noise import ALPHA, BETA, DF, NORMAL, SCALE
from lepage.models.regression.pivots import pivots
from lepage.models.regression.starts import check_exact_rows, rival_starts
from lepage.numerics.types import Floats
from lepage.stable.tiles import MIN_ALPHA

COLLAPSE = 1e-4  # a scale this far below the residuals' spread is on its way to 0
FEW_ROWS = 10  # for each coefficient: with fewer, a small α comes from fitting rows exactly
ROUGH = 0.8  # α below which each row puts a bump in the likelihood
SMOOTH = 20_000  # rows from which the bumps average out
COOLING = 0.8
MAX_MODES = 8
APART = 0.1  # standard errors between distinct modes
NEGLIGIBLE = 12.0  # log of the ratio to the best mode below which another is dropped
PROMISING = 25.0  # the same for a start, which has yet to climb
# A shape's standard error from one row, roughly, and the longest step that it takes.
_STEPS = {SCALE: (1.0, 1.0), ALPHA: (1.5, 0.25), BETA: (2.5, 0.5), DF: (3.0, 1.0)}
_LIGHT = {ALPHA: 1.95, DF: 30.0}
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

    def _sunk(self, top: Maximum) -> bool:
        k = self.problem.scale_index
        return bool(self.density.theta(top.point)[k] < 30 * COLLAPSE * self.start[k])

    def proper(self, top: Maximum) -> bool:
        """Whether this is a maximum, and not the spike where a few rows are fitted exactly."""
        few = len(self.linear.y) < FEW_ROWS * len(self.linear.columns)
        if self.density.data.posterior or not few or SCALE not in self.place:
            return bool(np.isfinite(top.value))
        tail = self.density.theta(top.point)[self.problem.scale_index + 1]
        return bool(np.isfinite(top.value) and tail > MIN_ALPHA and not self._sunk(top))

    def first(self) -> Maximum:
        """The best proper maximum from the robust start, or else from least squares."""
        if self.problem.family.code == NORMAL:
            return self.climb(self.start)
        start = self._feasible()
        top = self.climb(start)
        if not np.isfinite(top.value):
            raise ValueError("the data are impossible under the fixed parameters of the noise")
        if self._sunk(top):
            check_exact_rows(self.linear, self.density.theta(top.point))
        if not self.proper(top):
            theta = least_squares(self.linear, self.start)
            for name in self.place.keys() & _LIGHT:
                theta[self.problem.names.index(name)] = _LIGHT[name]
            top = self.climb(theta)
        if not self.proper(top):
            raise ValueError(
                f"the likelihood has no interior maximum: with {len(self.linear.y)} rows for "
                f"{counted(len(self.linear.columns), 'coefficient')} it is unbounded as the scale "
                "goes to 0. Use method='bayes', which needs none"
            )
        tail = self.density.theta(top.point)[self.problem.scale_index + 1]
        if not top.converged or (
            (top.pinned.any() or tail < ROUGH) and len(self.linear.y) < SMOOTH
        ):
            top = self._better(top, self._settled(start, tail))
        return self._off_the_normal(top)

    def _better(self, top: Maximum, theta: Floats) -> Maximum:
        other = self.climb(theta)
        return other if other.value > top.value + 1e-6 and self.proper(other) else top

    def _settled(self, theta: Floats, tail: float) -> Floats:
        """Let the line settle before the shapes move, and lower α towards ``tail`` in stages.

        A shape that runs to a boundary, or to a sharp peak, too early can trap the search.
        """
        theta = self.density.theta(self.climb(theta, held=list(self.problem.family.shapes)).point)
        while ALPHA in self.place and COOLING * theta[-2] > tail:
            theta[-2:] *= COOLING  # β leaves any boundary, so that every row stays possible
            theta[-1] = self.problem.fixed.get(BETA, theta[-1])
            theta = self.density.theta(self.climb(theta, held=[ALPHA]).point)
        return theta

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
                    top = self._better(top, theta)
        return top

    def modes(self) -> tuple[list[Maximum], Floats]:
        """The modes that matter, best first, and the directions of the best one's long tails."""
        modes = [self.first()]
        theta, shapes = (
            self.density.theta(modes[0].point),
            slice(self.problem.scale_index + 1, None),
        )
        theta[shapes] = self.start[shapes]  # this mode's may leave no room for an outlier
        for start in rival_starts(self.linear, theta):
            self._explore(start, modes)
        explored: list[Maximum] = []
        while modes[0] not in explored and len(explored) < MAX_MODES:
            explored.append(best := modes[0])
            starts, directions = pivots(self.linear, self.density.theta(best.point))
            points = [self.density.point(theta) for theta in starts]
            values = np.array([self.objective(point)[0] for point in points])
            for i in np.argsort(-values, kind="stable")[:MAX_MODES]:
                if values[i] > best.value - PROMISING and _is_new(points[i], modes):
                    self._explore(starts[i], modes)
        jumps = np.zeros((len(directions), len(self.place)))
        jumps[:, : directions.shape[1]] = directions
        sizes = np.array([[mode.value, mode.value] for mode in modes])
        if self.density.data.posterior:  # a low but broad mode can hold most of the mass
            sizes[:, 1] = [mode.log_mass for mode in modes]
        kept = (sizes > sizes.max(axis=0) - NEGLIGIBLE).any(axis=1)
        return list(compress(modes, kept))[:MAX_MODES], jumps

    def _explore(self, start: Floats, modes: list[Maximum]) -> None:
        """Add the mode that lies uphill, if it is new, and keep the best first."""
        top = self.climb(start)
        if top.converged and self.proper(top) and _is_new(top.point, modes):
            modes.append(top)
            modes.sort(key=lambda mode: -mode.value)


def _is_new(point: Floats, modes: list[Maximum]) -> bool:
    """Whether the point lies apart from each mode."""
    return all(
        np.sum(np.linalg.lstsq(mode.root, point - mode.point, 1e-15)[0] ** 2) > APART**2
        for mode in modes
    )
