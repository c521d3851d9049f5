"""Numbers as people write them: 1.234,5, 1 234.5, (12), 12-, −3, $4 and 1.5%."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from lepage.models.columns import MISSING_MARKS, wrong_cell

# One slip such as 1,5 must not turn a column of 1.234s into thousands: a decimal mark needs one
# cell that proves it for every so many that could go either way.
DOUBTS_PER_PROOF = 20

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
    if _PLAIN_NUMBER.fullmatch(text) and text[-4:-3] != ".":  # the usual case, quickly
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
    codes, distinct = pd.factorize(column.to_numpy(object))
    # A long file is parsed in blocks, and those without a fault arrive as numbers.
    texts = {i: cell.strip() for i, cell in enumerate(distinct) if isinstance(cell, str)}
    read = {i: number for i, text in texts.items() if (number := read_number(text))}
    mark = decimal or decimal_mark(read.values()) or elsewhere
    for i, number in read.items() if mark is None else ():
        doubtful = number.point != number.comma and None not in number
        if doubtful and (doubt_points or "," in texts[i]):
            readings = f"{number.point:g} or {number.comma:g}"
            fault = f"is ambiguous: it may be {readings}; give --decimal . or --decimal ,"
            raise wrong_cell(column, codes == i, fault)
    units = _units(read.values())
    cells = np.append(distinct, np.nan)  # the code of a missing cell is -1
    notes: list[str] = []
    all_numbers = True
    for i, text in texts.items():
        value = (read[i].comma if mark == "," else read[i].point) if i in read else None
        if text in MISSING_MARKS:
            cells[i] = np.nan
        elif value is None or (value and read[i].unit not in units):
            all_numbers = False
            if _PLAIN_NUMBER.fullmatch(text):  # 1.5 among decimal commas must not pass later
                cells[i] = f"{text} (unlike the cells around it)"
        elif not (_PLAIN_NUMBER.fullmatch(text) and float(text) == value):
            cells[i] = str(value).removesuffix(".0")
            notes = notes or [f"In column {column.name!r}, {text!r} is read as {cells[i]}."]
    if all_numbers:
        return pd.Series(cells.astype(np.float64)[codes], column.index), notes
    return pd.Series(cells[codes], column.index).map(str, na_action="ignore"), notes


def _units(numbers: Iterable[Number]) -> set[str]:
    """The units that may share a column: percent alone, or one currency and bare numbers."""
    ranked = [unit for unit, _ in Counter(number.unit for number in numbers).most_common()]
    if ranked[:1] == ["%"]:
        return {"%"}
    return {"", next((unit for unit in ranked if unit not in ("", "%")), "")}
