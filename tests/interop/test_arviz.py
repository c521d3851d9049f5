"""ArviZ's own functions work on a fit's draws."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy import fit_mean

import lepage as lp

az = pytest.importorskip("arviz")
VALUES = np.random.default_rng(0).normal(size=40)


def test_summary_plots_and_loo():
    from matplotlib import pyplot

    fit = fit_mean(pd.Series(VALUES, name="C(g)[T.b]"), rng=0)
    data = fit.to_arviz()
    assert float(az.summary(data).loc["C(g)[T.b]", "mean"]) == pytest.approx(
        VALUES.mean(), abs=0.02
    )
    n = len(VALUES)
    exact = stats.norm.logpdf(VALUES, (VALUES.sum() - VALUES) / (n - 1), np.sqrt(n / (n - 1)))
    loo = az.loo(data, pointwise=True)
    pointwise = loo.loo_i if az.__version__.startswith("0.") else loo.elpd_i
    np.testing.assert_allclose(pointwise, exact, atol=0.05)
    az.plot_trace(data)
    assert pyplot.get_fignums()
    pyplot.close("all")


@pytest.mark.parametrize(("name", "stored"), [("km/h", "km∕h"), ("draw", "draw_"), ("α $", "α $")])
def test_any_name_survives_netcdf(tmp_path, name, stored):
    fit = fit_mean(pd.Series(VALUES, name=name), rng=0)
    fit.to_arviz().to_netcdf(path := str(tmp_path / "draws.nc"))
    np.testing.assert_array_equal(az.from_netcdf(path).posterior[stored], fit.draws[name])


@pytest.mark.parametrize("noise", ["stable", "skew-t", "student-t", "normal"])
def test_the_posterior_predictive_follows_the_predictive_law(noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 30)
    data = {"x": x, "y": np.maximum(100 + 5 * x + np.exp(x) * rng.standard_t(3, 30), 99)}
    options = {"scale": "~ x", "censored": (99, None), "draws": 250, "rng": 0}
    fit = lp.regress("y ~ x", data, noise=noise, **options)
    drawn = fit.to_arviz().posterior_predictive["y"].to_numpy()
    assert drawn.shape == (4, 250, 30) and drawn.min() == 99
    for limit in (99, 104, 112):
        chances = fit.cdf(data, limit).to_numpy()
        counts = (drawn <= limit).sum(axis=(0, 1))
        tails = stats.binom.cdf(counts, 1000, chances), stats.binom.sf(counts - 1, 1000, chances)
        assert np.min(tails) > 1e-5
