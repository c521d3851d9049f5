import numpy as np
import pytest
from arviz_stats.base import array_stats

from lepage.inference.diagnostics import diagnose


@pytest.mark.parametrize("draws", [200, 301])
def test_diagnostics_equal_arviz_with_ties(draws):
    rng = np.random.default_rng(0)
    values = np.round(np.cumsum(rng.standard_normal((3, draws)), axis=1) / 3) * [[1], [1], [4]]
    found = diagnose({"x": values, "still": np.ones((3, draws))})
    np.testing.assert_allclose(found.loc["x"], [array_stats.ess(values), array_stats.rhat(values)])
    assert found.loc["still"].isna().all()
