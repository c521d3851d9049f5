"""A model in checked form: its steps for the filter, and its simulation."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lepage.models.statespace.kalman import Steps
from lepage.models.statespace.langevin import WINDOWS, langevin_dynamics
from lepage.models.statespace.noise import Dynamics, Source
from lepage.numerics.checks import as_floats, check_range
from lepage.numerics.types import Floats

DIFFUSE = 1e10  # the sd of an unknown first state, in the largest scale of the noises


@dataclass(frozen=True, eq=False)
class System:
    """The matrices, noises and first state of a model. With ``damping``, it is Langevin's.

    The first state has covariance factor·diag(pivot)·factorᵀ. A *gap* is the time since the last
    observation: 0 at the first, and then always 1 unless time is continuous. ``observation``
    is (series, state), or (time, series, state) if it changes with time.
    """

    transition: Floats
    observation: Floats
    loading: Floats
    state_noise: tuple[Source, ...]
    observation_noise: tuple[Source, ...]
    mean: Floats
    factor: Floats
    pivot: Floats
    names: tuple[str, ...]
    damping: float | None = None
    time_unit: str = "day"  # in which the gaps between dates count
    windows: int = WINDOWS

    @property
    def normal(self) -> bool:
        """Whether one Kalman filter gives the exact answer."""
        return all(noise.normal for noise in self.sources)

    @property
    def jumps(self) -> bool:
        """Whether the state has a heavy-tailed noise."""
        return any(noise.heavy for noise in self.state_noise)

    @property
    def lags(self) -> bool:
        """Whether a shift is at first taken for outliers, since the state cannot jump."""
        return not self.jumps and any(noise.heavy for noise in self.observation_noise)

    @property
    def series(self) -> int:
        return len(self.observation_noise)

    @property
    def cov(self) -> Floats:
        """Of the first state."""
        return self.factor * self.pivot @ self.factor.T

    @property
    def moves(self) -> tuple[Source, ...]:
        """The sources that move the state in one step."""
        return self.state_noise * (1 if self.damping is None else self.windows)

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.moves + self.observation_noise

    def design(self, first: int, count: int) -> Floats:
        """The observation matrices (time, series, state) of ``count`` steps from step ``first``."""
        if self.observation.ndim == 2:
            return np.tile(self.observation, (count, 1, 1))
        if first + count > len(self.observation):
            raise ValueError(
                f"observation holds matrices for {len(self.observation):,} times, but "
                f"{first + count:,} are needed; a forecast needs those of its own times too"
            )
        return self.observation[first : first + count]

    def extended(self, exog: Floats) -> "System":
        """With matrices for further times, whose last columns hold these regressors.

        Constant matrices hold no regressors, and serve for all times.
        """
        if self.observation.ndim == 2 or not exog.size:
            return self
        rows = np.repeat(self.observation[-1:], len(exog), axis=0)
        rows[:, 0, -exog.shape[1] :] = exog
        return replace(self, observation=np.concatenate([self.observation, rows]))

    def dynamics(self, gaps: Floats) -> Dynamics:
        if self.damping is not None:
            return langevin_dynamics(self.damping, self.state_noise[0], gaps, self.windows)
        loc, scale = np.array([(noise.loc, noise.scale) for noise in self.state_noise]).T
        moves = gaps[:, None] > 0
        return Dynamics(
            np.where(moves[:, None], self.transition, np.eye(len(self.mean))),
            moves * (self.loading @ loc),
            moves[:, None] * (self.loading * scale),
            np.where(moves, np.ones_like(scale), math.inf),
        )

    def steps(self, gaps: Floats, design: Floats, threshold: float) -> Steps:
        """The steps over these gaps, in which a draw past ``threshold`` scales is a jump."""
        transition, offset, loading, unit = self.dynamics(gaps)
        sources, series, states = self.sources, self.series, len(self.mean)
        loc, scale, step = np.array([(v.loc, v.unit, v.step) for v in self.observation_noise]).T
        rows = np.concatenate([design, np.tile(np.eye(states), (len(gaps), 1, 1))], axis=1)
        own = np.tile(np.eye(series + states, series) * scale, (len(gaps), 1, 1))
        drawn, timing = np.split(rows @ loading, [len(self.moves)], axis=2)
        limit = threshold * np.hstack([unit, np.ones((len(gaps), series))])
        if self.damping is None:  # a move that is lost in the observation's noise is no jump
            effect = np.abs(design @ self.loading) * [noise.scale for noise in self.state_noise]
            noise = np.maximum(scale, step)[:, None]
            lost = np.divide(noise, effect, np.full_like(effect, np.nan), where=effect > 0)
            limit[:, :-series] = np.fmax(limit[:, :-series], np.fmin.reduce(lost, axis=1))
        limit[:, [not noise.heavy for noise in sources]] = math.inf
        steps = Steps(
            rows @ transition,
            np.einsum("trk,tk->tr", rows, offset) + np.append(loc, np.zeros_like(self.mean)),
            np.concatenate([drawn, own, timing], axis=2),
            limit,
            np.append(np.arange(len(sources)), np.arange(timing.shape[2])),
        )
        return Steps._make(map(np.ascontiguousarray, steps))

    def simulate(
        self, start: Floats, gaps: Floats, design: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Observations and states (time, path, index), from states ``start`` (path, index).

        The observations are not rounded.
        """
        (transition, offset, loading, _), moving = self.dynamics(gaps), self.moves
        size = len(gaps), len(start)
        kicks = np.stack([noise.draw(size, rng) for noise in moving], axis=2)
        if loading.shape[2] > len(moving):  # a kick's time is uniform in its window
            timed = kicks * rng.uniform(-(3**0.5), 3**0.5, kicks.shape)
            normal = moving[0].normal
            kicks = np.dstack([kicks, rng.standard_normal(kicks.shape) if normal else timed])
        states = kicks @ loading.mT + offset[:, None]
        errors = [
            noise.loc + noise.scale * noise.draw(size, rng) for noise in self.observation_noise
        ]
        with np.errstate(over="ignore", invalid="ignore"):
            for t in range(len(gaps)):
                states[t] += (states[t - 1] if t else start) @ transition[t].T
            y = states @ design.mT + np.stack(errors, axis=2)
        if not (finite := np.isfinite(y).all(axis=(1, 2))).all():
            raise ValueError(
                f"the model is explosive: the state overflows after {finite.argmin():,} steps, "
                f"since the transition has an eigenvalue of size {self.radius:.4g}"
            )
        return y, states

    @property
    def radius(self) -> float:
        """The factor by which the state can grow at each step."""
        if self.damping is not None:
            return 1.0
        return float(np.abs(np.linalg.eigvals(self.transition)).max())


def read_matrix(name: str, value: Any, rows: int | None, columns: int | None, why: str) -> Floats:
    """A finite matrix with this many rows and columns, where those are given."""
    matrix = np.array(check_range(name, as_floats(name, value)))
    if matrix.ndim < 2:
        matrix = matrix.reshape((-1, 1) if columns is None and rows != 1 else (1, -1))
    wanted = rows or len(matrix), columns or matrix.shape[1]
    if matrix.shape != wanted or not matrix.size:
        raise ValueError(f"{name} must have {why}, not the shape {np.shape(value)}")
    return matrix


def read_design(value: Any, states: int) -> Floats:
    """The observation matrix, or one for each time."""
    why = f"a column for each of the {states} states"
    design = np.array(check_range("observation", as_floats("observation", value)), order="C")
    if design.ndim != 3:
        return read_matrix("observation", value, None, states, why)
    if design.shape[2] != states or not design.size:
        raise ValueError(f"observation must have {why}, not the shape {design.shape}")
    return design


def read_initial(initial: Any, states: int, scale: float) -> tuple[Floats, Floats, Floats]:
    """The first state's mean, and the factor and pivots of its covariance."""
    if initial is None:
        initial = 0.0, DIFFUSE * scale
    if not isinstance(initial, tuple | list) or len(initial) != 2:
        raise ValueError("initial must be a pair: the mean and the sd of the first state")
    mean = np.array(check_range("the initial mean", initial[0]))
    spread = np.array(check_range("the initial sd", initial[1]))
    shapes = [(), (states,)]
    if mean.shape not in shapes or spread.shape not in [*shapes, (states, states)]:
        raise ValueError(
            f"initial must hold a mean and an sd for each of the {states} states, or a {states}×"
            f"{states} covariance in place of the sd, not the shapes {mean.shape}, {spread.shape}"
        )
    factor, pivot = np.eye(states), np.zeros(states)
    if spread.ndim < 2:
        pivot += check_range("the initial sd", spread, 0, ends="[)") ** 2
        return mean + np.zeros(states), factor, pivot
    rest, sd = spread.copy(), np.sqrt(np.abs(np.diag(spread)))
    for k in range(states):  # Cholesky's method, which here must let a pivot vanish
        if rest[k, k] > 1e-12 * spread[k, k] > 0:
            pivot[k], factor[k:, k] = rest[k, k], rest[k:, k] / rest[k, k]
            rest -= pivot[k] * np.outer(factor[:, k], factor[:, k])
    if (np.abs(rest) > 1e-6 * np.outer(sd, sd)).any():
        raise ValueError("the initial covariance must be symmetric and positive semidefinite")
    return mean + np.zeros(states), factor, pivot
