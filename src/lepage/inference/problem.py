"""A model of some rows: a predictor, a noise family and the observations, in standard units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lepage.data.columns import counted
from lepage.inference.intervals import compiled_noise
from lepage.inference.parameters import Parameter, Parameters
from lepage.inference.predictor import Predictor
from lepage.inference.priors import Prior, log_normal
from lepage.inference.recording import Recording
from lepage.inference.rows import Observed, frames, score_rows
from lepage.noise.family import LOG_WIDTH, SCALE, Family
from lepage.numerics.types import Floats, Ints, Values

LOG_SCALE_SD = 2.5  # of the scale's prior, round the log of the spread of robust residuals
FINEST = 0.05  # of a rounding's step: no data tell a smaller scale from this one
UNDONE = 1e-15  # the relative error of a value that was standardised and is put back
MERGE_FROM = 2000  # inexact rows, from which it pays to look for equal ones


class TieError(ValueError):
    """So many rows can be fitted exactly that the likelihood is unbounded."""


class Starts(ABC):
    """Where searches begin. The first ``count`` free parameters place the centres.

    ``first`` is a θ that outliers have not led astray, and ``spread`` its typical residual.
    """

    first: Floats
    spread: float
    count: int

    @abstractmethod
    def root(self, theta: Floats, width: float) -> Floats:
        """A rough root of the covariance of those ``count`` parameters, at this noise's width."""

    def smooth(self) -> Floats:
        """A θ that takes no row for an outlier."""
        return self.first.copy()

    def rivals(self, theta: Floats) -> list[Floats]:
        """Starts that may lead to other modes than the one at θ."""
        return []

    def pivots(self, theta: Floats) -> tuple[Floats, Floats]:
        """Starts at which one row has changed sides, and directions with long tails."""
        return np.empty((0, len(theta))), np.empty((0, self.count))

    def check_ties(self, theta: Floats) -> None:  # noqa: B027
        """At a θ whose scale has collapsed, raise a ``TieError`` if ties are the cause."""


@dataclass(frozen=True, eq=False)
class Problem:
    """θ lists the predictor's parameters, then the noise's scale and its shapes.

    The response has been replaced by (y − ``y_centre``)/``y_unit``, so that its own units cannot
    affect the numerics.
    """

    predictor: Predictor
    family: Family
    parameters: Parameters
    observed: Observed
    make_starts: Callable[["Problem"], Starts]
    name: str  # of the response
    index: pd.Index
    y_centre: float
    y_unit: float
    recording: Recording = Recording()  # noqa: RUF009
    limits: tuple[Values, Values] = (-math.inf, math.inf)  # of these rows, in the user's units
    noise_loc: float | None = None  # the location of a known law, which ``y_centre`` includes
    lattice: Recording | None = None  # a rounding that has been found, and seems not to matter

    @cached_property
    def starts(self) -> Starts:
        return self.make_starts(self)

    @property
    def names(self) -> list[str]:
        return self.parameters.names

    @property
    def free(self) -> Ints:
        return self.parameters.free

    @property
    def scale_index(self) -> int:
        return len(self.names) - 1 - len(self.family.shapes)

    @property
    def n(self) -> int:
        return len(self.observed.y)

    @cached_property
    def size(self) -> float:
        """The number of rows, counted with their weights."""
        return float(self.observed.weights.sum()) if len(self.observed.weights) else self.n

    @property
    def exact(self) -> bool:
        """Whether no row is rounded or censored."""
        return not len(self.observed.below)

    @property
    def response(self) -> Floats:
        return self._response(self.recording, self.limits)

    def _response(self, recording: Recording, limits: tuple[Values, Values]) -> Floats:
        y = self.observed.y * self.y_unit + self.y_centre
        if not (recording.rounded or recording.censored):
            return y
        return recording.restored(y, limits, UNDONE * (np.abs(y) + abs(self.y_centre)))

    @property
    def least_scale(self) -> float:
        """Where the default prior of the scale begins, and the search for its maximum ends."""
        widths = self.observed.widths if not self.exact else np.zeros(1)
        return FINEST * float(np.min(widths, where=widths < math.inf, initial=1 / FINEST))

    def shapes(self, theta: Floats) -> Floats:
        """The noise's shapes, along the first axis, from θ along the last."""
        return np.moveaxis(theta[..., self.scale_index + 1 :], -1, 0)

    def law(self, theta: Floats) -> Any:
        """The noise's law at scale 1."""
        return self.family.law(*self.shapes(theta))

    def tail_power(self, theta: Floats) -> float:
        """Of the heavier tail."""
        return float(np.min(self.family.powers(*self.shapes(theta))))

    def frame(self, theta: Floats) -> Floats:
        """The family's frame, along the first axis."""
        return frames(self.family, theta[..., self.scale_index + 1 :])

    def width(self, theta: Floats) -> float:
        """The scale, times what the shapes add to the noise's width."""
        return theta[self.scale_index] * math.exp(self.frame(theta)[LOG_WIDTH])

    def priors(self, spread: float) -> list[Prior]:
        """The prior of each entry of θ, given the spread of robust residuals."""
        priors = self.parameters.priors
        if SCALE not in self.parameters.own:
            default = log_normal(spread, LOG_SCALE_SD)
            priors[self.scale_index] = default._replace(low=self.least_scale)
        return priors

    def with_noise(self, theta: Floats, scale: float, shapes: Sequence[float] | Floats) -> Floats:
        """θ with this scale and these shapes, but for those that are fixed."""
        free, moved = self.free[self.free >= self.scale_index], theta.copy()
        moved[free] = np.r_[scale, shapes][free - self.scale_index]
        return moved

    def values(self, theta: Floats, shifted: bool = True) -> Floats:
        """The user's parameters from θ, along the last axis."""
        values, fixed = theta * self.parameters.factor, self.parameters.fixed
        self.predictor.uncentre(values)
        if shifted:
            values += self.parameters.shift
            values[..., list(map(self.names.index, fixed))] = list(fixed.values())
        return values

    def labelled(self, values: Floats | Ints) -> pd.Series:
        """Values in the order of θ as a series in the user's order, which ends with the scale."""
        k = self.scale_index
        order = [*range(k), *range(k + 1, len(self.names)), k]
        return pd.Series(values[order], [self.names[j] for j in order])

    def locate(self, thetas: Floats, rows: slice = slice(None)) -> tuple[Floats, Floats]:
        """These rows' centres and log-scales (draw, row), as ``Predictor.locate`` gives them."""
        if self.predictor.serial or rows == slice(None):
            centres, log_scales = self.predictor.locate(self.observed.y, thetas)
            return centres[:, rows], log_scales[:, rows]
        return self.predictor.take(rows).locate(self.observed.y[rows], thetas)

    def residuals(self, theta: Floats) -> tuple[Floats, Values]:
        """The residuals and their scales, in standard units."""
        (centres,), (log_scales,) = self.locate(theta[None])
        scales = theta[self.scale_index] * (np.exp(log_scales) if len(log_scales) else 1.0)
        return self.observed.y - centres, scales

    def pointwise(self, thetas: Floats, rows: slice = slice(None)) -> Floats:
        """Unweighted, by (draw, row): an exact row's log-density, and another's log-probability."""
        observed, noise = self.observed.take(rows), compiled_noise(self.family, not self.exact)
        own = thetas[:, self.scale_index :]
        logs = score_rows(self.family, noise, observed, own, *self.locate(thetas, rows))
        logs -= math.log(self.y_unit) * (observed.widths == 0)
        return logs

    def recorded(
        self, recording: Recording, limits: tuple[Values, Values], y: Floats | None = None
    ) -> Self:
        """With the rows rounded and censored. ``y`` is the response, if it is known to the bit."""
        y = self._response(recording, limits) if y is None else y
        y, below, above = recording.intervals(y, limits)
        observed = self.observed
        if len(observed.below):  # rows that were censored stay so
            below, above = np.where(np.isinf(observed[2:]), math.inf, [below, above])
        if (below + above).any():
            if np.isinf(below).all() or np.isinf(above).all():
                raise ValueError(f"every value of {self.name!r} is censored at the same end")
            y, below, above = (part / self.y_unit for part in (y - self.y_centre, below, above))
            observed = Observed(y, observed.weights, below, above)
        return replace(self, observed=observed, recording=recording, limits=limits)

    def on_lattice(self) -> Self:
        """With the rounding that seemed not to matter."""
        assert self.lattice is not None
        return replace(self, lattice=None).recorded(self.lattice, self.limits)

    def take(self, rows: Any) -> "Problem":
        """The same model of these rows alone."""
        low, high = (limit[rows] if np.ndim(limit) else limit for limit in self.limits)
        return replace(
            self,
            predictor=self.predictor.take(rows),
            observed=self.observed.take(rows),
            index=self.index[rows],
            limits=(low, high),
        )

    @cached_property
    def merged(self) -> tuple[Predictor, Observed]:
        """The rows, with equal ones as one of greater weight. Rounded data have many."""
        columns = None if self.exact or self.n < MERGE_FROM else self.predictor.distinguishing()
        if columns is None:
            return self.predictor, self.observed
        y, _, below, above = self.observed
        table = pd.DataFrame(dict(enumerate([y, below, above, *columns])))
        kinds = table.groupby(list(table), sort=False).ngroup().to_numpy()
        rows, weights = np.unique(kinds, return_index=True)[1], self.observed.counts
        observed = self.observed.take(rows)._replace(
            weights=np.bincount(kinds, weights).astype(float)
        )
        return self.predictor.take(rows), observed

    def under(self, family: Family) -> "Problem":
        """The same rows and predictor with another family, whose shapes are all free."""
        kept, old = self.parameters.each[: self.scale_index + 1], self.parameters
        names = {parameter.name for parameter in kept}
        fixed = {name: value for name, value in old.fixed.items() if name in names}
        own = {name: prior for name, prior in old.own.items() if name in names}
        each = (*kept, *map(Parameter.of_shape, family.shapes))
        parameters, predictor = (
            Parameters(each, fixed, own, old.joint),
            self.predictor.under(family),
        )
        return replace(self, family=family, parameters=parameters, predictor=predictor)


def read_parameters(
    own: Sequence[Parameter], family: Family, unit: float, fixed: Any, priors: Any
) -> Parameters:
    """A predictor's ``own`` parameters and the noise's, whose scale has this ``unit``."""
    scale = Parameter(SCALE, Prior(0.0), factor=unit, logarithmic=True, reach=1.0)
    found = Parameters.read([*own, scale, *map(Parameter.of_shape, family.shapes)], fixed, priors)
    family.check_fixed(found.fixed)
    if not len(found.free):
        raise ValueError("every parameter is fixed, so there is nothing to fit")
    idle = {
        name: value for name, value in family.idle(found.fixed).items() if name not in found.own
    }
    settled = replace(found, fixed=idle | dict(found.fixed))
    return settled if len(settled.free) else found


def check_enough_rows(parameters: Parameters, n: int, dropped: int) -> None:
    """Refuse fewer rows than parameters that have no prior of the user's."""
    if n < max(open_ := len(parameters.free) - len(parameters.own), 1):
        left_out = f" ({dropped:,} more have missing values)" if dropped else ""
        raise ValueError(
            f"there are fewer rows than parameters: {counted(n, 'row')}{left_out} "
            f"for {counted(open_, 'parameter')}"
        )
