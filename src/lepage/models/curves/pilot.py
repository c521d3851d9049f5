"""A first fit of a curve, from the user's start. It sets the parameters' units and priors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lepage.data.columns import listing, row_name
from lepage.data.curves import Curve
from lepage.data.design import Design
from lepage.inference.optimise import inverse_root
from lepage.inference.priors import Prior, read_prior
from lepage.models.regression.linear import SAMPLE
from lepage.models.regression.starts import spread_of
from lepage.numerics.checks import check_number
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Bools, Floats

ROUNDS = 12  # of the robust fit, each with the spread that the last one left
SETTLED = 0.7  # a spread that shrinks by less than this factor ends them
DEPENDENT = 1e-11  # least eigenvalue of the slopes' correlations; rounding is some 1e-15
EXACT = 1e-13  # of the response's size: a spread below this is rounding


@dataclass(frozen=True, eq=False)
class Pilot:
    """Least squares, or least distances for heavy tails, of the ``free`` parameters."""

    curve: Curve
    y: Floats
    counts: Floats
    precisions: Floats  # factors of the residuals, from the counts and any known scales
    start: Floats
    free: Bools
    priors: list[Prior]  # the user's, of the free parameters

    @classmethod
    def of(cls, design: Design, start: Any, fixed: Any, priors: Mapping[Any, Any]) -> "Pilot":
        """On at most ``SAMPLE`` rows, unless a parameter acts only on others."""
        assert design.curve is not None
        curve, names = design.curve, design.curve.parameters
        point = np.array([check_number(f"the start of {n}", fixed.get(n, start[n])) for n in names])
        free = np.array([name not in fixed for name in names])
        own = [
            read_prior(n, priors[n]) if n in priors else Prior() for n in names if n not in fixed
        ]
        point[free] = np.clip(point[free], [p.low for p in own], [p.high for p in own])
        if (lost := ~np.isfinite(curve(point))).any():
            raise ValueError(
                f"at `start=` the curve has no finite value in {lost.sum():,} of the rows (the "
                f"first is {row_name(design.index, int(lost.argmax()))})"
            )
        precisions = np.sqrt(design.counts / design.counts.mean())
        if design.scale_offset is not None:
            precisions *= np.exp(np.median(design.scale_offset) - design.scale_offset)
        rows = np.random.default_rng(0).random(len(design.y)) * len(design.y) < SAMPLE
        if not rows.all():
            for slopes in curve.jacobian(point):
                rows[np.flatnonzero(slopes)[: SAMPLE // 100]] = True
        known = design.y[rows], design.counts[rows], precisions[rows]
        return cls(curve.take(rows), *known, point, free, own)

    def residuals(self, point: Floats) -> Floats:
        return (self.curve(point) - self.y) * self.precisions

    def spread(self, point: Floats) -> float:
        spread = spread_of(self.residuals(point), int(self.free.sum()))
        return max(spread, EXACT * np.abs(self.y).max(), 1e-300)

    def slopes(self, point: Floats) -> Floats:
        """Of the residuals, (free parameter, row). An infinite one, as of √0, counts as none."""
        slopes = self.curve.jacobian(point)[self.free] * self.precisions
        return np.where(np.isfinite(slopes), slopes, 0.0)

    @property
    def _pulls(self) -> Floats:
        """1 over each prior's scale, where it has a centre to pull to."""
        return np.array([bool(p.precision or p.df) / p.scale for p in self.priors])

    def descend(self, point: Floats, loss: str, by_slopes: bool = True) -> Floats:
        """A trust-region search, whose steps are sized by the slopes or else by the point."""
        from scipy.optimize import least_squares

        spread, point = self.spread(point), point.copy()
        low, high, centres = np.transpose([prior[:3] for prior in self.priors])

        def residuals(values: Floats) -> Floats:
            checkpoint()
            point[self.free] = values
            return np.r_[self.residuals(point) / spread, (values - centres) * self._pulls]

        def jacobian(values: Floats) -> Floats:
            point[self.free] = values
            return np.vstack([self.slopes(point).T / spread, np.diag(self._pulls)])

        values = point[self.free]
        sizes: Any = "jac" if by_slopes else np.where(values == 0, 1.0, np.abs(values))
        with np.errstate(all="ignore"):
            options = {"loss": loss, "x_scale": sizes, "gtol": None, "ftol": 1e-6, "xtol": 1e-13}
            point[self.free] = least_squares(residuals, values, jacobian, (low, high), **options).x
        return point

    def _settled(self, point: Floats, loss: str, by_slopes: bool) -> Floats:
        for _ in range(ROUNDS if loss != "linear" or self._pulls.any() else 1):
            before, point = self.spread(point), self.descend(point, loss, by_slopes)
            if self.spread(point) > SETTLED * before:
                break
        return point

    def best(self, heavy: bool) -> Floats:
        """The best of a few searches, each of which escapes some poor starts that trap others."""
        if not self.free.any():
            return self.start
        points = [self._settled(self.start, "linear", by_slopes) for by_slopes in (True, False)]
        if heavy:
            starts = [self.start, min(points, key=lambda point: self._loss(point, False))]
            points = [self._settled(start, "soft_l1", True) for start in starts]
        losses = np.array([self._loss(point, heavy) for point in points])
        point = points[np.argmax(losses <= 1.001 * losses.min())]
        self._check_identified(point)
        return point

    def _loss(self, point: Floats, heavy: bool) -> float:
        """With heavy tails, the log-likelihood's own: one wild row must not decide."""
        sizes = np.abs(self.residuals(point))
        if heavy:
            return float(np.exp(np.mean(np.log(np.hypot(sizes, self.spread(point))))))
        return float(np.hypot.reduce(sizes))

    def _information(self, point: Floats) -> Floats:
        slopes = self.slopes(point) / self.spread(point)
        return slopes @ slopes.T + np.diag(self._pulls**2)

    def errors(self, point: Floats) -> Floats:
        """Rough standard errors; 0 for a fixed parameter."""
        errors = np.zeros(len(point))
        if self.free.any():
            root = inverse_root(self._information(point), DEPENDENT)
            errors[self.free] = 1.5 * np.hypot.reduce(root, axis=1)  # a normal sd is 1.5 spreads
        return errors

    def _check_identified(self, point: Floats) -> None:
        information, names = self._information(point), np.array(self.curve.parameters)[self.free]
        sizes = np.sqrt(np.diag(information))
        if (idle := ~((sizes > 1e-150) & (sizes < np.inf))).any():
            fault = f"the curve does not move with {listing(names[idle].tolist())}"
        else:
            values, vectors = np.linalg.eigh(information / sizes / sizes[:, None])
            if values[0] > DEPENDENT:
                return
            tangled = names[np.abs(vectors[:, 0]) > 0.01].tolist()
            fault = f"the data cannot tell {listing(tangled)} apart"
        reached = ", ".join(f"{n} = {v:.4g}" for n, v in zip(names, point[self.free], strict=True))
        raise ValueError(
            f"{fault} where the search from `start=` ends ({reached}); try a start nearer to the "
            "data, or `fixed=` or `priors=` for a parameter that they do not decide"
        )
