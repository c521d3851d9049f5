from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from lepage.inference.independence import IndependenceChains
from lepage.inference.optimise import Maximum
from lepage.inference.transport import bend


def banana(points):
    """The log of a gamma(4) variable, a normal one round its square, and one round that."""
    a, b, c = points.T
    return 4 * a - np.exp(a) - 2 * (b - a * a) ** 2 - 0.5 * (c - b) ** 2


def test_a_bent_proposal_samples_a_curved_ridge_exactly():
    a, rng = np.log(4), np.random.default_rng(0)
    root = np.array([[0.5, 0, 0], [a, 0.5, 0], [a, 0.5, 1]])
    mode = Maximum(np.array([a, a * a, a * a]), 0.0, root, np.zeros(3, bool), True)
    target = SimpleNamespace(values=banana, cost=1e-6)
    law, efficiency = bend(target, mode, [0, 1], rng)
    assert efficiency > 0.8
    x, y, z = IndependenceChains(target, law, mode.point, [rng]).run(0, 20_000, 3, lambda _: None).T
    for values, exact in [
        (np.exp(x), stats.gamma(4)),
        (y - x * x, stats.norm(0, 0.5)),
        (z - y, stats.norm()),
    ]:
        assert stats.kstest(values, exact.cdf).pvalue > 0.001
        assert values.std() == pytest.approx(exact.std(), rel=0.025)
