"""The one reader of tables."""

import io
import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from lepage.data.columns import holds_numbers, sample
from lepage.data.date_formats import holds_dates
from lepage.io.layout import NO_SEPARATOR, SPACES, find_layout
from lepage.io.margins import (
    drop_empty_rows,
    drop_footer,
    drop_group_totals,
    drop_interludes,
    drop_sum_row,
)
from lepage.io.numbers import read_numbers
from lepage.io.parse import joined_rows, parse, short_rows, within_width
from lepage.io.sources import (
    WORKBOOK_SIGNATURES,
    Source,
    Text,
    decode,
    long_text,
    read_bytes,
    sheet_as_csv,
    source_name,
)
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.extras import require

# Among labels, "None" and "-" are labels too.
MISSING_LABELS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL"})
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES, "none": NO_SEPARATOR}
LONG = 100_000  # rows
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\ufeff]")
SHOWN_READINGS = 3  # columns for which a note says how their numbers were spelt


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
        A workbook's sheet, by name or by number from 1. By default the first with numbers.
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
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if header is not None:
        header = check_count("header", header)
    separator = SEPARATOR_NAMES.get(separator or "", separator)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise ValueError(f"separator must be one character, tab, space or none, not {separator!r}")
    text = None if encoding else long_text(source)
    data = b"" if text else read_bytes(source)
    if data.startswith(WORKBOOK_SIGNATURES):
        content, notes = sheet_as_csv(data, sheet)
        frame, remarks = _read_text(Text.of(content), ",", header, decimal, workbook=True)
        notes += remarks
    elif sheet is not None:
        raise ValueError(f"{source_name(source)} is not a workbook, so it has no sheet {sheet!r}")
    elif data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        frame, notes = _read_parquet(data), []
    else:
        text = text or Text.of(decode(data, encoding))
        frame, notes = _read_text(text, separator, header, decimal)
    if frame.empty:
        fault = "has no rows of values" if frame.columns.size else "is empty"
        raise ValueError(f"{source_name(source)} {fault}")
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


def _read_text(
    text: Text,
    separator: str | None,
    header: int | None,
    decimal: str | None,
    workbook: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """Parse the cells, drop the rows that are no data, and read what the parser could not."""
    if not re.search(r"[^\s,;]", text.head):
        return pd.DataFrame(), []
    if text.head.count("\0") > len(text.head) / 100 + 20:
        raise ValueError(
            "the file is not text, a workbook or Parquet; for text, name its `encoding=`"
        )
    layout = find_layout(text.head, separator, header)
    # A workbook's own numbers have points, whatever its text cells have.
    frame = parse(text, layout, "." if workbook else decimal or layout.decimal)
    frame, footer = drop_footer(frame)
    frame = within_width(frame, layout)
    names = _distinct(layout.names)
    codes = [names[j] for j in layout.codes]
    nameless = [name for name, given in zip(names, layout.names, strict=True) if not given]
    frame.columns = names
    if empty := [name for name in nameless if not frame[name].count()]:
        frame = frame.drop(columns=empty)
    if frame.empty:
        return frame, []
    frame, interludes = drop_interludes(frame)
    readings = []
    for name, dtype in frame.dtypes.items():
        if dtype.kind != "O" or name in codes:
            continue
        if holds_numbers(column := frame[name]) and not holds_dates(column):
            doubt_points = layout.doubt_points or workbook
            frame[name], said = read_numbers(column, decimal, layout.decimal, doubt_points)
            readings += said
        else:
            frame[name] = _labels(column)
    frame, blanks = drop_empty_rows(frame)
    ragged = short_rows(text.head, layout, frame) + joined_rows(text.head, layout)
    frame, totals = drop_group_totals(frame)
    frame, sums = drop_sum_row(frame)
    notes = layout.notes + interludes + blanks + ragged + totals + sums + footer
    return frame, notes + readings[:SHOWN_READINGS]


def _labels(column: pd.Series) -> pd.Series:
    """Text without padding, each accent stored one way, and NaN where missing."""
    cells = sample(column)
    if len(column) > LONG and 2 * len(set(cells)) > len(cells):
        return column  # identifiers or dates, which form no groups for padding to split
    labels = {cell: _clean(str(cell)) for cell in column.unique() if not pd.isna(cell)}
    missing = MISSING_LABELS
    if all(len(label) <= 4 and label.isupper() for label in labels.values() if label):
        missing -= {"NA"}  # Namibia or North America, among other codes
    cleaned = {cell: np.nan if label in missing else label for cell, label in labels.items()}
    return column if all(old == new for old, new in cleaned.items()) else column.map(cleaned)


def _clean(text: str) -> str:
    """Text without padding, NULs or colour codes, with plain spaces and accents composed."""
    return unicodedata.normalize("NFC", _UNSEEN.sub("", text)).replace("\xa0", " ").strip()


def _distinct(names: list[str]) -> list[str]:
    """Usable names: ``column3`` for a blank, and ``x (2)`` for a second ``x``."""
    seen: Counter[str] = Counter()
    distinct = []
    for position, given in enumerate(names, 1):
        name = re.sub(r"\s*[\r\n]+\s*", " ", _clean(given)) or f"column{position}"
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
