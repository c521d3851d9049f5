"""Two samplers of log Z, for the generalized Mittag-Leffler variable Z with 0 < α < 1."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from lepage.measures.jumps import Intensity
from lepage.measures.zolotarev import TERMS, fill_series, log_zolotarev
from lepage.numerics.compile import kernel
from lepage.numerics.special import log_gamma_draws
from lepage.numerics.threads import blocks, checkpoint
from lepage.numerics.types import Floats

SPARE = 16  # proposals beyond those needed, so that the last few draws take one round
JUMPS = 1 << 16  # of the series at a time
MIN_LOG_MASS = -300.0  # a smaller rate^α caps no jump, so its exact value does not matter


@kernel
def _log_zolotarev(alpha: float, angles: Floats, out: Floats) -> None:
    series = np.empty((2, TERMS))
    fill_series(alpha, series)
    for j in range(out.size):
        out[j] = log_zolotarev(alpha, series, angles[j], math.pi - angles[j])[0]


def _collect(propose: Callable[[int], Floats], count: int) -> Floats:
    """``count`` values from a function that returns the accepted part of so many proposals."""
    found = []
    while count > 0:
        found.append(propose(count + SPARE)[:count])
        count -= found[-1].size
    return np.concatenate(found)


def _tilted_zolotarev(alpha: float, q: float, rng: np.random.Generator, tries: int) -> Floats:
    """log[D(φ)/D(0)] for angles φ with density proportional to D^−q, where q ≥ 0.

    That density lies under a constant and under a Gaussian; the one with less mass proposes.
    """
    precision = q * alpha * (1 - alpha)
    if precision <= 1 / (2 * math.pi):
        angles, slack = math.pi * rng.random(tries), rng.standard_exponential(tries)
    else:
        angles = np.abs(rng.standard_normal(tries)) / math.sqrt(precision)
        angles = angles.compress(angles < math.pi)
        slack = rng.standard_exponential(angles.size) + precision / 2 * angles**2
    values = np.empty(angles.size)
    _log_zolotarev(alpha, angles, values)
    return values.compress(q * values <= slack)


def _log_small_beta(a: float, b: float, rng: np.random.Generator, tries: int) -> Floats:
    """log Beta(a, b) by Jöhnk's method, which accepts at least π/4 when a + b ≤ 1."""
    first, second = rng.standard_exponential((2, tries)) / [[-a], [-b]]
    total = np.maximum(first, second) + np.log1p(np.exp(-np.minimum(abs(first - second), 700)))
    return (first - total).compress(total <= 0)


def exact_log_draws(alpha: float, q: float, count: int, rng: np.random.Generator) -> Floats:
    """Z = Gamma(1 + q(1 − α))^(1 − α)/D(φ), where D is Zolotarev's function.

    For q < 0, Z_q = Beta(α(q + 1), 1 − α)^α·Z_{q+1}.
    """
    rest = 1 - alpha
    if q < 0:
        shrink = _collect(partial(_log_small_beta, alpha * (q + 1), rest, rng), count)
        return alpha * shrink + exact_log_draws(alpha, q + 1, count, rng)
    scale = rest * np.log(rng.standard_gamma(1 + q * rest, count) / rest) - alpha * math.log(alpha)
    return scale - _collect(partial(_tilted_zolotarev, alpha, q, rng), count)


def series_log_draws(
    alpha: float, q: float, count: int, rng: np.random.Generator, terms: int, compensate: bool
) -> Floats:
    """Z = W^−α, where W sums ``terms`` of Rosiński's series at the rate Gamma(q)^(1/α), q > 0."""
    # The rate can overflow. In units of 1/rate, the series is that of rate 1 and mass rate^α.
    out, intensity = np.empty(count), Intensity(alpha, 1.0)
    for block in blocks(count, max(JUMPS // terms, 1)):
        checkpoint()
        log_mass = np.maximum(log_gamma_draws(q, rng, (out[block].size, 1)), MIN_LOG_MASS)
        arrivals = rng.standard_exponential((log_mass.size, terms)).cumsum(axis=1)
        arrivals *= np.exp(-log_mass)
        log_total = special.logsumexp(intensity.log_jumps("rosinski", arrivals, rng), axis=1)
        if compensate:
            omitted = intensity.log_omitted("rosinski", arrivals[:, -1]) + log_mass[:, 0]
            log_total = np.logaddexp(log_total, omitted)
        out[block] = log_mass[:, 0] - alpha * log_total
    return out
