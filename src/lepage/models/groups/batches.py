"""Small matrices, one for each group. Groups run along the last axis, so that the loops vectorise.

Every loop over the groups or the rows is slow to compile, so a few general ones serve all moves.
"""

import math
from typing import NamedTuple

from lepage.numerics.compile import lean_subroutine, summing_subroutine
from lepage.numerics.hints import brief, called
from lepage.numerics.types import Floats, Ints


class Batch(NamedTuple):
    """One term's groups, and a chain's effects of them. Arrays may be longer than they need be."""

    size: int  # effects in a group
    count: int  # type: ignore[assignment]  # groups
    df: float  # of the effects' Student-t law; 0 for a normal one
    sd: float  # of an effect whose standard deviation is no parameter
    codes: Ints  # unsigned, which spares the check for a negative index
    runs: Ints  # from row 0, the ends of runs of rows whose groups are consecutive; then zeros
    columns: Floats  # (effect, row)
    places: Ints  # in θ, of the sds and, below that diagonal, the partial correlations; or −1
    scalable: Ints  # for each effect, the coordinate that is the log of its sd; or −1
    curvature: Floats  # of the surrogate likelihood: (effect, effect, group)
    cross: Floats  # (effect, carrier, group): the same with each of ``Chain.carriers``
    effects: Floats  # (effect, group)
    mixing: Floats  # each group's precision is the term's times this gamma variable


@lean_subroutine
def fill_precision(batch: Batch, theta: Floats, out: Floats) -> float:
    """Put the inverse of the effects' covariance in ``out[0]``, and give its log-determinant."""
    brief()
    q, root, inverse, log_det = batch.size, out[1], out[2], 0.0
    for i in range(q):
        rest = theta[batch.places[i, i]] if batch.places[i, i] >= 0 else batch.sd
        for j in range(i):
            partial = theta[batch.places[i, j]] if batch.places[i, j] >= 0 else 0.0
            root[i, j] = rest * partial
            rest *= math.sqrt(1 - partial * partial)
        log_det -= 2 * math.log(rest)
        for j in range(i + 1):  # this row of the root's inverse, and its outer product
            total = 1.0 if j == i else 0.0
            for k in range(j, i):
                total -= root[i, k] * inverse[k, j]
            inverse[i, j] = total / rest
            for k in range(j + 1):
                earlier = out[0, j, k] if j < i else 0.0
                out[0, j, k] = out[0, k, j] = earlier + inverse[i, j] * inverse[i, k]
    return log_det


@lean_subroutine
def put(out: Floats, kept: float, factor: float, a: Floats, b: Floats, count: int) -> None:
    """out = factor·a·b, plus what it was unless ``kept`` is 0."""
    called()
    for g in range(count):
        out[g] = factor * a[g] * b[g] + (out[g] if kept else 0.0)


@summing_subroutine
def inner(a: Floats, b: Floats, count: int) -> float:
    """Σ a·b."""
    called()
    total = 0.0
    for g in range(count):
        total += a[g] * b[g]
    return total


@lean_subroutine
def factorise(batch: Batch, gain: float, precision: Floats, ones: Floats, lower: Floats) -> None:
    """L Lᵀ = gain·curvature + mixing·precision."""
    called()
    count = batch.count
    for i in range(batch.size):
        for j in range(i + 1):
            out, pivot = lower[i, j], lower[j, j]
            put(out, 0.0, gain, batch.curvature[i, j], ones, count)
            put(out, 1.0, precision[i, j], batch.mixing, ones, count)
            for k in range(j):
                put(out, 1.0, -1.0, lower[i, k], lower[j, k], count)
            if j < i:
                _divide(out, pivot, count)
            else:
                for g in range(count):
                    out[g] = math.sqrt(out[g])


@lean_subroutine
def _divide(out: Floats, by: Floats, count: int) -> None:
    called()
    for g in range(count):
        out[g] /= by[g]


@lean_subroutine
def solve(lower: Floats, values: Floats, q: int, count: int, transposed: float) -> None:
    """Replace the values by L⁻¹ times them, or if ``transposed`` is 1 by L⁻ᵀ times them."""
    brief()
    for step in range(q):
        i = q - 1 - step if transposed else step
        for done in range(step):
            k = q - 1 - done if transposed else done
            put(values[i], 1.0, -1.0, lower[k, i] if transposed else lower[i, k], values[k], count)
        _divide(values[i], lower[i, i], count)


@lean_subroutine
def distances(
    batch: Batch, precision: Floats, effects: Floats, ones: Floats, pull: Floats, out: Floats
) -> None:
    """pull = precision·effects, and out = effects·pull."""
    brief()
    for i in range(batch.size):
        for j in range(batch.size):
            put(pull[i], float(j), precision[i, j], effects[j], ones, batch.count)
        put(out, float(i), 1.0, pull[i], effects[i], batch.count)


@lean_subroutine
def to_rows(batch: Batch, a: Floats, values: Floats, kept: float, out: Floats) -> None:
    """out = a times each row's group's value, plus what it was unless ``kept`` is 0."""
    called()
    codes, runs, last = batch.codes, batch.runs, 0
    for r in range(len(runs)):
        if runs[r] > last:
            put(out[last:], kept, 1.0, a[last:], values[codes[last] :], runs[r] - last)
            last = runs[r]
    codes, a, out = codes[last:], a[last:], out[last:]
    for i in range(len(codes)):
        out[i] = a[i] * values[codes[i]] + (out[i] if kept else 0.0)


@lean_subroutine
def add_effects(batch: Batch, effects: Floats, out: Floats) -> None:
    """Add each row's columns times its group's effects."""
    for j in range(batch.size):
        to_rows(batch, batch.columns[j], effects[j], 1.0, out)


@lean_subroutine
def to_groups(batch: Batch, a: Floats, b: Floats, out: Floats) -> None:
    """out = each group's sum of a·b."""
    called()
    codes, runs, last = batch.codes, batch.runs, 0
    for g in range(batch.count):
        out[g] = 0.0
    for r in range(len(runs)):
        if runs[r] > last:
            put(out[codes[last] :], 1.0, 1.0, a[last:], b[last:], runs[r] - last)
            last = runs[r]
    codes, a, b = codes[last:], a[last:], b[last:]
    for i in range(len(codes)):
        out[codes[i]] += a[i] * b[i]
