"""The parametric bootstrap: standard errors of the quick estimators, and goodness of fit."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from lepage.models.stable_fit.estimate import Sample, values_of
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Seed
from lepage.stable.law import Stable

T = TypeVar("T")

ERROR_REPEATS = 100  # a standard error is then good to 7%
ERROR_SIZE = 2000  # from this many values on, errors fall like 1/√n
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


def _refits(
    sample: Sample,
    law: Stable,
    method: str,
    size: int,
    streams: list[np.random.Generator],
    measure: Callable[[Stable, Floats], T],
) -> list[T]:
    """``measure`` of the refit and the values, for a sample of the law from each stream.

    A sample that cannot be fitted is left out: the user's own could be, so it is not their like.
    """

    def refit(stream: np.random.Generator) -> T | None:
        drawn = sample.redrawn(law, size, stream)
        advance(1)
        try:
            return measure(drawn.estimate(method).law, drawn.values.to_numpy())
        except ValueError:
            return None

    with progress("Bootstrap", len(streams)) as advance:
        found = [value for value in thread_map(refit, streams) if value is not None]
    if 2 * len(found) < len(streams):
        raise ValueError(f"most samples of {size:,} values from the fitted law cannot be fitted")
    return found


def covariance_root(sample: Sample, law: Stable, method: str) -> Floats:
    """A root of the mean square error of α, β, the law's own location and the log scale."""
    size = round(min(sample.size, ERROR_SIZE))
    streams = np.random.default_rng(0).spawn(ERROR_REPEATS)

    def error(refit: Stable, _: Floats) -> Floats:
        errors = values_of(refit.to(law.parameterization)) - values_of(law)
        return np.array([*errors[:2], errors[2] / law.scale, math.log(refit.scale / law.scale)])

    errors = np.array(_refits(sample, law, method, size, streams, error))
    _, spreads, directions = np.linalg.svd(errors, full_matrices=False)
    return (
        (directions * [1, 1, law.scale, 1]).T
        * spreads
        * math.sqrt(size / sample.size / len(errors))
    )


def goodness_of_fit(
    sample: Sample, law: Stable, method: str, statistic: str, repeats: int, rng: Seed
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

    def measure(refit: Stable, values: Floats) -> float:
        return distance(refit, np.sort(values))

    observed = measure(law, x)
    null = np.array(_refits(sample, law, method, len(x), streams, measure))
    return GoodnessOfFit(observed, (1 + int(np.sum(null >= observed))) / (1 + len(null)), null)
