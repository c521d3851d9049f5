"""Columns of a user's table: finding one by name, and reading it as numbers."""

import difflib
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.spelling import LOOKS_NUMERIC, proved_mark, spelt_numbers
from lepage.numerics.types import Floats

SAMPLE = 300  # cells that decide what a column holds
STRETCHES, STRETCH = 10, 10_000  # the parts of a column that they come from, and their length
LISTED = 12  # names that a message lists

# What a column of numbers may have in place of a value.
MISSING_MARKS = frozenset(
    spelling
    for mark in (
        *("", ".", "..", "...", "-", "--", "–", "—", "?", ":"),
        *("NA", "N/A", "N.A.", "#N/A", "<NA>", "NaN", "-NaN", "NaT", "Null", "None", "Missing"),
    )
    for spelling in (mark, mark.lower(), mark.upper())
)
FLAGGED = re.compile(LOOKS_NUMERIC.pattern + r"( \(?[^\W\d]{1,3}\)?|[*†‡]+)")  # 5 p, 5*


class MissingColumn(ValueError):
    """The table has no column of the name asked for."""


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame from a pandas or Polars frame, a mapping of columns or a record array."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if hasattr(data, "get_columns"):  # Polars, whose own conversion needs pyarrow
        return pd.DataFrame({column.name: _from_polars(column) for column in data.get_columns()})
    if not isinstance(data, Mapping | np.ndarray | list):
        raise ValueError(
            f"data must be a data frame or a mapping of columns, not {type(data).__name__}"
        )
    try:
        return pd.DataFrame(dict(data) if isinstance(data, Mapping) else data)
    except (TypeError, ValueError) as error:
        raise ValueError(f"data must be columns of equal length: {error}") from None


def _from_polars(column: Any) -> Any:
    values, kind = column.to_numpy(), type(column.dtype).__name__
    if kind == "Enum":
        return pd.Categorical(values, column.dtype.categories.to_list(), ordered=True)
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
    return pd.Categorical(values) if kind == "Categorical" else values


def fold(name: object) -> str:
    """A name without regard to case, padding or the way its accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def listing(names: Iterable[object]) -> str:
    """Some names, quoted, for a message."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - LISTED:,} more" if len(quoted) > LISTED else ""
    return ", ".join(quoted[:LISTED]) + rest


def counted(count: int, noun: str) -> str:
    """``1 row``, ``2 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def find_column(frame: pd.DataFrame, name: Hashable) -> Hashable:
    """The label of the column ``name``, or of the only one that differs by case or padding."""
    labels = list(frame.columns)
    matches = [label for label in labels if label == name] or [
        label for label in labels if fold(label) == fold(name)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"several columns are called {name!r}: {listing(matches)}")
    folded = {fold(label): label for label in labels}
    close = difflib.get_close_matches(fold(name), folded, n=1)
    hint = f"did you mean {folded[close[0]]!r}? The" if close else "the"
    raise MissingColumn(f"there is no column {name!r}; {hint} columns are {listing(labels)}")


def show_time(time: object) -> str:
    """A time or other label as text, without a midnight that says nothing."""
    return str(time).removesuffix(" 00:00:00")


def row_name(index: pd.Index, position: int) -> str:
    """``row 17``, by its label. The labels of a table from a file are the file's row numbers."""
    return f"row {show_time(index[position])}"


def wrong_cell(
    column: pd.Series, wrong: Any, fault: str, ways: Sequence[str] = (), skippable: bool = False
) -> ValueError:
    """The error that names the first of the cells marked ``wrong``, and the ``ways`` through."""
    first = int(np.argmax(wrong))
    cell = str(column.iloc[first])[:60]
    if skippable and column.index.name == "row" and not np.all(wrong):  # a table from a file
        runs = np.cumsum(np.asarray(wrong))[~np.asarray(wrong)]
        rows = column.index[~np.asarray(wrong)][runs == np.bincount(runs).argmax()]
        leave = f"`missing={cell!r}` reads it as missing, and `rows=({rows[0]}, {rows[-1]})`"
        ways = [f"{leave} leaves it out", *ways]
        ways += [f"`header={column.index[0]}` makes it a name"] if first == 0 else []
    place = row_name(column.index, first)
    if column.name is not None:
        place += f", column {column.name!r}"
    others = int(np.count_nonzero(wrong)) - 1
    more = f" (and {counted(others, 'more cell')})" if others else ""
    return ValueError(f"{place}: {cell!r}{more} {'; '.join([fault, *ways])}")


def sample(column: pd.Series) -> list[str]:
    """The text of some cells from all over a column, without the missing ones."""
    # A stride would copy all of a long column that Arrow holds in pieces, so take some stretches.
    starts = range(0, len(column), max(len(column) // STRETCHES, STRETCH))
    parts = [column.iloc[i : i + STRETCH] for i in starts] or [column]
    stride = sum(map(len, parts)) // SAMPLE + 1
    cells = [cell for part in parts for cell in part.iloc[::stride].dropna().tolist()]
    cells = cells or column.dropna().iloc[:SAMPLE].tolist()
    return [text for cell in cells if (text := str(cell).strip()) not in MISSING_MARKS]


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is meant as numbers: it has a numeric type, or half its cells look so.

    Such a column goes through ``numbers``, so that a slip never turns it into categories.
    """
    if column.dtype.kind in "iuf":
        return True
    if column.dtype.kind in "bmM" or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    cells = sample(column)
    numeric = [cell for cell in cells if LOOKS_NUMERIC.fullmatch(cell)]
    if numeric or len(set(cells)) > LISTED:  # a few such as "5 mg" and "10 mg" are levels
        numeric += filter(FLAGGED.fullmatch, cells)
    # By distinct cells too, for measurements among many repeats of "n.d." or "below limit".
    return 2 * len(numeric) >= len(cells) or 3 * len(set(numeric)) >= 2 * len(set(cells))


def numbers(column: pd.Series) -> Floats:
    """A column as floats, NaN where missing. Text or infinity is named by row and column."""
    if column.dtype.kind in "cmM":
        kind = "complex numbers" if column.dtype.kind == "c" else "dates or times"
        raise ValueError(f"column {column.name!r} holds {kind}, where real numbers are needed")
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        parsed = pd.to_numeric(column.astype(object), errors="coerce")
        values = parsed.to_numpy(np.float64, na_value=np.nan)
        if not column[np.isnan(values)].dropna().isin(MISSING_MARKS).all():
            parsed, wrong = read_numbers(column)
            values = parsed.to_numpy()
            if wrong.any():
                raise wrong_cell(column, wrong, "is not a number", skippable=True)
    if (infinite := np.isinf(values)).any():
        raise wrong_cell(column, infinite, "is not a finite number", skippable=True)
    return values


def read_numbers(
    column: pd.Series, decimal: str | None = None, elsewhere: str | None = None, doubt: bool = False
) -> tuple[pd.Series, pd.Series]:
    """The values of a column with text in it, and which cells are no numbers.

    The decimal mark is ``decimal``, or else the one that the column proves, or else the one proved
    ``elsewhere`` in its file. Without any, 1,234 is refused, and with ``doubt`` 1.234 too.
    """
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    cells = pd.Series(distinct, dtype=object)
    text = cells[[isinstance(cell, str) for cell in cells.tolist()]].astype(str).str.strip()
    mark = decimal or proved_mark(text.iloc[:: len(text) // 10_000 + 1].tolist()) or elsewhere
    values = pd.to_numeric(cells.drop(text.index), errors="coerce").astype(float)
    values = pd.concat([values, spelt_numbers(text, mark or ".")]).sort_index()
    wrong = values.isna() & cells.notna() & ~cells.index.isin(text.index[text.isin(MISSING_MARKS)])
    if mark is None and (doubt or not wrong.any()):
        doubtful = text.str.fullmatch(rf"\D*[1-9]\d?\d?[,{'.' if doubt else ''}]\d\d\d\D*")
        if doubtful.any():
            fault = "is ambiguous: it may be above a thousand; give `decimal='.'` or `decimal=','`"
            raise wrong_cell(column, np.isin(codes, text.index[doubtful]), fault)
    return values.take(codes).set_axis(column.index), wrong.take(codes).set_axis(column.index)
