"""Stable noise, in Nolan's S0 parameterization or in S1."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lepage.noise.family import (
    D_SHAPE,
    D_X,
    GRID_CENTRE,
    GRID_LOG_WIDTH,
    LOG_FLATNESS,
    PEAK,
    SCALE,
    Family,
    Shape,
    X,
)
from lepage.numerics.compile import inner_kernel, kernel, subroutine
from lepage.numerics.digamma import digamma
from lepage.numerics.types import Floats, Ints, Values
from lepage.stable.tiled import TABLE_SIZE, Tile, log_densities, open_tile
from lepage.stable.tiles import (
    CENTRED_BELOW,
    LINE,
    MIN_ALPHA,
    POOL,
    STARTS,
    TOLERANCE,
    supply_tiles,
)

ALPHA, BETA = "noise_alpha", "noise_beta"
_HEAD = 2 * LINE  # of the state: whether the tile is open, and the tile


@inner_kernel
def _block(
    shapes: Floats, state: Floats, starts: Ints, pool: Floats, rows: Floats, size: int, slopes: bool
) -> float:
    table = state[_HEAD:]
    if state[0] == 0:
        tile = open_tile(starts, pool, shapes[0], shapes[1], slopes, table)
        if tile.start < 0:
            return math.nan
        state[0], state[1], state[9] = 1.0, tile.start, TOLERANCE / max(state[1], TOLERANCE)
        state[2], state[3], state[4], state[5], state[6], state[7], state[8] = tile[1:8]
    s = state
    tile = Tile(int(s[1]), s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9])
    return 0.0 if log_densities(tile, starts, pool, table, rows, size, slopes) else math.nan


@subroutine
def _fill_frame(alpha: float, beta: float, out: Floats) -> None:
    """For small α the density peaks sharply near −β·h(α), where h fades out by α = 1."""
    tan = math.tan(math.pi / 2 * min(alpha, 1.0))
    fourth = tan * tan * tan * tan
    fade = 1 / (1 + fourth / 3)
    out[PEAK, 0], out[PEAK, 2] = -beta * tan * fade, -tan * fade
    out[PEAK, 1] = -beta * (1 - fourth) * fade * fade * math.pi / 2 * (1 + tan * tan)
    out[LOG_FLATNESS, 0] = -math.lgamma(1 + 1 / alpha)
    out[LOG_FLATNESS, 1] = digamma(1 + 1 / alpha) / (alpha * alpha)
    out[GRID_CENTRE, 0] = -beta * tan if alpha < CENTRED_BELOW else out[PEAK, 0]
    out[GRID_LOG_WIDTH, 0] = 2.2 - 2.4 / alpha  # e⁻⁶ at α = 0.3, as the peak; e at α = 2


@kernel
def _frame(shapes: Floats, out: Floats) -> float:
    _fill_frame(shapes[0], shapes[1], out)
    return 0.0


class StableNoise(Family):
    name, title = "stable", "The stable law"
    shapes = (
        Shape(ALPHA, MIN_ALPHA, 2.0, 1.5, 0.25, tail=True, cut_short=True),
        Shape(BETA, -1.0, 1.0, 2.5, 0.5),
    )
    block, frame = staticmethod(_block), staticmethod(_frame)
    state_size, starts, pool = _HEAD + TABLE_SIZE, STARTS, POOL
    parameterization = "S0"

    def law(self, *shapes: Values) -> Any:
        from lepage.stable.law import Stable

        return Stable(shapes[0], shapes[1], parameterization=self.parameterization)

    as_stable = law

    def identify(self, law: Any) -> tuple[Sequence[Values], Values, Values] | None:
        from lepage.stable.law import Stable

        if not isinstance(law, Stable):
            return None
        law = law.to("S0")
        return (law.alpha, law.beta), law.loc, law.scale

    def parameterized(self, parameterization: str) -> Family:
        return StableNoise() if parameterization == "S0" else StableS1Noise()

    def supply(self) -> None:
        supply_tiles()

    def guess(self, heaviness: float) -> Sequence[float]:
        # Below 0.8 each row puts a bump in the likelihood, which would trap a search at once.
        return min(max(2 / (1 + heaviness), 0.8), 1.95), 0.0

    def powers(self, *shapes: Values) -> tuple[Values, Values]:
        alpha, beta = shapes
        lower, upper = (np.where((alpha < 2) & (beta != end), alpha, np.inf) for end in (1, -1))
        return lower, upper

    def idle(self, values: Mapping[str, float]) -> dict[str, float]:
        return {BETA: 0.0} if values.get(ALPHA) == 2 else {}

    def restarts(self, *shapes: float) -> list[Sequence[float]]:
        # At α = 2, β has no slope, yet it decides whether a smaller α is better.
        return [(2.0, -1.0), (2.0, 1.0)] if shapes[0] == 2 else []

    def admit(
        self, shapes: Floats, scale: float, residuals: Floats, movable: bool
    ) -> tuple[float, float]:
        alpha, beta = shapes
        if abs(beta) == 1 and movable:  # bring the light or empty side of the law past every row
            edge = 0.9 * math.tan(math.pi / 2 * min(alpha, 0.7))
            return beta * min(np.min(beta * residuals) + edge * scale, 0), scale
        if abs(beta) == 1 or alpha == 2:
            return 0.0, max(scale, np.abs(residuals).max() / (4 if alpha > 1 else 0.5))
        return 0.0, scale

    def boundary_notes(self, pinned: Mapping[str, float]) -> list[str]:
        if pinned.get(ALPHA) == 2:
            return [
                "α is at its boundary of 2: the law is normal, with standard deviation √2 times "
                "the scale, and β means nothing there. Neither has a standard error."
            ]
        notes = []
        if ALPHA in pinned:
            notes.append(
                f"α is at the boundary of {pinned[ALPHA]:g}, the least that can be fitted, so it "
                "has no standard error. The data may want a smaller α."
            )
        if BETA in pinned:
            end, side = ("1", "right") if pinned[BETA] > 0 else ("−1", "left")
            notes.append(
                f"β is at its boundary of {end} (only the {side} tail is heavy), so it has no "
                "standard error."
            )
        return notes

    def location_note(self, values: Mapping[str, Any], has_intercept: bool) -> str:
        alpha, beta, scale = (np.ravel(values[name]) for name in (ALPHA, BETA, SCALE))
        note = "The intercept is the S0 location of the noise: near its peak, not its mean. "
        if not has_intercept:
            note = (
                "Without an intercept the line is held to the noise's S0 location, near its peak; "
                "parameterization='S1' holds it to the mean, and with skewed noise gives other "
                "slopes. "
            )
        finite = alpha > 1
        if finite.mean() < 0.5:
            return note + "With α ≤ 1 the noise has no mean."
        shifts = (-beta * scale * np.tan(np.pi / 2 * alpha) * (alpha < 2))[finite] + 0.0
        low, middle, high = np.quantile(shifts, [0.025, 0.5, 0.975])
        note += f"For the mean, add −β·scale·tan(πα/2) = {middle:.4g}"
        if len(alpha) > 1:
            note += f" (95% interval {low:.4g} to {high:.4g})"
        if not finite.all():
            note += f"; with probability {1 - finite.mean():.2g}, α ≤ 1 and there is no mean"
        return note + "."


@subroutine
def _s1_shift(alpha: float, beta: float) -> tuple[float, float, float]:
    """The S0 location of the standard S1 law, and its slopes."""
    tan = math.tan(math.pi / 2 * alpha) if alpha != 1 else 0.0
    return beta * tan, beta * math.pi / 2 * (1 + tan * tan), tan


@kernel
def _s1_block(
    shapes: Floats, state: Floats, starts: Ints, pool: Floats, rows: Floats, size: int, slopes: bool
) -> float:
    shift, d_alpha, d_beta = _s1_shift(shapes[0], shapes[1])
    for i in range(size):
        rows[X, i] -= shift
    asked = _block(shapes, state, starts, pool, rows, size, slopes)
    for i in range(size):
        rows[X, i] += shift
        rows[D_SHAPE, i] -= rows[D_X, i] * d_alpha
        rows[D_SHAPE + 1, i] -= rows[D_X, i] * d_beta
    return asked


@kernel
def _s1_frame(shapes: Floats, out: Floats) -> float:
    _fill_frame(shapes[0], shapes[1], out)
    shift = _s1_shift(shapes[0], shapes[1])
    for k in range(3):
        out[PEAK, k] += shift[k]
    out[GRID_CENTRE, 0] += shift[0]
    return 0.0


class StableS1Noise(StableNoise):
    """The location is the mean if α > 1. It runs off to infinity as α nears 1."""

    block, frame = staticmethod(_s1_block), staticmethod(_s1_frame)
    parameterization, steady_location = "S1", False

    def restarts(self, *shapes: float) -> list[Sequence[float]]:
        # No climb crosses α = 1, where the peak changes sides.
        alpha, beta = shapes
        return [*super().restarts(*shapes), (1.4 if alpha < 1 else 0.7, -beta / 2)]

    def admit(
        self, shapes: Floats, scale: float, residuals: Floats, movable: bool
    ) -> tuple[float, float]:
        offset = scale * _s1_shift(*shapes)[0]
        if not movable:
            return (0.0, scale) if shapes[0] < 1 else super().admit(shapes, scale, residuals, False)
        shift, scale = super().admit(shapes, scale, residuals, True)
        return shift - offset, scale

    def check_fixed(self, values: Mapping[str, float]) -> None:
        if values.get(ALPHA) == 1 and values.get(BETA) != 0:
            raise ValueError(
                "at alpha = 1 a skewed S1 law has no location and scale to fit; use S0"
            )

    def location_note(self, values: Mapping[str, Any], has_intercept: bool) -> str:
        if np.mean(np.ravel(values[ALPHA]) > 1) < 0.5:
            return "The centre is the S1 location of the noise, which with α ≤ 1 has no mean."
        return "The centre is the S1 location of the noise, which is its mean."
