"""The expected shortfall of a forecast that mixes draws of the parameters.

The mean beyond the mixture's value at risk is the mean of the draws' own shortfalls, plus a margin
for their disagreement on where the tail begins. The margin hangs on no far tail. The draws' mean
does, and one draw can make it infinite, so it is winsorised.
"""

import math
from functools import reduce

import numpy as np

from lepage.inference.predictive import Predictive
from lepage.models.forecasting.strata import partial_means
from lepage.numerics.types import Floats

# Of the distance from the draws' median to their milder quartile. Normal draws are cut at 4 sd.
WINSOR = 6.0
# The tail shares that are tried: p times powers of this ratio, from the least. A margin is then
# short by at most 0.5% of the shortfall's distance from the value at risk.
RATIO, LEAST_POWER = 1.2, -25


def tail_mean(ordered: Floats, p: float, upper: bool) -> Floats:
    """The mean of the lowest or highest share p, along the last axis."""
    size = ordered.shape[-1]
    weights = np.clip(p * size - np.arange(math.ceil(p * size)), 0, 1)
    tail = (ordered[..., ::-1] if upper else ordered)[..., : len(weights)]
    return tail @ weights / weights.sum()


def of_law(law: Predictive, p: float, upper: bool) -> Floats:
    """Each draw's shortfall, and its part of the margin, (2, draw, row).

    E[(q − Y)⁺] is the greatest of uq − E[Y; Y in its lowest share u] over u.
    """
    shares = p * RATIO ** np.arange(LEAST_POWER, -math.log(p) / math.log(RATIO))
    means, scales = partial_means(law.noises, shares, upper).T[..., None] / p, law.scales
    limits = ((law.isf(p) if upper else law.ppf(p)) - law.centres) / scales
    own, outer = means[-LEAST_POWER], np.maximum if upper else np.minimum
    gaps = (
        mean - own - (share / p - 1) * limits for share, mean in zip(shares, means, strict=True)
    )
    return np.array([law.centres + scales * own, scales * reduce(outer, gaps)])


def of_paths(ordered: Floats, p: float, upper: bool) -> Floats:
    """The same for one row, from values (draw, path) that rise for each draw."""
    own, count = tail_mean(ordered, p, upper), math.ceil(p * ordered.size)
    place, outer = (-count, np.maximum) if upper else (count - 1, np.minimum)
    limit = np.partition(ordered, place, None)[place]
    with np.errstate(invalid="ignore"):  # of a draw that overflows
        beyond = limit + outer(ordered - limit, 0).mean(axis=1) / p
        return np.array([own, beyond - own])[..., None]


def mixed(parts: Floats, upper: bool) -> Floats:
    """By row, from those two parts. It is infinite if their median is."""
    (own, margins), levels = parts, [0.5, 0.25 if upper else 0.75]
    middle, mild = np.quantile(own, levels, axis=0, method="inverted_cdf")
    finite = np.isfinite(own)
    margin = np.where(finite, margins, 0).sum(axis=0) / np.maximum(finite.sum(axis=0), 1)
    with np.errstate(invalid="ignore"):
        reach = WINSOR * np.abs(middle - mild)
        centre = np.clip(own, middle - reach, middle + reach).mean(axis=0)
    return np.where(np.isfinite(middle), centre + margin, middle)
