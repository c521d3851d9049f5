"""The search for the best parameters: the posterior's mode, or the maximum of the likelihood."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np

from lepage.inference.ascent import Ascent
from lepage.inference.optimise import Maximum
from lepage.inference.priors import Prior, constrained, tabulate, unconstrain
from lepage.inference.surrogate import log_priors
from lepage.models.statespace.marginal import ROUGH, Marginal
from lepage.models.statespace.noise import shape_names
from lepage.noise.families import FAMILIES
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats

# The starts, as multiples of the priors' medians: from a state that outruns the noise to one that
# moves only by jumps. Each has the tails' weight, from 0 for normal to 1 for Cauchy's.
STATE_STARTS = ((1.5, 0.25), (0.4, 0.25), (0.05, 0.6), (0.003, 1.0))
OBSERVATION_STARTS = ((1.5, 0.2), (0.3, 0.5))
WIDER = 4.0  # a climb can correct a start whose scales are off by this factor
LONG = 400  # observations from which the slopes' products give the estimates' correlations
ROUGH_GAIN = 0.5  # in the log-density, over one standard error from a top
VANISHING = 1e-6  # of its prior's median: a scale this small is at its boundary of 0


def best_starts(marginal: Marginal) -> list[Floats]:
    """The likeliest values with a wide observation noise and with a narrow one, the better first.

    One climb is not enough: either noise can explain the series while the other has no say.
    """
    unknowns, starts = marginal.unknowns, []
    for state, observation in product(STATE_STARTS, OBSERVATION_STARTS):
        named = {one.name: _median(one.prior) for one in unknowns.free}
        for prefix, source in unknowns.sources.items():
            factor, heaviness = observation if prefix == "observation" else state
            if isinstance(source, str):
                names = [f"{prefix}_{name}" for name in shape_names(source)]
                named |= dict(zip(names, FAMILIES[source].guess(heaviness), strict=True))
                named[f"{prefix}_scale"] = factor * named.get(f"{prefix}_scale", 1.0)
        starts.append([_inside(one.prior, named[one.name]) for one in unknowns.free])
    distinct, places = np.unique(starts, axis=0, return_inverse=True)
    sums = thread_map(lambda values: marginal(values, ROUGH).terms.sum(), distinct)
    if not np.isfinite(max(sums)):
        raise ValueError("the model cannot explain the series: an observation needs some noise")
    groups = places.reshape(len(STATE_STARTS), -1).T
    best = {max(group, key=sums.__getitem__) for group in groups}
    return [_widened(marginal, distinct[k], sums[k]) for k in sorted(best, key=lambda k: -sums[k])]


def _widened(marginal: Marginal, values: Floats, loglik: float) -> Floats:
    """With all scales raised together while that gains, as for a wild value in normal noise.

    A climb would raise whichever scale gains first, and leave the other too small to have a slope.
    """
    free = marginal.unknowns.free
    factors = np.array([WIDER if one.name.endswith("_scale") else 1 for one in free])
    while True:
        wider = np.array([*map(_inside, (one.prior for one in free), values * factors)])
        if not (found := marginal(wider, ROUGH).terms.sum()) > loglik + ROUGH_GAIN:
            return values
        values, loglik = wider, found


def _median(prior: Prior) -> float:
    """Of a log-normal prior; for any other, a value of its size."""
    return max(prior.loc, 0.0) + prior.scale


def _inside(prior: Prior, value: float) -> float:
    return constrained(tabulate([prior]), np.array([unconstrain(prior.low, prior.high, value)]))[0]


def posterior_mode(marginal: Marginal, starts: list[Floats]) -> Maximum:
    """Roughly, in the sampler's coordinates."""
    priors = tabulate([one.prior for one in marginal.unknowns.free])

    def terms(point: Floats) -> Floats:
        loglik = marginal(constrained(priors, point), ROUGH).terms
        return np.append(loglik, log_priors(priors, point[None]))

    points = [np.array([*map(unconstrain, priors[:, 0], priors[:, 1], start)]) for start in starts]
    # By default the priors' sds are 1 between two bounds, and 2 otherwise.
    reach, box = np.where(priors[:, 1] < math.inf, 1.0, 2.0), np.full(len(priors), math.inf)
    ascent = Ascent(terms, -box, box, reach)
    top, curvature = _highest(ascent, points)
    return top if marginal.template.jumps else ascent.finish(top, curvature, ROUGH_GAIN)


def _highest(ascent: Ascent, points: Iterable[Floats]) -> tuple[Maximum, Floats]:
    """The best of rough climbs, which stop within about a standard error of a top."""
    tops = [ascent.climb(point, ROUGH_GAIN, False) for point in points]
    return max(tops, key=lambda top: top[0].value)


def maximum_likelihood(marginal: Marginal, starts: list[Floats]) -> tuple[Marginal, Maximum]:
    """The maximum, in the logarithms of scales and of degrees of freedom."""
    free = marginal.unknowns.free
    logs = np.array([one.logarithmic for one in free])
    low = np.array([one.prior.low or VANISHING * one.prior.scale for one in free])
    high = np.array([one.prior.high for one in free])
    low, high, *points = (np.log(x, np.array(x), where=logs) for x in (low, high, *starts))
    reach = np.array([2 * one.reach if one.prior.high < math.inf else one.reach for one in free])

    def ascent(level: int, spacing: float) -> Ascent:
        def terms(point: Floats) -> Floats:
            return marginal(np.where(logs, np.exp(point), point), level).terms

        return Ascent(terms, low, high, reach, spacing)

    rough, curvature = _highest(ascent(ROUGH, 1.0), points)
    marginal = marginal.recentred(np.where(logs, np.exp(rough.point), rough.point))
    # The gain is half the squared distance from the top, in standard errors.
    fine, tolerance = (ascent(0, 0.02), 1e-7) if marginal.exact else (ascent(0, 1.0), 0.1)
    top, curvature = fine.climb(rough.point, tolerance, True, curvature)
    if not (top.converged or marginal.exact):  # the filter's roughness can hide a flat top
        fine = ascent(1, 1.0)
        top, curvature = fine.climb(top.point, tolerance, True, curvature)
    # A state that cannot jump may be far from true, and the slopes' products are then no guide.
    if marginal.template.jumps and marginal.data.n >= LONG:
        return marginal, top
    return marginal, fine.finish(top, curvature, tolerance)
