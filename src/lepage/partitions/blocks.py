"""The laws of what m more draws add to a Pitman–Yor partition: new blocks, and draws in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lepage.numerics.special import elementwise, log_pochhammer_ratio
from lepage.numerics.tabulated import TabulatedLaw
from lepage.numerics.types import Floats, Seed, Size, Values
from lepage.partitions import block_kernels
from lepage.partitions.eppf import TINY
from lepage.partitions.state import check_counts, check_parameters, check_state, max_blocks, weights


@dataclass(frozen=True)
class _Continuation(TabulatedLaw):
    """m more draws after n in k blocks. The fields broadcast, and moments build no table."""

    alpha: Values
    theta: Values
    m: Values
    n: Values = 0
    k: Values = 0

    _broadcast = ("alpha", "theta", "m", "n", "k")

    def __post_init__(self) -> None:
        parameters = check_parameters(self.alpha, self.theta)
        checked = *parameters, check_counts("m", self.m), *check_state(*parameters, self.n, self.k)
        for name, value in zip(self._broadcast, checked, strict=True):
            object.__setattr__(self, name, value)
        np.broadcast(*checked)


@dataclass(frozen=True)
class NewBlocks(_Continuation):
    """The number of new blocks in ``m`` more draws, after ``n`` draws in ``k`` blocks.

    With n = 0 it is the number of blocks in m draws. The law is exact at any size: each
    probability is a contour integral whose cost does not depend on m.
    """

    @cached_property
    def _state(self) -> tuple[Values, Values, Values, Values]:
        """The blocks that are certain, the weights of new and old blocks, and the draws left.

        The very first draw always opens a block, whatever the sign of θ.
        """
        certain = np.equal(self.n, 0) * np.minimum(self.m, 1)
        new, old = weights(self.alpha, self.theta, np.maximum(self.n, 1), np.maximum(self.k, 1))
        return certain, new, old, self.m - certain

    def _log_mass(self, k: Floats) -> Floats:
        certain, *state = self._state
        return elementwise(block_kernels.log_block_pmf, self.alpha, *state, k - certain)

    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible number."""
        most = np.minimum(self.m, max_blocks(self.alpha, self.theta) - self.k).astype(np.int64)
        return self._state[0] + 0 * most, most + 0 * self._state[0]

    def mean(self) -> Values:
        """The mean, (θ/α + k)·((θ + n + α)_m/(θ + n)_m − 1)."""
        certain, new, old, m = self._state
        alpha = np.where(np.abs(self.alpha) > TINY, self.alpha, TINY)
        growth = log_pochhammer_ratio(new + old, alpha * (new > 0), m)
        return np.minimum(certain + new * (np.expm1(growth) / alpha), self.m)

    def var(self) -> Values:
        """The variance."""
        return elementwise(block_kernels.block_variance, self.alpha, *self._state[1:])

    def discovery_probability(self) -> Values:
        """The probability that the draw after these m opens a block."""
        certain, new, old, m = self._state
        alpha = self.alpha * (new > 0)
        chance = new / (new + old) * np.exp(-log_pochhammer_ratio(new + old + alpha, 1 - alpha, m))
        return np.where(self.n + certain == 0, 1.0, chance)[()]


@dataclass(frozen=True)
class DrawsInNewBlocks(_Continuation):
    """How many of ``m`` more draws land in new blocks, after ``n`` draws in ``k`` blocks.

    It is Binomial(m, B) with B ~ Beta(θ + kα, n − kα).
    """

    @cached_property
    def _weights(self) -> tuple[Values, Values]:
        new, old = weights(self.alpha, self.theta, self.n, self.k)
        return np.where(self.n == 0, 1.0, new)[()], old

    def _log_mass(self, k: Floats) -> Floats:
        if 0 in self._weights:
            return np.zeros(k.size)
        return elementwise(block_kernels.log_beta_binomial, *self._weights, self.m, k)

    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible number."""
        new, old = np.broadcast_arrays(*self._weights)
        return self.m * (old == 0), self.m * (new > 0)

    def mean(self) -> Values:
        """The mean, m·(θ + kα)/(θ + n)."""
        new, old = self._weights
        return self.m * (new / (new + old))

    def var(self) -> Values:
        """The variance."""
        new, old = self._weights
        total = new + old
        return self.mean() * (old / total) * (total + self.m) / (total + 1)

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Independent draws."""
        rng, (new, old) = np.random.default_rng(rng), self._weights
        share = rng.beta(new + (new == 0), old + (old == 0), self._draw_shape(size))
        share = np.where(old == 0, 1.0, share * (new > 0))
        return np.asarray(rng.binomial(self.m, share))[()]
