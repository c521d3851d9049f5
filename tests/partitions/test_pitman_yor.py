import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from enumeration import assert_follows, set_partitions
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import lepage as lp

PROCESSES = [(0.5, 1), (0, 2), (-0.5, 2), (0.5, -0.25), (0.3, 0), (1e-12, 3), (0.99, 0.1), (-3, 3)]
FALSE_ALARM = 1e-6


def chance(alpha, theta, labels, known=1):
    """The probability of the labels after the first ``known``, draw by draw."""
    total = 1.0
    for i in range(known, len(labels)):
        size = labels[:i].count(labels[i])
        total *= (size - alpha if size else theta + labels[i] * alpha) / (theta + i)
    return total


@pytest.mark.parametrize(
    ("alpha", "theta", "expected"),
    [(0.5, 1, 1 / 640), (0, 2, 1 / 315), (-0.5, 2, 3 / 896), (0.5, -0.25, 8 / 7315)],
)
def test_eppf_values(alpha, theta, expected):
    process = lp.PitmanYor(alpha, theta)
    assert process.eppf([3, 2, 1]) == pytest.approx(expected, rel=1e-13)
    assert np.exp(process.log_sampling_formula([1, 1, 1])) == pytest.approx(
        60 * expected, rel=1e-13
    )


@pytest.mark.parametrize(("alpha", "theta"), PROCESSES)
@pytest.mark.parametrize("n", [1, 2, 5, 8])
def test_against_enumeration(alpha, theta, n):
    process, shapes, ways = lp.PitmanYor(alpha, theta), Counter(), Counter()
    for labels in set_partitions(n):
        sizes = tuple(sorted(Counter(labels).values()))
        shapes[sizes] += chance(alpha, theta, labels)
        ways[sizes] += 1
    blocks, frequencies = np.zeros(n + 1), np.zeros(n + 1)
    for sizes, total in shapes.items():
        exact = pytest.approx(total, rel=1e-12, abs=0)
        assert process.eppf(sizes) * ways[sizes] == exact
        assert np.exp(process.log_sampling_formula(Counter(sizes))) == exact
        blocks[len(sizes)] += total
        frequencies += total * np.bincount(sizes, minlength=n + 1)
    np.testing.assert_allclose(process.n_blocks(n).pmf(np.arange(n + 1)), blocks, 1e-11)
    np.testing.assert_allclose(process.expected_frequencies(n), frequencies[1:], 1e-12)


@pytest.mark.parametrize(("alpha", "theta"), PROCESSES[:-1])
def test_continuations_against_enumeration(alpha, theta):
    process, start, state = lp.PitmanYor(alpha, theta), (0, 0, 1), {"n": 3, "k": 2}
    exact = {x[3:]: chance(alpha, theta, x, 3) for x in set_partitions(8, start)}
    joint, discovery = np.zeros((6, 6)), 0.0
    for labels, p in exact.items():
        joint[len(set(labels) - {0, 1}), sum(label > 1 for label in labels)] += p
        discovery += p * (labels[-1] > max(1, *labels[:-1]))
    x = np.arange(6)
    for law, pmf in (
        (process.new_blocks(5, **state), joint.sum(axis=1)),
        (process.draws_in_new_blocks(5, **state), joint.sum(axis=0)),
    ):
        np.testing.assert_allclose(law.pmf(x), pmf, 1e-11)
        np.testing.assert_allclose([law.mean(), law.var()], [pmf @ x, pmf @ (x - pmf @ x) ** 2])
    covariance = x @ joint @ x - (x @ joint.sum(axis=1)) * (joint.sum(axis=0) @ x)
    assert process.new_covariance(5, **state) == pytest.approx(covariance, rel=1e-11)
    assert process.discovery_probability(4, **state) == pytest.approx(discovery, rel=1e-12)
    rng = np.random.default_rng(0)
    pairs = zip(*process.sample_new(5, **state, size=20000, rng=rng), strict=True)
    assert_follows(Counter(pairs), dict(np.ndenumerate(joint)))
    exact = {x[3:]: chance(alpha, theta, x, 3) for x in set_partitions(6, start)}
    draws = (tuple(process.sample_partition(3, rng, sizes=[2, 1])) for _ in range(1500))
    assert_follows(Counter(draws), exact)


@pytest.mark.parametrize(("alpha", "theta"), PROCESSES)
def test_partitions_follow_the_eppf(alpha, theta):
    process, rng = lp.PitmanYor(alpha, theta), np.random.default_rng(1)
    draws = Counter(tuple(process.sample_partition(4, rng)) for _ in range(1500))
    assert_follows(draws, {labels: chance(alpha, theta, labels) for labels in set_partitions(4)})


def test_a_long_partition():
    process, n = lp.PitmanYor(0.6, 5000), 3_000_000
    sizes = np.bincount(process.sample_partition(n, 0))
    low, high = process.n_blocks(n).interval(1 - FALSE_ALARM)
    assert sizes.sum() == n and sizes.min() == 1 and low <= sizes.size <= high
    shares = np.bincount(sizes)[1:4] / sizes.size
    expected = process.expected_frequencies(n, [1, 2, 3]) / process.n_blocks(n).mean()
    np.testing.assert_allclose(shares, expected, atol=5 * 0.5 / math.sqrt(sizes.size))
    assert process.sample_partition(0).shape == (0,)


@st.composite
def processes(draw):
    alpha = draw(st.floats(-50, 1, exclude_max=True))
    if alpha < 0:
        alpha = min(alpha, -1e-100)
        return lp.PitmanYor(alpha, -alpha * draw(st.integers(8, 1000)))
    return lp.PitmanYor(alpha, 10 ** draw(st.floats(-9, 15)) - alpha)


@settings(deadline=None, derandomize=True, database=None, max_examples=150)
@given(processes(), st.lists(st.integers(1, 1000), max_size=8))
def test_consistency(process, sizes):
    children = [[*sizes[:j], size + 1, *sizes[j + 1 :]] for j, size in enumerate(sizes)]
    logs = np.array([process.log_eppf(child) for child in [*children, [*sizes, 1]]])
    assert special.logsumexp(logs) == pytest.approx(process.log_eppf(sizes), rel=1e-13, abs=1e-10)
    np.testing.assert_allclose(
        process.predictive(sizes), np.exp(logs - process.log_eppf(sizes)), 1e-9
    )


def test_a_weight_too_small_for_floats_is_refused():
    for alpha, theta in ((0, 1e-310), (-1e-310, 8e-310)):
        with pytest.raises(ValueError, match="at least 1e-100"):
            lp.PitmanYor(alpha, theta)


def test_reinforcement_table():
    table = [[2, 10, 50, 100], [7 / 3, 13, 199 / 3, 133], [3, 19, 99, 199], [5, 37, 197, 397]]
    for alpha, column in zip([0, 0.25, 0.5, 0.75], table, strict=True):
        np.testing.assert_allclose(lp.PitmanYor(alpha, 7).reinforcement([2, 10, 50, 100]), column)


def assert_mean(draws, expected):
    draws = np.asarray(draws)
    error = draws.std(axis=0) / math.sqrt(len(draws))
    assert np.all(np.abs(draws.mean(axis=0) - expected) <= 5 * error + 1e-14)


def test_sticks():
    rng = np.random.default_rng(2)
    assert_mean(
        [1 - lp.PitmanYor(0.5, 1).stick_weights(1000, rng).sum() for _ in range(500)], 3 / 1003
    )
    for alpha, theta in PROCESSES[:5]:
        process = lp.PitmanYor(alpha, theta)
        squares = [np.sum(process.stick_weights(500, rng) ** 2) for _ in range(500)]
        assert_mean(squares, (1 - alpha) / (1 + theta))
    weights = lp.PitmanYor(-0.5, 2).stick_weights(10, rng)
    assert weights.size == 4 and weights.sum() == pytest.approx(1)
    assert lp.DirichletProcess(1e-9).stick_weights(5, rng)[0] == 1


def test_a_measure_reports_the_squares_of_its_omitted_sticks():
    process, rng = lp.PitmanYor(0.7, 2), np.random.default_rng(4)
    measures = [process.sample_measure(3, rng) for _ in range(2000)]
    assert_mean(np.array([mu.shares @ mu.shares + mu.error**2 for mu in measures]), 0.3 / 3)


def test_the_zeroth_moment_of_a_count_is_one():
    assert list(lp.PitmanYor(0.5, 1).new_blocks([0, 5], n=3, k=2).moment(0)) == [1, 1]


def test_posterior_measure():
    process, rng = lp.PitmanYor(0.5, 1), np.random.default_rng(3)
    base, seen = stats.norm(), [7.0, 7.0, 7.0, 9.0]
    measures = [process.sample_measure(20, rng, base=base, observations=seen) for _ in range(800)]
    masses = np.array([measure([6, 8, -np.inf], [8, 10, 0]) for measure in measures])
    assert_mean(masses, [2.5 / 5, 0.5 / 5, 2 / 5 / 2])
    assert_mean(masses[:, 0] ** 2, 2.5 * 3.5 / (5 * 6))
    assert process.sample_measure(rng=0)() == pytest.approx(1)


@pytest.mark.parametrize(("mean", "n"), [(1.001, 10), (5, 100), (99.99, 100), (1e4, 1e9)])
def test_prior_from_a_mean(mean, n):
    found = [lp.PitmanYor.from_mean_blocks(mean, n, alpha=alpha) for alpha in (0.3, 0.9)]
    found += [lp.PitmanYor.from_mean_blocks(mean, n, theta=theta) for theta in (0, -0.5)]
    for process in [*found, lp.DirichletProcess.from_mean_blocks(mean, n)]:
        assert process.n_blocks(n).mean() == pytest.approx(mean, rel=1e-9)


def test_dirichlet_process_is_the_limit():
    process = pickle.loads(pickle.dumps(lp.DirichletProcess(2)))
    assert (process.alpha, repr(process)) == (0, "DirichletProcess(theta=2.0)")
    for other, name in itertools.product(
        [lp.PitmanYor(1e-14, 2), lp.PitmanYor(-1e-14, 2)], ["mean", "var"]
    ):
        assert getattr(other.n_blocks(1e9), name)() == pytest.approx(
            getattr(process.n_blocks(1e9), name)(), rel=1e-11
        )
        assert other.log_eppf([3, 2, 1]) == pytest.approx(-math.log(315), rel=1e-12)
    assert lp.DirichletProcess(10).n_blocks(1e6).mean() / math.log(1e6) == pytest.approx(
        8.37, abs=5e-3
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lp.PitmanYor(1, 1), "alpha must be in"),
        (lambda: lp.PitmanYor(np.nan, 1), "alpha"),
        (lambda: lp.PitmanYor(0.5, -0.5), "theta must be above"),
        (lambda: lp.PitmanYor(-0.5, 1.2), "whole number"),
        (lambda: lp.PitmanYor(-0.5, 0), "whole number"),
        (lambda: lp.DirichletProcess(0), "theta"),
        (
            lambda: lp.PitmanYor(0.5, 1).new_blocks(5, n=3, k=4),
            "k = 4 blocks cannot come from n = 3",
        ),
        (lambda: lp.PitmanYor(0.5, 1).new_blocks(5, n=3, k=0), "k must be at least 1"),
        (lambda: lp.PitmanYor(-1, 2).new_blocks(5, n=9, k=3), "k = 3 blocks are more than the 2"),
        (lambda: lp.PitmanYor(-1, 2).predictive([1, 1, 1]), "k = 3 blocks"),
        (lambda: lp.PitmanYor(0.5, 1).new_blocks(-1, n=3, k=1), "m must be a whole number"),
        (lambda: lp.PitmanYor(0.5, 1).n_blocks(2.5), "n must be a whole number"),
        (lambda: lp.PitmanYor(0.5, 1).log_eppf([2, 0]), "sizes"),
        (lambda: lp.PitmanYor(0.5, 1).sample_partition(1e12), "GB"),
        (lambda: lp.PitmanYor.from_mean_blocks(2, 100, theta=5), "mean must be in"),
        (lambda: lp.DirichletProcess(1).n_blocks_limit(), "alpha"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
