"""From a path or standard input to bytes, and from bytes or a workbook to UTF-8 text."""

import csv
import datetime
import gzip
import io
import os
import sys
import zlib
from pathlib import Path
from typing import IO, Any, TypeAlias

from lepage.models.columns import fold, listing

Source: TypeAlias = str | os.PathLike[str] | IO[Any]

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .xlsb and .ods; .xls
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
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"the file cannot be read as {encoding}: {error}") from None
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=ENCODINGS).best()
    if match is None:
        raise ValueError(
            "the file is not text in UTF-8, UTF-16 or Windows-1252; name its --encoding"
        )
    return str(match)


def read_text(source: Source, encoding: str | None = None) -> str:
    """The text of a path, an open file or ``"-"``."""
    return decode(read_bytes(source), encoding)


def sheet_as_csv(data: bytes, sheet: str | int | None) -> tuple[str, list[str]]:
    """A workbook's sheet as CSV, with a note on which one it is."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        for name in names if sheet is None else [_find_sheet(names, sheet)]:
            if rows := book.get_sheet_by_name(name).to_python(skip_empty_area=False):
                break
    except CalamineError as error:
        raise ValueError(f"the file is not a workbook that can be read: {error}") from None
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    note = f"Read the sheet {name!r}; --sheet chooses among {listing(names)}."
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
    return value.isoformat() if isinstance(value, datetime.date) else value
