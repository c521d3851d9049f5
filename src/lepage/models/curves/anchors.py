"""Coordinates in which a curve's posterior is nearly straight.

In a·xᵇ the data fix the curve's height far better than a, so the posterior of (a, b) lies along a
thin arc that no sampler follows well. So each parameter in which the curve is linear is replaced
by the curve's value in one row, its anchor: the expected-value parameters of Ratkowsky (1990).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lepage.data.curves import Curve
from lepage.models.curves.pilot import Pilot
from lepage.numerics.types import Bools, Floats

MOST = 8  # linear parameters; solving for them takes the cube of this in steps
USUAL = 0.8  # quantile of the rows' leverages at which anchors are sought: further out they swing


@dataclass(frozen=True, eq=False)
class Anchors:
    """``curve`` is on the anchors, one for each parameter at these ``places``.

    Such a parameter's coordinate is the value that would give the same curve at the anchors, were
    the other parameters at the ``pilot``.
    """

    curve: Curve
    places: list[int]
    pilot: Floats

    @cached_property
    def _plane(self) -> tuple[Floats, Any]:
        """The curve at the anchors, and the inverse of its slopes in the linear parameters."""
        return self.curve(self.pilot), np.linalg.inv(self.curve.jacobian(self.pilot)[self.places].T)

    def parameters(self, coordinates: Sequence[Any]) -> list[Any]:
        """From their coordinates, each an array or a stand-in of ``program``."""
        if not self.places:
            return list(coordinates)
        (heights, inverse), size = self._plane, len(self.places)
        found = list(coordinates)
        steps = [abs(self.pilot[j]) or 1.0 for j in self.places]

        def coordinates_at(linear: Floats) -> list[Any]:
            for j, value in zip(self.places, linear, strict=True):
                found[j] = value
            gaps = [self.curve.evaluate(found, row) for row in self.curve.inputs.T]
            gaps = [gap - height for gap, height in zip(gaps, heights, strict=True)]
            return [sum(w * gap for w, gap in zip(row, gaps, strict=True)) for row in inverse]

        base, moved = coordinates_at(np.zeros(size)), [*map(coordinates_at, np.diag(steps))]
        rows = [
            [(moved[k][i] - base[i]) / steps[k] for k in range(size)]
            + [coordinates[j] - self.pilot[j] - base[i]]
            for i, j in enumerate(self.places)
        ]
        for k in range(size):  # Gauss–Jordan; near the pilot the matrix is near the identity
            rows[k][k + 1 :] = [cell / rows[k][k] for cell in rows[k][k + 1 :]]
            for row in rows[:k] + rows[k + 1 :]:
                row[k + 1 :] = [row[c] - row[k] * rows[k][c] for c in range(k + 1, size + 1)]
        for j, row in zip(self.places, rows, strict=True):
            found[j] = row[-1]
        return found

    def slopes(self, slopes: Floats) -> Floats:
        """A curve's slopes at the pilot in the coordinates, from those in its parameters."""
        if not self.places:
            return slopes
        pulls = (
            np.nan_to_num(self.curve.jacobian(self.pilot), posinf=0, neginf=0) @ self._plane[1].T
        )
        pulls[self.places] = 0
        return slopes - pulls @ slopes[self.places]


def find_anchors(first: Pilot, pilot: Floats, open_: Bools) -> Anchors:
    """For those of the ``open_`` parameters in which the curve is jointly linear."""
    from scipy.linalg import qr

    curve, counts = first.curve, first.counts
    places: list[int] = []
    for j in np.flatnonzero(open_).tolist():
        if _is_linear(curve, pilot, [*places, j]):
            places.append(j)
    if not 0 < len(places) <= MOST or len(places) == len(pilot) or not len(curve.inputs):
        return Anchors(curve.take([]), [], pilot)
    white = np.linalg.qr((curve.jacobian(pilot)[places] * first.precisions).T)[0].T / np.sqrt(
        counts
    )
    sizes = np.hypot.reduce(white, axis=0) + 1e-300
    telling = counts * (sizes > 1e-8 * sizes.max())
    usual = np.quantile(sizes, USUAL, weights=telling, method="inverted_cdf")
    order = qr(white * np.minimum(usual / sizes, 1) ** 1.5, mode="r", pivoting=True)[1]
    return Anchors(curve.take(order[: len(places)]), places, pilot)


def _is_linear(curve: Curve, pilot: Floats, places: list[int]) -> bool:
    """Whether far moves of these follow the tangent plane, at the pilot and beside it."""
    rng = np.random.default_rng(0)
    for point in (pilot, pilot * rng.uniform(0.9, 1.1, len(pilot))):
        moves = np.zeros((4, len(pilot)))
        moves[:, places] = rng.uniform(1, 3, (2, len(places))).repeat(2, 0) * [[-1], [1], [-1], [1]]
        moves *= np.where(pilot == 0, 1, pilot)
        with np.errstate(all="ignore"):
            centres, change = curve(point), moves[:, places] @ curve.jacobian(point)[places]
            error = np.abs(curve(point + moves) - centres - change).max()
        exact = error <= 1e-8 * np.abs(change).max() + 1e-14 * np.abs(centres).max()
        if not exact and np.isfinite(centres).all():
            return False
    return True
