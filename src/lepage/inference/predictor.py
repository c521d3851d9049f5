"""What a predictor supplies: each row's centre and log-scale, and their gradients."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from lepage.inference.rows import CENTRE, LOG_SCALE, NOTHING, WORK_ROWS, Noise, Observed
from lepage.noise.family import BLOCK, Family
from lepage.numerics.compile import kernel
from lepage.numerics.pointers import address_of, call_address
from lepage.numerics.types import Floats, Ints

NO_ROWS = np.empty((0, 0))


class Inputs(NamedTuple):
    """What a predictor's kernel reads. All kinds share this type, and so one compiled sampler."""

    columns: Floats = NO_ROWS  # (column, row)
    scale_columns: Floats = NO_ROWS
    offsets: Floats = NO_ROWS  # none, a row for the centre, or that and one for the log-scale
    numbers: Floats = NOTHING  # whatever else a kind needs
    integers: Ints = np.empty(0, np.int64)


class Compiled(NamedTuple):
    """A predictor, as compiled code takes it."""

    address: int
    inputs: Inputs
    span: int  # rows in one call
    work_rows: int
    varying: bool


class Predictor(ABC):
    """The centres and log-scales of some rows, in standard units, from the start of θ.

    ``kernel(inputs, y, theta, first, size, work, gradient)`` works on ``size`` rows from
    ``first``, and returns 0.0. With an empty ``gradient`` it fills ``work[CENTRE]``, and
    ``work[LOG_SCALE]`` if the scale is ``varying``. Otherwise that call has just been made,
    ``work[D_CENTRE]`` and ``work[D_LOG_SCALE]`` hold the log-likelihood's slopes in them, and it
    adds the slopes in θ to ``gradient``. A ``serial`` predictor, whose rows depend on earlier
    responses, gets all its rows in one call.
    """

    kernel: ClassVar[Any]
    serial: ClassVar[bool] = False
    scratch: ClassVar[int] = 0  # more rows of ``work``, kept from the one call to the other
    curved: ClassVar[bool] = False  # whether its parameters trade off against the noise's scale
    inputs: Inputs

    @property
    @abstractmethod
    def varying(self) -> bool:
        """Whether rows differ in scale."""

    @property
    @abstractmethod
    def has_intercept(self) -> bool:
        """Whether θ[0] is added to every centre."""

    @property
    def cost(self) -> float:
        """Roughly the seconds that a row takes."""
        return 1e-10 * (len(self.inputs.columns) + len(self.inputs.scale_columns))

    @abstractmethod
    def take(self, rows: Any) -> Self:
        """The predictor of these rows alone."""

    @abstractmethod
    def on(self, rows: Any, y_unit: float) -> Self:
        """The predictor of other rows, which are in the user's units."""

    def distinguishing(self) -> list[Floats] | None:
        """Columns such that rows that agree in all of them share their centre and scale."""
        return None

    def under(self, family: Family) -> Self:
        """For another family of noise."""
        return self

    def in_bulk(self, observed: Observed) -> Callable[[Family, Noise, Floats], Floats] | None:
        """Any quicker way to these rows' log-likelihood at many θ than one θ at a time."""
        return None

    def uncentre(self, values: Floats) -> None:  # noqa: B027
        """Finish the user's parameters in place, from factor·θ along the last axis."""

    def compiled(self, size: int) -> Compiled:
        """For ``size`` rows."""
        span = max(size, 1) if self.serial else BLOCK
        where = kernel_address(self.kernel)
        return Compiled(where, self.inputs, span, WORK_ROWS + self.scratch, bool(self.varying))

    def locate(self, y: Floats, thetas: Floats) -> tuple[Floats, Floats]:
        """The centres and the log-scales (draw, row). The latter have no rows unless they vary."""
        centres, log_scales = (np.empty((len(thetas), n)) for n in (len(y), len(y) * self.varying))
        _locate(
            self.compiled(len(y)), y, np.require(thetas, float, ["C", "W"]), centres, log_scales
        )
        return centres, log_scales


@cache
def kernel_address(function: Any) -> int:
    """Of a predictor's kernel."""
    return address_of(function, Inputs(), NOTHING, NOTHING, 0, 0, NO_ROWS, NOTHING)


@kernel
def _locate(
    predictor: Compiled, y: Floats, thetas: Floats, centres: Floats, log_scales: Floats
) -> None:
    work, nothing = np.empty((predictor.work_rows, predictor.span)), np.empty(0)
    for first in range(0, len(y), predictor.span):
        size = min(predictor.span, len(y) - first)
        for d in range(len(thetas)):
            arguments = predictor.inputs, y, thetas[d], first, size, work, nothing
            call_address(predictor.address, 0.0, arguments)
            for i in range(size):
                centres[d, first + i] = work[CENTRE, i]
            for i in range(size if predictor.varying else 0):
                log_scales[d, first + i] = work[LOG_SCALE, i]
