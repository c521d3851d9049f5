"""Maximum likelihood and the posterior of a standardised regression."""

import math
from dataclasses import replace

import numpy as np

from lepage.inference.optimise import Maximum
from lepage.inference.sample import sample
from lepage.models.regression.density import Density
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.linear import Linear
from lepage.models.regression.modes import FEW_ROWS, Search
from lepage.models.regression.noise import ALPHA, BETA
from lepage.models.regression.problem import Problem
from lepage.models.regression.remarks import STOPPED_SHORT, boundaries
from lepage.models.regression.starts import robust_start
from lepage.numerics.types import Floats
from lepage.stable.tiles import MIN_ALPHA

WANTS_LESS = 3.0  # standard errors by which the data must prefer an α out of range
_STEP = 1e-3  # of the delta method's differences, in standard errors


class SmallAlphaError(ValueError):
    """The data want a smaller α than the likelihood covers."""


def maximum_likelihood(problem: Problem) -> RegressionFit:
    """The best interior maximum, with standard errors from the observed information."""
    linear = Linear.of(problem)
    search = Search(linear, density := Density(problem), robust_start(linear))
    top, *others = search.modes()[0]
    pinned = [name for name, k in search.place.items() if top.pinned[k]]
    theta, root = density.theta(top.point), top.root.copy()
    if BETA in search.place and theta[-2] == 2:
        theta[-1], root[-1], root[:, -1], pinned = 0.0, 0.0, 0.0, [*pinned, BETA]
    ends = zip(problem.names, theta, strict=True)
    notes = boundaries({n: end for n, end in ends if n in pinned and n in problem.family.shapes})
    if ALPHA in pinned and theta[-2] == MIN_ALPHA:
        _check_alpha(problem, theta)
    if not top.converged:
        notes.insert(0, STOPPED_SHORT)
    if rivals := [other for other in others if other.value > top.value - 3]:
        notes.append(
            f"The likelihood has another maximum only {top.value - rivals[0].value:.2g} lower. "
            "Standard errors describe the best one alone; method='bayes' covers them all."
        )
    up, down = (density.theta(top.point + step * root.T) for step in (_STEP, -_STEP))
    change = problem.parameters(up, shifted=False) - problem.parameters(down, shifted=False)
    stderr = np.hypot.reduce(change, axis=0, initial=0) / (2 * _STEP)
    stderr[list(map(problem.names.index, pinned))] = math.nan
    return RegressionFit(
        n=len(linear.y),
        params=problem.labelled(problem.parameters(theta)),
        stderr=problem.labelled(stderr),
        notes=tuple(notes),
        problem=problem,
        method="maximum likelihood",
        theta=theta,
        maximum=replace(top, root=root),
    )


def posterior_modes(linear: Linear) -> tuple[Density, list[Maximum], Floats]:
    """The posterior, its modes, and the directions of its long tails."""
    problem, start = linear.problem, robust_start(linear)
    density = Density(problem, problem.all_priors(start[problem.scale_index]))
    modes, jumps = Search(linear, density, start).modes()
    mode = density.theta(modes[0].point)
    if ALPHA in problem.names and ALPHA not in problem.fixed and mode[-2] < MIN_ALPHA + 0.05:
        _check_alpha(problem, mode)
    return density, modes, jumps


def posterior(problem: Problem, draws: int, chains: int, rng: np.random.Generator) -> RegressionFit:
    """Draws from the exact posterior."""
    density, modes, jumps = posterior_modes(Linear.of(problem))

    def finish(states: Floats, sampler: str) -> RegressionFit:
        return from_draws(problem, density.theta(states), f"posterior, by {sampler}")

    return sample(density, modes, jumps, draws, chains, rng, finish)


def from_draws(problem: Problem, thetas: Floats, method: str) -> RegressionFit:
    """The fit for draws of θ, an array (chain, draw, parameter)."""
    values = np.ascontiguousarray(np.moveaxis(problem.parameters(thetas), 2, 0))
    values.flags.writeable = False
    moves = (values - values[:, :1, :1]).reshape(len(values), -1)  # exactly 0 where fixed
    size = np.abs(moves).max(axis=1) + 1e-300  # so that squares neither overflow nor underflow
    # The mean is taken in standard units. That matters only to a scale that depends on regressors:
    # far from the data its mean is ruled by a few draws, and does not go with their slopes' means.
    theta = thetas[0, 0] + np.mean(thetas - thetas[0, 0], axis=(0, 1))
    return RegressionFit(
        n=len(problem.design.y),
        params=problem.labelled(problem.parameters(theta)),
        stderr=problem.labelled(size * np.std(moves / size[:, None], axis=1)),
        draws={name: values[j] for name, j in problem.labelled(np.arange(len(values))).items()},
        problem=problem,
        method=method,
        theta=theta,
        thetas=thetas.reshape(-1, thetas.shape[2]),
    )


def _check_alpha(problem: Problem, theta: Floats) -> None:
    """Refuse data whose likelihood still rises steeply at the least α: a score test."""
    density = Density(problem)
    point = density.point(theta)
    k = list(problem.free).index(len(theta) - 2)
    point[k] = MIN_ALPHA
    # One row's information about α, with the scale unknown, is about 1/α² there.
    score = density.gradient(point)[1][k] * MIN_ALPHA / math.sqrt(problem.design.size)
    if score < -WANTS_LESS and len(problem.design.y) >= FEW_ROWS * problem.p:
        raise SmallAlphaError(
            f"these data want a smaller alpha than {MIN_ALPHA}, the least that can be fitted; "
            f"a logarithm of {problem.design.response!r} may suit them better"
        )
