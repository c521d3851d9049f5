"""The one reader of tables."""

import io
import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from lepage.io.layout import NO_SEPARATOR, SPACES, Layout, find_layout
from lepage.io.margins import drop_empty_rows, drop_footer, drop_sum_row
from lepage.io.numbers import read_numbers
from lepage.io.sources import (
    WORKBOOK_SIGNATURES,
    Source,
    decode,
    read_bytes,
    sheet_as_csv,
    source_name,
)
from lepage.models.columns import MISSING_MARKS, holds_numbers, sample
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.extras import require

# Among labels, "None" and "-" are labels too.
MISSING_LABELS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL"})
WIDE = 500  # columns, beyond which parsing in blocks of rows is slow
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES, "none": NO_SEPARATOR}


def read_table(
    source: Source,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table as people and spreadsheets save it.

    Parameters
    ----------
    source
        A path, an open file or ``"-"`` for standard input: delimited text, a workbook (.xlsx,
        .xls, .ods) or Parquet, gzipped or not. The content tells which, not the name.
    sheet
        A workbook's sheet, by name or by number from 1. By default the first that has cells.
    separator
        One character, ``"tab"``, ``"space"`` (any run of blanks) or ``"none"`` (one column).
    decimal
        ``"."`` or ``","``, for a file that does not show whether 1,234 is above a thousand.
    header
        The number of the row with the names, from 1, or 0 if there is none.
    encoding
        For text that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    A frame whose index holds the file's row numbers, and whose ``attrs["notes"]`` say what was
    skipped or interpreted. Columns without a name are ``column1``, ``column2``, ... Dates stay
    text. So does a column of numbers with a wrong cell, which a fit that uses it will name.
    """
    data = read_bytes(source)
    if decimal is not None:
        check_choice("decimal", decimal, ".,")
    if header is not None:
        header = check_count("header", header)
    separator = SEPARATOR_NAMES.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"separator must be one character, tab, space or none, not {separator!r}")
    notes: list[str] = []
    workbook = data.startswith(WORKBOOK_SIGNATURES)
    if sheet is not None and not workbook:
        raise ValueError(f"{source_name(source)} is not a workbook, so it has no sheet {sheet!r}")
    if data.startswith(b"PAR1") and b"\0" in data:
        frame = _read_parquet(data)
    else:
        text, notes = sheet_as_csv(data, sheet) if workbook else (decode(data, encoding), [])
        del data
        if not re.search(r"[^\s,;]", text):
            raise ValueError(f"{source_name(source)} is empty")
        layout = find_layout(text, "," if workbook else separator, header)
        # A workbook's own numbers have points, whatever its text cells have.
        mark = "." if workbook else decimal or layout.decimal
        frame = _parse(text, layout, mark)
        frame, remarks = _tidy(frame, replace(layout, decimal=layout.decimal), decimal)
        notes += layout.notes + remarks
    if frame.empty:
        raise ValueError(f"{source_name(source)} has no rows of values")
    frame.attrs["notes"] = tuple(notes)
    return frame


def _read_parquet(data: bytes) -> pd.DataFrame:
    arrow = require("pyarrow", "parquet")
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file cannot be read: {error}") from None
    frame = frame.reset_index(drop=frame.index.name is None and frame.index.dtype.kind == "i")
    levels = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
    frame.columns = _distinct([" ".join(map(str, parts)) for parts in levels])
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _parse(text: str, layout: Layout, decimal: str | None) -> pd.DataFrame:
    """The cells under the header, with one spare column to catch rows that are too long."""
    width = len(layout.names)
    labels = [j for j, kind in enumerate(layout.kinds) if kind in ("text", "code")]
    missing = dict.fromkeys(range(width + 1), MISSING_MARKS) | {j: {""} for j in labels}
    if decimal is None and layout.separator == ";":
        decimal = "\x1e"  # neither mark is proved, so leave any cell that has one as text
    body = text[layout.offset :].rstrip(" \t\r\n" + layout.separator).encode()
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                names=range(width + 1),
                dtype=dict.fromkeys(labels, str),
                decimal=decimal or ".",
                na_values=missing,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=width < WIDE,
            )
    except pd.errors.ParserError as error:
        raise ValueError(_parser_message(str(error), layout)) from None
    spare = frame.pop(width).notna().to_numpy()
    if spare.any() or not isinstance(frame.index, pd.RangeIndex):
        raise ValueError(_too_long(int(spare.argmax()) + 1, layout))
    frame.index = pd.RangeIndex(layout.skip + 1, layout.skip + 1 + len(frame), name="row")
    return frame


def _too_long(line: int, layout: Layout) -> str:
    return (
        f"row {line + layout.skip} has more cells than the table's {len(layout.names)} columns; "
        "a cell that holds the separator needs quotes (or give --separator or --header)"
    )


def _parser_message(message: str, layout: Layout) -> str:
    if line := re.search(r"fields in line (\d+)", message):
        return _too_long(int(line[1]), layout)
    if row := re.search(r"string starting at row (\d+)", message):
        return f"row {int(row[1]) + layout.skip + 1} opens a quote that is never closed"
    return f"the table cannot be read: {message}"


def _tidy(frame: pd.DataFrame, layout: Layout, decimal: str | None) -> tuple[pd.DataFrame, list]:
    """Name the columns, drop what is no data, and read the cells that the parser could not."""
    frame.columns = _distinct(layout.names)
    nameless = [name for name, given in zip(frame, layout.names, strict=True) if not given]
    if empty := [name for name in nameless if frame[name].isna().all()]:
        frame = frame.drop(columns=empty)
    frame, notes = drop_footer(frame)
    readings = []
    for name, dtype in frame.dtypes.items():
        if dtype.kind != "O":
            continue
        column = frame[name]
        if not holds_numbers(column):
            frame[name] = _labels(column)
        elif not _are_codes(column):
            frame[name], said = read_numbers(
                column, decimal, layout.decimal, layout.separator == ";"
            )
            readings += said
    frame, empty_rows = drop_empty_rows(frame)
    frame, sums = drop_sum_row(frame)
    return frame, notes + empty_rows + sums + readings[:3]


def _are_codes(column: pd.Series) -> bool:
    """Whether these are identifiers such as 00501, which keep their zeros."""
    cells = sample(column)
    return all(map(str.isdecimal, cells)) and any(c[0] == "0" and len(c) > 1 for c in cells)


def _labels(column: pd.Series) -> pd.Series:
    """Text without padding, each accent stored one way, and NaN where missing."""
    codes, distinct = pd.factorize(column)
    labels = [_clean(str(cell)) for cell in distinct]
    missing = MISSING_LABELS
    if all(len(label) <= 4 and label.isupper() for label in labels if label):
        missing -= {"NA"}  # Namibia or North America, among other codes
    cleaned = np.array([*(np.nan if x in missing else x for x in labels), np.nan], object)
    return pd.Series(cleaned[codes], column.index)


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _distinct(names: list[str]) -> list[str]:
    """Usable names: ``column3`` for a blank, and ``x (2)`` for a second ``x``."""
    seen: Counter[str] = Counter()
    distinct = []
    for position, given in enumerate(names, 1):
        name = re.sub(r"\s*[\r\n]+\s*", " ", _clean(given)) or f"column{position}"
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
