"""What censoring adds to the mean of a response."""

from dataclasses import dataclass

import numpy as np

from lepage.inference.predictive import Predictive
from lepage.inference.problem import Problem
from lepage.numerics.progress import progress
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats

PLACES = np.linspace(-12, 12, 1201)  # asinh z; lines between these err by 1e-4 scales
_Z = np.sinh(PLACES)


@dataclass(frozen=True, eq=False)
class Excesses:
    """For each draw of the standard noise Z: E(z − Z)⁺ and E(Z + z)⁺, on a grid of z."""

    tables: Floats  # (draw, side, z)

    @classmethod
    def of(cls, problem: Problem, thetas: Floats) -> "Excesses":
        """Each is the integral of a tail, which beyond the grid follows its power."""
        from scipy.integrate import cumulative_simpson

        tables = np.empty((len(thetas), 2, len(_Z)))
        with progress("Integrating the tails", len(thetas)) as advance:
            for theta, table in zip(thetas, tables, strict=True):
                checkpoint()
                law, powers = problem.law(theta), problem.family.powers(*problem.shapes(theta))
                tails = np.array([law.cdf(_Z), law.sf(-_Z)])
                table[:] = cumulative_simpson(tails * np.cosh(PLACES), x=PLACES, initial=0)
                table += (tails[:, 0] * _Z[-1] / (np.array(powers) - 1))[:, None]
                advance(1)
        return cls(tables)

    def added(self, law: Predictive) -> Floats:
        """By (draw, row): what the lower limit adds, less what the upper one takes."""
        total, scales = np.zeros(law.centres.shape), law.scales
        for side, (sign, limit) in enumerate(zip((1, -1), law.limits, strict=True)):
            for d, z in enumerate(sign * (limit - law.centres) / scales):
                excess = np.interp(z, _Z, self.tables[d, side], left=0) + np.maximum(z - _Z[-1], 0)
                total[d] += sign * scales[d] * excess
        return total
