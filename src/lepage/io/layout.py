"""Where the table is in a text: its separator, its header and its first row of values."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from lepage.data.columns import counted
from lepage.io.header import JUDGED_COLUMNS, Row, cell_kind, column_kind, find_header, is_remark
from lepage.io.numbers import DOUBTFUL_POINT, decimal_mark, read_number

HEAD_ROWS = 300  # rows that decide the layout
SPACES = " "  # as a separator: any run of spaces and tabs
NO_SEPARATOR = "\x1f"  # for a single column: a character that no table holds


@dataclass(frozen=True)
class Layout:
    """How to parse the values, which follow the ``skip`` rows that make up ``preamble``."""

    separator: str
    names: list[str]  # empty strings where the file has none
    cells: int  # in the longest of the first rows
    labels: list[int]  # the columns of text
    codes: list[int]  # those of digits with leading zeros, such as 00501
    decimal: str | None
    doubt_points: bool  # whether, if no decimal mark is proved, 1.234 may be above a thousand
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
    if separator == SPACES and names:  # numpy.savetxt writes the names as a comment
        names = [names[0].removeprefix("# "), *names[1:]]
    if names and len(names) == width - 1 and _has_row_names(body, width):
        names = ["", *names]
    if separator == SPACES and names and len(names) != width:
        raise ValueError(
            f"row {top + 1} has {counted(len(names), 'name')} for {counted(width, 'column')}; "
            "where spaces part the columns, a name with a space needs quotes"
        )
    names = names + [""] * (max(width, len(names)) - len(names))
    if header is None and not any(names):
        notes.append(f"The file has no header: row {skip + 1} is read as values.")
    judged = [
        [row[j] for row in body if j < len(row) and row[j]]
        for j in range(min(len(names), JUDGED_COLUMNS))
    ]
    values = (read_number(cell) for cells in judged for cell in cells)
    return Layout(
        separator,
        names,
        max(len(names), *map(len, body), 1),
        [j for j in range(len(names)) if column_kind(body, j) == "text"],
        [j for j, cells in enumerate(judged) if _are_codes(cells)],
        decimal_mark(values),
        separator == ";" or (separator != "," and any(map(_may_be_whole, judged))),
        skip,
        head[: offsets[skip]],
        notes,
    )


def _has_row_names(body: list[Row], width: int) -> bool:
    """Whether the cell that has no heading is the first, as R writes it, rather than the last."""
    rows = [row for row in body if len(row) == width]
    filled = sum(bool(row[-1]) for row in rows)
    distinct = len({row[0] for row in rows}) == len(rows)
    return filled == len(rows) or (distinct and 2 * filled > len(rows))


def _may_be_whole(cells: list[str]) -> bool:
    """Whether a column is like 567, 1.234, 89."""
    return any(map(DOUBTFUL_POINT.fullmatch, cells)) and any(map(str.isdecimal, cells))


def _are_codes(cells: list[str]) -> bool:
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
            if separator == SPACES and row[:1] == ["#"]:  # a comment's sign is no cell
                row[:2] = [" ".join(row[:2])]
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
    best, best_score = NO_SEPARATOR, 0.0
    for separator in ("\t", ";", "|", ",", SPACES):
        if separator not in head or (separator == SPACES and best_score > 0.7):
            continue
        rows = split_rows(head, separator)[0]
        width, share = _usual_width(rows)
        if width == 1:
            continue
        numeric = any(column_kind(rows, j) == "number" for j in range(width))
        if separator == SPACES and (share <= 0.5 or not numeric):  # labels, as in Homo sapiens
            continue
        if separator in (",", SPACES) and _is_one_column(lines, separator):
            continue
        # A near tie goes to the separator that is less common inside cells.
        if (score := share + 0.2 * numeric) > best_score + 0.1:
            best, best_score = separator, score
    return best


def _is_one_column(lines: list[str], separator: str) -> bool:
    """Whether the commas or spaces belong to numbers, as in 1,5 or 1 234."""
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
