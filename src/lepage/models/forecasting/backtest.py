"""The rolling back-test: each row is forecast by a fit to earlier rows only."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, show_time
from lepage.inference.rows import Observed, exact_noise, score_rows
from lepage.models.forecasting.process import Process
from lepage.models.forecasting.shortfall import mixed, of_law, tail_mean
from lepage.models.forecasting.strata import stratified, tail_strata
from lepage.models.forecasting.verdict import Backtest
from lepage.models.model_fit import ModelFit
from lepage.models.risk import check_risks, percent
from lepage.numerics.checks import check_count
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Bools, Floats, Ints, Seed

START, FEWEST_TESTED = 1000, 20
FEWEST_SPANS = 3  # of several steps
DRAWS = 20  # of the parameters in each forecast; their errors average out over the fits
STRATA = 200  # paths for each draw, over several steps
TERMS = 1 << 19  # values in memory for each step


class Subject(ABC):
    """A model under test.

    Its rows stand at ``places`` of the ``series``, and a fit needs the ``fewest`` of them.
    ``names`` are the variants to compare, its own first.
    """

    series: pd.Series
    places: Ints
    fewest: int
    names: Sequence[str]
    how: str  # each fit is made, in words

    @abstractmethod
    def prepare(self, rows: slice, starts: Ints) -> Bools:
        """Settle the model of each fit in turn, from its rows. Which ``starts`` can it forecast?"""

    @abstractmethod
    def facts(self) -> dict[str, object]:
        """What was settled, if that differs from the model under test."""

    @abstractmethod
    def refit(self, name: str, rows: slice, rng: Seed) -> ModelFit:
        """A variant's fit to these rows."""

    @abstractmethod
    def process(self, fit: ModelFit, first: int, starts: Ints, draws: int) -> Process:
        """That fit's process just before each row of ``starts``, given the rows from ``first``."""


def fitted_breaches(fit: ModelFit, risks: Any, tail: str) -> list[int]:
    """How many of a fit's own rows pass its value at risk at ``params``, for each probability."""
    problem, theta = fit.problem, fit.estimate.theta
    (residuals, scales), law = problem.residuals(theta), problem.law(theta)
    below, above = (0, 0) if problem.exact else problem.observed[2:]
    if tail == "lower":
        return [int(np.sum(residuals + above < scales * limit)) for limit in law.ppf(risks)]
    return [int(np.sum(residuals - below > scales * limit)) for limit in law.isf(risks)]


def _one_step(process: Process, y: Floats, risks: Floats, upper: bool, rng: Any) -> Floats:
    """By starting time: the value's place in its forecast, the log score, and each shortfall."""
    law, own = process.law(), np.log(y) if process.log else y
    places, scores = np.exp(law.logcdf(own)), law.logpdf(own)
    if len(widths := np.add(*law.recording.intervals(own, law.limits)[1:])):
        # A value that has a probability of its own takes a random place within that.
        chances = np.exp(scores) * np.where(np.isinf(widths), 1, widths)
        places = np.maximum(places - chances * rng.random(len(y)), 0)
    shortfalls = [_shortfall(process, p, upper) for p in risks]
    return np.array([places, scores - own if process.log else scores, *shortfalls])


def _shortfall(process: Process, p: float, upper: bool) -> Floats:
    """Of the next value, by starting time; the draws' median if it is not shown as it is."""
    if process.plain:
        parts = of_law(process.law(), p, upper)
        parts[0, process.powers()[:, int(upper)] <= 1] = math.inf if upper else -math.inf
        return mixed(parts, upper)
    shocks = tail_strata(process.noises, p, 32, upper)[:, None]
    return np.median(process.shown(process.next_values(shocks)).mean(axis=2), 0)


def _several_steps(
    process: Process, y: Floats, steps: int, summed: bool, risks: Floats, upper: bool, rng: Any
) -> Floats:
    """As ``_one_step``, by simulation. The density is the mean of the paths' last steps'."""
    run = process.run(stratified(process.noises, STRATA, steps, rng), summed)
    last, before, outcomes = deque(run, 1)[0]
    ordered = np.sort(outcomes.swapaxes(0, 1).reshape(len(y), -1))
    below, tied = (np.mean(test(ordered, y[:, None]), axis=1) for test in (np.less, np.equal))
    needed, noises = y[:, None] - before + np.zeros(outcomes.shape), process.noises
    own = np.log(np.maximum(needed, 1e-300)) if process.log else needed
    centres, stretches = np.broadcast_arrays(*last.locate(), own)[:2]
    flat = [part.reshape(len(own), -1) for part in (centres - own, np.log(stretches))]
    given: Any = Observed(np.zeros(own[0].size)), noises.thetas, *flat
    logs = score_rows(noises.family, exact_noise(noises.family), *given).reshape(own.shape)
    if process.log:
        logs = np.where(needed > 0, logs - own, -math.inf)
    top = np.maximum(logs.max(axis=(0, 2)), -1e300)
    with np.errstate(divide="ignore"):
        scores = top + np.log(np.mean(np.exp(logs - top[:, None]), axis=(0, 2)))
    shortfalls = [tail_mean(ordered, p, upper) for p in risks]
    return np.array([below + tied * rng.random(len(y)), scores, *shortfalls])


def _spans(subject: Subject, start: Any, window: Any, steps: int) -> tuple[int | None, Ints]:
    """The window, and the rows at which forecasts start. Their steps do not overlap."""
    n, fewest, tested = (
        len(subject.places),
        subject.fewest,
        max(FEWEST_TESTED, FEWEST_SPANS * steps),
    )
    if n < fewest + tested:
        raise ValueError(
            f"the series is too short for a back-test, which needs {fewest + tested:,} complete "
            f"rows; it has {n:,}"
        )
    if window is not None:
        window = check_count("window", window, fewest, n - tested)
    if start is None:
        start = window or min(max(min(n // 2, START), fewest), n - tested)
    starts = np.arange(check_count("start", start, fewest, n - tested), n - steps + 1, steps)
    starts = starts[subject.places[starts + steps - 1] - subject.places[starts] == steps - 1]
    if not len(starts):
        raise ValueError(f"missing values leave no run of {steps:,} complete rows to test on")
    return window, starts


def _rows_to(subject: Subject, rows: slice) -> str:
    last = show_time(subject.series.index[subject.places[rows.stop - 1]])
    return f"the {counted(rows.stop - rows.start, 'row')} up to {last}"


def _plan(subject: Subject, starts: Ints, refits: int, window: int | None) -> dict[int, Ints]:
    """By the row at which each fit ends, the rows at which its forecasts start."""
    plan, edges = {}, np.linspace(0, len(starts), refits + 1).round().astype(int)
    with progress("Choosing the models", refits) as advance:
        for own in np.split(starts, edges[1:-1]):
            rows = _rows_before(int(own[0]), window)
            try:
                if len(own := own[subject.prepare(rows, own)]):
                    plan[rows.stop] = own
            except ValueError as error:
                raise ValueError(
                    f"in the back-test, with {_rows_to(subject, rows)}: {error}"
                ) from None
            advance(1)
    if not plan:
        raise ValueError("missing values leave no complete row to test on")
    return plan


def _rows_before(end: int, window: int | None) -> slice:
    return slice(max(end - window, 0) if window else 0, end)


def backtest(
    subject: Subject,
    params: pd.Series,
    *,
    start: int | None,
    window: int | None,
    refits: int,
    steps: int,
    total: bool,
    p: Any,
    tail: str,
    levels: Any,
    rng: Seed,
) -> Backtest:
    """See ``AutoregressionFit.backtest``."""
    risks, levels = np.unique(check_risks(p, tail)), check_risks(levels, tail, "levels")
    steps, upper = check_count("steps", steps, 1), tail == "upper"
    window, starts = _spans(subject, start, window, steps)
    plan = _plan(subject, starts, min(check_count("refits", refits, 1), len(starts)), window)
    tested, notes = np.concatenate([*plan.values()]), []
    if lost := len(starts) - len(tested):
        notes.append(f"Left out {counted(lost, 'forecast')} that would look back on a gap.")

    def outcomes(own: Ints) -> Floats:
        values = subject.series.to_numpy()[subject.places[own, None] + np.arange(steps)]
        return values.sum(axis=1) if total else values[:, -1]

    jobs = list(product(subject.names, [*plan, None]))
    streams = np.random.default_rng(rng).spawn(len(jobs))
    failures: dict[str, str] = {}
    unconverged: dict[str, list[int]] = {name: [] for name in subject.names}

    def judge(fit: ModelFit, first: int, own: Ints, stream: Seed) -> Floats:
        process = subject.process(fit, first, own, DRAWS)
        if steps == 1:
            found = _one_step(process, outcomes(own), risks, upper, stream)
        else:
            found = _several_steps(process, outcomes(own), steps, total, risks, upper, stream)
        if np.median(process.powers(mixed=steps > 1)[:, int(upper)]) <= 1:
            found[2:] = math.inf if upper else -math.inf
        return found

    def run(job: int) -> Any:
        (name, end), stream = jobs[job], streams[job]
        rows = slice(0, len(subject.places)) if end is None else _rows_before(end, window)
        advance(1)
        try:
            fit = subject.refit(name, rows, stream)
        except ValueError as error:
            cause = f"with {name} noise and {_rows_to(subject, rows)}: {error}"
            if name == subject.names[0]:
                raise ValueError(f"in the back-test, {cause}") from None
            failures[name] = f"One family is left out of the back-test, since {cause}."
            return None
        if end is None:
            row = {"loglik": fit.loglik}
            for p, count in zip(risks, fitted_breaches(fit, risks, tail), strict=True):
                row |= {f"breaches {percent(p)}": count, f"expected {percent(p)}": p * fit.n}
            return row
        if not fit.converged:
            unconverged[name].append(end)
        parts = blocks(len(plan[end]), TERMS // (DRAWS * (32 if steps == 1 else STRATA)))
        return np.hstack([judge(fit, rows.start, plan[end][some], stream) for some in parts])

    with progress("Back-testing", len(jobs)) as advance:
        results = dict(zip(jobs, thread_map(run, range(len(jobs))), strict=True))
    names = pd.Index([name for name in subject.names if name not in failures], name="noise")
    found = np.array([np.hstack([results[name, end] for end in plan]) for name in names])
    notes += [failures[name] for name in sorted(failures)]
    notes += [
        f"NOT CONVERGED: {len(ends):,} of the {counted(len(plan), 'fit')} with {name} noise, first "
        f"to {_rows_to(subject, _rows_before(min(ends), window))}. Their forecasts are counted."
        for name in names
        if (ends := unconverged[name])
    ]
    index = subject.series.index[subject.places[tested] + steps - 1]
    rows = "all earlier rows" if window is None else f"the last {window:,} rows"
    several = f"sums of {steps:,} steps" if total else f"{steps:,} steps ahead"
    columns = pd.MultiIndex.from_product([names, risks], names=["noise", "p"])
    return Backtest(
        n=len(index),
        params=params,
        notes=tuple(notes),
        unconverged=pd.Series([len(unconverged[name]) for name in names], names, name="fits"),
        probabilities=pd.DataFrame(found[:, 0].T, index, list(names)),
        scores=pd.DataFrame(found[:, 1].T, index, list(names)),
        outcomes=pd.Series(outcomes(tested), index),
        shortfalls=pd.DataFrame(found[:, 2:].reshape(-1, len(index)).T, index, columns),
        in_sample=pd.DataFrame([results[name, None] for name in names], names),
        horizon="one step ahead" if steps == 1 else several,
        risks=risks,
        tail=tail,
        levels=levels,
        facts={
            "forecasts": f"{len(index):,}, from {show_time(index[0])} to {show_time(index[-1])}",
            "fits": f"{len(plan):,} by {subject.how}, each to {rows}",
            **subject.facts(),
        },
    )
