import datetime
import json
import pickle
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import lepage as lp
from lepage.io.outputs import to_json

STORED = Path(__file__).with_name("saved")


def table(n=120, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(1, 9, n), "g": rng.choice(["a", "b", "c"], n)})
    data["w"] = rng.integers(1, 4, n)
    data["y"] = 1 + data.x + (data.g == "b") + rng.standard_t(3, n)
    return data.assign(count=np.maximum(data.y - 4, 0).round())


def reloaded(fit, folder):
    fit.save(folder / "fit.lepage")
    loaded = lp.load(folder / "fit.lepage")
    assert isinstance(loaded, type(fit)) and repr(loaded) == repr(fit)
    assert to_json(loaded.to_dict()) == to_json(fit.to_dict())
    assert (loaded.n, loaded.loglik, loaded.converged) == (fit.n, fit.loglik, fit.converged)
    assert_frame_equal(loaded.table(0.8), fit.table(0.8), check_exact=True)
    assert_frame_equal(loaded.cov, fit.cov, check_exact=True)
    loaded.save(folder / "again.lepage")
    assert (folder / "again.lepage").read_bytes() == (folder / "fit.lepage").read_bytes()
    return pickle.loads(pickle.dumps(loaded))


@pytest.mark.parametrize(
    ("formula", "n", "options"),
    [
        ("y ~ x + g", 120, {}),
        ("y ~ x + g", 40, {"method": "ml"}),
        ("y ~ x", 2000, {"method": "ml", "noise": "student-t", "weights": "w"}),
        ("y ~ x + bs(w, df=2, degree=1) + offset(x)", 120, {"noise": "skew-t", "scale": "~ g"}),
        ("np.log(y + 20) ~ x*g", 120, {"noise": "normal", "scale": "~ offset(-log(w)/2)"}),
        ("count ~ x", 600, {"method": "ml", "censored": (0, None), "resolution": 1}),
        ("y ~ x - 1", 120, {"parameterization": "S1", "fixed": {"noise_alpha": 1.6}}),
        ("y ~ x + w", 120, {"priors": {("x", "w"): ([1, 0], np.eye(2)), "Intercept": (0, 3)}}),
        ("y ~ a + b * x^c", 120, {"start": {"a": 1, "b": 1, "c": 1}, "scale": "~ g"}),
        ("y ~ x", 120, {"noise": lp.StudentT(3, 1, 2), "method": "ml"}),
    ],
)
def test_a_loaded_regression_answers_as_the_fit_did(tmp_path, formula, n, options):
    data, new = table(n), table(7, 1)
    fit = lp.regress(formula, data, rng=0, draws=200, **options)
    loaded = reloaded(fit, tmp_path)
    for question in ("predict", "mean_response"):
        assert_frame_equal(getattr(loaded, question)(new), getattr(fit, question)(new), rtol=1e-12)
    assert_series_equal(loaded.logpdf(new), fit.logpdf(new), check_exact=True)
    assert_series_equal(loaded.cdf(new), fit.cdf(new), check_exact=True)
    text = f"{fit.params.index[0]} / noise_scale"
    assert_frame_equal(loaded.contrast(text), fit.contrast(text))
    assert_series_equal(loaded.test(text), fit.test(text))
    assert_frame_equal(loaded.slopes("x", data=new), fit.slopes("x", data=new))
    assert "80% intervals" in loaded.summary(0.8)


@pytest.mark.parametrize("method", ["ml", "bayes", "ecf"])
def test_a_loaded_stable_fit_answers_as_the_fit_did(tmp_path, method):
    x = lp.Stable(1.5, 0.3).rvs(400, 0)
    fit = lp.fit_stable(x, method, parameterization="S1", p=0.01, rng=0, draws=25)
    loaded = reloaded(fit, tmp_path)
    assert loaded.law == fit.law and np.array_equal(loaded.logpdf(x[:5]), fit.logpdf(x[:5]))
    assert_frame_equal(loaded.value_at_risk(), fit.value_at_risk(), check_dtype=False)
    assert_frame_equal(loaded.expected_shortfall(), fit.expected_shortfall())
    other = loaded.value_at_risk(0.2, "upper")
    assert_frame_equal(other.iloc[:, :3], fit.value_at_risk(0.2, "upper").iloc[:, :3])
    assert other["breaches"].isna().all()


@pytest.mark.parametrize(
    "options",
    [
        {"order": 2, "volatility": "constant"},
        {"order": 1, "volatility": "garch", "fixed": {"volatility_persistence": 0.7}},
        {"order": 0, "volatility": "constant", "difference": 1, "moving_average": [7]},
    ],
)
def test_an_autoregression_keeps_only_the_end_of_its_series(tmp_path, options):
    data = table(3010).set_axis(pd.date_range("2000", periods=3010))
    y, x = data.y.cumsum() if "difference" in options else data.y, data[["x"]]
    y = y.mask(np.arange(3010) == 2950)
    fit = lp.autoregress(y[:3000], exog=x[:3000], noise="student-t", method="ml", **options)
    loaded = reloaded(fit, tmp_path)
    assert len(loaded.history.series) < 300
    assert_series_equal(loaded.logpdf(y[3000:], x[3000:]), fit.logpdf(y[3000:], x[3000:]))
    ahead = {"exog": x[3000:], "paths": 2000, "rng": 0}
    assert_frame_equal(loaded.forecast(9, **ahead).table(), fit.forecast(9, **ahead).table())
    assert_series_equal(loaded.test("x"), fit.test("x"))
    for ask in (loaded.backtest, loaded.logpdf, loaded.outliers):
        with pytest.raises(ValueError, match="no copy of its table"):
            ask()


@pytest.mark.parametrize("path", sorted(STORED.glob("*.lepage")), ids=lambda path: path.stem)
def test_files_of_format_1_still_open_and_answer(path):
    fit, expected = lp.load(path), json.loads(path.with_suffix(".json").read_text())
    assert repr(fit).split() == expected["summary"].split()
    answers = runpy.run_path(str(STORED / "make.py"))["answers"](fit)
    for name, values in expected["answers"].items():
        np.testing.assert_allclose(answers[name], values, rtol=1e-6, atol=1e-10, err_msg=name)


def test_the_file_has_no_copy_of_the_table(tmp_path):
    data = table(30_000)
    fit = lp.regress(data.y, data[["x", "w"]], method="ml", noise="student-t")
    loaded = reloaded(fit, tmp_path)
    assert (tmp_path / "fit.lepage").stat().st_size < 10_000
    assert_frame_equal(loaded.predict([[1, 2]]), fit.predict([[1, 2]]))
    for ask in (loaded.predict, loaded.outliers, loaded.pointwise, loaded.plot, loaded.slopes):
        with pytest.raises(ValueError, match="no copy of its table"):
            ask()


def test_the_majority_is_saved_too(tmp_path):
    data = table(100)
    data.loc[:14, ["x", "y"]] = np.random.default_rng(0).normal([25, 0], 0.5, (15, 2))
    fit = lp.regress("y ~ x", data, noise="student-t", fixed={"noise_df": 30}, rng=0, draws=200)
    loaded = reloaded(fit, tmp_path)
    assert loaded.minority.equals(fit.minority) and len(fit.minority) == 15
    assert_frame_equal(loaded.majority.predict(data[:3]), fit.majority.predict(data[:3]))


def test_a_formula_with_the_callers_code_is_refused(tmp_path):
    def bend(x):
        return x**2

    fit = lp.regress("y ~ bend(x)", table(), noise="normal", method="ml")
    (path := tmp_path / "fit.lepage").write_text("earlier")
    with pytest.raises(ValueError, match=r"cannot be saved.*bend"):
        fit.save(path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.lepage"
    lp.regress("y ~ I(x + 1)", table(), noise="normal", rng=0, draws=20).save(path)
    return path


def edited(path: Path, old: str, new: str) -> Path:
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(path.with_suffix(".new"), "w") as target:
        assert old in source.read("fit.json").decode()
        for name in source.namelist():
            data = source.read(name)
            target.writestr(name, data.decode().replace(old, new) if name == "fit.json" else data)
    return path.with_suffix(".new")


def test_damage_anywhere_is_refused_or_harmless(saved, tmp_path):
    data, path, expected = saved.read_bytes(), tmp_path / "damaged", lp.load(saved).table()
    for place in range(0, len(data), 97):
        path.write_bytes(data[:place])
        with pytest.raises(ValueError, match=r"is damaged|is not a fit"):
            lp.load(path)
        path.write_bytes(data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :])
        try:
            assert lp.load(path).table().equals(expected)  # a date in the zip's headers, say
        except ValueError as error:
            assert "is damaged" in str(error) or "is not a fit" in str(error)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"format": 1', '"format": 2', "newer lepage"),
        ('"kind": "regression"', '"kind": "other"', "newer lepage"),
        ('"y_unit"', '"unit"', "lacks 'y_unit'"),
        ("[4, 20, 3]", "[4, 30, 2]", "do not fit"),
        ("I(x + 1)", "I(x.to_csv('written'))", "not safe"),
    ],
)
def test_a_file_that_is_not_ours_is_refused(saved, old, new, said):
    with pytest.raises(ValueError, match=said):
        lp.load(edited(saved, old, new))


def test_other_files_are_named(tmp_path):
    (path := tmp_path / "fit.json").write_text(json.dumps({"format": 1}))
    with pytest.raises(ValueError, match="is not a fit"):
        lp.load(path)
    with pytest.raises(ValueError, match="cannot read"):
        lp.load(tmp_path / "none")


@pytest.mark.parametrize("zone", [datetime.timezone(datetime.timedelta(hours=-5), "winter"), "UTC"])
def test_a_series_keeps_its_time_zone(tmp_path, zone):
    y = table().y.set_axis(pd.date_range("2020", periods=120, tz=zone))
    fit = lp.autoregress(y, 1, noise="student-t", volatility="constant", draws=200, rng=0)
    assert list(reloaded(fit, tmp_path).forecast(9).times) == list(fit.forecast(9).times)


def test_a_time_zone_that_could_not_be_loaded_is_refused(tmp_path):
    y = table().y.set_axis(pd.date_range("2020", periods=120, tz="dateutil/Europe/Paris"))
    fit = lp.autoregress(y, 1, noise="student-t", volatility="constant", draws=200, rng=0)
    with pytest.raises(ValueError, match="tz_convert"):
        fit.save(tmp_path / "fit")
    assert not list(tmp_path.iterdir())
