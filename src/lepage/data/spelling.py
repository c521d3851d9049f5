"""Numbers as people write them: 1.234,5, 1 234.5, (12), 12-, −3, $4 and 1.5%."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lepage.numerics.types import Floats

# One slip such as 1,5 must not turn a column of 1.234s into thousands: a decimal mark needs one
# cell that proves it for every so many that could go either way.
DOUBTS_PER_PROOF = 20
UNITS = "%$€£¥₹"
_DIGITS = {  # in groups of three, or Indian groups of two and then three
    mark: rf"[-+]?(\d*|[1-9]\d?\d?([{other}' ]\d\d\d?)*[{other}' ]\d\d\d)([{mark}]\d*)?"
    r"([eE][-+]?\d+)?"
    for mark, other in (".,", ",.")
}


def readings(cells: Sequence[str]) -> dict[str, Floats]:
    """The cells' values under each decimal mark: NaN for no number, or one in another unit."""
    text = pd.Series(cells, dtype=str).str.replace("[²³¹⁰-₉]", "?", regex=True)  # 10² is not 102
    text = text.str.normalize("NFKC").str.replace("[−–]", "-", regex=True).str.replace("’", "'")
    unit = text.str.replace(f"[^{UNITS}]", "", regex=True)
    usual = next(iter(unit[unit != ""].mode()), "")
    # Percentages stand alone, but bare numbers may share a column with one currency.
    same = (unit == "%") | (text == "0") if 2 * (unit == "%").sum() > len(unit) else unit == ""
    same |= (unit == usual) & (usual != "%")
    text = text.str.replace(f" ?[{UNITS}] ?", "", regex=True).str.strip()
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    text = text.str.replace(r"^(.*)-$", r"-\1", regex=True)
    found = {}
    for mark, other in (".,", ",."):
        digits = text.where(same & text.str.fullmatch(_DIGITS[mark]), "")
        digits = digits.str.replace(f"[{other}' ]", "", regex=True).str.replace(",", ".")
        found[mark] = pd.to_numeric(digits, errors="coerce").to_numpy(float, na_value=np.nan)
    return found


def decimal_mark(found: dict[str, Floats]) -> str | None:
    """The decimal mark that some ``readings`` prove, if they prove one."""
    proofs = {a: np.sum(np.isnan(found[b]) & ~np.isnan(found[a])) for a, b in (".,", ",.")}
    doubts = np.sum(np.abs(found["."] - found[","]) > 0)
    mark = max(proofs, key=proofs.__getitem__)
    return mark if proofs[mark] and proofs[mark] * DOUBTS_PER_PROOF >= doubts else None
