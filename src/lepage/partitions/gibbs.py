"""Gibbs-type processes, in which a partition has the probability V(n, k)·∏ (1 − α)_{size − 1}."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lepage.measures.atomic import AtomicMeasure
from lepage.measures.base import Base
from lepage.numerics.checks import check_count, check_memory
from lepage.numerics.law import DiscreteLaw
from lepage.numerics.special import log_pochhammer
from lepage.numerics.types import Floats, Ints, Seed, Values
from lepage.partitions import state
from lepage.partitions.ties import draw_blocks_of_values
from lepage.partitions.urn import draw_labels

STICKS = 1000  # by default; the mass beyond them is kept as one remainder


class Sticks(NamedTuple):
    """Weights, the mass that they leave, and the concentration with which later sticks share it."""

    weights: Floats
    left: float
    concentration: float


class GibbsProcess(ABC):
    """A law of partitions in which a block of size r attracts draws in proportion to r − α."""

    alpha: float

    @abstractmethod
    def _log_weight(self, n: Values, k: Values) -> Values:
        """log V(n, k), unchecked."""

    @abstractmethod
    def _log_frequencies(self, n: int, size: Values) -> Values:
        """The log of the mean number of blocks of each size up to n."""

    @abstractmethod
    def _new_weights(self, sizes: Ints, rng: np.random.Generator) -> Callable[[int], Floats]:
        """What ``draw_labels`` needs to continue a partition."""

    @abstractmethod
    def _break_sticks(
        self, count: int, given: Floats, n: int, k: int, rng: np.random.Generator
    ) -> Sticks:
        """After n draws in k blocks: atoms with the gamma shapes ``given``, then ``count`` more."""

    @abstractmethod
    def n_blocks(self, n: ArrayLike) -> DiscreteLaw:
        """The law of the number of blocks in ``n`` draws."""

    @property
    def max_blocks(self) -> float:
        """The most blocks that there can be."""
        return math.inf

    def log_weight(self, n: ArrayLike, k: ArrayLike) -> Values:
        """log V(n, k): the factor of a partition's probability that does not depend on its sizes.

        The arguments broadcast.
        """
        return self._log_weight(*state.check_state(0.0, 1.0, n, k))

    def log_eppf(self, sizes: ArrayLike) -> float:
        """The log-probability of one particular partition whose blocks have these sizes.

        It is −inf for more blocks than ``max_blocks``.
        """
        sizes = state.check_sizes(sizes)
        each = log_pochhammer(1 - self.alpha, sizes - 1)
        return float(self._log_weight(sizes.sum(), sizes.size) + each.sum())

    def eppf(self, sizes: ArrayLike) -> float:
        """The probability of one particular partition whose blocks have these sizes."""
        return math.exp(self.log_eppf(sizes))

    def log_sampling_formula(self, frequencies: Mapping[int, int] | ArrayLike) -> float:
        """The log-probability of the frequency counts, as in Ewens's and Pitman's formulae.

        ``frequencies`` maps each block size to the number of such blocks, or lists those numbers
        for the sizes 1, 2, 3, ...
        """
        if not hasattr(frequencies, "items"):
            frequencies = dict(enumerate(np.ravel(frequencies), 1))
        sizes, counts = np.reshape(list(frequencies.items()), (-1, 2)).T
        sizes = state.check_counts("each block size", sizes, 1).astype(float)
        counts = state.check_counts("each frequency", counts).astype(float)
        n, k = float(sizes @ counts), float(counts.sum())
        each = log_pochhammer(1 - self.alpha, sizes - 1) - log_pochhammer(1, sizes)
        orders = math.lgamma(n + 1) - log_pochhammer(1, counts).sum()
        return float(self._log_weight(n, k) + counts @ each + orders)

    def reinforcement(self, size: ArrayLike, against: ArrayLike = 1) -> Values:
        """The odds that a draw joins a block of ``size`` and not one of size ``against``."""
        size, against = (
            state.check_counts("size", size, 1),
            state.check_counts("against", against, 1),
        )
        return (size - self.alpha) / (against - self.alpha)

    def expected_frequencies(self, n: int, size: ArrayLike | None = None) -> Values:
        """The mean number of blocks of each ``size`` (by default 1, 2, ..., n) in ``n`` draws."""
        n = check_count("n", n, 1, state.MAX_COUNT)
        if size is None:
            check_memory("the frequencies of all sizes", 64.0 * n)
            size = np.arange(1, n + 1)
        size = state.check_counts("size", size, 1)
        return np.exp(self._log_frequencies(n, np.minimum(size, n))) * (size <= n)

    def sample_partition(self, n: int, rng: Seed = None, *, sizes: ArrayLike = ()) -> Ints:
        """The block of each of ``n`` draws. Blocks are numbered from 0 in order of appearance.

        With ``sizes``, the draws continue a partition whose blocks 0, 1, ... have those sizes.
        ``numpy.bincount`` turns the labels into block sizes.
        """
        n, sizes, rng = check_count("n", n), state.check_sizes(sizes), np.random.default_rng(rng)
        check_memory(f"a partition of {n:,} items", 16.0 * n)
        return draw_labels(self.alpha, self._new_weights(sizes, rng), sizes, n, rng)

    def stick_weights(self, count: int, rng: Seed = None, *, sizes: ArrayLike = ()) -> Floats:
        """The first ``count`` stick-breaking weights, in size-biased order; fewer if α < 0.

        With ``sizes``, a draw from the posterior: the weights of those blocks come first, then
        ``count`` more. What the weights leave of 1 belongs to the later sticks.
        """
        sizes = state.check_sizes(sizes)
        return self._sticks(count, sizes, np.ones_like(sizes), np.random.default_rng(rng)).weights

    def _sticks(self, count: int, sizes: Ints, blocks: Ints, rng: np.random.Generator) -> Sticks:
        """After each of some values was drawn ``sizes`` times, in so many ``blocks``."""
        n, k = int(sizes.sum()), int(blocks.sum())
        count = int(min(check_count("count", count), self.max_blocks - k))
        check_memory(f"{count:,} sticks", 64.0 * count)
        return self._break_sticks(count, sizes - self.alpha * blocks, n, k, rng)

    def sample_measure(
        self,
        count: int = STICKS,
        rng: Seed = None,
        *,
        base: Any = None,
        observations: ArrayLike | None = None,
    ) -> AtomicMeasure:
        """A random probability measure from the prior, or from the posterior given observations.

        ``count`` atoms are drawn from ``base`` (a SciPy law or one of ours; by default uniform on
        (0, 1)). The mass of all later sticks is spread over the base. The distinct
        ``observations`` come first among the atoms. The base may have atoms of its own.
        """
        rng, base = np.random.default_rng(rng), Base(base)
        seen, sizes = np.unique(
            [] if observations is None else observations, return_counts=True, axis=0
        )
        if seen.dtype.kind == "f" and np.isnan(seen).any():
            raise ValueError("observations must not be NaN")
        blocks = np.ones_like(sizes)
        if self.alpha and sizes.size < sizes.sum():  # at α = 0 the blocks make no difference
            chances = base.point_masses(seen)
            blocks = draw_blocks_of_values(self.alpha, self._log_weight, sizes, chances, rng)
        shares, left, concentration = self._sticks(count, sizes, blocks, rng)
        atoms = base.draw(shares.size - sizes.size, rng)
        atoms = np.concatenate([seen, atoms]) if sizes.size else atoms
        error = left * math.sqrt((1 - self.alpha) / (1 + concentration))
        return AtomicMeasure(atoms, shares, left, base, error=error)


Process = TypeVar("Process", bound=GibbsProcess)


def match_mean_blocks(
    process: Callable[[float], Process], low: float, high: float, mean: float, n: int, given: str
) -> Process:
    """The ``process(x)``, for x from ``low`` to ``high``, that expects ``mean`` blocks."""
    from scipy.optimize import brentq

    least, most = (process(x).n_blocks(n).mean() for x in (low, high))
    if not least <= mean <= most:
        raise ValueError(f"with {given}, mean must be in [{least:g}, {most:g}], not {mean:g}")
    return process(brentq(lambda x: process(x).n_blocks(n).mean() - mean, low, high, xtol=1e-15))
