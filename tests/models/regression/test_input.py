"""Tables as users bring them, and the messages for those that cannot be fitted."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lepage as lp

rng = np.random.default_rng(0)
X = rng.standard_normal(60)
DATA = pd.DataFrame({"y": X + rng.standard_t(3, 60), "x": X, "g": list("abc") * 20})


def changed(name, row, value):
    column = DATA[name].astype(object if isinstance(value, str) else float)
    column[row] = value
    return DATA.assign(**{name: column})


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ xx", DATA, "no column 'xx'; did you mean 'x'"),
        ("y ~ np.log(z)", DATA, "no column 'z'"),
        ("y ~ x", changed("x", 4, "oops"), "row 4, column 'x': 'oops' is not a number"),
        ("y ~ x", changed("y", 9, np.inf), "row 9, column 'y'"),
        ("y ~ np.log(x)", DATA, r"row 1: np.log\(x\) is nan"),
        ("y ~ x + z", DATA.assign(z=3 * X + 1), "'z' is collinear with 'x'"),
        ("y ~ x + z", DATA.assign(z=7.0), "'z' is constant"),
        ("y ~ x + z", DATA.assign(z="one"), "'z' is constant"),
        ("y ~ x + g", DATA[:5], "fewer rows than parameters: 5 rows for 7"),
        ("y ~ x", DATA.assign(y=np.nan), "no row has a value"),
        ("y ~ x", DATA.assign(y=2 - X), "60 of the 60 values of 'y' lie exactly on one"),
        ("y ~ x", DATA.assign(y=np.where(X > -0.3, 2 * X, DATA["y"])), "exactly on one"),
        ("g ~ x", DATA, "response 'g' must be one column of numbers"),
        ("y + x", DATA, "must look like"),
        ("y ~ x +* g", DATA, "cannot work out the formula"),
        ("y ~ my x", DATA.rename(columns={"x": "my x"}), "`my x` between backticks"),
        ("y ~ noise_scale", DATA.assign(noise_scale=X), "two parameters would be called"),
        (
            "y ~ id",
            {"y": np.arange(2000.0), "id": [f"u{i}" for i in range(2000)]},
            "each level of 'id' has one row",
        ),
        ("y ~ 1", {"y": lp.Stable(0.15).rvs(500, 0)}, "smaller alpha than 0.3"),
    ],
)
@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_bad_input_is_named(formula, data, message, method):
    with pytest.raises(ValueError, match=message) as error:
        lp.regress(formula, data, method=method)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"beta": 0}}, "the parameters are 'Intercept', 'x'"),
        ({"fixed": {"noise_alpha": 0.1}}, r"noise_alpha must be in \[0.3, 2\]"),
        ({"noise": "cauchy"}, "noise must be one of"),
        ({"method": "ml", "priors": {"x": (0, 1)}}, "takes no priors"),
        ({"draws": 10**10}, "GB of memory"),
        ({"seed": 1}, "no option 'seed'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        lp.regress("y ~ x", DATA, **options)


def test_every_kind_of_table_gives_one_fit():
    expected = lp.regress("y ~ x + g", DATA, method="ml").params.to_numpy()
    dummies = np.column_stack([X, DATA["g"] == "b", DATA["g"] == "c"])
    before = DATA.copy()
    for arguments in [
        ("y ~ x + g", DATA.to_dict("list")),
        ("y ~ x + g", pl.DataFrame(DATA.to_dict("list"))),
        ("y ~ .", DATA.astype({"g": pd.CategoricalDtype(list("abcz"))})),
        ("y ~ Sepal.Length + C(g)", DATA.rename(columns={"x": "Sepal.Length"})),
        ("y ~ scale + g", DATA.rename(columns={"x": "scale"}).set_axis([0] * 60)),
        (DATA["y"].to_list(), dummies),
        (DATA[["y"]], pd.DataFrame(dummies)),
    ]:
        np.testing.assert_allclose(lp.regress(*arguments, method="ml").params, expected, atol=1e-4)
    pd.testing.assert_frame_equal(DATA, before)


def test_incomplete_rows_are_counted():
    data = changed("x", 3, np.nan).assign(unused=np.nan)
    data.loc[5, "g"] = None
    fit = lp.regress("y ~ poly(x, 2) + g", data, method="ml")
    assert (fit.n, fit.to_dict()["dropped"]) == (58, 2) and "2 left out" in fit.summary()
    assert list(fit.predict(data)["centre"].isna().to_numpy().nonzero()[0]) == [3, 5]
    with pytest.raises(ValueError, match=r"never saw.*'d'"):
        fit.predict({"x": [0.0], "g": ["d"]})


def test_masked_values_are_missing():
    y, x = np.ma.masked_greater(DATA["y"].to_numpy(), 2), np.ma.masked_less(X, -1)
    kept = ~(y.mask | x.mask)
    fit, expected = (lp.regress(*pair, method="ml") for pair in [(y, x), (y[kept].data, X[kept])])
    assert fit.dropped == np.sum(~kept) and fit.params.equals(expected.params)


def test_one_new_row_may_be_given_as_scalars():
    fit = lp.regress("y ~ x + g", DATA, method="ml")
    assert fit.predict({"x": 1, "g": "b"}).equals(fit.predict({"x": [1], "g": ["b"]}))
    fit = lp.regress(DATA["y"], X, method="ml")
    assert fit.predict(1.5).equals(fit.predict([1.5]))


def test_fixed_is_a_mapping_or_a_series():
    fit = lp.regress("y ~ x", DATA, method="ml", fixed=pd.Series({"x": 1, "noise_alpha": 2}))
    assert fit.params["x"] == 1 and fit.stderr.notna().all() and "boundary" not in fit.summary()
    with pytest.raises(ValueError, match="fixed must map"):
        lp.regress("y ~ x", DATA, fixed=[1])


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_normal_noise_takes_any_ties(method):
    y = np.random.default_rng(0).random(500) < 0.2
    fit = lp.regress(y, noise="normal", method=method, rng=0)
    assert np.allclose(fit.params, [y.mean(), y.std()], atol=2e-3)
    assert "cluster" not in fit.summary()  # as ties that are ranked by row would suggest
    with pytest.raises(ValueError, match="exact fit"):
        lp.regress(3 * X**9 + 1, X**9, noise="normal", method=method)


def test_ties_are_refused_only_if_they_are_called_exact():
    data = DATA.assign(y=np.where(X < 0.2, 0.5, DATA["y"]))
    assert "tied at 0.5" in lp.regress("y ~ x", data, method="ml").summary()
    with pytest.raises(ValueError, match=r"'y' are tied at 0\.5"):
        lp.regress("y ~ x", data, method="ml", resolution=0)


def test_a_rating_scale_is_pointed_out():
    assert "rounded to steps of 1" in lp.regress(np.arange(60) % 3, X, method="ml").summary()
