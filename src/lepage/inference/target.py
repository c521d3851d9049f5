"""What a sampler knows of a model: a log-density on all of ℝᵈ."""

import math
from typing import Any, Protocol

import numpy as np

from lepage.numerics.compile import kernel
from lepage.numerics.pointers import call_address
from lepage.numerics.types import Floats

SLICE = 0.1  # seconds of compiled work between returns to Python, where Ctrl-C is seen


class Target(Protocol):
    """A log-density, up to a constant, that is −inf where the density vanishes.

    At ``address`` is the compiled form, a kernel of (data, point, gradient). It returns the value
    and fills the gradient, unless that is empty. It returns NaN to ask for ``supply()``, after
    which the same call gets further.
    """

    @property
    def address(self) -> int: ...

    @property
    def data(self) -> Any: ...

    @property
    def cost(self) -> float:
        """Roughly the seconds that one value takes; it depends on the problem's size alone."""

    def supply(self) -> None:
        """Prepare what the kernel asked for."""

    def values(self, points: Floats) -> Floats:
        """The log-density at each row of ``points``."""

    def gradient(self, point: Floats) -> tuple[float, Floats]:
        """The log-density and its gradient."""


@kernel
def evaluate_points(density: int, data: Any, points: Floats, values: Floats) -> bool:
    """Replace each NaN in ``values`` by the log-density there. Says whether any is left."""
    no_gradient, asked = np.empty(0), False
    for i in range(len(points)):
        if math.isnan(values[i]):
            values[i] = call_address(density, 0.0, (data, points[i], no_gradient))
            asked |= math.isnan(values[i])
    return asked
