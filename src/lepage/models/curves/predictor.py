"""The predictor of a curve."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lepage.data.curves import Curve
from lepage.inference.parameters import Parameter
from lepage.models.curves.kernel import curve_kernel
from lepage.models.curves.program import Program, compile_curve
from lepage.models.regression.predictor import LinearPredictor


@dataclass(frozen=True, eq=False)
class CurvePredictor(LinearPredictor):
    """θ starts with the curve's parameters. The log-scale is that of a linear predictor.

    The kernel ignores the columns and the centre's offset. They hold the curve's tangent plane at
    θ = 0, so that whatever suggests starts for a line, or measures leverage, serves here too.
    """

    kernel = staticmethod(curve_kernel)

    program: Program
    curve: Curve

    @classmethod
    def of(
        cls, tangent: LinearPredictor, curve: Curve, each: tuple[Parameter, ...], y_unit: float
    ) -> Self:
        """From the predictor of the tangent plane, whose parameters are the first of ``each``."""
        shifts, factors = np.array([(one.shift, one.factor) for one in each[: tangent.p]]).T
        program = compile_curve(curve, shifts, factors, y_unit)
        return cls(**vars(tangent), program=program, curve=curve)._reading(curve)

    @property
    def scratch(self) -> int:  # type: ignore[override]
        return 2 * len(self.program.steps)

    @property
    def cost(self) -> float:
        return super().cost + 5e-10 * len(self.program.steps)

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
