"""Births and deaths of components, with the labels summed out.

A cluster of ten points appears or goes in one step here. Updates of single labels would have to
walk there one point at a time.
"""

import math

import numpy as np

from lepage.models.mixture.clusters import Base, Clusters, clear, log_det, log_marginal, update
from lepage.models.mixture.components import (
    Components,
    add_rows,
    draw_map,
    fill_row,
    log_fall,
    log_likelihood,
    log_peak,
    swap,
)
from lepage.numerics.compile import lean_subroutine
from lepage.numerics.types import Floats


@lean_subroutine
def birth_death(
    x: Floats,
    components: Components,
    clusters: Clusters,
    k: int,
    base: Base,
    alpha: float,
    openings: Floats,
    count: int,
    trial: Floats,
    rng: np.random.Generator,
) -> int:
    """Make ``count`` proposals, and return the new number of components.

    A birth takes an anchor, more often an early one, as the prior does. It draws the weight as for
    a cluster of one, and W from the normal posterior given the anchor. ``clusters`` and ``trial``
    are scratch.
    """
    maps, weights, anchors, rows, distances, offsets, totals, free, _ = components
    n, d = len(totals), base.columns
    lift = log_peak(base.tail, d) - log_peak(math.inf, d)
    current = log_likelihood(totals, free)
    for _ in range(count):
        born = rng.random() < 0.5
        slot = k if born else int(rng.random() * k)
        others = k if born else k - 1
        anchor = int(n * rng.random() ** 2) if born else anchors[slot]
        opening = openings[others]
        if anchor == 0 or opening == 0 or (born and not free[anchor]):
            continue
        clear(clusters, 0, base.kappa)
        update(clusters.factors, 0, x, anchor, 1.0)
        clusters.sizes[0], clusters.log_dets[0] = 1, log_det(clusters.factors, 0)
        # The log odds of a birth, but for the points after the anchor.
        chance = (math.sqrt(anchor + 1) - math.sqrt(anchor)) / math.sqrt(n)
        odds = math.log(opening / (chance * (others + 1) * totals[anchor])) - offsets[anchor]
        odds += log_marginal(base, clusters, 0)
        if born:
            weights[k], anchors[k] = rng.standard_gamma(1 - alpha), anchor
            draw_map(clusters.factors[0], base.df + 1, maps[k], rng)
            fill_row(x, components, k, base.tail)
            for i in range(n):
                trial[i] = totals[i] + rows[k, i]
        else:
            add_rows(rows, k, slot, trial)
        # The anchor's density under the component, over the normal one that proposed W.
        distance = distances[slot, anchor]
        odds += lift + distance / 2 - log_fall(base.tail, d, distance)
        # ``odds`` has the anchor's own term, so the anchor is left out of both likelihoods.
        free[anchor] = 0.0
        own = math.log(totals[anchor])
        proposed = log_likelihood(trial, free)
        change = proposed - current + (own + odds if born else -odds)
        accepted = -rng.standard_exponential() < change < math.inf
        free[anchor] = born != accepted
        if accepted:
            current = proposed if born else proposed + own
            for i in range(n):
                totals[i] = trial[i]
            swap(components, slot, others)
            k = others + born
    return k
