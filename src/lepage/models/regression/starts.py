"""Robust starting values, and the checks for collinear columns and for ties."""

import math

import numpy as np

from lepage.data.columns import counted, listing, row_name
from lepage.inference.optimise import inverse_root
from lepage.models.regression.linear import Linear, combine, least_squares, moments
from lepage.models.regression.noise import ALPHA, BETA, DF, NORMAL, SCALE
from lepage.models.regression.problem import Problem, thinned
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Bools, Floats
from lepage.stable.tiles import MIN_ALPHA

MAX_STEPS = 100
COLLINEAR = 1e-13  # share of a column's square that the earlier columns must leave unexplained
FAR = 0.4  # nearness of a row whose regressors are some 8 times their usual size
DIFFERENT = 0.2  # share of the residuals' spread by which another line moves a typical row
ATOM = 4  # times as many ties as at any other value, which rounding does not explain
ROUNDING = 1e-14  # residuals this small, beside the response, are an exact fit


def _spread(residuals: Floats, p: int, share: float = 0.5) -> float:
    """A quantile of the residuals' sizes, without the p that a fit can make zero."""
    sizes = np.abs(thinned(residuals))
    skipped = min(p * len(sizes) // len(residuals), len(sizes) - 1)
    place = skipped + int(share * (len(sizes) - skipped))
    return float(np.partition(sizes, place)[place])


def _floor(problem: Problem) -> float:
    """The rounding error of a residual."""
    return ROUNDING * (1 + abs(problem.y_centre) / problem.y_unit)


def _nearness(columns: Floats) -> Floats:
    """1 for an ordinary row, and inversely as its distance for a far one."""
    squares = np.einsum("jn,jn->n", columns, columns)
    return 1 / np.sqrt(np.maximum(squares / (9 * len(columns) + 1), 1))


def _line(
    coefficients: Floats, floor: float, y: Floats, columns: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The coefficients and residuals that minimise Σ weight·√(s² + r²), s being their spread."""
    residuals = y - combine(coefficients, columns)
    for _ in range(MAX_STEPS):
        checkpoint()
        spread = max(_spread(residuals, len(columns)), floor)
        gram, pull = moments(columns, weights / np.sqrt(spread**2 + residuals**2), residuals)
        root = inverse_root(gram, 1e-13)
        step = root @ (pull @ root)
        change = combine(step, columns)
        coefficients, residuals = coefficients + step, residuals - change
        if np.abs(change * weights / np.maximum(weights, 1)).max() < 0.25 * spread:
            break
    return coefficients, residuals


def rival_starts(linear: Linear, theta: Floats) -> list[Floats]:
    """θ moved to the lines that ignore and that follow the far rows, where they differ from it.

    Either may be the best mode, and no climb leads from one to the other.
    """
    problem, p, k = linear.problem, len(linear.columns), linear.problem.scale_index
    y, columns = (np.ascontiguousarray(thinned(values)) for values in (linear.y, linear.columns))
    nearness, starts = _nearness(columns), []
    if nearness.min() > FAR or problem.family.code == NORMAL:
        return []
    present, floor = y - combine(theta[linear.free], columns), _floor(problem)
    spread = max(_spread(present, p), floor)
    for weights in (nearness**3, np.ones(len(y))):
        start, weights = theta.copy(), weights * thinned(problem.design.counts)
        start[linear.free], residuals = _line(np.zeros(p), floor, y, columns, weights)
        if SCALE not in problem.fixed:
            start[k] *= max(_spread(residuals, p), floor) / spread
        if _spread(residuals - present, 0) > DIFFERENT * spread:
            starts.append(start)
    return starts


def robust_start(linear: Linear) -> Floats:
    """θ from a fit that gives far responses and far rows little weight, or from least squares."""
    problem, y, columns = linear.problem, linear.y, linear.columns
    p, theta = len(columns), problem.theta
    nearness = _nearness(columns)
    check_rank(columns, nearness**2, [problem.names[j] for j in linear.free])
    scale_columns = problem.design.scale_columns
    if len(scale_columns):
        names = [SCALE, *problem.names[problem.p : problem.scale_index]]
        check_rank(np.vstack([np.ones(len(y)), scale_columns]), np.ones(len(y)), names)
    floor = _floor(problem)
    if problem.family.code == NORMAL:  # ties do it no harm, unless every row is fitted exactly
        theta = least_squares(linear, theta)
        if SCALE not in problem.fixed and theta[-1] <= 4 * (floor + ROUNDING * y.std()):
            raise tie_error(linear, np.ones(len(y), bool))
        return theta
    nearness *= linear.weights
    few = [np.ascontiguousarray(thinned(values)) for values in (y, columns, nearness)]
    coefficients = np.zeros(p)
    for rows in [few, [y, columns, nearness]][len(few[0]) == len(y) :]:
        coefficients, residuals = _line(coefficients, floor, *rows)
    theta[linear.free] = coefficients
    spread = _spread(residuals, p)
    if SCALE not in problem.fixed:
        if spread <= 4 * floor:
            raise tie_error(linear, np.abs(residuals) <= 40 * floor)
        _check_atoms(linear)
    # The ratio of two quantiles is 2.44 for a normal law and e⁰·⁹⁵ times that for Cauchy's.
    spread = max(spread, floor)
    heaviness = math.log(max(_spread(residuals, p, 0.9) / spread / 2.44, 1.1)) / 0.95
    guesses = {
        SCALE: spread,
        ALPHA: max(2 / (1 + heaviness), 0.8),
        BETA: 0.0,
        DF: 1 / min(heaviness, 1.2),
    }
    for j in problem.free[problem.free >= problem.scale_index]:
        theta[j] = guesses[problem.names[j]]
    return theta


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


def shown_response(problem: Problem, row: int) -> str:
    """A row's response in the user's units, without the rounding that standardising leaves."""
    value = problem.design.y[row] * problem.y_unit + problem.y_centre
    return f"{value if abs(value) > ROUNDING * problem.y_unit else 0:.10g}"


def tie_error(linear: Linear, tied: Bools) -> ValueError:
    """The message for rows that one line passes through exactly."""
    problem, design = linear.problem, linear.problem.design
    count, first = round(design.counts[tied].sum()), int(np.argmax(tied))
    what = "lie exactly on one fitted line"
    if np.ptp(design.y[tied]) == 0:
        what = f"are tied at {shown_response(problem, first)}"
    return ValueError(
        f"{count:,} of the {counted(round(design.size), 'value')} of {design.response!r} {what} "
        f"(the first is {row_name(design.index, first)}); with such ties, or an exact fit, the "
        "likelihood is unbounded as the scale goes to 0"
    )


def atom(linear: Linear) -> tuple[float, float, float]:
    """The commonest value, its count and the total count, in a sample of the rows.

    Its count is 0 if rounding explains it: other values are nearly as common.
    """
    y, weights = thinned(linear.y), linear.problem.design.weights
    values, places = np.unique(y, return_inverse=True)
    counts = np.bincount(places, None if weights is None else thinned(weights))
    *_, second, most = 0, *np.sort(counts)
    value = values[np.argmax(counts)]
    reachable = value == 0 or linear.problem.design.has_intercept
    return value, most if reachable and most > ATOM * second else 0, counts.sum()


def _check_atoms(linear: Linear) -> None:
    """Refuse an atom that makes the likelihood unbounded.

    With k of n rows tied the likelihood is unbounded once k − p > α·(n − k), even if a search
    from elsewhere would stop at a local maximum.
    """
    value, count, size = atom(linear)
    alpha = linear.problem.fixed.get(ALPHA, linear.problem.fixed.get(DF, MIN_ALPHA))
    if count - len(linear.columns) > alpha * (size - count):
        raise tie_error(linear, linear.y == value)


def check_exact_rows(linear: Linear, theta: Floats) -> None:
    """At a θ whose scale has collapsed, refuse if more rows lie on one line than chance allows."""
    tied = np.abs(linear.residuals(theta)) < theta[linear.problem.scale_index] / 10
    columns, y = linear.columns[:, tied].T, linear.y[tied]
    if len(y) > len(linear.columns):
        exact = np.abs(y - columns @ np.linalg.lstsq(columns, y)[0]) < 1e-9
        if exact.all():
            raise tie_error(linear, tied)
