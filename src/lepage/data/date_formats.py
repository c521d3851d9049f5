"""Dates as people write them, and the orders of day, month and year that a column allows."""

import re
import warnings

import numpy as np
import pandas as pd

from lepage.data.columns import MISSING_MARKS, sample, wrong_cell

DATE_ORDERS = {"ymd": "year/month/day", "dmy": "day/month/year", "mdy": "month/day/year"}
FUTURE_YEARS = 20  # a two-digit year that would lie further ahead belongs to the last century

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_OFFSET = r"Z|[-+]\d\d(?::?\d\d)?"
_TIME = rf"(?:(?:T|,? +)\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm])? ?(?:{_OFFSET}|[A-Z]{{3,4}})?)?"
_NUMERIC = re.compile(rf"(\d{{1,4}})([-/.])(\d{{1,2}})\2(\d{{1,4}})({_TIME})")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])|Q([1-4])[- ]?(\d{4})", re.IGNORECASE)
_DATE = re.compile(
    rf"{_NUMERIC.pattern}|{_QUARTER.pattern}|\d{{4}}[-/M]\d\d|\d\d?/\d{{4}}"
    rf"|([a-z]{{3,9}},? )?(\d{{1,4}}[-/ ]?{_MONTH}([-/, ]*\d{{1,4}})?"
    rf"|{_MONTH}[-/ ](\d\d?,? )?\d{{2,4}}){_TIME}",
    re.IGNORECASE,
)


def looks_like_date(text: str) -> bool:
    """Whether a cell has the shape of a date."""
    return _DATE.fullmatch(text) is not None


def holds_dates(column: pd.Series) -> bool:
    """Whether a column is meant as dates: it has such a type, or most of its cells look so."""
    if column.dtype.kind != "O":
        return column.dtype.kind == "M"
    cells = sample(column)
    return 2 * sum(map(looks_like_date, cells)) > len(cells)


def date_readings(column: pd.Series, date_order: str | None = None) -> dict[str, pd.DatetimeIndex]:
    """Each distinct way to read all of a column as dates, by its order; NaT where missing."""
    if column.dtype.kind == "M":
        return {"ymd": pd.DatetimeIndex(column)}
    text = column.astype(str).str.strip()
    text = text.mask(column.isna() | text.isin(MISSING_MARKS))
    first = next((cell for cell in sample(text) if looks_like_date(cell)), "")
    match = _NUMERIC.fullmatch(first)
    if match and len(match[1]) <= 2:
        orders = ["dmy", "mdy"] if len(match[4]) == 4 else list(DATE_ORDERS)
        tried = {
            order: _in_order(text, order) for order in ([date_order] if date_order else orders)
        }
    else:
        tried = {"ymd": _unambiguous(text, first)}
    faults = {order: dates.isna() & text.notna().to_numpy() for order, dates in tried.items()}
    readings: dict[str, pd.DatetimeIndex] = {}
    for order, dates in tried.items():
        if not faults[order].any() and not any(dates.equals(seen) for seen in readings.values()):
            readings[order] = dates
    if not readings:
        nearest = min(faults, key=lambda order: faults[order].sum())
        like = f" in the order {DATE_ORDERS[nearest]}" if match else ""
        like += "" if first else "; write dates as 2024-01-31, or ignore them with `date='none'`"
        raise wrong_cell(column, faults[nearest], f"is not a date{like}")
    return readings


def _in_order(text: pd.Series, order: str) -> pd.DatetimeIndex:
    """Dates such as 03/04/05, rewritten with the year first."""
    parts = text.str.extract(f"^{_NUMERIC.pattern}$")
    year, month, day = (parts[(0, 2, 3)[order.index(part)]] for part in "ymd")
    return _parse(_full_years(year) + "-" + month + "-" + day + parts[4], "ISO8601")


def _full_years(year: pd.Series) -> pd.Series:
    last = f"{(pd.Timestamp.now().year + FUTURE_YEARS) % 100:02}"
    century = np.where(year.fillna("") <= last, "20", "19")
    return year.where(year.str.len() != 2, century + year.fillna(""))


def _unambiguous(text: pd.Series, first: str) -> pd.DatetimeIndex:
    if _QUARTER.fullmatch(first):
        text = text.str.replace(_QUARTER, r"\1\4Q\2\3", regex=True)
    elif short := re.fullmatch(rf"(\d\d?[-/ ]?)?{_MONTH}[-/ ]?\d\d", first, re.IGNORECASE):
        # Spreadsheets' 31-Jan-24 and Jan-24 end in the year.
        text = ("" if short[1] else "1 ") + text.str[:-2] + _full_years(text.str[-2:])
    else:
        text = text.str.replace(r"^(\d{4})M", r"\1-", regex=True) if "M" in first else text
    return _parse(text, "ISO8601")


def _parse(text: pd.Series, style: str) -> pd.DatetimeIndex:
    """Dates by the fast parser where it can, and cell by cell elsewhere."""
    # Where clocks have offsets, a date without a time of day keeps its own day.
    zoned = any(re.search(rf":\d\d(\.\d+)? ?({_OFFSET})$", cell) for cell in sample(text))
    if zoned and text.dropna().str.contains("[ T]00:00:00").all():
        text, zoned = text.str.replace(r"[ T]00:00:00.*", "", regex=True), False
    dates = pd.to_datetime(text, format=style, errors="coerce", utc=True)
    rest = text[dates.isna() & text.notna()]
    # The lenient parser would swap an impossible month with the day, and complete a fragment.
    rest = rest[rest.map(lambda cell: looks_like_date(cell) and not _swapped(cell)).astype(bool)]
    if len(rest):
        with warnings.catch_warnings(action="ignore"):
            slow = pd.to_datetime(rest, format="mixed", errors="coerce", utc=True)
        dates = dates.dt.as_unit("us").mask(text.index.isin(rest.index), slow)
    return pd.DatetimeIndex(dates if zoned else dates.dt.tz_localize(None))


def _swapped(cell: str) -> bool:
    match = _NUMERIC.fullmatch(cell)
    return match is not None and (len(match[1]) != 4 or int(match[3]) > 12)
