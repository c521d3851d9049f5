"""The regression as a scikit-learn estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import lepage as lp
from lepage.interop.sklearn import StableRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2))
Y = 1 + X @ [2, -3] + lp.Stable(1.2, 0.3, scale=0.5).rvs(600, RNG)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_conformance():
    check_estimator(StableRegressor(), on_skip=None)


@pytest.mark.parametrize("options", [{}, {"method": "bayes", "noise_beta": 0.3, "random_state": 0}])
def test_recovers_the_plane_and_the_noise(options):
    model = StableRegressor(**options).fit(X, Y)
    noise = model.noise_
    found = np.array([model.intercept_, *model.coef_, noise.alpha, noise.beta, noise.scale])
    assert (abs(found - [1, 2, -3, 1.2, 0.3, 0.5]) <= 3.5 * model.result_.stderr + 1e-12).all()
    assert_allclose(model.predict(X[:5]), model.result_.predict(X[:5])["centre"])


def test_redundant_columns_in_a_pipeline():
    frame = pd.DataFrame({"a": X[:, 0], "same": 0.1, "b": X[:, 1], "g": list("uvw") * 200})
    code = make_column_transformer((OneHotEncoder(), ["g"]), remainder="passthrough")
    pipeline = make_pipeline(code, StableRegressor()).fit(frame, Y)
    expected = lp.regress("y ~ a + b + g", frame.assign(y=Y), method="ml")
    assert_allclose(pipeline.predict(frame), Y - expected.residuals, atol=1e-4)
    assert np.flatnonzero(pipeline[-1].coef_ == 0).tolist() == [2, 4]


def test_without_noise_it_fits_the_median():
    y = X @ [2, -3] + 100 * (np.arange(600) < 10)
    with pytest.warns(ConvergenceWarning, match="median"):
        model = StableRegressor().fit(X, y)
    assert_allclose(model.coef_, [2, -3])
    assert model.noise_ is None


@pytest.mark.parametrize("options", [{"method": "ols"}, {"noise_alpha": 3}, {"draws": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        StableRegressor(**options).fit(X, Y)


def test_weights_are_repeats_and_sparse_input_is_dense_input():
    from sklearn.preprocessing import OneHotEncoder

    rng = np.random.default_rng(0)
    levels, weights = rng.integers(4, size=(200, 1)), rng.integers(4, size=200)
    y, sparse = levels[:, 0] + rng.standard_t(2, 200), OneHotEncoder().fit_transform(levels)
    plain = StableRegressor().fit(sparse.toarray().repeat(weights, axis=0), y.repeat(weights))
    for scaled in (weights, weights / weights.sum()):
        model = StableRegressor().fit(sparse, y, sample_weight=scaled)
        np.testing.assert_allclose(model.predict(sparse), plain.predict(sparse), atol=1e-4)
        assert model.noise_.alpha == pytest.approx(plain.noise_.alpha, abs=1e-4)
