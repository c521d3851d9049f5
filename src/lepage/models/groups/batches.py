"""Small matrices, one for each group. Groups run along the last axis, so that the loops vectorise.

A Cholesky factor L is stored with the reciprocals of its diagonal.
"""

import math
from typing import NamedTuple

from lepage.numerics.compile import subroutine, summing_subroutine
from lepage.numerics.types import Floats, Ints


class Batch(NamedTuple):
    """One term's groups, and a chain's effects of them. Arrays may be longer than they need be."""

    size: int  # effects in a group
    count: int  # type: ignore[assignment]  # groups
    df: float  # of the effects' Student-t law; 0 for a normal one
    sd: float  # of an effect whose standard deviation is no parameter
    codes: Ints
    columns: Floats  # (effect, row)
    places: Ints  # in θ, of the sds and, below that diagonal, the partial correlations; or −1
    scalable: Ints  # for each effect, the coordinate that is the log of its sd; or −1
    curvature: Floats  # of the surrogate likelihood: (effect, effect, group)
    cross: Floats  # (effect, place in θ, group): with a coefficient, or another's coordinate
    effects: Floats  # (effect, group)
    mixing: Floats  # each group's precision is the term's times this gamma variable


@subroutine
def fill_precision(batch: Batch, theta: Floats, out: Floats) -> float:
    """Put the inverse of the effects' covariance in ``out[0]``, and give its log-determinant."""
    q, root, inverse, log_det = batch.size, out[1], out[2], 0.0
    for i in range(q):
        rest = theta[batch.places[i, i]] if batch.places[i, i] >= 0 else batch.sd
        for j in range(i):
            partial = theta[batch.places[i, j]] if batch.places[i, j] >= 0 else 0.0
            root[i, j] = rest * partial
            rest *= math.sqrt(1 - partial * partial)
        log_det -= 2 * math.log(rest)
        for j in range(i + 1):
            total = 1.0 if j == i else 0.0
            for k in range(j, i):
                total -= root[i, k] * inverse[k, j]
            inverse[i, j] = total / rest
    for i in range(q):
        for j in range(q):
            out[0, i, j] = 0.0
            for k in range(max(i, j), q):
                out[0, i, j] += inverse[k, i] * inverse[k, j]
    return log_det


@subroutine
def add_product(out: Floats, factor: float, a: Floats, b: Floats) -> None:
    """out += factor·a·b."""
    for g in range(len(out)):
        out[g] += factor * a[g] * b[g]


@summing_subroutine
def inner(a: Floats, b: Floats) -> float:
    """Σ a·b, over the length of a."""
    total = 0.0
    for g in range(len(a)):
        total += a[g] * b[g]
    return total


@subroutine
def factorise(batch: Batch, gain: float, precision: Floats, lower: Floats) -> None:
    """L Lᵀ = gain·curvature + mixing·precision."""
    for i in range(batch.size):
        for j in range(i + 1):
            out, own, prior, pivot = (
                lower[i, j],
                batch.curvature[i, j],
                precision[i, j],
                lower[j, j],
            )
            for g in range(len(out)):
                out[g] = gain * own[g] + prior * batch.mixing[g]
            for k in range(j):
                add_product(out, -1.0, lower[i, k], lower[j, k])
            if j < i:
                for g in range(len(out)):
                    out[g] *= pivot[g]
            else:
                for g in range(len(out)):
                    out[g] = 1 / math.sqrt(out[g])


@subroutine
def solve(lower: Floats, values: Floats, transposed: bool) -> None:
    """Replace the values by L⁻¹ times them, or by L⁻ᵀ times them."""
    q = len(values)
    for step in range(q):
        i = q - 1 - step if transposed else step
        out, pivot = values[i], lower[i, i]
        for k in range(i + 1 if transposed else 0, q if transposed else i):
            add_product(out, -1.0, lower[max(i, k), min(i, k)], values[k])
        for g in range(len(out)):
            out[g] *= pivot[g]


@subroutine
def pull_of_prior(batch: Batch, precision: Floats, effects: Floats, out: Floats) -> None:
    """out = mixing·precision·effects."""
    for i in range(batch.size):
        out[i, :] = 0.0
        for j in range(batch.size):
            add_product(out[i], precision[i, j], batch.mixing, effects[j])


@subroutine
def to_rows(batch: Batch, effects: Floats, base: Floats, out: Floats) -> None:
    """out = base + each row's columns times its group's effects."""
    codes = batch.codes
    for j in range(batch.size):
        column, effect, start = batch.columns[j], effects[j], out if j else base
        for i in range(len(out)):
            out[i] = start[i] + column[i] * effect[codes[i]]


@subroutine
def to_groups(batch: Batch, values: Floats, out: Floats) -> None:
    """out = each group's sum of values times columns."""
    codes = batch.codes
    for j in range(batch.size):
        column, total = batch.columns[j], out[j]
        total[:] = 0.0
        for i in range(len(values)):
            total[codes[i]] += column[i] * values[i]


@subroutine
def copy_effects(batch: Batch, source: Floats, out: Floats) -> None:
    """Either array may be longer than the term's groups."""
    for j in range(batch.size):
        for g in range(batch.count):
            out[j, g] = source[j, g]
