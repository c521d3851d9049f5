"""The rolling back-test: each row is forecast by a fit to earlier rows only."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted
from lepage.data.dates import show_time
from lepage.data.design import Design
from lepage.inference.results import Result
from lepage.inference.summary import Summary
from lepage.models.autoregression.lags import part_of
from lepage.models.model_fit import NewRows
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.pose import Assumptions
from lepage.models.regression.regress import METHODS, Method, fit_design
from lepage.models.risk import (
    SIGNIFICANT,
    breach_note,
    check_risks,
    coverage_test,
    independence_test,
    percent,
)
from lepage.noise.families import FAMILIES
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Bools, Floats, Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lepage.models.autoregression.fit import AutoregressionFit

START = 1000
ROWS_PER_PARAMETER, FEWEST_TESTED = 5, 20
DRAWS = 50  # of the parameters in each forecast; their errors average out over the fits


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Backtest(Result):
    """How ``n`` forecasts of the next value turned out, under each family of noise.

    Attributes
    ----------
    probabilities : DataFrame
        By time and noise: the forecast's probability of a value below the one that came. Under a
        right model these are independent and uniform.
    scores : DataFrame
        Likewise, the forecast's log-density at that value. Higher is better.
    in_sample : DataFrame
        For contrast, by noise: the ``loglik`` of one fit to all rows, and how often they breach its
        value at risk.
    """

    probabilities: pd.DataFrame
    scores: pd.DataFrame
    in_sample: pd.DataFrame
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
        notes = [
            breach_note(f"{limit} with {own} noise", breached.sum(), self.n, p)
            for limit, (p, breached) in self._breaches(own).items()
        ]
        if (table.loc[own, "p_independence"] < SIGNIFICANT / 2).any():
            notes.append(
                "The breaches come in runs: the sizes of the values cluster in time. A model with "
                "a constant scale does not capture that, whatever its noise."
            )
        _, gap, stderr = ranking.loc[own]
        if gap == -math.inf:
            notes.append(f"Some values came that the forecasts with {own} noise had ruled out.")
        elif gap < -2 * stderr:
            notes.append(
                f"With {ranking.index[0]} noise the forecasts are clearly better than with {own} "
                f"noise: their log score is {-gap:,.1f} higher."
            )
        flat = table.set_axis([f"{noise}, {limit}" for noise, limit in table.index])
        tables = {
            f"Breaches out of sample; value at risk is for the {self.tail} tail": flat,
            "Log scores out of sample": ranking,
            "In sample: one fit to all rows, and the breaches of its value at risk": self.in_sample,
        }
        return Summary("Back-test, one step ahead", self.facts, tables, [*filter(None, notes)])

    def to_dict(self) -> dict[str, Any]:
        tables = {"breaches": self.table(), "scores": self.ranking(), "in_sample": self.in_sample}
        return super().to_dict() | tables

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


def backtest(
    fit: "AutoregressionFit",
    start: int | None,
    window: int | None,
    refits: int,
    p: Any,
    tail: str,
    levels: Any,
    method: str,
    rng: Seed,
) -> Backtest:
    """See ``AutoregressionFit.backtest``."""
    risks, levels = check_risks(p, tail), check_risks(levels, tail, "levels")
    check_choice("method", method, METHODS)
    design, fewest = fit.history.design(fit.lags), ROWS_PER_PARAMETER * (len(fit.design.names) + 3)
    if fit.n < fewest + FEWEST_TESTED:
        raise ValueError(
            f"the series is too short for a back-test, which needs {fewest + FEWEST_TESTED:,} "
            f"complete rows; it has {fit.n:,}"
        )
    if window is not None:
        window = check_count("window", window, fewest, fit.n - FEWEST_TESTED)
    if start is None:
        start = window or max(min(fit.n // 2, START), fewest)
    start = check_count("start", start, fewest, fit.n - FEWEST_TESTED)
    refits = min(check_count("refits", refits, 1), fit.n - start)
    spans = list(pairwise(np.linspace(start, fit.n, refits + 1).round().astype(int).tolist()))
    noises = list(dict.fromkeys([fit.problem.family.name, *FAMILIES]))
    jobs = list(product(noises, spans))
    streams = np.random.default_rng(rng).spawn(len(jobs) + len(noises))

    def refit(noise: str, rows: slice, stream: Seed) -> RegressionFit:
        past = part_of(design, rows)
        advance(1)
        try:
            return fit_design(past, _model(fit, noise, method), Method(method, rng=stream))
        except ValueError as error:
            raise ValueError(
                f"in the back-test, with {noise} noise and the {counted(len(past.y), 'row')} up to "
                f"{show_time(past.index[-1])}: {error}"
            ) from None

    def run(job: int) -> Floats:
        noise, (first, end) = jobs[job]
        past = refit(noise, slice(max(first - (window or first), 0), first), streams[job])
        later = part_of(design, slice(first, end))
        return _judge(past, later)

    def whole(noise: str) -> dict[str, float]:
        found = refit(noise, slice(None), streams[len(jobs) + noises.index(noise)])
        row = {"loglik": found.loglik}
        for p, count in zip(risks, fitted_breaches(found, risks, tail), strict=True):
            row |= {f"breaches {percent(p)}": count, f"expected {percent(p)}": p * fit.n}
        return row

    with progress("Back-testing", len(streams)) as advance:
        results = np.hstack(thread_map(run, range(len(jobs)))).reshape(2, len(noises), -1)
        in_sample = pd.DataFrame(thread_map(whole, noises), pd.Index(noises, name="noise"))
    index = design.index[start:]
    rows = "all earlier rows" if window is None else f"the last {window:,} rows"
    return Backtest(
        n=len(index),
        params=fit.params,
        probabilities=pd.DataFrame(results[0].T, index, noises),
        scores=pd.DataFrame(results[1].T, index, noises),
        in_sample=in_sample,
        risks=risks,
        tail=tail,
        levels=levels,
        facts={
            "forecasts": f"{len(index):,}, from {show_time(index[0])} to {show_time(index[-1])}",
            "fits": f"{refits:,} by method {method!r}, each to {rows}",
        },
    )


def fitted_breaches(fit: RegressionFit, risks: Any, tail: str) -> list[int]:
    """How many of a fit's own rows pass its value at risk at ``params``, for each probability."""
    (residuals, scales), law = (
        fit.problem.residuals(theta := fit.estimate.theta),
        fit.problem.law(theta),
    )
    if tail == "lower":
        return [int(np.sum(residuals < scales * limit)) for limit in law.ppf(risks)]
    return [int(np.sum(residuals > scales * limit)) for limit in law.isf(risks)]


def _model(fit: "AutoregressionFit", noise: str, method: str) -> Assumptions:
    """The fit's own model, or the same coefficients with another noise."""
    model = replace(fit.assumed, recording=fit.problem.recording)
    if noise != fit.problem.family.name:
        fixed, priors = (
            {name: value for name, value in given.items() if name in fit.design.names}
            for given in (model.fixed, model.priors)
        )
        model = replace(model, noise=noise, fixed=fixed, priors=priors)
    return replace(model, priors=None) if method == "ml" else model


def _judge(fit: RegressionFit, later: Design) -> Floats:
    """The predictive cdf and log-density at these rows' values."""
    problem, complete = fit.problem, np.ones(len(later.y), bool)
    predictor, limits = problem.predictor.on(later, problem.y_unit), problem.recording.limits({})
    new = NewRows(later.index, complete, predictor, later.y, limits)
    logs = [fit._at(new, later.y, method, DRAWS) for method in ("logcdf", "logpdf")]
    return np.array([np.exp(logs[0]), logs[1]])
