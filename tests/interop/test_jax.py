"""The JAX functions and the NumPyro distribution."""

import jax
import numpy as np
import numpyro
import pytest
from jax import numpy as jnp
from numpy.testing import assert_allclose
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS, Predictive
from numpyro.infer.reparam import LocScaleReparam
from reference_posterior import X, Y, check_draws
from scipy import stats

import lepage as lp
from lepage.interop import jax as stable
from lepage.interop import xla
from lepage.interop.numpyro import Stable

KEY = jax.random.key(0)
POINTS = np.linspace(-20, 20, 41)


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


@pytest.mark.parametrize(
    ("x64", "dtype"), [(False, "float32"), (True, "float32"), (True, "float64")]
)
def test_values_and_gradients_in_each_precision(x64, dtype):
    parameters = np.array([1.5, 0.25, 1, 2], dtype)
    law, tolerance = lp.Stable(*parameters), 1e-5 if dtype == "float32" else 1e-7
    with jax.enable_x64(x64):
        values = stable.logpdf(POINTS.astype(dtype), *parameters)
        score = jax.jacrev(lambda p: stable.logpdf(POINTS.astype(dtype), *p))(parameters)
        assert values.dtype == score.dtype == stable.sample(KEY, *parameters).dtype == dtype
    assert_allclose(values, law.logpdf(POINTS), rtol=tolerance)
    assert_allclose(score, law.score(POINTS), atol=tolerance)


@pytest.mark.parametrize("name", ["pdf", "cdf", "logsf", "ppf"])
def test_derivatives_in_every_argument(name):
    point, function = np.array([0.3, 0.8, -0.5, 1, 2]), getattr(stable, name)
    value, gradient = jax.value_and_grad(lambda p: function(*p, "S1"))(point)

    def exact(x, *parameters):
        return getattr(lp.Stable(*parameters, "S1"), name)(x)

    differences = [(exact(*point + h) - exact(*point - h)) / 2e-6 for h in 1e-6 * np.eye(5)]
    assert_allclose([value, *gradient], [exact(*point), *differences], rtol=1e-6)


def test_the_callback_for_other_devices(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with jax.enable_x64(False):
        values = jax.vmap(lambda a: stable.logpdf(POINTS[:7], a))(np.array([1.0, 2.0]))
    exact = stats.cauchy.logpdf(POINTS[:7]), stats.norm.logpdf(POINTS[:7], scale=np.sqrt(2))
    assert_allclose(values, exact, rtol=1e-6)


def test_vmap_is_broadcasting():
    alpha, beta = np.array([0.2, 1.1, 2]), np.array([-0.5, 0.5])
    law = lp.Stable(alpha[:, None, None], beta[:, None])
    each = jax.value_and_grad(lambda a, b: stable.logpdf(POINTS, a, b).sum(), 1)
    value, slope = jax.jit(jax.vmap(jax.vmap(each, (None, 0)), (0, None)))(alpha, beta)
    assert_allclose(value, law.logpdf(POINTS).sum(-1), rtol=1e-9)
    assert_allclose(slope, law.score(POINTS)[..., 1].sum(-1), atol=1e-6)
    assert_allclose(Stable(law.alpha, law.beta).log_prob(POINTS), law.logpdf(POINTS), rtol=1e-9)
    keys = jax.random.split(KEY, 3)
    singly = [stable.sample(key, a) for key, a in zip(keys, alpha, strict=True)]
    assert_allclose(jax.vmap(stable.sample)(keys, alpha), singly)


def test_edges():
    assert stable.pdf(2, 1, 1, 1, 3, "S1") == pytest.approx(0.0943944412244)
    # The derivative in α does not exist there, and must not reach that in the scale.
    slope = jax.jacfwd(lambda scale: stable.logpdf(2.0, 1.0, 1.0, 1.0, scale, "S1"))(3.0)
    assert slope == pytest.approx(lp.Stable(1, 1, 1, 3, "S1").score(2)[3])
    assert jax.grad(lambda p: stable.cdf(np.inf, *p))(np.array([1.5, 0, 0, 1])).tolist() == [0] * 4
    bad = np.array([[2.1, 0, 0, 1], [1, 2, 0, 1], [1, 0, 0, -1]]).T
    assert np.isnan([stable.logpdf(0, *bad), stable.sample(KEY, *bad)]).all()
    with pytest.raises(ValueError, match="parameterization"):
        Stable(1.5, parameterization="S2")
    with pytest.raises(ValueError, match="does not hold"):
        stable.sample(KEY, np.ones(3), shape=())


@pytest.mark.parametrize("form", ["S0", "S1"])
def test_draws_and_moments(form):
    parameters = np.array([0.6, 1.0, 1.7, 2.0]), 0.8, 1.0, 3.0
    ours, law = Stable(*parameters, form), lp.Stable(*parameters, form)
    draws = jax.jit(lambda d: d.sample(KEY, (4000,)))(ours)
    assert stats.kstest(law.cdf(draws), "uniform").pvalue.min() > 1e-3
    assert_allclose([ours.mean, ours.variance], [law.mean(), law.var()])


def test_a_draw_moves_as_its_quantile():
    point = np.array([1.3, 0.5, 1, 2])
    draw = lambda p: Stable(*p).sample(KEY, (5,))  # noqa: E731
    p = lp.Stable(*point).cdf(draw(point))
    steps = [lp.Stable(*point + h).ppf(p) - lp.Stable(*point - h).ppf(p) for h in 1e-5 * np.eye(4)]
    assert_allclose(jax.jacfwd(draw)(point).T, np.array(steps) / 2e-5, atol=1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-7)])
@pytest.mark.parametrize("form", ["S0", "S1"])
def test_the_native_call(dtype, tolerance, form):
    """In batches; the last α is below the tiles, and the one before has a bounded support."""
    x = np.linspace(-60, 60, 1000, dtype=dtype).reshape(2, -1)
    alpha, beta = np.array([[1.75, 1.25, 0.75, 0.25], [-0.5, 0.5, 1, 0.5]], dtype)
    values = lambda x, a, b: stable.logpdf(x, a, b, parameterization=form)  # noqa: E731
    for count in (2, 4):
        shapes = alpha[:count], beta[:count]
        law = lp.Stable(*(v[:, None, None] for v in shapes), parameterization=form)
        found = jax.vmap(values, (None, 0, 0))(x, *shapes)
        slope = jax.vmap(jax.jacfwd(values, 1), (None, 0, 0))(x, *shapes)
        assert_allclose(found, law.logpdf(x), tolerance)
        assert_allclose(slope, np.nan_to_num(law.score(x)[..., 0]), tolerance, tolerance)
    assert np.isnan(values(x, 2.5, 0.0)).all()


@pytest.mark.parametrize("version", [(0, 99), (1, 0), ()])
def test_an_unknown_xla_gets_a_callback(monkeypatch, version):
    monkeypatch.setattr(xla, "installed_version", lambda: version)
    monkeypatch.delattr(xla, "log_density")
    x = np.linspace(-9, 9, 1001 + sum(version))  # a new shape, so that it is traced anew
    assert_allclose(stable.logpdf(x, 1.5, 0.5), lp.Stable(1.5, 0.5).logpdf(x), 1e-9)


@pytest.mark.parametrize("centered", [0, 0.5])
@pytest.mark.parametrize(("alpha", "form"), [(1.2, "S0"), (1.2, "S1"), (1.0, "S1")])
def test_decentring_keeps_the_law(alpha, form, centered):
    def draws():
        return numpyro.sample("x", Stable(alpha, 0.8, 2.0, 3.0, form).expand([50]))

    config = {"x": LocScaleReparam(centered, ("alpha", "beta"))}
    plain, moved = (
        numpyro.handlers.seed(f, 0)() for f in (draws, numpyro.handlers.reparam(draws, config))
    )
    assert_allclose(moved, plain, 1e-12, 1e-12)
    law = Stable(alpha, 0.8, 2.0, 3.0, parameterization=form)
    assert law.icdf(0.5) == pytest.approx(lp.Stable(alpha, 0.8, 2, 3, form).median())


def model(y=None):
    centre = numpyro.sample("Intercept", dist.Normal(0, 5))
    centre = centre + numpyro.sample("x0", dist.Normal(0, 5)) * X
    scale = numpyro.sample("noise_scale", dist.HalfNormal(5))
    alpha = numpyro.sample("noise_alpha", dist.Uniform(1, 2))
    beta = numpyro.sample("noise_beta", dist.Uniform(-1, 1))
    with numpyro.plate("rows", len(X)):
        numpyro.sample("y", Stable(alpha, beta, centre, scale), obs=y)


def test_nuts_matches_regress():
    mcmc = MCMC(NUTS(model), num_warmup=300, num_samples=1200, progress_bar=False)
    with jax.enable_x64(False):
        mcmc.run(KEY, Y)
        predicted = Predictive(model, mcmc.get_samples())(KEY)["y"]
        assert jnp.isfinite(predicted).all()
    check_draws(mcmc.get_samples(group_by_chain=True))
    assert stats.kstest(np.mean(np.asarray(predicted) < Y, axis=0), "uniform").pvalue > 0.01
