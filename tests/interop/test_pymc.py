"""The PyMC distribution, on each of PyTensor's backends."""

import jax
import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from pymc.logprob.utils import ParameterValueError
from pytensor import tensor as pt
from reference_posterior import X, Y, check_draws
from scipy import stats

import lepage as lp
from lepage.interop.pymc import Stable

POINTS = np.linspace(-20, 20, 41)
BACKENDS = ["FAST_COMPILE", "NUMBA", "JAX"]
pytestmark = pytest.mark.filterwarnings("error:Numba will use object mode")


@pytest.fixture(autouse=True)
def no_c_compiler():
    """Compiling C would take minutes. PyTensor also switches JAX to float64 for good."""
    x64 = jax.config.jax_enable_x64
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"), jax.enable_x64():
        yield
    jax.config.update("jax_enable_x64", x64)


@pytest.mark.parametrize("mode", BACKENDS)
def test_log_density_and_gradient(mode):
    alpha, beta, loc, scale = inputs = [pt.col(), pt.scalar(), pt.vector(), pt.scalar()]
    logp = pm.logp(Stable.dist(alpha, beta, loc, scale, "S1"), POINTS)
    values = [np.array([[1.2], [1.7]]), 0.4, POINTS / 3, 2.0]
    got = pytensor.function(inputs, [logp, *pt.grad(logp.sum(), inputs)], mode=mode)(*values)
    law = lp.Stable(*values, "S1")
    score = np.moveaxis(law.score(POINTS), -1, 0)
    sums = score[0].sum(1, keepdims=True), score[1].sum(), score[2].sum(0), score[3].sum()
    for ours, expected in zip(got, [law.logpdf(POINTS), *sums], strict=True):
        assert_allclose(ours, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("mode", BACKENDS)
def test_draws(mode):
    parameters = [0.6, 1.0, 1.7], 0.8, 1.0, 3.0, "S1"
    draws = pm.draw(Stable.dist(*parameters, size=(4000, 3)), random_seed=0, mode=mode)
    assert stats.kstest(lp.Stable(*parameters).cdf(draws), "uniform").pvalue.min() > 1e-3


def test_tails_quantiles_and_edges():
    one, p = Stable.dist(1, 1, 1, 3, "S1"), 0.264658542381
    got = [pm.logp(one, 2), pm.logcdf(one, 2), pm.logccdf(one, 2), pt.log(pm.icdf(one, p))]
    assert_allclose(pt.exp(pt.stack(got)).eval(), [0.0943944412244, p, 1 - p, 2], rtol=1e-10)
    with pytest.raises(ParameterValueError, match="beta"):
        pm.logp(Stable.dist(1.5, 2), 0).eval()
    with pytest.raises(ValueError, match="beta"):
        pm.draw(Stable.dist(1.5, 2))
    with pm.Model() as model:
        Stable("positive", 0.5, 1, parameterization="S1", shape=2)
    assert_allclose(model.initial_point()["positive"], [1, 1])


def test_gradient_of_a_censored_law():
    def exact(point):
        law = lp.Stable(*point)
        return law.logcdf(-1) + law.logpdf(0.5) + law.logsf(40)

    point, parameters = np.array([1.4, 0.3, 0.2, 2]), pt.vector(shape=(4,))
    logp = pm.logp(pm.Censored.dist(Stable.dist(*parameters), -1, 40), [-1, 0.5, 40]).sum()
    differences = [(exact(point + h) - exact(point - h)) / 2e-5 for h in 1e-5 * np.eye(4)]
    assert_allclose(pt.grad(logp, parameters).eval({parameters: point}), differences, rtol=1e-6)


def test_truncated():
    law, cut = (
        lp.Stable(1.4, 0.3, 0, 1, "S1"),
        pm.Truncated.dist(Stable.dist(1.4, 0.3, 0, 1, "S1"), 2, shape=500),
    )
    assert_allclose(pm.logp(cut, 3).eval(), law.logpdf(3) - law.logsf(2))
    assert stats.kstest(law.sf(pm.draw(cut, random_seed=0)) / law.sf(2), "uniform").pvalue > 1e-3


def test_single_precision():
    with pytensor.config.change_flags(floatX="float32"):
        alpha = pt.scalar()
        law = Stable.dist(alpha, 0.5)
        outputs = [law, logp := pm.logp(law, 2), pt.grad(logp, alpha)]
        got = pytensor.function([alpha], outputs)(1.5)
    assert [value.dtype for value in got] == ["float32"] * 3
    exact = lp.Stable(1.5, 0.5)
    assert_allclose(got[1:], [exact.logpdf(2), exact.score(2)[0]], rtol=1e-6)


def test_nuts_matches_regress():
    with pm.Model():
        centre = pm.Normal("Intercept", 0, 5) + pm.Normal("x0", 0, 5) * X
        alpha, beta = pm.Uniform("noise_alpha", 1, 2), pm.Uniform("noise_beta", -1, 1)
        Stable("y", alpha, beta, centre, pm.HalfNormal("noise_scale", 5), observed=Y)
        options = {"progressbar": False, "compute_convergence_checks": False}
        trace = pm.sample(600, tune=250, chains=1, random_seed=0, **options)
    check_draws(trace.posterior)
