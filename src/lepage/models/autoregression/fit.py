"""The result of an autoregression."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lepage.data.columns import counted
from lepage.data.dates import next_dates
from lepage.data.design import Design
from lepage.inference.estimate import Estimate
from lepage.inference.predictive import Predictive
from lepage.inference.remarks import better_families
from lepage.models.autoregression import remarks
from lepage.models.autoregression.choice import contenders
from lepage.models.autoregression.history import PLACE, History
from lepage.models.autoregression.options import Options
from lepage.models.autoregression.pose import Model
from lepage.models.autoregression.process import LARGEST_RESPONSE, last_whole_row, start
from lepage.models.autoregression.refits import Refits
from lepage.models.autoregression.structure import is_stationary
from lepage.models.forecasting.backtest import backtest
from lepage.models.forecasting.forecast import Forecast
from lepage.models.forecasting.outlook import MAX_STEPS, Outlook, draws_for, paths_for
from lepage.models.forecasting.verdict import Backtest
from lepage.models.model_fit import DENSITY_DRAWS, LOO_TERMS, ModelFit, NewRows
from lepage.models.regression.fit import RegressionFit
from lepage.models.risk import RISKS
from lepage.numerics.checks import check_count
from lepage.numerics.types import Floats, Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATIONARITY_DRAWS = 4000
FAN_STEPS = 10
LEVEL_ROOT = 0.5  # a series that keeps more of a shock than this is a level, and not a flow


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AutoregressionFit(RegressionFit):
    """A fitted autoregression: a regression on ``lag1``, ``lag2``, ... that can also forecast.

    Attributes
    ----------
    model : Model
        Its ``structure`` (``lags``, ``differences``, ``averages`` and ``log``), and the name of
        its ``volatility``.
    chosen : tuple of str
        Which of the structure, the order, the volatility and the noise were chosen by evidence.
    orders : DataFrame or None
        If the order was chosen: each order's greatest ``loglik`` on the same rows, and its
        ``probability`` by Laplace's approximation. The most probable was taken.
    """

    history: History
    model: Model
    orders: pd.DataFrame | None = None
    chosen: tuple[str, ...] = ()
    options: Options | None = None  # what the user settled, from which a back-test chooses again

    @classmethod
    def made(
        cls, found: Estimate, design: Design, history: History, model: Model, **more: Any
    ) -> Self:
        own = {"design": design, "history": history, "model": model, "splits": False}
        return cls._of(found, history.notes, dropped=design.dropped, **own, **more)

    @property
    def lags(self) -> tuple[int, ...]:
        """The lags of the model."""
        return self.model.structure.lags

    @property
    def order(self) -> int:
        """The longest lag."""
        return self.model.structure.order

    @cached_property
    def stationary_probability(self) -> float:
        """The share of the posterior, or of the normal approximation, that is stationary.

        It is of the differences, if the series is differenced.
        """
        values = self.problem.values(self.estimate.sample(STATIONARITY_DRAWS))
        coefficients = self.model.structure.spread_out(values[:, 1 : 1 + len(self.lags)])
        return float(is_stationary(coefficients).mean())

    @cached_property
    def largest_root(self) -> float:
        """The factor by which a shock's effect changes each step in the long run, at ``params``."""
        terms = self.model.structure.spread_out(self.params.to_numpy()[1 : 1 + len(self.lags)])
        return float(np.abs(np.roots(np.r_[1, -terms])).max(initial=0))

    @property
    def is_flow(self) -> bool:
        """Whether the series is like returns, whose sums matter, and not a level like a price."""
        level = self.model.structure.differences or self.largest_root > LEVEL_ROOT
        return bool(not level and self.history.series.min() < 0)

    @property
    def usual_steps(self) -> int:
        """How far the fan chart and the command go by default: ten steps, or a whole season."""
        lags, differences, averages, _ = self.model.structure
        return max([FAN_STEPS, *lags, *differences, *averages])

    @property
    def volatility(self) -> pd.Series:
        """Each row's scale given the rows before it, at ``params``; after any logarithm."""
        scales = self.problem.residuals(self.estimate.theta)[1] * self.problem.y_unit
        return pd.Series(scales, self.problem.index, name="volatility")

    def _at_estimate(self) -> Floats:
        return super()._at_estimate() - remarks.log_jacobian(self.problem, self.model)

    def pointwise(self) -> pd.DataFrame:
        table = super().pointwise()
        if self.draws:
            table[["loglik", "elpd"]] -= remarks.log_jacobian(self.problem, self.model)[:, None]
        return table.assign(response=self.history.series.to_numpy()[self._places])

    @property
    def _places(self) -> Any:
        return self.design.extra[PLACE].astype(int)

    def predict(self, new: Any = None, level: float = 0.95) -> pd.DataFrame:
        """As for a regression: each fitted row given those before it, or rows of the lags."""
        table = super().predict(new, level)
        return np.exp(table) if self.model.structure.log else table

    def _means(self, law: Predictive, shifts: Floats) -> Floats:
        if not self.model.structure.log:
            return super()._means(law, shifts)
        if np.isfinite(self.problem.tail_power(self.estimate.theta)):
            raise ValueError(
                f"{self.history.series.name!r} has no mean, since its logarithm has a heavy tail; "
                "`predict` gives its centre, and `log=False` or `noise='normal'` a mean"
            )
        variance = self.problem.law(self.estimate.theta).var()  # of a normal law
        return np.exp(law.centres + law.scales * (shifts + law.scales * variance / 2))

    @property
    def _is_regression(self) -> bool:
        return not (self.problem.predictor.serial or self.model.structure.differences)

    def _new_rows(self, new: Any) -> NewRows:
        if new is not None and not self._is_regression:
            raise ValueError("this model's rows depend on the whole past; use `forecast`")
        return super()._new_rows(new)

    def logpdf(self, later: Any = None, exog: Any = None) -> pd.Series:  # type: ignore[override]
        """The log of the predictive density of each ``later`` value, one step ahead.

        ``later`` continues the series, and ``exog`` its regressors. Each value is judged given all
        before it, with no new fit; NaN where it, or a value that it looks back on, is missing.
        Without ``later``, these are the fitted rows'.
        """
        logs, y = self._one_step(later, exog, "logpdf")
        return logs - y if self.model.structure.log else logs

    def cdf(self, later: Any = None, exog: Any = None) -> pd.Series:  # type: ignore[override]
        """The predictive probability of at most each ``later`` value, as for ``logpdf``."""
        return np.exp(self._one_step(later, exog, "logcdf")[0]).rename("cdf")

    def _one_step(self, later: Any, exog: Any, method: str) -> tuple[pd.Series, Floats]:
        problem, serial = self.problem, self.problem.predictor.serial
        draws = int(np.clip(LOO_TERMS // self.n, 50, DENSITY_DRAWS)) if serial else DENSITY_DRAWS
        if later is None:
            return self._at(self._own_rows(), problem.response, method, draws), problem.response
        history, places = self.history.continued(later, exog)
        design = history.design(self.model.structure)
        new = np.isin(design.extra[PLACE], places)
        design, first = (design, int(np.sum(~new))) if serial else (design.take(new), 0)
        y, labels = design.y[first:], pd.Index(design.extra[PLACE][first:].astype(int))
        known = problem.predictor.on(design, problem.y_unit)
        standard, limits = (design.y - problem.y_centre) / problem.y_unit, problem.limits
        rows = NewRows(labels, np.ones(len(y), bool), known, standard, limits, first)
        logs = self._at(rows, y, method, draws).reindex(places.to_numpy()).set_axis(places.index)
        return logs, pd.Series(y, labels).reindex(places.to_numpy()).to_numpy()

    def forecast(
        self,
        steps: int = 1,
        *,
        later: Any = None,
        exog: Any = None,
        paths: int | None = None,
        rng: Seed = None,
    ) -> Forecast:
        """The next values: quantiles, paths, value at risk, expected shortfall and a fan chart.

        The parameters' uncertainty comes from the posterior, or for maximum likelihood from its
        normal approximation. ``total()`` of the result is the forecast of the running sums.

        Parameters
        ----------
        steps
            How far to go past the last value.
        later
            Values that have come since the fit. The forecast starts after them, with no new fit.
        exog
            The regressors at the later values and at the steps, unless the fit's own ``exog`` runs
            on that far.
        paths
            How many to simulate, rounded up to as many for each draw of the parameters.
            By default from 400,000 for a few steps to 10,000 for many.
        rng
            A seed or a NumPy generator.
        """
        steps, generator = check_count("steps", steps, 1, MAX_STEPS), np.random.default_rng(rng)
        history, structure, size = self.history, self.model.structure, paths_for(steps, paths)
        if steps * np.log(max(self.largest_root, 1)) > np.log(LARGEST_RESPONSE):
            raise ValueError(
                f"the forecast is explosive (the largest root is {self.largest_root:.4f}) and "
                "would overflow; ask for fewer steps, or model the series' changes or logarithm"
            )
        since = 0 if later is None else len(later)
        history = history.continued(later, exog)[0] if since else history
        future = self.history.future(exog, steps, history, since)
        row = last_whole_row(history.series, self._places, structure.reach)
        given = structure, history, history.design(structure), np.array([row])
        thetas = draws_for(self.estimate, steps)
        last = structure.transformed(history.series)[self._places[row] :]
        notes = [*self._convergence_notes(), *self._stationarity_notes()]
        if np.isnan(last).any():
            notes.append("Some of the last values are missing; the forecast averages over them.")
        return Outlook(
            n=self.n,
            params=self.params,
            notes=tuple(notes),
            history=history.series,
            process=start(self.problem, thetas, *given, future).through(last, generator),
            index=next_dates(history.series.index, steps),
            size=size,
            seed=int(generator.integers(2**62)),
        )

    def backtest(
        self,
        start: int | None = None,
        *,
        steps: int = 1,
        total: bool | None = None,
        window: int | None = None,
        refits: int = 20,
        p: float | Sequence[float] = RISKS,
        tail: str = "lower",
        levels: float | Sequence[float] = (0.8, 0.95),
        method: str = "ml",
        rng: Seed = None,
    ) -> Backtest:
        """Forecast each later value from earlier ones, under each family of noise.

        What was chosen by evidence is chosen again from earlier rows, as are rounding and limits.

        Parameters
        ----------
        start
            The rows of the first fit: by default half of them, but at most 1,000.
        steps
            How far each forecast goes. The spans do not overlap.
        total
            Whether to judge the sum of those steps, or the last alone. By default the sum, as for
            returns, if the series has negative values and is neither differenced nor persistent.
        window
            Fit only so many of the latest rows. By default the fits use all that came before.
        refits
            The number of fits, at even intervals. Each makes the forecasts until the next.
        p, tail
            The probabilities and the side of the value at risk.
        levels
            The levels of the intervals.
        method
            Of each fit. ``"bayes"`` is slower, and uses this fit's priors.
        rng
            A seed or a NumPy generator.
        """
        total = self.is_flow if total is None else total
        asked: Any = {"p": p, "tail": tail, "levels": levels, "steps": steps, "total": total}
        assert self.options is not None
        subject = Refits(self.history, self.model, self.problem, self.options, method, self.made)
        return backtest(
            subject, self.params, start=start, window=window, refits=refits, rng=rng, **asked
        )

    def _stationarity_notes(self) -> list[str]:
        return remarks.stationarity(self.n, self.largest_root, self.stationary_probability)

    def _find_remarks(self) -> list[str]:
        notes = [*self._stationarity_notes(), *remarks.of_risk(self, self.model)]
        orders = self.orders
        if orders is not None and 0 < orders["probability"].idxmax() == orders.index[-1]:
            notes.append("The order is the highest that was tried; `max_order=` tries more.")
        return [*notes, *ModelFit._find_remarks(self)]

    def _better_families(self) -> list[str]:
        if "noise" in self.chosen:  # they have been compared
            return []
        return better_families(self.estimate, among=contenders(self.model, self.estimate))

    def _facts(self) -> dict[str, object]:
        facts = super()._facts() | {"volatility": self.model.volatility}
        if self.chosen:
            facts["chosen by evidence"] = remarks.choices(self.model, self.problem, self.chosen)
        if self.orders is not None:
            probability = self.orders["probability"]
            facts["order"] = (
                f"{probability.idxmax()}, the most probable ({probability.max():.2f}) "
                f"of 0 to {probability.index[-1]}"
            )
        if reach := self.model.structure.reach:
            facts["given"] = f"the first {counted(reach, 'value')}"
        if self.lags:
            after = ", once differenced" if self.model.structure.differences else ""
            facts["P(stationary)"] = f"{self.stationary_probability:.3f}{after}"
        return facts

    def to_dict(self) -> dict[str, Any]:
        _, differences, averages, log = self.model.structure
        return super().to_dict() | {
            "order": self.order,
            "stationary_probability": self.stationary_probability,
            "lags": self.lags,
            "orders": self.orders,
            "difference": differences,
            "moving_average": averages,
            "log": log,
            "volatility": self.model.volatility,
            "chosen": self.chosen,
        }

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        def fan(steps: int = self.usual_steps, exog: Any = None) -> "Figure":
            return self.forecast(steps, exog=exog, rng=0).plot()

        def volatility() -> "Figure":
            from lepage.plots.forecast import plot_volatility

            ends = self.problem.law(self.estimate.theta).ppf([RISKS[0], 1 - RISKS[0]])
            return plot_volatility(self.residuals, self.volatility, ends, RISKS[0])

        # With regressors the future may be unknown.
        own = {} if self.history.exog.shape[1] else {"fan": fan}
        shared = dict(super()._plots() if self._is_regression else ModelFit._plots(self))
        shared.pop("curves", None)  # which need a table of variables
        return own | {"volatility": volatility} | shared
