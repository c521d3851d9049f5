"""Predictions: quantiles of the centre, and of a mixture of the noise's laws over the draws."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.models.regression.problem import Problem
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats

if TYPE_CHECKING:
    from lepage.models.regression.fit import RegressionFit

COLUMNS = ["centre", "centre_low", "centre_high", "low", "high"]
CENTRE_DRAWS = 4000
MIXED_DRAWS = 200  # each brings its whole law, so the error is 0.07 posterior deviations
BLOCK = 1000  # rows at a time


def predict(fit: "RegressionFit", new: Any, level: float) -> pd.DataFrame:
    """See ``RegressionFit.predict``."""
    problem, design = fit.problem, fit.problem.design
    index, complete = design.index, np.ones(fit.n, bool)
    columns, scale_columns = design.columns, design.scale_columns
    if new is not None:
        index, complete, *raw = design.encode(new)
        columns, scale_columns = problem.standard(*raw)
    tails = np.array([1 - level, 1 + level]) / 2
    thetas, mixed = fit.sample_theta(CENTRE_DRAWS), fit.sample_theta(MIXED_DRAWS)

    def block(rows: slice) -> Floats:
        checkpoint()
        x, w = columns[:, rows], scale_columns[:, rows]
        ends = np.quantile(x.T @ thetas[:, : problem.p].T, tails, axis=1)
        centres = np.vstack([fit.theta[: problem.p] @ x, ends]) - problem.noise_loc / problem.y_unit
        values = mixture_quantiles(problem, mixed, mixed[:, : problem.p] @ x, w, tails[0])
        advance(x.shape[1])
        return np.vstack([centres, values]).T * problem.y_unit + problem.y_centre

    table = np.full((len(index), len(COLUMNS)), np.nan)
    with progress("Predicting", columns.shape[1]) as advance:
        if parts := thread_map(block, blocks(columns.shape[1], BLOCK)):
            table[complete] = np.vstack(parts)
    return pd.DataFrame(table, index, COLUMNS)


def mixture_quantiles(
    problem: Problem, thetas: Floats, centres: Floats, scale_columns: Floats, tail: float
) -> Floats:
    """For each row, the points with ``tail`` of the predictive mass below, and above."""
    from scipy.optimize.elementwise import find_root

    law = problem.law(thetas[:, None])
    scales = np.broadcast_to(problem.scales(thetas, scale_columns), centres.shape)
    found = []
    for mass, quantile in ((law.cdf, law.ppf), (law.sf, law.isf)):
        each = centres + scales * quantile(tail)
        low, middle, high = np.quantile(each, [0, 0.5, 1], axis=0)
        unit = np.median(scales, axis=0)

        # In asinh the bracket is short, however far the heaviest draw's quantile lies.
        def excess(
            u: Floats, rows: Any, mass: Any = mass, middle: Floats = middle, unit: Floats = unit
        ) -> Floats:
            z = (middle[rows] + unit[rows] * np.sinh(u) - centres[:, rows]) / scales[:, rows]
            return np.log(np.maximum(mass(z).mean(axis=0) / tail, 1e-300))

        bracket = (
            np.arcsinh((low - middle) / unit) - 0.01,
            np.arcsinh((high - middle) / unit) + 0.01,
        )
        root = find_root(excess, bracket, args=(np.arange(len(unit)),), tolerances={"fatol": 1e-5})
        found.append(middle + unit * np.sinh(root.x))
    return np.array(found)
