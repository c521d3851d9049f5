"""The series sampler against quadrature, the default method and known acceptance rates."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal, stats

import lepage as lp
from lepage.inference.priors import Prior, tabulate
from lepage.models.regression.series_arrivals import FAR, REACH, Terms
from lepage.models.regression.series_chains import SeriesChains
from lepage.models.regression.series_sweep import Model, _update_coefficients, run_sweeps


def sample_with_outlier(law, n, columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, columns))
    y = 3 + X.sum(axis=1) + law.rvs(n, rng)
    y[0] += 1e5 * law.scale
    return y, X


def assert_matches(fit, name, mean, sd, other_ess=np.inf):
    error = sd * np.sqrt(1 / fit.diagnostics["ess"][name] + 1 / other_ess)
    assert abs(fit.params[name] - mean) < 4.5 * error
    assert abs(fit.stderr[name] - sd) < 4.5 * error


def test_conjugate_step():
    priors = tabulate([Prior(loc=mean, scale=10**0.5, precision=1) for mean in (0, 1)])
    model = Model(
        np.array([1.0, 2, 10]), np.array([[1.0, 1, 1], [0, 1, 2]]), priors, False, True, 0
    )
    sums = np.array([[[0, 0.5, 0], [1, 2, 50]], np.zeros((2, 3))])

    def draw(*normals):
        rng, point = SimpleNamespace(standard_normal=iter(normals).__next__), np.zeros(2)
        _update_coefficients(model, sums, Terms(1, 1, 0, 1, 0), model.y.copy(), rng, point)
        return point

    root = np.array([draw(1, 0), draw(0, 1)]) - draw(0, 0)
    np.testing.assert_allclose(draw(0, 0), [217 / 270, 6 / 5])
    np.testing.assert_allclose(root.T @ root, [[68 / 81, -2 / 3], [-2 / 3, 2]])


@pytest.mark.parametrize(
    ("alpha", "beta", "prior", "remedy"),
    [
        (0.5, 0, [0.45, 0.37, 0.25, 0.16, 0.094, 0.031], [0.42, 0.39, 0.32, 0.27, 0.23, 0.20]),
        (1.2, 0, [0.81, 0.49, 0.12, 0.030, 0.0069, 4e-4], [0.65, 0.61, 0.41, 0.36, 0.34, 0.33]),
        (1.5, 0, [0.87, 0.53, 0.058, 0.010, 0.0016, 5e-5], [0.65, 0.63, 0.39, 0.36, 0.36, 0.36]),
        (1.9, 0, [0.96, 0.78, 0.008, 8e-4, 8e-5, 1e-6], [0.57, 0.53, 0.29, 0.30, 0.30, 0.30]),
        (1.5, 0.99, [0.40, 0.17, 0.030, 0.006, 0.001, 3e-5], [0.50, 0.34, 0.28, 0.28, 0.28, 0.29]),
        (1.5, 1, [0.23, 0.061, 0.004, 2e-4, 1e-5, 4e-8], [0.30, 0.15, 0.05, 0.02, 0.005, 5e-4]),
    ],
)
def test_stationary_acceptance(alpha, beta, prior, remedy):
    """At cutoff 10 and fixed S1 residuals, to two digits. Near rows use the prior alone.

    The table's remedy takes its scale from the S1 residual and ours from the S0 one, so for a
    skewed law they are the same proposal only far out.
    """
    v, series = np.array([1, 3, 10, 30, 100, 1000]), lp.PoissonSeries(lp.Stable(alpha, beta))
    v = v + series.law.to("S1").loc
    far = REACH * (np.hypot(series.weight_mean, series.weight_sd) / v) ** alpha < FAR
    y = np.repeat(v, 200)
    priors = tabulate([Prior(value, value) for value in (1.0, alpha, beta)])
    model, rng = Model(y, np.empty((0, len(y))), priors, False, True, 0), np.random.default_rng(0)
    chains = SeriesChains(model, np.array([0.0, 10, 10]), np.zeros((1, 3)), [rng])
    chains.warm_up(0, 4000 if beta == 1 else 300, 1, lambda _: None)  # β = 1 hardly moves
    for mixture, known in [(True, np.where(far, remedy, prior)), (False, np.array(prior))]:
        (state := chains.states[0]).accepted[:] = 0
        run_sweeps(
            model._replace(mixture=mixture), state, 0, True, rng, np.zeros(3), np.empty((300, 3))
        )
        rates = state.accepted.reshape(6, -1) / 300
        allowed = 4.5 * rates.std(axis=1) / np.sqrt(200) + 0.05 * known + 1e-3
        same = slice(2 if mixture and beta else 0, None)
        np.testing.assert_array_less(np.abs(rates.mean(axis=1) - known)[same], allowed[same])


@pytest.mark.parametrize(
    ("law", "options"),
    [
        (lp.Stable(1.5), {}),
        (lp.Stable(1.0, -0.7, 2, 3, "S1"), {}),
        (lp.Stable(0.6, 0.5, scale=1e-3), {}),
        (lp.Stable(1.3, 0.98), {}),
        (lp.Stable(1.5, 0.5), {"proposal": "prior", "cutoff": 30}),
    ],
)
def test_location_matches_quadrature(law, options):
    y = sample_with_outlier(law, 50, 0, seed=0)[0]
    prior = 3 + law.scale / 2, law.scale / 2
    fit = lp.regress(y, method="series", noise=law, priors={"Intercept": prior}, rng=1, **options)
    grid = 3 + law.scale * np.linspace(-2, 2, 801)
    logs = law.logpdf(y - grid[:, None]).sum(axis=1) + stats.norm.logpdf(grid, *prior)
    weights = np.exp(logs - logs.max())
    mean = np.average(grid, weights=weights)
    assert_matches(fit, "Intercept", mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5)
    assert fit.converged and (fit.series.acceptance[0] > 0.1) != bool(options)
    assert ("hardly moved" in fit.summary()) == bool(options)


@pytest.mark.parametrize(
    "options",
    [
        {"noise": lp.Stable(1.3, 0.4), "fixed": {"x1": 1}},
        {},
        {"fixed": {"noise_alpha": 1.3}},
        {
            "fixed": {"noise_beta": 0},
            "priors": {"noise_alpha": (1.2, 0.02), "x0": stats.t(3, 1, 0.05)},
        },
        {
            "parameterization": "S1",
            "priors": {("x0", "Intercept"): ([1, 3], [[0.02, 0.05], [0.05, 0.5]])},
        },
    ],
    ids=["known", "learned", "alpha known", "priors", "S1 and a joint prior"],
)
def test_matches_the_default_method(options):
    y, X = sample_with_outlier(lp.Stable(1.3, 0.4), 150, 2, seed=2)
    fit, exact = (lp.regress(y, X, method=name, rng=3, **options) for name in ("series", "bayes"))
    assert fit.converged and list(fit.params.index) == list(exact.params.index)
    for name in exact.stderr.index[exact.stderr > 0]:
        ess = exact.diagnostics["ess"][name]
        assert_matches(fit, name, exact.params[name], exact.stderr[name], ess)
    assert len(fit.series.acceptance) == 150 and 0 < fit.series.truncation_error < 2e-3


def test_autoregression_matches_the_default_method():
    law = lp.Stable(1.2)
    y = signal.lfilter([1], [1, -0.9, 0.4], law.rvs(300, rng=7))
    fit, exact = (lp.autoregress(y, 2, method=m, noise=law, rng=8) for m in ("series", "bayes"))
    for name in ("Intercept", "lag1", "lag2"):
        ess = exact.diagnostics["ess"][name]
        assert_matches(fit, name, exact.params[name], exact.stderr[name], ess)
    assert fit.converged and fit.series.acceptance.min() > 0.2


@pytest.mark.parametrize(("alpha", "beta", "n"), [(1.6, 1.0, 250), (1.3, 0.9, 150)])
def test_the_default_cutoff_moves_no_estimate_far(alpha, beta, n):
    """Draws from the exact posterior, reweighted by the cut series' likelihood."""
    y = lp.Stable(alpha, beta).rvs(n, rng=0)
    fit, exact = lp.regress(y, method="series", draws=50, rng=1), lp.regress(y, draws=100, rng=2)
    names = "noise_alpha", "noise_beta", "Intercept", "noise_scale"
    draws = np.column_stack([exact.draws[name].ravel() for name in names])

    def largest_move(cutoff):
        laws = [lp.PoissonSeries(lp.Stable(*draw), cutoff) for draw in draws]
        weights = [np.prod(1 + law.density_error(y) / law.law.pdf(y)) for law in laws]
        return np.abs(np.average(stats.zscore(draws), axis=0, weights=weights)).max()

    assert largest_move(fit.series.cutoff) < 0.05 < largest_move(fit.series.cutoff / 4)
    assert fit.series.shift < 0.06


def test_the_papers_model_matches_quadrature():
    """S1 noise, no intercept, and a joint normal prior on more coefficients than rows."""
    law, X, y = lp.Stable(1.4, 0.7, parameterization="S1"), np.array([[1.0, 2.0]]), np.array([4.0])
    prior = stats.multivariate_normal([0.5, -0.5], [[1.0, 0.6], [0.6, 2.0]])
    fit = lp.regress(
        "y ~ a + b - 1",
        {"y": y, "a": X[:, 0], "b": X[:, 1]},
        method="series",
        parameterization="S1",
        fixed={"noise_alpha": 1.4, "noise_beta": 0.7, "noise_scale": 1},
        priors={("b", "a"): stats.multivariate_normal(prior.mean[::-1], prior.cov[::-1, ::-1])},
        rng=0,
    )
    grid = np.stack(np.meshgrid(*[np.linspace(-9, 9, 181)] * 2), -1).reshape(-1, 2)
    weights = prior.pdf(grid) * law.pdf(y - grid @ X[0])
    means, covariance = np.average(grid, 0, weights), np.cov(grid.T, aweights=weights, ddof=0)
    for name, mean, var in zip("ab", means, np.diag(covariance), strict=True):
        assert_matches(fit, name, mean, var**0.5)


def test_a_start_is_kept_and_the_prior_proposal_sticks():
    """From the prior's arrivals an outlier looks ordinary, and drags the location with it."""
    law = lp.Stable(1.5)
    y = sample_with_outlier(law, 50, 0, seed=0)[0]
    options = {"method": "series", "noise": law, "cutoff": 10, "draws": 30, "rng": 0}
    stuck, free = (
        lp.regress(y, start={"Intercept": 3}, proposal=name, **options)
        for name in ("prior", "mixture")
    )
    assert np.median(stuck.draws["Intercept"][:, :5]) > 10 and not stuck.converged
    assert np.abs(free.draws["Intercept"][:, 15:] - 3).max() < 1.5
    # The noise moves by Metropolis steps, so some of many chains are still at their start.
    y, X = sample_with_outlier(law, 50, 1, seed=0)
    start = {"Intercept": 1, "x0": 2, "noise_alpha": 1.1, "noise_beta": -0.4, "noise_scale": 3}
    fit = lp.regress(y, X + 5, method="series", cutoff=10, draws=8, chains=16, start=start, rng=0)
    assert np.isclose(fit.draws["noise_scale"][:, 0], 3).any()


def test_conditional_moments_standardise_the_noise():
    law = lp.Stable(1.3, 0.6, 20, 5, "S1")
    x = np.linspace(10, 30, 300)
    y = 3 + 2 * x + law.rvs(300, rng=0)
    fit = lp.regress(y, x, method="series", noise=law, conditionals=True, draws=100, rng=1)
    mean, var = fit.series.conditional_mean, fit.series.conditional_var
    assert mean.shape == var.shape == (4, 100, 300)
    # Given the arrivals, the coefficients are those of weighted least squares, plus a normal error.
    columns, errors = np.array([np.ones(300), x]), []
    for chain, draw in np.ndindex(4, 100):
        weighted = columns / var[chain, draw]
        drawn = [fit.draws[name][chain, draw] for name in ("Intercept", "x0")]
        gradient = weighted @ (y - mean[chain, draw] - drawn @ columns)
        errors += [*np.linalg.solve(np.linalg.cholesky(weighted @ columns.T), gradient)]
    assert stats.kstest(errors, "norm").pvalue > 1e-4


def test_tolerance_and_seed(monkeypatch):
    law = lp.Stable(1.5, 0.5)
    y, fits = sample_with_outlier(law, 30, 0, seed=4)[0], []
    for threads in "12":
        monkeypatch.setenv("LEPAGE_THREADS", threads)
        fits.append(lp.regress(y, method="series", noise=law, tolerance=1e-4, draws=101, rng=5))
    assert fits[0].series.truncation_error == pytest.approx(1e-4, rel=0.02)
    assert fits[0].draws["Intercept"].shape == (4, 101)
    np.testing.assert_array_equal(fits[0].draws["Intercept"], fits[1].draws["Intercept"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": lp.Stable(1.5, -1)}, r"\|beta\| < 1.*method='bayes'"),
        ({"fixed": {"noise_beta": 1}}, r"\|beta\| < 1.*method='bayes'"),
        ({"noise": "student-t"}, "needs stable noise"),
        ({"priors": {"x0": stats.expon()}}, "Cauchy prior on .?x0"),
        ({"cutoff": 1e7}, "GB of memory"),
        ({"tolerance": 1e-15}, "GB of memory"),
        ({"cutoff": 5, "tolerance": 0.1}, "not both"),
        ({"proposal": "best"}, "proposal must be one of"),
        ({"start": {"x9": 1}}, "start names 'x9'"),
        ({"start": {"noise_alpha": 2.5}}, "start of noise_alpha must be in"),
        ({"conditionals": True, "draws": 2 * 10**6}, "GB of memory"),
        ({"cutof": 3}, "not .?cutof"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        lp.regress(*sample_with_outlier(lp.Stable(1.5, 0.5), 40, 1, 6), method="series", **options)
