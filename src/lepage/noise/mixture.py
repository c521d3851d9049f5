"""Any family's law as a finite mixture of normal laws, which is the form that filters take.

The components start on a ladder of standard deviations, each displaced toward the heavier tail in
proportion to its width. EM steps on a quadrature grid then lower the Kullback–Leibler divergence
from the law. At EM's fixed point the mixture has the law's mass, mean and variance under every
component, so the ripple that is left biases neither a scale nor a tail index.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import summing_kernel
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp

RUNG = 0.6  # log of the ratio of neighbouring sds; a symmetric power tail then ripples by 0.5%
MAX_LEAN = 2.5  # a component's mean over its sd; its wrong side then holds 0.1% of its far mass
EM_STEPS = 60  # more lower the divergence by less than a finer ladder does at the same cost
PIECES = 6  # most parts of a step of rounding: noise under a twelfth of a step is not resolved

_NEAR_MODE = np.sinh(np.linspace(-2.5, 2.5, 61)) / 2
_PROBES, _WIDTHS = np.append(_NEAR_MODE, [-30, 30, -60, 60]), np.gradient(_NEAR_MODE)


class Normals(NamedTuple):
    """A mixture of normal laws."""

    weight: Floats
    mean: Floats
    var: Floats

    def scaled(self, loc: float, scale: float) -> "Normals":
        """The law of loc + scale·Z."""
        return Normals(self.weight, loc + scale * self.mean, scale**2 * self.var)


STANDARD_NORMAL = Normals(np.ones(1), np.zeros(1), np.ones(1))


@summing_kernel
def _em(x: Floats, mass: Floats, weight: Floats, mean: Floats, var: Floats, steps: int) -> None:
    """Fit the mixture to points ``x`` of probability ``mass``."""
    part, ratio = np.empty((len(weight), len(x))), np.empty(len(x))
    for _ in range(steps):
        for i in range(len(x)):
            ratio[i] = 1e-300
        for k in range(len(weight)):
            height, centre, decay = weight[k] / math.sqrt(var[k]), mean[k], -0.5 / var[k]
            for i in range(len(x)):
                power = decay * (x[i] - centre) ** 2
                part[k, i] = (height if power > -300 else 0.0) * exp(max(power, -300.0))
                ratio[i] += part[k, i]
        for i in range(len(x)):
            ratio[i] = mass[i] / ratio[i]
        for k in range(len(weight)):
            total, first, second, centre = 0.0, 0.0, 0.0, mean[k]
            for i in range(len(x)):
                share = part[k, i] * ratio[i]
                total += share
                first += share * (x[i] - centre)
                second += share * (x[i] - centre) ** 2
            weight[k] = total
            if total > 1e-200:
                mean[k] += first / total
                # In a light tail a component would otherwise collapse on one point of the grid.
                var[k] = max(second / total - (first / total) ** 2, 0.9 * var[k])


def normal_mixture(logpdf: Callable[[Floats], Floats], reach: float, fineness: float) -> Normals:
    """The mixture for a standard unimodal law, good out to ``reach`` on both sides.

    The number of components grows in proportion to ``fineness``. At 1 the divergence from the law
    is about 1e-5.
    """
    far = max(reach, 30.0)
    probes = logpdf(_PROBES)
    near, (left, right, *further) = probes[:-4], probes[-4:].tolist()
    peak = np.exp(16 * (near - near.max())) * _WIDTHS
    peak /= peak.sum()
    mode = _NEAR_MODE @ peak
    # The 16th power of a density has a quarter of its peak's width. The ladder starts at a half.
    narrowest = 2 * math.sqrt((_NEAR_MODE - mode) ** 2 @ peak)
    # Components N(cσ, σ²) give power tails in the ratio exp(2.8c), near enough for any index.
    lean = min(max((max(right, -60) - max(left, -60)) / 2.8, -MAX_LEAN), MAX_LEAN)
    # A component covers a narrower range of log |x| if it leans, or if the tail falls steeply.
    steepness = min(max((max(left, right) - max(further)) / math.log(2) / 3, 1), 6)
    rung = RUNG / math.sqrt((1 + lean**2 / 4) * steepness) / fineness
    sd = narrowest * np.exp(rung * np.arange(math.log(far / narrowest) / rung + 1))

    spacing = rung / 3
    count = math.ceil(math.asinh(8 * sd[-1] / narrowest) / spacing)
    u = spacing * np.arange(1 - count, count)
    x = mode + narrowest * np.sinh(u)
    mass = np.exp(logpdf(x)) * narrowest * np.cosh(u) * spacing
    weight = np.interp(sd, x, mass) + np.interp(-sd, x, mass) + 1e-200
    mixture = Normals(weight, mode + lean * (sd - narrowest), sd**2)
    _em(x, mass, *mixture, round(EM_STEPS * fineness**2))
    # What lies past the grid goes to one component, so wide that it adds no density within reach.
    beyond = 1 - mixture.weight.sum(), mode, (1e3 * x[-1]) ** 2
    whole = np.empty((3, len(sd) + 1))
    whole[:, :-1], whole[:, -1] = mixture, beyond
    order = whole[2, : len(sd) + (beyond[0] > 1e-6)].argsort()
    return Normals(*whole.take(order[whole[0, order] > 1e-150], axis=1))


def with_rounding(mixture: Normals, step: float) -> Normals:
    """The law of the noise plus a uniform error over one ``step``.

    Its density at y − x is the probability that x + noise rounds to y, over the step. The uniform
    law is cut into parts at most two sds wide, and each part adds its variance to a component.
    """
    weight, mean, var = mixture
    least = (step / PIECES / 2) ** 2
    if (narrow := var < least).any():
        total = weight[narrow].sum()
        pooled = total, weight[narrow] @ mean[narrow] / total, least
        weight, mean, var = (
            np.append(first, part[~narrow]) for first, part in zip(pooled, mixture, strict=True)
        )
    pieces = np.clip(np.ceil(step / np.sqrt(var) / 2), 1, PIECES).astype(np.int64)
    place = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    own = np.repeat(np.arange(len(pieces)), pieces)
    weight, mean, var, pieces = weight[own], mean[own], var[own], pieces[own]
    centre = step * ((place + 0.5) / pieces - 0.5)
    return Normals(weight / pieces, mean + centre, var + (step / pieces) ** 2 / 12)
