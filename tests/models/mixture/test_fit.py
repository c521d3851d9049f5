"""The default fit on ordinary data, awkward data and wrong input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

import lepage as lp

QUICK = {"draws": 40, "chains": 1, "rng": 0}
CENTRES = np.array([[0.0, 0.0], [12.0, 0.0], [4.0, 13.0]])


def blobs(n, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, n, p=[0.55, 0.3, 0.15])
    return CENTRES[truth] + rng.normal(size=(n, 2)), truth


@pytest.fixture(scope="module")
def fit():
    frame = pd.DataFrame(blobs(200)[0], columns=["a", "$b$"], index=range(500, 700))
    return lp.fit_mixture(frame, rng=0)


def test_default_fit_finds_the_clusters_and_converges(fit):
    assert np.array_equal(fit.labels, blobs(200)[1])
    assert fit.converged and "NOT CONVERGED" not in fit.summary()
    assert fit.draws["n_clusters"].shape == (4, 1000)
    assert fit.n_clusters.idxmax() == 3
    assert np.median(fit.certainty) > 0.99
    assert fit.assignments().index[0] == 500
    assert np.allclose(fit.clusters().iloc[:, 2:], CENTRES, atol=0.6)
    assert np.array_equal(pickle.loads(pickle.dumps(fit)).labels, fit.labels)


def test_new_points(fit):
    new, truth = blobs(700, seed=1)
    assert np.array_equal(fit.predict(new), truth)
    assert np.allclose(fit.predict_proba(new).sum(axis=1), 1)
    swapped = pd.DataFrame({"other": "text", "$b$": new[:, 1], "a": new[:, 0]})
    assert np.array_equal(fit.logpdf(swapped), fit.logpdf(new))
    low, high = fit.band(CENTRES)
    assert np.all((low < fit.pdf(CENTRES)) & (fit.pdf(CENTRES) < high))
    assert np.ndim(fit.logpdf([0, 0])) == 0
    assert fit.logpdf(np.empty((0, 2))).shape == (0,)
    assert -np.inf == fit.logpdf([np.inf, 0]) < fit.logpdf([1e100, 0]) < -500
    assert fit.rvs((3, 4), rng=0).shape == (3, 4, 2)
    with pytest.raises(ValueError, match="fitted to 2 columns"):
        fit.logpdf([1, 2, 3])
    with pytest.raises(ValueError, match=r"missing value .* row 1"):
        fit.predict([[0, 0], [np.nan, 0]])


def test_plots(fit):
    assert {"density", "clusters", "n_clusters", "coclustering"} <= set(fit.plot_kinds)
    for kind in fit.plot_kinds:
        assert fit.plot(kind).axes
    assert fit.plot("clusters")._repr_png_()
    x, density = fit.plot("density", column="$b$").axes[0].lines[0].get_data()
    assert np.trapezoid(density, x) == pytest.approx(1, abs=0.02)


def test_density_integrates_to_one():
    y = np.random.default_rng(0).normal(np.repeat([-3, 3], 15))
    fit = lp.fit_mixture(y, **QUICK)
    assert integrate.quad(fit.pdf, -np.inf, np.inf)[0] == pytest.approx(1, abs=1e-6)
    assert np.array_equal(fit.labels, np.repeat([0, 1], 15))
    assert fit.rvs(5, rng=0).shape == (5,)


@pytest.mark.parametrize("units", [1e-4, np.array([1e-9, 1e7])])
def test_units_change_nothing(units):
    X = blobs(100)[0] / 4 + np.random.default_rng(1).normal(size=(100, 2))
    plain, scaled = lp.fit_mixture(X, **QUICK), lp.fit_mixture(X * units, **QUICK)
    assert np.array_equal(plain.partitions, scaled.partitions)
    assert np.array_equal(plain.labels, scaled.labels)
    assert np.allclose(scaled.logpdf(X * units) + np.log(units * np.ones(2)).sum(), plain.logpdf(X))


def test_threads_change_nothing(monkeypatch):
    draws = []
    for count in "13":
        monkeypatch.setenv("LEPAGE_THREADS", count)
        draws.append(lp.fit_mixture(blobs(60)[0], draws=30, chains=3, rng=5).partitions)
    assert np.array_equal(*draws)


def test_chains_take_in_large_data_by_stages():
    X, truth = blobs(9000)
    assert np.mean(lp.fit_mixture(X, draws=4, chains=1, rng=0).labels == truth) > 0.999


def test_a_wild_value_hides_no_cluster():
    X, truth = blobs(150)
    labels = lp.fit_mixture(np.vstack([X, [1e8, -1e8]]), **QUICK).labels
    assert np.array_equal(labels, [*truth, 3])


def test_clusters_within_far_groups():
    truth = np.repeat(range(4), [60, 50, 40, 30])
    y = np.random.default_rng(0).normal(np.array([0, 10, 9000, 9010])[truth])
    assert np.array_equal(lp.fit_mixture(y, **QUICK).labels, truth)


@pytest.mark.parametrize("shape", [(20,), (7, 7)])
def test_clusters_in_a_line_are_not_joined(shape):
    centres = 10 * np.argwhere(np.ones(shape))
    truth = np.arange(1000) % len(centres)
    fit = lp.fit_mixture(np.random.default_rng(0).normal(centres[truth]), **QUICK)
    assert adjusted_rand_score(truth, fit.labels) > 0.98


def test_round_clusters_in_many_columns_are_not_joined():
    rng, truth = np.random.default_rng(0), np.arange(200) % 5
    fit = lp.fit_mixture(rng.normal(rng.normal(0, 1.5, (5, 20))[truth]), **QUICK)
    assert fit.covariance == "diagonal" and np.array_equal(fit.labels, truth)


def test_correlated_clusters_in_many_columns_are_not_sliced():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], [220, 180])
    factors = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 25))
    fit = lp.fit_mixture(rng.normal(factors + 3 * truth[:, None], 0.3), **QUICK)
    assert fit.covariance == "full" and np.array_equal(fit.labels, truth)


def test_close_peaks_in_few_points_are_kept():
    peaks = np.repeat([10, 20, 23, 33], [7, 36, 36, 3])
    spread = np.concatenate([stats.norm.ppf((np.arange(m) + 0.5) / m) for m in (7, 36, 36, 3)])
    left, dip, right = lp.fit_mixture(peaks + 0.8 * spread, **QUICK).pdf([20, 21.5, 23])
    assert dip < 0.8 * min(left, right)


def test_iris_species():
    X, species = load_iris(return_X_y=True)
    assert adjusted_rand_score(species, lp.fit_mixture(X, rng=0).labels) > 0.85


def test_duplicates_and_rounding_make_no_clusters():
    truth = np.repeat([0, 1], [300, 200])
    fit = lp.fit_mixture(np.random.default_rng(0).normal(15 * truth, 1.5).round(), **QUICK)
    assert np.array_equal(fit.labels, truth)
    assert "Many rows share a value" in fit.summary()
    copies = lp.fit_mixture(np.repeat(CENTRES, [30, 20, 10], axis=0), **QUICK)
    assert np.bincount(copies.labels).tolist() == [30, 20, 10]


def test_constant_and_collinear_columns():
    X, truth = blobs(100)
    fit = lp.fit_mixture(np.column_stack([X, np.full(100, 7.0), X.sum(axis=1)]), **QUICK)
    assert np.array_equal(fit.labels, truth)
    assert "left out of the clusters and the density: 'x2'" in fit.summary()
    assert np.all(fit.rvs(5, rng=0)[:, 2] == 7)


@pytest.mark.parametrize("covariance", [None, "full"])
def test_more_columns_than_rows(covariance):
    truth = np.repeat([0, 1], [7, 5])
    X = np.random.default_rng(0).normal(8 * truth[:, None], size=(12, 15))
    fit = lp.fit_mixture(X, covariance=covariance, **QUICK)
    assert np.isfinite(fit.logpdf(X)).all()
    if covariance is None:
        assert fit.covariance == "diagonal" and np.array_equal(fit.labels, truth)


@pytest.mark.parametrize("prior", ["pitman-yor", lp.PitmanYor(0.5, -0.25)])
def test_one_point_with_a_base(prior):
    fit = lp.fit_mixture([2.0], prior, lp.NormalInverseWishart(0, 1, 3, 1), **QUICK)
    assert fit.labels.tolist() == [0] and fit.certainty.tolist() == [1]
    assert integrate.quad(fit.pdf, -np.inf, np.inf)[0] == pytest.approx(1, abs=1e-6)


def test_a_short_run_is_not_called_converged():
    fit = lp.fit_mixture(np.random.default_rng(0).random(50), draws=20, chains=2, rng=0)
    assert not fit.converged and "NOT CONVERGED" in fit.summary()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([1.0], {}, "only one point"),
        (np.ones((5, 2)), {}, "every column is constant"),
        ([], {}, "empty"),
        ([[1, 2], [3, np.nan]], {}, "row 1, column 'x1'.* missing"),
        (np.ma.masked_equal([1, 2, 3], 2), {}, "row 1.* missing"),
        ([1, np.inf], {}, "not a finite number"),
        (np.ones((2, 2, 2)), {}, "vector or a matrix"),
        ({"a": [1, 2], "b": ["u", "v"]}, {}, "'b' does not hold numbers"),
        ([1e200, 2e200], {}, "change its units"),
        ([*range(30), 1e40], {}, "remove wild values"),
        ([1, 2], {"prior": 0.5}, "prior must be"),
        ([1, 2], {"covariance": "tied"}, "covariance must be"),
        ([1, 2], {"moves": ["hamiltonian"]}, "number of clusters"),
        ([1, 2], {"draws": 0}, "draws must be"),
        (np.eye(3), {"base": lp.NormalInverseWishart(0, 1, 2, 1)}, "df must be above 2"),
        (np.eye(3), {"base": lp.NormalInverseWishart([0, 0], 1, 5, 1)}, "2 columns, not 3"),
    ],
)
def test_wrong_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        lp.fit_mixture(X, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 0, 3, 1), "kappa"),
        ((0, 1, -1, 1), "df"),
        ((0, 1, 3, [1, 0]), "scale"),
        ((0, 1, 3, [[1, 2], [2, 1]]), "positive definite"),
        ((0, 1, 3, [[1, 0.5], [0, 1]]), "symmetric"),
        ((0, 1, 3, np.ones((2, 3))), "square"),
    ],
)
def test_wrong_base_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        lp.NormalInverseWishart(*arguments)
