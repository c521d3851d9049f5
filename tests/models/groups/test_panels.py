"""What a panel can hide: dependence within its units, and levels that go with a regressor."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod.cov_struct import Exchangeable

import lepage as lp
from lepage.cli.main import main

QUICK = {"noise": "normal", "rng": 0}


def panel(units, walk=True, pull=0.0):
    """Both x and the noise may wander, and a unit's level may raise its x."""
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, units, 8))
    x, noise = (x.cumsum(axis=1), noise.cumsum(axis=1)) if walk else (x, noise)
    level = 2 * rng.standard_normal((units, 1))
    x = x + pull * level
    unit = np.repeat(np.arange(units), 8)
    return pd.DataFrame({"unit": unit, "x": x.ravel(), "y": (x + level + noise).ravel()})


@pytest.mark.parametrize(
    ("formula", "units", "method", "shown", "tolerance"),
    [
        ("y ~ x", 40, "ml", ["Intercept", "x"], 1e-3),
        ("y ~ x + C(unit)", 12, "bayes", ["x"], 0.08),
        ("y ~ x + C(unit)", 60, "bayes", ["x"], 0.08),
    ],
)
def test_clustered_errors_are_the_sandwich(formula, units, method, shown, tolerance):
    data = panel(units)
    fit = lp.regress(formula, data, method=method, draws=2500, **QUICK)
    table = fit.clustered(data["unit"][::-1])
    options = {"groups": data["unit"], "use_correction": False}
    peer = smf.ols(formula, data).fit(cov_type="cluster", cov_kwds=options)
    wanted = peer.bse[shown].to_numpy() * np.sqrt(units / (units - 1))
    assert list(table.index) == shown
    assert table["stderr"].to_numpy() == pytest.approx(wanted, rel=tolerance)


def test_with_group_effects_they_are_those_of_estimating_equations(tmp_path, capsys):
    (data := panel(80)).to_csv(path := tmp_path / "panel.csv", index=False)
    options = "--noise normal --seed 0 --clustered unit --json"
    assert not main(["regress", str(path), "y ~ x + (1 | unit)", *options.split()])
    record = json.loads(capsys.readouterr().out)
    peer = smf.gee("y ~ x", "unit", data, cov_struct=Exchangeable()).fit()
    errors = [row["stderr"] for row in record["clustered"]]
    assert errors == pytest.approx(peer.bse.to_numpy(), rel=0.1)
    assert "report those (--clustered unit)" in " ".join(record["notes"])


def test_a_curve_has_the_errors_of_the_line_that_it_spells():
    data = panel(40).assign(own=lambda d: 1.0 * (d["unit"] == 3))
    given = {"start": {"a": 0, "b": 1, "c": 0}, "method": "ml", "noise": "normal"}
    table = lp.regress("y ~ a + b^3 * x + c * own", data, **given).clustered(data["unit"])
    options = {"groups": data["unit"], "use_correction": False}
    peer = smf.ols("y ~ x + own", data).fit(cov_type="cluster", cov_kwds=options)
    wanted = peer.bse["x"] * np.sqrt(40 / 39) / (3 * peer.params["x"] ** (2 / 3))
    assert "c" not in table.index and table.loc["b", "stderr"] == pytest.approx(wanted, rel=0.01)


def test_clusters_that_cannot_be_matched_to_the_rows_are_refused(tmp_path):
    data = panel(20).set_axis(np.arange(160) % 8)
    fit = lp.regress("y ~ x", data, method="ml", noise="normal")
    assert fit.clustered(data["unit"]).equals(fit.clustered(data["unit"].to_numpy()))
    assert len(lp.regress("y ~ 1", data, method="ml", noise="normal").clustered(data["unit"])) == 1
    with pytest.raises(ValueError, match="index has repeats"):
        fit.clustered(data.sort_values("x")["unit"])
    with pytest.raises(ValueError, match="formula uses no column 'unit'"):
        fit.clustered("unit")
    fit.save(tmp_path / "fit")
    with pytest.raises(ValueError, match="no copy of its table"):
        lp.load(tmp_path / "fit").clustered(data["unit"])


def test_notes_and_refusals():
    plain = lp.regress("y ~ x + (1 | unit)", data := panel(60, walk=False), **QUICK)
    assert "more alike" not in plain.summary() and "blend" not in plain.summary()
    pulled = panel(60, walk=False, pull=0.3)
    assert "write C(unit)" in lp.regress("y ~ x + (1 | unit)", pulled, **QUICK).summary()
    refused = {"within one": data.index % 7, "need 5": data["unit"] % 2, "each of 480": [1, 2]}
    for message, labels in (refused | {"no cluster": data["unit"][1:]}).items():
        with pytest.raises(ValueError, match=message):
            plain.clustered(labels)
    fixed = lp.regress("y ~ x + C(unit)", data, draws=100, **QUICK)
    table = lp.side_by_side({"fixed": fixed, "random": plain})
    assert len(table) < 15 and table.loc["Levels of C(unit)"].tolist() == ["60", ""]


def test_the_priors_of_many_dummies_do_not_pull_on_an_odd_baseline():
    data = panel(45, walk=False)
    data["x"] = 0.1 * data["x"] + 3 * (data["unit"] == 0)
    data["y"] = data["y"] / 4 + 6 * (data["unit"] == 0)
    fit, peer = lp.regress("y ~ x + C(unit)", data, **QUICK), smf.ols("y ~ x + C(unit)", data).fit()
    assert fit.params["x"] == pytest.approx(peer.params["x"], abs=0.15 * peer.bse["x"])
