"""The one reader of tables."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from lepage.data.columns import fold, holds_numbers, read_numbers
from lepage.data.labels import CODE, are_codes, clean, read_labels
from lepage.data.oddities import fill_values
from lepage.data.spelling import proved_mark
from lepage.io import margins, sources
from lepage.io.layout import HEAD_ROWS, JUDGED_COLUMNS, Layout, Row, cell_kind, find_layout
from lepage.io.parse import (
    NO_SEPARATOR,
    SPACES,
    Text,
    find_separator,
    parse,
    ragged_rows,
    split_rows,
)
from lepage.io.sources import Source
from lepage.numerics.checks import check_choice, check_count

SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES, "none": NO_SEPARATOR}
NO_MARK = "\x1e"  # as a decimal mark: leaves every cell that has a point or a comma as text
LEVELS = 30  # so few distinct fractions in the first rows may be labels, such as 1.1 and 1.10
SHOWN_READINGS = 3  # columns for which a note says how their numbers were spelt


def read_table(
    source: Source,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    missing: Any = (),
    rows: tuple[int, int | None] | None = None,
    labels: Iterable[str] | Callable[[str], bool] | bool = (),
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
    missing
        More cells that are missing, such as ``["-9999"]``. With ``""`` among them, NA is a label.
    rows
        The first and last row to read, as a spreadsheet numbers them. Totals among them are kept.
    labels
        Columns to keep as text though they look like numbers: their names, or a test of a name.
        True gives every cell as it was written.

    Returns
    -------
    A frame whose index holds the file's row numbers, and whose ``attrs["notes"]`` say what was
    skipped or interpreted. Columns without a name are ``column1``, ``column2``, ... A column of
    numbers with a wrong cell stays text, and a fit that uses it will name the cell.
    """
    separator = SEPARATOR_NAMES.get(separator or "", separator)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise ValueError(f"separator must be one character, tab, space or none, not {separator!r}")
    if rows is not None and np.array(rows, object).shape != (2,):
        raise ValueError(f"rows must be the numbers of a first and a last row, not {rows!r}")
    first = 1 if rows is None else check_count("the first of the rows", rows[0], 1)
    reader = _Reader(
        None if header is None else check_count("header", header),
        decimal and check_choice("decimal", decimal, (".", ",")),
        [str(mark).strip() for mark in np.ravel(np.array(missing, object)) if mark is not None],
        slice(first - 1, rows and rows[1] and check_count("the last of the rows", rows[1], first)),
        labels,
        [],
        keep_totals=rows is not None,
    )
    name, text = sources.source_name(source), None if encoding else Text.on_disk(source)
    data = b"" if text else sources.read_bytes(source)
    if data.startswith(sources.WORKBOOK_SIGNATURES):
        frame = reader.sheet(*sources.read_sheet(data, sheet))
    elif sheet is not None:
        raise ValueError(f"{name} is not a workbook, so it has no sheet {sheet!r}")
    elif data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        frame = sources.read_parquet(data).iloc[reader.rows]
        frame = reader.masked(frame.set_axis(_distinct(frame.columns), axis=1))
    else:
        frame = reader.text(text or Text.of(sources.decode(data, encoding)), separator)
    if frame.empty:
        raise ValueError(f"{name} {'has no rows of values' if frame.columns.size else 'is empty'}")
    frame.attrs["notes"] = (*reader.notes, *fill_values(frame))
    return frame


@dataclass
class _Reader:
    """The options, and what the file has shown so far."""

    header: int | None
    decimal: str | None
    missing: list[str]
    rows: slice
    labels: Any
    notes: list[str]
    keep_totals: bool
    doubt: bool = True  # whether, if no decimal mark is proved, 1.234 may be above a thousand
    quoted: bool = False

    def sheet(self, rows: list[list[Any]], notes: list[str]) -> pd.DataFrame:
        """Numbers and dates keep their types: only the search for the header sees them as text."""
        head = rows[: self.rows.start + HEAD_ROWS] or [[]]
        layout = self._layout([["" if c != c else str(c).strip() for c in row] for row in head])
        frame = pd.DataFrame(
            rows[layout.skip : self.rows.stop], columns=range(len(head[0])), dtype=object
        )
        self.notes += notes
        return self._tidy(
            frame if self.labels is True else frame.infer_objects(),
            layout,
            proved_mark(c for row in head[layout.skip :] for c in row if isinstance(c, str)),
        )

    def text(self, text: Text, separator: str | None) -> pd.DataFrame:
        """pandas reads the columns of plain numbers, and leaves the others as they were written."""
        if text.head.count("\0") > len(text.head) / 100 + 20:
            raise ValueError("the file is not text, a workbook or Parquet; or name its `encoding=`")
        if not re.search(r"[^\s,;]", text.head):
            return pd.DataFrame()
        separator = separator or find_separator(text.head.split("\n", self.rows.start)[-1])
        if not (rows := split_rows(text.head, separator, self.rows.start + HEAD_ROWS)):
            raise ValueError("row 1 is too long for a table, or opens a quote that is never closed")
        layout = self._layout(rows)
        self.quoted = _quotes_labels(text.head, layout)
        self.doubt = separator == ";"
        names = (name or f"column{j}" for j, name in enumerate(layout.names, 1))
        labels = {j for j, name in enumerate(names) if self._is_label(name)}
        for j in range(min(len(layout.kinds), JUDGED_COLUMNS)):
            cells = {row[j] for row in layout.body if j < len(row)}
            labels |= {j} if _may_be_labels(cells, isinstance(text.content, bytes)) else set()
            mixed = any("." in cell for cell in cells) and any(map(str.isdecimal, cells))
            self.doubt |= separator != "," and mixed  # as in 567, 1.234, 89
        mark = proved_mark(cell for row in layout.body for cell in row[:JUDGED_COLUMNS])
        frame = parse(
            text.padded() if self.quoted and self.labels is not True else text,
            *(separator, layout, labels, self.missing),
            decimal=self.decimal or mark or (NO_MARK if self.doubt else "."),
            nrows=self.rows.stop and max(self.rows.stop - layout.skip, 0),
        )
        # Only a row that lacks its last cell can be short, so most files need no second reading.
        gaps = frame.iloc[:, : len(layout.names)].iloc[:, -1].hasnans
        self.notes += ragged_rows(text.head if gaps else "", separator, layout)
        return self._tidy(frame, layout, mark)

    def masked(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with NaN for the cells that are ``missing``, as text or as numbers."""
        values = pd.to_numeric([mark.replace(",", ".") for mark in self.missing], "coerce")
        return frame.mask(frame.isin([*self.missing, *values])) if self.missing else frame

    def _layout(self, rows: list[Row]) -> Layout:
        if self.missing:
            rows = [["NA" if cell and cell in self.missing else cell for cell in r] for r in rows]
        return find_layout(rows[: self.rows.stop], self.header, self.rows.start)

    def _is_label(self, name: str) -> bool:
        if callable(self.labels) or not self.labels:
            return bool(self.labels and self.labels(name))
        return self.labels is True or fold(name) in map(fold, np.ravel(self.labels))

    def _tidy(self, frame: pd.DataFrame, layout: Layout, mark: str | None) -> pd.DataFrame:
        """Drop the rows that are no data, and read each column of text as numbers or labels."""
        frame.index = pd.RangeIndex(layout.skip + 1, layout.skip + 1 + len(frame), name="row")
        frame, wording = margins.drop_wording(frame, layout)
        names = _distinct(layout.names)
        for j in frame.columns[len(names) :]:
            if (filled := frame.pop(j).dropna().astype(str).str.strip() != "").any():
                raise layout.too_long(filled.idxmax())
        frame.columns = names[: frame.shape[1]]
        if self.labels is True or frame.empty:
            return frame
        frame = self.masked(frame)
        self.notes += layout.notes + wording
        texts = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
        parsed = {
            name: read_numbers(frame[name], self.decimal, mark, self.doubt)
            for name in texts
            if not self._is_label(name) and holds_numbers(frame[name])
        }
        if not self.keep_totals:
            values = frame.iloc[:, :JUDGED_COLUMNS].copy(deep=False)
            for name, (number, _) in parsed.items():
                values[name] = number
            frame, said = margins.drop_summaries(frame, texts[:2], values.select_dtypes("number"))
            self.notes += said
        readings: list[str] = []
        for name in texts:
            frame[name] = self._column(frame[name].infer_objects(), parsed.get(name), readings)
        frame, blanks = margins.drop_empty_rows(self.masked(frame))
        self.notes += blanks + readings[:SHOWN_READINGS]
        nameless = [name for name, given in zip(names, layout.names, strict=True) if not given]
        empty = [name for name in nameless if not frame[name].count()]
        return frame.drop(columns=empty) if empty else frame

    def _column(self, column: pd.Series, parsed: Any, readings: list[str]) -> pd.Series:
        """Numbers if every cell is one and no label is lost, and otherwise labels."""
        if column.dtype.kind != "O" or infer_dtype(column) == "boolean":
            return column
        if (
            self._is_label(str(column.name))
            and column.astype(str).str.fullmatch(r"0|-?[1-9]\d{0,14}").all()
        ):
            return column.astype(np.int64)  # labels that numbers spell alike
        if parsed is not None:
            number, wrong = (part.reindex(column.index) for part in parsed)
            codes, cells = pd.factorize(column, use_na_sentinel=False)
            plain = pd.Series(pd.to_numeric(cells, errors="coerce")[codes], column.index)
            if (spelt := number.notna() & (plain != number)).any():
                cell, value = column[spelt].iloc[0], number[spelt].iloc[0]
                if not wrong.any():
                    readings.append(f"In column {column.name!r}, {cell!r} is read as {value:.15g}.")
                    return number
                # 1.234 for a thousand must not pass for a fraction in the rows without a fault.
                column = column.mask(spelt & plain.notna(), number.map("{:.15g}".format))
            elif not (wrong.any() or are_codes(column, plain)):
                return plain
        column, said = read_labels(column, self.quoted, "" in self.missing)
        self.notes += said
        return column


def _may_be_labels(cells: set[str], short: bool) -> bool:
    """Whether a column's first cells are codes, or so few fractions that 1.1 may not be 1.10."""
    # Reading text is slower, so in a long file it takes a needless last 0.
    fraction = re.compile(r"\." if short else r"\.\d+0$").search
    return any(map(CODE.fullmatch, cells)) or (len(cells) <= LEVELS and any(map(fraction, cells)))


def _quotes_labels(head: str, layout: Layout) -> bool:
    """Whether the labels have quotes and the numbers none, as R writes them."""
    cells = {cell for row in layout.body[:10] for cell in row[:JUDGED_COLUMNS]}
    start = head[: 2**16]
    bare = {cell_kind(cell) for cell in cells if f'"{cell}"' not in start} - {""}
    quoted = any(f'"{cell}"' in start and cell_kind(cell) == "text" for cell in cells)
    return quoted and "text" not in bare and bool(bare or "number" not in layout.kinds[1:])


def _distinct(names: Iterable[str]) -> list[str]:
    """Usable names: ``column3`` for a blank, and ``x (2)`` for a second ``x``."""
    seen: Counter[str] = Counter()
    distinct = []
    for position, given in enumerate(names, 1):
        name = re.sub(r"\s*[\r\n]+\s*", " ", clean(given)) or f"column{position}"
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
