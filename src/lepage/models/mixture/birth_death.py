"""Births and deaths of components, with the labels summed out.

A cluster of ten points appears or goes in one step here. Updates of single labels would have to
walk there one point at a time.
"""

import math

import numpy as np

from lepage.models.mixture.clusters import (
    Base,
    Clusters,
    clear,
    log_det,
    log_marginal,
    opening_weight,
    update,
)
from lepage.models.mixture.components import (
    Components,
    add_rows,
    draw_map,
    fill_row,
    log_likelihood,
    swap,
)
from lepage.numerics.compile import subroutine
from lepage.numerics.types import Floats


@subroutine
def birth_death(
    x: Floats,
    components: Components,
    clusters: Clusters,
    k: int,
    base: Base,
    alpha: float,
    theta: float,
    count: int,
    rng: np.random.Generator,
) -> int:
    """Make ``count`` proposals, and return the new number of components.

    A birth takes an anchor, more often an early one, as the prior does. It draws the weight as for
    a cluster of one, and W from the posterior given the anchor. ``clusters`` is scratch space.
    """
    maps, weights, anchors, rows, offsets, totals, free, _ = components
    n = len(totals)
    trial = np.empty(n)
    current = log_likelihood(totals, free)
    for _ in range(count):
        born = rng.random() < 0.5
        slot = k if born else int(rng.random() * k)
        others = k if born else k - 1
        anchor = int(n * rng.random() ** 2) if born else anchors[slot]
        opening = opening_weight(alpha, theta, others)
        if anchor == 0 or opening == 0 or (born and not free[anchor]):
            continue
        clear(clusters, 0, base.kappa)
        update(clusters.factors, 0, x, anchor, 1.0)
        # The log odds of a birth, but for the points after the anchor.
        chance = (math.sqrt(anchor + 1) - math.sqrt(anchor)) / math.sqrt(n)
        odds = math.log(opening / (chance * (others + 1) * totals[anchor])) - offsets[anchor]
        odds += log_marginal(base, 1, log_det(clusters.factors, 0))
        if born:
            weights[k], anchors[k] = rng.standard_gamma(1 - alpha), anchor
            draw_map(clusters.factors[0], base.df + 1, maps[k], rng)
            fill_row(x, components, k)
            for i in range(n):
                trial[i] = totals[i] + rows[k, i]
        else:
            add_rows(rows, k, slot, trial)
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
