"""The sampler and everything computed from it, against sums over all partitions."""

from functools import cache

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import integrate, special, stats

import lepage as lp
from lepage.models.mixture.estimate import expected_variation, minimise_variation, number_clusters
from lepage.models.mixture.model import Model, standardise_base
from lepage.models.mixture.partition_prior import tabulate
from lepage.models.mixture.sampler import Chain, Chains

POINTS = np.transpose(
    [[-1.6, -1.1, -0.9, 0.2, 0.5, 1.9, 2.4, 1.0], [-1.2, 0.3, -0.8, 0.1, 2.0, 1.4, 2.9, -1.5]]
)
MEAN, KAPPA, DF, SCALE = np.array([0.3, -0.2]), 0.4, 3.5, np.array([[0.9, 0.3], [0.3, 1.4]])
SHAPES = {"1-d": (1, "full"), "2-d": (2, "full"), "diagonal": (2, "diagonal")}
PRIORS = [(0.0, 1.3), (0.4, -0.2), (-0.5, 1.5)]
MOVES = ["gibbs", "split-merge", "birth-death", "birth-death hamiltonian"]


@cache
def all_partitions(n):
    rows = [(0,)]
    for _ in range(n - 1):
        rows = [(*row, label) for row in rows for label in range(max(row) + 2)]
    return np.array(rows)


def log_evidence(y, columns):
    """The density of one cluster, from the textbook ratio of normalising constants."""
    y, mean, scale = y[:, columns], MEAN[columns], SCALE[np.ix_(columns, columns)]
    (n, d), gap, centred = y.shape, y.mean(axis=0) - mean, y - y.mean(axis=0)
    posterior = scale + centred.T @ centred + KAPPA * n / (KAPPA + n) * np.outer(gap, gap)
    value = special.multigammaln((DF + n) / 2, d) - special.multigammaln(DF / 2, d)
    value += DF / 2 * np.log(np.linalg.det(scale)) - (DF + n) / 2 * np.log(np.linalg.det(posterior))
    return value + d / 2 * np.log(KAPPA / (KAPPA + n) / np.pi**n)


def likelihoods(points, shape):
    """The density of the points under each partition."""
    d, covariance = SHAPES[shape]
    blocks = [[0], [1]] if covariance == "diagonal" else [list(range(d))]
    cluster = cache(lambda rows: sum(log_evidence(points[list(rows)], b) for b in blocks))
    return np.exp(
        [
            sum(cluster(tuple(np.flatnonzero(row == j))) for j in range(row.max() + 1))
            for row in all_partitions(len(points))
        ]
    )


@cache
def likelihoods_of_all(shape):
    return likelihoods(POINTS, shape)


def urn(n, alpha, theta):
    """The prior probability of each partition, by seating its points one at a time."""
    rows, chances = all_partitions(n), 1.0
    for i in range(1, n):
        size = (rows[:, :i] == rows[:, [i]]).sum(axis=1)
        opening = np.maximum(theta + alpha * (rows[:, :i].max(axis=1) + 1), 0)
        chances = chances * np.where(size > 0, size - alpha, opening) / (theta + i)
    return chances


def fit_to(points, shape, prior, **options):
    d, covariance = SHAPES[shape]
    base = lp.NormalInverseWishart(MEAN[:d], KAPPA, DF, SCALE[:d, :d])
    return lp.fit_mixture(points[:, :d], prior, base, covariance=covariance, rng=1, **options)


def assert_mean(draws, expected):
    draws = np.asarray(draws, float)
    error = array_stats.mcse(draws, method="mean") if np.ptp(draws) else 0.0
    assert abs(draws.mean() - expected) <= 4.5 * error + 3 / draws.size


def variation(a, b):
    def entropy(labels):
        return stats.entropy(np.unique(labels, return_counts=True)[1])

    return 2 * entropy(a * 100 + b) - entropy(a) - entropy(b)


def test_three_points():
    base = lp.NormalInverseWishart(0, 1, 2, 2)
    fit = lp.fit_mixture([-1, 0, 3], lp.DirichletProcess(1), base, draws=3000, rng=0)
    for k, probability in enumerate([0.1666708, 0.5660102, 0.2673190], 1):
        assert_mean(fit.draws["n_clusters"] == k, probability)
    assert fit.n_clusters.sum() == pytest.approx(1)


@pytest.mark.parametrize("moves", MOVES)
@pytest.mark.parametrize(("alpha", "theta"), PRIORS)
@pytest.mark.parametrize("shape", SHAPES)
def test_each_move_samples_the_posterior(shape, alpha, theta, moves):
    rows = all_partitions(len(POINTS))
    joint = likelihoods_of_all(shape) * urn(len(POINTS), alpha, theta)
    posterior = joint / joint.sum()
    prior = lp.PitmanYor(alpha, theta)
    fit = fit_to(POINTS, shape, prior, moves=moves.split(), chains=1, draws=5000)
    for k in range(1, 6):
        assert_mean(fit.draws["n_clusters"] == k, posterior[rows.max(axis=1) + 1 == k].sum())
    assert_mean(fit.draws["log_posterior"], -special.entr(posterior).sum() + np.log(joint.sum()))
    for i, j in (0, 2), (3, 4), (1, 6):
        together = fit.partitions[:, i] == fit.partitions[:, j]
        assert_mean(together[None], posterior[rows[:, i] == rows[:, j]].sum())
        assert fit.coclustering([i, j])[0, 1] == together.mean()


def test_chains_that_run_on_sample_the_posterior():
    coordinates, base = standardise_base(lp.NormalInverseWishart(MEAN, KAPPA, DF, SCALE), 2, False)
    model = Model(coordinates(POINTS)[0], False, False, base, *tabulate(lp.PitmanYor(0.4, 1.0), 8))
    chain = Chain(model, np.arange(8), np.random.default_rng(0))
    trace = Chains([chain], stride=500).run(0, 3000, 2, lambda _: None)
    assert chain.plan(chain.boost).splits > chain.splits
    joint = likelihoods_of_all("2-d") * urn(len(POINTS), 0.4, 1.0)
    counts = all_partitions(len(POINTS)).max(axis=1) + 1
    assert_mean(trace[None, :, 0], joint @ counts / joint.sum())


def test_normalised_generalized_gamma_prior():
    alpha, mass, points = 0.5, 1.5, POINTS[:4]

    def joint(points):
        """V(n, k) by quadrature over the latent variable of a normalised random measure."""
        n, chances = len(points), []
        for row in all_partitions(n):
            k, sizes = row.max() + 1, np.bincount(row)

            def integrand(u, k=k):
                return u ** (n - 1) * (1 + u) ** (k * alpha - n) * np.exp(-mass * (1 + u) ** alpha)

            weight = integrate.quad(integrand, 0, np.inf)[0] * (mass * alpha) ** k * np.exp(mass)
            chances.append(weight / special.gamma(n) * special.poch(1 - alpha, sizes - 1).prod())
        assert sum(chances) == pytest.approx(1)
        return likelihoods(points, "2-d") * chances

    fit = fit_to(points, "2-d", lp.NormalizedGeneralizedGamma(alpha, mass))
    terms, counts, new = joint(points), all_partitions(4).max(axis=1) + 1, [-5.0, 7.0]
    for k in range(1, 5):
        assert_mean(fit.draws["n_clusters"] == k, terms[counts == k].sum() / terms.sum())
    exact = joint(np.vstack([points, new])).sum() / terms.sum()
    assert fit.pdf(new) == pytest.approx(exact, rel=4 * 0.4 / 1000**0.5)
    assert "NormalizedGeneralizedGamma" in fit.summary()


def test_learned_prior():
    points = POINTS[:5]
    density, k = likelihoods(points, "1-d"), all_partitions(5).max(axis=1) + 1
    masses, mass_weights = special.roots_laguerre(40)  # θ + α is Exponential(1)
    alphas, alpha_weights = special.roots_sh_jacobi(12, 4, 1)  # α is Beta(1, 4)
    for name, nodes in (
        ("pitman-yor", list(zip(alphas, alpha_weights, strict=True))),
        ("dirichlet", [(0.0, 1.0)]),
    ):
        sums = np.zeros(4)
        for alpha, a in nodes:
            for mass, b in zip(masses, mass_weights, strict=True):
                joint = a * b * density * urn(5, alpha, mass - alpha)
                sums += [*(joint.sum() * np.array([1, alpha, mass - alpha])), joint @ k]
        fit = fit_to(points, "1-d", name, draws=2000)
        assert ("alpha" in fit.params) == (name == "pitman-yor")
        for key, expected in zip(["alpha", "theta", "n_clusters"], sums[1:] / sums[0], strict=True):
            if key in fit.params:
                assert_mean(fit.draws[key], expected)


@pytest.mark.parametrize(("alpha", "theta"), PRIORS[1:])
@pytest.mark.parametrize("shape", SHAPES)
def test_predictive_density_is_a_ratio_of_evidences(shape, alpha, theta):
    def evidence(points):
        return likelihoods(points, shape) @ urn(len(points), alpha, theta)

    fit = fit_to(POINTS[:4], shape, lp.PitmanYor(alpha, theta))
    for new in [-1.0, -0.5], [0.8, 0.9], [-9.0, 14.0]:
        exact = evidence(np.vstack([POINTS[:4], new])) / evidence(POINTS[:4])
        # Across partitions the density varies by under 40% of its mean, and 1,000 are averaged.
        assert fit.pdf([new[: SHAPES[shape][0]]])[0] == pytest.approx(
            exact, rel=4 * 0.4 / 1000**0.5
        )


def test_band_of_one_cluster_is_that_of_a_normal_density():
    y, rng = POINTS[:, 0], np.random.default_rng(0)
    fit = fit_to(POINTS, "1-d", lp.PitmanYor(-1.0, 1.0))
    n, kappa = len(y), KAPPA + len(y)
    scale = SCALE[0, 0] + n * y.var() + KAPPA * n / kappa * (y.mean() - MEAN[0]) ** 2
    variance = scale / rng.chisquare(DF + n, 100_000)
    mean = rng.normal((KAPPA * MEAN[0] + y.sum()) / kappa, np.sqrt(variance / kappa))
    densities = stats.norm.pdf(1.5, mean, np.sqrt(variance))
    for end, level in zip(fit.band(1.5, 0.8), (0.1, 0.9), strict=True):
        assert np.mean(densities < end) == pytest.approx(level, abs=4 * (0.09 / 1000) ** 0.5)


@pytest.mark.parametrize("shape", SHAPES)
def test_draws_follow_the_density(shape):
    fit = fit_to(POINTS, shape, lp.PitmanYor(0.3, 1.0), draws=10, chains=1)
    d, axis = SHAPES[shape][0], np.linspace(-0.5, 2.0, 41)
    mass = fit.pdf(np.stack(np.meshgrid(*[axis] * d), axis=-1).reshape(-1, d)).reshape([41] * d)
    for _ in range(d):
        mass = integrate.simpson(mass, x=axis)
    rows = fit.rvs(200_000, rng=0)
    inside = ((rows > axis[0]) & (rows < axis[-1])).all(axis=1)
    assert inside.mean() == pytest.approx(mass, abs=4 * (0.25 / len(rows)) ** 0.5)


@pytest.mark.parametrize("seed", range(4))
def test_clustering_has_the_least_expected_variation(seed):
    rng, rows = np.random.default_rng(seed), all_partitions(6)
    chances = likelihoods(2 * rng.normal(size=(6, 2)), "2-d") * urn(6, 0.0, 1.0)
    draws = rows[rng.choice(len(rows), 12, p=chances / chances.sum())]
    labels = minimise_variation(members := number_clusters(draws))
    loss = expected_variation(members, labels)
    sizes = [np.eye(36)[rows * 6 + draw].sum(axis=1) for draw in draws]
    own = stats.entropy(np.eye(6)[rows].sum(axis=1), axis=1)
    best = rows[np.argmin(2 * stats.entropy(sizes, axis=2).mean(axis=0) - own)]
    assert loss == pytest.approx(np.mean([variation(labels, draw) for draw in draws]))
    assert loss == pytest.approx(np.mean([variation(best, draw) for draw in draws]))
