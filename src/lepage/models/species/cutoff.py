"""Whether the rare species were removed from a sample before it came here.

Sampling blurs counts, so a histogram cannot begin abruptly. Take the species seen fewer than c
times, those in the next w counts, and those in the w after that. Whatever the abundances,

    E below · E far ≥ κ · (E near)²

by Cauchy and Schwarz, where κ is the least such ratio for one species. For c = 2 it is ⅔.
"""

from functools import lru_cache

import numpy as np
from scipy.special import xlogy

from lepage.models.species.community import more_than
from lepage.numerics.types import Floats, Ints
from lepage.partitions.counts import FEW_UNITS, Counts

TRIED = 30  # the least counts that occur, each as a cutoff
WIDTHS = (0.5, 1.0, 2.0)  # of the windows, in standard deviations of a count
FEWEST = 5  # species in the far window; with fewer the counts are all alike, not cut off
SHORT = 4  # the factor by which the bound must fail, since real counts are not quite binomial
# The log-likelihood ratios that count. Singletons can be estimated; other cutoffs stop the fit.
SINGLETONS, OTHERS = 4.0, 10.0


@lru_cache(16)  # the samples of a table all ask about the same totals
def cutoff(counts: Counts, singletons: float = OTHERS) -> int:
    """The count below which the species seem to have been removed, or 1.

    ``singletons`` is the evidence that a cutoff of 2 needs.
    """
    best, found = 0.0, 1
    running = np.append(0, counts.species.cumsum()).astype(float)
    few = counts.units is not None and counts.units < FEW_UNITS  # then no species may lie below
    for c in counts.frequency[: 1 if few else TRIED].tolist():
        needed = singletons if c == 2 else OTHERS
        for width in {min(round(each * c**0.5), c - 1) for each in WIDTHS} - {0}:
            edges = np.array([1, c, c + width, c + 2 * width])
            below, near, far = seen = np.diff(running[np.searchsorted(counts.frequency, edges)])
            if far < FEWEST or SHORT * below * far >= near**2:
                continue
            bound = _least_ratio(edges, counts.units)
            if SHORT * below * far < bound * near**2:
                evidence = _evidence(seen, bound)
                if evidence > max(best, needed):
                    best, found = evidence, c
    return found


def _least_ratio(edges: Ints, units: int | None) -> float:
    """κ, for the windows between these edges."""
    draws = units or 1e6 * edges[-1]
    # The ratio is least near the windows, and far from them their chances drown in rounding.
    means = edges[2] * np.exp(np.linspace(-3, 3, 61) / np.sqrt(edges[2]))
    chances = means[means < draws] / draws
    below, near, far = -np.diff(more_than(edges[:, None] - 1.0, draws, chances), axis=0)
    sound = np.minimum(below, far) > 1e-9
    return float(np.min(below[sound] * far[sound] / near[sound] ** 2, initial=1))


def _evidence(seen: Floats, bound: float) -> float:
    """The log-likelihood ratio of these Poisson counts against the likeliest means on the bound."""
    below, near, far = seen
    # Those means are below + x, near − 2x and far + x, which makes the bound a quadratic in x.
    slope, gap = below + far + 4 * bound * near, bound * near**2 - below * far
    x = 2 * gap / (slope + np.sqrt(slope**2 + 4 * (1 - 4 * bound) * gap))
    return float(xlogy(seen, seen / (seen + x * np.array([1, -2, 1]))).sum())


def filtering(counts: Counts) -> str:
    """The sign, if any, that a sample or its table lacks rare species which no fit can estimate."""
    for each in (counts, *counts.margins):
        least = cutoff(each)
        # A fit of draws can do without the singletons, whose loss also thins the species of one
        # unit. Only a filter by presence leaves none of those.
        bearable = counts.units is None and (each.units is None or each[1] > 0)
        if least > (2 if bearable else 1):
            return _edge(each, least) + ("" if each is counts else ", in the table as a whole")
    return ""


def _edge(counts: Counts, least: int) -> str:
    """What the histogram shows on either side of a cutoff."""
    draws = counts.units is None
    last = 2 * least - 2 if draws else min(2 * least - 2, counts.n)
    below, upto = (counts.species[counts.frequency <= end].sum() for end in (least - 1, last))
    were, times = ("were seen", "times") if draws else ("are in", f"of {counts.n:,} units")
    span = f"{least:,} to {last:,}" if last > least else f"just {least:,}"
    return (
        f"{below:,} species {were} fewer than {least:,} {times}, but {upto - below:,} {were} {span}"
    )
