import mpmath
import numpy as np
import pytest

from lepage.numerics.special import log_pochhammer, log_pochhammer_ratio, log_rising_excess


@pytest.fixture(autouse=True)
def digits():
    with mpmath.workdps(90):
        yield


def exact(x, n):
    return mpmath.loggamma(mpmath.mpf(x) + n) - mpmath.loggamma(x)


def test_log_pochhammer():
    x, n = 10 ** np.random.default_rng(0).uniform(-6, 15, (2, 300))
    expected = [float(exact(*pair)) for pair in zip(x, n, strict=True)]
    np.testing.assert_allclose(log_pochhammer(x, n), expected, 1e-14, 2e-14)
    assert log_pochhammer(3, 0) == 0 and log_pochhammer([[1], [2]], [1, 2, 3]).shape == (2, 3)


def test_excess_keeps_its_digits_when_tiny():
    expected = float(exact(1e15, 1000) - 1000 * mpmath.log(1e15))
    assert log_rising_excess(1e15, 1000.0) == pytest.approx(expected, rel=1e-13, abs=0)


def test_ratio_has_full_relative_accuracy():
    rng = np.random.default_rng(1)
    x, n = 10 ** rng.uniform(-6, 15, 400), np.floor(10 ** rng.uniform(0, 15, 400))
    a = np.where(rng.random(400) < 0.3, -x * rng.random(400), 10 ** rng.uniform(-20, 12, 400))
    expected = [
        float(exact(mpmath.mpf(x) + a, n) - exact(x, n)) for x, a, n in zip(x, a, n, strict=True)
    ]
    np.testing.assert_allclose(log_pochhammer_ratio(x, a, n), expected, 1e-13)
