"""The arrays behind a regression's figures. Each function takes a ``RegressionFit``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import row_name
from lepage.inference.optimise import inverse_root
from lepage.models.model_fit import NewRows
from lepage.models.regression.linear import FLATTEST, Linear, combine, least_squares, moments
from lepage.plots.figure import Figure
from lepage.plots.regression import plot_curves, plot_fit, plot_influence, plot_residuals

GRID = 25
MAX_CURVES, MAX_LEVELS = 12, 20


def bound(name: str, fit: Any) -> Callable[[], Figure]:
    """The figure of this name."""
    return partial(
        {"fit": line, "residuals": residuals, "influence": influence, "curves": curves}[name], fit
    )


def line(fit: Any) -> Figure:
    """The response against its only regressor, or else against the fitted centre or the row."""
    problem, design, linear = fit.problem, fit.design, fit.problem.predictor
    centres = problem.response - fit.residuals.to_numpy()
    single = len(design.names) == 1 + design.has_intercept and design.offset is None
    single = single and not (design.groups or design.factors or design.curve)
    if single:
        last = len(design.names) - 1
        x = linear.inputs.columns[last] * linear.units[last] + linear.centres[last]
        label = design.names[last]
    elif np.ptp(centres) > 1e-9 * problem.y_unit:
        x, label = centres, "fitted centre"
    else:
        x, label = np.arange(fit.n, dtype=float), "row"
    order = np.argsort(x)
    spaced = np.searchsorted(x[order], np.linspace(x.min(), x.max(), GRID))
    rows = order[np.unique(np.minimum(spaced, fit.n - 1))]
    if linear.serial:
        table = fit._intervals(fit._own_rows(), 0.95).iloc[rows]
    else:
        some = problem.take(rows)
        known = some.predictor, some.observed.y, some.limits
        table = fit._intervals(NewRows(some.index, np.ones(len(rows), bool), *known), 0.95)
    lines = {"fit": table["centre"].to_numpy()}
    if single:
        others = {"least squares": least_squares(Linear.of(problem), fit.estimate.theta)}
        if fit.majority is not None:
            others["the majority's fit"] = fit.majority.estimate.theta
        for name, theta in others.items():
            lines[name] = (
                problem.locate(theta[None])[0][0, rows] * problem.y_unit + problem.y_centre
            )
    band = table[["low", "high"]].to_numpy().T
    return plot_fit((x, problem.response), (label, design.response), x[rows], lines, band)


def residuals(fit: Any) -> Figure:
    """The residuals, in scales, against the fitted centre."""
    problem, theta = fit.problem, fit.estimate.theta
    errors, scales = problem.residuals(theta)
    centres = problem.response - errors * problem.y_unit
    return plot_residuals(centres, errors / scales, problem.law(theta).interval(0.95), problem.name)


def influence(fit: Any) -> Figure:
    """Each row's leverage against its residual, with the rows that move the line most."""
    problem, theta = fit.problem, fit.estimate.theta
    linear, (errors, scales) = Linear.of(problem), problem.residuals(theta)
    widths = scales * problem.width(theta) / theta[problem.scale_index]
    weights = linear.row_weights(widths, errors)
    root = inverse_root(moments(linear.columns, weights, errors)[0], FLATTEST)
    reach = sum((combine(direction, linear.columns) ** 2 for direction in root.T), np.zeros(fit.n))
    leverage = np.minimum(reach * weights, 1 - 1e-9)
    # One Newton step without the row: how far the coefficients move, in standard errors.
    moves = np.abs(weights * errors) * np.sqrt(reach) / (1 - leverage)
    names = {int(i): row_name(problem.index, i) for i in np.argsort(-moves)[:5]}
    return plot_influence(leverage, errors / scales, moves, names)


def curves(fit: Any) -> Figure:
    """The centre along each regressor, with the others at typical values, and partial residuals."""
    variables = fit.design.variables
    if variables is None or variables.empty:
        raise ValueError("this fit has no regressors to draw curves along")
    typical = {name: _typical(column) for name, column in variables.items()}
    panels, errors = {}, fit.residuals.to_numpy()
    for name, column in list(variables.items())[:MAX_CURVES]:
        if discrete := (column.dtype.kind not in "iufM" or column.nunique() <= 2):
            grid = pd.Series(column.value_counts().index[:MAX_LEVELS]).sort_values()
        else:
            grid = column.quantile(np.linspace(0, 1, GRID))
            grid = pd.concat(
                [
                    grid,
                    grid.iloc[0]
                    + (grid.iloc[-1] - grid.iloc[0]) * pd.Series(np.linspace(0, 1, GRID)),
                ]
            )
        grid = grid.drop_duplicates().sort_values().reset_index(drop=True)
        table = fit.predict(pd.DataFrame(typical | {name: grid}))
        if discrete:
            places, at = pd.Index(grid).get_indexer(column).astype(float), np.arange(len(grid))
            places[places < 0] = np.nan
        else:
            places, at = column.to_numpy(), grid.to_numpy()
        partial_residuals = errors + np.interp(
            places.astype(float), at.astype(float), table["centre"]
        )
        labels = list(map(str, grid)) if discrete else None
        panels[str(name)] = at, table.iloc[:, :3].to_numpy().T, places, partial_residuals, labels
    return plot_curves(panels, fit.problem.name)


def _typical(column: pd.Series) -> Any:
    if column.dtype.kind in "iufM":
        return column.quantile(0.5, interpolation="nearest")
    return column.mode().iloc[0]
