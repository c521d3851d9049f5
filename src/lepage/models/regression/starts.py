"""Where the searches of a linear predictor begin."""

import math

import numpy as np

from lepage.inference.optimise import inverse_root
from lepage.inference.problem import Problem, Starts
from lepage.models.regression import checks
from lepage.models.regression.linear import Linear, combine, least_squares, moments, thinned
from lepage.models.regression.pivots import pivots
from lepage.models.regression.trimmed import SAMPLE, trimmed_lines
from lepage.noise.family import SCALE
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats

MAX_STEPS = 100
FAR = 0.4  # nearness of a row whose regressors are some 8 times their usual size
DIFFERENT = 0.2  # share of the residuals' spread by which another line moves a typical row
NARROWER = 2.0  # times a mode's width over a trimmed line's deviation, from which the two differ


def spread_of(residuals: Floats, p: int, share: float = 0.5) -> float:
    """A quantile of the residuals' sizes, without the p that a fit can make zero."""
    sizes = np.abs(thinned(residuals))
    skipped = min(p * len(sizes) // len(residuals), len(sizes) - 1)
    place = skipped + int(share * (len(sizes) - skipped))
    return float(np.partition(sizes, place)[place])


def nearness_of(columns: Floats) -> Floats:
    """1 for an ordinary row, and inversely as its distance for a far one."""
    squares = np.einsum("jn,jn->n", columns, columns)
    return 1 / np.sqrt(np.maximum(squares / (9 * len(columns) + 1), 1))


def robust_line(
    coefficients: Floats, floor: float, y: Floats, columns: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The coefficients and residuals that minimise Σ weight·√(s² + r²), s being their spread."""
    y, columns, weights = map(np.ascontiguousarray, (y, columns, weights))
    residuals = y - combine(coefficients, columns)
    for _ in range(MAX_STEPS):
        checkpoint()
        spread = max(spread_of(residuals, len(columns)), floor)
        gram, pull = moments(columns, weights / np.sqrt(spread**2 + residuals**2), residuals)
        root = inverse_root(gram, 1e-13)
        step = root @ (pull @ root)
        change = combine(step, columns)
        coefficients, residuals = coefficients + step, residuals - change
        if np.abs(change * weights / np.maximum(weights, 1)).max() < 0.25 * spread:
            break
    return coefficients, residuals


class LinearStarts(Starts):
    """From a fit that gives far responses and far rows little weight, or from least squares."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.whole = problem, Linear.of(problem)
        self.linear, self.count = self.whole.untied(), len(self.whole.columns)
        self.floor = checks.ROUNDING * (1 + abs(problem.y_centre) / problem.y_unit)  # a residual's
        self.scale_is_free = SCALE not in problem.parameters.fixed
        self._check_columns()
        theta, k = self.blank(), problem.scale_index
        if len(self.linear.y) < self.count + 2 and problem.parameters.own:  # the priors decide
            theta[self.linear.free] = self.linear.prior[0]
            self.spread = max(spread_of(self.linear.residuals(theta), 0), self.floor)
            self.first = self.with_noise(theta, self.spread, 0.3)
        elif problem.family.heavy:
            self.first = self._robust(theta)
        else:  # ties do no harm, unless every row is fitted exactly
            self.first = least_squares(self.linear, theta)
            self.spread = self.first[k]
            if self.scale_is_free and self.spread <= 4 * self.floor * (1 + self.linear.y.std()):
                raise checks.tie_error(self.linear, np.ones(len(self.linear.y), bool))

    def blank(self) -> Floats:
        """θ before its coefficients and its noise are guessed. A subclass guesses its own here."""
        return self.problem.parameters.theta

    def _check_columns(self) -> None:
        """Those without priors of the user's must be independent."""
        problem, linear = self.problem, self.whole
        names, columns = [problem.names[j] for j in linear.free], linear.columns
        if not all(open_ := [name not in problem.parameters.own for name in names]):
            names, columns = np.compress(open_, names).tolist(), columns[open_]
        checks.check_rank(columns, nearness_of(columns) ** 2, names)
        columns, scale_columns = problem.predictor.inputs[:2]
        if len(scale_columns):
            ones, names = np.ones(problem.n), problem.names[len(columns) :][: len(scale_columns)]
            checks.check_rank(np.vstack([ones, scale_columns]), ones, [SCALE, *names])

    def _robust(self, theta: Floats) -> Floats:
        linear, p, problem = self.linear, self.count, self.problem
        rows = linear.y, linear.columns, nearness_of(linear.columns) * linear.weights
        line, residuals = robust_line(np.zeros(p), self.floor, *map(thinned, rows))
        if len(residuals) < len(linear.y):
            line, residuals = robust_line(line, self.floor, *rows)
        theta[linear.free], residuals = line, residuals / linear.widths(theta, 1.0)
        self.spread = max(spread_of(residuals, p), self.floor, problem.least_scale)
        if self.scale_is_free and self.spread <= 4 * self.floor:
            raise checks.tie_error(linear, np.abs(residuals) <= 40 * self.floor)
        if self.scale_is_free and problem.exact:
            least = [shape.low for shape in problem.family.shapes]
            checks.check_heap(linear, problem.tail_power(problem.with_noise(theta, 1.0, least)))
        # The ratio of two quantiles is 2.44 for a normal law and e⁰·⁹⁵ times that for Cauchy's.
        ratio = spread_of(residuals, p, 0.9) / self.spread / 2.44
        return self.with_noise(theta, self.spread, math.log(max(ratio, 1.1)) / 0.95)

    def with_noise(self, theta: Floats, width: float, heaviness: float) -> Floats:
        """θ with noise about so wide and so heavy, under which no row is impossible."""
        problem, linear, k = self.problem, self.whole, self.problem.scale_index
        theta = problem.with_noise(theta, 1.0, shapes := problem.family.guess(heaviness))
        if not problem.parameters.fixed.keys() & problem.names[k + 1 :]:
            return problem.with_noise(theta, width, shapes)
        theta = problem.with_noise(theta, width / problem.width(theta), shapes)
        movable = problem.predictor.has_intercept and 0 in linear.free
        shift, scale = problem.family.admit(
            theta[k + 1 :], theta[k], linear.residuals(theta), movable
        )
        theta[0] += shift
        return problem.with_noise(theta, scale, shapes)

    def root(self, theta: Floats, width: float) -> Floats:
        return self.whole.root(theta, width)

    def smooth(self) -> Floats:
        theta = least_squares(self.linear, self.first)
        return self.with_noise(theta, theta[self.problem.scale_index], 0.0)

    def rivals(self, theta: Floats) -> list[Floats]:
        """The lines that most rows follow, and those that ignore and that follow the far rows.

        Any of them may be the best mode, and no climb leads from one to another.
        """
        linear, p, width = self.linear, self.count, self.problem.width(theta)
        y, columns, present = thinned(linear.y), thinned(linear.columns), theta[linear.free]
        lines = []  # each with its noise's width and heaviness, and the least change that counts
        for line, sd, share in trimmed_lines(linear, self.first[linear.free]):
            error = sd * (0.3 + 1.5 * math.sqrt(p / min(len(y), SAMPLE)))
            if sd > 4 * self.floor:
                least = error if width < NARROWER * sd else -1.0
                lines.append((line, 0.7 * sd, 4 * (1 - share), least))
        if (nearness := nearness_of(columns)).min() < FAR:
            counts = thinned(linear.weights) if np.ndim(linear.weights) else 1.0
            for weights in (nearness**3, np.ones(len(y))):
                line, residuals = robust_line(np.zeros(p), self.floor, y, columns, weights * counts)
                spread = max(spread_of(residuals, p), self.floor)
                lines.append((line, spread, 0.5, DIFFERENT * spread))
        starts: list[Floats] = []
        for line, spread, heaviness, least in lines:
            tried = [spread_of(combine(line - s[linear.free], columns), 0) for s in starts]
            moved = spread_of(combine(line - present, columns), 0)
            if moved > least and min(tried, default=math.inf) > DIFFERENT * spread:
                start = theta.copy()
                start[linear.free] = line
                starts.append(self.with_noise(start, spread, heaviness))
        return starts

    def pivots(self, theta: Floats) -> tuple[Floats, Floats]:
        return pivots(self.linear, theta)

    def check_ties(self, theta: Floats) -> None:
        checks.check_exact_rows(self.linear, theta)
