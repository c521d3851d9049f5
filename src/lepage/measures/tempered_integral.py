"""The density and both tails of the positive tempered stable law, from one integral each.

Let L = mass·rate^α and y = rate·x. The Laplace transform is inverted along its path of steepest
descent z = r(u)·exp(iu), 0 < u < π, on which the exponent is −K − t, where

    t = g·(R(u)^(1/(1−α)) − 1),    g = (1−α)·L·(mean/x)^(α/(1−α)),    K = g + y − L ≥ 0,

and R is Zolotarev's function. With θ = arg(z − 1), integration by parts removes the pole:

    pdf = exp(−K) · α/((1−α)·π·x) · ∫ (g + t)·exp(−t) du
    cdf = exp(−K) · ∫ θ/π · exp(−t) dt              + (1 − exp(−K) if x is above the mean)
    sf  = exp(−K) · ∫ (1 − θ/π) · exp(−t) dt        + (1 − exp(−K) if x is below the mean)

Every term is positive, so each result is accurate however small it is.
"""

import math

import numpy as np

from lepage.measures.zolotarev import TERMS, fill_series, log_zolotarev
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.special import log1pmx
from lepage.numerics.types import Floats

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)
LOG_TOP = math.log(42.0)  # the integrals end at this t
NEGLIGIBLE = 1e-16
MAX_PANELS = 1000  # ten is usual; this stops a panel narrower than the floats' spacing


@subroutine
def exp_excess(z: float) -> float:
    """exp(z) − 1 − z, accurate near 0."""
    return -log1pmx(math.expm1(z)) if abs(z) < 0.2 else math.expm1(z) - z


@subroutine
def _path(alpha: float, series: Floats, s: float) -> tuple[float, float, float, float, float]:
    """At s = logit(u/π): u, π − u, log(1 + t/g), its derivative in s, and log(r/r(0))."""
    odds = math.exp(s)
    gap = math.pi / (1 + odds)
    u = gap * odds
    value, slope, radius = log_zolotarev(alpha, series, u, gap)
    rest = 1 - alpha
    return u, gap, value / rest, slope * u * gap / (math.pi * rest), radius / rest


@subroutine
def _angles(u: float, gap: float, log_r: float) -> tuple[float, float]:
    """θ and π − θ."""
    r = math.exp(min(log_r, 0.0))  # outside the unit circle, z − 1 is divided by r
    across = math.copysign(math.expm1(-abs(log_r)), log_r) - 2 * r * math.sin(u / 2) ** 2
    acute = math.atan2(r * math.sin(min(u, gap)), abs(across))
    return (acute, math.pi - acute) if across > 0 else (math.pi - acute, acute)


@subroutine
def _integrals(alpha: float, series: Floats, log_g: float, log_r: float) -> tuple[float, ...]:
    """The three integrals, by Gauss–Legendre panels in s, from the top of t downwards."""
    top = max(LOG_TOP - log_g, 0.0) + math.log1p(math.exp(-abs(LOG_TOP - log_g)))
    s = min(math.log(2 * top / alpha) / 2 - math.log(math.pi), 0.0)
    for _ in range(100):  # Newton's method on a concave function
        _, _, level, slope, _ = _path(alpha, series, s)
        s += math.log(top / level) * level / slope
        if abs(level - top) < 0.02 * min(top, 1.0):
            break
    g = math.exp(log_g)
    density = lower = upper = 0.0
    for _ in range(MAX_PANELS):
        u, _, level, slope, _ = _path(alpha, series, s)
        share = -math.expm1(-level)
        t = math.exp(log_g + level) * share
        left = min(1.0, max(t * u / density, t / min(lower, upper)))  # bounds what remains
        if left < NEGLIGIBLE or t == 0:
            break
        # A panel spans a factor of e² in t, and more where it counts for less.
        half = (1 - math.log(left) / 10) / max(slope / share, 1.0)
        for k in range(len(NODES)):
            at, gap, level, slope, radius = _path(alpha, series, s - half * (1 + NODES[k]))
            height = math.exp(log_g + level)
            weight = WEIGHTS[k] * half * height * math.exp(height * math.expm1(-level))
            theta, supplement = _angles(at, gap, log_r + radius)
            density += weight * at * gap / math.pi
            lower += weight * slope * theta
            upper += weight * slope * supplement
        s -= 2 * half
    return (density + g * u) / math.pi, lower / math.pi, upper / math.pi


@kernel
def tempered_logs(rows: Floats, out: Floats) -> None:
    """For each row (α, mass, rate, x), with 0 < x < ∞: the logs of the pdf, cdf and sf."""
    series = np.empty((2, TERMS))
    for i in range(len(rows)):
        alpha, mass, rate, x = rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3]
        fill_series(alpha, series)
        rest, tilt = 1 - alpha, mass * rate**alpha
        log_ratio = math.log(rate * x / (alpha * tilt))  # of x to the mean
        if abs(log_ratio) < 600 and min(tilt, rate * x) > 1e-290:
            w = -alpha / rest * log_ratio
            log_g = math.log(rest * tilt) + w
            first = (
                tilt * rest * exp_excess(w) if w < 1 else math.exp(log_g) - tilt * rest * (1 + w)
            )
            exponent = first + alpha * tilt * exp_excess(log_ratio)
        else:  # far from the mean, or there is none
            log_ratio = math.log(x) + rest * math.log(rate) - math.log(alpha) - math.log(mass)
            log_g = (
                math.log(rest) + (math.log(mass) + alpha * (math.log(alpha) - math.log(x))) / rest
            )
            exponent = max(math.exp(log_g) + rate * x - tilt, 0.0)
        density, lower, upper = _integrals(alpha, series, min(log_g, 690.0), -log_ratio / rest)
        near, far = (lower, upper) if log_ratio < 0 else (upper, lower)
        log_near = math.log(max(near, 5e-324)) - exponent
        log_far = math.log(far * math.exp(-exponent) - math.expm1(-exponent))
        if log_near < log_far:
            log_far = math.log1p(-math.exp(log_near))
        else:
            log_near = math.log1p(-math.exp(log_far))
        out[i, 0] = math.log(density * alpha / rest) - math.log(x) - exponent
        out[i, 1], out[i, 2] = (log_near, log_far) if log_ratio < 0 else (log_far, log_near)
