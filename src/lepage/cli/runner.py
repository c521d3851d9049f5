"""What every command does around its fit: check the outputs, read, fit, write and print."""

import io
import secrets
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from lepage.cli.flags import command_line
from lepage.cli.many import interrupted, report_many
from lepage.cli.options import Options, Output, SavedOutput, SeriesOptions
from lepage.cli.report import Report, compose
from lepage.data.columns import MissingColumn, find_column
from lepage.inference.results import Fit, Result
from lepage.inference.summary import show
from lepage.io.outputs import check_outputs, to_csv, to_json, write_whole
from lepage.io.series import series_columns, take_series, with_dates
from lepage.io.sources import read_bytes
from lepage.io.tables import read_table
from lepage.models.many import fit_many
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.extras import require
from lepage.numerics.types import Seed

SEED_BITS = 30  # few enough digits to type again
NETCDF_TERMS = 5e6  # of the log-likelihood: 40 MB, about what can still be sent by mail
PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")

Fitter = Callable[..., Result]


def run(file: str, fit: Fitter, options: Options, *, rows_back: bool = False) -> None:
    """Read a table, and present ``fit(frame, rng=...)`` of it or of each group of ``--by``.

    With ``rows_back`` the main table has the input's rows, whose cells go out as they came in.
    """
    rows_back = rows_back and options.output.csv is not None and not options.many.by
    _run(file, options, partial(_fit_groups, fit, options), rows_back)


def run_series(
    file: str,
    fit: Fitter,
    series: SeriesOptions,
    options: Options,
    *,
    exog: Sequence[str] = (),
    **how: Any,
) -> None:
    """As ``run``, for ``fit(series, rng=...)``. ``how`` goes to ``take_series``.

    The columns named in ``exog`` reach the fit as a frame under that keyword.
    """
    how |= {"date": series.date, "date_order": series.date_order, "returns": series.returns}
    job = partial(_fit_series, fit, how | {"duplicates": series.duplicates, "others": exog})
    if series.all_columns and (series.column or options.many.by or options.output.netcdf):
        raise ValueError("--all-columns cannot be combined with --column, --by or --netcdf")
    if series.all_columns and _saved(options.output):
        raise ValueError("--save writes one fit, so it cannot be used with --all-columns")

    def fit_table(frame: pd.DataFrame, seed: int) -> Result:
        if series.all_columns or options.many.by:
            frame = with_dates(frame, series.date_order)
        if not series.all_columns:
            return _fit_groups(partial(job, series.column), options, frame, seed)
        named = [name for name in (series.date, *exog) if name not in (None, "none", "reversed")]
        names = series_columns(frame, [find_column(frame, name) for name in named])
        rest = frame.drop(columns=names)
        parts = {name: (name, rest.join(frame[name])) for name in names}
        rows = fit_many(partial(_spread, job), parts, scheduler=options.many.scheduler, rng=seed)
        rows = rows.drop(columns="column", errors="ignore")
        return report_many(rows.rename_axis("column"))

    _run(file, options, fit_table)


def _spread(job: Fitter, arguments: tuple[Any, ...], rng: Seed) -> Result:
    return job(*arguments, rng=rng)


def _fit_series(
    fit: Fitter, how: dict[str, Any], column: str | None, frame: pd.DataFrame, rng: Seed
) -> Result:
    taken = take_series(frame, column, **how)
    exog = {"exog": taken.others} if how["others"] else {}
    return compose(fit(taken.values, rng=rng, **exog), taken.notes, **taken.facts)


def _fit_groups(fit: Fitter, options: Options, frame: pd.DataFrame, seed: int) -> Result:
    by, scheduler = options.many.by, options.many.scheduler
    if not by:
        if scheduler is not None:
            raise ValueError("--scheduler spreads many fits over a cluster, so it needs --by")
        return fit(frame, rng=seed)
    keys = [find_column(frame, name) for name in by]
    job = partial(_fit_without, fit, keys)
    return report_many(fit_many(job, frame, keys, scheduler=scheduler, rng=seed))


def _fit_without(fit: Fitter, keys: list[Hashable], group: pd.DataFrame, rng: Seed) -> Result:
    return fit(group.drop(columns=keys), rng=rng)


def _run(
    file: str, options: Options, fit: Callable[[pd.DataFrame, int], Result], rows_back: bool = False
) -> None:
    if options.output.netcdf and options.many.by:
        raise ValueError("--netcdf writes the draws of one fit, so it cannot be used with --by")
    if _saved(options.output) and options.many.by:
        raise ValueError("--save writes one fit, so it cannot be used with --by")

    def compute(seed: int) -> Result:
        source = io.BytesIO(read_bytes(file)) if rows_back else file  # a pipe is read only once
        frame = read_table(source, labels=options.many.by, **asdict(options.reading))
        notes = frame.attrs.pop("notes")
        try:
            report = compose(fit(frame, seed), notes)
        except MissingColumn as error:
            if not notes or frame.index[0] == 2:  # no row above the values was passed over
                raise
            hint = "; if the names are in another row, give --header"
            hint = next((f". {note}" for note in notes if "has the names" in note), hint)
            raise ValueError(f"{error}{hint}") from None
        if not isinstance(source, io.BytesIO):
            return report
        source.seek(0)
        written = read_table(source, labels=True, **asdict(options.reading))
        table = report.table()
        cells = {name: written.get(name, column) for name, column in table.items()}
        return compose(report, table=lambda: pd.DataFrame(cells, table.index))

    present(compute, options.output, [file])


def present(
    compute: Callable[[int], Result], output: Output, inputs: Sequence[str | Path] = ()
) -> None:
    """Check the output paths, call ``compute(seed)``, write the files and print the result."""
    printed_csv = str(output.csv) == "-"
    if printed_csv and output.json:
        raise ValueError("--csv - and --json cannot share standard output")
    csv = None if printed_csv else output.csv
    paths = csv, output.plot, output.report, output.netcdf, _saved(output)
    _check(output, [path for path in paths if path], inputs)
    seed = secrets.randbits(SEED_BITS) if output.seed is None else check_count("seed", output.seed)
    result = compose(compute(seed), seed=seed)
    try:
        _write(result, output, csv, seed)
    finally:  # a file that cannot be written must not cost the estimates
        if output.json:
            print(to_json(result.to_dict()))
        elif printed_csv:
            sys.stdout.write(to_csv(result.table(), printed=True))
            for note in [*result.summary().notes, f"The seed was {seed}."]:
                print(f"lepage: {show(note)}", file=sys.stderr)
        else:
            print(compose(result, seed=str(seed)).summary())
    if result.result is None and interrupted(result.table()):
        raise KeyboardInterrupt


def _saved(output: Output) -> Path | None:
    return output.save if isinstance(output, SavedOutput) else None


def _check(output: Output, paths: list[Path], inputs: Sequence[str | Path]) -> None:
    check_outputs(paths, inputs)
    if output.plot is not None:
        check_choice("the ending of --plot", output.plot.suffix.lower(), PLOT_FORMATS)
    elif output.plot_kind is not None:
        raise ValueError("--plot-kind chooses the figure of --plot FILE, which is not given")
    if output.netcdf is not None:
        require("h5netcdf", "arviz")
        require("h5py", "arviz")


def _write(result: Report, output: Output, csv: Path | None, seed: int) -> None:
    if csv is not None:
        write_whole(csv, lambda path: path.write_text(to_csv(result.table()), "utf-8"))
    if output.report is not None:
        from lepage.io.report import report_page

        command = command_line() + ("" if output.seed is not None else f" --seed {seed}")
        page = report_page(compose(result, seed=str(seed)), {"command": command})
        write_whole(output.report, lambda path: path.write_text(page, "utf-8"))
    if output.netcdf is not None:
        from lepage.interop.arviz import to_arviz

        if not isinstance(result.result, Fit):
            raise ValueError("this result has no posterior draws for --netcdf")
        draws = to_arviz(result.result, NETCDF_TERMS)
        write_whole(output.netcdf, lambda path: draws.to_netcdf(str(path), engine="h5netcdf"))
    if (path := _saved(output)) and isinstance(result.result, Fit):
        result.result.save(path)
    if output.plot is not None:  # last, since only now can a wrong --plot-kind be told
        if output.plot_kind is not None:
            check_choice("--plot-kind", output.plot_kind, result.plot_kinds)
        write_whole(output.plot, result.plot(output.plot_kind).savefig)
