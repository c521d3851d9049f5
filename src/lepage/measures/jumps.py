"""The jumps of gamma, stable and generalized gamma measures, as functions of Poisson arrivals.

All three have the Lévy intensity ρ(s) = K·s^(−1−α)·exp(−rate·s), with K = α/Γ(1−α), or K = 1 for
the gamma measure (α = 0). Each sampler turns unit-rate arrivals into jumps. Sizes are logarithms,
since a small α or mass spreads them over more than the range of floats.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Floats, Values

METHODS = ("ferguson-klass", "rosinski", "compound-poisson")
LOG_NO_JUMPS = math.log(750.0)  # past this rate·s, exp(−rate·s) is 0
SPLIT = 2.0  # the series below, the continued fraction above: each needs under 60 terms


@subroutine
def _fraction(alpha: float, y: float) -> float:
    """exp(y)·y^α·Γ(−α, y) for y ≥ SPLIT, by Legendre's continued fraction."""
    rest = 0.0
    for k in range(8 + int(100 / y), 0, -1):
        rest = k * (k + alpha) / (y + 2 * k + 1 + alpha - rest)
    return 1 / (y + 1 + alpha - rest)


@subroutine
def _higher_terms(alpha: float, y: float) -> float:
    """Σ (−y)^k / (k!·(k − α)) over k ≥ 2."""
    term, total = -y, 0.0
    for k in range(2, 30):
        term *= -y / k
        total += term / (k - alpha)
        if abs(term) < 1e-17:
            break
    return total


@subroutine
def _log_upper_gamma(alpha: float, log_y: float, at_split: float) -> float:
    """log Γ(−α, y). Below SPLIT, the integral from y up to there is added term by term."""
    y = math.exp(log_y)
    if y >= SPLIT:
        return math.log(_fraction(alpha, y)) - y - alpha * log_y
    span = log_y - math.log(SPLIT)
    first = -span if alpha == 0 else -math.expm1(alpha * span) / alpha
    rest = at_split + SPLIT * math.expm1((1 - alpha) * span) / (1 - alpha)
    return math.log(first + math.exp(alpha * span) * rest - _higher_terms(alpha, y)) - alpha * log_y


@kernel
def _upper_gamma(alphas: Floats, given: Floats, invert: bool, out: Floats) -> None:
    """log Γ(−α, y) from log y, or the reverse."""
    alpha, at_split = -1.0, 0.0
    for i in range(out.size):
        if alphas[i] != alpha:
            alpha = alphas[i]
            at_split = math.exp(-SPLIT) * _fraction(alpha, SPLIT) + _higher_terms(alpha, SPLIT)
        if not invert:
            out[i] = _log_upper_gamma(alpha, given[i], at_split)
            continue
        # The function is concave, so Newton's steps fall to the root from an upper bound. These
        # come from Γ(−α, y) ≤ exp(−y) above 1, and ≤ 1/4 + (y^(−α) − 1)/α below.
        target = given[i]
        if target < -1:
            log_y = math.log(-target)
        elif alpha == 0:
            log_y = 0.25 - math.exp(target)
        elif target > 700:
            log_y = -(target + math.log(alpha)) / alpha
        else:
            log_y = -math.log1p(alpha * (math.exp(target) - 0.25)) / alpha
        for _ in range(60):
            value = _log_upper_gamma(alpha, log_y, at_split)
            log_y += (value - target) * math.exp(value + alpha * log_y + math.exp(log_y))
            if not abs(value - target) > 1e-8:
                break
        out[i] = log_y


def _apply_upper_gamma(alpha: Values, given: Values, invert: bool) -> Values:
    out = np.empty(np.broadcast(alpha, given).shape)
    alphas, values = (np.full(out.shape, array, float).ravel() for array in (alpha, given))
    _upper_gamma(alphas, values, invert, out.reshape(-1))
    return out[()]


@dataclass(frozen=True)
class Intensity:
    """ρ for mass 1; for another mass, divide the arrivals by it.

    ``alpha`` and ``rate`` broadcast against every argument. Each is positive throughout, or the
    number 0.
    """

    alpha: Values
    rate: Values

    @property
    def _gamma(self) -> bool:
        return np.ndim(self.alpha) == 0 and self.alpha == 0

    @property
    def _stable(self) -> bool:
        return np.ndim(self.rate) == 0 and self.rate == 0

    @property
    def _log_constant(self) -> Values:
        return 0.0 if self._gamma else np.log(self.alpha) - special.gammaln(1 - self.alpha)

    def log_density(self, log_size: Values) -> Values:
        """log ρ(s)."""
        return self._log_constant - (1 + self.alpha) * log_size - self.rate * np.exp(log_size)

    def log_tail(self, log_size: Values) -> Values:
        """log Λ(s), the expected number of jumps above s."""
        if self._stable:
            return -self.alpha * log_size - special.gammaln(1 - self.alpha)
        log_rate = np.log(self.rate)
        upper = _apply_upper_gamma(self.alpha, np.minimum(log_size + log_rate, 700.0), False)
        return self._log_constant + self.alpha * log_rate + upper

    def exponent(self, at: Values) -> Values:
        """Ψ(λ) = ∫ (1 − exp(−λs)) ρ(s) ds."""
        if self._stable:
            return at**self.alpha
        growth = np.log1p(at / self.rate)
        return growth if self._gamma else self.rate**self.alpha * np.expm1(self.alpha * growth)

    def log_moment(self, power: Values, log_size: Values) -> Values:
        """log ∫ s^power ρ(s) ds over the jumps below a size."""
        rise, damping = power - self.alpha, 0.0
        if not self._stable:
            log_rate = np.log(self.rate)
            log_size = np.minimum(log_size, LOG_NO_JUMPS - log_rate)
            y = np.maximum(np.exp(log_size + log_rate), 1e-20)
            damping = np.log(special.gammainc(rise, y) * special.gamma(1 + rise) / y**rise)
        return self._log_constant + rise * log_size - np.log(rise) + damping

    def log_level(self, method: str, arrivals: Values) -> Values:
        """The falling size that a method gives to each arrival, before any further chance."""
        if method == "ferguson-klass" and not self._stable:
            log_rate = np.log(self.rate)
            target = np.log(arrivals) - self._log_constant - self.alpha * log_rate
            return _apply_upper_gamma(self.alpha, target, True) - log_rate
        if not self._gamma:
            return -(np.log(arrivals) + special.gammaln(1 - self.alpha)) / self.alpha
        level = -arrivals - np.log(self.rate)
        # Compound Poisson thins the intensity 1/(s·(1 + s)), whose tail is log(1 + 1/s).
        return level if method == "rosinski" else level - np.log(-np.expm1(-arrivals))

    def log_jumps(self, method: str, arrivals: Floats, rng: np.random.Generator) -> Floats:
        """The jump of each arrival; −∞ where compound Poisson drops it."""
        level = self.log_level(method, arrivals)
        if self._stable or method == "ferguson-klass":
            return level
        log_rate, draws = np.log(self.rate), rng.standard_exponential(level.shape)
        if method == "compound-poisson":
            y = np.exp(np.minimum(level + log_rate, LOG_NO_JUMPS))
            return np.where(draws > (y - np.log1p(y) if self._gamma else y), level, -np.inf)
        if self._gamma:
            return level + np.log(draws)
        cap = np.log(draws) - rng.standard_exponential(level.shape) / self.alpha - log_rate
        return np.minimum(level, cap)

    def log_omitted(self, method: str, cutoff: Values, order: int = 1) -> Values:
        """The log of a cumulant (1: mean, 2: variance) of the jumps that arrive after a cutoff."""
        level = self.log_level(method, cutoff)
        if method == "rosinski" and self._gamma:
            return order * level + math.lgamma(order)
        below = self.log_moment(order, level)
        if method != "rosinski" or self._stable:
            return below
        # The late jumps are the small ones less those that came early, capped: their tail is
        # Λ(s)·(1 − (s/level)^α), which integrates by parts to three terms.
        alpha = self.alpha
        edge = np.exp(order * level + self.log_tail(level) - below)
        early = np.exp(self.log_moment(order + alpha, level) - alpha * level - below)
        return below + np.log1p((alpha * edge - order * early) / (order + alpha))
