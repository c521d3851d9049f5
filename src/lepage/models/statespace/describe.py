"""From clouds of particles to the figures that a user reads."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from lepage.inference.particles import lattice, systematic
from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats

POINTS = 987  # behind each quantile; a Fibonacci number suits the golden lattice


class Figures(NamedTuple):
    """Arrays (time, state), then (time, 1) for a jump and (time, series) for an outlier."""

    state_mean: Floats
    state_sd: Floats
    state_median: Floats
    state_low: Floats
    state_high: Floats
    jump_probability: Floats
    outlier_probability: Floats


@cache
def _scores() -> Floats:
    """Evenly spaced normal quantiles, in an order in which every short run is well spread."""
    ranks = np.argsort(np.argsort(np.arange(POINTS) * lattice(1) % 1))
    return np.array([NormalDist().inv_cdf((rank + 0.5) / POINTS) for rank in ranks])


@kernel
def _scatter(weight: Floats, mean: Floats, var: Floats, scores: Floats, points: Floats) -> None:
    """Points (time, state, ·) of equal weight that follow each cloud."""
    picks = np.empty(len(scores), np.int64)
    for t in range(len(weight)):
        systematic(weight[t], 0.5, picks)
        for k in range(mean.shape[1]):
            for i in range(len(picks)):
                points[t, k, i] = mean[t, k, picks[i]] + scores[i] * math.sqrt(var[t, k, picks[i]])


def describe(clouds: Sequence[Any], jumps: Floats, level: float) -> Figures:
    """Figures of the last clouds, one for each row of the probabilities ``jumps``.

    ``clouds`` starts with the weights, means and variances, as ``Clouds`` does.
    """
    weight, means, variances = (part[-len(jumps) :] for part in clouds[:3])
    mean = np.einsum("tn,tkn->tk", weight, means)
    sd = np.sqrt(np.einsum("tn,tkn->tk", weight, variances + (means - mean[..., None]) ** 2))
    if weight.shape[1] == 1:
        reach = NormalDist().inv_cdf((1 + level) / 2) * sd
        quantiles = [mean, mean - reach, mean + reach]
    else:
        points = np.empty((*mean.shape, POINTS))
        _scatter(weight, means, variances, _scores(), points)
        points.sort()
        shares = 0.5, (1 - level) / 2, (1 + level) / 2
        quantiles = [points[..., min(int(p * POINTS), POINTS - 1)].copy() for p in shares]
    return Figures._make([mean, sd, *quantiles, jumps[:, :1], jumps[:, 1:]])


def gather(parts: list[Figures]) -> Figures:
    """The figures of successive stretches, end to end."""
    return Figures(*map(np.concatenate, zip(*parts, strict=True)))
