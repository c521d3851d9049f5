"""The likelihood of the noises' parameters, with the states and the coefficients integrated out.

The constant coefficients are carried as further states. Under their flat prior, a filter could
not tell an outlier in the first cycles of a season from the season itself. So it runs under a
*working prior*, a few times as wide as their posterior, which is then divided out again.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lepage.data.columns import listing
from lepage.inference.priors import Prior
from lepage.inference.surrogate import REMAINING
from lepage.models.statespace.langevin import WINDOWS
from lepage.models.statespace.likelihood import Resolution, Series
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.ramps import filter_whole
from lepage.models.statespace.system import System
from lepage.models.statespace.unknowns import SOURCES, Unknowns
from lepage.numerics.types import Floats

ROUGH = -1  # the level of refinement that only serves to find the mode
# By level: the fineness, and the windows of a Langevin step, each as dear as a whole step of a
# trend. Level 1 has a third of the error of level 0, and level 2 has the model's own windows.
LEVELS = {ROUGH: (0.5, 1), 0: (0.75, 2), 1: (1.3, 2), 2: (0.75, WINDOWS)}
COMPONENTS = (
    500  # the usual capacity: a local level seldom uses a tenth of it, a trend all at a jump
)
WIDENING = 16.0  # least ratio of variances: dividing the working prior out then loses little


class Evaluation(NamedTuple):
    """Terms that add up to the log-likelihood, and the coefficients' posterior moments."""

    terms: Floats
    mean: Floats
    cov: Floats


@dataclass(frozen=True, eq=False)
class Marginal:
    """Coefficients are ``centre + root @ b``, where b is standard normal under the working prior.

    The user's own prior has this ``precision`` round ``prior_mean``. A fixed coefficient has a row
    of zeros in ``root``. A working filter keeps at most ``capacity`` components.
    """

    unknowns: Unknowns
    data: Observations
    template: System
    series: Series
    centre: Floats
    root: Floats
    prior_mean: Floats
    precision: Floats
    capacity: int

    @classmethod
    def of(cls, unknowns: Unknowns, data: Observations, capacity: int) -> "Marginal":
        """With a working prior from the regression of changes on changes."""
        parameters, columns = unknowns.parameters, _columns(unknowns, data)
        names = [] if unknowns.drift else list(data.regressors.names)
        count = columns.shape[1]
        centre, free = np.zeros(count), np.ones(count, bool)
        prior_mean, precision = np.zeros(count), np.zeros((count, count))
        for k, name in enumerate(names):
            centre[k], free[k] = parameters.fixed.get(name, 0.0), name not in parameters.fixed
            prior = parameters.own.get(name, Prior())
            if prior._replace(loc=0.0, scale=1.0, precision=0.0) != Prior():
                raise ValueError(f"the prior of {name} must be normal, as it is a coefficient")
            prior_mean[k], precision[k, k] = prior.loc, prior.precision / prior.scale**2
        places = parameters.joint.places - (len(parameters.names) - len(names))
        prior_mean[places] = parameters.joint.mean
        precision[np.ix_(places, places)] = parameters.joint.precision

        order, seen = 1 + (unknowns.kind == "local-trend"), data.seen
        changes = np.diff(data.values[seen, 0] - columns[seen] @ centre, order)
        x = np.diff(columns[seen], order, axis=0)
        sizes = np.sqrt(np.mean(x**2, axis=0)) + 1e-9 * np.abs(columns[seen]).max(axis=0) + 1e-300
        for k in np.flatnonzero(free).tolist():
            so_far = (x / sizes)[:, : k + 1][:, free[: k + 1]]
            if np.linalg.svd(so_far, compute_uv=False)[-1] < 1e-5 * len(x) ** 0.5:
                what = listing(names[k : k + 1]) if k < len(names) else "the season"
                raise ValueError(
                    f"{what} cannot be told from the {' and '.join(SOURCES[unknowns.kind])} and "
                    "the other regressors, as a constant cannot: leave it out"
                )
        root = np.zeros((count, free.sum()))
        if free.any():
            centre[free], spread = _median_regression(changes, x[:, free], unknowns.step)
            root[free] = np.linalg.inv(np.linalg.qr(x[:, free], "r")) * spread
        adjusted = data.less(np.append(np.zeros(data.columns.shape[1] - count), centre))
        template = unknowns.model(np.ones(len(unknowns.free)), adjusted)._system
        empty = Series(data.values, data.gaps, columns)
        made = cls(unknowns, data, template, empty, centre, root, prior_mean, precision, capacity)
        return made._centred(centre, root)

    def _centred(self, centre: Floats, root: Floats) -> "Marginal":
        """With the working prior widened from this posterior."""
        data, columns = self.data, _columns(self.unknowns, self.data)
        root = root * max(data.n / max(root.shape[1], 1), WIDENING) ** 0.5
        y, template = data.values - (columns @ centre)[:, None], self.template
        if self.unknowns.initial is None:  # the first state follows the first value, whatever b is
            mean = np.eye(len(template.mean))[0] * y[data.seen][0, 0]
            template, columns = replace(template, mean=mean), columns - columns[data.seen][0]
        rows = np.concatenate([template.design(0, len(y)), (columns @ root)[:, None]], axis=2)
        series = Series(y, data.gaps, rows, np.eye(root.shape[1]), self.series.surprise)
        return replace(self, template=template, series=series, centre=centre, root=root)

    def recentred(self, values: Floats) -> "Marginal":
        """With the surprises at these values, and the working prior round the posterior there."""
        blind = replace(self, series=self.series._replace(surprise=None))
        found, free = blind(values, 0), self.root.any(axis=1)
        if not np.isfinite(found.terms.sum()):
            return self
        surveyed = replace(self, series=self.series.surveyed(found.terms[:-1]))
        if not self.root.size:
            return surveyed
        root = np.zeros_like(self.root)
        root[free] = np.linalg.cholesky(found.cov[np.ix_(free, free)])
        return surveyed._centred(found.mean, root)

    def coefficients(self, values: Floats) -> tuple[Floats, Floats]:
        """The posterior mean and covariance for all the data's columns; 0 for those that drift."""
        _, mean, cov = (
            self(values, 0) if self.root.size else (None, self.centre, 0 * self.precision)
        )
        drifting = self.data.columns.shape[1] - len(mean)
        return np.pad(mean, (drifting, 0)), np.pad(cov, (drifting, 0))

    @property
    def exact(self) -> bool:
        """Whether the filter is Kalman's."""
        return self.template.normal

    def resolution(self, level: int) -> Resolution:
        """The finer filter has room for three times the components."""
        fineness, windows = LEVELS[level]
        capacity = max(self.capacity, COMPONENTS) if level == 1 else self.capacity
        fineness *= (capacity / COMPONENTS) ** (1 / 3)
        return Resolution(fineness, 3 * capacity if level == 1 else capacity, windows)

    @property
    def remaining(self) -> tuple[float, ...]:
        """As ``Posterior`` takes it."""
        windowed = self.template.damping is not None and self.template.jumps
        return (REMAINING, 0.0) if windowed else (REMAINING,)

    @np.errstate(all="ignore")  # a search may try absurd parameters
    def __call__(self, values: Floats, level: int) -> Evaluation:
        system, size = self.unknowns.system(self.template, values), self.root.shape[1]
        filtered = filter_whole(system, self.series, self.resolution(level))
        terms = filtered.loglik
        if not size or not np.isfinite(terms[0]):
            return Evaluation(np.append(terms, 0.0), self.centre, 0 * self.precision)
        mean, cov = filtered.moments()
        mean, inverse = mean[-size:], np.linalg.inv(cov[-size:, -size:])
        away = self.prior_mean - self.centre
        # What the data say beyond the working prior, with the user's prior in its place.
        spectrum, vectors = np.linalg.eigh(inverse + self.root.T @ self.precision @ self.root)
        spectrum = np.maximum(spectrum - 1, 1e-3)
        pull = inverse @ mean + self.root.T @ self.precision @ away
        shift = vectors @ (pull @ vectors / spectrum)
        log = shift @ pull - mean @ inverse @ mean - away @ self.precision @ away
        log += np.linalg.slogdet(inverse)[1] - np.log(spectrum).sum()
        half = self.root @ vectors / np.sqrt(spectrum)
        return Evaluation(np.append(terms, log / 2), self.centre + self.root @ shift, half @ half.T)


def _columns(unknowns: Unknowns, data: Observations) -> Floats:
    """Those with constant coefficients."""
    return data.columns[:, len(data.regressors.names) * unknowns.drift :]


def _median_regression(y: Floats, x: Floats, step: float) -> tuple[Floats, float]:
    """Nearly the least absolute deviations, by reweighting, and the residuals' usual size."""
    weight, sizes = np.ones(len(y)), np.linalg.norm(x, axis=0)
    clipped = np.clip(y, *np.quantile(y, [0.01, 0.99]))  # a fill value must not set the start
    for target in (clipped, *[y] * 10):
        slopes = np.linalg.lstsq(x / sizes * weight[:, None], target * weight)[0] / sizes
        residuals = np.abs(y - x @ slopes)
        spread = max(np.quantile(residuals, 0.7), step) or residuals.mean() or 1.0
        weight = spread / np.hypot(residuals, spread)
    return slopes, spread
