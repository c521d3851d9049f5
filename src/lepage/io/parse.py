"""The call to pandas' parser, and its complaints in terms of the user's file."""

import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from lepage.data.columns import MISSING_MARKS, counted
from lepage.io.layout import SPACES, Layout, split_rows
from lepage.io.margins import FOOTER_ROWS
from lepage.io.sources import Text

WIDE = 2000  # columns, beyond which anything done column by column dominates the time
NO_MARK = "\x1e"  # as a decimal mark: leaves every cell that has a point or a comma as text


def parse(text: Text, layout: Layout, decimal: str | None) -> pd.DataFrame:
    """The cells under the header, indexed by the file's row numbers, with any beyond its width."""
    footer = "\n".join(text.tail.rsplit("\n", FOOTER_ROWS)[1:])
    columns = range(max([layout.cells, *map(len, split_rows(footer, layout.separator)[0])]))
    options: dict[str, Any] = {
        "sep": r"\s+" if layout.separator == SPACES else layout.separator,
        "names": columns,
        "decimal": decimal or (NO_MARK if layout.doubt_points else "."),
        "dtype": dict.fromkeys(layout.codes, str) or None,
        "keep_default_na": False,
        "skipinitialspace": f"{layout.separator} " in text.head,
        "skip_blank_lines": False,
        "compression": None,
    }
    # In a column of labels only an empty cell is missing for now.
    if layout.cells < WIDE:
        marks = dict.fromkeys(columns, MISSING_MARKS)
        options["na_values"] = marks | dict.fromkeys(layout.labels, ("",))
    else:
        converters = dict.fromkeys(layout.labels, lambda cell: cell or None)
        options |= {"na_values": MISSING_MARKS, "converters": converters, "low_memory": False}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = _read_csv(text, layout, options)
    except pd.errors.ParserError as error:
        raise ValueError(_complaint(str(error), text, layout)) from None
    except UnicodeError:
        raise ValueError(
            "the file starts as UTF-8 but does not go on so; name its `encoding=`"
        ) from None
    frame.index = pd.RangeIndex(layout.skip + 1, layout.skip + 1 + len(frame), name="row")
    ending = text.tail[len(text.tail.rstrip(" \t\r\n" + layout.separator)) :]
    blank_rows = len(ending.splitlines()[1:])
    return frame.iloc[:-blank_rows].copy(deep=False) if blank_rows else frame


def within_width(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The table's own columns. A value beyond them is an error."""
    width = len(layout.names)
    if frame.shape[1] == width:
        return frame
    beyond = frame.iloc[:, width:].replace(r"^\s*$", None, regex=True).notna().any(axis=1)
    if beyond.any():
        raise ValueError(_too_long(beyond.idxmax(), layout))
    return frame.iloc[:, :width]


def joined_rows(head: str, layout: Layout) -> list[str]:
    """A note on a cell of ``head`` that starts with the rest of a row, as after a ditto mark."""
    separator = re.escape(layout.separator)
    ditto = re.search(rf'"(?<=[\n{separator}]"){separator}[^"\n]*\n', head)
    # An odd number of quotes before it makes it the end of a cell.
    if ditto is None or head.count('"', 0, ditto.start()) % 2:
        return []
    row = head.count("\n", 0, ditto.start()) + 1
    return [
        f"Row {row} has a lone quote, which joins the lines up to the next quote into one cell."
    ]


def short_rows(head: str, layout: Layout, frame: pd.DataFrame) -> list[str]:
    """A note on the rows of ``head`` that lack cells, which the parser takes as missing."""
    if frame.shape[1] < 2 or not frame.iloc[:, -1].hasnans:
        return []
    rows = split_rows(head, layout.separator, limit=None)[0]
    suspects = frame.index[frame.iloc[:, -1].isna() & (frame.index <= len(rows))]
    short = [row for row in suspects if len(rows[row - 1]) < frame.shape[1]]
    if not short:
        return []
    fault = f"has {counted(len(rows[short[0] - 1]), 'cell')} for {frame.shape[1]} columns"
    if layout.separator == SPACES:
        raise ValueError(f"row {short[0]} {fault}; between spaces, a missing value needs NA")
    more = f", and {counted(len(short) - 1, 'more row')} too few" if short[1:] else ""
    return [f"Row {short[0]} {fault}{more}; the last cells count as missing."]


def _by_path(text: Text, layout: Layout) -> bool:
    """Whether pandas can be left to skip the preamble, which it does line by line.

    It would lose a row of values after lines that end in a bare carriage return.
    """
    plain = layout.preamble.count("\n") == layout.skip and layout.preamble.count('"') % 2 == 0
    return isinstance(text.content, Path) and plain


def _read_csv(text: Text, layout: Layout, options: dict[str, Any]) -> pd.DataFrame:
    if _by_path(text, layout):
        return pd.read_csv(text.content, skiprows=layout.skip, **options)
    with text.open() as file:
        mark = 3 if file.read(3) == "\ufeff".encode() else 0
        file.seek(mark + len(layout.preamble.encode()))
        return pd.read_csv(file, **options)


def _too_long(row: int, layout: Layout) -> str:
    return (
        f"row {row} has more cells than the table's {len(layout.names)} columns; a cell that "
        "holds the separator needs quotes (or give `separator=` or `header=`)"
    )


def _complaint(message: str, text: Text, layout: Layout) -> str:
    unseen = 0 if _by_path(text, layout) else layout.skip
    if line := re.search(r"fields in line (\d+)", message):
        return _too_long(int(line[1]) + unseen, layout)
    if row := re.search(r"string starting at row (\d+)", message):
        return f"row {int(row[1]) + unseen + 1} opens a quote that is never closed"
    return f"the table cannot be read: {message}"
