import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from lepage.inference.diagnostics import diagnose


@pytest.mark.parametrize("draws", [200, 301])
def test_diagnostics_equal_arviz_with_ties(draws):
    rng = np.random.default_rng(0)
    values = np.round(np.cumsum(rng.standard_normal((3, draws)), axis=1) / 3) * [[1], [1], [4]]
    found = diagnose({"x": values, "still": np.ones((3, draws))})
    np.testing.assert_allclose(found.loc["x"], [array_stats.ess(values), array_stats.rhat(values)])
    assert found.loc["still"].isna().all()


@pytest.mark.parametrize("draws", [8, 10, 13, 50, 1000])
@pytest.mark.parametrize("memory", [-0.9, 0, 0.6, 0.99])
def test_diagnostics_equal_arviz_on_short_and_antithetic_chains(draws, memory):
    for values in lfilter([1], [1, -memory], np.random.default_rng(1).normal(size=(9, 2, draws))):
        expected = [array_stats.ess(values), array_stats.rhat(values)]
        np.testing.assert_allclose(diagnose({"x": values}).loc["x"], expected)
