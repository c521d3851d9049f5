"""Numbers as people write them: 1.234,5, 1 234.5, (12), 12-, −3, $4 and 1.5%."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

# One slip such as 1,5 must not turn a column of 1.234s into thousands: a decimal mark needs one
# cell that proves it for every so many that could go either way.
DOUBTS_PER_PROOF = 20
UNITS = "%$€£¥₹"
LOOKS_NUMERIC = re.compile(
    rf"[-+−–(<>{UNITS}\s]*([.,]?\d(?:[\d.,'’]|\s\d\d)*)([eE][-+]?\d+)?[-){UNITS}\s]*"
)
_DIGITS = {  # in groups of three, or Indian groups of two and then three
    mark: re.compile(rf"(\d*|[1-9]\d?\d?([{other}'’\s]\d\d\d?)*[{other}'’\s]\d\d\d)([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}


def decimal_marks(cell: str) -> str:
    """The decimal marks under which a cell is a number."""
    found = LOOKS_NUMERIC.fullmatch(cell)
    return "".join([mark for mark in ".," if found and _DIGITS[mark].fullmatch(found[1])])


def proved_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that the cells prove, if they prove one."""
    votes = Counter(decimal_marks(cell) for cell in cells if "." in cell or "," in cell)
    mark = max(".,", key=votes.__getitem__)
    return mark if votes[mark] and votes[mark] * DOUBTS_PER_PROOF >= votes[".,"] else None


def spelt_numbers(text: pd.Series, mark: str) -> pd.Series:
    """The cells' values: NaN for what is no number, or one in another unit than the rest."""
    plain = text.str.fullmatch(rf"-?[0-9]+([{mark}][0-9]+)?")  # most cells need none of the rest
    simple, size, text = text[plain], len(text), text[~plain]
    unit = text.str.replace(f"[^{UNITS}]", "", regex=True)
    usual = next(iter(unit[unit != ""].mode()), "")
    # Percentages stand alone, but bare numbers may share a column with one currency.
    if 2 * (unit == "%").sum() > size:
        fits, simple = unit == "%", simple.where(simple == "0", "")
    else:
        fits = unit.isin(["", usual]) & (unit != "%")
    text = text.where(fits & ~text.str.contains("[²³¹⁰-₉]"), "").str.normalize("NFKC")  # 10² ≠ 102
    for old, new in {f" ?[{UNITS}] ?": "", "[−–]": "-", r"^\((.*)\)$|^(.*)-$": r"-\1\2"}.items():
        text = text.str.replace(old, new, regex=True)
    text = text.where(text.str.fullmatch(rf"[-+]?{_DIGITS[mark].pattern}([eE][-+]?\d+)?"), "")
    text = text.str.replace(rf"[^-+eE\d{mark}]", "", regex=True)
    text = pd.concat([simple, text]).str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype(float).reindex(plain.index)
