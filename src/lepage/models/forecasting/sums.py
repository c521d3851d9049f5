"""The laws of centre + Σ ψⱼ·εⱼ over j ≤ h. Arrays are (step h, draw of the parameters)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lepage.inference.predictive import Noises, Predictive
from lepage.noise.stable import StableNoise
from lepage.numerics.checks import as_floats
from lepage.numerics.law import ContinuousLaw
from lepage.numerics.types import Floats, Seed, Size, Values
from lepage.stable.law import Stable

SAME_SKEW = 5e-4  # that changes a tail's probability by at most 0.1%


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
        sums = Stable(noise.alpha, np.clip(beta, -1, 1), loc, total ** (1 / noise.alpha), "S1").to(
            "S0"
        )
        return cls(scales * sums + centres)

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

    def by_step(self) -> Iterator[Predictive]:
        """The same laws, a run of steps at a time. A run shares its tables of the cdf."""
        laws, first = self.laws, 0
        # Half the log of the ratio of the tails' weights, in which even a faint tail is seen.
        skews = np.arctanh(np.clip(laws.beta, -1 + 1e-16, 1 - 1e-16))
        for step in range(1, len(skews) + 1):
            if step == len(skews) or np.abs(skews[step] - skews[first]).max() > SAME_SKEW:
                thetas = np.column_stack(np.broadcast_arrays(1.0, laws.alpha, laws.beta[first]))
                places = laws.loc[first:step].T, np.log(laws.scale[first:step].T)
                yield Predictive(Noises(StableNoise(), thetas), *places)
                first = step
