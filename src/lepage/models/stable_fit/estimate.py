"""A sample and the ways to estimate its law."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lepage.data.design import INTERCEPT, complete_rows
from lepage.inference.optimise import Maximum, maximise
from lepage.models.regression.density import Density
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.noise import ALPHA, BETA, SCALE
from lepage.models.regression.regress import fit_design
from lepage.numerics.types import Floats
from lepage.stable.estimators import ecf_estimate, quantile_estimate
from lepage.stable.law import Stable
from lepage.stable.tiles import MIN_ALPHA

NAMES = {"alpha": ALPHA, "beta": BETA, "loc": INTERCEPT, "scale": SCALE}  # and the regression's
LABELS = {"quantile": "quantiles", "ecf": "empirical characteristic function"}
STEP = 1e-3  # of the delta method's differences, in standard errors


def law_of(values: Mapping[str, Any]) -> Stable:
    """The law of parameters under the regression's names."""
    return Stable(**{name: values[theirs] for name, theirs in NAMES.items()})


def values_of(law: Stable) -> Floats:
    """α, β, the location and the scale, along the first axis."""
    return np.array(np.broadcast_arrays(law.alpha, law.beta, law.loc, law.scale))


class Estimate(NamedTuple):
    """A law and what is known of its error.

    With maximum likelihood, ``root`` is a root of the covariance of the law's α, β, location and
    log scale. ``regression`` is there if the regression's machinery made the estimate.
    """

    law: Stable
    root: Floats | None = None
    regression: RegressionFit | None = None
    converged: bool = True


@dataclass(frozen=True, eq=False)
class Sample:
    """Values without the missing ones, and what is assumed of their law."""

    values: pd.Series
    weights: Floats | None
    fixed: Mapping[str, float]
    parameterization: str

    @property
    def size(self) -> float:
        """The number of values, counted with their weights."""
        return len(self.values) if self.weights is None else float(self.weights.sum())

    def total(self, terms: Floats) -> Any:
        """The weighted sum along the last axis."""
        return terms.sum(axis=-1) if self.weights is None else terms @ self.weights

    def tail_means(self, shares: Floats, tail: str) -> Floats:
        """The mean of the lowest, or the highest, of the values that make up each share."""
        x = self.values.to_numpy()
        order = np.argsort(x if tail == "lower" else -x)
        mass = np.ones(len(x)) if self.weights is None else self.weights[order]
        sums = np.cumsum(np.pad([mass, mass * x[order]], ((0, 0), (1, 0))), axis=1)
        return np.interp(shares * self.size, *sums) / (shares * self.size)

    def redrawn(self, law: Stable, size: int, rng: np.random.Generator) -> "Sample":
        """Draws from a law, under the same assumptions."""
        return replace(self, values=pd.Series(law.rvs(size, rng), name="x"), weights=None)

    @property
    def s1_offset(self) -> float | None:
        """The S0 location less the one that the user speaks of, if that is known beforehand."""
        shape = {name: self.fixed[name] for name in self.fixed.keys() - {"loc"}}
        if self.parameterization == "S0" or shape.get("beta") == 0 or shape.get("alpha") == 2:
            return 0.0
        return (
            float(Stable(**shape, parameterization="S1").to("S0").loc) if len(shape) == 3 else None
        )

    def estimate(self, method: str, **options: Any) -> Estimate:
        """By any method of ``fit_stable``; ``options`` are for ``fit_design``."""
        if method in LABELS:
            quick = quantile_estimate if method == "quantile" else ecf_estimate
            x = self.values.to_numpy()
            return Estimate(quick(x, self.weights, self.fixed, self.parameterization))
        fixed = dict(self.fixed)
        if "loc" in fixed:
            if (offset := self.s1_offset) is None:
                return _with_s1_location(self)
            fixed["loc"] += offset
        design = complete_rows(self.values, {}, self.weights)
        fit = fit_design(design, method=method, fixed=renamed(fixed), **options)
        law = law_of(fit.params.to_dict())
        if fit.maximum is None:
            return Estimate(law, None, fit)
        return Estimate(law, _root(fit, fit.maximum), fit, fit.converged)


def renamed(given: Mapping[str, Any]) -> dict[str, Any]:
    """A mapping under the regression's names."""
    return {NAMES[name]: value for name, value in given.items()}


def _root(fit: RegressionFit, top: Maximum) -> Floats:
    density = Density(fit.problem)
    up, down = (density.theta(top.point + step * top.root.T) for step in (STEP, -STEP))
    loc, scale, alpha, beta = (up - down).T / (2 * STEP)
    return np.array([alpha, beta, loc * fit.problem.y_unit, scale / fit.theta[1]])


def _with_s1_location(sample: Sample) -> Estimate:
    """The maximum when the S1 location is fixed, which ties the S0 location to the rest.

    The likelihood is then discontinuous at α = 1, so each side is climbed by itself.
    """
    fixed, x = dict(sample.fixed), sample.values.to_numpy()
    others = {name: value for name, value in fixed.items() if name != "loc"}
    loose = replace(sample, fixed=others).estimate("ml").law
    free = np.array([name not in fixed for name in NAMES])

    def law_at(point: Floats) -> Stable:
        values = np.zeros(4)
        values[free] = point
        values[3] = loose.scale * math.exp(values[3])
        return Stable(
            **dict(zip(NAMES, values.tolist(), strict=True)) | fixed, parameterization="S1"
        )

    def objective(point: Floats) -> tuple[float, Floats]:
        law = law_at(point)
        slopes = sample.total(law.score(x).T) * [1, 1, 1, law.scale]
        return sample.total(law.logpdf(x)), slopes[free]

    basis = np.diag(np.array([1.5, 2.5, 0, 1])[free]) / math.sqrt(sample.size)
    reach, tops = np.array([0.25, 0.5, 0, 1])[free], []
    for least, most in ((MIN_ALPHA, 1 - 1e-6), (1 + 1e-6, 2.0)):
        alpha = np.clip(loose.alpha, least, 0.9) if most < 1 else np.clip(loose.alpha, 1.1, 1.95)
        alpha = fixed.get("alpha", alpha)
        # The skew that puts the peak where the data have it.
        beta = (loose.loc - fixed["loc"]) / (loose.scale * math.tan(math.pi / 2 * alpha))
        start = np.array([alpha, np.clip(beta, -0.95, 0.95), 0, 0])
        low, high = np.array([[least, -1, 0, -50], [most, 1, 0, 50]])[:, free]
        tops.append(maximise(objective, start[free], basis, low, high, reach))
    top = max(tops, key=lambda found: found.value)
    if not np.isfinite(top.value):
        raise ValueError("the data are impossible under the fixed parameters")
    root = np.zeros((4, len(top.point)))
    root[free] = top.root
    return Estimate(law_at(top.point), root, None, top.converged)
