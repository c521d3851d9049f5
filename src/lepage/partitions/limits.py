"""The limit of the new blocks as the number m of further draws grows, for 0 < α < 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lepage.measures.mittag_leffler import MAX_Q, GeneralizedMittagLeffler, MittagLefflerFamily
from lepage.numerics.checks import as_floats, check_range
from lepage.numerics.special import log_gamma_draws
from lepage.numerics.types import Seed, Size, Values
from lepage.partitions.state import check_counts, check_parameters, check_state, weights


@dataclass(frozen=True)
class NewBlocksLimit(MittagLefflerFamily):
    """The limit U of (new blocks)/m^α, after ``n`` draws in ``k`` blocks.

    U = B^α·Z. The share of the draws that land in new blocks tends to B ~ Beta(θ + kα, n − kα),
    and Z is independent of B, with the law ``GeneralizedMittagLeffler(α, θ/α + k)``.
    """

    alpha: Values
    theta: Values
    n: Values
    k: Values

    _broadcast = ("alpha", "theta", "n", "k")

    def __post_init__(self) -> None:
        parameters = check_parameters(check_range("alpha", self.alpha, 0, 1), self.theta)
        checked = *parameters, *check_state(*parameters, check_counts("n", self.n, 1), self.k)
        for name, value in zip(self._broadcast, checked, strict=True):
            object.__setattr__(self, name, value)
        check_range("theta/alpha + k", self._shapes[0], 0, MAX_Q)

    @property
    def share_shapes(self) -> tuple[Values, Values]:
        """The two parameters of B's beta law."""
        return weights(self.alpha, self.theta, self.n, self.k)

    @property
    def factor(self) -> GeneralizedMittagLeffler:
        """The law of Z."""
        return GeneralizedMittagLeffler(self.alpha, self._shapes[0])

    @property
    def _shapes(self) -> tuple[Values, Values]:
        new, old = self.share_shapes
        return new / self.alpha, old

    def share_covariance(self) -> Values:
        """The covariance of U and B."""
        new, old = self.share_shapes
        return self.mean() * self.alpha * old / ((new + old) * (new + old + self.alpha))

    def joint_logpdf(self, u: ArrayLike, share: ArrayLike) -> Values:
        """The log-density of (U, B)."""
        new, old = self.share_shapes
        u, share = as_floats("u", u), as_floats("share", share)
        outside = (share <= 0) | (share >= 1)
        share = np.where(outside, 0.5, share)
        beta = (new - 1 - self.alpha) * np.log(share) + (old - 1) * np.log1p(-share)
        beta = beta - special.betaln(new, old)
        return np.where(outside, -np.inf, beta + self.factor.logpdf(u / share**self.alpha))[()]

    def joint_rvs(self, size: Size = None, rng: Seed = None) -> tuple[Values, Values]:
        """Exact draws of (U, B)."""
        rng, shape = np.random.default_rng(rng), self._draw_shape(size)
        new, old = (log_gamma_draws(weight, rng, shape) for weight in self.share_shapes)
        log_share = -np.logaddexp(0, old - new)
        return np.exp(self.alpha * log_share) * self.factor.rvs(shape, rng), np.exp(log_share)

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Exact independent draws."""
        return self.joint_rvs(size, rng)[0]
