"""The predictive law of values that continue a series, each one step ahead."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.observations import check_same_rows
from lepage.models.statespace.events import runs
from lepage.models.statespace.later import Case, continued, read_later
from lepage.models.statespace.likelihood import STRETCH, Filter, Resolution, Series, filter_series
from lepage.models.statespace.precise import as_series
from lepage.models.statespace.ramps import LONG_RUN, doubtful, filter_whole
from lepage.models.statespace.rivals import Mixture, carry, resume, started
from lepage.models.statespace.shifts import SUSPECT, Shifted, long_runs
from lepage.models.statespace.system import System
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats

FINENESS = 1.5  # a step's log-density is then right to about 0.002


def one_step_ahead(cases: Sequence[Case], new: Any, exog: Any, times: Any) -> tuple[Any, Any]:
    """The log-density and the cdf of each new value, averaged over models and their data."""
    data, labelled = cases[0][1], isinstance(new, pd.Series | pd.DataFrame)
    later, gaps = read_later(data, new, "new", times)
    columns, single = data.later_columns(exog, len(later)), np.ndim(new) == 0
    if isinstance(exog, pd.Series | pd.DataFrame) and labelled:
        check_same_rows(new=new, exog=exog)

    def run(case: Case) -> Floats:
        system, whole = continued(case, later, gaps, columns)
        found = scores(system, as_series(system, whole), len(data.gaps))
        advance(1)
        return found

    with progress("Filtering", len(cases)) as advance:
        logs, cdfs = np.stack(thread_map(run, cases), axis=1)
    log = np.where(later.isna(), np.nan, np.logaddexp.reduce(logs) - np.log(len(cases)))
    results = {"logpdf": log, "cdf": np.clip(cdfs.mean(axis=0), 0, 1)}
    first, second = (
        pd.Series(values, new.index, name=name) if labelled else values[0] if single else values
        for name, values in results.items()
    )
    return first, second


def scores(system: System, series: Series, first: int) -> Floats:
    """The log-density and the cdf of each row from ``first`` on, given those before it."""
    resolution, length = Resolution(FINENESS), len(series.y)
    if not (windows := _shifts(system, series) if system.lags else []):
        return np.array(filter_series(system, series, resolution, with_cdf=True)[:2])[:, first:]
    run, found, done = Filter(system, series, resolution), np.empty((2, length)), 0
    sums = run.start()
    for window in [*windows, slice(length, length)]:
        for block in blocks(window.start - done, STRETCH):
            rows = slice(done + block.start, done + block.stop)
            found[:, rows] = run.advance(sums, rows, True)
        if window.start == length:
            break
        law = carry(run, sums, slice(0, 0), 0.0)[0].filtered()
        own, part, done = started(system, *law.moments()), series.part(window), window.stop
        if done <= first:  # only its last state matters
            weight, means, covs = filter_whole(own, part, resolution)[2:]
            sums = resume(run, Mixture(np.log(weight), means, covs, 0.0))
            continue
        for t, mixture in enumerate(Shifted(own, part).mixtures(), window.start):
            if t >= first:
                found[:, t : t + 1] = run.advance(sums, slice(t, t + 1), True)
            sums = resume(run, mixture)
    return found[:, first:]


def _shifts(system: System, series: Series) -> list[slice]:
    """Stretches that hold each run of doubtful rows, and the rows that it takes to decide on it."""
    near = np.zeros(len(series.y), bool)
    for run in long_runs(series.seen, doubtful(system, series)[:, None].astype(float), SUSPECT[0]):
        reach = run.stop - run.start + 2 * LONG_RUN
        near[max(run.start - reach, 0) : run.stop + 2 * reach] = True
    return runs(near)
