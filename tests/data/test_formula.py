"""Formulas mean what users of R and statsmodels expect, in the fit and in new rows."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from formulaic import model_matrix
from scipy import stats

import lepage as lp
from lepage.data.design import from_arrays
from lepage.data.formula import from_formula

FILES = Path(__file__).parent / "formulas"
NAMES = pd.read_csv(FILES / "names.csv")
rng = np.random.default_rng(0)
FULL = pd.DataFrame(
    {
        "y": rng.normal(5, 1, 60),
        "x": rng.uniform(1, 9, 60),
        "z": rng.normal(size=60),
        "g": list("abc") * 20,
        "h": list("uuvv") * 15,
        "k": np.arange(60) % 5,
        "day": pd.date_range("2024-01-20", periods=60),
    },
    index=np.arange(60)[::-1] + 100,
)
GAPS = FULL.assign(x=FULL["x"].mask(FULL.index.isin([150, 120])), y=FULL["y"].shift(-1))


def solve(design):
    return np.linalg.lstsq(design.columns.T, design.y)[0]


def centres(design, new):
    _, complete, columns, _ = design.read(new)
    values = np.full(len(complete), np.nan)
    values[complete] = solve(design) @ columns
    return values


@pytest.mark.parametrize(
    "right",
    [
        *("x + g", "g*h + x", "g:h", "0 + g:x", "g/x", "(x + z + g)**2", "x + 2:z", "C(k) - 1"),
        *("C(g, Sum)*x", "C(g, Treatment('b'))", "C(k, contr.poly) + C(g, Helmert)", "{x*z}"),
        *("poly(x,3)", "bs(x, df=5):h", "scale(x) + center(z)", "I(x>4) + I(z**2)", "Q('x')"),
        *("C(g, levels=['c', 'a', 'b'])", "C(g, [[1, 0], [0, 1], [-2, -1]])", "C(x > 4)"),
        "poly(x, 2, raw=True) + center(poly(z, 2, raw=True))",
    ],
)
def test_columns_and_names_are_formulaics(right):
    design = from_formula(f"y ~ {right}", FULL)
    expected = model_matrix(right, FULL.reset_index(), context={})
    assert design.names == list(expected.columns)
    np.testing.assert_allclose(design.columns.T, expected.to_numpy(float), atol=1e-12)
    np.testing.assert_allclose(design.read(FULL[7:8])[2], design.columns[:, 7:8], atol=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ x + x^2", "y ~ x + I(x**2)"),
        ("y ~ x**2 + log(x)^3", "y ~ I(x**2) + I(np.log(x)**3)"),
        ("y ~ I(1 + (x - 2)^2 / 3)", "y ~ I(1 + (x - 2)**2 / 3)"),
        ("y / 100 - z ~ sqrt(x) + factor(k)", "I(y / 100 - z) ~ np.sqrt(x) + C(k)"),
        ("log(y, 10) ~ relevel(as.factor(g), ref='c')", "np.log10(y) ~ g"),
        ("y ~ ifelse(z > 0, z, 0) + pmax(x, 3)", "y ~ np.maximum(z, 0) + np.maximum(x, 3)"),
        ("y ~ x.fillna(0) + is.na(x)", "y ~ x.fillna(0) + x.isna()"),
        ("y ~ np.where(np.isnan(x), 3, x)", "y ~ x.fillna(3)"),
        ("y ~ I(x > 4)", "y ~ I((x > 4) + 0 * x)"),
        ("y ~ I((x > 4).astype(int))", "y ~ I((x > 4) + 0 * x)"),
        ("y ~ lag(x > 4)", "y ~ I(((x > 4) + 0 * x).shift())"),
        ("y ~ I(x - np.median(x)) - 1", "y ~ I(x - x.median()) - 1"),
        ("y ~ scale(x) + poly(z, 2, raw=TRUE)", "y ~ x + z + I(z**2)"),
        ("y ~ x.diff() + z.rolling(3).mean()", "y ~ x.diff() + I(z.rolling(3).mean())"),
        ("y ~ x.groupby(g).shift()", "y ~ I(x.groupby(g).shift())"),
        ("y ~ log(x).shift(2)", "y ~ I(np.log(x).shift(2))"),
        ("y ~ I((z > 0) + (k > 1))", "y ~ I(1 * (z > 0) + 1 * (k > 1))"),
        ("y ~ I(k == 1 | z > 0 & !g == 'a')", "y ~ I((k == 1) | ((z > 0) & (g != 'a')))"),
        ("y ~ I(((z > 0) & (k > 1)) == (g == 'a'))", "y ~ I(((z > 0) & (k > 1)) == (g == 'a'))"),
        ("y ~ day.dt.day + I(k %% 2)", "y ~ day.dt.day + I(k % 2)"),
        ("y ~ I(k %in% c(1, 3)) + I(!g %in% 'a')", "y ~ k.isin([1, 3]) + I(g != 'a')"),
        ("y ~ I(x %in% c(0, 99) | z > 0)", "y ~ I((z > 0) + 0 * x)"),
        ("y ~ cr(z, df=4)", "y ~ cr(z, df=4)"),
        ("y ~ g + cc(z, df=4)", "y ~ g + cc(z, df=4)"),
        ("y ~ ns(z, 3)", "y ~ cr(z, df=4)"),
        ("y ~ pd.qcut(z, 3) + cut(x, c(0, 5, 10))", "y ~ pd.qcut(z, 3) + I((x > 5) + 0 * x)"),
        ("y ~ x.apply(lambda v: v * v)", "y ~ I(x * x)"),
        ("y ~ g.map({'a': 1, 'b': 4})", "y ~ g.map({'a': 1, 'b': 4})"),
        ("y ~ C(day.dt.month) + poly(day, 2)", "y ~ C(day.dt.month) + bs(days, 2, degree=2)"),
    ],
)
def test_fits_are_statsmodels(ours, theirs, recwarn):
    expected = smf.ols(theirs, GAPS.assign(days=np.arange(60))).fit().fittedvalues
    design = from_formula(ours, GAPS)
    assert design.index.equals(expected.index) and design.dropped == 60 - len(expected)
    assert np.linalg.matrix_rank(design.columns) == len(design.names)
    np.testing.assert_allclose(solve(design) @ design.columns, expected, atol=1e-8)
    again = pd.Series(centres(pickle.loads(pickle.dumps(design)), GAPS), GAPS.index)
    np.testing.assert_allclose(again[expected.index], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("file", "formula", "rows", "value"),
    [
        ("curve", "drag ~ speed + speed^2", None, 0.4978),
        ("lags", "flow ~ rain.shift(1, fill_value=0)", 21, 2.985),
        ("lags", "flow ~ lag(rain)", 20, 2.989),
        ("date_trend", "level ~ day", 24, 0.3022),
    ],
)
def test_known_coefficients(file, formula, rows, value):
    design = from_formula(formula, pd.read_csv(FILES / f"{file}.csv"))
    assert solve(design)[-1] == pytest.approx(value, rel=3e-4) and rows in (None, len(design.y))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("np.log(yield)", np.log(NAMES["yield"])),
        ("np.log(Leaf.Width)", np.log(NAMES["Leaf.Width"])),
        ("Leaf.Width.abs()", NAMES["Leaf.Width"]),
        ("log(log)", np.log(NAMES["log"])),
        ("I(`price` + `unit price`)", NAMES["price"] + NAMES["unit price"]),
        ("np.exp(`x`)", np.exp(NAMES["x"])),
        ("`unit price`^2", NAMES["unit price"] ** 2),
        ("C(plot) + C", NAMES["C"]),
    ],
)
def test_awkward_names(term, expected):
    design = from_formula(f"y ~ {term}", NAMES)
    np.testing.assert_allclose(design.columns[-1], expected)
    assert design.names[-1] in term


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x:x", r"write I\(x\*\*2\)"),
        ("y ~ (x - 1)^2", r"for arithmetic write I\(\)"),
        ("y ~ lgo(x)", "no function 'lgo'"),
        ("y ~ np.lgo(x)", "no np.lgo"),
        ("y ~ log(g)", r"cannot work out 'log\(g\)'"),
        ("y ~ np.mean(x)", "one value for each"),
        ("y + z ~ x", "must be one column"),
        ("y ~ x | g", "needs parentheses"),
        ("y ~ x:offset(z)", "a term of its own"),
        ("y ~ (1 | g) + (x | g)", "two terms give each 'g'"),
        ("y ~ C(g, levels=['a', 'b'])", "leave out 'c'"),
        ("y ~ C(g, Treatment('d'))", "cannot work out"),
        ("y ~ x ~ z", "cannot work out"),
        ("y ~ log(x", "cannot work out"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(ValueError, match=message):
        from_formula(formula, FULL)


@pytest.mark.parametrize(
    "term",
    [
        *("I(x - np.mean(x))", "I((x - x.min()) / np.ptp(x))", "I(x / len(x))", "cut(x, 3)"),
        *("I(x - x.iloc[0])", "I(x > quantile(x, 0.3))", "day", "bs(day, 4)", "I(day - min(day))"),
        *("g.map(x.groupby(g).mean())", "I(x - x[g == 'a'].mean())", "scale(log(x)):g"),
    ],
)
def test_a_row_alone_is_encoded_as_in_the_fit(term):
    design = from_formula(f"y ~ {term}", FULL)
    for row in (5, 59):
        np.testing.assert_allclose(design.read(FULL.iloc[row])[2][:, 0], design.columns[:, row])
    assert design.read(FULL[:0])[2].shape == (len(design.names), 0)


@pytest.mark.parametrize(
    "term",
    ["x.rank()", "np.cumsum(x)", "stats.zscore(x)", "np.arange(len(x))", "table.x", "matrix"],
)
def test_terms_of_the_whole_table_fit_but_do_not_predict(term):
    namespace = {"stats": stats, "table": FULL, "matrix": FULL[["x", "z"]].to_numpy()}
    design = from_formula(f"y ~ {term}", FULL, namespace=namespace)
    with pytest.raises(ValueError, match="depends on the others"):
        design.read(FULL)


def test_an_ordered_categorical_keeps_its_order_in_new_rows():
    data = FULL.astype({"g": pd.CategoricalDtype(list("cab"), ordered=True)})
    design = from_formula("y ~ I(g > 'c') + g.cat.codes", data)
    assert design.read({"g": ["b", "c"]})[2][1:].tolist() == [[1, 0], [2, 0]]


def test_a_row_without_its_history_is_incomplete():
    design = from_formula("y ~ lag(x, 2)", FULL)
    assert list(design.read({"x": [1, 2, 3, np.nan]})[1]) == [False, False, True, True]


def test_the_callers_variables_and_functions():
    knot, w, log = 4.0, FULL["z"].to_numpy() ** 2, math.log  # noqa: F841

    def hinge(x, at):
        return np.maximum(x - at, 0)

    formula = "y ~ hinge(x, knot) + w + np.sin(math.pi * z)"
    fit = lp.regress(formula + " + log(x)", FULL, noise="normal", method="ml")
    expected = smf.ols(formula + " + np.log(x)", FULL).fit()
    np.testing.assert_allclose(fit.params.iloc[:5], expected.params, atol=1e-5)
    knot = 0.0  # noqa: F841
    found = fit.predict(FULL.assign(w=w))["centre"]
    np.testing.assert_allclose(found, expected.fittedvalues, atol=1e-5)


@pytest.mark.parametrize("formula", ["y ~ g*h", "y ~ h*g + x", "y ~ g:h", "y ~ g*I(h == 'u')"])
@pytest.mark.parametrize("cell", ["au", "cv"])
def test_a_combination_that_never_occurs(formula, cell, recwarn):
    absent = FULL["g"] + FULL["h"] == cell
    design = from_formula(formula, FULL[~absent])
    expected = smf.ols(formula, FULL[~absent]).fit()
    assert len(design.names) == expected.df_model + 1 and "Left out" in design.notes[0]
    with pytest.warns(UserWarning, match="never saw this combination"):
        found = centres(design, FULL)
    np.testing.assert_allclose(found[~absent], expected.fittedvalues)
    assert np.isnan(found[absent]).all()


def test_notes():
    data = FULL.assign(g=["north", "south"] * 29 + ["NORTH", "NA"])
    (note,) = from_formula("y ~ g", data).notes
    cure = note.partition("write ")[2].removesuffix(".")
    assert from_formula(f"y ~ {cure}", data).names[1:] == [f"{cure}[T.north]", f"{cure}[T.south]"]
    assert "'- z' changes nothing" in from_formula("y ~ x - z", FULL).notes[0]
    assert "days since 2024-01-20" in from_formula("y ~ day", FULL).notes[0]
    assert not from_formula("y ~ . - day + g*h - g:h", FULL).notes


@pytest.mark.parametrize(
    "days",
    [
        FULL["day"].dt.strftime("%d/%m/%Y"),
        FULL["day"].dt.date,
        FULL["day"].dt.to_period("D"),
        FULL["day"].dt.tz_localize("Asia/Tokyo"),
        FULL["day"] - FULL["day"].min(),
    ],
)
def test_dates_of_any_kind_are_days(days):
    design = from_formula("y ~ day", FULL.assign(day=days))
    np.testing.assert_array_equal(design.columns[1], np.arange(60))
    assert design.read({"day": days.iloc[[13]]})[2][1] == 13  # 02/02, and next 03/02
    assert design.read({"day": days.iloc[14]})[2][1] == 14


@pytest.mark.parametrize(
    ("column", "cell"),
    [("x", "oops"), ("x", -1), ("x", np.inf), ("z", 99), ("g", "d"), ("day", "x")],
)
def test_one_bad_row_spoils_no_other(column, cell):
    design = from_formula("y ~ log(x) + bs(z, 4) + g + day", FULL)
    new = FULL.astype({column: object})
    new.loc[150, column] = cell
    with pytest.warns(UserWarning, match="NaN for 1 new row: row 150"):
        found = centres(design, new)
    np.testing.assert_allclose(found, np.where(FULL.index == 150, np.nan, centres(design, FULL)))


def test_levels_match_across_types():
    flag = pd.Series([True, False, None] * 20, FULL.index)
    for column in (flag, flag.astype("boolean"), flag.map({True: "TRUE", False: "FALSE"})):
        design = from_formula("y ~ flag + C(k)", FULL.assign(flag=column))
        for new in ({"flag": True, "k": 3.0}, {"flag": "TRUE", "k": "3"}):
            assert list(design.read(new)[2][:, 0]) == [1, 1, 0, 0, 1, 0]


def test_an_unseen_level_is_never_the_baseline_in_threads():
    design = from_formula("y ~ g", FULL)
    with pytest.warns(UserWarning, match="never saw"), ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: list(design.read({"g": ["b", "d"]})[1]), range(200)))
    assert found == [[True, False]] * 200


@pytest.mark.parametrize("X", [FULL[["x", "z"]], FULL[["x", "z"]].to_numpy()])
def test_add_constant(X):
    design, expected = (
        from_arrays(FULL["y"], sm.add_constant(X)),
        sm.OLS(FULL["y"], sm.add_constant(X)),
    )
    np.testing.assert_allclose(solve(design), expected.fit().params)
    for new in (X, sm.add_constant(X)):
        np.testing.assert_array_equal(design.read(new)[2], design.columns)
        row = new.iloc[3] if isinstance(new, pd.DataFrame) else new[3]
        np.testing.assert_array_equal(design.read(row)[2][:, 0], design.columns[:, 3])


def test_variables_terms_extra_and_response():
    limit = np.where(np.arange(60) == 0, np.nan, np.inf)
    extra = {"weights": "k", "high": limit, "low": None}
    design = from_formula("log(y) ~ poly(x, 2) + g", GAPS, "~ z", extra=extra)
    kept = GAPS[1:].dropna()
    assert design.terms == {"Intercept": [0], "poly(x, 2)": [1, 2], "g": [3, 4]}
    pd.testing.assert_frame_equal(design.variables, kept[["x", "g", "z"]], check_dtype=False)
    assert design.dropped == 4 and list(design.extra) == ["weights", "high"]
    np.testing.assert_array_equal(design.extra["weights"], kept["k"])
    np.testing.assert_allclose(design.response_of(GAPS[["y"]]), np.log(GAPS["y"]))
    arrays = from_arrays(GAPS["y"], GAPS[["x"]], {"high": limit})
    assert arrays.index.equals(kept.index) and arrays.variables.equals(kept[["x"]])
    np.testing.assert_array_equal(arrays.response_of(GAPS), GAPS["y"])
