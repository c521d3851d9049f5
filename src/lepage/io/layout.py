"""Which of a file's first rows are titles, which name the columns, and which hold values.

The columns of numbers and dates decide: a row of values fits them, and a row of names does not.
"""

import re
from dataclasses import dataclass
from itertools import accumulate, islice, zip_longest
from statistics import multimode

from lepage.data.columns import FLAGGED, MISSING_MARKS, counted
from lepage.data.date_formats import looks_like_date
from lepage.data.spelling import LOOKS_NUMERIC

HEAD_ROWS = 300  # rows that decide the layout
JUDGED_COLUMNS = 40  # of a wide table; the rest add time and no evidence
TITLE_ROWS = 2  # rows that pass for values, as "Sales, 2024" does, and may still be a title
# Text that stands where a measurement failed: #DIV/0!, <0.1, n.d., ***
_FAILED_VALUE = re.compile(r"#.*[!?]|[<>] ?[\d.,]+|n\.?d\.?|\*+", re.IGNORECASE)
_BRACKETED = re.compile(r"[(\[].*[)\]]|-{3,}")  # a unit, or a rule under the names
_TYPED = {"inf", "-inf", "infinity", "-infinity", "true", "false"}  # pandas reads these too

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The columns, and the first rows of values, which follow ``skip`` rows of the file."""

    names: Row  # empty strings where the file has none
    kinds: list[str]
    body: list[Row]
    skip: int
    notes: list[str]

    def too_long(self, row: int) -> ValueError:
        return ValueError(
            f"row {row} has more cells than the table's {len(self.names)} columns (a separator in "
            f"a cell needs quotes); give `rows=({self.skip + 1}, {row - 1})`, `separator=` or "
            "`header=`"
        )


def cell_kind(cell: str) -> str:
    """``"number"``, ``"date"``, ``"text"``, or empty for a missing value."""
    if cell in MISSING_MARKS:
        return ""
    if not cell.isdecimal() and looks_like_date(cell):
        return "date"
    return "number" if LOOKS_NUMERIC.fullmatch(cell) or cell.lower() in _TYPED else "text"


def column_kinds(rows: list[Row], width: int) -> list[str]:
    """The commonest kind among the last cells of each column, away from any title."""
    rows = [row for row in rows if len(row) >= width and any(row)]
    kinds = []
    for j in range(width):
        cells = (row[j] for row in reversed(rows[len(rows) // 2 :]))
        found = list(islice(filter(None, map(cell_kind, cells)), 15 if j < JUDGED_COLUMNS else 2))
        kinds.append(max(("number", "date", "text"), key=found.count) if found else "")
    return kinds


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells in a row."""
    return max(multimode(len(row) for row in rows if any(row) and not is_remark(row)), default=1)


def is_remark(row: Row) -> bool:
    """Whether a row is a comment, a code fence or Excel's hint of the separator."""
    return bool(row) and (row[0].startswith(("# ", "##", "```", "sep=")) or "".join(row) == "#")


def find_layout(rows: list[Row], header: int | None, first: int) -> Layout:
    """The layout of the values from position ``first`` on. ``header`` is as in ``read_table``."""
    width = usual_width(rows[first:] or rows)
    kinds = column_kinds(rows[first:] or rows, width)
    if header is not None and header > len(rows):
        raise ValueError(f"the header cannot be row {header}: it is past the rows searched")
    top = _find_header(rows, kinds, first) if header is None else header - 1
    skip = top + 1
    while header is None and skip < len(rows) - 1 and _is_wording(rows[skip], kinds):
        skip += 1
    if top < 0:
        skip = next((i for i, row in enumerate(rows) if _balance(row, kinds) < 0), skip)
    names = _names(rows, top, skip) if top >= 0 else []
    body = rows[max(skip, first) :]
    if len(names) == width - 1 and any(row[width - 1 :] not in ([], [""]) for row in body):
        names = ["", *names] if names else []  # R gives the row names no heading
    texts = [
        " ".join(filter(None, row)) for i, row in enumerate(rows[:skip]) if any(row) and i != top
    ]
    rivals = [i for i in range(top + 1, skip) if top >= 0 and rows[i] and all(rows[i])]
    rivals += [i for i in range(top) if _balance(rows[i], kinds) == _balance(rows[top], kinds) > 0]
    hint = (
        f" If row {rivals[0] + 1} has the names, give `header={rivals[0] + 1}`." if rivals else ""
    )
    notes = [
        f"Skipped {counted(len(texts), 'row')} above the values, as {t[:50]!r}.{hint}"
        for t in texts[:1]
    ]
    if header is None and (top < 0 or is_remark(rows[top])):
        said = (
            "The file has no header" if top < 0 else f"The comment in row {top + 1} is the header"
        )
        notes.append(f"{said}: row {skip + 1} is read as values; `header=` overrides that.")
    return Layout(names + [""] * (width - len(names)), kinds, body, max(skip, first), notes)


def _balance(row: Row, kinds: Row) -> int:
    """In the columns of numbers and dates: how many more cells clash than fit."""
    if len(row) < len(kinds) - 1 or not any(row) or row[0].endswith(":"):
        return 0
    pairs = zip(row[:JUDGED_COLUMNS], kinds, strict=False)
    cells = [(cell, kind) for cell, kind in pairs if cell and kind in ("number", "date")]
    return sum(-1 if cell_kind(cell) in ("", "number", kind) else 1 for cell, kind in cells)


def _is_title(row: Row, width: int) -> bool:
    """Whether a row is too short for the table, or a lone phrase."""
    if len(row) < width - 1 or not any(row):
        return True
    return not any(row[1:]) and (len(row) > 1 or ": " in row[0] or len(row[0].split()) > 3)


def _find_header(rows: list[Row], kinds: Row, first: int) -> int:
    """The position of the row that clashes most among those above the values, or −1."""
    width, found = len(kinds), (i for i in range(first, len(rows)) if _balance(rows[i], kinds) < 0)
    values = list(islice(found, TITLE_ROWS + 1))
    if not values:  # nothing but text, where a first row that recurs is no header
        top = next((i for i, r in enumerate(rows) if not (_is_title(r, width) or is_remark(r))), 0)
        return -1 if not rows or rows[top] in rows[top + 1 :] else top
    balances = [_balance(row, kinds) for row in rows[: values[-1] + 1]]
    scores: dict[int, tuple[int, int]] = {}
    for i, row in enumerate(rows[: values[-1]]):
        comment = is_remark(row) and not (len(row) == width > 1 and i + 1 in values)
        anew = not scores or (i == values[0] and not any(rows[i - 1]))
        if not (comment or _is_title(row, width)) and (width > 1 or i < values[0]):
            if balances[i] > 0 and not all(map(_FAILED_VALUE.fullmatch, row[1:] or row)):
                names = {cell for cell in row[1:] if cell and not _BRACKETED.fullmatch(cell)}
                scores[i] = balances[i], len(names)  # the corner may be empty
            elif i in values and anew and _is_numbered(row, rows[i + 1 :], kinds):
                return i
    best = [i for i, score in scores.items() if score == max(scores.values())]
    # Of equals the first, unless a gap or a title shows that the table starts anew.
    return max([i for i in best if balances[i - 1] == 0] + best[:1], default=-1)


def _is_numbered(row: Row, below: list[Row], kinds: Row) -> bool:
    """Whether a row of numbers names the columns: ``site,2019,2020``, ``,0,1``, ``#ID,7,8``."""
    if not (corners := [other[0] for other in below if any(other)]):
        return False
    if row[0].startswith("#"):
        return cell_kind(row[0]) == "text" and not any(corner.startswith("#") for corner in corners)
    cells = [cell for cell in row if cell_kind(cell) in ("number", "date")]
    if not all(cell.isdecimal() or cell_kind(cell) == "date" for cell in cells):
        return False
    if (not row[0] and all(corners)) or (cell_kind(row[0]) == "text" and kinds[0] != "text"):
        return len(row) > 1
    years = re.compile(r"(1[89]|20)\d\d").fullmatch
    if len(cells) > 1 + (cells == row) and all(map(years, cells)) and cells == sorted(set(cells)):
        return not any(sum(map(bool, map(years, other))) >= len(cells) for other in below)
    return len(row) > 1 and row == [str(j) for j in range(len(row))] and corners[0] != "1"


def _is_wording(row: Row, kinds: Row) -> bool:
    """Whether a row under the header holds units or more names, rather than faulty values."""
    faulty = any(_FAILED_VALUE.fullmatch(cell) or FLAGGED.fullmatch(cell) for cell in row)
    if faulty or {"number", "date"} & set(map(cell_kind, row)):
        return False
    bracketed = any(map(_BRACKETED.fullmatch, row))
    labelled = len(kinds) == 1 or any(c and k == "text" for c, k in zip(row, kinds, strict=False))
    return _balance(row, kinds) > (labelled and not bracketed)


def _names(rows: list[Row], top: int, skip: int) -> Row:
    """The names in row ``top``, completed from the rows around it."""
    names = [rows[top][0].removeprefix("# "), *rows[top][1:]] if rows[top] else []
    if len(set(given := list(filter(None, names)))) < len(given):  # Close over AAPL: "Close AAPL"
        above = [row for row in rows[max(top - 1, 0) : top] if not _is_title(row, len(names))]
        merged: list = [accumulate(row, lambda left, cell: cell or left) for row in above]
        names = [" ".join(filter(None, parts)) for parts in zip_longest(*merged, *rows[top:skip])]
    last = rows[skip - 1]  # pandas gives the name of the index a row of its own
    return [last[0], *names[1:]] if skip > top + 2 and not any(last[1:]) else names
