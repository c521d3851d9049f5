"""On simulated tables: whether a cluster of bad rows leads a fit astray, and intervals cover."""

import argparse

import numpy as np
import pandas as pd
from harness import heading, row
from scipy import optimize

import lepage as lp


def contaminated(rng, share):
    """20 to 5,000 rows, up to ten regressors, and this share of the rows in one cluster."""
    p = int(rng.integers(1, 11))
    n = int(np.exp(rng.uniform(np.log(20 * p), np.log(5000))))
    X, slopes = rng.uniform(0, 10, (n, p)), rng.normal(0, 2, p)
    if rng.random() < 0.5:
        X = rng.normal(5, 3, (n, p))
    law = lp.Stable(rng.choice([2.0, 2.0, 1.7, 1.4]), scale=0.5**0.5)
    y, bad = 1 + X @ slopes + law.rvs(n, rng), round(share * n)
    kind, spread = rng.choice(["leverage", "inside", "response"]), rng.choice([0.2, 0.5, 1.0])
    centre = np.full(p, 5.0)
    if kind == "leverage":
        moved = rng.random(p) < rng.choice([0.0, 0.5, 1.0])
        moved[rng.integers(p)] = True
        centre += moved * rng.uniform(8, 25) * rng.choice([-1, 1], p)
    if kind != "response":
        X[:bad] = centre + spread * rng.standard_normal((bad, p))
    away = rng.uniform(15, 60) + (kind == "response") * 3 * np.std(X @ slopes)
    y[:bad] = 1 + centre @ slopes + rng.choice([-1, 1]) * away + spread * rng.standard_normal(bad)
    order = rng.permutation(n)
    return y[order], X[order], slopes, f"{kind} {spread}"


def climb_from_truth(y, X, slopes):
    """SciPy's optimiser on the public density, from the true line and two values of α."""
    unit = np.r_[1, 0.3 * np.ones(len(slopes)), 0.3, 0.5, 1]
    design = np.column_stack([np.ones(len(y)), X - X.mean(axis=0)])

    def loss(u):
        *line, alpha, beta, log_scale = u * unit
        law = lp.Stable(alpha, beta, 0.0, np.exp(log_scale))
        residuals = y - design @ line
        score = law.score(residuals)
        total = score.sum(axis=0)
        slope = np.r_[score[:, 2] @ design, total[:2], total[3] * law.scale]
        return -law.logpdf(residuals).sum() / len(y), -slope * unit / len(y)

    ends = [(None, None)] * design.shape[1] + [(1.0001, 6.66), (-1.99, 1.99), (-5, 8)]
    starts = (np.r_[1 + X.mean(axis=0) @ slopes, slopes, a, 0, -0.3] / unit for a in (0.8, 1.5))
    return -len(y) * min(optimize.minimize(loss, u, jac=True, bounds=ends).fun for u in starts)


def has_slopes(fit, slopes):
    table = fit.table().iloc[1 : 1 + len(slopes)]
    error = np.abs(table["estimate"] - slopes)
    return bool((error < 5 * np.minimum(table["stderr"], 2 / np.sqrt(fit.n))).all())


def clusters(count, seed, each):
    records = []
    for case in range(count):
        rng = np.random.default_rng([seed, case])
        y, X, slopes, kind = contaminated(rng, share := rng.uniform(0.05, 0.45))
        gap = climb_from_truth(y, X, slopes) - lp.regress(y, X, method="ml").loglik
        fit = lp.regress(y, X, draws=250, rng=0)
        right = has_slopes(fit, slopes) or bool(fit.majority and has_slopes(fit.majority, slopes))
        alarm = lp.regress(*contaminated(rng, 0)[:2], method="ml").majority is not None
        records.append((gap <= 1, right, alarm))
        if each and records[-1] != (True, True, False):
            print(case, X.shape, kind, f"{share:.2f} {gap:.1f}", records[-1], flush=True)
    found, right, alarms = np.mean(records, axis=0)
    heading(f"{count} tables with a cluster of 5% to 45% of the rows")
    row("ML within 1 of a climb from the true line", "", "", found, at_least=0.99)
    row("The posterior or its majority has the true slopes", "", "", right, at_least=0.99)
    row("A majority is shown for a clean table", "", "", alarms, at_most=0.02)


def covered(n, p, alpha, method, rng):
    law, X = lp.Stable(alpha), rng.standard_normal((n, p))
    truth = pd.Series({"x0": 1.0, "noise_scale": 1.0})
    table = lp.regress(X.sum(axis=1) + law.rvs(n, rng), X, method=method, rng=rng).table()
    risk = lp.fit_stable(law.rvs(n, rng), method, rng=rng).value_at_risk(0.01).iloc[0]
    ends = table.loc[truth.index]
    return *truth.between(ends["low"], ends["high"]), risk["low"] <= law.ppf(0.01) <= risk["high"]


def coverage(count, seed):
    heading(f"Coverage of 95% intervals, {count} tables for each line, half by each method")
    rng = np.random.default_rng(seed)
    for n, p in ((15, 1), (25, 3), (60, 2), (400, 2)):
        for alpha in (1.2, 1.7, 2.0):
            hits = [covered(n, p, alpha, ("ml", "bayes")[i % 2], rng) for i in range(count)]
            slope, scale, risk = shares = np.mean(hits, axis=0)
            shown = f"slope {slope:.2f}, scale {scale:.2f}, 1% value at risk {risk:.2f}"
            row(f"{n} rows, {p} regressors, α = {alpha}", shown, "", min(shares), at_least=0.92)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", help="not used")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clusters", type=int, default=500, help="tables with a cluster")
    parser.add_argument("--coverage", type=int, default=200, help="tables for each line")
    parser.add_argument("--each", action="store_true", help="print each table that fails")
    given = parser.parse_args()
    if given.clusters:
        clusters(given.clusters, given.seed, given.each)
    if given.coverage:
        coverage(given.coverage, given.seed)
