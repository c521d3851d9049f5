import json

import numpy as np
import pytest
from scipy import integrate, stats

import lepage as lp
from lepage.cli.main import main

MODEL = lp.GrowthModel(0.5, 1, 0.5, 0.1)
STATE = {"n": 10, "k": 4}


def assert_moments(draws, law):
    for values, expected in ((draws, law.mean()), ((draws - law.mean()) ** 2, law.var())):
        assert np.all(np.abs(values.mean(axis=0) - expected) <= 5 * stats.sem(values) + 1e-9)


def test_values():
    steep = lp.GrowthModel(0.5, 1, 0.75, 0.1)
    for law, limit, expected in [
        (MODEL.output(1000), MODEL.limit(), [72.554000265877, 837.83022078379, 0.40410907576211]),
        (
            MODEL.new_output(1000, **STATE),
            MODEL.new_limit(**STATE),
            [53.033938850716, 429.8875552968, 0.3738549513986],
        ),
        (
            steep.new_output(1000, **STATE),
            steep.new_limit(**STATE),
            [57.021352425322, 488.79124364071, 0.47140452079103],
        ),
    ]:
        np.testing.assert_allclose([law.mean(), law.var(), limit.cv()], expected, 1e-11)
    np.testing.assert_allclose(steep.output([1e6, 1e9]).cv(), [0.18, 0.05], atol=0.005)


def test_self_averaging_only_from_nothing_with_small_alpha():
    for sigma, regime in [(0.25, ">"), (0.5, "="), (0.75, "<")]:
        model = lp.GrowthModel(0.5, 1, sigma, 0.1)
        assert model.regime == f"alpha {regime} sigma" and not model.is_self_averaging(**STATE)
        assert model.is_self_averaging() == (regime == "<")
    assert model.limit().hpd() == (0.1, 0.1) and model.limit().cv() == 0
    assert model.asymptotic_interval(10**4) == pytest.approx((100, 100))


def test_output_is_a_shifted_count():
    law, blocks = MODEL.output(7), MODEL.process.n_blocks(7)
    k = np.arange(1, 8)
    np.testing.assert_array_equal(law.pmf(k + 0.1 * 7**0.5), blocks.pmf(k))
    np.testing.assert_array_equal(law.cdf(np.nextafter(k + 0.1 * 7**0.5, 0)), blocks.cdf(k - 1))
    assert MODEL.limit().pdf(1.1) == pytest.approx(0.2196956447339)


@pytest.mark.parametrize(
    ("alpha", "theta", "state"), [(0.5, 1, STATE), (-1, 6, STATE), (0.4, -0.3, {"n": 1, "k": 1})]
)
def test_exact_law_of_new_output(alpha, theta, state):
    law = lp.GrowthModel(alpha, theta, 0.6, 2).new_output(200, **state)
    values = np.unique(np.arange(201)[:, None] + law.slope * np.arange(201))
    masses = np.diff(law.cdf(values), prepend=0)
    assert law.exact and law.interval_error() == (0, 0)
    assert masses @ values == pytest.approx(law.mean(), rel=1e-11)
    assert masses @ (values - law.mean()) ** 2 == pytest.approx(law.var(), rel=1e-10)


@pytest.mark.parametrize("sigma", [0.1, 0.5, 0.95])
def test_intervals_at_a_huge_size_are_those_of_the_limit(sigma):
    model, m = lp.GrowthModel(0.5, 1, sigma, 1), 1e15
    law, limit = model.new_output(m, **STATE), model.new_limit(**STATE)
    errors = np.subtract(law.interval(), np.multiply(limit.interval(), m**model.exponent))
    assert not law.exact and np.all(np.abs(errors) < 5 * np.array(law.interval_error()))
    expected = np.sqrt(0.025 * 0.975 / law.draws) / limit.pdf(limit.interval()) * m**model.exponent
    np.testing.assert_allclose(law.interval_error(), expected, 5 / np.sqrt(90))  # from 90 spacings
    assert law.cv() == pytest.approx(limit.cv(), rel=1e-5)


def test_new_output_from_nothing_is_exact_at_any_size():
    law = MODEL.new_output(1e9, n=0, k=0)
    sectors = MODEL.process.n_blocks(1e9).interval(1 - 1e-9)
    np.testing.assert_allclose(law.interval(1 - 1e-9), np.add(sectors, 0.1 * 1e9**0.5))


def test_a_tail_beyond_the_draws_is_refused():
    law = MODEL.new_output(2000, **STATE, draws=1000)
    assert law.ppf(0) < law.ppf(1e-3) < law.isf(1e-3) < law.isf(0)
    for call in (law.ppf, law.isf, law.interval, law.hpd):
        with pytest.raises(ValueError, match="beyond the 1,000 draws"):
            call(0.9999)


def test_rounding_does_not_choose_the_regime():
    model = lp.GrowthModel(0.3, 1, 1 - 0.7, 2)
    assert model.regime == "alpha = sigma" and model.limit().support()[0] == 2


def test_balanced_limit_against_quadrature():
    law = lp.GrowthModel(0.5, 1, 0.5, 1).new_limit(**STATE)
    factor, share = stats.chi(7, scale=np.sqrt(2)), stats.beta(3, 8)
    for x in (0.01, 0.7, 1.0, 2.5, 15):
        for name in ("pdf", "cdf", "sf"):

            def integrand(b, x=x, name=name):
                value = share.pdf(b) * getattr(factor, name)((x - b) / b**0.5)
                return value / b**0.5 if name == "pdf" else value

            cuts = [x * x / 100, x] if x < 1 else None
            expected, _ = integrate.quad(integrand, 0, 1, epsabs=0, epsrel=1e-10, points=cuts)
            assert getattr(law, name)(x) == pytest.approx(expected, rel=1e-8, abs=0)
    independent = law.sectors.var() + share.var()
    assert 1 - independent / law.var() == pytest.approx(0.19, abs=0.005)


def test_exponential_mean():
    assert MODEL.exponential_mean(100) == pytest.approx(21.806222084505, rel=1e-12)
    sizes = [1e3, 1e4, 1e5]
    np.testing.assert_allclose(MODEL.exponential_mean(sizes), [75.0, 761, 1.9e11], 0.03)
    np.testing.assert_allclose(MODEL.output(sizes).mean(), [72.6, 234, 743], 0.003)
    for model in (MODEL, lp.GrowthModel(0.2, 300, 0.7, 0.5), lp.GrowthModel(-1, 1, 0.3, 1)):
        r = np.arange(1, 50001)
        logs = model.process._log_frequencies(50000, r) + model.beta * r * 50000 ** (
            model.sigma - 1
        )
        assert model.exponential_mean(50000, log=True) == pytest.approx(
            np.logaddexp.reduce(logs), rel=1e-10
        )
    assert MODEL.exponential_mean(1e15) == np.inf
    assert MODEL.exponential_mean(1e15, log=True) == pytest.approx(0.1 * 1e15**0.5, rel=1e-4)


@pytest.mark.parametrize("state", [{"n": 0, "k": 0}, STATE])
def test_paths(state):
    model, steps = lp.GrowthModel(0.5, 1, 0.4, 0.3), [0, 1, 30, 400]
    assert_moments(model.sample_paths(steps, 1500, 0, **state), model.new_output(steps, **state))
    paths = model.sample_paths(steps, 1500, 0, **state, exponential=True)
    errors = paths.mean(axis=0) - model.exponential_mean(steps, **state)
    assert np.all(np.abs(errors) <= 5 * stats.sem(paths) + 1e-9)
    steps = [100, 1e9, 1.001e9]
    paths = model.sample_paths(steps, 100, 0, **state)
    assert_moments(paths, model.new_output(steps, **state))
    np.testing.assert_allclose(paths[:, 2], paths[:, 1], 0.01)


def test_a_path_ends_in_the_sum_of_its_sectors():
    sizes = np.bincount(MODEL.process.sample_partition(500, 3))
    for exponential in (False, True):
        path = MODEL.sample_paths(500, rng=3, exponential=exponential)
        assert path.shape == (1, 500)
        assert path[0, -1] == pytest.approx(
            MODEL.sector_outputs(sizes, exponential=exponential).sum()
        )


def test_cv_curve_of_the_poisson_example():
    curve = lp.cv_curve(lambda n, size, rng: rng.poisson(4 * n, size), [1, 100, 10000], rng=0)
    assert np.all(np.abs(curve["cv"] - [0.5, 0.05, 0.005]) < 5 * curve["stderr"])
    assert curve["stderr"][10000] == pytest.approx(0.005 / np.sqrt(2 * 10000), rel=0.1)
    with pytest.raises(ValueError, match="finite numbers"):
        lp.cv_curve(lambda n, size, rng: [1.0], [1])


def test_forecast_says_what_to_trust():
    assert "far from" not in MODEL.forecast(1000).summary()
    assert "far from the exponential model once there are 10,000" in MODEL.forecast(1e5).summary()
    result = lp.GrowthModel(0.5, 10, 0.5, 0.1).forecast(3000, n=1000, k=180, draws=1000, rng=0)
    assert "holds 0% of the law" in result.summary() and "1,000 exact draws" in result.summary()
    assert list(result.table().index) == [10, 100, 1000, 3000]
    assert all(result.plot(kind).axes for kind in result.plot_kinds)


def test_command(capsys, tmp_path):
    main(["growth", "--n", "1000", "--json", "--plot", str(tmp_path / "fan.png")])
    printed = json.loads(capsys.readouterr().out)
    assert printed["params"] == {"alpha": 0.5, "theta": 1, "sigma": 0.5, "beta": 0.1}
    assert printed["mean"] == pytest.approx(72.554000265877) and (tmp_path / "fan.png").exists()
    refusals = {"--sigma 1": "sigma", "--n 3 --k 4": "k = 4", "--k 4": "--n", "--n 0": "n must"}
    for arguments, message in refusals.items():
        with pytest.raises(SystemExit) as end:
            main(["growth", *arguments.split()])
        assert end.value.code == 2 and message in capsys.readouterr().err
