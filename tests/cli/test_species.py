import json

import numpy as np
import pandas as pd
import pytest

import lepage as lp
from lepage.cli.main import main

TABLE = pd.DataFrame(np.random.default_rng(0).geometric(0.5, (30, 2)), columns=["a", "b"]).assign(
    empty=0
)


@pytest.fixture
def path(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index_label="otu")
    return str(tmp_path / "table.csv")


def test_one_sample_equals_python(path, tmp_path, capsys):
    options = ["--column", "a", "--m", "1e3", "--coverage", "0.9", "--backtest", "--json"]
    main(["species", path, *options, "--plot", str(tmp_path / "curve.png")])
    record, fit = json.loads(capsys.readouterr().out), lp.fit_species(TABLE["a"])
    assert (record["n"], record["k"], record["params"]) == (fit.n, 30, fit.params.to_dict())
    assert record["forecast"][0]["new_species"] == fit.new_species(1000).mean()
    assert record["draws_for_coverage"] == fit.draws_for_coverage(0.9)
    assert len(record["backtest"]) == 4 and (tmp_path / "curve.png").stat().st_size > 0


@pytest.mark.parametrize("options", [[], ["--compare"]])
def test_many_samples_get_a_row_each(path, tmp_path, options):
    main(["species", path, *options, "--csv", str(tmp_path / "out.csv")])
    rows = pd.read_csv(tmp_path / "out.csv", index_col="sample")
    assert list(rows["n"].iloc[:2]) == list(TABLE.sum().iloc[:2])
    assert "empty" in rows.loc["empty", "error"]


def test_json_of_many_samples_has_their_species(path, capsys):
    main(["species", path, "--json"])
    record = json.loads(capsys.readouterr().out)
    assert record["k"] == {"a": 30, "b": 30, "empty": None}
    assert record["n"] == TABLE.sum().sum() and "alpha" in record["params"]["a"]
