"""``regress``: from the user's arguments to a fit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import MissingColumn, fold, wrong_cell
from lepage.data.design import Design, from_arrays
from lepage.data.observations import as_mapping
from lepage.inference.estimate import CHAINS, DRAWS, Estimate, estimate
from lepage.inference.problem import Problem
from lepage.inference.sample import MAX_CHAINS
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.pose import Assumptions, pose
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.types import Seed

METHODS = "bayes", "ml", "series"
MAX_DUMMIES = 49  # levels; a larger factor is fitted from its codes
FOR_CURVES = "If it is a curve, `start=` names its parameters, with any method but the series."


@dataclass(frozen=True)
class Method:
    """How to estimate. ``options`` are for the series sampler."""

    name: str = "bayes"
    draws: int = DRAWS
    chains: int = CHAINS
    rng: Seed = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("method", self.name, METHODS)
        if self.options and self.name != "series":
            raise ValueError(f"`method={self.name!r}` takes no option {next(iter(self.options))!r}")
        object.__setattr__(self, "draws", check_count("draws", self.draws, 8))
        object.__setattr__(self, "chains", check_count("chains", self.chains, 1, MAX_CHAINS))

    def check(self, problem: Problem) -> None:
        """Refuse priors that this method would ignore."""
        if problem.parameters.own and self.name == "ml":
            raise ValueError("`method='ml'` takes no priors; use `method='bayes'`, or `fixed=`")

    def run(self, problem: Problem) -> tuple[Estimate, Any]:
        """The estimate, and the series sampler's report if that made it."""
        self.check(problem)
        if self.name != "series":
            return estimate(problem, self.name, self.draws, self.chains, self.rng), None
        from lepage.models.regression.series import series_posterior

        rng = np.random.default_rng(self.rng)
        return series_posterior(problem, self.draws, self.chains, rng, **self.options)

    def suited(self, assumed: Assumptions) -> Assumptions:
        """The series sampler takes every row as exact, so it leaves nothing to be found."""
        if self.name != "series":
            return assumed
        exact: dict[str, Any] = {"censored": False, "resolution": 0}
        return replace(
            assumed, **{k: v for k, v in exact.items() if str(getattr(assumed, k)) == "auto"}
        )


def regress(
    formula: Any,
    data: Any = None,
    *,
    method: str = "bayes",
    noise: Any = "stable",
    start: Mapping[str, float] | None = None,
    scale: str | None = None,
    effects: Any = "normal",
    weights: Any = None,
    censored: Any = "auto",
    resolution: float | str = "auto",
    parameterization: str = "S0",
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[Any, Any] | None = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    rng: Seed = None,
    **options: Any,
) -> RegressionFit:
    """Regression with heavy-tailed noise: y = Xb + scale·ε.

    Call it as ``regress("y ~ x1 + C(group)", table)``, with a pandas or Polars frame or a mapping
    of columns, or as ``regress(y, X)``, which adds an intercept and calls the columns x0, x1, ...
    Rows with missing values are left out, and counted in the summary.

    Parameters
    ----------
    method
        ``"bayes"`` samples the exact posterior, ``"ml"`` maximises the likelihood, and
        ``"series"`` is the Gibbs sampler on the Poisson series, which takes further ``options``.
    noise
        ``"stable"`` (0.3 ≤ α ≤ 2), ``"skew-t"``, ``"student-t"``, ``"normal"``, or a ``Stable``,
        ``SkewT`` or ``StudentT`` if the law is known.
    start
        Makes the right-hand side a curve in these parameters, and gives their first values:
        ``regress("y ~ top * x / (half + x)", table, start={"top": 200, "half": 0.1})``.
    scale
        A formula such as ``"~ x1"`` for the logarithm of the noise's scale.
    effects
        The law of the effects in terms such as ``(1 + x | subject)``: ``"normal"``, or so that an
        odd group does no harm ``"student-t"``, which has 4 df, or a ``StudentT`` with another.
    weights
        A column's name, or a number for each row. A row of weight k counts as k rows.
    censored
        A pair (low, high), each None, a number or a column: a value at or past its limit is
        censored. ``"auto"`` finds heaps at the ends of the range, and False takes none.
    resolution
        The step to which the response is rounded, or 0 if it is exact. ``"auto"`` finds rounding
        that matters. With normal noise, ``"auto"`` leaves every row exact.
    parameterization
        Whether the centre is a stable noise's ``"S0"`` location, near its peak, or its ``"S1"``
        location, which is its mean if α > 1.
    fixed
        Values for some parameters, by name: ``{"noise_beta": 0}``.
    priors
        Priors by name, in the data's units: a pair (mean, sd) for a normal, or a frozen law of
        ``scipy.stats``; under a tuple of names, a ``multivariate_normal``. The others keep weak
        defaults that follow the data's units.
    draws, chains
        The draws to keep from each chain. Chains that have not converged run on and are thinned.
    rng
        A seed or a NumPy generator. A seed gives the same draws on any number of threads.
    **options
        For ``method="series"``: a ``cutoff``, or the ``tolerance`` in the noise's cdf that chooses
        one; ``proposal="prior"`` for the paper's proposal; a ``start`` by name, from which every
        sweep is kept; and ``conditionals=True`` for each row's conditional mean and variance.
        ``fit.series`` holds these, with the cutoff, its error and each row's acceptance.
    """
    if method == "series" and start is not None:  # there it is where the chains start
        start, options = None, options | {"start": start}
    start = as_mapping(start, "start")
    how = Method(method, draws, chains, rng, options)
    assumed = Assumptions(noise, parameterization, fixed, priors, censored, resolution)
    extra = assumed.columns | {"weights": weights}
    if isinstance(formula, str):
        from lepage.data.formula import caller_namespace, from_formula

        most = None if method == "series" else MAX_DUMMIES
        given: dict[str, Any] = {
            "namespace": caller_namespace(),
            "extra": extra,
            "parameters": list(start),
        }
        try:
            design = from_formula(formula, data, scale, **given, max_dummies=most)
        except ValueError as error:
            if not start and _looks_like_curve(formula, data):
                error.args = (f"{str(error).rstrip('.')}. {FOR_CURVES}",)
            if start and isinstance(error, MissingColumn):
                error.args = (f"{error}. If it is a parameter, give it a value in `start=`.",)
            raise
    elif scale is None and not start:
        design = from_arrays(formula, data, extra)
    else:
        raise ValueError("`scale=` and `start=` need a formula and a table, not arrays")
    if not design.groups and not (isinstance(effects, str) and effects == "normal"):
        raise ValueError("`effects=` is the law of group terms such as (1 | g), and there is none")
    if design.groups or design.factors:
        from lepage.models.groups.regress import fit_groups

        return fit_groups(weighted(design), assumed, how, effects)
    if design.curve:
        from lepage.models.curves.fit import CurveFit
        from lepage.models.curves.pose import pose_curve

        found = how.run(pose_curve(design := weighted(design), assumed, start))[0]
        return CurveFit._of(found, design.notes, dropped=design.dropped, design=design)
    return fit_design(weighted(design), assumed, how)


def _looks_like_curve(formula: str, data: Any) -> bool:
    """Whether names that are no columns, and are not called, stand in arithmetic."""
    right = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "", formula.partition("~")[2])
    names = re.findall(r"(?<![\w.])([^\W\d]\w*)(?![\w.]|\s*[(=])", right)
    columns = set(map(fold, getattr(data, "columns", data if isinstance(data, Mapping) else ())))
    return bool(re.search(r"[/^]|\*\*|exp\(", right) and set(map(fold, names)) - columns)


def weighted(design: Design) -> Design:
    """The design with the weights that it has read, less the rows of weight 0."""
    if (weights := design.extra.get("weights")) is None:
        return design
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        column = pd.Series(weights, design.index, name="weights")
        raise wrong_cell(column, wrong, "is negative or infinite, which no weight can be")
    if weights.sum() < len(design.names) + 1:
        raise ValueError(
            f"the weights sum to {weights.sum():.3g}, but a row of weight k counts as k rows; "
            "scale them to sum to the size of the sample"
        )
    design = replace(design, weights=weights)
    return design if weights.all() else design.take(weights > 0)


def fit_design(design: Design, assumed: Assumptions, method: Method) -> RegressionFit:
    """``regress``, for a design that is ready. It is rescaled in place."""
    found, series = method.run(pose(design, method.suited(assumed)))
    return RegressionFit._of(
        found, design.notes, dropped=design.dropped, design=design, series=series
    )
