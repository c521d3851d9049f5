"""The density of log U, where E U^r = Γ(q + r)Γ(N)/(Γ(q)Γ(N + rα)) and N = qα + c.

U has the density Γ(N)/Γ(q) · u^(q−1) · (1/2πi)∫ exp(s − u·s^α) s^−c ds along Hankel's contour. The
saddle point is s = c + x with x = αu·s^α. The factors outside the integral are then a ratio of two
gamma densities, whose deviance form keeps its digits for large q.
"""

import math

from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.contour import log_contour
from lepage.numerics.special import LOG_2PI, log1pmx, stirling_error
from lepage.numerics.types import Floats

# Hankel's integral is the limit of the generating function's as the saddle nears the branch point.
NEAR = 2.0**-200
MAX_LOG_SADDLE = 450.0  # beyond, the log-density is below −1e170, and is given as −inf


@subroutine
def _log_saddle(alpha: float, c: float, y: float) -> float:
    """log x. The equation is concave in it, so Newton's method rises to the root from below."""
    rest, target, log_c = 1 - alpha, y + math.log(alpha), math.log(c)
    root = max(target + alpha * log_c, target / rest)
    for _ in range(100):
        ratio = math.exp(-abs(root - log_c))
        if root > log_c:
            error, slope = (
                rest * root - alpha * math.log1p(ratio),
                rest + alpha * ratio / (1 + ratio),
            )
        else:
            error, slope = (
                root - alpha * (log_c + math.log1p(ratio)),
                1 - alpha * ratio / (1 + ratio),
            )
        move = (target - error) / slope
        root += move
        if move < 1e-9:
            break
    return root


@subroutine
def _log_gamma_density(shape: float, log_ratio: float) -> float:
    """log[v^shape·e^−v/Γ(shape)], given log(v/shape)."""
    excess = math.expm1(log_ratio)
    fall = log1pmx(excess) if abs(excess) < 0.25 else log_ratio - excess
    return shape * fall + (math.log(shape) - LOG_2PI) / 2 - stirling_error(shape)


@kernel
def log_density(alpha: float, q: float, c: float, y: Floats, out: Floats) -> None:
    """The log-density of log U at each y."""
    total = q * alpha + c
    for j in range(y.size):
        log_x = _log_saddle(alpha, c, y[j])
        if log_x > MAX_LOG_SADDLE:
            out[j] = -math.inf
            continue
        x, log_ratio = math.exp(log_x), log_x - math.log(q * alpha)
        rise = q * alpha * math.expm1(log_ratio) / total  # s/N − 1
        log_rise = math.log1p(rise) if rise > -0.5 else math.log((c + x) / total)
        if x > 1000 * total:  # as α → 1 the two deviances, both near x, would cancel
            out[j] = q * (log_x - math.log(alpha)) - total * math.log(c + x) + c
            out[j] += math.lgamma(total) - math.lgamma(q) - x * (1 - alpha) / alpha
        else:
            out[j] = _log_gamma_density(q, log_ratio) - _log_gamma_density(total, log_rise)
        out[j] += math.log((c + x) / NEAR)
        out[j] += log_contour(alpha, c, x / NEAR, c / NEAR, NEAR, NEAR, 0.0)
