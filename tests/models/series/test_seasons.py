import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from scipy.signal import lfilter

import lepage as lp

MONTHS = pd.date_range("1990", periods=240, freq="MS")
AIRLINE = {"difference": [1, 12], "moving_average": [1, 12], "noise": "normal", "method": "ml"}


def airline(seed=0):
    shocks = np.random.default_rng(seed).normal(0, 0.03, 240)
    season = np.r_[1, np.zeros(11), -1]
    noise = lfilter(
        np.convolve([1, -0.4], season * [1, *[0.6] * 12]), np.convolve([1, -1], season), shocks
    )
    steps = np.arange(240)
    return pd.Series(np.exp(3 + steps / 80 + 0.2 * np.sin(steps * np.pi / 6) + noise), MONTHS)


Y = airline()


@pytest.mark.parametrize("weight", [-1.0, 0.6])
def test_one_moving_average_has_the_exact_likelihood(weight):
    y, fixed = np.random.default_rng(0).normal(size=40), {"Intercept": 0, "ma4": weight}
    y[17] = np.nan
    fit = lp.autoregress(y, 0, moving_average=[4], noise="normal", fixed=fixed, method="ml")
    known = ~np.isnan(y)
    cov = linalg.toeplitz(np.r_[1 + weight**2, 0, 0, 0, weight, np.zeros(35)])[known][:, known]
    exact = stats.multivariate_normal(cov=cov * fit.params["noise_scale"] ** 2).logpdf(y[known])
    assert fit.loglik == pytest.approx(exact)


def test_the_airline_model_forecasts_as_statsmodels_does():
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    fit = lp.autoregress(Y, 0, log=True, **AIRLINE)
    model = SARIMAX(100 * np.log(Y), order=(0, 1, 1), seasonal_order=(0, 1, 1, 12))
    peer = model.filter([*fit.params[1:3], (100 * fit.params["noise_scale"]) ** 2]).get_forecast(24)
    theirs = np.exp(np.c_[peer.predicted_mean, peer.conf_int()] / 100)
    ours = fit.forecast(24, paths=160_000, rng=0).table()
    assert np.allclose(ours["median"], theirs[:, 0], rtol=0.005)
    assert np.allclose(ours[["low", "high"]], theirs[:, 1:], rtol=0.02)


def test_the_default_finds_the_season_and_the_logarithm():
    fit = lp.autoregress(Y[:228], rng=0)
    assert fit.model.structure == ((), (1, 12), (1, 12), True) and "logarithm" in fit.summary()
    assert lp.autoregress(Y.to_numpy(), season=12, method="ml").model.structure.differences == (
        1,
        12,
    )
    assert lp.autoregress(Y, 2, method="ml").model.structure == ((1, 2), (), (), False)
    forecast = fit.forecast(2, rng=0)
    assert np.isinf(forecast.expected_shortfall(tail="upper")).all()
    assert (forecast.expected_shortfall() < forecast.value_at_risk()).all()
    assert "infinite" in forecast.summary(tail="upper")
    # Densities and probabilities are of the values themselves.
    low, high = forecast.quantile([0.499, 0.501]).iloc[0]
    assert fit.cdf([low]).iloc[0] == pytest.approx(0.499, abs=0.01)
    assert np.exp(fit.logpdf([low]).iloc[0]) == pytest.approx(0.002 / (high - low), rel=0.03)
    assert fit.pointwise()["loglik"].sum() == pytest.approx(fit.loglik, abs=2)
    assert (abs(np.log(fit.predict()["centre"] / Y[13:228])) < 0.2).all()


def test_regressors_are_differenced_and_gaps_are_bridged():
    x = np.random.default_rng(1).normal(size=243)
    y = np.r_[100 * np.log(Y), np.zeros(3)] + 5 * x
    whole = lp.autoregress(y[:240], 0, exog=x[:240], **AIRLINE)
    y[236] = np.nan
    fit = lp.autoregress(y[:240], 0, exog=x[:240], **AIRLINE)
    assert abs(fit.params["x0"] - 5) < 3 * fit.stderr["x0"]
    medians = [one.forecast(3, exog=x[240:], paths=10_000, rng=0).median() for one in (fit, whole)]
    assert np.allclose(*medians, atol=1.5)  # half the noise's scale


@pytest.mark.parametrize("holes", [[233], np.arange(8, 236, 11)])
def test_gaps_in_the_last_season_leave_its_forecast_whole(holes):
    holed = np.array(Y)
    holed[holes] = np.nan
    fits = (lp.autoregress(y, 0, log=True, **AIRLINE) for y in (np.array(Y), holed))
    tables = [fit.forecast(12, paths=10_000, rng=0).table() for fit in fits]
    assert np.allclose(*tables, rtol=0.1)


def test_a_backtest_of_a_level_judges_the_last_step():
    test = lp.autoregress(Y, 0, log=True, **AIRLINE).backtest(100, steps=3, refits=1, rng=0)
    assert np.allclose(test.outcomes, Y[115::3]) and "3 steps ahead" in test.summary()
    assert stats.kstest(test.probabilities["normal"], "uniform").pvalue > 0.01


def test_a_rate_that_seldom_moves_is_forecast_on_its_lattice():
    rng = np.random.default_rng(0)
    y = np.round(2 + 0.01 * np.cumsum(rng.choice([0, 1, -1, 25], 400, p=[0.8, 0.1, 0.09, 0.01])), 2)
    table = lp.autoregress(y, method="ml").forecast(3, paths=10_000, rng=0).table()
    assert np.allclose(table["median"], y[-1]) and (table["high"] - table["low"] < 0.3).all()


@pytest.mark.parametrize("options", [{}, {"difference": [12], "order": 1, "volatility": "score"}])
def test_a_saved_fit_forecasts_the_same(options, tmp_path):
    fit = lp.autoregress(Y[:228], rng=0, draws=200, **options)
    fit.save(tmp_path / "fit")
    loaded = lp.load(tmp_path / "fit")
    tables = [one.forecast(3, paths=10_000, rng=0).table() for one in (fit, loaded)]
    pd.testing.assert_frame_equal(*tables)
    assert np.allclose(loaded.logpdf(Y[228:]), fit.logpdf(Y[228:]))
    assert str(loaded.summary()) == str(fit.summary())
