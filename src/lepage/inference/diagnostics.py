"""Whether chains have converged: rank-normalised R-hat and bulk effective sample size."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from lepage.numerics.types import Floats

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
MAX_RHAT = 1.01
MIN_ESS = 400


def diagnose(draws: Mapping[str, Floats]) -> pd.DataFrame:
    """Columns ``ess`` and ``rhat`` for arrays (chain, draw); NaN for what never varies."""
    from arviz_stats.base import array_stats

    table = np.full((len(draws), 2), np.nan)
    for row, values in zip(table, draws.values(), strict=True):
        half = values.shape[1] // 2
        if half < 4 and np.ptp(values) > 0:  # too few to tell, which is not to have converged
            row[0] = 0
        elif np.ptp(values) > 0:
            split = np.vstack([values[:, :half], values[:, -half:]])
            bulk, tails = _normal_scores(split), _normal_scores(np.abs(split - np.median(split)))
            whole = np.hstack(np.split(bulk, 2))  # ess splits the chains itself
            with np.errstate(divide="ignore", invalid="ignore"):
                rhats = array_stats.rhat(np.array([bulk, tails]), method="identity")
                row[:] = array_stats.ess(whole, method="mean"), np.fmax.reduce(rhats)
    return pd.DataFrame(table, index=list(draws), columns=["ess", "rhat"])


def _normal_scores(values: Floats) -> Floats:
    """Normal quantiles of the mean ranks. ArviZ's own take as long as a quick sampler's run."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    halves = 2 * np.cumsum(counts) - counts - 1
    return _scores_by_half_rank(values.size)[halves][inverse].reshape(values.shape)


@lru_cache(maxsize=1)
def _scores_by_half_rank(size: int) -> Floats:
    from scipy.special import ndtri

    return ndtri((1 + np.arange(2 * size - 1) / 2 - 3 / 8) / (size + 1 / 4))


def unconverged(table: pd.DataFrame, min_ess: float = MIN_ESS) -> list[str]:
    """The rows of ``diagnose`` that miss a threshold."""
    missed = (table["rhat"].to_numpy() >= MAX_RHAT) | (table["ess"].to_numpy() <= min_ess)
    return list(table.index[missed])
