"""Structures in competition. Each is climbed from one robust start, and scored on the same rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lepage.data.design import Design
from lepage.inference.estimate import Estimate
from lepage.models.autoregression.history import PLACE, History
from lepage.models.autoregression.pose import CONSTANT, Model, OneStart, maximum
from lepage.models.autoregression.structure import Structure
from lepage.numerics.types import Floats

CHARGE = 1.5  # for a parameter other than a lag's: between Akaike's 1 and Schwarz's ½·log n
# A season ahead, Box and Jenkins's airline model forecasts real series better than its rivals that
# fit a little better one step ahead. So it has a head start, and each lag added to it pays more.
AIRLINE, SEASONAL_LAG = 4.0, 3.0
PATIENCE = 3  # orders without a gain, after which a first look stops


class Entry(NamedTuple):
    evidence: float
    loglik: float
    found: Estimate | None = None
    logs: Floats = np.empty(0)  # each row's share of ``loglik``


def climbed(model: Model, design: Design, near: Estimate | None = None) -> Estimate:
    """The maximum, without the user's priors; from the predictor's parameters ``near``, if any."""
    fixed = model.assumed.fixed
    if model.volatility == CONSTANT:
        fixed = {name: value for name, value in fixed.items() if not name.startswith("volatility_")}
    model = replace(model, assumed=replace(model.assumed, fixed=fixed, priors=None))
    problem = replace(model.pose(design), make_starts=OneStart)
    if near is not None:
        shared = min(problem.scale_index, near.problem.scale_index)
        problem.starts.first[:shared] = near.theta[:shared]
    return maximum(problem)


def row_logliks(found: Estimate) -> Floats:
    return found.problem.pointwise(found.theta[None])[0]


@dataclass
class Contest:
    """Structures at a constant scale, or at known ``log_scales``, on the same ``places``."""

    history: History
    model: Model
    places: Floats
    log_scales: pd.Series | None = None

    def __post_init__(self) -> None:
        self.entries: dict[Structure, Entry] = {}
        self.errors: list[ValueError] = []

    def __getitem__(self, structure: Structure) -> Entry:
        if structure not in self.entries:
            try:
                self.entries[structure] = self._entry(structure)
            except ValueError as error:
                self.errors.append(ValueError(f"no model can be chosen: at {structure}, {error}"))
                self.entries[structure] = Entry(-math.inf, math.nan)
        return self.entries[structure]

    def _entry(self, structure: Structure) -> Entry:
        """BIC charges ½·log n for a lag, as if its variance fell like 1/n. Heavy tails make it fall
        faster, so BIC takes too many. Laplace's approximation charges the measured variance.
        """
        model = replace(self.model, structure=structure)
        design = model.design(self.history)
        scored = np.isin(design.extra[PLACE], self.places)
        jacobian = design.y[scored] if structure.log else 0.0
        if not structure.averages:  # which learn from earlier rows
            design, scored = design.take(scored), scored[scored]
        if self.log_scales is not None:
            design = replace(design, scale_offset=self.log_scales[self.places].to_numpy())
        found = climbed(model, design)
        assert found.maximum is not None
        problem, logs = found.problem, row_logliks(found)[scored] - jacobian
        lags = (problem.free >= 1) & (problem.free <= len(structure.lags))
        root = found.maximum.root[lags] * problem.parameters.factor[problem.free[lags], None]
        # Each lag has prior density 1/2, as if uniform on (−1, 1).
        volume = np.linalg.slogdet(root @ root.T * math.pi / 2)[1] / 2
        evidence = logs.sum() + volume - CHARGE * np.sum(~lags)
        if structure.seasonal_difference:
            evidence += AIRLINE * (1 in structure.differences) - SEASONAL_LAG * len(structure.lags)
        return Entry(evidence, logs.sum(), found, logs)

    def first_look(self, orders: Iterable[Structure]) -> Structure:
        """The best of rising orders, up to where they stop gaining."""
        seen: list[Structure] = []
        for structure in orders:
            seen.append(structure)
            if self.best(seen, False) in seen[:-PATIENCE]:
                break
        return self.best(seen, False)

    def best(self, structures: Iterable[Structure], needed: bool = True) -> Structure:
        best = max(structures, key=lambda structure: self[structure].evidence)
        if needed and self[best].found is None:
            raise self.errors[0]
        return best
