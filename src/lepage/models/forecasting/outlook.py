"""The forecast of a process.

Given the parameters, the first step's law is known, and so is every step's if values are sums of
stable terms. Otherwise the risk comes from stratified paths, which are made a step at a time.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from lepage.inference.estimate import Estimate
from lepage.inference.predictive import Predictive
from lepage.models.forecasting.forecast import BATCHES, Forecast
from lepage.models.forecasting.process import Process
from lepage.models.forecasting.shortfall import of_law, of_paths
from lepage.models.forecasting.strata import stratified
from lepage.models.forecasting.sums import StableSums
from lepage.numerics.checks import check_count, check_memory
from lepage.numerics.progress import progress
from lepage.numerics.types import Floats

MAX_STEPS = 10_000
VALUES = 4_000_000  # paths times steps, by default; and the most that are kept for later questions
PATHS = 10_000, 400_000  # least and most by default; the most give a 1% shortfall to within 1%
TAIL_STRATA = 5  # the fewest for each draw, beyond the rarest quantile
FEWEST_DRAWS = 20  # that are left when a rare quantile needs many strata
DRAWS, VAGUE_BELOW = (200, 400), 2000  # of the parameters: the more, if few rows leave them vague
POOL = 16_000  # from which they are taken
KEPT_STEPS = 24  # whose tables of the cdf are kept


def draws_for(found: Estimate, steps: int) -> Floats:
    """Of θ. Those of a posterior come one from each cell of a grid over the noise's parameters.

    Risk hangs on those. The grid's cells are equally likely, so it halves the error of the draws.
    """
    count = int(np.clip(VALUES // (8 * steps), 50, DRAWS[found.problem.size < VAGUE_BELOW]))
    if (found.backing or found).thetas is None or len(thetas := found.sample(POOL)) <= count:
        return found.sample(count)
    columns, size = thetas.T[found.problem.scale_index :][::-1], len(thetas)
    cells, cuts = np.zeros(size, int), round(count ** (1 / len(columns)))
    for level, column in enumerate(columns, 1):
        order = np.lexsort((column, cells))
        cells[order] = np.arange(size) * cuts**level // size
    rng = np.random.default_rng(0)  # the first step's law does not depend on a forecast's seed
    picks = (rng.permutation(count) + rng.random(count)) * size / count
    return thetas[order[picks.astype(int)]]


def paths_for(steps: int, paths: int | None) -> int:
    """The user's number, if it fits in memory, or the default."""
    if paths is None:
        return int(np.clip(VALUES // steps, *PATHS))
    check_memory(f"{check_count('paths', paths, 1):,} paths", 32.0 * paths * steps)
    return int(paths)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Outlook(Forecast):
    """A forecast whose figures do not come from its ``paths``, which are made only if asked for."""

    process: Process
    index: pd.Index
    size: int  # paths
    seed: int

    @property
    def times(self) -> pd.Index:
        return self.index

    @property
    def _count(self) -> int:
        return -(-self.size // len(self.process.scales)) * len(self.process.scales)

    def _paths(self) -> pd.DataFrame:
        process, rng, steps = self.process, np.random.default_rng(self.seed), len(self.index)
        check_memory(f"{self._count:,} paths of {steps:,} steps", 8.0 * self._count * steps)
        law = process.noises.family.law(*process.noises.thetas.T[1:, :, None, None])
        shape = len(process.scales), 1, self._count // len(process.scales)
        process = process.for_paths(shape[2])
        run = process.run((law.rvs(shape, rng) for _ in range(steps)), self.summed)
        values = np.fromiter((v.ravel() for *_, v in run), (float, (self._count,)), steps)
        return pd.DataFrame(values, self.index, copy=False)

    def _tail_index(self) -> Floats:
        one_way = len(self.index) == 1 or (self._linear and self._linear[1].min() >= 0)
        return self.process.powers(mixed=not one_way)

    paths: pd.DataFrame = field(init=False, default=cast(Any, cached_property(_paths)))
    tail_index: Floats = field(init=False, default=cast(Any, cached_property(_tail_index)))

    @property
    def _closed(self) -> bool:
        """Whether a draw's figures can follow from the noise's law alone."""
        return self.process.plain and not self.process.unsure

    @cached_property
    def _linear(self) -> tuple[Floats, Floats] | None:
        found = self.process.linear(len(self.index)) if self._closed else None
        return (found[0].cumsum(0), found[1].cumsum(0)) if found and self.summed else found

    @cached_property
    def law(self) -> StableSums | None:
        """The law of each step, if the values are sums of stable or normal terms."""
        thetas = self.process.noises.thetas
        noise = self.process.noises.family.as_stable(*thetas.T[1:])
        if noise is None or self._linear is None:
            return None
        return StableSums.of(*self._linear, thetas[:, 0], noise)

    @property
    def _simulated(self) -> bool:
        return not self._closed or (len(self.index) > 1 and self.law is None)

    def _known(self) -> Iterator[Predictive]:
        """The laws of the first step, or of all if none need be simulated."""
        if len(self.index) > KEPT_STEPS and self.law is not None:
            return self.law.by_step()
        if "laws" not in self._answers:
            self._answers["laws"] = [*self.law.by_step()] if self.law else [self.process.law()]
        return iter(self._answers["laws"])

    def _shape(self, rarest: float) -> tuple[slice, int]:
        """The draws, and the strata for each. Round probabilities are whole numbers of strata."""
        draws = len(self.process.scales)
        size = 200 * math.ceil(max(TAIL_STRATA / rarest, self.size / draws) / 200 - 1e-9)
        return slice(None, None, max(draws // max(self.size // size, FEWEST_DRAWS), 1)), size

    def _check_rarest(self, p: float) -> None:
        needed = FEWEST_DRAWS * TAIL_STRATA / p
        if self._simulated and needed > max(self.size, VALUES):
            raise ValueError(
                f"a probability of {p:.3g} needs more paths: ask for `paths={needed:.0f}` or more"
            )

    def _sorted(self, rarest: float) -> Iterator[Floats]:
        """Each step's values (draw, path), in rising order for each draw."""
        (draws, size), steps = self._shape(rarest), len(self.index)
        if size in self._answers:
            yield from self._answers[size]
            return
        process, kept = self.process.take(draws).for_paths(size), []
        shocks = stratified(process.noises, size, steps, np.random.default_rng(self.seed))
        with progress("Simulating", steps) as advance:
            for *_, values in process.run(shocks, self.summed):
                yield (ordered := np.sort(values[:, 0]))
                advance(1)
                if ordered.size * steps <= 1.5 * VALUES:
                    kept.append(ordered)
        if kept:
            self._answers[size] = kept

    def _quantiles(self, levels: Floats) -> Floats:
        if (key := tuple(levels)) not in self._answers:
            known = np.hstack([[law.ppf(level) for level in levels] for law in self._known()]).T
            values = self.process.shown(known)
            if self._simulated and len(self.index) > 1:
                method: Any = "inverted_cdf" if self.process.recording.rounded else "hazen"
                steps = self._sorted(np.min([levels, 1 - levels]))
                later = [np.quantile(np.sort(v, None), levels, method=method) for v in steps]
                values = np.vstack([values, *later[1:]])
            self._answers[key] = values
        return self._answers[key].copy()

    def _find_shortfalls(self, p: float, tail: str) -> Floats:
        self._check_rarest(p)
        upper, endless = tail == "upper", math.inf if tail == "upper" else -math.inf
        if self._simulated:
            steps, draws = [of_paths(v, p, upper) for v in self._sorted(p)], self._shape(p)[0]
        else:
            steps, draws = [of_law(law, p, upper) for law in self._known()], slice(None)
        values = np.concatenate(steps, axis=2)
        values[0, self.process.powers()[draws, int(upper)] <= 1, 0] = endless
        values[0, self.tail_index[draws, int(upper)] <= 1, 1:] = endless
        return values

    def _batches(self) -> Sequence["Outlook"]:
        count = min(BATCHES, len(self.process.scales))
        seeds = np.random.default_rng(self.seed).integers(2**62, size=count)
        parts = (self.process.take(slice(k, None, count)) for k in range(count))
        if "batches" not in self._answers:
            self._answers["batches"] = [
                replace(self, process=part, size=-(-self.size // count), seed=seed)
                for part, seed in zip(parts, seeds, strict=True)
            ]
        return self._answers["batches"]

    def _summed(self) -> Forecast:
        return replace(self, summed=True)
