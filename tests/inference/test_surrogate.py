"""The surrogate's posterior against exact ones, and the error that it reports."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from lepage.inference.ascent import Ascent
from lepage.inference.priors import Prior, tabulate
from lepage.inference.results import Fit
from lepage.inference.surrogate import TOLERANCE, Posterior, sample_approximate


class Draws(Fit):
    summary = _plots = None


def sample(loglik, dimensions, seed=0):
    """Draws (draw, parameter) under standard normal priors, and their stated error."""
    errors, box = [], np.full(dimensions, np.inf)

    def finish(values, error):
        errors.append(error)
        draws = dict(enumerate(np.moveaxis(values, 2, 0)))
        return Draws(n=0, params=pd.Series(), stderr=pd.Series(), draws=draws)

    def objective(x):
        return loglik(x, 0) - x @ x / 2

    top = minimize(lambda x: -objective(x), np.zeros(dimensions))
    ascent = Ascent(lambda x: np.array([objective(x)]), -box, box, np.ones(dimensions))
    mode = ascent.climb(top.x, 0.5, central=True)[0]
    posterior = Posterior(tabulate([Prior(precision=1)] * dimensions), loglik, cost=0.005)
    fit = sample_approximate(posterior, mode, (4, 1000), np.random.default_rng(seed), finish)
    assert fit.converged
    return np.reshape(list(fit.draws.values()), (dimensions, -1)).T, errors[-1]


def test_a_narrow_posterior_from_a_poor_guess_of_its_width():
    design = np.array([[30, 20, 0, 0], [0, 5, -4, 0], [0, 0, 10, 0.0]])
    seen = design @ [2, -2, 1, 0]
    cov = np.linalg.inv(design.T @ design + np.eye(4))
    draws, error = sample(lambda x, _: -np.sum((design @ x - seen) ** 2) / 2, 4)
    sd = np.sqrt(np.diag(cov))
    assert error < TOLERANCE
    assert draws.mean(axis=0) / sd == pytest.approx(cov @ design.T @ seen / sd, abs=0.1)
    assert draws.std(axis=0) / sd == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("seed", range(2))
def test_a_curved_ridge(seed):
    def loglik(x, _):
        return -((x[1] - x[0] ** 2 / 3) ** 2) / (2 * 0.2**2)

    grid = np.array(np.meshgrid(*[np.linspace(-5, 5, 400)] * 2)).reshape(2, -1)
    weights = np.exp(loglik(grid, 0) - (grid**2).sum(axis=0) / 2)
    mean, sd = np.average(grid, 1, weights), np.sqrt(np.diag(np.cov(grid, aweights=weights)))
    draws, error = sample(loglik, 2, seed)
    assert error < TOLERANCE
    assert draws.mean(axis=0) / sd == pytest.approx(mean / sd, abs=0.1)
    assert draws.std(axis=0) / sd == pytest.approx(1, abs=0.1)


def test_a_flat_likelihood_leaves_the_prior():
    draws, _ = sample(lambda x, _: -np.exp(4 * x[0]), 3)  # a cliff, and a plain
    assert draws[:, 1:].std(axis=0) == pytest.approx(1, abs=0.1)


def test_a_biased_filter_is_corrected_by_the_finer_one_and_reported():
    draws, error = sample(lambda x, level: 0.0 if level else 0.6 * x[0], 2)
    assert draws.mean(axis=0) == pytest.approx(0, abs=0.1)
    assert 0.2 < error < 0.6


def test_an_ascent_finds_a_maximum_and_its_errors_across_roughness():
    y = np.random.default_rng(0).normal(3, 2, 400)

    def terms(x):
        return -x[1] - ((y - x[0]) / np.exp(x[1])) ** 2 / 2 + 0.02 / 400 * np.sin(1e4 * x.sum())

    box = np.full(2, np.inf)
    ascent = Ascent(terms, -box, box, np.full(2, 2.0))
    top = ascent.finish(*ascent.climb(np.zeros(2), 0.05, central=True), 0.05)
    errors = np.array([y.std() / 20, 800**-0.5])
    assert top.converged
    assert (top.point - [y.mean(), np.log(y.std())]) / errors == pytest.approx(0, abs=0.1)
    assert np.linalg.norm(top.root, axis=1) == pytest.approx(errors, rel=0.05)
    held = Ascent(terms, -box, np.array([2.0, np.inf]), np.full(2, 2.0))
    assert list(held.climb(np.zeros(2), 0.05, central=True)[0].pinned) == [True, False]
