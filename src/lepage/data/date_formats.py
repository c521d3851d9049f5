"""What looks like a time, and pandas' readings of it in each order of day, month and year."""

import re

import numpy as np
import pandas as pd

from lepage.data.columns import MISSING_MARKS, sample, wrong_cell
from lepage.data.spelling import decimal_marks

DATE_ORDERS = {"ymd": "year/month/day", "dmy": "day/month/year", "mdy": "month/day/year"}
LAST_YEAR = 2049  # that two digits can mean
NO_DATES = "`date='none'` takes the rows as oldest first, and `date='reversed'` as newest first"
CLOCK = r"\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm])?"
_ISO = r"\d{4}-\d\d-\d\d"
_MONTH = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|ust|t?ember|ober|[eyt])?"
)
LANGUAGES = "English, German, French, Spanish, Italian, Portuguese and Dutch"
_NAMES = (
    "january jänner janvier enero gennaio janeiro januari",
    "february février fevrier febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "augustus août aout agosto",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
# Each name cut to three letters or more, with the English abbreviation that pandas reads.
_MONTHS = {
    name[:size]: names[:3]
    for names in _NAMES
    for name in names.split()
    for size in range(3 + name.startswith("jui"), len(name) + 1)
}
_WORD = r"[^\W\d_年月日년월일]{3,}"
_OFFSET = r"Z|[-+]\d\d(?::?\d\d)?"
# For the parts of a date with spaces between them: those that leave no doubt, then the others.
_FORMATS = {
    "": "%Y %m %d|%Y%m%d|%Y %b %d|%d %b %Y|%b %d %Y|%d %b %y|%b %d %y"
    "|%Y %m|%m %Y|%Y %b|%b %Y|%b %y",
    "ymd": "%y %m %d",
    "dmy": "%d %m %Y|%d %m %y",
    "mdy": "%m %d %Y|%m %d %y",
}
_REWRITES = {
    r"(?<=\d)(?:st|nd|rd|th|er)\b|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bdel?\b": "",
    _WORD: lambda word: f" {_MONTHS.get(word[0], word[0])} ",
    r"^q([1-4])\W*(\d{4})$": r"\2q\1",
    r"\W*q([1-4])$": lambda quarter: f" {3 * int(quarter[1]) - 2}",
    r"(?:[-/.,\s年月日년월일]|(?<=\d)m(?=\d))+": " ",
}
# In any language: a year, several numbers without words, a number beside a month, or a clock.
_TIMELIKE = re.compile(
    r"(?<![\d.])(1[89]|20)\d\d(?!\d)|^[QW]?\d+([^\dA-Za-z]+|[TQWM])\d+[^A-Za-z]*$"
    rf"|^\d\d?\W*[^\W\d]{{3,}}\W*\d\d$|\b{CLOCK}\b|(?i:\b\d\d?\W?{_MONTH}$|\b{_MONTH}\W\d\d?$)"
)


def looks_like_date(text: str) -> bool:
    """Whether a cell has the shape of a date or time, though perhaps not one that can be read."""
    return bool(_TIMELIKE.search(text)) and not decimal_marks(text)


def looks_timed(column: pd.Series) -> bool:
    """Whether a column has the type of dates, or most of its cells the shape."""
    if column.dtype.kind != "O":
        return column.dtype.kind == "M"
    cells = sample(column)
    return 2 * sum(map(looks_like_date, cells)) > len(cells)


def holds_dates(column: pd.Series) -> bool:
    """Whether, beyond that, most of its cells can be read as dates."""
    if not (timed := looks_timed(column)) or column.dtype.kind == "M":
        return timed
    cells = pd.Series(sample(column))
    if cells.str.match(_ISO).mean() > 0.5:
        return True
    return any(2 * dates.count() > len(cells) for dates in _by_formats(cells, None).values())


def date_readings(column: pd.Series, date_order: str | None = None) -> dict[str, pd.DatetimeIndex]:
    """Each distinct way to read all of a column as dates, by its order; NaT where missing."""
    if column.dtype.kind == "M":
        return {"ymd": pd.DatetimeIndex(column)}
    text = column.astype(str).str.strip().reset_index(drop=True)
    text = text.mask(column.isna().to_numpy() | text.isin(MISSING_MARKS))
    cells = sample(text)
    zoned = any(re.search(rf"{CLOCK} ?({_OFFSET})$", cell) for cell in cells)
    if zoned and text.dropna().str.contains("[ T]00:00:00").all():  # dates keep their own day
        text, zoned = text.str.replace(r"[ T]00:00:00.*", "", regex=True), False
    tried = {}
    if all(re.match(_ISO, cell) for cell in cells):
        tried["ymd"] = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if not tried or tried["ymd"].count() < text.count():
        tried = _by_formats(text, date_order)
    readings: dict[str, pd.DatetimeIndex] = {}
    for order, parsed in tried.items():
        dates = pd.DatetimeIndex(parsed if zoned else parsed.dt.tz_localize(None))
        if parsed.count() == text.count() and not any(map(dates.equals, readings.values())):
            readings[order] = dates
    if not readings:
        nearest = max(tried.values(), key=pd.Series.count)
        fault = f"is not a date{'' if nearest.count() else ' that can be read, such as 2024-01-31'}"
        wrong = nearest.isna() & text.notna()
        if set(re.findall(_WORD, text[wrong].iloc[0].lower())) - set(_MONTHS) and wrong.sum() > 1:
            fault += f" (months are known by their names in {LANGUAGES})"
        raise wrong_cell(column, wrong, fault, [NO_DATES], skippable=True)
    return readings


def months_run_back(column: pd.Series) -> bool:
    """Whether a column holds the names of months alone, mostly each before the one above it."""
    order = [names[:3] for names in _NAMES]
    cells = [str(cell).strip(". ").lower() for cell in column.head(2 * len(order)).dropna()]
    months = [order.index(_MONTHS[cell]) for cell in cells if cell in _MONTHS]
    return len(months) == len(cells) > 2 and bool(np.mean(np.diff(months) % 12 == 11) > 0.5)


def spell_digits(values: pd.Series) -> pd.Series | None:
    """Whole numbers such as 31012024, 310124 or 12024 with their parts apart, if they may be dates.

    A first 0 may have been lost.
    """
    known = values.dropna()
    if not (known.min() > 10_000 and known.max() < 32e6 and (known % 1 == 0).all()):
        return None
    with_year = (known % 10_000).between(1800, 2100).all()
    if (long := known.max() >= 1e6) and not with_year:
        return None
    if not long and with_year and known.max() < 130_000:
        parts = [values // 10_000, values % 10_000]
    else:
        year = 10_000 if long else 100
        parts = [values // (100 * year), values // year % 100, values % year]
        if not parts[1].dropna().between(1, 31).all():
            return None
    first, *others = (part.map("{:02.0f}".format) for part in parts)
    return first.str.cat(others, sep="/").where(values.notna())


def _by_formats(text: pd.Series, date_order: str | None) -> dict[str, pd.Series]:
    """The times in the orders that read the most of them, each by its best format."""
    clock = rf"^(.*?)(?:[T, ]+({CLOCK} ?(?:{_OFFSET})?)(?: ?[A-Z]{{3,4}})?)?$"
    parts = text.astype(object).str.extract(clock)
    since_midnight = pd.to_datetime(
        "1970-01-01 " + parts[1].fillna("00:00"), format="mixed", errors="coerce", utc=True
    ) - pd.Timestamp("1970-01-01", tz="UTC")
    days = pd.Series(spelt := parts[0].dropna().unique(), spelt, object).str.lower()
    for pattern, replacement in _REWRITES.items():
        days = days.str.replace(pattern, replacement, regex=True)
    days, best = days.str.strip(), {}
    some = days.iloc[:: len(days) // 20 + 1]
    shapes = {(day.count(" "), bool(re.search("[a-z]", day))) for day in some}
    for order in [date_order] if date_order else DATE_ORDERS:
        styles = f"{_FORMATS[order]}|{_FORMATS['']}".split("|")
        styles = [s for s in styles if (s.count(" "), "%b" in s) in shapes] or styles[:1]
        counts = {s: pd.to_datetime(some, format=s, errors="coerce").count() for s in styles}
        best[order] = max(counts.items(), key=lambda item: item[1])
    most = max(count for _, count in best.values())
    return {
        order: _parse(days, style).reindex(parts[0]).set_axis(text.index) + since_midnight
        for order, (style, count) in best.items()
        if count == most
    }


def _parse(days: pd.Series, style: str) -> pd.Series:
    dates = pd.to_datetime(days, format=style, errors="coerce", utc=True).dropna()
    if "%y" not in style or dates.empty:
        return dates
    years = (dates.dt.year - LAST_YEAR - 1) % 100 + LAST_YEAR - 99
    running = np.unwrap(years, period=100)  # a series from 1926 to 2024 runs past the pivot
    if pd.Index(running * np.sign(running[-1] - running[0])).is_monotonic_increasing:
        years[:] = running - running.max() + years.iloc[running.argmax()]
    elif style == "%b %y" and (years % 100).between(1, 31).all():  # Jan 31, Feb 01: days, not years
        return dates.iloc[:0]
    days = years.astype(str) + dates.dt.strftime("-%m-%d")
    return pd.to_datetime(days, format="ISO8601", errors="coerce", utc=True)
