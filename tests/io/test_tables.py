"""One table, saved in many ways, reads as the same values."""

import datetime
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import lepage as lp
from lepage.data.columns import holds_numbers, numbers
from lepage.io import parse

CITIES = ["Köln", "New York", "Oslo", "Köln", "Oslo"]
X = [-0.125, 1.5, 2.25, -3.0, 0.75]
Y = [1234.5, -20.25, 3.0, 1234567.75, 500.0]
ROWS = [
    ["city", "x", "y"],
    *([city, str(x), str(y)] for city, x, y in zip(CITIES, X, Y, strict=True)),
]


def save(rows=ROWS, separator=",", end="\n", number=str):
    def quote(cell):
        return f'"{cell}"' if separator[0] in cell else cell

    header, *body = rows
    cells = [header, *([city, *map(number, values)] for city, *values in body)]
    return "".join(separator.join(map(quote, row)) + end for row in cells)


def read(text, **options):
    return lp.read_table(io.BytesIO(text if isinstance(text, bytes) else text.encode()), **options)


def german(cell):
    return f"{float(cell):,}".translate(str.maketrans(",.", ".,"))


CLEAN = save()
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "plain": CLEAN,
    "windows": save(end="\r\n"),
    "old mac": save(end="\r"),
    "doubled line ends": save(end="\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "tabs": save(separator="\t"),
    "bars": save(separator="|"),
    "spaces": save(separator=" "),
    "padded": save(separator=", ").replace("\n", " \n"),
    "decimal commas": save(separator=";", number=lambda cell: cell.replace(".", ",")),
    "quoted decimal commas": save(number=lambda cell: cell.replace(".", ",")),
    "thousands points": save(separator=";", number=german),
    "thousands spaces": save(separator=";", number=lambda c: german(c).replace(".", "\u202f")),
    "thousands commas": save(number=lambda cell: f"{float(cell):,}"),
    "swiss": save(number=lambda cell: f"{float(cell):,}".replace(",", "’")),
    "accountants": save(number=lambda c: f"(${c[1:]})" if c[0] == "-" else f"${c}"),
    "typographic minus": save(number=lambda cell: cell.replace("-", "−")),
    "percent": save(number=lambda cell: cell + "%"),
    "title": "Sales by city, 2024\n\n" + CLEAN,
    "padded title": "Sales by city,,\n,,\n" + CLEAN + ",,\n,,\n",
    "export details": "Exported:,2024-01-31\nRows:,5\n" + CLEAN,
    "comments": "# made by hand, in 2024, quickly\n# units: m\n" + CLEAN,
    "excel hint": "sep=;\n" + save(separator=";"),
    "group names": ",Measured,\n" + CLEAN,
    "units": f"{HEADER}\n,kg,EUR\n{BODY}",
    "blank row": CLEAN.replace("Oslo", "\nOslo", 1),
    "total": CLEAN + "Total,1.375,1236285\n",
    "total first": f"{HEADER}\nTotal,1.375,1236285\n{BODY}",
    "subtotal": CLEAN.replace("Oslo", "Subtotal,1.375,1214.25\nOslo", 1),
    "comment among the values": CLEAN.replace("Oslo", "# recalibrated\nOslo", 1),
    "footnote": CLEAN + "\nSource: the city offices\n",
    "title with a year": "Sales, Europe, 2024\n" + CLEAN,
    "year as a title": "2024\n" + CLEAN,
    "details under a title": "Series,Sales,EU\nUnit:,1,1\nID:,a,b\n" + CLEAN,
    "statistics": CLEAN + "\nMean,0.3,247257\nStd Dev,2,551924\nMax,2.25,1234567.75\n",
    "group totals": CLEAN.replace("Oslo", "West Total,1.375,1214.25\nOslo", 1)
    + "East Total,0,1235070.75\nGrand Total,1.375,1236285\n",
    "total in words": CLEAN + "All cities,0.275,1236285\n",
    "short footnote": CLEAN + "\n* provisional\n",
    "footnote with commas": CLEAN + "Source: Offices, Annex B, Tables, 2024\n",
    "end-of-file mark": CLEAN + "\x1a",
    "header again": CLEAN.replace("Oslo", f"{HEADER}\nOslo", 1),
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty last column": save(end=",\n"),
    "separator after the values only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308", 1),
    "no-break space": CLEAN.replace("New York", "New\xa0York"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": save(separator="\t", end="\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def assert_clean(frame):
    assert frame.to_dict("list") == {"city": CITIES, "x": X, "y": Y}


@pytest.mark.parametrize("way", SAVED)
def test_saved_text(way):
    assert_clean(read(SAVED[way]))


@pytest.mark.parametrize("way", ["title", "units", "total", "footnote", "blank row", "percent"])
def test_what_is_skipped_or_interpreted_is_noted(way):
    assert read(SAVED[way]).attrs["notes"]
    assert not read(CLEAN).attrs["notes"]


def test_workbook_and_its_sheets(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["A cover sheet"])
    data, other = book.create_sheet("Data"), book.create_sheet("Other")
    for row in (["A title"], [], [None, *ROWS[0]], *zip([None] * 5, CITIES, X, Y, strict=True)):
        data.append(row)
    for row in (["day", *"abcd"], [datetime.date(2024, 2, 1), 1.234, "1,5", "2,5", "1.234"]):
        other.append(row)
    book.save(path := tmp_path / "book.xlsx")
    frame = lp.read_table(path)
    assert_clean(frame)
    assert frame.index[0] == 4
    assert "'Data'" in frame.attrs["notes"][0]
    for sheet in ("other", 3):
        first = lp.read_table(path, sheet=sheet).iloc[0]
        assert first.tolist() == [pd.Timestamp("2024-02-01"), 1.234, 1.5, 2.5, 1234]
    with pytest.raises(ValueError, match=r"no sheet 'Dat'.*'Data'"):
        lp.read_table(path, sheet="Dat")


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for sheet, rows in {book.active: [[1], [2], [3]], book.create_sheet("Data"): ROWS}.items():
        for row in rows:
            sheet.append(row)
    book["Sheet"].sheet_state = "hidden"
    book.save(path := tmp_path / "book.xlsx")
    assert_clean(lp.read_table(path))
    assert len(lp.read_table(path, sheet="Sheet")) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("label", ["€", "£±", "ÄÖÜ", "“–”", "µg"])
def test_signs_do_not_sway_the_encoding(label, encoding):
    assert list(read(f"{label}\n1\n2\n".encode(encoding))) == [label]


def test_parquet_keeps_its_index_as_a_column():
    pytest.importorskip("pyarrow")
    for drop in (True, False):
        assert_clean(read(read(CLEAN).set_index("city", drop=drop).to_parquet()))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_clean(lp.read_table("-"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5\n2.5\n-3\n", {"column1": [1.5, 2.5, -3]}),
        ("0\n1\n2\n", {"column1": [0, 1, 2]}),
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3]}),
        ("-0,5\n2,25\n", {"column1": [-0.5, 2.25]}),
        ("Price\n1 234,5\n2 000\n", {"Price": [1234.5, 2000]}),
        ("Daily returns of the fund\nr\n1.5\n2\n", {"r": [1.5, 2]}),
        ("Returns\n\nr\n1.5\n2\n", {"r": [1.5, 2]}),
        ("name\nHomo sapiens\nPan paniscus\n", {"name": ["Homo sapiens", "Pan paniscus"]}),
        ("oak\nash\noak\n", {"column1": ["oak", "ash", "oak"]}),
        ("1,97\n2,86\n", {"column1": [1, 2], "column2": [97, 86]}),
        ("  1   97\n 10\t 6\n", {"column1": [1, 10], "column2": [97, 6]}),
        ("# x y\n1 2.5\n3 4.5\n", {"x": [1, 3], "y": [2.5, 4.5]}),
        ('"x" "y"\n"a" 1 2\n"b" 3 4\n', {"column1": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
        (",0\n0,1.5\n1,2.5\n", {"column1": [0, 1], "0": [1.5, 2.5]}),
        ("0,1\n0.5,1.5\n2.5,3.5\n", {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
        ("site,2019,2020\na,1,2\nb,3,4\n", {"site": ["a", "b"], "2019": [1, 3], "2020": [2, 4]}),
        ("# Banner\n#OTU ID\ta\tb\n7\t0\t1\n", {"#OTU ID": [7], "a": [0], "b": [1]}),
        ("Title\t\n\t\n1\t97\n2\t86\n", {"column1": [1, 2], "column2": [97, 86]}),
        ("#n,taxon\n1,a;b\n2,a;c\n", {"#n": [1, 2], "taxon": ["a;b", "a;c"]}),
        ("1940,1945,1950\n1.5,2,3\n", {"1940": [1.5], "1945": [2], "1950": [3]}),
        ("self,y\n1%,2\n", {"self": [1], "y": [2]}),
        ("x,x\n1,2\n", {"x": [1], "x (2)": [2]}),
        ("zip,y\n00501,1\n10001,2\n", {"zip": ["00501", "10001"], "y": [1, 2]}),
        ("land,y\nNA,1\nEU,2\n", {"land": ["NA", "EU"], "y": [1, 2]}),
        ("dose,y\nNone,1\nHigh,2\n", {"dose": ["None", "High"], "y": [1, 2]}),
        ("word,n\nthe,9\ntotal,1\n", {"word": ["the", "total"], "n": [9, 1]}),
        ('n,x\n"12,34,567",1.5\n"1,234",2\n', {"n": [1234567, 1234], "x": [1.5, 2]}),
        ('"a\nb",y\n1,2\n', {"a b": [1], "y": [2]}),
        ("#,y\n1,2\n2,4\n", {"#": [1, 2], "y": [2, 4]}),
        ("g,y\n# 1,2\n# 2,4\n", {"g": ["# 1", "# 2"], "y": [2, 4]}),
        ("g,2019,2020,y\na,1,2,3\n", {"g": ["a"], "2019": [1], "2020": [2], "y": [3]}),
        ("g,2024-01\na,1\nb,2\n", {"g": ["a", "b"], "2024-01": [1, 2]}),
        ("0,1\n1,0.5\n2,0.25\n", {"column1": [0, 1, 2], "column2": [1, 0.5, 0.25]}),
        ("Rows,2\ng,y\na,1\nb,2\n", {"g": ["a", "b"], "y": [1, 2]}),
        ("x,y\nPart A,\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("who,y\nAl,1\nMax,3\n\nSD,4\n", {"who": ["Al", "Max", "SD"], "y": [1, 3, 4]}),
        ("g,y\na,1\nb,2\nAll Saints,4\n", {"g": ["a", "b", "All Saints"], "y": [1, 2, 4]}),
        ("g,h\na,oak\n\nb,elm\n", {"g": ["a", "b"], "h": ["oak", "elm"]}),
        ("y\n1\n2\n\nSource: my own\n", {"y": [1, 2]}),
    ],
)
def test_small_tables(text, expected):
    assert read(text).to_dict("list") == expected


@pytest.mark.parametrize("mark", ["", ".", "null", "NA", "#N/A", "n/a", "-", ":", " NaN "])
def test_missing_marks_are_never_zero(mark):
    for text in (f"g,y\na,{mark}\nb,2.5\nc,1\n", f"y\n{mark}\n2.5\n1\n"):
        np.testing.assert_array_equal(read(text)["y"], [np.nan, 2.5, 1])


def test_yfinance_headers():
    rows = "2024-01-02,10.5,11.5\n2024-01-03,10.25,11.25\n"
    one = read("Price,Close,High\nTicker,SPY,SPY\nDate,,\n" + rows)
    assert list(one) == ["Date", "Close", "High"]
    assert list(one.index) == [4, 5]
    two = read("Price,Close,Close,High,High\nTicker,A,B,A,B\nDate,,,,\n2024-01-02,1,2,3,4\n")
    assert list(two) == ["Date", "Close A", "Close B", "High A", "High B"]


def test_a_row_of_sums_needs_no_label():
    values = np.random.default_rng(0).normal(size=(20, 2)).round(3)
    rows = "".join(f"{a},{b}\n" for a, b in [*values, values.sum(axis=0).round(3)])
    np.testing.assert_array_equal(read("a,b\n" + rows), values)
    assert len(read("n\n" + "1\n" * 10 + "10\n")) == 11


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T\n\nx,y\n1,2\n\n3,oops\n4,5\n", "row 6, column 'y': 'oops' is not a number"),
        ("x,y\n1,#DIV/0!\n3,4\n4,5\n", "row 2, column 'y': '#DIV/0!'"),
        ("g,y\na,oops\nb,4\nc,5\n", "row 2, column 'y': 'oops'"),
        ("y\nn.d.\n" + "n.d.\n" * 5 + "4.5\n5.5\n", "row 2, column 'y': 'n.d.'"),
        ("x,y\n#DIV/0!,#DIV/0!\n3,4\n4,5\n", "row 2, column 'y': '#DIV/0!'"),
        ("y\n1\n2\n3\nNA\n4..5\n", "row 6, column 'y': '4..5'"),
        ("y\noops\n4\n5\n", "row 2, column 'y': 'oops'"),
        ("y\n1\n4\noops\n", "row 4, column 'y': 'oops'"),
        ("x;y\n1;2,5\n2;3.5\n3;4,5\n", "row 3, column 'y': '3.5"),
        ("x,y\n1,2%\n2,0.03\n3,4%\n", "row 3, column 'y': '0.03"),
        ("x,y\n1,$2\n2,€3\n3,$4\n", "row 3, column 'y': '€3'"),
        ("x,y\n1,2\n2,10²\n3,4\n", "row 3, column 'y': '10²'"),
        ("x,y\n1,2\n2,inf\n", "row 3, column 'y': 'inf' is not a finite"),
        ("x\ty\n" + "".join(f"1\t{i}.125\n" for i in range(1, 50)) + "2\t1,5\n", "row 51.*'1,5'"),
    ],
)
def test_a_wrong_cell_is_named_when_its_column_is_used(text, message):
    column = read(text)["y"]
    assert holds_numbers(column)
    with pytest.raises(ValueError, match=message):
        numbers(column)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "row 3 has more cells"),
        ("x,y\n" + "1,2\n" * 400 + "3,4,5\n", "row 402 has more cells"),
        ('x,y\n1,2\n"3,4\n5,6\n7,8\n', "row 3 opens a quote"),
        ("x y z\n1 2 3\n4 5\n6 7 8\n", "row 3 has 2 cells"),
        ("x Adj Close\n1 2\n3 4\n", "2 cells for 3 columns; a name with a space"),
        ('g,n\na,"1,234"\nb,567\n', r"row 2, column 'n': '1,234' is ambiguous.*decimal="),
        ("g;n\na;1.234\nb;567\n", r"'1.234' is ambiguous"),
        ("g\tn\na\t1.234\nb\t567\n", r"'1.234' is ambiguous"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot read"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (bytes(range(256)) * 40, "not text"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_options_settle_what_the_file_leaves_open():
    assert read('g,n\na,"1,234"\n', decimal=".")["n"].tolist() == [1234]
    assert read('g,n\na,"1,234"\n', decimal=",")["n"].tolist() == [1.234]
    assert read("oak\nash\n", header=0)["column1"].tolist() == ["oak", "ash"]
    assert read("title\n5,7\n3,4\n", header=2, separator=",").to_dict("list") == {
        "5": [3],
        "7": [4],
    }
    assert read("город,y\nОмск,1\n".encode("cp1251"), encoding="cp1251").iloc[0, 0] == "Омск"


def test_an_empty_cell_shifts_no_name_and_makes_no_header():
    from_r = read("x\ty\na\t1\t2\nb\t3\t\nc\t5\t6\n")
    np.testing.assert_array_equal(from_r[["x", "y"]], [[1, 2], [3, np.nan], [5, 6]])
    assert read(",1.5\n0.5,2.5\n1.5,3.5\n")["column2"].tolist() == [1.5, 2.5, 3.5]


def test_totals_are_dropped_unless_the_rows_are_given():
    text = "sex,n\nm,1\nf,2\nTotal,3\nm,4\nf,5\nTotal,9\n"
    assert read(text)["n"].tolist() == [1, 2, 4, 5]
    assert "2 rows of totals" in read(text).attrs["notes"][0]
    assert len(read(text, rows=(2, 7))) == 6


def test_rows_joined_by_ditto_marks_are_noted():
    assert "Row 3 has a lone quote" in read('g,y\na,1\n",2\nb,3\n",4\nc,5\n').attrs["notes"][0]
    assert not read('g,y\n"",1\n"b,",2\n",c",3\n"d\n",4\n').attrs["notes"]


def test_a_footnote_with_commas_ends_a_long_table():
    assert read("x,y\n" + "1,2\n" * 400 + "Source: a, b, c\n").shape == (400, 2)


def test_a_short_row_is_noted():
    assert "Row 3 has 2 cells" in read("x,y,z\n1,2,3\n4,5\n6,7,8\n").attrs["notes"][0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("top", ["", "A title\n\n", '"Two\nlines"\n\n'])
def test_long_files_read_like_short_ones(tmp_path, monkeypatch, encoding, top):
    monkeypatch.setattr(parse, "BLOCK", 4096)
    rows = "".join(f"Oslo,{i},{i / 8}\n" for i in range(3000))
    text = f"{top}g,x,y\n{rows}Köln ,null,oops\nTotal,4498500,562312.5\n\n"
    (path := tmp_path / "long.csv").write_text(text, encoding)
    pd.testing.assert_frame_equal(lp.read_table(path), read(text))
    assert lp.read_table(path)["g"].iloc[-1] == "Köln"
    path.write_text(f"{top}g,x,y\n{rows}a,1,2,3\n", encoding)
    with pytest.raises(ValueError, match=f"row {3004 if top else 3002} has more"):
        lp.read_table(path)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*',;\t \n\n\n\r"#.-%', "1", "25", "a", "Total", "NA", "1/2/03"])))
@example([".", "\n", "."])
def test_any_text_gives_a_table_or_a_message(pieces):
    try:
        assert len(read("".join(pieces)))
    except ValueError as error:
        assert type(error) is ValueError
        assert any(word in str(error) for word in ("row", "empty"))
