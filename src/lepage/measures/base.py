"""The base law of a random measure: where its atoms fall."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lepage.numerics.law import Law
from lepage.numerics.types import Floats, Values

NODES = 4096  # of the quadrature; the mass of a set given by a rule is off by about 1/NODES
RANDOM_NODES = 65536  # for a law without quantiles, such as a multivariate one
REACH = 3.1  # of the tanh-sinh rule: its last node is 1e-15 from each end


@cache
def _unit_rule() -> tuple[Floats, Floats]:
    t = np.linspace(-REACH, REACH, NODES)
    nodes = 1 / (1 + np.exp(-np.pi * np.sinh(t)))
    weights = np.cosh(t) * nodes * nodes[::-1]
    return nodes, weights / weights.sum()


@dataclass(frozen=True)
class Base:
    """A SciPy law (frozen, or a random variable), one of ours, or None for uniform on (0, 1)."""

    law: Any = None

    def __post_init__(self) -> None:
        if not (self.law is None or hasattr(self.law, "rvs") or hasattr(self.law, "sample")):
            raise ValueError(f"expected a law such as scipy.stats.norm(0, 1), not {self.law!r}")

    def draw(self, size: int, rng: np.random.Generator) -> NDArray[Any]:
        """Points, one along each index of the first axis."""
        if self.law is None:
            return rng.random(size)
        if isinstance(self.law, Law):
            return self.law.rvs(size, rng)
        if not hasattr(self.law, "rvs"):
            return self.law.sample(size, rng=rng)
        # SciPy's multivariate laws drop the first axis of a single draw.
        return np.asarray(self.law.rvs(size=max(size, 2), random_state=rng))[:size]

    def cdf(self, x: Values) -> Values:
        """The probability up to ``x``."""
        return np.clip(x, 0, 1) if self.law is None else self.law.cdf(x)

    def point_masses(self, points: NDArray[Any]) -> Floats:
        """The probability of each point: 0 unless it is an atom."""
        if hasattr(self.law, "pmf"):
            return np.reshape(self.law.pmf(points), len(points))
        if not (self.law is None or hasattr(self.law, "pdf")):
            draws = self.draw(NODES, np.random.default_rng(0))
            if len(np.unique(draws, axis=0)) < NODES:
                raise ValueError("the base has atoms, so its pmf is needed, and it has none")
        return np.zeros(len(points))

    @property
    def quantile(self) -> Any:
        """The quantile function, or None if the law has none."""
        if self.law is None:
            return np.asarray
        return getattr(self.law, "ppf", None) or getattr(self.law, "icdf", None)

    @cached_property
    def rule(self) -> tuple[NDArray[Any], Floats]:
        """Nodes and weights that integrate against the law."""
        if self.quantile is None:
            nodes = self.draw(RANDOM_NODES, np.random.default_rng(0))
            return nodes, np.full(RANDOM_NODES, 1 / RANDOM_NODES)
        levels, weights = _unit_rule()
        nodes = self.quantile(levels)
        if len(values := np.unique(nodes)) < NODES / 2:  # a discrete law: sum it exactly
            return values, np.diff(self.cdf(values), prepend=0.0)
        return nodes, weights
