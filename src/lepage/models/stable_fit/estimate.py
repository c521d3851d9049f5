"""A sample and the ways to estimate its law."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lepage.data.design import INTERCEPT, complete_rows
from lepage.inference.optimise import maximise
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.pose import Assumptions
from lepage.models.regression.regress import Method, fit_design
from lepage.noise.family import SCALE
from lepage.noise.stable import ALPHA, BETA
from lepage.numerics.types import Floats
from lepage.stable.estimators import ecf_estimate, quantile_estimate
from lepage.stable.law import Stable

NAMES = {"alpha": ALPHA, "beta": BETA, "loc": INTERCEPT, "scale": SCALE}  # and the regression's
LABELS = {"quantile": "quantiles", "ecf": "empirical characteristic function"}


def law_of(regression: RegressionFit, thetas: Floats) -> Stable:
    """The laws at these θ of a regression on an intercept."""
    problem = regression.problem
    loc, scale, alpha, beta = np.moveaxis(problem.values(thetas), -1, 0)
    return replace(problem.family.law(alpha, beta), loc=loc, scale=scale)


def values_of(law: Stable) -> Floats:
    """α, β, the location and the scale, along the first axis."""
    return np.array(np.broadcast_arrays(law.alpha, law.beta, law.loc, law.scale))


class Found(NamedTuple):
    """A law, and the regression on an intercept that found it, if one did.

    Otherwise a maximum has a ``root`` of the covariance of α, β, the location and the log scale.
    """

    law: Stable
    regression: RegressionFit | None = None
    root: Floats | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """Values without the missing ones, and what is assumed of their law."""

    values: pd.Series
    weights: Floats | None
    fixed: Mapping[str, float]
    parameterization: str
    assumed: Assumptions  # of the priors, the censoring and the rounding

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

    def redrawn(self, found: Found, size: int, rng: np.random.Generator) -> "Sample":
        """Draws from a fitted law, recorded as this sample was."""
        values, assumed = found.law.rvs(size, rng), self.assumed
        if found.regression is not None:
            problem = found.regression.problem
            values = problem.recording.record(values, problem.recording.limits({}))
            assumed = replace(assumed, recording=problem.recording)
        return replace(self, values=pd.Series(values, name="x"), weights=None, assumed=assumed)

    def estimate(self, method: str, *options: Any) -> Found:
        """By any method of ``fit_stable``; ``options`` are for ``Method``."""
        if method in LABELS:
            quick = quantile_estimate if method == "quantile" else ecf_estimate
            x = self.values.to_numpy()
            return Found(quick(x, self.weights, self.fixed, self.parameterization))
        tied = self.parameterization == "S1" and "loc" in self.fixed and self.fixed.get("beta") != 0
        if tied and self.fixed.get("alpha") == 1 and method == "ml":
            return _skewed_cauchy(self)
        # An S1 location is unbounded near α = 1, so it is fitted as S0 unless it is given.
        priors = self.assumed.priors if method == "bayes" else {}
        form = self.parameterization if "loc" in {*self.fixed, *priors} else "S0"
        given: dict[str, Any] = {
            "parameterization": form,
            "fixed": _renamed(self.fixed),
            "priors": _renamed(priors),
        }
        design = complete_rows(self.values, {}, self.weights)
        fit = fit_design(design, replace(self.assumed, **given), Method(method, *options))
        return Found(law_of(fit, fit.estimate.theta), fit)


def _skewed_cauchy(sample: Sample) -> Found:
    """The maximum with α = 1 and a known S1 location: no family of locations and scales."""
    fixed, x = dict(sample.fixed), sample.values.to_numpy()
    unit = float(np.median(np.abs(x - np.median(x))))
    free = np.array([name not in fixed for name in NAMES])

    def law_at(point: Floats) -> Stable:
        values = dict(zip(np.array(list(NAMES))[free].tolist(), point.tolist(), strict=True))
        values["scale"] = unit * np.exp(values.get("scale", 0.0))
        return Stable(**values | fixed, parameterization="S1")

    def objective(point: Floats) -> tuple[float, Floats]:
        law = law_at(point)
        slopes = sample.total(law.score(x).T) * [1, 1, 1, law.scale]
        return sample.total(law.logpdf(x)), slopes[free]

    ends, basis = np.array([0, 1, 0, 50.0])[free], np.eye(free.sum()) / np.sqrt(sample.size)
    top = maximise(objective, 0 * ends, basis, -ends, ends, np.full(len(ends), 0.5))
    if not top.converged:
        raise ValueError("the search found no maximum with alpha = 1 and this S1 location")
    return Found(law_at(top.point), None, np.eye(4)[:, free] @ top.root)


def _renamed(given: Mapping[str, Any]) -> dict[str, Any]:
    return {NAMES[name]: value for name, value in given.items()}
