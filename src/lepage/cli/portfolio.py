"""``lepage portfolio``."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from lepage.cli.options import File, Options

if TYPE_CHECKING:
    from lepage.inference.results import Result


def portfolio(
    file: File,
    /,
    *,
    weights: Annotated[
        tuple[str, ...], Parameter(allow_leading_hyphen=True, show_default=False)
    ] = (),
    prices: bool = False,
    steps: int = 1,
    p: float = 0.01,
    tail: Literal["lower", "upper"] = "lower",
    backtest: bool = False,
    method: Literal["bayes", "ml"] = "bayes",
    noise: str = "auto",
    volatility: Literal["auto", "constant", "score", "garch"] = "auto",
    date: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    options: Options = Options(),
) -> None:
    """Value at risk and expected shortfall of a portfolio, and each holding's part in them.

    Parameters
    ----------
    weights
        NAME=WEIGHT for each column held, repeated or with commas; or a number for every column, as
        in 0.6,0.4. By default all columns of numbers are held equally.
    prices
        The table holds prices, and the risk is in the unit of the weights, such as money. By
        default it holds returns.
    steps
        The horizon, in rows of the table.
    p
        The probability of the value at risk and the expected shortfall.
    tail
        The side that is the risk: lower for returns, upper for losses.
    backtest
        Test the value at risk and the shortfall over --steps on the portfolio's own past.
    method
        The posterior, or maximum likelihood.
    noise
        The family of the noise. By default it is chosen.
    volatility
        How the scale moves. By default it is chosen.
    date
        The column of dates, if it is not found; none, or reversed for newest first.
    date_order
        How to read dates such as 03/04/05.
    """
    from lepage.cli.runner import run

    keywords: dict[str, Any] = {
        "prices": prices,
        "steps": steps,
        "p": p,
        "tail": tail,
        "method": method,
    }
    keywords |= {"noise": noise, "volatility": volatility}
    dates = {"date": date, "date_order": date_order}
    run(file, partial(_risk, _read_weights(weights), dates, keywords, backtest), options)


def _read_weights(texts: tuple[str, ...]) -> Any:
    pairs = [part.rpartition("=") for text in texts for part in text.split(",")]
    names = [name.strip() for name, _, _ in pairs]
    try:
        numbers = [float(number) for _, _, number in pairs]
    except ValueError:
        raise ValueError(
            f"--weights takes NAME=WEIGHT or numbers, not {','.join(texts)!r}"
        ) from None
    if not any(names):
        return numbers or None
    if not all(names) or len(set(names)) < len(names):
        raise ValueError("--weights must name every holding, and each only once")
    return dict(zip(names, numbers, strict=True))


def _risk(
    weights: Any,
    dates: dict[str, Any],
    keywords: dict[str, Any],
    backtest: bool,
    frame: Any,
    rng: Any,
) -> "Result":
    from lepage.cli.forecast import with_backtest
    from lepage.cli.report import compose
    from lepage.data.columns import find_column
    from lepage.io.series import series_columns, take_series
    from lepage.models.portfolio import portfolio_risk

    times = [] if dates["date"] in (None, "none", "reversed") else [dates["date"]]
    names = series_columns(frame, [find_column(frame, name) for name in times])
    first, *rest = list(weights) if isinstance(weights, dict) else names or [None]
    taken = take_series(frame, first, others=rest, walk_hint=False, **dates)
    table = taken.values.to_frame().join(taken.others)
    risk = portfolio_risk(table, weights, rng=rng, **keywords)
    report = compose(risk, taken.notes)
    asked = {name: keywords[name] for name in ("p", "steps", "tail")}
    return with_backtest(report, risk.fit, total=True, rng=rng, **asked) if backtest else report
