"""Labels are text as it was written. This is the one rule for which of them are missing."""

import re
import unicodedata

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from lepage.data.columns import counted, sample

LONG = 100_000  # rows, beyond which a column of identifiers or times is not searched for padding
NAMES = 20  # so many labels, each only once, name the rows; a missing label would recur
CODE = re.compile(r"0\d+|\d+E\d+|\d{16,}")  # such as 00501 and 1E5, or too long for a float


def are_codes(text: pd.Series, values: pd.Series) -> bool:
    """Whether reading a column as these numbers would lose what tells its cells apart."""
    written = text[values.notna()].unique().tolist()
    cells = {cell.strip().removesuffix(".0") for cell in map(str, written)}
    codes = [c for c in filter(CODE.fullmatch, cells) if values.dtype.kind == "f" or c[0] == "0"]
    return len(cells) > values.nunique() or (bool(codes) and all(map(str.isalnum, cells)))


def clean(text: str) -> str:
    """Text without what nobody sees: padding, kinds of space, and the way accents are stored."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\u200b\ufeff")


def _are_plain(cells: list[str]) -> bool:
    """Whether no cell needs cleaning or may be missing. This takes no step in Python for each."""
    joined = "\n".join(["", *cells, ""])
    return (
        joined.isascii() and "\nNA\n" not in joined and not re.search(r"\n(?:\s|(?<=\s\n))", joined)
    )


def read_labels(column: pd.Series, quoted: bool, keep_na: bool) -> tuple[pd.Series, list[str]]:
    """The labels, NaN where missing, with a note on how NA was read.

    An empty cell is missing, and so is R's NA. Where the labels are ``quoted``, that is a bare NA,
    and the caller has padded a quoted one. Elsewhere it is NA among ordinary words: beside codes in
    upper case, in a long list of distinct names, or with ``keep_na``, NA is a label.
    """
    if len(column) > LONG and 2 * len(set(some := sample(column))) > len(some):
        return column, []
    cells = column.dropna().unique().tolist()
    if infer_dtype(cells) == "string" and _are_plain(cells):
        return column, []
    labels = {cell: clean(str(cell)) for cell in cells}
    spellings = [cell for cell, label in labels.items() if label == "NA"]
    notes = []
    if spellings:
        others = set(labels.values()) - {"", "NA"}
        codes = 2 * sum(map(str.isupper, others - {"TRUE", "FALSE"})) >= max(len(others), 1)
        names = len(labels) == column.count() >= NAMES
        for cell in spellings:
            kept = keep_na or (cell != "NA" if quoted else codes or names)
            labels[cell] = "NA" if kept else ""
            how = "a label; `missing='NA'` overrides" if kept else "missing; `missing=''` overrides"
            rows = counted((column == cell).sum(), "row")
            notes.append(f"In column {column.name!r}, NA ({rows}) is read as {how} that.")
    if all(old == new != "" for old, new in labels.items()):
        return column, notes
    return column.map({cell: label or np.nan for cell, label in labels.items()}), notes
