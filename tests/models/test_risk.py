import numpy as np
import pytest
from scipy import stats

from lepage.models.risk import breach_note, coverage_test, independence_test


@pytest.mark.parametrize("breaches", [0, 3, 10, 25])
def test_coverage_is_the_binomial_likelihood_ratio(breaches):
    gain = np.diff(stats.binom.logpmf(breaches, 1000, [0.01, breaches / 1000]))[0]
    assert coverage_test(breaches, 1000, 0.01) == pytest.approx(stats.chi2.sf(2 * gain, 1))


def test_independence_is_the_g_test_of_successive_rows():
    breached = np.repeat(np.random.default_rng(0).random(100) < 0.2, [1, 2] * 50)
    table = stats.contingency.crosstab(breached[:-1], breached[1:]).count
    peer = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
    assert independence_test(breached) == pytest.approx(peer.pvalue)
    assert independence_test(np.zeros(50, bool)) == 1


def test_a_note_needs_a_gap_that_is_both_clear_and_wide():
    assert "understates" in breach_note("limit", 30, 1000, 0.01)
    assert not breach_note("limit", 2, 100, 0.01)
    assert not breach_note("limit", 10_500, 1e6, 0.01)
