"""A problem whose θ holds the levels of large factors and the effects of groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lepage.inference.problem import Problem
from lepage.models.groups.predictor import GroupedPredictor
from lepage.numerics.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class GroupedProblem(Problem):
    """The groups' effects are part of θ, but not of the user's parameters."""

    predictor: GroupedPredictor

    @cached_property
    def shown(self) -> Ints:
        """The places in θ of the user's parameters, in the user's order."""
        linear, k = self.predictor, self.scale_index
        parts: list[Any] = [*linear.factors, *linear.terms]
        dense = linear.p - sum(len(factor.dense) for factor in linear.factors)
        order: list[Any] = [range(dense)]
        for factor in linear.factors:
            places = np.where(factor.slots >= 0, factor.first + factor.slots, -1)
            places[factor.dense] = dense + np.arange(len(factor.dense))
            order.append(places[places >= 0])
            dense += len(factor.dense)
        order += [range(linear.p, parts[0].first), range(k + 1, len(self.names)), [k]]
        return np.concatenate(order).astype(int)

    def labelled(self, values: Floats | Ints) -> pd.Series:
        return pd.Series(values[self.shown], [self.names[j] for j in self.shown])
