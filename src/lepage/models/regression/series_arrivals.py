"""The series sampler's update of each row's Poisson arrivals, given its residual v.

Given its arrivals Γ, a residual is N(mean·ΣΓ^(−1/α) + centre, var·ΣΓ^(−2/α) + rest). The paper
proposes fresh arrivals from their prior, which almost never holds the tiny arrival that explains an
outlier. So for a far row, half of the proposals add one point from a density h on that row's own
scale, and the acceptance ratio divides each likelihood by ω = ½ + ½·Σh(Γ).

Arrivals in disjoint spans of time are independent, so the spans are updated apart. All rows'
arrivals in a span are one unordered list, which lets the powers vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import subroutine
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import exp, log

REACH = 1.5  # h is exponential with mean REACH·(E W²/v²)^(α/2), cut off at the span's end
FAR = 0.3  # where that mean is longer, the prior alone is accepted more often


class Arrivals(NamedTuple):
    """One chain's arrivals in the spans (edges[0], edges[1]) and (edges[1], edges[2]).

    While a span is updated, row n + i stands for the proposal of row i.
    """

    edges: Floats
    starts: Ints  # where each span's part of the lists begins, and where the last one ends
    ends: Ints  # where each span's entries end
    times: Floats
    owners: Ints  # the row of each time
    work: Floats  # as long as ``times``
    sums: Floats  # (span, kind, 2n), as ``add_sums`` makes them
    accepted: Floats  # each row's accepted proposals in the first span


class Terms(NamedTuple):
    """The constants in a residual's conditional mean and variance."""

    power: float  # 1/α
    mean: float
    centre: float
    var: float
    rest: float
    bulk: float = 0.0  # the S0 location, from which an outlier is far


@subroutine
def add_sums(state: Arrivals, begin: int, end: int, power: float, sums: Floats) -> None:
    """Add these entries' Γ^(−power) and its square to their rows' ``sums``.

    Where there are four kinds of sum, the last two are the slopes of the first two in the power.
    """
    times, owners, terms = state.times[begin:end], state.owners[begin:end], state.work[begin:end]
    logs = np.empty(len(times))
    for j in range(len(times)):
        logs[j] = log(times[j])
    for j in range(len(times)):
        terms[j] = exp(-power * logs[j])
    slopes = len(sums) == 4
    for j in range(len(times)):
        row, term = np.uint64(owners[j]), terms[j]
        sums[0, row] += term
        sums[1, row] += term * term
        if slopes:
            sums[2, row] -= logs[j] * term
            sums[3, row] -= 2 * logs[j] * term * term


@subroutine
def _propose(state: Arrivals, span: int, n: int, rng: np.random.Generator) -> int:
    """Append a Poisson process for each row: one long one, cut into pieces. Returns the end."""
    low, length = state.edges[span], state.edges[span + 1] - state.edges[span]
    times, owners, rate = state.times, state.owners, 1 / length
    end, row, place = state.ends[span], n, 0.0
    while end < state.starts[span + 1] - n:
        place += rng.standard_exponential() * rate
        whole = int(min(place, n))
        row, place = row + whole, place - whole
        if row >= 2 * n:
            break
        times[end], owners[end] = low + length * place, row
        end += 1
    return end


@subroutine
def _add_outliers(
    state: Arrivals, end: int, v: Floats, terms: Terms, rng: np.random.Generator, odds: Floats
) -> int:
    """Add far rows' points to the first span, and fill ``odds`` with 2ω. Returns the new end."""
    n, length, times, owners = len(v), state.edges[1], state.times, state.owners
    rates, heights, far = np.empty(2 * n), np.empty(n), np.empty(n, np.int64)
    log_size, half_alpha = math.log(terms.mean**2 + terms.var), 0.5 / terms.power
    for i in range(n):
        rates[i] = exp(half_alpha * (log((v[i] - terms.bulk) ** 2) - log_size)) / REACH
    for i in range(n):
        heights[i] = rates[i] / (1 - exp(-length * rates[i]))
    count = 0
    for i in range(n):
        rates[n + i], odds[i], odds[n + i], far[count] = rates[i], 0.0, 0.0, i
        count += rates[i] * FAR > 1
    for i in far[:count]:
        draw = rng.standard_exponential() / rates[i]  # modulo the length, it follows h
        times[end], owners[end] = draw - length * math.floor(draw / length), n + i
        end += rng.random() < 0.5
    work = state.work[:end]
    for j in range(end):
        work[j] = -times[j] * rates[np.uint64(owners[j])]
    for j in range(end):
        work[j] = exp(work[j])
    for j in range(end):
        odds[np.uint64(owners[j])] += work[j]
    for i in range(n):
        height = heights[i] if rates[i] * FAR > 1 else 0.0
        odds[i], odds[n + i] = 1 + height * odds[i], 1 + height * odds[n + i]
    return end


@subroutine
def update_span(
    state: Arrivals, span: int, v: Floats, terms: Terms, mixture: bool, rng: np.random.Generator
) -> None:
    """One Metropolis–Hastings step for each row's arrivals in a span."""
    n, begin = len(v), state.ends[span]
    odds, ratio, taken = np.empty(2 * n), np.empty(n), np.empty(2 * n, np.int64)
    end = _propose(state, span, n, rng)
    if mixture:
        end = _add_outliers(state, end, v, terms, rng, odds)
    sums = state.sums[span]
    for kind in range(len(sums)):
        proposed = sums[kind, n:]
        for i in range(n):
            proposed[i] = 0.0
    add_sums(state, begin, end, terms.power, sums)

    first, second = sums[0], sums[1]
    other_first, other_second = state.sums[1 - span, 0], state.sums[1 - span, 1]
    for i in range(n):
        miss = v[i] - terms.centre - terms.mean * other_first[i]
        rest = terms.rest + terms.var * other_second[i]
        old, new = miss - terms.mean * first[i], miss - terms.mean * first[n + i]
        old_var, new_var = rest + terms.var * second[i], rest + terms.var * second[n + i]
        ratio[i] = exp((old * old / old_var - new * new / new_var) / 2) * math.sqrt(
            old_var / new_var
        )
    for i in range(n if mixture else 0):
        ratio[i] *= odds[i] / odds[n + i]
    for i in range(n):
        take = np.int64(rng.random() < ratio[i])
        taken[i], taken[n + i] = 1 - take, take
    for kind in range(len(sums)):
        held, proposed, takes = sums[kind, :n], sums[kind, n:], taken[n:]
        for i in range(n):
            held[i] = proposed[i] if takes[i] else held[i]
    for i in range(n if span == 0 else 0):
        state.accepted[i] += taken[n + i]

    times, owners = state.times[state.starts[span] : end], state.owners[state.starts[span] : end]
    kept = np.uint64(0)
    for j in range(len(times)):
        owner = owners[j]
        times[kept], owners[kept] = times[j], owner - n * (owner >= n)
        kept += np.uint64(taken[np.uint64(owner)])
    state.ends[span] = state.starts[span] + np.int64(kept)
