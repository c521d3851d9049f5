"""The limit laws of the new sectors' output that involve B, their share of the innovations."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lepage.numerics.checks import as_floats
from lepage.numerics.law import ContinuousLaw, draw_shape
from lepage.numerics.special import LOG_2PI, stirling_error
from lepage.numerics.table import Table, tabulate
from lepage.numerics.types import Floats, Seed, Size, Values
from lepage.partitions.limits import NewBlocksLimit

NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)
TAILS = special.ndtr(-np.arange(0, 37.5, 0.5))  # cuts lie at these quantiles of both factors
GRID = np.arange(-45.0, 46.0)  # and at these logits, between which all else is smooth


def _softplus(x: Values) -> Values:
    return np.logaddexp(0, x)


@dataclass(frozen=True)
class ScaledBeta(ContinuousLaw):
    """``scale`` times a Beta(``a``, ``b``) variable."""

    a: float
    b: float
    scale: float

    def _logit_logpdf(self, t: Floats) -> Floats:
        """The log-density of the logit, about its mode so that large shapes keep their digits."""
        small, large = sorted((self.a, self.b))
        total = small + large
        s = (t - math.log(self.a / self.b)) * (1 if self.a <= self.b else -1)
        near = np.log1p(small / total * np.expm1(np.minimum(s, 100)))
        far = np.logaddexp(math.log(large / total), math.log(small / total) + s)
        peak = stirling_error(total) - stirling_error(small) - stirling_error(large)
        peak += (math.log(small * large / total) - LOG_2PI) / 2
        return peak + small * s - total * np.where(s < 100, near, far)

    @cached_property
    def _table(self) -> Table:
        spread = min(math.sqrt(1 / self.a + 1 / self.b), 1)
        return tabulate(self._logit_logpdf, -np.inf, np.inf, math.log(self.a / self.b), spread, 0)

    @np.errstate(all="ignore")
    def logpdf(self, x: ArrayLike) -> Values:
        """The log-density."""
        x = as_floats("x", x)
        below, above = np.log(x), np.log(self.scale - x)
        inside = self._logit_logpdf(below - above) - below - above + math.log(self.scale)
        edge = special.xlogy(np.where(x == 0, self.a, self.b) - 1, 0)
        edge -= special.betaln(self.a, self.b) + math.log(self.scale)
        value = np.where((x == 0) | (x == self.scale), edge, inside)
        return np.where((x < 0) | (x > self.scale), -np.inf, value)[()]

    @np.errstate(divide="ignore")
    def _log_tail(self, x: ArrayLike, upper: bool) -> Values:
        x = np.clip(as_floats("x", x), 0, self.scale)
        logits = np.ravel(np.log(x) - np.log(self.scale - x))
        return self._table.log_tail(logits, upper).reshape(x.shape)[()]

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return self._log_tail(x, False)

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return self._log_tail(x, True)

    def support(self) -> tuple[Values, Values]:
        """0 and ``scale``."""
        return 0.0, self.scale

    def mean(self) -> Values:
        """The mean."""
        return self.scale * self.a / (self.a + self.b)

    def var(self) -> Values:
        """The variance."""
        return self.mean() ** 2 * self.b / (self.a * (self.a + self.b + 1))

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Independent draws."""
        return self.scale * np.random.default_rng(rng).beta(self.a, self.b, draw_shape(size))


@dataclass(frozen=True)
class BalancedLimit(ContinuousLaw):
    """U + βB = B^α·Z + βB, the limit when α = σ. Both terms hold the same B.

    Densities and tails are integrals over B, of the density or the tail of Z.
    """

    sectors: NewBlocksLimit
    beta: float

    @cached_property
    def _share(self) -> ScaledBeta:
        return ScaledBeta(*self.sectors.share_shapes, self.beta)

    @cached_property
    def _factor(self) -> Table:
        """The table of log Z."""
        return self.sectors.factor._table

    @cached_property
    def _cuts(self) -> list[Floats]:
        """Quantiles of logit B and of log Z."""
        return [
            np.unique([table.enclose(TAILS, upper)[upper] for upper in (False, True)])
            for table in (self._share._table, self._factor)
        ]

    def _coordinates(self, x: float, tau: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """logit B, the log of its slope in τ, log(x − βB), and the log Z at which X = x.

        B can reach top = min(x/β, 1), and τ is the logit of B/top.
        """
        log_top = min(math.log(x) - math.log(self.beta), 0.0)
        log_share, left = log_top - _softplus(-tau), -_softplus(tau)
        log_rest = np.logaddexp(np.log(max(1 - x / self.beta, 0)), log_top + left)
        log_gap = np.logaddexp(np.log(max(x - self.beta, 0)), math.log(min(x, self.beta)) + left)
        y = log_gap - self.sectors.alpha * log_share
        return log_share - log_rest, left - log_rest, log_gap, y

    def _integral(self, x: float, kind: str) -> float:
        tau, levels = self._cuts
        if x < self.beta:
            log_share = -_softplus(-tau) - math.log(x) + math.log(self.beta)
            tau = (log_share - np.log(-np.expm1(log_share)))[log_share < 0]
        tau = np.union1d(tau, GRID)
        known = tau
        for _ in range(3):  # log Z falls as τ rises; each pass inverts it more closely
            found = np.interp(-levels, -self._coordinates(x, known)[3], known)
            known = np.union1d(known, found)
        tau = np.union1d(tau, found)
        half = np.diff(tau)[:, None] / 2
        t, log_slope, log_gap, y = self._coordinates(
            x, (tau[:-1, None] + half * (1 + NODES)).ravel()
        )
        terms = self._share._logit_logpdf(t) + log_slope + np.log(half * WEIGHTS).ravel()
        if kind == "pdf":
            return special.logsumexp(terms + self._factor.log_mass(y) - log_gap)
        total = special.logsumexp(terms + self._factor.log_tail(y, kind == "sf"))
        return min(np.logaddexp(total, self._share.logsf(x)) if kind == "sf" else total, 0.0)

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def _evaluate(self, x: ArrayLike, kind: str, below: float, above: float) -> Values:
        x = as_floats("x", x)
        out = np.where(x <= 0, below, np.where(x == np.inf, above, np.nan))
        inside = (x > 0) & (x < np.inf)
        out[inside] = [self._integral(point, kind) for point in x[inside]]
        return out[()]

    def logpdf(self, x: ArrayLike) -> Values:
        """The log-density. Near 0 the term βB vanishes beside U."""
        values = np.array(self._evaluate(x, "pdf", -np.inf, -np.inf))
        values[as_floats("x", x) == 0] = self.sectors.logpdf(0.0)
        return values[()]

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return self._evaluate(x, "cdf", -np.inf, 0.0)

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return self._evaluate(x, "sf", 0.0, -np.inf)

    def _guess(self, p: Floats, upper: bool) -> Values:
        """The quantile if the two terms moved in step."""
        return self.sectors._quantile(p, upper) + self._share._quantile(p, upper)

    def support(self) -> tuple[Values, Values]:
        """0 and infinity."""
        return 0.0, np.inf

    def mean(self) -> Values:
        """The mean."""
        return self.sectors.mean() + self._share.mean()

    def var(self) -> Values:
        """The variance."""
        covariance = self.beta * self.sectors.share_covariance()
        return self.sectors.var() + self._share.var() + 2 * covariance

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Exact independent draws."""
        sectors, share = self.sectors.joint_rvs(size, rng)
        return sectors + self.beta * share
