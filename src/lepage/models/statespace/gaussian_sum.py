"""A Gaussian-sum filter: the likelihood without random numbers.

The state's law is a weighted sum of normal *components*, and each noise a sum of normal *terms*.
Adding a noise to the state, or conditioning on an observation, gives each component a child for
each term. Children that are alike are then merged, where a particle filter would keep one of them
at random. With normal noise there is one component, and this is the Kalman filter.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.models.statespace.merging import (
    Components,
    Grid,
    Work,
    alerted,
    classify,
    coarser,
    merge,
)
from lepage.models.statespace.tilt import apply_factors, apply_tilt, drop_wide
from lepage.numerics.compile import lean_inline, lean_kernel
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import exp, from_bits, to_bits

HIDDEN = 0.1  # of a light child's worth: a difference between parents that is not worth keeping
# Parents above this weight, such as the parts of a rounding error, lie on the same side of the
# heaviest at step after step. Their errors add up, so they count by the square of their weight.
SIDE = 0.002


class Terms(NamedTuple):
    """The mixtures of the state's noises and then the observations'; j starts at ``start[j]``."""

    weight: Floats
    mean: Floats
    var: Floats
    start: Ints


@lean_inline
def _look(sums: Components, work: Work, row: Floats, lag: float) -> int:
    """Fill the views: ``row`` @ state less ``lag`` times the second state, then the later states.

    Gives the heaviest component.
    """
    size, weight, mean, cov, _ = sums
    u, views, best = work.direction, work.views, 0
    for a in range(len(row)):
        u[-1, a] = row[a] - lag if a == 1 else row[a]
    row = u[-1]
    for i in range(size[0]):
        best = i if weight[i] > weight[best] else best
        centre, var, along = 0.0, 0.0, 0.0
        for a in range(len(row)):
            centre += row[a] * mean[i, a]
            along += row[a] * u[i, a]
            for b in range(len(row)):
                var += row[a] * cov[i, a, b] * row[b]
        views[i, 0, 0], views[i, 0, 1], views[i, 0, 2] = centre, max(var, 0.0), along
        for f in range(1, views.shape[1]):
            views[i, f, 0], views[i, f, 1] = mean[i, f], max(cov[i, f, f], 0.0)
            views[i, f, 2] = u[i, f]
    return best


@lean_inline
def _move(sums: Components, work: Work, transition: Floats, offset: Floats) -> None:
    """Apply the transition to the first states. Those beyond it are constant coefficients."""
    size, _, mean, cov, _ = sums
    moving, d, rows = len(offset), mean.shape[1], work.merged_cov
    for i in range(size[0]):
        for a in range(moving):
            rows[1, 0, a] = offset[a]
            for b in range(d):
                rows[0, a, b] = 0.0
            for c in range(moving):
                rows[1, 0, a] += transition[a, c] * mean[i, c]
                for b in range(d):
                    rows[0, a, b] += transition[a, c] * cov[i, c, b]
        for a in range(moving):
            mean[i, a] = rows[1, 0, a]
            for b in range(moving, d):
                cov[i, a, b] = cov[i, b, a] = rows[0, a, b]
            for b in range(moving):
                cov[i, a, b] = 0.0
                for c in range(moving):
                    cov[i, a, b] += rows[0, a, c] * transition[b, c]


@lean_inline
def _add_noise(
    sums: Components, work: Work, terms: Terms, j: int, top: int, near: float, least: float
) -> int:
    """Make the children under noise j, and give their number.

    Once a term is so wide that a parent's difference from the heaviest one, ``top``, no longer
    shows in it, that one has the child in its place.
    """
    size, weight = sums.size, sums.weight
    views, child, parent = work.views, work.child, work.parent
    first, number = terms.start[j], terms.start[j + 1] - terms.start[j]
    count = number
    for k in range(number):
        child[0, k] = 0.0
    for i in range(size[0]):
        needed = -math.inf  # the variance of the narrowest term that hides the difference
        for f in range(views.shape[1] if i != top else 0):
            differs = (views[i, f, 0] - views[top, f, 0]) ** 2
            differs += abs(views[i, f, 1] - views[top, f, 1])
            excess = weight[i] * (1 + weight[i] / SIDE) * differs / least - views[top, f, 1]
            needed = max(needed, excess / views[i, f, 2] ** 2 if excess > 0 else -math.inf)
        # Terms too narrow to leave the parent's class make one child between them.
        slight, weak, pull, square, k = math.inf, 0.0, 0.0, 0.0, 0
        for f in range(views.shape[1]):
            if views[i, f, 2] != 0:
                slight = min(slight, near * views[i, f, 1] / views[i, f, 2] ** 2)
        while k < number and i != top:
            prior, size_k = (
                terms.weight[first + k],
                terms.mean[first + k] ** 2 + terms.var[first + k],
            )
            if size_k > slight or terms.var[first + k] > needed:
                break
            weak, pull, square = (
                weak + prior,
                pull + prior * terms.mean[first + k],
                square + prior * size_k,
            )
            k += 1
        if weak > 0:
            parent[count], child[0, count], child[1, count] = i, weight[i] * weak, pull / weak
            child[2, count] = square / weak - (pull / weak) ** 2
            count += 1
        for m in range(k, number):
            if terms.var[first + m] > needed:
                child[0, m] += weight[i]
                break
            parent[count], child[0, count] = i, weight[i] * terms.weight[first + m]
            child[1, count], child[2, count] = terms.mean[first + m], terms.var[first + m]
            count += 1
    held = 0.0
    for k in range(number):
        held += child[0, k]
        parent[k], child[0, k] = top, held * terms.weight[first + k]
        child[1, k], child[2, k] = terms.mean[first + k], terms.var[first + k]
    for c in range(count):
        child[3, c] = child[1, c] ** 2 + child[2, c]
    return count


@lean_inline
def _observe(
    sums: Components, work: Work, terms: Terms, j: int, row: Floats, y: float, with_cdf: int
) -> tuple[int, float, float]:
    """Make the children given y. Gives their number, and the log-density and cdf of y.

    Each parent keeps only its covariance given the signal, and the children add the signal's own.
    Nothing is then a difference of large variances, whatever the size of a jump.
    """
    size, weight, mean, cov, _ = sums
    u, child, parent = work.direction, work.child, work.parent
    d, spare, own = len(row), len(u) - 1, slice(terms.start[j], terms.start[j + 1])
    mass, shift, spread, power = child[0], child[1], child[2], child[3]
    prior, centre, noise = terms.weight[own], terms.mean[own], terms.var[own]
    count, below = 0, 0.0
    for i in range(size[0]):
        error, var = y, 0.0
        for a in range(d):
            error -= row[a] * mean[i, a]
            u[spare, a] = 0.0
            for b in range(d):
                u[spare, a] += cov[i, a, b] * row[b]
            var += row[a] * u[spare, a]
        for a in range(d):
            u[i, a] = u[spare, a] / var if var > 0 else 0.0
        for a in range(d):  # Joseph's form: the second projection removes the first one's rounding
            left = 0.0
            for b in range(d):
                cov[i, a, b] -= u[i, a] * u[spare, b]
                left += cov[i, a, b] * row[b]
            for b in range(d):
                cov[i, a, b] -= left * u[i, b]
        for k in range(len(prior)):
            c = np.uint64(count + k)
            parent[c], mass[c], power[c] = i, weight[i] * prior[k], max(var, 0.0)
            shift[c], spread[c] = error - centre[k], noise[k]
        count += len(prior)
    if with_cdf:
        for n in range(count):
            below += mass[n] * math.erfc(-shift[n] / math.sqrt(2 * (spread[n] + power[n]))) / 2
    lowest, total = to_bits(math.inf), 0.0
    for n in range(count):
        precision = 1 / (spread[n] + power[n])
        gain = power[n] * precision
        mass[n] *= math.sqrt(precision)
        power[n] = shift[n] ** 2 * precision / 2
        shift[n] *= gain
        spread[n] *= gain
        lowest = min(lowest, to_bits(power[n]))
    nearest = from_bits(lowest)
    for n in range(count):
        drop = power[n] - nearest
        mass[n] *= exp(-drop if drop < 500 else -500.0) * (drop < 500)  # nothing subnormal
        power[n] = 0.0
    for n in range(count):
        total += mass[n]
    for n in range(count):
        mass[n] *= 1 / total
    return count, math.log(total) - nearest - math.log(2 * math.pi) / 2, below


@lean_kernel
def gaussian_sum(
    y: Floats,
    rows: Floats,
    transition: Floats,
    offset: Floats,
    loading: Floats,
    lag: Floats,
    surprise: Floats,
    tilt: Floats,
    order: Ints,
    terms: Terms,
    sums: Components,
    work: Work,
    grids: tuple[Grid, Grid],
    loglik: Floats,
    cdf: Floats,
) -> None:
    """Carry ``sums`` through y (time, series), and add to each step's ``loglik``.

    The signals at step t are rows[t] @ state, and the dynamics are those of ``Dynamics``.
    ``cdf`` is filled, and merging takes place under ``tilt``, unless those are empty. The noises
    act in this ``order``. Of the ``grids``, the first serves after a state's noise, when the signal
    is viewed with a ``lag``, and the second after an observation. ``surprise[t]`` is of the steps
    from t on, or NaN. The filter stops at a log-likelihood that is not finite.
    """
    u, series = work.direction, y.shape[1]
    moving, sources = offset.shape[1], len(terms.start) - 1 - series
    timed = loading.shape[2] > sources
    for t in range(len(y)):
        _move(sums, work, transition[t], offset[t])
        tilted, seen = False, 0
        for stage in range(len(order)):
            j, count = order[stage], 0
            row = rows[t, max(j - sources, 0)]
            if j < sources:
                acts = False
                for a in range(u.shape[1]):
                    effect = loading[t, a, j] if a < moving else 0.0
                    u[-2, a] = loading[t, a, sources + j] if timed and a < moving else 0.0
                    acts |= effect != 0
                    for i in range(sums.size[0]):
                        u[i, a] = effect
                if terms.start[j + 1] - terms.start[j] == 1 or not acts:  # a standard normal
                    for i in range(sums.size[0]):
                        for a in range(moving):
                            for b in range(moving):
                                sums.cov[i, a, b] += u[i, a] * u[i, b] + u[-2, a] * u[-2, b]
                    continue
            elif math.isnan(y[t, j - sources]):
                continue
            else:
                if len(tilt) and not tilted:
                    drop_wide(sums, tilt[t, :-1], tilt[t, -1])
                    apply_tilt(sums, work, tilt[t, :-1], 1.0)
                    loglik[t] += apply_factors(sums)
                    tilted = True
                seen += 1
                count, log, below = _observe(sums, work, terms, j, row, y[t, j - sources], len(cdf))
                loglik[t] += log
                if not math.isfinite(log):
                    return
                if len(cdf):
                    cdf[t] = below
            top = _look(sums, work, row, 0.0 if seen else lag[t])
            tried = alerted(grids[int(j >= sources)], surprise[t + (seen == series)])
            if j < sources:
                count = _add_noise(
                    sums, work, terms, j, top, tried.octaves / 4, tried.light * HIDDEN
                )
            classes, pairs = -1, 0
            while classes < 0:
                classes, pairs = classify(work, count, tried)
                tried = coarser(tried)
            merge(sums, work, classes, pairs)
        if tilted:
            apply_tilt(sums, work, tilt[t, :-1], -1.0)
