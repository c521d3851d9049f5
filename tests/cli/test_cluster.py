"""``lepage cluster``."""

import json

import numpy as np
import pandas as pd
import pytest

from lepage.cli.main import main

TRUTH = np.repeat([0, 1], [25, 15])
QUICK = ["--draws", "50", "--chains", "1", "--seed", "0"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = np.random.default_rng(0).normal(12 * TRUTH, size=(2, 40))
    x[[3, 30]] = y[3] = np.nan
    frame = pd.DataFrame({"id": range(1, 41), "cluster": "old", "x": x, "y": y})
    frame.to_csv("in.csv", index=False)


def test_rows_keep_their_places(capsys):
    main(["cluster", "in.csv", "--json", "--csv", "out.csv", *QUICK])
    result = json.loads(capsys.readouterr().out)
    assert (result["n"], result["k"], result["columns"]) == (39, 2, ["x", "y"])
    assert result["labels"] == [*TRUTH[:3], None, *TRUTH[4:]]
    assert any("1 row, first row 5" in note for note in result["notes"])
    written = pd.read_csv("out.csv")
    assert (written["cluster"] == "old").all()
    assert written["cluster_new"].isna().tolist() == [i == 3 for i in range(40)]


def test_chosen_columns_and_prior(capsys):
    main(["cluster", "in.csv", "--columns", "y", "--alpha", "-0.5", "--json", *QUICK])
    result = json.loads(capsys.readouterr().out)
    assert result["labels"] == [*TRUTH[:3], None, *TRUTH[4:]]
    assert result["params"] == {"n_clusters": 2}


def test_other_components_and_prior(capsys):
    main(["cluster", "in.csv", "--components", "normal", "--mass", "2", *QUICK])
    shown = capsys.readouterr().out
    assert "normal laws" in shown and "NormalizedGeneralizedGamma(alpha=0.5, mass=2" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--columns", "x,z"], "no column 'z'"),
        (["--prior", "dirichlet", "--alpha", ".3"], "alpha"),
        (["--mass", "1", "--theta", "1"], "prior of its own"),
    ],
)
def test_wrong_options(arguments, message, capsys):
    with pytest.raises(SystemExit) as end:
        main(["cluster", "in.csv", *arguments])
    assert end.value.code == 2 and message in capsys.readouterr().err
