"""The predictor of a curve."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lepage.data.curves import Curve
from lepage.models.curves.anchors import Anchors
from lepage.models.curves.kernel import SINGLE, curve_kernel
from lepage.models.curves.program import Program, compile_curve
from lepage.models.regression.predictor import LinearPredictor
from lepage.numerics.types import Floats


@dataclass(frozen=True, eq=False)
class CurvePredictor(LinearPredictor):
    """θ starts with the coordinates of ``anchors``. The log-scale is a linear predictor's.

    The kernel ignores the columns and the centre's offset. They hold the curve's tangent plane at
    θ = 0, so that whatever suggests starts for a line, or measures leverage, serves here too.
    """

    kernel = staticmethod(curve_kernel)

    program: Program
    curve: Curve
    anchors: Anchors

    @classmethod
    def of(cls, tangent: LinearPredictor, curve: Curve, anchors: Anchors, y_unit: float) -> Self:
        """From the predictor of the tangent plane."""
        program = compile_curve(anchors, y_unit / tangent.units[: tangent.p], y_unit)
        return cls(**vars(tangent), program=program, curve=curve, anchors=anchors)._reading(curve)

    @property
    def scratch(self) -> int:  # type: ignore[override]
        return 2 * len(self.program.steps)

    @property
    def cost(self) -> float:
        return super().cost + 5e-10 * np.count_nonzero(self.program.steps[:, -1] != SINGLE)

    def _reading(self, curve: Curve) -> Self:
        steps, numbers = self.program
        inputs = self.inputs._replace(
            numbers=np.concatenate([numbers.ravel(), curve.inputs.ravel()]),
            integers=np.r_[len(steps), self.p, curve.inputs.shape[1], steps.ravel()],
        )
        return replace(self, inputs=inputs, curve=curve)

    def take(self, rows: Any) -> Self:
        return super().take(rows)._reading(self.curve.take(rows))

    def distinguishing(self) -> list[Any]:
        return [*self.curve.inputs, *self.inputs.scale_columns, *self.inputs.offsets[1:]]

    def on(self, rows: Any, y_unit: float) -> Self:
        """These have no tangent plane."""
        flat = replace(rows, columns=np.zeros((self.p, rows.curve.inputs.shape[1])))
        return super().on(flat, y_unit)._reading(rows.curve)

    def uncentre(self, values: Floats) -> None:
        super().uncentre(values)
        pilot = self.anchors.pilot
        with np.errstate(all="ignore"):
            found = self.anchors.parameters(list(np.moveaxis(values[..., : self.p] + pilot, -1, 0)))
        for j in self.anchors.places:
            values[..., j] = found[j] - pilot[j]
