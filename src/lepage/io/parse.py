"""Delimited text: its separator, and the call to pandas' parser."""

import csv
import io
import os
import re
import warnings
from collections.abc import Set
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from lepage.data.columns import MISSING_MARKS, counted
from lepage.data.spelling import decimal_marks
from lepage.io.layout import (
    HEAD_ROWS,
    JUDGED_COLUMNS,
    Layout,
    Row,
    cell_kind,
    column_kinds,
    is_remark,
    usual_width,
)
from lepage.io.sources import Source, decode

BLOCK = 2**21  # bytes at the start of a text in which its layout is sought
TAIL_ROWS = 20  # that may be footnotes, with more cells than the table has columns
SPACES = " "  # as a separator: any run of spaces and tabs
NO_SEPARATOR = "\x1f"  # for a single column: a character that no table holds
WIDE = 2000  # columns, beyond which anything done column by column dominates the time
_ALIGNED = re.compile(r"(^|\t)[-\d.]+ +[-\d.]+[ \t]")  # blanks part numbers, whatever the tabs


@dataclass(frozen=True)
class Text:
    """The two ends of a text, and the file or bytes that hold all of it as UTF-8."""

    head: str
    tail: str
    content: Path | bytes

    @classmethod
    def of(cls, text: str) -> "Text":
        text = re.sub(r"\r(?!\n)", "\n", text)  # pandas miscounts the lines that it skips otherwise
        return cls(text[: text.find("\n", BLOCK) + 1] or text, text[-BLOCK // 8 :], text.encode())

    @classmethod
    def on_disk(cls, source: Source) -> "Text | None":
        """A long UTF-8 file, which pandas then parses in parallel. None for the rest."""
        if not isinstance(source, str | os.PathLike) or not os.access(source, os.R_OK):
            return None
        if not (path := Path(source)).is_file() or path.stat().st_size < 4 * BLOCK:
            return None
        with path.open("rb") as file:
            head = file.read(BLOCK) + file.readline(BLOCK)
            file.seek(-BLOCK // 8, os.SEEK_END)
            ends = head, file.read().partition(b"\n")[2]
        # A NUL shows a packed file or UTF-16.
        if b"\0" in head or not head.endswith(b"\n"):
            return None
        start, end = map(decode, ends)
        return cls(start, end, path) if b"".join(ends).endswith((start + end).encode()) else None

    def padded(self) -> "Text":
        """With a blank in each quoted NA, since pandas forgets which cells had quotes."""
        data = self.content.read_bytes() if isinstance(self.content, Path) else self.content
        return replace(self, content=re.sub(rb'"NA(?<!""NA)"(?!")', '"NA\u2003"'.encode(), data))


def split_rows(text: str, separator: str, limit: int | None = HEAD_ROWS) -> list[Row]:
    """The first rows."""
    lines: Any = io.StringIO(text, newline="")
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    rows = []
    try:
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), limit):
            if separator == SPACES and row[:1] == ["#"]:  # a comment's sign is no cell
                row[:2] = [" ".join(row[:2])]
            rows.append([cell.strip() for cell in row])
    except csv.Error:  # a cell of over 128 kB: the wrong separator, or a quote left open
        pass
    return rows


def find_separator(head: str) -> str:
    """The one that gives most rows the same number of cells, and some column numbers."""
    if declared := re.match(r'"?sep=(.)', head):  # Excel's own hint
        return declared[1]
    head = "".join(io.StringIO(head[: BLOCK // 2], newline="").readlines(BLOCK // 32)[:HEAD_ROWS])
    lines = [line for line in map(str.strip, head.splitlines()) if line and line[0] != "#"]
    best, best_score = NO_SEPARATOR, 0.0
    for separator in filter(head.__contains__, ("\t", ";", "|", ",", SPACES)):
        if separator == SPACES and best_score > 0.7 and not _ALIGNED.search("".join(lines[-1:])):
            break
        rows = [row for row in split_rows(head, separator) if any(row) and not is_remark(row)]
        width = usual_width(rows)
        share = sum(len(row) == width for row in rows) / max(len(rows), 1)
        numeric = "number" in column_kinds(rows, min(width, JUDGED_COLUMNS))
        labels = separator == SPACES and (share <= 0.5 or not numeric)  # as in Homo sapiens
        if width == 1 or labels or (separator in ", " and _is_one_column(lines, separator)):
            continue
        # A near tie goes to the separator that is less common inside cells.
        if (score := share + 0.2 * numeric) > best_score + 0.1:
            best, best_score = separator, score
    return best


def _is_one_column(lines: list[str], separator: str) -> bool:
    """Whether the commas or spaces belong to numbers, as in 1,5 or 1 234."""
    values = [i for i, line in enumerate(lines) if decimal_marks(line)]
    if not values or len(values) < 0.8 * (len(lines) - values[0]):
        return False
    if values[0] > 0:
        return separator not in lines[values[0] - 1]
    # Without a header 1,5 may be two counts, but -0,5 and 1,05 and 1,234.5 may not.
    return any(re.search(rf"^-0,|{separator}0\d|^\d+$", line) for line in lines)


def parse(
    text: Text, separator: str, layout: Layout, labels: Set[int], missing: list[str], **options: Any
) -> pd.DataFrame:
    """The cells under the header, with any beyond its width. Columns are numbers, or their text.

    ``labels`` are the columns to leave as text though they look like numbers.
    """
    footer = split_rows("\n".join(text.tail.rsplit("\n", TAIL_ROWS)[1:]), separator)
    columns = range(max(map(len, [layout.names, *layout.body, *footer])))
    texts = {j for j, kind in enumerate(layout.kinds) if kind in ("text", "date")} | labels
    narrow, marks = len(columns) < WIDE, sorted(MISSING_MARKS.union(missing))
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                text.content if isinstance(text.content, Path) else io.BytesIO(text.content),
                sep=r"\s+" if separator == SPACES else separator,
                names=columns,
                dtype=dict.fromkeys(labels, str) or None,
                na_values={j: [""] if j in texts else marks for j in columns} if narrow else [""],
                keep_default_na=False,
                skiprows=layout.skip,
                skipinitialspace=f"{separator} " in text.head,
                skip_blank_lines=False,
                compression=None,
                low_memory=narrow,
                **options,
            )
    except UnicodeError:
        raise ValueError("the file is UTF-8 only at its ends; name its `encoding=`") from None
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise layout.too_long(int(line[1])) from None
        row = re.search(r"string starting at row (\d+)", str(error))
        fault = f"row {int(row[1]) + 1} opens a quote that is never closed" if row else error
        raise ValueError(f"{fault}; `rows=` reads a part of the file") from None
    found = {j: infer_dtype(frame[j]) for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"}
    mixed = {j for j in found if found[j] not in ("boolean", "string" if j in texts else "")}
    if mixed - labels:  # text among the numbers, whose other cells are needed as they were written
        return parse(text, separator, layout, mixed | set(labels), missing, **options)
    ending = text.tail[len(text.tail.rstrip(" \t\r\n" + separator)) :]
    blank_rows = 0 if len(frame) == options["nrows"] else len(ending.splitlines()[1:])
    return frame.iloc[:-blank_rows].copy(deep=False) if blank_rows else frame


def ragged_rows(head: str, separator: str, layout: Layout) -> list[str]:
    """Notes on the first rows that lack cells, or that a lone quote joins to the next."""
    width, ditto = len(layout.names), re.compile(rf"[{separator}].*\n")
    spaced = head and separator == SPACES
    rows = split_rows(head, separator, None)[layout.skip :] if spaced else layout.body
    for number, row in enumerate(rows, layout.skip + 1):
        if any(map(ditto.match, row[:JUDGED_COLUMNS])):
            return [f"Row {number} has a lone quote, which joins it to the rows up to the next."]
        if len(row) < width and "number" in map(cell_kind, row) and not is_remark(row):
            fault = f"{number} has {counted(len(row), 'cell')} for {width} columns"
            if separator == SPACES:
                raise ValueError(f"row {fault}; a name with a space needs quotes, and a gap NA")
            return [f"Row {fault}; in such rows the last cells count as missing."]
    return []
