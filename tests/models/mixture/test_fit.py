"""The default fit on ordinary data, awkward data and wrong input."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

import lepage as lp
from lepage.inference.diagnostics import unconverged
from lepage.models.mixture.estimate import expected_variation, minimise_variation, number_clusters
from lepage.models.mixture.ties import originals, unround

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
    assert -np.inf == fit.logpdf([np.inf, 0]) < fit.logpdf([1e100, 0]) < -400
    assert fit.rvs((3, 4), rng=0).shape == (3, 4, 2)
    with pytest.raises(ValueError, match="fitted to 2 columns"):
        fit.logpdf([1, 2, 3])


def test_new_points_with_missing_cells(fit):
    assert fit.predict([[12, np.nan], [np.nan, 13], [np.nan, np.nan]]).tolist() == [1, 2, 0]
    grid = np.sinh(np.linspace(-8, 8, 4001))
    whole = np.trapezoid(fit.pdf(np.column_stack([grid, np.full(len(grid), 0.5)])), grid)
    assert fit.pdf([np.nan, 0.5]) == pytest.approx(whole, rel=1e-4)
    assert fit.logpdf([np.nan, np.nan]) == pytest.approx(0, abs=1e-12)


def test_rows_are_clustered_from_the_cells_that_they_have():
    X, truth = blobs(150)
    X = np.column_stack([X, X @ [1, -1] + np.random.default_rng(1).normal(size=150)])
    X[np.arange(60), np.arange(60) % 3] = np.nan
    X[60], X[61] = [np.nan, 0, np.nan], np.nan  # the first two clusters have a middle column of 0
    fit = lp.fit_mixture(X, draws=200, chains=1, rng=0)
    assert np.array_equal(np.delete(fit.labels, [60, 61]), np.delete(truth, [60, 61]))
    shares = np.bincount(truth) / 150
    assert fit.certainty[60:62] == pytest.approx(
        [shares[0] / shares[:2].sum(), shares[0]], abs=0.15
    )
    assert "62 rows with missing values" in fit.summary() and "1 row with no value" in fit.summary()
    assert all(fit.plot(kind).axes for kind in ("clusters", "density"))


def test_plots(fit):
    assert {"density", "clusters", "n_clusters", "coclustering"} <= set(fit.plot_kinds)
    for kind in fit.plot_kinds:
        assert fit.plot(kind).axes and not fit.plot(kind).get_suptitle()
    assert fit.plot("clusters")._repr_png_()
    x, density = fit.plot("density", column="$b$").axes[0].lines[0].get_data()
    assert np.trapezoid(density, x) == pytest.approx(1, abs=0.02)


def test_the_plot_finds_the_direction_that_parts_the_clusters():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], [70, 50])
    X = rng.normal(size=(120, 6))
    X[:, 4:] += 30 * rng.normal(size=(120, 1))
    X[:, 5] += 15 * truth
    figure = lp.fit_mixture(X, **QUICK).plot()
    along = figure.axes[0].collections[0].get_offsets()[:, 0]
    assert np.array_equal(along > along.mean(), truth == (along[-1] > along.mean()))
    assert {"x4", "x5"} == set(re.findall(r"x\d", figure.axes[0].get_xlabel()))


@pytest.mark.parametrize("components", ["skewed", "student-t", "normal"])
def test_density_integrates_to_one_and_draws_follow_it(components):
    y = np.exp(np.random.default_rng(0).normal(np.repeat([-3, 3], 15)) / 3)
    fit = lp.fit_mixture(y, components=components, **QUICK)
    grid = np.sinh(np.linspace(-15, 15, 60_001))
    masses = integrate.cumulative_trapezoid(fit.pdf(grid), grid, initial=0)
    assert masses[-1] == pytest.approx(1, abs=1e-5)
    assert stats.kstest(fit.rvs(20_000, rng=0), lambda x: np.interp(x, grid, masses)).pvalue > 1e-3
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
    assert np.array_equal(labels[:-1], truth)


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


def test_wine_cultivars():
    X, cultivars = load_wine(return_X_y=True)
    assert adjusted_rand_score(cultivars, lp.fit_mixture(X, draws=100, rng=1).labels) > 0.9


def test_groups_that_differ_in_shape_and_not_in_size_are_found():
    """As in measurements of animals: nearly all the spread is their size, which tells nothing."""
    rng, truth = np.random.default_rng(0), np.arange(200) % 4
    shapes = 0.12 * np.array([[0, 0, 0, 0, 0], [1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [1, 1, 0, 0, 0]])
    X = np.exp(rng.normal(0, 0.25, (200, 1)) + rng.normal(shapes[truth], 0.015))
    assert adjusted_rand_score(truth, lp.fit_mixture(X, **QUICK).labels) > 0.95


@pytest.mark.parametrize("law", [stats.t(2.5), stats.gamma(2), stats.lognorm(0.5)])
def test_a_skewed_or_long_tailed_group_is_one_cluster(law):
    truth = np.repeat([0, 1], [350, 250])
    X = law.rvs((600, 2), random_state=0) + 15 * truth[:, None]
    assert adjusted_rand_score(truth, lp.fit_mixture(X, **QUICK).labels) > 0.96


@pytest.mark.parametrize("d", [1, 2, 4])
def test_a_wide_group_between_narrow_ones_is_not_cut_up(d):
    truth = np.repeat([0, 1, 2], 35)
    X = np.random.default_rng(0).normal(5.5 * truth, np.where(truth == 1, 1, 1 / 7), (d, 105)).T
    assert adjusted_rand_score(truth, lp.fit_mixture(X, draws=100, rng=0).labels) > 0.95


def test_a_lognormal_column_is_bent_most_of_the_way_to_its_logarithm():
    z = np.random.default_rng(0).normal(size=(500, 3))
    fit = lp.fit_mixture(np.column_stack([np.exp(z[:, 0]), z[:, 1], -np.exp(z[:, 2])]), **QUICK)
    shares = fit.bends.to_numpy() / np.ptp(z, axis=0)  # of the logarithm's; the prior shrinks them
    assert shares == pytest.approx([0.85, 0, -0.85], abs=0.15)
    new = np.random.default_rng(1).normal(size=(2000, 3))
    exact = stats.norm.logpdf(new).sum(axis=1) - new[:, 0] - new[:, 2]
    new[:, 0], new[:, 2] = np.exp(new[:, 0]), -np.exp(new[:, 2])
    assert np.mean(exact - fit.logpdf(new)) < 0.06
    assert fit.labels.max() == 0 and "skewed to the left" in fit.summary()


def test_the_base_reaches_from_one_shared_covariance_to_free_ones():
    rng, truth = np.random.default_rng(0), np.arange(400) % 8
    centres, z = 300 * rng.normal(size=(8, 4))[truth], rng.normal(size=(400, 4))
    options = {"components": "normal", "covariance": "full", **QUICK}
    shared = lp.fit_mixture(centres + 2 * z, **options).base
    assert shared.df > 60 and shared.scale / shared.df == pytest.approx(4 * np.eye(4), abs=1)
    scales = np.exp(rng.normal(size=(8, 4)))[truth]
    assert lp.fit_mixture(centres + scales * z, **options).base.df < 7


def test_chains_in_different_arrangements_have_not_converged():
    """Two clusters can cover four corners in two ways of equal mass, and no move links them."""
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]).repeat(50, axis=0)
    X = np.random.default_rng(0).normal(corners, 0.02)
    X = np.vstack([X[:50] * signs for signs in corners[::50]])
    X = np.vstack([X, X[:, ::-1]])
    base = lp.NormalInverseWishart(0, 0.01, 3, 0.01)
    options = {"moves": "gibbs", "covariance": "diagonal", "chains": 6, "draws": 8, "rng": 0}
    fit = lp.fit_mixture(X, lp.PitmanYor(-1.0, 2.0), base, **options)
    assert np.ptp(fit.draws["rand_distance"]) > 0.4 and not fit.converged


def test_one_chain_in_one_of_two_arrangements_has_not_converged():
    """It mixes well within its own, so only other chains can tell."""
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    X = np.random.default_rng(0).normal(1, 0.02, (25, 2))
    X = np.vstack([X * signs for signs in corners])
    X, base = np.vstack([X, X[:, ::-1]]), lp.NormalInverseWishart(0, 0.01, 3, 0.01)
    options = {"moves": "gibbs", "covariance": "diagonal", "chains": 1, "draws": 500, "rng": 0}
    fit = lp.fit_mixture(X, lp.PitmanYor(-1.0, 2.0), base, **options)
    assert not unconverged(fit.diagnostics) and not fit.converged
    assert "differ in 'clustering'" in fit.summary().notes[0]
    assert lp.fit_mixture(blobs(60)[0], chains=1, rng=0).converged


def test_the_disagreement_of_still_chains_is_one_less_their_index(fit):
    one = fit._kept[0]
    other = one._replace(labels=np.minimum(one.labels, 1))
    chains = [(one,) * 10] * 3 + [(other,) * 10]
    expected = 1 - adjusted_rand_score(one.labels, other.labels)
    found = replace(fit, _chains=tuple(chains)).disagreement["clustering"]
    assert found == pytest.approx(expected, rel=0.15)


def test_chains_converge_by_their_answers_where_only_the_components_differ(fit):
    apart = np.arange(4)[:, None] * 100.0
    slow = {name: fit.draws[name] + apart for name in ("log_posterior", "theta")}
    other = replace(fit, draws=fit.draws | slow, _scouts=fit._chains * 2)
    assert unconverged(other.diagnostics) and other.converged
    assert "The chains agree" in other.summary().notes[0]
    shown = other.summary().tables["Posterior, with 95% intervals"]
    assert list(shown.index) == ["n_clusters", "alpha"]
    counts = fit.draws["n_clusters"] + (apart == 0)
    assert not replace(other, draws=fit.draws | {"n_clusters": counts}).converged


def test_slow_chains_need_twelve_that_agree_throughout():
    fit = lp.fit_mixture(blobs(60)[0], draws=102, rng=0)
    assert unconverged(fit.diagnostics) and len(fit._scouts) == 8 and fit.converged
    assert not replace(fit, _scouts=()).converged
    first, *rest = fit._scouts
    strayed = [draw._replace(labels=draw.labels * (np.arange(60) < 40)) for draw in first[25:]]
    assert not replace(fit, _scouts=((*first[:25], *strayed), *rest)).converged


@pytest.mark.parametrize("gap", [0, 7])
def test_a_small_wide_table_of_correlated_columns_has_its_groups(gap):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], 25) * (gap > 0)
    X = rng.normal(size=(50, 10))
    X[:, 0] += gap * truth
    X = X @ (np.eye(10) + rng.normal(size=(10, 10)))
    assert adjusted_rand_score(truth, lp.fit_mixture(X, draws=50, rng=0).labels) > 0.9


def test_a_few_coarse_draws_do_not_hide_a_cluster():
    """Each fine draw misplaces rows of its own, so the coarse ones have the lower loss."""
    truth = np.repeat([0, 1], 100)
    draws = truth ^ (np.random.default_rng(0).random((16, 200)) < 0.06)
    draws[:3] = 0
    members = number_clusters(draws)
    assert np.argmin([expected_variation(members, draw) for draw in draws]) < 3
    assert np.array_equal(minimise_variation(members), truth)


def test_duplicates_and_rounding_make_no_clusters():
    truth = np.repeat([0, 1], [300, 200])
    fit = lp.fit_mixture(np.random.default_rng(0).normal(15 * truth, 1.5).round(), **QUICK)
    assert np.array_equal(fit.labels, truth)
    assert "Many rows share a value" in fit.summary()
    copies = lp.fit_mixture(np.repeat(CENTRES, [30, 20, 10], axis=0), **QUICK)
    assert np.bincount(copies.labels).tolist() == [30, 20, 10]


def test_values_piled_at_the_end_of_a_scale_make_no_clusters():
    latent = np.random.default_rng(0).normal(1, 2, (400, 6))
    scores = latent.round().clip(1, 10)
    assert np.mean(lp.fit_mixture(scores, **QUICK).labels == 0) > 0.95
    spread, floor = unround(scores), scores == 1
    assert np.abs(spread - scores)[~floor].max() <= 0.5
    assert spread[floor].max() <= 1.5
    assert spread[floor].mean() == pytest.approx(latent[floor].mean(), abs=0.3)


def test_copies_of_rows_make_no_clusters():
    (X, truth), rows = blobs(60), np.random.default_rng(0).integers(60, size=300)
    fit = lp.fit_mixture(X[rows], **QUICK)
    assert adjusted_rand_score(truth[rows], fit.labels) == 1 and fit.n == 300
    assert f"share their labels: {300 - len(set(rows))} rows" in " ".join(fit.summary().notes)
    assert "copies" not in lp.fit_mixture(blobs(300)[0].round(), **QUICK).summary()


def test_a_blank_row_hides_no_copies():
    X = blobs(60)[0].repeat(2, axis=0)
    assert len(originals(np.vstack([X, [np.nan, np.nan]]))[0]) == 61


@pytest.mark.parametrize("size", [8, 14, 30])
def test_a_row_that_alone_is_repeated_keeps_its_weight(size):
    X = np.vstack([np.random.default_rng(0).normal(size=(200 - size, 2)), np.full((size, 2), 5)])
    near = np.abs(lp.fit_mixture(X, **QUICK).rvs(5000, rng=0) - 5).max(axis=1) < 1
    assert near.mean() == pytest.approx(size / 200, rel=0.3)


def test_rows_that_no_cluster_claims_make_no_clusters():
    X = np.random.default_rng(0).normal(np.repeat([[0, 0], [0, 9], [0, 18], [0, 27]], 40, axis=0))
    X[0], X[50, 1], X[90, 1], X[159] = np.nan, np.nan, np.nan, 300
    fit = lp.fit_mixture(X, draws=200, chains=1, rng=0)
    assert fit.labels.max() == 4 and np.flatnonzero(fit.labels == 4).tolist() == [159]
    assert fit.certainty[0] == pytest.approx(1 / 4, abs=0.1)


@pytest.mark.parametrize("shape", [(6, 4), (10, 6), (20, 6)])
def test_a_small_sample_is_not_cut_into_single_rows(shape):
    for X in np.random.default_rng(0).normal(size=(2, *shape)):
        assert not lp.fit_mixture(X, **QUICK).labels.any()
    truth = np.arange(len(X)) % 2
    assert np.array_equal(lp.fit_mixture(X + 6 * truth[:, None], **QUICK).labels, truth)


@pytest.mark.parametrize("components", ["skewed", "student-t"])
def test_a_column_of_totals_hides_no_cluster(components):
    truth = np.repeat([0, 1], [70, 30])
    X = np.random.default_rng(0).normal(truth[:, None] * [4, 2, 0])
    fit = lp.fit_mixture(np.column_stack([X, X.sum(axis=1)]), components=components, rng=0)
    assert fit.converged and adjusted_rand_score(truth, fit.labels) > 0.8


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
    assert "NOT CONVERGED" in fit.plot().get_suptitle()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([1.0], {}, "only one point"),
        (np.ones((5, 2)), {}, "every column is constant"),
        ([], {}, "empty"),
        ([np.nan, np.nan], {}, "every cell is a missing value"),
        (np.ma.masked_equal([1, 2, 1], 2), {}, "every column is constant"),
        ([1, np.inf], {}, "not a finite number"),
        (np.ones((2, 2, 2)), {}, "vector or a matrix"),
        ({"a": [1, 2], "b": ["u", "v"]}, {}, "'b' does not hold numbers"),
        ([1e200, 2e200], {}, "change its units"),
        ([*range(30), 1e40], {}, "remove wild values"),
        ([1, 2], {"prior": 0.5}, "prior must be"),
        ([1, 2], {"covariance": "tied"}, "covariance must be"),
        ([1, 2], {"components": "gamma"}, "components must be"),
        ([1, 2], {"components": "skewed", "base": lp.NormalInverseWishart(0, 1, 2, 1)}, "bend"),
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
