"""Rows with missing cells: each label is drawn from the cells that are there, and then the rest."""

import math

import numpy as np

from lepage.models.mixture.clusters import Clusters
from lepage.models.mixture.components import draw_map, log_fall
from lepage.models.mixture.state import State
from lepage.models.mixture.triangular import factor, solve, solve_transposed
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Bools, Floats, Ints


@subroutine
def _marginal(
    w: Floats, row: Floats, absent: Bools, v: Floats, u: Floats, places: Ints
) -> tuple[float, float, int]:
    """One block's squared distance and log-determinant term in the cells that are there.

    Also returns the number m of the others, whose ``places`` it writes. Given the rest, those have
    the precision Vᵀ V and lie at V⁻¹ u from their values in ``row``.
    """
    width, m = len(row), 0
    for c in range(1, width):
        if absent[c]:
            places[m], u[m] = c, 0.0
            for other in range(m + 1):
                v[m, other] = 0.0
            m += 1
    distance = log_root = 0.0
    for r in range(1, width):
        y = 0.0
        for c in range(r + 1):
            y += w[r, c] * row[c]
        distance += y * y
        log_root += math.log(w[r, r])
        for a in range(m):
            if places[a] <= r:
                u[a] -= w[r, places[a]] * y
                for b in range(a + 1):
                    v[a, b] += w[r, places[a]] * w[r, places[b]]
    log_root -= factor(v, m) / 2
    solve_transposed(v, u, m)
    for a in range(m):
        distance -= u[a] ** 2
    return max(distance, 0.0), log_root, m


@subroutine
def _draw_maps(
    clusters: Clusters, k: int, df: float, root: Floats, rng: np.random.Generator
) -> Floats:
    """Each component's W, drawn from its posterior, for points that are not whitened."""
    blocks, d, _ = root.shape
    maps = np.empty((k, blocks, d + 1, d + 1))
    for j in range(k):
        draw_map(clusters.factors[j], df + clusters.sizes[j], maps[j], rng)
        for g in range(blocks):
            for r in range(1, d + 1):
                solve_transposed(root[g], maps[j, g, r, 1:], r)
    return maps


@kernel
def impute(
    data: Floats,
    absent: Bools,
    rows: Ints,
    state: State,
    clusters: Clusters,
    k: int,
    rng: np.random.Generator,
) -> None:
    """Draw the label, the weight and the ``absent`` cells (row, block, column) of some ``rows``.

    A row that is alone in its cluster stays there. ``clusters`` is out of date afterwards.
    """
    blocks, width, _ = data.shape
    labels, scales, root, (_, df, tail, alpha, _) = state
    maps, sizes = _draw_maps(clusters, k, df, root, rng), clusters.sizes
    row, places = np.empty((blocks, width)), np.empty(width, np.int64)
    v, u = np.empty((width, width)), np.empty(width)
    for at, i in enumerate(rows):
        seen = blocks * (width - 1)
        for g in range(blocks):
            for c in range(width):
                row[g, c] = data[g, c, i]
                seen -= absent[at, g, c]
        own, best, chosen, reach = labels[i], -math.inf, labels[i], 0.0
        sizes[own] -= 1
        for j in range(k):
            if j == own or sizes[own]:
                distance, score = 0.0, math.log(sizes[j] - alpha) if sizes[own] else 0.0
                for g in range(blocks):
                    part, log_root, _ = _marginal(maps[j, g], row[g], absent[at, g], v, u, places)
                    distance, score = distance + part, score + log_root
                score -= log_fall(tail, seen, distance) + math.log(rng.standard_exponential())
                if score > best:  # with Gumbel noise, the highest score is a draw
                    best, chosen, reach = score, j, distance
        labels[i] = chosen
        sizes[chosen] += 1
        if tail < math.inf:
            scales[i] = math.sqrt(2 * rng.standard_gamma((tail + seen) / 2) / (tail + reach))
        for g in range(blocks):
            m = _marginal(maps[chosen, g], row[g], absent[at, g], v, u, places)[2]
            for a in range(m):
                u[a] += rng.standard_normal() / scales[i]
            solve(v, u, m)
            for a in range(m):
                data[g, places[a], i] += u[a]
