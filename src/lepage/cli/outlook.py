"""What ``lepage forecast`` shows: a fit, its forecast and perhaps its back-test, as one result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from lepage.data.dates import in_time_order
from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.models.autoregression.backtest import Backtest
from lepage.models.autoregression.fit import FAN_STEPS, AutoregressionFit
from lepage.models.autoregression.model import autoregress
from lepage.models.autoregression.paths import MAX_STEPS
from lepage.models.forecast import Forecast
from lepage.numerics.checks import check_count, check_number
from lepage.numerics.types import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Request:
    """The command's options for the forecast, checked before any fit starts."""

    steps: int | None
    level: float
    p: float
    tail: str
    backtest: Mapping[str, Any] | None

    def __post_init__(self) -> None:
        check_count("steps", 1 if self.steps is None else self.steps, 1, MAX_STEPS)
        check_number("level", self.level, 0, 1)
        check_number("p", self.p, 0, 1)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Outlook(Fit):
    """The fit's parameters and draws, with the forecast as the main table."""

    fit: AutoregressionFit
    forecast: Forecast
    backtest: Backtest | None
    request: Request

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self.forecast.table(self.request.level, self.request.p, self.request.tail)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        return self._table

    def summary(self) -> Summary:
        asked = self.request
        parts = [self.fit.summary(), self.forecast.summary(asked.level, asked.p, asked.tail)]
        facts = dict(parts[0].facts)
        if self.backtest is not None:
            parts.append(self.backtest.summary())
            facts |= {f"back-test {name}": value for name, value in parts[-1].facts.items()}
        tables = {caption: table for part in parts for caption, table in part.tables.items()}
        notes = dict.fromkeys(note for part in parts for note in part.notes)
        return Summary(parts[0].title, facts, tables, list(notes))

    def to_dict(self) -> dict[str, Any]:
        record = self.fit.to_dict() | {f"next_{k}": v for k, v in self._table.iloc[0].items()}
        record |= {"forecast": self._table, "notes": list(self.summary().notes)}
        if self.backtest is not None:
            record["backtest"] = self.backtest.to_dict()
        return record

    def _arviz_groups(self) -> dict[str, Mapping[str, Any]]:
        return self.fit._arviz_groups()

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        tests = {} if self.backtest is None else self.backtest._plots()
        own = {kind: plot for kind, plot in self.fit._plots().items() if kind != "fan"}
        return {**self.forecast._plots(), **tests, **own}


def outlook(
    keywords: Mapping[str, Any], request: Request, y: pd.Series, rng: Seed, exog: Any = None
) -> Outlook:
    """Fit, forecast and test."""
    fit = autoregress(y, exog=exog, rng=rng, **keywords)
    told = in_time_order(y)[1]  # the reader has said these already
    fit = replace(fit, notes=tuple(note for note in fit.notes if note not in told))
    ahead = len(fit.history.exog) - len(fit.history.series)
    forecast = fit.forecast(
        request.steps or (FAN_STEPS if exog is None else max(ahead, 1)), rng=rng
    )
    backtest = None
    if request.backtest is not None:
        p, levels = sorted({request.p, 0.05}), sorted({request.level, 0.8})
        backtest = fit.backtest(**request.backtest, p=p, levels=levels, tail=request.tail)
    return Outlook(
        n=fit.n,
        params=fit.params,
        stderr=fit.stderr,
        draws=fit.draws,
        fit=fit,
        forecast=forecast,
        backtest=backtest,
        request=request,
    )
