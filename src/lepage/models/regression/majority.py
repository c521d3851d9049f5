"""Whether a minority of the rows turns the line, and which rows those are.

A trimmed line proposes the split. It stands if two models, one for the majority and a normal law
for the minority, explain the responses far better than the one fit, after paying for the choice
of rows; and if the majority's own slopes are clearly different.
"""

import math
from typing import Any

import numpy as np

from lepage.inference.estimate import Estimate
from lepage.inference.modes import Search
from lepage.inference.problem import Problem
from lepage.models.regression.linear import Linear, combine
from lepage.models.regression.starts import spread_of
from lepage.models.regression.trimmed import trimmed_lines
from lepage.numerics.types import Bools, Floats

EFFORT = 3  # of the search for lines, beside that for modes
SAMPLE = 5000  # rows that decide
APART = 3.0  # standard deviations from the majority's line, within which no row is an outlier
PULLED = 0.85  # an outlier turns the fit if that leaves it at most this share of its residual
EVIDENCE = 3.0  # log of the Bayes factor that the split needs
DIFFERENT = 3.0  # standard errors by which the majority's line must move, and
MOVED = 0.15  # standard deviations by which it must move a typical row


def find_minority(found: Estimate) -> Bools | None:
    """The rows that turn this estimate's line, if there are such."""
    problem = found.problem
    if not problem.family.heavy or problem.predictor.serial:
        return None
    rows = np.random.default_rng(0).permutation(problem.n)[:SAMPLE]
    some = problem.take(np.sort(rows)) if problem.n > SAMPLE else problem
    linear, best, chosen = Linear.of(some).untied(), EVIDENCE, None
    present, ours = found.theta[linear.free], None
    tried: list[Bools] = []
    for line, sd, share in trimmed_lines(linear, present, EFFORT):
        minority = _turning(linear, line, sd, present)
        moved = spread_of(combine(line - present, linear.columns), 0)
        twin = any(np.mean(minority != other) < 0.01 for other in tried)
        part = np.average(minority, weights=np.broadcast_to(linear.weights, minority.shape))
        if share < 0.5 or not 0 < part < 0.5 or moved < MOVED * sd or twin:
            continue
        tried.append(minority)
        ours = _best_fit(some, found.theta) if ours is None else ours
        if (evidence := _evidence(linear, minority, ours, found.theta)) > best:
            best, chosen = evidence, (line, sd)
    if chosen is None:
        return None
    linear, minority = Linear.of(problem).untied(), np.zeros(problem.n, bool)
    minority[linear.rows] = _turning(linear, *chosen, present)
    return minority


def _turning(linear: Linear, line: Floats, sd: float, present: Floats) -> Bools:
    """The outliers of a line, less stragglers, and less a few that the present line ignores too."""
    own, theirs = (np.abs(linear.y - combine(each, linear.columns)) for each in (line, present))
    rows = own > APART * sd
    if 2 * np.sum(pulled := rows & (theirs < PULLED * own)) > rows.sum():
        rows = pulled
    return rows & (own > np.median(own[rows]) / 3) if rows.any() else rows


def _best_fit(problem: Problem, start: Floats) -> Floats:
    """The penalised mode near this start."""
    search = Search(problem, problem.starts, posterior=True)
    return search.theta(search.climb(start))


def _evidence(linear: Linear, minority: Bools, ours: Floats, present: Floats) -> float:
    """The log Bayes factor of the split, roughly; −∞ unless the majority's line is another."""
    problem, out = linear.problem, np.zeros(linear.problem.n, bool)
    out[linear.rows] = minority
    rest, counts = problem.take(~out), problem.observed.counts
    try:
        search = Search(rest, rest.starts, posterior=True)
        top = search.modes()[0][0]
    except ValueError:  # the minority alone decides a coefficient, or the rest are tied
        return -math.inf
    theta, p = search.theta(top), len(linear.columns)
    change = (present - theta)[linear.free]
    slopes = slice(int(p > 1 and problem.predictor.has_intercept and 0 in linear.free), p)
    root = top.root[slopes]
    distance = change[slopes] @ np.linalg.lstsq(root @ root.T, change[slopes])[0]
    if (
        distance < len(root) + DIFFERENT**2
        or np.max(np.abs(change[slopes]) / np.hypot.reduce(root, axis=1)) < 2
    ):
        return -math.inf
    gain = counts[~out] @ rest.pointwise(theta[None])[0] - counts @ problem.pointwise(ours[None])[0]
    gain -= p * math.log(max(problem.width(ours) / rest.width(theta), 1))  # a finer line to choose
    group, least = linear.take(minority), rest.width(theta) / 2
    centres: list[Any] = [
        0.0,
        *(combine(each[linear.free], group.columns) for each in (theta, present)),
    ]
    sd = max(min(np.std(group.y - centre) for centre in centres), least)
    widths = problem.observed.widths[out]
    units = np.log(np.where(widths > 0, np.minimum(widths, sd), 1 / problem.y_unit))
    gain += counts[out] @ (units - math.log(sd) - 0.5 * math.log(2 * math.pi * math.e))
    # The choice is one of rows, so weights must not multiply the evidence for it.
    gain /= max(np.sum(counts**2) / np.sum(counts), 1)
    return gain - math.log(2 * len(group.y)) - _cost(linear.columns, minority)


def _cost(columns: Floats, minority: Bools) -> float:
    """The nats that it takes to say which rows these are, which is less if the regressors tell."""

    def choose(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    (p, n), k = columns.shape, int(minority.sum())
    scores = np.linalg.lstsq(columns.T, minority - minority.mean())[0] @ columns
    hits = int(minority[np.argsort(-scores)[:k]].sum())
    told = choose(k, hits) + choose(n - k, k - hits) + (p - 1) / 2 * math.log(n)
    return min(choose(n, k), told if p > 1 else math.inf)
