"""A saved autoregression. It keeps its series, since every forecast starts from the whole past."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from lepage.inference.problem import Problem
from lepage.inference.rows import Observed
from lepage.io.saved import engine
from lepage.io.saved.engine import Record, floats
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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoadedAutoregression(Loaded, AutoregressionFit):  # type: ignore[misc]
    """It can do all that the fit could. A back-test by ``"bayes"`` has the default priors."""

    _plots, _arviz_groups = AutoregressionFit._plots, AutoregressionFit._arviz_groups


def store(fit: AutoregressionFit) -> dict[str, Any]:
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
    (y, weights, below, above), factor = posed.observed, posed.y_unit / stored.y_unit
    y = y * factor + (posed.y_centre - stored.y_centre) / stored.y_unit
    problem = replace(
        posed,
        predictor=replace(predictor, **units).on(model.design(history), stored.y_unit),
        parameters=stored.parameters,
        observed=Observed(y, weights, below * factor, above * factor),
        y_centre=stored.y_centre,
        y_unit=stored.y_unit,
    )
    found = engine.load_estimate(record["estimate"], problem)
    own = {"history": history, "model": model, "design": design, "splits": False}
    own |= {"orders": record["orders"], "chosen": record["chosen"]}
    return {"params": found.params, "draws": found.draws, "estimate": found, **own}
