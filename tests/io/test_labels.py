"""Labels are text, and no row with values is lost."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import lepage as lp

AWKWARD = [
    *("null", "NULL", "None", "nan", "NaN", "N/A", "#N/A", "-", "?", ".", "TRUE", "true", "inf"),
    *("1.1", "1.10", "007", "7", "1E5", "1e5", "-0", "+1", "1,5", "(2)", "3%", "$4", "12-", "−1"),
    *("Total", "Somme", "Sum", "Average", "Mean", "SD", "Max", "n", "All", "East Total"),
    *("1234567890123456789", "1234567890123456790", "2024-01-31", "Q1", "#1", "# two", "Note:"),
    *("Köln", "日期", "€", "=A1", "a;b", "a|b", "it's", "\\", "<b>", "x", "y", "Source: me"),
    *("a, b", 'say "NA"', '"', "two\nlines", "a\tb"),
]


def read(text, **options):
    return lp.read_table(io.StringIO(text), **options)


@pytest.mark.parametrize("seed", range(5))
def test_random_tables_keep_every_row_and_label(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        size = rng.integers(3, 40)
        pool = rng.choice(AWKWARD, rng.integers(1, 8), replace=False).tolist()
        columns = {"g": rng.permutation([*rng.choice(pool, size - 1), "oak"]).tolist()}
        columns |= {
            name: rng.normal(size=size).round(6).tolist() for name in "xy"[rng.integers(2) :]
        }
        columns = {name: columns[name] for name in rng.permutation(list(columns)).tolist()}
        text = io.StringIO()
        csv.writer(
            text,
            delimiter=",;\t"[rng.integers(3)],
            quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC][rng.integers(3)],
            lineterminator=["\n", "\r\n"][rng.integers(2)],
        ).writerows([columns, *zip(*columns.values(), strict=True)])
        data = text.getvalue().encode(["utf-8", "utf-8-sig", "utf-16"][rng.integers(3)])
        assert lp.read_table(io.BytesIO(data)).to_dict("list") == columns, text.getvalue()


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("north NA south", {}, "north - south"),
        ("north NA south", {"missing": ""}, "north NA south"),
        ("EMEA NA APAC", {}, "EMEA NA APAC"),
        ("EMEA NA Other", {}, "EMEA NA Other"),
        ("EMEA NA APAC", {"missing": "NA"}, "EMEA - APAC"),
        ('"EU" NA "AS"', {}, "EU - AS"),
        ('"EU" NA "NA"', {}, "EU - NA"),
        ('"north" "NA" "south"', {}, "north NA south"),
        ("1.10 NA 2", {"labels": ["g"]}, "1.10 - 2"),
    ],
)
def test_na(cells, options, expected):
    rows = "".join(f"{cell},{i}.5\n" for i, cell in enumerate(cells.split()))
    frame = read("g,y\n" + rows, **options)
    assert " ".join(frame["g"].fillna("-")) == expected
    assert "missing" in options or any("NA (1 row)" in note for note in frame.attrs["notes"])


def test_labels_that_are_asked_for():
    text = "ver,year,y\n1.10,2020,1\n1.20,2021,2\n"
    frame = read(text, labels=["VER", "year"])
    assert frame.to_dict("list") == {"ver": ["1.10", "1.20"], "year": [2020, 2021], "y": [1, 2]}
    assert read(text)["ver"].tolist() == [1.1, 1.2]


VALUES = pd.DataFrame(np.random.default_rng(0).gamma(2, size=(20, 2)).round(2), columns=["x", "y"])
ROWS = "".join(f"item {i},{x},{y}\n" for i, (x, y) in enumerate(VALUES.to_numpy()))


@pytest.mark.parametrize("name", ["Total", "Average", "Sum", "Somme", "SD", "Yhteensä", "n"])
def test_a_label_alone_drops_no_row(name):
    for text in (f"{ROWS}{name},7.25,1.5\n", f"{name},7.25,1.5\n{ROWS}"):
        assert len(read("g,x,y\n" + text)) == 21


@pytest.mark.parametrize(
    "block",
    [
        {"Total": "sum"},
        {"Yhteensä": "sum"},
        {"": "sum"},
        {"Average": "mean"},
        {"Mean": "mean", "SD": "std", "n": "count", "Min": "min"},
    ],
)
def test_arithmetic_drops_a_summary(block):
    rows = (
        f"{name},{x:.2f},{y:.2f}\n" for name, how in block.items() for x, y in [VALUES.agg(how)]
    )
    frame = read(f"g,x,y\n{ROWS}{''.join(rows)}")
    np.testing.assert_array_equal(frame[["x", "y"]], VALUES)
    assert "from row 22" in frame.attrs["notes"][0]


def test_a_bare_number_is_never_a_total():
    assert len(read("y\n" + "\n".join(map(str, [*VALUES["y"], VALUES["y"].sum().round(2)])))) == 21


@pytest.mark.parametrize("levels", ["None Some All", "Poor Average Good", "Min Mid Max"])
def test_an_answer_that_sounds_like_a_summary_is_kept(levels):
    rng = np.random.default_rng(0)
    for _ in range(10):
        table = pd.DataFrame({"g": rng.choice(levels.split(), 30), "y": rng.poisson(3, 30)})
        assert len(read(table.to_csv(index=False))) == 30


def test_a_name_that_agrees_by_chance_is_kept():
    assert len(read("state,seats\nOH,1\nOR,5\nPA,3\nSD,2\nTX,1\nUT,5\n")) == 6  # their SD is 2
    assert len(read("who,mark\nAl,5\nBo,3\nCy,4\nMax,5\n")) == 4


@pytest.mark.parametrize("cells", ["5 p,6 p", "***,***"])
def test_faulty_values_under_the_header_are_no_units(cells):
    assert len(read(f"g,x,y\nfirst,{cells}\n{ROWS}")) == 21


def test_one_wrong_subtotal_does_not_keep_the_others():
    text = "".join(f"a,{i}\nb,2\nTotal,{i + 2 + (i == 3) * 9}\n" for i in range(1, 6))
    assert read("g,y\n" + text)["g"].value_counts().to_dict() == {"a": 5, "b": 5, "Total": 1}
