from dataclasses import dataclass

import numpy as np
import pytest
from conformance import check_law
from scipy import special, stats

from lepage.numerics.table import tabulate
from lepage.numerics.tabulated import TabulatedLaw


@dataclass(frozen=True)
class NegativeBinomial(TabulatedLaw):
    shape: float
    p: float

    _broadcast = ("shape", "p")

    def _log_mass(self, k):
        return np.log(special.poch(k + 1, self.shape - 1)) + k * np.log1p(-self.p)

    def support(self):
        return 0, np.inf

    def mean(self):
        return self.shape * (1 - self.p) / self.p

    def var(self):
        return self.mean() / self.p


@pytest.mark.parametrize(("shape", "p"), [(0.1, 0.9), (3, 0.01), (0.3, 1e-9), (5, 1e-11)])
def test_matches_scipy(shape, p):
    law, peer = NegativeBinomial(shape, p), stats.nbinom(shape, p)
    k = law.isf([0.9999, 0.9, 0.5, 1e-3, 1e-20, 1e-200])
    for name in ("pmf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(law, name)(k), getattr(peer, name)(k), 1e-9)
    check_law(law)


def test_draws_follow_the_slope_inside_cells():
    law = NegativeBinomial(1.0, 1e-6)
    draws, starts = law.rvs(400_000, rng=0), law._table.cells.starts
    cell = np.searchsorted(starts, draws, "right")
    low, high = (-np.expm1(np.log1p(-1e-6) * (x - starts[cell - 1])) for x in (draws, starts[cell]))
    assert stats.kstest(low / high, "uniform").pvalue > 1e-6


def test_logs_go_on_past_the_table():
    law = NegativeBinomial(1.0, 0.01)
    assert law.logpmf(1e6) == pytest.approx(np.log(0.01) + 1e6 * np.log(0.99), rel=1e-12)
    assert law.logsf(1e6) == pytest.approx((1e6 + 1) * np.log(0.99), rel=1e-12)
    np.testing.assert_array_equal(law.pmf([-1, 0.5, np.inf, np.nan]), [0, 0, 0, np.nan])


def test_parameters_broadcast():
    shape, p = np.array([[1.0], [4.0]]), np.array([0.5, 0.1, 0.01])
    law, peer = NegativeBinomial(shape, p), stats.nbinom(shape, p)
    np.testing.assert_allclose(law.cdf([1, 20, 300]), peer.cdf([1, 20, 300]), 1e-11)
    np.testing.assert_array_equal(law.ppf(0.3), peer.ppf(0.3))
    assert law.hpd(0.9)[1][1, 2] == NegativeBinomial(4.0, 0.01).hpd(0.9)[1]
    assert law.rvs(rng=0).shape == (2, 3) and law.rvs((5, 2, 3), rng=0).shape == (5, 2, 3)


def test_total_of_a_density_and_of_a_noisy_one():
    rng = np.random.default_rng(0)
    for noise in (0, 1e-8):
        table = tabulate(
            lambda x, noise=noise: noise * rng.random(x.size) - x * x / 2, -np.inf, np.inf, 1, 2, 0
        )
        assert table.log_total == pytest.approx(np.log(2 * np.pi) / 2, abs=1e-12 + noise)
