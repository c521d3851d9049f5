"""The arrays behind a regression's figures."""

from typing import TYPE_CHECKING

import numpy as np

from lepage.models.regression.linear import Linear, least_squares
from lepage.models.regression.predict import intervals
from lepage.plots.figure import Figure
from lepage.plots.regression import plot_fit, plot_tail

if TYPE_CHECKING:
    from lepage.models.regression.fit import RegressionFit

GRID = 25


def fit(result: "RegressionFit") -> Figure:
    """The response against its only regressor, or else against the fitted centre or the row."""
    problem, design = result.problem, result.problem.design
    centres = result.theta[: problem.p] @ design.columns
    single = problem.p == 1 + design.has_intercept
    if single:
        x, label = design.columns[-1] * problem.units[problem.p - 1], design.names[-1]
        x += problem.centres[problem.p - 1]
    elif np.ptp(centres) > 0:
        x, label = centres * problem.y_unit + problem.y_centre, "fitted centre"
    else:
        x, label = np.arange(result.n, dtype=float), "row"
    order = np.argsort(x)
    spaced = np.searchsorted(x[order], np.linspace(x.min(), x.max(), GRID))
    rows = order[np.unique(np.minimum(spaced, result.n - 1))]
    table = intervals(result, design.columns[:, rows], design.scale_columns[:, rows], 0.95)
    lines = {"fit": table[:, 0]}
    if single:
        ordinary = least_squares(Linear.of(problem), result.theta)[: problem.p]
        lines["least squares"] = (
            ordinary @ design.columns[:, rows] * problem.y_unit + problem.y_centre
        )
    return plot_fit((x, problem.response), (label, design.response), x[rows], lines, table[:, 3:].T)


def tail(result: "RegressionFit") -> Figure:
    """The residuals' quantiles against the fitted law's."""
    residuals, scales = result.problem.residuals(result.theta)
    return plot_tail(residuals / scales, result.problem.law(result.theta))
