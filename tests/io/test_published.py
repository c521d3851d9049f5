"""Files as people publish them: each gives its right answer, or a message whose option works."""

import io
import json
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import lepage as lp
from lepage.cli.main import main
from lepage.data.columns import numbers
from lepage.data.dates import next_dates

FILES = Path(__file__).with_name("files")
ML = ("--noise", "normal", "--method", "ml")


@pytest.fixture
def lepage(capsys):
    def run(command, file, *arguments):
        try:
            main([command, str(FILES / file), *arguments])
        except SystemExit:
            return SimpleNamespace(error=capsys.readouterr().err)
        out = capsys.readouterr().out
        return SimpleNamespace(**json.loads(out)) if "--json" in arguments else out

    return run


def table(file, **options):
    return lp.read_table(FILES / file, **options)


def returns_of(prices):
    return 100 * np.diff(np.log(prices))


@pytest.mark.parametrize("language", ["chinese", "portuguese", "yyyymmdd"])
def test_newest_first(language):
    frame = table(f"newest_first_{language}.csv")
    prices = pd.read_csv(FILES / "newest_first_chinese.csv").iloc[::-1, 1]
    taken = lp.take_series(frame, returns=True, spacing="irregular")
    np.testing.assert_allclose(taken.values, returns_of(prices))


def test_weekend_sessions_cost_no_monday():
    taken = lp.take_series(table("weekend_sessions.csv"), returns=True)
    expected = returns_of(pd.read_csv(FILES / "weekend_sessions.csv")["Close"])
    np.testing.assert_allclose(taken.values, expected)
    assert len(expected) == 59


def test_a_change_of_unit_is_named():
    frame = table("unit_switch.csv")
    row = frame.index[frame["Close"] < 10][0]
    (note,) = lp.take_series(frame, returns=True).notes
    assert f"row {row} " in note and "factor of about 100," in note


def test_twice_a_month():
    times = lp.take_series(table("twice_monthly.csv")).values.index
    assert list(next_dates(times, 3).astype(str)) == ["2023-09-01", "2023-09-15", "2023-10-01"]


def test_labels_are_text(lepage):
    fit = lepage("regress", "region_na.csv", "sales ~ dose + region", *ML, "--json")
    assert fit.n == 24 and "read as a label" in " ".join(fit.notes)
    assert [round(v, 3) for name, v in fit.params.items() if "NA" in name] == [5.094]
    groups = lepage("regress", "versions.csv", "y ~ x", *ML, "--by", "ver", "--json")
    assert list(groups.params) == ["1.1", "1.10", "1.2", "1.20"]
    assert table("versions.csv")["ver"].nunique() == 4
    words = pd.read_csv(FILES / "words.csv", keep_default_na=False)
    assert table("words.csv")["word"].tolist() == words["word"].tolist()
    assert lp.read_counts(FILES / "words.csv") == lp.Counts.from_abundances(words["count"])


def test_rows_come_back_as_they_were_written(lepage):
    out = lepage("cluster", "ids.csv", "--columns", "a", "b", "--draws", "20", "--csv", "-")
    cells = [",".join(line.split(",")[1:7]) for line in out.splitlines()]
    assert cells == (FILES / "ids.csv").read_text().splitlines()
    assert table("ids.csv").loc[2, ["zip", "code", "big"]].tolist() == cells[1].split(",")[1:4]


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("last_row_somme.csv", {}),
        ("last_value_extreme.csv", {}),
        ("year_headings.csv", {"skiprows": 4, "usecols": range(5)}),
        ("comment_header.txt", {"skiprows": 4, "sep": r"\s+", "header": None}),
        ("spaces_and_tab.txt", {"sep": r"\s+", "header": None}),
    ],
)
def test_every_row_and_no_other(file, options):
    expected, frame = pd.read_csv(FILES / file, **options), table(file)
    assert frame.to_numpy().tolist() == expected.to_numpy().tolist()
    assert "header" in options or list(frame) == list(expected)


def test_flagged_numbers_are_no_categories(lepage):
    assert (
        "row 3, column 'rate': '5 p'"
        in lepage("regress", "flagged_numbers.tsv", "gap ~ rate").error
    )


@pytest.mark.parametrize(
    ("arguments", "flag", "rows"),
    [
        (["regress", "two_tables.csv", "VAL ~ MKT", *ML], "--rows", 24),
        (["regress", "footnote.csv", "price ~ div", *ML], "--rows", 20),
        (["regress", "footnote.csv", "price ~ div", *ML], "--missing", 20),
        (["regress", "stars.csv", "Dec ~ Jan", *ML], "--missing", 19),
    ],
)
def test_the_option_that_a_refusal_names_gets_through(lepage, arguments, flag, rows):
    option = re.search(rf"{flag} (\d+ \d+|'.*?'|\S+)", lepage(*arguments).error)[0]
    assert lepage(*arguments, *shlex.split(option), "--json").n == rows


def test_a_clock_among_the_dates():
    with pytest.raises(ValueError, match=r"`missing='16:00'`.*`rows=\(3, 42\)`"):
        lp.take_series(table("clock_row.csv"), returns=True)
    for options in ({"missing": "16:00"}, {"rows": (3, 42)}):
        assert len(lp.take_series(table("clock_row.csv", **options), returns=True).values) == 39


def test_a_second_table_has_its_own_header():
    second = table("two_tables.csv", rows=(31, 32))
    assert second.to_dict("list") == {
        "column1": [2020, 2021],
        "MKT": [11.2, 18.4],
        "VAL": [-3.1, 6.7],
    }


def test_fill_values(lepage):
    assert "--missing -9999" in " ".join(
        lepage("regress", "sentinel.csv", "soil ~ air", *ML, "--json").notes
    )
    assert (
        lepage("regress", "sentinel.csv", "soil ~ air", *ML, "--missing", "-9999", "--json").n == 55
    )
    for mark in (-9999, "-9999.0", ["x", "-9999"]):
        assert np.isnan(numbers(table("sentinel.csv", missing=mark)["air"])).sum() == 5


@pytest.mark.parametrize(
    ("file", "sizes"),
    [
        ("mothur_asv.shared", {"F3D0": 459, "F3D1": 305, "F3D2": 646}),
        ("qiime_metadata.csv", {"gutA": 129, "gutB": 166, "gutC": 135}),
        ("table.biom", {"a": 8, "b": 8}),
    ],
)
def test_samples_of_known_formats(file, sizes):
    assert {name: counts.n for name, counts in lp.read_counts(FILES / file).items()} == sizes


def test_kraken_and_bracken():
    kraken, bracken = (lp.read_counts(FILES / file) for file in ("kraken.report", "bracken.tsv"))
    assert (kraken.n, kraken.k, bracken.n, bracken.k) == (193, 11, 254, 11)
    assert lp.read_counts(FILES / "bracken.tsv", column="kraken_assigned_reads").n == 193
    combined = (
        "name\ttaxonomy_id\ttaxonomy_lvl\ta_num\ta_frac\nx\t7\tS\t3\t0.75\ny\t9\tS\t1\t0.25\n"
    )
    assert lp.read_counts(io.StringIO(combined)) == {"a": lp.Counts.from_abundances([3, 1])}


def test_biom_as_its_makers_write_it(tmp_path):
    biom, h5py = pytest.importorskip("biom"), pytest.importorskip("h5py")
    made = biom.Table(np.array([[5, 0], [1, 2], [1, 3]]), ["7", "8", "9"], ["101", "102"])
    with h5py.File(tmp_path / "t.biom", "w") as file:
        made.to_hdf5(file, "a test")
    expected = [lp.Counts.from_abundances(counts) for counts in ([5, 1, 1], [2, 3])]
    for source in (tmp_path / "t.biom", *map(io.StringIO, (made.to_json("a test"), made.to_tsv()))):
        assert lp.read_counts(source) == dict(zip(["101", "102"], expected, strict=True))
    assert lp.read_counts(tmp_path / "t.biom", column="102") == expected[1]
    with pytest.raises(ValueError, match="not a BIOM table"):
        lp.read_counts(io.BytesIO((tmp_path / "t.biom").read_bytes()[:999]))
