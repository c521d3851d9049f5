"""Where the series sampler cuts the series, and how far that moves the posterior."""

import math
from functools import cache

import numpy as np

from lepage.inference.problem import Problem
from lepage.measures.series import PoissonSeries
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats
from lepage.stable.law import Stable

MOST_SHIFT = 0.05  # of any posterior mean under the default cutoff, in its standard deviations
AIM = 0.9 * MOST_SHIFT  # leaves room for the Monte Carlo error of a bound from ``JUDGED`` draws
JUDGED = 200
# An error ε in the noise's cdf moves the posterior by a few times ε·√n standard deviations.
ERROR_PER_ROW = 0.02
LEAST_CUTOFF = 10.0
RAISES, MOST_RAISE = 3, 4.0  # of the first cutoff; the time of a sweep grows with it
LEAST_RATIO = 0.01  # of the cut series' density to the law's: far below 1 it has no digits


def _cuttable(alpha: float, beta: float) -> Stable:
    return Stable(min(alpha, 2 - 1e-9), beta)


def cdf_error(theta: Floats, cutoff: float) -> float:
    """The Kolmogorov distance between the noise's law and its cut series."""
    return PoissonSeries(_cuttable(*theta[-2:]), cutoff).kolmogorov_distance()


def first_cutoff(theta: Floats, n: int, cutoff: float | None, tolerance: float | None) -> float:
    """The user's, or else one that suits ``n`` rows of this noise on average."""
    law = _cuttable(*theta[-2:])
    if cutoff is not None and tolerance is not None:
        raise ValueError("give a cutoff or a tolerance, not both")
    if cutoff is not None:
        return PoissonSeries(law, cutoff).cutoff
    if tolerance is None:
        tolerance = ERROR_PER_ROW / math.sqrt(n)
        if cdf_error(theta, LEAST_CUTOFF) <= tolerance:
            return LEAST_CUTOFF
    return PoissonSeries.from_tolerance(law, tolerance).cutoff


def shift_bound(problem: Problem, thetas: Floats, cutoff: float) -> float:
    """How far the cut can move any posterior mean, in its standard deviations.

    The cut multiplies the posterior by a ratio of likelihoods. To first order a mean moves by its
    covariance with the log of that ratio, which the log's own standard deviation bounds.
    """
    thetas, logs = thetas.reshape(-1, thetas.shape[-1]), []

    @cache
    def cut(alpha: float, beta: float) -> PoissonSeries:
        return PoissonSeries(problem.family.law(min(alpha, 2 - 1e-9), beta), cutoff)

    for theta in thetas[:: -(-len(thetas) // JUDGED)]:
        checkpoint()
        series, z = cut(*theta[-2:]), np.divide(*problem.residuals(theta))
        ratios = 1 + series.density_error(z) / np.maximum(series.law.pdf(z), 1e-300)
        logs.append(np.log(np.maximum(ratios, LEAST_RATIO)).sum())
    return float(np.std(logs))


def sufficient_cutoff(problem: Problem, thetas: Floats, cutoff: float) -> float:
    """This cutoff, raised until the posterior of these draws hardly feels it."""
    power = 3 / thetas[..., -2].mean() - 1  # with which the cut's third cumulant falls
    for _ in range(RAISES):
        if (excess := shift_bound(problem, thetas, cutoff) / AIM) <= 1:
            break
        cutoff *= min(1.1 * excess ** (1 / power), MOST_RAISE)
    return cutoff
