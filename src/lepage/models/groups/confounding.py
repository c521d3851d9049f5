"""Which effects the rows cannot tell apart: links for the sampler, and refusals."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, permutations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from lepage.data.columns import counted, listing
from lepage.data.design import INTERCEPT
from lepage.inference.problem import Problem, TieError
from lepage.models.groups.links import COEFFICIENT, Link
from lepage.models.groups.start import Coded
from lepage.models.groups.terms import bare
from lepage.noise.family import SCALE
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats

SPANNED = 1e-11  # share of a column's largest value that rounding may leave of it
COLLINEAR = 1e-7  # share of its length that conjugate gradients may leave
FEW_GROUPS = 40  # up to which their sd is so vague that no one step suits the coefficients


def find_links(coded: list[Coded], columns: Mapping[int, Floats]) -> Iterator[Link]:
    """See ``links``. ``columns`` are those of the coefficients that may be parents."""
    for c, child in enumerate(coded):
        if child.count <= FEW_GROUPS and not child.fixed:
            for which, shares in _spanned(child, columns.items()):
                yield Link(COEFFICIENT, which, c, shares, np.zeros(child.count, np.int64))
    for (c, child), (t, parent) in permutations(enumerate(coded), 2):
        owners = np.empty(child.count, np.int64)
        owners[child.codes] = parent.codes
        if not np.array_equal(owners[child.codes], parent.codes):
            continue
        for which, shares in _spanned(child, enumerate(parent.columns)):
            if child.fixed:
                raise ValueError(
                    f"the fixed levels of {child.name!r} leave nothing to the effects of "
                    f"{parent.name!r}; leave one out, or write (1 | {bare(child.name)})"
                )
            yield Link(t, which, c, shares, owners)


def _spanned(term: Coded, columns: Iterable[tuple[int, Floats]]) -> Iterator[tuple[int, Floats]]:
    """The numbered columns that the term's own add up to in each group, with their shares."""
    gram = np.array([term.sums(column) for column in term.columns])
    inverse = np.linalg.pinv(gram.T, hermitian=True)
    for which, column in columns:
        shares = np.einsum("gij,jg->ig", inverse, term.sums(column))
        rest = column - np.einsum("jn,jn->n", shares[:, term.codes], term.columns)
        if np.abs(rest).max() <= SPANNED * np.abs(column).max() and column.any():
            yield which, shares


def dummies(coded: list[Coded]) -> Any:
    """The sparse columns (row, level) of the factors' coefficients."""
    return sparse.hstack([factor.matrix[:, : factor.width] for factor in coded], "csc")


def solve_weighted(matrix: Any, weights: Floats, pull: Floats, tolerance: float) -> Floats:
    """(Xᵀ W X)⁻¹ pull for a sparse X, by conjugate gradients."""
    shape = (len(pull),) * 2
    gram = LinearOperator(shape, lambda v: matrix.T @ (weights * (matrix @ v)), dtype=float)
    guess = sparse.diags_array(1 / (matrix.power(2).T @ weights))
    return cg(gram, pull, rtol=tolerance, M=guess, callback=lambda _: checkpoint())[0]


def check_identified(problem: Problem, coded: list[Coded]) -> None:
    """Refuse a model in which some parameters would follow from their priors alone."""
    given = {*problem.parameters.fixed, *problem.parameters.own}
    if SCALE not in given:
        for term in coded:
            if term.count >= max(problem.size, problem.n):
                raise ValueError(
                    f"each level of {term.name!r} has one row, so its effect cannot be told from "
                    f"the noise; if the noise's scale is known, give `fixed={{'{SCALE}': ...}}`"
                )
            if not np.diff(problem.observed.y[term.order])[term.pairs].any() and term.pairs.any():
                raise TieError(
                    f"{problem.name!r} does not vary within the levels of {term.name!r}, which "
                    "leaves no noise to fit; keep one row of each, and leave that term out"
                )
    if not (factors := [term for term in coded if term.fixed]):
        return
    for a, b in combinations(factors, 2):
        ends, size = (a.codes, a.count + b.codes), a.count + b.count
        graph = sparse.coo_array((np.ones(problem.n), ends), (size, size))
        if (parts := connected_components(graph, directed=False)[0]) > 1:
            raise ValueError(
                f"the levels of {a.name!r} and {b.name!r} fall into {parts:,} sets that share no "
                f"row, so they cannot be compared; leave one out, or write (1 | {bare(b.name)})"
            )
    columns, levels, ones = problem.predictor.inputs.columns, dummies(factors), np.ones(problem.n)
    places = [j for j in range(len(columns)) if problem.names[j] not in given]
    if problem.n < (total := levels.shape[1] + len(places)) + (SCALE not in given):
        raise ValueError(
            f"there are fewer rows than parameters: {counted(problem.n, 'row')} for "
            f"{counted(total, 'coefficient')} and the noise"
        )
    rest = columns[places] / np.linalg.norm(columns[places], axis=1, keepdims=True)
    for column in rest:
        column -= levels @ solve_weighted(levels, ones, levels.T @ column, 1e-11)
    triangle, names = np.asarray(np.linalg.qr(rest.T, mode="r")), [problem.names[j] for j in places]
    for k in np.flatnonzero(np.abs(np.diag(triangle)) < COLLINEAR)[:1]:
        shares = np.abs(np.linalg.solve(triangle[:k, :k], triangle[:k, k]))
        others = [name for name, share in zip(names, shares, strict=False) if share > 1e-5]
        others = [name for name in others if name != INTERCEPT]
        partners = f" together with {listing(others)}" if others else ""
        raise ValueError(
            f"the regressor {names[k]!r} is collinear with the levels of "
            f"{listing([factor.name for factor in factors])}{partners}; leave "
            f"{'one' if others else 'it'} out, or write (1 | {bare(factors[0].name)})"
        )
