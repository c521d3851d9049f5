"""The default base measure, which follows the data's units and the size of their clusters.

A scale taken from the data's total spread is far too wide where clusters are tight or one value is
wild: it inflates their variances and joins neighbours. So short pilot chains measure the spread
within clusters, and the base measure is set from that. They have a fixed seed, so the base measure
depends on the data alone.
"""

from typing import NamedTuple

import numpy as np

from lepage.models.mixture.base import NormalInverseWishart, Whitening
from lepage.models.mixture.sampler import FIRST_POINTS, Chain, Model
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Ints

AMPLE = 30  # rows for each entry of a covariance; with so many, full ones lose next to nothing
MAX_FULL = 64  # columns; past this, full covariances take too long
PILOTS = 3  # each can narrow a variance about a hundredfold
PILOT_DRAWS = 15
WIDE, NARROW = 25, 1000  # the pilots start from the data's variance over each of these
MAX_KAPPA = 0.01  # clusters' means spread at least 1/√κ = 10 of their own standard deviations
EXTRA_DF = 2  # df = d + 2 is the least whole number for which a covariance has a mean
# The scale matrix is the scatter of 2% of the points, but at least df and at most this over √d.
# More would blur true clusters; less lets chance clumps of a few points pass for clusters.
MAX_WEIGHT = 20
MIN_SIZE = 5  # smaller clusters may be outliers, and set nothing
MIN_LEVELS = 5  # a column with fewer distinct values holds codes, not rounded measurements
MAX_SIZE = 1e130
NORMAL_IQR = 1.349


class _Found(NamedTuple):
    """The highest log posterior in the last pilot chain, and the base measure that it suggests."""

    density: float
    whiten: Whitening


def default_base(data: Floats, covariance: str | None) -> Whitening:
    """A base measure for columns that all vary, and the kind of covariance if none is given.

    With many columns either kind can go wrong. Diagonal covariances cut correlated clusters into
    slices, and full ones cost so many parameters that round clusters are joined. The kind whose
    pilot reaches the higher posterior density is taken.
    """
    if (size := np.abs(data).max(axis=0)).max() > MAX_SIZE or size.min() < 1 / MAX_SIZE:
        raise ValueError(
            f"each column's largest value must be from {1 / MAX_SIZE:g} to {MAX_SIZE:g} in size, "
            "so that its variance fits in a float; change its units"
        )
    n, d = data.shape
    if covariance is not None:
        kinds = [covariance == "diagonal"]
    elif d > 1 and (n <= 2 * d or d > MAX_FULL):
        kinds = [True]
    else:
        kinds = [False] if d == 1 or n >= AMPLE * d**2 else [False, True]
    return max((_search(data, kind) for kind in kinds), key=lambda found: found.density).whiten


def _search(data: Floats, diagonal: bool) -> _Found:
    """The better of a wide and a narrow start.

    The wide one can join a line of clusters, and then stays wide. One partition's density is biased
    toward few clusters, so it is trusted only when it favours the narrower base measure.
    """
    wide, narrow = thread_map(lambda start: _pilots(data, diagonal, start), (WIDE, NARROW))
    narrower = narrow.whiten.log_jacobian > wide.whiten.log_jacobian
    return narrow if narrower and narrow.density > wide.density else wide


def _pilots(data: Floats, diagonal: bool, narrowing: float) -> _Found:
    """Run short chains in turn, each under the base measure that the one before suggests."""
    rng = np.random.default_rng(0)
    points = np.unique(data, axis=0)  # copies of a point would pass for a tight cluster
    points = points[rng.permutation(len(points))[:FIRST_POINTS]]
    d, centre = data.shape[1], np.median(points, axis=0)
    spread, floor = np.transpose([_spread(column) for column in data.T])
    df = (1 if diagonal else d) + EXTRA_DF
    weight = max(df, min(len(data) / 50, MAX_WEIGHT / np.sqrt(d)))
    kappa, variances = MAX_KAPPA, spread / narrowing
    correlation = np.eye(1 if diagonal else d)

    def base() -> Whitening:
        scale = np.maximum(variances * weight, floor)
        if not diagonal:
            scale = correlation * np.sqrt(scale) * np.sqrt(scale)[:, None]
        return Whitening(NormalInverseWishart(centre, kappa, df, scale), d, diagonal)

    for _ in range(PILOTS):
        whiten = base()
        chain = Chain(
            Model(whiten.checked(points), kappa, df, alpha=0.0, theta=1.0, learned=0), rng
        )
        # The most probable draw has the fewest chance splits, which would narrow the scale.
        draws = [(chain.iterate(2)[-1, 1], chain.partition()) for _ in range(PILOT_DRAWS)]
        density, labels = max(draws, key=lambda draw: draw[0])
        sizes = np.bincount(labels)
        if not (large := np.flatnonzero(sizes >= MIN_SIZE)).size:
            variances = spread / 4  # few points: assume clusters half as wide as the data
            continue
        groups = [points[labels == j] for j in large]
        variances = _within(groups, sizes[large], variances)
        distances = np.square([group.mean(axis=0) - centre for group in groups]) / variances
        kappa = 1 / max(distances.mean(), 1 / MAX_KAPPA)
        if not diagonal:
            correlation = _correlation(groups, variances)
    return _Found(density + len(points) * whiten.log_jacobian, base())


def _spread(column: Floats) -> tuple[float, float]:
    """A robust variance, and the least scale at which rounding makes no clusters.

    A cluster of m equal values has variance scale / m. It beats a smooth density once its standard
    deviation is under 0.4 of the step between values.
    """
    values, counts = np.unique(column, return_counts=True)
    low, high = np.quantile(values, [0.25, 0.75])
    floor = np.median(np.diff(values)) ** 2 * counts.max() / 4
    return ((high - low) / NORMAL_IQR) ** 2, floor if len(values) >= MIN_LEVELS else 0.0


def _within(groups: list[Floats], sizes: Ints, previous: Floats) -> Floats:
    """The lower quartile, over points, of their cluster's variance in each column.

    It is the lower one because the prior has a long tail toward wide clusters and none toward
    narrow ones. The previous value counts as one more point, which keeps the result positive.
    """
    variances = [group.var(axis=0) + previous / len(group) for group in groups]
    return np.quantile(variances, 0.25, axis=0, weights=sizes, method="inverted_cdf")


def _correlation(groups: list[Floats], variances: Floats) -> Floats:
    """The correlation within clusters, shrunk toward none by one made-up point per column."""
    residuals = np.concatenate([group - group.mean(axis=0) for group in groups])
    residuals /= np.sqrt(variances)
    residuals /= np.sqrt(np.maximum(np.square(residuals).mean(axis=1, keepdims=True), 1))
    scatter = residuals.T @ residuals + len(variances) * np.eye(len(variances))
    sd = np.sqrt(np.diag(scatter))
    return scatter / sd / sd[:, None]
