"""The Pitman–Yor and Dirichlet processes: random partitions and random probability measures."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import check_count, check_number
from lepage.numerics.compile import kernel
from lepage.numerics.special import (
    elementwise,
    log_gamma_draws,
    log_pochhammer_ratio,
)
from lepage.numerics.types import Floats, Ints, Seed, Size, Values
from lepage.partitions import eppf, state
from lepage.partitions.block_draws import draw_block_counts
from lepage.partitions.block_kernels import log_beta_binomial
from lepage.partitions.blocks import DrawsInNewBlocks, NewBlocks
from lepage.partitions.gibbs import GibbsProcess, Sticks, match_mean_blocks

if TYPE_CHECKING:  # imported when used, since they load SciPy
    from lepage.measures.mittag_leffler import GeneralizedMittagLeffler
    from lepage.partitions.limits import NewBlocksLimit


@kernel
def _log_weights(alpha: Floats, theta: Floats, n: Floats, k: Floats, out: Floats) -> None:
    for j in range(out.size):
        out[j] = eppf.log_weight(alpha[j], theta[j], n[j], k[j])


@dataclass(frozen=True)
class PitmanYor(GibbsProcess):
    """The Pitman–Yor process. Its draws fall into blocks: species, clusters or sectors.

    After n draws in k blocks, the next opens a block with probability (θ + kα)/(θ + n), and joins
    a block of size r with probability (r − α)/(θ + n).

    Parameters
    ----------
    alpha
        The discount, below 1. The number of blocks grows as n^α if it is positive, as log n if it
        is 0, and is bounded if it is negative.
    theta
        The concentration: above −α, or for α < 0 a whole multiple M·|α|, which allows M blocks.
    """

    alpha: float
    theta: float

    def __post_init__(self) -> None:
        for name in ("alpha", "theta"):
            object.__setattr__(self, name, check_number(name, getattr(self, name)))
        state.check_parameters(self.alpha, self.theta)

    @staticmethod
    def from_mean_blocks(
        mean: float, n: int, *, alpha: float | None = None, theta: float | None = None
    ) -> "PitmanYor":
        """The process with ``mean`` blocks on average in ``n`` draws.

        Give ``alpha`` (from 0 to 1) to solve for θ, or ``theta`` to solve for α.
        """
        n = check_count("n", n, 2, state.MAX_COUNT)
        mean = check_number("mean", mean, 1, n)
        if (alpha is None) == (theta is None):
            raise ValueError("give one of alpha and theta; the other is solved for")
        if theta is None:
            known = check_number("alpha", alpha, 0, 1, "[)")
            low, high = math.log(max(known * 1e-15, 1e-30)), math.log(1e50)  # of θ + α
        else:
            known = check_number("theta", theta, -1)
            low, high = (0.0 if known > 0 else 1e-15 - known), 1 - 1e-15

        def process(x: float) -> PitmanYor:
            return PitmanYor(known, math.exp(x) - known) if theta is None else PitmanYor(x, known)

        given = f"{'alpha' if theta is None else 'theta'} = {known:g}"
        return match_mean_blocks(process, low, high, mean, n, given)

    @property
    def max_blocks(self) -> float:
        """The most blocks that there can be: θ/|α| if α < 0, and otherwise infinity."""
        return float(state.max_blocks(self.alpha, self.theta))

    def _weights(self, sizes: ArrayLike) -> tuple[Ints, float, float]:
        """Possible block sizes, and the weights that they give to new and to old blocks."""
        sizes = state.check_sizes(sizes)
        n, k = state.check_state(self.alpha, self.theta, sizes.sum(), sizes.size)
        return sizes, *state.weights(self.alpha, self.theta, n, k)

    def _log_weight(self, n: Values, k: Values) -> Values:
        return elementwise(_log_weights, self.alpha, self.theta, n, k)

    def predictive(self, sizes: ArrayLike) -> Floats:
        """The probabilities that the next draw joins each block and, last, that it opens one."""
        sizes, new, old = self._weights(sizes)
        return np.append(sizes - self.alpha, new) / (new + old) if sizes.size else np.ones(1)

    def _log_frequencies(self, n: int, size: Values) -> Values:
        """The first item's block holds a beta-binomial number of the other items."""
        rest, own = state.weights(self.alpha, self.theta, 1, 1)
        if rest == 0:
            return np.where(size == n, 0.0, -np.inf)
        return np.log(n / size) + elementwise(log_beta_binomial, own, rest, n - 1, size - 1)

    def n_blocks(self, n: ArrayLike) -> NewBlocks:
        """The law of the number of blocks in ``n`` draws."""
        return NewBlocks(self.alpha, self.theta, state.check_counts("n", n))

    def new_blocks(self, m: ArrayLike, *, n: ArrayLike, k: ArrayLike) -> NewBlocks:
        """The law of the number of new blocks in ``m`` more draws, after ``n`` in ``k`` blocks."""
        return NewBlocks(self.alpha, self.theta, m, n, k)

    def draws_in_new_blocks(self, m: ArrayLike, *, n: ArrayLike, k: ArrayLike) -> DrawsInNewBlocks:
        """The law of how many of ``m`` more draws land outside the ``k`` blocks of ``n`` draws."""
        return DrawsInNewBlocks(self.alpha, self.theta, m, n, k)

    def discovery_probability(self, m: ArrayLike = 0, *, n: ArrayLike, k: ArrayLike) -> Values:
        """The probability that draw n + m + 1 opens a block, given ``k`` blocks in ``n`` draws."""
        return self.new_blocks(m, n=n, k=k).discovery_probability()

    def new_covariance(self, m: ArrayLike, *, n: ArrayLike, k: ArrayLike) -> Values:
        """The covariance of ``new_blocks`` and ``draws_in_new_blocks``."""
        law = self.new_blocks(m, n=n, k=k)
        new, old = state.weights(self.alpha, self.theta, law.n, law.k)
        total = np.where((old > 0) & (new > 0), new + old, 1 + abs(self.alpha))
        growth = np.exp(log_pochhammer_ratio(total, self.alpha, law.m))
        return law.m * (new / total) * (old / (total + self.alpha)) * growth + 0.0

    def n_blocks_limit(self) -> "GeneralizedMittagLeffler":
        """The limit law of (blocks in n draws)/n^α, for α > 0."""
        from lepage.measures.mittag_leffler import GeneralizedMittagLeffler

        return GeneralizedMittagLeffler(
            self.alpha, self.theta / check_number("alpha", self.alpha, 0, 1)
        )

    def new_blocks_limit(self, *, n: ArrayLike, k: ArrayLike) -> "NewBlocksLimit":
        """The limit law of (new blocks in m more draws)/m^α, for α > 0. It needs m ≫ n + θ."""
        from lepage.partitions.limits import NewBlocksLimit

        return NewBlocksLimit(self.alpha, self.theta, n, k)

    def sample_new(
        self, m: int, *, n: int, k: int, size: Size = None, rng: Seed = None
    ) -> tuple[Values, Values]:
        """Exact joint draws of ``new_blocks`` and ``draws_in_new_blocks``, at any ``m``."""
        m, n, k = check_count("m", m), check_count("n", n), check_count("k", k)
        rng = np.random.default_rng(rng)
        draws = self.draws_in_new_blocks(m, n=n, k=k).rvs(size, rng)
        # The draws in new blocks form a partition of their own, with concentration θ + kα.
        new, _ = state.weights(self.alpha, self.theta, n, k)
        counts = draw_block_counts(self.alpha, new, np.ravel(draws), rng)
        return counts.reshape(np.shape(draws))[()], draws

    def _new_weights(self, sizes: Ints, rng: np.random.Generator) -> Callable[[int], Floats]:
        return partial(np.full, fill_value=float(self._weights(sizes)[1]))

    def _break_sticks(
        self, count: int, given: Floats, n: int, k: int, rng: np.random.Generator
    ) -> Sticks:
        new, _ = state.weights(
            self.alpha, self.theta, *state.check_state(self.alpha, self.theta, n, k)
        )
        # A Dirichlet vector is broken in the same way, so the given blocks are the first sticks.
        own = np.append(given, np.full(count, 1 - self.alpha))
        later, _ = state.weights(self.alpha, self.theta, 0, k + np.arange(count + 1))
        rest = new + np.cumsum(np.append(0.0, given[::-1]))[-2::-1]
        taken, left = (log_gamma_draws(shapes, rng) for shapes in (own, np.append(rest, later[1:])))
        whole = np.logaddexp(taken, left)
        remaining = np.append(0.0, np.cumsum(left - whole))
        return Sticks(np.exp(remaining[:-1] + (taken - whole)), math.exp(remaining[-1]), later[-1])


@dataclass(frozen=True)
class DirichletProcess(PitmanYor):
    """The Dirichlet process with concentration ``theta`` > 0: ``PitmanYor(0, theta)``."""

    alpha: float = field(default=0.0, init=False, repr=False)
    theta: float

    @staticmethod
    def from_mean_blocks(mean: float, n: int) -> "DirichletProcess":  # type: ignore[override]
        """The process with ``mean`` blocks on average in ``n`` draws."""
        return DirichletProcess(PitmanYor.from_mean_blocks(mean, n, alpha=0.0).theta)
