"""The mixture as a scikit-learn estimator."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lepage.interop.sklearn import PitmanYorMixture


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_conformance():
    check_estimator(PitmanYorMixture(draws=3, chains=1), on_skip=None)


def test_in_a_pipeline():
    truth = np.repeat([0, 1], [40, 20])
    X = np.random.default_rng(0).normal(10 * truth[:, None], size=(60, 2))
    model = PitmanYorMixture(draws=30, chains=2, random_state=0)
    with pytest.warns(ConvergenceWarning):
        labels = make_pipeline(StandardScaler(), model).fit_predict(X)
    assert np.array_equal(labels, truth)
    assert model.weights_ == pytest.approx([2 / 3, 1 / 3])
    rows, clusters = model.sample(500)
    assert np.mean((rows[:, 0] > 0.3) == clusters) > 0.95
