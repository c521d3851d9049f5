"""The linear predictor, with each row's group effects and levels read from θ by their places."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lepage.inference.predictor import Inputs
from lepage.inference.rows import CENTRE, D_CENTRE
from lepage.models.groups.terms import Factor, GroupTerm
from lepage.models.regression.predictor import LinearPredictor, linear_kernel
from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats


@kernel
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

    def _by_effect(self, flat: Any) -> Any:
        return flat.reshape(len(self.factors) + sum(len(term.names) for term in self.terms), -1)

    def take(self, rows: Any) -> Self:
        values, places = (self._by_effect(flat)[:, rows].ravel() for flat in self.inputs[3:])
        return replace(self, inputs=Inputs(*super().take(rows).inputs[:3], values, places))

    def distinguishing(self) -> None:
        return None

    def on(self, rows: Any, y_unit: float) -> Self:
        dummies = map(Factor.dummies, self.factors, rows.factors)
        dense = replace(rows, columns=np.vstack([rows.columns, *dummies]))
        return super().on(dense, y_unit).placed(rows)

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

    def uncentre(self, values: Floats) -> None:
        super().uncentre(values)
        for term in self.terms:
            term.uncentre(values)
