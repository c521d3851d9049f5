"""The result of fitting a state-space model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.data.columns import listing, show_time
from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.inference.surrogate import TOLERANCE
from lepage.models.forecasting.forecast import Forecast
from lepage.models.forecasting.verdict import Backtest
from lepage.models.risk import RISKS
from lepage.models.statespace.backtest import backtest
from lepage.models.statespace.ending import Ending
from lepage.models.statespace.events import find_bursts
from lepage.models.statespace.later import Case, continued, read_later
from lepage.models.statespace.model import StateSpace
from lepage.models.statespace.observations import Observations, find_fill_values
from lepage.models.statespace.one_step import one_step_ahead
from lepage.models.statespace.precise import last_state, precise_loglik
from lepage.models.statespace.prediction import predict
from lepage.models.statespace.states import States
from lepage.models.statespace.unknowns import Unknowns
from lepage.numerics.checks import check_count
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORECAST_PATHS = 50_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StateSpaceFit(Fit):
    """The parameters of a state-space model: their posterior, or their maximum likelihood.

    ``model`` is the ``StateSpace`` at ``params``, for the series less its season and regressors.
    ``states`` and ``loglik`` are those of that model, so they leave out the parameters'
    uncertainty; ``forecast``, ``logpdf`` and ``cdf`` include it. A fixed parameter has standard
    error 0.

    ``surrogate_error`` is how far the worst posterior mean or sd was measured to be off, as a share
    of its ``stderr``, apart from the chains' own error. It is 0 with an exact likelihood, and for
    maximum likelihood.
    """

    model: StateSpace
    method: str
    surrogate_error: float
    _data: Observations
    _unknowns: Unknowns
    _scenarios: tuple[tuple[Floats, Floats], ...]  # a few draws of the values and coefficients
    _reached: bool  # whether a search reached its maximum
    _burst: int
    _seed: int
    _fitters: dict[str, Callable[..., Any]]  # by noise: maximum likelihood on other rows
    _smoothed: bool = True

    @property
    def converged(self) -> bool:
        """Whether the chains have converged and the filter has confirmed their draws to 0.1 sd.

        For maximum likelihood, whether the search reached a maximum.
        """
        return self._reached and self.surrogate_error < TOLERANCE and super().converged

    @cached_property
    def states(self) -> States:
        """The smoothed states, with the probability of a jump or an outlier at each time.

        The rows of a burst count as outliers, and the state is smoothed without them.
        """
        data, system = self._data, self.model._system
        states = self.model._estimate(data, self._smoothed, rng=self._seed)
        figures = states._figures
        if self._smoothed and (burst := find_bursts(system, data, figures, self._burst)).any():
            rest = replace(data, values=np.where(burst[:, None], np.nan, data.values))
            figures = self.model._estimate(rest, True, rng=self._seed)._figures
            figures.outlier_probability[burst & data.seen] = 1.0
        loglik, error = self._loglik
        return replace(
            states, loglik=loglik, _loglik_error=error, _figures=figures, _burst=self._burst
        )

    @cached_property
    def _loglik(self) -> tuple[float, float]:
        return precise_loglik(self.model._system, self._data)

    @property
    def loglik(self) -> float:
        """The log-likelihood at ``params``."""
        return self._loglik[0]

    @property
    def season(self) -> Any:
        """The season's effect at each time, or None if the fit has no season."""
        effect = self._data.effects().get("season")
        return None if effect is None else self._data.like_input(effect[:, None], [0], "season")

    def table(self, level: float = 0.95) -> pd.DataFrame:
        table = super().table(level)
        for one in self._unknowns.free if self.method == "ml" else ():
            value, error, *ends = table.loc[one.name]
            if one.logarithmic and value > 0:  # the likelihood is nearer to normal in logarithms
                reach = min(NormalDist().inv_cdf((1 + level) / 2) * error / value, 50)
                ends = [value * np.exp(-reach), value * np.exp(reach)]
            table.loc[one.name, ["low", "high"]] = np.clip(ends, *one.ends)
        return table

    def forecast(
        self,
        steps: int,
        *,
        later: Any = None,
        exog: Any = None,
        times: Any = None,
        paths: int = FORECAST_PATHS,
        rng: Seed = None,
    ) -> Forecast:
        """The next ``steps`` observations, over 25 draws of the parameters.

        ``later`` holds values that have come since the fit, at ``times`` as for ``logpdf``; the
        forecast starts after them. ``exog`` holds the regressors at those values and at the steps.
        """
        data, cases = self._data, self._cases()
        notes: tuple[str, ...] = ()
        if later is not None:
            values, gaps = read_later(data, later, "later", times)
            far, notes = find_fill_values(data, values.to_numpy())
            columns = data.later_columns(exog, len(values) + check_count("steps", steps, 1))
            known, ahead = np.split(columns, [len(values)])
            cases = [continued(case, values.mask(far), gaps, known) for case in cases]
            data, exog = cases[0][1], None if exog is None else ahead[:, : data.exog.shape[1]]
        elif times is not None:
            raise ValueError("`times=` are those of `later=`, which is not given")

        def end(case: Case) -> tuple[Ending, Floats]:
            return last_state(*case), case[1].coefficients

        found = predict(self, data, lambda: thread_map(end, cases), steps, paths, 0, rng, exog)
        return replace(found, notes=found.notes + notes)

    def logpdf(self, new: Any, *, exog: Any = None, times: Any = None) -> Any:
        """The log-density of values that continue the series, each given all before it.

        The parameters are not fitted again. ``exog`` and ``times`` are those of the new values.
        """
        return one_step_ahead(self._cases(), new, exog, times)[0]

    def cdf(self, new: Any, *, exog: Any = None, times: Any = None) -> Any:
        """As ``logpdf``, the probability of a lower value; a tie by rounding counts half."""
        return one_step_ahead(self._cases(), new, exog, times)[1]

    def backtest(
        self,
        start: int | None = None,
        *,
        refits: int = 5,
        p: float | Sequence[float] = RISKS,
        tail: str = "lower",
        levels: float | Sequence[float] = (0.8, 0.95),
        rng: Seed = None,
    ) -> Backtest:
        """Forecast each later value from earlier ones, with this fit's noises and with normal ones.

        Parameters
        ----------
        start
            The observations of the first fit: by default half of them, but at most 1,000.
        refits
            The number of fits, by maximum likelihood. Each finds its own season and rounding, and
            makes the forecasts until the next, one step ahead.
        p, tail
            The probabilities and the side of the value at risk.
        levels
            The levels of the intervals.
        rng
            A seed or a NumPy generator.
        """
        return backtest(self._data, self._fitters, self.params, start, refits, p, tail, levels, rng)

    def _cases(self) -> list[Case]:
        """The model and its data under each of a few draws of the parameters."""
        datas = [self._data.less(coefficients) for _, coefficients in self._scenarios]
        pairs = zip(self._scenarios, datas, strict=True)
        return [(self._unknowns.model(values, data)._system, data) for (values, _), data in pairs]

    def summary(self) -> Summary:
        states, table = self.states, self.table()
        facts = states._facts()
        if periods := self._data.regressors.periods:
            swing = np.ptp(self._data.effects().get("season", 0.0))
            facts["season"] = (
                f"{' and '.join(map('{:.5g}'.format, periods))} steps, with a range of {swing:.4g}"
            )
        if self.surrogate_error:
            facts["error of the estimates"] = f"{self.surrogate_error:.2f} stderr (measured)"
        notes = [*self._convergence_notes(), *self.notes, *states._notes(), *self._remarks(table)]
        title = f"State-space fit ({self._unknowns.kind}) of {self._data.frame.columns[0]}"
        if self.draws:
            shown = {"Posterior mean, sd and 95% interval": table}
        elif self.stderr.any():
            shown = {"Maximum likelihood: estimate, standard error and 95% interval": table}
        else:
            shown = {"Fixed parameters": self.params.to_frame("value")}
        return Summary(title, facts, shown | states._tables(), list(dict.fromkeys(notes)))

    def _convergence_notes(self) -> list[str]:
        start = "NOT CONVERGED: do not rely on these estimates."
        if not self._reached:
            return [f"{start} The search found no clear maximum; use `method='bayes'`."]
        if not self.surrogate_error < TOLERANCE:
            return [
                f"{start} The filter does not confirm the draws: they are off by about "
                f"{self.surrogate_error:.2g} of a stderr. Fix a parameter that the data say little "
                "about, or raise `particles=`."
            ]
        return super()._convergence_notes()

    def _remarks(self, table: pd.DataFrame) -> list[str]:
        notes, names = [], [one.name for one in self._unknowns.free]
        for name, (low, high) in table.loc[names, ["low", "high"]].iterrows():
            source, _, field = name.rpartition("_")
            if field == "alpha" and low > 1.6 and high > 1.98:
                notes.append(f"The {source} noise may well be normal: its α reaches 2.")
            if field == "scale" and high > 100 * low:
                notes.append(f"The data say little about {name}, but that it is small.")
        if pinned := [name for name in names if np.isnan(self.stderr[name])]:
            notes.append(f"At a boundary, and so without a standard error: {listing(pinned)}.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        states = self.states
        events = states.events()
        events = events.set_axis(pd.Index(map(show_time, events.index), name="time")).reset_index()
        own = {"method": self.method, "surrogate_error": self.surrogate_error}
        own |= {"resolution": self._unknowns.step, "events": events.to_dict("records")}
        return super().to_dict() | own | states._entries() | self._data.effects()

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.draws import plot_posterior, plot_trace

        plots = dict(self.states._plots())
        if self.draws:
            plots["posterior"] = lambda: plot_posterior(self.draws)
            plots["trace"] = lambda: plot_trace(self.draws)
        return plots
