import mpmath
import numpy as np
import pytest
from scipy import stats

import lepage as lp
from lepage.measures.jumps import Intensity

Law = lp.GeneralizedMittagLeffler


@pytest.mark.parametrize(
    ("alpha", "q", "expected"),
    [
        (
            0.5,
            2,
            [2.256758334191, 0.2196956447339, 0.08110858834532, 0.5145517415083, 4.109317839121],
        ),
        (
            0.3,
            1,
            [2.008853450636, 0.3504832555666, 0.2261997099681, 0.07795696643706, 4.428296351075],
        ),
        (
            0.75,
            4,
            [1.808731847698, 0.1516496358976, 0.02800902506929, 0.9976157903034, 2.592904823638],
        ),
        (0.3, -0.5, [0.5961602004041, 0.2451126535822, 0.7952882427692, 0, 2.184555160210]),
    ],
)
def test_values(alpha, q, expected):
    law = Law(alpha, q)
    np.testing.assert_allclose([law.mean(), law.pdf(1), law.cdf(1), *law.hpd()], expected, 1e-11)


@pytest.mark.parametrize("q", [-0.99, 0, 2, 1e4])
def test_one_half_is_the_root_of_a_gamma_variable(q):
    law, peer = Law(0.5, q), stats.chi(q + 1, scale=np.sqrt(2))
    z = np.append(peer.ppf([0.05, 0.5]), peer.isf([0.1, 1e-10, 1e-250]))
    for name in ("pdf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(law, name)(z), getattr(peer, name)(z), 1e-10)
    far = float(mpmath.log(mpmath.gammainc((q + 1) / 2, 300**2 / 4, regularized=True)))
    np.testing.assert_allclose([law.logpdf(300), law.logsf(300)], [peer.logpdf(300), far], 1e-10)
    with mpmath.workdps(40):
        variance = float(2 * (mpmath.mpf(q) + 1) - 4 * mpmath.rf((q + 1) / 2, 0.5) ** 2)
    assert law.var() == pytest.approx(variance, rel=1e-11)


@pytest.mark.parametrize(("alpha", "q"), [(1e-6, 0.5), (0.1, -0.9), (0.75, -0.2), (0.999, 3)])
def test_density_against_its_series(alpha, q):
    with mpmath.workdps(60):
        a = mpmath.mpf(alpha)
        scale = mpmath.gamma(q * a + 1) / mpmath.gamma(q + 1)
        for z in map(mpmath.mpf, (1e-8, 0.3, 0.9)):
            terms = (
                (-z) ** k * mpmath.rgamma(1 - a - a * k) / mpmath.factorial(k) for k in range(400)
            )
            assert Law(alpha, q).pdf(float(z)) == pytest.approx(
                float(scale * z**q * sum(terms)), rel=1e-10
            )


def test_the_density_integrates_to_one_over_the_whole_range():
    rng = np.random.default_rng(0)
    for case in range(45):
        tiny = 10 ** rng.uniform(-9, 0)
        law = Law(
            [rng.random(), tiny, 1 - tiny][case % 3], 10 ** rng.uniform(-3, [2, 10][case % 2]) - 1
        )
        assert abs(law._table.log_total) < 1e-8, law  # before the table is scaled to 1


@pytest.mark.parametrize("level", [0.2, 0.5, 0.95])
def test_shortest_interval_with_a_pole_and_a_mode(level):
    law, p = Law(0.75, -0.2), np.linspace(0, 1 - level, 2001)
    low, high = law.hpd(level)
    assert law.cdf(high) - law.cdf(low) == pytest.approx(level, rel=1e-10)
    assert high - low <= np.min(law.isf(1 - level - p) - law.ppf(p)) + 1e-10
    assert (low == 0) == (level == 0.95)


def test_edges_and_broadcasting():
    law = Law(0.5, [-0.5, 0, 1])
    np.testing.assert_allclose(law.pdf(0), [np.inf, np.pi**-0.5, 0])
    np.testing.assert_array_equal(law.pdf([[-1], [np.inf]]), 0)
    assert law.moment(-0.75)[0] == np.inf and law.rvs((4, 3), 0).shape == (4, 3)
    np.testing.assert_allclose(np.transpose(law.hpd())[2], Law(0.5, 1).hpd())
    for arguments, name in (((1, 0), "alpha"), ((0, 0), "alpha"), ((0.5, -1), "q")):
        with pytest.raises(ValueError, match=f"{name} must be in"):
            Law(*arguments)
    with pytest.raises(ValueError, match="series sampler, q"):
        Law(0.5, 0).rvs(method="series")


@pytest.mark.parametrize(
    ("alpha", "q", "biases"),
    [
        (0.5, 2, (0.013, 0.0013)),
        (0.75, 2, (0.23, 0.09)),
        (0.9, 2, (1.19, 0.70)),
        (0.5, 100, (0.37, 0.033)),
    ],
)
def test_series_sampler_and_its_compensation(alpha, q, biases):
    law = Law(alpha, q)
    for terms, bias in zip((100, 1000), biases, strict=True):
        draws = law.rvs(2000, 0, method="series", terms=terms, compensate=False) / law.mean()
        assert abs(draws.mean() - 1 - bias) < 5 * stats.sem(draws) + 0.005  # the figures' rounding
    assert stats.kstest(law.rvs(2000, 0, method="series"), law.cdf).pvalue > 1e-6


def test_compensation_value():
    last_arrival = 0.01**-0.5 / np.sqrt(np.pi)
    omitted = np.exp(Intensity(0.5, 2.0).log_omitted("rosinski", last_arrival))
    assert omitted == pytest.approx(0.051892726126587, rel=1e-12)
