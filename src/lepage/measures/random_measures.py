"""Completely random measures with any Lévy intensity.

Such a measure puts jumps J at points x, where the pairs (J, x) are Poisson points of intensity
ρ_x(s) ds·base(dx). Disjoint sets get independent masses. A sampler draws the jumps that
arrive before a cutoff, and replaces the rest by their mean.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lepage.measures.arrivals import draw_arrivals
from lepage.measures.atomic import AtomicMeasure, PointFunction, evaluate
from lepage.measures.base import Base
from lepage.measures.given_jumps import GivenIntensity
from lepage.numerics.checks import check_choice, check_memory, check_number, check_range
from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats, Seed, Values

Parameter: TypeAlias = float | PointFunction

# Whatever the tolerance: enough arrivals that a cell of 2% of the base all but surely holds one,
# and enough that the omitted jumps carry no more than 0.1% of the variance.
LEAST_CUTOFF = 512.0
LOG_VARIANCE_SHARE = math.log(1e-3)
RUNGS = 4  # cutoffs tried in each doubling
BYTES_PER_ARRIVAL = 80
BATCH = 2**14  # arrivals whose jumps are solved for together


def split_sum(logs: Floats) -> tuple[Floats, float]:
    """The parts of a sum whose terms are given as logarithms, and the logarithm of that sum."""
    if (top := logs.max()) == -np.inf:
        return np.zeros(len(logs)), top
    terms = np.exp(logs - top)
    return terms / terms.sum(), float(top + np.log(terms.sum()))


@dataclass(frozen=True, init=False)
class RandomMeasure:
    """The completely random measure with any Lévy density ρ, for which ∫ min(s, 1)·ρ ds is finite.

    ``GammaMeasure``, ``StableMeasure`` and ``GeneralizedGammaMeasure`` are cases with closed forms.

    Parameters
    ----------
    levy_density
        A function of an array of jump sizes; or of that and an array of as many locations. It is
        0 where there are no jumps.
    base
        The law of the locations: any SciPy law. The default is uniform on (0, 1).
    fixed
        Further atoms: each location with its mass, or with the law of its mass.
    """

    _: KW_ONLY
    base: Any = None
    fixed: Mapping[Any, Any] = field(default_factory=dict, hash=False)
    _density: Any = field(default=None, init=False, repr=False)

    _methods: ClassVar[tuple[str, ...]] = ("ferguson-klass", "compound-poisson")

    def __init__(
        self,
        levy_density: Callable[..., ArrayLike],
        base: Any = None,
        *,
        fixed: Mapping[Any, Any] | None = None,
    ) -> None:
        if not callable(levy_density):
            raise ValueError(f"levy_density must be a function of the size, not {levy_density!r}")
        vars(self).update(base=base, fixed={} if fixed is None else fixed, _density=levy_density)
        self.__post_init__()
        self._intensity.tail(np.zeros(1))  # refuses a density that makes no measure

    def __post_init__(self) -> None:
        if not hasattr(self.fixed, "items"):
            raise ValueError(f"fixed must map each location to its mass, not be {self.fixed!r}")
        object.__setattr__(self, "fixed", dict(self.fixed))
        self._base, self._fixed_laws  # noqa: B018 (each checks its arguments)

    @cached_property
    def _base(self) -> Base:
        return Base(self.base)

    @cached_property
    def _fixed_laws(self) -> list[Base | float]:
        return [
            check_number("a fixed atom's mass", law, 0, ends="[)")
            if isinstance(law, Real)
            else Base(law)
            for law in self.fixed.values()
        ]

    @cached_property
    def _intensity(self) -> GivenIntensity:
        return GivenIntensity(self._density, self._base)

    @property
    def _homogeneous(self) -> bool:
        return self._intensity.homogeneous

    def _density_at(self, log_size: Floats) -> Values:
        return self._intensity.intensity(log_size) / np.exp(log_size)

    def _tail_at(self, log_size: Floats) -> Values:
        return self._intensity.tail(log_size)

    def _exponent(self, nodes: NDArray[Any], weights: Floats, heights: Floats) -> float:
        """The Laplace exponent of a function with these heights at the nodes of the base."""
        return self._intensity.exponent(heights, weights)

    def _log_omitted(self, method: str, cutoff: float, order: int) -> Floats:
        """The log of each node's part in a cumulant of the mass after the cutoff."""
        return self._intensity.omitted(cutoff, order)

    def _draw_jumps(
        self, method: str, arrivals: Floats, rng: np.random.Generator
    ) -> tuple[NDArray[Any], Floats]:
        """The location and the log of the size of each arrival's jump."""
        parts = [self._intensity.log_level(arrivals[part]) for part in blocks(len(arrivals), BATCH)]
        logs = np.concatenate(parts)
        logs = logs[logs > -np.inf]
        return self._intensity.draw_points(logs, rng), logs

    def levy_density(self, size: ArrayLike) -> Values:
        """The expected number of jumps per unit of size, in the whole space."""
        return self._density_at(np.asarray(np.log(check_range("size", size, 0))))[()]

    def levy_tail(self, size: ArrayLike) -> Values:
        """The expected number of jumps above a size, in the whole space."""
        return self._tail_at(np.asarray(np.log(check_range("size", size, 0))))[()]

    def laplace(self, function: Parameter = 1.0) -> float:
        """The Laplace functional E exp(−∫ f dμ), for a function or a constant f ≥ 0."""

        def at(points: NDArray[Any]) -> Floats:
            return check_range(
                "the function", evaluate("the function", function, points), 0, ends="[]"
            )

        plain = self._homogeneous and not callable(function)
        nodes, weights = (np.zeros(1), np.ones(1)) if plain else self._base.rule
        value = math.exp(-self._exponent(nodes, weights, at(nodes)))
        if self.fixed:
            for height, law in zip(at(np.array(list(self.fixed))), self._fixed_laws, strict=True):
                sizes, weights = (
                    law.rule if isinstance(law, Base) else (np.array([law]), np.ones(1))
                )
                value *= np.exp(-height) ** sizes @ weights
        return float(value)

    @cached_property
    def _known_omitted(self) -> dict[tuple[str, float, int], tuple[Floats, float]]:
        return {}

    def _omitted(self, method: str, cutoff: float, order: int) -> tuple[Floats, float]:
        """A cumulant of the mass after the cutoff: its spread over the base, and its logarithm."""
        if (key := (method, cutoff, order)) not in self._known_omitted:
            self._known_omitted[key] = split_sum(self._log_omitted(method, cutoff, order))
        return self._known_omitted[key]

    def _cutoff(self, method: str, tolerance: float) -> float:
        # The jumps after the first arrival give a size and a variance that are never infinite.
        typical, variance = (self._omitted("ferguson-klass", 1.0, order)[1] for order in (1, 2))
        allowed = min(2 * (math.log(tolerance) + typical), variance + LOG_VARIANCE_SHARE)

        def cutoff(rung: int) -> float:
            return LEAST_CUTOFF * 2 ** (rung / RUNGS)

        def enough(rung: int) -> bool:
            return self._omitted(method, cutoff(rung), 2)[1] <= allowed

        return cutoff(0 if enough(0) else bisect_left(range(48 * RUNGS), True, key=enough))

    def sample(
        self, tolerance: float = 1e-3, method: str = "ferguson-klass", rng: Seed = None
    ) -> AtomicMeasure:
        """Draw one realisation.

        Parameters
        ----------
        tolerance
            The omitted jumps are replaced by their mean. The standard deviation of the error that
            this leaves is at most this fraction of a typical total mass.
        method
            ``"ferguson-klass"`` inverts the Lévy tail, so that a homogeneous measure's jumps come
            largest first. ``"rosinski"`` caps stable jumps at random, and ``"compound-poisson"``
            thins them, keeping all jumps above a size. The three give the same law. For
            a density of your own the first and the last are one, and there is no ``"rosinski"``.
        rng
            A seed or a generator.
        """
        rng = np.random.default_rng(rng)
        check_choice("method", method, self._methods)
        cutoff = self._cutoff(method, check_number("tolerance", tolerance, 0, 1))
        job = f"at tolerance {tolerance:g}, a realisation of at least {cutoff:.3g} jumps"
        check_memory(job, cutoff * BYTES_PER_ARRIVAL)
        atoms, logs = self._draw_jumps(method, draw_arrivals(cutoff, rng), rng)
        if self.fixed:
            sizes = [v.draw(1, rng)[0] if isinstance(v, Base) else v for v in self._fixed_laws]
            with np.errstate(divide="ignore"):
                logs = np.append(
                    logs, np.log(check_range("a fixed atom's mass", sizes, 0, ends="[)"))
                )
            atoms = np.concatenate([atoms, list(self.fixed)])
        spread, log_omitted = self._omitted(method, cutoff, 1)
        shares, log_total = split_sum(np.append(logs, log_omitted))
        kept = np.flatnonzero(shares[:-1])
        log_var = self._omitted(method, cutoff, 2)[1]
        error = math.exp(log_var / 2 - log_total) if log_var > -math.inf else 0.0
        uneven = None if self._homogeneous or not shares[-1] else spread
        return AtomicMeasure(
            atoms[kept], shares[kept], float(shares[-1]), self._base, log_total, error, uneven
        )
