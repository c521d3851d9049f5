"""Taking a series from price histories and other tables."""

import io

import numpy as np
import pandas as pd
import pytest

import lepage as lp

DAYS = pd.bdate_range("2024-01-02", periods=120)
RETURNS = np.random.default_rng(0).standard_t(3, 119)
PRICES = 100 * np.exp(np.cumsum([0, *RETURNS]) / 100)
YAHOO = pd.DataFrame({"Date": DAYS, "Open": 1.0, "Close": 2.0, "Adj Close": PRICES, "Volume": 9})


def take(table, **options):
    text = table if isinstance(table, str) else table.to_csv(index=False, na_rep="null")
    return lp.take_series(lp.read_table(io.StringIO(text)), **options)


@pytest.mark.parametrize("table", [YAHOO, YAHOO[::-1], YAHOO.sample(frac=1, random_state=0)])
def test_returns_of_a_price_history_in_any_order(table):
    for taken in (take(table, returns=True), lp.take_series(table.set_index("Date"), returns=True)):
        assert taken.facts["column"] == "Adj Close"
        np.testing.assert_allclose(taken.values, RETURNS, atol=1e-10)
        assert list(taken.values.index) == list(DAYS[1:])


def test_a_day_without_a_price_is_a_holiday():
    table = YAHOO.copy()
    table.loc[10, "Adj Close"] = np.nan
    taken = take(table, returns=True)
    assert len(taken.values) == 118
    assert taken.values[DAYS[11]] == pytest.approx(RETURNS[9] + RETURNS[10])
    assert "missing in 1 row, from row 12" in taken.notes[0]


def test_no_return_spans_a_missing_month():
    fred = "observation_date,CPI\n2020-01-01,1\n2020-02-01,.\n2020-03-01,2\n2020-04-01,4\n"
    for text in (fred, fred.replace("2020-02-01,.\n", "")):
        expected = [np.nan, np.nan, 100 * np.log(2)]
        np.testing.assert_allclose(take(text, returns=True).values, expected)


def test_prices_are_told_from_returns():
    assert "`returns=True`" in take(YAHOO).notes[0]
    for values in (RETURNS, np.sort(RETURNS), np.abs(RETURNS)):
        assert not take(pd.DataFrame({"r": values})).notes


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("year,flow\n1873,7\n1872,6\n1871,4\n", ["1871", "1872", "1873"]),
        ("year,month,v\n2021,1,7\n2020,12,6\n2020,11,4\n", ["2020-11-01", "2020-12-01"]),
        ("d,clock,v\n2024-01-02,9:10,7\n2024-01-02,9:05,6\n2024-01-02,9:00,4\n", []),
        (",v\n192609,7\n192608,6\n192607,4\n", ["1926-07-01"]),
        ("Date,v\n1872.01,7\n1871.12,6\n1871.11,4\n", ["1871-11-01"]),
        ("year,month,day,hour,v\n2020,1,1,2,7\n2020,1,1,1,6\n2020,1,1,0,4\n", []),
        ("clock,v\n9:59,4\n10:00,6\n10:01,7\n", ["1", "2", "3"]),
        ("timestamp,v\n1704326400000,7\n1704240000000,6\n1704153600000,4\n", ["2024-01-02"]),
        (",v\n0,4\n1,6\n2,7\n", ["1", "2", "3"]),
    ],
)
def test_times_and_counters_are_not_the_series(text, times):
    values = take(text).values
    assert list(values) == [4, 6, 7]
    assert list(values.index.astype(str))[: len(times)] == times


def test_a_measured_time_is_a_series():
    assert list(take("id,time\n1,0.5\n2,0.25\n3,4\n").values) == [0.5, 0.25, 4]


def test_a_sample_needs_no_dates():
    text = "date,r\n03/04/05,1\n03/04/05,5\n01/02/03,2\n"
    for options in ({"spacing": "none"}, {"date": "none"}):
        assert list(take(text, **options).values) == [1, 5, 2]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1.5,2\n3,4\n", {}, "`column=` among 'a', 'b'"),
        ("Datum,v\n15 sie 2024,1.5\n14 sie 2024,2\n", {}, "row 2.*names in English.*date='none'"),
        ("m,v\nMar,1.5\nFeb,2\nJan,4\n", {}, "'Mar'.*not a date.*date='reversed'"),
        ("a,b\nx,y\n", {}, "no column holds numbers"),
        ("p\n3\n0\n2\n", {"returns": True}, "row 3, column 'p': '0' is not a positive price"),
        ("a,b\n1,\n2,\n", {"column": "b"}, "no values"),
        ("date,p\n2024-01-02,1\n2024-01-02,2\n", {}, "duplicate date.*2024-01-02"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(ValueError, match=message):
        take(text, **options)


@pytest.mark.parametrize(
    "times",
    [
        {"unix": [1704326400, 1704240000, 1704153600]},
        {"Year": [2024, 2024, 2023], "Month": ["Feb", "January", "Dec"]},
        {"Year": [2024, 2024, 2023], "Quarter": ["Q2", "Q1", "Q4"]},
        {"year": [2024, 2024, 2023], "quarter": [2, 1, 4]},
        {"Jahr": [2024, 2024, 2023], "Monat": ["März", "Jänner", "Dez"]},
        {"jour": ["1er août 2024", "31 juil. 2024", "30 juin 2024"]},
        {"x": ["2 de enero de 2024", "29 de diciembre de 2023", "1 de agosto de 2023"]},
        {"date": [22024, 12024, 122023]},
    ],
)
def test_other_ways_to_give_the_time_are_put_in_order(times):
    assert lp.take_series(times | {"y": [7.5, 2.5, 4.0]}).values.dropna().tolist() == [4, 2.5, 7.5]


def test_a_month_that_cannot_be_read_is_named():
    with pytest.raises(ValueError, match="'2020 Maj' is not a date"):
        lp.take_series({"Year": [2020, 2020], "Month": ["Apr", "Maj"], "y": [1.5, 2.5]})


@pytest.mark.parametrize(
    ("heading", "other"),
    [
        ("x", range(100101, 100107)),
        ("x", [10105, 10230, 10150, 10411, 10320, 10207]),
        ("balance", [12800, 12500, 12000, 11500, 11000, 10400]),
        ("zip", [10128, 10119, 10115, 10112, 10103, 10101]),
        ("id", [10132004, 10132002, 10132001, 10132005, 10132009, 10132010]),
        ("subject", [1012001, 1012002, 1012003, 1022001, 1022002, 1032001]),
        ("accommodation", [111250, 110480, 120100, 101875, 100990, 122400]),
        ("accommodation", [45120, 44870, 43300, 41950, 40010, 38760]),
        *(
            (heading, [11250, 10480, 12100, 11875, 10990, 12400])
            for heading in ("updates", "stamp duty", "mandate", "data")
        ),
    ],
)
def test_numbers_that_could_be_dates_by_chance_are_not(heading, other):
    taken = lp.take_series({heading: other, "y": PRICES[:6]}, "y")
    assert taken.values.index.name == "step" and taken.values.tolist() == PRICES[:6].tolist()


def test_a_clock_of_six_digits_is_no_date():
    times = [100105, 100112, 100120, 100131, 100145, 100159]
    assert lp.take_series({"timestamp": times, "y": PRICES[:6]}).values.index.tolist() == times


@pytest.mark.parametrize(("style", "step"), [("%d%m%y", "MS"), ("%m%d%y", "B")])
def test_dates_that_lost_their_first_zero_are_no_serial_days(style, step):
    days = pd.date_range("2022-03-01", periods=30, freq=step)
    taken = lp.take_series({"Date": days.strftime(style).astype(int), "y": PRICES[:30]})
    assert taken.values.index.tolist() == days.tolist()


def test_a_second_row_of_words_is_offered_as_the_header():
    frame = lp.read_table(
        io.StringIO("Station,Weather,Data\nsite,rain,wind\na,1,2\nb,3,4\nc,5,7\n")
    )
    assert "`header=2`" in frame.attrs["notes"][0]
    frame = lp.read_table(io.StringIO("Details,,Values\nday,site,rain\n1,a,2\n2,b,4\n3,c,7\n"))
    assert list(frame) == ["day", "site", "rain"] and "`header=1`" in frame.attrs["notes"][0]
    frame = lp.read_table(io.StringIO("day,,rain\n(d),(name),(mm)\n1,a,2\n2,b,4\n3,c,7\n"))
    assert list(frame) == ["day", "column2", "rain"]


def test_nameless_row_labels_are_no_series():
    assert lp.take_series({"column1": [0, 2, 7], "y": [1.5, 0.5, 2.5]}).facts["column"] == "y"


@pytest.mark.parametrize(
    "times",
    [
        *(DAYS.as_unit(unit).asi8 for unit in ("s", "ms", "us", "ns")),
        *map(
            DAYS.strftime, ["%Y%m%d", "%Y%m%d%H%M", "%d.%m.%y", "%Y. %m. %d.", "%b %d %Y 4:00 PM"]
        ),
        *map(DAYS.strftime, ["%d%m%Y", "%m%d%Y", "%d%m%y", "%y%m%d"]),
        DAYS.strftime("%d%m%Y").astype(int),
        (DAYS - pd.Timestamp("1899-12-30")).days,
        range(1900, 2020),
    ],
)
def test_newest_first_under_any_heading(times):
    table = pd.DataFrame({"Kurs": PRICES, "Wann": times})[::-1]
    values = take(table, returns=True).values.dropna()
    assert len(values) > 90 and np.isin(values.round(8), RETURNS.round(8)).all()


@pytest.mark.parametrize(
    "style",
    [
        *("%d sie %y", "%G-W%V-%u", "%d %B roku %Y", "%j/%Y"),
        *("%m/%d", "%d %b", "%b %d", "%a %d %b", "%m月%d日"),
    ],
)
def test_times_that_cannot_be_read_are_refused(style):
    table = pd.DataFrame({"Wann": DAYS.strftime(style), "Kurs": PRICES})[::-1]
    with pytest.raises(ValueError, match=r"column 'Wann'.*`date='reversed'`"):
        take(table, returns=True)
    np.testing.assert_allclose(take(table, returns=True, date="reversed").values, RETURNS)


@pytest.mark.parametrize("days", [DAYS, pd.date_range(DAYS[0], DAYS[-1])])
def test_blank_holidays_are_no_gaps(days):
    rates = pd.Series(RETURNS, DAYS[1:]).drop(DAYS[[9, 33, 70]])
    taken = take(rates.reindex(days).rename_axis("DATE").to_frame("rate").reset_index())
    assert taken.values.to_dict() == pytest.approx(rates.to_dict())


@pytest.mark.parametrize(("how", "value"), [("first", 2), ("last", 5), ("mean", 3.5)])
def test_a_time_twice(how, value):
    text = "at,v\n" + "".join(f"2024-10-27 0{h}:00,{v}\n" for h, v in ["11", "22", "25", "34"])
    with pytest.raises(ValueError, match="`duplicates="):
        take(text)
    assert take(text, duplicates=how).values.tolist() == [1, value, 4]


def test_day_and_month_are_no_fraction():
    with pytest.raises(ValueError, match=r"column 'Date'.*`date='reversed'`"):
        take(pd.DataFrame({"Date": DAYS.strftime("%d.%m"), "Close": PRICES}))
