"""Goodness of fit, by parametric bootstrap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lepage.models.stable_fit.estimate import Found, Sample
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Seed
from lepage.stable.law import Stable

MAX_REPEATS = 100_000
MAX_SIZE = 10_000_000


class GoodnessOfFit(NamedTuple):
    """A test's ``statistic`` and ``pvalue``, and the statistic of each simulated sample."""

    statistic: float
    pvalue: float
    null_distribution: Floats

    def __repr__(self) -> str:
        return f"GoodnessOfFit(statistic={self.statistic:.4g}, pvalue={self.pvalue:.4g})"


def _anderson_darling(law: Stable, x: Floats) -> float:
    odd = np.arange(1, 2 * len(x), 2) / len(x)
    return -len(x) - float(odd @ (law.logcdf(x) + law.logsf(x)[::-1]))


def _gaps(law: Stable, x: Floats) -> Floats:
    return law.cdf(x) - (np.arange(len(x)) + 0.5) / len(x)


STATISTICS: dict[str, Callable[[Stable, Floats], float]] = {  # of a law and sorted values
    "ad": _anderson_darling,
    "cvm": lambda law, x: float(np.sum(_gaps(law, x) ** 2)) + 1 / (12 * len(x)),
    "ks": lambda law, x: float(np.abs(_gaps(law, x)).max()) + 0.5 / len(x),
}


def goodness_of_fit(
    sample: Sample, found: Found, method: str, statistic: str, repeats: int, rng: Seed
) -> GoodnessOfFit:
    """See ``StableFit.goodness_of_fit``."""
    distance = STATISTICS[check_choice("statistic", statistic, STATISTICS)]
    streams = np.random.default_rng(rng).spawn(check_count("repeats", repeats, 1, MAX_REPEATS))
    if sample.size > MAX_SIZE:
        raise ValueError(f"the test takes at most {MAX_SIZE:,} values, not {sample.size:,.0f}")
    x = sample.values.to_numpy()
    if sample.weights is not None:
        if (sample.weights % 1).any():
            raise ValueError("the test of goodness of fit needs weights that are whole numbers")
        x = np.repeat(x, sample.weights.astype(int))

    def refit(stream: np.random.Generator) -> float | None:
        drawn = sample.redrawn(found, len(x), stream)
        advance(1)
        try:
            return distance(drawn.estimate(method).law, np.sort(drawn.values))
        except ValueError:  # the user's sample could be fitted, so this one is not its like
            return None

    with progress("Bootstrap", len(streams)) as advance:
        null = np.array([value for value in thread_map(refit, streams) if value is not None])
    if 2 * len(null) < len(streams):
        raise ValueError(f"most samples of {len(x):,} values from the fitted law cannot be fitted")
    observed = distance(found.law, np.sort(x))
    return GoodnessOfFit(observed, (1 + int(np.sum(null >= observed))) / (1 + len(null)), null)
