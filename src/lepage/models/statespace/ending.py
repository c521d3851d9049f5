"""The law of a filter's last state, from which a forecast starts."""

from typing import NamedTuple

import numpy as np

from lepage.models.statespace.system import System
from lepage.numerics.types import Floats, Ints


class Ending(NamedTuple):
    """After ``n`` steps: a sum of normal laws, whose covariances are root @ root.T."""

    system: System
    n: int
    weight: Floats
    means: Floats
    roots: Floats

    @classmethod
    def of(cls, system: System, n: int, weight: Floats, means: Floats, covs: Floats) -> "Ending":
        return cls(system, n, weight, means, square_roots(covs))

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the covariance."""
        mean = self.weight @ self.means
        spread = np.dstack([self.roots, self.means - mean])
        return mean, np.tensordot(self.weight[:, None, None] * spread, spread, ([0, 2], [0, 2]))

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Components, in proportion to their weights, and a state (draw, index) from each."""
        places = (np.arange(size) + rng.random()) / size
        held = np.searchsorted(np.cumsum(self.weight)[:-1], places, side="right")
        noise = rng.standard_normal((self.means.shape[1], size))
        return held, self.means[held] + np.einsum("nkc,cn->nk", self.roots[held], noise)


def square_roots(covs: Floats) -> Floats:
    """Of covariances (·, k, k) whose coordinates may differ greatly in size, or be constant."""
    sd = np.sqrt(np.abs(np.diagonal(covs, axis1=-2, axis2=-1)))[..., None]
    unit = np.where(sd > 0, sd, 1)
    values, vectors = np.linalg.eigh(covs / unit / unit.mT)
    return sd * vectors * np.sqrt(np.maximum(values, 0))[..., None, :]
