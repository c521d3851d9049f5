"""Quantiles of the standard stable law, by Newton's method on the direct integral."""

import math

import numpy as np

from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Floats
from lepage.stable.contour import make_side, tan_half_pi
from lepage.stable.integral import log_values

_MAX_STEP = 10.0  # in asinh(x/width)
_LAST_STEP = 1e-8  # leaves about its square
_NOISE = 1e-15  # of the log-odds
_MAX_ROUNDS = 200  # a handful is usual


@subroutine
def frame(alpha: float, beta: float, s1: bool) -> tuple[bool, float, float]:
    """Where the law has its finest features: whether at ζ, at which x, and how wide they are.

    Below α = 1 the density is not analytic at ζ. That shows unless ζ is far out in a tail.
    """
    shift = beta * tan_half_pi(alpha) if alpha != 1 else 0.0
    if alpha >= 1 or abs(shift) > 8:
        return False, shift if s1 else 0.0, 1.0
    # The thirteenth term of the density's asymptotic series at ζ is 1e-13 of the first at `reach`.
    reach = math.exp((math.lgamma(1 / alpha) - math.lgamma(13 / alpha) - 10) / 12)
    return True, 0.0 if s1 else -shift, min(16 * reach * math.hypot(1, shift) ** (1 / alpha), 1.0)


@subroutine
def _guess(alpha: float, beta: float, odds: float, at_zeta: bool) -> float:
    """A start that is exact far out in a heavy tail."""
    sign, size, shift = math.copysign(1.0, odds), abs(odds), beta * tan_half_pi(alpha)
    constant = math.gamma(alpha) * math.sin(math.pi / 2 * (2 - alpha)) / math.pi
    if alpha < 0.5 and abs(beta) < 1 and size < 40:
        # On each side of ζ, a multiple of |x − ζ|^(−α) is nearly exponential.
        sign = 1.0 if make_side(alpha, beta).length * (1 + math.exp(odds)) > math.pi else -1.0
        mass = make_side(alpha, sign * beta).length / math.pi
        share = min(1 / (mass * (1 + math.exp(sign * odds))), 1.0)
        return sign * ((1 + sign * beta) * constant / mass / -math.log1p(-share)) ** (1 / alpha)
    weight = (1 + sign * beta) * constant
    tail = math.exp((math.log(-weight * math.expm1(-size)) + size) / alpha) if weight else 0.0
    if not at_zeta:
        return sign * (tail + 0.6 * math.log1p(size))
    if weight == 0:  # the light tail, where log p is a power of the distance from ζ
        return shift * (1 + size) ** (1 - 1 / alpha)
    return shift + sign * tail


@kernel
def quantiles(alpha: float, beta: float, odds: Floats, s1: bool) -> Floats:
    """The points at which log(cdf/sf) equals ``odds``."""
    at_zeta, centre, width = frame(alpha, beta, s1)
    n, count = len(odds), 0
    x, low, high = np.empty(n), np.full(n, -math.inf), np.full(n, math.inf)
    active, points = np.empty(n, np.int64), np.empty(n)
    for i in range(n):
        x[i] = _guess(alpha, beta, odds[i], at_zeta) if beta or odds[i] else 0.0
        if math.isfinite(x[i]) and math.isfinite(odds[i]) and (beta or odds[i]):
            active[count], points[count] = i, x[i]
            count += 1
    for _ in range(_MAX_ROUNDS):
        if count == 0:
            break
        logs, count = log_values(alpha, beta, points[:count], at_zeta), 0
        for j in range(logs.shape[1]):
            i, found = active[j], logs[1, j] - logs[2, j]
            z, miss = x[i], odds[i] - found
            if abs(miss) < _NOISE * max(1.0, abs(found)):
                continue
            low[i], high[i] = (z, high[i]) if miss > 0 else (low[i], z)
            # Against asinh(x/width), the asinh of the log-odds bends little in either kind of tail.
            arm = math.hypot(z, width)
            if abs(miss) > 0.01:
                miss = (math.asinh(odds[i]) - math.asinh(found)) * math.hypot(1.0, found)
            step = miss * math.exp(logs[1, j] + logs[2, j] - logs[0, j] - math.log(arm))
            done = abs(step) < _LAST_STEP and abs(miss) < 1e-6
            room = math.asinh((high[i] if miss > 0 else low[i]) / width) - math.asinh(z / width)
            if not (done or (abs(step) < 0.9 * abs(room) and abs(found) < 1e6)):
                step = room / 2 if math.isfinite(room) else math.copysign(1.0, miss)
                step = step if abs(z) / width < math.inf else miss / alpha
            step = min(max(step, -_MAX_STEP), _MAX_STEP)
            x[i] = z * math.cosh(step) + arm * math.sinh(step)
            if not done and x[i] != z and math.isfinite(x[i]):
                active[count], points[count] = i, x[i]
                count += 1
    for i in range(n):
        if math.isinf(odds[i]):
            bounded = alpha < 1 and beta * odds[i] == -math.inf and abs(beta) == 1
            x[i] = (0.0 if s1 else -beta * tan_half_pi(alpha)) if bounded else odds[i]
        else:
            x[i] += centre
    return x
