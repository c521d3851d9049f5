"""``lepage predict``."""

import io
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from lepage.cli.options import File, Output, Reading, SeriesOptions
from lepage.cli.questions import Questions

if TYPE_CHECKING:
    import pandas as pd

    from lepage.inference.results import Result

SHOWN = 40  # rows that the summary lists


def predict(
    fit: Annotated[str, Parameter(help="A file that --save or fit.save has written.")],
    file: File | None = None,
    /,
    *,
    questions: Questions = Questions(),
    series: SeriesOptions = SeriesOptions(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Predict the rows of a table from a saved fit, or put questions to that fit."""
    from lepage.cli.runner import present
    from lepage.io.saved.kinds import load

    questions.check()
    if series.all_columns:
        raise ValueError("a saved fit is of one column, so --all-columns does not apply")
    if file is None and (questions.slopes or questions.means):
        raise ValueError("a saved fit has no rows to average over; give a table after it")

    def compute(seed: int) -> "Result":
        loaded = load(fit)
        if file is None:
            return questions.answered(loaded)
        if hasattr(loaded, "design") and not hasattr(loaded, "history"):
            return _predicted(loaded, file, reading, questions)
        return _scored(loaded, file, reading, series, questions)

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


def _scored(
    fit: Any, file: str, reading: Reading, series: SeriesOptions, questions: Questions
) -> "Result":
    """The predictive law at each value of a column, which may continue a fitted series."""
    from lepage.cli.report import compose
    from lepage.io.series import take_series
    from lepage.io.tables import read_table

    frame = read_table(file, **asdict(reading))
    notes, how = frame.attrs.pop("notes"), asdict(series)
    del how["all_columns"]
    history = getattr(fit, "history", None)
    name = fit.sample.values.name if history is None else history.series.name
    if series.column is None and name in frame:
        how["column"] = name
    how |= {"spacing": "none"} if history is None else {"others": list(history.exog)}
    taken = take_series(frame, **how, walk_hint=history is None)
    given = (taken.values, taken.others) if taken.others.shape[1] else (taken.values,)
    table = taken.values.to_frame("value").assign(logpdf=fit.logpdf(*given), cdf=fit.cdf(*given))
    facts = {"mean_logpdf": table["logpdf"].mean()}
    report = _with_rows(questions.answered(fit), table, [*notes, *taken.notes], **facts)
    return compose(report, table=lambda: table)


def _with_rows(report: "Result", table: "pd.DataFrame", notes: list[str], **facts: Any) -> "Result":
    from lepage.cli.report import compose
    from lepage.inference.summary import Summary

    caption = "Predictions"
    if len(table) > SHOWN:
        caption += f": the first {SHOWN} of {len(table):,}; --csv writes them all"
    shown = Summary("", tables={caption: table.head(SHOWN)})
    return compose(report, notes, shown=shown, record={"predictions": table}, **facts)
