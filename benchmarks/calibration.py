"""Whether the regression's posterior is right: calibration by simulation, and hard cases."""

import numpy as np
from harness import heading, options, row
from scipy import stats

import lepage as lp

PRIORS = {
    "Intercept": stats.norm(0, 2),
    "x0": stats.norm(0, 2),
    "x1": stats.norm(0, 2),
    "noise_alpha": stats.uniform(0.5, 1.5),
    "noise_beta": stats.uniform(-1, 2),
    "noise_scale": stats.lognorm(0.7),
}
RUNS, BINS, SEEDS = 300, 10, 10
HARD = {  # rows, regressors, α, β, and the size of one outlier
    "nearly normal": (500, 2, 1.98, 0, 0),
    "α = 0.65": (500, 2, 0.65, 0.3, 0),
    "α = 1.002": (500, 2, 1.002, 0.5, 0),
    "β = 1": (500, 2, 1.4, 1, 0),
    "30 rows": (30, 2, 1.5, 0, 0),
    "40 regressors": (500, 40, 1.5, 0, 0),
    "an outlier of 1e6 scales": (300, 2, 1.7, 0, 1e6),
}


def calibration(n, rng):
    """Where the truth ranks in the posterior is uniform if it was drawn from the prior."""
    ranks = []
    for _ in range(RUNS):
        truth = [prior.rvs(random_state=rng) for prior in PRIORS.values()]
        X = rng.standard_normal((n, 2))
        noise = lp.Stable(truth[3], truth[4], truth[0], truth[5]).rvs(n, rng)
        fit = lp.regress(X @ truth[1:3] + noise, X, priors=PRIORS, draws=250, rng=rng)
        ranks.append([np.mean(fit.draws[k] < t) for k, t in zip(PRIORS, truth, strict=True)])
    counts = [np.histogram(column, BINS, (0, 1))[0] for column in np.transpose(ranks)]
    least = stats.chisquare(counts, axis=1).pvalue.min()
    job = f"Calibration, {RUNS} data sets of {n} rows: least p-value of six parameters' ranks"
    row(job, "", "uniform ranks", least, at_least=0.002)


def convergence(name, case, rng):
    n, p, alpha, beta, outlier = case
    tables = []
    for _ in range(SEEDS):
        X = rng.standard_normal((n, p))
        y = X @ rng.standard_normal(p) + lp.Stable(alpha, beta).rvs(n, rng)
        y[0] += outlier
        tables.append(lp.regress(y, X, rng=rng).diagnostics)
    ess, rhat = min(t["ess"].min() for t in tables), max(t["rhat"].max() for t in tables)
    job = f"Least ESS of {SEEDS} data sets, {name}"
    row(job, f"R-hat ≤ {rhat:.4f}", "", ess if rhat < 1.01 else 0, at_least=400)


if __name__ == "__main__":
    rng = np.random.default_rng(options().seed)
    heading("The regression's posterior")
    for name, case in HARD.items():
        convergence(name, case, rng)
    for n in (25, 200):
        calibration(n, rng)
