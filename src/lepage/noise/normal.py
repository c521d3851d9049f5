"""Normal noise, whose scale is its standard deviation."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lepage.noise.family import D_X, LOG_ROOT_2PI, SCALE, VALUE, Family, X
from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats, Ints, Values


@kernel
def _block(
    shapes: Floats, state: Floats, starts: Ints, pool: Floats, rows: Floats, size: int, slopes: bool
) -> float:
    z, value, d_z = rows[X], rows[VALUE], rows[D_X]
    for i in range(size):
        value[i], d_z[i] = -0.5 * z[i] * z[i] - LOG_ROOT_2PI, -z[i]
    return 0.0


class NormalNoise(Family):
    name, title, shapes = "normal", "The normal law", ()
    block = staticmethod(_block)

    def law(self, *shapes: Values) -> Any:
        from lepage.stable.law import Stable

        return Stable(2.0, scale=math.sqrt(0.5))

    as_stable = law

    def guess(self, heaviness: float) -> Sequence[float]:
        return ()

    def powers(self, *shapes: Values) -> tuple[Values, Values]:
        return math.inf, math.inf

    def location_note(self, values: Mapping[str, Any], has_intercept: bool) -> str:
        return f"{SCALE} is the standard deviation of the noise."
