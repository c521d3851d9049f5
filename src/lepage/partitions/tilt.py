"""The normalised generalized gamma process as a reweighted Pitman–Yor process.

With mass b, a partition of n draws into k blocks has the probability that it has under
PitmanYor(α, θ = αb), times a tilt that depends on n and k alone. The reason: let draws arrive at
the rate of the measure's total mass, on a clock u = eᵗ − 1. Under Pitman–Yor the mass is
Gamma(b), and at the n-th draw e⁻ᵗ ~ Beta(θ, n) and g = mass·e^(αt) ~ Gamma(b + k) are independent.
The tilt is the posterior density of the mass at b over its prior density: an integral over t.

All three densities are taken in deviance form, whose terms are small for a typical partition. So
the tilt keeps its digits at sizes where the probability's own logarithm has lost six of them.
"""

import math

import numpy as np

from lepage.measures.tempered_integral import exp_excess
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.special import LOG_2PI, stirling_error
from lepage.numerics.types import Floats

DEPTH = 40.0  # the integral stops this far below the peak, in logs
TOLERANCE = 1e-11  # on the change from halving the step; the rule's error is far smaller
MAX_HALVINGS = 12


@subroutine
def _log_integrand(alpha: float, mass: float, n: float, k: float, y: float) -> float:
    """The log-density of y = log t given the partition, up to a constant."""
    t, theta = math.exp(y), alpha * mass
    log_share = math.log(-math.expm1(-t)) if t < 1 else math.log1p(-math.exp(-t))
    total = theta * exp_excess(math.log1p(n / theta) - t)
    total += n * exp_excess(math.log1p(theta / n) + log_share)
    total += (mass + k) * exp_excess(alpha * t - math.log1p(k / mass))
    return y - log_share - total


@subroutine
def _peak(alpha: float, mass: float, n: float, k: float) -> tuple[float, float]:
    """The only mode of y, and the width that its curvature gives."""
    y, step, theta = 0.0, 256.0, alpha * mass
    for _ in range(52):
        t = math.exp(y)
        slope = 1 / t + (n - 1) / math.expm1(t) + k * alpha - theta * math.exp(alpha * t)
        y += step if slope > 0 else -step
        step /= 2
    bend = (n - 1) * (t / 2 / math.sinh(t / 2)) ** 2 + theta * t * alpha * t * math.exp(alpha * t)
    return y, 1 / math.sqrt(1 + bend)


@subroutine
def log_tilt(alpha: float, mass: float, n: float, k: float) -> float:
    """The log of the tilt, by the trapezoid rule in y."""
    if n <= 1:
        return 0.0
    mode, step = _peak(alpha, mass, n, k)
    top, total = _log_integrand(alpha, mass, n, k, mode), 1.0
    first, count = mode, 0
    for side in (-1.0, 1.0):
        j, height = 0, 0.0
        while height > -DEPTH:
            j += 1
            height = _log_integrand(alpha, mass, n, k, mode + side * j * step) - top
            total += math.exp(height)
        first, count = min(first, mode + side * j * step), count + j
    for _ in range(MAX_HALVINGS):
        between = 0.0
        for j in range(count):
            between += math.exp(_log_integrand(alpha, mass, n, k, first + (j + 0.5) * step) - top)
        settled = abs(between / total - 1) < TOLERANCE * (1 + abs(top) + math.sqrt(n) / 1000)
        total, step, count = total + between, step / 2, 2 * count
        if settled:
            break
    theta = alpha * mass
    roots = math.log1p(k / mass) + math.log(theta * (n / (theta + n))) - LOG_2PI
    errors = stirling_error(theta + n) - stirling_error(theta) - stirling_error(n)
    errors += stirling_error(mass) - stirling_error(mass + k)
    return top + math.log(total * step) + roots / 2 + errors


@kernel
def log_tilts(alpha: Floats, mass: Floats, n: Floats, k: Floats, out: Floats) -> None:
    """``log_tilt`` for arrays."""
    for j in range(out.size):
        out[j] = log_tilt(alpha[j], mass[j], n[j], k[j])


@kernel
def draw_clock(alpha: float, mass: float, n: float, k: float, rng: np.random.Generator) -> float:
    """A draw of the time t of the n-th draw, given that there are k blocks, by rejection."""
    if n == 0:
        return 0.0
    mode, width = _peak(alpha, mass, n, k)
    top = _log_integrand(alpha, mass, n, k, mode)
    low = high = mode
    while _log_integrand(alpha, mass, n, k, low) > top - DEPTH:
        low -= width
    while _log_integrand(alpha, mass, n, k, high) > top - DEPTH:
        high += width
    while True:
        y = low + (high - low) * rng.random()
        if _log_integrand(alpha, mass, n, k, y) - top > -rng.standard_exponential():
            return math.exp(y)


@kernel
def draw_openings(
    alpha: float, n: float, k: float, pace: float, waits: Floats, out: Floats
) -> float:
    """Whether each further draw opens a block (∞) or joins one (−∞), and g after the last.

    On the clock t, blocks open at the rate αg, where g = ``pace`` grows as e^(αt), and draws join
    them at the rate n − kα. ``waits`` holds two standard exponential variables for each draw.
    """
    for i in range(out.size):
        growth = pace * math.expm1(alpha * waits[i, 0] / ((n - k) + k * (1 - alpha)))
        opens = waits[i, 1] < growth
        pace += waits[i, 1] if opens else growth
        out[i] = math.inf if opens else -math.inf
        n, k = n + 1, k + opens
    return pace
