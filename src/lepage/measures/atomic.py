"""One realisation of a random measure."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lepage.measures.base import Base
from lepage.numerics.checks import as_floats
from lepage.numerics.law import draw_shape
from lepage.numerics.types import Floats, Seed, Size, Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PointFunction = Callable[[NDArray[Any]], ArrayLike]
"""A function of an array of points, which returns one value for each."""


def call_on_arrays(name: str, function: Callable[..., Any], *arrays: NDArray[Any]) -> Floats:
    """The values of a user's function. One that takes only single numbers gets a clear error."""
    try:
        values = function(*arrays)
    except (TypeError, ValueError) as error:
        try:
            function(*(array[len(array) // 2] for array in arrays))
        except (TypeError, ValueError, ArithmeticError):
            raise error from None
        raise ValueError(
            f"{name} must take arrays, but takes only single numbers: use np.exp for math.exp and "
            "np.where for if, or wrap it in np.vectorize(..., otypes=[float])"
        ) from error
    return as_floats(f"{name}'s values", values)


def evaluate(name: str, function: PointFunction | float, points: NDArray[Any]) -> Floats:
    """One float for each point, from a function or a constant."""
    values = (
        call_on_arrays(name, function, points) if callable(function) else as_floats(name, function)
    )
    if values.shape not in ((), (len(points),)):
        raise ValueError(
            f"{name} must give one value for each of {len(points)} points, not shape {values.shape}"
        )
    if np.isnan(values).any():
        where = points[np.argmax(np.isnan(values))]
        raise ValueError(f"{name} must give numbers, not NaN as it does at {where}")
    return np.broadcast_to(values, len(points))


@dataclass(frozen=True, eq=False, repr=False)
class AtomicMeasure:
    """Weights on atoms, and the mean mass of the countless smaller atoms that were not drawn.

    That omitted mass is spread smoothly over the base law, and counts in every result.

    Attributes
    ----------
    atoms
        The locations, along the first axis.
    shares, omitted_share
        The parts of the total mass in each atom and in those omitted; they sum to 1.
    base
        The law of the locations.
    log_total
        The logarithm of the total mass, which may lie outside the range of floats.
    error
        The root of the expected sum of the omitted atoms' squared shares. It bounds the standard
        deviation of the error in any set's mass, as a fraction of the total.
    """

    atoms: NDArray[Any]
    shares: Floats
    omitted_share: float = 0.0
    base: Base = field(default_factory=Base)
    log_total: float = 0.0
    error: float = 0.0
    _spread: Floats | None = None  # of the omitted mass over the nodes of the base, if uneven

    @property
    def total(self) -> float:
        """The mass of the whole space."""
        return float(np.exp(self.log_total))

    @property
    def weights(self) -> Floats:
        """The mass of each atom."""
        return self._mass(self.shares)

    @property
    def omitted(self) -> float:
        """The mass that stands in for the atoms not drawn."""
        return float(self._mass(self.omitted_share))

    def _mass(self, share: Values) -> Values:
        with np.errstate(divide="ignore", over="ignore"):
            return np.sign(share) * np.exp(np.log(np.abs(share)) + self.log_total)

    def __call__(
        self, low: ArrayLike | PointFunction = -np.inf, high: ArrayLike = np.inf
    ) -> Values:
        """The mass of the intervals (low, high], or of the set where a function is true."""
        if callable(low):
            return self.integrate(lambda points: np.asarray(low(points), bool))
        if self.atoms.ndim > 1:
            raise ValueError("intervals need atoms on a line; give the set as a function instead")
        ends = np.array(np.broadcast_arrays(as_floats("low", low), as_floats("high", high)))
        if not np.all(ends[0] <= ends[1]):
            raise ValueError("low and high must be numbers with low ≤ high")
        order = np.argsort(self.atoms)
        first, last = np.searchsorted(self.atoms[order], ends, side="right").reshape(2, -1)
        # Each interval is summed by itself: a difference of running sums would lose small cells.
        cuts = np.column_stack([first, last]).ravel()
        sums = np.add.reduceat(np.append(self.shares[order], 0.0), cuts)[::2]
        levels = self.base.cdf(ends)
        if self._spread is not None:
            levels = np.interp(levels, *self._cumulative_spread(self._spread))
        inside = np.where(first < last, sums, 0.0).reshape(ends.shape[1:])
        return self._mass(inside + self.omitted_share * (levels[1] - levels[0]))

    def _cumulative_spread(self, spread: Floats) -> tuple[Floats, Floats]:
        """The omitted mass's cdf against that of the base."""
        return np.append(0.0, np.cumsum(self.base.rule[1])), np.append(0.0, np.cumsum(spread))

    def integrate(self, function: PointFunction) -> float:
        """∫ f dμ, for a function that takes an array of points."""
        share = evaluate("the function", function, self.atoms) @ self.shares
        if self.omitted_share:
            nodes, weights = self.base.rule
            spread = weights if self._spread is None else self._spread
            share += self.omitted_share * (evaluate("the function", function, nodes) @ spread)
        return float(self._mass(share))

    def normalize(self) -> "AtomicMeasure":
        """The probability measure with the same shape."""
        if self.log_total == -np.inf:
            raise ValueError("this realisation has no mass, so it cannot be normalised")
        return replace(self, log_total=0.0)

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Draws from the normalised measure. Each one from the omitted mass is a fresh point."""
        rng = np.random.default_rng(rng)
        shape = draw_shape(size, each=32.0 * np.prod(self.atoms.shape[1:]))
        shares = np.append(self.normalize().shares, self.omitted_share)
        picks = rng.choice(len(shares), shape, p=shares).ravel()
        fresh = np.flatnonzero(picks == len(self.atoms))
        picks[fresh] += np.arange(len(fresh))
        points = np.concatenate([self.atoms, self._draw_omitted(len(fresh), rng)])
        return points[picks.reshape(shape)]

    def _draw_omitted(self, size: int, rng: np.random.Generator) -> NDArray[Any]:
        if self._spread is None:
            return self.base.draw(size, rng)
        if self.base.quantile is None:
            return rng.choice(self.base.rule[0], size, p=self._spread)
        levels, spread = self._cumulative_spread(self._spread)
        return self.base.quantile(np.interp(rng.random(size), spread, levels))

    def plot(self) -> "Figure":
        """Draw the path x ↦ μ(−∞, x]."""
        from lepage.plots.measures import plot_path

        return plot_path(self)

    def __repr__(self) -> str:
        return (
            f"AtomicMeasure({len(self.atoms):,} atoms, total={self.total:.6g}, "
            f"omitted={self.omitted:.3g}, error={self.error:.2g})"
        )
