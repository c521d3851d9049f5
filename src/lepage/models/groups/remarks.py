"""The notes that only a grouped regression has."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from lepage.data.columns import listing
from lepage.data.design import INTERCEPT
from lepage.models.groups.terms import bare
from lepage.models.questions.clusters import clustered_errors

ALL = 1 << 62  # draws
FEW_GROUPS = 5
ODD = 0.001  # chance that any of a term's normal effects lies as far out as one that is named
CLEAR = 3.3  # standard errors that a statistic passes by chance once in a thousand
LEAST_WITHIN = 0.1  # share of the information that draws can tell from none
MANY_GROUPS = 20  # from which a clustered error is steady enough to judge another by
TOO_SMALL = 1.25  # an error that is short by this factor makes a 95% interval one of 88%
JUDGED, DRAWS = 8, 16  # the first coefficients, and draws for each; they take a tenth of a fit
MAD = 0.6745  # of a standard normal law


def on_terms(fit: Any) -> Iterator[str]:
    """Whether a term has too few groups for its sd, or groups that its normal law cannot hold."""
    for term in fit.problem.predictor.terms:
        if term.count < FEW_GROUPS:
            yield (
                f"{term.name!r} has only {term.count} groups, which say little of their spread: "
                "that rests much on its prior. A fixed factor may serve better."
            )
        if term.df or term.count < FEW_GROUPS:
            continue
        table = fit.effects(term.name)
        effects, errors = table[term.names], table[[f"{name}_stderr" for name in term.names]]
        distances = (effects - effects.median()).abs()
        sds = np.hypot(distances.median().to_numpy() / MAD, errors.median().to_numpy())
        # The median of a few distances is itself uncertain.
        limit = -ndtri(ODD / 2 / effects.size) * (1 + 10 / term.count)
        if len(odd := table.index[(distances > limit * sds).any(axis=1)]):
            yield (
                f"Some levels of {term.name!r} lie far from the rest: {listing(odd)}. With normal "
                "effects they widen the sd and pull on the coefficients; consider "
                "`effects='student-t'`."
            )


def _slopes(fit: Any) -> Any:
    """The places in θ of the free coefficients, but for the intercept."""
    first = int(fit.design.has_intercept)
    return np.intersect1d(fit.problem.free, range(first, len(fit.design.names)))


def confounded(fit: Any) -> Iterator[str]:
    """Whether the groups' levels follow their means of a regressor: Mundlak's (1978) test.

    It is a score test, whose information is that with the effects known, less the score's variance
    over the draws (Louis, 1982).
    """
    linear, places = fit.problem.predictor, _slopes(fit)
    for term in linear.terms:
        if term.df or term.names != [INTERCEPT] or term.count < MANY_GROUPS or not len(places):
            continue
        thetas, slots = fit.estimate.thetas, term.rows(fit.design.groups)[0]
        means = np.array([np.bincount(slots, linear.inputs.columns[j]) for j in places])
        means = means / np.bincount(slots)
        means -= means.mean(axis=1, keepdims=True)
        precisions = term.root(thetas)[..., 0] ** -2.0
        scores = term.effects(thetas)[..., 0, :-1] @ means.T * precisions
        whole = np.sum(means**2, axis=1) * precisions.mean()
        information = whole - scores.var(axis=(0, 1))
        clear = scores.mean(axis=(0, 1)) ** 2 > CLEAR**2 * np.maximum(
            information, LEAST_WITHIN * whole
        )
        if names := [fit.problem.names[j] for j in places[clear & (whole > 1e-9)]]:
            yield (
                f"The levels of {term.name!r} go with their means of {listing(names)}, so the "
                "slope between groups differs from that within them, and the fit gives a blend. "
                f"For the slope within groups, write C({term.name}) in place of (1 | {term.name})."
            )


def dependent(fit: Any) -> Iterator[str]:
    """Whether errors clustered by a panel's units are clearly larger than the fit's own."""
    design, places = fit.design, _slopes(fit)[:JUDGED]
    if design.groups:  # only the coarsest can hold the others
        group = min(design.groups, key=lambda group: len(group.levels))
    else:
        group = max(design.factors, key=lambda group: len(group.levels))
    kinds, codes = np.unique(group.codes, return_inverse=True)
    nested = all(t.owners(design.groups, codes) is not None for t in fit.problem.predictor.terms)
    if not (nested and len(places) and len(kinds) >= MANY_GROUPS):
        return
    errors = clustered_errors(fit.estimate, places, codes, fit._cluster_logs(codes), DRAWS)
    ratios = errors / fit.stderr[[fit.problem.names[j] for j in places]]
    if ratios.max() > max(TOO_SMALL, 1 + CLEAR / np.sqrt(2 * len(kinds))):
        name = bare(group.name)
        yield (
            f"The rows of one {name!r} are more alike than the model allows, as when they follow "
            f"one another in time. Errors clustered by it are up to {ratios.max():.1f} times as "
            f"large ({ratios.idxmax()}); report those (`clustered({name!r})`), or give each its "
            "own slopes."
        )
