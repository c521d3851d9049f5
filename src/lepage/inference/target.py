"""What a sampler knows of a model: a log-density on all of ℝᵈ."""

from collections.abc import Callable
from typing import Any, Protocol

from lepage.numerics.types import Floats

SLICE = 0.1  # seconds of compiled work between returns to Python, where Ctrl-C is seen


class Target(Protocol):
    """A log-density, up to a constant, that is −inf where the density vanishes.

    ``kernel(data, point, gradient)`` is the compiled form: it returns the value and fills the
    gradient. It returns NaN to ask for ``supply()``, after which the same call gets further.
    """

    @property
    def kernel(self) -> Callable[..., float]: ...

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
