import numpy as np
import pytest
from scipy import stats

from lepage.inference.priors import log_prior, read_prior, tabulate

LAWS = [
    stats.norm(1, 2),
    stats.halfnorm(scale=3),
    stats.truncnorm(-1, 2, 5, 2),
    stats.t(4, loc=-1, scale=0.5),
    stats.cauchy(2),
    stats.halfcauchy(0, 5),
    stats.uniform(1, 3),
    stats.loguniform(0.1, 10),
    stats.beta(2, 3.5, -1, 2),
    stats.expon(scale=2),
    stats.gamma(a=2.5, scale=3),
    stats.invgamma(3, scale=2),
    stats.lognorm(0.7, scale=4),
]


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.dist.name)
def test_priors_equal_scipy_up_to_a_constant(law):
    row = tabulate([read_prior("x", law).standardised(3.0, 2.0)])[0]
    x = law.ppf([0.05, 0.3, 0.6, 0.9])
    values, slopes = np.transpose([log_prior(row, (point - 3) / 2) for point in x])
    assert np.ptp(values - law.logpdf(x)) < 1e-12
    expected = (law.logpdf(x + 1e-6) - law.logpdf(x - 1e-6)) / 1e-6
    np.testing.assert_allclose(slopes, expected, 1e-6, 1e-8)
    np.testing.assert_allclose(row[:2] * 2 + 3, law.support())


@pytest.mark.parametrize("law", [stats.poisson(3), "wide", (0, -1), stats.uniform(5, 1)])
def test_bad_priors_are_named(law):
    with pytest.raises(ValueError, match=r"prior .*of slope"):
        read_prior("slope", law, 0, 2)
