"""The samplers, on a target whose marginals are known: log-gamma variables, linearly mixed."""

import math

import numpy as np
import pytest
from scipy import special

from lepage.inference.diagnostics import diagnose
from lepage.inference.independence import IndependenceChains, Mixture, adapt
from lepage.inference.nuts import NutsChains
from lepage.numerics.compile import kernel
from lepage.numerics.pointers import address_of

SHAPES = np.array([0.7, 2.0, 9.0])
MIXING = np.array([[1.0, 0.0, 0.0], [3.0, 0.5, 0.0], [-1.0, 2.0, 0.1]])


@kernel
def log_gamma(mixing, point, gradient):
    value = 0.0
    gradient[:] = 0.0
    for i in range(3):
        y = mixing[i, 0] * point[0] + mixing[i, 1] * point[1] + mixing[i, 2] * point[2]
        value += SHAPES[i] * y - math.exp(y)
        for j in range(3):
            gradient[j] += (SHAPES[i] - math.exp(y)) * mixing[i, j]
    return value


class LogGamma:
    data, cost = MIXING, 1e-6

    @property
    def address(self):
        return address_of(log_gamma, MIXING, SHAPES, SHAPES)

    def values(self, points):
        y = np.minimum(points @ MIXING.T, 100)
        return (SHAPES * y - np.exp(y)).sum(axis=1)

    def gradient(self, point):
        gradient = np.empty(3)
        return log_gamma(MIXING, point, gradient), gradient


def nuts(rngs, mode, root, jumps=0):
    chains = NutsChains(LogGamma(), np.tile(mode, (4, 1)), root, root.T[:jumps].copy(), rngs)
    chains.warm_up(lambda _: None)
    return chains


def independence(rngs, mode, root):
    mixture, efficiency = adapt(LogGamma(), Mixture(np.ones(1), mode[None], root[None]), rngs[0])
    assert efficiency > 0.5
    return IndependenceChains(LogGamma(), mixture, mode, rngs)


@pytest.mark.parametrize("make", [nuts, lambda *given: nuts(*given, jumps=3), independence])
def test_moments_and_tails_are_exact(make):
    mode = np.linalg.solve(MIXING, np.log(SHAPES))
    chains = make(np.random.default_rng(1).spawn(4), mode, np.linalg.inv(MIXING) / SHAPES**0.5)
    y = np.array([chains.run(chain, 20_000, 1, lambda _: None) for chain in range(4)]) @ MIXING.T
    for shape, values in zip(SHAPES, np.moveaxis(y, 2, 0), strict=True):
        mean = special.digamma(shape)
        for statistic, expected in (
            (values, mean),
            ((values - mean) ** 2, special.polygamma(1, shape)),
            (1.0 * (values < np.log(special.gammaincinv(shape, 0.01))), 0.01),
        ):
            ess = diagnose({"x": statistic})["ess"].item()
            assert ess > 4000
            assert abs(statistic.mean() - expected) < 4.5 * statistic.std() / math.sqrt(ess)


def test_nuts_is_as_efficient_as_numpyro():
    import jax
    from numpyro.infer import MCMC, NUTS

    def potential(point):
        y = MIXING @ point
        return (jax.numpy.exp(y) - SHAPES * y).sum()

    mode = np.linalg.solve(MIXING, np.log(SHAPES))
    peer = MCMC(
        NUTS(potential_fn=potential, dense_mass=True),
        num_warmup=1000,
        num_samples=20_000,
        progress_bar=False,
    )
    peer.run(jax.random.key(0), init_params=mode)
    theirs = np.asarray(peer.get_samples(), float) @ MIXING.T
    chains = nuts(np.random.default_rng(0).spawn(4), mode, np.linalg.inv(MIXING))
    ours = chains.run(0, 20_000, 1, lambda _: None) @ MIXING.T
    for a, b in zip(ours.T, theirs.T, strict=True):
        ess = diagnose({"ours": a[None], "theirs": b[None]})["ess"]
        assert ess["ours"] > 0.5 * ess["theirs"]
        assert abs(a.mean() - b.mean()) < 4.5 * a.std() * math.sqrt(np.sum(1 / ess))
