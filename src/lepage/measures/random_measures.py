"""Completely random measures: gamma, stable and generalized gamma.

Such a measure puts jumps J at points x, where the pairs (J, x) are Poisson points of intensity
mass(x)·ρ_x(s) ds·base(dx). Disjoint sets get independent masses. A sampler draws the jumps that
arrive before a cutoff, and replaces the rest by their mean.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lepage.measures.arrivals import draw_arrivals
from lepage.measures.atomic import AtomicMeasure, PointFunction, evaluate
from lepage.measures.base import Base
from lepage.measures.jumps import METHODS, Intensity
from lepage.numerics.checks import check_choice, check_memory, check_number, check_range
from lepage.numerics.special import log_gamma_draws
from lepage.numerics.types import Floats, Seed, Values

Parameter: TypeAlias = float | PointFunction

# Whatever the tolerance: enough arrivals that a cell of 2% of the base all but surely holds one,
# and enough that the omitted jumps carry no more than 0.1% of the variance.
LEAST_CUTOFF = 512.0
LOG_VARIANCE_SHARE = math.log(1e-3)
RUNGS = 4  # cutoffs tried in each doubling
BYTES_PER_ARRIVAL = 80


def _shares(logs: Floats) -> tuple[Floats, float]:
    """The parts of a sum whose terms are given as logarithms, and the logarithm of that sum."""
    top = logs.max()
    terms = np.exp(logs - top)
    return terms / terms.sum(), float(top + np.log(terms.sum()))


@dataclass(frozen=True)
class RandomMeasure:
    """What the three families share. A parameter that a family lacks is 0."""

    _: KW_ONLY
    base: Any = None
    fixed: Mapping[Any, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name, high in self._ranges.items():
            if not callable(value := getattr(self, name)):
                # Without a rate, a measure that has an α is the stable one.
                ends = "[)" if name == "rate" and "alpha" in self._ranges else "()"
                object.__setattr__(self, name, check_number(name, value, 0, high, ends))
        if not hasattr(self.fixed, "items"):
            raise ValueError(f"fixed must map each location to its mass, not be {self.fixed!r}")
        object.__setattr__(self, "fixed", dict(self.fixed))
        self._base, self._fixed_laws  # noqa: B018 (each checks its arguments)

    @property
    def _ranges(self) -> dict[str, float]:
        highs = {"alpha": 1.0, "mass": math.inf, "rate": math.inf}
        return {name: high for name, high in highs.items() if hasattr(self, name)}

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
    def _homogeneous(self) -> bool:
        return not any(callable(getattr(self, name)) for name in self._ranges)

    def _at(self, points: NDArray[Any]) -> tuple[Values, Intensity]:
        """The mass and the intensity at each point."""
        found: dict[str, Values] = {"alpha": 0.0, "rate": 0.0}
        for name, high in self._ranges.items():
            value = getattr(self, name)
            if callable(value):
                ends = "[)" if name == "mass" else "()"
                value = check_range(name, evaluate(name, value, points), 0, high, ends)
            found[name] = value
        return np.maximum(found["mass"], 1e-290), Intensity(found["alpha"], found["rate"])

    @cached_property
    def _averaging(self) -> tuple[Floats, Values, Intensity]:
        """Weights that average over the base, with the mass and intensity at their nodes."""
        nodes, weights = (np.zeros(1), np.ones(1)) if self._homogeneous else self._base.rule
        return weights, *self._at(nodes)

    def _over_sizes(self, log_function: Any, size: ArrayLike) -> Values:
        weights, mass, intensity = self._averaging
        log_size = np.log(check_range("size", size, 0))[..., None]
        return (mass * np.exp(log_function(intensity, log_size))) @ weights

    def levy_density(self, size: ArrayLike) -> Values:
        """The expected number of jumps per unit of size, in the whole space: mass·ρ(size)."""
        return self._over_sizes(Intensity.log_density, size)

    def levy_tail(self, size: ArrayLike) -> Values:
        """The expected number of jumps above a size, in the whole space."""
        return self._over_sizes(Intensity.log_tail, size)

    def laplace(self, function: Parameter = 1.0) -> float:
        """The Laplace functional E exp(−∫ f dμ), for a function or a constant f ≥ 0."""

        def at(points: NDArray[Any]) -> Floats:
            return check_range(
                "the function", evaluate("the function", function, points), 0, ends="[]"
            )

        plain = self._homogeneous and not callable(function)
        nodes, weights = (np.zeros(1), np.ones(1)) if plain else self._base.rule
        mass, intensity = self._at(nodes)
        value = math.exp(-(mass * intensity.exponent(at(nodes))) @ weights)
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
            weights, mass, intensity = self._averaging
            logs = intensity.log_omitted(method, cutoff / mass, order) + np.log(mass)
            with np.errstate(divide="ignore"):
                self._known_omitted[key] = _shares(logs + np.log(weights))
        return self._known_omitted[key]

    def _cutoff(self, method: str, tolerance: float) -> float:
        # The jumps after the first arrival give a size and a variance that are never infinite.
        typical, variance = (self._omitted(METHODS[0], 1.0, order)[1] for order in (1, 2))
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
            thins them, keeping all jumps above a size. The three give the same law.
        rng
            A seed or a generator.
        """
        rng = np.random.default_rng(rng)
        check_choice("method", method, METHODS)
        cutoff = self._cutoff(method, check_number("tolerance", tolerance, 0, 1))
        job = f"at tolerance {tolerance:g}, a realisation of at least {cutoff:.3g} jumps"
        check_memory(job, cutoff * BYTES_PER_ARRIVAL)
        arrivals = draw_arrivals(cutoff, rng)
        atoms = self._base.draw(len(arrivals), rng)
        mass, intensity = self._at(atoms)
        logs = intensity.log_jumps(method, arrivals / mass, rng)
        if self.fixed:
            sizes = [v.draw(1, rng)[0] if isinstance(v, Base) else v for v in self._fixed_laws]
            with np.errstate(divide="ignore"):
                logs = np.append(
                    logs, np.log(check_range("a fixed atom's mass", sizes, 0, ends="[)"))
                )
            atoms = np.concatenate([atoms, list(self.fixed)])
        spread, log_omitted = self._omitted(method, cutoff, 1)
        shares, log_total = _shares(np.append(logs, log_omitted))
        kept = np.flatnonzero(shares[:-1])
        error = math.exp(self._omitted(method, cutoff, 2)[1] / 2 - log_total)
        uneven = None if self._homogeneous else spread
        return AtomicMeasure(
            atoms[kept], shares[kept], float(shares[-1]), self._base, log_total, error, uneven
        )


@dataclass(frozen=True)
class GammaMeasure(RandomMeasure):
    """The gamma measure: ρ(s) = exp(−rate·s)/s, with mass > 0 and rate > 0.

    A set A has mass Gamma(mass·base(A))/rate. Normalised, a realisation is a Dirichlet process
    with θ = mass.

    Parameters
    ----------
    mass, rate
        Numbers, or functions of an array of locations.
    base
        The law of the locations: any SciPy law. The default is uniform on (0, 1).
    fixed
        Further atoms: each location with its mass, or with the law of its mass.
    """

    mass: Parameter = 1.0
    rate: Parameter = 1.0


@dataclass(frozen=True)
class GeneralizedGammaMeasure(RandomMeasure):
    """The generalized gamma measure: ρ(s) = α·s^(−1−α)·exp(−rate·s)/Γ(1−α), with 0 < α < 1.

    Its Laplace exponent is mass·((λ + rate)^α − rate^α), and its total mass is
    ``PositiveTemperedStable(alpha, mass, rate)``. Many texts leave out the leading α of ρ; their
    mass is α times ours. The parameters are as for ``GammaMeasure``; a rate of 0 gives the stable
    measure.
    """

    alpha: Parameter
    mass: Parameter = 1.0
    rate: Parameter = 1.0


@dataclass(frozen=True)
class StableMeasure(RandomMeasure):
    """The stable measure: ρ(s) = α·s^(−1−α)/Γ(1−α), with 0 < α < 1.

    Its Laplace exponent is mass·λ^α. Normalised, a realisation is a Pitman–Yor process with
    θ = 0. The parameters are as for ``GammaMeasure``.
    """

    alpha: Parameter
    mass: Parameter = 1.0

    def sample_tilted(
        self,
        theta: float,
        tolerance: float = 1e-3,
        method: str = "ferguson-klass",
        rng: Seed = None,
    ) -> AtomicMeasure:
        """Draw from this measure's law reweighted by (total mass)^(−θ), for θ > −α.

        Normalised, the result is a Pitman–Yor process (α, θ). The other arguments are those of
        ``sample``.
        """
        alpha, mass = self.alpha, self.mass
        if callable(alpha) or callable(mass) or self.fixed:
            raise ValueError("tilting needs constant parameters and no fixed atoms")
        rng = np.random.default_rng(rng)
        theta = check_number("theta", theta, -alpha)
        if theta >= alpha:
            # total^(−θ) is a gamma mixture of exp(−rate·total), and the rate only sets the unit.
            size = rng.standard_gamma(theta / alpha)
            tempered = GeneralizedGammaMeasure(alpha, size, base=self.base)
            drawn = tempered.sample(tolerance, method, rng)
            log_total = drawn.log_total + math.log(mass / size) / alpha
            return replace(drawn, log_total=log_total, base=self._base)
        # Without its first stick, Beta(1 − α, θ + α) of the total, the measure has tilt θ + α.
        rest = self.sample_tilted(theta + alpha, tolerance, method, rng)
        logs = log_gamma_draws(np.array([1 - alpha, theta + alpha]), rng)
        (stick, left), log_sum = _shares(logs)
        return AtomicMeasure(
            np.concatenate([self._base.draw(1, rng), rest.atoms]),
            np.append(stick, left * rest.shares),
            left * rest.omitted_share,
            self._base,
            rest.log_total + log_sum - logs[1],
            left * rest.error,
        )
