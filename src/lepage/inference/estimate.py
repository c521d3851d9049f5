"""Maximum likelihood and the posterior of a problem, and how far each can be trusted."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lepage.data.columns import counted
from lepage.inference.density import Density
from lepage.inference.diagnostics import diagnose
from lepage.inference.modes import ROUGH, Search
from lepage.inference.optimise import Maximum
from lepage.inference.priors import Prior
from lepage.inference.problem import Problem, TieError
from lepage.inference.sample import check_draws_fit, sample
from lepage.numerics.types import Floats, Seed

DRAWS, CHAINS = 1000, 4
STEP = 1e-3  # of the delta method's differences, in standard errors
WANTS_LESS = 3.0  # standard errors by which the data must prefer a shape out of range
NARROWER = 4.0  # times by which the likelihood may shrink the scale of a penalised estimate
RIVAL = 3.0  # another maximum within this of the best is worth a note
# The normal approximation of a likelihood is trusted from these rows, in all and a coefficient,
# if every bounded parameter lies so many standard errors inside its range, and no logarithm is
# vaguer than this. Elsewhere the errors are the posterior's, if that takes only seconds.
LARGE_SAMPLE, ROWS_EACH, INSIDE, VAGUE = 200, 30, 3.0, 0.3
AFFORDABLE = 6e-5  # seconds for one value of the likelihood
STOPPED_SHORT = "NOT CONVERGED: the search stopped short of a maximum of the likelihood."


class SmallAlphaError(ValueError):
    """The data want a heavier tail than the likelihood covers."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """θ, with draws ``thetas`` (chain, draw, parameter) or with the ``maximum`` that it is.

    That is a maximum of the likelihood, or of the posterior under ``priors``.
    """

    problem: Problem
    method: str
    theta: Floats
    thetas: Floats | None = None
    maximum: Maximum | None = None
    priors: list[Prior] | None = None
    pinned: tuple[str, ...] = ()  # the parameters that lie on a boundary
    penalised: bool = False
    notes: tuple[str, ...] = ()

    @cached_property
    def params(self) -> pd.Series:
        return self.problem.labelled(self.problem.values(self.theta))

    @cached_property
    def draws(self) -> dict[str, Floats]:
        """The user's parameters (chain, draw) by name; none at a maximum."""
        if self.thetas is None:
            return {}
        values = np.ascontiguousarray(np.moveaxis(self.problem.values(self.thetas), 2, 0))
        values.flags.writeable = False
        places = self.problem.labelled(np.arange(len(values)))
        return {name: values[j] for name, j in places.items()}

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        return diagnose(self.draws)

    @cached_property
    def backing(self) -> "Estimate | None":
        """The posterior that gives a maximum its errors, where a normal approximation would not."""
        problem, top = self.problem, self.maximum
        if top is None or (density := Density(problem)).cost > AFFORDABLE:
            return None
        errors = INSIDE * np.hypot.reduce(top.root, axis=1)
        vague = [one.logarithmic for one in density.each] & (errors > INSIDE * VAGUE)
        inside = (top.point - errors > density.low) & (top.point + errors < density.high)
        large = problem.size >= max(LARGE_SAMPLE, ROWS_EACH * len(problem.free[:-3]))
        if large and inside.all() and not (vague.any() or self.penalised or self.notes):
            return None
        return posterior(problem, DRAWS, CHAINS, 0, checked=False)

    def sample(self, count: int) -> Floats:
        """At most ``count`` draws of θ, from the posterior or else the normal approximation."""
        if (thetas := (self.backing or self).thetas) is not None:
            flat = thetas.reshape(-1, thetas.shape[2])
            return flat[:: -(-len(flat) // count)]
        assert self.maximum is not None
        density, top = Density(self.problem, self.priors), self.maximum
        points = top.point + normal_moves(count, len(top.point)) @ top.root.T
        return density.theta(np.clip(points, density.low, density.high))

    def errors(self, quantity: Callable[[Floats], Floats]) -> Floats:
        """Rows whose outer products add up to the covariance of ``quantity(thetas)``.

        At a maximum this is the delta method, or else the backing posterior's distance from the
        estimate. A normal likelihood has no shapes, and its curvature is exact.
        """
        backing = self.backing if self.problem.family.shapes else None
        if (thetas := (backing or self).thetas) is not None:
            values = quantity(thetas.reshape(-1, thetas.shape[2]))
            moves = values - (quantity(self.theta[None]) if backing else values[0])  # 0 if fixed
            return (moves if backing else moves - moves.mean(axis=0)) / math.sqrt(len(moves))
        assert self.maximum is not None
        density, top = Density(self.problem, self.priors), self.maximum
        return delta_method(lambda moves: quantity(density.theta(top.point + moves)), top.root)

    @cached_property
    def stderr(self) -> pd.Series:
        errors = self.errors(lambda thetas: self.problem.values(thetas, shifted=False))
        stderr = self.problem.labelled(root_sum_of_squares(errors))
        stderr[list(self.pinned)] = math.nan
        return stderr


def normal_moves(count: int, size: int) -> Floats:
    """Standard normal rows, always the same, with mean 0 and if possible unit covariance."""
    half = np.random.default_rng(0).standard_normal((count // 2, size))
    if len(half) > size:
        half = np.linalg.qr(half)[0] * math.sqrt(len(half))
    return np.vstack([half, -half])


def delta_method(quantity: Callable[[Floats], Floats], root: Floats) -> Floats:
    """``Estimate.errors`` for a quantity of rows of moves, whose covariance is root @ root.T."""
    return (quantity(STEP * root.T) - quantity(-STEP * root.T)) / (2 * STEP)


def root_sum_of_squares(errors: Floats) -> Floats:
    """Down the columns, with no square that could overflow or underflow."""
    size = np.abs(errors).max(axis=0, initial=1e-300)
    return size * np.sqrt(np.sum((errors / size) ** 2, axis=0))


def estimate(
    problem: Problem, method: str, draws: int = DRAWS, chains: int = CHAINS, rng: Seed = None
) -> Estimate:
    """By ``"ml"`` or ``"bayes"``. Ties that spoil the fit show that a fine rounding matters."""
    try:
        if method == "ml":
            return maximum_likelihood(problem)
        return posterior(problem, draws, chains, rng)
    except (TieError, SmallAlphaError):
        if problem.lattice is None:
            raise
    return estimate(problem.on_lattice(), method, draws, chains, rng)


def maximum_likelihood(problem: Problem) -> Estimate:
    """The best interior maximum, or a penalised one where spikes of the likelihood rise higher."""
    search = Search(problem, problem.starts, posterior=False)
    modes = search.modes()[0]
    if not modes or search.spiked or not modes[0].converged:
        other = _penalised(search, Search(problem, problem.starts, posterior=True))
        if not modes or not modes[0].converged or _loglik(other) > modes[0].value + 1e-6:
            return other
    top, *others = modes
    theta, root, place = search.theta(top), top.root.copy(), search.place
    shapes = {shape.name: shape for shape in problem.family.shapes}
    values = dict(zip(problem.names, theta, strict=True))
    idle = {name: value for name, value in problem.family.idle(values).items() if name in place}
    for name, value in idle.items():
        theta[problem.names.index(name)], root[place[name]], root[:, place[name]] = value, 0, 0
    pinned = [
        name for name in shapes if name in place and (top.pinned[place[name]] or name in idle)
    ]
    _check_range(search, theta)
    notes = problem.family.boundary_notes({name: values[name] for name in pinned})
    if rivals := [other for other in others if other.value > top.value - RIVAL]:
        notes.append(
            f"The likelihood has another maximum only {top.value - rivals[0].value:.2g} lower."
        )
    return Estimate(
        problem,
        "maximum likelihood",
        theta,
        maximum=replace(top, point=search.density.point(theta), root=root),
        pinned=tuple(pinned),
        notes=tuple(notes),
    )


def _loglik(found: Estimate) -> float:
    """In standard units, as a search's values are."""
    density = Density(found.problem)
    return density.gradient(density.point(found.theta))[0]


def _penalised(likelihood: Search, penalised: Search) -> Estimate:
    """The tails at the mode of the noise's marginal posterior, and the best fit given those."""
    problem, top, priors = likelihood.problem, penalised.modes()[0][0], penalised.priors
    theta = penalised.theta(top)
    _check_range(penalised, theta)
    count, held = penalised.starts.count, [s.name for s in problem.family.shapes if s.tail]
    if count < problem.tail_power(theta) * (problem.n - count):  # the likelihood is then bounded
        best = likelihood.explore(likelihood.climb(theta, held), held)[0][0]
        if (
            best.converged
            and problem.width(likelihood.theta(best)) > problem.width(theta) / NARROWER
        ):
            theta = likelihood.theta(best)
    note = (
        f"The likelihood has no reliable maximum, as {counted(count, 'coefficient')} can fit some "
        f"of the {counted(problem.n, 'row')} exactly or drift without end. So the estimate is "
        "penalised, by the default priors and for those coefficients."
    )
    notes = (note,) if top.converged else (STOPPED_SHORT, note)
    method = "penalised maximum likelihood"
    return Estimate(problem, method, theta, None, top, priors, penalised=True, notes=notes)


def posterior_modes(
    problem: Problem, checked: bool = True
) -> tuple[Density, list[Maximum], Floats]:
    """The posterior, its modes, and the directions of its long tails."""
    search = Search(problem, problem.starts, posterior=True)
    modes, jumps = search.modes()
    if checked:
        _check_range(search, search.theta(modes[0]))
    return Density(problem, search.priors), modes, jumps


def posterior(
    problem: Problem, draws: int, chains: int, rng: Seed, checked: bool = True
) -> Estimate:
    """Draws from the exact posterior."""
    check_draws_fit(chains, draws, len(problem.names))
    density, modes, jumps = posterior_modes(problem, checked)
    count, free = problem.starts.count, [problem.parameters.each[j] for j in problem.free]
    plain = all(one.prior[:2] == Prior()[:2] for one in free[:count]) and not problem.parameters.own
    curved = []
    if problem.predictor.curved:  # the scale and the shapes lead; slopes are nearly normal
        curved = [*range(len(free) - 1, count - 1, -1), *range(min(count, 1))]
    elif len(modes) == 1 and density.data.widened and plain:
        density, modes[0], width = density.straightened(modes[0], count)
        jumps = jumps / width

    def finish(states: Floats, sampler: str) -> Estimate:
        return from_draws(density, density.theta(states), f"posterior, by {sampler}")

    rough = problem.tail_power(density.theta(modes[0].point)) < ROUGH
    given = draws, chains, np.random.default_rng(rng), finish, count, rough, curved
    return sample(density, modes, jumps, *given)


def from_draws(density: Density, thetas: Floats, method: str) -> Estimate:
    """The estimate for draws of θ, an array (chain, draw, parameter).

    The mean is taken in standard units, and of the noise's width: the mean of a scale that swings
    with other parameters would not go with their means. So it is with an unsteady location.
    """
    problem, framed = density.problem, density.framed(thetas)
    theta = density.unframed(framed[0, 0] + np.mean(framed - framed[0, 0], axis=(0, 1)))
    if problem.family.steady_location and density.data.peaked:
        theta[0] = thetas[..., 0].mean()
    return Estimate(problem, method, theta, thetas)


def _check_range(search: Search, theta: Floats) -> None:
    """Refuse exact data whose likelihood still rises steeply at a shape's least value."""
    problem = search.problem
    for shape, value in zip(problem.family.shapes, problem.shapes(theta), strict=True):
        near = shape.cut_short and shape.name in search.place and value < shape.low + 0.05
        if near and problem.exact and not search.few_rows:
            density, k = Density(problem), search.place[shape.name]
            point = density.point(theta)
            point[k] = shape.low
            # A score test. One row's information about a tail's power is about 1/power².
            if density.gradient(point)[1][k] * shape.low < -WANTS_LESS * math.sqrt(problem.size):
                raise SmallAlphaError(
                    f"these data want a smaller {shape.name.removeprefix('noise_')} than "
                    f"{shape.low}, the least that can be fitted; a logarithm of {problem.name!r} "
                    "may suit them better"
                )
