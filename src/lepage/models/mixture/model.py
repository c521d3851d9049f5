"""Everything that fixes the posterior which the chains sample."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lepage.models.mixture.base import NormalInverseWishart
from lepage.models.mixture.coordinates import Coordinates
from lepage.models.mixture.learning import Hyperprior
from lepage.models.mixture.partition_prior import PartitionPrior
from lepage.numerics.types import Floats

MOVES = ("gibbs", "split-merge", "birth-death", "hamiltonian")

# The constants of ``Model.hyperprior``, chosen on labelled real data and on simulated groups of
# unequal widths.
MIN_PRICE = 3.5  # the least that κ takes from the log-density for each component
KAPPA_SCALE = 40.0  # κ is at most this over the rows times the entries of a covariance
KAPPA_ROWS = 600  # more rows count as so many: the further components then improve the density
MAX_DF, DF_PER_ENTRY = 40.0, 2.0  # with few columns, more pooling would cut up a wide group
MIN_WEIGHT, MAX_WEIGHT = 12.0, 100.0  # of the scale's prior, in one column and at most
WEIGHT_ROWS = 50.0  # its weight grows as the square of the rows over this
# These two keep normal samples of 6 to 45 rows whole, and still part groups of three or four rows.
KAPPA_PER_ROW, LEAST_WEIGHT = 0.001, 3.0
# The price of a full covariance's component need not pass this much a row, while κ stays under the
# square of the rows over FEW_ROWS. Beyond either, samples of one group fell apart.
ROW_PRICE, FEW_ROWS = 0.2, 110.0


class GivenBase(NamedTuple):
    """A base measure of mean 0, with the Cholesky factor (block, row, column) of its scale."""

    kappa: float
    df: float
    root: Floats


@dataclass(frozen=True, eq=False)
class Model:
    """Points (row, column) in the model's coordinates, NaN where missing, and their law."""

    points: Floats
    diagonal: bool
    heavy: bool  # the components are Student t, not normal
    base: GivenBase | None  # None if it is learned
    prior: PartitionPrior
    alpha: float  # with theta, the starting value if learned
    theta: float = math.nan
    moves: Collection[str] = MOVES

    @cached_property
    def hyperprior(self) -> Hyperprior:
        """The price of a component, which must rise with the size of the data.

        Real groups are never quite Student t, and what more components can gain from that grows
        with the rows and with the entries of a covariance. Each costs (d/2) log(1/κ) in
        log-density, so κ has a limit. In few columns that is not enough: with many rows a column,
        the scale's prior also weighs against covering a group with many narrow components.

        With few rows, a scale that shrank with κ could make a component of every row at no price.
        So κ is then small, and the scale's prior has enough weight to resist. But what a group can
        gain grows only with its rows, and its price with the columns, so in a small wide table the
        price is held to what the rows can pay. Diagonal covariances have a higher limit already.
        """
        n, d = self.points.shape
        size = min(n, KAPPA_ROWS) * d * d / self.blocks
        limit = min(KAPPA_SCALE / size, KAPPA_PER_ROW * n)
        if not self.diagonal:
            limit = max(limit, min(math.exp(-2 * ROW_PRICE * n / d), (n / FEW_ROWS) ** 2))
        limit = min(limit, math.exp(-2 * MIN_PRICE / d))
        weight = min(MAX_WEIGHT, MIN_WEIGHT / d**4 + (n / d / WEIGHT_ROWS) ** 2)
        weight = max(d / self.blocks + weight, LEAST_WEIGHT)
        return Hyperprior(limit, min(MAX_DF, DF_PER_ENTRY * d * d), weight)

    @property
    def blocks(self) -> int:
        """The number of groups of columns between which a component has no correlation."""
        return self.points.shape[1] if self.diagonal else 1


def standardise_base(
    base: NormalInverseWishart, d: int, diagonal: bool
) -> tuple[Coordinates, GivenBase]:
    """Coordinates in which a base measure has mean 0 and a scale with 1 on its diagonal."""
    root = base.root(d, diagonal)
    spread = np.hypot.reduce(root, axis=2)
    coordinates = Coordinates.linear(np.broadcast_to(base.mean, d), spread.ravel())
    return coordinates, GivenBase(base.kappa, base.df, root / spread[..., None])
