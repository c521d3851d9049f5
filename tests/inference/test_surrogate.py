"""The surrogate's posterior against exact ones, when the likelihood comes with noise."""

import numpy as np
import pandas as pd
import pytest

from lepage.inference.priors import Prior, tabulate
from lepage.inference.results import Fit
from lepage.inference.surrogate import sample_noisy


class Draws(Fit):
    summary = _plots = None


def sample(loglik, dimensions, noise, seed):
    """Draws (draw, parameter) under standard normal priors, and their stated error."""
    errors = []

    def finish(values, error):
        errors.append(error)
        draws = dict(enumerate(np.moveaxis(values, 2, 0)))
        return Draws(n=0, params=pd.Series(), stderr=pd.Series(), draws=draws)

    def noisy(x, rng):
        return loglik(x) + noise * rng.standard_normal()

    priors, rng = tabulate([Prior(precision=1)] * dimensions), np.random.default_rng(seed)
    fit = sample_noisy(priors, noisy, np.zeros(dimensions), 1000, 4, rng, finish)
    assert fit.converged
    return np.reshape(list(fit.draws.values()), (dimensions, -1)).T, errors[-1]


@pytest.mark.parametrize("noise", [0, 2])
def test_a_narrow_posterior_far_from_the_start(noise):
    design = np.array([[300, 200, 0, 0], [0, 50, -40, 0], [0, 0, 10, 0.0]])
    seen = design @ [2, -2, 1, 0]
    cov = np.linalg.inv(design.T @ design + np.eye(4))
    draws, error = sample(lambda x: -np.sum((design @ x - seen) ** 2) / 2, 4, noise, 0)
    sd, tolerance = np.sqrt(np.diag(cov)), 4 * np.hypot(error, 0.025)
    assert error < 0.05 + 0.05 * noise
    assert draws.mean(axis=0) / sd == pytest.approx(cov @ design.T @ seen / sd, abs=tolerance)
    assert draws.std(axis=0) / sd == pytest.approx(1, abs=tolerance)


@pytest.mark.parametrize("seed", range(3))
def test_a_curved_ridge(seed):
    """A process that overshoots beside the ridge must not lead the search away."""

    def loglik(x):
        return -((x[1] - x[0] ** 2 / 3) ** 2) / (2 * 0.2**2)

    grid = np.array(np.meshgrid(*[np.linspace(-5, 5, 400)] * 2)).reshape(2, -1)
    weights = np.exp(loglik(grid) - (grid**2).sum(axis=0) / 2)
    mean, sd = np.average(grid, 1, weights), np.sqrt(np.diag(np.cov(grid, aweights=weights)))
    draws, error = sample(loglik, 2, 0.3, seed)
    tolerance = 4 * np.hypot(error, 0.025)
    assert error < 0.1
    assert draws.mean(axis=0) / sd == pytest.approx(mean / sd, abs=tolerance)
    assert draws.std(axis=0) / sd == pytest.approx(1, abs=tolerance)


def test_a_flat_likelihood_does_not_lead_beyond_the_prior():
    tried = []

    def loglik(x):
        tried.append(np.abs(x).max())
        return -np.exp(4 * x[0])  # a cliff on one side, and a plain on the other

    draws, error = sample(loglik, 3, 0.1, 0)
    assert max(tried) < 8
    assert draws[:, 1:].std(axis=0) == pytest.approx(1, abs=4 * np.hypot(error, 0.025))
