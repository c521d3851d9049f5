"""Where the table is in a text: its separator, its header and its first row of values."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from lepage.io.header import JUDGED_COLUMNS, Row, cell_kind, column_kind, find_header, is_remark
from lepage.io.numbers import decimal_mark, read_number
from lepage.models.columns import counted

HEAD_ROWS = 300  # rows that decide the layout
SPACES = " "  # as a separator: any run of spaces and tabs
NO_SEPARATOR = "\x1f"  # for a single column: a character that no table holds


@dataclass(frozen=True)
class Layout:
    """How to parse the values, which follow the ``skip`` rows that make up ``preamble``."""

    separator: str
    names: list[str]  # empty strings where the file has none
    cells: int  # in the longest row
    labels: list[int]  # the columns of text
    codes: list[int]  # those of digits with leading zeros, such as 00501
    decimal: str | None
    skip: int
    preamble: str
    notes: list[str]


def find_layout(head: str, separator: str | None, header: int | None) -> Layout:
    """Find the layout. ``header`` is the header's row number, 0 for none, or None to look."""
    if separator is None:
        declared = re.match(r'"?sep=(.)', head)  # Excel's own hint
        separator = declared[1] if declared else _find_separator(head)
    rows, offsets = split_rows(head, separator)
    width = _usual_width(rows)[0]
    if not rows:
        raise ValueError("row 1 is too long for a table, or opens a quote that is never closed")
    if header is None:
        names, top, skip = find_header(rows, width)
    elif header > len(rows):
        raise ValueError(f"the header cannot be row {header}: it is past the rows searched")
    elif header:
        names, top, skip = rows[header - 1], header - 1, header
    else:
        names = []
        top = skip = next((i for i, r in enumerate(rows) if any(r) and not is_remark(r)), 0)
    notes = _skipped(rows[:top], "above the table") + _skipped(
        rows[top + 1 : skip], "below the header"
    )
    body = rows[skip:]
    if separator == SPACES and names[:1] == ["#"]:  # as numpy.savetxt writes it
        names = names[1:]
    if names and len(names) == width - 1 and all(row[-1] for row in body if len(row) == width):
        names = ["", *names]  # R gives its row names no heading
    if separator == SPACES and names and len(names) != width:
        raise ValueError(
            f"row {top + 1} has {counted(len(names), 'name')} for {counted(width, 'column')}; "
            "where spaces part the columns, a name with a space needs quotes"
        )
    names = names + [""] * (max(width, len(names)) - len(names))
    if header is None and not any(names):
        notes.append(f"The file has no header: row {skip + 1} is read as values.")
    values = (read_number(cell) for row in body for cell in row[:JUDGED_COLUMNS])
    return Layout(
        separator,
        names,
        max(len(names), *map(len, body), 1),
        [j for j in range(len(names)) if column_kind(body, j) == "text"],
        [j for j in range(min(len(names), JUDGED_COLUMNS)) if _holds_codes(body, j)],
        decimal_mark(values),
        skip,
        head[: offsets[skip]],
        notes,
    )


def _holds_codes(rows: list[Row], j: int) -> bool:
    cells = [row[j] for row in rows if j < len(row) and row[j]]
    return any(c[0] == "0" and len(c) > 1 for c in cells) and all(map(str.isdecimal, cells))


def split_rows(
    head: str, separator: str, limit: int | None = HEAD_ROWS
) -> tuple[list[Row], list[int]]:
    """The first rows, and where each starts."""
    stream = io.StringIO(head, newline="")
    lines = (
        line.replace("\t", " ").strip() if separator == SPACES else line
        for line in iter(stream.readline, "")
    )
    rows, offsets = [], [0]
    try:
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), limit):
            rows.append([cell.strip() for cell in row])
            offsets.append(stream.tell())
    except csv.Error:  # a cell of over 128 kB: the wrong separator, or a quote left open
        pass
    return rows, offsets


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if any(row) and not row[0].startswith("#"))
    width = max(widths, key=lambda w: (widths[w], w), default=1)
    return width, widths[width] / max(widths.total(), 1)


def _find_separator(head: str) -> str:
    lines = [row[0] for row in split_rows(head, NO_SEPARATOR)[0] if any(row) and row[0][0] != "#"]
    best, best_share = NO_SEPARATOR, 0.0
    for separator in ("\t", ";", "|", ",", SPACES):
        if separator not in head or (separator == SPACES and best_share > 0.5):
            continue
        rows = split_rows(head, separator)[0]
        width, share = _usual_width(rows)
        if width == 1 or (separator in (",", SPACES) and _is_one_column(lines, rows, separator)):
            continue
        if share > best_share + 0.1:  # a near tie goes to the separator less common inside cells
            best, best_share = separator, share
    return best


def _is_one_column(lines: list[str], rows: list[Row], separator: str) -> bool:
    """Whether the commas or spaces belong to the cells, as in 1,5 or Homo sapiens."""
    if separator == SPACES:
        width, share = _usual_width(rows)
        if share <= 0.5 or "number" not in (column_kind(rows, j) for j in range(width)):
            return True
    values = [i for i, line in enumerate(lines) if cell_kind(line) == "number"]
    if not values or len(values) < 0.8 * (len(lines) - values[0]):
        return False
    if values[0] > 0:
        return separator not in lines[values[0] - 1]
    # Without a header 1,5 may be two counts, but -0,5 and 1,05 and 1,234.5 may not.
    return any(re.search(rf"^-0,|{separator}0\d|^\d+$", line) for line in lines)


def _skipped(rows: list[Row], place: str) -> list[str]:
    texts = [" ".join(filter(None, row)) for row in rows if any(row)]
    if not texts:
        return []
    return [f"Skipped {counted(len(texts), 'row')} {place}, starting {texts[0][:50]!r}."]
