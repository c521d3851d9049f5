"""Rival filters of one series, and the law of the state that they give between them.

A filter can lose likely paths and cannot invent them. So at each state, the filter that gives it
the greater likelihood is the one that is right.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from lepage.models.statespace.describe import Figures, describe
from lepage.models.statespace.ending import square_roots
from lepage.models.statespace.likelihood import Filter, Filtered, Series
from lepage.models.statespace.merging import Components
from lepage.models.statespace.ramps import find_tilt
from lepage.models.statespace.system import System
from lepage.numerics.types import Bools, Floats

NEGLIGIBLE = -40.0  # a log-weight that no one observation makes up for
TRUSTED = 3  # rows at the end of a run of outliers, to which a ramp is made to climb


class Mixture(NamedTuple):
    """A filter's components after a step, and its log-likelihood so far.

    Under a tilt the ``log_weight`` can differ by far more than a float holds.
    """

    log_weight: Floats
    means: Floats
    covs: Floats
    loglik: float

    def filtered(self) -> Filtered:
        return Filtered(np.empty(0), np.empty(0), np.exp(self.log_weight), self.means, self.covs)

    def height(self, points: Floats) -> Floats:
        """The log of likelihood × density at these states, less a constant and correlations."""
        var = np.maximum(np.einsum("kaa->ka", self.covs), 1e-100)
        logs = self.log_weight - np.log(var).sum(axis=1) / 2
        for a in range(var.shape[1]):
            logs = logs - (points[:, a, None] - self.means[:, a]) ** 2 / (2 * var[:, a])
        peak = logs.max(axis=1)
        return self.loglik + peak + np.log(np.exp(logs - peak[:, None]).sum(axis=1))


def carry(run: Filter, sums: Components, rows: slice, loglik: float) -> tuple[Mixture, float]:
    """Take ``sums`` through these rows. Also gives the ``loglik`` for the next call."""
    loglik += run.advance(sums, rows)[0].sum()
    weight = sums.weight[: sums.size[0]]
    with np.errstate(divide="ignore"):
        logs = np.log(weight) + sums.log_factor[: len(weight)]
    kept, whole = np.flatnonzero(weight), np.logaddexp.reduce(logs)
    return Mixture(logs[kept] - whole, sums.mean[kept], sums.cov[kept], loglik + whole), loglik


def resume(run: Filter, mixture: Mixture) -> Components:
    """The heaviest of its components for which this filter has room."""
    sums, kept = run.start(), np.argsort(-mixture.log_weight)[: run.capacity]
    count = sums.size[0] = len(kept)
    sums.weight[:count] = np.exp(mixture.log_weight[kept])
    sums.mean[:count], sums.cov[:count] = mixture.means[kept], mixture.covs[kept]
    return sums


def blend(plain: Mixture, rival: Mixture) -> Mixture:
    """Nearly the greater of the two at each state: the plain one, plus the rival's excess."""
    some = rival.loglik + rival.log_weight > plain.loglik + NEGLIGIBLE
    if not some.any():
        return plain
    points = rival.means[some]
    excess = -np.expm1(np.minimum(plain.height(points) - rival.height(points), 0))
    kept = np.flatnonzero(some)[excess > 0]
    added = rival.loglik + rival.log_weight[kept] + np.log(excess[excess > 0])
    logs = np.append(plain.loglik + plain.log_weight, added)
    means, covs = (
        np.vstack([plain.means, rival.means[kept]]),
        np.vstack([plain.covs, rival.covs[kept]]),
    )
    whole = np.logaddexp.reduce(logs)
    return Mixture(logs - whole, means, covs, whole)


def started(system: System, mean: Floats, cov: Floats) -> System:
    """With a normal state of these moments before the first step."""
    return replace(system, mean=mean, factor=square_roots(cov), pivot=np.ones(len(mean)))


def climb(system: System, series: Series) -> Floats | None:
    """The tilt toward a ramp that ends at the last observations."""
    trusted: Bools = np.zeros(len(series.y), bool)
    trusted[np.flatnonzero(series.seen)[-TRUSTED:]] = True
    return find_tilt(system, series, trusted)


class Reading(NamedTuple):
    """Figures of a series' states. A draw past ``threshold`` scales is an outlier."""

    system: System
    series: Series
    level: float
    threshold: float

    def outliers(self, t: int, weight: Floats, means: Floats, covs: Floats) -> Floats:
        """The probability that each observation is one, if the state has this law."""
        rows, noises = self.series.rows[t], self.system.observation_noise
        errors = self.series.y[t] - [noise.loc for noise in noises] - means @ rows.T
        sd = np.sqrt(np.maximum(np.einsum("sa,kab,sb->ks", rows, covs, rows), 1e-300))
        limits = np.array([self.threshold * v.unit if v.heavy else np.inf for v in noises])
        beyond = sum(scipy.special.ndtr((side * errors - limits) / sd) for side in (-1, 1))
        return np.minimum(np.nan_to_num(weight @ beyond), 1)

    def figures(self, t: int, weight: Floats, means: Floats, covs: Floats) -> Figures:
        jumps = np.append(0.0, self.outliers(t, weight, means, covs))
        variances = np.maximum(np.diagonal(covs, axis1=1, axis2=2), 0)
        cloud = tuple(np.array([part.T], order="C") for part in (weight, means, variances))
        return describe(cloud, jumps[None], self.level)
