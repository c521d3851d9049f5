"""Residuals that follow the noise's law if the model holds, however the rows were recorded.

A rounded or censored row's residual is known only to lie in an interval. Taken as recorded, a
rating's residuals form stripes and a censored response's a wedge, under a model that is right. So
each gets a quantile of the law within its interval, as in Dunn and Smyth's randomised residuals.
"""

import math

import numpy as np

from lepage.inference.estimate import Estimate
from lepage.inference.problem import Problem
from lepage.inference.remarks import SAMPLE, rank_correlation
from lepage.numerics.types import Floats, Ints, Values

SEED = 0x5EED_1996  # not a small one: the draws would repeat those behind a simulated regressor
CLUSTERED = 4.0  # standard errors of the rank autocorrelation
MOST_COPIES = 100_000  # of weighted rows; more would not change a figure


def standardised(
    problem: Problem, theta: Floats, rows: Ints, shares: Values | None = None
) -> Floats:
    """These rows' residuals in scales. ``shares`` are the quantiles' levels, or else drawn."""
    residuals, scales = problem.residuals(theta)
    values = (residuals / scales)[rows]
    if problem.exact:
        return values
    if shares is None:
        shares = np.random.default_rng(SEED).random(len(rows))
    _, _, below, above = problem.observed
    low, high = values - (below / scales)[rows], values + (above / scales)[rows]
    law, placed = problem.law(theta), values.copy()
    # Each interval is measured in its nearer tail, where the probabilities keep their digits.
    for side, tail, inverse in ((low > 0, law.sf, law.isf), (low <= 0, law.cdf, law.ppf)):
        some = side & (low < high)
        first, last = tail(low[some]), tail(high[some])
        placed[some] = inverse(first + (last - first) * np.broadcast_to(shares, len(rows))[some])
    return np.clip(np.where(np.isfinite(placed), placed, values), low, high)


def by_weight(problem: Problem) -> Ints:
    """The rows, each repeated in proportion to its weight."""
    if not len(problem.observed.weights):
        return np.arange(problem.n)
    count = max(min(round(problem.size), MOST_COPIES), problem.n)
    marks = (np.arange(count) + 0.5) * problem.size / count
    return np.searchsorted(np.cumsum(problem.observed.weights), marks)


def caveat(problem: Problem) -> str:
    """What a figure of drawn residuals must say."""
    return "" if problem.exact else "Rounded or censored rows are drawn within their limits"


def clustering(found: Estimate, timed: bool, what: str = "residuals") -> str:
    """Whether large residuals follow one another, by the ranks of their sizes."""
    if found.problem.n < 20:
        return ""
    rows = np.arange(min(found.problem.n, SAMPLE))
    sizes = np.abs(standardised(found.problem, found.theta, rows))
    correlation = rank_correlation(sizes[1:], sizes[:-1])
    if correlation < max(CLUSTERED / math.sqrt(len(sizes)), 0.05):
        return ""
    harm = ", so it understates the risk in turbulent spells and overstates it in calm ones"
    return (
        f"The {what}' sizes cluster: from one row to the next their rank autocorrelation is "
        f"{correlation:.2f}. The model takes them as independent{harm if timed else ''}."
    )
