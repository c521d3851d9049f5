"""Updates of the base measure and of the components' tails, given the components.

In standardised columns, with d of them in a block, the priors are:

    κ                 uniform up to ``Hyperprior.kappa_limit``
    df − d − 1        log-logistic, with the median ``Hyperprior.df``
    scale / df        Wishart with ``Hyperprior.weight`` degrees of freedom and mean I
    tail − 1          log-normal

The scale matrix is held as its lower triangular root L, an array (block, row, column).
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.models.mixture.clusters import Base
from lepage.models.mixture.components import Components, log_likelihood, log_peak
from lepage.models.mixture.triangular import factor, solve
from lepage.numerics.compile import lean_subroutine
from lepage.numerics.types import Floats, Ints

DF_SPREAD = (
    0.45  # so df − d − 1 is within a factor of 5 of its median (95%), unless the data object
)
MEDIAN_TAIL, TAIL_SPREAD = 12.0, 1.0  # from 2.7 degrees of freedom to 86 (95%)
STEPS = 3  # Metropolis steps for one number
REACH = 2.4  # their length, in posterior standard deviations


class Hyperprior(NamedTuple):
    """The parts of those priors that follow the size of the data."""

    kappa_limit: float
    df: float
    weight: float


@lean_subroutine
def _log_gammas(df: float, d: int) -> float:
    """log Γ_d(df / 2), but for a constant."""
    total = 0.0
    for r in range(d):
        total += math.lgamma((df - r) / 2)
    return total


@lean_subroutine
def _log_df_prior(df: float, d: int, median: float) -> float:
    """The log-density of log(df − d − 1), but for a constant."""
    return -2 * math.log(math.cosh(math.log((df - d - 1) / median) / DF_SPREAD / 2))


@lean_subroutine
def learn_kappa(
    maps: Floats, k: int, kappa: float, limit: float, rng: np.random.Generator
) -> float:
    """A new κ. Given the means it is a gamma variable, cut off at ``limit``."""
    _, blocks, width, _ = maps.shape
    shape, rate = 1 + k * blocks * (width - 1) / 2, 0.0
    for j in range(k):
        for g in range(blocks):
            for r in range(1, width):
                rate += maps[j, g, r, 0] ** 2 / 2
    free = rng.standard_gamma(shape) / rate
    if free < limit:
        return free
    for _ in range(STEPS):  # against the bound, log κ has a standard deviation near 1 / shape
        jump = REACH / shape * rng.standard_normal()
        new = kappa * math.exp(jump)
        if new < limit and shape * jump - rate * (new - kappa) > -rng.standard_exponential():
            kappa = new
    return kappa


@lean_subroutine
def learn_scale(
    maps: Floats,
    k: int,
    df: float,
    hyperprior: Hyperprior,
    root: Floats,
    squares: Floats,
    rng: np.random.Generator,
) -> float:
    """Draw df with the scale matrix integrated out, and then that matrix's ``root``; return df.

    ``squares`` is scratch.
    """
    blocks, d, _ = root.shape
    _, median, weight = hyperprior
    precisions, priors, a = squares[0], squares[1], squares[2]
    log_dets = 0.0
    for g in range(blocks):
        for r in range(d):
            for c in range(r + 1):
                precision = prior = 0.0
                for row in range(r, d):
                    prior += root[g, row, r] * root[g, row, c]
                    for j in range(k):
                        precision += maps[j, g, row + 1, r + 1] * maps[j, g, row + 1, c + 1]
                precisions[g, r, c], priors[g, r, c] = precision, prior
            for j in range(k):
                log_dets += math.log(maps[j, g, r + 1, r + 1])
    step = REACH / math.sqrt(2 + (k - 1) * blocks * d * (d + 1) / 4)
    current = -math.inf
    for turn in range(STEPS + 2):  # the first and the last evaluate the current df
        new = df
        if 0 < turn <= STEPS:
            new = d + 1 + (df - d - 1) * math.exp(step * rng.standard_normal())
        value = _log_gammas(weight + k * new, d) - k * _log_gammas(new, d)
        value -= weight * d / 2 * math.log(new)
        value = blocks * value + new * log_dets + _log_df_prior(new, d, median)
        for g in range(blocks):
            for r in range(d):
                for c in range(r + 1):
                    a[g, r, c] = precisions[g, r, c] + weight / new * priors[g, r, c]
            value -= (weight + k * new) / 2 * factor(a[g], d)
        if value - current > -rng.standard_exponential():
            df, current = new, value
    column = priors[0, 0]
    for g in range(blocks):  # L ← L V⁻¹ B, with B from Bartlett's decomposition
        for c in range(d):
            for r in range(d):
                column[r] = rng.standard_normal() if r > c else 0.0
            column[c] = math.sqrt(2 * rng.standard_gamma((weight + k * df - c) / 2))
            solve(a[g], column, d)
            for r in range(c, d):
                entry = 0.0
                for inner in range(c, r + 1):
                    entry += root[g, r, inner] * column[inner]
                root[g, r, c] = entry
    return df


@lean_subroutine
def log_scale_volume(root: Floats, df: float, hyperprior: Hyperprior, sizes: Ints) -> float:
    """About what integrating over the scale matrix adds to a log-density at a draw of it.

    That is its log prior less its log posterior, for which a Wishart law of the same information
    stands in.
    """
    blocks, d, _ = root.shape
    _, median, weight = hyperprior
    known = weight
    for size in sizes:
        known += df * size / (df + size)
    value = _log_gammas(known, d) - _log_gammas(weight, d) + d * (d + 1) / 4
    value += known * d / 2 * (1 - math.log(known / 2))
    value += weight * d / 2 * math.log(weight / (2 * df))
    value = blocks * value + _log_df_prior(df, d, median)
    for g in range(blocks):
        for r in range(d):
            value += weight * math.log(root[g, r, r])
            for c in range(r + 1):
                value -= weight / (2 * df) * root[g, r, c] ** 2
    return value


@lean_subroutine
def learn_tail(
    components: Components, labels: Ints, base: Base, scales: Floats, rng: np.random.Generator
) -> tuple[float, float]:
    """Draw the degrees of freedom with the weights integrated out, and then each √w in ``scales``.

    Also returns what the weights add to ``log_marginal``, less their log-density in this draw. The
    sum estimates the log-density of the points with the weights integrated out. What
    ``components`` holds for each point is overwritten.
    """
    n, d, tail = len(labels), base.columns, base.tail
    distances, ones, terms = components.offsets, components.free, components.scratch
    for i in range(n):
        distances[i], ones[i] = components.distances[labels[i], i], 1.0
    current, density = -math.inf, 0.0
    for turn in range(STEPS + 1):
        # The posterior is as wide as the prior for light tails, and about 4/√n for heavy ones.
        step = REACH * TAIL_SPREAD * min(4 / math.sqrt(n), 1.0) ** rng.random() if turn else 0.0
        new = 1 + (tail - 1) * math.exp(step * rng.standard_normal())
        for i in range(n):
            terms[i] = 1 + distances[i] / new
        value = n * log_peak(new, d) - (new + d) / 2 * log_likelihood(terms, ones)
        prior = -0.5 * (math.log((new - 1) / MEDIAN_TAIL) / TAIL_SPREAD) ** 2
        if value + prior - current > -rng.standard_exponential():
            tail, current, density = new, value + prior, value
    for i in range(n):
        weight = 2 * rng.standard_gamma((tail + d) / 2) / (tail + distances[i])
        scales[i] = math.sqrt(weight)
        density += weight * distances[i] / 2
    return tail, density - n * log_peak(math.inf, d)
