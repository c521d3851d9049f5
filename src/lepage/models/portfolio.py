"""The risk of a portfolio, and each holding's contribution to it.

The portfolio's own returns are modelled and forecast, so the figures are those that a back-test of
that one series checks. They are shared out by Euler's rule: a holding's part is its mean return on
the days when the portfolio is at its value at risk, or beyond. Those days come from the past, with
each holding's returns rescaled to its volatility today (filtered historical simulation).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, find_column, listing, numbers, show_time
from lepage.data.dates import in_time_order, is_timed
from lepage.data.design import as_matrix
from lepage.data.oddities import looks_like_walk
from lepage.inference.results import Result
from lepage.inference.summary import Summary, show
from lepage.models.autoregression.choice import FEWEST_VARYING
from lepage.models.autoregression.fit import AutoregressionFit
from lepage.models.autoregression.model import autoregress
from lepage.models.forecasting.forecast import RISK, Forecast
from lepage.models.forecasting.outlook import MAX_STEPS
from lepage.models.risk import check_risks, percent
from lepage.numerics.checks import as_floats, check_count, check_number
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = ["value_at_risk", "expected_shortfall"]
FEWEST_DAYS = 50  # that share out a figure, where p would leave fewer; at most a quarter of all
STALE = 5  # rows over which a holding's price stands while its market is closed
RECENT = 2500  # rows from which those days come: ten years, as holdings' dependence drifts


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PortfolioRisk(Result):
    """A ``value_at_risk`` and an ``expected_shortfall``, in the sign of the returns.

    Attributes
    ----------
    contributions : DataFrame
        By holding: its ``weight``, its part of each figure, and its ``share`` of the shortfall.
        The parts add up. A hedge has a negative share.
    fit, forecast
        The model of the portfolio's returns, and the forecast of their running sums.
    unit : str
        That of the figures, in words.
    """

    contributions: pd.DataFrame
    fit: AutoregressionFit
    forecast: Forecast
    p: float
    tail: str
    unit: str

    @property
    def value_at_risk(self) -> float:
        """The sum of the portfolio's returns that is passed with probability ``p``."""
        return float(self.params["value_at_risk"])

    @property
    def expected_shortfall(self) -> float:
        """The mean of the sums beyond that."""
        return float(self.params["expected_shortfall"])

    def table(self) -> pd.DataFrame:
        """The ``contributions``."""
        return self.contributions.copy()

    def _errors(self) -> pd.Series:
        last = self.forecast.table(p=self.p, tail=self.tail).iloc[-1]
        return last[[f"{name}_error" for name in MEASURES]]

    def summary(self) -> Summary:
        fit = self.fit
        facts: dict[str, object] = {"holdings": len(self.contributions), "rows": self.n}
        facts["model"] = f"{fit.model.volatility} volatility, {fit.problem.family.name} noise"
        times = self.forecast.times
        if times.dtype.kind == "M":
            facts["horizon"] = " to ".join(dict.fromkeys(map(show_time, times[[0, -1]])))
        facts["unit"] = self.unit
        for name, error in zip(MEASURES, self._errors(), strict=True):
            label = f"{percent(self.p)} {name.replace('_', ' ')}"
            facts[label] = f"{show(self.params[name])} (Monte Carlo error {show(error)})"
        title = f"Risk of the portfolio over {counted(len(times), 'step')}"
        notes = [*self.notes, *self.forecast.summary(p=self.p, tail=self.tail).notes]
        return Summary(title, facts, {"Contributions": self.contributions}, notes)

    def to_dict(self) -> dict[str, Any]:
        asked = {"steps": len(self.forecast.times), "p": self.p, "tail": self.tail}
        figures = {**self.params, **self._errors(), "contributions": self.contributions}
        return super().to_dict() | asked | figures | {"converged": self.fit.converged}

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.forecast import plot_contributions

        own = {"contributions": lambda: plot_contributions(self.contributions)}
        return own | {"volatility": self.fit._plots()["volatility"], **self.forecast._plots()}


def portfolio_risk(
    returns: Any,
    weights: Any = None,
    *,
    steps: int = 1,
    p: float = RISK,
    tail: str = "lower",
    prices: bool = False,
    rng: Seed = None,
    **model: Any,
) -> PortfolioRisk:
    """Value at risk and expected shortfall of a portfolio, with each holding's contribution.

    Parameters
    ----------
    returns
        A table with a column for each holding. An index of dates puts it in order. Rows in which
        a holding's return is missing are left out; a price stands for up to five rows.
    weights
        By name, or one for each column; by default equal, summing to 1. They are not rescaled, and
        are restored at each step. A short position is negative.
    steps
        The horizon. The risk is of the sum of so many returns.
    p, tail
        The probability, and the side that is the risk.
    prices
        Whether the table holds prices. The figures are then in the unit of the weights: money for
        amounts held, percent for percentages, and a fraction of the whole for fractions.
    rng
        A seed or a NumPy generator.
    **model
        For ``autoregress``, such as ``noise``, ``volatility`` and ``method``.
    """
    steps, p = check_count("steps", steps, 1, MAX_STEPS), check_number("p", p, 0, 0.5)
    check_risks(p, tail)
    table, weights = _holdings(as_matrix(returns), weights)
    # A blank row among dates is a holiday or a gap, as if it were not there.
    table, notes = in_time_order(table.dropna(how="all") if is_timed(table.index) else table)
    table = _returns(table, notes) if prices else _no_prices(table)
    table.loc[:, weights == 0] = 0.0  # nothing that is not held can cost a row
    own = (table @ weights).rename("portfolio returns")
    if (lost := table[own.isna() & table.notna().any(axis=1)].isna()).size:
        lacking = listing(table.columns[lost.any()])
        notes.append(f"Left out {counted(len(lost), 'row')} without a return of {lacking}.")
    generator = np.random.default_rng(rng)
    plain: dict[str, Any] = {"season": None, "difference": 0, "log": False}
    fit = autoregress(own[own.notna().cummax() | own.isna().all()], rng=generator, **plain | model)
    forecast = fit.forecast(steps, rng=generator).total()
    figures = forecast.table(p=p, tail=tail).iloc[-1][MEASURES].rename(None)
    recent = table[own.notna()].iloc[-RECENT:]
    days, drifts = _filtered(recent) * weights, steps * weights * recent.median().to_numpy()
    shares = _shares(days if tail == "lower" else -days, p)
    # A shortfall may be infinite.
    parts = drifts[:, None] + shares * np.where(shares == 0, 0.0, figures - drifts.sum())
    shortfall = figures["expected_shortfall"]
    columns = dict(zip(MEASURES, parts.T, strict=True))
    share = parts[:, 1] / shortfall if 0 < abs(shortfall) < np.inf else shares[:, 1]
    columns = {"weight": weights, **columns, "share": share}
    return PortfolioRisk(
        n=fit.n,
        params=figures,
        notes=tuple(dict.fromkeys([*notes, *fit.notes])),
        contributions=pd.DataFrame(columns, table.columns.rename("holding")),
        fit=fit,
        forecast=forecast,
        p=p,
        tail=tail,
        unit=(
            f"that of the weights, which add up to {weights.sum():,.10g}"
            if prices
            else "that of the returns, times the weights"
        ),
    )


def _holdings(frame: pd.DataFrame, weights: Any) -> tuple[pd.DataFrame, Floats]:
    """The columns that are held, as numbers, and their weights."""
    if isinstance(weights, pd.Series) and isinstance(weights.index, pd.RangeIndex):
        weights = weights.to_numpy()
    dated = [name for name, column in frame.items() if column.dtype.kind == "M"]
    frame = frame.set_index(dated[0]) if dated else frame
    names = list(frame)
    if isinstance(weights, Mapping | pd.Series):
        names, weights = list(dict(weights)), list(dict(weights).values())
    if not names:
        raise ValueError("the portfolio has no holdings")
    held = as_floats("weights", np.full(len(names), 1 / len(names)) if weights is None else weights)
    if held.shape != (len(names),):
        raise ValueError(f"`weights=` needs a number for each of {listing(names)}")
    if not (np.isfinite(held).all() and held.any()):
        raise ValueError("the weights must be finite, and not all 0")
    columns = [find_column(frame, name) for name in names]
    if len(set(columns)) < len(columns):
        raise ValueError(f"`weights=` names a column twice: {listing(names)}")
    return pd.DataFrame({name: numbers(frame[name]) for name in columns}, frame.index), held


def _returns(prices: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Simple ones, since those of the holdings add up to the portfolio's."""
    if (wrong := (prices <= 0).any()).any():
        raise ValueError(f"{listing(prices.columns[wrong])} must be positive to be prices")
    # To leave such a row out would lose two days of every holding, a crash among them.
    known = prices.ffill(limit=STALE).where(prices.notna().any(axis=1), axis=0)
    if (stale := known.count() - prices.count()).any():
        notes.append(
            f"Carried the last price forward over {counted(stale.sum(), 'missing value')} of "
            f"{listing(prices.columns[stale > 0])}."
        )
    return (known / known.shift() - 1).iloc[1:]


def _no_prices(table: pd.DataFrame) -> pd.DataFrame:
    if (table.min() > 0).all():  # a deposit's returns look like prices too, but not a share's
        for name, column in table.items():
            if looks_like_walk(column.dropna().to_numpy()):
                raise ValueError(f"{name!r} looks like prices, not returns; give `prices=True`")
    return table


def _filtered(table: pd.DataFrame) -> Floats:
    """Each holding's returns round their median, as they would be at its next step's volatility."""

    def rescaled(returns: Floats) -> Floats:
        advance(1)
        moves = returns - np.median(returns)
        if len(returns) < FEWEST_VARYING:
            return moves
        known: dict[str, Any] = {"noise": "student-t", "volatility": "score", "method": "ml"}
        try:  # a last value of no interest makes the fit give the next scale too
            scales = autoregress(np.r_[moves, 0.0], 0, **known).volatility.to_numpy()
        except ValueError:  # cash, or another holding whose returns are nearly all the same
            return moves
        return moves * scales[-1] / scales[:-1]

    with progress("Filtering the holdings", table.shape[1]) as advance:
        return np.transpose(thread_map(rescaled, list(table.to_numpy().T)))


def _shares(days: Floats, p: float) -> Floats:
    """By holding, its share of the total on the days round the p-quantile, and on those beyond."""
    ordered, rank = days[np.argsort(days.sum(axis=1))], round(p * len(days))
    count = max(rank, min(FEWEST_DAYS, len(days) // 4), 1)
    first = max(rank - count // 2, 0)
    sums = np.c_[ordered[first : first + count].sum(axis=0), ordered[:count].sum(axis=0)]
    return sums / sums.sum(axis=0)
