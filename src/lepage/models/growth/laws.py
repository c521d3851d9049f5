"""The laws of output at a finite number of innovations."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_count, check_memory, check_number
from lepage.numerics.law import Law
from lepage.numerics.tabulated import MemberwiseLaw
from lepage.numerics.types import Floats, Seed, Size, Values
from lepage.partitions.pitman_yor import PitmanYor
from lepage.partitions.state import weights

EXACT_UP_TO = 1500  # innovations; the joint law has m²/2 atoms, and then costs as much as the draws
DRAWS = 20_000  # puts the error of a 95% interval's ends near 2% of the standard deviation
ROUNDING = 1e-13  # of a running sum of probabilities


@dataclass(frozen=True)
class Shifted(Law):
    """``law`` plus ``shift``. It has ``pmf`` or ``pdf``, whichever ``law`` has."""

    law: Any
    shift: Values

    def _back(self, x: ArrayLike) -> Values:
        """x − shift, but exactly k where x is k + shift rounded."""
        x = as_floats("x", x)
        if not hasattr(self.law, "pmf"):
            return x - self.shift
        whole = np.round(x - self.shift)
        atom = whole + self.shift
        return whole + np.where(x == atom, 0.0, np.where(x < atom, -0.5, 0.5))

    def _forward(self, x: Values) -> Values:
        """x + shift, rounded up: beside a pole, one float's spacing can hold much of the mass."""
        moved = x + self.shift
        return np.where(self._back(moved) < x, np.nextafter(moved, np.inf), moved)[()]

    def __getattr__(self, name: str) -> Any:
        if name not in ("pmf", "logpmf", "pdf", "logpdf"):
            raise AttributeError(f"'Shifted' object has no attribute {name!r}")
        method = getattr(self.law, name)
        return lambda x: method(self._back(x))

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return self.law.logcdf(self._back(x))

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return self.law.logsf(self._back(x))

    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible value."""
        low, high = self.law.support()
        return low + self.shift, high + self.shift

    def mean(self) -> Values:
        """The mean."""
        return self.law.mean() + self.shift

    def var(self) -> Values:
        """The variance."""
        return self.law.var() + 0 * self.shift

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Independent draws."""
        return self.law.rvs(size, rng) + self.shift

    def hpd(self, level: float = 0.95) -> tuple[Values, Values]:
        """The shortest interval that holds ``level`` of the mass."""
        low, high = self.law.hpd(level)
        return low + self.shift, self._forward(high)

    def _quantile(self, p: Floats, upper: bool) -> Values:
        return self._forward(self.law._quantile(p, upper))


class Constant(Shifted):
    """The law that is sure to be ``value``."""

    def __init__(self, value: float) -> None:
        super().__init__(PitmanYor(0, 1).n_blocks(0), value)

    def __repr__(self) -> str:
        return f"Constant({self.shift})"


@dataclass(frozen=True)
class NewOutput(MemberwiseLaw):
    """K + wL: the output of the sectors that ``m`` more innovations open, after ``n`` in ``k``.

    K is the number of those sectors, L the innovations in them, and w is ``slope``. Moments and
    draws are exact. So are probabilities and intervals if ``exact`` is true; otherwise they come
    from ``draws`` exact draws, and ``interval_error`` gives their standard error.
    """

    process: PitmanYor
    slope: Values
    m: Values
    n: Values
    k: Values
    draws: int = DRAWS
    seed: int = field(default=0, repr=False)

    _broadcast = ("slope", "m", "n", "k")

    def __post_init__(self) -> None:
        for name in ("m", "n", "k"):
            object.__setattr__(self, name, getattr(self._sectors, name))
        object.__setattr__(self, "draws", check_count("draws", self.draws, 100))
        check_memory(f"{self.draws:,} draws", 200.0 * self.draws)

    @cached_property
    def _sectors(self) -> Any:
        return self.process.new_blocks(self.m, n=self.n, k=self.k)

    @cached_property
    def _innovations(self) -> Any:
        return self.process.draws_in_new_blocks(self.m, n=self.n, k=self.k)

    @property
    def exact(self) -> bool:
        """Whether probabilities and intervals come from the exact law."""
        return bool(np.all(self.m <= EXACT_UP_TO))

    def mean(self) -> Values:
        """The mean."""
        return self._sectors.mean() + self.slope * self._innovations.mean()

    def var(self) -> Values:
        """The variance."""
        covariance = self.process.new_covariance(self.m, n=self.n, k=self.k)
        return self._sectors.var() + self.slope * (
            2 * covariance + self.slope * self._innovations.var()
        )

    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible value."""
        low, high = self._sectors.support()
        least, most = self._innovations.support()
        return low + self.slope * least, high + self.slope * most

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Exact independent draws."""
        rng = np.random.default_rng(rng)
        slots = np.empty(self._draw_shape(size))
        return self._each(lambda law, x: law._draw(x.size, rng), slots)

    def _draw(self, count: int, rng: Seed) -> Floats:
        state = {"n": self.n, "k": self.k}
        sectors, innovations = self.process.sample_new(self.m, **state, size=count, rng=rng)
        return sectors + self.slope * innovations

    def _joint(self) -> tuple[Floats, Floats]:
        """Every value with its probability. Given L, K is the number of blocks in L draws."""
        alpha, m = self.process.alpha, self.m
        new, _ = weights(alpha, self.process.theta, self.n, self.k)
        sectors = np.arange(m + 1.0)
        opening = np.maximum(weights(alpha, self.process.theta, 0, self.k + sectors)[0], 0)
        rows = [np.ones(1), np.array([0.0, 1.0])][: m + 1]
        for size in range(1, m):
            staying = (size - sectors[: size + 1]) + sectors[: size + 1] * (1 - alpha)
            row = np.append(rows[-1] * staying, 0.0)
            row[1:] += rows[-1] * opening[: size + 1]
            rows.append(row / (new + size))
        chances = self._innovations.pmf(sectors)
        values = [sectors[: size + 1] + self.slope * size for size in range(m + 1)]
        masses = [row * chance for row, chance in zip(rows, chances, strict=True)]
        return np.concatenate(values), np.concatenate(masses)

    @cached_property
    def _atoms(self) -> tuple[Floats, Floats, Floats]:
        """The values, the mass below each (and then 1), and the mass from each up (and then 0)."""
        values, masses = (
            self._joint()
            if self.exact
            else (self._draw(self.draws, self.seed), np.ones(self.draws))
        )
        values, index = np.unique(values[masses > 0], return_inverse=True)
        merged = np.bincount(index, masses[masses > 0])
        below, above = np.append(0, merged.cumsum()), np.append(merged[::-1].cumsum()[::-1], 0)
        return values, below / below[-1], above / above[0]

    def _tail(self, x: Floats, upper: bool) -> Floats:
        values, below, above = self._atoms
        tail = (above if upper else below)[np.searchsorted(values, x, "right")]
        with np.errstate(divide="ignore"):
            return np.where(np.isnan(x), np.nan, np.log(tail))

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return self._each(lambda law, x: law._tail(x, False), x)

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return self._each(lambda law, x: law._tail(x, True), x)

    def _check_reach(self, p: Values) -> None:
        """Refuse a tail that the draws do not reach: its quantile would be their extreme."""
        tail = np.minimum(p, 1 - p)
        least = np.min(tail, where=tail > 0, initial=1.0)
        if not self.exact and least * self.draws < 1 - 1e-9:
            raise ValueError(
                f"a tail of {least:.3g} is beyond the {self.draws:,} draws that stand for the law "
                f"past m = {EXACT_UP_TO:,}; set draws to {10 / least:.0e} or more"
            )

    def _search(self, p: Floats, upper: bool) -> Floats:
        self._check_reach(p)
        values, below, above = self._atoms
        index = np.searchsorted(-above[1:], -p) if upper else np.searchsorted(below[1:], p)
        found = np.where(np.isnan(p), np.nan, values[np.minimum(index, values.size - 1)])
        low, high = self.support()
        return np.where(p == upper, low, np.where(p == 1 - upper, high, found))

    def _quantile(self, p: Floats, upper: bool) -> Values:
        return self._each(lambda law, p: law._search(p, upper), p)

    def _shortest(self, level: float) -> tuple[float, float]:
        self._check_reach(level)
        values, below, _ = self._atoms
        last = np.searchsorted(below[1:], below[:-1] + level * (1 - ROUNDING))
        last = last[last < values.size]
        first = np.argmin(values[last] - values[: last.size])
        return self.support() if level == 1 else (values[first], values[last[first]])

    def hpd(self, level: float = 0.95) -> tuple[Values, Values]:
        """The shortest interval that holds at least ``level`` of the mass."""
        level = check_number("level", level, 0, 1, "(]")
        ends = np.array([law._shortest(level) for law in self._members.flat], float)
        low, high = ends.T.reshape(2, *self._members.shape)
        return low, high

    def interval_error(self, level: float = 0.95) -> tuple[Values, Values]:
        """The Monte Carlo standard errors of the ends of ``interval(level)``; 0 if it is exact."""
        tail = (1 - check_number("level", level, 0, 1)) / 2
        reach = 2 * np.sqrt(tail * (1 - tail) / self.draws)  # two errors of the tail's mass
        inner, outer = tail + reach, max(tail - reach, min(tail, 1 / self.draws))
        scale = (self.m > EXACT_UP_TO) * reach / 2 / (inner - outer)
        low, high = self.ppf(inner) - self.ppf(outer), self.isf(outer) - self.isf(inner)
        return low * scale, high * scale
