"""One sample's Hill numbers and coverage at any size, with bands about its community.

What is estimated is what a new sample of that size, from the same community, would show on average.
Within the sample each estimate is a sum over species of a function of their counts, so its sampling
error follows from the variance of each count, with no resampling; or, if that is larger, from the
differences among the sample's units. Beyond it, the smooth community gives the further change, and
the forecast of new species gives that of order 0.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, ndtri, pdtr

from lepage.models.diversity.jackknife import Jackknife, jackknife
from lepage.models.diversity.powers import sampled_power, subsampled_power
from lepage.models.species.allowance import WIDER
from lepage.models.species.community import more_than
from lepage.models.species.results import SpeciesFit
from lepage.numerics.quantiles import least_integer
from lepage.numerics.types import Floats, Values
from lepage.partitions.counts import Counts
from lepage.partitions.estimators import log_missed
from lepage.partitions.tallies import MAX_DRAWS

RARE = 8  # above this count, a species' share of the sample serves as its chance
REACH = 40  # the counts that such rare species can have in another sample
LINKED = 0.7  # about the correlation of the errors of a sample's own diversity and of its forecast
MERGED = 250  # larger counts that are within 1/250 of each other are merged: an error of 1e-6
TRUSTED = 1.1  # the factor within which two ways to extrapolate a sum of powers must agree
ROUNDING = 1e-15
ODDS = 3.0  # the most by which the log-odds of a coverage are taken to be off
FEW = 50  # draws or units, below which one more makes a visible step
AHEAD = np.geomspace(0.01, 1000, 31)  # sample sizes: the grid on which a coverage is looked for


def _joint(first: Floats | float, second: Floats | float) -> Floats:
    """The size of the sum of two linked errors."""
    return np.sqrt(first**2 + second**2 + 2 * LINKED * np.abs(first * second))


@dataclass(frozen=True, eq=False)
class Curves:
    """The curves of a fitted sample. Estimates come as arrays: estimate, low and high."""

    fit: SpeciesFit
    level: float
    _known: dict[tuple[float, float], Floats] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def counts(self) -> Counts:
        """The sample, with any singletons that denoising removed put back."""
        return self.fit.completed

    @cached_property
    def _tails(self) -> Floats:
        return np.array([1 - self.level, 1 + self.level]) / 2

    @cached_property
    def _common(self) -> tuple[Floats, Floats]:
        """The other counts and their species, merged so that the cost does not grow with n."""
        common = self.counts.frequency > RARE
        counts, species = self.counts.frequency[common], self.counts.species[common]
        keys = np.minimum(counts, np.floor(MERGED * (1 + np.log(np.maximum(counts / MERGED, 1)))))
        classes = np.unique(keys, return_inverse=True)[1]
        merged = np.bincount(classes, species).astype(float)
        return np.bincount(classes, counts * species) / merged, merged

    @cached_property
    def _rare(self) -> tuple[Floats, Floats]:
        """The share of each rate's species that are rare, and the law of their counts."""
        counts, chances = self.counts, self.fit._community.chances[:, None]
        steps = np.arange(REACH)
        if counts.units is None:
            below = pdtr(steps, counts.n * chances)
        else:
            below = 1 - more_than(steps, counts.n, chances)
        return below[:, RARE], np.diff(below, prepend=0, append=1)

    @cached_property
    def _points(self) -> Floats:
        """Where a function is needed: 0 to REACH, the common counts, one less, the jackknife's."""
        rare, common = np.minimum(np.arange(REACH + 1), self.counts.n), self._common[0]
        further = np.empty(0) if self.units is None else self.units.points
        return np.concatenate([rare, common, common - 1, further])

    @cached_property
    def units(self) -> Jackknife | None:
        """The differences among the sample's units, if it has kept them and the fit uses them."""
        counts = self.fit.counts
        if self.fit.clumping is None or counts.blocks is None:
            return None
        return jackknife(counts, counts.blocks, self.level)

    def _sum(self, values: Floats) -> Values:
        """The sum over the sample's species of a function given at ``_points``."""
        return self._species @ values[: self._species.size]

    @cached_property
    def _species(self) -> Floats:
        """The sample's species at the first of ``_points``."""
        return np.concatenate([np.pad(self.counts.head(RARE), (1, REACH - RARE)), self._common[1]])

    @cached_property
    def _deviations(self) -> tuple[Floats, Floats]:
        """The roots of the species expected at each rate and count, and of the common variances."""
        (share, law), (common, species) = self._rare, self._common
        weights = (self.fit._community.species * share)[:, None] * np.maximum(law, 0)
        variance = common if self.counts.units is None else common * (1 - common / self.counts.n)
        return np.sqrt(weights), np.sqrt(species * variance)

    def _parts(self, values: Floats) -> Floats:
        """Independent parts of the sampling error of that sum."""
        (roots, common), rare = self._deviations, values[: REACH + 1]
        at, below = values[REACH + 1 :][: 2 * common.size].reshape(2, -1)
        parts = [(rare - (self._rare[1] @ rare)[:, None]) * roots]
        parts += [(at - below) * common, rare[1] * self._singletons]
        return np.concatenate(parts, axis=None)

    @cached_property
    def _singletons(self) -> float:
        """The error of their number, if it is an estimate."""
        return 0.0 if self.fit.singletons else self.fit._particles.frequencies(1).std()

    @cached_property
    def _total(self) -> Floats:
        return self._parts(self._points)

    def _error(self, values: Floats) -> float:
        parts = self._parts(values)
        if self.counts.units is None:  # the draws have a fixed total
            total = self._total
            parts -= total * (parts[:-1] @ total[:-1]) / (total[:-1] @ total[:-1])
        among = 0.0 if self.units is None else self.units.error(values[-self.units.points.size :])
        return max(float(np.linalg.norm(parts)), among)

    def _within(self, size: float, q: float) -> tuple[float, float, float]:
        """The scale and the mean of the power in a subsample, and the error of the log number."""
        counts, share = self.counts, size / self.counts.n
        scale, total = max(counts.frequency[-1] * share, 1), counts.total * share
        powers = subsampled_power(self._points, counts.n, size, scale, q)
        mean, shares = self._sum(powers) / total, self._points / counts.total
        return (
            scale,
            mean,
            self._error(shares - (powers / total - mean * shares) / (1 + (q - 1) * mean)),
        )

    def _number(self, size: float, q: float, scale: float, mean: float) -> float:
        log = mean if q == 1 else np.log1p((q - 1) * mean) / (q - 1)
        return self.counts.total * size / self.counts.n / scale * np.exp(-log)

    def _band(self, estimate: float, error: float, most: float) -> Floats:
        spread = np.exp(min(ndtri(self._tails[1]) * error, 50))
        return np.minimum(
            [estimate, max(estimate / spread, min(1, estimate)), estimate * spread], most
        )

    def hill(self, size: float, q: float) -> Floats:
        """The Hill number of order ``q`` at a size."""
        if (size, q) not in self._known:  # each order's extrapolation draws on the others
            self._known[size, q] = self._hill(size, q)
        return self._known[size, q].copy()

    def _hill(self, size: float, q: float) -> Floats:
        counts = self.counts
        most = size if counts.units is None else np.inf
        if size <= counts.n:
            scale, mean, error = self._within(size, q)
            return self._band(self._number(size, q, scale, mean), error, most)
        if q == 0:
            return np.minimum(self._richness(size), most)
        # No Hill number exceeds those of lower order, whose extrapolations are the surer.
        band = np.minimum(self._beyond(size, q), self.hill(size, 0))
        if q > 2:
            band[0] = max(min(band[0], self._beyond(size, 2)[0]), band[1])
        return band

    @cached_property
    def _seen(self) -> Floats:
        """The distances from the species seen to the ends of their band."""
        return self._band(self.counts.k, self._within(self.counts.n, 0)[2], np.inf) - self.counts.k

    def _richness(self, size: float) -> Floats:
        new = self.fit._particles.mean(float(size - self.counts.n))
        down, up = _joint(self._seen[1:], np.quantile(new, self._tails) - new.mean())
        total = self.counts.k + new.mean()
        return np.array([total, max(total - down, self.counts.k + self._seen[1]), total + up])

    def _beyond(self, size: float, q: float) -> Floats:
        community, n = self.fit._community, self.counts.n
        scale, mean, error = self._within(n, q)

        (common, species), share = self._common, self._rare[0]
        chances = np.append(community.chances, common / n)
        weights = np.append(share * community.species, species)
        # The mean power of the smooth community's samples, now and at that size.
        now, then = (
            sampled_power(chances, m, scale * m / n, q) / (m * weights @ chances) for m in (n, size)
        )
        before, change = float(weights @ now), float(weights @ (then - now))
        # Add the community's change, which is unbiased at q = 2. But where its powers are far from
        # the sample's, as at high orders, only its relative change can be trusted.
        factor, later = 1 + (q - 1) * mean, mean + change
        if q != 1:
            relative = factor * (1 + (q - 1) * (before + change)) / (1 + (q - 1) * before)
            bounded = np.clip(1 + (q - 1) * later, relative / TRUSTED, relative * TRUSTED)
            later = (max(bounded, ROUNDING) - 1) / (q - 1)
        doubt = community.total(share * (then - now)[: share.size])[1]
        error = float(_joint(error * factor, WIDER * doubt)) / (1 + (q - 1) * later)
        band = self._band(self._number(n, q, scale, later), error, np.inf)
        return np.maximum(band, self.hill(n, q))

    @cached_property
    def _deficit(self) -> float:
        """Chao and Jost's estimate of 1 − coverage at the sample's own size."""
        pairs = (self.counts.n - 1) * float(self.counts[1])
        return self.counts.good_turing() * (pairs + 1e-9) / (pairs + 1e-9 + 2 * self.counts[2])

    def _missed(self, size: float) -> Floats:
        """What a species adds to 1 − coverage at a size below the sample's."""
        n, points = self.counts.n, self._points
        return points * np.exp(log_missed(n, size, points)) * n / (n - size) / self.counts.total

    def coverage(self, size: float) -> float:
        """The coverage at a size."""
        if size < self.counts.n:
            return max(1 - self._sum(self._missed(size)), 0)
        later = float(self.fit.discovery_probability(size - self.counts.n))
        return 1 - self._deficit * later / self._discovery

    @cached_property
    def _discovery(self) -> float:
        return max(float(self.fit.discovery_probability()), 1e-300)

    @cached_property
    def _coverages(self) -> tuple[Floats, Floats]:
        """A grid of sizes, and in two rows the upper and the lower limit of coverage at them."""
        n = self.counts.n
        within = np.unique(np.round([*np.geomspace(1, n, 30), *np.linspace(1, n, 10)]))
        errors = [self._error(self._missed(min(size, n - 1))) for size in within if n > 1] or [1]
        missing = np.array([[1 - self.coverage(x)] for x in within])
        steps = np.outer(errors, ndtri(self._tails))
        limits = missing + steps
        if self.units is not None:  # a few units leave errors as large as what is missing
            missing = np.clip(missing, ROUNDING, 1 - ROUNDING)
            limits = expit(logit(missing) + np.clip(steps / missing / (1 - missing), -ODDS, ODDS))
        futures = [self.fit._particles.discovery(np.ceil(n * t)) for t in (0, *AHEAD)]
        rates = np.quantile(futures, self._tails, axis=1).T + 1e-300
        deficits = np.concatenate([limits, limits[-1] * rates[1:] / rates[0]])
        return np.append(within, n * (1 + AHEAD)), np.maximum.accumulate(1 - deficits).T

    def size_for(self, coverage: float) -> float:
        """The least size with this coverage."""
        if self.coverage(MAX_DRAWS) < coverage:
            raise ValueError(f"a coverage of {coverage:g} needs over {MAX_DRAWS:.0e} draws")
        most = self.counts.n if self.coverage(self.counts.n) >= coverage else MAX_DRAWS
        ends = np.ones(()), np.array(float(most))
        return float(least_integer(lambda x: np.array(self.coverage(float(x)) >= coverage), *ends))

    def _between(self, size: float, q: float) -> float:
        """The estimate at a size that need not be whole."""
        whole = np.unique([np.floor(size), np.ceil(size)] if size < FEW else np.round(size))
        return np.interp(size, whole, [self.hill(max(each, 1), q)[0] for each in whole])

    def hill_at_coverage(self, size: float, q: float) -> Floats:
        """As ``hill``, but the band is for the coverage of that size, whose size is uncertain."""
        (sizes, limits), band = self._coverages, self.hill(size, q)
        ends = [np.exp(np.interp(self.coverage(size), limit, np.log(sizes))) for limit in limits]
        ends = [min(ends[0], size), min(max(ends[1], size), MAX_DRAWS)]
        moved = np.array([self._between(end, q) for end in ends])
        # A sample that shows too many species shows too low a coverage, so the errors add: as
        # factors, since both may be large. Those that come of unlike units are less closely linked.
        own, further = np.abs(np.log([band[1:], moved]) - np.log(band[0]))
        down, up = np.exp(own + further if self.units is None else _joint(own, further))
        return np.array([band[0], max(band[0] / down, min(1, band[0])), band[0] * up])
