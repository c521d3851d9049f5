"""From a path or standard input to bytes, and from bytes or a workbook to UTF-8 text."""

import csv
import datetime
import gzip
import io
import math
import os
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

from lepage.data.columns import fold, listing
from lepage.io.numbers import DOUBTFUL_POINT

Source: TypeAlias = str | os.PathLike[str] | IO[Any]

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .xlsb and .ods; .xls
BLOCK = 2**21  # bytes at the start of a text in which its layout is sought
# Given a free choice, charset-normalizer takes short German tables for Japanese.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def source_name(source: Source) -> str:
    """What messages call a source."""
    if isinstance(source, str | os.PathLike):
        return "standard input" if str(source) == "-" else os.fspath(source)
    return "the input"


def read_bytes(source: Source) -> bytes:
    """The content of a path, an open file or ``"-"`` (standard input), unpacked if gzipped."""
    try:
        if not isinstance(source, str | os.PathLike):
            content = source.read()
        elif str(source) == "-":
            content = sys.stdin.buffer.read()
        else:
            content = Path(source).expanduser().read_bytes()
        data = content.encode() if isinstance(content, str) else content
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read {source_name(source)}: {cause}") from None


def decode(data: bytes, encoding: str | None = None) -> str:
    """Bytes as text. Without ``encoding`` they may be UTF-8, UTF-16 or Windows-1252."""
    encoding = encoding or _encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"the file cannot be read as {encoding}: {error}") from None


def _encoding(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Its own ranking suits prose: in a table of signs such as € it puts Windows-1252 before UTF-8.
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    possible = [name for match in matches for name in match.could_be_from_charset]
    if not possible:
        raise ValueError(
            "the file is not text in UTF-8, UTF-16 or Windows-1252; name its `encoding=`"
        )
    return min(possible, key=ENCODINGS.index)


@dataclass(frozen=True)
class Text:
    """The two ends of a text, and the file or bytes that hold all of it as UTF-8."""

    head: str
    tail: str
    content: Path | bytes

    @classmethod
    def of(cls, text: str) -> "Text":
        head = text[:BLOCK]
        if len(text) > BLOCK:
            head = text[: max(head.rfind("\n"), head.rfind("\r")) + 1] or text
        return cls(head, text[-BLOCK:], text.encode())

    def open(self) -> IO[bytes]:
        return (
            self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)
        )


def long_text(source: Source) -> Text | None:
    """A long UTF-8 file, left on disk, where pandas parses it in parallel. None for the rest."""
    if not isinstance(source, str | os.PathLike) or not os.access(source, os.R_OK):
        return None
    path = Path(source)
    if not path.is_file() or path.stat().st_size < 4 * BLOCK:
        return None
    with path.open("rb") as file:
        head = file.read(BLOCK) + file.readline(BLOCK)
        file.seek(-BLOCK // 8, os.SEEK_END)
        tail = file.read().partition(b"\n")[2]
    # A NUL shows a packed file or UTF-16.
    if b"\0" in head or not head.endswith(b"\n") or _encoding(head + tail) != "utf_8":
        return None
    return Text(decode(head, "utf-8"), tail.decode(), path)


def sheet_as_csv(data: bytes, sheet: str | int | None) -> tuple[str, list[str]]:
    """A workbook's sheet as CSV: by default the first with rows of numbers, else the longest."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        name = ""
        rows: list[Any] = []
        for candidate in names if sheet is None else [_find_sheet(names, sheet)]:
            cells = book.get_sheet_by_name(candidate, load_merged_cells=False)
            found = cells.to_python(skip_empty_area=False, preserve_errors=True)
            is_table = sum(any(isinstance(c, int | float) for c in row) for row in found[:99]) > 2
            if is_table or len(found) > len(rows):
                name, rows = candidate, found
            if is_table:
                break
    except CalamineError as error:
        fault = f"the file is not a workbook that can be read ({error})"
        raise ValueError(f"{fault}; if it is a zip archive, unpack it first") from None
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    note = f"Read the sheet {name!r}; `sheet=` chooses among {listing(names)}."
    return text.getvalue(), [note] if sheet is None and len(names) > 1 else []


def _find_sheet(names: list[str], sheet: str | int) -> str:
    by_key = {str(number): name for number, name in enumerate(names, 1)}
    by_key |= {fold(name): name for name in names}
    if fold(sheet) not in by_key:
        raise ValueError(f"there is no sheet {sheet!r}; the sheets are {listing(names)}")
    return by_key[fold(sheet)]


def _cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, float | str) and DOUBTFUL_POINT.fullmatch(str(value).strip()):
        # A number cell is beyond doubt. A text cell is kept from the parser by a no-break space.
        return f"{value}0" if isinstance(value, float) else f"{value}\N{NO-BREAK SPACE}"
    if isinstance(value, datetime.date):
        return value.isoformat()
    return getattr(value, "value", value)  # an error cell holds its text, such as #DIV/0!
