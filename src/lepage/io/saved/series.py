"""A saved autoregression. It keeps as much of its series' end as its forecasts depend on."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.dates import next_dates
from lepage.inference.problem import Problem
from lepage.inference.rows import Observed
from lepage.io.saved import engine
from lepage.io.saved.engine import Record, floats, no_rows
from lepage.io.saved.loaded import Loaded
from lepage.models.autoregression.fit import AutoregressionFit
from lepage.models.autoregression.history import History
from lepage.models.autoregression.options import LONGEST
from lepage.models.autoregression.pose import Model
from lepage.models.autoregression.serial import MAX_AVERAGES
from lepage.models.autoregression.structure import Structure
from lepage.models.regression.pose import Assumptions
from lepage.noise.family import SCALE
from lepage.numerics.checks import check_count

SHORTEST = 128  # values, which a fan chart shows too; each further try has twice as many
FORGOTTEN = 1e-9  # by which leaving out the start may move a log-density


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoadedAutoregression(Loaded, AutoregressionFit):  # type: ignore[misc]
    """It predicts as the fit did, and refuses what is about the fitted rows."""

    _own_rows = outliers = pointwise = backtest = no_rows
    residuals = volatility = property(no_rows)  # type: ignore[assignment]

    def _plots(self) -> Any:
        own = AutoregressionFit._plots(self)
        return {kind: own[kind] for kind in ("fan", "posterior", "trace") if kind in own} or {
            "fit": no_rows
        }


def store(fit: AutoregressionFit) -> dict[str, Any]:
    """With the shortest end of the series that predicts as the whole does."""
    whole, history, structure = _record(fit), fit.history, fit.model.structure
    if isinstance(fit, Loaded):
        return whole
    steps = 1 + structure.reach + sum(structure.averages)  # until each part of the state is read
    later = np.resize(history.series.dropna().to_numpy()[-steps:], steps)
    exog = np.tile(history.exog.dropna().to_numpy()[-1:], (steps, 1)) if history.exog.size else None
    expected, dates = fit.logpdf(later, exog), next_dates(history.series.index, SHORTEST)
    size = max(SHORTEST, 2 * steps)
    while (first := len(history.series) - size) > 0:
        end = whole | {"series": history.series.iloc[first:], "exog": history.exog.iloc[first:]}
        with suppress(ValueError):  # too few complete rows, say
            found = AutoregressionFit(**load(end), n=fit.n).logpdf(later, exog)
            same = np.allclose(found, expected, 0, FORGOTTEN, equal_nan=True)
            if (
                same
                and found.notna().any()
                and next_dates(end["series"].index, SHORTEST).equals(dates)
            ):
                return end
        size *= 2
    return whole


def _record(fit: AutoregressionFit) -> dict[str, Any]:
    linear: Any = fit.problem.predictor
    return {
        "series": fit.history.series,
        "exog": fit.history.exog,
        **fit.model.structure._asdict(),
        "volatility": fit.model.volatility,
        "orders": fit.orders,
        "chosen": fit.chosen,
        "scale_index": fit.problem.scale_index,
        "centres": linear.centres,
        "units": linear.units,
        "numbers": linear.inputs.numbers,
        "problem": engine.store_problem(fit.problem),
        "estimate": engine.store_estimate(fit.estimate),
    }


def _model(record: Record, stored: Problem) -> Model:
    lags, differences, averages = (
        tuple(check_count("a lag", lag, 1, LONGEST) for lag in record[key])
        for key in ("lags", "differences", "averages")
    )
    check_count("the number of moving averages", len(averages), 0, MAX_AVERAGES)
    noise, fixed = stored.family.name, dict(stored.parameters.fixed)
    if stored.noise_loc is not None:
        law = stored.family.law(*(fixed.pop(shape.name) for shape in stored.family.shapes))
        noise = replace(law, loc=stored.noise_loc, scale=fixed.pop(SCALE))
    assumed = Assumptions(noise, fixed=fixed, recording=stored.recording)
    structure = Structure(lags, differences, averages, bool(record["log"]))
    return Model(structure, record["volatility"], assumed)


def load(record: Record) -> dict[str, Any]:
    """The rows are posed again, and put into the standard units that the estimate has."""
    nothing: Any = None
    stored = engine.load_problem(record["problem"], nothing, record["scale_index"])
    history = History(record["series"].astype(float), pd.DataFrame(record["exog"], dtype=float), ())
    model = _model(record, stored)
    posed = model.pose(design := model.design(history))
    if posed.names != stored.names:
        raise ValueError("its parameters do not fit its model")
    units = {key: floats(record[key], len(design.names)) for key in ("centres", "units")}
    predictor: Any = posed.predictor
    numbers = np.zeros(len(predictor.inputs.numbers))  # as for GARCH fits that stored none
    numbers = floats(record["numbers"], len(numbers)) if len(record["numbers"]) else numbers
    predictor = replace(predictor, inputs=predictor.inputs._replace(numbers=numbers), **units)
    (y, weights, below, above), factor = posed.observed, posed.y_unit / stored.y_unit
    y = y * factor + (posed.y_centre - stored.y_centre) / stored.y_unit
    problem = replace(
        posed,
        predictor=predictor.on(model.design(history), stored.y_unit),
        parameters=stored.parameters,
        observed=Observed(y, weights, below * factor, above * factor),
        y_centre=stored.y_centre,
        y_unit=stored.y_unit,
    )
    vars(problem)["size"] = stored.size
    found = engine.load_estimate(record["estimate"], problem)
    own = {"history": history, "model": model, "design": design, "splits": False}
    own |= {"orders": record["orders"], "chosen": record["chosen"]}
    return {"params": found.params, "draws": found.draws, "estimate": found, **own}
