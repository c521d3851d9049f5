"""The density where each point has its own (α, β), by Fourier inversion along a ray.

Zolotarev's path has to be found anew for each (α, β). A ray t = r·exp(−iφ) needs no search:

    π f = Re ∫ exp(−t·B) dt,    B = ix + tᵉ − iβ tan(πα/2) (tᵉ − 1),    e = α − 1.

The integrand decays in a sector of φ. The ray takes its middle, and the sector's width sets the
step of the trapezoid rule in log r; towards r = 0 the nodes spread out exponentially.

Unlike on Zolotarev's path the terms cancel, and badly so in a light or a far tail. So each point's
error is estimated, and a point that may miss the tolerance is left as NaN for the caller.
"""

import math

import numpy as np

from lepage.numerics.compile import inline, kernel, subroutine, summing_subroutine
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp, expm1, from_bits, sin, to_bits
from lepage.stable.contour import bend_of, tan_half_pi

LEAST_ALPHA = 0.3  # the error estimate has been measured from here on
TOLERANCE = 3e-13  # on the log-density, relative to its size or 1
DEPTH = 37.0  # the integrand is followed until it has fallen by exp(−DEPTH)
STEPS_ACROSS = 14.0  # half of the sector; with 10, a light tail's errors reach 4e-12
ROUNDING = 4e-16  # of the sum, relative to the sum of its terms' sizes
NEAR_ONE = 0.25  # of |e|, within which tᵉ − 1 is kept whole, since the tangent is large
FIRST, MORE = 128, 16  # nodes in the first pass, and in each further one

_SPREAD = 10.0  # nodes in which the step grows by the factor e, on the way to r = 0
_J = np.arange(-48.0, 464.0)
_PLACE = _J - _SPREAD * np.exp(-_J / _SPREAD) - 20  # log(r/r₁) over the step, where |r₁·B| ≈ 1
_WEIGHT = 1 + np.exp(-_J / _SPREAD)
_ALTERNATING = (-1.0) ** _J
_PI_HIGH, _PI_LOW = 3.141592651605606, 1.984187159361081e-09  # the first has exact multiples
_ROUNDER = 1.5 * 2**52


@inline
def _turn(angle: float) -> tuple[float, float]:
    """The cosine and sine of any moderate angle, without a branch."""
    rounded = angle * (1 / math.pi) + _ROUNDER
    halves = rounded - _ROUNDER
    rest = angle - halves * _PI_HIGH - halves * _PI_LOW
    sign = from_bits(to_bits(1.0) | (to_bits(rounded) << 63))
    return sign * sin(math.pi / 2 - abs(rest)), sign * sin(rest)


@inline
def _power(e: float, log_r: float) -> float:
    """rᵉ, less 1 near α = 1."""
    whole, less = exp(e * log_r), expm1(e * log_r)
    return less if abs(e) < NEAR_ONE else whole


@summing_subroutine
def _sums(
    e: float, level: complex, slope: complex, start: float, step: float, first: int, last: int
) -> tuple[complex, complex, float]:
    """Σ exp(−r·(level + slope·power))·dr over some nodes; with alternating signs; and in size."""
    real = imag = odd_real = odd_imag = size = 0.0
    for k in range(np.uint64(first), np.uint64(last)):  # type: ignore[call-overload]
        log_r = start + step * _PLACE[k]
        r, power = exp(log_r), _power(e, log_r)
        height = _WEIGHT[k] * r * exp(-r * (level.real + slope.real * power))
        cos, sine = _turn(-r * (level.imag + slope.imag * power))
        real, imag, size = real + height * cos, imag + height * sine, size + height
        odd_real += _ALTERNATING[k] * height * cos
        odd_imag += _ALTERNATING[k] * height * sine
    return complex(real, imag), complex(odd_real, odd_imag), size


@subroutine
def _log_density(alpha: float, beta: float, x: float, s1: bool) -> float:
    e, shift = bend_of(alpha), beta * tan_half_pi(alpha)
    y, x = (x, x - shift) if s1 and alpha != 1 else (x + shift, x)
    # On the real axis arg B is monotone, so the start and the end of the decay give the sector.
    start, end = -math.log(max(abs(x), 1.0)), math.log(DEPTH) / alpha
    near = math.atan(x + y * math.expm1(-e * start))
    far = math.atan(x + y * math.expm1(-e * end))
    order = max(alpha, 1.0)
    step = (math.pi - abs(near - far)) / (2 * order * STEPS_ACROSS)
    angle = (near + far) / (2 * order)
    half = sin(e * angle / 2)
    bent = complex(-2 * half * half, -sin(e * angle))  # exp(−ieφ) − 1
    slope = complex(1, -shift) * (1 + bent)
    level = complex(1, x) + complex(1, -shift) * bent if abs(e) < NEAR_ONE else complex(0, y)
    ray = complex(sin(math.pi / 2 - abs(angle)), -sin(angle))
    level, slope = ray * level, ray * slope
    total, odd, size, first, last = 0j, 0j, 0.0, 0, FIRST
    while last <= len(_PLACE):
        more = _sums(e, level, slope, start, step, first, last)
        total, odd, size = total + more[0], odd + more[1], size + more[2]
        log_r = start + step * _PLACE[last - 1]
        if exp(log_r) * (level.real + slope.real * _power(e, log_r)) - (log_r - start) > DEPTH:
            value = (ray * total).real
            log_f = math.log(value * step / math.pi)
            # The alternating sum is the error at twice the step. Halving the step would square
            # it in an ideal sector; in light tails the power was measured to be as low as 1.4.
            error = size * ((abs(odd) / size) ** 1.25 + ROUNDING)
            return log_f if error < TOLERANCE * value * max(abs(log_f), 1.0) else math.nan
        first, last = last, last + MORE
    return math.nan


@kernel
def log_densities(alpha: Floats, beta: Floats, x: Floats, s1: bool, out: Floats) -> None:
    """The standard log-density at each point, or NaN where the ray does not serve."""
    for i in range(len(x)):
        serves = alpha[i] >= LEAST_ALPHA and abs(x[i]) < 1e20
        out[i] = _log_density(alpha[i], beta[i], x[i], s1) if serves else math.nan
