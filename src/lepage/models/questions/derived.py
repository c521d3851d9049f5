"""Quantities that are derived from an estimate: their table, their covariance, and a test."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from lepage.inference.diagnostics import diagnose
from lepage.inference.estimate import Estimate, root_sum_of_squares
from lepage.inference.results import normal_table, with_intervals
from lepage.numerics.types import Floats, Values

Quantity = Callable[[Floats], Floats]
"""From rows of θ to rows of values."""

DEPENDENT = 1e-7  # a direction in which standardised hypotheses vary less repeats the others
# The covariance of n draws inflates the statistic of k hypotheses by k/n, and its sd is √(2/k).
DRAWS_NEEDED = 5  # times k^1.5, which keeps the one to a seventh of the other
REWEIGHTINGS = 8  # of a regression with gamma errors, which has settled by then
LEAST_DF = 3.0  # below this a t law has no variance to match


def tabulate(
    found: Estimate,
    quantity: Quantity,
    index: pd.Index,
    level: float,
    point: Callable[[Floats, Floats], Floats] | None = None,
) -> pd.DataFrame:
    """The quantity at the estimate, or else ``point`` of that and its draws, as a fit's table.

    Draws in which it has no value are passed over: the caller says whether that is allowed.
    """
    estimate = pd.Series(quantity(found.theta[None])[0], index)
    if (thetas := (found.backing or found).thetas) is None:
        return normal_table(estimate, root_sum_of_squares(found.errors(quantity)), level)
    draws = quantity(thetas.reshape(-1, thetas.shape[2]))
    valued = np.isfinite(draws.sum(axis=1))
    if point is not None:
        estimate = pd.Series(point(estimate.to_numpy(), draws[valued]), index)
    if valued.all() and found.backing:
        stderr = root_sum_of_squares(found.errors(quantity))
    else:
        moves = draws[valued] - draws[valued][0]
        stderr = root_sum_of_squares(moves - moves.mean(axis=0)) / np.sqrt(valued.sum())
    table = with_intervals(normal_table(estimate, stderr, level), draws[valued].T, level)
    if found.backing:
        return table
    chains = np.where(valued[:, None], draws, estimate).T.reshape(len(index), *thetas.shape[:2])
    return pd.concat([table, diagnose(dict(enumerate(chains))).set_axis(index)], axis=1)  # type: ignore[arg-type]


def covariance(errors: Floats, names: Sequence[str], pinned: Sequence[str]) -> pd.DataFrame:
    """From the rows of ``Estimate.errors``. A parameter on a boundary has none."""
    table = pd.DataFrame(errors.T @ errors, names, names)
    table.loc[list(pinned), :] = table.loc[:, list(pinned)] = np.nan
    return table


def wald_test(
    found: Estimate, quantity: Quantity, df: float, variances: Floats | None
) -> pd.Series:
    """That every entry of the quantity is 0, with ``df`` degrees of freedom for its covariance.

    The statistic is scaled so that for a line with normal noise this is the exact F test, whether
    the covariance is a maximum's, which is too small by df/n, or that of a posterior t law. With
    draws of several ``variances``, the degrees of freedom are Satterthwaite's, and at most ``df``.
    """
    from scipy.special import fdtrc

    values, errors = quantity(found.theta[None])[0], found.errors(quantity)
    sizes = root_sum_of_squares(errors)
    if not (sizes > 0).all():
        raise ValueError("a hypothesis has no uncertainty, as its parameters are fixed or cancel")
    curved = found.maximum is not None and not (found.problem.family.shapes and found.backing)
    if not curved and len(errors) < (needed := DRAWS_NEEDED * len(values) ** 1.5):
        raise ValueError(
            f"a test of {len(values):,} hypotheses needs {needed:,.0f} draws in all, and the fit "
            f"has {len(errors):,}; test fewer, or sample with more `draws=`"
        )
    scores, spreads, directions = np.linalg.svd(errors / sizes, full_matrices=False)
    kept, df = spreads > DEPENDENT, max(df, LEAST_DF)
    along = directions[kept] @ (values / sizes)
    if not np.allclose(along @ directions[kept], values / sizes, 1e-5, 1e-5):
        raise ValueError("these hypotheses contradict one another")
    factor: Values = df / found.problem.size if curved else df / (df - 2)
    if variances is not None:
        factor, dfs = np.transpose([_precision(z, variances) for z in scores.T[kept]])
        dfs = np.minimum(dfs, df)
        # The F law with the statistic's mean (Fai and Cornelius, 1996), if it has one.
        df = 2 + 1 / np.mean(1 / (dfs - 2)) if dfs.min() > 2 else dfs.min()
    statistic = np.mean(factor * (along / spreads[kept]) ** 2)
    test = {"statistic": statistic, "df": kept.sum(), "df_residual": df}
    return pd.Series(test | {"p_value": fdtrc(kept.sum(), df, statistic)}, name="F test")


def _precision(moves: Floats, variances: Floats) -> tuple[float, float]:
    """A quantity's mean precision given the variances, over its own, and its degrees of freedom.

    ``moves`` are its draws less their mean, with squares that add up to 1. Given the variances its
    own is a sum of multiples of them, which a regression of those squares finds. The precision is
    then taken to have a gamma law, as it has in a t law.
    """
    from scipy.optimize import nnls

    squares, given = len(moves) * moves**2, np.ones(len(moves))
    parts = variances / np.median(variances, axis=0)
    for _ in range(REWEIGHTINGS):
        given = parts @ nnls(parts / given[:, None], squares / given)[0]
    mean = float(np.mean(1 / given))
    return mean, 2 * mean**2 / max(float(np.var(1 / given)), 1e-12)
