"""From a path or standard input to bytes, and from bytes to text, a sheet or a Parquet table."""

import datetime
import gzip
import io
import math
import os
import sys
import zlib
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd
from charset_normalizer import from_bytes

from lepage.data.columns import fold, listing
from lepage.numerics.extras import require

Source: TypeAlias = str | os.PathLike[str] | IO[Any]

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .xlsb and .ods; .xls
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# charset-normalizer scores text as prose, which a table is not: take the first that is valid.
_VALID: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": math.inf}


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
        else:
            content = (
                sys.stdin.buffer.read() if source == "-" else Path(source).expanduser().read_bytes()
            )
        data = content.encode() if isinstance(content, str) else content
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read {source_name(source)}: {cause}") from None


def decode(data: bytes, encoding: str | None = None) -> str:
    """Bytes as text. Without ``encoding`` they may be UTF-8, UTF-16 or Windows-1252."""
    allowed = [encoding] if encoding else ENCODINGS
    text = from_bytes(data, cp_isolation=allowed, preemptive_behaviour=False, **_VALID).best()
    if text is None:
        raise ValueError(f"the file is not text in {' or '.join(allowed)}; name its `encoding=`")
    return str(text).removeprefix("\ufeff")


def read_sheet(data: bytes, sheet: str | int | None) -> tuple[list[list[Any]], list[str]]:
    """A sheet's cells: by default the first visible one with rows of numbers, else the longest."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names, rows, name = book.sheet_names, list[Any](), ""
        wanted = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if sheet is not None:
            wanted = [name for name in names if fold(name) == fold(sheet)][:1]
            wanted = wanted or [name for i, name in enumerate(names, 1) if str(i) == str(sheet)]
            if not wanted:
                raise ValueError(f"there is no sheet {sheet!r}; the sheets are {listing(names)}")
        for candidate in wanted:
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
    note = f"Read the sheet {name!r}; `sheet=` chooses among {listing(names)}."
    return [list(map(_cell, row)) for row in rows], [note] if sheet is None and names[1:] else []


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, datetime.date):
        return pd.Timestamp(value)
    return math.nan if value == "" else getattr(value, "value", value)  # an error's is #DIV/0!


def read_parquet(data: bytes) -> pd.DataFrame:
    """The columns, after those of the index that are neither row numbers nor columns already."""
    arrow = require("pyarrow", "parquet")
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file cannot be read: {error}") from None
    numbered = frame.index.name is None and frame.index.dtype.kind == "i"
    levels = [i for i, name in enumerate(frame.index.names) if name not in frame.columns]
    frame = frame if numbered or not levels else frame.reset_index(levels)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame]
    return frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
