"""The estimated effects: as a table, and as the offset of a plain regression."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.design import INTERCEPT
from lepage.inference.estimate import Estimate
from lepage.inference.predictor import Inputs
from lepage.inference.problem import Problem
from lepage.models.groups.estimate import GroupedEstimate
from lepage.models.groups.terms import Factor, GroupTerm
from lepage.models.regression.linear import combine
from lepage.models.regression.predictor import LinearPredictor
from lepage.numerics.types import Floats

DRAWS = 4000


def effects_of(found: GroupedEstimate, part: GroupTerm | Factor, level: float) -> pd.DataFrame:
    """The table of ``GroupedFit.effects``."""
    problem, thetas = found.problem, np.vstack([found.theta, found.sample(DRAWS)])
    if isinstance(part, GroupTerm):
        names, to_user = part.names, part.shear * problem.y_unit / part.units
        values = np.einsum("ij,djg->idg", to_user, part.effects(thetas)[..., part.slots])
    else:
        known = dict(zip(problem.names, range(len(problem.names)), strict=True))
        places = np.array([known.get(name, -1) for name in part.names])
        names, values = (
            [INTERCEPT],
            np.where(places >= 0, problem.values(thetas)[:, places], 0)[None],
        )
    columns = {name: own[0] for name, own in zip(names, values, strict=True)}
    for name, own in zip(names, values[:, 1:], strict=True):
        low, high = np.quantile(own, [(1 - level) / 2, (1 + level) / 2], axis=0)
        columns |= {f"{name}_stderr": own.std(axis=0), f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(columns, pd.Index(part.levels, name=part.name))


def given_effects(found: GroupedEstimate, theta: Floats) -> Estimate:
    """θ as the estimate of a regression in which its effects are known."""
    problem, linear = found.problem, found.problem.predictor
    k, (columns, scale_columns, offsets, *_) = len(linear.centres), linear.inputs
    offset = problem.locate(theta[None])[0][0] - combine(theta[: linear.p], columns)
    inputs = Inputs(columns, scale_columns, np.vstack([offset, *offsets[1:]]))
    own: Any = {field.name: getattr(linear, field.name) for field in fields(LinearPredictor)}
    places, old = np.r_[:k, problem.scale_index : len(theta)], problem.parameters
    each = tuple(old.each[j] for j in places)
    names = {one.name for one in each}
    fixed = {name: value for name, value in old.fixed.items() if name in names}
    priors = {name: prior for name, prior in old.own.items() if name in names}
    parts: Any = {field.name: getattr(problem, field.name) for field in fields(Problem)}
    parts["predictor"] = LinearPredictor(**own | {"inputs": inputs, "scale_index": k})
    parts["parameters"] = replace(old, each=each, fixed=fixed, own=priors)
    return Estimate(Problem(**parts), found.method, theta[places])
