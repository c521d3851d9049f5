"""``fit_state_space``: its posterior against the grid filter's, and its time by length."""

import sys
import time
from pathlib import Path

import numpy as np
from harness import duration, heading, options, row
from scipy import stats

import lepage as lp

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from grid_filter import grid_filter, local_level_series

INITIAL, POINTS = (0.0, 10.0), 1200
NOISES = lp.Stable(1.4, 0.3), lp.Stable(1.7, scale=1.5)


def accuracy(rng):
    """Importance sampling, with the exact density and no particles, is the reference."""
    y = local_level_series(*NOISES, 150, rng)
    prior = stats.lognorm(1)
    priors = {"state_scale": prior, "observation_scale": prior}
    fit = lp.fit_state_space(y, initial=INITIAL, priors=priors, rng=rng)
    draws = np.reshape(list(fit.draws.values()), (6, -1))
    proposal = stats.multivariate_t(draws.mean(axis=1), np.cov(draws), df=5, seed=rng)
    points = proposal.rvs(POINTS)
    inside = (points > [0.5, -1, 0.3] * 2) & (points < [2, 1, np.inf] * 2)
    points = points[inside.all(axis=1)]
    log = prior.logpdf(points[:, 2::3]).sum(axis=1) - proposal.logpdf(points)
    for k, point in enumerate(points):
        noises = (lp.Stable(alpha, beta, 0, scale) for alpha, beta, scale in point.reshape(2, 3))
        log[k] += grid_filter(y, *noises, INITIAL).loglik
    weights = np.exp(log - log.max())
    mean, sd = np.average(points, 0, weights), np.sqrt(np.diag(np.cov(points.T, aweights=weights)))
    own = np.sqrt(np.sum(weights**2)) / weights.sum()
    stated = np.hypot(fit.surrogate_error, own)
    heading("Six parameters, 150 steps, against the grid filter: the worst error, in posterior sd")
    for name, errors in {"Mean": fit.params - mean, "Sd": fit.stderr - sd}.items():
        worst = np.abs(errors / sd).max()
        row(name, f"{worst:.2f}", f"Monte Carlo {stated:.2f}", worst / stated, at_most=4)


def speed(rng):
    heading("Default fit of a local level, CPU time: ten times the steps")
    seconds = []
    for steps in 500, 5000:
        y, start = local_level_series(*NOISES, steps, rng), time.process_time()
        lp.fit_state_space(y, rng=rng)
        seconds.append(time.process_time() - start)
    short, long = seconds
    row("5,000 steps, against 500", duration(long), duration(short), long / short, at_most=13)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    accuracy(generator)
    speed(generator)
