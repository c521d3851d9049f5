"""Refusals of collinear columns, and of ties that leave the likelihood unbounded."""

from typing import Any

import numpy as np

from lepage.data.columns import counted, listing, row_name
from lepage.inference.problem import TieError
from lepage.models.regression.linear import Linear, combine, moments, thinned
from lepage.numerics.types import Bools, Floats

COLLINEAR = 1e-13  # share of a column's square that the earlier columns must leave unexplained
ROUNDING = 1e-14  # residuals this small, beside the response, are an exact fit
PEAK = 3.0  # widths of the noise from its location, within which its peak lies


def check_rank(columns: Floats, weights: Floats, names: list[str]) -> None:
    """Name the first column that the earlier ones determine."""
    gram = moments(columns, weights, weights)[0]
    size = np.sqrt(np.diag(gram))
    rest = gram / np.outer(size + (size == 0), size + (size == 0))
    for j, name in enumerate(names):
        if rest[j, j] < COLLINEAR:
            if np.ptp(columns[j]) == 0:
                raise ValueError(f"the regressor {name!r} is constant")
            shares = np.linalg.solve(gram[:j, :j], gram[:j, j]) * size[:j] / size[j]
            others = [other for other, s in zip(names, shares, strict=False) if abs(s) > 1e-5]
            raise ValueError(f"the regressor {name!r} is collinear with {listing(others)}")
        rest[j + 1 :, j + 1 :] -= np.outer(rest[j + 1 :, j], rest[j, j + 1 :] / rest[j, j])


def tie_error(linear: Linear, tied: Bools) -> TieError:
    """The message for rows that one line passes through exactly."""
    problem, rows = linear.problem, np.arange(linear.problem.n)[linear.rows][tied]
    count, what = round(problem.observed.counts[rows].sum()), "lie exactly on one fitted line"
    if np.ptp(problem.observed.y[rows]) == 0:
        value = problem.response[rows[0]]
        what = f"are tied at {value if abs(value) > ROUNDING * problem.y_unit else 0:.10g}"
    return TieError(
        f"{count:,} of the {counted(round(problem.size), 'value')} of {problem.name!r} {what} "
        f"(the first is {row_name(problem.index, rows[0])}); with such ties, or an exact fit, the "
        "likelihood is unbounded as the scale goes to 0, unless `resolution=` gives their rounding"
    )


def check_heap(linear: Linear, power: float) -> None:
    """Refuse one value that is so often tied that the likelihood is unbounded.

    That is so once k − p > power·(n − k), with k of n rows tied and tails of this power, even if
    a search from elsewhere would stop at a local maximum.
    """
    values, places = np.unique(thinned(linear.y), return_inverse=True)
    counts = np.bincount(places, thinned(linear.weights) if np.ndim(linear.weights) else None)
    value, most = values[np.argmax(counts)], counts.max()
    reachable = value == 0 or linear.problem.predictor.has_intercept
    if reachable and most - len(linear.columns) > power * (counts.sum() - most):
        raise tie_error(linear, linear.y == value)


def check_exact_rows(linear: Linear, theta: Floats) -> None:
    """At a θ whose scale has collapsed, refuse if more rows lie on one line than chance allows."""
    tied = np.abs(linear.residuals(theta)) < PEAK * linear.problem.width(theta)
    while tied.sum() > len(linear.columns):
        line: Any = np.linalg.lstsq(linear.columns[:, tied].T, linear.y[tied])[0]
        sizes = np.abs(linear.y - combine(line, linear.columns))
        if (worst := sizes[tied].max()) < 1e-9:
            raise tie_error(linear, sizes < 1e-9)
        tied &= sizes < worst / 2  # less the rows that lie so near by chance
