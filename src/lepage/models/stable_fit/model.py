"""``fit_stable``: from the user's arguments to a fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, wrong_cell
from lepage.data.observations import as_mapping, as_series, check_same_rows
from lepage.inference.estimate import SmallAlphaError
from lepage.inference.parameters import Parameter, Parameters
from lepage.inference.priors import Prior
from lepage.models.regression.pose import MOST_WEIGHT, Assumptions
from lepage.models.risk import RISKS, check_risks
from lepage.models.stable_fit.estimate import LABELS, NAMES, Sample
from lepage.models.stable_fit.result import StableFit, fields_of
from lepage.noise.stable import ALPHA, BETA, StableNoise
from lepage.numerics.checks import check_choice, check_number
from lepage.numerics.types import Floats, Seed
from lepage.stable.contour import MIN_ALPHA
from lepage.stable.estimators import LEAST_ALPHA
from lepage.stable.law import PARAMETERIZATIONS

METHODS = "ml", "bayes", *LABELS
FEWEST = 5  # values: one more than the parameters


def fit_stable(
    x: Any,
    method: str = "ml",
    *,
    parameterization: str = "S0",
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, Any] | None = None,
    weights: Any = None,
    censored: Any = "auto",
    resolution: float | str = "auto",
    p: float | Sequence[float] = RISKS,
    tail: str = "lower",
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> StableFit:
    """Fit a stable law to a sample. The parameters are ``alpha``, ``beta``, ``loc`` and ``scale``.

    Missing values are left out, and counted in the summary.

    Parameters
    ----------
    method
        ``"ml"`` maximises the likelihood and ``"bayes"`` samples the posterior, for α ≥ 0.3.
        ``"quantile"`` matches five quantiles and ``"ecf"`` the characteristic function; they are
        less precise, but reach down to α = 0.1.
    parameterization
        ``"S0"`` or ``"S1"``: what ``loc`` means in the result, in ``fixed`` and in ``priors``.
    fixed
        Known values, by name: ``{"beta": 0}``.
    priors
        For ``"bayes"``, as in ``regress``: a pair (mean, sd) or a frozen law of ``scipy.stats``.
    weights
        One for each value. A value of weight k counts as k values.
    censored, resolution
        For ``"ml"`` and ``"bayes"``, as in ``regress``: a pair of limits, and the step of rounding.
    p, tail
        The probabilities and the side, ``"lower"`` or ``"upper"``, of the value at risk and the
        expected shortfall that the summary shows.
    draws, chains, rng
        For ``"bayes"``: the draws to keep from each chain, and a seed or a NumPy generator.
    """
    check_choice("method", method, METHODS)
    check_choice("parameterization", parameterization, PARAMETERIZATIONS)
    risks, priors = check_risks(p, tail), as_mapping(priors, "priors")
    if priors and method != "bayes":
        raise ValueError(f"`method={method!r}` takes no priors; use `method='bayes'`, or `fixed=`")
    values, mass, dropped = _complete(x, weights)
    assumed = Assumptions(priors=priors, censored=censored, resolution=resolution)
    if assumed.columns:
        raise ValueError("`censored=` takes numbers here; for limits that vary, use regress")
    if method in LABELS and (assumed.limits != (None, None) or resolution not in ("auto", 0)):
        raise ValueError(f"`method={method!r}` takes every value as exact; use `method='ml'`")
    sample = Sample(values, mass, _read_fixed(method, fixed, priors), parameterization, assumed)
    try:
        found = sample.estimate(method, draws, chains, rng)
    except SmallAlphaError as error:
        raise SmallAlphaError(
            f"{error}, and `method='ecf'` reaches down to {LEAST_ALPHA}"
        ) from None
    return StableFit(
        **fields_of(sample, found), method=method, dropped=dropped, risks=risks, tail=tail
    )


def _complete(x: Any, weights: Any) -> tuple[pd.Series, Floats | None, int]:
    """The values and weights of the rows that count, and the number with something missing."""
    values, mass = as_series(x, "x"), None
    kept = complete = ~np.isnan(values.to_numpy())
    if weights is not None:
        column = as_series(weights, "weights")
        check_same_rows(x=x, weights=weights)
        if ((mass := column.to_numpy()) < 0).any():
            raise wrong_cell(column, mass < 0, "is negative, which no weight can be")
        complete = complete & ~np.isnan(mass)
        kept = complete & (mass > 0)
        mass = mass[kept]
    dropped = len(values) - int(complete.sum())
    if (count := int(kept.sum())) < FEWEST:
        missing = f" and {dropped:,} missing" if dropped else ""
        raise ValueError(
            f"{values.name!r} has too few values: {counted(count, 'value')}{missing}, where "
            f"{FEWEST} are needed"
        )
    if mass is not None and mass.sum() < FEWEST:
        raise ValueError(
            f"the weights sum to {mass.sum():.3g}, but a value of weight k counts as k values; "
            "scale them to sum to the size of the sample"
        )
    if mass is not None:
        check_number("the sum of the weights", mass.sum(), 0, MOST_WEIGHT, "(]")
    return values if kept.all() else values[kept], mass, dropped


def _read_fixed(method: str, fixed: Any, priors: Mapping[str, Any]) -> dict[str, float]:
    """The fixed values. They and the priors are checked here, so that errors use these names."""
    family = StableNoise()
    alpha, beta = map(Parameter.of_shape, family.shapes, NAMES)
    if method in LABELS:
        alpha = alpha._replace(prior=Prior(MIN_ALPHA, 2.0))
    each = alpha, beta, Parameter("loc", Prior()), Parameter("scale", Prior(0.0))
    values = dict(Parameters.read(each, fixed, priors).fixed)
    if BETA in family.idle({ALPHA: values.get("alpha", 0.0)}) and "beta" not in priors:
        values.setdefault("beta", 0.0)
    if len(values) == len(NAMES):
        raise ValueError("every parameter is fixed, so there is nothing to fit")
    return values
