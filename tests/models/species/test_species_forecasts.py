"""The default forecast against communities whose truth is known."""

import numpy as np
import pytest
from scipy import stats

import lepage as lp

histogram = lp.Counts.from_frequencies
RATES = np.exp(1.5 * stats.norm.ppf((np.arange(3000) + 0.5) / 3000) - 1)


@pytest.mark.parametrize(("times", "width"), [(1, 0.01), (9, 0.3)])
def test_a_huge_sample_of_two_classes_is_covered_and_sharp(times, width):
    # Like k-mers: a genome's, and those of reading errors.
    rates, species = np.array([0.004, 0.02, 2.0, 3.0, 30.0]), np.array([2e10, 2e9, 1e8, 5e7, 1e6])
    r = np.arange(1, 80)
    counts = lp.Counts(r, np.round(stats.poisson.pmf(r[:, None], rates) @ species))
    truth = species @ (np.exp(-rates) * -np.expm1(-rates * times))
    low, high = lp.fit_species(counts).new_species(times * counts.n).interval()
    assert low < truth < high < low + width * truth


@pytest.mark.parametrize(
    "counts",
    [
        histogram({1: 400, 2: 90, 3: 30, 4: 10, 8: 4}),
        histogram({1: 12, 2: 4, 14: 6}),
        histogram({1: 270, 2: 270, 3: 180, 4: 90, 5: 36, 6: 12}),
        histogram({1: 1e6, 2: 3e5, 3: 1e5, 1000: 50}),
        histogram({1: 30}),
        histogram({1: 162, 2: 3, 3: 1}),
        histogram({1: 4.2e8, 2: 5.6e7, 3: 2e7, 4: 1e7, 6: 2e7, 12: 4e7, 20: 4e7}),
        lp.Counts.from_incidence(np.eye(30, 8) + np.tri(30, 8, -20)),
    ],
    ids=repr,
)
def test_no_quantile_falls_as_m_grows(counts):
    law = lp.fit_species(counts).new_species(np.round(np.geomspace(1, 1e15, 24)))
    assert np.all(np.diff(law.ppf(np.array([[0.001, 0.025, 0.5, 0.975, 0.999]]).T)) >= 0)


def test_species_seen_several_times_are_covered():
    rng, held = np.random.default_rng(0), []
    for _ in range(10):
        first, more = rng.poisson(RATES), rng.poisson(4 * RATES)
        fit = lp.fit_species(first)
        for times in (1, 2, 5, 60):
            law, truth = fit.species_seen([0, more.sum()], times), (first + more >= times).sum()
            low, high = law.interval()
            assert low[0] == high[0] == (first >= times).sum()
            assert law.mean()[1] == pytest.approx(truth, rel=0.15)
            held.append(low[1] <= truth <= high[1])
    assert np.mean(held) >= 0.85


def test_fewer_species_are_seen_more_often():
    fit, m = lp.fit_species(histogram({1: 120, 2: 45, 3: 24, 10: 30})), [1, 100, 1e4, 1e7]
    means = np.array([fit.species_seen(m, times).mean() for times in (1, 2, 3, 11, 1000)])
    assert np.all(np.diff(means, axis=0) <= 0) and np.all(np.diff(means, axis=1) >= 0)


def test_the_depth_for_a_share_brings_it_there():
    first = np.random.default_rng(1).poisson(RATES)
    fit, seen = lp.fit_species(first), first > 0

    def reached(m):
        return stats.poisson.sf(4 - first, RATES * m / RATES.sum())

    assert reached(fit.draws_for_share(0.8, 5))[seen].mean() == pytest.approx(0.8, abs=0.03)
    assert reached(fit.draws_for_share(0.5, 5, of=3000)).mean() == pytest.approx(0.5, abs=0.03)
    assert fit.draws_for_share(0.01, 5) == 0


@pytest.mark.parametrize("units", [6, 100])
def test_incidence_forecasts_count_units(units):
    rng, chances = np.random.default_rng(0), -np.expm1(-RATES / units)
    first = rng.binomial(units, chances)
    table = rng.permuted(np.arange(units) < first[:, None], axis=1)  # shows the units to be alike
    fit = lp.fit_species(lp.Counts.from_incidence(table), clumping=False)
    for m in (1, units, 5 * units):
        low, high = fit.new_species(m).interval(0.99)
        assert low < (1 - (1 - chances[first == 0]) ** m).sum() < high < 2 * low + 20
    assert fit.coverage() == pytest.approx(chances[first > 0].sum() / chances.sum(), abs=0.02)
    assert "Chao2" in fit.summary() and len(fit.backtest([0.5], 2, rng=0)) == 2
    with pytest.raises(ValueError, match="incidence"):
        lp.fit_species(fit.counts, "pitman-yor")


def test_bursts_of_words_are_allowed_for_and_shuffled_words_are_not():
    rng, weights = np.random.default_rng(0), np.arange(1, 20_000) ** -1.1
    chapters = (rng.gamma(0.1, size=weights.size) * weights for _ in range(20))
    codes = np.concatenate([rng.choice(p.size, 2000, p=p / p.sum()) for p in chapters])
    words = np.array([chr(0x4E00 + code) for code in codes])
    part = lp.Counts.from_text(" ".join(words[:20_000]))
    new, fit = len(set(words)) - part.k, lp.fit_species(part)
    plain = lp.fit_species(part, clumping=False).new_species(20_000)
    low, high = fit.new_species(20_000).interval()
    assert plain.interval()[1] < new and low < new < high and "clumping" in fit.summary()
    shuffled = lp.fit_species(lp.Counts.from_text(" ".join(rng.permutation(words[:20_000]))))
    assert shuffled.new_species(20_000).mean() == pytest.approx(plain.mean(), rel=0.03)


def test_plots_along_a_gradient_are_allowed_for():
    rng = np.random.default_rng(0)
    near = np.abs(np.arange(60) - rng.uniform(-10, 70, (80, 1))) < 12
    table = near & (rng.random(near.shape) < 0.7)
    part = lp.Counts.from_incidence(table[:, :30])
    new, fit = table.any(axis=1).sum() - part.k, lp.fit_species(part)
    assert lp.fit_species(part, clumping=False).new_species(30).interval()[1] < new
    assert fit.new_species(30).interval()[1] > new and fit.clumping.ordered > 0.99
    low, high = fit.species_seen(30, 5).interval()
    assert low <= (table.sum(axis=1) >= 5).sum() <= high
    shuffled = lp.Counts.from_incidence(rng.permutation(table, axis=1))
    assert lp.fit_species(shuffled).clumping.ordered < 0.5


@pytest.mark.parametrize("given", ["in order", "in no order", "as frequencies"])
def test_forecasts_cover_when_units_differ_in_depth(given):
    rng, covered = np.random.default_rng(0), []
    for _ in range(30):
        rates = rng.lognormal(-5, 1.5, (20_000, 1)) * rng.gamma(2, 0.5, 40)
        table = rng.poisson(rates) > 0
        part = lp.Counts.from_incidence(table[:, :20])
        if given == "as frequencies":
            part = lp.Counts.from_incidence(table[:, :20].sum(axis=1), 20)
        low, high = (
            lp.fit_species(part, clumping=given == "in order").new_species([1, 20]).interval()
        )
        new = [table[:, :end].any(axis=1).sum() - part.k for end in (21, 40)]
        covered.append((low <= new) & (new <= high))
    assert np.mean(covered, axis=0).min() >= 0.95 - 3 * 0.04


def test_the_next_plots_may_lie_in_another_habitat():
    table = np.random.default_rng(0).random((40, 30)) < np.geomspace(0.05, 0.9, 40)[:, None]
    part = lp.Counts.from_incidence(table)
    laws = (lp.fit_species(part, clumping=each).new_species(90) for each in (False, True))
    same, further = (law.interval() for law in laws)
    assert same[1] < part.k / 2 < further[1] and further[0] <= same[0]


def test_the_law_of_species_seen_is_whole_and_ends_with_all_that_were_seen():
    fit = lp.fit_species(histogram({1: 6, 2: 10}))
    law, points = fit.species_seen(200, 5), np.arange(60)
    assert law.pmf(points).sum() == pytest.approx(1)
    assert law.pmf(points) @ points == pytest.approx(law.mean(), rel=0.005)
    np.testing.assert_allclose(law.cdf(points), law.pmf(points).cumsum())
    assert law.rvs(4000, rng=0).std() == pytest.approx(law.std(), rel=0.1)
    low = fit.species_seen([0, 1e3, 1e6, 1e15], 40).interval()[0]
    assert np.all(np.diff(low) >= 0) and low[-1] >= fit.k
