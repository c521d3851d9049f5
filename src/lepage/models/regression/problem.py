"""A regression in standard units, where its data's own units cannot affect the numerics."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, listing
from lepage.data.design import INTERCEPT, Design
from lepage.inference.priors import Prior, log_normal, read_prior
from lepage.models.regression.noise import ALPHA, BETA, SCALE, Family
from lepage.numerics.checks import check_number
from lepage.numerics.types import Floats, Ints

SAMPLE = 4096  # rows that set a centre or a unit
LARGEST = 1e140  # in standard units, so that squares and their sums stay finite
LARGEST_LOG = 690.0
CENTRE_IT = "centre the regressor, as in scale='~ center(x)'"

# The default priors, in standard units. Cauchy tails let any effect that the data show through.
COEFFICIENT_PRIOR = Prior(scale=10.0, df=1.0)
SCALE_COEFFICIENT_PRIOR = Prior(scale=2.5, df=3.0)
LOG_SCALE_SD = 2.5  # round the log of the spread of robust residuals


@dataclass(frozen=True)
class Problem:
    """A standardised design with its parameters θ, named by ``names``.

    θ lists p coefficients, q coefficients of the log-scale, the scale and the noise's shapes. Each
    column, and y, has been replaced by (value − centre)/unit. ``shift + factor·θ`` is then the
    user's parameter, but for the centring's effect on the intercept and the scale; nothing is
    centred where the user has fixed either of those, or given it a prior.
    """

    design: Design
    family: Family
    names: list[str]
    fixed: dict[str, float]  # in the user's units
    priors: dict[str, Prior]  # the user's own, in standard units
    known_law: bool
    noise_loc: float  # the S0 location of a known law
    y_centre: float
    centres: Floats  # of the p + q columns
    units: Floats
    shift: Floats
    factor: Floats

    @property
    def p(self) -> int:
        return len(self.design.names)

    @property
    def scale_index(self) -> int:
        return len(self.centres)

    @property
    def y_unit(self) -> float:
        return float(self.factor[self.scale_index])

    @property
    def response(self) -> Floats:
        return self.design.y * self.y_unit + self.y_centre

    @property
    def free(self) -> Ints:
        """The places in θ of the parameters to estimate."""
        return np.flatnonzero([name not in self.fixed for name in self.names])

    @property
    def theta(self) -> Floats:
        """θ with the fixed parameters in place, and zeros."""
        values = np.array([self.fixed.get(name, math.nan) for name in self.names])
        return np.nan_to_num((values - self.shift) / self.factor)

    def all_priors(self, spread: float) -> list[Prior]:
        """The prior of each entry of θ, given the spread of robust residuals."""
        defaults = [
            *[COEFFICIENT_PRIOR] * self.p,
            *[SCALE_COEFFICIENT_PRIOR] * (self.scale_index - self.p),
            log_normal(spread, LOG_SCALE_SD),
            *self.family.shapes.values(),
        ]
        return [self.priors.get(*pair) for pair in zip(self.names, defaults, strict=True)]

    def parameters(self, theta: Floats, shifted: bool = True) -> Floats:
        """The user's parameters from θ, along the last axis."""
        p, k = self.p, self.scale_index
        values = theta * self.factor
        if self.design.has_intercept:
            values[..., 0] -= np.einsum("...j,j", values[..., :p], self.centres[:p])
        if k > p:
            exponent = -np.einsum("...j,j", values[..., p:k], self.centres[p:])
            if np.abs(exponent + math.log(self.y_unit)).max(initial=0) > LARGEST_LOG:
                raise ValueError(f"{self.uncentred()}, and no float can hold it; {CENTRE_IT}")
            values[..., k] *= np.exp(exponent)
        if shifted:
            values += self.shift
            values[..., list(map(self.names.index, self.fixed))] = list(self.fixed.values())
        return values

    def uncentred(self) -> str:
        """Why the scale can be extreme, or very uncertain."""
        names = listing(self.design.scale_names)
        return f"{SCALE} is the scale at 0 in {names}, which is far from the data"

    def labelled(self, values: Floats | Ints) -> pd.Series:
        """Values in the order of θ as a series in the user's order, which ends with the scale."""
        k = self.scale_index
        order = [*range(k), *range(k + 1, len(self.names)), k]
        return pd.Series(values[order], [self.names[j] for j in order])

    def law(self, theta: Floats) -> Any:
        """The noise's law at scale 1; θ runs along the last axis."""
        return self.family.law(*np.moveaxis(theta[..., self.scale_index + 1 :], -1, 0))

    def scales(self, theta: Floats, scale_columns: Floats) -> Floats:
        """The scale in standard units, by row; one column if the rows share it."""
        p, k = self.p, self.scale_index
        return theta[..., k, None] * (np.exp(theta[..., p:k] @ scale_columns) if k > p else 1)

    def residuals(self, theta: Floats) -> tuple[Floats, Floats]:
        """The residuals and their scales, in standard units."""
        centres = np.einsum("j,jn->n", theta[: self.p], self.design.columns)
        return self.design.y - centres, self.scales(theta, self.design.scale_columns)

    def standard(self, columns: Floats, scale_columns: Floats) -> tuple[Floats, Floats]:
        """New rows' columns in standard units."""
        both = (np.vstack([columns, scale_columns]) - self.centres[:, None]) / self.units[:, None]
        return both[: self.p], both[self.p :]


def standardise(
    design: Design,
    family: Family,
    fixed: Mapping[str, Any],
    priors: Mapping[str, Any],
    known_loc: float | None = None,
) -> Problem:
    """Check the names and rescale the design, in place."""
    labels = [*design.names, *design.scale_names]
    names = [*design.names, *(f"scale_{n}" for n in design.scale_names), SCALE, *family.shapes]
    _check_names(design, names, fixed, priors)
    noise_loc = known_loc or 0.0
    p, given = len(design.names), {*fixed, *priors}
    centred = design.has_intercept and INTERCEPT not in given
    y_centre, y_unit = _rescale(design.y, design.response, centred, noise_loc)
    places = np.array(
        [
            _rescale(column, label, (centred and j > 0) if j < p else SCALE not in given)
            for j, (column, label) in enumerate(
                zip([*design.columns, *design.scale_columns], labels, strict=True)
            )
        ]
    ).reshape(-1, 2)
    centres, units = places.T
    factor = np.r_[y_unit / units[:p], 1 / units[p:], y_unit, np.ones(len(family.shapes))]
    shift = np.zeros(len(names))
    shift[0] = y_centre - noise_loc
    values, own = {}, {}
    for j, name in enumerate(names):
        low, high = family.ranges.get(name, (-math.inf, math.inf))
        if name in fixed:
            ends = "[]" if name in family.shapes else "()"
            values[name] = check_number(name, fixed[name], low, high, ends)
        elif name in priors:
            own[name] = read_prior(name, priors[name], low, high).standardised(shift[j], factor[j])
    if values.get(ALPHA) == 2 and BETA not in given and len(values) + 1 < len(names):
        values[BETA] = 0.0  # it means nothing there, so it is no parameter
    return Problem(
        design,
        family,
        names,
        values,
        own,
        known_loc is not None,
        noise_loc,
        y_centre,
        centres,
        units,
        shift,
        factor,
    )


def _check_names(
    design: Design, names: list[str], fixed: Mapping[str, Any], priors: Mapping[str, Any]
) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"two parameters would be called {twice!r}; rename that column")
    for option, given in (("fixed", fixed), ("priors", priors)):
        if unknown := [name for name in given if name not in names]:
            raise ValueError(
                f"{option} names {listing(unknown)}; the parameters are {listing(names)}"
            )
    if both := [name for name in fixed if name in priors]:
        raise ValueError(f"{listing(both)} cannot both be fixed and have a prior")
    if len(fixed) == len(names):
        raise ValueError("every parameter is fixed, so there is nothing to fit")
    if (n := len(design.y)) < len(names) - len(fixed):
        left_out = f" ({design.dropped:,} more have missing values)" if design.dropped else ""
        raise ValueError(
            f"there are fewer rows than parameters: {counted(n, 'row')}{left_out} "
            f"for {counted(len(names) - len(fixed), 'parameter')}"
        )


def thinned(values: Floats) -> Floats:
    """At most ``SAMPLE`` entries, from all along the last axis."""
    return values[..., :: -(-values.shape[-1] // SAMPLE) | 1]


def _rescale(values: Floats, name: str, centred: bool, centre: float = 0.0) -> tuple[float, float]:
    """Subtract the median, or else ``centre``, and divide by the median distance from it."""
    if centred:
        centre = float(np.median(thinned(values)))
    if centre:
        values -= centre
    largest = max(values.max(), -values.min())
    unit = float(np.median(np.abs(thinned(values))) or largest or 1)  # a dummy is mostly 0
    if not largest / unit < LARGEST:
        raise ValueError(f"{name!r} has a value over {LARGEST:g} times its typical size")
    if unit != 1:
        values /= unit
    return centre, unit
