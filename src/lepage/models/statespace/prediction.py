"""Forecasts from the end of a filter."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lepage.inference.results import Result
from lepage.models.forecasting.forecast import Forecast
from lepage.models.statespace.ending import Ending
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.shortfall import Future, StateForecast
from lepage.models.statespace.system import System
from lepage.numerics.checks import check_count, check_memory
from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats, Seed

PATHS = 20_000
BLOCK = 1 << 18  # path-steps that are simulated at once
EXPLOSIVE = 1.001  # a unit root that repeats is computed this far from 1


def tail_powers(system: System, row: Floats, series: int) -> Floats:
    """The powers of the lower and the upper tail of a series whose signal is ``row`` @ state."""
    effects = []
    for _ in range(2 if system.damping is not None else 2 * len(row)):
        effects.append(row @ system.loading)
        row = row @ system.transition
    powers = [system.observation_noise[series].powers]
    for noise, effect in zip(system.state_noise, np.transpose(effects), strict=True):
        lower, upper = noise.powers
        powers += [(lower, upper) if size > 0 else (upper, lower) for size in effect if size]
    return np.min(powers, axis=0)


def predict(
    source: Result,
    data: Observations,
    ends: Callable[[], Sequence[tuple[Ending, Floats]]],
    steps: int,
    paths: int,
    series: Any,
    rng: Seed,
    exog: Any = None,
) -> Forecast:
    """Simulate onward. ``ends`` gives a state and coefficients for each draw of the parameters."""
    steps, paths = check_count("steps", steps, 1), check_count("paths", paths, 100)
    check_memory(f"{paths:,} paths of {steps:,} steps", 24 * steps * paths)
    names = list(data.frame.columns)
    column = names.index(series) if series in names else series
    column = check_count("series, unless it is a column's name,", column, 0, len(names) - 1)
    generator, gaps = np.random.default_rng(rng), np.full(steps, data.usual_gap)
    later, runs, powers, futures = data.later_columns(exog, steps), [], [], []
    cases = ends()
    for end, coefficients in cases:
        system, known = end.system, later @ coefficients
        design = system.extended(later[:, : len(data.regressors.names)]).design(end.n, steps)
        powers.append(tail_powers(system, design[-1, column], column))
        futures.append(Future(end, data.usual_gap, design[:, column], known, column))
        start = generator.permutation(end.draw(-(-paths // len(cases)), generator)[1])
        for rows in blocks(len(start), max(BLOCK // steps, 1)):
            y = system.simulate(start[rows], gaps, design, generator)[0]
            runs.append(y[..., column] + known[:, None])
    notes = []
    if (radius := max(end.system.radius for end, _ in cases)) > EXPLOSIVE:
        notes.append(
            f"The model is explosive: its state can grow {radius:.4g} times at each step, so the "
            "forecast spreads without bound."
        )
    # Jumps that may have passed since the last observation are too rare to be among its components.
    summable = data.seen[-1] and all(noise.stable for noise in system.state_noise)
    return StateForecast(
        futures=futures if summable else (),
        seed=int(generator.integers(2**62)),
        n=source.n,
        params=source.params,
        notes=tuple(notes),
        paths=pd.DataFrame(np.hstack(runs), data.future(steps), copy=False),
        history=data.frame.iloc[:, column],
        tail_index=np.array(powers),
    )
