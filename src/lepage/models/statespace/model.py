"""Linear state-space models whose noises have heavy tails or are normal."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.models.statespace.noise import read_noises
from lepage.models.statespace.observations import (
    TIME_UNITS,
    Observations,
    read_gaps,
    read_observations,
)
from lepage.models.statespace.online import OnlineFilter
from lepage.models.statespace.passes import run_filter, run_smoother
from lepage.models.statespace.precise import as_series, narrowed, needs_tilt, precise_loglik
from lepage.models.statespace.regressors import read_exog
from lepage.models.statespace.shifts import SUSPECT, THRESHOLD, Shifted, long_runs
from lepage.models.statespace.states import States
from lepage.models.statespace.sweep import Sweep
from lepage.models.statespace.system import System, read_design, read_initial, read_matrix
from lepage.numerics.checks import (
    check_choice,
    check_count,
    check_memory,
    check_number,
    check_range,
)
from lepage.numerics.types import Floats, Seed

PARTICLES = 1000
LEAST_PARTICLES = 16  # fewer cannot hold one particle for each size of jump


class Simulation(NamedTuple):
    """Observations and states, with a row for each time; flat if there is one of them."""

    y: Floats
    states: Floats


@dataclass(frozen=True, eq=False)
class StateSpace:
    """The model x[t] = transition @ x[t−1] + loading @ w[t], y[t] = observation @ x[t] + v[t].

    The components of w and v are independent. Each is a ``Stable`` with α ≥ 0.3, a ``StudentT``, a
    ``SkewT``, or a number, which is the standard deviation of a normal law. ``local_level``,
    ``local_trend``, ``langevin`` and ``regression`` make the usual models.

    Parameters
    ----------
    transition : array (states, states)
    observation : array (series, states), or (time, series, states)
        Matrices that change with time go with the rows of ``y``; further ones serve a forecast.
    state_noise, observation_noise : law, or list of laws
        One for each column of ``loading``, and for each series. A single law serves for all.
    initial : (mean, sd), optional
        The normal law of the state at the first observation. A matrix in place of the sd is a
        covariance. By default the state is unknown: its sd is 1e10 times the largest noise scale.
    loading : array (states, noises), optional
        The identity by default. For correlated normal noise, a root of its covariance.
    names : list of str, optional
        The names of the states.
    resolution : float, or one for each series
        The step to which the observations are rounded. Their density is then the probability of
        a step, over its width.

    Examples
    --------
    >>> model = lp.StateSpace.local_level(state_noise=lp.Stable(1.4), observation_noise=1.0)
    >>> y, level = model.simulate(500, rng=0)
    >>> model.smooth(y, rng=0).state_mean.shape
    (500,)
    """

    transition: ArrayLike
    observation: ArrayLike
    state_noise: Any
    observation_noise: Any
    initial: Any = None
    _: KW_ONLY
    loading: ArrayLike | None = None
    names: Sequence[str] | None = None
    resolution: ArrayLike = 0.0
    _system: System = field(init=False, repr=False)

    def __post_init__(self) -> None:
        d = len(np.atleast_1d(np.asarray(self.transition, dtype=object)))
        transition = read_matrix("transition", self.transition, d, d, "as many columns as rows")
        each = f"for each of the {d} states"
        observation = read_design(self.observation, d)
        given = np.eye(d) if self.loading is None else self.loading
        loading = read_matrix("loading", given, d, None, f"a row {each}")
        kind = "state" if self.loading is None else "column of loading"
        moves = read_noises("state_noise", self.state_noise, loading.shape[1], kind)
        series = observation.shape[-2]
        errors = read_noises("observation_noise", self.observation_noise, series, "series")
        steps = np.ravel(check_range("resolution", self.resolution, 0, ends="[)"))
        if len(steps) not in (1, series):
            raise ValueError(f"resolution must be one step, or one for each of {series} series")
        pairs = zip(errors, np.broadcast_to(steps, series).tolist(), strict=True)
        errors = tuple(noise._replace(step=step) for noise, step in pairs)
        names = [f"x{k}" for k in range(d)] if self.names is None else list(self.names)
        if len(set(names)) != d or len(names) != d:
            raise ValueError(f"names must hold a different name {each}, not {names}")
        first = read_initial(self.initial, d, max(noise.unit for noise in moves + errors))
        time = getattr(self, "damping", None), getattr(self, "time_unit", "day")
        system = System(
            transition, observation, loading, moves, errors, *first, tuple(names), *time
        )
        if system.damping is not None and not moves[0].stable:
            raise ValueError(
                "the Langevin model's state_noise must be stable or normal: no other law keeps its "
                "form over gaps of any length"
            )
        object.__setattr__(self, "_system", system)

    @staticmethod
    def local_level(
        state_noise: Any, observation_noise: Any, initial: Any = None, *, resolution: float = 0.0
    ) -> "StateSpace":
        """A level that moves by ``state_noise`` at each step, and is seen with noise."""
        return StateSpace(
            1.0,
            1.0,
            state_noise,
            observation_noise,
            initial,
            names=["level"],
            resolution=resolution,
        )

    @staticmethod
    def local_trend(
        state_noise: Any, observation_noise: Any, initial: Any = None, *, resolution: float = 0.0
    ) -> "StateSpace":
        """A level that also moves by a slope. ``state_noise`` is a pair: level, then slope.

        A single initial mean is the level's, and the slope's is then 0.
        """
        noises = state_noise, observation_noise, _first_state_mean(initial)
        return StateSpace(
            [[1, 1], [0, 1]], [[1, 0]], *noises, names=["level", "slope"], resolution=resolution
        )

    @staticmethod
    def regression(
        exog: Any, state_noise: Any, observation_noise: Any, initial: Any = None
    ) -> "StateSpace":
        """A regression on the columns of ``exog`` whose coefficients move by ``state_noise``.

        For an intercept, add a column of ones. For an autoregression, give the lags of y.
        """
        frame = read_exog(exog)
        if (missing := frame.isna().any()).any():
            raise ValueError(
                f"the regressor {missing.idxmax()!r} has missing values: fill them with anything, "
                "and make y missing there"
            )
        matrices, names = (np.eye(frame.shape[1]), frame.to_numpy()[:, None]), list(frame.columns)
        return StateSpace(*matrices, state_noise, observation_noise, initial, names=names)

    @staticmethod
    def langevin(
        state_noise: Any,
        observation_noise: Any,
        initial: Any = None,
        *,
        damping: float = 0.0,
        time_unit: str = "day",
        resolution: float = 0.0,
    ) -> "StateSpace":
        """A position, observed at any times, whose velocity follows dv = −damping·v·dt + dL.

        L is the Lévy process whose change over unit time has the law ``state_noise``. A single
        initial mean is the position's. Dates count in ``time_unit``: "day", "hour", "minute",
        "second", "millisecond" or "microsecond".
        """
        damping = check_number("damping", damping, 0, ends="[)")
        noises = state_noise, observation_noise, _first_state_mean(initial)
        drift, names = np.array([[0, 1], [0, -damping]]), ["position", "velocity"]
        return Langevin(
            drift,
            [[1, 0]],
            *noises,
            loading=[[0], [1]],
            names=names,
            resolution=resolution,
            damping=damping,
            time_unit=check_choice("time_unit", time_unit, TIME_UNITS),
        )

    @property
    def params(self) -> pd.Series:
        """The noises' parameters, with S0 locations. A normal noise's scale is its sd."""
        system = self._system
        named: dict[str, float] = {}
        own = system.names if self.loading is None else None
        for kind in ("state", "observation"):
            noises = getattr(system, f"{kind}_noise")
            for k, noise in enumerate(noises):
                prefix = own[k] if own and kind == "state" else f"{kind}{k}"
                named |= noise.params(prefix if len(noises) > 1 else kind)
        return pd.Series(named if system.damping is None else named | {"damping": system.damping})

    def filter(
        self,
        y: Any,
        particles: int = PARTICLES,
        *,
        times: ArrayLike | None = None,
        level: float = 0.95,
        threshold: float = THRESHOLD,
        rng: Seed = None,
    ) -> States:
        """Each state given the observations up to its time, and the log-likelihood.

        Parameters
        ----------
        y : array, Series or DataFrame
            A row for each time; NaN is missing. Rows with dates are put in order, and gaps in
            their calendar become missing values.
        particles : int
            Ignored if every noise is normal: the Kalman filter is then exact.
        times : array, optional
            For the Langevin model: numbers or dates, by default the index of ``y``.
        level : float
            The probability of the state's interval.
        threshold : float
            The size, in scales, past which a heavy-tailed noise counts as a jump or an outlier.
        rng : seed or Generator, optional
        """
        return self._estimate(self._read(y, times), False, particles, level, threshold, rng)

    def smooth(
        self,
        y: Any,
        particles: int = PARTICLES,
        *,
        times: ArrayLike | None = None,
        level: float = 0.95,
        threshold: float = THRESHOLD,
        rng: Seed = None,
    ) -> States:
        """Each state given all the observations. The arguments are those of ``filter``."""
        return self._estimate(self._read(y, times), True, particles, level, threshold, rng)

    def online(
        self,
        particles: int = PARTICLES,
        *,
        level: float = 0.95,
        threshold: float = THRESHOLD,
        rng: Seed = None,
    ) -> OnlineFilter:
        """A filter whose ``update`` takes one observation at a time, in constant memory."""
        return OnlineFilter(*self._start(particles, level, threshold, rng))

    def simulate(
        self, steps: int | None = None, *, times: ArrayLike | None = None, rng: Seed = None
    ) -> Simulation:
        """The pair (y, states) over ``steps`` steps or, for the Langevin model, at ``times``.

        Without ``initial``, the first state is 0.
        """
        system, generator = self._system, np.random.default_rng(rng)
        if times is not None and system.damping is None:
            raise ValueError("times needs the Langevin model: give any other a number of steps")
        count = np.size(times) if steps is None and times is not None else steps
        count = check_count("steps", count, 1)
        check_memory(
            f"{count:,} steps",
            16 * count * system.steps(np.ones(1), system.design(0, 1), 1).loading.size,
        )
        gaps = read_gaps(np.arange(count) if times is None else times, count, system.time_unit)[1]
        spread = np.sqrt(system.pivot) * (self.initial is not None)
        start = system.mean + system.factor @ generator.normal(0, spread)
        drawn = system.simulate(start[None], gaps, system.design(0, count), generator)
        for y, noise in zip(drawn[0].T, system.observation_noise, strict=True):
            if noise.step:
                y[:] = noise.step * np.round(y / noise.step)
        return Simulation(*(part[:, 0, 0] if part.shape[2] == 1 else part[:, 0] for part in drawn))

    def _start(
        self, particles: int, level: float, threshold: float, rng: Seed
    ) -> tuple[Sweep, float, np.random.Generator]:
        particles = check_count(
            "particles", particles, 1 if self._system.normal else LEAST_PARTICLES
        )
        sweep = Sweep.start(self._system, particles, check_number("threshold", threshold, 0))
        return sweep, check_number("level", level, 0, 1), np.random.default_rng(rng)

    def _read(self, y: Any, times: Any) -> Observations:
        system = self._system
        continuous = system.damping is not None
        data = read_observations(y, times, system.series, continuous, system.time_unit)
        moved = data.labelled and (len(data.gaps) != len(y) or not y.index.is_monotonic_increasing)
        if system.observation.ndim == 3 and moved and data.notes:
            raise ValueError(
                "observation matrices that change with time go with the rows of y, so its dates "
                "must be in order, with a row for each; or pass its values alone"
            )
        return data

    def _estimate(
        self,
        data: Observations,
        smoothed: bool,
        particles: int = PARTICLES,
        level: float = 0.95,
        threshold: float = THRESHOLD,
        rng: Seed = None,
    ) -> States:
        sweep, level, generator = self._start(particles, level, threshold, rng)
        system, shifts = self._system, needs_tilt(self._system, data)
        if not shifts:
            last, figures = (run_smoother if smoothed else run_filter)(
                sweep, data, level, generator
            )
            end, loglik, error = last.ending(), float(last.loglik), 0.0 if system.normal else None
            shifts = not system.jumps and bool(
                long_runs(data.seen, figures.outlier_probability, *SUSPECT)
            )
        if shifts:
            series = as_series(system, data)
            found = Shifted(narrowed(system, series), series, level, threshold)
            figures = found.smoothed(particles, generator) if smoothed else found.filtered()
            end, (loglik, error) = found.ending(), precise_loglik(system, data)
        return States(
            n=data.n,
            params=self.params,
            notes=data.notes,
            loglik=loglik,
            smoothed=smoothed,
            level=level,
            _data=data,
            _figures=figures,
            _end=end,
            _particles=sweep.particles,
            _seed=int(generator.integers(2**63)),
            _loglik_error=error,
        )


@dataclass(frozen=True, eq=False)
class Langevin(StateSpace):
    """What ``StateSpace.langevin`` makes. Its ``transition`` is the A of dx = A·x·dt + noise."""

    damping: float = field(default=0.0, kw_only=True)
    time_unit: str = field(default="day", kw_only=True)


def _first_state_mean(initial: Any) -> Any:
    """``initial`` for two states, where a single mean is that of the first."""
    if isinstance(initial, tuple | list) and len(initial) == 2 and np.ndim(initial[0]) == 0:
        return [initial[0], 0.0], initial[1]
    return initial
