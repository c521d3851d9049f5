"""The gamma, stable and generalized gamma measures, whose jumps have closed forms."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lepage.measures.atomic import AtomicMeasure, evaluate
from lepage.measures.jumps import METHODS, Intensity
from lepage.measures.random_measures import Parameter, RandomMeasure, split_sum
from lepage.numerics.checks import check_number, check_range
from lepage.numerics.special import log_gamma_draws
from lepage.numerics.types import Floats, Seed, Values


class _Family(RandomMeasure):
    """What the three share. A parameter that one lacks is 0."""

    _methods = METHODS

    def __post_init__(self) -> None:
        for name, high in self._ranges.items():
            if not callable(value := getattr(self, name)):
                # Without a rate, a measure that has an α is the stable one.
                ends = "[)" if name == "rate" and "alpha" in self._ranges else "()"
                object.__setattr__(self, name, check_number(name, value, 0, high, ends))
        super().__post_init__()

    @property
    def _ranges(self) -> dict[str, float]:
        highs = {"alpha": 1.0, "mass": math.inf, "rate": math.inf}
        return {name: high for name, high in highs.items() if hasattr(self, name)}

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

    def _over_sizes(self, log_function: Any, log_size: Floats) -> Values:
        weights, mass, intensity = self._averaging
        return (mass * np.exp(log_function(intensity, log_size[..., None]))) @ weights

    def _density_at(self, log_size: Floats) -> Values:
        return self._over_sizes(Intensity.log_density, log_size)

    def _tail_at(self, log_size: Floats) -> Values:
        return self._over_sizes(Intensity.log_tail, log_size)

    def _exponent(self, nodes: NDArray[Any], weights: Floats, heights: Floats) -> float:
        mass, intensity = self._at(nodes)
        return (mass * intensity.exponent(heights)) @ weights

    def _log_omitted(self, method: str, cutoff: float, order: int) -> Floats:
        weights, mass, intensity = self._averaging
        logs = intensity.log_omitted(method, cutoff / mass, order) + np.log(mass)
        with np.errstate(divide="ignore"):
            return logs + np.log(weights)

    def _draw_jumps(
        self, method: str, arrivals: Floats, rng: np.random.Generator
    ) -> tuple[NDArray[Any], Floats]:
        atoms = self._base.draw(len(arrivals), rng)
        mass, intensity = self._at(atoms)
        return atoms, intensity.log_jumps(method, arrivals / mass, rng)


@dataclass(frozen=True)
class GammaMeasure(_Family):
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
class GeneralizedGammaMeasure(_Family):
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
class StableMeasure(_Family):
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
        (stick, left), log_sum = split_sum(logs)
        return AtomicMeasure(
            np.concatenate([self._base.draw(1, rng), rest.atoms]),
            np.append(stick, left * rest.shares),
            left * rest.omitted_share,
            self._base,
            rest.log_total + log_sum - logs[1],
            left * rest.error,
        )
