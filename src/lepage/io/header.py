"""Which of a file's first rows are titles, which name the columns, and which hold values.

The columns of numbers and dates decide: a row of values fits them, and a row of names does not.
"""

import re
from dataclasses import dataclass
from itertools import accumulate, compress, islice, pairwise, zip_longest
from typing import NamedTuple

from lepage.data.columns import MISSING_MARKS
from lepage.data.date_formats import looks_like_date
from lepage.io.numbers import read_number

JUDGED_COLUMNS = 40  # of a wide table; the rest add time and no evidence
TITLE_ROWS = 12  # rows that pass for values, such as "Sales, 2024", and may still be a title
BARE_TITLE_ROWS = 2  # such rows, if no empty row parts them from the header
TITLE_WORDS = 4  # a lone cell with so many words is a title rather than a name

# Text that stands where a measurement failed: #DIV/0!, <0.1, n.d.
_FAILED_VALUE = re.compile(r"#.*[!?]|[<>] ?[\d.,]+|n\.?d\.?", re.IGNORECASE)

Row = list[str]


class Header(NamedTuple):
    """The names (none without a header), the position of their row, and that of the values."""

    names: Row
    top: int
    skip: int


def cell_kind(cell: str) -> str:
    """``"number"``, ``"date"``, ``"text"``, or empty for a missing value."""
    if cell in MISSING_MARKS:
        return ""
    if cell.isdecimal() or read_number(cell) or cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "number"
    return "date" if looks_like_date(cell) else "text"


def column_kind(rows: list[Row], j: int) -> str:
    """The commonest kind among the last cells of a column."""
    cells = (row[j] for row in reversed(rows) if j < len(row))
    kinds = list(islice(filter(None, map(cell_kind, cells)), 15 if j < JUDGED_COLUMNS else 2))
    return max(("number", "date", "text"), key=kinds.count) if kinds else ""


def is_remark(row: Row) -> bool:
    """Whether a row is a comment, a code fence or Excel's hint of the separator."""
    return bool(row) and (row[0].startswith(("# ", "##", "```", "sep=")) or "".join(row) == "#")


@dataclass(frozen=True)
class _Columns:
    """The width of a table and the kinds of its columns, by which a row is judged."""

    width: int
    kinds: list[str]

    def tally(self, row: Row) -> tuple[int, int]:
        """In the columns of numbers and dates: how many cells fit, and how many clash."""
        fits = clashes = 0
        for cell, kind in zip(row, self.kinds, strict=False):
            if cell and kind in ("number", "date"):
                clash = cell_kind(cell) not in ("", "number", kind)
                fits, clashes = fits + (not clash), clashes + clash
        return fits, clashes

    def spans(self, row: Row) -> bool:
        used = max(sum(map(bool, self.kinds)), 1)
        return len(row) >= self.width - 1 and 2 * sum(map(bool, row)) >= used + (used > 2)

    def has_values(self, row: Row) -> bool:
        fits, clashes = self.tally(row)
        return fits > clashes and not is_remark(row) and not row[0].endswith(":")

    def could_name(self, row: Row) -> bool:
        if is_remark(row):  # a comment names the columns only if it has a word for each
            return 1 < self.width == len(row) and all(compress(row, self.kinds))
        fits, clashes = self.tally(row)
        fractions = any(
            cell_kind(c) == "number" and not c.isdecimal() for c in row[:JUDGED_COLUMNS]
        )
        return self.spans(row) and clashes >= max(fits + fractions, 1)

    def continues_header(self, row: Row) -> bool:
        """Whether a row under the header holds units or more names, rather than faulty values."""
        if any(map(_FAILED_VALUE.fullmatch, row)):
            return False
        fits, clashes = self.tally(row)
        bracketed = any(re.fullmatch(r"[(\[].*[)\]]|-{3,}", cell) for cell in row)
        labels = [cell for cell, kind in zip(row, self.kinds, strict=False) if kind == "text"]
        if self.width == 1:
            return bracketed and clashes > 0
        return not any(row) or (clashes > fits and (clashes > 1 or bracketed or not any(labels)))


def find_header(rows: list[Row], width: int) -> Header:
    """The header among the first rows of a table of ``width`` columns."""
    full = [row for row in rows if len(row) >= width and any(row) and not is_remark(row)]
    lower = full[len(full) // 2 :]  # away from any title
    columns = _Columns(width, [column_kind(lower, j) for j in range(min(width, JUDGED_COLUMNS))])
    wide = [i for i, row in enumerate(rows) if columns.spans(row)]
    values = [i for i in wide[: 5 * TITLE_ROWS] if columns.has_values(rows[i])]
    if not values:  # nothing but text
        top = next((i for i in wide if not _is_title(rows[i])), wide[0] if wide else 0)
        return (
            Header([], top, top)
            if rows[top] in rows[top + 1 :]
            else Header(rows[top], top, top + 1)
        )
    first = values[0]
    above = [i for i in range(first) if columns.could_name(rows[i])]
    if sum(map(bool, columns.kinds)) > 1:  # a lone cell is a title, except as R writes a vector
        above = [i for i in above if any(rows[i][1:]) or (len(rows[i]) == 1 and i == first - 1)]
    for i in values[1:TITLE_ROWS] if width > 1 and not above else ():
        parted = i > first + 2 and not any(rows[i - 2])
        near = i - 1 <= first + BARE_TITLE_ROWS and _is_words(rows[i - 1])
        if (parted or near) and columns.could_name(rows[i - 1]):
            return Header(rows[i - 1], i - 1, i)
    if first - 1 not in above and _is_numbered(rows[first], rows[first + 1 :], columns):
        return Header(rows[first], first, first + 1)
    if not above:
        top = next(i for i, row in enumerate(rows) if columns.has_values(row))
        return Header([], top, top)
    gap = max((i for i in range(above[-1]) if _ends_title(rows[i], rows[above[-1]])), default=-1)
    block = [i for i in above if i > gap and not _is_title(rows[i])] or above[-1:]
    top = max(block, key=lambda i: len(set(rows[i]) - {""}) + (not rows[i][0]))  # most names
    skip = top + 1
    while skip < first and columns.continues_header(rows[skip]):
        skip += 1
    return Header(_names(rows, [i for i in block if i < skip], top, skip), top, skip)


def _is_words(row: Row) -> bool:
    return all(cell_kind(cell) == "text" and not _FAILED_VALUE.fullmatch(cell) for cell in row)


def _ends_title(row: Row, header: Row) -> bool:
    """Whether a row above the header is empty, or like ``Unit:,kg`` or ``Sales, 2024``."""
    if not any(row) or row[0].endswith(":"):
        return True
    return _is_words(header) and any(cell_kind(cell) in ("number", "date") for cell in row)


def _is_title(row: Row) -> bool:
    lone = bool(row[0]) and not any(row[1:])
    wordy = len(row[0].split()) >= TITLE_WORDS or ":" in row[0] or len(row) > 1
    return is_remark(row) or row[0].endswith(":") or (lone and wordy)


def _is_numbered(row: Row, below: list[Row], columns: _Columns) -> bool:
    """Whether a row of numbers names the columns, as in ``site,2019,2020`` or ``,0,1``."""
    below = [other for other in below if any(other)]
    if len(row) < 2 or not below:
        return False
    if columns.tally(row[:1])[1] and (columns.kinds[0] == "date" or row[-1].isdecimal()):
        return True  # a name over numbers or dates
    if not row[0] and all(row[1:]) and all(_is_row_label(other[0]) for other in below):
        return True
    cells = [cell for cell in row if cell_kind(cell) != "text"]
    if len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return False
    labels = [int(cell) for cell in cells]
    if all(1800 <= a < b <= 2200 for a, b in pairwise(labels)):
        return cells != row and not any(set(cells) & set(other) for other in below)
    counting = labels[0] <= 1 and all(b == a + 1 for a, b in pairwise(labels))
    fractions = below[0][0] != "1" and not all(map(str.isdecimal, below[0][-len(cells) :]))
    return counting and (len(labels) > 4 or (labels[0] == 0 and fractions))


def _is_row_label(cell: str) -> bool:
    return cell.isdecimal() or cell_kind(cell) in ("text", "date")


def _names(rows: list[Row], block: list[int], top: int, skip: int) -> Row:
    """The names in row ``top``, completed from the other rows of the header."""
    names = list(rows[top])
    given = [name for name in names if name]
    if len(set(given)) < len(given) and len(block) > 1:  # Close over AAPL makes "Close AAPL"
        levels = [  # a merged cell above the names holds for all that it spans
            accumulate(rows[i], lambda left, cell: cell or left) if i < top else rows[i]
            for i in block
        ]
        names = [" ".join(filter(None, parts)) for parts in zip_longest(*levels)]
    for row in rows[top + 1 : skip] if len(block) > 1 or not names[0] else ():
        if row[1:] and row[0] and not any(row[1:]):  # pandas gives the index's name its own row
            names[0] = row[0]
    return names
