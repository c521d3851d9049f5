"""The checks that every law passes, whatever its parameters, and random parameters for them."""

import pickle

import numpy as np
from scipy import stats

from lepage.numerics.law import ContinuousLaw, DiscreteLaw

P = np.array([1e-9, 1e-4, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.9999])
DRAWS = 4000
FALSE_ALARM = 1e-6  # of the test that the draws follow the cdf


def spread(rng, low, high):
    """A number whose logarithm to base ten is uniform."""
    return 10 ** rng.uniform(low, high)


def unit(rng):
    """A number in (0, 1), often very close to an end."""
    tiny = spread(rng, -9, 0)
    return rng.choice([rng.random(), tiny, 1 - tiny])


def random_state(rng, alpha=None):
    """A Pitman–Yor α and θ, and n draws in k blocks, from the whole range."""
    if alpha is None:
        alpha = rng.choice([unit(rng), 0.0, -(2.0 ** rng.integers(-10, 10))], p=[0.6, 0.2, 0.2])
    k = int(spread(rng, 0, 4)) if rng.random() < 0.5 else 1
    n = k + (int(spread(rng, 0, 7)) if rng.random() < 0.5 else 0)
    if alpha < 0:
        return alpha, -alpha * (k + int(spread(rng, 0, 9))), n, k
    return alpha, spread(rng, -6, rng.choice([2, 13])) - alpha, n, k


@np.errstate(over="ignore")
def neighbours(law, x):
    """Points just below and above x. Those of an infinity are itself and the last floats."""
    x = np.clip(x, -np.finfo(float).max, np.finfo(float).max)
    gap = 0.5 if isinstance(law, DiscreteLaw) else 8 * np.spacing(np.minimum(np.abs(x), 1e308))
    return x - gap, x + gap


def check_law(law):
    """Monotone cdf, quantile round trips, draws that follow the cdf, edges and shapes."""
    low, high = law.support()
    x = law.ppf(P)
    assert not np.isnan(x).any()
    assert np.all(x[:-1] <= x[1:]) and low <= x[0] and x[-1] <= high
    cdf, sf = law.cdf(x), law.sf(x)
    assert np.all(np.diff(cdf) >= 0)
    np.testing.assert_allclose(cdf + sf, 1, rtol=1e-9)
    # Where floats or a lattice are coarse, a quantile is right if its neighbours enclose p.
    before, after = neighbours(law, x)
    assert np.all(law.cdf(before) <= P * (1 + 1e-7)) and np.all(law.cdf(after) >= P * (1 - 1e-7))
    x = law.isf(P)
    before, after = neighbours(law, x)
    assert np.all(law.sf(after) <= P * (1 + 1e-7)) and np.all(law.sf(before) >= P * (1 - 1e-7))

    np.testing.assert_array_equal(law.cdf([-np.inf, np.inf, np.nan]), [0, 1, np.nan])
    assert np.isnan(law.ppf(np.nan))
    assert np.ndim(law.cdf(x[3])) == 0 and law.cdf(np.empty((0, 2))).shape == (0, 2)
    if isinstance(law, ContinuousLaw):
        assert np.all(law.pdf(x) >= 0)
    if isinstance(law, DiscreteLaw):
        np.testing.assert_allclose(law.pmf(x), law.cdf(x) - law.cdf(x - 1), 1e-6, 1e-12)

    first, last = law.hpd(0.9)
    left, right = law.interval(0.9)
    if np.isfinite(right):  # a law can lie beyond the floats, or within one step of them
        assert last - first <= (right - left) * (1 + 1e-6) + np.spacing(abs(right))
    assert law.cdf(last) - law.cdf(np.nextafter(first, -np.inf)) >= 0.9 - 1e-6

    draws = law.rvs(DRAWS, rng=1)
    np.testing.assert_array_equal(draws, pickle.loads(pickle.dumps(law)).rvs(DRAWS, rng=1))
    assert np.all((low <= draws) & (draws <= high))
    points = law.ppf(np.linspace(0.02, 0.98, 25))
    shares = (draws[:, None] <= points).mean(axis=0)
    # Draws are rounded, and one step of the floats can hold much of the mass.
    ends = neighbours(law, points) if isinstance(law, ContinuousLaw) else (points, points)
    least, most = map(law.cdf, ends)
    distance = np.maximum(least - shares, shares - most).max()
    assert distance < stats.kstwo.isf(FALSE_ALARM, DRAWS)
