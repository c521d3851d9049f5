"""The result of a filter or a smoother."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.data.columns import show_time
from lepage.inference.results import Result
from lepage.inference.summary import Summary
from lepage.models.forecasting.forecast import Forecast
from lepage.models.statespace.cells import MAX_SKEW
from lepage.models.statespace.describe import Figures
from lepage.models.statespace.ending import Ending
from lepage.models.statespace.events import find_bursts, list_events, read_burst
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.prediction import PATHS, predict
from lepage.models.statespace.ramps import LONG_RUN
from lepage.models.statespace.shifts import long_runs
from lepage.models.statespace.sweep import Sweep
from lepage.numerics.checks import check_number
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPLICATES = 7  # further runs behind the Monte Carlo error, which they give to about a quarter
LISTED = 10  # jumps in a summary, and outliers


def _figure(name: str) -> Any:
    """One of the ``Figures``, in the form of the user's input."""

    def shown(self: "States") -> Any:
        columns = {"jump_probability": ["jump"], "outlier_probability": self._data.frame.columns}
        names = columns.get(name, self._end.system.names)
        return self._data.like_input(getattr(self._figures, name), names, name)

    return cached_property(shown)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class States(Result):
    """The state at each time, given the observations so far or, if ``smoothed``, all of them.

    Arrays have a row for each time, and a column for each state unless there is only one. They
    are pandas objects if the observations were.

    Attributes
    ----------
    loglik : float
        The log-likelihood, to within ``loglik_stderr``.
    state_mean, state_sd, state_median, state_low, state_high
        The last two bound the interval of probability ``level``. Where a jump may have passed
        unseen, as in a gap, the state has no variance: prefer the median and the interval.
    jump_probability, outlier_probability
        The probability that a heavy-tailed noise of the state, or of the observation, lay more than
        ``threshold`` scales from its location. A jump that moves an observation at once must also
        move it by more than the scale of that observation's noise. A normal noise never counts.
    """

    loglik: float
    smoothed: bool
    level: float
    _data: Observations
    _figures: Figures
    _end: Ending
    _particles: int
    _seed: int
    _loglik_error: float | None  # if it is known without further runs
    _burst: int | None = None

    state_mean, state_sd, state_median, state_low, state_high = map(_figure, Figures._fields[:5])
    jump_probability, outlier_probability = map(_figure, Figures._fields[5:])

    @cached_property
    def loglik_stderr(self) -> float:
        """The error of ``loglik``. For particles it takes seven more runs when first read."""
        if self._loglik_error is not None:
            return self._loglik_error
        start = Sweep.start(self._end.system, self._particles)

        def rerun(rng: np.random.Generator) -> float:
            end = start.through(self._data.values, self._data.gaps, rng)
            advance(1)
            return end.loglik

        with progress("Measuring the Monte Carlo error", REPLICATES) as advance:
            others = thread_map(rerun, np.random.default_rng(self._seed).spawn(REPLICATES))
        return float(np.std([self.loglik, *others], ddof=1))

    def forecast(
        self, steps: int, *, paths: int = PATHS, series: Any = 0, exog: Any = None, rng: Seed = None
    ) -> Forecast:
        """The next ``steps`` observations of one series, by its position or its name.

        In continuous time, a step is the median gap between the observations. The states of a fit
        with regressors need their later values, ``exog``.
        """
        ends = [(self._end, self._data.coefficients)]
        return predict(self, self._data, lambda: ends, steps, paths, series, rng, exog)

    def table(self) -> pd.DataFrame:
        """A row for each time: the observations, the states and the probabilities.

        The last columns hold the effects of a fit's ``season`` and ``regression``, if it has them.
        """
        frame, names = self._data.frame, self._end.system.names
        outliers = [f"{name}_" for name in frame.columns] if frame.shape[1] > 1 else [""]
        labels = [f"{name}_{field[6:]}" for field in Figures._fields[:-2] for name in names]
        labels += ["jump_probability", *(f"{name}outlier_probability" for name in outliers)]
        figures = pd.DataFrame(np.hstack(self._figures), frame.index, labels)
        return pd.concat([frame, figures.assign(**self._data.effects())], axis=1)

    def events(self, probability: float = 0.5, burst: int | None = None) -> pd.DataFrame:
        """Jumps, by their lasting effect; then bursts and outliers, by their size.

        An event is listed if it is more probable than this, at the time when most of it is over.
        Its ``kind`` is "jump", "outlier" or "burst", and it spans some ``rows``. A burst is several
        outliers in a row, or a level that returns within ``burst`` rows: by default a twentieth of
        the series, from 5 to 25. ``change`` is the move of the first state's median, ``lasting``
        what remains of a jump over twice that many rows, and ``residual`` how far the most outlying
        series lies from the states' medians.
        """
        burst = read_burst(self._burst if burst is None else burst, len(self._data.gaps))
        probability = check_number("probability", probability, 0, 1, "[]")
        return list_events(self._end.system, self._data, self._figures, probability, burst)

    def summary(self) -> Summary:
        title = "Smoothed states" if self.smoothed else "Filtered states"
        tables = {"Parameters": self.params.to_frame("value")}
        return Summary(title, self._facts(), tables | self._tables(), self._notes())

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | self._entries()

    def _entries(self) -> dict[str, Any]:
        return {
            "loglik": self.loglik,
            "loglik_stderr": self.loglik_stderr,
            "smoothed": self.smoothed,
            "time": [*map(show_time, self._data.frame.index)],
            **{name: np.asarray(getattr(self, name)) for name in Figures._fields},
        }

    def _facts(self) -> dict[str, object]:
        facts: dict[str, object] = {"observations": self.n}
        if missing := np.isnan(self._data.values).sum():
            facts["missing values"] = missing
        if self._data.continuous and self._data.dated:
            facts["unit of time"] = self._data.time_unit
        if self._end.system.normal:
            return facts | {"log-likelihood": f"{self.loglik:,.2f} (exact)"}
        kind = "Monte Carlo" if self._loglik_error is None else "numerical"
        error = f"{self.loglik:,.2f} ({kind} error {self.loglik_stderr:.2f})"
        return facts | {"particles": self._particles, "log-likelihood": error}

    def _tables(self) -> dict[str, pd.DataFrame]:
        last = np.array([part[-1] for part in self._figures[2:5]]).T
        caption = f"Last state, with its {100 * self.level:g}% interval"
        tables = {caption: pd.DataFrame(last, self._end.system.names, ["median", "low", "high"])}
        events = self.events().round({"jump_probability": 3, "outlier_probability": 3})
        jumps, others = (events[(events["kind"] == "jump") == jump] for jump in (True, False))
        for caption, table in {
            "Probable jumps ({}), by their lasting effect": jumps.iloc[:, [0, 2, 4]],
            "Probable outliers and bursts ({}), by their size": others.iloc[:, [1, 3, 5]],
        }.items():
            if len(table):
                count = f"{LISTED} of " * (len(table) > LISTED) + f"{len(table):,}"
                tables[caption.format(count)] = table.head(LISTED).rename(index=show_time)
        return tables

    def _notes(self) -> list[str]:
        notes, system = list(self.notes), self._end.system
        if self._loglik_error is None and self.loglik_stderr > 1:
            notes.append("The Monte Carlo error is large: ask for more particles.")
        if any(abs(noise.stable[1]) > MAX_SKEW for noise in system.sources if noise.stable):
            notes.append(
                "A β of ±1 is taken as ±0.999999: a jump on the other side is very unlikely, not "
                "impossible."
            )
        runs = long_runs(self._data.seen, self._figures.outlier_probability)
        if runs and not system.jumps:
            first = self._data.frame.index[runs[0].start]
            notes.append(
                f"{LONG_RUN} or more observations in a row, from {show_time(first)}, are taken for "
                "outliers. If the level shifted there, give the state a heavy-tailed noise: a "
                "normal one cannot jump."
            )
        return notes

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.statespace import plot_states

        system, data = self._end.system, self._data
        design = system.design(0, len(data.gaps))
        direct = (design == np.eye(design.shape[2])[0]).all(axis=(0, 2))
        shown = data.frame - sum(data.effects().values(), np.zeros(len(design)))[:, None]
        shown = shown.loc[:, direct]  # the series that measure the first state itself
        if data.effects():
            shown = shown.add_suffix(f", less {' and '.join(data.effects())}")
        heavy = any(noise.heavy for noise in system.sources)
        bands, chances = self._figures[2:5], self._figures[5:] if heavy else None

        def states() -> "Figure":
            events = self.events()
            jumps = events.index[events["kind"] == "jump"]
            bursts = find_bursts(system, data, self._figures, read_burst(self._burst, len(design)))
            outliers = (self._figures.outlier_probability[:, direct] > 0.5) | bursts[:, None]
            marks = shown.index.isin(jumps), outliers
            return plot_states(shown, system.names, bands, self.level, chances, *marks)

        return {"states": states}
