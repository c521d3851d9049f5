"""Where the table is in a text: its separator, its header and its first row of values."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise, zip_longest

from lepage.io.numbers import decimal_mark, read_number
from lepage.models.columns import MISSING_MARKS, counted
from lepage.models.date_formats import looks_like_date

HEAD_ROWS = 300  # rows that decide the layout
HEAD_CHARACTERS = 2_000_000
HEAD_COLUMNS = 40
SPACES = " "  # as a separator: any run of spaces and tabs
NO_SEPARATOR = "\x1f"  # for a single column: a character that no table holds
TITLE_WORDS = 4  # a lone cell with so many words is a title rather than a name

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """``skip`` rows, which end at ``offset`` in the text, come before the values."""

    separator: str
    names: list[str]  # empty strings where the file has none
    kinds: list[str]  # "number", "date", "text", or "" for a column with no value yet
    decimal: str | None
    skip: int
    offset: int
    notes: list[str]


def find_layout(text: str, separator: str | None, header: int | None) -> Layout:
    """Find the layout. ``header`` is the header's row number, 0 for none, or None to look."""
    head = text[:HEAD_CHARACTERS]
    if len(text) > len(head):
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1] or text
    if separator is None:
        declared = re.match(r'"?sep=(.)', head)  # Excel's own hint
        separator = declared[1] if declared else _find_separator(head)
    rows, offsets = _split(head, separator)
    width = _usual_width(rows)[0]
    full = [row for row in rows if len(row) >= width and any(row) and not _is_remark(row)] or rows
    kinds = [_column_kind(full, j) for j in range(min(width, HEAD_COLUMNS))]
    if header is None:
        names, top, skip = _find_header(rows, kinds, width)
    elif header > len(rows):
        raise ValueError(f"the header cannot be row {header}: it is past the rows searched")
    elif header:
        names, top, skip = rows[header - 1], header - 1, header
    else:
        names = []
        top = skip = next((i for i, r in enumerate(rows) if any(r) and not _is_remark(r)), 0)
    notes = _skipped(rows[:top], "above the table") + _skipped(
        rows[top + 1 : skip], "below the header"
    )
    body = rows[skip:]
    if separator == SPACES and names[:1] == ["#"]:  # as numpy.savetxt writes it
        names = names[1:]
    if names and len(names) == width - 1 and all(row[-1] for row in body if len(row) == width):
        names = ["", *names]  # R gives its row names no heading
    names = names + [""] * (max(width, len(names)) - len(names))
    if header is None and not any(names) and len(names) > 0:
        notes.append(f"The file has no header: row {skip + 1} is read as values.")
    kinds = [_column_kind(body, j) for j in range(len(names))]
    cells = (read_number(cell) for row in body for cell in row[:HEAD_COLUMNS])
    return Layout(separator, names, kinds, decimal_mark(cells), skip, offsets[skip], notes)


def _split(head: str, separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and where each starts."""
    stream = io.StringIO(head, newline="")
    lines = (
        line.replace("\t", " ").strip() if separator == SPACES else line
        for line in iter(stream.readline, "")
    )
    rows, offsets = [], [0]
    try:
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEAD_ROWS):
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
    lines = [row[0] for row in _split(head, NO_SEPARATOR)[0] if any(row) and row[0][0] != "#"]
    best, best_share = NO_SEPARATOR, 0.0
    for separator in ("\t", ";", "|", ",", SPACES):
        if separator not in head or (separator == SPACES and best != NO_SEPARATOR):
            continue
        rows = _split(head, separator)[0]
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
        if share <= 0.5 or "number" not in (_column_kind(rows, j) for j in range(width)):
            return True
    values = [i for i, line in enumerate(lines) if _kind(line) in ("number", "date")]
    if not values or len(values) < 0.8 * (len(lines) - values[0]):
        return False
    if values[0] > 0:
        return separator not in lines[values[0] - 1] or _kind(lines[-1]) == "date"
    # Without a header 1,5 may be two counts, but -0,5 and 1,05 and 1,234.5 may not.
    return any(re.search(rf"^-0,|{separator}0\d|^\d+$", line) for line in lines)


def _kind(cell: str) -> str:
    if cell in MISSING_MARKS:
        return ""
    if cell.isdecimal() or read_number(cell) or cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "number"
    return "date" if looks_like_date(cell) else "text"


def _column_kind(rows: list[Row], j: int) -> str:
    """What most of a column's cells are, judged by the last rows, away from any title."""
    cells = (row[j] for row in reversed(rows) if j < len(row))
    votes = Counter(islice(filter(None, map(_kind, cells)), 15 if j < HEAD_COLUMNS else 3))
    return max(("number", "date", "text"), key=votes.__getitem__) if votes else ""


def _is_remark(row: Row) -> bool:
    return bool(row) and (row[0].startswith(("# ", "##", "```", "sep=")) or row[0] == "#")


def _tally(row: Row, kinds: list[str]) -> tuple[int, int]:
    """In the columns of numbers and dates: how many cells fit, and how many are text."""
    found = [
        _kind(cell)
        for cell, kind in zip(row, kinds, strict=False)
        if cell and kind in ("number", "date")
    ]
    return len(found) - found.count("text"), found.count("text")


def _find_header(rows: list[Row], kinds: list[str], width: int) -> tuple[Row, int, int]:
    """The names, the position of their row, and that of the first row of values."""
    typed = sum(kind in ("number", "date") for kind in kinds)
    used = max(sum(map(bool, kinds)), 1)

    def is_wide(row: Row) -> bool:
        return len(row) >= width - 1 and 2 * sum(map(bool, row)) >= used + (used > 2)

    def is_values(row: Row) -> bool:
        fits, clashes = _tally(row, kinds)
        labelled = _is_remark(row) or row[0].endswith(":")
        return fits > clashes and 2 * fits >= typed and not labelled

    wide = [i for i, row in enumerate(rows) if is_wide(row)]
    first = next((i for i in wide if is_values(rows[i])), None)
    if first is None:  # nothing but text
        top = next((i for i in wide if not _is_remark(rows[i]) and all(rows[i][1:used])), 0)
        recurs = rows[top] in rows[top + 1 :]
        return ([], top, top) if recurs else (rows[top], top, top + 1)
    above = [i for i in wide if i < first and _could_name(rows[i], kinds, width)]
    if _numbered_header(rows[first], rows[first + 1 :], kinds) and not any(
        sum(map(bool, rows[i])) >= used - 1 > 0 and i == first - 1 for i in above
    ):
        return rows[first], first, first + 1
    if not above:
        top = next(i for i in range(first + 1) if i == first or _starts_values(rows[i], kinds))
        return [], top, top
    # An empty row parts a title from the header.
    gap = max((i for i in range(above[-1]) if not any(rows[i])), default=-1)
    block = [i for i in above if i > gap]
    block = [i for i in block if not _is_title(rows[i])] or block[-1:]
    top = max(block, key=lambda i: len(set(rows[i]) - {""}) + (not rows[i][0]))
    skip = top + 1
    while skip < first and _continues_header(rows[skip], kinds):
        skip += 1
    return _names(rows, [i for i in block if i < skip], top, skip), top, skip


def _could_name(row: Row, kinds: list[str], width: int) -> bool:
    fits, clashes = _tally(row, kinds)
    if _is_remark(row):  # a comment names the columns only if it has a word for each
        return width > 1 and len(row) - (row[0] == "#") == width and all(row)
    return clashes > 0 and clashes >= fits


def _starts_values(row: Row, kinds: list[str]) -> bool:
    fits, clashes = _tally(row, kinds)
    return fits > 0 and not clashes and not _is_remark(row) and not row[0].endswith(":")


def _is_title(row: Row) -> bool:
    lone = sum(map(bool, row)) == 1 and bool(row[0])
    wordy = len(row[0].split()) >= TITLE_WORDS or ":" in row[0] or len(row) > 1
    return _is_remark(row) or row[0].endswith(":") or (lone and wordy)


def _numbered_header(row: Row, below: list[Row], kinds: list[str]) -> bool:
    """Whether a row of numbers names the columns, as in ``site,2019,2020`` or ``,0,1``."""
    if len(row) > 1 and below and _tally(row[:1], kinds)[1] and _tally(below[0][:1], kinds)[0]:
        return True
    if not row[0] and all(row[1:]) and all(other[0] for other in below if any(other)):
        return True
    cells = [cell for cell in row if _kind(cell) == "number"]
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    labels = [int(cell) for cell in cells]
    if all(1800 <= a < b <= 2200 for a, b in pairwise(labels)):
        return not any(set(cells) & set(other) for other in below) and kinds[0] != "number"
    counting = labels[0] <= 1 and all(b == a + 1 for a, b in pairwise(labels))
    fractions = not all(c.isdecimal() for other in below for c in other[-len(cells) :])
    return counting and (len(labels) > 4 or (labels[0] == 0 and fractions))


def _continues_header(row: Row, kinds: list[str]) -> bool:
    """Whether a row under the header holds units or more names, rather than faulty values."""
    fits, clashes = _tally(row, kinds)
    bracketed = any(re.fullmatch(r"[(\[].*[)\]]|-{3,}", cell) for cell in row)
    unlabelled = len(kinds) > 1 and not any(
        cell for cell, kind in zip(row, kinds, strict=False) if kind == "text"
    )
    return not any(row) or (clashes > fits and (clashes > 1 or bracketed or unlabelled))


def _names(rows: list[Row], block: list[int], top: int, skip: int) -> Row:
    """The names in row ``top``, completed from the other rows of the header."""
    names = list(rows[top])
    given = [name for name in names if name]
    if len(set(given)) < len(given) and len(block) > 1:  # Close and AAPL make "Close AAPL"
        levels = [_spread(rows[i]) if i < top else rows[i] for i in block]
        names = [" ".join(filter(None, parts)) for parts in zip_longest(*levels)]
    for row in rows[top + 1 : skip]:
        if row and row[0] and not any(row[1:]):  # pandas puts the index's name in a row of its own
            names[0] = row[0]
    return names


def _spread(row: Row) -> Row:
    """A row of merged cells, with each text repeated over its span."""
    cells = list(row)
    for j in range(1, len(cells)):
        cells[j] = cells[j] or cells[j - 1]
    return cells


def _skipped(rows: list[Row], place: str) -> list[str]:
    texts = [" ".join(filter(None, row)) for row in rows if any(row)]
    if not texts:
        return []
    return [f"Skipped {counted(len(texts), 'row')} {place}, starting {texts[0][:50]!r}."]
