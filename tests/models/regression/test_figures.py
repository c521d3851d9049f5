import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lepage as lp
from lepage.models.residuals import by_weight, standardised

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, 1500)
ERRORS = rng.standard_t(5, 1500)
RECORDED = {
    "rating": np.clip(np.round(3.3 + 0.3 * X + 0.5 * ERRORS), 1, 5),
    "censored": np.maximum(2 * X + ERRORS, 0),
}


def fitted(formula, data, **options):
    return lp.regress(formula, data, method="ml", noise="student-t", **options)


@pytest.mark.parametrize("name", RECORDED)
def test_a_right_model_shows_no_pattern_however_its_rows_were_recorded(name):
    fit = fitted("y ~ x", {"x": X, "y": RECORDED[name]})
    problem, theta = fit.problem, fit.estimate.theta
    assert not problem.exact and "The spread" not in str(fit)
    values = standardised(problem, theta, np.arange(fit.n))
    for half in (X < 0, X > 0):
        assert stats.kstest(values[half], stats.t(fit.params["noise_df"]).cdf).pvalue > 0.01
    line, points = fit.plot("tail").axes[0].lines
    assert np.median(np.abs(line.get_ydata() - points.get_ydata())) < 0.15


def test_a_growing_spread_is_found_through_censoring():
    assert "The spread grows" in str(
        fitted("y ~ x", {"x": X, "y": np.maximum(1 + X + np.exp(X) * ERRORS, 0)})
    )


def test_weighted_rows_are_drawn_as_repeated_ones():
    weights = 1 + 5 * (np.abs(ERRORS[:80]) < 1)
    fit = fitted("y ~ x", {"x": X[:80], "y": X[:80] + ERRORS[:80]}, weights=weights)
    assert np.array_equal(np.bincount(by_weight(fit.problem)), weights)


def test_a_factor_of_numbers_is_drawn_at_its_levels(recwarn):
    data = pd.DataFrame({"k": np.arange(90) % 3 * 2 + 4, "x": X[:90]})
    fit = fitted("y ~ factor(k) + x", data.assign(y=data["k"] + ERRORS[:90]))
    ax = fit.plot("curves").axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["4", "6", "8"]
    expected = fit.predict({"k": [4, 6, 8], "x": [np.median(X[:90])] * 3})["centre"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected, atol=0.01)
    assert not recwarn.list


def test_rows_with_one_centre_share_a_running_median():
    data = pd.DataFrame({"g": ["a", "b"] * 150, "y": np.sort(ERRORS[:300]) + [0, 9] * 150})
    median = fitted("y ~ g", data).plot("residuals").axes[0].lines[0].get_ydata()
    assert len(median) == 2 and np.abs(median).max() < 0.3


def test_axes_suit_values_of_many_magnitudes():
    size = np.exp(8 * X[:200])
    data = {"size": size, "y": np.log(size) + ERRORS[:200]}
    assert fitted("y ~ log(size)", data).plot("curves").axes[0].get_xscale() == "log"
    wild = lp.regress("y ~ 1", {"y": lp.Stable(0.5).rvs(2000, rng=0)}, method="ml")
    ax = wild.plot("tail").axes[0]
    low, high = ax.get_xlim()
    assert 3 <= sum(low < tick < high for tick in ax.get_xticks()) <= 9


def test_arrays_have_curves():
    fit = fitted(3 * X[:100] + ERRORS[:100], np.column_stack([X[:100], X[100:200]]))
    x, y = fit.plot("curves").axes[0].lines[0].get_data()
    assert np.polyfit(x, y, 1)[0] == pytest.approx(fit.params["x0"])


def test_a_panel_has_the_curves_of_a_typical_group():
    data = pd.DataFrame({"g": np.arange(120) % 12, "x": X[:120]})
    data["y"] = 2 * data["x"] + 3 * ERRORS[200:212][data["g"]] + ERRORS[:120]
    fit = lp.regress("y ~ x + (1 | g)", data, rng=0)
    (ax,) = fit.plot("curves").axes
    line = np.polyfit(*ax.lines[0].get_data(), 1)
    np.testing.assert_allclose(line, fit.params[["x", "Intercept"]], atol=0.05)
