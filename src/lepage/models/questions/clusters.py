"""Errors that allow for any dependence among the rows of a cluster: the sandwich of White (1980).

A cluster's pull on an estimate is the slope of its log-likelihood along that estimate's covariance
with θ. With draws, the slope is averaged over them, which integrates any effects out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import MissingColumn, find_column
from lepage.data.design import Design
from lepage.inference.estimate import Estimate, root_sum_of_squares
from lepage.models.model_fit import TERMS
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Ints

STEP = 1e-3  # of the differences, in standard errors
DRAWS = 100  # for the slopes. Their noise adds no bias, and about 1% to an error
LEAST_CLUSTERS = 5

ClusterLogs = Callable[[Floats], Any]
"""From rows of θ to what each cluster's log-density has beside its rows'."""


def read_clusters(design: Design, by: Any) -> Ints:
    """Each row's cluster, counted from 0, from a column's name or from the labels themselves."""
    if design.variables is None:
        raise ValueError("this fit has no copy of its table, which clustered errors need")
    if isinstance(by, str):
        try:
            by = design.variables[find_column(design.variables, by)].to_numpy()
        except MissingColumn:
            raise ValueError(
                f"the formula uses no column {by!r}; give the labels, as data[{by!r}]"
            ) from None
    elif isinstance(by, pd.Series) and not by.index.equals(design.index):
        if not by.index.is_unique:
            raise ValueError(
                "the clusters' index has repeats and is not that of the fitted rows, so the two "
                "cannot be matched; reset the table's index before the fit"
            )
        by = by.reindex(design.index)
    if np.shape(by) != design.index.shape:
        raise ValueError(
            "give a column's name, a Series on the table's index, or a label for each of "
            f"{len(design.index):,} fitted rows"
        )
    codes = pd.factorize(np.asarray(by))[0]
    if (codes < 0).any():
        raise ValueError(f"{np.sum(codes < 0):,} of the fitted rows have no cluster")
    if codes.max() + 1 < LEAST_CLUSTERS:
        raise ValueError(f"clustered errors need {LEAST_CLUSTERS} clusters, not {codes.max() + 1}")
    return codes


def shared_coefficients(design: Design, params: pd.Series, codes: Ints) -> Ints:
    """The places of the coefficients that rest on several clusters, and so have such errors.

    A cluster's own dummy does not, nor then does the intercept, which is the baseline's.
    """
    curve = design.curve
    columns = curve.jacobian(params[curve.parameters].to_numpy()) if curve else design.columns
    counts = [len(np.unique(codes[column != np.median(column)])) for column in columns]
    shared = np.not_equal(counts, 1)
    if design.has_intercept and (design.factors or not shared.all()):
        shared[0] = False
    return np.flatnonzero(shared)


def clustered_errors(
    found: Estimate, places: Any, codes: Ints, more: ClusterLogs, draws: int = DRAWS
) -> Floats:
    """Of the user's parameters at these places in θ."""
    if found.problem.family.shapes:  # a normal likelihood's curvature is exact
        found = found.backing or found
    problem, count = found.problem, codes.max() + 1
    moves = found.errors(lambda thetas: thetas)
    errors = found.errors(lambda thetas: problem.values(thetas, shifted=False)[:, places])
    units = np.maximum(root_sum_of_squares(errors), 1e-300)
    low, high = np.transpose([shape[1:3] for shape in problem.family.shapes] or np.empty((0, 2)))

    def logs(thetas: Floats) -> Floats:
        shapes = thetas[:, problem.scale_index + 1 :]
        np.clip(shapes, low, high, out=shapes)
        parts = (problem.pointwise(thetas[k]) for k in blocks(len(thetas), TERMS // len(codes) + 1))
        rows = (row * problem.observed.counts for part in parts for row in part)
        return np.array([np.bincount(codes, row) for row in rows]) + more(thetas)

    def pulls(thetas: Floats, directions: Floats) -> Floats:
        def at(theta: Floats) -> Floats:
            values = logs(np.vstack([theta, theta + STEP * directions]))
            advance(1)
            return (values[1:] - values[0]) / STEP

        total = sum(sum(thread_map(at, thetas[some])) for some in blocks(len(thetas), 10))
        return (total - np.mean(total, axis=1, keepdims=True)) / len(thetas)

    with progress("Clustering", 1 if found.thetas is None else draws) as advance:
        if found.thetas is None:
            first = second = pulls(found.theta[None], (errors / units).T @ moves)
        else:  # from each half of the draws, so that their noise is not squared
            flat = found.thetas.reshape(len(moves), -1)
            halves = zip(
                *(np.array_split(v, 2) for v in (flat, errors / units, moves)), strict=True
            )
            first, second = (
                pulls(thetas[:: -(-2 * len(thetas) // draws)], 2 * own.T @ others)
                for thetas, own, others in halves
            )
    return units * np.sqrt(np.abs(np.sum(first * second, axis=1)) * count / (count - 1))
