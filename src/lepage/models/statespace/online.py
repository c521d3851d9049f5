"""A filter that takes one observation at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lepage.models.statespace.describe import describe
from lepage.models.statespace.likelihood import Series
from lepage.models.statespace.lookback import Lookback
from lepage.models.statespace.observations import read_gaps, read_values
from lepage.models.statespace.sweep import Sweep
from lepage.models.statespace.system import read_matrix


@dataclass(frozen=True)
class Update:
    """One row of ``States``. ``loglik`` is this observation's own, given those before it."""

    state_mean: Any
    state_sd: Any
    state_median: Any
    state_low: Any
    state_high: Any
    jump_probability: float
    outlier_probability: Any
    loglik: float


class OnlineFilter:
    """A filter in constant memory, made by ``StateSpace.online``. It can be pickled and resumed.

    With the same seed it gives the same figures as ``StateSpace.filter``. A normal state that must
    shift is the exception: the two then agree to within their errors.
    """

    _lookback: Lookback | None = None  # a stored filter may lack one

    def __init__(self, sweep: Sweep, level: float, rng: np.random.Generator) -> None:
        self._sweep, self._level, self._rng = sweep, level, rng
        self._time: Any = None

    @property
    def n(self) -> int:
        """The number of updates so far."""
        return self._sweep.n

    @property
    def loglik(self) -> float:
        """The log-likelihood of the observations so far."""
        return self._sweep.loglik

    def update(self, y: Any, time: Any = None, *, observation: Any = None) -> Update:
        """Take the next observation: a number, or one for each series. NaN or None is missing.

        The Langevin model also needs its ``time``, a number or a date. ``observation`` is this
        step's own matrix, such as the regressors' values under drifting coefficients.
        """
        sweep = self._sweep
        series, states = sweep.system.series, len(sweep.system.mean)
        values = read_values(np.reshape([y] * (series if y is None else 1), (1, -1)), series)
        if (time is None) != (sweep.system.damping is None):
            raise ValueError("time must be given for the Langevin model, and for no other")
        gaps = np.array([float(sweep.n > 0)])
        if time is not None:
            _, gaps = read_gaps([self._time if sweep.n else time, time], 2, sweep.system.time_unit)
            gaps = gaps[1:]
        if observation is not None:
            why = f"{series} by {states} entries"
            observation = read_matrix("observation", observation, series, states, why)[None]
        uniforms = sweep.uniforms(1, self._rng)
        design = sweep.system.design(sweep.n, 1) if observation is None else observation
        moved, stretch = sweep.advance(values, gaps, uniforms, design)
        figures = describe(stretch.clouds, stretch.jumps, self._level)
        if sweep.system.lags:
            self._lookback, step = self._lookback or Lookback(), Series(values, gaps, design)
            moved, figures = self._lookback.correct(sweep, moved, step, figures, self._level)
        self._sweep, self._time = moved, time
        row = (part.item() if part.size == 1 else part[0] for part in (*figures, stretch.loglik))
        return Update(*row)
