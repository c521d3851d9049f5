"""Whether chains have converged: rank-normalised R-hat and bulk effective sample size."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lepage.numerics.types import Floats

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
MAX_RHAT = 1.01
MIN_ESS = 400


def diagnose(draws: Mapping[str, Floats]) -> pd.DataFrame:
    """Columns ``ess`` and ``rhat`` for arrays (chain, draw); NaN for what never varies."""
    from arviz_stats.base import array_stats

    table = pd.DataFrame(np.nan, index=list(draws), columns=["ess", "rhat"])
    for name, values in draws.items():
        half = values.shape[1] // 2
        if half >= 4 and np.ptp(values) > 0:
            chains = values if len(values) > 1 else values[0, : 2 * half].reshape(2, half)
            with np.errstate(divide="ignore", invalid="ignore"):
                table.loc[name] = array_stats.ess(values), array_stats.rhat(chains)
    return table


def unconverged(table: pd.DataFrame, min_ess: float = MIN_ESS) -> list[str]:
    """The rows of ``diagnose`` that miss a threshold."""
    return list(table.index[(table["rhat"] >= MAX_RHAT) | (table["ess"] <= min_ess)])
