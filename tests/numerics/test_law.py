"""The default quantiles and shortest intervals, on SciPy's densities and tails."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from conformance import check_law
from scipy import stats

import lepage as lp
from lepage.numerics.law import ContinuousLaw, DiscreteLaw


@dataclass(frozen=True)
class Borrowed:
    peer: Any

    def logpdf(self, x):
        return self.peer.logpdf(x)

    def logpmf(self, k):
        return self.peer.logpmf(k)

    def logcdf(self, x):
        return self.peer.logcdf(x)

    def logsf(self, x):
        return self.peer.logsf(x)

    def support(self):
        return self.peer.support()

    def mean(self):
        return self.peer.mean()

    def var(self):
        return self.peer.var()

    def rvs(self, size=None, rng=None):
        return self.peer.rvs(size, random_state=rng)


class Continuous(Borrowed, ContinuousLaw):
    pass


class Discrete(Borrowed, DiscreteLaw):
    pass


@pytest.mark.parametrize(
    "peer",
    [stats.norm(1e6, 1e-3), stats.cauchy(), stats.gamma(0.05), stats.beta(3, 0.7), stats.levy()],
    ids=lambda peer: peer.dist.name,
)
def test_continuous_quantiles(peer):
    law, p = Continuous(peer), np.array([0, 1e-12, 0.01, 0.5, 0.8, 1])
    np.testing.assert_allclose(law.ppf(p), peer.ppf(p), 1e-11, 1e-14 * (peer.support()[0] < 0))
    np.testing.assert_allclose(law.isf(p), peer.isf(p), 1e-11, 1e-14)
    check_law(law)


def test_shortest_interval_broadcasts_and_finds_poles():
    peer = stats.gamma([0.5, 1.05, 3, 50])
    low, high = Continuous(peer).hpd(0.9)
    np.testing.assert_allclose(peer.cdf(high) - peer.cdf(low), 0.9, 1e-12)
    np.testing.assert_allclose(peer.pdf(low)[1:], peer.pdf(high)[1:], 1e-9)
    assert low[0] == 0
    assert Continuous(stats.beta(3, 0.7)).hpd(0.9)[1] == 1
    assert Continuous(stats.gamma(4)).cv() == 0.5


@pytest.mark.parametrize(
    "peer", [stats.poisson(0.01), stats.binom(30, 0.9), stats.nbinom(2.5, 1e-3)], ids=range(3)
)
def test_discrete_quantiles_and_shortest_interval(peer):
    law, p = Discrete(peer), np.array([1e-9, 0.01, 0.5, 0.8, 1])
    np.testing.assert_array_equal(law.ppf(p), peer.ppf(p))
    check_law(law)
    pmf = peer.pmf(np.arange(30000))
    order = np.argsort(-pmf)
    kept = order[: np.searchsorted(np.cumsum(pmf[order]), 0.9) + 1]
    assert law.hpd(0.9) == (kept.min(), kept.max())


def test_every_sampler_reads_size_alike():
    samplers = [
        lp.PositiveTemperedStable(0.5),
        lp.GeneralizedMittagLeffler(0.5, 1),
        lp.PoissonSeries(lp.Stable(1.5)),
        lp.GammaMeasure().sample(rng=0),
        lp.GrowthModel(0.5, 1, 0.75, 1).new_limit(n=10, k=4),
    ]
    for sampler in samplers:
        assert sampler.rvs(1e1).shape == (10,) and sampler.rvs((2, 0)).shape == (2, 0)
        assert np.isscalar(sampler.rvs())
        for size, message in [(-1, "size must be"), (2.5, "size must be"), (1e12, "GB of memory")]:
            with pytest.raises(ValueError, match=message):
                sampler.rvs(size)
    with pytest.raises(ValueError, match=r"does not hold parameters of shape \(2,\)"):
        lp.PositiveTemperedStable([0.3, 0.6]).rvs(3)
