"""The arrays behind a regression's figures."""

from typing import TYPE_CHECKING

import numpy as np

from lepage.models.regression.predict import MIXED_DRAWS, mixture_quantiles
from lepage.models.regression.starts import Linear, least_squares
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
    thetas = result.sample_theta(MIXED_DRAWS)
    lines = {"fit": centres[rows]}
    if single:
        ordinary = least_squares(Linear.of(problem), result.theta)
        lines["least squares"] = ordinary[: problem.p] @ design.columns[:, rows]
    means = thetas[:, : problem.p] @ design.columns[:, rows]
    band = mixture_quantiles(problem, thetas, means, design.scale_columns[:, rows], 0.025)
    return plot_fit(
        (x, problem.response),
        (label, design.response),
        x[rows],
        {name: line * problem.y_unit + problem.y_centre for name, line in lines.items()},
        band * problem.y_unit + problem.y_centre,
    )


def tail(result: "RegressionFit") -> Figure:
    """The residuals' quantiles against the fitted law's."""
    residuals, scales = result.problem.residuals(result.theta)
    return plot_tail(residuals / scales, result.problem.law(result.theta))
