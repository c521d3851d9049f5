"""Linear state-space models whose noises are stable or normal."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.models.statespace.describe import Figures
from lepage.models.statespace.noise import read_noises
from lepage.models.statespace.observations import Observations, read_gaps, read_observations
from lepage.models.statespace.online import OnlineFilter
from lepage.models.statespace.passes import run_filter, run_smoother
from lepage.models.statespace.states import States
from lepage.models.statespace.sweep import Sweep
from lepage.models.statespace.system import System, read_initial, read_matrix
from lepage.numerics.checks import check_count, check_memory, check_number
from lepage.numerics.types import Floats, Seed

PARTICLES = 1000
LEAST_PARTICLES = 16  # fewer cannot hold one particle for each size of jump
THRESHOLD = 5.0  # 3.5 standard deviations at α = 2


class Simulation(NamedTuple):
    """Observations and states, with a row for each time; flat if there is one of them."""

    y: Floats
    states: Floats


@dataclass(frozen=True, eq=False)
class StateSpace:
    """The model x[t] = transition @ x[t−1] + loading @ w[t], y[t] = observation @ x[t] + v[t].

    The components of w and v are independent. Each is a ``Stable`` with α ≥ 0.3, or a number,
    which is the standard deviation of a normal law. ``local_level``, ``local_trend`` and
    ``langevin`` make the usual models.

    Parameters
    ----------
    transition : array (states, states)
    observation : array (series, states)
    state_noise, observation_noise : law, or list of laws
        One for each column of ``loading``, and for each series. A single law serves for all.
    initial : (mean, sd), optional
        The normal law of the state at the first observation. A matrix in place of the sd is a
        covariance. By default the state is unknown: its sd is 1e10 times the largest noise scale.
    loading : array (states, noises), optional
        The identity by default. For correlated normal noise, a root of its covariance.
    names : list of str, optional
        The names of the states.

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
    _system: System = field(init=False, repr=False)

    def __post_init__(self) -> None:
        d = len(np.atleast_1d(np.asarray(self.transition, dtype=object)))
        transition = read_matrix("transition", self.transition, d, d, "as many columns as rows")
        each = f"for each of the {d} states"
        observation = read_matrix("observation", self.observation, None, d, f"a column {each}")
        given = np.eye(d) if self.loading is None else self.loading
        loading = read_matrix("loading", given, d, None, f"a row {each}")
        kind = "state" if self.loading is None else "column of loading"
        moves = read_noises("state_noise", self.state_noise, loading.shape[1], kind)
        errors = read_noises(
            "observation_noise", self.observation_noise, len(observation), "series"
        )
        names = [f"x{k}" for k in range(d)] if self.names is None else list(self.names)
        if len(set(names)) != d or len(names) != d:
            raise ValueError(f"names must hold a different name {each}, not {names}")
        first = read_initial(self.initial, d, max(noise.scale for noise in moves + errors))
        damping = getattr(self, "damping", None)
        system = System(
            transition, observation, loading, moves, errors, *first, tuple(names), damping
        )
        object.__setattr__(self, "_system", system)

    @staticmethod
    def local_level(state_noise: Any, observation_noise: Any, initial: Any = None) -> "StateSpace":
        """A level that moves by ``state_noise`` at each step, and is seen with noise."""
        return StateSpace(1.0, 1.0, state_noise, observation_noise, initial, names=["level"])

    @staticmethod
    def local_trend(state_noise: Any, observation_noise: Any, initial: Any = None) -> "StateSpace":
        """A level that also moves by a slope. ``state_noise`` is a pair: level, then slope.

        A single initial mean is the level's, and the slope's is then 0.
        """
        noises = state_noise, observation_noise, _first_state_mean(initial)
        return StateSpace([[1, 1], [0, 1]], [[1, 0]], *noises, names=["level", "slope"])

    @staticmethod
    def langevin(
        state_noise: Any, observation_noise: Any, initial: Any = None, *, damping: float = 0.0
    ) -> "StateSpace":
        """A position, observed at any times, whose velocity follows dv = −damping·v·dt + dL.

        L is the Lévy process whose change over unit time has the law ``state_noise``. A single
        initial mean is the position's. Dates count in days.
        """
        damping = check_number("damping", damping, 0, ends="[)")
        noises = state_noise, observation_noise, _first_state_mean(initial)
        drift, names = np.array([[0, 1], [0, -damping]]), ["position", "velocity"]
        return Langevin(drift, [[1, 0]], *noises, loading=[[0], [1]], names=names, damping=damping)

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
            The size, in scales, past which a stable noise counts as a jump or an outlier.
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
        check_memory(f"{count:,} steps", 16 * count * system.steps(np.ones(1), 1).loading.size)
        gaps = read_gaps(np.arange(count) if times is None else times, count)[1]
        spread = np.sqrt(system.pivot) * (self.initial is not None)
        start = system.mean + system.factor @ generator.normal(0, spread)
        drawn = system.simulate(start[None], gaps, generator)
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
        return read_observations(y, times, len(system.observation), system.damping is not None)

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
        end, figures = (run_smoother if smoothed else run_filter)(sweep, data, level, generator)
        columns = [self._system.names] * 5 + [["jump"], data.frame.columns]
        shown = map(data.like_input, figures, columns, Figures._fields)
        return States(
            n=data.n,
            params=self.params,
            notes=data.notes,
            loglik=float(end.loglik),
            smoothed=smoothed,
            level=level,
            _data=data,
            _figures=figures,
            _end=end,
            _seed=int(generator.integers(2**63)),
            **dict(zip(Figures._fields, shown, strict=True)),
        )


@dataclass(frozen=True, eq=False)
class Langevin(StateSpace):
    """What ``StateSpace.langevin`` makes. Its ``transition`` is the A of dx = A·x·dt + noise."""

    damping: float = field(default=0.0, kw_only=True)


def _first_state_mean(initial: Any) -> Any:
    """``initial`` for two states, where a single mean is that of the first."""
    if isinstance(initial, tuple | list) and len(initial) == 2 and np.ndim(initial[0]) == 0:
        return [initial[0], 0.0], initial[1]
    return initial
