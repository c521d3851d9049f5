"""The contour integral behind the block-count and Mittag-Leffler laws.

With h(z) = (1 − (1 − z)^α)/α, it is the coefficient of z^d in G(z) = (1 − z)^−c (h(z)/z)^i. The
contour is the path of steepest descent from the saddle point r of G(z)/z^d. The integrand is
positive there, so no digits cancel even where the saddle all but touches the branch point at 1.

The variable is δ = log[(1 − z)/(1 − r)], and the exponent Φ(δ) is the log of the integrand less
its value at the saddle. The path is traced by Newton's method on Φ(δ) = −u², and the trapezoid
rule in asinh(u) converges geometrically.

For α < 0, h has complex zeros at which that path can end. The contour is then the path for a pure
power of 1 − z with the same saddle, along which the true integrand is nearly real.
"""

import cmath
import math

from lepage.numerics.compile import subroutine

STEP = 0.125  # in asinh(u/width). The nearest singularity is π/4 off the axis: an error of 1e-14
MAX_WIDTH = 3.6  # for a Gaussian integrand, steps in u of 0.45 give the same error
NEGLIGIBLE = 1e-15  # a node's share of the sum, at which the path ends
SETTLED = 1e-12  # the product of Newton's last two moves, in steps, times the node's height
MAX_NODES = 400
SERIES = 0.1  # below this size, the remainders of exp are summed as series


@subroutine
def _norm(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@subroutine
def _expm1(z: complex) -> complex:
    grown, sine, cosine = math.expm1(z.real), math.sin(z.imag / 2), math.cos(z.imag / 2)
    return complex(grown - 2 * sine * sine * (1 + grown), 2 * sine * cosine * (1 + grown))


@subroutine
def _log1p(z: complex) -> complex:
    x, y = z.real, z.imag
    square = x * (2 + x) + y * y
    modulus = math.log1p(square) if square > -0.5 else math.log((1 + x) ** 2 + y * y)
    return complex(modulus / 2, math.atan2(y, 1 + x))


@subroutine
def bend(alpha: float, z: complex) -> tuple[complex, complex, complex]:
    """expm1(z) − expm1(αz)/α without cancellation, then expm1(z) and its slope e^z − e^(αz)."""
    whole = _expm1(z)
    if (abs(z.real) + abs(z.imag)) * max(1.0, -alpha) < SERIES:
        power, term, total, slope = z, 0j, 0j, 0j
        for j in range(2, 13):  # the terms are (1 − α^(j−1))·z^j/j!
            term = alpha * term + (1 - alpha) * power
            slope += term
            term, power = term * z * (1 / j), power * z * (1 / j)
            total += term
        return total, whole, slope
    if alpha > 0.5:
        slope = -(1 + whole) * _expm1((alpha - 1) * z)
        return (slope - (1 - alpha) * whole) * (1 / alpha), whole, slope
    part = _expm1(alpha * z)
    return whole - part * (1 / alpha), whole, whole - part


@subroutine
def _exponent(
    delta: complex, alpha: float, c: float, i: float, d: float, a: float, b: float, gap: float
) -> tuple[complex, complex, complex]:
    """Φ(δ), Φ′(δ) and d(log z)/dδ."""
    curve, whole, slope = bend(alpha, delta)
    inverse = 1 / (1 - a * whole)  # r/z
    turn = -a * (1 + whole) * inverse
    ratio = (b * curve - gap * whole) * inverse  # h/z over its value at the saddle, less 1
    value = -c * delta + i * _log1p(ratio) - d * _log1p(-a * whole)
    rise = (b * slope - gap * (1 + whole)) * inverse - ratio * turn
    return value, -c + i * rise / (1 + ratio) - d * turn, turn


@subroutine
def log_contour(
    alpha: float, c: float, i: float, d: float, a: float, b: float, gap: float
) -> float:
    """The log of (1/2πi)∮ exp(Φ) dz/z.

    The saddle enters as a = (1 − r)/r, b = (1 − r)^α/h(r) and gap = b − a, and must solve
    c + i·gap = d·a. α is not 0, and c and d are positive.
    """
    guided = alpha < 0
    path_c, path_i = (d * a, 0.0) if guided else (c, i)
    curvature = d * a * (1 + a) + path_i * (b * (1 - alpha) - gap * (1 + a + b))  # Φ″(0)
    # Singularities lie at about u² = 2πi times the least shape of the gamma-like factors.
    shape = min(path_c + path_i * (1 - alpha) * min(b, 1.0), d)
    width = min(2 * math.sqrt(shape), MAX_WIDTH)
    step = STEP / 2 if guided else STEP
    speed = -1j * math.sqrt(2 / curvature) * width  # dδ/dτ, where u = width·sinh(τ)
    total = (-a * speed).imag / 2
    delta, change, swerve = 0j, 0j, 0j  # the last two are the differences of the speed
    for node in range(1, MAX_NODES):
        u = width * math.sinh(node * step)
        height = math.exp(-u * u)
        delta += step * (speed + change / 2 + swerve * (5 / 12))  # Adams and Bashforth's guess
        stride = speed * step
        slope, turn, last_slope, last_turn, last_move = 0j, 0j, 0j, 0j, 0j
        for attempt in range(30):
            value, slope, turn = _exponent(delta, alpha, path_c, path_i, d, a, b, gap)
            move = (value + u * u) / slope
            delta -= move
            if attempt and not _norm(move / stride * (last_move / stride) * height) > SETTLED**2:
                # Extrapolating over the last move leaves an error of about the two moves' product.
                ratio = move / last_move if _norm(move) < _norm(last_move) else 0j
                slope += (slope - last_slope) * ratio
                turn += (turn - last_turn) * ratio
                break
            last_slope, last_turn, last_move = slope, turn, move
        reached = -2 * u * width * math.cosh(node * step) / slope
        speed, change, swerve = reached, reached - speed, (reached - speed - change) * (node > 1)
        if guided:
            term = cmath.exp(_exponent(delta, alpha, c, i, d, a, b, gap)[0]) * turn * speed
        else:
            term = height * turn * speed
        if not math.isfinite(term.imag):
            break
        total += term.imag
        if u > 5 and abs(term) < NEGLIGIBLE * total:
            break
    return math.log(total * step / math.pi)
