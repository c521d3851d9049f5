import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.optimize import curve_fit

import lepage as lp
from lepage.cli.main import main
from lepage.inference.density import Density

LOGISTIC = "y ~ top / (1 + exp((mid - log(dose)) / width))"
START = {"top": 2, "mid": 0, "width": 1}
NORMAL = {"noise": "normal", "method": "ml"}


def logistic(dose, top, mid, width):
    with np.errstate(divide="ignore"):
        return top / (1 + np.exp((mid - np.log(dose)) / width))


@pytest.fixture(scope="module")
def data():
    dose = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 6)
    noise = np.random.default_rng(0).standard_t(3, len(dose))
    return pd.DataFrame({"dose": dose, "y": logistic(dose, 5, 1, 0.8) + 0.15 * noise})


def test_normal_noise_is_curve_fit(data):
    expected, cov = curve_fit(logistic, data.dose, data.y, list(START.values()), xtol=1e-12)
    fit = lp.regress(LOGISTIC, data, start=START, **NORMAL)
    assert fit.params[:3].tolist() == pytest.approx(expected, rel=1e-5)
    # The curvature that was seen stands in for the expected one, and n for n − 3.
    np.testing.assert_allclose(fit.cov.iloc[:3, :3] * 48 / 45, cov, rtol=0.1)
    doses = np.array([0, 0.5, 1e4])
    centres = fit.predict({"dose": doses})["centre"]
    np.testing.assert_allclose(centres, logistic(doses, *expected), rtol=1e-5)
    slope = (logistic(2.001, *expected) - logistic(1.999, *expected)) / 0.002
    assert fit.slopes("dose", at={"dose": 2})["estimate"].item() == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize(
    "mean",
    [
        "a * x^b + c",
        "a * plogis(b * x) + (c - x)^-2 + 10^(c / 9)",
        "a * sin(b * x) + cos(c) * tanh(b) - atan(b * x) + tan(b / 9)",
        "sqrt(a + x) + np.log1p(b * x) - expm1(-c * x) + log10(c)",
        "ifelse(x < b, a, c * x) + pmax(b * x, 2) + abs(c - x) + np.clip(a * x, 1, 3)",
        "a * special.ndtr(b - x) + own(c, x) + asinh(b - x) + sinh(b / 5)",
    ],
)
def test_the_kernel_has_numpys_values_and_their_slopes(mean):
    def own(rate, x):
        return special.expit(-rate * x) ** 0.5

    x, start = np.linspace(0.5, 3, 700), {"a": 1.3, "b": 0.9, "c": 4.1}
    data = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(size=700)})
    tight = {name: (value, 0.01) for name, value in start.items() if name != "a"}
    options = {"priors": tight, "scale": "~ x", "noise": "normal", "draws": 8, "chains": 1}
    fit = lp.regress(f"y ~ {mean}", data, start=start, rng=0, **options)
    problem, theta = fit.problem, fit.estimate.theta + 0.003
    centres = problem.locate(theta[None])[0][0] * problem.y_unit
    np.testing.assert_allclose(centres, fit.design.curve(problem.values(theta)[:3]), atol=1e-10)
    density = Density(problem)
    point = density.point(theta)
    moves = 1e-7 * np.eye(len(point))
    expected = (density.values(point + moves) - density.values(point - moves)) / 2e-7
    np.testing.assert_allclose(density.gradient(point)[1], expected, rtol=1e-4, atol=1e-4)


def test_the_posterior_is_that_of_quadrature():
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 4, 12)
    data, law = {"x": x, "y": 2 * x**0.7 + 0.4 * rng.standard_t(3, 12)}, lp.StudentT(3, 0, 0.4)
    priors = {"a": (2, 1), "b": stats.uniform(0, 2)}
    fit = lp.regress("y ~ a * x^b", data, start={"a": 1, "b": 1}, noise=law, priors=priors, rng=0)
    a, b = np.meshgrid(np.linspace(0.5, 4, 200), np.linspace(0, 2, 200))
    logs = stats.t(3, 0, 0.4).logpdf(data["y"] - a[..., None] * x ** b[..., None]).sum(axis=-1)
    weights = special.softmax(logs + stats.norm(2, 1).logpdf(a))
    for (_, row), grid in zip(fit.table().iterrows(), (a, b), strict=False):
        mean = np.sum(weights * grid)
        sd = np.sqrt(np.sum(weights * (grid - mean) ** 2))
        assert abs(row["estimate"] - mean) < 4 * sd / row["ess"] ** 0.5
        assert row["stderr"] == pytest.approx(sd, rel=0.08)


def test_a_power_law_converges_though_its_posterior_is_an_arc():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"u": rng.uniform(8, 20, 30), "v": rng.uniform(60, 90, 30)})
    data["y"] = 0.002 * data.u**2 * data.v + 2.5 * rng.normal(size=30)
    start = {"a": 0.01, "b": 1, "c": 1}
    fit = lp.regress("y ~ a * u^b * v^c", data, start=start, noise="normal", rng=0)
    assert fit.converged and np.quantile(fit.draws["a"], 0.9) > 3 * np.quantile(fit.draws["a"], 0.1)

    def logarithmic(_, log_a, b, c):
        return np.exp(log_a) * data.u**b * data.v**c

    expected, cov = curve_fit(logarithmic, None, data.y, [-6, 2, 1])
    draws = np.array([np.log(fit.draws["a"]), fit.draws["b"], fit.draws["c"]]).reshape(3, -1)
    errors = np.sqrt(np.diag(cov) * 27 / 25)  # those of a t law
    assert (abs(draws.mean(axis=1) - expected) < 0.15 * errors).all()
    np.testing.assert_allclose(draws.std(axis=1), errors, rtol=0.08)


@pytest.mark.parametrize("noise", ["stable", "skew-t", "student-t"])
@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_wild_rows_do_not_move_the_curve(data, noise, method):
    wild = data.copy()
    wild.loc[[7, 22, 45], "y"] = [1e4, -50, 0]
    fit = lp.regress(LOGISTIC, wild, start=START, noise=noise, method=method, rng=0)
    assert fit.converged and fit.params[:3].tolist() == pytest.approx([5, 1, 0.8], abs=0.2)


def test_units_and_poor_starts_change_nothing(data):
    fit = lp.regress(LOGISTIC, data, start=START, noise="student-t", method="ml")
    far = {"top": 0, "mid": 30, "width": 5}
    other = lp.regress(LOGISTIC, data * [1e3, 1e-8], start=far, noise="student-t", method="ml")
    moved = fit.params * [1e-8, 1, 1, 1, 1e-8] + [0, np.log(1e3), 0, 0, 0]
    np.testing.assert_allclose(other.params, moved, rtol=1e-3)


def test_a_row_without_a_value_is_named(data):
    start = {"a": 1, "b": 1}
    fit = lp.regress("y ~ a * log(dose + b)", data, start=start, **NORMAL)
    with pytest.warns(UserWarning, match="row 1: the curve has no finite value"):
        table = fit.predict({"dose": [1, -50, np.nan, 2]})
    assert table["high"].isna().tolist() == [False, True, True, False]
    with pytest.raises(ValueError, match="no finite value"):
        fit.means(at={"dose": -fit.params["b"] + 0.1 * fit.stderr["b"]})


@pytest.mark.parametrize(
    ("formula", "start", "said"),
    [
        (LOGISTIC, None, "`start=` names its parameters"),
        (LOGISTIC, START | {"width": 0}, "no finite value in 6 of the rows"),
        (LOGISTIC, START | {"top": np.nan}, "start of top"),
        ("y ~ a * b * dose", {"a": 1, "b": 2}, "cannot tell 'a', 'b' apart"),
        ("y ~ a + (dose > b)", {"a": 1, "b": 2}, "does not move with 'b'"),
        ("y ~ special.gamma(a) * dose^b", {"a": 1, "b": 1}, "cannot enter the function gamma"),
    ],
)
def test_what_cannot_be_fitted_is_named(data, formula, start, said):
    with pytest.raises(ValueError, match=said):
        lp.regress(formula, data, start=start, **NORMAL)


def test_the_command(data, tmp_path, capsys):
    data.to_csv(path := tmp_path / "doses.csv", index=False)
    starts = [f"--start={name}={value}" for name, value in START.items()]
    options = "--contrast", "exp(mid)", "--seed", "0", "--json", "--plot", str(tmp_path / "a.svg")
    main(["regress", str(path), LOGISTIC, *starts, *options])
    record = json.loads(capsys.readouterr().out)
    assert record["converged"] and (tmp_path / "a.svg").exists()
    assert record["contrasts"][0]["low"] < np.e < record["contrasts"][0]["high"]


def test_a_parameter_without_a_start_is_named():
    data = {"x": [1.0, 2, 3, 4, 5, 6], "y": [1.0, 1.6, 2.1, 2.2, 2.6, 2.5]}
    with pytest.raises(ValueError, match=r"no column 'half'.*give it a value in `start=`"):
        lp.regress("y ~ top * x / (half + x)", data, start={"top": 3})
