"""``lepage forecast``."""

from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from lepage.cli.model_options import Model, check_netcdf
from lepage.cli.options import File, Options, SeriesOptions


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
    from lepage.cli.outlook import Request, outlook
    from lepage.cli.runner import run_series

    check_netcdf(model.method, options)
    if not backtest and (start, window) != (None, None):
        raise ValueError("--start and --window belong to --backtest, which is not given")
    test = {"start": start, "window": window} if backtest else None
    keywords = {"order": order, "max_order": max_order} | model.keywords()
    job = partial(outlook, keywords, Request(steps, level, p, tail, test))
    run_series(file, job, series, options, exog=exog)
