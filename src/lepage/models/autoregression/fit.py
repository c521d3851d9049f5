"""The result of an autoregression."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.inference.remarks import clustering
from lepage.inference.summary import Summary
from lepage.models.autoregression.backtest import Backtest, backtest, fitted_breaches
from lepage.models.autoregression.lags import History, is_stationary, spread_out
from lepage.models.autoregression.paths import AutoregressionForecast, forecast
from lepage.models.model_fit import ModelFit
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.pose import Assumptions
from lepage.models.risk import RISKS, breach_note, percent
from lepage.numerics.types import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATIONARITY_DRAWS = 4000
DOUBTFUL = 0.95  # a probability of stationarity below this gets a note
WALK = -14, 5  # n·(root − 1) of a random walk is seldom outside these
FAN_STEPS = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AutoregressionFit(RegressionFit):
    """A fitted autoregression: a regression on ``lag1``, ``lag2``, ... that can also forecast.

    Attributes
    ----------
    lags : tuple of int
        The lags of the model.
    orders : DataFrame or None
        If the order was chosen: each order's greatest ``loglik`` on the same rows, and its
        ``probability`` by Laplace's approximation. The most probable was taken.
    """

    history: History
    lags: tuple[int, ...]
    orders: pd.DataFrame | None
    assumed: Assumptions

    @property
    def order(self) -> int:
        """The longest lag."""
        return max(self.lags, default=0)

    @cached_property
    def stationary_probability(self) -> float:
        """The share of the posterior, or of the normal approximation, that is stationary."""
        values = self.problem.values(self.estimate.sample(STATIONARITY_DRAWS))
        return float(is_stationary(spread_out(self.lags, values[:, 1 : 1 + len(self.lags)])).mean())

    @cached_property
    def largest_root(self) -> float:
        """The factor by which a shock's effect changes each step in the long run, at ``params``."""
        coefficients = spread_out(self.lags, self.params.to_numpy()[1 : 1 + len(self.lags)])
        return float(np.abs(np.roots(np.r_[1, -coefficients])).max(initial=0))

    def forecast(
        self, steps: int = 1, *, exog: Any = None, paths: int | None = None, rng: Seed = None
    ) -> AutoregressionForecast:
        """The next values: quantiles, paths, value at risk, expected shortfall and a fan chart.

        The parameters' uncertainty comes from the posterior, or for maximum likelihood from its
        normal approximation.

        Parameters
        ----------
        steps
            How far to go past the last value.
        exog
            The regressors at those times, unless the fit's own ``exog`` runs on that far.
        paths
            How many to simulate, rounded up to as many for each of 200 draws of the parameters.
            By default 10,000; up to 400,000 with Student-t noise, whose quantiles rest on them.
        rng
            A seed or a NumPy generator.
        """
        return forecast(self, steps, exog, paths, rng)

    def backtest(
        self,
        start: int | None = None,
        *,
        window: int | None = None,
        refits: int = 20,
        p: float | Sequence[float] = RISKS,
        tail: str = "lower",
        levels: float | Sequence[float] = (0.8, 0.95),
        method: str = "ml",
        rng: Seed = None,
    ) -> Backtest:
        """Forecast each later value from earlier ones, with stable, Student-t and normal noise.

        Parameters
        ----------
        start
            The rows of the first fit: by default half of them, but at most 1,000.
        window
            Fit only so many of the latest rows. By default the fits use all that came before.
        refits
            The number of fits, at even intervals. Each forecasts one step ahead until the next.
        p, tail
            The probabilities and the side of the value at risk.
        levels
            The levels of the intervals.
        method
            Of each fit. ``"bayes"`` is slower, and uses this fit's priors.
        rng
            A seed or a NumPy generator, for ``"bayes"``.
        """
        return backtest(self, start, window, refits, p, tail, levels, method, rng)

    def _stationarity_notes(self) -> list[str]:
        probability, excess = self.stationary_probability, self.n * (self.largest_root - 1)
        if probability >= DOUBTFUL and (excess < WALK[0] or self.largest_root < 0.9):
            return []
        if excess > WALK[1]:
            kind = "is explosive, so its forecasts grow without bound"
        else:
            kind = "may be a random walk, whose changes or returns are the better thing to model"
        return [
            f"The series {kind}: the largest root is {self.largest_root:.4f}, and the probability "
            f"of stationarity is {probability:.2f}."
        ]

    def _find_remarks(self) -> list[str]:
        notes = [
            breach_note(f"fitted {percent(p)} value at risk", count, self.n, p)
            for p, count in zip(RISKS, fitted_breaches(self, RISKS, "lower"), strict=True)
        ]
        notes.append(clustering(self.estimate, timed=True))
        if self.orders is not None and 0 < self.order == self.orders.index[-1]:
            notes.append("The order is the highest that was tried; consider a greater max_order.")
        return [*self._stationarity_notes(), *notes, *ModelFit._find_remarks(self)]

    def summary(self, level: float = 0.95) -> Summary:
        """As for a regression, with the order, stationarity and breaches of the value at risk."""
        summary, facts = super().summary(level), {}
        if self.orders is not None:
            facts["order"] = (
                f"{self.order}, the most probable ({self.orders['probability'].max():.2f}) "
                f"of 0 to {self.orders.index[-1]}"
            )
        facts["P(stationary)"] = f"{self.stationary_probability:.3f}"
        return replace(summary, facts={**summary.facts, **facts})

    def to_dict(self) -> dict[str, Any]:
        extra = {"order": self.order, "stationary_probability": self.stationary_probability}
        return super().to_dict() | extra | {"lags": self.lags, "orders": self.orders}

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        def fan(steps: int = FAN_STEPS, exog: Any = None) -> "Figure":
            return self.forecast(steps, exog=exog, rng=0).plot()

        # With regressors the future may be unknown.
        return ({} if self.history.exog.shape[1] else {"fan": fan}) | dict(super()._plots())
