"""The normalised generalized gamma process: its random partitions and probability measures."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import check_count, check_number
from lepage.numerics.progress import progress
from lepage.numerics.special import log_gamma_draws
from lepage.numerics.types import Floats, Ints, Seed, Size, Values
from lepage.partitions import state, tilt
from lepage.partitions.gibbs import GibbsProcess, Sticks, match_mean_blocks
from lepage.partitions.pitman_yor import PitmanYor
from lepage.partitions.tilted_blocks import (
    TiltedDrawsInNewBlocks,
    TiltedLimit,
    TiltedNewBlocks,
    chance_of_new,
    log_tilt,
)

MAX_MASS = 1e50  # and its inverse is the least mass, and the least α
FEW_SIZES = 200  # a table of all sizes costs about as much as this many of them


@dataclass(frozen=True)
class NormalizedGeneralizedGamma(GibbsProcess):
    """``GeneralizedGammaMeasure(alpha, mass, 1)`` over its total, with ``PitmanYor``'s methods.

    The number of blocks grows as n^α, as under Pitman–Yor, but the factor varies less. α = ½ is
    the normalised inverse Gaussian process. It tends to ``DirichletProcess(theta)`` as α → 0 with
    α·mass = θ, and to the normalised stable process ``PitmanYor(alpha, 0)`` as mass → 0.

    Parameters
    ----------
    alpha
        The discount, in (0, 1).
    mass
        Positive; more mass gives more blocks. Another rate τ amounts to the mass mass·τ^α.
    """

    alpha: float
    mass: float = 1.0

    def __post_init__(self) -> None:
        for name, high in (("alpha", 1.0), ("mass", MAX_MASS)):
            value = check_number(name, getattr(self, name), 0, high)
            object.__setattr__(self, name, check_number(name, value, 1 / MAX_MASS, high))

    @staticmethod
    def from_mean_blocks(
        mean: float, n: int, *, alpha: float | None = None, mass: float | None = None
    ) -> "NormalizedGeneralizedGamma":
        """The process with ``mean`` blocks on average in ``n`` draws.

        Give ``alpha`` to solve for the mass, or ``mass`` to solve for α.
        """
        n = check_count("n", n, 2, state.MAX_COUNT)
        mean = check_number("mean", mean, 1, n)
        if (alpha is None) == (mass is None):
            raise ValueError("give one of alpha and mass; the other is solved for")
        name, value = ("alpha", alpha) if mass is None else ("mass", mass)
        known = check_number(name, value)

        def process(x: float) -> NormalizedGeneralizedGamma:
            pair = (known, math.exp(x)) if mass is None else (math.exp(x), known)
            return NormalizedGeneralizedGamma(*pair)

        high = math.log(1e30) if mass is None else -1e-12
        return match_mean_blocks(process, math.log(1e-30), high, mean, n, f"{name} = {known:g}")

    def _log_weight(self, n: Values, k: Values) -> Values:
        untilted = PitmanYor(self.alpha, self.alpha * self.mass)
        return untilted._log_weight(n, k) + log_tilt(self.alpha, self.mass, n, k)

    def predictive(self, sizes: ArrayLike) -> Floats:
        """The probabilities that the next draw joins each block and, last, that it opens one."""
        sizes = state.check_sizes(sizes)
        new, old = chance_of_new(self.alpha, self.mass, sizes.sum(), sizes.size)
        own = sizes - self.alpha
        return np.append(old * own / own.sum(), new)

    def _log_frequencies(self, n: int, size: Values) -> Values:
        """The first item's block holds those of the other items that are not in new blocks."""
        others, outside = self.draws_in_new_blocks(n - 1, n=1, k=1), np.ravel(n - size)
        log_pmf = others.log_probability if outside.size < FEW_SIZES else others._table.log_mass
        return np.log(n / size) + log_pmf(outside.astype(float)).reshape(np.shape(size))

    def n_blocks(self, n: ArrayLike) -> TiltedNewBlocks:
        """The law of the number of blocks in ``n`` draws."""
        return TiltedNewBlocks(self.alpha, self.mass, state.check_counts("n", n))

    def new_blocks(self, m: ArrayLike, *, n: ArrayLike, k: ArrayLike) -> TiltedNewBlocks:
        """The law of the number of new blocks in ``m`` more draws, after ``n`` in ``k`` blocks."""
        return TiltedNewBlocks(self.alpha, self.mass, m, n, k)

    def draws_in_new_blocks(
        self, m: ArrayLike, *, n: ArrayLike, k: ArrayLike
    ) -> TiltedDrawsInNewBlocks:
        """The law of how many of ``m`` more draws land outside the ``k`` blocks of ``n`` draws."""
        return TiltedDrawsInNewBlocks(self.alpha, self.mass, m, n, k)

    def discovery_probability(self, m: ArrayLike = 0, *, n: ArrayLike, k: ArrayLike) -> Values:
        """The probability that draw n + m + 1 opens a block, given ``k`` blocks in ``n`` draws."""
        law = self.new_blocks(m, n=n, k=k)
        if np.any(law.m):
            return law.discovery_probability()
        return chance_of_new(self.alpha, self.mass, law.n + law.m, law.k)[0]

    def new_covariance(self, m: ArrayLike, *, n: ArrayLike, k: ArrayLike) -> Values:
        """The covariance of ``new_blocks`` and ``draws_in_new_blocks``."""
        law = self.draws_in_new_blocks(m, n=n, k=k)
        # The draws are exchangeable, so E KL = E L · E[K | the first one opens a block].
        after = self.new_blocks(np.maximum(law.m - 1, 0), n=law.n + 1, k=law.k + 1).mean()
        return law.mean() * (law.n > 0) * (1 + after - self.new_blocks(m, n=n, k=k).mean())

    def n_blocks_limit(self) -> TiltedLimit:
        """The limit law of (blocks in n draws)/n^α."""
        return TiltedLimit(self.alpha, self.mass, 1, 1)

    def new_blocks_limit(self, *, n: ArrayLike, k: ArrayLike) -> TiltedLimit:
        """The limit law of (new blocks in m more draws)/m^α. It needs m ≫ n + α·mass."""
        return TiltedLimit(self.alpha, self.mass, n, k)

    def sample_new(
        self, m: int, *, n: int, k: int, size: Size = None, rng: Seed = None
    ) -> tuple[Values, Values]:
        """Exact joint draws of ``new_blocks`` and ``draws_in_new_blocks``, at any ``m``."""
        m, n, k = check_count("m", m), check_count("n", n), check_count("k", k)
        rng, law = np.random.default_rng(rng), self.draws_in_new_blocks(m, n=n, k=k)
        counts = self.new_blocks(m, n=n, k=k).rvs(size, rng)
        draws = np.zeros(np.shape(counts), np.int64)
        distinct, repeats = np.unique(counts, return_counts=True)
        with progress("Drawing", distinct.size) as advance:
            for count, repeat in zip(distinct.tolist(), repeats.tolist(), strict=True):
                draws[counts == count] = law.draw_given_blocks(count, repeat, rng)
                advance(1)
        return counts, draws[()]

    def _draw_pace(self, n: int, k: int, rng: np.random.Generator) -> float:
        """g = mass·e^(αt) at the n-th draw. From there, blocks open as a Poisson process in g."""
        time = tilt.draw_clock(self.alpha, self.mass, float(n), float(k), rng)
        return self.mass * math.exp(self.alpha * time)

    def _new_weights(self, sizes: Ints, rng: np.random.Generator) -> Callable[[int], Floats]:
        n, k = max(int(sizes.sum()), 1), max(sizes.size, 1)
        pace = self._draw_pace(n, k, rng)

        def new(size: int) -> Floats:
            nonlocal n, k, pace
            waits, out = rng.standard_exponential((size, 2)), np.empty(size)
            pace = tilt.draw_openings(self.alpha, float(n), float(k), pace, waits, out)
            n, k = n + size, k + int(np.count_nonzero(out > 0))
            return out

        return new

    def _break_sticks(
        self, count: int, given: Floats, n: int, k: int, rng: np.random.Generator
    ) -> Sticks:
        """A block that opens at time t has the jump Gamma(1 − α)·e⁻ᵗ; the rest stay tempered."""
        from lepage.measures.tempered import PositiveTemperedStable

        pace = self._draw_pace(n, k, rng)
        if count + k == 0:
            return Sticks(np.empty(0), 1.0, self.alpha * pace)
        gains = np.cumsum(np.append(0.0, rng.standard_exponential(count)))
        times = np.log1p(gains / pace) / self.alpha
        # Without given blocks, time counts from the first jump: its rounding would swamp the rest.
        times -= times[1] if k == 0 else 0.0
        pace += gains[-1]
        jumps = log_gamma_draws(np.append(given, np.full(count, 1 - self.alpha)), rng)
        jumps[given.size :] -= times[1:]
        with np.errstate(divide="ignore"):
            rest = np.log(PositiveTemperedStable(self.alpha, pace).rvs(rng=rng)) - times[-1]
        logs = np.append(jumps, rest)
        shares = np.exp(logs - np.logaddexp.reduce(logs))
        return Sticks(shares[:-1], float(shares[-1]), self.alpha * pace)
