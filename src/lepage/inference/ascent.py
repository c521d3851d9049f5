"""Maximise a sum of many terms that has no gradient and is slightly rough, as a filter's is.

Differences over about a standard error step across the roughness. The same differences give each
term's slope, and their outer product is the curvature of Berndt, Hall, Hall and Hausman (1974).
That holds only under a true model, so a climb can be finished with second differences.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from lepage.inference.optimise import Maximum, free_root
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats

USUAL_STEPS, MAX_STEPS = 5, 40
NEAR_TOP = 1e-3  # a gain of 0.05 standard errors; a scale that is best at 0 never gains nothing
MAX_TRIALS = 5  # of one line search
RESCALING = 0.1, 3.0  # how far one rough second difference may correct a curvature
NARROWEST = 1e-4  # standard error, in reaches: only a term that is far from its top shows less
FLOOR = 0.25  # of the last curvature, under one that is measured: roughness can hide a slight one


@dataclass(frozen=True, eq=False)
class Ascent:
    """``terms(point)`` add up to the objective, on the box from ``low`` to ``high``.

    No step moves a coordinate by more than its ``reach``, which is also its standard error where
    the objective is flat. Differences span ``spacing`` standard errors.
    """

    terms: Callable[[Floats], Floats]
    low: Floats
    high: Floats
    reach: Floats
    spacing: float = 1.0

    def climb(
        self, point: Floats, tolerance: float, central: bool, curvature: Floats | None = None
    ) -> tuple[Maximum, Floats]:
        """Climb until a step gains under ``tolerance``. Also gives the last curvature.

        Differences that are not ``central`` cost half as much, and stop further from the top.
        """
        here, converged = self.terms(point), False
        curvature = np.diag(100 / self.reach**2) if curvature is None else curvature
        root, pinned = np.diag(self.reach), np.zeros(len(point), bool)
        with progress("Searching", USUAL_STEPS) as advance:
            for _ in range(MAX_STEPS if np.isfinite(here.sum()) else 0):
                slope, curvature = self._differences(point, here, curvature, central)
                root, pinned = free_root(curvature, slope, point <= self.low, point >= self.high)
                step = root @ (slope @ root)
                before, expected = here.sum(), float(slope @ step) / 2
                point, here = self._search(point, here, step, expected)
                advance(1)
                converged = expected < max(10 * tolerance, NEAR_TOP)
                if here.sum() - before < tolerance:
                    break
        return Maximum(point, here.sum(), root, pinned, converged), curvature

    def finish(self, top: Maximum, curvature: Floats, tolerance: float) -> Maximum:
        """Climb on by Newton's method with second differences, which need no true model."""
        tolerance = max(tolerance, NEAR_TOP)
        for _ in range(MAX_STEPS):
            if (found := self._measure(top, curvature)) is None:
                return top
            slope, curvature, settled = found
            point, value = top.point, top.value
            root, _ = free_root(curvature, slope, point <= self.low, point >= self.high)
            step = root @ (slope @ root)
            if (expected := float(slope @ step) / 2) > tolerance:
                point, terms = self._search(point, np.array([value]), step, expected)
                value = terms.sum()
            root, pinned = free_root(curvature, slope, point <= self.low, point >= self.high)
            gain, converged = value - top.value, settled and expected < 10 * tolerance
            top = Maximum(point, value, root, pinned, converged)
            if settled and gain < tolerance:
                break
        return top

    def _measure(self, top: Maximum, curvature: Floats) -> tuple[Floats, Floats, bool] | None:
        """The slope, the curvature, and whether the differences were wide enough to show it.

        None if a bound is too near.
        """
        free = np.flatnonzero(~top.pinned)
        # Along the axes of the last curvature, the errors of the differences do not build up.
        axes = top.root[:, free] * self.spacing
        room = np.minimum(top.point - self.low, self.high - top.point)[:, None]
        if not len(free) or (room[free, 0] < 0.1 * np.linalg.norm(axes[free], axis=1)).any():
            return None
        limit = np.minimum(room, self.reach[:, None]) / 2
        axes /= np.maximum(np.abs(axes) / (limit + 1e-300), 1).max(axis=0, initial=1)
        pairs = list(combinations(range(len(free)), 2))
        moves = [*axes.T, *(axes[:, i] + axes[:, j] for i, j in pairs)]
        sums = thread_map(lambda m: self.terms(top.point + m).sum(), [*moves, *-np.array(moves)])
        if not np.isfinite(sums).all():
            return None
        ahead, behind = np.reshape(sums, (2, -1))
        drops = 2 * top.value - ahead - behind
        found = np.diag(drops[: len(free)])
        for (i, j), drop in zip(pairs, drops[len(free) :], strict=True):
            found[i, j] = found[j, i] = (drop - drops[i] - drops[j]) / 2
        lengths = np.sqrt(np.einsum("ai,ab,bi->i", axes, curvature, axes))
        values, vectors = np.linalg.eigh(found / lengths / lengths[:, None])
        directions = (axes / lengths @ vectors)[free]  # each a standard error long, as last thought
        short = (2 * np.abs(directions) < limit[free]).all(axis=0)
        # In units of the reach, which bounds a standard error.
        reach = self.reach[free]
        root = directions / np.sqrt(np.maximum(values, FLOOR)) / reach[:, None]
        turn, errors, _ = np.linalg.svd(root)
        half = turn / np.minimum(errors, FLOOR**-0.5) / reach[:, None]
        slope, curvature = np.zeros(len(axes)), np.diag(self.reach**-2)
        slope[free] = np.linalg.solve(axes[free].T, (ahead - behind)[: len(free)] / 2)
        curvature[np.ix_(free, free)] = half @ half.T
        return slope, curvature, not (short & (values < FLOOR)).any()

    def _differences(
        self, point: Floats, here: Floats, curvature: Floats, central: bool
    ) -> tuple[Floats, Floats]:
        """The slope and the curvature."""
        steps = np.minimum(self.spacing / np.sqrt(np.diag(curvature)), self.reach / 2)
        steps = np.where(self.high - point < point - self.low, -steps, steps)  # inward
        ends = np.clip([point + steps, point - steps * central], self.low, self.high)

        def moved(task: tuple[int, int]) -> Floats:
            trial = np.where(np.arange(len(point)) == task[1], ends[task], point)
            return here if (trial == point).all() else self.terms(trial)

        inner, outer = np.split(np.array(thread_map(moved, np.ndindex(ends.shape))), 2)
        with np.errstate(invalid="ignore"):
            slopes = np.nan_to_num(
                (inner - outer) / (ends[0] - ends[1])[:, None], posinf=0, neginf=0
            )
        centred = slopes - slopes.mean(axis=1, keepdims=True)
        centred /= np.maximum(np.linalg.norm(centred, axis=1) * self.reach * NARROWEST, 1)[:, None]
        products = centred @ centred.T
        if central:  # the outer product is the curvature only under a true model
            both = (ends[0] == point + steps) & (ends[1] == point - steps)
            second = (2 * here - inner - outer).sum(axis=1) / steps**2
            ratio = np.where(both & np.isfinite(second), second / (np.diag(products) + 1e-300), 1)
            products *= np.outer(*[np.sqrt(np.clip(ratio, *RESCALING))] * 2)
        curvature = products + np.diag(self.reach**-2)
        # A difference gives the slope at its middle, which need not be the point.
        return slopes.sum(axis=1) + np.diag(curvature) * (ends.mean(axis=0) - point), curvature

    def _search(
        self, point: Floats, here: Floats, step: Floats, expected: float
    ) -> tuple[Floats, Floats]:
        """Shorten the step until it gains, or lengthen it while it gains more than expected."""
        longest = 1 / max(np.max(np.abs(step) / self.reach), 1e-9)
        length, best = min(1.0, longest), (point, here)
        for _ in range(MAX_TRIALS):
            trial = np.clip(point + length * step, self.low, self.high)
            terms = self.terms(trial)
            if terms.sum() > best[1].sum():
                best = trial, terms
                if length >= longest or terms.sum() - here.sum() < 1.3 * length * expected:
                    break
                length = min(2.5 * length, longest)
            elif best[0] is not point or length * expected < 0.1 * self.spacing**2:
                break
            else:
                length /= 3
        return best
