import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lepage as lp
from lepage.cli.main import main

QUICK = ["--noise", "student-t", "--draws", "200", "--seed", "1"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=90).round(4), "ver": ["1.1", "1.10", "2.0"] * 30})
    data["y"] = (data.x + 3 * (data.ver == "1.10") + rng.standard_t(3, 90)).round(4)
    data.to_csv("old.csv", index=False)
    return data


@pytest.fixture
def lepage(capsys):
    def run(*arguments):
        main(list(arguments))
        return capsys.readouterr().out

    return run


def test_a_saved_fit_names_the_flags_of_the_command_that_made_it(data, lepage):
    data.round({"y": 0}).to_csv("old.csv", index=False)
    lepage("regress", "old.csv", "y ~ x", *QUICK, "--resolution", "1", "--save", "fit.lepage")
    notes = " ".join(json.loads(lepage("predict", "fit.lepage", "--json"))["notes"])
    assert "--resolution 0" in notes and "`" not in notes


def test_a_saved_fit_predicts_new_rows_as_python_does(data, lepage):
    lepage("regress", "old.csv", "y ~ x + C(ver)", *QUICK, "--save", "fit.lepage")
    fit = lp.regress("y ~ x + C(ver)", data, noise="student-t", draws=200, rng=1)
    Path("new.csv").write_text("id,x,ver,y\n007,0.5,1.10,3\n008,,1.10,2\n009,-1,1.10,\n")
    written = lepage("predict", "fit.lepage", "new.csv", "--level", "0.8", "--csv", "-")
    table = pd.read_csv(io.StringIO(written), dtype={"id": str, "ver": str})
    assert table["id"].tolist() == ["007", "008", "009"]
    expected = fit.predict(table, 0.8).assign(logpdf=fit.logpdf(table), cdf=fit.cdf(table))
    pd.testing.assert_frame_equal(table[expected.columns], expected)
    Path("new.csv").write_text("x,ver\n0.5,2.0\n")
    record = json.loads(lepage("predict", "fit.lepage", "new.csv", "--of", "mean", "--json"))
    (row,) = record["predictions"]
    assert row["mean"] == pytest.approx(row["centre"]) and "logpdf" not in row
    assert "Predictions" in lepage("predict", "fit.lepage", "new.csv")


def test_questions_at_the_fit_and_later(data, lepage):
    asked = ["--contrast", "-x + 1", "--slopes", "x", "--means", "ver", "--versus", "1.10"]
    asked += ["--test", "ver", "--cov", "--at", "x=0,1"]
    fitting = "regress", "old.csv", "y ~ x * C(ver)", *QUICK
    first = json.loads(lepage(*fitting, "--save", "fit.lepage", *asked, "--json"))
    later = json.loads(lepage("predict", "fit.lepage", "old.csv", *asked, "--json"))
    for key in ("contrasts", "slopes", "means", "test", "cov"):
        pd.testing.assert_frame_equal(pd.DataFrame(first[key]), pd.DataFrame(later[key]))
    assert first["contrasts"][0]["estimate"] == pytest.approx(1 - first["params"]["x"])
    assert first["means"][0]["estimate"] == pytest.approx(-first["params"]["C(ver)[T.1.10]"])
    assert "1.1, 0" in lepage(*fitting, *asked)
    each = lepage("regress", "old.csv", "y ~ x", *QUICK, "--by", "ver", *asked[:2], "--csv", "-")
    each = pd.read_csv(io.StringIO(each))
    np.testing.assert_allclose(each["contrasts[-x + 1]_estimate"], 1 - each["x"])
    assert "F test" in lepage("predict", "fit.lepage", "--test", "x")


def test_a_stable_fit_scores_a_column_and_fits_stand_side_by_side(data, lepage):
    lepage("fit", "old.csv", "--column", "y", "--method", "ecf", "--save", "law_1.lepage")
    table = pd.read_csv(io.StringIO(lepage("predict", "law_1.lepage", "old.csv", "--csv", "-")))
    np.testing.assert_allclose(table["cdf"], lp.fit_stable(data.y, "ecf").law.cdf(data.y))
    lepage("regress", "old.csv", "y ~ x", *QUICK, "--save", "line.lepage")
    latex = lepage("table", "law_1.lepage", "line.lepage", "--latex")
    assert r" & law\_1 & line \\" in latex and r"noise\_df" in latex
    assert " to " in lepage("table", "line.lepage", "--level", "0.9")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("predict old.csv old.csv", "is not a fit"),
        ("regress old.csv y~x --save old.csv", "is the input"),
        ("regress old.csv y~x --save fit --by ver", "cannot be used with --by"),
        ("regress old.csv y~x --versus 1", "belongs to --means"),
    ],
)
def test_refusals(data, capsys, arguments, said):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert said in capsys.readouterr().err and not Path("fit").exists()


def test_a_file_that_adds_only_future_regressors_gives_their_forecast(data, lepage):
    series = data[["x", "y"]].set_axis(pd.date_range("2024-01-01", periods=90, name="day"))
    fit = lp.autoregress(series.y[:87], order=1, exog=series[["x"]][:87], noise="normal", rng=0)
    fit.save("fit.lepage")
    series.loc[series.index[87:], "y"] = np.nan
    series.to_csv("all.csv")
    table = pd.read_csv(io.StringIO(lepage("predict", "fit.lepage", "all.csv", "--csv", "-")))
    expected = fit.forecast(3, exog=series[["x"]][87:], rng=0).table()
    np.testing.assert_allclose(table["median"], expected["median"], atol=0.1)
    assert len(lepage("predict", "fit.lepage", "all.csv", "--steps", "2", "--csv", "-").split()) > 2


def test_errors_are_clustered_by_a_column_outside_the_formula(data, lepage):
    import statsmodels.formula.api as smf

    data["firm"] = np.arange(90) // 5
    data.loc[7, "x"] = np.nan
    data.to_csv("panel.csv", index=False)
    options = "--noise", "normal", "--method", "ml", "--clustered", "firm", "--json"
    ours = json.loads(lepage("regress", "panel.csv", "y ~ x", *options))["clustered"]
    rows = data.dropna()
    peer = smf.ols("y ~ x", rows).fit(cov_type="cluster", cov_kwds={"groups": rows.firm})
    plain = peer.bse * np.sqrt(87 / 88)  # without statsmodels' factor (n − 1)/(n − k)
    np.testing.assert_allclose(pd.DataFrame(ours)["stderr"], plain, rtol=1e-3)
