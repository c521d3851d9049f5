"""The laws of centre + Σ ψⱼ·εⱼ over j ≤ h. Arrays are (step h, draw of the parameters)."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from lepage.noise.family import Family
from lepage.numerics.checks import as_floats
from lepage.numerics.law import ContinuousLaw
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats, Seed, Size, Values
from lepage.stable.law import Stable

BETA_STEP = 0.005  # steps whose β agree this closely share their integrals; that costs about 0.2%
TAIL_STRATA, FEWEST_STRATA = 20, 2000
LEAST_STUDENT_P = 0.0005  # the strata grow as 1/p
NEGLIGIBLE = 1e-5  # a response this small changes nothing; the first is 1


@dataclass(frozen=True, eq=False)
class StableSums(ContinuousLaw):
    """For each step, the equal mixture of the stable laws that the draws give it."""

    laws: Stable

    @classmethod
    def of(cls, centres: Floats, response: Floats, scales: Floats, noise: Stable) -> "StableSums":
        """The sums of standard ``noise``. In S1, locations and powers of the scales add."""
        terms = (np.where(response == 0, 1e-300, response) * noise).to("S1")
        mass = terms.scale**noise.alpha
        total = np.cumsum(mass, axis=0)
        beta, loc = np.cumsum(terms.beta * mass, axis=0) / total, np.cumsum(terms.loc, axis=0)
        sums = Stable(noise.alpha, beta, loc, total ** (1 / noise.alpha), "S1").to("S0")
        beta = noise.beta + BETA_STEP * np.round((beta - noise.beta) / BETA_STEP)
        return cls(scales * replace(sums, beta=np.clip(beta, -1, 1)) + centres)

    def _mixed(self, log: Floats) -> Values:
        with np.errstate(invalid="ignore"):
            return np.logaddexp.reduce(log, axis=-1) - math.log(log.shape[-1])

    def logpdf(self, x: ArrayLike) -> Values:
        return self._mixed(self.laws.logpdf(as_floats("x", x)[..., None]))

    def logcdf(self, x: ArrayLike) -> Values:
        return self._mixed(self.laws.logcdf(as_floats("x", x)[..., None]))

    def logsf(self, x: ArrayLike) -> Values:
        return self._mixed(self.laws.logsf(as_floats("x", x)[..., None]))

    def support(self) -> tuple[Values, Values]:
        low, high = self.laws.support()
        return low.min(axis=1), high.max(axis=1)

    def mean(self) -> Values:
        return self.laws.mean().mean(axis=1)

    def var(self) -> Values:
        return self.laws.var().mean(axis=1) + self.laws.loc.var(axis=1)

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        generator, laws = np.random.default_rng(rng), self.laws
        steps, draws = laws.loc.shape
        picks = np.arange(steps), generator.integers(draws, size=steps if size is None else size)
        alpha = np.broadcast_to(laws.alpha, (steps, draws))[picks]
        return Stable(alpha, laws.beta[picks], laws.loc[picks], laws.scale[picks]).rvs(
            None, generator
        )

    def _bulk(self) -> tuple[Values, Values]:
        return np.median(self.laws.loc, axis=1), np.median(self.laws.scale, axis=1)

    def _guess(self, p: Floats, upper: bool) -> Values:
        typical = Stable(np.median(self.laws.alpha), np.median(self.laws.beta), *self._bulk())
        return typical.isf(p) if upper else typical.ppf(p)

    def powers(self) -> Floats:
        """The powers of the last step's lower and upper tail, (draw, 2)."""
        alpha, beta = self.laws.alpha, self.laws.beta[-1]
        return np.where((alpha < 2) & (beta != [[1], [-1]]), alpha, np.inf).T

    def shortfalls(self, p: float, tail: str) -> Floats:
        """The expected shortfall, (draw, step)."""
        laws = self.laws
        shapes, places = np.unique(laws.alpha + 1j * laws.beta, return_inverse=True)
        standard = Stable(shapes.real, shapes.imag).expected_shortfall(p, tail)
        return (laws.loc + laws.scale * standard[places].reshape(laws.loc.shape)).T


@dataclass(frozen=True, eq=False)
class StratifiedSums:
    """Sums of Student-t noise, which have no closed form."""

    centres: Floats
    response: Floats
    scales: Floats
    family: Family
    shapes: Floats  # (shape, draw)

    def powers(self) -> Floats:
        """The powers of the lower and upper tail, (draw, 2)."""
        return np.column_stack(self.family.powers(*self.shapes))

    def shortfalls(self, p: float, tail: str) -> Floats:
        """The expected shortfall (draw, step), from a Latin hypercube.

        Each term takes the noise's exact mean within each of many equally likely strata, in a
        random order. The far tail, which simulation would miss or overshoot, then has its right
        weight, and the first step is exact.
        """
        if p < LEAST_STUDENT_P:
            raise ValueError(
                f"with {self.family.name} noise, p must be at least {LEAST_STUDENT_P}, not {p}"
            )
        count = max(TAIL_STRATA, math.ceil(FEWEST_STRATA * p))
        size, rng = round(count / p), np.random.default_rng(0)
        sign, edges = 1 if tail == "lower" else -1, np.arange(1, size + 1) / size
        lower = np.full(self.response.shape, -np.inf)
        for k in np.flatnonzero(self.powers().min(axis=1) > 1):
            checkpoint()
            below = edges * self.family.law(*self.shapes[:, k]).expected_shortfall(edges)
            means, total = sign * size * np.diff(below, prepend=0), np.zeros(size)
            for step, weight in enumerate(self.response[:, k]):
                if abs(weight) > NEGLIGIBLE:
                    total += weight * rng.permutation(means)
                    lower[step:, k] = np.partition(total, count - 1)[:count].mean()
        return (self.centres + self.scales * sign * lower).T
