"""The filter and the smoother over a whole series."""

import numpy as np

from lepage.models.statespace.backward import MOVES, backward, factor_steps
from lepage.models.statespace.describe import Figures, describe, gather
from lepage.models.statespace.kalman import Clouds, Steps, new_clouds, new_joint
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.sweep import Stretch, Sweep
from lepage.numerics.checks import check_memory
from lepage.numerics.progress import progress
from lepage.numerics.types import Floats


def run_filter(
    sweep: Sweep, data: Observations, level: float, rng: np.random.Generator
) -> tuple[Sweep, Figures]:
    """The filter at the end, and each state given the observations up to its time."""
    parts = []
    with progress("Filtering", len(data.gaps)) as advance:
        for rows in sweep.stretches(len(data.gaps)):
            y = data.values[rows]
            sweep, stretch = sweep.advance(y, data.gaps[rows], sweep.uniforms(len(y), rng))
            parts.append(describe(stretch.clouds, stretch.jumps, level))
            advance(len(y))
    return sweep, gather(parts)


def run_smoother(
    sweep: Sweep, data: Observations, level: float, rng: np.random.Generator
) -> tuple[Sweep, Figures]:
    """The filter at the end, and each state given all the observations.

    Only the first cloud of each stretch is kept. The stretch is filtered again on the way back,
    so that memory grows with the square root of the length.
    """
    length = len(data.gaps)
    stretches = sweep.stretches(length, least=int(length**0.5))
    size = sum(part.nbytes for part in sweep.cloud) * (len(stretches) + 3 * stretches[0].stop)
    check_memory(f"smoothing {length:,} steps with {sweep.particles:,} particles", size)
    starts, parts = [], []
    with progress("Smoothing", 4 * length) as advance:
        for rows in stretches:
            given = data.values[rows], data.gaps[rows], sweep.uniforms(rows.stop - rows.start, rng)
            starts.append((sweep, given))
            sweep, _ = sweep.advance(*given)
            advance(len(given[0]))
        walk = _Exact(sweep) if sweep.system.normal else _Paths(sweep, rng)
        for start, given in reversed(starts):
            parts.append(describe(*walk.back(given[0], start.advance(*given)[1]), level))
            advance(3 * len(given[0]))
    # A step back gives the step's jumps, but the state before it.
    back, last = gather(parts[::-1]), describe(sweep.cloud, np.zeros((1, 1)), level)
    states = (np.concatenate([a[1:], b]) for a, b in zip(back[:-2], last, strict=False))
    return sweep, Figures._make([*states, back.jump_probability, back.outlier_probability])


def _with_old_state(steps: Steps, first_row: int) -> Steps:
    """The steps' rows from ``first_row`` on, followed by the state before the step."""
    length, _, states = steps.lift.shape
    lift, offset, loading = (
        np.concatenate([part[:, first_row:], np.zeros((length, states, *part.shape[2:]))], axis=1)
        for part in steps[:3]
    )
    lift[:, -states:] = np.eye(states)
    return steps._replace(lift=lift, offset=offset, loading=loading)


class _Paths:
    """Backward simulation, with as many paths as there are particles."""

    def __init__(self, end: Sweep, rng: np.random.Generator) -> None:
        self.cells, self.rng = end.cells, rng
        self.held, state = end.ending().draw(end.particles, rng)
        self.state = np.ascontiguousarray(state.T)

    def back(self, y: Floats, stretch: Stretch) -> tuple[Clouds, Floats]:
        states, n = self.state.shape
        steps, smoothed = _with_old_state(stretch.steps, 0), new_clouds(len(y), states, 0, n)
        smoothed.weight[:] = 1 / n
        uniforms = self.rng.random((len(y), MOVES + 1, n))
        normals = self.rng.standard_normal((len(y), states, (n + 1) // 2))
        normals = np.concatenate([normals, -normals], axis=2)  # pairs cancel in the paths' mean
        jumps = np.zeros_like(stretch.jumps)
        given = y, steps, self.cells, stretch.clouds, new_joint(steps, n)
        backward(*given, self.held, self.state, uniforms, normals, smoothed, jumps)
        return smoothed, jumps


class _Exact:
    """The Rauch–Tung–Striebel recursion, as sums of covariances and never differences."""

    def __init__(self, end: Sweep) -> None:
        self.cells, self.mean = end.cells, end.cloud.mean[0, :, 0]
        factor = np.tril(end.cloud.factor[0, ..., 0], -1) + np.eye(len(self.mean))
        self.cov = factor * end.cloud.pivot[0, :, 0] @ factor.T

    def back(self, y: Floats, stretch: Stretch) -> tuple[Clouds, Floats]:
        d, steps = len(self.mean), _with_old_state(stretch.steps, y.shape[1])
        factor, moments = np.zeros((len(y), 2 * d, 2 * d)), np.empty((2, len(y), 2 * d))
        factor_steps(steps, self.cells, stretch.clouds, new_joint(steps, 1), factor, moments)
        mean, pivot = moments
        gain = np.linalg.solve(factor[:, :d, :d].mT, factor[:, d:, :d].mT).mT
        rest = factor[:, d:, d:] * pivot[:, None, d:] @ factor[:, d:, d:].mT
        smoothed = new_clouds(len(y), d, 0, 1)
        smoothed.weight[:] = 1
        for t in reversed(range(len(y))):
            self.mean = mean[t, d:] + gain[t] @ (self.mean - mean[t, :d])
            self.cov = rest[t] + gain[t] @ self.cov @ gain[t].T
            smoothed.mean[t, :, 0], smoothed.var[t, :, 0] = self.mean, self.cov.diagonal()
        np.maximum(smoothed.var, 0, out=smoothed.var)
        return smoothed, stretch.jumps
