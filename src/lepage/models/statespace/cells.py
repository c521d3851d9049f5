"""A stable law as a mixture of normal laws, from its Poisson series.

Given its arrivals, the series is normal. Realisations of the arrivals are laid out once, evenly
and with the first one reaching far into the tail. Those with nearly the same mean and variance are
merged into a *cell* with their moments. A particle then draws a cell, which costs one look-up, and
a proposal can be any law on the cells. The cells of any other family are the terms of its mixture.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from lepage.inference.particles import lattice
from lepage.measures.weights import series_terms
from lepage.models.statespace.noise import Source
from lepage.noise.mixture import Normals
from lepage.numerics.types import Floats, Ints

CUTOFF = 16.0
ARRIVALS = 36  # more than these fall below the cutoff with probability 1e-5
REALISATIONS = 1 << 14
REACH = 1e40  # the size of the largest cell, in scales
OCTAVES = 140  # more than log2(REACH)
# At |β| = 1 a jump's size is fixed by its arrival, so no particle could adjust it to the data.
# This β leaves it a spread of about a quarter, and puts 5e-7 of the jumps on the wrong side.
MAX_SKEW = 1 - 1e-6
# A cell's width in log sd, in the body and in the tail, and in mean/sd. Each merging moves the
# law by under 1e-5 in Kullback–Leibler divergence.
BODY_WIDTH, TAIL_WIDTH, MEAN_WIDTH = 0.08, 0.25, 0.6


class Cells(NamedTuple):
    """The cells of one or more sources of noise; those of source j start at ``start[j]``.

    ``energy`` is the expected sum of the squared terms. ``octave`` is log2 of the cell's size, and
    ``share`` its part of the proposals that aim at that octave.
    """

    probability: Floats
    mean: Floats
    var: Floats
    energy: Floats
    octave: Ints
    share: Floats
    start: Ints


@cache
def _arrivals() -> tuple[Floats, Floats]:
    """Each realisation's probability, and the logarithms of its arrivals: inf past the cutoff."""
    tail = np.exp(-np.arange(6, -2 * np.log(1 / REACH), TAIL_WIDTH / 2))
    edges = np.union1d(np.sin(np.linspace(0, np.pi / 2, REALISATIONS)[1:]) ** 3, tail)
    gaps = np.empty((ARRIVALS, len(edges) - 1))
    gaps[0] = -np.log1p(-(edges[1:] + edges[:-1]) / 2)
    gaps[1:] = -np.log(np.outer(lattice(ARRIVALS)[1:], np.arange(1, len(edges))) % 1)
    times = np.cumsum(gaps, axis=0)
    return np.diff(edges), np.where(times < CUTOFF, np.log(times), np.inf)


@lru_cache(maxsize=64)
def stable_cells(alpha: float, beta: float) -> Cells:
    """The cells of the standard S0 law."""
    skew = min(max(beta, -MAX_SKEW), MAX_SKEW)
    weight_mean, weight_sd, centre, residual_var = series_terms(alpha, skew, CUTOFF)
    probability, log_times = _arrivals()
    first = np.searchsorted(log_times[0], -alpha * np.log(REACH))
    probability, terms = probability[first:], np.exp(log_times[:, first:] / -alpha)
    squares = np.einsum("jn,jn->n", terms, terms)
    mean = weight_mean * terms.sum(axis=0) + centre
    var = weight_sd**2 * squares + residual_var

    log_sd = np.log(var) / 2
    body = np.minimum(log_sd, 2.0)
    row = np.floor(body / BODY_WIDTH + (log_sd - body) / TAIL_WIDTH)
    column = np.floor(mean / np.sqrt(var) / MEAN_WIDTH)
    _, cell = np.unique(row * (np.ptp(column) + 1) + column, return_inverse=True)
    mass = np.bincount(cell, probability).astype(float)

    def average(values: Floats) -> Floats:
        return np.bincount(cell, probability * values) / mass

    cell_mean = average(mean)
    cell_var = average(var + (mean - cell_mean[cell]) ** 2)
    energy = average(var + weight_mean**2 * squares)
    return _cells(Normals(mass, cell_mean, cell_var), energy)


def source_cells(source: Source) -> Cells:
    """The cells of a source's draws, in its ``unit``."""
    if source.heavy and source.stable:
        cells = stable_cells(*source.stable)
        if not source.step:
            return cells
        normals = source.in_units(Normals(*cells[:3]))
    else:
        normals = source.in_units(source.normals(REACH, 1.0))
    return _cells(normals, normals.mean**2 + normals.var)


def _cells(normals: Normals, energy: Floats) -> Cells:
    mass, mean, var = normals
    octave = np.clip(np.log2(mean**2 + var) / 2, 0, OCTAVES - 1).astype(np.int64)
    share = np.sqrt(mass)  # flatter than the prior, so that the light tail's rare cells are tried
    share /= np.bincount(octave, share)[octave]
    start = np.array([0, len(mass)])
    return Cells(mass, mean, var, energy, octave, share, start)


def join(sources: Sequence[Cells]) -> Cells:
    """The cells of several sources, end to end."""
    *columns, _ = (np.concatenate(column) for column in zip(*sources, strict=True))
    return Cells._make([*columns, np.cumsum([0, *(len(source.mean) for source in sources)])])
