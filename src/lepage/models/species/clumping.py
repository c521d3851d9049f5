"""The allowance for clumped draws: the words of a text, the individuals in plots, plots in a row.

A clumped sample has fewer rare species than independent draws would, so a forecast from its
histogram alone is too low. The sample shows by how much: a connected half of it holds fewer species
than a random half. That shortfall has two parts. Species come in clumps *within* blocks, whatever
their order; and the community may change *along* the blocks, which neighbours show by being alike.
No sample shows whether another habitat or topic comes next, so that has a fixed chance.

Units also differ in how many rare species they hold, as with their area or depth of sequencing. The
species of one unit then come or fail to come together, in any order of the units.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtri, softmax

from lepage.models.species.model import Particles, spread
from lepage.numerics.types import Bools, Floats, Ints
from lepage.partitions.counts import Counts

SHUFFLES = 200  # of the blocks, for the spread of their likeness under no order
PLAIN = 2.5  # standard errors that a real order is expected to show, given 25 blocks or more
# These constants were fitted to the tuning sets of benchmarks/species_units.py, and rounded.
GAIN = 2.0  # species that doubling the sample adds to the forecast, for each one of shortfall
TURNOVER = 1.0  # and further ones, over √k and the neighbours' likeness
# Another habitat: its chance, the species that it adds on doubling over k^⅔, and their log's error.
CHANCE, NOVEL, NOVEL_ERROR = 0.08, 1.4, 0.5
GROWTH = 0.6  # what a changing community adds grows as this power of the sample's size
MEASURED, GUESSED = 0.9, 1.4  # the deviations of the logs of those two additions
DOUBT = 0.5  # and of the plain forecast's, as the additions come to outweigh it
# The relative deviation among real units of their own species: its median, and its log's error.
VARIATION, VARIATION_ERROR = 0.8, 0.6
ALIKE = 0.2  # the prior's chance that they do not differ at all, as in repeated runs
DRIFT = 0.3  # where order matters, the next units' mean is off by this share of their deviation


@dataclass(frozen=True)
class Clumping:
    """What the blocks of a sample show. Shortfalls are numbers of species in half of it."""

    within: float  # the shortfall of random blocks against random draws
    along: float  # the shortfall of a connected half against random blocks
    turnover: float  # the species that a change of community may add on doubling, unmeasured
    novel: float  # and those that another habitat would add
    ordered: float  # the probability that the order of the blocks matters
    uneven: float  # the relative error in the singletons that comes of some blocks being richer
    variation: float = 0.0  # of incidence data: the squared relative deviation of a unit's yield


def unordered(counts: Counts) -> Clumping:
    """For units in no order, which still differ. Frequencies alone leave the prior's variation."""
    nodes = np.linspace(-4, 4, 81)
    variations = np.append(0, (VARIATION * np.exp(VARIATION_ERROR * nodes)) ** 2)
    logs = np.log(np.append(ALIKE, (1 - ALIKE) * softmax(-(nodes**2) / 2)))
    if counts.blocks is not None and (own := _own(counts.blocks > 0)).any():
        # The variance among the blocks is a multiple of χ².
        expected = own.mean() + own.mean() ** 2 * variations * own.size / counts.n
        logs -= (own.size - 1) / 2 * (np.log(expected) + own.var(ddof=1) / expected)
    variation = float(softmax(logs) @ variations)
    return Clumping(0.0, 0.0, 0.0, 0.0, 0.0, np.sqrt(variation / counts.n), variation)


def _own(blocks: Bools) -> Ints:
    """The number of species that each block has and no other."""
    return blocks[blocks.sum(axis=1) == 1].sum(axis=0)


def measure_clumping(counts: Counts, blocks: Bools) -> Clumping:
    """From the presence of each species (rows) in consecutive blocks (columns)."""
    size, spans = blocks.shape[1], blocks.sum(axis=1)
    half = size // 2
    shuffled = Counts.from_incidence(spans, size).rarefy(half)
    connected = (blocks[:, :half].any(axis=1).sum() + blocks[:, -half:].any(axis=1).sum()) / 2
    shortfalls = counts.rarefy(round(counts.n * half / size)) - shuffled, shuffled - connected
    # A shortfall that chance alone could give, about √k/2, counts for little.
    within, along = (max(x, 0) ** 2 / (abs(x) + np.sqrt(counts.k) / 2) for x in shortfalls)
    likeness, score = _likeness(blocks)
    expected = min(np.sqrt(size) / 2, PLAIN)
    own = _own(blocks)
    clumping = Clumping(
        within=within,
        along=along,
        turnover=TURNOVER * np.sqrt(counts.k) * max(likeness, 0),
        novel=NOVEL * counts.k ** (2 / 3),
        ordered=expit(expected * (score - expected / 2)),
        uneven=np.sqrt(max(own.var(ddof=1) - own.mean(), 0) * size) / max(own.sum(), 1),
    )
    if counts.units is None:  # draws are counted, so the depth of a unit is no error
        return clumping
    units = unordered(counts)
    drift = DRIFT * clumping.ordered * np.sqrt(units.variation)
    return replace(clumping, uneven=np.hypot(units.uneven, drift), variation=units.variation)


def _likeness(blocks: Bools) -> tuple[float, float]:
    """How much nearer neighbours are than any two blocks, as a share and in standard errors."""
    present = blocks.astype(np.float32)
    shared = (present.T @ present).astype(float)
    both = np.add.outer(np.diag(shared), np.diag(shared))
    distance = (both - 2 * shared) / np.maximum(both, 1)  # Sørensen's
    # A fixed stream: like the particles, these are nodes of a quadrature.
    orders = np.random.default_rng(0).permuted(np.tile(range(len(both)), (SHUFFLES, 1)), axis=1)
    chance = distance[orders[:, 1:], orders[:, :-1]].mean(axis=1)
    gap = chance.mean() - np.diag(distance, 1).mean()
    return gap / (chance.mean() + 1e-9), gap / (chance.std() + 1e-9)


@dataclass(frozen=True, eq=False)
class Clumped(Particles):
    """The futures of going on as the sample did, given those of ``independent`` draws."""

    independent: Particles
    clumping: Clumping
    n: int

    @cached_property
    def doubt(self) -> float:
        """The relative error that clumping adds to any forecast of independent draws."""
        clumping = self.clumping
        added = GAIN * clumping.within + clumping.ordered * (
            GAIN * clumping.along + clumping.turnover
        )
        share = added / max(added + self.independent.mean(self.n).mean(), 1e-9)
        return np.hypot(DOUBT * share, clumping.uneven)

    @cached_property
    def _factors(self) -> tuple[Floats, Floats, Floats]:
        """Of each particle's own curve, of the mean curve, and of the curve of change."""
        clumping, score = self.clumping, ndtri(spread(7))
        doubled = max(self.independent.mean(self.n).mean(), 1e-9)

        def factor(deviation: float, score: Floats = score) -> Floats:
            return np.exp(deviation * score - deviation**2 / 2)

        matters = spread(11) < clumping.ordered
        within = GAIN * clumping.within * factor(MEASURED)
        along = GAIN * clumping.along * factor(MEASURED) + clumping.turnover * factor(GUESSED)
        novel = (spread(23) < CHANCE) * clumping.novel * factor(NOVEL_ERROR, ndtri(spread(17)))
        return factor(self.doubt), within / doubled, (matters * along + novel) / (2**GROWTH - 1)

    def _combine(self, plain: Floats, change: float) -> Floats:
        own, within, along = self._factors
        return own * plain + within * plain.mean() + along * change

    def turnover(self, m: float) -> Floats:
        """The new species that a change of the community brings: a part of ``mean``."""
        return self._factors[2] * self._change(m)

    def _change(self, m: float) -> float:
        return np.expm1(GROWTH * np.log1p(m / self.n))

    def parameters(self) -> dict[str, Floats]:
        return self.independent.parameters()

    def mean(self, m: float) -> Floats:
        return self._combine(self.independent.mean(m), self._change(m))

    def dispersion(self, m: float, trials: float, chosen: Ints) -> Floats:
        # Each unit to come moves the total by its own species, of which the last shows the mean.
        variance = self.clumping.variation * m * self.discovery(m)[chosen] ** 2
        return super().dispersion(m, trials, chosen) + variance / (self.mean(m)[chosen] + 1e-300)

    def discovery(self, m: float) -> Floats:
        change = GROWTH * (1 + m / self.n) ** (GROWTH - 1) / self.n
        return self._combine(self.independent.discovery(m), change)

    def unseen(self) -> Floats:
        return self.independent.unseen()

    def frequencies(self, length: int) -> Floats:
        return self.independent.frequencies(length)
