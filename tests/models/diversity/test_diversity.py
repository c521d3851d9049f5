from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import special, stats

import lepage as lp

CHANCES = special.softmax(1.5 * stats.norm.ppf((np.arange(800) + 0.5) / 800))
ORDERS = (0, 0.5, 1, 2, 3)


def hill(chances, counts, q):
    """From the chances that species have these counts, in a sample whose mean total is 1."""
    if q == 1:
        return np.exp(-np.sum(chances * special.xlogy(counts, counts)))
    return np.sum(chances * (counts > 0) * counts**q) ** (1 / (1 - q))


def expected(size, q):
    x = np.arange(size // 8 + 30)
    return hill(stats.binom.pmf(x, size, CHANCES[:, None]), x / size, q)


@pytest.mark.parametrize("size", [1, 2, 5, 8])
def test_rarefaction_equals_enumeration(size):
    draws, present = (
        np.eye(4)[[0, 0, 0, 0, 1, 1, 2, 3]],
        np.tri(8, 5, 1)[:, ::-1] * (1 - np.eye(8, 5)),
    )
    for rows, counts in (
        (draws, draws.sum(axis=0)),
        (present, lp.Counts.from_incidence(present.T)),
    ):
        parts = np.array([np.sum(part, axis=0) for part in combinations(rows, size)])
        truth = [hill(1 / len(parts), parts / parts.sum(axis=1).mean(), q) for q in ORDERS]
        np.testing.assert_allclose(lp.diversity(counts, ORDERS, size).table()["estimate"], truth)


def test_large_counts_equal_the_hypergeometric_sum():
    counts, x = np.array([9000, 3001, 3000, 420, 380, 77, 5, 1, 1]), np.arange(4001)
    chances = stats.hypergeom.pmf(x, counts.sum(), counts[:, None], 4000)
    got = lp.diversity(counts, ORDERS, 4000).table()["estimate"]
    np.testing.assert_allclose(got, [hill(chances, x / 4000, q) for q in ORDERS], 1e-6)


def test_simpson_beyond_the_sample_equals_its_unbiased_estimate():
    counts = np.random.default_rng(0).multinomial(500, CHANCES)
    same = counts @ (counts - 1) / (500 * 499)
    got = lp.diversity(counts, 2, 5000).table()["estimate"][0]
    assert got == pytest.approx(1 / (1 / 5000 + same * 4999 / 5000), rel=1e-3)


def test_bands_cover_the_community_and_are_not_far_too_wide():
    rng, sizes = np.random.default_rng(0), [250, 1000, 2000]
    truth = [expected(size, q) for q in (0, 1, 2) for size in sizes]
    table = lp.diversity(list(rng.multinomial(1000, CHANCES, 40)), size=sizes).table()
    estimate, low, high = table[["estimate", "low", "high"]].to_numpy().T.reshape(3, 40, 9)
    assert np.all(((low < truth) & (truth < high)).mean(axis=0) >= 0.85)
    assert np.all((high - low).mean(axis=0) < 1.6 * 3.92 * estimate.std(axis=0))


def test_samples_of_one_community_are_not_told_apart():
    fits = [lp.fit_species(x) for x in np.random.default_rng(0).multinomial(2000, CHANCES, 16)]
    for coverage in (None, 0.8, fits[0].counts.coverage()):
        table = lp.compare_species(fits, coverage)
        assert 2 * np.mean(table["low"].to_numpy() > table[["high"]].to_numpy()) <= 0.05


def test_equal_coverage_shows_the_true_ratio_of_richness():
    # An even community of S species has S·C of them at coverage C.
    rng = np.random.default_rng(0)
    rich, poor = (rng.multinomial(3000, np.ones(size) / size) for size in (3000, 500))
    samples = {"rich": rich, "poor": lp.fit_species(poor), "lost": [0, 0]}
    table = lp.compare_species(samples, 0.8)
    np.testing.assert_allclose(table["species"][:2], [2400, 400], rtol=0.04)
    assert table.loc["poor", "high"] < 450 < 2000 < table.loc["rich", "low"]
    assert "empty" in table.loc["lost", "error"]
    assert lp.compare_species(samples).loc["rich", "size"] == 6000
    rows = lp.diversity(samples, 0, coverage=0.8).table()
    np.testing.assert_array_equal(rows[["estimate", "low"]], table[["species", "low"]][:2])


@pytest.mark.parametrize(
    "counts",
    [
        [1],
        [1] * 20,
        [7],
        [40, 42],
        [10**11, 10**9, 3, 1],
        lp.Counts.from_frequencies({1: 1e9, 2: 3}),
        lp.Counts.from_frequencies({2: 90, 3: 40, 4: 20, 50: 4}),
        lp.Counts.from_incidence([2, 2, 2], 2),
        lp.Counts.from_incidence([1, 1, 1], 3),
    ],
    ids=str,
)
def test_any_sample_has_ordered_bands(counts):
    for options in ({}, {"coverage": 1e-8}, {"size": 10**13}):
        table = lp.diversity(counts, (0, 1, 2, 20), **options).table()
        low, estimate, high = table[["low", "estimate", "high"]].to_numpy().T
        assert np.all((low > 0) & (low <= estimate) & (estimate <= high) & np.isfinite(high))
        # The unbiased estimate of order 2 can pass that of order 1 in a very even sample.
        assert np.all(np.diff(np.log(estimate).reshape(4, -1), axis=0) <= 0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"q": -1}, "^q must"),
        ({"q": []}, "^q must"),
        ({"size": 0}, "^size must"),
        ({"size": 2.5}, "^size must"),
        ({"coverage": 1}, "^coverage must"),
        ({"size": 5, "coverage": 0.5}, "not both"),
        ({"samples": {"a": [2, 1], "b": lp.Counts.from_incidence([2, 1], 4)}}, "incidence"),
    ],
    ids=str,
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        lp.diversity(**{"samples": [5, 2, 1]} | options)


def test_summary_and_figures():
    found = lp.diversity({"$a$": [9, 4, 2, 1, 1], ("b", 2): [5, 5, 3, 1, 1, 1]})
    assert "about each community" in found.summary() and found.samples()["k"].tolist() == [5, 6]
    figure = found.plot()
    assert [len(ax.collections) for ax in figure.axes] == [2, 2, 2]
    assert figure.axes[0].lines[2].get_xydata().tolist() == [[17, pytest.approx(5)]]
    for columns in (1, 3):
        own = Figure()
        assert found.plot("coverage", ax=own.subplots(1, columns)) is own
        assert sum(len(ax.collections) for ax in own.axes) == 6


@pytest.mark.parametrize("model", ["pitman-yor", "dirichlet"])
def test_other_models_answer_too(model):
    fit = lp.fit_species([9, 4, 2, 1, 1], model)
    row = lp.compare_species({"a": fit}).iloc[0]
    assert row["low"] < row["species"] == pytest.approx(5 + fit.new_species(17).mean())
    assert 2 < fit.species_seen(100, 3).mean() < fit.species_seen(100, 1).mean()


def test_the_legend_names_every_sample_within_the_figure():
    counts = np.random.default_rng(0).geometric(0.1, (14, 12))
    names = [f"Long-term exclosure number {i}" for i in range(14)]
    figure = lp.diversity(dict(zip(names, counts, strict=True)), q=(1, 2)).plot()
    figure.draw_without_rendering()
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.get_texts()][:14] == names
    assert legend.get_window_extent().width < figure.bbox.width


def test_a_curve_against_coverage_has_no_long_gap():
    counts = np.round(20_000 * 0.7 ** np.arange(30)).astype(int)
    line = lp.diversity({"a": counts}, q=1).plot("coverage").axes[0].lines[0]
    assert np.diff(line.get_xdata()).max() < 0.35
