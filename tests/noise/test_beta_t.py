"""Student's t and the skew-t, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import lepage as lp

X = np.linspace(-25, 25, 41)


def peer(left, right, loc=0.0, scale=1.0):
    a, b = left / 2, right / 2
    mode = (a - b) * np.sqrt((a + b) / ((2 * a + 1) * (2 * b + 1)))
    return stats.jf_skew_t(a, b, loc - scale * mode, scale)


@pytest.mark.parametrize(("left", "right"), [(3, 7), (0.5, 40), (1, 1), (300, 2.5)])
def test_skew_t_matches_scipy(left, right):
    ours, theirs = lp.SkewT(left, right, 1, 2), peer(left, right, 1, 2)
    np.testing.assert_allclose(ours.logpdf(X), theirs.logpdf(X), 1e-10, 1e-10)
    np.testing.assert_allclose(ours.cdf(X), theirs.cdf(X), 1e-10)
    np.testing.assert_allclose(ours.ppf([0.01, 0.6]), theirs.ppf([0.01, 0.6]), 1e-10)
    assert ours.pdf(1) > ours.pdf([0.999, 1.001]).max()


def test_moments_and_shortfall():
    ours, theirs = lp.SkewT(3, 7, 1, 2), peer(3, 7, 1, 2)
    assert (ours.mean(), ours.var()) == pytest.approx(theirs.stats())
    lower = theirs.expect(ub=theirs.ppf(0.05), conditional=True)
    upper = theirs.expect(lb=theirs.isf(0.05), conditional=True)
    assert ours.expected_shortfall(0.05) == pytest.approx(lower)
    assert ours.expected_shortfall(0.05, "upper") == pytest.approx(upper)
    heavy = lp.SkewT(4, 0.8)
    assert heavy.mean() == heavy.expected_shortfall(0.1, "upper") == np.inf
    below = peer(4, 0.8).expect(ub=heavy.ppf(0.1), conditional=True)
    assert heavy.expected_shortfall(0.1) == pytest.approx(below)


def test_student_t_matches_scipy_and_reaches_further():
    ours, theirs = lp.StudentT(4.5, 1, 2), stats.t(4.5, 1, 2)
    np.testing.assert_allclose(ours.logsf(X), theirs.logsf(X), 1e-11)
    # Far out the tail is the density times x/df.
    assert ours.logsf(1e200) == pytest.approx(ours.logpdf(1e200) + np.log(1e200 / 4.5))
    with pytest.raises(ValueError, match="df must be"):
        lp.StudentT(0)


@pytest.mark.parametrize(
    "law", [peer(3, 9, 5, 0.01), stats.norm(), stats.gamma(3), stats.cauchy(), stats.gumbel_l()]
)
def test_maximum_likelihood_is_never_below_scipys(law):
    x = law.rvs(300, np.random.default_rng(0))
    with np.errstate(all="ignore"):
        theirs = stats.jf_skew_t.logpdf(x, *stats.jf_skew_t.fit(x)).sum()
    fit = lp.regress(x, noise="skew-t", method="ml")
    assert fit.converged and fit.loglik > theirs - 1e-4
    loc, left, right, scale = fit.params
    assert fit.loglik == pytest.approx(lp.SkewT(left, right, loc, scale).logpdf(x).sum(), abs=1e-4)


def test_a_known_law_of_any_family_may_be_the_noise():
    law = lp.SkewT(3, 9, 2, 0.5)
    fit = lp.regress(7 + law.rvs(500, 0), noise=law, method="ml")
    assert abs(fit.params["Intercept"] - 7) < 4 * fit.stderr["Intercept"] < 0.2
