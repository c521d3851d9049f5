"""The columns in which components are symmetric: centred, scaled, and bent to take out skew.

A column's bend is z ↦ log(1 + c z) / c over the range of the data, continued as a straight line at
both ends. It reaches from no change (c = 0) to the logarithm of the distance from either end, and
maps the real line onto itself, so densities integrate to 1 and keep their polynomial tails.
"""

from dataclasses import dataclass, replace

import numpy as np

from lepage.numerics.types import Floats, Ints

MAX_DISTANCE = 1e12  # a standardised value this large keeps four digits after the point
FAR = 1e100  # new points stop here, so that their squares are finite even in a narrow component
STRAIGHT = 1e-30  # stands for c = 0
ORDINARY = 3.0  # a row further out than this, in any column, counts less toward the origin
NO_ROWS = 1e-12  # the weight of the old origin, which stays if no row is complete


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A rising function for each column. NaN stays NaN.

    ``ends`` (2, column) are the standardised values between which a column is bent, and ``bends``
    the log of the ratio of its slopes there: positive where the long tail is on the right. The
    ``origin`` is taken from the bent values.
    """

    centre: Floats
    spread: Floats
    ends: Floats
    bends: Floats
    origin: Floats

    @classmethod
    def linear(cls, centre: Floats, spread: Floats) -> "Coordinates":
        """Coordinates with no bends."""
        d = len(centre)
        return cls(centre, spread, np.outer([-1, 1], np.ones(d)), np.zeros(d), np.zeros(d))

    def __getitem__(self, columns: Ints) -> "Coordinates":
        parts = self.centre, self.spread, self.ends, self.bends, self.origin
        return Coordinates(*(part[..., columns] for part in parts))

    def bent(self, bends: Floats) -> "Coordinates":
        """The same, with other bends."""
        return replace(self, bends=bends)

    def centred(self, values: Floats) -> "Coordinates":
        """The same, with the origin at a weighted mean of the complete rows.

        Where columns determine each other, the rows lie in a plane, and so must the base measure's
        mean. The columns' medians do not: to reach the plane from there, κ would fall so low that
        no second component could pay its price.
        """
        points = self(values[~np.isnan(values).any(axis=1)])[0]
        weights = np.abs(points / ORDINARY).max(axis=1, initial=1) ** -2
        return replace(self, origin=self.origin + weights @ points / (weights.sum() + NO_ROWS))

    @property
    def _curvature(self) -> Floats:
        c = np.expm1(self.bends) / (self.ends[1] - np.exp(self.bends) * self.ends[0])
        return np.where(np.abs(c) > STRAIGHT, c, STRAIGHT)

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """The coordinates of values (row, column), and the log of their slopes."""
        z, c = ((values - self.centre) / self.spread).clip(-FAR, FAR), self._curvature
        inside = z.clip(*self.ends)
        logs = np.log1p(c * inside)
        points = logs / c + (z - inside) / (1 + c * inside) - self.origin
        return points, -logs - np.log(self.spread)

    def checked(self, values: Floats) -> Floats:
        """The coordinates of data to fit, which must be near enough to keep their detail."""
        points = self(values)[0]
        if (distance := np.nanmax(np.abs(points))) > MAX_DISTANCE:
            raise ValueError(
                f"a row lies {distance:.1e} times the clusters' scale from their centre, and the "
                f"limit is {MAX_DISTANCE:.0e}; remove wild values, or take logarithms"
            )
        return points

    def undo(self, points: Floats) -> Floats:
        """The values that have these coordinates."""
        points, c = points + self.origin, self._curvature
        inside = points.clip(*np.log1p(c * self.ends) / c)
        z = np.expm1(c * inside) / c + (points - inside) * np.exp(c * inside)
        return self.centre + self.spread * z


def as_blocks(points: Floats, blocks: int) -> Floats:
    """Points (row, column) as the array (block, 1 + column, row) that the kernels take."""
    x = np.ones((blocks, points.shape[1] // blocks + 1, len(points)))
    x[:, 1:] = points.T.reshape(x[:, 1:].shape)
    return x


def as_rows(x: Floats) -> Floats:
    """The reverse of ``as_blocks``."""
    return x[:, 1:].reshape(-1, x.shape[2]).T
