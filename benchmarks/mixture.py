"""Mixtures: effective draws and held-out density beside scikit-learn's variational fit.

Each row is a fresh data set for each ``--seed``. The time is that of the whole default call: the
base measure, all chains with their warm-up and any running on, the diagnostics and the clustering.
``--hard`` adds shapes with several competing arrangements of components, and ``--large`` 100,000
points. Each of those takes minutes.
"""

import sys
import time
import warnings

import numpy as np
from harness import duration, heading, options, row
from sklearn.mixture import BayesianGaussianMixture

import lepage as lp

N, HELD_OUT = 1000, 5000
PRIOR = lp.PitmanYor(0.25, 1.0)
SHARES = [0.4, 0.3, 0.2, 0.1]

# For each kind of cluster: the least distance between centres, and the noise.
KINDS = {
    "separated normal": (7.0, lambda rng, size: rng.normal(size=size)),
    "overlapping normal": (2.5, lambda rng, size: rng.normal(size=size)),
    "Student t(5)": (6.0, lambda rng, size: rng.standard_t(5, size)),
    "gamma(4)": (6.0, lambda rng, size: rng.gamma(4, 0.5, size)),
    "uniform": (6.0, lambda rng, size: rng.uniform(-1.7, 1.7, size)),
}
USUAL = [(kind, d) for kind in list(KINDS)[:2] for d in (1, 2, 3, 5)]
USUAL += [(kind, d) for kind in list(KINDS)[2:] for d in (1, 2)]
HARD = [(kind, d) for kind in list(KINDS)[2:] for d in (3, 5)]


def clusters(kind, d, n, seed):
    """Four clusters, each with a random shape."""
    rng, (gap, noise) = np.random.default_rng([seed, d, len(kind)]), KINDS[kind]
    centres = rng.normal(size=(len(SHARES), d))
    distances = np.linalg.norm(centres - centres[:, None], axis=2)
    centres *= gap / distances[distances > 0].min()
    shapes = np.eye(d) + 0.25 * rng.normal(size=(len(SHARES), d, d))
    labels = rng.choice(len(SHARES), n, p=SHARES)
    return centres[labels] + np.einsum("nij,nj->ni", shapes[labels], noise(rng, (n, d)))


def timed_fit(points, seed):
    start = time.process_time()
    fit = lp.fit_mixture(points, PRIOR, rng=seed)
    fit.summary()
    return fit, time.process_time() - start


def compare(kind, d, seed):
    points, held_out = np.split(clusters(kind, d, N + HELD_OUT, seed), [N])
    start = time.process_time()
    peer = BayesianGaussianMixture(n_components=20, random_state=seed).fit(points)
    theirs = time.process_time() - start
    fit, ours = timed_fit(points, seed)
    # Of the number of clusters. If that never changes, the log posterior stands in for it.
    ess = fit.diagnostics["ess"].dropna().iloc[0]
    shown = f"{ess:,.0f} in {duration(ours)}{'' if fit.converged else ', not converged'}"
    job = f"{kind}, {d}-d"
    figure = ess / ours * theirs
    row(f"{job}: effective draws in one fit's time", shown, duration(theirs), figure, at_least=25)
    score, other = fit.logpdf(held_out).mean(), peer.score(held_out)
    row(f"{job}: held-out log-density", f"{score:.3f}", f"{other:.3f}", score - other, at_least=0)


def large(kind, seed):
    fit, seconds = timed_fit(clusters(kind, 5, 100_000, seed), seed)
    shown = f"{fit.labels.max() + 1} clusters{'' if fit.converged else ', not converged'}"
    row(f"{kind}, 100,000 points, 5-d: CPU seconds", shown, "", seconds, at_most=120)


def main():
    extras = {flag for flag in ("--hard", "--large") if flag in sys.argv}
    sys.argv = [argument for argument in sys.argv if argument not in extras]
    seed = options().seed
    warnings.filterwarnings("ignore", module="sklearn")
    first = clusters("separated normal", 2, 100, seed)
    timed_fit(first, seed)[0].logpdf(first)
    BayesianGaussianMixture(n_components=20).fit(first)
    heading("Mixtures, beside scikit-learn's BayesianGaussianMixture")
    for kind, d in USUAL + HARD * ("--hard" in extras):
        compare(kind, d, seed)
    if "--large" in extras:
        for kind in list(KINDS)[:3]:
            large(kind, seed)


if __name__ == "__main__":
    main()
