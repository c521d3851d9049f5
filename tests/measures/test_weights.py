"""The map between a stable law and Gaussian weights, against high-precision values."""

import math

import mpmath as mp
import numpy as np
import pytest

from lepage.measures.weights import centre, series_terms, stable_from_weights, weights_from_stable


@pytest.mark.parametrize(
    ("alpha", "scale", "beta", "half", "symmetric", "one_sided"),
    [
        (0.5, 1.5857751868247, 0.79267879479277, (0.43190024029788, 0.82945888938566),
         0.94177554044375, 0.63661977236758),
        (1.0, 1.8325395971235, 0.85716910524635, (0.31830988618379, 0.72952213455958),
         0.79788456080287, 0.63661977236758),
        (1.5, 2.3967334100929, 0.89776405674196, (0.21368927596871, 0.5593612775082),
         0.59923101175557, 0.54192607013929),
    ],
)  # fmt: skip
def test_known_values(alpha, scale, beta, half, symmetric, one_sided):
    assert stable_from_weights(alpha, 1.0, 1.0) == pytest.approx((beta, scale), rel=1e-12)
    assert weights_from_stable(alpha, 0.5) == pytest.approx(half, rel=1e-12)
    assert weights_from_stable(alpha, 0.0) == pytest.approx((0, symmetric), rel=1e-12)
    assert weights_from_stable(alpha, -1.0) == pytest.approx((-one_sided, 0), rel=1e-12)


def test_round_trip_over_the_whole_range():
    rng = np.random.default_rng(0)
    alphas = [0.01, 1.0, 1 - 1e-12, 2 - 1e-12, *rng.uniform(0.02, 2, 30)]
    for alpha in alphas:
        for beta in (1e-200, -1e-9, rng.uniform(-1, 1), 0.999, 1 - 1e-9, -1 + 1e-16, 1.0):
            back = stable_from_weights(alpha, *weights_from_stable(alpha, beta))
            assert back == pytest.approx((beta, 1), rel=1e-12, abs=0)


@pytest.mark.parametrize("alpha", [0.1, 0.7, 0.979, 0.99, 1 - 1e-13, 1, 1 + 1e-7, 1.3, 1.999])
@pytest.mark.parametrize("ratio", [-0.3, 2.0, 8.9, 9.1, 1e4])
def test_centre_keeps_its_digits_near_alpha_one(alpha, ratio):
    with mp.workdps(70):
        a, r, sd = mp.mpf(alpha) + mp.mpf(10) ** -30, mp.mpf(ratio), 3
        common = 2 ** (a / 2) / mp.sqrt(mp.pi)
        even = common * mp.gamma((a + 1) / 2) * mp.hyp1f1(-a / 2, 0.5, -r * r / 2)
        odd = (
            common * r * mp.sqrt(2) * mp.gamma(a / 2 + 1) * mp.hyp1f1((1 - a) / 2, 1.5, -r * r / 2)
        )
        scale = sd * (even * mp.pi / (2 * mp.gamma(a) * mp.sinpi(a / 2))) ** (1 / a)
        expected = r * sd * a / (1 - a) * 7 ** (1 - 1 / a)
        expected -= odd / even * scale * mp.tan(mp.pi * a / 2)
    assert centre(alpha, 3 * ratio, 3.0, 7.0) == pytest.approx(float(expected), rel=1e-12)


def test_terms_are_continuous_at_the_normal_law():
    mean, sd, shift, var = series_terms(2 - 1e-12, 0.7, 10.0)
    assert math.hypot(mean, sd, shift) < 1e-5
    assert var == pytest.approx(series_terms(2.0, 0.7, 10.0)[3], rel=1e-9)
