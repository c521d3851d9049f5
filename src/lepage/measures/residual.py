"""The characteristic function of a series' residual, and the error of taking it as normal.

For weights W and τ = t·cutoff^(−1/α), the residual's log characteristic function is

    i·mean·t + cutoff·α·∫₀¹ [E exp(iWτx) − 1 − i·E W·τx] x^(−1−α) dx.

Its second-order term is the normal approximation, and ξ is the rest.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats

Complexes: TypeAlias = NDArray[np.complex128]
Transform: TypeAlias = Callable[[Floats], Complexes]

SPLIT = 4.0  # of τ·√E W²: the Taylor series below, losing two digits at most; quadrature above
TERMS = 90
TERMS_OF_ONE_WEIGHT = 34  # the series is then that of exp(i·SPLIT)
NODES = 64
STEP = 0.01  # in log t, for an inversion good to about three digits
GRID, FINEST_FEATURE = 2048, 0.04  # points, and their largest step, for the error of the density
FAINT = 1e-6  # of its peak: where the difference of two characteristic functions stops counting


@cache
def _laguerre() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.laguerre.laggauss(NODES)
    return nodes[weights > 1e-18], weights[weights > 1e-18]


def _beyond(alpha: float, mean: float, sd: float, start: Floats) -> Complexes:
    """start^α·∫ E exp(iWx)·x^(−1−α) dx from ``start`` on, along the path of steepest descent."""
    nodes, weights = _laguerre()
    out = np.zeros(len(start), complex)
    alive = np.flatnonzero(sd * start < 10)  # the integrand starts at exp(−(sd·start)²/2)
    for part in blocks(len(alive), 4096):
        x = start[alive[part]]
        slope = (sd**2 * x - 1j * mean)[:, None]
        root = np.sqrt(slope**2 + 2 * sd**2 * nodes)
        root *= np.where((root * slope.conj()).real < 0, -1, 1)
        path = 1 + 2 * nodes / (slope + root) / x[:, None]
        height = np.exp(1j * mean * x - (sd * x) ** 2 / 2)
        out[alive[part]] = height / x * ((path ** (-1 - alpha) / root) @ weights)
    return out


def cumulant_series(
    alpha: float, mean: float, sd: float, cutoff: float, t: Floats, first: int
) -> Complexes:
    """Σ κ_k·(it)^k/k! over the residual's cumulants from order ``first``, which is 2 or 3."""
    size = math.hypot(mean, sd)
    mean, sd = mean / size, sd / size
    with np.errstate(divide="ignore"):
        log_reach = np.log(np.abs(t.ravel())) + math.log(size) - math.log(cutoff) / alpha
    reach = np.exp(np.minimum(log_reach, 300.0))
    terms = [1, 1j * mean]  # E (iW)^k/k!
    for k in range(2, TERMS):
        terms.append((1j * mean * terms[-1] - sd**2 * terms[-2]) / k)
    taylor = [terms[k] / (k - alpha) if k >= first else 0 for k in range(TERMS)]
    taylor = taylor if sd else taylor[:TERMS_OF_ONE_WEIGHT]
    values = np.polynomial.polynomial.polyval(np.minimum(reach, SPLIT), taylor).astype(complex)
    far = reach > SPLIT
    if far.any():
        span = np.log(reach[far] / SPLIT)
        tails = _beyond(alpha, mean, sd, np.append(reach[far], SPLIT))
        total = (values[far] + tails[-1]) * np.exp(alpha * span) - tails[:-1]
        for k in range(first):
            lag = abs(k - alpha)
            integral = span if lag == 0 else -np.expm1(-lag * span) / lag
            total -= terms[k] * SPLIT**k * np.exp(max(k, alpha) * span) * integral
        values[far] = total
    values = cutoff * alpha * values.reshape(t.shape)
    return np.where(t < 0, values.conj(), values)


def mixed_cumulant_series(
    alpha: float, weights: Floats, chances: Floats, cutoff: float, t: Floats, first: int
) -> Complexes:
    """``cumulant_series`` for weights with these values and chances: the mean of each one's own."""
    out = np.empty(t.size, complex)
    for part in blocks(t.size, max(2**16 // len(weights), 1)):
        products = np.outer(t.flat[part], weights)
        out[part] = cumulant_series(alpha, 1.0, 0.0, cutoff, products, first) @ chances
    return out.reshape(t.shape)


def _difference(cf: Transform, xi: Transform, t: Floats) -> Complexes:
    excess = xi(t)
    return cf(t) * np.expm1(-np.where(excess.real > 700, 700, excess))


def density_gaps(alpha: float, cf: Transform, xi: Transform) -> tuple[Floats, Floats]:
    """An even grid of x, and on it the approximation's density less the stable one, by an FFT."""
    highest = 25 ** (1 / max(alpha, 0.1))  # the stable characteristic function is 1e-11 there
    step = min(FINEST_FEATURE, np.pi / highest / 2)
    t = 2 * np.pi * np.fft.rfftfreq(GRID, step)
    gaps = np.fft.irfft(_difference(cf, xi, t[t <= highest]).conj(), GRID) / step
    return np.linspace(-GRID / 2, GRID / 2 - 1, GRID) * step, np.fft.fftshift(gaps)


def cf_difference(alpha: float, cf: Transform, xi: Transform) -> tuple[Floats, Complexes]:
    """A geometric grid of t, and on it the approximation's characteristic function less ``cf``.

    ``cf`` is that of a stable law of scale 1, so it vanishes once t^α passes 40.
    """

    def difference(log_t: Floats) -> Complexes:
        return _difference(cf, xi, np.exp(log_t))

    coarse = np.linspace(-10 - 1 / alpha, min(math.log(40 + 4 / alpha) / alpha, 600), 200)
    size = np.abs(difference(coarse))
    first, last = coarse[np.flatnonzero(size >= FAINT * size.max())[[0, -1]]]
    margin = coarse[1] - coarse[0]
    log_t = np.arange(first - margin, last + margin, STEP * max(1, 0.25 / alpha))
    return np.exp(log_t), difference(log_t)


def largest_cdf_gap(t: Floats, difference: Complexes) -> float:
    """The largest difference of the two cdfs, by Gil-Pelaez's inversion.

    difference/t is taken as linear between grid points, and integrated exactly against the wave.
    """
    values, half, middle = difference / t, np.diff(t) / 2, (t[1:] + t[:-1]) / 2
    level, tilt = (values[1:] + values[:-1]) * half, np.diff(values) * half

    def gap(x: Floats) -> Floats:
        turn = x[:, None] * half
        sinc = np.sinc(turn / np.pi)
        with np.errstate(divide="ignore", invalid="ignore"):
            bessel = np.where(np.abs(turn) < 1e-3, turn / 3, (sinc - np.cos(turn)) / turn)
        waves = np.exp(-1j * x[:, None] * middle) * (level * sinc - 1j * tilt * bessel)
        return np.abs(waves.imag.sum(axis=1)) / np.pi

    x = np.concatenate([-1 / t[::10], [0.0], 1 / t[::-10]])
    for _ in range(3):
        gaps = gap(x)
        best = int(gaps.argmax())
        x = np.linspace(x[max(best - 1, 0)], x[min(best + 1, len(x) - 1)], 11)
    return float(gaps.max())
