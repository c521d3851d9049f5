"""A small regression, and a check that another sampler's draws match ``lp.regress`` on it."""

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

import lepage as lp

_RNG = np.random.default_rng(0)
X = _RNG.normal(size=200)
Y = 1 + 2 * X + lp.Stable(1.4, 0.3, scale=0.7).rvs(200, _RNG)
PRIORS = {
    "Intercept": (0, 5),
    "x0": (0, 5),
    "noise_scale": stats.halfnorm(scale=5),
    "noise_alpha": stats.uniform(1, 1),
    "noise_beta": stats.uniform(-1, 2),
}


def check_draws(draws):
    """The draws (chain, draw) by name have its means and deviations, to four standard errors."""
    fit = lp.regress(Y, X, priors=PRIORS, draws=5000, rng=0)
    for name in PRIORS:
        values = np.asarray(draws[name], float)
        assert array_stats.ess(values) > 200, name
        for method, ours in {"mean": fit.params, "sd": fit.stderr}.items():
            errors = [array_stats.mcse(v, method=method) for v in (values, fit.draws[name])]
            theirs = values.mean() if method == "mean" else values.std()
            assert abs(theirs - ours[name]) < 4 * np.hypot(*errors), (name, method)
