"""``fit_stable``: from the user's arguments to a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, wrong_cell
from lepage.data.observations import as_mapping, as_series, check_same_rows
from lepage.inference.priors import read_prior
from lepage.models.regression.estimate import SmallAlphaError
from lepage.models.regression.noise import FAMILIES
from lepage.models.risk import RISKS, check_risks
from lepage.models.stable_fit.estimate import LABELS, NAMES, Sample, law_of, renamed, values_of
from lepage.models.stable_fit.result import StableFit
from lepage.numerics.checks import check_choice, check_number
from lepage.numerics.types import Floats, Seed
from lepage.stable.estimators import LEAST_ALPHA
from lepage.stable.law import PARAMETERIZATIONS, Stable

METHODS = "ml", "bayes", *LABELS
FEWEST = 5  # values: one more than the parameters
MOST_WEIGHT = 1e14  # in all; near 1e16 the log-likelihood is rounded by more than 1


def fit_stable(
    x: Any,
    method: str = "ml",
    *,
    parameterization: str = "S0",
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, Any] | None = None,
    weights: Any = None,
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
        raise ValueError(f"method={method!r} takes no priors; use method='bayes', or fixed=")
    values, mass, dropped = _complete(x, weights)
    fixed = _check_given(method, as_mapping(fixed, "fixed"), priors)
    sample = Sample(values, mass, fixed, parameterization)
    options = {}
    if method == "bayes":
        offset = sample.s1_offset
        if ("loc" in sample.fixed and offset is None) or ("loc" in priors and offset != 0):
            raise ValueError(
                "method='bayes' takes a value or a prior for the S1 location only with beta fixed "
                "at 0; give it in S0, or use method='ml'"
            )
        options = {"priors": renamed(priors), "draws": draws, "chains": chains, "rng": rng}
    try:
        estimate = sample.estimate(method, **options)
    except SmallAlphaError as error:
        raise SmallAlphaError(f"{error}, and method='ecf' reaches down to {LEAST_ALPHA}") from None
    law = replace(estimate.law.to(parameterization), **sample.fixed)  # type: ignore[arg-type]
    posterior = {}
    if (regression := estimate.regression) is not None and regression.draws:
        laws = law_of(regression.draws).to(parameterization)
        posterior = dict(zip(NAMES, values_of(laws), strict=True))
        for name, value in sample.fixed.items():
            posterior[name][:] = value  # undoes the conversion's rounding
    return StableFit(
        n=len(values),
        params=pd.Series(values_of(law), list(NAMES)),
        draws=posterior,
        law=law,
        method=method,
        dropped=dropped,
        sample=sample,
        estimate=estimate,
        risks=risks,
        tail=tail,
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


def _check_given(
    method: str, fixed: Mapping[str, float], priors: Mapping[str, Any]
) -> dict[str, float]:
    """The fixed values. They and the priors are checked here, so that errors use these names."""
    ranges = {} if method in LABELS else FAMILIES["stable"].ranges
    values = {}
    for name, value in fixed.items():
        low, high = ranges.get(
            NAMES[check_choice("a name in fixed", name, NAMES)], (-np.inf, np.inf)
        )
        values[name] = check_number(name, value, low, high, "[]" if high < np.inf else "()")
    replace(Stable(2.0), **values)  # type: ignore[arg-type]
    for name, prior in priors.items():
        read_prior(
            name, prior, *ranges.get(NAMES[check_choice("a name in priors", name, NAMES)], ())
        )
        if name in values:
            raise ValueError(f"{name} cannot both be fixed and have a prior")
    if values.get("alpha") == 2 and "beta" not in values | dict(priors):
        values["beta"] = 0.0  # it means nothing there, so it is no parameter
    if len(values) == len(NAMES):
        raise ValueError("every parameter is fixed, so there is nothing to fit")
    return values
