"""What a fit with groups or large factors adds to a saved regression.

The places of the effects in θ are worked out again from the formula, since compiled code trusts
them.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lepage.data.design import Design, Group
from lepage.io.saved import engine
from lepage.io.saved.engine import Record, floats
from lepage.io.saved.loaded import LoadedRegression
from lepage.models.groups.estimate import GroupedEstimate
from lepage.models.groups.fit import GroupedFit
from lepage.models.groups.predictor import GroupedPredictor
from lepage.models.groups.problem import GroupedProblem
from lepage.models.groups.terms import Factor, GroupTerm, read_factor, read_terms
from lepage.models.regression.predictor import LinearPredictor


@dataclass(frozen=True, eq=False, kw_only=True)
class RowlessGrouped(engine.RowlessProblem, GroupedProblem):  # type: ignore[misc]
    pass


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LoadedGroupedFit(LoadedRegression, GroupedFit):  # type: ignore[misc]
    def _plots(self) -> Any:
        return {"effects": self._plot_effects} | (dict(super()._plots()) if self.draws else {})


def store(found: GroupedEstimate) -> dict[str, Any]:
    """The keys beside those of any regression."""
    terms = found.problem.predictor.terms
    return {
        "shared": (found.posterior or found).shared,
        "groups": [
            {"fitted": term.fitted, "centres": term.centres, "units": term.units, "df": term.df}
            for term in terms
        ],
    }


def _row_for_each_level(term: Any) -> Group:
    group = term.group(np.zeros(0, np.int64), None)
    size = len(group.levels)
    return replace(group, codes=np.arange(size), columns=np.ones((len(group.names), size)))


def load_parts(record: Record, design: Design) -> tuple[Design, list[Factor], list[GroupTerm]]:
    """The design with its groups and the dummies of its dense levels, and those parts."""
    encoder: Any = design.encode
    parameters = record["problem"]["parameters"]
    given = {*parameters["fixed"], *parameters["priors"]}
    factors = [read_factor(_row_for_each_level(term), given) for term in encoder.factors]
    names = design.names + [name for factor in factors for name in factor.dense_names]
    groups, terms = list(map(_row_for_each_level, encoder.groups)), []
    blanks = read_terms(groups, 0.0, len(names) + len(design.scale_names), given)
    for term, own in zip(blanks, record["groups"], strict=True):
        fitted = floats(own["fitted"], len(term.levels)) != 0
        centres, units = (floats(own[key], len(term.names)) for key in ("centres", "units"))
        known = {"fitted": fitted, "centres": centres, "units": units, "df": float(own["df"])}
        terms.append(replace(term, **known))
    design = replace(design, names=names, columns=np.empty((len(names), 0)), groups=groups)
    return design, factors, terms


def load(
    record: Record, linear: LinearPredictor, factors: list[Factor], terms: list[GroupTerm]
) -> GroupedEstimate:
    """The estimate. ``linear`` reads θ up to the levels."""
    predictor, stored = GroupedPredictor.of(linear, factors, terms), record["estimate"]
    plain = engine.load_problem(record["problem"], predictor, predictor.scale_index)
    problem = RowlessGrouped(**{field.name: getattr(plain, field.name) for field in fields(plain)})
    sampled = engine.load_estimate(stored["backing"] or stored, problem)
    size = linear.scale_index + 1 + len(problem.family.shapes)
    found = GroupedEstimate(
        problem,
        sampled.method,
        sampled.theta,
        sampled.thetas,
        shared=floats(record["shared"], -1, -1, size),
    )
    if not stored["backing"]:
        return found
    theta = floats(stored["theta"], len(problem.names))
    return GroupedEstimate(problem, stored["method"], theta, notes=stored["notes"], posterior=found)
