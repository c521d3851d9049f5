"""What warm-up learns from a chain's states: the surrogate likelihood, and the metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lepage.inference.density import Density
from lepage.inference.likelihood import log_density
from lepage.inference.optimise import inverse_root
from lepage.models.groups.layout import padded
from lepage.models.groups.shared_moves import conditional
from lepage.models.groups.start import Coded
from lepage.models.groups.sweep import Addresses, Guide, Layout, State, batch_of
from lepage.models.groups.watching import RESIDUAL, SLOPE, Given, own_data
from lepage.noise.family import GRID_LOG_WIDTH, LOG_WIDTH
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats, Ints

REACH = 0.3  # of the differences that measure a row's curvature, in widths of the noise's peak
NUDGE = 0.02  # of those that measure how a row's slope follows the noise's coordinates
DIFFERENCE = 1e-4  # of those that measure the metric; ten times that in widths, for a coefficient
LEAST_WEIGHT = 0.2  # of a row, beside the mean: effects that are held too tightly still move
LEAST_CURVATURE = 0.3  # of a bounded parameter's coordinate, whose prior alone gives about 1
CLIMBING_CURVATURE = 0.02, 0.1  # the least for each row in the noise, and each group in its term


@dataclass(frozen=True, eq=False)
class Survey:
    """Measures a model's rows and curvatures at given states."""

    density: Density
    coded: list[Coded]
    layout: Layout
    at: Addresses

    def _ask(self, kernel: Any, *arguments: Any) -> float:
        checkpoint()
        while math.isnan(value := kernel(*arguments)):
            self.density.supply()
        return value

    def _offset(self, state: State, without: int = -1) -> Floats:
        total = self.layout.offset
        for t, term in enumerate(self.coded):
            if t != without:
                effects = state.effects[t, : len(term.columns)][:, term.codes]
                total = total + np.einsum("jn,jn->n", term.columns, effects)
        return total

    def _coordinates(self, left_out: Sequence[Any]) -> Ints:
        """All but those of these places in θ."""
        places = np.concatenate([[-1], *map(np.ravel, left_out)])
        return np.flatnonzero(~np.isin(self.density.free, places))

    @property
    def _of_noise(self) -> Ints:
        coefficients = range(len(self.density.data.predictor.inputs.columns))
        return self._coordinates([coefficients, *(term.places for term in self.coded)])

    def rows(self, state: State) -> Floats:
        """Each row's centre, its log-likelihood's slope and curvature there, and its precision.

        Then follow the falls of that slope in each coordinate of the noise.
        """
        density, problem, theta = self.density, self.density.problem, state.theta
        (data, seen), offset, frame = own_data(density), self._offset(state), problem.frame(theta)
        scales = problem.residuals(theta)[1] * np.ones(problem.n)
        reach = REACH * scales * math.exp(min(frame[LOG_WIDTH], frame[GRID_LOG_WIDTH]))

        def slopes(shift: Any, point: Floats = state.point) -> Floats:
            data.predictor.inputs.offsets[0] = offset + shift
            self._ask(log_density, data, point, point.copy())
            return np.where(np.isfinite(seen[SLOPE]), seen[SLOPE], 0.0)

        out = np.empty((4 + len(self._of_noise), problem.n))
        out[1], out[0] = slopes(0.0), problem.observed.y - seen[RESIDUAL]
        out[0] += (density.framed(theta) - theta)[0] * data.peaked
        out[2] = (slopes(-reach) - slopes(reach)) / (2 * reach)
        out[3] = problem.observed.counts / scales**2
        for own, step in zip(
            out[4:], NUDGE * np.eye(len(state.point))[self._of_noise], strict=True
        ):
            own[:] = (out[1] - slopes(0.0, state.point + step)) / NUDGE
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
        here = np.mean([state.point[self._of_noise] for state in states], axis=0)
        _, q, count = states[0].effects.shape
        cross = np.zeros((len(self.coded), q, len(problem.names), count))
        for term, out in zip(self.coded, cross, strict=True):
            out = out[: len(term.columns), :, : term.count]
            for j, column in enumerate(problem.predictor.inputs.columns):
                out[:, j] = term.sums(weights * column)
            for j, fall in zip(self.density.free[self._of_noise], falls, strict=True):
                out[:, j] = term.sums(fall)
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
        )

    def _moved(self, t: int) -> Ints:
        """The coordinates that move with term t: all but the other terms' parameters."""
        return self._coordinates([term.places for s, term in enumerate(self.coded) if s != t])

    def hessians(self, guide: Guide, state: State) -> Floats:
        """For each term, the curvature of the target of ``move_shared``."""
        (data, seen), point, d = own_data(self.density), state.point, len(state.point)
        out, (here, there) = np.zeros((len(self.coded), d, d)), np.zeros((2, d))
        steps, columns = DIFFERENCE * np.eye(d), data.predictor.inputs.columns
        for k, j in enumerate(data.free[data.free < len(columns)]):
            steps[k] *= 10 * guide.width / math.sqrt(np.mean(columns[j] ** 2))
        for t, term in enumerate(self.coded):
            own = batch_of(self.layout, guide, state, t), self._offset(state, t)
            given = Given(self.at.log_density, data, *own, *guide[:2], seen, seen)
            held = np.empty((3, len(term.columns), term.count))
            if self._ask(conditional, given, point, True, held, here) == -math.inf:
                raise ValueError("the data are impossible under the fixed parameters of the noise")
            for k in self._moved(t):
                self._ask(conditional, given, point + steps[k], False, held, there)
                out[t, k] = (here - there) / steps[k, k]
        return np.nan_to_num(out + out.swapaxes(1, 2), posinf=0.0, neginf=0.0) / 2

    def metric(self, guide: Guide, hessians: Floats, climbing: bool) -> Guide:
        """Far from the mode a curvature can vanish, so while climbing it has a higher floor."""
        density, roots = self.density, np.zeros(hessians.shape)
        least: Any = LEAST_CURVATURE * np.isfinite(density.data.priors[:, :2]).any(axis=1)
        if climbing:
            least[self._of_noise] += CLIMBING_CURVATURE[0] * density.problem.size
            for term in self.coded:
                least[np.isin(density.free, term.places)] += CLIMBING_CURVATURE[1] * term.count
        for t, hessian in enumerate(hessians):
            own = np.ix_(moved := self._moved(t), moved)
            root: Any = inverse_root(hessian[own])
            roots[t][own] = (
                root @ inverse_root(np.eye(len(root)) + root.T * least[moved] @ root)
            ).T
        return guide._replace(roots=roots)
