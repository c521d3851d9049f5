"""What a family of noise supplies: its shapes, its law, and two compiled functions.

``block(shapes, state, starts, pool, rows, size, slopes)`` takes the first ``size`` points of
``rows[X]`` and fills ``rows[VALUE]`` with the standard law's log-density. With ``slopes`` it also
fills ``rows[D_X]`` and, for shape k, ``rows[D_SHAPE + k]``. It may keep in ``state`` whatever
depends on the shapes alone; ``state[0]`` is 0 when they are new, and ``state[1]`` is then the
error that the caller can bear, or 0. It returns 0, or NaN to ask for ``supply()``.
 The engine integrates this density wherever it needs a cdf.

``frame(shapes, out)`` says where the law lies. ``out`` arrives as zeros.
Each of its rows takes a value, and then that value's slope in each shape.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats, Ints, Values

BLOCK = 512  # most points in one call; their rows then stay in the first-level cache
MAX_SHAPES = 4
X, VALUE, D_X, D_SHAPE = range(4)
ROWS = D_SHAPE + MAX_SHAPES

PEAK, LOG_WIDTH, LOG_FLATNESS, GRID_CENTRE, GRID_LOG_WIDTH, FRAME_ROWS = range(6)
"""Rows of a frame. Data fix the peak's place and the bulk's width better than the location and the
scale, so searches and samplers move those. Flatness is 1 over the peak's height, up to a constant.
The cdf is tabulated finest at the grid's centre, within about its width; those two need no slopes.
"""

WIDE_GRID = 1.0  # the log of a grid's width that suits a normal law, whose tails need even steps

SCALE = "noise_scale"
LEAST_POWER = 0.2  # of any family's tail


class Shape(NamedTuple):
    """A shape parameter, from ``low`` to ``high`` inclusive."""

    name: str
    low: float
    high: float
    error: float  # its standard error from one row, roughly, which sizes the first steps
    reach: float  # the longest step that a search takes
    prior: Mapping[str, float] = {}  # the terms of ``inference.priors.Prior``; none is uniform
    logarithmic: bool = False  # whether ``error`` and ``reach`` are those of its logarithm
    tail: bool = False  # whether it is the power of a tail
    cut_short: bool = False  # whether the law goes on below ``low``, where it cannot be fitted


@kernel
def plain_frame(shapes: Floats, out: Floats) -> float:
    """The frame of a law whose shapes move neither its peak nor its width."""
    out[GRID_LOG_WIDTH, 0] = WIDE_GRID
    return 0.0


class Family(ABC):
    """A family of standard laws. Shapes are passed in the order of ``shapes``."""

    name: ClassVar[str]  # as in ``noise=``
    title: ClassVar[str]  # at the start of a sentence
    shapes: ClassVar[tuple[Shape, ...]]
    block: ClassVar[Any]
    frame: ClassVar[Any] = staticmethod(plain_frame)
    state_size: ClassVar[int] = 2
    starts: ClassVar[Ints] = np.zeros(0, np.int64)  # tables that ``block`` reads
    pool: ClassVar[Floats] = np.zeros(0)
    steady_location: ClassVar[bool] = True  # whether the location stays near the peak

    @abstractmethod
    def law(self, *shapes: Values) -> Any:
        """The standard ``Law``, which also has ``expected_shortfall``. The shapes broadcast."""

    @abstractmethod
    def guess(self, heaviness: float) -> Sequence[float]:
        """Symmetric shapes for tails that weigh from 0, a normal law's, to 1, Cauchy's, and on."""

    @abstractmethod
    def powers(self, *shapes: Values) -> tuple[Values, Values]:
        """The powers of the lower and of the upper tail; infinite for a light one."""

    @property
    def heavy(self) -> bool:
        """Whether the family can take a row for an outlier."""
        return any(shape.tail for shape in self.shapes)

    def supply(self) -> None:  # noqa: B027
        """Prepare the tables that ``block`` has asked for."""

    def as_stable(self, *shapes: Values) -> Any:
        """The standard law as a ``Stable`` if it is one, so that its sums are known; else None."""
        return None

    def identify(self, law: Any) -> tuple[Sequence[Values], Values, Values] | None:
        """The shapes, the location and the scale of a law, if it is one of this family's."""
        return None

    def parameterized(self, parameterization: str) -> "Family":
        """The family whose location is that of a stable law in "S0" or "S1"."""
        if parameterization != "S0":
            raise ValueError(f"`parameterization=` is for stable noise, not for {self.name}")
        return self

    def idle(self, values: Mapping[str, float]) -> dict[str, float]:
        """The shapes that mean nothing at these values of others, with the value to show."""
        return {}

    def restarts(self, *shapes: float) -> list[Sequence[float]]:
        """Shapes that may do better than these, though no slope leads to them."""
        return []

    def admit(
        self, shapes: Floats, scale: float, residuals: Floats, movable: bool
    ) -> tuple[float, float]:
        """A shift of the centre, if it is ``movable``, and a scale that rule no residual out."""
        return 0.0, scale

    def check_fixed(self, values: Mapping[str, float]) -> None:  # noqa: B027
        """Refuse fixed shapes that cannot be fitted, though each is in its range."""

    def boundary_notes(self, pinned: Mapping[str, float]) -> list[str]:
        """What it means that these shapes' estimates lie at the ends of their ranges."""
        return []

    def location_note(self, values: Mapping[str, Any], has_intercept: bool) -> str:
        """What the centre and the scale mean, given the estimates or the draws by name."""
        return ""

    def __repr__(self) -> str:
        return f"<{self.name} noise>"


def df_shape(name: str, high: float) -> Shape:
    """Degrees of freedom, under the gamma(2, rate 0.1) prior of Juárez and Steel (2010)."""
    return Shape(name, LEAST_POWER, high, 3.0, 1.0, {"power": 1.0, "rate": 0.1}, True, True)


def df_guess(heaviness: float) -> float:
    """The degrees of freedom for tails of this weight; 30 is as good a start as any more."""
    return 1 / min(max(heaviness, 1 / 30), 2.0)


LOG_ROOT_2PI = math.log(2 * math.pi) / 2
