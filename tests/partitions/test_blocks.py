import math

import mpmath
import numpy as np
import pytest
from conformance import random_state
from scipy import special, stats

import lepage as lp
from lepage.partitions.block_draws import draw_block_counts

STATE = {"n": 10, "k": 4}


def recursion(alpha, theta, m, n, k):
    """The law of the new blocks, by the predictive rule."""
    i, pmf = np.arange(m + 1), np.eye(1, m + 1)[0]
    opening = np.maximum(theta + (k + i) * alpha, 0)
    if alpha < 0:
        opening[k + i >= round(theta / -alpha)] = 0
    for step in range(m):
        staying = (n + step - k - i) + (k + i) * (1 - alpha)
        pmf = (pmf * staying + np.append(0, (pmf * opening)[:-1])) / (theta + n + step)
    return pmf


def exact_moments(alpha, theta, m, n, k):
    with mpmath.workdps(150):
        alpha = mpmath.mpf(alpha or "1e-40")
        q, total = theta / alpha + k, mpmath.mpf(theta) + n
        q = mpmath.nint(q) if alpha < 0 else q
        first, second = (mpmath.rf(total + r * alpha, m) / mpmath.rf(total, m) for r in (1, 2))
        return float(q * (first - 1)), float(q * (q + 1) * second - q * first - (q * first) ** 2)


def random_states(count, seed):
    rng = np.random.default_rng(seed)
    return [random_state(rng) for _ in range(count)]


@pytest.mark.parametrize(
    ("alpha", "theta", "k", "expected"),
    [
        (0.5, 1, 20, [0.045794952549139, 20.652088561721, 70.230795230224]),
        (0, 2, 8, [0.16500836546795, 8.3945570154773, 5.8542292963179]),
        (0.3, -0.2, 3, [0.089837482650816, 2.2879491341929, 4.9707715418409]),
        (-0.5, 2, 4, [0.60861810852001, 3.551443790857, 0.36616541757038]),
    ],
)
def test_block_count_values(alpha, theta, k, expected):
    law = lp.PitmanYor(alpha, theta).n_blocks(100)
    np.testing.assert_allclose([law.pmf(k), law.mean(), law.var()], expected, 1e-11)


def test_continuation_values():
    process = lp.PitmanYor(0.5, 1)
    law = process.new_blocks(100, **STATE)
    pairs = [
        (law.pmf(0), 0.00055601890464276),
        (law.pmf(10), 0.067720839768691),
        (law.mean(), 13.255765917665),
        (law.var(), 33.777894824611),
        (law.moment(3), 3784.3441394399),
        (process.draws_in_new_blocks(100, **STATE).var(), 183.47107438017),
        (process.new_covariance(100, **STATE), 60.88779736811),
        (process.discovery_probability(100, **STATE), 0.086737684313806),
    ]
    np.testing.assert_allclose(*np.transpose(pairs), 1e-11)


def test_pmf_agrees_with_the_recursion():
    for case, (alpha, theta, n, k) in enumerate(random_states(150, 0)):
        m = [1, 2, 7, 40, 300, 1200][case % 6]
        expected = recursion(alpha, theta, m, n, k)
        law = lp.PitmanYor(alpha, theta).new_blocks(m, n=n, k=k)
        np.testing.assert_allclose(law.pmf(np.arange(m + 1)), expected, 1e-9, 1e-280, err_msg=law)
        np.testing.assert_allclose(law.cdf(np.arange(m + 1)), expected.cumsum(), 1e-9, 1e-280)


def test_total_and_moments_at_a_billion():
    for alpha, theta, n, k in random_states(100, 1):
        process = lp.PitmanYor(alpha, theta)
        law, (mean, var) = (
            process.new_blocks(1e9, n=n, k=k),
            exact_moments(alpha, theta, 10**9, n, k),
        )
        assert abs(law._table.log_total) < 1e-8, law  # before the table is scaled to 1
        np.testing.assert_allclose([law.mean(), law.moment(1)], mean, 1e-9, err_msg=law)
        np.testing.assert_allclose(law.var(), var, 1e-9, 1e-100, err_msg=law)


@pytest.mark.parametrize(
    ("alpha", "theta", "n", "k"),
    [(0.5, 1, 10, 4), (0, 1e7, 1, 1), (0.9, 1e9, 5, 5), (0.2, -0.1, 1, 1)],
)
def test_pmf_summed_point_by_point_at_a_billion(alpha, theta, n, k):
    law = lp.PitmanYor(alpha, theta).new_blocks(1e9, n=n, k=k)
    x = np.arange(law.ppf(1e-18), law.isf(1e-18) + 1)
    pmf, (mean, var) = law.pmf(x), exact_moments(alpha, theta, 10**9, n, k)
    np.testing.assert_allclose([pmf.sum(), pmf @ x, pmf @ (x - mean) ** 2], [1, mean, var], 1e-9)


def test_moments_with_a_huge_theta():
    law = lp.PitmanYor(0.5, 1e24).new_blocks(1e12, n=1e12, k=1e12)
    expected = exact_moments(0.5, 1e24, *[10**12] * 3)
    np.testing.assert_allclose([law.mean(), law.var()], expected, 1e-10)


def test_far_tails_in_logs():
    law = lp.DirichletProcess(1).n_blocks(2000)  # the cycles of a random permutation
    top = np.log([math.comb(2000, 2), 1]) - math.lgamma(2001)
    np.testing.assert_allclose(law.logpmf([1999, 2000]), top, 1e-13)
    assert law.logsf(1998) == pytest.approx(special.logsumexp(top), rel=1e-9)
    assert law.logsf(300) == pytest.approx(special.logsumexp(law.logpmf(range(301, 400))), rel=1e-9)


def test_degenerate_states_and_broadcasting():
    full = lp.PitmanYor(-0.1, 0.3)
    for law, value in [
        (full.new_blocks(50, n=9, k=3), 0),
        (full.draws_in_new_blocks(50, n=9, k=3), 0),
        (full.draws_in_new_blocks(50, n=0, k=0), 50),
        (lp.PitmanYor(0.5, -0.2).n_blocks(0), 0),
        (lp.PitmanYor(0.5, -0.2).n_blocks(1), 1),
        (lp.PitmanYor(-2, 2).n_blocks(1e9), 1),
    ]:
        assert law.support() == law.interval() == law.hpd() == (value, value)
        assert (law.pmf(value), law.mean(), law.var(), law.rvs(rng=0)) == (1, value, 0, value)
    assert full.discovery_probability(5, n=9, k=3) == full.new_covariance(5, n=9, k=3) == 0
    assert lp.PitmanYor(0.5, -0.2).discovery_probability(n=0, k=0) == 1
    process, sizes = lp.PitmanYor(0.5, 1), [0, 10, 10**6]
    for name in ("mean", "var", "median", "support", "interval", "hpd"):
        each = [getattr(process.new_blocks(m, **STATE), name)() for m in sizes]
        np.testing.assert_array_equal(
            getattr(process.new_blocks(sizes, **STATE), name)(), np.transpose(each)
        )


@pytest.mark.parametrize(
    ("alpha", "theta"), [(0.5, 3), (0, 40), (0.97, 1), (-0.5, 5000), (0.2, 1e8)]
)
def test_block_counts_for_many_sizes(alpha, theta):
    """Each size, and above all those between the tabulated ones, gets its own law."""
    rng, sizes = np.random.default_rng(0), np.array([5000, 5020, 5400, 5800, 6600, 10**6])
    draws = draw_block_counts(alpha, theta, np.repeat(sizes, 4000), rng).reshape(-1, 4000)
    law = lp.PitmanYor(alpha, theta).n_blocks(sizes[:, None])
    for uniforms in law.cdf(draws) - rng.random(draws.shape) * law.pmf(draws):
        assert stats.kstest(uniforms, "uniform").pvalue > 1e-6


def test_joint_draws_at_a_billion():
    process, count = lp.PitmanYor(0.5, 1), 20000
    blocks, draws = process.sample_new(1e9, **STATE, size=count, rng=0)
    law, other = process.new_blocks(1e9, **STATE), process.draws_in_new_blocks(1e9, **STATE)
    assert stats.kstest(blocks, law.cdf).pvalue > 1e-6
    products = (blocks - law.mean()) * (draws - other.mean())
    assert abs(products.mean() - process.new_covariance(1e9, **STATE)) < 5 * stats.sem(products)


def test_stirling_numbers_and_factorial_coefficients():
    k = np.arange(62)
    for kind, exact in ((1, mpmath.stirling1), (2, mpmath.stirling2)):
        expected = [float(mpmath.log(abs(exact(60, int(j), exact=True)))) for j in k]
        np.testing.assert_allclose(lp.log_stirling(60, k, kind), expected, 1e-12, 1e-11)
    assert lp.log_stirling(0, 0) == 0
    assert lp.log_stirling(1e9, 1e9 - 1) == pytest.approx(math.log(math.comb(10**9, 2)), rel=1e-12)
    with mpmath.workdps(200):
        for alpha in map(mpmath.mpf, (0.3, 0.999, -2.5)):
            for j in (1, 7, 40):
                terms = (
                    (-1) ** i * math.comb(j, i) * mpmath.rf(-i * alpha, 40) for i in range(j + 1)
                )
                expected = float(mpmath.log(abs(sum(terms)) / math.factorial(j)))
                assert lp.log_generalized_factorial(40, j, float(alpha)) == pytest.approx(
                    expected, rel=1e-12
                )
