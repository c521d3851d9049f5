"""The arrays behind a regression's figures. Each function takes a ``RegressionFit``."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import row_name
from lepage.data.encoder import Regressor
from lepage.inference.optimise import inverse_root
from lepage.models.model_fit import NewRows
from lepage.models.regression.linear import FLATTEST, Linear, combine, least_squares, moments
from lepage.models.residuals import by_weight, caveat, standardised
from lepage.plots.figure import Figure
from lepage.plots.regression import plot_curves, plot_fit, plot_influence, plot_residuals

GRID = 25
MAX_CURVES, MAX_LEVELS = 12, 20
UNLIMITED = -np.inf, np.inf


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
    ranked = np.linspace(0, fit.n - 1, GRID).astype(int)
    rows = order[np.union1d(np.minimum(spaced, fit.n - 1), ranked)]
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
    points, labels = (x, problem.response), (label, design.response)
    return plot_fit(points, labels, x[rows], lines, band, problem.observed.counts)


def residuals(fit: Any) -> Figure:
    """The residuals, in scales, against the fitted centre."""
    problem, theta = fit.problem, fit.estimate.theta
    rows, band = by_weight(problem), problem.law(theta).interval(0.95)
    centres = problem.locate(theta[None])[0][0, rows] * problem.y_unit + problem.y_centre
    values = standardised(problem, theta, rows)
    return plot_residuals(centres, values, band, problem.name, caveat(problem))


def influence(fit: Any) -> Figure:
    """Each row's leverage against its residual, with the rows that move the line most."""
    problem, theta = fit.problem, fit.estimate.theta
    linear, scales = Linear.of(problem), problem.residuals(theta)[1]
    errors = scales * standardised(problem, theta, np.arange(fit.n), 0.5)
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
    problem, theta, variables = fit.problem, fit.estimate.theta, fit.design.variables
    encoder = fit.design.encode
    keys = _columns(key for term in getattr(encoder, "groups", ()) for key in term.keys)
    if variables is None or not (names := [name for name in variables if name not in keys]):
        raise ValueError("this fit has no regressors to draw curves along")
    regressors = getattr(encoder, "regressors", {}).values()  # arrays have none
    factors = _columns(each for each in regressors if each.levels is not None)
    typical = {name: _typical(column) for name, column in variables.items()}
    errors = standardised(problem, theta, np.arange(fit.n)) * problem.residuals(theta)[1]
    panels, limits = {}, problem.recording.limits({})
    for name in names[:MAX_CURVES]:
        column = variables[name]
        grid, discrete = _grid(column, name in factors)
        if keys:  # for a typical group, which no one level stands for
            held = {other: typical[other] for other in names} | {name: list(grid)}
            some = variables.drop_duplicates(list(keys)).head(MAX_LEVELS)  # any few groups do
            centres = fit.means(at=held, data=some)[["estimate", "low", "high"]].to_numpy().T
        else:
            rows = fit._new_rows(pd.DataFrame(typical | {name: grid}))._replace(limits=UNLIMITED)
            centres = fit._intervals(rows, 0.95).iloc[:, :3].to_numpy().T
        places, at = column.to_numpy(), grid.to_numpy()
        if discrete:
            places, at = pd.Index(grid).get_indexer(column).astype(float), np.arange(len(grid))
            places[places < 0] = np.nan
        along = np.interp(places.astype(float), at.astype(float), centres[0])
        centres, partial_residuals = (
            problem.recording.clip(values, limits)
            for values in (centres, along + errors * problem.y_unit)
        )
        labels = [str(level).removesuffix(".0") for level in grid] if discrete else None
        panels[str(name)] = at, centres, places, partial_residuals, labels
    return plot_curves(panels, problem.name, caveat(problem))


def _columns(regressors: Iterable[Regressor]) -> set[str]:
    return {name for regressor in regressors for name in regressor.expression.columns}


def _grid(column: pd.Series, is_factor: bool) -> tuple[pd.Series, bool]:
    """Values at which to draw a column's curve, and whether they are levels."""
    few = column.nunique() <= (MAX_LEVELS if is_factor else 2)
    if discrete := column.dtype.kind not in "iufM" or few:
        grid = pd.Series(column.value_counts().loc[lambda counts: counts > 0].index[:MAX_LEVELS])
    else:
        shares = pd.Series(np.linspace(0, 1, GRID))
        grid = column.quantile(shares, interpolation="nearest")
        if not is_factor:  # a factor has no value between its levels
            grid = pd.concat([grid, column.min() + (column.max() - column.min()) * shares])
    return grid.drop_duplicates().sort_values().reset_index(drop=True), discrete


def _typical(column: pd.Series) -> Any:
    if column.dtype.kind in "iufM":
        return column.quantile(0.5, interpolation="nearest")
    return column.mode().iloc[0]
