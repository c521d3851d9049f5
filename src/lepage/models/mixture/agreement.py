"""Whether chains that began apart give the same answers: clustering, number of clusters, density.

A large group can be covered by components in many ways of about equal mass, and chains pass slowly
between them. R-hat sees that even if no answer depends on it. So the answers are compared too,
between the halves of all the chains, as R-hat compares numbers.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from lepage.models.mixture.predictive import Predictive
from lepage.models.mixture.state import Draw
from lepage.numerics.types import Floats

CHAINS = 4  # fewer would too often fall into the same arrangement by chance
# Chains that miss R-hat hardly move, so each is one vote. An arrangement that draws a third of all
# starts escapes four chains one time in five, and so many less than one time in a hundred.
SLOW_CHAINS = 12
# Within these limits, two chains' clusterings have an adjusted Rand index of 0.95. Four chains'
# mean count is good to one cluster in 20, and their density to a quarter of its uncertainty.
LIMITS = pd.Series({"clustering": 0.05, "n_clusters": 0.1, "density": 0.25})
HALF, PAIRS, ROWS = 25, 5000, 100  # compared: the draws of a half, pairs of rows, and rows
LEAST_VARIANCE = 0.02  # of sharing a cluster; one stray row beside one cluster is no disagreement
LEAST_SPREAD = 0.2  # of a log-density: a density that is good to 5% passes, however many the rows
COUNT_SPREAD = 3.0  # a count in much doubt is judged against so many standard deviations


def disagreement(
    kept: Sequence[Sequence[Draw]],
    counts: Sequence[Floats],
    values: Floats,
    predictive: Callable[[Sequence[Draw]], Predictive],
) -> pd.Series:
    """How far the chains differ in each answer, from their kept draws and counts of clusters.

    For the clustering it is the squared difference of two chains in whether two rows are together,
    over that of unrelated pairs of rows. Between chains that never move, that is 1 less their
    adjusted Rand index. For the density it is the same ratio for the log-density at the rows, over
    that of two draws. For the number of clusters it is the standard deviation of the chains'
    means, over their mean. Many chains that agree must not hide one that strays, so it is at least
    half of the furthest one's distance from the median.
    """
    size = 2 * min(HALF, min(map(len, kept)) // 2)
    if size < 4:
        return pd.Series(np.inf, LIMITS.index, name="disagreement")
    draws = [one[i] for one in kept for i in np.linspace(0, len(one) - 1, size).astype(int)]
    rng, labels = np.random.default_rng(0), np.array([draw.labels for draw in draws])
    first, second = rng.integers(labels.shape[1], size=(2, PAIRS))
    together = labels[:, first] == labels[:, second]
    clustering = _between(together, 2 * len(kept)) / max(together.var(), LEAST_VARIANCE)

    law, rows = predictive(draws), rng.permutation(values[~np.isnan(values).all(axis=1)])[:ROWS]
    logs = law.log_parts(rows, law.draw).T
    density = _between(logs / logs.std(axis=0).clip(LEAST_SPREAD), 2 * len(kept))

    halves = [half for one in counts for half in np.array_split(one, 2)]
    means, spread = [half.mean() for half in halves], np.mean([half.std() for half in halves])
    stray = np.abs(means - np.median(means)).max() / 2
    count = max(np.std(means, ddof=1), stray) / max(np.mean(means), COUNT_SPREAD * spread)
    return pd.Series([clustering, count, density], LIMITS.index, name="disagreement").clip(0)


def _between(values: np.ndarray, parts: int) -> float:
    """Half the mean squared difference of two equal runs of (draw, ·), less what chance gives.

    It is that of the run which is furthest from most others. One stray run counts in full: under
    another seed, its arrangement could be that of most.
    """
    from scipy.spatial.distance import pdist, squareform

    runs = values.reshape(parts, -1, values.shape[1])
    chance = runs.var(axis=1, ddof=1).mean() / runs.shape[1]
    squares = squareform(pdist(runs.mean(axis=1), "sqeuclidean")) / values.shape[1]
    return float(np.median(squares, axis=1).max() / 2 - chance)
