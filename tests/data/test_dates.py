"""Order, repeats, gaps and continuation of a series' times."""

import numpy as np
import pandas as pd
import pytest

from lepage.data.dates import in_time_order, next_dates, read_times
from lepage.data.seasons import seasonal_periods

DAYS = pd.bdate_range("2023-12-20", periods=40)
MONTHS = pd.date_range("1961-01-01", periods=40, freq="MS")
MINUTES = pd.date_range("2024-01-30 22:00", periods=40, freq="90min")


def series(index):
    return pd.Series(np.arange(len(index), dtype=float), index)


@pytest.mark.parametrize(
    ("dates", "style"),
    [
        *((DAYS, style) for style in ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y"]),
        *((DAYS, style) for style in ["%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%b %d, %Y"]),
        *(
            (DAYS, style)
            for style in ["%A, %B %d, %Y", "%d%b%Y", "%Y年%m月%d日", "%Y-%m-%d 00:00:00+09:00"]
        ),
        *((MONTHS, style) for style in ["%Y-%m", "%Y%m", "%YM%m", "%b %Y", "%b-%y", "%m/%Y"]),
        *((MONTHS, style) for style in ["%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y"]),
        *((MINUTES, style) for style in ["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"]),
    ],
)
def test_spellings_of_dates(dates, style):
    times, _ = read_times(pd.Series(dates.strftime(style)))
    assert list(times) == list(dates)


def test_quarters_serial_days_and_offsets():
    def read(*cells):
        return list(read_times(pd.Series(cells, name="Date"))[0].astype(str))

    assert read("2020Q4", "Q1 2021") == ["2020-10-01", "2021-01-01"]
    assert read(45292, 45293) == ["2024-01-01", "2024-01-02"]
    assert (
        read("2024-03-10T01:30-05:00", "2024-03-10T03:30-04:00")[1] == "2024-03-10 07:30:00+00:00"
    )


def test_ambiguous_dates_are_asked_about():
    column = pd.Series(["03/04/05", "04/04/05", "05/04/05"], name="day")
    with pytest.raises(ValueError, match=r"'03/04/05'.* ambiguous.*`date_order='dmy'`"):
        read_times(column)
    for order, first in {"dmy": "2005-04-03", "mdy": "2005-03-04", "ymd": "2003-04-05"}.items():
        assert read_times(column, order)[0][0] == pd.Timestamp(first)


@pytest.mark.parametrize("cell", ["2024-13-01", "2024-02-30", "soon", "03/04/2024", "12"])
def test_a_wrong_date_is_named(cell):
    with pytest.raises(ValueError, match=f"row 1, column 'd': '{cell}' is not a date"):
        read_times(pd.Series(["2024-01-01", cell, "2024-01-03"], name="d"))


def test_order_and_repeats():
    clean = series(DAYS)
    for given in (clean[::-1], clean.sample(frac=1, random_state=0), pd.concat([clean, clean[:1]])):
        for index in (given.index, given.index.strftime("%Y-%m-%d")):
            ordered, notes = in_time_order(given.set_axis(index))
            assert ordered.to_dict() == clean.to_dict()
            assert list(ordered) == list(clean)
            assert notes
    with pytest.raises(ValueError, match=r"duplicate date.*2023-12-20"):
        in_time_order(pd.concat([clean, clean[:1] + 1]))
    plain = series(pd.Index([5, 2, 2]))
    assert in_time_order(plain)[0] is plain


CALENDARS = {
    "weekdays": DAYS,
    "sunday to thursday": pd.bdate_range("2024", periods=40, freq="C", weekmask="1111001"),
    "days over a change of clocks": pd.date_range("2024-03-01", periods=40, tz="Europe/Berlin"),
    "monday, wednesday and friday": pd.bdate_range(
        "2024", periods=40, freq="C", weekmask="1010100"
    ),
    "half days": pd.date_range("2024", periods=40, freq="12h"),
    "middle and end of the month": pd.date_range("2024", periods=40, freq="SME"),
    "weeks": pd.date_range("2024", periods=40, freq="W"),
    "months": MONTHS,
    "month ends": pd.date_range("2020", periods=40, freq="ME"),
    "quarters": pd.date_range("2020", periods=40, freq="QE"),
    "years": pd.date_range("1900", periods=40, freq="YS"),
    "minutes": MINUTES,
    "periods": pd.period_range("2020-01", periods=40, freq="M"),
    "year numbers": pd.Index(np.arange(1871, 1911), name="year"),
    "halves": pd.Index(np.arange(40) / 2, name="t"),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_gaps_are_filled_and_calendars_continued(name):
    whole = CALENDARS[name]
    assert in_time_order(series(whole))[1] == []
    filled, notes = in_time_order(series(whole.delete(range(12, 20))))
    assert list(filled.index) == list(whole)
    assert list(np.flatnonzero(filled.isna())) == list(range(12, 20))
    assert "1 gap, of 8 steps" in notes[0]
    assert list(next_dates(whole[:33].delete(3), 7)) == list(whole[33:])


def test_holidays_are_no_gaps():
    assert in_time_order(series(DAYS.delete([3, 8])))[1] == []
    filled, notes = in_time_order(series(DAYS.delete(range(8, 13))))
    assert not filled.hasnans
    assert "5 weekdays" in notes[0]


def test_irregular_times_are_pointed_out():
    index = pd.Index(np.random.default_rng(0).exponential(size=30).cumsum(), name="time")
    assert "unevenly" in in_time_order(series(index))[1][0]
    assert list(next_dates(index, 2)) == [1, 2]


@pytest.mark.parametrize(
    ("step", "periods"),
    [
        *[("YS", ()), ("QS", (4,)), ("ME", (12,)), ("W", (52,)), ("D", (7, 365)), ("B", (5,))],
        *[("h", (24, 168)), ("30min", (48, 336)), ("s", ())],
    ],
)
def test_seasonal_periods(step, periods):
    assert seasonal_periods(pd.date_range("2020", periods=30, freq=step).delete(7)) == periods


def test_two_digit_years_do_not_depend_on_today():
    def years(*cells):
        return list(read_times(pd.Series(cells), "dmy")[0].year)

    assert years("31/01/49") + years("31/01/50") == [2049, 1950]
    century = range(1926, 2025)
    assert years(*(f"31/01/{year % 100:02}" for year in century)) == list(century)


def test_an_index_that_looks_like_times_is_never_taken_in_its_order():
    with pytest.raises(ValueError, match="'12 sie 2023' cannot be read"):
        in_time_order(series(["12 sie 2023", "11 sie 2023", "30 kwi 2023"]))
