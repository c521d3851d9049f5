"""The back-test of a state-space fit: each row is forecast by a fit to earlier rows only."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, show_time
from lepage.models.forecasting.backtest import FEWEST_TESTED, START
from lepage.models.forecasting.verdict import Backtest
from lepage.models.risk import check_risks
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.one_step import one_step_ahead
from lepage.numerics.checks import check_count
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Seed

FEWEST = 30  # rows of a fit
DRAWS = 4  # of the coefficients in each forecast; their errors average out over the fits


def backtest(
    data: Observations,
    fitters: dict[str, Callable[..., Any]],
    params: pd.Series,
    start: int | None,
    refits: int,
    p: Any,
    tail: str,
    levels: Any,
    rng: Seed,
) -> Backtest:
    """See ``StateSpaceFit.backtest``. ``fitters`` fit each variant of the model, its own first."""
    risks, levels = np.unique(check_risks(p, tail)), check_risks(levels, tail, "levels")
    seen, y = np.flatnonzero(data.seen), data.frame.iloc[:, 0]
    if len(seen) < FEWEST + FEWEST_TESTED:
        raise ValueError(
            f"the series is too short for a back-test, which needs {FEWEST + FEWEST_TESTED} "
            f"observations; it has {len(seen)}"
        )
    start = max(min(len(seen) // 2, START), FEWEST) if start is None else start
    tested = seen[check_count("start", start, FEWEST, len(seen) - FEWEST_TESTED) :]
    refits = min(check_count("refits", refits, 1), len(tested))
    firsts = tested[np.linspace(0, len(tested), refits, endpoint=False).astype(int)].tolist()
    jobs = list(product(fitters, pairwise([*firsts, len(y)])))
    streams = np.random.default_rng(rng).spawn(len(jobs))
    exog = pd.DataFrame(data.exog, y.index, list(data.regressors.names))

    def regressors(rows: slice) -> pd.DataFrame | None:
        return exog.iloc[rows] if data.regressors.names else None

    def run(job: int) -> tuple[pd.DataFrame, bool]:
        name, (first, last) = jobs[job]
        past, later, known = slice(first), slice(first, last), y.where(data.seen)
        try:
            fit = fitters[name](known.iloc[past], exog=regressors(past), rng=streams[job])
        except ValueError as error:
            rows = f"{counted(first, 'row')} up to {show_time(y.index[first - 1])}"
            raise ValueError(
                f"in the back-test, with {name} noise and the {rows}: {error}"
            ) from None
        found = one_step_ahead(fit._cases()[:DRAWS], known.iloc[later], regressors(later), None)
        scores, places = (part[data.seen[later]] for part in found)
        # A rounded value has a probability of its own, and takes a random place within that.
        places += fit._unknowns.step * np.exp(scores) * (streams[job].random(len(scores)) - 0.5)
        advance(1)
        return pd.DataFrame({"score": scores, "place": places.clip(0, 1)}), fit.converged

    with progress("Back-testing", len(jobs)) as advance:
        frames, converged = zip(*thread_map(run, range(len(jobs))), strict=True)
    names, index = pd.Index(list(fitters), name="noise"), y.index[tested]
    scores, places = np.vstack(frames).T.reshape(2, len(names), -1).mT
    unconverged = pd.Series(refits - np.reshape(converged, (len(names), -1)).sum(axis=1), names)
    return Backtest(
        n=len(index),
        params=params,
        notes=tuple(
            f"With {name} noise, {count} of the {refits} fits did not converge."
            for name, count in unconverged[unconverged > 0].items()
        ),
        probabilities=pd.DataFrame(places, index, list(names)),
        scores=pd.DataFrame(scores, index, list(names)),
        outcomes=y.iloc[tested],
        shortfalls=pd.DataFrame(index=index),
        in_sample=pd.DataFrame(),
        unconverged=unconverged,
        horizon="one step ahead",
        risks=risks,
        tail=tail,
        levels=levels,
        facts={
            "forecasts": f"{len(index):,}, from {show_time(index[0])} to {show_time(index[-1])}",
            "fits": f"{refits:,} by maximum likelihood, each to all earlier rows",
        },
    )
