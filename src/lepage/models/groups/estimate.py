"""The estimate of a grouped model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lepage.inference.estimate import Estimate, root_sum_of_squares
from lepage.models.groups.mixing import slow_effects
from lepage.models.groups.problem import GroupedProblem
from lepage.models.groups.terms import GroupTerm
from lepage.numerics.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class GroupedEstimate(Estimate):
    """``thetas`` may be only some of the draws. ``shared`` are all, without effects and levels.

    A maximum has no draws, and takes its errors from the ``posterior``.
    """

    problem: GroupedProblem
    shared: Floats | None = None
    posterior: "GroupedEstimate | None" = None

    @property
    def backing(self) -> "GroupedEstimate | None":  # type: ignore[override]
        return self.posterior

    @cached_property
    def draws(self) -> dict[str, Floats]:
        if self.thetas is None or self.shared is None:
            return {}
        problem, shown = self.problem, self.problem.shown
        if problem.predictor.factors and self.thetas.shape[:2] == self.shared.shape[:2]:
            values = problem.values(self.thetas)[..., shown]
        else:
            values, shown = self._shared_values(self.shared)
        values = np.ascontiguousarray(np.moveaxis(values, 2, 0))
        values.flags.writeable = False
        return {problem.names[j]: own for j, own in zip(shown, values, strict=True)}

    @cached_property
    def slow(self) -> pd.DataFrame:
        """See ``slow_effects``: those that are not among the ``draws``."""
        assert self.thetas is not None
        thinned = len(self.draws) < len(self.problem.shown)
        return slow_effects(self.problem.predictor, self.problem.names, self.thetas, thinned)

    def _shared_values(self, shared: Floats) -> tuple[Floats, Ints]:
        """The user's values of those parameters, and their places in θ."""
        problem, noise = self.problem, len(self.problem.family.shapes) + 1
        k, size = shared.shape[2] - noise, len(problem.names)
        places = np.r_[:k, size - noise : size]
        each = tuple(problem.parameters.each[j] for j in places)
        small = replace(
            problem,
            predictor=replace(problem.predictor, scale_index=k),
            parameters=replace(problem.parameters, each=each),
        )
        shown = problem.shown[np.isin(problem.shown, places)]
        return small.values(shared)[..., np.searchsorted(places, shown)], shown

    @cached_property
    def params(self) -> pd.Series:
        params = self.problem.labelled(self.problem.values(self.theta))
        for term in self.problem.predictor.terms:  # they are not linear in θ
            for name in (self.problem.names[j] for j in term.places[term.places >= 0]):
                params[name] = self.problem.parameters.fixed.get(name, self.draws[name].mean())
        return params

    @cached_property
    def stderr(self) -> pd.Series:
        errors = self.errors(lambda thetas: self.problem.values(thetas, shifted=False))
        stderr = self.problem.labelled(root_sum_of_squares(errors))
        if len(self.draws) < len(stderr):
            for name, values in self.draws.items():
                stderr[name] = np.std(values - values[0, 0])
        stderr[list(self.problem.parameters.fixed)] = 0.0
        return stderr

    def errors(self, quantity: Callable[[Floats], Floats]) -> Floats:
        return (
            super().errors(quantity) if self.posterior is None else self.posterior.errors(quantity)
        )

    def sample(self, count: int) -> Floats:
        """Each draw also gets the effects of a new group."""
        return with_new_groups(super().sample(count), self.problem.predictor.terms)


def with_new_groups(thetas: Floats, terms: tuple[GroupTerm, ...]) -> Floats:
    """A copy whose last slots are filled, from a Latin hypercube: few draws then span the law."""
    from scipy.special import gammaincinv, ndtri

    thetas, rng = thetas.copy() if terms else thetas, np.random.default_rng(0)
    grid = (np.arange(len(thetas)) + 0.5) / len(thetas)
    for term in terms:
        scores = np.array([rng.permutation(ndtri(grid)) for _ in term.names])
        if term.df:
            scores /= np.sqrt(rng.permutation(gammaincinv(term.df / 2, grid)) * 2 / term.df)
        term.effects(thetas)[..., -1] = np.einsum("dij,jd->di", term.root(thetas), scores)
    return thetas
