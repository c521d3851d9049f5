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


def test_shared_species_of_a_biom_table(tmp_path, capsys):
    cells = np.random.default_rng(0).poisson(1, (40, 3))
    ids = {"rows": range(40), "columns": "abc"}
    record = {key: [{"id": str(name)} for name in names] for key, names in ids.items()}
    record |= {"matrix_type": "dense", "shape": cells.shape, "data": cells.tolist()}
    (tmp_path / "t.biom").write_text(json.dumps(record))
    main(["species", str(tmp_path / "t.biom"), "--shared", "a", "c", "--json"])
    assert json.loads(capsys.readouterr().out)["seen"] == cells[:, ::2].all(axis=1).sum()


def test_json_of_many_samples_has_their_species(path, capsys):
    main(["species", path, "--json"])
    record = json.loads(capsys.readouterr().out)
    assert record["k"] == {"a": 30, "b": 30, "empty": None}
    assert record["n"] == TABLE.sum().sum() and "alpha" in record["params"]["a"]


def run(capsys, *arguments):
    main(["species", *map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


def test_compare_draws_the_hill_numbers(path, tmp_path, capsys):
    record = run(capsys, path, "--compare", "--plot", tmp_path / "hill.svg")
    assert record["params"]["a"]["low"] == lp.compare_species(dict(TABLE.items())).loc["a", "low"]
    assert "Simpson diversity" in (tmp_path / "hill.svg").read_text()


def test_diversity_equals_python(path, capsys):
    record = run(capsys, path, "--diversity", "--q", 1.5, "--size", 20)
    expected = lp.diversity(dict(TABLE.items()), 1.5, 20).table()
    pd.testing.assert_frame_equal(pd.DataFrame(record["table"]), expected)
    assert "empty" in " ".join(record["notes"])


def test_species_seen_several_times(path, capsys):
    record = run(capsys, path, "--column", "a", "--at-least", 3, "--share", 0.9, "--m", 100)
    fit = lp.fit_species(TABLE["a"])
    assert record["species_seen"][1]["species_seen"] == fit.species_seen(100, 3).mean()
    assert record["draws_for_share"] == fit.draws_for_share(0.9, 3)


def test_shared_species_of_two_columns_or_two_rows(path, tmp_path, capsys):
    TABLE.add_prefix("sp", axis=0).T.assign(total=1).to_csv(
        tmp_path / "rows.csv", index_label="site"
    )
    expected = lp.shared_species(TABLE["a"], TABLE["b"]).params.to_dict()
    for file in (path, tmp_path / "rows.csv"):
        assert run(capsys, file, "--shared", "a", "b")["params"] == pytest.approx(expected)


def test_shared_species_of_a_long_table(tmp_path, capsys):
    counted = TABLE[["a", "b"]].rename_axis("otu").reset_index().melt("otu", None, "site", "count")
    counted.to_csv(tmp_path / "counted.csv", index=False)
    draws = counted.loc[counted.index.repeat(counted["count"]), ["otu", "site"]]
    draws.assign(year=1999).to_csv(tmp_path / "draws.csv", index=False)
    expected = lp.shared_species(TABLE["a"], TABLE["b"]).params.to_dict()
    options = "--shared", "a", "b", "--species", "otu", "--by", "site"
    for file, more in (("draws.csv", ()), ("counted.csv", ("--column", "count"))):
        assert run(capsys, tmp_path / file, *options, *more)["params"] == pytest.approx(expected)
    with pytest.raises(SystemExit):
        run(capsys, tmp_path / "counted.csv", *options)
    assert "name the --column of counts" in capsys.readouterr().err
