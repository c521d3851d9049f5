import gzip
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lepage as lp
from lepage.cli.main import main


def test_the_command_equals_python(tmp_path, capsys):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.standard_normal(80), "y": rng.standard_t(2, 80)}).round(5)
    (path := tmp_path / "data.tsv.gz").write_bytes(gzip.compress(data.to_csv(sep="\t").encode()))
    options = ["--fixed", "noise_beta=0", "--priors", "x=t(3, 0, 0.1)", "--seed", "4", "--json"]
    main(["regress", str(path), "y ~ x", *options, "--plot", str(tmp_path / "fit.png")])
    record = json.loads(capsys.readouterr().out)
    fit = lp.regress(
        "y ~ x", data, fixed={"noise_beta": 0}, priors={"x": stats.t(3, 0, 0.1)}, rng=4
    )
    assert record["n"] == 80 and record["params"] == pytest.approx(fit.params.to_dict())
    assert (tmp_path / "fit.png").stat().st_size > 0
    for option in ("--fixed=x", "--fixed=x=a", "--priors=x=wide", "--priors=x=t()"):
        with pytest.raises(SystemExit, match="2"):
            main(["regress", str(path), "y ~ x", option])
        assert len(capsys.readouterr().err.splitlines()) == 1


def test_the_demo_contrasts_least_squares(capsys):
    main(["demo", "--seed", "0"])
    text = " ".join(capsys.readouterr().out.split())
    assert "from 0.47 to 0.64" in text and "public domain" in text
