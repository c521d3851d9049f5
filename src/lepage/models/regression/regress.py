"""``regress``: from the user's arguments to a fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lepage.data.design import Design, from_arrays
from lepage.data.observations import as_mapping
from lepage.inference.sample import MAX_CHAINS, check_draws_fit
from lepage.models.regression.estimate import maximum_likelihood, posterior
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.noise import ALPHA, BETA, FAMILIES, SCALE
from lepage.models.regression.problem import standardise
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.law import Law
from lepage.numerics.types import Seed

METHODS = "bayes", "ml", "series"


def regress(
    formula: Any,
    data: Any = None,
    *,
    method: str = "bayes",
    noise: Any = "stable",
    scale: str | None = None,
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, Any] | None = None,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
    **options: Any,
) -> RegressionFit:
    """Linear regression with heavy-tailed noise: y = Xb + scale·ε.

    Call it as ``regress("y ~ x1 + C(group)", table)``, with a pandas or Polars frame or a mapping
    of columns, or as ``regress(y, X)``, which adds an intercept and calls the columns x0, x1, ...
    Rows with missing values are left out, and counted in the summary.

    Parameters
    ----------
    method
        ``"bayes"`` samples the exact posterior, ``"ml"`` maximises the likelihood, and
        ``"series"`` is the Gibbs sampler on the Poisson series, which takes further ``options``.
    noise
        ``"stable"`` (S0, 0.3 ≤ α ≤ 2), ``"student-t"``, ``"normal"``, or a ``Stable`` if the
        law is known.
    scale
        A formula such as ``"~ x1"`` for the logarithm of the noise's scale.
    fixed
        Values for some parameters, by name: ``{"noise_beta": 0}``.
    priors
        Priors by name, in the data's units: a pair (mean, sd) for a normal, or a frozen law of
        ``scipy.stats``. The others keep weak defaults that follow the data's units.
    draws, chains
        The draws to keep from each chain. Chains that have not converged run on and are thinned.
    rng
        A seed or a NumPy generator. A seed gives the same draws on any number of threads.
    **options
        For ``method="series"``: a ``cutoff``, or the ``tolerance`` in the noise's cdf that chooses
        one, and ``proposal="prior"`` for the paper's proposal. ``fit.series`` reports the cutoff,
        the truncation error and each row's acceptance.
    """
    if isinstance(formula, str):
        from lepage.data.formula import caller_namespace, from_formula

        design = from_formula(formula, data, scale, namespace=caller_namespace())
    elif scale is None:
        design = from_arrays(formula, data)
    else:
        raise ValueError("scale= needs a formula and a table, not arrays")
    return fit_design(
        design,
        method=method,
        noise=noise,
        fixed=fixed,
        priors=priors,
        draws=draws,
        chains=chains,
        rng=rng,
        **options,
    )


def fit_design(
    design: Design,
    *,
    method: str = "bayes",
    noise: Any = "stable",
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, Any] | None = None,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
    **options: Any,
) -> RegressionFit:
    """``regress``, for a design that another model has made. The design is rescaled in place."""
    check_choice("method", method, METHODS)
    if options and method != "series":
        raise ValueError(f"method={method!r} takes no option {next(iter(options))!r}")
    fixed, priors, loc = as_mapping(fixed, "fixed"), as_mapping(priors, "priors"), None
    if priors and method == "ml":
        raise ValueError("method='ml' takes no priors; use method='bayes', or fixed=")
    draws, chains = check_count("draws", draws, 8), check_count("chains", chains, 1, MAX_CHAINS)
    if isinstance(noise, Law):
        known, loc = _known(noise)
        if twice := set(known) & set(fixed):
            raise ValueError(f"{min(twice)} is set by the noise's law, so it cannot be in fixed")
        fixed, noise = fixed | known, "stable"
    family = FAMILIES[check_choice("noise", noise, FAMILIES)]
    problem = standardise(design, family, fixed, priors, loc)
    if method == "ml":
        return maximum_likelihood(problem)
    check_draws_fit(chains, draws, len(problem.names))
    generator = np.random.default_rng(rng)
    if method == "series":
        from lepage.models.regression.series import series_posterior

        return series_posterior(problem, draws, chains, generator, **options)
    return posterior(problem, draws, chains, generator)


def _known(law: Any) -> tuple[dict[str, float], float]:
    """A stable law's parameters and its S0 location."""
    from lepage.stable.law import Stable

    if not isinstance(law, Stable) or np.ndim(law.alpha + law.beta + law.scale + law.loc):
        raise ValueError("a known noise law must be one Stable, with scalar parameters")
    law = law.to("S0")
    return {ALPHA: law.alpha, BETA: law.beta, SCALE: law.scale}, float(law.loc)
