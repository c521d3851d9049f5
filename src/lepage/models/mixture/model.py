"""Everything that fixes the posterior which the chains sample."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lepage.models.mixture.base import NormalInverseWishart
from lepage.models.mixture.coordinates import Coordinates
from lepage.models.mixture.learning import Hyperprior
from lepage.models.mixture.partition_prior import PartitionPrior
from lepage.numerics.types import Floats

MOVES = ("gibbs", "split-merge", "birth-death", "hamiltonian")

# See ``Model.hyperprior``. With the first, means spread at least 1/√κ ≈ 6 of the components' own
# standard deviations. Both were chosen on labelled real data.
MAX_KAPPA, KAPPA_SCALE = 0.03, 40.0
MAX_WEIGHT, WEIGHT_SCALE = 100.0, 50.0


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

    @property
    def hyperprior(self) -> Hyperprior:
        """The price of a component, which must rise with the size of the data.

        Real groups are never quite Student t, and what more components can gain from that grows
        with the rows and with the entries of a covariance. Each costs (d/2) log(1/κ) in
        log-density, so κ has a limit. In few columns that is not enough: with many rows a column,
        the scale's prior also weighs against covering a group with many narrow components.
        """
        n, d = self.points.shape
        limit = min(MAX_KAPPA, KAPPA_SCALE * self.blocks / (n * d * d))
        return Hyperprior(limit, d / self.blocks + min(MAX_WEIGHT, (n / d / WEIGHT_SCALE) ** 2))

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
