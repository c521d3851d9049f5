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
_PLAIN = str.maketrans("−–’", "--'")


class Number(NamedTuple):
    """A cell's value if the decimal mark is a point and if it is a comma, and its unit."""

    point: float | None
    comma: float | None
    unit: str


def read_number(text: str) -> Number | None:
    """The readings of a cell, or None if it is no number."""
    if not text.isascii():
        if not all(c.isdecimal() or not c.isnumeric() for c in text):  # 10² is not 102
            return None
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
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
    """A column that the parser left as text, as numbers, with notes on how they were read.

    The decimal mark is ``decimal``, or else the one that the column proves, or else the one proved
    ``elsewhere`` in the file. Without any, 1,234 is ambiguous, and with ``doubt_points`` 1.234 too.
    If some cells are no numbers the column stays text, with the other cells spelt plainly.
    """
    codes, distinct = pd.factorize(column.to_numpy(object))
    # A long file is parsed in blocks, and those without a fault arrive as numbers.
    texts = {i: cell.strip() for i, cell in enumerate(distinct) if isinstance(cell, str)}
    cells = {i: read_number(text) for i, text in texts.items()}
    read = {i: cell for i, cell in cells.items() if cell is not None}
    mark = decimal or decimal_mark(read.values()) or elsewhere
    if mark is None:
        for i, cell in read.items():
            doubtful = cell.point != cell.comma and None not in cell
            if doubtful and (doubt_points or "," in texts[i]):
                fault = f"may be {cell.point:g} or {cell.comma:g}; give --decimal . or --decimal ,"
                raise wrong_cell(column, np.cumsum(codes == i) * (codes == i) == 1, fault)
    units = Counter(cell.unit for cell in read.values())
    unit = max(units, key=units.__getitem__, default="")
    currency = max((u for u in units if u not in ("", "%")), key=units.__getitem__, default="")
    allowed = {"%"} if unit == "%" else {"", currency}
    values = np.append(distinct, np.nan)  # the code of a missing cell is -1
    wrong, example = False, None
    for i, text in texts.items():
        number = cells[i]
        value = None if number is None else number.comma if mark == "," else number.point
        if text in MISSING_MARKS:
            values[i] = np.nan
        elif number is None or value is None or (value and number.unit not in allowed):
            # The mark keeps a stray 1.5 among decimal commas from passing as a number later.
            stray = number is not None and _is_plain(text)
            values[i], wrong = f"{text} (unlike the cells around it)" if stray else text, True
        else:
            values[i] = value
            if example is None and not (_is_plain(text) and float(text) == value):
                example = f"In column {column.name!r}, {text!r} is read as {value:.15g}."
    result = pd.Series(values[codes], column.index, name=column.name)
    if wrong:
        return result.map(_spell, na_action="ignore"), []
    return result.astype(np.float64), [example] if example else []


def _is_plain(text: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text, re.ASCII) is not None


def _spell(value: object) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0")
