"""``lepage predict``."""

import io
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from lepage.cli.options import File, Output, Reading, SeriesOptions
from lepage.cli.questions import Questions

if TYPE_CHECKING:
    import pandas as pd

    from lepage.inference.results import Result
    from lepage.io.series import TakenSeries

SHOWN = 40  # rows that the summary lists


@Parameter(name="*", group=Group("Forecast", sort_key=-2))
@dataclass(frozen=True, kw_only=True)
class Ahead:
    """For a saved series. Any of these makes the forecast the main table.

    Parameters
    ----------
    steps
        How far to forecast a series, from the last value in FILE or else in the fit.
    total
        Make the running sums the main table.
    p
        The probability of the value at risk and the expected shortfall.
    tail
        The side that is the risk.
    """

    steps: int | None = None
    total: bool = False
    p: float = 0.01
    tail: Literal["lower", "upper"] = "lower"


def predict(
    fit: Annotated[str, Parameter(help="A file that --save or fit.save has written.")],
    file: File | None = None,
    /,
    *,
    ahead: Ahead = Ahead(),
    questions: Questions = Questions(),
    series: SeriesOptions = SeriesOptions(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Predict the rows of a table from a saved fit, forecast from it, or put questions to it."""
    from lepage.cli.runner import present
    from lepage.io.saved.kinds import load
    from lepage.numerics.checks import check_count

    check_count("steps", 1 if ahead.steps is None else ahead.steps, 1)
    questions.check()
    if series.all_columns:
        raise ValueError("a saved fit is of one column, so --all-columns does not apply")
    if file is None and (questions.slopes or questions.means):
        raise ValueError("a saved fit has no rows to average over; give a table after it")

    def compute(seed: int) -> "Result":
        loaded = load(fit)
        if hasattr(loaded, "history"):
            taken = None if file is None else _taken(loaded, file, reading, series)
            report = questions.answered(loaded)
            return _continued(report, loaded, taken, ahead, questions.level, seed)
        if ahead != Ahead():
            raise ValueError(
                "--steps, --total, --p and --tail are for a fit of lepage forecast or filter"
            )
        if file is None:
            return questions.answered(loaded)
        if hasattr(loaded, "design"):
            return _predicted(loaded, file, reading, questions)
        return _scored(questions.answered(loaded), loaded, _taken(loaded, file, reading, series))

    present(compute, output, [fit] if file is None else [fit, file])


def _predicted(fit: Any, file: str, reading: Reading, questions: Questions) -> "Result":
    """The rows as they were written, each with its prediction; with its response, scored too."""
    import warnings

    import pandas as pd

    from lepage.cli.report import compose
    from lepage.data.columns import MissingColumn, fold
    from lepage.io.sources import read_bytes
    from lepage.io.tables import read_table

    content = read_bytes(file)  # a pipe is read only once
    written = read_table(io.BytesIO(content), labels=True, **asdict(reading))
    variables = getattr(fit.design.encode, "variables", {})
    known = {fold(name) for name, variable in variables.items() if variable.kind == "labels"}
    labels = [name for name in written if fold(name) in known]
    frame = read_table(io.BytesIO(content), labels=labels, **asdict(reading))
    notes = list(frame.attrs.pop("notes"))
    parts, facts = [fit.predict(frame, questions.level)], {}
    try:
        y = fit.design.response_of(frame)
    except MissingColumn:
        y = []
    with warnings.catch_warnings(action="ignore"):  # the bad rows have just been named
        if questions.of == "mean":
            parts.append(fit.mean_response(frame, questions.level))
        if pd.notna(y).any():
            parts += [fit.logpdf(frame, y), fit.cdf(frame, y)]
            facts["mean_logpdf"] = parts[-2].mean()
    table = pd.concat(parts, axis=1)
    if missing := int(table["centre"].isna().sum()):
        notes.append(f"{missing:,} of the {len(table):,} new rows are incomplete: no prediction.")
    report = _with_rows(questions.answered(fit, frame), table, notes, **facts)
    return compose(report, table=lambda: written.join(table, rsuffix="_predicted"))


def _taken(fit: Any, file: str, reading: Reading, series: SeriesOptions) -> "TakenSeries":
    """The file's values, read as the fit's were. Those of a series start after the fit's end."""
    import pandas as pd

    from lepage.data.columns import fold, show_time
    from lepage.data.sequel import rows_after
    from lepage.io.series import RETURNS, take_series
    from lepage.io.tables import read_table

    frame = read_table(file, **asdict(reading))
    notes, how = frame.attrs.pop("notes"), asdict(series)
    del how["all_columns"]
    history = getattr(fit, "history", None)
    name = fit.sample.values.name if history is None else history.series.name
    if name not in frame and (prices := str(name).removesuffix(RETURNS)) in frame:
        name = prices
        how["returns"] |= series.column is None or fold(series.column) == fold(prices)
    if series.column is None and name in frame:
        how["column"] = name
    how |= {"spacing": "none"} if history is None else {"others": list(history.exog)}
    if hasattr(getattr(fit, "model", None), "damping"):
        how["spacing"] = "irregular"
    taken = take_series(frame, **how, walk_hint=history is None)
    if history is None:
        return replace(taken, notes=[*notes, *taken.notes])
    whole = pd.concat([taken.values, taken.others], axis=1)
    rows, joining = rows_after(history.series, whole, fill=how.get("spacing") != "irregular")
    dated = rows.index.dtype.kind == history.series.index.dtype.kind == "M"
    if dated and taken.since is not None and taken.since > (end := history.series.index[-1]):
        raise ValueError(
            f"the return of {show_time(taken.since)} needs the price before it: start the file at "
            f"{show_time(end)}, where the fit ends, or earlier"
        )
    notes = [*notes, *taken.notes, *joining]
    return replace(taken, values=rows.iloc[:, 0], others=rows.iloc[:, 1:], notes=notes)


def _scored(report: "Result", fit: Any, taken: "TakenSeries") -> "Result":
    """With the predictive law at each value."""
    from lepage.cli.report import compose

    y = taken.values
    given = {"exog": taken.others.iloc[: len(y)]} if taken.others.shape[1] else {}
    table = y.to_frame("value").assign(logpdf=fit.logpdf(y, **given), cdf=fit.cdf(y, **given))
    facts = {**taken.facts, "mean_logpdf": table["logpdf"].mean()}
    shown = _with_rows(report, table, taken.notes, newest=hasattr(fit, "history"), **facts)
    return compose(shown, table=lambda: table)


def _continued(
    report: "Result", fit: Any, taken: "TakenSeries | None", ahead: Ahead, level: float, seed: int
) -> "Result":
    """With the scores of a series' later values, and the forecast from the last of them."""
    from lepage.cli.forecast import with_forecast
    from lepage.cli.report import compose
    from lepage.data.columns import listing

    later, exog, known = None, None, len(fit.history.exog) - len(fit.history.series)
    if taken is not None:
        exog, known = taken.others if taken.others.shape[1] else None, len(taken.values)
        if (last := taken.values.last_valid_index()) is not None:
            later = taken.values.loc[:last]
            known -= len(later)
            report = _scored(report, fit, replace(taken, values=later))
    steps = ahead.steps or (known if fit.history.exog.shape[1] else fit.usual_steps)
    if not steps:  # the regressors' future is unknown
        return report
    if fit.history.exog.shape[1] and steps > known:
        raise ValueError(
            f"--steps {steps} needs a file that ends with as many rows that have "
            f"{listing(fit.history.exog)} but no value; there are {known}"
        )
    if exog is not None:
        exog = exog.iloc[: len(exog) - known + steps]
    forecast = fit.forecast(steps, later=later, exog=exog, rng=seed)
    whole = with_forecast(report, fit, forecast, ahead.total, level, ahead.p, ahead.tail)
    return whole if later is None or ahead != Ahead() else compose(whole, table=report.table)


def _with_rows(
    report: "Result", table: "pd.DataFrame", notes: list[str], newest: bool = False, **facts: Any
) -> "Result":
    from lepage.cli.report import compose
    from lepage.inference.summary import Summary

    caption = "Predictions"
    if len(table) > SHOWN:
        part, flag = ("last", "--json") if newest else ("first", "--csv")
        caption += f": the {part} {SHOWN} of {len(table):,}; {flag} writes them all"
    shown = Summary("", tables={caption: table.tail(SHOWN) if newest else table.head(SHOWN)})
    return compose(report, notes, shown=shown, record={"predictions": table}, **facts)
