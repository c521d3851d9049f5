"""Offsets, group terms, large factors and curves, and their storage."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from lepage.data.design import from_arrays
from lepage.data.formula import from_formula
from lepage.data.storage import load_encoder, store_encoder

rng = np.random.default_rng(1)
DATA = pd.DataFrame(
    {
        "y": rng.normal(size=48),
        "x": rng.uniform(1, 9, 48),
        "z": rng.normal(size=48),
        "dose": np.arange(48.0) % 8,
        "a": list("pqr") * 16,
        "b": np.arange(48) // 12,
        "day": pd.date_range("2024-03-01", periods=48, tz="Europe/Paris"),
    }
)
LOGISTIC, PARAMETERS = "y ~ top / (1 + exp((mid - log(dose)) / width))", ("top", "mid", "width")


def test_offsets():
    data = DATA.assign(z=DATA["z"].shift())
    design = from_formula("y ~ x + offset(z) + offset(2 * x)", data, "~ offset(-log(x) / 2)")
    assert (design.names, design.scale_names, design.dropped) == (["Intercept", "x"], [], 1)
    for rows in (design, design.rows(data)):
        np.testing.assert_allclose(rows.offset, (data["z"] + 2 * data["x"])[1:])
        np.testing.assert_allclose(rows.scale_offset, -np.log(data["x"][1:]) / 2)
    assert from_formula("y ~ x", DATA).offset is None


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("(1 | a)", [("a", ["Intercept"], True)]),
        ("(x|a)", [("a", ["Intercept", "x"], True)]),
        ("(0 + x | a) + (1 | a)", [("a", ["x"], True), ("a", ["Intercept"], True)]),
        ("(x - 1 | b)", [("b", ["x"], True)]),
        ("(1 + x || a)", [("a", ["Intercept", "x"], False)]),
        ("(1 | a/b)", [("a", ["Intercept"], True), ("a:b", ["Intercept"], True)]),
        ("(a | b)", [("b", ["Intercept", "a[T.q]", "a[T.r]"], True)]),
    ],
)
def test_group_terms(terms, expected):
    design = from_formula(f"y ~ {terms} + z", DATA)
    assert design.names == ["Intercept", "z"]
    assert [(group.name, group.names, group.correlated) for group in design.groups] == expected
    columns = DATA.assign(Intercept=1, **{f"a[T.{k}]": DATA["a"] == k for k in "qr"})
    for group in design.groups + design.rows(DATA).groups:
        labels = DATA[group.name.split(":")].astype(str).agg(":".join, axis=1)
        assert [str(group.levels[code]) for code in group.codes] == list(labels)
        np.testing.assert_array_equal(group.columns.T, columns[group.names].to_numpy(float))


def test_new_groups():
    design = from_formula("y ~ (1 | a/b)", DATA[(DATA["a"] != "p") | (DATA["b"] != 0)])
    rows = design.rows({"a": ["p", "p", "new", None], "b": [1, 0, 1, 1]})
    assert list(rows.complete) == [True, True, True, False]
    assert [list(group.codes) for group in rows.groups] == [[0, 0, -1], [0, -1, -1]]


@pytest.mark.parametrize(
    ("formula", "baseline"), [("y ~ x + C(id)", 0), ("y ~ 0 + x + C(id)", None)]
)
def test_a_large_factor_needs_no_dummies(formula, baseline):
    ids = np.arange(40_000) % 5000
    tracemalloc.start()
    design = from_formula(formula, {"y": ids / 7, "x": ids % 3, "id": ids}, max_dummies=50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (factor,) = design.factors
    assert peak < 2e7 and design.names[-1] == "x" and factor.baseline == baseline
    np.testing.assert_array_equal(factor.codes, ids)
    with pytest.warns(UserWarning, match="never saw"):
        assert list(design.rows({"x": [1, 1], "id": [-5, 77]}).factors[0].codes) == [77]


@pytest.mark.parametrize(
    ("formula", "error"), [(LOGISTIC, 1e-9), ("y ~ top * expit((log(dose) - mid) / width)", 1e-8)]
)
def test_a_curve_and_its_slopes(formula, error):
    design = from_formula(formula, DATA, parameters=PARAMETERS, namespace={"expit": expit})
    points = np.array([[2.0, 0.0, 1.0], [3.0, 1.5, 0.4]])
    top, mid, width = points.T[:, :, None]
    u = (np.log(np.maximum(DATA["dose"].to_numpy(), 1e-300)) - mid) / width
    rise = top * expit(u) * expit(-u) / width
    assert design.names == [] and list(design.variables) == ["dose"]
    for curve in (design.curve, design.rows(DATA).curve):
        np.testing.assert_allclose(curve(points), top * expit(u), atol=1e-14)
        expected = np.stack([expit(u), -rise, -rise * u], axis=1)
        np.testing.assert_allclose(curve.jacobian(points), expected, atol=error)
        np.testing.assert_allclose(curve.take([3]).jacobian(points[1]), expected[1][:, [3]])
        assert pickle.loads(pickle.dumps(curve))(points[0]).shape == (48,)


def test_a_curve_keeps_its_summaries_and_takes_comparisons():
    formula = "y ~ (c + d * (a == 'q')) * abs(x - mean(x) - e)^2"
    design = from_formula(formula, DATA, parameters=("c", "d", "e"))
    gap = 4 - DATA["x"].mean() - 3
    curve = design.rows({"x": 4, "a": "q"}).curve
    np.testing.assert_allclose(curve.jacobian([1, 2, 3])[:, 0], [gap**2, gap**2, -6 * gap])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ k * x", "'m' is not in the formula"),
        ("y ~ k * x^m + n", "no column 'n'"),
        ("y ~ k * center(x^m)", "one row at a time"),
        ("y ~ k * x^m + (1 | b)", "cannot have group terms"),
    ],
)
def test_bad_curves(formula, message):
    with pytest.raises(ValueError, match=message):
        from_formula(formula, DATA, parameters=("k", "m"))


def through_json(encoder):
    return load_encoder(json.loads(json.dumps(store_encoder(encoder), allow_nan=False)))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(x, 3) + bs(z, df=5) + cr(dose, df=3, constraints='center') + ns(day, 2)", {}),
        ("log(y + 9) ~ a*C(b, Sum) + I(x - np.mean(x)) + day + C(day.dt.month)", {"scale": "~ z"}),
        ("y ~ pd.qcut(x, 3) + scale(z) + a.map({'p': 1, 'q': 2, 'r': 7}) + lag(x)", {}),
        ("y ~ a*I(x > 8) + offset(z) + (1 + x | a/b)", {"scale": "~ offset(x)"}),
        ("y ~ bs(x, knots=at) + f(z - top)", {"namespace": {"at": [3, 5], "top": 2, "f": np.tanh}}),
        ("y ~ I(x - x[a == 'p'].mean()) + I(x > 3 & z < 0)", {}),
        ("y ~ C(day) + x", {"max_dummies": 5}),
        (LOGISTIC + " + top * center(x)", {"parameters": PARAMETERS}),
    ],
)
def test_storage_keeps_every_number(formula, options):
    design = from_formula(formula, DATA, **options)
    loaded, new = through_json(design.encode), DATA[20:30]
    found, expected = loaded.rows(new), design.rows(new)
    assert found.complete.sum() >= 9
    for name in ("columns", "scale_columns", "offset", "scale_offset"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    for ours, theirs in zip(
        found.groups + found.factors, expected.groups + expected.factors, strict=True
    ):
        np.testing.assert_equal(vars(ours), vars(theirs))
    if design.curve:
        np.testing.assert_array_equal(found.curve([1, 2, 3]), design.curve([1, 2, 3])[20:30])
    np.testing.assert_array_equal(loaded.response(new), design.response_of(new))


def test_storage_of_arrays():
    encoder = from_arrays(DATA["y"], np.column_stack([np.ones(48), DATA["x"]])).encode
    assert through_json(encoder) == encoder


@pytest.mark.parametrize(
    "term", ["twice(x)", "x.apply(lambda v: 2 * v)", "x.rank()", "I(x - s.iloc[0])"]
)
def test_what_cannot_be_loaded_is_not_saved(term):
    namespace = {"twice": lambda x: 2 * x, "s": pd.Series([1.0])}
    with pytest.raises(ValueError, match="cannot be saved"):
        store_encoder(from_formula(f"y ~ {term}", DATA, namespace=namespace).encode)


@pytest.mark.parametrize(
    "code",
    [
        *(
            "open('made', 'w')",
            "x.to_csv('made')",
            "np.save('made', x)",
            "x.agg('to_csv', 0, 'made')",
        ),
        *("log.__class__", "(lambda: x)()", "[v for v in x]", "f'{x}'", "scale(x, _state=x)"),
    ],
)
def test_a_file_runs_none_of_its_code(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = store_encoder(from_formula("y ~ log(x)", DATA).encode)
    data["encoder"]["regressors"]["log(x)"]["expression"]["text"] = code
    with pytest.raises(ValueError, match="not safe"):
        load_encoder(data)
    assert not any(tmp_path.iterdir())


def test_a_damaged_file_is_refused():
    whole = store_encoder(from_formula("y ~ a + log(x)", DATA).encode)["encoder"]
    for change in (
        {"regressors": {}},
        {"variables": {}},
        {"centre": 3},
        {"left": None},
        {"new": 1},
    ):
        with pytest.raises(ValueError, match="cannot be read"):
            load_encoder({"kind": "formula", "encoder": whole | change})
