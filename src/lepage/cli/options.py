"""The options that commands share. A command takes each set as one keyword argument."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

File = Annotated[
    str,
    Parameter(
        help="A table: CSV, TSV, Excel or Parquet, gzipped or not; - is standard input.",
    ),
]


@Parameter(name="*", group=Group("Series", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class SeriesOptions:
    """Which series of the table.

    Parameters
    ----------
    column
        The column of values. By default the only numeric one, or the closing price.
    returns
        Turn prices into percent log returns, 100·diff(log).
    date
        The column of dates or times, if it is not found. With none the rows are taken as oldest
        first, and with reversed as newest first.
    date_order
        How to read dates such as 03/04/05.
    duplicates
        Which value to take for a time that occurs twice. By default that is an error.
    all_columns
        Fit every numeric column, and give one row for each.
    """

    column: str | None = None
    returns: bool = False
    date: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    duplicates: Literal["first", "last", "mean"] | None = None
    all_columns: bool = False


@Parameter(name="*", group=Group("Reading", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """The arguments of ``read_table``.

    Parameters
    ----------
    sheet
        A workbook's sheet, by name or number.
    separator
        One character, or tab, space or none.
    decimal
        The decimal mark, if the file does not show it.
    header
        The number of the row with the column names; 0 if there is none.
    encoding
        For text that is not UTF-8, UTF-16 or Windows-1252.
    missing
        A cell that means a missing value, such as -9999. May be repeated.
    rows
        FIRST LAST: read only these rows, as a spreadsheet numbers them, and all of them.
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: int | None = None
    encoding: str | None = None
    missing: Annotated[
        tuple[str, ...], Parameter(allow_leading_hyphen=True, show_default=False)
    ] = ()
    rows: tuple[int, int] | None = None


@Parameter(name="*", group=Group("Many fits", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Many:
    """One fit for each group.

    Parameters
    ----------
    by
        Fit each group of this column, and give one row for each. May be repeated.
    scheduler
        The address of a Dask scheduler to run the fits on.
    """

    by: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    scheduler: str | None = None


@Parameter(name="*", group=Group("Output", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class Output:
    """What to print and write.

    Parameters
    ----------
    seed
        Repeat a run exactly. Without it a seed is drawn and reported.
    json
        Print one JSON object instead of the summary.
    csv
        Write the main table to this file; - prints it instead of the summary.
    plot
        Write a figure to this file: .png, .svg or .pdf.
    plot_kind
        Which figure, if not the first.
    report
        Write one self-contained HTML page to this file.
    netcdf
        Write the posterior draws to this file, for ArviZ.
    """

    seed: int | None = None
    json: bool = False
    csv: Path | None = None
    plot: Path | None = None
    plot_kind: str | None = None
    report: Path | None = None
    netcdf: Path | None = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    """Everything that a command with a table shares."""

    reading: Reading = Reading()
    many: Many = Many()
    output: Output = Output()


@Parameter(name="*", group=Group("Output", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class SavedOutput(Output):
    """The outputs of a fit that can be saved."""

    save: Annotated[
        Path | None, Parameter(help="Write the fit to this file, for lepage predict.")
    ] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SavedOptions(Options):
    """``Options`` with ``--save``."""

    output: SavedOutput = SavedOutput()
