"""The linear predictor, with each row's group effects and levels read from θ by their places."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np

from lepage.inference.predictor import Inputs
from lepage.inference.rows import CENTRE, D_CENTRE
from lepage.models.groups.terms import Factor, GroupTerm
from lepage.models.regression.predictor import LinearPredictor, linear_kernel
from lepage.numerics.compile import inner_kernel
from lepage.numerics.types import Floats


@inner_kernel
def grouped_kernel(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    """A row's centre gains ``numbers`` times θ at ``integers``. Both are flat (effect, row)."""
    linear_kernel(inputs, y, theta, first, size, work, gradient)
    for start in range(first, len(inputs.numbers), len(y)):
        places, values = inputs.integers[start:], inputs.numbers[start:]
        for i in range(size):
            if len(gradient):
                gradient[places[i]] += values[i] * work[D_CENTRE, i]
            else:
                work[CENTRE, i] += values[i] * theta[places[i]]
    return 0.0


@dataclass(frozen=True, eq=False)
class GroupedPredictor(LinearPredictor):
    """The last of the dense columns are the dummies of the factors' ``dense`` levels."""

    kernel = staticmethod(grouped_kernel)

    terms: tuple[GroupTerm, ...]
    factors: tuple[Factor, ...]

    @classmethod
    def of(cls, linear: Any, factors: Sequence[Factor], terms: Sequence[GroupTerm]) -> Self:
        """A linear predictor with these parts, which enter θ in turn just before the noise."""
        parts: list[Any] = [*factors, *terms]
        *firsts, end = accumulate((part.width for part in parts), initial=linear.scale_index)
        parts = [replace(part, first=first) for part, first in zip(parts, firsts, strict=True)]
        own = {"factors": tuple(parts[: len(factors)]), "terms": tuple(parts[len(factors) :])}
        return cls(**vars(linear) | own | {"scale_index": end})

    def _by_effect(self, flat: Any) -> Any:
        return flat.reshape(len(self.factors) + sum(len(term.names) for term in self.terms), -1)

    def take(self, rows: Any) -> Self:
        values, places = (self._by_effect(flat)[:, rows].ravel() for flat in self.inputs[3:])
        return replace(self, inputs=Inputs(*super().take(rows).inputs[:3], values, places))

    def distinguishing(self) -> None:
        return None

    def _dummies(self, rows: Any) -> Floats:
        out = np.zeros((sum(len(factor.dense) for factor in self.factors), rows.columns.shape[1]))
        if rows.factors:
            np.concatenate([*map(Factor.dummies, self.factors, rows.factors)], out=out)
        return out

    def on(self, rows: Any, y_unit: float) -> Self:
        """Rows that have neither groups nor factors are at the baselines, with no effects."""
        dense = replace(rows, columns=np.vstack([rows.columns, self._dummies(rows)]))
        linear = super().on(dense, y_unit)
        if rows.groups or rows.factors:
            return linear.placed(rows)
        return replace(linear, inputs=Inputs._make([*linear.inputs[:3], *Inputs()[3:]]))

    def placed(self, rows: Any) -> Self:
        """With the groups and the levels of a ``Design``, or of its new ``Rows``."""
        values, places = [], []
        for factor, group in zip(self.factors, rows.factors, strict=True):
            slots = factor.slots[group.codes]
            values.append(1.0 * (slots >= 0))
            places.append(factor.first + slots.clip(0))
        for term in self.terms:
            slots, columns = term.rows(rows.groups)
            values += list(columns)
            places += [term.first + j * (term.count + 1) + slots for j in range(len(columns))]
        inputs = Inputs(*self.inputs[:3], np.concatenate(values), np.concatenate(places))
        return replace(self, inputs=inputs)

    def loadings(self, rows: Any, weights: Floats) -> Floats:
        """What each entry of θ adds to Σ weight·centre over ``Rows``, by levels and effects.

        A term's effects count only if all the rows lie in one of its groups.
        """
        values, places = (self._by_effect(flat) for flat in self.placed(rows).inputs[3:])
        counted = np.ptp(places, axis=1) == 0
        counted[: len(self.factors)] = True
        sums = np.zeros(self.scale_index)
        np.add.at(sums, places[counted], values[counted] * weights)
        dense = self._dummies(rows) @ weights
        sums[self.p - len(dense) : self.p] += dense / self.units[self.p - len(dense) : self.p]
        return sums

    def uncentre(self, values: Floats) -> None:
        super().uncentre(values)
        for term in self.terms:
            term.uncentre(values)
