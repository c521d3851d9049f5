import numpy as np
import pytest
from matplotlib.figure import Figure

import lepage as lp


def draw(weights, n, seed=0):
    rng = np.random.default_rng(seed)
    return lp.Counts.from_abundances(rng.multinomial(n, weights / weights.sum()))


LOGNORMAL = np.random.default_rng(0).lognormal(0, 1.5, 5000)
FIT = lp.fit_species(draw(LOGNORMAL, 10_000))


def test_the_needed_draws_are_the_least_that_suffice():
    m = FIT.draws_for_coverage(0.97)
    assert FIT.coverage(m - 1) < 0.97 <= FIT.coverage(m)
    m = FIT.draws_for_species(500)
    assert FIT.new_species(m - 1).mean() < 500 <= FIT.new_species(m).mean()
    assert FIT.draws_for_coverage(0.5) == 0 and FIT.draws_for_species(1e15) == np.inf


def test_the_curve_joins_rarefaction_to_the_forecast_and_holds_the_truth():
    curve = FIT.curve()
    assert list(curve.loc[FIT.n, ["species", "low", "high"]]) == [FIT.k] * 3
    assert np.all(np.diff(curve["species"]) > 0) and np.all(np.diff(curve["coverage"]) > 0)
    assert np.all((curve["low"] <= curve["species"]) & (curve["species"] <= curve["high"]))
    truth = (1 - (1 - LOGNORMAL / LOGNORMAL.sum()) ** curve.index[-1]).sum()
    assert curve["low"].iloc[-1] < truth < curve["high"].iloc[-1]


def test_richness_is_finite_or_said_to_be_unbounded():
    even = lp.fit_species(draw(np.ones(1000), 2000)).richness()
    assert even["low"] < 1000 < even["high"] < 1100 and even["p_unbounded"] == 0
    fit = lp.fit_species(FIT.counts, "pitman-yor")
    assert "unbounded" in fit.summary() and fit.to_dict()["richness"]["median"] == "unbounded"


def test_a_poor_fit_is_pointed_out_and_a_good_one_is_not():
    for model in ("pitman-yor", "dirichlet"):
        assert (
            "misses the observed rare counts"
            in lp.fit_species(draw(LOGNORMAL, 50_000), model).summary()
        )
    own = lp.Counts.from_labels(lp.PitmanYor(0.6, 2).sample_partition(50_000, rng=0))
    assert "POOR FIT" not in lp.fit_species(own, "pitman-yor").summary()


def test_the_backtest_shows_which_model_to_trust():
    table = lp.fit_species(draw(LOGNORMAL, 100_000)).backtest(repeats=6, rng=0)
    error, coverage = (table.groupby("model")[name].mean() for name in ("error", "coverage"))
    assert error.idxmin() == "generalized-gamma"
    assert coverage["generalized-gamma"] >= 0.8 > coverage["pitman-yor"]
    with pytest.raises(ValueError, match="n is only 7"):
        lp.fit_species([5, 1, 1]).backtest()


def test_a_bad_sample_loses_no_other():
    table = lp.fit_species({"a": [5, 1, 1], "empty": [0, 0], "shares": [0.5, 0.5], "b": FIT.counts})
    assert list(table["error"].isna()) == [True, False, False, True]
    assert "empty" in table.loc["empty", "error"] and "proportions" in table.loc["shares", "error"]
    assert table.loc["b", "new_species"] == FIT.new_species(FIT.n).mean()


def test_coverage_is_continuous_where_the_forecast_begins():
    for frequencies in ({1: 12, 2: 4, 4: 1, 6: 2, 8: 1, 9: 1, 15: 2, 17: 1, 46: 1}, {2: 9, 5: 3}):
        fit = lp.fit_species(lp.Counts.from_frequencies(frequencies))
        steps = np.diff(fit.curve(np.arange(2 * fit.n))["coverage"])
        assert np.all(steps >= 0) and steps[fit.n - 1] < 0.002


@pytest.mark.parametrize(
    ("counts", "note"),
    [([1] * 50 + [2], "seen only once"), ([60, 25, 10, 3, 1, 1], "add up to 100")],
)
def test_numbers_that_may_not_be_draws_get_a_note(counts, note):
    assert note in lp.fit_species(counts).summary() and note not in FIT.summary()


def test_the_summary_has_a_richness_to_report():
    counts = lp.Counts.from_frequencies({1: 12, 2: 4, 14: 6, 16: 4})
    assert "Chao1; 95% interval 30.51 to 96.97" in lp.fit_species(counts).summary()


def test_plots_go_on_the_users_axes():
    fit = lp.fit_species(draw(LOGNORMAL, 60))
    for kind, options in (("curve", {}), ("frequencies", {}), ("backtest", {"repeats": 1})):
        ax = Figure().subplots()
        assert fit.plot(kind, ax=ax, **options) is ax.figure and ax.lines


def test_plots():
    fit = lp.fit_species(draw(LOGNORMAL, 60))
    curve = fit.plot().axes[0]
    assert curve.lines[1].get_ydata()[-1] == pytest.approx(fit.table()["total"].iloc[-1])
    assert fit.plot("frequencies").axes[0].patches[0].get_height() == fit.counts[1]
    assert len(fit.plot("backtest", repeats=2).axes[0].lines) == 4
