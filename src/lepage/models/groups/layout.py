"""A posed problem as the compiled sampler takes it, and a chain's first state."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lepage.inference.density import Density
from lepage.inference.problem import FINEST, Problem, TieError
from lepage.models.groups.confounding import find_links
from lepage.models.groups.start import Coded, polish
from lepage.models.groups.sweep import Layout, State
from lepage.models.regression.checks import ROUNDING
from lepage.models.regression.linear import Linear
from lepage.models.regression.predictor import LinearPredictor
from lepage.models.regression.starts import spread_of
from lepage.numerics.types import Ints

JUMP_ROWS, JUMP_EVERY = 2, 8  # groups jump once in (rows / this) iterations, or at least in that
RUN = 16  # rows, one at a time, that take as long as starting on a run of them
HEAVINESS = 0.4  # of the noise at the start


class _Unmerged(LinearPredictor):
    """Rows that agree in its columns may still lie in different groups."""

    def distinguishing(self) -> None:
        return None


def _interleaved(problem: Problem, coded: list[Coded]) -> tuple[Problem, list[Coded]]:
    """With the rows dealt from the finest groups in turn, which makes long ``_runs``."""
    finest, turns = max(coded, key=lambda term: term.count), np.empty(problem.n, int)
    firsts = np.repeat(finest.sizes.cumsum() - finest.sizes, finest.sizes)
    turns[finest.order] = np.arange(problem.n) - firsts
    rows: Ints = np.lexsort((finest.codes, turns))
    return problem.take(rows), [term.take(rows) for term in coded]


def _runs(codes: Ints) -> Ints:
    """See ``Batch``. Such rows are read as vectors, for as long as that pays."""
    ends = np.flatnonzero(np.diff(codes, append=-2) != 1) + 1
    return ends[: np.argmax(np.r_[0, ends - RUN * (1 + np.arange(len(ends)))])]


def padded(arrays: Sequence[Any], kind: type = float, dimensions: int = 1) -> Any:
    """The arrays along a new first axis, each filled with zeros to the largest shape."""
    shape = np.max([np.shape(array) for array in arrays] or [[0] * dimensions], axis=0)
    out = np.zeros((len(arrays), *shape), kind)
    for own, array in zip(out, arrays, strict=True):
        own[tuple(map(slice, np.shape(array)))] = array
    return out


def first_state(problem: Problem, coded: list[Coded]) -> tuple[Density, list[Coded], State]:
    """The posterior given the effects, the terms in its order of rows, and where chains begin."""
    rough, starts = polish(problem, coded), problem.starts
    spread = max(rough.spread, 0.3 * problem.least_scale / FINEST if problem.least_scale < 1 else 0)
    if not problem.exact and math.isinf(np.median(problem.observed.widths)):
        spread = max(spread, starts.spread)  # most differences were those of censored rows
    if spread < 100 * ROUNDING * (1 + abs(problem.y_centre) / problem.y_unit):
        if not rough.residuals.std() > 1e-9 or problem.family.heavy:
            raise TieError(
                f"{problem.name!r} is mostly tied within the groups, or fitted exactly, so the "
                "likelihood is unbounded as the scale goes to 0; keep one row of each group, or "
                "give its rounding as `resolution=`"
            )
        spread = rough.residuals.std()
    theta = starts.first.copy()
    theta[Linear.of(problem).free] = rough.line
    theta = problem.with_noise(theta, 1.0, shapes := problem.family.guess(HEAVINESS))
    shift, scale = problem.family.admit(
        problem.shapes(theta),
        2 * spread / problem.width(theta)
        if problem.family.heavy
        else rough.residuals.std() + spread,
        rough.residuals,
        problem.predictor.has_intercept and 0 in problem.free,
    )
    theta[0] += shift
    theta = problem.with_noise(theta, scale, shapes)
    for term, effects in zip(coded, rough.effects, strict=True):
        for place, effect in zip(np.diag(term.places), effects, strict=True):
            if place in problem.free:
                theta[place] = max(1.5 * spread_of(effect, 0), spread)
    priors, (problem, coded) = problem.priors(spread), _interleaved(problem, coded)
    density = Density(replace(problem, predictor=_Unmerged(**vars(problem.predictor))), priors)
    point, effects = density.point(theta), padded(rough.effects)
    state = point, density.theta(point), effects, np.ones(effects.shape[::2])
    return density, coded, State(*state, np.full(len(coded) + 1, 0.7))


def lay_out(density: Density, coded: list[Coded]) -> Layout:
    """The arrays that all chains share."""
    problem, columns = density.problem, density.data.predictor.inputs.columns
    alone = np.setdiff1d(np.arange(len(columns)), problem.parameters.joint.places)
    unbounded = [prior[:2] == (-math.inf, math.inf) for prior in density.priors]
    parents = {k: columns[j] for k, j in enumerate(density.free) if j in alone and unbounded[k]}
    links = list(find_links(coded, parents))
    logs = {j: k for k, j in enumerate(density.free) if density.priors[k][:2] == (0, math.inf)}
    offsets, sizes = problem.predictor.inputs.offsets, []
    for term in coded:
        rows = np.quantile(term.sizes, 0.1) / len(term.columns)
        sizes.append([len(term.columns), term.count, np.clip(rows // JUMP_ROWS, 1, JUMP_EVERY)])
    return Layout(
        np.array(sizes, np.int64),
        np.array([(term.df, term.sd) for term in coded], float),
        np.array([term.codes for term in coded], np.uint32),
        padded([_runs(term.codes) for term in coded], np.int64),
        padded([term.columns for term in coded]),
        padded([term.places for term in coded], np.int64),
        padded([[logs.get(j, -1) for j in np.diag(term.places)] for term in coded], np.int64),
        np.array([term.order for term in coded], np.int64),
        padded([np.r_[0, term.sizes.cumsum()] for term in coded], np.int64),
        offsets[0] if len(offsets) else np.zeros(problem.n),
        padded([link[:3] for link in links], np.int64),
        padded([link.shares for link in links], float, 2),
        padded([link.owners for link in links], np.int64),
    )
