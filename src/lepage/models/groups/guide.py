"""What warm-up learns from a chain's states: the surrogate likelihood, and the metric."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lepage.inference.optimise import inverse_root
from lepage.inference.rows import score_rows
from lepage.models.groups.chain import SUMS
from lepage.models.groups.layout import padded
from lepage.models.groups.model import Model
from lepage.models.groups.sweep import Guide, State
from lepage.noise.family import GRID_LOG_WIDTH, LOG_WIDTH
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats, Ints

REACH = 0.3  # of the differences that measure a row's curvature, in widths of the noise's peak
NUDGE = 0.02  # of those that measure how a row's slope follows the noise's coordinates
DIFFERENCE = 1e-4  # of those that measure the metric; for a coefficient, ten times that in its sds
LEAST_WEIGHT = 0.2  # of a row, beside the mean: effects that are held too tightly still move
LEAST_CURVATURE = 0.3  # of a bounded parameter's coordinate, whose prior alone gives about 1
STEADY = 0.25  # relative sd of the curvatures from state to state, in a nearly normal posterior
WIDEST = 1.8, 0.8  # leaps there, where one past a quarter turn sharpens the means; and elsewhere
CLIMBING_CURVATURE = 0.02, 0.1  # the least for each row in the noise, and each group in its term


@dataclass(frozen=True, eq=False)
class Survey(Model):
    """Measures a model's rows and curvatures at given states."""

    def rows(self, state: State) -> Floats:
        """Each row's centre, its log-likelihood's slope and curvature there, and its precision.

        Then follow the falls of that slope in each coordinate of the noise.
        """
        density, problem, theta = self.density, self.density.problem, state.theta
        effects, frame = self.offset(state) - self.layout.offset, problem.frame(theta)
        residuals, scales = problem.residuals(theta)
        reach = REACH * scales * math.exp(min(frame[LOG_WIDTH], frame[GRID_LOG_WIDTH]))
        counts, out = problem.observed.counts, np.empty((4 + len(self.of_noise), problem.n))

        def logs(theta: Floats, side: int) -> Floats:
            checkpoint()
            centres, log_scales = problem.locate(theta[None])
            centres += effects + side * reach
            own = theta[None, problem.scale_index :], centres, log_scales
            return (
                counts * score_rows(problem.family, density.data.noise, problem.observed, *own)[0]
            )

        out[0] = problem.observed.y - residuals + effects
        out[0] += (density.framed(theta) - theta)[0] * density.data.peaked
        with np.errstate(invalid="ignore"):
            out[1], out[2] = logs(theta, 1), logs(theta, -1)
            out[1], out[2] = out[1] - out[2], 2 * logs(theta, 0) - out[1] - out[2]
            out[1] /= 2 * reach
            out[2] /= reach**2
            out[3] = counts / scales**2
            nudged = density.theta(state.point + NUDGE * np.eye(len(state.point))[self.of_noise])
            for own, other in zip(out[4:], nudged, strict=True):
                own[:] = (out[1] - (logs(other, 1) - logs(other, -1)) / (2 * reach)) / NUDGE
        out[~np.isfinite(out)] = 0.0
        return out

    def surrogate(self, guide: Guide, rows: Floats, states: Sequence[State], trust: float) -> Guide:
        """Give each row a normal likelihood with its mean slope, and about its mean curvature.

        Its peak follows the noise's parameters by the share ``trust`` of what was measured.
        """
        problem, (centres, slopes, curvatures, precisions) = self.density.problem, rows[:4]
        shares, falls = curvatures / precisions, trust * rows[4:]
        mean = shares.clip(0, np.quantile(shares, 0.99)).mean()
        typical = max(min(shares.mean(), mean), LEAST_WEIGHT * mean, 1e-6)
        weights = precisions * shares.clip(LEAST_WEIGHT * typical) * typical / max(mean, typical)
        here = np.mean([state.point[self.of_noise] for state in states], axis=0)
        _, q, count = states[0].effects.shape
        cross = np.zeros((len(self.coded), q, len(self.carriers), count))
        carried = itertools.chain(
            (weights * column for column in problem.predictor.inputs.columns), falls
        )
        for k, values in enumerate(carried):
            for term, out in zip(self.coded, cross, strict=True):
                out[: len(term.columns), k, : term.count] = term.sums(values)
        width = math.exp(np.mean([math.log(problem.width(state.theta)) for state in states]))
        sizes = zip(np.mean([np.abs(s.effects) for s in states], axis=0), self.coded, strict=True)
        return Guide(
            weights,
            weights * centres + slopes + here @ falls,
            width,
            padded([[term.sums(weights * z) for z in term.columns] for term in self.coded]),
            cross,
            padded([np.median(own[:, : term.count], axis=1) + width / 100 for own, term in sizes]),
            guide.roots,
            guide.widest,
        )

    def _moved(self, t: int) -> Ints:
        """The coordinates that move with term t: all but the other terms' parameters."""
        others = [term.places.ravel() for s, term in enumerate(self.coded) if s != t]
        return np.flatnonzero(~np.isin(self.density.free, np.concatenate([[-1], *others])))

    def hessians(self, guide: Guide, state: State) -> Floats:
        """For each term, the curvature of the target of ``move_shared``."""
        chain, data, point, d = self.chain(state), self.density.data, state.point, len(state.point)
        out, (here, there) = np.zeros((len(self.coded), d, d)), np.zeros((2, d))
        steps, columns = DIFFERENCE * np.eye(d), data.predictor.inputs.columns
        for k, j in enumerate(data.free[data.free < len(columns)]):
            width = guide.width / math.sqrt(np.mean(columns[j] ** 2))
            steps[k] *= 10 * max(width, np.hypot.reduce(guide.roots[:, :, k], axis=1).max())
        for t, term in enumerate(self.coded):
            batch, base = self.batches(guide, state, t), self.offset(state, t)
            chain.data.predictor.inputs.offsets[0] = base
            sums = term.sums(guide.targets - guide.weights * base)
            chain.cubes[SUMS, : len(sums), : term.count] = sums
            self.ask(chain, batch, point, True, here)  # only to set u
            if self.ask(chain, batch, point, False, here) == -math.inf:
                raise ValueError("the data are impossible under the fixed parameters of the noise")
            for k in self._moved(t):
                self.ask(chain, batch, point + steps[k], False, there)
                out[t, k] = (here - there) / steps[k, k]
        return np.nan_to_num(out + out.swapaxes(1, 2), posinf=0.0, neginf=0.0) / 2

    def metric(self, guide: Guide, seen: list[Floats], climbing: bool) -> Guide:
        """From ``hessians``. Far from the mode they can vanish, so climbing has a higher floor."""
        density, hessians = self.density, np.mean(seen, axis=0)
        diagonals, roots = np.diagonal(seen, axis1=2, axis2=3), np.zeros(hessians.shape)
        steady = (diagonals.std(axis=0) <= STEADY * diagonals.mean(axis=0)).all(axis=1)
        least: Any = LEAST_CURVATURE * np.isfinite(density.data.priors[:, :2]).any(axis=1)
        if climbing:
            least[self.of_noise] += CLIMBING_CURVATURE[0] * density.problem.size
            for term in self.coded:
                least[np.isin(density.free, term.places)] += CLIMBING_CURVATURE[1] * term.count
        for t, hessian in enumerate(hessians):
            own = np.ix_(moved := self._moved(t), moved)
            root: Any = inverse_root(hessian[own])
            roots[t][own] = (
                root @ inverse_root(np.eye(len(root)) + root.T * least[moved] @ root)
            ).T
        return guide._replace(roots=roots, widest=np.where(steady & (not climbing), *WIDEST))
