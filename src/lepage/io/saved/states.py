"""A saved state-space fit. It keeps its series, from which the states are found again."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from lepage.io.saved import engine
from lepage.io.saved.engine import Record, floats
from lepage.io.saved.loaded import Loaded
from lepage.models.autoregression.history import History
from lepage.models.statespace.noise import Source, read_noise
from lepage.models.statespace.observations import TIME_UNITS, Observations
from lepage.models.statespace.regressors import Regressors
from lepage.models.statespace.result import StateSpaceFit
from lepage.models.statespace.unknowns import SOURCES, Unknowns, free_noises
from lepage.numerics.checks import check_choice, check_count

USUAL_STEPS = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoadedStateSpaceFit(Loaded, StateSpaceFit):  # type: ignore[misc]
    """It has the fit's states, forecasts and scores."""

    dropped: int = 0
    _plots = StateSpaceFit._plots

    @property
    def history(self) -> History:
        """The series and its regressors."""
        data = self._data
        exog = pd.DataFrame(data.exog, data.frame.index, list(data.regressors.names))
        return History(data.frame.iloc[:, 0], exog, ())

    @property
    def usual_steps(self) -> int:
        """How far the command goes by default: ten steps, or the shortest season."""
        return max(USUAL_STEPS, round(min(self._data.regressors.periods, default=0)))

    def backtest(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("a loaded fit cannot be fitted again, which a back-test needs")


def store(fit: StateSpaceFit) -> dict[str, Any]:
    """The model is not stored, but made again from its values."""
    data, unknowns = fit._data, fit._unknowns
    own = "frame", "values", "gaps", "labelled", "time_unit", "coefficients"
    return {
        "data": {key: getattr(data, key) for key in own} | {"exog": data.exog, "notes": data.notes},
        "regressors": vars(data.regressors),
        "model": unknowns.kind,
        "sources": unknowns.sources,
        "parameters": engine.store_parameters(unknowns.parameters),
        "drift": unknowns.drift,
        "initial": unknowns.initial,
        "resolution": unknowns.step,
        "params": fit.params,
        "draws": fit.draws,
        "scenarios": np.array([np.append(*scenario) for scenario in fit._scenarios]),
        "method": fit.method,
        "surrogate_error": fit.surrogate_error,
        "reached": fit._reached,
        "burst": fit._burst,
        "seed": str(fit._seed),  # more digits than some readers of JSON keep
        "smoothed": fit._smoothed,
    }


def _load_data(record: Record, regressors: Regressors, continuous: bool) -> Observations:
    frame, length = record["frame"].astype(float), len(record["frame"])
    exog = floats(record["exog"], length, len(regressors.names))
    columns = np.hstack([exog, regressors.waves(0, length)])
    return Observations(
        frame,
        floats(record["values"], length, 1),
        floats(record["gaps"], length),
        continuous,
        bool(record["labelled"]),
        record["notes"],
        columns,
        check_choice("time_unit", record["time_unit"], TIME_UNITS),
        regressors,
        floats(record["coefficients"], columns.shape[1]),
    )


def load(record: Record) -> dict[str, Any]:
    """The fields of the fit."""
    kind, drift = check_choice("model", record["model"], SOURCES), bool(record["drift"])
    data = _load_data(record["data"], Regressors(**record["regressors"]), kind == "langevin")
    sources = {
        name: noise if isinstance(noise, str) else read_noise(name, Source(*noise).law())
        for name, noise in record["sources"].items()
    }
    parameters, params = engine.load_parameters(record["parameters"]), record["params"]
    free = free_noises(parameters, 0 if drift else len(data.regressors.names))
    given = drift, record["initial"], float(record["resolution"])
    unknowns = Unknowns(kind, sources, parameters, free, *given)
    scenarios = floats(record["scenarios"], -1, len(free) + len(data.coefficients))
    return {
        "params": params,
        "draws": {name: floats(draws, -1, -1) for name, draws in record["draws"].items()},
        "model": unknowns.model([params[one.name] for one in free], data),
        "method": record["method"],
        "surrogate_error": record["surrogate_error"],
        "_data": data,
        "_unknowns": unknowns,
        "_scenarios": tuple((row[: len(free)], row[len(free) :]) for row in scenarios),
        "_reached": record["reached"],
        "_burst": check_count("burst", record["burst"]),
        "_seed": int(record["seed"]),
        "_fitters": {},
        "_smoothed": bool(record["smoothed"]),
    }
