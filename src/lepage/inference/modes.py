"""The modes of a problem's likelihood or posterior."""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import numpy as np

from lepage.inference.density import Density
from lepage.inference.optimise import Maximum, maximise
from lepage.inference.priors import constrain
from lepage.inference.problem import Problem, Starts
from lepage.noise.family import SCALE
from lepage.numerics.types import Floats

COLLAPSE = 1e-4  # of the residuals' spread: the least scale that a search tries
COLLAPSED = 30 * COLLAPSE  # a scale this far below that spread is on its way to 0
FEW_ROWS = 10  # for each coefficient: with fewer, heavy tails come from fitting rows exactly
ROUGH = 0.8  # the power of a tail below which each row puts a bump in the likelihood
BUMPY = 0.65  # and below which the bumps are so many that climbs from nearby points are tried
HOPS, HOP_LENGTHS = 18, (0.3, 0.6, 1.0)  # fruitless ones in a row; in rough standard errors
SMOOTH = 20_000  # rows from which the bumps average out
STAGE = 0.8  # the factor by which the shapes shrink between climbs, on the way to a heavy tail
MAX_MODES = 8
APART = 0.1  # standard errors between distinct modes
NEGLIGIBLE = 12.0  # log of the ratio to the best mode below which another is dropped
PROMISING = 25.0  # the same for a start, which has yet to climb


class Search:
    """Climbs from a robust start, and then from the other starts that the predictor suggests.

    A posterior is climbed without the density of the rows that its coefficients can put on the
    noise's peak. That gives about the mode of the noise's marginal posterior, which exists even
    where the likelihood is unbounded for want of rows. ``spiked`` says that a climb of the
    likelihood has run toward such a spike.
    """

    def __init__(self, problem: Problem, starts: Starts, posterior: bool) -> None:
        self.problem, self.starts, self.spiked = problem, starts, False
        self.priors = problem.priors(starts.spread) if posterior else None
        self.density = Density(problem, self.priors, min(starts.count, problem.n))
        self.place = {one.name: k for k, one in enumerate(self.density.each)}
        self.low = self.density.low.copy()
        if SCALE in self.place and self.density.priors[k := self.place[SCALE]][:2] == (0, math.inf):
            self.low[k] = max(self.low[k], math.log(COLLAPSE * starts.spread))

    def climb(self, theta: Floats, held: Collection[str] = ()) -> Maximum:
        """The maximum that lies uphill from θ, with the ``held`` parameters kept still."""
        density, p = self.density, self.starts.count
        point = density.point(theta)
        errors, reach = np.array([(one.error, one.reach) for one in density.each]).T
        basis = np.diag(errors / math.sqrt(self.problem.size))
        basis[:p, :p], reach[:p] = self.starts.root(theta, self.problem.width(theta)), math.inf
        for k, (one, prior) in enumerate(zip(density.each, density.priors, strict=True)):
            if prior[:2] != (-math.inf, math.inf):
                value, stretch, _ = constrain(prior.low, prior.high, point[k])
                stretch /= max(value, 1e-300) if one.logarithmic else 1
                basis[k], reach[k] = basis[k] / stretch, reach[k] / stretch
            elif one.name in self.problem.parameters.own and (prior.precision or prior.df):
                basis[k] *= min(1, prior.scale / np.linalg.norm(basis[k]))  # a tight prior
        still = [name in held for name in self.place]
        low, high = np.where(still, point, self.low), np.where(still, point, density.high)
        top = maximise(density.gradient, point, basis, low, high, reach)
        if self.priors is not None and not held and top.pinned.any():  # it has mass there too
            top = replace(top, root=top.root + basis * top.pinned)
        return top

    def theta(self, top: Maximum) -> Floats:
        return self.density.theta(top.point)

    def _collapsed(self, theta: Floats) -> bool:
        return bool(self.problem.width(theta) < COLLAPSED * self.starts.spread)

    def _check_ties(self, top: Maximum) -> None:
        if self._collapsed(theta := self.theta(top)):
            self.starts.check_ties(theta)

    @property
    def few_rows(self) -> bool:
        return self.problem.n < FEW_ROWS * self.starts.count

    def proper(self, top: Maximum) -> bool:
        """Whether this is a maximum, and not a spike where a few rows are fitted exactly."""
        if not np.isfinite(top.value):
            return False
        if self.priors is not None or not self.few_rows or SCALE not in self.place:
            return True
        theta = self.theta(top)
        rough = self.problem.tail_power(theta) < ROUGH and any(
            shape.tail and shape.name in self.place for shape in self.problem.family.shapes
        )
        self.spiked |= (spike := rough or self._collapsed(theta))
        return not spike

    def first(self) -> Maximum | None:
        """The best proper maximum from the robust start, or else from the smooth one."""
        start = self.starts.first
        top = self.climb(start)
        if not np.isfinite(top.value):
            raise ValueError("the data are impossible under the fixed parameters of the noise")
        if not self.problem.family.heavy:
            return top
        self._check_ties(top)
        if not self.proper(top):
            top = self.climb(start := self.starts.smooth())
        return self._improved(start, top) if self.proper(top) else None

    def _improved(self, start: Floats, top: Maximum) -> Maximum:
        """Try again from a climb that may have been trapped, and from the family's restarts."""
        power = self.problem.tail_power(self.theta(top))
        pinned = top.pinned[self.problem.free >= self.problem.scale_index].any()
        if not top.converged or ((pinned or power < ROUGH) and self.problem.n < SMOOTH):
            top = self._better(top, self._settled(start, power))
        theta, k = self.theta(top), self.problem.scale_index
        for shapes in self.problem.family.restarts(*self.problem.shapes(theta)):
            other = self.problem.with_noise(theta, theta[k], shapes)
            if not np.array_equal(other, theta) and not self._stuck(top, other):
                top = self._better(top, other)
        return top

    def _stuck(self, top: Maximum, theta: Floats) -> bool:
        """Whether θ is as good as the top and no better: its slopes only push out of the box."""
        value, slope = self.density.gradient(point := self.density.point(theta))
        inward = ((point <= self.low) & (slope > 0)) | ((point >= self.density.high) & (slope < 0))
        return abs(value - top.value) < 1e-6 and not (inward & top.pinned).any()

    def _better(self, top: Maximum, theta: Floats) -> Maximum:
        other = self.climb(theta)
        gained = other.value > top.value + (1e-6 if top.converged else -1e-6)
        return other if gained and self.proper(other) else top

    def _settled(self, theta: Floats, power: float) -> Floats:
        """Let the centres settle before the shapes move, and lower the tails' power in stages.

        A shape that runs to a boundary, or to a sharp peak, too early can trap the search.
        """
        problem, k, shapes = self.problem, self.problem.scale_index, self.problem.family.shapes
        theta = self.theta(self.climb(theta, [shape.name for shape in shapes]))
        tails = [shape.name for shape in shapes if shape.tail and shape.name in self.place]
        while tails and STAGE * problem.tail_power(theta) > max(power, 0.0) and power < 2:
            # A skew also leaves any boundary, so that every row stays possible.
            lower = problem.with_noise(theta, theta[k], STAGE * problem.shapes(theta))
            if not problem.tail_power(lower) < problem.tail_power(theta):
                break
            theta = self.theta(self.climb(lower, tails))
        return theta

    def modes(self) -> tuple[list[Maximum], Floats]:
        """The modes that matter, best first, and the directions of the best one's long tails."""
        first = self.first()
        if first is None or not self.problem.family.heavy:
            return [first] if first else [], np.empty((0, len(self.place)))
        return self.explore(first)

    def explore(self, first: Maximum, held: Collection[str] = ()) -> tuple[list[Maximum], Floats]:
        """As ``modes``, given the first. The ``held`` parameters keep the values that it has."""
        modes, theta = [first], self.theta(first)
        still = np.isin(self.problem.names, list(held))
        for start in self.starts.rivals(theta):
            top = self.climb(start := np.where(still, theta, start), held)
            if top.value > modes[0].value - PROMISING and self.proper(top) and _is_new(top, modes):
                self._add(top if held else self._improved(start, top), modes)
        explored: list[Maximum] = []
        while modes[0] not in explored and len(explored) < MAX_MODES:
            explored.append(best := modes[0])
            starts, directions = self.starts.pivots(self.theta(best))
            values = np.array([self.density.gradient(self.density.point(s))[0] for s in starts])
            for i in np.argsort(-values, kind="stable")[:MAX_MODES]:
                if values[i] > best.value - PROMISING:
                    self._add(self.climb(starts[i], held), modes)
        if self.priors is None and self.problem.n < SMOOTH:
            self._hop(modes, held)
        jumps = np.zeros((len(directions), len(self.place)))
        jumps[:, : directions.shape[1]] = directions
        sizes = np.array([[mode.value, mode.value] for mode in modes])
        if self.priors is not None:  # a low but broad mode can hold most of the mass
            sizes[:, 1] = [mode.log_mass for mode in modes]
        kept = (sizes > sizes.max(axis=0) - NEGLIGIBLE).any(axis=1)
        for mode in (modes := list(compress(modes, kept))[:MAX_MODES]):
            self._check_ties(mode)
        return modes, jumps

    def _hop(self, modes: list[Maximum], held: Collection[str]) -> None:
        """Climb from points round the best mode, if the tails are heavy enough for many bumps."""
        rng, failures, p = np.random.default_rng(1), 0, self.starts.count
        for hop in range(4 * HOPS):
            best, theta = modes[0], self.theta(modes[0])
            if failures == HOPS or self.problem.tail_power(theta) >= BUMPY:
                return
            root = self.starts.root(theta, self.problem.width(theta))
            theta[self.problem.free[:p]] += HOP_LENGTHS[hop % 3] * root @ rng.standard_normal(p)
            self._add(self.climb(theta, held), modes)
            failures = 0 if modes[0].value > best.value + APART else failures + 1

    def _add(self, top: Maximum, modes: list[Maximum]) -> None:
        """Keep a mode that is new, with the best first. One far above the rest need not be neat."""
        sound = top.converged or top.value > modes[0].value + 1
        if sound and self.proper(top) and _is_new(top, modes):
            modes.append(top)
            modes.sort(key=lambda mode: -mode.value)


def _is_new(top: Maximum, modes: list[Maximum]) -> bool:
    """Whether it lies apart from each mode."""
    return all(
        abs(top.value - mode.value) > APART
        or np.sum(np.linalg.lstsq(mode.root, top.point - mode.point, 1e-15)[0] ** 2) > APART**2
        for mode in modes
    )
