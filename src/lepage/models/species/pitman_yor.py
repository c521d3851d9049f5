"""The Pitman–Yor and Dirichlet processes as models of species. The share is α, the scale θ + α."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.special import digamma

from lepage.models.species.model import Model, Particles, check_singletons
from lepage.numerics.compile import kernel
from lepage.numerics.special import elementwise, log1pmx, log_pochhammer, log_pochhammer_ratio
from lepage.numerics.types import Floats, Ints, Values
from lepage.partitions.block_kernels import log_beta_binomial
from lepage.partitions.blocks import NewBlocks
from lepage.partitions.eppf import log_weight

DEGREE = 22  # of a polynomial in α on [0, 1] whose function is smooth up to α = 2: error 1e-17
LARGE = 1e4  # from this θ, three terms of the digamma's series are exact


@kernel
def _log_weights(alpha: Floats, theta: Floats, n: Floats, k: Floats, out: Floats) -> None:
    for j in range(out.size):
        out[j] = log_weight(alpha[j], theta[j], n[j], k[j])


@dataclass(frozen=True, eq=False)
class _Futures(Particles):
    alpha: Floats
    theta: Floats
    n: Values
    k: Values
    dirichlet: bool

    def _law(self, m: float) -> NewBlocks:
        return NewBlocks(self.alpha, self.theta, m, self.n, self.k)

    def parameters(self) -> dict[str, Floats]:
        return ({} if self.dirichlet else {"alpha": self.alpha}) | {"theta": self.theta}

    def mean(self, m: float) -> Floats:
        return self._law(m).mean()

    def dispersion(self, m: float, trials: float, chosen: Ints) -> Floats:
        state = np.broadcast_arrays(self.alpha, self.theta, m, self.n, self.k)
        law = NewBlocks(*(values[chosen] for values in state))
        binomial = law.mean() * (1 - law.mean() / max(m, 1))
        return np.divide(law.var(), binomial, out=np.ones(chosen.size), where=binomial > 0)

    def discovery(self, m: float) -> Floats:
        return self._law(m).discovery_probability()

    def unseen(self) -> Floats:
        return np.full(self.theta.size, np.inf)

    def frequencies(self, length: int) -> Floats:
        # The number of species varies widely between communities, so scale to the one observed.
        r = np.arange(1, length + 1)[:, None]
        shapes = 1 - self.alpha, self.theta + self.alpha
        chance = np.exp(
            elementwise(log_beta_binomial, *shapes, self.n - 1, np.minimum(r, self.n) - 1)
        )
        return (
            (r <= self.n)
            * chance
            * self.n
            / r
            * self.k
            / NewBlocks(self.alpha, self.theta, self.n).mean()
        )


class PitmanYorModel(Model):
    """The prior is arcsine in α, and flat in log(θ + α) until no sample could tell the ends."""

    title = "Pitman–Yor"
    share_name = "alpha"

    @cached_property
    def _repeats(self) -> tuple[Chebyshev, float]:
        """Σ f_r log (2 − α)_{r−2} over r ≥ 2, as a polynomial in α plus its value at α = 0."""
        more = self.counts.frequency > 2
        r, species = self.counts.frequency[more], self.counts.species[more]
        series = Chebyshev.interpolate(
            lambda alpha: log_pochhammer_ratio(2.0, -alpha[:, None], r - 2) @ species,
            DEGREE,
            (0, 1),
        )
        return series, log_pochhammer(2.0, r - 2) @ species

    def _singletons(self, alpha: Floats, theta: Floats) -> Floats:
        """The likeliest f_1, where one more singleton leaves Pitman's formula unchanged."""
        n, k = self.counts.n - self.counts[1], self.counts.k - self.counts[1]
        half, product = (n - alpha * k / (1 - alpha)) / 2, (theta + alpha * k) * n / (1 - alpha)
        reach = np.sqrt(half**2 + product) + np.abs(half)
        return np.where(half > 0, product / reach, reach)

    def log_likelihood(self, share: Floats, scale: Floats) -> Floats:
        counts, theta, (series, level) = self.counts, scale - share, self._repeats
        sizes = level + series(share) + (counts.k - counts[1]) * np.log1p(-share)
        if self.singletons:
            return sizes + elementwise(_log_weights, share, theta, counts.n, counts.k)
        # Sum over the unknown f_1 by Laplace's method, with a prior 1/n.
        f1 = self._singletons(share, theta)
        n, k = counts.n - counts[1] + f1, counts.k - counts[1] + f1
        curvature = 1 / f1 - 1 / n + 1 / (theta + n) - share / (theta + share * k)
        orders = log_pochhammer(f1 + 1, counts.n - counts[1]) + np.log1p(2 * np.pi / curvature) / 2
        return sizes + orders - np.log(n) + elementwise(_log_weights, share, theta, n, k)

    def log_prior(self, share: Floats, scale: Floats) -> Floats:
        return -np.log1p(0.1 / scale) - scale / (10.0 * self.counts.n**2)

    def particles(self, share: Floats, scale: Floats, exact: bool) -> Particles:
        theta, added = scale - share, np.zeros(1)
        if not self.singletons:
            added = np.round(check_singletons(self._singletons(share, theta))) - self.counts[1]
        n, k = self.counts.n + added, self.counts.k + added
        return _Futures(share, theta, n, k, dirichlet=not self.share_name)


class DirichletModel(PitmanYorModel):
    """Pitman–Yor with α = 0."""

    title = "Dirichlet"
    share_name = ""

    def maximum(self) -> tuple[float, float, Floats]:
        """Solve E K_n = k, which gives θ to full precision."""
        from scipy.optimize import brentq

        n, k = self.counts.n, self.counts.k
        if k == 1 or not self.singletons:
            return super().maximum()

        def excess(log_theta: float) -> float:
            theta = math.exp(log_theta)
            if theta < LARGE:
                return theta * (digamma(theta + n) - digamma(theta)) - k
            # Count the repeats instead, which may be a handful among millions of draws.
            small = n / (theta + n) / 2 + (1 / theta - theta / (theta + n) ** 2) / 12
            return (n - k) + theta * log1pmx(n / theta) + small

        theta = math.exp(brentq(excess, -10, 2 * math.log(n), xtol=1e-15))
        return 0.0, theta, np.diag([0, theta / NewBlocks(0.0, theta, n).std()])
