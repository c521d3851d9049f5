"""The rows that JAX and PyTensor receive, against differences of the law's own values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lepage as lp
from lepage.stable import slopes

METHODS = {slopes.log_density: "logpdf", slopes.log_cdf: "logcdf", slopes.quantile: "ppf"}
SHAPES = {
    "one pair": (1.6, -0.4),
    "below the tiles": (0.25, 0.5),
    "a few pairs": (np.array([[1.2], [0.25], [1.2]]), np.array([[0.3], [0.0], [0.3]])),
    "a pair for each point": (np.linspace(0.5, 1.9, 40), 0.7),
}


@pytest.mark.parametrize("form", ["S0", "S1"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("function", METHODS)
def test_rows(function, shape, form):
    def value(x, alpha, beta):
        return getattr(lp.Stable(alpha, beta, parameterization=form), METHODS[function])(x)

    x = np.linspace(0.02, 0.98, 40) if function is slopes.quantile else np.linspace(-9, 12, 40)
    point, h = (x, *SHAPES[shape]), 2e-7
    rows = function(*point, form == "S1", True)
    assert_allclose(rows[0], value(*point), rtol=1e-12, atol=2e-9)
    assert_allclose(function(*point, form == "S1", False), rows[:1], rtol=1e-13)
    for row, step in zip(rows[1:], h * np.eye(3), strict=True):
        up, down = (value(*(v + d for v, d in zip(point, s, strict=True))) for s in (step, -step))
        assert_allclose(row, (up - down) / (2 * h), rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("size", [1, 40])
@pytest.mark.parametrize("function", METHODS)
def test_parameters_out_of_range_give_nan(function, size):
    alpha, beta = np.array([[1.5, 2.1, 0.0, np.nan, 1.5], [0, 0, 0, 0, -1.1]])[..., None]
    rows = function(np.full(size, 0.3), alpha, beta, False, True)
    assert np.isfinite(rows[:, 0]).all()
    assert np.isnan(rows[:, 1:]).all()
    assert np.isnan(function(np.full(size, 0.3), 2.1, 0, True, True)).all()


@pytest.mark.parametrize("copies", [1, 20])
def test_points_without_density(copies):
    rows = slopes.log_density(np.tile([-1, np.inf, -np.inf, np.nan], copies), 0.5, 1, True, True)
    assert ([-np.inf, 0, 0, 0] == rows[:, :3].T).all()
    assert np.isnan(rows[:, 3]).all()
    assert slopes.log_density(np.empty((0, 2)), [1.5, 1.6], 0, False, True).shape == (4, 0, 2)
