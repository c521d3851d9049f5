"""The default forecast: the generalized gamma model, with an allowance for its being wrong.

Its futures are averaged, quantile by quantile, with those of the smooth community, which assumes no
law. The model counts for about half while it fits the rare species, and for nothing once it plainly
does not. Every future is a rising, concave curve, and so is each quantile of their average.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel

from lepage.models.species.community import Community
from lepage.models.species.model import PARTICLES, Particles, scores
from lepage.numerics.types import Floats, Ints

CHECKED = 6  # the rare counts by which the model's fit is judged
TRUST = 0.55  # the model's weight while it fits
MISFIT = 60.0  # the χ² of those counts that halves its weight: ten times what chance gives
WIDER = 1.2  # Laplace's method understates the errors of real forecasts by this factor
# The least error of the log rate of discovery is that of the knots below. Past the greatest, a
# log-normal law of fixed mean no longer widens upwards.
ERRORS = (1e-4, 2.5)
# No curve quite stops: for each factor e in the size it gains these shares of the singletons and of
# its own total. That is too little to matter, but outweighs the rounding errors of a quantile, and
# the drift of a beta-binomial law's skewness with its trials.
LEAST_GAIN = (1e-5, 1e-4)
KNOTS = 36 * np.linspace(0, 1, 401) ** 3  # log(1 + m/n), up to the limit of m
NODES = np.linspace(-3.5, 3.5, 29)  # the normal scores at which curves are tabulated


@dataclass(frozen=True, eq=False)
class _Curves:
    """The smooth community's rate of discovery at each of ``NODES``, a power law between knots."""

    community: Community

    @cached_property
    def _log_rates(self) -> Floats:
        community, counts = self.community, self.community.counts
        rates, times = community.rates, np.expm1(KNOTS)[:, None]
        found, finding = np.exp(-rates) * -np.expm1(-rates * times), np.exp(-rates * (1 + times))
        found[0] = rates * finding[0]  # its limit, up to a factor
        total, change = community.deviations(found), community.deviations(rates * finding)
        rate = np.maximum(rates * finding @ community.species, 1e-300)
        # Give the rate that part of its error which adds to the error of the total so far.
        error = (total * change).sum(axis=1) / np.maximum(np.linalg.norm(total, axis=1), 1e-300)
        spread = np.clip(WIDER * error / rate, *ERRORS)[:, None]
        logs = np.log(rate / counts.n)[:, None] + spread * NODES - spread**2 / 2
        gained = np.cumsum(np.exp(logs + KNOTS[:, None]) * np.gradient(KNOTS)[:, None], axis=0)
        least = LEAST_GAIN[0] * np.exp(logs[0]) + LEAST_GAIN[1] * gained
        logs = np.maximum(logs, np.log(least + 1e-300) - KNOTS[:, None])
        return np.minimum.accumulate(np.minimum(logs, 0 if counts.units is None else np.inf))

    def _piece(self, knot: Ints | int, length: Floats | float) -> tuple[Floats, Floats]:
        """The species found over ``length`` from a knot, and the rate at its end."""
        start, span = self._log_rates[knot], np.asarray(length)[..., None]
        fall = span * (self._log_rates[knot + 1] - start) / np.diff(KNOTS)[knot, None]
        draws = self.community.counts.n * np.exp(KNOTS[knot, None]) * span
        return draws * np.exp(start) * exprel(span + fall), np.exp(start + fall)

    @cached_property
    def totals(self) -> Floats:
        """The species found by each knot."""
        pieces = self._piece(np.arange(KNOTS.size - 1), np.diff(KNOTS))[0]
        return np.pad(pieces.cumsum(axis=0), ((1, 0), (0, 0)))

    def at(self, m: float) -> tuple[Floats, Floats]:
        """The species found in ``m`` more draws, and the rate then."""
        clock = np.log1p(m / self.community.counts.n)
        knot = int(np.searchsorted(KNOTS, clock, "right")) - 1
        found, rate = self._piece(knot, clock - KNOTS[knot])
        return self.totals[knot] + found, rate


@dataclass(frozen=True, eq=False)
class Allowance(Particles):
    """The futures of a ``model``, averaged with those of the ``community``."""

    model: Particles
    community: Community

    @cached_property
    def _curves(self) -> _Curves:
        return _Curves(self.community)

    @cached_property
    def weight(self) -> float:
        """The model's share in the average."""
        fitted = self.model.frequencies(CHECKED).mean(axis=1)
        misfit = ((self.community.counts.head(CHECKED) - fitted) ** 2 / (fitted + 1)).sum()
        return TRUST / (1 + (misfit / MISFIT) ** 2)

    def _average(self, modelled: Floats, smooth: Floats) -> Floats:
        ranked = np.interp(scores(PARTICLES), NODES, np.sort(smooth))
        return self.weight * np.sort(modelled) + (1 - self.weight) * ranked

    def parameters(self) -> dict[str, Floats]:
        return self.model.parameters()

    def mean(self, m: float) -> Floats:
        return self._average(self.model.mean(m), self._curves.at(m)[0])

    def discovery(self, m: float) -> Floats:
        return self._average(self.model.discovery(m), self._curves.at(m)[1])

    def unseen(self) -> Floats:
        return self._average(self.model.unseen(), self._curves.totals[-1])

    def frequencies(self, length: int) -> Floats:
        return self.model.frequencies(length)
