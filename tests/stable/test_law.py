import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, special, stats

from lepage import Stable

FORMS = ("S0", "S1")
METHODS = ("pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf", "cf", "score")


def s1(*parameters):
    return Stable(*parameters, parameterization="S1")


@pytest.mark.parametrize(
    ("law", "method", "arguments", "expected"),
    [
        (Stable(1.5), "sf", [400], 2.493886696929371e-5),
        (Stable(1.5), "sf", [1e6], 1.994711405190262e-10),
        (Stable(1.5), "isf", [1e-6], 3413.93852381),
        (s1(1.6, 1), "logpdf", [-30], -1045.82279564888),
        (Stable(2), "logpdf", [60], -901.2655121235),
        (Stable(1.004, 0.5), "pdf", [0.5], 0.2257889913327982),
        (Stable(1.5), "cdf", [0.004], 0.5011494087422767),
        (Stable(1, 0.5), "pdf", [-1], 0.179278437642189),
        (Stable(1, -0.5), "pdf", [1], 0.179278437642189),
        (s1(1, 1, 1, 3), "pdf", [2], 0.0943944412244),
        (s1(1, 1, 1, 3), "cdf", [2], 0.264658542381),
        (s1(1, 1, 1, 3), "ppf", [0.264658542381], 2),
        (s1(1.5, 0.5), "pdf", [1], 0.14151357067987),
        (s1(1.5, 0.5), "cdf", [1], 0.79678068913507),
        (Stable(1.5, 0.5), "mean", [], 0.5),
        (Stable(1, 1), "median", [], 0.575630143945),
        (s1(0.5, 1), "support", [], (0, math.inf)),
        (s1(0.5, 1), "mode", [], 1 / 3),
        (s1(0.5, -1), "entropy", [], (1 + 3 * np.euler_gamma + math.log(16 * math.pi)) / 2),
        (Stable(1, 0, 5, 3), "entropy", [], math.log(12 * math.pi)),
        (Stable(2, 0, 1, 3), "moment", [4], stats.norm(1, 3 * math.sqrt(2)).moment(4)),
        (Stable(2), "expected_shortfall", [0.5], -2 / math.sqrt(math.pi)),
        (s1(0.1), "pdf", [0], math.gamma(11) / math.pi),
    ],
)
def test_known_values(law, method, arguments, expected):
    np.testing.assert_allclose(getattr(law, method)(*arguments), expected, rtol=5e-12)


@pytest.mark.parametrize(
    ("law", "peer"),
    [
        (Stable(2, 0.7, 1, 3), stats.norm(1, 3 * math.sqrt(2))),
        (Stable(1, 0, 1, 3), stats.cauchy(1, 3)),
        (s1(0.5, 1, 0, 3), stats.levy(0, 3)),
    ],
)
def test_closed_forms(law, peer):
    x = np.append(np.geomspace(0.01, 1e100, 500), -np.geomspace(1e-3, 1e100, 50))
    np.testing.assert_allclose(law.logpdf(x), peer.logpdf(x), rtol=1e-13)
    p = np.geomspace(1e-100, 0.9, 100)
    np.testing.assert_allclose(law.ppf(p), peer.ppf(p), rtol=1e-12)


def test_s1_far_tail_beside_alpha_one():
    law, x = s1(1 + 1e-15, 0.5), np.array([1e30, 1e200])
    np.testing.assert_allclose(law.sf(x), 1.5 / math.pi * x**-law.alpha, rtol=1e-12)


def test_s1_resolves_points_beside_zeta():
    alpha, x = 0.1, 1e-20
    shift = 0.5 * math.tan(math.pi * alpha / 2)
    slope = (
        special.gamma(2 / alpha) / special.gamma(1 / alpha) / math.hypot(1, shift) ** (1 / alpha)
    )
    slope *= 2 * math.sin(math.atan(shift) / alpha)
    assert np.diff(s1(alpha, 0.5).logpdf([0, x])) == pytest.approx(slope * x, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "value"),
    [("beta", 1.1), ("alpha", 0), ("alpha", [1, 2.1]), ("scale", 0), ("loc", math.nan)],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be in"):
        Stable(**{"alpha": 1.5, name: value})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [6, 70_000])
def test_kinds_of_input(method, size):
    function, x = getattr(Stable(1.3, 0.4, 1, 2), method), np.resize([0.25, 0.5, 0.75], size)
    expected = function(x)
    np.testing.assert_array_equal(x[:3], [0.25, 0.5, 0.75])
    x.flags.writeable = False
    for same in (x, x.tolist(), x.astype(np.float32), np.repeat(x, 2)[::2]):
        np.testing.assert_array_equal(function(same), expected)
    np.testing.assert_array_equal(function(1), function(1.0))
    assert np.isnan(function(np.append(x, np.nan))[-1]).all()
    assert function(np.empty((0, 3))).shape[:2] == (0, 3)


@pytest.mark.parametrize("law", [Stable(0.5, 1), s1(0.7, -1), Stable(1, 1), Stable(1.5), Stable(2)])
@pytest.mark.parametrize("size", [0, 50_000])
def test_limits(law, size):
    x = np.append([-np.inf, np.inf], law.rvs(size, rng=0))
    assert list(law.pdf(x)[:2]) == [0, 0] and list(law.sf(x)[:2]) == [1, 0]
    assert tuple(law.ppf(np.append([0, 1], law.cdf(x)))[:2]) == law.support()
    assert list(law.cf([-np.inf, 0, np.inf])) == [0, 1, 0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [3, 400])
def test_parameters_broadcast(method, size):
    alpha, beta, scale = np.array([1.7, 0.6, 1.0]), np.array([[0.0], [-0.5]]), np.array([1, 2, 3])
    x = np.linspace(0.1, 0.9, size)
    found = getattr(s1(alpha, beta, 0.5, scale), method)(x[:, None, None])
    for i, j in np.ndindex(2, 3):
        expected = getattr(s1(alpha[j], beta[i, 0], 0.5, scale[j]), method)(x)
        np.testing.assert_allclose(found[:, i, j], expected, rtol=1e-12, atol=1e-14)


def test_summaries_and_draws_broadcast():
    law = Stable([0.6, 1.0, 1.7], 1, [[0], [1]], 2)
    for name in ("mean", "var", "median", "mode", "entropy", "rvs"):
        assert getattr(law, name)().shape == (2, 3)
    assert law.fisher_information().shape == (2, 3, 4, 4)
    assert law.expected_shortfall(0.1)[1, 2] == Stable(1.7, 1, 1, 2).expected_shortfall(0.1)
    assert stats.kstest(law.cdf(law.rvs((2000, 2, 3), rng=0)).ravel(), "uniform").pvalue > 1e-4
    with pytest.raises(ValueError, match="size"):
        law.rvs(3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("alpha", [0.7, 1, 1 + 1e-6, 1.6])
def test_cf_sums_and_affine_maps(alpha, form):
    a, b = Stable(alpha, 0.6, 1, 2, form), Stable(alpha, -0.2, -3, 0.5)
    t = np.linspace(-1, 1, 9)
    np.testing.assert_allclose(a.to("S0").to("S1").cf(t), a.cf(t), atol=1e-9)
    np.testing.assert_allclose((a - b).cf(t), a.cf(t) * b.cf(-t), atol=1e-9)
    np.testing.assert_allclose((1 - 3 * a / 2).cf(t), np.exp(1j * t) * a.cf(-1.5 * t), atol=1e-9)
    x = a.median()
    inverted = integrate.quad(lambda t: (a.cf(t) * np.exp(-1j * t * x)).real, 0, 60, limit=200)
    assert a.pdf(x) == pytest.approx(inverted[0] / math.pi, rel=1e-7)
    with pytest.raises(ValueError, match="same alpha"):
        a + Stable(1.9)


@pytest.mark.parametrize("point", [(0.4, 0.3), (1.0, 0.5), (1.7, -0.8)])
def test_s1_score_against_differences(point):
    values, x = np.array([*point, 1.0, 3.0]), np.array([-7.0, 1.2, 40.0])
    steps = 1e-6 * np.eye(4)
    expected = [(s1(*values + h).logpdf(x) - s1(*values - h).logpdf(x)) / 2e-6 for h in steps]
    if point[0] == 1:
        expected[0] *= np.nan
    np.testing.assert_allclose(s1(*values).score(x).T, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("law", [Stable(1.6, 0.4, 1, 2), Stable(0.6, 0.4), s1(1.3, -0.7, 0, 3)])
def test_information_is_the_variance_of_the_score(law):
    score = law.score(law.rvs(20_000, rng=0))
    products = score[:, :, None] * score[:, None]
    noise = products.std(axis=0) / math.sqrt(len(score))
    assert np.all(np.abs(products.mean(axis=0) - law.fisher_information()) < 4.5 * noise)


def test_information_of_the_cauchy_and_normal_laws():
    cauchy = Stable(1, scale=2).fisher_information()
    in_alpha = (math.pi**2 / 6 + (np.euler_gamma + math.log(2) - 1) ** 2) / 2
    np.testing.assert_allclose(np.diag(cauchy)[[0, 2, 3]], [in_alpha, 1 / 8, 1 / 8], rtol=1e-12)
    np.testing.assert_allclose(np.diag(Stable(2).fisher_information()), [np.inf, 0, 0.5, 2], 1e-12)


@pytest.mark.parametrize("beta", [0, 0.4, 1])
@pytest.mark.parametrize("alpha", [0.1, 0.6, 0.99, 1.01, 1.5, 1.999])
def test_fractional_moments_and_mode(alpha, beta):
    law, shift = s1(alpha, beta, 0, 2), beta * math.tan(math.pi * alpha / 2)
    p = np.array([-0.9, 0.3 * alpha, 0.99 * alpha])
    expected = 2**p * np.hypot(1, shift) ** (p / alpha) * np.cos(p / alpha * math.atan(shift))
    expected *= special.gamma(1 - p / alpha) * special.gamma(1 + p) * np.sinc(p / 2)
    np.testing.assert_allclose(law.absolute_moment(p), expected, rtol=1e-10)
    assert law.absolute_moment(alpha) == law.moment(2) == law.var() == math.inf
    below, at, above = law.logpdf(law.mode() * np.array([1 - 1e-3, 1, 1 + 1e-3]))
    assert at >= max(below, above) - 1e-14


def test_expected_shortfall():
    for law in (Stable(1.7, 0.3, 1, 2), Stable(1, 1), s1(0.6, 1)):
        area = integrate.quad(lambda s, law=law: law.ppf(0.05 * math.exp(-s)) / math.exp(s), 0, 80)
        assert law.expected_shortfall(0.05) == pytest.approx(area[0], rel=1e-8)
    law = Stable(1.01, -0.5, 1, 2)
    both = 0.2 * law.expected_shortfall(0.2) + 0.8 * law.expected_shortfall(0.8, tail="upper")
    assert both == pytest.approx(law.mean(), rel=1e-11) == law.expected_shortfall(1)
    assert Stable(1, 0.99).expected_shortfall(0.1) == -math.inf
    assert Stable(0.5, 1).expected_shortfall(0.1, tail="upper") == math.inf


def test_a_density_needs_neither_scipy_stats_nor_pandas():
    script = "import sys, lepage; lepage.Stable(1.5).pdf(0); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not {b"scipy.stats", b"scipy.special", b"pandas"} & set(loaded.stdout.split())
