"""The families of noise: their shape parameters, and their standard laws."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from lepage.inference.priors import Prior
from lepage.stable.tiles import MIN_ALPHA

STABLE, STUDENT, NORMAL = range(3)
SCALE, ALPHA, BETA, DF = "noise_scale", "noise_alpha", "noise_beta", "noise_df"
MIN_DF, MAX_DF = 0.2, 1000.0  # past the greater, no sample tells Student-t from a normal


class Family(NamedTuple):
    """``shapes`` holds each shape parameter's default prior, whose range is the parameter's."""

    name: str
    code: int
    shapes: dict[str, Prior]
    law: Callable[..., Any]  # from the shapes; has cdf, sf, ppf, isf and rvs(size, rng)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The ends of the scale's range and of each shape's."""
        return {SCALE: (0.0, math.inf)} | {name: p[:2] for name, p in self.shapes.items()}


def _stable(alpha: Any, beta: Any) -> Any:
    from lepage.stable.law import Stable

    return Stable(alpha, beta)


def _student(df: Any = math.inf) -> Any:
    from scipy import stats

    return stats.norm() if df is math.inf else stats.t(df)


FAMILIES = {
    family.name: family
    for family in (
        Family("stable", STABLE, {ALPHA: Prior(MIN_ALPHA, 2.0), BETA: Prior(-1.0, 1.0)}, _stable),
        # Gamma(2, rate 0.1), as Juárez and Steel (2010) propose.
        Family("student-t", STUDENT, {DF: Prior(MIN_DF, MAX_DF, power=1.0, rate=0.1)}, _student),
        Family("normal", NORMAL, {}, _student),
    )
}
