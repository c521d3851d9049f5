"""From a design with groups or large factors to its problem."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lepage.data.design import INTERCEPT, Design, check_size
from lepage.data.observations import as_mapping
from lepage.inference.parameters import Parameter, names_in
from lepage.inference.priors import Prior
from lepage.inference.problem import Problem
from lepage.models.groups.predictor import GroupedPredictor
from lepage.models.groups.problem import GroupedProblem
from lepage.models.groups.start import Coded, polish
from lepage.models.groups.terms import Factor, GroupTerm, read_factor, read_terms
from lepage.models.regression.pose import COEFFICIENT_PRIOR, Assumptions, pose
from lepage.numerics.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Posed:
    """The ``whole`` problem, and that of the ``shared`` parameters, which has no effects.

    ``coded`` are the factors and then the terms, as the sampler takes them.
    """

    whole: GroupedProblem
    shared: Problem
    coded: list[Coded]

    def theta(self, shared: Floats, effects: Floats) -> Floats:
        """The whole θ, from rows of the shared one and of the sampler's effects."""
        k, size, place = self.shared.scale_index, shared.shape[1], 0
        whole, first = np.zeros((len(shared), len(self.whole.names))), k
        whole[:, :k], whole[:, k - size :] = shared[:, :k], shared[:, k:]
        for coded in self.coded:
            q, count, out = len(coded.columns), coded.count, whole[:, first : first + coded.width]
            own = effects[:, place : place + q * count]
            if coded.fixed:
                out[:] = own[:, : coded.width]
            else:
                out.reshape(len(out), q, -1)[..., :-1] = own.reshape(len(out), q, -1)
            if coded.floating:
                whole[:, 0] += own[:, -1]
                out -= own[:, -1:]
            place, first = place + q * count, first + coded.width
        return whole


def pose_groups(design: Design, assumed: Assumptions, df: float) -> Posed:
    """``df`` is that of the effects' law, or 0 if it is normal. The design is rescaled in place."""
    given = {*as_mapping(assumed.fixed, "fixed"), *names_in(as_mapping(assumed.priors, "priors"))}
    factors = [read_factor(group, given) for group in design.factors]
    if names := [name for factor in factors for name in factor.dense_names]:
        cause = f" (each of the {len(names):,} levels in `fixed=` or `priors=` needs a column)"
        check_size(len(design.y), len(design.names) + len(names), cause)
        columns = np.vstack([design.columns, *map(Factor.dummies, factors, design.factors)])
        design = replace(design, names=design.names + names, columns=columns)
    terms = read_terms(design.groups, df, len(design.names) + len(design.scale_names), given)
    floating = design.has_intercept and INTERCEPT not in given
    coded = [
        _code_factor(f, g.codes, floating) for f, g in zip(factors, design.factors, strict=True)
    ]
    coded += [_code_term(term, design) for term in terms]
    shared = pose(
        design,
        assumed,
        lambda y_unit: [one for term in terms for one in term.parameters(y_unit)],
        lambda problem: polish(problem, coded).spread,
    )
    return Posed(_whole(shared, design, factors, terms), shared, coded)


def _code_term(term: GroupTerm, design: Design) -> Coded:
    slots, columns = term.rows(design.groups)
    return Coded(term.name, slots, columns, term.count, term.width, term.places, term.df)


def _code_factor(factor: Factor, codes: Ints, floating: bool) -> Coded:
    """Rows without a slot make a last group, whose effect is ``floating`` or else has no column.

    If it floats, the sampler's intercept is the middle of the levels, which each have the prior
    of a coefficient round it. Otherwise their priors would all pull on the baseline, and so each
    is wider: together they then pull as one.
    """
    slots = factor.slots[codes]
    count, columns = (
        factor.width + int(slots.min() < 0),
        (floating | (slots >= 0))[None].astype(float),
    )
    sd = COEFFICIENT_PRIOR.scale * (1.0 if floating else count)
    law = np.full((1, 1), -1), COEFFICIENT_PRIOR.df, sd, floating
    return Coded(factor.name, slots % count, columns, count, factor.width, *law)


def _whole(
    shared: Problem, design: Design, factors: list[Factor], terms: list[GroupTerm]
) -> GroupedProblem:
    k, old = shared.scale_index, shared.parameters
    predictor, each = GroupedPredictor.of(shared.predictor, factors, terms), list(old.each[:k])
    for factor in factors:
        names = np.compress(factor.slots >= 0, np.array(factor.names, object))
        each += [Parameter(name, COEFFICIENT_PRIOR, factor=shared.y_unit) for name in names]
    for term in terms:
        for name, factor in zip(term.names, shared.y_unit / term.units, strict=True):
            each += [Parameter(f"{term.name}: {name}", Prior(), factor=factor)] * (term.count + 1)
    parts: Any = {name: getattr(shared, name) for name in Problem.__dataclass_fields__}
    parameters = replace(old, each=(*each, *old.each[k:]))
    return GroupedProblem(
        **parts | {"predictor": predictor.placed(design), "parameters": parameters}
    )
