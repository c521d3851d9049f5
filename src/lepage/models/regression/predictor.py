"""The linear predictor: centres Xb and log-scales Wc, each with an offset."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lepage.data.columns import listing
from lepage.inference.predictor import NO_ROWS, Inputs, Predictor
from lepage.inference.rows import CENTRE, D_CENTRE, D_LOG_SCALE, LOG_SCALE, dot
from lepage.noise.family import SCALE
from lepage.numerics.compile import inner_kernel, subroutine
from lepage.numerics.types import Floats

LARGEST_LOG = 690.0
CENTRE_IT = "centre the regressor, as in `scale='~ center(x)'`"


@subroutine
def combine_block(
    columns: Floats, coefficients: Floats, offset: Floats, first: int, size: int, out: Floats
) -> None:
    """out = offset + Σ coefficient · column on these rows. An empty offset is 0."""
    done, start = 0, offset[first:]
    for i in range(size):
        out[i] = start[i] if len(offset) else 0.0
    while done + 4 <= len(columns):  # four at a time, since the stores cost more than the sums
        a, b, c, d = (
            coefficients[done],
            coefficients[done + 1],
            coefficients[done + 2],
            coefficients[done + 3],
        )
        u, v = columns[done][first:], columns[done + 1][first:]
        w, x = columns[done + 2][first:], columns[done + 3][first:]
        for i in range(size):
            out[i] += (a * u[i] + b * v[i]) + (c * w[i] + d * x[i])
        done += 4
    for j in range(done, len(columns)):
        a, u = coefficients[j], columns[j][first:]
        for i in range(size):
            out[i] += a * u[i]


@inner_kernel
def linear_kernel(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    """See ``Predictor``."""
    columns, scale_columns, offsets = inputs.columns, inputs.scale_columns, inputs.offsets
    p = len(columns)
    if len(gradient):
        for j in range(p):
            gradient[j] += dot(work[D_CENTRE], columns[j][first:], size)
        for j in range(len(scale_columns)):
            gradient[p + j] += dot(work[D_LOG_SCALE], scale_columns[j][first:], size)
        return 0.0
    combine_block(columns, theta, offsets[0] if len(offsets) else y[:0], first, size, work[CENTRE])
    if len(scale_columns) or len(offsets) > 1:
        offset = offsets[1] if len(offsets) > 1 else y[:0]
        combine_block(scale_columns, theta[p:], offset, first, size, work[LOG_SCALE])
    return 0.0


@dataclass(frozen=True, eq=False)
class LinearPredictor(Predictor):
    """θ starts with p coefficients and then q of the log-scale; a subclass may add more.

    Each column has been replaced by (value − centre)/unit. The centre's offset is in units of y,
    and the log-scale's has lost its median, ``log_scale``.
    """

    kernel = staticmethod(linear_kernel)

    inputs: Inputs
    intercept: bool
    centres: Floats  # of the p + q columns
    units: Floats
    scale_names: list[str]
    log_scale: float
    scale_index: int

    @property
    def p(self) -> int:
        return len(self.inputs.columns)

    @property
    def has_intercept(self) -> bool:
        return self.intercept

    @property
    def varying(self) -> bool:
        return len(self.inputs.scale_columns) > 0 or len(self.inputs.offsets) > 1

    def take(self, rows: Any) -> Self:
        some = [np.ascontiguousarray(v[:, rows]) if len(v) else v for v in self.inputs[:3]]
        return replace(self, inputs=Inputs._make([*some, *self.inputs[3:]]))

    def distinguishing(self) -> list[Floats] | None:
        return None if self.serial else [column for kind in self.inputs[:3] for column in kind]

    def on(self, rows: Any, y_unit: float) -> Self:
        """The predictor of other ``Rows``, which are in the user's units."""
        both = np.vstack([rows.columns, rows.scale_columns])
        both = np.ascontiguousarray((both - self.centres[:, None]) / self.units[:, None])
        offsets = standard_offsets(rows, y_unit, self.log_scale)
        return replace(
            self, inputs=Inputs(both[: self.p], both[self.p :], offsets, *self.inputs[3:])
        )

    def uncentre(self, values: Floats) -> None:
        p, end = self.p, len(self.centres)
        if self.intercept:
            values[..., 0] -= np.einsum("...j,j", values[..., :p], self.centres[:p])
        if end > p:
            exponent = -np.einsum("...j,j", values[..., p:end], self.centres[p:])
            scale = values[..., self.scale_index]
            if np.abs(exponent + np.log(scale)).max(initial=0) > LARGEST_LOG:
                raise ValueError(f"{self.uncentred()}, and no float can hold it; {CENTRE_IT}")
            values[..., self.scale_index] = scale * np.exp(exponent)

    def uncentred(self) -> str:
        """Why the scale can be extreme, or very uncertain."""
        return (
            f"{SCALE} is the scale at 0 in {listing(self.scale_names)}, which is far from the data"
        )


def standard_offsets(rows: Any, y_unit: float, log_scale: float) -> Floats:
    """``Inputs.offsets`` for a ``Design`` or its new ``Rows``."""
    if rows.scale_offset is None:
        return NO_ROWS if rows.offset is None else rows.offset[None] / y_unit
    centre = np.zeros(len(rows.scale_offset)) if rows.offset is None else rows.offset / y_unit
    return np.array([centre, rows.scale_offset - log_scale])
