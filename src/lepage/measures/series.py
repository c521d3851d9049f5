"""The Poisson series of a stable law, with a normal law for its residual.

With unit-rate Poisson arrivals Γ and independent weights W, the centred sum of W·Γ^(−1/α) is
stable. The terms past a cutoff, the residual, are nearly normal (Riabiz, Ardeshiri and Godsill).
So with normal weights a stable variable is normal given a handful of arrivals, and any algorithm
for Gaussian noise can work with stable noise.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lepage.measures import residual as inversion
from lepage.measures import weights as formulas
from lepage.measures.arrivals import draw_arrival_sets
from lepage.measures.base import Base
from lepage.measures.weight_law import WeightLaw, Weights, skew_and_scale
from lepage.numerics.checks import as_floats, check_count, check_memory, check_number, check_range
from lepage.numerics.law import draw_shape
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Seed, Size, Values
from lepage.stable.law import Stable

BYTES_PER_ARRIVAL = 40
ARRIVALS_PER_TASK = 2**17
MAX_TERMS = 1e11  # in one call: about half an hour of one core


@dataclass(frozen=True)
class PoissonSeries:
    """A stable law as  shift + Σ W·Γ^(−1/α) + N(0, residual_var),  over arrivals Γ ≤ cutoff.

    Parameters
    ----------
    law
        A ``Stable`` with α < 2. It sets the normal weights W.
    cutoff
        The expected number of terms kept. The default keeps the Kolmogorov distance near or below
        1e-3; ``from_tolerance`` chooses it for another distance.
    """

    law: Stable
    cutoff: float = 10.0
    _given: Weights | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.law, Stable):
            raise ValueError(f"law must be a Stable, not {self.law!r}")
        for name in ("alpha", "beta", "loc", "scale"):
            check_number(f"the law's {name}", getattr(self.law, name))
        if self.law.alpha == 2:
            raise ValueError("alpha must be below 2: the normal law has no Poisson series")
        object.__setattr__(self, "cutoff", check_number("cutoff", self.cutoff, 0))

    @classmethod
    def from_weights(
        cls, alpha: float, mean: float, sd: float, cutoff: float = 10.0, loc: float = 0.0
    ) -> "PoissonSeries":
        """The series with weights N(mean, sd²), moved to the S1 location ``loc``."""
        alpha = check_number("alpha", alpha, 0, 2)
        given = Weights(check_number("mean", mean), check_number("sd", sd, 0, ends="[)"))
        if given.mean == given.sd == 0:
            raise ValueError("the weights' mean and sd cannot both be 0")
        beta, scale = formulas.stable_from_weights(alpha, given.mean, given.sd)
        return cls(Stable(alpha, beta, loc, scale, "S1"), cutoff, _given=given)

    @classmethod
    def from_weight_law(
        cls, alpha: float, weights: Any, cutoff: float = 10.0, loc: float = 0.0
    ) -> "PoissonSeries":
        """The series whose weights follow a SciPy law for which E|W|^α is finite."""
        alpha, base = check_number("alpha", alpha, 0, 2), Base(weights)
        if weights is None or base.quantile is None:
            raise ValueError(f"weights must be a law on the line, not {weights!r}")
        other = WeightLaw(base)
        powers = other.powers(alpha)
        check_number("the weights' E|W|^alpha", powers.sum(), 0)
        beta, scale = skew_and_scale(alpha, powers)
        given = Weights(*other.mean_and_sd(), other)
        return cls(Stable(alpha, beta, loc, scale, "S1"), cutoff, _given=given)

    @classmethod
    def from_tolerance(cls, law: Stable, tolerance: float) -> "PoissonSeries":
        """The series with the least cutoff, to 1%, whose Kolmogorov distance is within tolerance.

        The cutoff is at least 1.
        """
        tolerance = check_number("tolerance", tolerance, 1e-100, 1)
        series = cls(law, 1.0)
        if (excess := series.kolmogorov_distance() / tolerance) <= 1:
            return series
        # The distance falls roughly as a power of the cutoff: secants in the logs, in a bracket.
        low, high, at, power = 0.0, math.inf, 0.0, 4 / law.alpha - 1
        while high - low > 0.01:
            step = np.clip(at + math.log(excess) / power, low + 0.005, high - 0.005) - at
            at, before = at + float(step), excess
            excess = max(series._distance(math.exp(at)) / tolerance, 1e-200)
            power = max(math.log(before / excess) / step, 0.25)
            low, high = (at, high) if excess > 1 else (low, at)
        return cls(law, math.exp(high))

    @cached_property
    def _weights(self) -> Weights:
        if self._given is not None:
            return self._given
        mean, sd = formulas.weights_from_stable(self.law.alpha, self.law.beta)
        return Weights(mean * self.law.scale, sd * self.law.scale)

    @property
    def weight_mean(self) -> float:
        """The mean of the weights."""
        return self._weights.mean

    @property
    def weight_sd(self) -> float:
        """The standard deviation of the weights; 0 at |β| = 1."""
        return self._weights.sd

    @property
    def residual_mean(self) -> float:
        """The mean of the residual, which holds the whole centring of the series."""
        return formulas.residual_mean(self.law.alpha, self.weight_mean, self.cutoff)

    @property
    def residual_var(self) -> float:
        """The variance of the residual; infinite if that of the weights is."""
        if self.weight_sd == math.inf:
            return math.inf
        return formulas.residual_var(self.law.alpha, self.weight_mean, self.weight_sd, self.cutoff)

    @cached_property
    def shift(self) -> float:
        """The constant beside the kept terms: the residual's mean, and the move to the location."""
        law, (mean, sd, other) = self.law, self._weights
        if other is not None or (law.parameterization == "S1" and law.alpha != 1):
            return law.loc + self._weights.centre(law.alpha, self.cutoff)
        return float(law.to("S0").loc) + formulas.centre(law.alpha, mean, sd, self.cutoff)

    def residual_cumulant(self, order: int, upper: float = math.inf) -> float:
        """A cumulant of the terms between the cutoff and ``upper``; 1 is the mean, 2 the variance.

        For α ≥ 1 the terms carry the centring of the first ⌊upper⌋ arrivals.
        """
        order, (mean, sd, other) = check_count("order", order, 1, 150), self._weights
        alpha, upper = self.law.alpha, self._check_upper(upper)
        if order == 1 and alpha >= 1:
            unmatched = (
                formulas.power_integral(1 / alpha, upper // 1, upper) if upper < 2**53 else 0
            )
            return self.residual_mean + mean * unmatched
        moments = [1.0, mean]
        for k in range(1, order):
            moments.append(mean * moments[k] + k * sd**2 * moments[k - 1])
        if other is not None and order > 2:
            known = hasattr(other.base.law, "moment")
            moments[-1] = (other.base.law if known else other).moment(order)
        return float(moments[-1]) * formulas.power_integral(order / alpha, self.cutoff, upper)

    def _check_upper(self, upper: float) -> float:
        return check_number("upper", upper, max(self.cutoff, 1), math.inf, "[]")

    def residual_log_cf(self, t: ArrayLike, upper: float = math.inf) -> Values:
        """The exact log characteristic function of the residual, or of its part to ``upper``."""
        t, alpha, mean = as_floats("t", t), self.law.alpha, self.residual_cumulant(1, upper)
        series = self._weights.cumulant_series(alpha, self.cutoff, t, 2)
        if upper < math.inf:
            series = series - self._weights.cumulant_series(alpha, upper, t, 2)
        return 1j * mean * t + series

    def xi(self, s: ArrayLike) -> Values:
        """ξ, where the standardised residual has characteristic function exp(−s²/2 + ξ(s)).

        It is real if the weights are symmetric about 0, and complex otherwise.
        """
        alpha, cutoff, weights = self.law.alpha, self.cutoff, self._weights
        # ξ at one cutoff is a rescaling of that at cutoff 1, where nothing underflows.
        var = formulas.residual_var(alpha, weights.mean, weights.sd, 1.0)
        t = np.asarray(as_floats("s", s) / math.sqrt(cutoff * var))
        values = cutoff * weights.cumulant_series(alpha, 1.0, t, 3)
        symmetric = weights.law.symmetric if weights.law else weights.mean == 0
        return values.real if symmetric else values

    def delta(self, s: ArrayLike) -> Values:
        """Δ = ξ(s)/(cutoff·t), with t = (2 − α)·s²/(2α·cutoff)."""
        square = np.maximum(as_floats("s", s) ** 2, 1e-300)
        return self.xi(s) / square * (2 * self.law.alpha / (2 - self.law.alpha))

    @cached_property
    def _standard(self) -> Stable:
        """The law at scale 1, with its origin where the cdf is steepest."""
        alpha = self.law.alpha
        return Stable(alpha, self.law.beta, parameterization="S1" if alpha < 0.75 else "S0")

    def _excess(self, cutoff: float, t: Floats) -> Values:
        """The standard law's log characteristic function, less that of its cut series."""
        return self._weights.cumulant_series(self.law.alpha, cutoff, t / self.law.scale, 3)

    def _cf_difference(self, cutoff: float) -> tuple[Floats, inversion.Complexes]:
        excess = partial(self._excess, cutoff)
        return inversion.cf_difference(self.law.alpha, self._standard.cf, excess)

    def _distance(self, cutoff: float) -> float:
        return inversion.largest_cdf_gap(*self._cf_difference(cutoff))

    def kolmogorov_distance(self) -> float:
        """The largest error in the cdf from taking the residual as normal, to three digits."""
        return self._distance(self.cutoff)

    @cached_property
    def _density_gaps(self) -> tuple[Floats, Floats]:
        excess = partial(self._excess, self.cutoff)
        return inversion.density_gaps(self.law.alpha, self._standard.cf, excess)

    def density_error(self, x: ArrayLike) -> Values:
        """The cut series' density less the law's, to about 1% of its largest size."""
        origin = self.law.to(self._standard.parameterization).loc
        z = (as_floats("x", x) - origin) / self.law.scale
        return np.interp(z, *self._density_gaps, left=0.0, right=0.0) / self.law.scale

    def draw_arrivals(self, size: Size = None, rng: Seed = None) -> Floats:
        """Sets of arrivals below the cutoff, each sorted along the last axis and padded with ∞."""
        shape = draw_shape(size, each=(self.cutoff + 2) * 2 * BYTES_PER_ARRIVAL)
        count = math.prod(shape)
        times, owners = draw_arrival_sets(0.0, self.cutoff, count, np.random.default_rng(rng))
        counts = np.bincount(owners, minlength=count)
        table = np.full((count, counts.max(initial=0)), np.inf)
        table[np.arange(table.shape[1]) < counts[:, None]] = times
        return np.sort(table).reshape(*shape, table.shape[1])

    def conditional(self, arrivals: ArrayLike) -> tuple[Values, Values]:
        """The mean and variance of the variable, given the arrivals along the last axis.

        Arrivals past the cutoff are ignored. With normal weights the variable is then normal.
        """
        times = np.atleast_1d(check_range("arrivals", arrivals, 0, math.inf, "(]"))
        terms = np.where(times <= self.cutoff, times ** (-1 / self.law.alpha), 0.0)
        mean = self.weight_mean * terms.sum(axis=-1) + self.shift
        return mean, ((self.weight_sd * terms) ** 2).sum(axis=-1) + self.residual_var

    def _draw(
        self,
        weights: Weights,
        low: float,
        high: float,
        shift: float,
        var: float,
        size: Size,
        rng: Seed,
    ) -> Values:
        """Draws of N(shift, var) plus the terms between two times."""
        shape, terms = draw_shape(size, each=8.0), high - low + 1
        job = f"{math.prod(shape):,} draws of {high - low:.3g} terms"
        check_memory(job, 8.0 * math.prod(shape) + terms * BYTES_PER_ARRIVAL)
        if (total := math.prod(shape) * terms) > MAX_TERMS:
            raise ValueError(f"{job} make {total:.3g} terms in all; the limit is {MAX_TERMS:g}")
        out, (mean, sd, other) = np.empty(math.prod(shape)), weights
        parts = blocks(len(out), math.ceil(ARRIVALS_PER_TASK / terms))
        root = int(np.random.default_rng(rng).integers(2**63))

        @np.errstate(over="ignore")  # as for ``Stable``, a draw too large for a float is infinite
        def fill(task: int) -> None:
            stream, part = np.random.default_rng([root, task]), out[parts[task]]
            times, owners = draw_arrival_sets(low, high, len(part), stream)
            count = len(times)
            drawn = stream.normal(mean, sd, count) if other is None else other.draw(count, stream)
            part[:] = stream.normal(shift, math.sqrt(var), len(part))
            part += np.bincount(owners, drawn * times ** (-1 / self.law.alpha), len(part))
            advance(1)

        with progress("Drawing", len(parts)) as advance:
            thread_map(fill, range(len(parts)))
        return out.reshape(shape)[()]

    def rvs(self, size: Size = None, rng: Seed = None, *, residual: bool = True) -> Values:
        """Draws of the series. With ``residual=False``, the residual is held at its mean.

        Weights of infinite variance leave no normal residual. The tenth of them that lie furthest
        out then form a series of their own, whose sum is drawn from its exact stable law.
        """
        alpha, cutoff, weights = self.law.alpha, self.cutoff, self._weights
        if not residual:
            check_number("without the residual, the weights' mean", weights.mean)
            return self._draw(weights, 0.0, cutoff, self.shift, 0.0, size, rng)
        if weights.law is None or weights.sd < math.inf:
            return self._draw(weights, 0.0, cutoff, self.shift, self.residual_var, size, rng)
        rng, bulk = np.random.default_rng(rng), weights.law.bulk()
        beta, scale = skew_and_scale(
            alpha, np.maximum(weights.law.powers(alpha) - bulk.powers(alpha), 0)
        )
        weights = Weights(*bulk.mean_and_sd(), bulk)
        var = formulas.residual_var(alpha, weights.mean, weights.sd, cutoff)
        inner = self._draw(weights, 0.0, cutoff, weights.centre(alpha, cutoff), var, size, rng)
        return inner + replace(self.law, beta=beta, scale=scale).rvs(size, rng)

    def residual_rvs(self, upper: float, size: Size = None, rng: Seed = None) -> Values:
        """Exact draws of the centred terms between the cutoff and a finite ``upper``."""
        upper = check_number("upper", self._check_upper(upper))
        plain = self.weight_mean * formulas.power_integral(1 / self.law.alpha, self.cutoff, upper)
        centring = self.residual_cumulant(1, upper) - plain if self.law.alpha >= 1 else 0.0
        return self._draw(self._weights, self.cutoff, upper, centring, 0.0, size, rng)
