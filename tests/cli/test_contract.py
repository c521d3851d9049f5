"""What every command promises: its outputs, its errors and its exit statuses."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import toy

from lepage.cli.main import COMMANDS, main
from lepage.cli.many import report_many
from lepage.io.outputs import to_json, write_whole

TABLE = "A title\n\ng,y\na,1\na,2\nb,5\nb,null\nb,7\nc,1\n"


@pytest.fixture
def lepage(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(COMMANDS, "mean", "")
    monkeypatch.setitem(sys.modules, "lepage.cli.mean", toy)
    Path("in.csv").write_text(TABLE)

    def run(*arguments):
        status = 0
        try:
            main(list(arguments))
        except SystemExit as end:
            status = end.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_holds_the_notes_and_a_seed_that_repeats_the_run(lepage):
    record = strict(lepage("mean", "in.csv", "--json").out)
    assert (record["format"], record["n"], record["column"]) == (1, 5, "y")
    assert record["params"]["y"] == pytest.approx(3.2, abs=0.05)
    assert strict(lepage("mean", "in.csv", "--json", "--seed", str(record["seed"])).out) == record
    summary = lepage("mean", "in.csv").out
    for said in ("'A title'", "missing in 1 row, from row 7"):
        assert said in summary
        assert said in " ".join(record["notes"])


def test_json_is_strict():
    day = pd.Timestamp("2024-01-02")
    record = {"a": np.array([np.nan, np.inf]), "b": {day: np.int64(1), 2: pd.NA}, "c": np.True_}
    record["d"] = pd.DataFrame({"x": [0.5]}, pd.Index([day], name="date"))
    assert strict(to_json(record)) == {
        "format": 1,
        "a": [None, "inf"],
        "b": {"2024-01-02": 1, "2": None},
        "c": True,
        "d": [{"date": "2024-01-02", "x": 0.5}],
    }


@pytest.mark.parametrize("name", ["$ cost $", "[bold]", "=A1", "<b>", "$\\nonsense$", "alpha"])
def test_names_stay_text(lepage, name):
    Path("in.csv").write_text(f"{name}\n1\n2\n")
    run = lepage("mean", "in.csv", "--csv", "o.csv", "--plot", "o.svg", "--report", "o.html")
    assert run.status == 0
    assert name in run.out
    written = list(csv.reader(Path("o.csv").read_text().splitlines()))[1][0]
    assert written == (f"'{name}" if name == "=A1" else name)
    page = Path("o.html").read_text("utf-8")
    assert f"<th>{name.replace('<', '&lt;').replace('>', '&gt;')}</th>" in page
    assert "<b>" not in page


def test_the_report_is_self_contained_and_says_how_to_repeat_it(lepage):
    seed = strict(lepage("mean", "in.csv", "--report", "r.html", "--json").out)["seed"]
    page = Path("r.html").read_text("utf-8")
    assert f"lepage mean in.csv --report r.html --json --seed {seed}" in page
    assert "rhat" in page
    assert re.findall(r'(?:src|href)="([^,"]*)', page) == ["data:image/png;base64"]


def test_netcdf(lepage):
    az = pytest.importorskip("arviz")
    record = strict(lepage("mean", "in.csv", "--netcdf", "d.nc", "--json").out)
    draws = az.from_netcdf("d.nc").posterior["y"]
    assert float(draws.mean()) == pytest.approx(record["params"]["y"])


def test_netcdf_keeps_the_draws_when_the_log_likelihoods_are_too_large(lepage, monkeypatch):
    az = pytest.importorskip("arviz")
    monkeypatch.setattr("lepage.cli.runner.NETCDF_TERMS", 5000)
    assert "without the rows' log-likelihoods" in lepage("mean", "in.csv", "--netcdf", "d.nc").err
    data = az.from_netcdf("d.nc")
    assert data.posterior["y"].shape == (4, 500)
    assert not hasattr(data, "log_likelihood")


def test_groups_are_labelled_as_in_the_file(lepage):
    Path("in.csv").write_text("g,y\n1,1\n1,2\n,3\n,5\n")
    run = lepage("mean", "in.csv", "--by", "g", "--by", "G", "--json")
    assert list(strict(run.out)["params"]) == ["1", "(missing)"]


def test_by_gives_a_row_for_each_group(lepage):
    run = lepage("mean", "in.csv", "--by", "g", "--csv", "o.csv", "--plot", "o.png", "--seed", "1")
    assert run.status == 0
    assert "No result for c: too few values" in run.out
    assert re.search("column +y", run.out)
    table = pd.read_csv("o.csv", index_col="g")
    np.testing.assert_allclose(table["y"], [1.5, 6, np.nan], atol=0.1)
    record = strict(lepage("mean", "in.csv", "--by", "g", "--json", "--seed", "1").out)
    assert (record["n"], record["failed"]) == (4, 1)
    assert record["fits"][1]["y"] == record["params"]["b"]["y"] == pytest.approx(table["y"]["b"])


def test_groups_that_did_not_converge_are_named_first():
    rows = pd.DataFrame({"converged": [True, False, np.nan], "error": [None, None, "no"]}, [*"abc"])
    assert report_many(rows).summary().notes[0].endswith("estimates for 'b'.")


def test_a_note_stands_once_whatever_its_figures_and_neighbours():
    notes = ["Rounded. Add 0.5.", "Add -12.", "Rounded. Add 3."]
    rows = pd.DataFrame({"notes": notes, "error": None}, [*"abc"])
    expected = ["a, c: Rounded.", "a, b, c (the figures are those of a): Add 0.5."]
    assert report_many(rows).summary().notes == expected


def test_all_columns(lepage):
    Path("in.csv").write_text("date,a,b\n2024-01-03,2,8\n2024-01-02,1,8\n2024-01-04,4,8\n")
    fits = strict(lepage("mean", "in.csv", "--all-columns", "--returns", "--json").out)["fits"]
    assert [row["column"] for row in fits] == ["a", "b"]
    means = [fits[0]["a returns"], fits[1]["b returns"]]
    assert means == pytest.approx([100 * np.log(2), 0], abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nonsense", "no command 'nonsense'"),
        ("mean", "FILE"),
        ("mean in.csv --jsn", "--jsn"),
        ("mean in.csv --seed x", "--seed"),
        ("mean in.csv --seed -1", "seed must be"),
        ("mean absent.csv", "cannot read absent.csv"),
        ("mean .", "cannot read ."),
        ("mean in.csv --column z", "no column 'z'"),
        ("mean in.csv --column title", "give --header"),
        ("mean in.csv --report -", "only a CSV table"),
        ("mean in.csv --by y --column y", "every fit failed"),
        ("mean in.csv --scheduler tcp://127.0.0.1:1", "needs --by"),
        ("mean in.csv --csv ./in.csv", "it is the input"),
        ("mean in.csv --csv o --report o", "two outputs"),
        ("mean in.csv --csv - --json", "standard output"),
        # An output's fault is found before the input is even read.
        ("mean absent.csv --csv absent/o.csv", "cannot write absent/o.csv"),
        ("mean absent.csv --report .", "it is a folder"),
        ("mean absent.csv --plot o.txt", "'.png'"),
    ],
)
def test_bad_input_is_one_line_and_status_2(lepage, arguments, cause):
    run = lepage(*arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err
    assert os.listdir() == ["in.csv"]
    assert Path("in.csv").read_text() == TABLE


def test_an_input_under_the_home_folder_is_not_overwritten(lepage, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    assert "it is the input" in lepage("mean", "~/in.csv", "--csv", "in.csv").err


def test_a_missing_extra_names_its_install_command(lepage, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5netcdf", None)
    run = lepage("mean", "in.csv", "--netcdf", "d.nc")
    assert run.status == 2
    assert 'pip install arviz "h5netcdf[h5py]"' in run.err


def test_ctrl_c_keeps_the_finished_groups(lepage, monkeypatch):
    fit_mean = toy.fit_mean

    def interrupted(column, rng):
        if len(column) == 3:
            raise KeyboardInterrupt
        return fit_mean(column, rng)

    monkeypatch.setenv("LEPAGE_THREADS", "1")
    monkeypatch.setattr(toy, "fit_mean", interrupted)
    run = lepage("mean", "in.csv", "--by", "g", "--csv", "o.csv")
    assert run.status == 130
    assert pd.read_csv("o.csv")["error"].fillna("").tolist() == ["", "interrupted", "interrupted"]


def test_a_file_is_written_whole_or_not_at_all(tmp_path):
    def fail(draft):
        draft.write_text("half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "o.csv").write_text("old")
    with pytest.raises(ValueError, match="No space left"):
        write_whole(path, fail)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_closed_pipe_is_silent():
    read, write = os.pipe()
    os.close(read)
    command = [sys.executable, "-m", "lepage", "--version"]
    run = subprocess.run(command, stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert run.stderr == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_is_one_line():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "lepage", "--version"]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert (run.returncode, run.stderr.count(b"\n")) == (2, 1)


def test_help_imports_nothing_heavy():
    code = "import sys; from lepage.cli.main import main; main(['--help']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"species" in out
    assert not {b"numpy", b"pandas", b"numba"} & set(out.split())


def test_arguments_in_notes_and_errors_become_flags_that_the_command_has(lepage):
    Path("in.csv").write_text("date,y\n03/04/05,1\n01/02/03,2\n02/02/02,`nothing=1`\n")
    assert "'`nothing=1`' is not a number" in lepage("mean", "in.csv").err
    Path("in.csv").write_text("date,y\n03/04/05,1\n01/02/03,2\n02/02/02,3\n")
    assert "--date-order dmy" in lepage("mean", "in.csv", "--returns").err


def test_control_characters_reach_no_terminal_and_no_svg(lepage):
    Path("in.csv").write_text("a\x1b[2J\x07b\n1\n2\n4\n")
    done = lepage("mean", "in.csv", "--csv", "-", "--plot", "out.svg")
    assert "a\\x1b[2J\\x07b" in done.out and "\x1b" not in done.out + done.err
    ElementTree.parse("out.svg")


def test_closed_standard_streams(lepage, monkeypatch):
    for name in ("stdin", "stdout", "stderr"):
        monkeypatch.setattr(sys, name, None)
    assert lepage("mean", "in.csv", "--csv", "out.csv").status == 0
    assert Path("out.csv").exists()


def test_ctrl_c_that_an_import_turns_into_another_error(lepage, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def fit(*_, **__):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    monkeypatch.setattr(toy, "fit_mean", fit)
    done = lepage("mean", "in.csv")
    assert (done.status, done.err) == (130, "lepage: interrupted\n")
