"""Derivatives of the standard stable log-density in x, α and β, from the direct integral.

With w = it, the density is Im ∫ exp(ψ(w) − wx) dw / π, and on Zolotarev's path the exponent is −g.
Integrating by parts turns each derivative into a mean over g ~ Exp(1):

    π f = E Im w,    π ∂f/∂x = −E Im w²/2,    π ∂f/∂p = E Im ∂Ψ/∂p,    Ψ = ∫₀ʷ ψ.

With e = α − 1, S and C the sine and cosine of πα/2, and L = (wᵉ − 1)/e,

    (1 + α) Ψ = w² (A wᵉ + βτ (L − ½)),    A = i(1 + β)S − C − βD,

where τ = eS/C and D = CS/(1 + S) in S0, and τ = 0 and D = −S²/C in S1. No term of S0 has a pole
at α = 1. Nodes in the left half plane are mirrored, so that small imaginary parts stay accurate.
"""

import math

import numpy as np

from lepage.numerics.compile import inline, kernel, subroutine, summing_subroutine
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp, log, sin
from lepage.stable.contour import (
    D_LEVEL,
    DEPTH,
    HIGH,
    LEVEL,
    LOW,
    Contour,
    angles,
    make_contour,
    make_side,
    sin_cos,
    tan_half_pi,
)
from lepage.stable.integral import densities

# Steep points need means of g and g² times smooth functions: a double-exponential rule in log g.
_TAU = np.linspace(-3.5, 3.9, 40)
_RULE = np.array([_TAU - np.exp(-_TAU), (_TAU[1] - _TAU[0]) * (1 + np.exp(-_TAU))])
_INSIDE = 1 - 2.0**-53
_MIRROR, _ANGLE, _SIN, _COS, _RADIUS, _LOG_RADIUS, _TURN_SIN, _TURN_COS = range(8)


@subroutine
def _polar(path: Contour) -> Floats:
    """For each node, arg w after mirroring, |w| y/g, and the rotation by e · arg w."""
    side, nodes = path.side, path.nodes
    out = np.empty((8, nodes.shape[1]))
    for k in range(nodes.shape[1]):
        a, b, c = angles(side, nodes[LOW, k], nodes[HIGH, k])
        angle = a if a < b + c else b + c
        out[_MIRROR, k], out[_ANGLE, k] = 1.0 if a < b + c else -1.0, angle
        out[_SIN, k], out[_COS, k] = sin(angle), sin(0.5 * abs(b + c - a))
        out[_RADIUS, k] = radius = sin_cos(b, a + c)[0] / sin_cos(c, a + b)[0]
        out[_LOG_RADIUS, k] = log(radius)
        out[_TURN_SIN, k] = sin(side.bend * angle)
        out[_TURN_COS, k] = sin(math.pi / 2 - abs(side.bend) * angle)
    return out


@inline
def _box_cox(e: float, log_w: complex, power: complex) -> tuple[complex, complex]:
    """L and ∂L/∂e, given log w and wᵉ."""
    z = e * log_w
    # (exp(z) − 1 − z)/z², for |z| < 0.1
    rest = 1 / 720 + z * (1 / 5040 + z * (1 / 40320 + z * (1 / 362880 + z * (1 / 3628800))))
    rest = 1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * rest)))
    if z.real * z.real + z.imag * z.imag < 0.01:
        return log_w * (1 + z * rest), log_w * log_w * (1 + z * rest - rest)
    value = (power - 1) * (1 / e)
    return value, (log_w * power - value) * (1 / e)


@summing_subroutine
def _write_slopes(path: Contour, beta: float, s1: bool, sign: float, out: Floats) -> None:
    """Write the columns of one side's points; ``beta`` is that side's own."""
    alpha, e, polar = path.side.alpha, path.side.bend, _polar(path)
    tan, z = tan_half_pi(alpha), math.pi / 2 * e
    cos = math.copysign(1 / math.hypot(1.0, tan), -e)
    sine = tan * cos
    d, d_slope = cos * sine / (1 + sine), 1 - sine - sine / (1 + sine)  # slopes in πα/2
    tau, tau_slope = e * tan, tan + z / (cos * cos)
    if abs(e) < 0.01:
        tau_slope = z * (2 / 3 + z * z * (4 / 45 + z * z * 4 / 315))
    if s1:
        d, d_slope, tau, tau_slope = -tan * sine, -sine * (2 + tan * tan), 0.0, 0.0
    level, weight = path.nodes[LEVEL], path.nodes[D_LEVEL]
    for i, log_f in enumerate(densities(path)):
        offset, floor, unit = path.offset[i], path.floor[i], 1 / max(path.floor[i], 1.0)
        log_scale = path.excess[i] - math.log(path.distance[i])
        mass = by_x = by_alpha = by_beta = 0.0
        for k in range(np.uint64(path.first[i]), np.uint64(path.last[i])):  # type: ignore[call-overload]
            g, mirror = exp(offset + level[k]), polar[_MIRROR, k]
            w = g * unit * polar[_RADIUS, k] * complex(polar[_COS, k], polar[_SIN, k])
            log_r = offset + level[k] + polar[_LOG_RADIUS, k] + log_scale
            log_w, b = complex(log_r, polar[_ANGLE, k]), mirror * beta
            power = exp(e * log_r) * complex(polar[_TURN_COS, k], polar[_TURN_SIN, k])
            value, slope = _box_cox(e, log_w, power)
            a = complex(-cos - b * d, (1 + b) * sine)
            a_slope = math.pi / 2 * complex(sine - b * d_slope, (1 + b) * cos)
            in_alpha = (a_slope + a * (log_w - 1 / (1 + alpha))) * power
            in_alpha += b * ((tau_slope - tau / (1 + alpha)) * (value - 0.5) + tau * slope)
            in_beta = complex(-d, sine) * power + tau * (value - 0.5)
            share = weight[k] * g * exp(floor - g)
            square = share * w * w
            mass += share * w.imag
            by_x -= mirror * square.imag
            by_alpha += (square * in_alpha).imag
            by_beta += mirror * (square * in_beta).imag
        j, scale = path.place[i], math.exp(log_scale) / unit
        out[0, j] = log_f
        if log_f > -math.inf:
            out[1, j] = sign * by_x / mass * scale / 2 * math.exp(-path.beyond[i])
            out[2, j] = by_alpha / mass * scale / (1 + alpha) - path.beyond[i]
            out[3, j] = sign * by_beta / mass * scale / (1 + alpha)


@kernel
def log_density_slopes(alpha: float, beta: float, x: Floats, s1: bool) -> Floats:
    """Rows of the log-density and its derivatives in x, α and β, at scale 1 and location 0.

    They are one-sided at α = 2 and β = ±1, and NaN where the density is 0. At α = 1 they are S0's.
    """
    s1 = s1 and alpha != 1
    out, inside = np.full((4, len(x)), math.nan), np.full((4, len(x)), math.nan)
    # A light tail's path lacks the stretch that makes the heavy tail. Take the derivative across
    # the edge of the parameter range from the next float inside it, whose path has that stretch.
    row = 2 if alpha == 2 else 3
    for sign in (1.0, -1.0):
        a, b = alpha, beta
        for result in (out, inside):
            side = make_side(a, sign * b)
            extra = max(math.log(abs(side.bend) / side.gap), 0.0) if side.gap else 0.0
            path = make_contour(a, b, x, s1, sign, _RULE, DEPTH + extra)
            _write_slopes(path, sign * b, s1, sign, result)
            if side.gap:
                break
            a, b = (a * _INSIDE, b) if alpha == 2 else (a, b * _INSIDE)
    for j in range(len(x)):
        if inside[0, j] > -math.inf and out[0, j] > -math.inf:
            out[row, j] = inside[row, j] * math.exp(inside[0, j] - out[0, j])
        if alpha == 2:
            out[3, j] = 0.0 * out[1, j]
    return out
