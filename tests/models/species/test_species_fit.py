import pickle

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import lepage as lp
from lepage.models.species import generalized_gamma

MODELS = ("generalized-gamma", "pitman-yor", "dirichlet")
SIZES = [30, 12, 9, 5, 4, 3, 3, 2, 2, 2, 2, *[1] * 14]
histogram = lp.Counts.from_frequencies


def log_eppf(alpha, theta):
    opened = np.log(theta[..., None] + alpha[..., None] * np.arange(1, len(SIZES))).sum(axis=-1)
    grown = sum(special.gammaln(size - alpha) - special.gammaln(1 - alpha) for size in SIZES)
    return opened + grown - special.gammaln(theta + sum(SIZES)) + special.gammaln(theta + 1)


def expected_counts(alpha, w, c):
    r = np.arange(1, 40)
    means = c * special.poch(1 - alpha, r - 1) * w ** (r - 1) / special.factorial(r)
    return dict(zip(r, np.round(means), strict=True))


@pytest.mark.parametrize(
    ("frequencies", "theta", "new"),
    [
        ({1: 137082, 2: 1}, 9395851597.11, 137081.000024),
        ({2: 10}, 7.2900852332, 4.0649548121),
        ({40: 1, 42: 1}, 0.213913906328, None),
    ],
)
def test_dirichlet_maximum_likelihood(frequencies, theta, new):
    fit = lp.fit_species(histogram(frequencies), "dirichlet", "ml")
    assert fit.params["theta"] == pytest.approx(theta, rel=1e-11)
    assert new is None or fit.new_species(fit.n).mean() == pytest.approx(new, rel=1e-11)


def test_pitman_yor_maximum_likelihood_equals_a_direct_search():
    best = optimize.minimize(lambda x: -log_eppf(*x), [0.4, 3.0], method="Nelder-Mead", tol=1e-10)
    fit = lp.fit_species(SIZES, "pitman-yor", "ml")
    np.testing.assert_allclose(fit.params, best.x, rtol=1e-5)
    assert fit.loglik == pytest.approx(-best.fun)
    steps = 1e-3 * np.eye(2)
    curvature = [
        [
            sum(-i * j * log_eppf(*(best.x + i * u + j * v)) for i in (1, -1) for j in (1, -1))
            for u in steps
        ]
        for v in steps
    ]
    np.testing.assert_allclose(fit.stderr, np.sqrt(4e-6 * np.diag(np.linalg.inv(curvature))), 1e-3)
    assert fit.growth_model(0.5, 0.1).alpha == fit.params["alpha"]


def test_pitman_yor_posterior_and_forecast_equal_quadrature():
    n, k, m = sum(SIZES), len(SIZES), 200
    arcsine = stats.arcsine.ppf((np.arange(150) + 0.5) / 150)
    alpha, log_scale = np.meshgrid(arcsine, np.linspace(-8, 5, 150))
    alpha, scale = alpha.ravel(), np.exp(log_scale.ravel())
    theta = scale - alpha
    weights = np.exp(log_eppf(alpha, theta) - scale / (10 * n**2)) * scale / (scale + 0.1)
    weights /= weights.sum()
    fit = lp.fit_species(SIZES, "pitman-yor", rng=0)
    for name, values in (("alpha", alpha), ("theta", theta)):
        std = np.sqrt(weights @ (values - weights @ values) ** 2)
        assert fit.params[name] == pytest.approx(weights @ values, abs=0.02 * std)
        assert fit.stderr[name] == pytest.approx(std, rel=0.02)
        assert fit.draws[name].shape == (4, 1000)
    rng = np.random.default_rng(0)
    picks, found = rng.choice(weights.size, 40_000, p=weights), np.zeros(40_000)
    for i in range(m):
        found += (
            rng.random(found.size) * (theta[picks] + n + i)
            < theta[picks] + (k + found) * alpha[picks]
        )
    points = np.arange(80)
    gaps = fit.new_species(m).cdf(points) - (found[:, None] <= points).mean(axis=0)
    assert np.abs(gaps).max() < 2 / np.sqrt(found.size)


@pytest.mark.parametrize("method", ["bayes", "ml"])
@pytest.mark.parametrize(("alpha", "w"), [(0.4, 0.9), (-2.0, 0.5)])
def test_generalized_gamma_recovers_its_own_counts(method, alpha, w):
    counts = histogram(expected_counts(alpha, w, 1e6) | {10**7: 1})
    fit = lp.fit_species(counts, method=method)
    assert np.all(np.abs(fit.params - [alpha, w, 1e6]) < 0.5 * fit.stderr)

    def rate(t, bend=1.0):
        late = (1 + bend * w * max(t - 1, 0) / (1 + w)) ** ((alpha - 1) / bend)
        return 1e6 * (1 + w * min(t, 1)) ** (alpha - 1) * late

    assert fit.new_species(fit.n).mean() == pytest.approx(integrate.quad(rate, 0, 1)[0], rel=2e-3)
    bends = max(w - 0.3, 0), 1 + 0.45 * (1 - alpha) / (2 - alpha)
    far = integrate.dblquad(rate, *bends, 0, 10)[0] / np.ptp(bends)
    modelled = fit._particles.model if method == "bayes" else fit._particles
    assert modelled.mean(10 * fit.n).mean() == pytest.approx(far, rel=5e-3)
    low, high = fit.new_species(10 * fit.n).interval()
    assert method == "ml" or low < integrate.quad(rate, 0, 10)[0] < high
    assert fit.discovery_probability() == pytest.approx(1e6 / fit.n, rel=2e-3)


@pytest.mark.parametrize("frequencies", [{1: 14, 2: 4, 3: 2, 9: 1}, {1: 300, 2: 40, 3: 4}], ids=str)
def test_the_zooming_grid_resolves_the_bumps_of_the_prior(frequencies):
    model = generalized_gamma.GeneralizedGamma(histogram(frequencies), singletons=True)
    arcsine = stats.arcsine.ppf((np.arange(200) + 0.5) / 200)
    w, a = (axis.ravel() for axis in np.meshgrid(arcsine, np.geomspace(1e-4, 20, 500)))
    weights = special.softmax(model.log_likelihood(w, a) + model.log_prior(w, a))
    for values, particles in zip((w, a), model.posterior(), strict=True):
        std = np.sqrt(weights @ (values - weights @ values) ** 2)
        assert particles.mean() == pytest.approx(weights @ values, abs=0.03 * std)
        assert particles.std() == pytest.approx(std, rel=0.03)


def test_a_forecast_without_uncertainty_is_one_beta_binomial_law():
    fit = lp.fit_species(SIZES, method="ml")
    law, points = fit.new_species(50), np.arange(51)
    p = law.mean() / 50
    size = 49 / (fit.coverage(50) / (1 - p) - 1) - 1
    expected = stats.betabinom.pmf(points, 50, size * p, size * (1 - p))
    np.testing.assert_allclose(law.pmf(points), expected, 1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_the_forecast_has_its_stated_moments(model):
    fit = pickle.loads(pickle.dumps(lp.fit_species(SIZES, model)))
    law, points = fit.new_species(300), np.arange(301)
    assert law.pmf(points) @ points == pytest.approx(law.mean())
    assert law.pmf(points) @ (points - law.mean()) ** 2 == pytest.approx(law.var())
    assert fit.new_species(1).mean() == pytest.approx(fit.discovery_probability(), rel=0.01)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "frequencies",
    [
        {1: 137082, 2: 1},
        {1: 5},
        {1: 1},
        {2: 10},
        {40: 1, 42: 1},
        {10**9: 1},
        {1: 6e7, 2: 1e7, 3: 4e6},
    ],
    ids=str,
)
def test_every_model_answers_within_possible_limits(model, frequencies):
    counts = histogram(frequencies)
    m = np.array([0, 1, 2, 10, 1e3, 1e6, 1e9, 1e12])
    for method in ("bayes", "ml")[: 1 + (counts.k < counts.n)]:
        fit = lp.fit_species(counts, model, method)
        law = fit.new_species(m)
        low, high = law.interval()
        assert np.all((low >= 0) & (low <= high) & (high <= m))
        slopes = np.diff(law.mean()) / np.diff(m)
        assert np.all(slopes >= 0) and np.all(np.diff(slopes) <= 1e-12)
        assert np.isfinite(fit.params).all() and "Species" in fit.summary()


@pytest.mark.parametrize("model", MODELS)
def test_all_singletons(model):
    assert 2 < lp.fit_species([1] * 5, model).new_species(5).mean() < 5
    with pytest.raises(ValueError, match="maximum at infinity"):
        lp.fit_species([1] * 5, model, "ml")


def test_an_estimate_on_the_boundary_says_so():
    fit = lp.fit_species([2] * 10, "pitman-yor", "ml")
    assert fit.params["alpha"] == 0 and np.isnan(fit.stderr["alpha"])
    assert "boundary" in fit.summary()


@pytest.mark.parametrize("model", MODELS[:2])
def test_removed_singletons_are_noticed_and_estimated(model):
    whole = lp.Counts.from_labels(lp.PitmanYor(0.3, 500).sample_partition(50_000, rng=1))
    fit = lp.fit_species(histogram(whole.to_dict() | {1: 0}), model)
    assert not fit.singletons and "singletons seem to have been removed" in fit.summary()
    assert fit.completed[1] == pytest.approx(whole[1], rel=0.25)
    low, high = fit.new_species(whole.n).interval()
    assert 0 < low < lp.fit_species(whole, model).new_species(whole.n).mean() < high
    assert lp.fit_species(whole, model).singletons


@pytest.mark.parametrize("alpha", [0.0, 0.5])
def test_pitman_yor_intervals_cover_on_its_own_data(alpha):
    rng, covered = np.random.default_rng(2), []
    for _ in range(100):
        labels = lp.PitmanYor(alpha, 10).sample_partition(3000, rng)
        part = lp.Counts.from_labels(labels[:300])
        low, high = lp.fit_species(part, "pitman-yor").new_species(2700).interval(0.8)
        covered.append(low <= labels.max() + 1 - part.k <= high)
    assert np.mean(covered) == pytest.approx(0.8, abs=3 * 0.04)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "zipf"},
        {"method": "mle"},
        {"m": -1},
        {"m": 1.5},
        {"level": 95},
        {"singletons": "no"},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must"):
        lp.fit_species(SIZES, **options)
