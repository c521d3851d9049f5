"""``lepage filter``."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from lepage.cli.model_options import Estimation, check_netcdf
from lepage.cli.options import File, SavedOptions, SeriesOptions

if TYPE_CHECKING:
    from lepage.inference.results import Result

Kind = Literal["stable", "student-t", "skew-t", "normal"]


def filter(
    file: File,
    /,
    *,
    model: Literal["local-level", "local-trend", "langevin"] = "local-level",
    method: Literal["bayes", "ml"] = "bayes",
    state_noise: Kind = "stable",
    observation_noise: Kind = "stable",
    season: str = "auto",
    exog: tuple[str, ...] = (),
    exog_noise: Kind | None = None,
    resolution: float | None = None,
    burst: int | None = None,
    time_unit: Literal["day", "hour", "minute", "second", "millisecond", "microsecond"]
    | None = None,
    filtered: bool = False,
    steps: int | None = None,
    backtest: bool = False,
    particles: int = 500,
    estimation: Estimation = Estimation(),
    series: SeriesOptions = SeriesOptions(),
    options: SavedOptions = SavedOptions(),
) -> None:
    """Track a level through jumps and outliers.

    Parameters
    ----------
    model
        A level, a level with a slope, or a position with a velocity at irregular times.
    method
        The posterior, or maximum likelihood for a quick answer.
    state_noise
        A normal state cannot jump. For a symmetric one, add --fixed state_beta=0.
    observation_noise
        A normal observation is never an outlier.
    season
        The steps in a cycle, or none. By default one that the data show.
    exog
        A column of regressors. May be repeated.
    exog_noise
        Let the regressors' coefficients drift by this noise.
    resolution
        The step to which the values are rounded, or 0. By default it is found.
    burst
        A level that returns within this many rows was a burst of outliers. By default 5 to 25.
    time_unit
        For the Langevin model: in which dates count. By default it suits their gaps.
    filtered
        Estimate each state from the rows up to its time, and not from all of them.
    steps
        Forecast so far, and make that the main table. With --exog, the file must end with as many
        rows that have those columns but no value.
    backtest
        Test the one-step intervals on the series' own past, beside those of normal noises.
    particles
        The most components that the filter keeps while fitting.
    """
    from lepage.cli.runner import run_series
    from lepage.numerics.checks import check_count

    check_netcdf(method, options)
    check_count("steps", 1 if steps is None else steps, 1)
    if not (season.isdecimal() or season in ("auto", "none")):
        raise ValueError(f"--season takes a number of steps, auto or none, not {season!r}")
    noises = {"state_noise": state_noise, "observation_noise": observation_noise}
    keywords = (
        noises
        | estimation.keywords()
        | {
            "model": model,
            "method": method,
            "season": int(season) if season.isdecimal() else None if season == "none" else season,
            "exog_noise": exog_noise,
            "resolution": "auto" if resolution is None else resolution,
            "burst": burst,
            "time_unit": time_unit,
            "particles": particles,
        }
    )
    spacing = "irregular" if model == "langevin" else "regular"
    job = partial(_track, keywords, filtered, steps, backtest)
    run_series(file, job, series, options, exog=exog, spacing=spacing, walk_hint=False)


def _track(
    keywords: dict[str, Any],
    filtered: bool,
    steps: int | None,
    backtest: bool,
    y: Any,
    rng: Any,
    exog: Any = None,
) -> "Result":
    """The fit. The main table is its forecast, or its states: smoothed, unless ``filtered``."""
    from lepage.cli.forecast import with_backtest, with_forecast
    from lepage.cli.report import compose
    from lepage.models.statespace.fit import fit_state_space

    ahead = None
    if steps and exog is not None:
        end = len(y.loc[: y.last_valid_index()])
        y, exog, ahead = y.iloc[:end], exog.iloc[:end], exog.iloc[end : end + steps]
        if len(ahead.dropna()) < steps:
            raise ValueError(
                f"--steps {steps} with --exog needs as many rows at the end of the file that have "
                f"the regressors but no value; there are {len(ahead.dropna())}"
            )
    fit = replace(fit_state_space(y, exog=exog, rng=rng, **keywords), _smoothed=not filtered)
    report: Result = compose(fit, table=lambda: fit.states.table())
    if steps:
        forecast = fit.forecast(steps, exog=ahead, rng=rng)
        report = with_forecast(report, fit, forecast, False, 0.95, 0.01, "lower")
    return with_backtest(report, fit, 0.01, rng=rng) if backtest else report
