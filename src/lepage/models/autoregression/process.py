"""An autoregression as a process: its state at some times, and one step on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from lepage.data.design import Design
from lepage.inference.predictive import Noises
from lepage.inference.problem import Problem
from lepage.models.autoregression.history import PLACE, History
from lepage.models.autoregression.serial import INNOVATION, STATE, SerialPredictor
from lepage.models.autoregression.structure import Structure
from lepage.models.forecasting.process import Process
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats, Ints

PARTICLES = 64  # for each draw, that fill in missing values just before a forecast
LARGEST_RESPONSE = 1e100  # of an explosive draw: its square must be a float


class Terms(NamedTuple):
    """The parameters. Every array has the draws along its first axis."""

    intercept: Floats
    slopes: Floats  # (draw, regressor)
    weights: dict[int, Floats]  # of earlier values by their lag, with the differencing in them
    averages: tuple[Floats, ...]
    volatility: tuple[Floats, ...]  # and the noise's scale, in standard units


class Memory(NamedTuple):
    """The state. Runs in time have the latest first."""

    values: tuple[Floats, ...]
    innovations: tuple[tuple[tuple[Floats, Floats], ...], ...]  # with their variances
    volatility: tuple[Floats, ...]


def _mapped(function: Callable[[Floats], Floats], tree: Any) -> Any:
    """The same nest of tuples and dictionaries, with each array replaced."""
    if isinstance(tree, np.ndarray):
        return function(tree)
    if tree is None:
        return None
    if isinstance(tree, dict):
        return {key: _mapped(function, part) for key, part in tree.items()}
    return getattr(tree, "_make", tuple)(_mapped(function, part) for part in tree)


@dataclass(frozen=True, eq=False)
class Autoregression(Process):
    kind: type[SerialPredictor]
    unit: float  # the standard one
    terms: Terms
    memory: Memory
    regressors: Floats  # (place, regressor), differenced
    places: Ints  # of the next value, for each starting time
    particles: Memory | None = None  # if the state rests on missing values: guesses, as paths

    @cached_property
    def _next(self) -> tuple[Floats, Floats, list[tuple[Floats, Floats]]]:
        """The centre and the stretch; and for each moving average, its centre and its variance."""
        terms, memory = self.terms, self.memory
        centre = terms.intercept + (terms.slopes @ self.regressors[self.places].T)[..., None]
        for lag, weight in terms.weights.items():
            centre = centre + weight * memory.values[lag - 1]
        stretch, stages = self.kind.stretch(terms.volatility, memory.volatility), []
        for weight, past in zip(terms.averages[::-1], memory.innovations[::-1], strict=True):
            gain = weight / past[-1][1]
            centre, variance = centre + gain * past[-1][0], 1 + weight * (weight - gain)
            stretch = stretch * np.sqrt(variance)
            stages.append((centre, variance))
        return centre, stretch, stages[::-1]

    def locate(self) -> tuple[Floats, Floats]:
        return self._next[:2]

    def after(self, values: Floats) -> Self:
        (centre, _, stages), (earlier, innovations, state) = self._next, self.memory
        innovations = tuple(
            ((values - own, variance), *past[:-1])
            for (own, variance), past in zip(stages, innovations, strict=True)
        )
        if state:
            state = self.kind.moved(self.terms.volatility, state, (values - centre) / self.unit)
        memory = Memory((values, *earlier)[: len(earlier)], innovations, state)
        return replace(self, memory=memory, places=self.places + 1)

    def take(self, draws: Any) -> Self:
        own = self.terms, self.memory, self.particles
        terms, memory, particles = _mapped(lambda values: values[draws], own)
        noises = Noises(self.noises.family, self.noises.thetas[draws])
        return replace(self, noises=noises, terms=terms, memory=memory, particles=particles)

    @property
    def unsure(self) -> bool:
        return self.particles is not None

    def for_paths(self, size: int) -> Self:
        def repeated(part: Floats) -> Floats:
            return part[..., np.arange(size) % PARTICLES] if part.shape[2] > 1 else part

        return replace(self, memory=_mapped(repeated, self.particles or self.memory))

    def linear(self, steps: int) -> tuple[Floats, Floats] | None:
        if self.terms.averages or self.memory.volatility:
            return None
        terms, reach = self.terms, len(self.memory.values)
        values = np.zeros((reach + steps, 2, len(terms.intercept)))
        for lag, earlier in enumerate(self.memory.values, 1):
            values[reach - lag, 0] = earlier[:, 0, 0]
        drift = self.regressors[self.places[0] :][:steps] @ terms.slopes.T
        values[reach:, 0], values[reach, 1] = terms.intercept[:, 0, 0] + drift, 1.0
        for t in range(reach, reach + steps):
            for lag, weight in terms.weights.items():
                values[t] += weight[:, 0, 0] * values[t - lag]
            values[t].clip(-LARGEST_RESPONSE, LARGEST_RESPONSE, out=values[t])
        return values[reach:, 0], values[reach:, 1]

    def through(self, values: Floats, rng: np.random.Generator) -> Self:
        """After these values, from one starting time.

        Each draw fills in those that are missing, given their neighbours on both sides, by a
        particle filter.
        """
        process, shape, unsure = self, (len(self.scales), 1, PARTICLES), False
        law = self.noises.family.law(*self.noises.thetas.T[1:, :, None, None])

        def picked(picks: Ints) -> Any:
            def pick(part: Floats) -> Floats:
                return np.take_along_axis(part, picks, 2) if part.shape[2] > 1 else part

            return replace(process, memory=_mapped(pick, process.memory))

        for value in values:
            checkpoint()
            if np.isnan(value):
                process, unsure = process.after(process.next_values(law.rvs(shape, rng))), True
                continue
            if unsure:
                centres, stretches = process.locate()
                logs = law.logpdf((value - centres) / (self.scales * stretches)) - np.log(stretches)
                logs = np.broadcast_to(np.maximum(logs, -1e300), shape)
                sums = np.exp(logs - logs.max(axis=2, keepdims=True)).cumsum(axis=2)
                marks = (np.arange(PARTICLES) + rng.random((*shape[:2], 1))) / PARTICLES
                marks = rng.permuted(marks, axis=2) * sums[..., -1:]  # systematic resampling
                process = picked((sums[:, :, None, :-1] < marks[..., None]).sum(axis=3))
            process = process.after(np.full((shape[0], 1, 1), value))
        first = picked(np.zeros((shape[0], 1, 1), int))
        return replace(first, particles=process.memory if unsure else None)


def last_whole_row(series: pd.Series, places: Ints, reach: int) -> int:
    """Where a forecast's run begins: the last row that has all ``reach`` values before it.

    If gaps are everywhere it begins twice that far back, and later values make up for them.
    """
    missing = np.r_[0, np.cumsum(series.isna().to_numpy())]
    first = int(np.searchsorted(places, places[-1] - 2 * reach))
    whole = missing[places[first:]] == missing[places[first:] - reach]
    return first + int(np.flatnonzero(whole).max(initial=0))


def start(
    problem: Problem,
    thetas: Floats,
    structure: Structure,
    history: History,
    design: Design,
    rows: Ints,
    future: Floats | None = None,
) -> Autoregression:
    """The process just before these ``rows`` of a design of the history, in the user's units.

    ``future`` holds the regressors after the history's end. Missing values and regressors take
    the last known one.
    """
    every, k = design.extra[PLACE].astype(np.int64), problem.scale_index
    values, places = problem.values(thetas), every[rows]
    lags, p = len(structure.lags), len(design.names)
    polynomials = np.c_[np.ones(len(values)), -structure.spread_out(values[:, 1 : 1 + lags])]
    weights = -np.array([np.convolve(one, structure.differencing) for one in polynomials])
    terms = Terms(
        values[:, :1, None] + (problem.noise_loc or 0.0),
        values[:, 1 + lags : p],
        {lag: weights[:, lag, None, None] for lag in np.flatnonzero(weights.any(axis=0))[1:]},
        tuple(thetas.T[p : p + len(structure.averages), :, None, None]),
        (),
    )
    y, shape = structure.transformed(history.series.ffill()), (len(thetas), len(rows), 1)
    earlier = [np.broadcast_to(y[places - lag - 1, None], shape) for lag in range(structure.reach)]
    memory, kind = Memory(tuple(earlier), (), ()), SerialPredictor
    if isinstance(problem.predictor, SerialPredictor):
        kind = type(problem.predictor)
        terms = terms._replace(volatility=tuple(problem.predictor.own(thetas)[..., None, None]))
        memory = Memory(memory.values, *_traced(problem, thetas, design, every, rows))
    regressors = history.exog.iloc[: len(y)].ffill().bfill().to_numpy(float)
    regressors = regressors if future is None else np.vstack([regressors, future])
    noises = Noises(problem.family, np.c_[thetas[:, k] * problem.y_unit, thetas[:, k + 1 :]])
    given = kind, problem.y_unit, terms, memory, structure.differenced(regressors), places
    return Autoregression(noises, problem.recording, structure.log, *given)


def _traced(problem: Problem, thetas: Floats, design: Design, every: Ints, rows: Ints) -> Any:
    """The innovations and the volatility's state, as the likelihood's own kernel leaves them."""
    predictor: Any = problem.predictor.on(design, problem.y_unit)
    y = (design.y - problem.y_centre) / problem.y_unit
    wanted = every[rows] - np.arange(max(predictor.averages, default=0) + 1)[:, None]
    back = np.searchsorted(every, wanted)  # (lag, start)
    traces = np.array([predictor.trace(y, theta)[:, back] for theta in thetas])[..., None]
    known = (every[back] == wanted)[..., None]
    innovations = tuple(
        tuple(
            (
                np.where(known[i], traces[:, INNOVATION + 2 * j, i] * problem.y_unit, 0.0),
                np.where(known[i], traces[:, INNOVATION + 2 * j + 1, i], np.inf),
            )
            for i in range(1, lag + 1)
        )
        for j, lag in enumerate(predictor.averages)
    )
    return innovations, tuple(traces[:, STATE + j, 0] for j in range(predictor.states))
