"""The checks that every law passes, whatever its parameters."""

import pickle

import numpy as np
from scipy import stats

from lepage.numerics.law import ContinuousLaw, DiscreteLaw

P = np.array([1e-9, 1e-4, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.9999])
DRAWS = 4000
FALSE_ALARM = 1e-6  # of the test that the draws follow the cdf


def check_law(law):
    """Monotone cdf, quantile round trips, draws that follow the cdf, edges and shapes."""
    low, high = law.support()
    x = law.ppf(P)
    assert not np.isnan(x).any()
    assert np.all(np.diff(x) >= 0) and low <= x[0] and x[-1] <= high
    cdf, sf = law.cdf(x), law.sf(x)
    assert np.all(np.diff(cdf) >= 0)
    np.testing.assert_allclose(cdf + sf, 1, rtol=1e-9)
    # Where floats or a lattice are coarse, a quantile is right if its neighbours enclose p.
    gap = 0.5 if isinstance(law, DiscreteLaw) else 8 * np.spacing(np.abs(x))
    assert np.all(law.cdf(x - gap) <= P * (1 + 1e-7))
    assert np.all(law.cdf(x + gap) >= P * (1 - 1e-7))
    x = law.isf(P)
    gap = 0.5 if isinstance(law, DiscreteLaw) else 8 * np.spacing(np.abs(x))
    assert np.all(law.sf(x + gap) <= P * (1 + 1e-7))
    assert np.all(law.sf(x - gap) >= P * (1 - 1e-7))

    np.testing.assert_array_equal(law.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])
    assert np.isnan(law.ppf(np.nan))
    assert np.ndim(law.cdf(x[3])) == 0 and law.cdf(np.empty((0, 2))).shape == (0, 2)
    if isinstance(law, ContinuousLaw):
        assert np.all(law.pdf(x) >= 0)
    if isinstance(law, DiscreteLaw):
        np.testing.assert_allclose(law.pmf(x), law.cdf(x) - law.cdf(x - 1), 1e-6, 1e-12)

    first, last = law.hpd(0.9)
    wide = np.diff(law.interval(0.9))[0]
    assert last - first <= wide * (1 + 1e-6)
    assert law.cdf(last) - law.cdf(np.nextafter(first, -np.inf)) >= 0.9 - 1e-6

    draws = law.rvs(DRAWS, rng=1)
    np.testing.assert_array_equal(draws, pickle.loads(pickle.dumps(law)).rvs(DRAWS, rng=1))
    assert np.all((low <= draws) & (draws <= high))
    points = law.ppf(np.linspace(0.02, 0.98, 25))
    distance = np.abs((draws[:, None] <= points).mean(axis=0) - law.cdf(points)).max()
    assert distance < stats.kstwo.isf(FALSE_ALARM, DRAWS)
