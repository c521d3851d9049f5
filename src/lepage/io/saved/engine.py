"""The engine's part of a saved fit: the model without its rows, and the estimate.

The keys are the file's format, so none may be renamed or change its meaning. Compiled code trusts
the sizes of its arrays, so those are made or checked here, and never taken from the file.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from lepage.inference.estimate import Estimate
from lepage.inference.optimise import Maximum
from lepage.inference.parameters import Joint, Parameter, Parameters
from lepage.inference.predictor import Predictor
from lepage.inference.priors import Prior
from lepage.inference.problem import Problem
from lepage.inference.recording import Recording
from lepage.inference.rows import NOTHING, Observed
from lepage.noise.families import choose_noise
from lepage.numerics.types import Floats

Record = Mapping[str, Any]


def no_rows(*_: Any, **__: Any) -> NoReturn:
    """Refuse what only the fitted rows could answer."""
    raise ValueError(
        "a loaded fit has no copy of its table, which this needs; give it rows, or fit again"
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class RowlessProblem(Problem):
    """A problem that remembers two figures of its rows, and refuses to work on them."""

    size: float = 0.0  # type: ignore[misc]
    least_scale: float = 0.0  # type: ignore[misc]
    locate = pointwise = take = no_rows
    response = property(no_rows)


def floats(values: Any, *shape: int) -> Floats:
    """An array of the file, which must have this shape; −1 is any length."""
    array = np.array(values, float, order="C")
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(size not in (-1, found) for size, found in sizes):
        raise ValueError("its arrays do not fit its parameters")
    return array


def store_problem(problem: Problem) -> dict[str, Any]:
    """All but the predictor."""
    return {
        "noise": problem.family.name,
        "parameterization": getattr(problem.family, "parameterization", "S0"),
        "noise_loc": problem.noise_loc,
        "parameters": store_parameters(problem.parameters),
        "response": problem.name,
        "y_centre": problem.y_centre,
        "y_unit": problem.y_unit,
        "recording": asdict(problem.recording),
        "size": float(problem.size),
        "least_scale": problem.least_scale,
    }


def load_problem(record: Record, predictor: Predictor, reads: int) -> Problem:
    """The problem of a predictor whose kernel ``reads`` so many entries of θ."""
    problem = RowlessProblem(
        predictor,
        choose_noise(record["noise"], record["parameterization"])[0],
        load_parameters(record["parameters"]),
        Observed(NOTHING),
        no_rows,
        record["response"],
        pd.RangeIndex(0),
        float(record["y_centre"]),
        float(record["y_unit"]),
        Recording(**record["recording"]),
        noise_loc=record["noise_loc"],
        size=float(record["size"]),
        least_scale=float(record["least_scale"]),
    )
    if problem.scale_index != reads:
        raise ValueError("its parameters do not fit its formula")
    return problem


_COLUMNS = "shift", "factor", "closed", "logarithmic", "error", "reach"


def store_parameters(parameters: Parameters) -> dict[str, Any]:
    return {
        "names": parameters.names,
        "defaults": np.array([one.prior for one in parameters.each], float),
        **{key: np.array([getattr(one, key) for one in parameters.each]) for key in _COLUMNS},
        "fixed": parameters.fixed,
        "priors": {name: [*map(float, prior)] for name, prior in parameters.own.items()},
        "joint": tuple(parameters.joint),
    }


def load_parameters(record: Record) -> Parameters:
    columns = [record[key].tolist() for key in _COLUMNS]
    rows = zip(record["names"], _priors(record["defaults"]), *columns, strict=True)
    each = tuple(Parameter(*row) for row in rows)
    places, mean, precision = record["joint"]
    places = np.arange(len(each))[places].reshape(size := len(places))
    joint = Joint(places, floats(mean, size), floats(precision, size, size))
    own = dict(zip(record["priors"], _priors(record["priors"].values()), strict=True))
    return Parameters(each, record["fixed"], own, joint)


def _priors(rows: Any) -> list[Prior]:
    return [Prior(*map(float, row)) for row in rows]


def store_estimate(found: Estimate) -> dict[str, Any]:
    """The estimate with its draws or its curvature, and the posterior that backs it."""
    return {
        "method": found.method,
        "theta": found.theta,
        "thetas": found.thetas,
        "maximum": found.maximum and asdict(found.maximum),
        "priors": found.priors and np.array(found.priors, float),
        "pinned": found.pinned,
        "penalised": found.penalised,
        "notes": found.notes,
        "backing": found.backing and store_estimate(found.backing),
    }


def load_estimate(record: Record, problem: Problem) -> Estimate:
    """The inverse of ``store_estimate``."""
    size, free = len(problem.names), len(problem.free)
    thetas = top = priors = None
    if (stored := record["maximum"]) is None:
        thetas = floats(record["thetas"], -1, -1, size)
    else:
        point, root = floats(stored["point"], free), floats(stored["root"], free, -1)
        top = Maximum(point, stored["value"], root, stored["pinned"], stored["converged"])
    if record["priors"] is not None:
        priors = _priors(floats(record["priors"], size, -1))
    found = Estimate(
        problem,
        record["method"],
        floats(record["theta"], size),
        thetas=thetas,
        maximum=top,
        priors=priors,
        pinned=record["pinned"],
        penalised=record["penalised"],
        notes=record["notes"],
    )
    vars(found)["backing"] = record["backing"] and load_estimate(record["backing"], problem)
    return found
