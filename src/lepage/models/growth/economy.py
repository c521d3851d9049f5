"""The output of an economy whose sectors are the blocks of a Pitman–Yor process."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lepage.models.growth.laws import DRAWS, Constant, NewOutput, Shifted
from lepage.models.growth.paths import sample_paths
from lepage.numerics.checks import check_count, check_number
from lepage.numerics.law import Law
from lepage.numerics.special import elementwise
from lepage.numerics.table import tabulate
from lepage.numerics.types import Floats, Seed, Values
from lepage.partitions.block_kernels import log_beta_binomial
from lepage.partitions.pitman_yor import PitmanYor
from lepage.partitions.state import check_counts, check_sizes, check_state, weights


@dataclass(frozen=True)
class Economy:
    """The parameters of a ``GrowthModel``, and all that it does but ``forecast``."""

    alpha: float
    theta: float
    sigma: float
    beta: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", self.process.alpha)
        object.__setattr__(self, "theta", self.process.theta)
        sigma = check_number("sigma", self.sigma, 0, 1)
        # Rounding must not choose the regime: 1 − 0.7 is meant to equal 0.3.
        balanced = math.isclose(sigma, self.alpha, rel_tol=1e-14)
        object.__setattr__(self, "sigma", self.alpha if balanced else sigma)
        object.__setattr__(self, "beta", check_number("beta", self.beta, 0))

    @cached_property
    def process(self) -> PitmanYor:
        """The process that assigns innovations to sectors."""
        return PitmanYor(self.alpha, self.theta)

    @property
    def exponent(self) -> float:
        """v = max(α, σ): output grows as the number of innovations to this power."""
        return max(self.alpha, self.sigma)

    @property
    def regime(self) -> str:
        """``"alpha > sigma"``, ``"alpha = sigma"`` or ``"alpha < sigma"``."""
        sign = "=" if self.alpha == self.sigma else ">" if self.alpha > self.sigma else "<"
        return f"alpha {sign} sigma"

    def _slope(self, m: Values) -> Values:
        """What one of m innovations adds to its sector's output."""
        return self.beta * np.maximum(m, 1) ** (self.sigma - 1)

    def _state(self, n: int, k: int) -> tuple[int, int]:
        return check_state(self.alpha, self.theta, check_count("n", n), check_count("k", k))

    def output(self, n: ArrayLike) -> Shifted:
        """The exact law of output after ``n`` innovations: the number of sectors plus βn^σ."""
        sectors = self.process.n_blocks(n)
        return Shifted(sectors, self.beta * sectors.m**self.sigma)

    def new_output(
        self, m: ArrayLike, *, n: ArrayLike, k: ArrayLike, draws: int = DRAWS, rng: Seed = 0
    ) -> NewOutput | Shifted:
        """The law of the new sectors' output after ``m`` more innovations.

        Its moments are exact. Past m = 1,500 its probabilities and intervals come from ``draws``
        exact draws seeded by ``rng``, and its ``interval_error`` gives their standard error.
        With n = 0 it is ``output(m)``, exact at any size.
        """
        m, seed = check_counts("m", m), int(np.random.default_rng(rng).integers(2**63))
        law = NewOutput(self.process, self._slope(m), m, n, k, draws, seed)
        return self.output(m) if np.ndim(n) == np.ndim(k) == 0 and n == 0 else law

    def limit(self) -> Law:
        """The limit law of output over n^v: Z if α > σ, Z + β if α = σ, and β if α < σ."""
        if self.alpha < self.sigma:
            return Constant(self.beta)
        sectors = self.process.n_blocks_limit()
        return sectors if self.alpha > self.sigma else Shifted(sectors, self.beta)

    def new_limit(self, *, n: int, k: int) -> Law:
        """The limit law of new output over m^v: U if α > σ, U + βB if α = σ, and βB if α < σ.

        U and B are those of ``PitmanYor.new_blocks_limit``, and are dependent.
        """
        from lepage.models.growth.limits import BalancedLimit, ScaledBeta

        n, k = self._state(n, k)
        if n == 0:
            return self.limit()
        if self.alpha < self.sigma:
            new, old = weights(self.alpha, self.theta, n, k)
            return ScaledBeta(new, old, self.beta) if new > 0 else Constant(0.0)
        sectors = self.process.new_blocks_limit(n=n, k=k)
        return sectors if self.alpha > self.sigma else BalancedLimit(sectors, self.beta)

    def is_self_averaging(self, *, n: int = 0, k: int = 0) -> bool:
        """Whether the coefficient of variation tends to 0. It does from nothing, if α < σ."""
        return bool(self.new_limit(n=n, k=k).var() == 0)

    def asymptotic_interval(
        self, m: ArrayLike, level: float = 0.95, *, n: int = 0, k: int = 0
    ) -> tuple[Values, Values]:
        """The paper's interval: m^v times the shortest interval of the limit law.

        It needs m ≫ n + θ, and short of that can miss the law altogether. The ``interval`` and
        ``hpd`` of ``output`` and ``new_output`` hold at any size.
        """
        scale = check_counts("m", m) ** self.exponent
        low, high = self.new_limit(n=n, k=k).hpd(level)
        return low * scale, high * scale

    def exponential_mean(
        self, m: ArrayLike, *, n: int = 0, k: int = 0, log: bool = False
    ) -> Values:
        """The exact mean output of the unlinearised model, or its log, which cannot overflow."""
        sizes, state = check_counts("m", m), self._state(n, k)
        logs = np.reshape(
            [self._log_exponential(m, *state) for m in np.ravel(sizes)], np.shape(sizes)
        )
        with np.errstate(over="ignore"):
            return logs[()] if log else np.exp(logs)

    def _log_exponential(self, m: int, n: int, k: int) -> float:
        """Sum over sector sizes r the mean number of such sectors times exp(wr).

        The sector that the next innovation may open holds a beta-binomial number of the others.
        """
        new, old = weights(self.alpha, self.theta, n, k)
        if m == 0 or new == 0 < n:
            return -math.inf
        slope, rest = float(self._slope(m)), weights(self.alpha, self.theta, n + 1, k + 1)[0] + old
        if rest == 0:
            return slope * m
        peak = min(max(m - (rest - 1) / slope, 1.0), m)  # where exp(wr) meets the falling chance

        def log_term(r: Floats) -> Floats:
            chance = elementwise(log_beta_binomial, 1 - self.alpha, rest, m - 1, r - 1)
            return chance + np.log(m / r) + slope * (r - peak)

        spread = min(math.sqrt(rest + 1) / slope, m)
        total = tabulate(log_term, 1, m, peak, spread, 1).log_total + slope * peak
        return total - math.log1p(old / new) if n else total

    def sector_outputs(self, sizes: ArrayLike, *, exponential: bool = False) -> Floats:
        """The output of each sector of an economy with these numbers of innovations.

        ``numpy.bincount(model.process.sample_partition(n))`` simulates such an economy.
        """
        sizes = check_sizes(sizes)
        gains = self._slope(sizes.sum()) * sizes
        with np.errstate(over="ignore"):
            return np.exp(gains) if exponential else 1 + gains

    def sample_paths(
        self,
        m: ArrayLike,
        paths: int = 1,
        rng: Seed = None,
        *,
        n: int = 0,
        k: int = 0,
        exponential: bool = False,
    ) -> Floats:
        """Simulated output, with a row for each path and a column for each number of innovations.

        ``m`` lists those numbers in rising order; one number stands for 1, 2, ..., m. Linear paths
        cost little at any size. Exponential ones simulate each innovation, and take the same
        course as linear ones with the same seed, up to a million innovations.
        """
        steps, paths = check_counts("m", m), check_count("paths", paths)
        return sample_paths(
            self.process, self._slope, steps, paths, self._state(n, k), exponential, rng
        )
