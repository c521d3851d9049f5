"""The components of a Gaussian-sum filter, and how their children are merged.

A *child* differs from its parent along one direction u: it has mean m + shift·u and covariance
P + spread·u·uᵀ. So it is a few numbers. Children of nearly the same mean and variance fall in one
*class*, which becomes a component with their moments, and matrices are touched only once for each
parent in a class.
"""

import math
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import lean_inline
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import from_bits, to_bits

# Light children are most and matter least. Their classes double in width for each three octaves
# of worth below the light, which keeps worth × width³, and so their error, about even.
TIER_OCTAVES, TIERS = 3.0, 2.0
CARE, MOST_CARE = 0.3, 20.0  # the share of a surprise, up to this, that lowers the thresholds

_OCTAVE = float(1 << 52)  # read as an integer, a float grows by this much when it doubles
_ONE = float(1023 << 52)
_INDEX = (1 << 30) - 1  # the low bits of a weight, which can carry its index
_SCRAMBLE = 0x2545F4914F6CDD1D  # odd, with evenly mixed bits: a multiplicative hash


class Grid(NamedTuple):
    """In each view a class spans this many ``octaves`` of variance, and ``sds`` of the mean.

    If later data fell on a child that is w times as far and wide as the heaviest, and z of its own
    sds away, it would spare the others a jump and so gain the factor z·w^``power``. Its *worth* is
    its weight times that gain, which is at most ``most_gain`` in the first view, and
    ``later_gain`` in the others. A child has a wider class
    if it is worth under ``light``, and is dropped under ``least``.
    """

    octaves: float
    sds: float
    light: float
    least: float
    power: float
    most_gain: float = math.inf
    later_gain: float = math.inf


class Components(NamedTuple):
    """Room for a sum of normal laws, of which ``size[0]`` are in use.

    Under a tilt, a weight lacks the factor exp(``log_factor``), which a float might not hold.
    """

    size: Ints
    weight: Floats
    mean: Floats
    cov: Floats
    log_factor: Floats


class Work(NamedTuple):
    """Scratch. A *view* is a linear function of the state by which components are compared."""

    direction: Floats  # (parent, state), then a row for a kick's timing and a spare one
    views: Floats  # (parent, view, mean | variance | direction)
    child: Floats  # (weight | shift | spread | timing | worth | width | views' moments, child)
    parent: Ints  # of each child
    key: Ints  # of its class
    kept: Ints  # the children that are not left out
    pair: Floats  # (pair, weight | first shift | shift | square | spread | timing), as sums
    link: Ints  # (pair, parent | class)
    table: Ints  # (slot, key | class), a hash table
    last: Ints  # (class, slot | latest pair)
    merged_mean: Floats
    merged_cov: Floats


def new_components(capacity: int, mean: Floats, cov: Floats) -> Components:
    """One normal law, with room for more."""
    means, covs = np.empty((capacity, *mean.shape)), np.empty((capacity, *cov.shape))
    means[0], covs[0] = mean, cov
    return Components(np.ones(1, np.int64), np.ones(capacity), means, covs, np.zeros(capacity))


def new_work(capacity: int, states: int, views: int, terms: int) -> Work:
    """Scratch for this many components, and for noises of at most this many terms."""
    children = capacity * terms
    return Work(
        np.zeros((capacity + 2, states)),
        np.empty((capacity, views, 3)),
        np.empty((6 + 2 * views, children)),
        np.empty(children, np.int64),
        np.empty(children, np.int64),
        np.empty(children, np.int64),
        np.empty((children, 6)),
        np.empty((children, 2), np.int64),
        np.full((4 << capacity.bit_length(), 2), -1),
        np.empty((capacity, 2), np.int64),
        np.empty((capacity, states)),
        np.empty((capacity, states, states)),
    )


@lean_inline
def classify(work: Work, count: int, grid: Grid) -> tuple[int, int]:
    """Sum the children by parent and class. Gives the numbers of classes and of such pairs.

    One class is centred on the heaviest child. There are -1 classes if they outgrow the room.
    """
    _, views, child, parent, keys, kept, pair, link, table, last, _, _ = work
    mass, shifts, spreads = child[0], child[1], child[2]
    heaviest = 0
    for c in range(count):
        child[4, c] = 0.0
        heaviest = max(heaviest, to_bits(mass[c]) & ~_INDEX | c)  # an argmax that vectorises
    best, worth, width = heaviest & _INDEX, child[4], child[5]
    for f in range(views.shape[1]):
        centre, var = child[6 + 2 * f], child[7 + 2 * f]
        for c in range(count):
            own = np.uint64(parent[c])
            centre[c] = views[own, f, 0] + shifts[c] * views[own, f, 2]
            var[c] = views[own, f, 1] + spreads[c] * views[own, f, 2] * views[own, f, 2]
        # A float's bits stand for its logarithm, which is near enough and several times faster.
        middle, origin = centre[best], to_bits(var[best] + 1e-300)
        most = grid.later_gain if f else grid.most_gain
        for c in range(count):
            centre[c] -= middle
            square = to_bits(var[c] + centre[c] * centre[c])
            log_gain = grid.power * max(square - origin, 0) + (square - to_bits(var[c]))
            worth[c] += min(from_bits(int(_ONE + min(log_gain / 2, _ONE))), most)
    for c in range(count):
        worth[c] *= mass[c]
        tier = np.ceil((to_bits(grid.light) - to_bits(worth[c])) / (TIER_OCTAVES * _OCTAVE))
        tier = min(max(tier, 0.0), TIERS)
        keys[c], width[c] = int(tier), from_bits(int(_ONE + tier * _OCTAVE))
    for f in range(views.shape[1]):
        centre, var = child[6 + 2 * f], child[7 + 2 * f]
        origin = to_bits(var[best] + 1e-300)
        for c in range(count):
            height = width[c] * grid.octaves * _OCTAVE
            ring = np.floor((to_bits(var[c]) - origin) / height + 0.5)
            inverse_sd = from_bits(int(1.5 * _ONE - (origin + ring * height) / 2))
            place = np.floor(centre[c] * inverse_sd / (width[c] * grid.sds) + 0.5)
            place = place if abs(place) < 1e15 else 1e15
            keys[c] = ((keys[c] * _SCRAMBLE + int(ring)) * _SCRAMBLE + int(place)) * _SCRAMBLE
    worth[best], survivors = math.inf, 0
    for c in range(count):
        kept[np.uint64(survivors)] = c
        survivors += (mass[c] > 1e-290) & (worth[c] >= grid.least)
    classes, pairs, mask = 0, 0, len(table) - 1
    for s in range(survivors):
        n = np.uint64(kept[s])
        i, key, weight, shift, spread = parent[n], keys[n], mass[n], shifts[n], spreads[n]
        slot = (key >> 40) & mask
        while table[slot, 1] >= 0 and table[slot, 0] != key:
            slot = (slot + 1) & mask
        k = table[slot, 1]
        if k < 0:
            if classes == len(last):
                pairs = -1
                break
            k, classes = classes, classes + 1
            table[slot, 0], table[slot, 1], last[k, 0], last[k, 1] = key, k, slot, -1
        p = last[k, 1]
        if p < 0 or link[p, 0] != i:
            p = last[k, 1] = pairs
            link[p, 0], link[p, 1], pairs = i, k, pairs + 1
            pair[p, 0], pair[p, 1], pair[p, 2], pair[p, 3] = weight, shift, 0.0, 0.0
            pair[p, 4], pair[p, 5] = weight * spread, weight * child[3, n]
        else:
            shift -= pair[p, 1]
            pair[p, 0] += weight
            pair[p, 2] += weight * shift
            pair[p, 3] += weight * shift * shift
            pair[p, 4] += weight * spread
            pair[p, 5] += weight * child[3, n]
    for k in range(classes):
        table[last[k, 0], 1] = -1
    return (classes if pairs >= 0 else -1), pairs


@lean_inline
def coarser(grid: Grid) -> Grid:
    """The grid to try when the classes outgrow the room."""
    octaves, sds, light, least, power, most, later = grid
    return Grid(1.25 * octaves, 1.25 * sds, 2 * light, 4 * least, power, most, later)


@lean_inline
def alerted(grid: Grid, surprise: float) -> Grid:
    """The grid for a step after which the data are less likely than usual by exp(``surprise``).

    No child can gain much more than that. Before a great surprise, several rare events together
    may gain more than each would, so lighter children count.
    """
    octaves, sds, light, least, power, most, later = grid
    care, gain = math.exp(CARE * min(surprise, MOST_CARE)), math.exp(surprise)
    if math.isnan(surprise):
        care, gain = 1.0, math.inf
    return Grid(
        octaves, sds, light / care, least / care, power, most * gain / care, later * gain / care
    )


@lean_inline
def merge(sums: Components, work: Work, classes: int, pairs: int) -> None:
    """Replace the components by the classes that ``classify`` has made of their children."""
    states = sums.mean.shape[1]
    if states == 2:  # compiled apart, since loops over two states cost more than their bodies
        _merge(2, sums, work, classes, pairs)
    else:
        _merge(states, sums, work, classes, pairs)


@lean_inline
def _merge(d: int, sums: Components, work: Work, classes: int, pairs: int) -> None:
    size, weight, mean, cov, _ = sums
    u, pair, link, new_mean, new_cov = (
        work.direction,
        work.pair,
        work.link,
        work.merged_mean,
        work.merged_cov,
    )
    total, delay, gap = 0.0, u[-2], u[-1]
    for k in range(classes):
        weight[k] = 0.0
        for a in range(d):
            new_mean[k, a] = 0.0
            for b in range(d):
                new_cov[k, a, b] = 0.0
    for p in range(pairs):  # Welford's update, which suffers nothing from a large common mean
        i, c, w = np.uint64(link[p, 0]), np.uint64(link[p, 1]), pair[p, 0]
        shift = pair[p, 2] / w
        spread = max(pair[p, 3] - pair[p, 2] * shift, 0.0) + pair[p, 4]
        share = w / (weight[c] + w)
        between, timing = weight[c] * share, pair[p, 5]
        weight[c] += w
        total += w
        for a in range(d):
            gap[a] = mean[i, a] + (pair[p, 1] + shift) * u[i, a] - new_mean[c, a]
            new_mean[c, a] += share * gap[a]
        for a in range(d):
            along, across, late = spread * u[i, a], between * gap[a], timing * delay[a]
            for b in range(a + 1):
                new_cov[c, a, b] += (
                    w * cov[i, a, b] + along * u[i, b] + across * gap[b] + late * delay[b]
                )
    size[0] = classes
    for k in range(classes):
        inverse = 1 / weight[k]
        weight[k] /= total
        for a in range(d):
            mean[k, a] = new_mean[k, a]
            for b in range(a + 1):
                cov[k, a, b] = cov[k, b, a] = new_cov[k, a, b] * inverse
