"""The routes for many points, against the direct integral that the oracle checks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lepage as lp
from lepage.stable import ray, slopes
from lepage.stable.integral import log_density

SHAPES = [(1.5, 0.5), (1.999, -0.3), (1.0, 0.7), (1.001, 0.2), (0.7, 1.0), (0.2, -0.4), (2.0, 0.0)]


@pytest.mark.parametrize("form", ["S0", "S1"])
@pytest.mark.parametrize(("alpha", "beta"), SHAPES)
def test_score_from_tables(alpha, beta, form):
    law = lp.Stable(alpha, beta, 0.0, 2.0, form)
    x = np.append(law.rvs(30_000, rng=0), [np.nan, np.inf, -1e30])
    found, exact = law.score(x)[-1000:], law.score(x[-1000:])
    # Near α = 1 the S1 law lies far out, and its derivatives are large multiples of that in x.
    assert_allclose(
        found, exact, 1e-10, 1e-11 * max(np.nanmedian(np.abs(np.nan_to_num(exact[:, 0]))), 1)
    )


@pytest.mark.parametrize("s1", [False, True])
def test_a_shape_for_each_point(s1):
    rng, n = np.random.default_rng(0), 12_000
    near, alpha, beta = 10 ** rng.uniform(-17, -1, n), rng.uniform(0.1, 2, n), rng.uniform(-1, 1, n)
    alpha = np.choose(rng.integers(0, 5, n), [alpha, alpha, 1 + near, 1 - near, 2 - near])
    beta = np.choose(rng.integers(0, 4, n), [beta, beta, np.sign(beta) * (1 - near), beta * near])
    law = lp.Stable(alpha, beta, parameterization="S1" if s1 else "S0")
    x = np.where(rng.random(n) < 0.5, law.rvs(rng=rng), 2 * rng.standard_cauchy(n))
    x[:3] = np.nan, np.inf, 0.0
    exact = [
        log_density(a, b, np.array([z]), s1)[0] for a, b, z in zip(alpha, beta, x, strict=True)
    ]
    assert_allclose(law.logpdf(x), exact, 3e-13, 3e-13)
    ray.log_densities(alpha, beta, x, s1, served := np.empty(n))
    assert np.isfinite(served).mean() > 0.5


@pytest.mark.parametrize("form", ["S0", "S1"])
@pytest.mark.parametrize(("alpha", "beta"), [(1.6, 0.1), (1.99, -0.99), (0.6, 0.9), (1.1, 1.0)])
def test_refitted_rows(alpha, beta, form):
    law = lp.Stable(alpha, beta, parameterization=form)
    x = np.append(law.rvs(1200, rng=0), [1e300, -1e9 * (beta < 1), np.nan])
    rows, score = slopes.log_density(x, alpha, beta, form == "S1", True), law.score(x)
    assert_allclose(rows[0], law.logpdf(x), 1e-9, 2e-9)
    assert_allclose(rows[1:], [-score[:, 2], score[:, 0], score[:, 1]], 1e-6, 1e-6)


@pytest.mark.parametrize(("alpha", "beta"), [(1.5, 0.5), (1.01, -1), (1.9, 1), (0.6, 1), (1, 1)])
def test_shortfall_at_many_levels(alpha, beta):
    law = lp.Stable(alpha, beta, 1.0, 2.0)
    p = np.concatenate([np.geomspace(1e-200, 0.01, 300), np.linspace(0, 1, 700), [np.nan, 0.01]])
    singly = [law.expected_shortfall(level) for level in p[::25]]
    assert_allclose(law.expected_shortfall(p)[::25], singly, 1e-11, 1e-11)


def test_normal_shortfall():
    p = np.linspace(0.001, 0.999, 1000).reshape(10, -1)
    exact = -np.sqrt(2) * stats.norm.pdf(stats.norm.ppf(p)) / p
    assert_allclose(lp.Stable(2).expected_shortfall(p), exact, 1e-11)
    assert lp.Stable(2).expected_shortfall([]).shape == (0,)
