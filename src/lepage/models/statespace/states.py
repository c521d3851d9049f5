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
from lepage.models.forecast import Forecast
from lepage.models.statespace.cells import MAX_SKEW
from lepage.models.statespace.describe import Figures
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.prediction import PATHS, predict
from lepage.models.statespace.sweep import Sweep
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPLICATES = 7  # further runs behind the Monte Carlo error, which they give to about a quarter
LISTED = 10  # jumps and outliers in a summary
LONG_RUN = 5  # outliers in a row that cast doubt on the model


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class States(Result):
    """The state at each time, given the observations so far or, if ``smoothed``, all of them.

    Arrays have a row for each time, and a column for each state unless there is only one. They
    are pandas objects if the observations were.

    Attributes
    ----------
    loglik : float
        The log-likelihood. Its exponential is an unbiased estimate of the likelihood.
    state_mean, state_sd, state_median, state_low, state_high
        The last two bound the interval of probability ``level``. Where a jump may have passed
        unseen, as in a gap, the state has no variance: prefer the median and the interval.
    jump_probability, outlier_probability
        The probability that a stable noise of the state, or of the observation, lay more than
        ``threshold`` scales from its location. A jump that moves an observation at once must also
        move it by more than the scale of that observation's noise. A normal noise never counts.
    """

    loglik: float
    state_mean: Any
    state_sd: Any
    state_median: Any
    state_low: Any
    state_high: Any
    jump_probability: Any
    outlier_probability: Any
    smoothed: bool
    level: float
    _data: Observations
    _figures: Figures
    _end: Sweep
    _seed: int

    @cached_property
    def loglik_stderr(self) -> float:
        """The Monte Carlo error of ``loglik``, from seven more runs made when it is first read."""
        if self._end.system.normal:
            return 0.0
        start = Sweep.start(self._end.system, self._end.particles)

        def rerun(rng: np.random.Generator) -> float:
            end = start.through(self._data.values, self._data.gaps, rng)
            advance(1)
            return end.loglik

        with progress("Measuring the Monte Carlo error", REPLICATES) as advance:
            others = thread_map(rerun, np.random.default_rng(self._seed).spawn(REPLICATES))
        return float(np.std([self.loglik, *others], ddof=1))

    def forecast(
        self, steps: int, *, paths: int = PATHS, series: Any = 0, rng: Seed = None
    ) -> Forecast:
        """The next ``steps`` observations of one series, by its position or its name.

        In continuous time, a step is the median gap between the observations.
        """
        return predict(self, self._data, lambda _: [self._end], steps, paths, series, rng)

    def table(self) -> pd.DataFrame:
        """A row for each time: the observations, the states and the probabilities."""
        frame, names = self._data.frame, self._end.system.names
        outliers = [f"{name}_" for name in frame.columns] if frame.shape[1] > 1 else [""]
        labels = [f"{name}_{field[6:]}" for field in Figures._fields[:-2] for name in names]
        labels += ["jump_probability", *(f"{name}outlier_probability" for name in outliers)]
        return pd.concat(
            [frame, pd.DataFrame(np.hstack(self._figures), frame.index, labels)], axis=1
        )

    def events(self, probability: float = 0.5) -> pd.DataFrame:
        """The times at which a jump or an outlier is more probable than this.

        ``change`` is the step in the median of the first state, and ``residual`` is how far the
        most outlying series lies from the states' medians.
        """
        figures = self._figures
        median = figures.state_median[:, 0]
        columns = {
            "jump_probability": figures.jump_probability[:, 0],
            "outlier_probability": figures.outlier_probability.max(axis=1),
        }
        table = pd.DataFrame(columns, self._data.frame.index)
        likely = table.max(axis=1).to_numpy() > probability
        residuals = self._data.values - figures.state_median @ self._end.system.observation.T
        worst = residuals[np.arange(len(table)), figures.outlier_probability.argmax(axis=1)]
        return table.assign(change=np.diff(median, prepend=median[0]), residual=worst)[likely]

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
        if self._end.system.normal:
            return facts | {"log-likelihood": f"{self.loglik:,.2f} (exact)"}
        error = f"{self.loglik:,.2f} (Monte Carlo error {self.loglik_stderr:.2f})"
        return facts | {"particles": self._end.particles, "log-likelihood": error}

    def _tables(self) -> dict[str, pd.DataFrame]:
        last = np.array([part[-1] for part in self._figures[2:5]]).T
        caption = f"Last state, with its {100 * self.level:g}% interval"
        tables = {caption: pd.DataFrame(last, self._end.system.names, ["median", "low", "high"])}
        if len(events := self.events()):
            jumps, outliers = (events.iloc[:, :2] > 0.5).sum()
            caption = f"Probable jumps ({jumps:,}) and outliers ({outliers:,})"
            if len(events) > LISTED:
                caption += ": the largest of each"
                jumped = (events["jump_probability"] > 0.5).to_numpy()
                sizes = pd.Series(np.abs(np.where(jumped, events["change"], events["residual"])))
                ranks = sizes.groupby(jumped).rank(ascending=False)
                events = events.iloc[np.sort(np.argsort(ranks.to_numpy())[:LISTED])]
            shown = events.round(dict.fromkeys(events.columns[:2], 3))
            tables[caption] = shown.rename(index=show_time)
        return tables

    def _notes(self) -> list[str]:
        notes, system = list(self.notes), self._end.system
        if self.loglik_stderr > 1:
            notes.append("The Monte Carlo error is large: ask for more particles.")
        if any(abs(noise.beta) > MAX_SKEW for noise in system.sources):
            notes.append(
                "A β of ±1 is taken as ±0.999999: a jump on the other side is very unlikely, not "
                "impossible."
            )
        seen = ~np.isnan(self._data.values).all(axis=1)
        outlying = self._figures.outlier_probability[seen].max(axis=1) > 0.5
        if (runs := np.convolve(outlying, np.ones(LONG_RUN))).max() == LONG_RUN:
            first = self._data.frame.index[seen][runs.argmax() + 1 - LONG_RUN]
            notes.append(
                f"{LONG_RUN} or more observations in a row, from {show_time(first)}, are taken for "
                "outliers. If the state moved there, its noise needs a heavier tail: as it is, the "
                "state is late to follow, and the log-likelihood is too low by more than its error."
            )
        return notes

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.statespace import plot_states

        system = self._end.system
        direct = [np.array_equal(row, np.eye(len(row))[0]) for row in system.observation]
        shown = self._data.frame.loc[:, direct]  # the series that measure the first state itself
        bands, chances = self._figures[2:5], None if system.normal else self._figures[5:]
        return {"states": lambda: plot_states(shown, system.names, bands, self.level, chances)}
