"""The result of a back-test."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from lepage.inference.remarks import CLEARLY
from lepage.inference.results import Result
from lepage.inference.summary import Summary
from lepage.models.risk import SIGNIFICANT, breach_note, coverage_test, independence_test, percent
from lepage.numerics.types import Bools, Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Backtest(Result):
    """How ``n`` forecasts turned out, under each family of noise.

    Attributes
    ----------
    probabilities : DataFrame
        By time and noise: the forecast's probability of a value below the one that came. Under a
        right model these are independent and uniform.
    scores : DataFrame
        Likewise, the forecast's log-density at that value. Higher is better.
    outcomes : Series
        The values that came, or their sums.
    shortfalls : DataFrame
        By time, and by noise and probability: the expected shortfall that was forecast.
    in_sample : DataFrame
        For contrast, by noise: the ``loglik`` of one fit to all rows, and how often they breach its
        value at risk.
    unconverged : Series
        By noise, the number of fits that did not converge.
    """

    probabilities: pd.DataFrame
    scores: pd.DataFrame
    outcomes: pd.Series
    shortfalls: pd.DataFrame
    in_sample: pd.DataFrame
    unconverged: pd.Series
    horizon: str
    risks: Floats
    tail: str
    levels: Floats
    facts: Mapping[str, object]

    def _breaches(self, noise: str) -> dict[str, tuple[float, Bools]]:
        """Each limit's name, the rate at which it should be breached, and where it was."""
        below = self.probabilities[noise].to_numpy()
        beyond = below if self.tail == "lower" else 1 - below
        return {f"{percent(p)} value at risk": (p, beyond < p) for p in self.risks} | {
            f"{percent(level)} interval": (1 - level, np.abs(2 * below - 1) > level)
            for level in self.levels
        }

    def table(self) -> pd.DataFrame:
        """For each noise and limit: the ``breaches``, the number ``expected``, and two p-values.

        ``p_coverage`` is Kupiec's test of the number, and ``p_independence`` Christoffersen's test
        that breaches do not follow one another.
        """
        rows = [
            (
                *(noise, limit, breached.sum(), p * self.n),
                *(coverage_test(breached.sum(), self.n, p), independence_test(breached)),
            )
            for noise in self.probabilities
            for limit, (p, breached) in self._breaches(noise).items()
        ]
        columns = ["noise", "limit", "breaches", "expected", "p_coverage", "p_independence"]
        return pd.DataFrame(rows, columns=columns).set_index(["noise", "limit"])

    def shortfall_table(self) -> pd.DataFrame:
        """Over the breaches of each value at risk: the mean shortfall ``forecast``, the mean value
        ``observed``, and the p-value of a t test that the two agree (McNeil and Frey, 2000).
        """
        rows = {}
        for noise, p in self.shortfalls:
            breached = self._breaches(noise)[f"{percent(p)} value at risk"][1]
            forecast, observed = self.shortfalls[noise, p][breached], self.outcomes[breached]
            gaps, pvalue = observed - forecast, math.nan
            if len(gaps) > 1 and np.isfinite(gaps).all() and gaps.std() > 0:
                pvalue = 2 * scipy.special.stdtr(len(gaps) - 1, -abs(gaps.mean()) / gaps.sem())
            rows[noise, f"{percent(p)} shortfall"] = forecast.mean(), observed.mean(), pvalue
        index = pd.MultiIndex.from_tuples(rows, names=["noise", "limit"])
        return pd.DataFrame(rows.values(), index, ["forecast", "observed", "p_shortfall"])

    def ranking(self) -> pd.DataFrame:
        """Each noise's log ``score``, and its ``difference`` from the best with a ``stderr``."""
        totals = self.scores.sum().sort_values(ascending=False)
        with np.errstate(invalid="ignore"):  # a known law can rule a value out
            gaps = self.scores[totals.index].sub(self.scores[totals.index[0]], axis=0)
            spread = gaps.std() * math.sqrt(self.n)
        table = {"score": totals, "difference": totals - totals.iloc[0], "stderr": spread}
        return pd.DataFrame(table).rename_axis("noise")

    def summary(self) -> Summary:
        """The breaches and the scores, and where the fit's own noise fails."""
        table, ranking, own = self.table(), self.ranking(), self.probabilities.columns[0]
        shortfalls = self.shortfall_table()
        notes = [*self.notes] + [
            breach_note(f"{limit} with {own} noise", breached.sum(), self.n, p)
            for limit, (p, breached) in self._breaches(own).items()
        ]
        if len(runs := table.loc[own].index[table.loc[own, "p_independence"] < SIGNIFICANT / 2]):
            notes.append(
                f"The breaches come in runs for the {', and the '.join(runs)}: the sizes of the "
                "values cluster in time more than this model's volatility allows."
            )
        for (noise, limit), (forecast, observed, pvalue) in shortfalls.iterrows():
            if noise == own and pvalue < SIGNIFICANT:
                notes.append(
                    f"The {limit} with {own} noise is {forecast:.4g} on average where the values "
                    f"beyond the value at risk average {observed:.4g}."
                )
        _, gap, stderr = ranking.loc[own]
        if gap == -math.inf:
            notes.append(f"Some values came that the forecasts with {own} noise had ruled out.")
        elif -gap > max(CLEARLY[0], CLEARLY[1] * stderr):
            notes.append(
                f"With {ranking.index[0]} noise the forecasts are clearly better than with {own} "
                f"noise: their log score is {-gap:,.1f} higher."
            )
        flat, tails = (t.set_axis([*map(", ".join, t.index)]) for t in (table, shortfalls))
        tables = {
            f"Breaches out of sample; value at risk is for the {self.tail} tail": flat,
            "Expected shortfall out of sample, over those breaches": tails.dropna(how="all"),
            "Log scores out of sample": ranking,
            "In sample: one fit to all rows, and the breaches of its value at risk": self.in_sample,
        }
        tables = {caption: shown for caption, shown in tables.items() if len(shown)}
        return Summary(f"Back-test, {self.horizon}", self.facts, tables, [*filter(None, notes)])

    def to_dict(self) -> dict[str, Any]:
        tables = {"breaches": self.table(), "scores": self.ranking(), "in_sample": self.in_sample}
        return (
            super().to_dict()
            | tables
            | {"shortfall": self.shortfall_table(), "unconverged": self.unconverged}
        )

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        def breaches() -> "Figure":
            from lepage.plots.backtest import plot_breaches

            found = {noise: self._breaches(noise) for noise in self.probabilities}
            panels = {
                limit: (p, {noise: limits[limit][1] for noise, limits in found.items()})
                for limit, (p, _) in next(iter(found.values())).items()
            }
            return plot_breaches(self.probabilities.index, panels)

        return {"breaches": breaches}
