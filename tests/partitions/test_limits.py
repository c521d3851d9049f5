import numpy as np
import pytest
from scipy import integrate, stats

import lepage as lp

PROCESS = lp.PitmanYor(0.5, 1)
LIMIT = PROCESS.new_blocks_limit(n=10, k=4)


def coverage(law, low, high):
    return law.cdf(high) - law.cdf(np.ceil(low) - 1)


def test_values():
    correlation = LIMIT.share_covariance() / (LIMIT.std() * stats.beta(3, 8).std())
    np.testing.assert_allclose(
        [LIMIT.mean(), LIMIT.moment(2), correlation, LIMIT.cdf(2)],
        [1.8297357650343, 42 / 11, 0.65625354127115, 0.6353080164215],
        1e-11,
    )


def test_shortest_interval_against_quadrature():
    def average(function):
        return stats.beta(3, 8).expect(function, epsabs=1e-12)

    (low, high), factor = LIMIT.hpd(), stats.chi(7, scale=np.sqrt(2))
    mass = average(lambda b: factor.cdf(high / b**0.5) - factor.cdf(low / b**0.5))
    gap = average(lambda b: (factor.pdf(high / b**0.5) - factor.pdf(low / b**0.5)) / b**0.5)
    assert (mass, gap) == pytest.approx((0.95, 0), abs=1e-9)


def test_joint_law():
    marginal, _ = integrate.quad(lambda share: np.exp(LIMIT.joint_logpdf(2, share)), 0, 1)
    assert marginal == pytest.approx(LIMIT.pdf(2), rel=1e-8)
    u, share = LIMIT.joint_rvs(20000, 0)
    products = (u - LIMIT.mean()) * (share - 3 / 11)
    assert abs(products.mean() - LIMIT.share_covariance()) < 5 * stats.sem(products)


@pytest.mark.parametrize(
    ("alpha", "theta", "n", "k"), [(0.5, 1, 10, 4), (0.7, -0.6, 1, 1), (0.95, 30, 1000, 900)]
)
def test_the_exact_laws_converge(alpha, theta, n, k):
    process, m, p = lp.PitmanYor(alpha, theta), 1e15, [0.2, 0.5, 0.99]
    limit = process.new_blocks_limit(n=n, k=k)
    np.testing.assert_allclose(
        process.new_blocks(m, n=n, k=k).ppf(p) / m**alpha, limit.ppf(p), 1e-5
    )
    np.testing.assert_allclose(
        process.n_blocks(m).ppf(p) / m**alpha, process.n_blocks_limit().ppf(p), 1e-5
    )


@pytest.mark.parametrize(
    ("theta", "n", "k", "plain", "centred"),
    [
        (1, 10, 4, [0.67, 0.92, 0.96], [0.80, 0.89, 0.94]),
        (1, 100, 20, [0.10, 0.73, 0.94], [0.70, 0.90, 0.94]),
        (10, 1000, 180, [0.00, 0.02, 0.72], [0.71, 0.90, 0.94]),
    ],
)
def test_coverage_of_the_asymptotic_interval(theta, n, k, plain, centred):
    process, m = lp.PitmanYor(0.5, theta), n * np.array([1, 10, 100])
    law, (low, high) = process.new_blocks(m, n=n, k=k), process.new_blocks_limit(n=n, k=k).hpd()
    for scale, expected in (
        (m**0.5, plain),
        ((theta + n + m) ** 0.5 - (theta + n) ** 0.5, centred),
    ):
        # The figures rest on ends good to two digits, and one end is 6.02, just past an atom.
        inner, outer = (coverage(law, low * scale * f, high * scale / f) for f in (1.005, 0.995))
        assert np.all((inner - 0.01 <= expected) & (expected <= outer + 0.01))
    if n == 1000:
        np.testing.assert_allclose([low * n**0.5, high * n**0.5], [172, 226], atol=0.5)
        assert process.new_blocks(n, n=n, k=k).interval() == (63, 103)


@pytest.mark.parametrize(
    ("theta", "expected"), [(1, [0.97, 0.96, 0.95]), (10, [0.64, 0.93, 0.95]), (100, [0, 0, 0.52])]
)
def test_coverage_from_nothing(theta, expected):
    process, n = lp.PitmanYor(0.5, theta), np.array([100, 1000, 10000])
    low, high = process.n_blocks_limit().hpd()
    found = coverage(process.n_blocks(n), low * n**0.5, high * n**0.5)
    np.testing.assert_allclose(found, expected, atol=0.01)
