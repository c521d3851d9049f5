"""``levy_stable`` in SciPy's place, and every kind of law as one of SciPy's new distributions."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import lepage as lp
from lepage.interop.scipy import levy_stable

X = np.array([-3.0, 0.4, 2.0])
SAMPLE = lp.Stable(1.5, 0.4, 1.0, 2.0, "S1").rvs(400, rng=0)


@pytest.fixture(params=["S0", "S1"])
def form(request, monkeypatch):
    for family in (levy_stable, stats.levy_stable):
        monkeypatch.setattr(family, "parameterization", request.param)
    return request.param


@pytest.mark.parametrize("parameters", [(1.5, 0.5, 1, 2), (0.7, -0.3, 0, 1), (1, 0.5, -1, 3)])
def test_agrees_with_scipy(form, parameters):
    for name in ("pdf", "cdf"):
        expected = getattr(stats.levy_stable, name)(X, *parameters)
        assert_allclose(getattr(levy_stable, name)(X, *parameters), expected, rtol=1e-7)
    draws = stats.levy_stable.rvs(*parameters, size=3000, random_state=0)
    assert stats.kstest(draws, levy_stable.cdf, parameters).pvalue > 1e-3
    for state in (1, np.random.RandomState(1), np.random.default_rng(1)):
        ours = levy_stable(*parameters).rvs(3000, random_state=state)
        assert stats.ks_2samp(ours, draws).pvalue > 1e-3


def test_s1_at_alpha_one_with_a_scale():
    law, p, density = levy_stable(1, beta=1, loc=1, scale=3), 0.264658542381, 0.0943944412244
    got = [law.pdf(2), np.exp(law.logpdf(2)), law.cdf(2), law.sf(2), law.ppf(p), law.isf(1 - p)]
    assert_allclose(got, [density, density, p, 1 - p, 2, 2], rtol=1e-10)
    assert levy_stable.nnlf((1, 1, 1, 3), [2.0]) == pytest.approx(-np.log(density))
    assert law.expect(np.ones_like, lb=-np.inf, ub=2) == pytest.approx(p)


def test_a_frozen_law_keeps_its_parameterization(form):
    laws = [levy_stable(1.5, 0.5), levy_stable.freeze(1.5, 0.5)]
    levy_stable.parameterization = "S2"
    with pytest.raises(RuntimeError, match="S2"):
        levy_stable.pdf(0, 1.5, 0.5)
    for law in (*laws, pickle.loads(pickle.dumps(laws[0]))):
        assert law.mean() == law.moment(1) == {"S0": 0.5, "S1": 0}[form]
        law.parameterization = "S1"
        assert law.mean() == 0


def test_summaries():
    normal, exact = levy_stable(2, 0, 1, 3), stats.norm(1, 3 * np.sqrt(2))
    for name, arguments in {"stats": ["mvsk"], "moment": [4], "interval": [0.9]}.items():
        assert_allclose(getattr(normal, name)(*arguments), getattr(exact, name)(*arguments))
    assert normal.entropy() == pytest.approx(exact.entropy())
    assert levy_stable.support(0.5, 1, loc=2) == (2, np.inf)
    assert levy_stable.median(0.5, 1) == pytest.approx(stats.levy.median())
    assert levy_stable.std(1.5, 0) == np.inf


def test_broadcasts_and_marks_bad_parameters():
    values = levy_stable.pdf(X[:, None], [1, 2.5, 1, 1], [0, 0, 1.5, 0], scale=[2, 1, 1, -1])
    assert_allclose(values[:, 0], stats.cauchy.pdf(X, scale=2))
    assert np.isnan(values[:, 1:]).all()
    assert_allclose(levy_stable.ppf([-1, 0, 0.75, 2], 1, 0), [np.nan, -np.inf, 1, np.nan])
    assert levy_stable.rvs([1, 1.5], 0.5, scale=[[1], [2]], size=(5, 2, 2)).shape == (5, 2, 2)
    assert np.ndim(levy_stable.rvs(1.5, 0)) == 0
    with pytest.raises(ValueError, match="Domain error"):
        levy_stable.rvs(2.5, 0)
    with pytest.raises(ValueError, match=r"alpha must be in \[0.02"):
        levy_stable.pdf(0, 0.01, 0)


def assert_is_a_maximum(estimate, data, free):
    steps = 1e-3 * np.eye(4)[free]
    least = levy_stable.nnlf(estimate, data)
    assert all(levy_stable.nnlf(estimate + step, data) > least for step in (*steps, *-steps))


@pytest.mark.parametrize(
    ("keywords", "fixed"),
    [
        ({}, {}),
        ({"floc": 1, "scale": 5}, {2: 1}),
        ({"f0": 1.4, "fbeta": 0}, {0: 1.4, 1: 0}),
        ({"fix_alpha": 1, "fscale": 2, "method": "MLE"}, {0: 1, 3: 2}),
        ({"falpha": 1, "floc": 1}, {0: 1, 2: 1}),
    ],
)
def test_fit(form, keywords, fixed):
    estimate = levy_stable.fit(SAMPLE, **keywords)
    assert {k: estimate[k] for k in fixed} == fixed
    assert_is_a_maximum(estimate, SAMPLE, [k not in fixed for k in range(4)])


def test_fits_that_scipy_searches_for():
    wild = lp.Stable(0.2).rvs(200, rng=0)
    assert_is_a_maximum(levy_stable.fit(wild, fbeta=0, floc=0), wild, [0, 3])
    censored = stats.CensoredData.right_censored(np.minimum(SAMPLE, 5), SAMPLE > 5)
    assert_allclose(levy_stable.fit(censored, f0=1.5, f1=0.4)[2:], [1, 2], atol=0.4)


@pytest.mark.parametrize(
    ("data", "keywords", "error"),
    [
        ([*SAMPLE, np.nan], {}, ValueError),
        (SAMPLE, {"f0": 1, "falpha": 1}, ValueError),
        (SAMPLE, {"fgamma": 1}, TypeError),
    ],
)
def test_fit_refuses_what_scipy_refuses(data, keywords, error):
    with pytest.raises(error):
        levy_stable.fit(data, **keywords)


def test_scipys_own_tools():
    estimate = levy_stable.fit(SAMPLE)
    bounds = {"alpha": (0, 2), "beta": estimate[1:2] * 2, "loc": estimate[2:3] * 2, "scale": (1, 4)}
    search = partial(optimize.differential_evolution, tol=1e-7, rng=0)
    found = stats.fit(levy_stable, SAMPLE, bounds, optimizer=search)
    assert_allclose(found.params, estimate, atol=0.003)
    quantiles, _ = stats.probplot(SAMPLE, (2, 0), levy_stable, fit=False)
    assert_allclose(quantiles, np.sqrt(2) * stats.probplot(SAMPLE, fit=False)[0], atol=1e-12)
    options = {"n_mc_samples": 39, "rng": 0}
    assert stats.goodness_of_fit(levy_stable, SAMPLE, **options).pvalue > 0.05
    skewed = np.random.default_rng(0).exponential(size=400)
    assert stats.goodness_of_fit(levy_stable, skewed, **options).pvalue < 0.05


GROWTH = lp.GrowthModel(0.5, 2.0, 0.4, 1.3)
LAWS = {
    "stable": lambda: lp.Stable(1.5, 0.5, 1, 2),
    "one-sided": lambda: lp.Stable(0.5, 1, 0, 1, "S1"),
    "array": lambda: lp.Stable([1.2, 2.0], 0.5, [[0], [1], [2]]),
    "tempered": lambda: lp.PositiveTemperedStable(0.5, 2.0),
    "mittag-leffler": lambda: lp.GeneralizedMittagLeffler(0.5, 2.0),
    "blocks": lambda: lp.PitmanYor(0.5, 2.0).n_blocks(50),
    "array of blocks": lambda: lp.PitmanYor(0.5, 2.0).n_blocks([20, 50]),
    "shifted atoms": lambda: GROWTH.output(5),
    "sum of atoms": lambda: GROWTH.new_output(5, n=10, k=4),
}


@pytest.mark.parametrize("name", LAWS)
def test_to_scipy(name):
    law = LAWS[name]()
    new = pickle.loads(pickle.dumps(law.to_scipy()))
    shape = np.shape(law.mean())
    p = np.reshape([0.001, 0.3, 0.9], (3,) + (1,) * len(shape))
    x = law.ppf(p)
    for ours, theirs in {"pdf": "pdf", "pmf": "pmf", "cdf": "cdf", "logsf": "logccdf"}.items():
        if hasattr(law, ours):
            assert_allclose(getattr(new, theirs)(x), getattr(law, ours)(x))
    assert_allclose([new.icdf(p), new.iccdf(p)], [x, law.isf(p)])
    assert_allclose([new.mean(), new.variance()], [law.mean(), law.var()])
    assert_allclose(new.sample(4, rng=0), law.rvs((4, *shape), rng=0))


def test_scipys_algebra_of_distributions():
    law = lp.Stable([1.2, 1.7], 0.5)
    cut = stats.truncate(2 * law.to_scipy() + 1, -1, 5)
    mean = integrate.quad_vec(lambda z: (2 * z + 1) * law.pdf(z), -1, 2)[0]
    assert_allclose(cut.mean(), mean / (law.cdf(2) - law.cdf(-1)))
    mixture = stats.Mixture([lp.Stable(1.0).to_scipy(), stats.Normal()], weights=[0.3, 0.7])
    assert_allclose(mixture.cdf(X), 0.3 * stats.cauchy.cdf(X) + 0.7 * stats.norm.cdf(X))
    blocks, k = lp.PitmanYor(0.5, 2.0).n_blocks(20), np.arange(1, 21)
    assert blocks.to_scipy().entropy() == pytest.approx(stats.entropy(blocks.pmf(k)))
