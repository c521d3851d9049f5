import numpy as np
import pandas as pd
import pytest

import lepage as lp

RNG = np.random.default_rng(0)
RATES = RNG.lognormal(-1, 1.5, 2000) * RNG.gamma(1, size=(2, 2000))
A, B = RNG.poisson(RATES)
FOUND = lp.shared_species(A, B)


@pytest.mark.parametrize("times", [(1, 1), (8, 8), (0, 3), (5, 1)])
def test_the_forecast_holds_the_true_expectation(times):
    found = np.where([A > 0, B > 0], 1, -np.expm1(-RATES * np.array(times)[:, None]))
    truth = found.prod(axis=0).sum() - np.sum((A > 0) & (B > 0))
    law = FOUND.new_shared(times[0] * A.sum(), times[1] * B.sum())
    low, high = law.interval()
    assert low < truth < high and law.mean() == pytest.approx(truth, rel=0.12)


def test_no_more_draws_find_nothing():
    assert FOUND.new_shared(0, 0).interval() == (0, 0) and FOUND.seen == np.sum(A * B > 0)


def test_the_correction_brings_similarity_nearer_the_truth():
    shares = RATES / RATES.sum(axis=1, keepdims=True)
    truth = [1, 1, 2 * shares.prod(axis=0).sum() / (shares**2).sum()]
    table = FOUND.similarity()
    assert np.all(table["observed"] < table["estimate"]) and np.all(table["low"] < truth)
    assert np.all(table["high"] > np.array(truth) - 0.005)
    assert FOUND.seen < FOUND.richness()["low"] < FOUND.richness()["estimate"] < 2000


def test_the_estimates_equal_their_formulas():
    found = lp.shared_species([4, 1, 2, 3, 0, 1, 1], [1, 1, 2, 0, 5, 3, 1])
    u, v = 9 / 12 + 12 / 13 * 3 / 2 * 6 / 12, 8 / 13 + 11 / 12 * 3 / 2 * 5 / 13
    assert min(u, v) > 1 and found.params["jaccard"] == 1
    assert found.similarity().loc["sorensen", "observed"] == pytest.approx(2 / (12 / 9 + 13 / 8))
    assert found.params["morisita"] == pytest.approx(2 * 13 / 156 / (20 / 132 + 28 / 156))
    more = 11 / 12 * 6 / 4 + 12 / 13 * 6 / 4 + 11 / 13 * 2 / 8
    assert found.richness()["estimate"] == pytest.approx(5 + more)


def test_species_are_matched_by_name():
    first, second = (pd.Series(x).add_prefix("sp")[x > 0] for x in (A, B))
    for pair in ((first, dict(second[::-1])), [x.index.repeat(x) for x in (first, second)]):
        pd.testing.assert_series_equal(lp.shared_species(*pair).params, FOUND.params)


@pytest.mark.parametrize(
    "pair", [([5, 3, 0, 0], [0, 0, 9, 1]), ([50], [70]), ([10**9, 1], [3, 10**6])]
)
def test_extreme_pairs_get_an_answer(pair):
    found = lp.shared_species(*pair)
    assert np.isfinite(found.similarity()).all(axis=None) and "Shared" in found.summary()
    assert np.all(np.diff(found.plot().axes[0].lines[0].get_ydata()) >= -1e-6)


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (([3, 2], [3, 2, 1]), "same species"),
        (({"x": 3}, [3]), "name the species"),
        (([3, 2], [0, 0]), "3 draws"),
        (([1, 1, 1], [1, 1, 1]), "presences"),
        (([0.5, 4], [3, 3]), "whole number"),
        ((lp.Counts([1], [5]), [3]), "no names"),
    ],
)
def test_bad_pairs_are_refused_with_their_cause(pair, cause):
    with pytest.raises(ValueError, match=cause):
        lp.shared_species(*pair)
