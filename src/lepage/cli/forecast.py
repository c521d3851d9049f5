"""``lepage forecast``."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from lepage.cli.model_options import Model, check_netcdf
from lepage.cli.options import File, Options, SeriesOptions

if TYPE_CHECKING:
    from lepage.inference.results import Result


def forecast(
    file: File,
    /,
    *,
    steps: int | None = None,
    order: int | None = None,
    max_order: int | None = None,
    exog: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    level: float = 0.95,
    p: float = 0.01,
    tail: Literal["lower", "upper"] = "lower",
    backtest: bool = False,
    start: int | None = None,
    window: int | None = None,
    model: Model = Model(),
    series: SeriesOptions = SeriesOptions(),
    options: Options = Options(),
) -> None:
    """Autoregression with heavy-tailed noise, and its forecast.

    Parameters
    ----------
    steps
        How far to forecast. By default 10, or with --exog as far as the regressors go.
    order
        The number of lags. By default the most probable.
    max_order
        The highest order to try. By default 10.
    exog
        A column to regress on as well. May be repeated. The file must end with rows that have
        these columns but no value: they are the ones to forecast.
    level
        Of the forecast's intervals.
    p
        The probability of the value at risk and the expected shortfall.
    tail
        The side that is the risk: lower for returns, upper for losses.
    backtest
        Test the intervals and the value at risk on the series' own past, under each noise.
    start
        For --backtest: the rows of the first fit. By default half of them, but at most 1,000.
    window
        For --backtest: fit only so many of the latest rows.
    """
    from lepage.cli.runner import run_series
    from lepage.models.autoregression.paths import MAX_STEPS
    from lepage.numerics.checks import check_count, check_number

    check_netcdf(model.method, options)
    if not backtest and (start, window) != (None, None):
        raise ValueError("--start and --window belong to --backtest, which is not given")
    test = {"start": start, "window": window} if backtest else None
    keywords = {"order": order, "max_order": max_order} | model.keywords()
    check_count("steps", 1 if steps is None else steps, 1, MAX_STEPS)
    asked = check_number("level", level, 0, 1), check_number("p", p, 0, 1), tail
    job = partial(_outlook, keywords, steps, test, *asked)
    run_series(file, job, series, options, exog=exog)


def _outlook(
    keywords: dict[str, Any],
    steps: int | None,
    test: dict[str, Any] | None,
    level: float,
    p: float,
    tail: str,
    y: Any,
    rng: Any,
    exog: Any = None,
) -> "Result":
    """The fit, with its forecast as the main table, and perhaps its back-test."""
    from lepage.cli.report import compose
    from lepage.data.dates import in_time_order
    from lepage.inference.summary import Summary
    from lepage.models.autoregression.fit import FAN_STEPS
    from lepage.models.autoregression.model import autoregress

    fit = autoregress(y, exog=exog, rng=rng, **keywords)
    told = in_time_order(y)[1]  # the reader has said these already
    fit = replace(fit, notes=tuple(note for note in fit.notes if note not in told))
    ahead = len(fit.history.exog) - len(fit.history.series)
    forecast = fit.forecast(steps or (FAN_STEPS if exog is None else max(ahead, 1)), rng=rng)
    table, summary = forecast.table(level, p, tail), forecast.summary(level, p, tail)
    report = compose(
        fit,
        summary.notes,
        shown=Summary("", tables=summary.tables),
        record={f"next_{k}": v for k, v in table.iloc[0].items()} | {"forecast": table},
        plots=forecast._plots(),
        table=lambda: table,
    )
    if test is None:
        return report
    backtest = fit.backtest(**test, p=sorted({p, 0.05}), levels=sorted({level, 0.8}), tail=tail)
    summary = backtest.summary()
    facts = {f"back-test {name}": value for name, value in summary.facts.items()}
    return compose(
        report,
        summary.notes,
        shown=Summary("", facts, summary.tables),
        record={"backtest": backtest.to_dict()},
        plots=backtest._plots(),
    )
