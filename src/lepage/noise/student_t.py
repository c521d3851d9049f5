"""Student's t: its law, and its family of noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lepage.noise.beta_t import BetaT
from lepage.noise.family import D_SHAPE, D_X, VALUE, Family, X, df_guess, df_shape
from lepage.numerics.compile import kernel
from lepage.numerics.digamma import digamma
from lepage.numerics.law import draw_shape
from lepage.numerics.types import Floats, Ints, Seed, Size, Values
from lepage.numerics.vectormath import log

DF = "noise_df"
MAX_DF = 1000.0  # no sample tells more from a normal law


@dataclass(frozen=True)
class StudentT(BetaT):
    """Student's t. With z = (x − loc)/scale, its density falls as (1 + z²/df)^(−(df + 1)/2).

    The parameters broadcast with each other and with the arguments of every method.

    Parameters
    ----------
    df
        The degrees of freedom, up to 1e7: the power of both tails.
    loc, scale
        The centre, and the positive scale.
    """

    df: Values
    loc: Values = 0.0
    scale: Values = 1.0

    @property
    def _halves(self) -> tuple[Values, Values]:
        return self.df / 2, self.df / 2

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Exact independent draws."""
        shape = draw_shape(size, np.shape(self.mode()))
        return (self.loc + self.scale * np.random.default_rng(rng).standard_t(self.df, shape))[()]


@kernel
def _block(
    shapes: Floats, state: Floats, starts: Ints, pool: Floats, rows: Floats, size: int, slopes: bool
) -> float:
    df, inverse = shapes[0], 1 / shapes[0]
    if state[0] == 0:
        state[0] = 1.0
        state[1] = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(math.pi * df)
        state[2] = 0.5 * (digamma((df + 1) / 2) - digamma(df / 2) - inverse)
    z, value, d_z, d_df = rows[X], rows[VALUE], rows[D_X], rows[D_SHAPE]
    constant, d_constant = state[1], state[2]
    for i in range(size):
        spread = 1 + z[i] * z[i] * inverse
        log_spread = log(spread)
        value[i] = constant - 0.5 * (df + 1) * log_spread
        d_z[i] = slope = -(1 + inverse) * z[i] / spread
        d_df[i] = d_constant - 0.5 * (log_spread + slope * z[i] * inverse)
    return 0.0


class StudentNoise(Family):
    name, title, shapes = "student-t", "Student-t", (df_shape(DF, MAX_DF),)
    block, state_size = staticmethod(_block), 3

    def law(self, *shapes: Values) -> StudentT:
        return StudentT(*shapes)

    def identify(self, law: Any) -> tuple[Sequence[Values], Values, Values] | None:
        return ((law.df,), law.loc, law.scale) if isinstance(law, StudentT) else None

    def guess(self, heaviness: float) -> Sequence[float]:
        return (df_guess(heaviness),)

    def powers(self, *shapes: Values) -> tuple[Values, Values]:
        return shapes[0], shapes[0]

    def boundary_notes(self, pinned: Mapping[str, float]) -> list[str]:
        return [
            f"The degrees of freedom are at their {'upper' if df > 1 else 'lower'} boundary, so "
            "they have no standard error. "
            + ("The noise is as good as normal." if df > 1 else "They may be fewer.")
            for df in pinned.values()
        ]
