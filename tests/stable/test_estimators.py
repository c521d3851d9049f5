import numpy as np
import pytest

from lepage import Stable
from lepage.stable.estimators import NAMES, ecf_estimate, quantile_estimate

both = pytest.mark.parametrize("estimate", [quantile_estimate, ecf_estimate])
SAMPLE = Stable(1.4, 0.5, 1, 2).rvs(400, rng=0)


def values(law):
    return np.array([getattr(law, name) for name in NAMES])


@both
@pytest.mark.parametrize("point", [(0.3, 0.2), (0.7, -0.6), (1.0, 0.5), (1.5, 0.5), (1.8, -0.3)])
def test_estimates_are_within_their_sampling_error(estimate, point):
    law, n = Stable(*point, 1, 2), 50_000
    least = np.sqrt(np.diag(np.linalg.inv(law.fisher_information())) / n)
    # Four standard errors of an estimate that is up to three times as noisy as the best.
    assert np.all(np.abs(values(estimate(law.rvs(n, rng=1))) - values(law)) < 12 * least)


def test_exact_quantiles_give_the_law_back():
    law = Stable(1.2, -0.7, 3, 2, "S1")
    x = law.ppf([0.05, 0.25, 0.5, 0.75, 0.95])
    found = quantile_estimate(x, parameterization="S1")
    np.testing.assert_allclose(values(found), values(law), rtol=1e-7)


@both
def test_units_and_sign_do_not_matter(estimate):
    law = estimate(SAMPLE)
    for factor, shift in [(0.005, 0), (-1, 0), (1, 1e9), (1e-200, 0)]:
        found = (estimate(factor * SAMPLE + shift) - shift) / factor
        np.testing.assert_allclose(values(found), values(law), rtol=1e-5)


@both
def test_weights_act_as_repeats(estimate):
    weights = np.random.default_rng(0).integers(0, 4, len(SAMPLE))
    expected = values(estimate(np.repeat(SAMPLE, weights)))
    np.testing.assert_allclose(values(estimate(SAMPLE, weights)), expected, rtol=1e-6)


@both
@pytest.mark.parametrize("form", ["S0", "S1"])
@pytest.mark.parametrize("names", [*zip(NAMES), ("alpha", "beta"), NAMES])
def test_fixed_parameters(estimate, form, names):
    law = Stable(1.4, 0.5, 1, 2, form)
    fixed = {name: getattr(law, name) for name in names}
    found = estimate(law.rvs(20_000, rng=0), fixed=fixed, parameterization=form)
    assert {name: getattr(found, name) for name in names} == fixed
    np.testing.assert_allclose(values(found), values(law), rtol=0.15)


@both
def test_boundaries(estimate):
    light = estimate(np.linspace(0, 1, 500))
    assert (light.alpha, light.beta) == (2, 0)
    assert estimate(np.random.default_rng(0).pareto(1.2, 2000)).beta == 1


@both
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1, 2, 3]}, "at least 5"),
        ({"x": [0, 1, 1, 1, 1, 1, 2]}, "tied at 1"),
        ({"x": [*SAMPLE, np.nan]}, "x must"),
        ({"weights": -np.ones(400)}, "weights must"),
        ({"fixed": {"sigma": 1}}, "fixed parameter"),
        ({"fixed": {"beta": 2}}, "beta must"),
    ],
)
def test_bad_input_is_named(estimate, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimate(**{"x": SAMPLE} | arguments)
