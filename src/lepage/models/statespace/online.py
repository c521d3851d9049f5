"""A filter that takes one observation at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lepage.models.statespace.describe import describe
from lepage.models.statespace.observations import read_gaps, read_values
from lepage.models.statespace.sweep import Sweep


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

    With the same seed it gives the same figures as ``StateSpace.filter``.
    """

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

    def update(self, y: Any, time: Any = None) -> Update:
        """Take the next observation: a number, or one for each series. NaN or None is missing.

        The Langevin model also needs its ``time``, a number or a date.
        """
        sweep = self._sweep
        series = len(sweep.system.observation)
        values = read_values(np.reshape([y] * (series if y is None else 1), (1, -1)), series)
        if (time is None) != (sweep.system.damping is None):
            raise ValueError("time must be given for the Langevin model, and for no other")
        gaps = np.array([float(sweep.n > 0)])
        if time is not None:
            gaps = read_gaps([self._time if sweep.n else time, time], 2)[1][1:]
        self._sweep, stretch = sweep.advance(values, gaps, sweep.uniforms(1, self._rng))
        self._time = time
        figures = describe(stretch.clouds, stretch.jumps, self._level)
        row = (part.item() if part.size == 1 else part[0] for part in (*figures, stretch.loglik))
        return Update(*row)
