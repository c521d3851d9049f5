"""The noise's exact mean between any two of its quantiles, from the tables of its cdf.

A simulation that takes these means for its shocks, each once and in a random order, is a Latin
hypercube. The far tail, which random draws would miss or overshoot, has its right weight in it.
"""

import math
from collections.abc import Iterator

import numpy as np

from lepage.inference.intervals import NODES, REACH, STEP
from lepage.inference.predictive import Noises
from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats

_V = STEP * np.arange(NODES) - REACH
_GRID = np.array(  # z, and its first two derivatives in the node's number
    [
        np.sinh(np.sinh(_V)),
        STEP * np.cosh(np.sinh(_V)) * np.cosh(_V),
        STEP**2 * (np.sinh(np.sinh(_V)) * np.cosh(_V) ** 2 + np.cosh(np.sinh(_V)) * np.sinh(_V)),
    ]
)


@kernel
def _partial_means(tables: Floats, powers: Floats, sign: float, edges: Floats, out: Floats) -> None:
    """M(p) = E[Z; Z below its p-quantile] for Z = sign·noise, at rising ``edges``.

    By parts M = zF − ∫F dz, which the trapezoid rule with its end correction gives at the nodes.
    Between them M is a cubic in p, whose slope is z. Past the grid the tail is an exact power.
    """
    for d in range(len(tables)):
        table, width, k = tables[d], 1 / tables[d, 1], 0
        area = z = cdf = mean = height = slope = 0.0
        for j in range(NODES):
            last_z, last_cdf, last_mean, last_height, last_slope = z, cdf, mean, height, slope
            at = 2 + 2 * (j if sign > 0 else NODES - 1 - j)
            z, cdf = sign * table[0] + width * _GRID[0, j], 1 / (1 + math.exp(-sign * table[at]))
            height = cdf * width * _GRID[1, j]
            slope = height * (1 - cdf) * table[at + 1] + cdf * width * _GRID[2, j]
            if j:
                area += (last_height + height) / 2 + (last_slope - slope) / 12
            elif powers[d] > 1:
                area = -cdf * z / (powers[d] - 1)
            mean, gap = z * cdf - area, cdf - last_cdf
            while k < len(edges) and (edges[k] <= cdf or j == NODES - 1):
                t, chord = (edges[k] - last_cdf) / gap, (mean - last_mean) / gap
                bend = (1 - t) * ((last_z - chord) * (1 - t) - (z - chord) * t) if j else 0.0
                out[d, k] = last_mean + gap * t * (chord + bend)
                k += 1
            if k == len(edges):
                break


def partial_means(noises: Noises, shares: Floats, upper: bool) -> Floats:
    """E[Z; Z lies in that share of a tail] for the standard noise Z, (draw, rising share).

    Where it is infinite it is merely huge.
    """
    sign, means = -1.0 if upper else 1.0, np.empty((len(noises.thetas), len(shares)))
    powers = np.zeros(len(means)) + noises.family.powers(*noises.thetas.T[1:])[upper]
    _partial_means(noises.tables, powers, sign, shares, means)
    return sign * means


def tail_strata(noises: Noises, p: float, count: int, upper: bool) -> Floats:
    """The standard noise's mean (draw, stratum) in equal strata of a tail, the farthest first."""
    means = partial_means(noises, p * np.arange(1, count + 1) / count, upper)
    return count / p * np.diff(means, prepend=0)


def stratified(noises: Noises, size: int, steps: int, rng: np.random.Generator) -> Iterator[Floats]:
    """For each step, an even number of shocks (draw, 1, path)."""
    means = np.hstack([tail_strata(noises, 0.5, size // 2, upper) for upper in (False, True)])
    for _ in range(steps):
        yield rng.permuted(means, axis=1)[:, None]
