"""Numbers as people write them: 1.234,5, 1 234.5, (12), 12-, −3, $4 and 1.5%."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from lepage.data.columns import MISSING_MARKS, wrong_cell

# One slip such as 1,5 must not turn a column of 1.234s into thousands: a decimal mark needs one
# cell that proves it for every so many that could go either way.
DOUBTS_PER_PROOF = 20

DOUBTFUL_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")  # above a thousand in much of Europe
_FRAME = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])? ?(?P<before>[$€£¥₹])? ?(?P<inner>[-+])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    r" ?(?P<after>[%$€£¥₹])?(?(open)\)|(?P<trailing>-)?)",
    re.ASCII,
)
_DIGITS = {
    # Groups of three, or Indian groups of two and then three.
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{other}' ])(\d{{3}}\2|\d\d\2(?=\d\d))*\d{{3}})([{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TO_ASCII = str.maketrans("−–’", "--'")


class Number(NamedTuple):
    """A cell's value if the decimal mark is a point and if it is a comma, and its unit."""

    point: float | None
    comma: float | None
    unit: str


def read_number(text: str) -> Number | None:
    """The readings of a cell, or None if it is no number."""
    if _PLAIN_NUMBER.fullmatch(text) and not DOUBTFUL_POINT.fullmatch(text):  # the usual case
        return Number(float(text), None if "." in text else float(text), "")
    if not text.isascii():
        if not all(c.isdecimal() or not c.isnumeric() for c in text):  # 10² is not 102
            return None
        text = unicodedata.normalize("NFKC", text).translate(_TO_ASCII)
    if (match := _FRAME.fullmatch(text.strip())) is None:
        return None
    signs = [sign for sign in match.group("open", "sign", "inner", "trailing") if sign]
    values: list[float | None] = [None, None]
    for i, (mark, pattern) in enumerate(_DIGITS.items()):
        if len(signs) <= 1 and pattern.fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
            size = float(digits + (match["exponent"] or ""))
            values[i] = size if signs in ([], ["+"]) else -size
    if values == [None, None]:
        return None
    return Number(values[0], values[1], match["before"] or match["after"] or "")


def decimal_mark(cells: Iterable[Number | None]) -> str | None:
    """The decimal mark that the cells prove, if they prove one."""
    votes = Counter(
        "." if cell.comma is None else "," if cell.point is None else "either"
        for cell in cells
        if cell is not None and cell.point != cell.comma
    )
    mark = max(".,", key=votes.__getitem__)
    return mark if votes[mark] and votes[mark] * DOUBTS_PER_PROOF >= votes["either"] else None


def read_numbers(
    column: pd.Series, decimal: str | None, elsewhere: str | None, doubt_points: bool
) -> tuple[pd.Series, list[str]]:
    """A column that the parser left as text, as numbers, with a note on how they were read.

    The decimal mark is ``decimal``, or else the one that the column proves, or else the one proved
    ``elsewhere`` in the file. Without any, 1,234 is ambiguous, and with ``doubt_points`` 1.234 too.
    If some cells are no numbers the column stays text, with the other cells spelt plainly.
    """
    # A long file is parsed in blocks, and those without a fault arrive as numbers.
    cells = column.to_numpy(object, copy=True, na_value=np.nan)
    is_text = np.fromiter(map(isinstance, cells, repeat(str)), bool, len(cells))
    codes, distinct = pd.factorize(cells[is_text])
    texts = [cell.strip() for cell in distinct]
    read = list(map(read_number, texts))
    mark = decimal or decimal_mark(read) or elsewhere
    units = _units(filter(None, read))
    notes: list[str] = []
    all_numbers = True
    for i, (text, number) in enumerate(zip(texts, read, strict=True)):
        if mark is None and number and _is_doubtful(number) and (doubt_points or "," in text):
            readings = f"{number.point:g} or {number.comma:g}"
            fault = f"is ambiguous: it may be {readings}; give `decimal='.'` or `decimal=','`"
            raise wrong_cell(column[is_text], codes == i, fault)
        value = None if number is None else number.comma if mark == "," else number.point
        plain = _PLAIN_NUMBER.fullmatch(text)
        if text in MISSING_MARKS:
            distinct[i] = np.nan
        elif number is None or value is None or (value and number.unit not in units):
            all_numbers = False
            if plain:  # 1.5 among decimal commas must not pass for a number later
                distinct[i] = f"{text} (unlike the cells around it)"
        elif not plain or value != number.point:
            distinct[i] = str(value).removesuffix(".0")
            notes = notes or [f"In column {column.name!r}, {text!r} is read as {distinct[i]}."]
    cells[is_text] = distinct[codes]
    return pd.Series(cells.astype(np.float64) if all_numbers else cells, column.index), notes


def _is_doubtful(number: Number) -> bool:
    return number.point != number.comma and None not in number


def _units(numbers: Iterable[Number]) -> set[str]:
    """The units that may share a column: percent alone, or one currency and bare numbers."""
    ranked = [unit for unit, _ in Counter(number.unit for number in numbers).most_common()]
    if ranked[:1] == ["%"]:
        return {"%"}
    return {"", next((unit for unit in ranked if unit not in ("", "%")), "")}
