"""A posterior's draws against a grid."""

import numpy as np


def midpoints(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def assert_marginals(fit, grids, log_posterior):
    """Means and tail probabilities agree with a grid, within the Monte Carlo error."""
    mass = np.exp(log_posterior - log_posterior.max())
    for axis, (name, grid) in enumerate(grids.items()):
        marginal = np.moveaxis(mass, axis, 0).reshape(len(grid), -1).sum(axis=1) / mass.sum()
        draws, error = fit.draws[name], 4.5 / np.sqrt(fit.diagnostics.loc[name, "ess"])
        assert abs(draws.mean() - marginal @ grid) < error * draws.std()
        for share in (0.05, 0.95):
            cell = min(np.searchsorted(np.cumsum(marginal), share), len(grid) - 2)
            expected = marginal[: cell + 1].sum()
            found = np.mean(draws < grid[cell : cell + 2].mean())
            assert abs(found - expected) < 1.5 * error * np.sqrt(expected * (1 - expected)) + 1e-3
