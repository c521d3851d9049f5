"""``lepage fit``."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from lepage.cli.model_options import Estimation, Recorded, check_netcdf
from lepage.cli.options import File, SavedOptions, SeriesOptions

if TYPE_CHECKING:
    from lepage.inference.results import Result

AVERAGES = (
    "The value at risk and the shortfall are averages over all days, calm and turbulent alike. For "
    "tomorrow's, which follow the recent volatility, use `lepage forecast`."
)


def fit(
    file: File,
    /,
    *,
    method: Literal["ml", "bayes", "quantile", "ecf"] = "ml",
    parameterization: Literal["S0", "S1"] = "S0",
    weights: str | None = None,
    p: tuple[float, ...] = (0.01, 0.05),
    tail: Literal["lower", "upper"] = "lower",
    goodness_of_fit: bool = False,
    repeats: int = 199,
    recorded: Recorded = Recorded(),
    estimation: Estimation = Estimation(),
    series: SeriesOptions = SeriesOptions(),
    options: SavedOptions = SavedOptions(),
) -> None:
    """Fit a stable law to a column, with value at risk and expected shortfall.

    Parameters
    ----------
    method
        Maximum likelihood, the posterior, five quantiles, or the characteristic function.
    parameterization
        What loc means. S1 is SciPy's default.
    weights
        A column of weights: a value of weight k counts as k values.
    p
        The probability of the value at risk and the expected shortfall. May be repeated.
    tail
        The side that is the risk: lower for returns, upper for losses.
    goodness_of_fit
        Test whether the sample is stable, by parametric bootstrap.
    repeats
        The samples that the test simulates.
    """
    from lepage.cli.runner import run_series

    check_netcdf(method, options)
    keywords = {"method": method, "parameterization": parameterization, "p": p, "tail": tail}
    job = partial(
        _fit,
        keywords | recorded.keywords() | estimation.keywords(),
        repeats if goodness_of_fit else None,
    )
    run_series(file, job, series, options, exog=[weights] if weights else [], spacing="none")


def _fit(
    keywords: dict[str, Any], repeats: int | None, x: Any, rng: Any, exog: Any = None
) -> "Result":
    from lepage.cli.report import compose
    from lepage.models.risk import SIGNIFICANT
    from lepage.models.stable_fit.model import fit_stable

    fitted = fit_stable(x, weights=exog, rng=rng, **keywords)
    result = compose(fitted, [AVERAGES] if x.attrs["dated"] else [])
    if repeats is None:
        return result
    test = fitted.goodness_of_fit(repeats=repeats, rng=rng)
    verdict = "rejects" if test.pvalue <= SIGNIFICANT else "is no strong evidence against"
    note = (
        f"Goodness of fit: p = {test.pvalue:.3g} from {len(test.null_distribution):,} simulated "
        f"samples, which {verdict} the stable law."
    )
    return compose(result, [note], anderson_darling=test.statistic, p_goodness_of_fit=test.pvalue)
