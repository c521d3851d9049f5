"""The laws of a normalised generalized gamma partition's blocks: Pitman–Yor's, times the tilt."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import check_range
from lepage.numerics.special import elementwise
from lepage.numerics.table import Table, gauss_rule, tabulate
from lepage.numerics.tabulated import TabulatedLaw, TabulatedPositiveLaw
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Seed, Size, Values
from lepage.partitions.block_kernels import log_block_pmf
from lepage.partitions.blocks import DrawsInNewBlocks, NewBlocks
from lepage.partitions.state import weights
from lepage.partitions.tilt import log_tilts

BATCH = 4096  # tilts in one call of the kernel
NEGLIGIBLE = 1e-100  # a cell's probability; the variance of a nearly certain count is far above it
SUMMED_UP_TO = 200  # terms; a longer sum is cheaper from a table


def log_tilt(alpha: float, mass: float, n: Values, k: Values) -> Values:
    """The tilt at arrays of n and k, which broadcast."""
    n, k = np.broadcast_arrays(n, k)

    def part(block: slice) -> Floats:
        return elementwise(log_tilts, alpha, mass, n.flat[block], k.flat[block])

    return np.concatenate([[], *thread_map(part, blocks(n.size, BATCH))]).reshape(n.shape)[()]


def chance_of_new(alpha: float, mass: float, n: Values, k: Values) -> tuple[Values, Values]:
    """The probabilities that the next draw opens a block and that it joins one."""
    new, old = weights(alpha, alpha * mass, n, k)
    with np.errstate(divide="ignore"):
        odds = np.log(new) - np.log(old) + log_tilt(alpha, mass, n + 1, k + 1)
    odds = odds - log_tilt(alpha, mass, n + 1, np.maximum(k, 1))
    return np.exp(-np.logaddexp(0, -odds)), np.exp(-np.logaddexp(0, odds))


def _rule(table: Table) -> tuple[Floats, Floats]:
    """Nodes and weights for the mean of a smooth function under a table's law."""
    starts, step = table.cells.starts, table.cells.step
    ends = np.exp(table.log_mass(starts))
    nodes: list[float] = []
    widths: list[float] = []
    for j in np.flatnonzero(np.maximum(ends[:-1], ends[1:]) > NEGLIGIBLE):
        width = starts[j + 1] - starts[j]
        if width < 5 * step:
            nodes += [*np.arange(starts[j], starts[j + 1])]
            widths += [1.0] * int(width)
            continue
        outer, inner, far, near = gauss_rule(width, step)
        nodes += [starts[j] + (width - step) / 2 + x for x in (-outer, -inner, 0, inner, outer)]
        widths += [width * share for share in (far, near, 1 - 2 * (far + near), near, far)]
    masses = np.exp(table.log_mass(np.array(nodes))) * widths
    return np.array(nodes), masses / masses.sum()


class _Tilted:
    """The moments of a law with a table, for each of its members."""

    _table: Any
    _each: Any

    @cached_property
    def _rule(self) -> tuple[Floats, Floats]:
        return _rule(self._table)

    def _expect(self, function: Callable[[Any, Floats], Values]) -> Values:
        """E function(law, X)."""
        return self._each(lambda law, _: np.array([function(law, law._rule[0]) @ law._rule[1]]), 0)


@dataclass(frozen=True)
class _Continuation(TabulatedLaw):
    """m more draws after n in k blocks. m, n and k broadcast."""

    alpha: float
    mass: float
    m: Values
    n: Values = 0
    k: Values = 0

    _broadcast = ("m", "n", "k")
    _kind: ClassVar[Any]  # the law without the tilt

    def __post_init__(self) -> None:
        for name in self._broadcast:
            object.__setattr__(self, name, getattr(self._untilted, name))

    @cached_property
    def _untilted(self) -> Any:
        return self._kind(self.alpha, self.alpha * self.mass, self.m, self.n, self.k)

    def support(self) -> tuple[Values, Values]:
        """The least and the greatest possible number."""
        return self._untilted.support()

    def _final_tilt(self, new: Floats) -> Floats:
        return log_tilt(self.alpha, self.mass, self.n + self.m, self.k + new)


class TiltedNewBlocks(_Tilted, _Continuation):
    """The number of new blocks in ``m`` more draws, after ``n`` draws in ``k`` blocks."""

    _kind = NewBlocks

    def _log_mass(self, k: Floats) -> Floats:
        return self._untilted._log_mass(k) + self._final_tilt(k)

    @cached_property
    def _table(self) -> Table:
        first, last = map(float, self.support())
        return tabulate(self._log_mass, first, last, self._untilted.mean(), self._untilted.std(), 1)

    def mean(self) -> Values:
        """The mean."""
        return self._expect(lambda law, x: x)

    def var(self) -> Values:
        """The variance."""
        return self._expect(lambda law, x: (x - law.mean()) ** 2)

    def discovery_probability(self) -> Values:
        """The probability that the draw after these m opens a block."""
        return self._expect(
            lambda law, x: chance_of_new(law.alpha, law.mass, law.n + law.m, law.k + x)[0]
        )


class TiltedDrawsInNewBlocks(_Continuation):
    """How many of ``m`` more draws land in new blocks, after ``n`` draws in ``k`` blocks."""

    _kind = DrawsInNewBlocks

    def _log_blocks(self, draws: Values, count: Values) -> Floats:
        """Untilted, the log-probability that so many draws in new blocks form ``count`` of them."""
        new, old = weights(self.alpha, self.alpha * self.mass, 1, 1)
        new += self.k * self.alpha
        return elementwise(log_block_pmf, self.alpha, new, old, draws - 1, count - 1)

    def _log_mean_tilt(self, draws: float) -> float:
        def terms(count: Floats) -> Floats:
            return self._log_blocks(draws, count) + self._final_tilt(count)

        if draws == 0:
            return float(self._final_tilt(np.zeros(1))[0])
        if draws <= SUMMED_UP_TO:
            return float(np.logaddexp.reduce(terms(np.arange(1, draws + 1))))
        guide = NewBlocks(self.alpha, self.alpha * (self.mass + self.k), draws)
        return tabulate(terms, 1.0, draws, guide.mean(), guide.std(), 1).log_total

    def _log_mass(self, k: Floats) -> Floats:
        return self._untilted._log_mass(k) + [self._log_mean_tilt(draws) for draws in k]

    def log_probability(self, k: Floats) -> Floats:
        """log P(L = k) without the table, which is quicker for a few values."""
        return self._log_mass(k) - log_tilt(self.alpha, self.mass, self.n, self.k)

    def draw_given_blocks(self, count: int, size: int, rng: np.random.Generator) -> Floats:
        """Draws given the number of new blocks, on which the tilt then has no effect."""
        if count == 0 or self.n == 0:
            return np.full(size, self.m if count else 0)

        def log_mass(draws: Floats) -> Floats:
            return self._untilted._log_mass(draws) + self._log_blocks(draws, count)

        guide = self._untilted
        return tabulate(log_mass, count, self.m, guide.mean(), guide.std(), 1).draw(size, rng)

    def mean(self) -> Values:
        """m times the probability that the next draw opens a block."""
        return self.m * chance_of_new(self.alpha, self.mass, self.n, self.k)[0]

    def var(self) -> Values:
        """The variance, from the probability that the next two draws both miss the old blocks."""
        new, old = chance_of_new(self.alpha, self.mass, self.n, self.k)
        # Given that the first draw joins an old block, the second opens one a little less often.
        later = chance_of_new(self.alpha, self.mass, self.n + 1, np.maximum(self.k, 1))[0]
        return self.m * old * (new + (self.m - 1.0) * np.maximum(new - later, 0))


@dataclass(frozen=True)
class TiltedLimit(_Tilted, TabulatedPositiveLaw):
    """The limit of (new blocks in m more draws)/m^α, after ``n`` draws in ``k`` blocks.

    It is mass/T^α for the measure's total mass T. At n = 0, T is tempered stable.
    """

    alpha: float
    mass: float
    n: Values = 0
    k: Values = 0

    _broadcast = ("n", "k")

    def __post_init__(self) -> None:
        for name in self._broadcast:
            object.__setattr__(self, name, getattr(self._untilted, name))

    @cached_property
    def _untilted(self) -> Any:
        from lepage.partitions.limits import NewBlocksLimit

        return NewBlocksLimit(self.alpha, self.alpha * self.mass, self.n, self.k)

    def _log_mass(self, y: Floats) -> Floats:
        theta = self.alpha * self.mass
        d = np.minimum((math.log(self.mass) - y) / self.alpha - math.log(theta), 400.0)
        return self._untilted._log_mass(y) - theta * (np.expm1(d) - d)

    def _log_bulk(self) -> tuple[float, float]:
        return self._untilted._log_bulk()

    def _logpdf_at_zero(self) -> float:
        return -math.inf

    def moment(self, order: ArrayLike) -> Values:
        """E X^order for any real order."""

        def log_total(law: TiltedLimit, order: float) -> float:
            def weighted(y: Floats) -> Floats:
                return law._log_mass(y) + order * y

            return tabulate(weighted, -np.inf, np.inf, *law._log_bulk(), 0).log_total

        def moments(law: TiltedLimit, orders: Floats) -> Floats:
            return np.exp([log_total(law, order) - law._table.log_total for order in orders])

        return self._each(moments, check_range("order", order))

    def mean(self) -> Values:
        """The mean."""
        return self._expect(lambda law, y: np.exp(y))

    def var(self) -> Values:
        """The variance."""
        return self._expect(lambda law, y: (np.exp(y) - law.mean()) ** 2)

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Independent draws, by inversion."""
        return self.isf(1 - np.random.default_rng(rng).random(self._draw_shape(size)))
