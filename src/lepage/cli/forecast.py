"""``lepage forecast``."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from lepage.cli.model_options import Model, check_netcdf
from lepage.cli.options import File, SavedOptions, SeriesOptions

if TYPE_CHECKING:
    from lepage.inference.results import Result


@Parameter(name="*", group=Group("Structure", sort_key=-2))
@dataclass(frozen=True, kw_only=True)
class Structure:
    """What is chosen by evidence unless it is given.

    Parameters
    ----------
    order
        The number of lags of the series itself, or a list of them such as 1,12 (for one, '12,').
    max_order
        The highest order to try. By default 10.
    volatility
        How the scale moves.
    season
        The steps in a season, or none. By default the dates suggest it.
    difference
        The number of ordinary differences, or the lags of all of them, such as 1,12.
    moving_average
        The lags of moving-average factors, such as 1,12; or none.
    log
        Whether to model the logarithm.
    """

    order: str = "auto"
    max_order: int | None = None
    volatility: Literal["auto", "constant", "score", "garch"] = "auto"
    season: str = "auto"
    difference: str = "auto"
    moving_average: str = "auto"
    log: Literal["auto", "yes", "no"] = "auto"

    def keywords(self) -> dict[str, Any]:
        """The Python arguments of the same names."""
        given = vars(self) | {"log": {"yes": True, "no": False}.get(self.log, "auto")}
        for name in ("order", "season", "difference", "moving_average"):
            given[name] = _whole_numbers(name, getattr(self, name))
        return {name: value for name, value in given.items() if value != "auto"}


def _whole_numbers(name: str, text: str) -> Any:
    if text.lower() in ("auto", "none", "no"):
        return "auto" if text.lower() == "auto" else 0
    try:
        numbers = [int(part) for part in text.replace(",", " ").split()]
        return numbers if "," in text or len(numbers) > 1 else numbers[0]
    except (ValueError, IndexError):
        flag = name.replace("_", "-")
        raise ValueError(f"--{flag} takes whole numbers, as in 2 or 1,12, not {text!r}") from None


def forecast(
    file: File,
    /,
    *,
    steps: int | None = None,
    total: bool = False,
    exog: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    level: float = 0.95,
    p: float = 0.01,
    tail: Literal["lower", "upper"] = "lower",
    backtest: bool = False,
    start: int | None = None,
    window: int | None = None,
    structure: Structure = Structure(),
    model: Model = Model(),
    series: SeriesOptions = SeriesOptions(),
    options: SavedOptions = SavedOptions(),
) -> None:
    """Forecast a series and its risk, with seasons, trend and volatility chosen by evidence.

    Parameters
    ----------
    steps
        How far to forecast. By default 10 or a whole season; with --exog, as far as the
        regressors go.
    total
        Make the running sums the main table. For returns they are shown in any case.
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
        Test the intervals and the value at risk on the series' own past, under each noise: one
        step ahead, or with --total, of sums of --steps.
    start
        For --backtest: the rows of the first fit. By default half of them, but at most 1,000.
    window
        For --backtest: fit only so many of the latest rows.
    """
    from lepage.cli.runner import run_series
    from lepage.models.forecasting.outlook import MAX_STEPS
    from lepage.numerics.checks import check_count, check_number

    check_netcdf(model.method, options)
    if not backtest and (start, window) != (None, None):
        raise ValueError("--start and --window belong to --backtest, which is not given")
    test = {"start": start, "window": window} if backtest else None
    keywords = structure.keywords() | model.keywords()
    check_count("steps", 1 if steps is None else steps, 1, MAX_STEPS)
    asked = check_number("level", level, 0, 1), check_number("p", p, 0, 1), tail
    job = partial(_outlook, keywords, steps, total, test, *asked)
    run_series(file, job, series, options, exog=exog, walk_hint=False)


def _outlook(
    keywords: dict[str, Any],
    steps: int | None,
    total: bool,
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
    from lepage.models.autoregression.model import autoregress

    fit = autoregress(y, exog=exog, rng=rng, **keywords)
    told = in_time_order(y)[1]  # the reader has said these already
    fit = replace(fit, notes=tuple(note for note in fit.notes if note not in told))
    report: Result = compose(fit)
    if fit.model.structure.differences == (1,) and fit.history.series.min() > 0:
        report = compose(report, ["If these are prices, --returns gives their changes' risk."])
    known = len(fit.history.exog) - len(fit.history.series)
    ahead = steps or (fit.usual_steps if exog is None else max(known, 1))
    report = with_forecast(report, fit, fit.forecast(ahead, rng=rng), total, level, p, tail)
    if test is None:
        return report
    asked = {"steps": ahead if total else 1, "total": total, "tail": tail, "rng": rng}
    return with_backtest(report, fit, p, level, **test | asked)


def with_backtest(
    report: "Result", fit: Any, p: float, level: float = 0.95, **asked: Any
) -> "Result":
    """With the tables and plots of the fit's back-test."""
    from lepage.cli.report import compose
    from lepage.inference.summary import Summary

    backtest = fit.backtest(p=sorted({p, 0.05}), levels=sorted({level, 0.8}), **asked)
    summary = backtest.summary()
    facts = {f"back-test {name}": value for name, value in summary.facts.items()}
    return compose(
        report,
        summary.notes,
        shown=Summary("", facts, summary.tables),
        record={"backtest": backtest.to_dict()},
        plots=backtest._plots(),
    )


def with_forecast(
    report: "Result", fit: Any, forecast: Any, total: bool, level: float, p: float, tail: str
) -> "Result":
    """With a forecast's tables and plots, and those of its running sums if they matter."""
    from lepage.cli.report import compose
    from lepage.inference.summary import Summary

    table = forecast.table(level, p, tail)
    record = {f"next_{name}": value for name, value in table.iloc[0].items()}
    parts = {"forecast": forecast}
    if total or (len(table) > 1 and getattr(fit, "is_flow", False)):
        parts["total"] = forecast.total()
    for key, part in parts.items():
        summary, record[key] = part.summary(level, p, tail), part.table(level, p, tail)
        report = compose(report, summary.notes, shown=Summary("", tables=summary.tables))
    main = "total" if total else "forecast"
    return compose(report, record=record, plots=parts[main]._plots(), table=lambda: record[main])
