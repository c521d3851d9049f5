"""What a model of species supplies, and its posterior and maximum likelihood.

Every model has a ``share`` in [0, 1] and a positive ``scale``. In two dimensions quadrature beats
sampling: a grid of shares zooms in on the posterior, and for each share a grid of scales does, so
a narrow or curved ridge is no harder than a round peak. The work is done in the angle whose sin²
is the share, where its boundaries are smooth, and in the log of the scale. A prior that is flat in
that angle favours the ends of the share, where the classical models lie.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from lepage.inference.optimise import inverse_root
from lepage.numerics.types import Floats, Ints, Values
from lepage.partitions.counts import Counts

MAX_SAMPLE = 10**12  # draws; beyond this, rounding errors swamp the likelihood
PARTICLES = 2000
CELLS = 48  # of each grid: in the end a cell is about a quarter of a standard deviation wide
DEPTH = 16.0  # a grid keeps what lies this near the peak, in logs
LOG_SCALES = (-30.0, 80.0)  # room for any sample within the limit
STEP = 1e-2  # least step of the differences that give standard errors, in posterior deviations
TIE = 1e-5  # a boundary whose log-likelihood is this near the maximum is the maximum


@cache
def spread(prime: int) -> Floats:
    """An evenly spread point of (0, 1) for each particle. Each prime gives an unrelated set."""
    order = np.argsort(np.arange(PARTICLES) * np.sqrt(prime) % 1)
    return (np.argsort(order) + 0.5) / PARTICLES


@cache
def scores(size: int) -> Floats:
    """Evenly spread normal scores, in rising order."""
    return ndtri((np.arange(size) + 0.5) / size)


def check_singletons(fitted: Floats) -> Floats:
    """The fitted numbers of singletons that were left out, if the other counts bound them."""
    if not fitted.max() <= 100 * MAX_SAMPLE:
        raise ValueError(
            "without the singletons, these counts set no bound on their number; "
            "fit with them (`singletons=True`)"
        )
    return fitted


class Particles(ABC):
    """Equally likely futures of a sample. The methods give one value for each."""

    @abstractmethod
    def parameters(self) -> dict[str, Floats]:
        """The model's parameters, by name."""

    @abstractmethod
    def mean(self, m: float) -> Floats:
        """The mean number of new species in ``m`` more draws."""

    def dispersion(self, m: float, trials: float, chosen: Ints) -> Floats:
        """Its variance over that of a binomial law with that mean, for the chosen particles.

        By default the variance is the mean times the final coverage. Unlike the binomial's, that
        stops growing when the mean does, which keeps the lower quantiles from falling.
        """
        failures = np.maximum(1 - self.mean(m)[chosen] / max(trials, 1), 1e-15)
        return np.maximum((1 - self.discovery(m)[chosen]) / failures, 1)

    @abstractmethod
    def discovery(self, m: float) -> Floats:
        """The chance that the next draw after those is new, or the new species in a unit."""

    @abstractmethod
    def unseen(self) -> Floats:
        """The mean number of species not yet seen, which may be infinite."""

    @abstractmethod
    def frequencies(self, length: int) -> Floats:
        """The fitted f_1 to f_length, on a first axis."""


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A model of ``counts``, which leaves f_1 out of its likelihood unless ``singletons``."""

    counts: Counts
    singletons: bool

    title: ClassVar[str]
    share_name: ClassVar[str]  # empty if the share is always 0

    @abstractmethod
    def log_likelihood(self, share: Floats, scale: Floats) -> Floats:
        """The log-likelihood, up to a constant."""

    @abstractmethod
    def log_prior(self, share: Floats, scale: Floats) -> Floats:
        """The prior's log-density in the angle and the log of the scale, up to a constant."""

    @abstractmethod
    def particles(self, share: Floats, scale: Floats, exact: bool) -> Particles:
        """The futures at these values; ``exact`` treats every parameter as known."""

    def further_errors(self) -> dict[str, float]:
        """The relative standard errors that parameters have even at a known share and scale."""
        return {}

    def _share(self, angle: Floats) -> Floats:
        return np.sin(angle) ** 2 * bool(self.share_name)

    def posterior(self) -> tuple[Floats, Floats]:
        """The share and scale of each of ``PARTICLES`` particles."""

        def density(angles: Floats, log_scales: Floats) -> Floats:
            share, scale = self._share(np.repeat(angles, CELLS)), np.exp(log_scales.ravel())
            with np.errstate(all="ignore"):
                value = self.log_likelihood(share, scale) + self.log_prior(share, scale)
            return np.where(np.isfinite(value), value, -np.inf).reshape(-1, CELLS)

        @cache  # the last grid of shares is needed twice
        def conditional(*angles: float) -> tuple[Floats, Floats]:
            return _zoom(partial(density, np.array(angles)), np.tile(LOG_SCALES, (len(angles), 1)))

        if not self.share_name:
            return np.zeros(PARTICLES), np.exp(_quantiles(*conditional(0.0), 0, spread(5)))

        def marginal(angles: Floats) -> Floats:
            edges, heights = conditional(*angles[0])
            return np.logaddexp.reduce(heights, axis=1)[None] + np.log(edges[:, 1] - edges[:, 0])

        edges, heights = _zoom(marginal, np.array([[0, np.pi / 2]]))
        angle = _quantiles(edges, heights, 0, (np.arange(PARTICLES) + 0.5) / PARTICLES)
        # Between two shares of the grid, interpolate the quantiles of their scales.
        centres = (edges[0, 1:] + edges[0, :-1]) / 2
        row = np.clip(np.searchsorted(centres, angle) - 1, 0, CELLS - 2)
        below, above = _quantiles(*conditional(*centres), np.array([row, row + 1]), spread(5))
        part = (angle - centres[row]) / (centres[1] - centres[0])
        return self._share(angle), np.exp(below + part * (above - below))

    def maximum(self) -> tuple[float, float, Floats]:
        """The most likely share and scale, and in two columns a root of their covariance."""
        from scipy.optimize import minimize

        shares, scales = self.posterior()
        cloud = np.array([np.arcsin(np.sqrt(shares)), np.log(scales)])
        centre, steps = cloud.mean(axis=1), np.diag(cloud.std(axis=1))

        def natural(z: Floats) -> Floats:
            angle, log_scale = centre[:, None] + steps @ z.reshape(2, -1)
            return np.array([np.sin(angle) ** 2, np.exp(np.clip(log_scale, *LOG_SCALES))])

        def loss(z: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return np.nan_to_num(-self.log_likelihood(*natural(z)), nan=np.inf, posinf=np.inf)

        options = {"initial_simplex": np.eye(3, 2), "xatol": 1e-7, "fatol": np.inf}
        best = minimize(lambda z: loss(z)[0], np.zeros(2), method="Nelder-Mead", options=options).x
        # A huge log-likelihood has rounding errors that small steps would drown in.
        offsets = np.clip(1e-6 * np.sqrt(abs(loss(best)[0])), STEP, 1) * np.eye(2)
        curvature = [
            [
                loss(best[:, None] + np.transpose([u + v, u - v, v - u, -u - v])) @ [1, -1, -1, 1]
                for v in offsets
            ]
            for u in offsets
        ]
        slopes = natural(best[:, None] + offsets) - natural(best[:, None] - offsets)
        share, scale = natural(best)[:, 0]
        with np.errstate(all="ignore"):
            edge = self.log_likelihood(np.round([share]), np.array([scale]))
        if edge > -loss(best) - TIE:
            share, slopes[0] = round(share), 0
        return float(share), float(scale), slopes @ inverse_root(np.array(curvature))


def _zoom(log_density: Callable[[Floats], Floats], windows: Floats) -> tuple[Floats, Floats]:
    """Shrink each window onto its peak. Gives rows of cell edges and of log-densities."""
    rows = np.arange(len(windows))[:, None]
    while True:
        edges = np.linspace(windows[:, 0], windows[:, 1], CELLS + 1, axis=1)
        heights = log_density((edges[:, 1:] + edges[:, :-1]) / 2)
        kept = heights >= heights.max(axis=1, keepdims=True) - DEPTH
        ends = np.column_stack([kept.argmax(axis=1) - 1, CELLS + 1 - kept[:, ::-1].argmax(axis=1)])
        if np.all(np.diff(ends) > 0.7 * CELLS):
            return edges, heights
        windows = edges[rows, np.clip(ends, 0, CELLS)]


def _quantiles(edges: Floats, heights: Floats, row: Values, p: Floats) -> Floats:
    """Quantiles of the densities that ``_zoom`` found."""
    mass = np.exp(heights - heights.max(axis=1, keepdims=True)).cumsum(axis=1)
    cdf = np.pad(mass / mass[:, -1:], ((0, 0), (1, 0)))
    return np.interp(row + p, (cdf + np.arange(len(cdf))[:, None]).ravel(), edges.ravel())
