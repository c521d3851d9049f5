"""The skew-t of Jones and Faddy (2003): its law, and its family of noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lepage.noise.beta_t import MAX_DF, BetaT
from lepage.noise.family import (
    D_SHAPE,
    D_X,
    GRID_LOG_WIDTH,
    LOG_FLATNESS,
    LOG_WIDTH,
    SCALE,
    VALUE,
    WIDE_GRID,
    Family,
    X,
    df_guess,
    df_shape,
)
from lepage.numerics.compile import kernel
from lepage.numerics.digamma import digamma
from lepage.numerics.special import log_rising
from lepage.numerics.types import Floats, Ints, Values
from lepage.numerics.vectormath import log, log1p

LEFT, RIGHT = "noise_left_df", "noise_right_df"


@dataclass(frozen=True)
class SkewT(BetaT):
    """Jones and Faddy's skew-t, moved so that its mode is at ``loc``.

    With a = left_df/2, b = right_df/2 and τ = t/√(a + b + t²), its density in t is proportional to
    (1 + τ)^(a + ½)·(1 − τ)^(b + ½), as that of ``scipy.stats.jf_skew_t(a, b)``. Equal degrees of
    freedom give Student's t. The parameters broadcast.

    Parameters
    ----------
    left_df, right_df
        The powers of the lower and of the upper tail, up to 1e7.
    loc, scale
        The mode, and the positive scale. The more the powers differ, the wider the law is for its
        scale.
    """

    left_df: Values
    right_df: Values
    loc: Values = 0.0
    scale: Values = 1.0

    @property
    def _halves(self) -> tuple[Values, Values]:
        return self.left_df / 2, self.right_df / 2


@kernel
def _block(
    shapes: Floats, state: Floats, starts: Ints, pool: Floats, rows: Floats, size: int, slopes: bool
) -> float:
    """With s = t/√(a + b), the beta variable B = (1 + τ)/2 has the odds (s + √(1 + s²))²."""
    a, b = shapes[0] / 2, shapes[1] / 2
    total, product = a + b, (2 * a + 1) * (2 * b + 1)
    if state[0] == 0:
        state[0] = 1.0
        log_beta = math.lgamma(min(a, b)) - log_rising(max(a, b), min(a, b))
        state[1] = math.log(4 / math.sqrt(total)) - log_beta
        both = digamma(total) - 0.5 / total
        state[2], state[3] = both - digamma(a), both - digamma(b)
    constant, by_a, by_b = state[1], state[2], state[3]
    unit, inverse = 1 / math.sqrt(total), 1 / math.sqrt(product)
    mode = (a - b) * inverse
    mode_a, mode_b = inverse - mode / (2 * a + 1), -inverse - mode / (2 * b + 1)
    z, value, d_z, d_a, d_b = rows[X], rows[VALUE], rows[D_X], rows[D_SHAPE], rows[D_SHAPE + 1]
    for i in range(size):
        s = z[i] * unit + mode
        root = math.sqrt(1 + s * s)
        odds = (abs(s) + root) * (abs(s) + root)
        larger = -log1p(1 / odds)
        smaller = larger - log(odds)
        d_a[i], d_b[i] = (larger, smaller) if s > 0 else (smaller, larger)  # log B, log(1 − B)
        value[i] = constant + (a + 0.5) * d_a[i] + (b + 0.5) * d_b[i]
        lesser = 1 / (1 + odds)
        share, rest = (1 - lesser, lesser) if s > 0 else (lesser, 1 - lesser)
        d_z[i] = ((2 * a + 1) * rest - (2 * b + 1) * share) / root
    for i in range(size if slopes else 0):
        d_s, shrink = d_z[i], z[i] * unit * 0.5 / total
        d_a[i] = 0.5 * (by_a + d_a[i] + d_s * (mode_a - shrink))
        d_b[i] = 0.5 * (by_b + d_b[i] + d_s * (mode_b - shrink))
        d_z[i] = d_s * unit
    return 0.0


@kernel
def _frame(shapes: Floats, out: Floats) -> float:
    """The width is 1 over the root of the curvature at the mode, relative to Student's t."""
    left, right = shapes[0] + 1, shapes[1] + 1
    for row in (LOG_WIDTH, LOG_FLATNESS, GRID_LOG_WIDTH):
        out[row, 0] = math.log((left + right) * (left + right) / (4 * left * right))
        out[row, 1], out[row, 2] = 2 / (left + right) - 1 / left, 2 / (left + right) - 1 / right
    out[GRID_LOG_WIDTH, 0] += WIDE_GRID
    return 0.0


class SkewTNoise(Family):
    name, title = "skew-t", "Skew-t"
    shapes = (df_shape(LEFT, MAX_DF), df_shape(RIGHT, MAX_DF))
    block, frame, state_size = staticmethod(_block), staticmethod(_frame), 4

    def law(self, *shapes: Values) -> SkewT:
        return SkewT(*shapes)

    def identify(self, law: Any) -> tuple[Sequence[Values], Values, Values] | None:
        if not isinstance(law, SkewT):
            return None
        return (law.left_df, law.right_df), law.loc, law.scale

    def guess(self, heaviness: float) -> Sequence[float]:
        return (df_guess(heaviness),) * 2

    def powers(self, *shapes: Values) -> tuple[Values, Values]:
        return shapes[0], shapes[1]

    def boundary_notes(self, pinned: Mapping[str, float]) -> list[str]:
        return [
            f"{name} is at its {'upper' if df > 1 else 'lower'} boundary, so it has no standard "
            f"error. That tail {'is light' if df > 1 else 'may be heavier still'}."
            for name, df in pinned.items()
        ]

    def location_note(self, values: Mapping[str, Any], has_intercept: bool) -> str:
        left, right, scale = (np.ravel(values[name]) for name in (LEFT, RIGHT, SCALE))
        note = f"The {'intercept' if has_intercept else 'centre'} is the mode of the noise, "
        if not (finite := np.minimum(left, right) > 1).mean() > 0.5:
            return note + "which has no mean."
        shift = np.median(SkewT(left[finite], right[finite], 0.0, scale[finite]).mean())
        return note + f"not its mean. For the mean, add {shift:.4g}."
