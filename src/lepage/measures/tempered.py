"""The positive tempered stable law: the total mass of a generalized gamma measure."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lepage.measures.jumps import Intensity
from lepage.measures.tempered_integral import tempered_logs
from lepage.measures.tempered_sampler import draw_tempered
from lepage.numerics.checks import as_floats, check_count, check_range
from lepage.numerics.law import ContinuousLaw, draw_shape
from lepage.numerics.piecewise import Piecewise, Span
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Seed, Size, Values

POINTS_PER_TASK = 512
DRAWS_PER_TASK = 2**18
DENSITY, ODDS = range(2)  # the log-density, and the log of cdf/sf
MIN_TABLE = 2000  # points; about twice what a table takes to build
SPAN = Span(1.0, 7, 5)  # 127 widths above the median, and 31 below
TOLERANCE = 3e-13
DEEPEST = 200.0  # larger logarithms change too fast to be worth a table
ONE_JUMP = 1e-17  # below this mass·x^(−α), the density is that of a single jump


@dataclass(frozen=True)
class PositiveTemperedStable(ContinuousLaw):
    """The law on (0, ∞) with E exp(−λX) = exp(−mass·((λ + rate)^α − rate^α)).

    It is the positive stable law with its density multiplied by exp(−rate·x). At α = ½ it is
    inverse Gaussian. The parameters broadcast.

    Parameters
    ----------
    alpha
        The index, in (0, 1).
    mass
        Positive. Masses add when independent variables are added.
    rate
        The rate of the exponential tail; 0 leaves the stable law.
    """

    alpha: Values
    mass: Values = 1.0
    rate: Values = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", check_range("alpha", self.alpha, 0, 1))
        object.__setattr__(self, "mass", check_range("mass", self.mass, 0))
        object.__setattr__(self, "rate", check_range("rate", self.rate, 0, ends="[)"))
        with np.errstate(over="ignore"):
            check_range("mass·rate^alpha", self.mass * self.rate**self.alpha, 0, 1e300, "[]")

    def _rows(self, *others: ArrayLike) -> Floats:
        """The parameters and further arrays, broadcast and stacked along the last axis."""
        return np.stack(np.broadcast_arrays(self.alpha, self.mass, self.rate, *others), axis=-1)

    @np.errstate(divide="ignore", over="ignore", invalid="ignore")
    def _logs(self, x: ArrayLike) -> Floats:
        """The logs of the pdf, cdf and sf, along the first axis."""
        table = self._rows(as_floats("x", x))
        rows = table.reshape(-1, 4)
        alpha, mass, rate, points = rows.T
        logs = np.full((len(rows), 3), np.nan)
        logs[points <= 0] = -np.inf, -np.inf, 0.0
        logs[points == np.inf] = -np.inf, 0.0, -np.inf
        inside = (points > 0) & (points < np.inf)
        far = inside & (mass < ONE_JUMP * points**alpha)
        for group in (far & (rate > 0), far & (rate == 0)):
            if group.any():
                logs[group] = _single_jump(*rows[group].T)
        near = rows[inside & ~far]
        found = np.empty((len(near), 3))
        thread_map(lambda i: tempered_logs(near[i], found[i]), blocks(len(near), POINTS_PER_TASK))
        logs[inside & ~far] = found
        return logs.T.reshape(3, *table.shape[:-1])

    def _exact(self, x: ArrayLike, quantity: int) -> Values:
        density, below, above = self._logs(x)
        return density if quantity == DENSITY else below - above

    @cached_property
    def _tables(self) -> tuple[float, float, dict[int, Piecewise]]:
        """A centre, a width, and the tables built so far, against log(x/centre)/width."""
        centre, quartile = np.asarray(self.ppf([0.5, 0.75])).tolist()
        return centre, float(np.log(np.divide(quartile, centre))), {}

    def _table(self, quantity: int) -> Piecewise:
        centre, width, tables = self._tables

        def function(z: Floats) -> Floats:
            values = self._exact(centre * np.exp(width * z), quantity)
            return np.where(np.abs(values) < DEEPEST, values, np.nan)

        if quantity not in tables:
            tables[quantity] = Piecewise(
                function, SPAN, lambda _, value, slope: TOLERANCE * np.maximum(value, 1)
            )
        return tables[quantity]

    @np.errstate(all="ignore")
    def _value(self, x: ArrayLike, quantity: int) -> Values:
        """From a table, where one law has many points and the table has a piece for them."""
        x = as_floats("x", x)
        if x.size < MIN_TABLE or self._rows().ndim > 1:
            return self._exact(x, quantity)
        centre, width, _ = self._tables
        values = np.log(x.ravel() / centre) / width
        holes = self._table(quantity).look_up(values, 0.0)
        values[holes] = self._exact(x.ravel()[holes], quantity)
        return values.reshape(x.shape)

    def logpdf(self, x: ArrayLike) -> Values:
        """The log-density."""
        return self._value(x, DENSITY)

    def logcdf(self, x: ArrayLike) -> Values:
        """log P(X ≤ x)."""
        return -_softplus(-self._value(x, ODDS))

    def logsf(self, x: ArrayLike) -> Values:
        """log P(X > x)."""
        return -_softplus(self._value(x, ODDS))

    def support(self) -> tuple[Values, Values]:
        """0 and infinity."""
        zero = np.zeros(self._rows().shape[:-1])
        return zero[()], zero + np.inf

    def cumulant(self, order: int) -> Values:
        """mass·α·(1−α)···(order−1−α)·rate^(α−order); infinite at rate 0."""
        order = check_count("order", order, 1)
        rising = special.poch(1 - self.alpha, order - 1)
        with np.errstate(divide="ignore", over="ignore"):
            return self.mass * self.alpha * rising * np.power(self.rate, self.alpha - order)

    def moment(self, order: int) -> Values:
        """E X^order."""
        moments: list[Values] = [np.ones(self._rows().shape[:-1])[()]]
        cumulants = [self.cumulant(k + 1) for k in range(check_count("order", order, 0, 170))]
        for n in range(len(cumulants)):
            moments.append(
                sum(math.comb(n, k) * cumulants[k] * moments[n - k] for k in range(n + 1))
            )
        return moments[-1]

    def mean(self) -> Values:
        """mass·α·rate^(α−1)."""
        return self.cumulant(1)

    def var(self) -> Values:
        """mass·α·(1−α)·rate^(α−2)."""
        return self.cumulant(2)

    def _guess(self, p: Floats, upper: bool) -> Values:
        return np.minimum(self.mean(), np.power(self.mass, 1 / self.alpha))

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Exact independent draws, at a cost that is bounded over all parameters."""
        rows = self._rows()
        shared = rows.ndim == 1
        shape = draw_shape(size, rows.shape[:-1], 8.0 if shared else 32.0)
        rows = np.array(rows if shared else np.broadcast_to(rows, (*shape, 3))).reshape(-1, 3)
        out = np.empty(math.prod(shape))
        parts = blocks(len(out), DRAWS_PER_TASK)
        rng = np.random.default_rng(rng)
        streams = rng.spawn(len(parts)) if len(parts) > 1 else [rng] * len(parts)

        def fill(task: int) -> None:
            draw_tempered(rows if shared else rows[parts[task]], streams[task], out[parts[task]])

        thread_map(fill, range(len(parts)))
        return out.reshape(shape)[()]


@np.errstate(invalid="ignore")
def _softplus(odds: Values) -> Values:
    return np.logaddexp(0, odds)


def _single_jump(alpha: Floats, mass: Floats, rate: Floats, x: Floats) -> Floats:
    """The three logs far in the right tail, for rates that are all positive or all 0."""
    intensity = Intensity(alpha, rate if rate[0] else 0.0)
    factor, log_x = np.log(mass) + mass * rate**alpha, np.log(x)
    upper = factor + intensity.log_tail(log_x)
    return np.column_stack([factor + intensity.log_density(log_x), np.log1p(-np.exp(upper)), upper])
