"""The tiles against the direct integral, which is tested against high-precision values."""

from dataclasses import replace

import numpy as np
import pytest

import lepage as lp
from lepage.data.design import from_arrays
from lepage.inference.density import Density
from lepage.models.regression.pose import Assumptions, pose
from lepage.stable import tiles
from lepage.stable.score import log_density_slopes
from lepage.stable.tiles import ALPHA_EDGES


def density_of(x):
    """The likelihood of x itself, with θ = (location, scale, α, β)."""
    problem = pose(from_arrays(np.arange(len(x)), None), Assumptions(resolution=0))
    problem = replace(problem, y_unit=1.0)
    problem.observed.y[:] = x
    return Density(problem)


def shapes():
    rng = np.random.default_rng(0)
    edges = [(0.3, 1.0), (0.3, 0.0), (1.0, 0.0), (1.0, -1.0), (2.0, 0.3), (2 - 1e-9, 1 - 1e-9)]
    inside = rng.uniform(ALPHA_EDGES[:-1], ALPHA_EDGES[1:])
    return edges + list(
        zip(inside, np.clip(rng.uniform(-1.2, 1.2, len(inside)), -1, 1), strict=True)
    )


@pytest.mark.parametrize(("alpha", "beta"), shapes())
def test_values_and_gradient(alpha, beta):
    law, rng = lp.Stable(alpha, beta), np.random.default_rng(1)
    draws = law.rvs(1500, rng)
    far = np.geomspace(1e-8, 1e100, 300) * rng.choice([-1, 1], 300)
    x = np.r_[draws, far, np.linspace(-12, 12, 300)]
    got = density_of(x).problem.pointwise(np.array([[0, 1, alpha, beta]]))[0]
    expected = law.logpdf(x)
    finite = np.isfinite(expected)
    assert np.array_equal(np.isfinite(got), finite)
    error = np.abs(got[finite] - expected[finite]) / np.maximum(1, np.abs(expected[finite]))
    assert error.max() < 1e-9

    density = density_of(draws)
    gradient = density.gradient(density.point(np.array([0, 1, alpha, beta])))[1]
    _, d_x, d_alpha, d_beta = log_density_slopes(alpha, beta, draws, False)
    by_row = np.array([-d_x, -1 - draws * d_x, d_alpha, d_beta])
    # The coordinates follow the noise's peak, so the chain rule needs θ's Jacobian.
    point = density.point(np.array([0, 1, alpha, beta]))
    steps = 1e-6 * np.eye(4)
    jacobian = (density.theta(point + steps) - density.theta(point - steps)) / 2e-6
    allowed = 1e-6 * np.abs(jacobian) @ (1 + np.abs(by_row).sum(axis=1))
    assert np.all(np.abs(gradient - jacobian @ by_row.sum(axis=1)) < allowed)


def test_values_do_not_depend_on_how_the_points_lie_in_memory():
    density = density_of(x := np.linspace(-3, 5, 20))
    points = [density.point(np.array([0, 1, alpha, 0.3])) for alpha in (1.2, 1.5, 1.8)]
    values = density.values(np.asfortranarray(points))
    expected = np.array([lp.Stable(alpha, 0.3).logpdf(x).sum() for alpha in (1.2, 1.5, 1.8)])
    np.testing.assert_allclose(np.diff(values), np.diff(expected), atol=1e-7)


def test_a_damaged_tile_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "cache_folder", lambda _: tmp_path)
    record = tiles._record(tiles.COMMON.start - 1)
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    assert tiles._record(tiles.COMMON.start - 1).tobytes() == record.tobytes()
    path.write_bytes(whole[:4096] + bytes(4096) + whole[8192:])
    assert tiles._record(tiles.COMMON.start - 1).tobytes() == record.tobytes()
    assert path.read_bytes() == whole
