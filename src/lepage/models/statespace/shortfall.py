"""A forecast's expected shortfall, which simulated paths give only roughly under heavy tails.

A later value is the last state carried on, plus a weighted sum of each noise's draws. Such a sum of
stable draws is stable, so a few independent parts are left. Each takes its exact mean between
equally spaced quantiles, once and in a random order: the far tail then has its right weight.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lepage.inference.predictive import Noises
from lepage.models.forecasting.forecast import Forecast
from lepage.models.forecasting.shortfall import of_paths
from lepage.models.forecasting.strata import tail_strata
from lepage.models.statespace.ending import Ending
from lepage.models.statespace.noise import Source
from lepage.noise.families import FAMILIES
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats

IN_TAIL = 1000  # strata beyond the value at risk, over all draws: the error is then about 1%
MOST_STRATA = 1 << 21  # over all draws, which are held at once


@dataclass(frozen=True, eq=False)
class Future:
    """One series' next values under one draw of the parameters.

    Its signals are ``rows`` @ state + ``known``, at steps of this ``gap``.
    """

    end: Ending
    gap: float
    rows: Floats
    known: Floats
    series: int

    def _responses(self) -> tuple[Floats, Floats, Floats]:
        """After k steps: the transition, the sum of the offsets, and the first noises' effect."""
        transition, offset, loading, _ = (
            part[0] for part in self.end.system.dynamics(np.array([self.gap]))
        )
        powers = [np.eye(len(offset))]
        for _ in self.rows:
            powers.append(transition @ powers[-1])
        earlier = np.array(powers[:-1])
        return np.array(powers[1:]), np.cumsum(earlier @ offset, axis=0), earlier @ loading

    def sorted_values(self, size: int, summed: bool, rng: np.random.Generator) -> Iterator[Floats]:
        """For each step or running sum, values of equal weight with the right mean in each tail."""
        system, (carried, drift, effects) = self.end.system, self._responses()
        moves, error = system.moves, system.observation_noise[self.series]
        state = rng.permutation(self.end.draw(size, rng)[1])
        heavy = [noise for noise in dict.fromkeys(moves) if noise.heavy]
        means = {noise: _strata(noise, size) for noise in (*heavy, error)}
        parts = [
            (noise, sign, rng.permutation(means[noise])) for noise in heavy for sign in (1, -1)
        ]
        own = {noise: np.flatnonzero([move == noise for move in moves]) for noise in heavy}
        # The columns past the sources are the times of kicks, and count only if those are normal.
        light = [k for k in range(effects.shape[2]) if not moves[k % len(moves)].heavy]
        normal, errors = rng.standard_normal(size), rng.permutation(means[error])
        weights, signal = np.zeros((len(self.rows), effects.shape[2])), np.zeros(size)
        for step, row in enumerate(self.rows):
            checkpoint()
            if not summed:
                weights[:step], signal[:] = 0.0, 0.0
            weights[: step + 1] += row @ effects[step::-1]  # by the time of the draw
            signal += (
                state @ (row @ carried[step]) + row @ drift[step] + self.known[step] + error.loc
            )
            values = signal + np.linalg.norm(weights[: step + 1, light]) * normal
            values += error.scale * (
                _stable_sum(error, np.ones(step + 1), errors) if summed else errors
            )
            for noise, sign, draws in parts:
                sizes = np.maximum(sign * weights[: step + 1, own[noise]], 0)
                values += sign * _stable_sum(noise, sizes, draws) if sizes.any() else 0.0
            yield np.sort(values)


def _strata(noise: Source, size: int) -> Floats:
    if not noise.heavy:
        noise = Source("stable", (2.0, 0.0), 0.0, 0.5**0.5)
    else:
        noise = noise._replace(scale=1.0)
    noises = Noises(FAMILIES[noise.family], np.array([[1.0, *noise.shapes]]))
    halves = [tail_strata(noises, 0.5, size // 2, upper)[0] for upper in (False, True)]
    return noise.scale * np.concatenate(halves)


def _stable_sum(noise: Source, weights: Floats, draws: Floats) -> Floats:
    """Values of Σ weight·Z, from ``draws`` of one Z. Skew moves the sum's S0 location."""
    alpha, beta = noise.shapes or (2.0, 0.0)
    alpha = alpha if abs(alpha - 1) > 1e-7 else 1 + 1e-7
    scale = np.sum(weights**alpha) ** (1 / alpha)
    return scale * draws + beta * math.tan(math.pi * alpha / 2) * (scale - weights.sum())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StateForecast(Forecast):
    """A forecast of a state-space model.

    It has a future for each draw if the state's noises are stable or normal. Without them, its
    shortfall comes from its paths.
    """

    futures: Sequence[Future]
    seed: int
    share: float = 1.0  # of the strata, in a batch

    def _find_shortfalls(self, p: float, tail: str) -> Floats:
        errors = (one.end.system.observation_noise[one.series] for one in self.futures)
        if not self.futures or (self.summed and not all(error.stable for error in errors)):
            return super()._find_shortfalls(p, tail)
        upper, rng = tail == "upper", np.random.default_rng(self.seed)
        count = self.share * min(IN_TAIL / p, MOST_STRATA)
        size = 2 * math.ceil(count / len(self.futures) / 2)
        draws = [future.sorted_values(size, self.summed, rng) for future in self.futures]
        steps = [of_paths(np.array(step), p, upper) for step in zip(*draws, strict=True)]
        parts = np.concatenate(steps, axis=2)
        parts[0, self.tail_index[:, int(upper)] <= 1] = math.inf if upper else -math.inf
        return parts

    def _batches(self) -> Sequence[Forecast]:
        return self._parts

    @cached_property
    def _parts(self) -> Sequence[Forecast]:
        """The batches, each with strata in an order of its own. They keep their answers."""
        batches: Any = super()._batches()
        return [
            replace(one, seed=self.seed + k, share=1 / len(batches))
            for k, one in enumerate(batches, 1)
        ]
