import pickle
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lepage as lp

DRAWS = "aaaabbbccde"
COUNTS = lp.Counts.from_abundances([4, 3, 2, 1, 1])


def test_every_source_gives_the_same_histogram():
    assert (COUNTS.n, COUNTS.k, COUNTS.to_dict()) == (11, 5, {1: 2, 2: 1, 3: 1, 4: 1})
    for counts in (
        lp.Counts.from_abundances(Counter(DRAWS)),
        lp.Counts.from_abundances(np.array([[4.0, 0, 3, 2, 1, 1]])),
        lp.Counts.from_frequencies({4: 1, 1: 2, 2: 1, 3: 1, 9: 0}),
        lp.Counts.from_frequencies(pd.Series([4, 3, 2, 1, 1]).value_counts()),
        lp.Counts.from_frequencies([(1, 1), (1, 1), (2, 1), (3, 1), (4, 1)]),
        lp.Counts.from_labels(iter(DRAWS)),
        lp.Counts.from_labels([(c, 1) for c in DRAWS]),
        lp.Counts.from_labels(np.array([ord(c) for c in DRAWS])),
        lp.Counts.from_pandas(pd.Series(list(DRAWS), dtype=pd.CategoricalDtype(list("abcdez")))),
        lp.Counts.from_pandas(pd.DataFrame({"x": [4, 3, 2, 1, 1]}, dtype="Int64")),
        lp.Counts.from_text("The the, THE 'the' don't Don’t don't; é e\u0301 12 किताब x"),
        pickle.loads(pickle.dumps(COUNTS)),
    ):
        assert counts == COUNTS


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([0.5, 0.3, 0.2], "proportions"),
        ([0, 0, 0], "empty"),
        ([], "empty"),
        ([3, -1], "-1"),
        ([3, np.nan], "missing"),
        ([3, np.inf], "inf"),
        ([[1, 2], [3, 4]], "one sample"),
        ([1e15, 1e15], "number of draws"),
    ],
)
def test_bad_counts_are_refused_with_their_cause(counts, cause):
    with pytest.raises(ValueError, match=cause):
        lp.Counts.from_abundances(counts)


def test_missing_labels_are_refused():
    for labels in (["a", None], np.array([1, np.nan])):
        with pytest.raises(ValueError, match="1 of the labels"):
            lp.Counts.from_labels(labels)


@pytest.mark.parametrize("size", range(len(DRAWS)))
def test_rarefaction_and_coverage_equal_enumeration(size):
    parts = [Counter(part) for part in combinations(DRAWS, size)]
    repeats = [sum(DRAWS.count(s) - part[s] for s in part) / (11 - size) for part in parts]
    assert COUNTS.rarefy(size) == pytest.approx(np.mean([len(part) for part in parts]))
    assert COUNTS.coverage(size) == pytest.approx(np.mean(repeats), abs=1e-14)


def test_reference_estimators():
    assert COUNTS.good_turing() == 2 / 11 == pytest.approx(1 - COUNTS.coverage())
    unseen = 10 / 11 * 2**2 / 2
    assert COUNTS.chao1() == pytest.approx(5 + unseen)
    assert COUNTS.chao1(7) == pytest.approx(5 + unseen * (1 - (1 - 2 / (11 * unseen + 2)) ** 7))
    assert lp.Counts.from_abundances([6.0, 2.0]).chao1() == 2


def test_subsamples_of_a_huge_histogram_are_binomial():
    part = lp.Counts.from_frequencies({3: 10**9, 10**9: 1}).subsample(0.2, rng=0)
    expected = 1e9 * stats.binom.pmf([1, 2, 3], 3, 0.2)
    assert np.all(np.abs(part.head(3) - expected) < 5 * np.sqrt(expected))
    assert part.frequency[-1] == pytest.approx(2e8, abs=5 * np.sqrt(1.6e8))


def test_the_spread_of_rarefaction_equals_simulation():
    rng = np.random.default_rng(0)
    labels = rng.zipf(1.5, 1000)
    found = [np.unique(rng.choice(labels, 300, replace=False)).size for _ in range(2000)]
    spread = lp.Counts.from_labels(labels).rarefied_std(300)
    assert spread == pytest.approx(np.std(found), rel=4 / np.sqrt(2 * 2000))


PLOTS = np.array([[1, 1, 0, 1, 1], [0, 1, 0, 0, 1], [1, 0, 0, 0, 0], [0, 0, 3, 0, 0], [0] * 5])


def test_incidence_from_a_table_and_from_frequencies():
    counts = lp.Counts.from_incidence(PLOTS)
    assert (
        counts == lp.Counts.from_incidence([4, 2, 1, 1], units=5) != lp.Counts([1, 2, 4], [2, 1, 1])
    )
    assert (counts.n, counts.total, counts.k) == (5, 8, 4)
    assert lp.Counts.from_units(PLOTS) == lp.Counts.from_abundances([4, 2, 1, 3])


@pytest.mark.parametrize("size", range(1, 5))
def test_rarefaction_of_units_equals_enumeration(size):
    counts, present = lp.Counts.from_incidence(PLOTS), PLOTS > 0
    found = [present[:, part].any(axis=1) for part in combinations(range(5), size)]
    assert counts.rarefy(size) == pytest.approx(np.mean(found, axis=0).sum())
    new = np.mean([present[~seen].sum() / (5 - size) for seen in found])
    assert counts.coverage(size) == pytest.approx(1 - new / (8 / 5))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([3, 1],), "units="),
        (([3, 1], 2), "is in 3 units"),
        (([1, 1], 1), "units must be"),
        ((PLOTS, 4), "5 columns"),
        ((PLOTS / 2,), "whole numbers"),
    ],
)
def test_bad_incidence_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        lp.Counts.from_incidence(*arguments)


def test_chao_intervals_equal_those_of_inext():
    # Only n, k, f1 and f2 matter: the common species here are made up.
    draws = lp.Counts.from_frequencies({1: 12, 2: 4, 14: 6, 16: 4})
    units = lp.Counts.from_incidence(np.repeat([1, 2, 20], [71, 34, 136]), units=230)
    np.testing.assert_allclose([draws.chao1(), *draws.chao_interval()], [43.9, 30.5, 97], atol=0.05)
    expected = [314.81, 281.38, 375.90]
    np.testing.assert_allclose([units.chao2(), *units.chao_interval()], expected, atol=0.005)
