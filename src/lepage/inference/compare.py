"""Rank models by how well they would predict new rows."""

import math
from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np
import pandas as pd

from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats

BLOCK = 1 << 21  # log-likelihoods in memory for a thread
STEADY = 0.1  # sd of a row's log-weights below which smoothing their tail changes nothing
UNRELIABLE = 0.7  # Pareto k past which a row's estimate cannot be trusted


class Comparable(Protocol):
    """A fit that can score each of its rows."""

    def pointwise(self) -> pd.DataFrame:
        """By row: response, weight, width, loglik, elpd; for a posterior, pareto_k."""


def leave_one_out(log_likelihood: Callable[[slice], Floats], n: int, draws: int) -> Floats:
    """Rows of the log predictive density in sample and left out (PSIS-LOO), and Pareto's k.

    ``log_likelihood(rows)`` is an array (draw, row); only a block of rows is held at a time.
    The smoothing is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024).
    """
    from arviz_stats.base import array_stats

    def block(rows: slice) -> Floats:
        log = log_likelihood(rows)
        top = log.max(axis=0)
        log = np.maximum(log - top, -700)
        density = np.exp(log)
        inside, outside = np.log(density.mean(axis=0)), -np.log(np.mean(1 / density, axis=0))
        k = np.full(len(top), math.nan)
        if (rough := log.std(axis=0) > STEADY).any():
            with np.errstate(all="ignore"):
                weights, k[rough] = array_stats.psislw(log[:, rough].T)
                smoothed = np.logaddexp.reduce(weights + log[:, rough].T, axis=1)
            # Where one draw holds all the weight no tail can be fitted, and the plain mean stays.
            outside[rough] = np.where(np.isfinite(smoothed), smoothed, outside[rough])
            k[rough] = np.where(np.isfinite(smoothed), k[rough], math.inf)
        advance(len(top))
        return np.array([inside + top, outside + top, k])

    with progress("Leaving each row out", n) as advance:
        return np.hstack(thread_map(block, blocks(n, max(BLOCK // draws, 1))))


def sum_of(terms: Floats, weights: Floats) -> tuple[float, float]:
    """The sum of independent terms, each taken ``weights`` times, and its standard error."""
    total = float(np.sum(weights * terms))
    return total, math.sqrt(np.sum(weights * (terms - total / weights.sum()) ** 2))


def compare(fits: Mapping[str, Comparable]) -> pd.DataFrame:
    """Rank regressions of the same rows, best first.

    Posteriors are scored by Pareto-smoothed leave-one-out cross-validation, and maximum likelihood
    fits by AIC. The columns are ``elpd``, the expected log-density of as many new rows (−AIC/2
    for maximum likelihood); its ``stderr``; its ``difference`` from the best and that
    difference's ``difference_stderr``; the effective number of ``parameters``; and ``aic``, or the
    number of ``unreliable_rows``, whose Pareto k exceeds 0.7. A difference of several standard
    errors is clear.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ValueError(
            "compare takes a mapping of names to fits, such as {'a': fit_a, 'b': fit_b}"
        )
    for name, fit in fits.items():
        if not hasattr(fit, "pointwise"):
            raise ValueError(f"{name!r} is not a fit that can score its rows")
    scores = {name: fit.pointwise() for name, fit in fits.items()}
    (first, reference), *others = scores.items()
    for name, rows in others:
        if list(rows) != list(reference):
            raise ValueError(f"{first!r} and {name!r} mix a posterior with maximum likelihood")
        if len(rows) != len(reference):
            raise ValueError(
                f"{first!r} used {len(reference):,} rows and {name!r} {len(rows):,}; "
                "fits can be compared only on the same rows"
            )
        finite = np.isfinite(rows["width"].to_numpy() + reference["width"].to_numpy())
        y = reference["response"].to_numpy()[finite]
        if not np.allclose(rows["response"][finite], y, 1e-9, 1e-9 * np.abs(y).mean()):
            raise ValueError(
                f"{first!r} and {name!r} have different responses, so cannot be compared"
            )
        if not np.array_equal(rows["weight"], reference["weight"]):
            raise ValueError(
                f"{first!r} and {name!r} have different weights, so cannot be compared"
            )
        if not np.allclose(rows["width"], reference["width"], 1e-6, 0):
            raise ValueError(
                f"{first!r} and {name!r} took different rows as rounded or censored, so their "
                "scores cannot be compared; give both the same `resolution=` and `censored=`, "
                "which each summary shows (normal noise takes rows as exact unless told)"
            )
    weights = reference["weight"].to_numpy()
    best = max((rows["elpd"].to_numpy() for rows in scores.values()), key=weights.dot)

    def line(rows: pd.DataFrame) -> dict[str, float]:
        elpd = rows["elpd"].to_numpy()
        (total, stderr), gap = sum_of(elpd, weights), sum_of(elpd - best, weights)
        return {
            "elpd": total,
            "stderr": stderr,
            "difference": gap[0],
            "difference_stderr": gap[1],
            "parameters": weights @ rows["loglik"].to_numpy() - total,
        } | (
            {"unreliable_rows": np.sum(rows["pareto_k"] > UNRELIABLE)}
            if "pareto_k" in rows
            else {"aic": -2 * total}
        )

    table = pd.DataFrame.from_dict({name: line(rows) for name, rows in scores.items()}, "index")
    return table.sort_values("elpd", ascending=False, kind="stable")
