"""The default model's sampler, against sums over all partitions of four points.

The base measure, the degrees of freedom, the weights and a missing cell are integrated out by
quadrature on Sobol points.
"""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

from lepage.models.mixture import learning
from lepage.models.mixture.coordinates import Coordinates
from lepage.models.mixture.model import Model
from lepage.models.mixture.partition_prior import tabulate
from lepage.models.mixture.predictive import Predictive
from lepage.models.mixture.sampler import Chain
from lepage.partitions.pitman_yor import PitmanYor

POINTS = np.array([[-1.9, -1.2], [-0.6, -0.4], [0.7, np.nan], [2.6, 1.1]])
NEW = np.array([0.2, 0.5])
PRIOR = PitmanYor(0.3, 2.0)
SHUFFLES, NODES = 8, 2**12  # independent scramblings give the quadrature's error
MOVES = ["gibbs", "split-merge", "birth-death", "birth-death hamiltonian"]


class Weighted(Model):
    hyperprior = learning.Hyperprior(kappa_limit=0.2, df=6.0, weight=3.5)


def model(diagonal, moves=()):
    return Weighted(POINTS, diagonal, True, None, *tabulate(PRIOR, 4), moves)


def partitions(items):
    if not items:
        yield []
    for size in range(len(items)):
        for others in combinations(items[1:], size):
            for rest in partitions([i for i in items[1:] if i not in others]):
                yield [(items[0], *others), *rest]


@cache
def nodes(diagonal):
    """Draws of all that is integrated out, and the weight of the missing cell's value."""
    u = np.hstack([stats.qmc.Sobol(12, rng=s).random(NODES).T for s in range(SHUFFLES)])
    width = 1 if diagonal else 2
    limit, median, weight = Weighted.hyperprior
    df = width + 1 + stats.fisk.ppf(u[3], 1 / learning.DF_SPREAD, scale=median)
    a, b = stats.chi2.ppf(u[0], weight), stats.chi2.ppf(u[1], weight - width + 1)
    z = special.ndtri(u[2]) * (not diagonal)
    scale = np.array([[a, z * np.sqrt(a)], [z * np.sqrt(a), b + z * z]]).T
    scale *= (df / weight)[:, None, None]
    tail = 1 + learning.MEDIAN_TAIL * np.exp(learning.TAIL_SPREAD * special.ndtri(u[6]))
    weights = (stats.chi2.ppf(u[7:], tail) / tail).T
    points = np.tile(np.vstack([POINTS, NEW]), (len(df), 1, 1))
    points[:, 2, 1] = stats.t.ppf(u[4], 2, scale=1.5)
    cell = 1 / stats.t.pdf(points[:, 2, 1], 2, scale=1.5)
    return limit * u[5], df, scale, tail, weights, points, cell


@cache
def density(rows, diagonal):
    """At each node, the density of some points as one component, which is matrix t."""
    kappa, df, scale, _, weights, points, _ = nodes(diagonal)
    m, value = len(rows), 0.0
    spread = np.eye(m) / weights[:, rows, None] + 1 / kappa[:, None, None]
    for columns in [[0], [1]] if diagonal else [[0, 1]]:
        y, psi, d = points[:, rows][..., columns], scale[:, columns][..., columns], len(columns)
        later = psi + y.swapaxes(1, 2) @ np.linalg.solve(spread, y)
        value += special.multigammaln((df + m) / 2, d) - special.multigammaln(df / 2, d)
        value += df / 2 * np.log(np.linalg.det(psi)) - (df + m) / 2 * np.log(np.linalg.det(later))
        value -= d / 2 * np.log(np.linalg.det(np.pi * spread))
    return np.exp(value)


def joint(n, diagonal):
    """All partitions of the first n points, and their joint density (partition, node)."""
    parts = list(partitions(list(range(n))))
    terms = [
        PRIOR.eppf([len(rows) for rows in part]) * np.prod([density(r, diagonal) for r in part], 0)
        for part in parts
    ]
    return parts, np.array(terms) * nodes(diagonal)[-1]


def assert_mean(draws, terms, total):
    """The mean of the draws is Σ terms / Σ total, within the errors of both."""
    top, bottom = (t.sum(axis=0).reshape(SHUFFLES, -1).sum(axis=1) for t in (terms, total))
    draws = np.array([draws], float)
    error = np.hypot(array_stats.mcse(draws, method="mean"), stats.sem(top / bottom))
    assert abs(draws.mean() - top.sum() / bottom.sum()) <= 4.5 * error


@pytest.mark.parametrize("moves", MOVES)
@pytest.mark.parametrize("diagonal", [False, True])
def test_each_move_samples_the_posterior(diagonal, moves, count=2000):
    chain = Chain(model(diagonal, moves.split()), np.arange(4), np.random.default_rng(0))
    draws, labels, cells = [], [], []
    chain.iterate(50)
    for _ in range(count):
        chain.iterate(1, thin=1)
        draws.append(chain.draw())
        labels.append(chain.state.labels.copy())
        cells.append(chain.points()[2, 1])
    parts, terms = joint(4, diagonal)
    kappa, df, scale, tail, _, points, _ = nodes(diagonal)
    labels, numbers = np.array(labels), np.array([draw.numbers for draw in draws])
    for k in 1, 2, 3:
        assert_mean(labels.max(axis=1) + 1 == k, terms[[len(p) == k for p in parts]], terms)
    for i, j in (0, 1), (1, 2), (2, 3):
        together = [any(i in rows and j in rows for rows in part) for part in parts]
        assert_mean(labels[:, i] == labels[:, j], terms[together], terms)
    for column, exact in enumerate([kappa, df, tail]):
        assert_mean(np.log(numbers[:, column]), terms * np.log(exact), terms)
    last = [np.square(draw.root[-1, -1]).sum() for draw in draws]
    assert_mean(np.log(last), terms * np.log(scale[:, 1, 1]), terms)
    assert_mean(np.abs(cells) < 0.7, terms * (np.abs(points[:, 2, 1]) < 0.7), terms)

    if moves == "gibbs":  # the predictive density is a ratio of evidences
        plain = Coordinates.linear(np.zeros(2), np.ones(2))
        batches = [Predictive(draws[s : s + 50], PRIOR, plain) for s in range(0, count, 50)]
        values = [np.exp(batch.logpdf(NEW[None])[0]) for batch in batches]
        assert_mean(values, joint(5, diagonal)[1], terms)
