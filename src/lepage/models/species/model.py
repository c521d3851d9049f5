"""What a model of species supplies, and its posterior and maximum likelihood.

Every model has a ``share`` in [0, 1] and a positive ``scale``. In two dimensions quadrature beats
sampling: a Fibonacci lattice is moved and stretched until it covers the posterior, however narrow
that is, and then thinned to particles of equal weight. No random numbers are involved.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from lepage.inference.optimise import inverse_root
from lepage.numerics.types import Floats
from lepage.partitions.counts import Counts

NODES, STRIDE = 1597, 987  # consecutive Fibonacci numbers
PARTICLES = 2000
ELITE = 40  # while the weights rest on fewer nodes, the lattice moves to this many best ones
MAX_ROUNDS = 60
STEP = 1e-2  # of the differences that give standard errors, in posterior standard deviations
TIE = 1e-5  # a boundary whose log-likelihood is this near the maximum is the maximum

# Logistic, with a standard deviation of 1.35: wider than the posterior, with heavier tails.
_LATTICE = 0.75 * logit((np.arange(NODES) * np.array([[1], [STRIDE]]) % NODES + 0.5) / NODES)


def spread(prime: int) -> Floats:
    """An evenly spread point of (0, 1) for each particle. Each prime gives an unrelated set."""
    order = np.argsort(np.arange(PARTICLES) * np.sqrt(prime) % 1)
    return (np.argsort(order) + 0.5) / PARTICLES


class Particles(ABC):
    """Equally likely futures of a sample. The methods give one value for each."""

    @abstractmethod
    def parameters(self) -> dict[str, Floats]:
        """The model's parameters, by name."""

    @abstractmethod
    def mean(self, m: float) -> Floats:
        """The mean number of new species in ``m`` more draws."""

    @abstractmethod
    def variance(self, m: float) -> Floats:
        """Its variance."""

    @abstractmethod
    def discovery(self, m: float) -> Floats:
        """The chance that the draw after those is a new species."""

    @abstractmethod
    def unseen(self) -> Floats:
        """The mean number of species not yet seen, which may be infinite."""

    @abstractmethod
    def frequencies(self, length: int) -> Floats:
        """The fitted f_1 to f_length, on a first axis."""


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A model of ``counts``, which leaves f_1 out of its likelihood unless ``singletons``."""

    counts: Counts
    singletons: bool

    title: ClassVar[str]
    share_name: ClassVar[str]  # empty if the share is always 0

    @abstractmethod
    def log_likelihood(self, share: Floats, scale: Floats) -> Floats:
        """The log-likelihood, up to a constant."""

    @abstractmethod
    def log_prior(self, share: Floats, scale: Floats) -> Floats:
        """The prior's log-density in the share and the log of the scale, up to a constant."""

    @abstractmethod
    def particles(self, share: Floats, scale: Floats, exact: bool) -> Particles:
        """The futures at these values; ``exact`` treats every parameter as known."""

    @abstractmethod
    def start(self) -> float:
        """A rough value of the scale."""

    def further_errors(self) -> dict[str, float]:
        """The relative standard errors that parameters have even at a known share and scale."""
        return {}

    def posterior(self) -> tuple[Floats, Floats]:
        """The share and scale of each of ``PARTICLES`` particles."""
        centre, root = np.array([0, np.log(self.start())]), 3 * np.eye(2)
        for _ in range(MAX_ROUNDS):
            nodes = centre[:, None] + root @ _LATTICE
            share, scale = expit(nodes[0]) * bool(self.share_name), np.exp(nodes[1])
            with np.errstate(all="ignore"):
                density = self.log_likelihood(share, scale) + self.log_prior(share, scale)
            density += _log_logistic(nodes[0]) - _log_logistic(_LATTICE / 0.75).sum(axis=0)
            density[~np.isfinite(density)] = -np.inf
            weights = np.exp(density - density.max())
            weights /= weights.sum()
            effective = 1 / (weights @ weights)
            if effective < ELITE:
                weights = (density >= np.sort(density)[-ELITE]) / ELITE
            moved = np.average(nodes, axis=1, weights=weights)
            stretched = np.linalg.cholesky(np.cov(nodes, aweights=weights))
            change = np.linalg.solve(root, np.column_stack([moved - centre, stretched - root]))
            if effective > ELITE and np.abs(change).max() < 0.3:
                picks = np.searchsorted(weights.cumsum(), (np.arange(PARTICLES) + 0.5) / PARTICLES)
                return share[picks], scale[picks]
            centre, root = moved, stretched
        raise ValueError(f"the posterior of the {self.title} model cannot be located")

    def maximum(self) -> tuple[float, float, Floats]:
        """The most likely share and scale, and in two columns a root of their covariance.

        The search takes the share as sin² and the scale as exp, so that a maximum on the share's
        boundary is a smooth one.
        """
        from scipy.optimize import minimize

        shares, scales = self.posterior()
        cloud = np.array([np.arcsin(np.sqrt(shares)), np.log(scales)])
        centre, steps = cloud.mean(axis=1), np.diag(cloud.std(axis=1))

        def natural(z: Floats) -> Floats:
            angle, log_scale = centre[:, None] + steps @ z.reshape(2, -1)
            return np.array([np.sin(angle) ** 2, np.exp(np.clip(log_scale, -30, 80))])

        def loss(z: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return np.nan_to_num(-self.log_likelihood(*natural(z)), nan=np.inf, posinf=np.inf)

        options = {"initial_simplex": np.eye(3, 2), "xatol": 1e-7, "fatol": np.inf}
        best = minimize(lambda z: loss(z)[0], np.zeros(2), method="Nelder-Mead", options=options).x
        offsets = STEP * np.eye(2)
        curvature = [
            [
                loss(best[:, None] + np.transpose([u + v, u - v, v - u, -u - v])) @ [1, -1, -1, 1]
                for v in offsets
            ]
            for u in offsets
        ]
        slopes = natural(best[:, None] + offsets) - natural(best[:, None] - offsets)
        share, scale = natural(best)[:, 0]
        with np.errstate(all="ignore"):
            edge = self.log_likelihood(np.round([share]), np.array([scale]))
        if edge > -loss(best) - TIE:
            share, slopes[0] = round(share), 0
        return float(share), float(scale), slopes @ inverse_root(np.array(curvature))


def _log_logistic(x: Floats) -> Floats:
    return -np.abs(x) - 2 * np.log1p(np.exp(-np.abs(x)))
