"""Sources of noise, and how a model's matrices and noises become the steps of a filter."""

from typing import Any, NamedTuple

import numpy as np

from lepage.numerics.checks import check_number
from lepage.numerics.types import Floats
from lepage.stable.law import Stable

MIN_ALPHA = 0.3  # below it, ordinary jumps are so large that a float loses the level beneath them


class Noise(NamedTuple):
    """loc + scale·Z, where Z is standard S0 stable, or standard normal if ``alpha`` is 2."""

    alpha: float
    beta: float
    loc: float
    scale: float

    def draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Draws of Z."""
        if self.alpha == 2:
            return rng.standard_normal(size)
        return Stable(self.alpha, self.beta).rvs(size, rng)

    def params(self, prefix: str) -> dict[str, float]:
        """The parameters by name. A normal noise has only its standard deviation."""
        named = self._asdict() if self.alpha < 2 else {"loc": self.loc, "scale": self.scale}
        return {f"{prefix}_{k}": value for k, value in named.items() if k != "loc" or value}


class Dynamics(NamedTuple):
    """New state = transition @ state + offset + loading @ noises, with time as the first index.

    The first noises are the sources' standard draws, and a draw past ``unit``
    times the threshold is a jump. If there are as many again, each carries the doubt about when in
    the step its source acted.
    """

    transition: Floats
    offset: Floats
    loading: Floats
    unit: Floats


def read_noise(name: str, law: Any) -> Noise:
    """A ``Stable``, or a number that is the standard deviation of a normal law."""
    if not isinstance(law, Stable):
        if np.asarray(law).dtype.kind not in "iuf":
            raise ValueError(f"{name} must be a Stable or a standard deviation, not {law!r}")
        return Noise(2.0, 0.0, 0.0, check_number(name, law, 0, ends="[)"))
    law = law.to("S0")
    alpha = check_number(f"alpha of {name}", law.alpha, MIN_ALPHA, 2, "[]")
    beta, loc, scale = (check_number(f"{k} of {name}", getattr(law, k)) for k in Noise._fields[1:])
    return Noise(alpha, beta, loc, scale) if alpha < 2 else Noise(2.0, 0.0, loc, scale * 2**0.5)


def read_noises(name: str, laws: Any, count: int, each: str) -> tuple[Noise, ...]:
    """``count`` independent noises, from a list or from one law that serves for all."""
    if isinstance(laws, Stable) or np.ndim(laws) == 0:
        return (read_noise(name, laws),) * count
    if np.ndim(laws) != 1 or len(laws) != count:
        raise ValueError(
            f"{name} must be one law or a list of {count}, one for each {each}, "
            f"not an array of shape {np.shape(laws)}"
        )
    return tuple(read_noise(name, law) for law in laws)
