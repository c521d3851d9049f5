"""Learning the noises of a state-space model."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.inference.priors import Prior, constrained, tabulate, unconstrain
from lepage.inference.results import Fit
from lepage.inference.sample import MAX_CHAINS, check_draws_fit
from lepage.inference.summary import Summary
from lepage.inference.surrogate import sample_noisy
from lepage.models.forecast import Forecast
from lepage.models.statespace.cells import REALISATIONS
from lepage.models.statespace.model import LEAST_PARTICLES, PARTICLES, StateSpace
from lepage.models.statespace.observations import Observations, read_observations
from lepage.models.statespace.prediction import predict
from lepage.models.statespace.states import States
from lepage.models.statespace.sweep import Sweep, Unexplained
from lepage.models.statespace.system import System
from lepage.models.statespace.unknowns import SOURCES, Unknowns, read_unknowns
from lepage.numerics.checks import check_choice, check_count
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIT_PARTICLES = 200
LONG = 3000  # steps from which the finest cells cost little beside the filter
MOST_STEPS = 200_000
LARGE_ERROR = 0.25  # of the surrogate, in posterior standard deviations
FORECAST_DRAWS, FORECAST_PATHS = 25, 50_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StateSpaceFit(Fit):
    """The posterior of a state-space model's parameters.

    ``model`` is the ``StateSpace`` at their posterior mean. ``states`` and ``loglik`` are those of
    that model, so they leave out the parameters' uncertainty; ``forecast`` includes it. A fixed
    parameter has standard error 0.

    The draws come from a smooth surrogate of the filter's noisy likelihood. ``surrogate_error`` is
    the standard error that this leaves in the worst of ``params``, as a share of its ``stderr``.
    """

    model: StateSpace
    surrogate_error: float
    _data: Observations
    _unknowns: Unknowns
    _seed: int
    _smoothed: bool = True

    @cached_property
    def states(self) -> States:
        """The smoothed states, with the probability of a jump or an outlier at each time."""
        return self.model._estimate(self._data, self._smoothed, rng=self._seed)

    @property
    def loglik(self) -> float:
        """The log-likelihood at ``params``."""
        return self.states.loglik

    def forecast(self, steps: int, *, paths: int = FORECAST_PATHS, rng: Seed = None) -> Forecast:
        """The next ``steps`` observations, over 25 draws of the parameters."""
        if not self.draws:
            return self.states.forecast(steps, paths=paths, rng=rng)
        draws = np.reshape(list(self.draws.values()), (len(self.draws), -1)).T
        chosen = draws[np.linspace(0, len(draws) - 1, FORECAST_DRAWS).astype(int)]

        def end(values: Floats, rng: np.random.Generator) -> Sweep:
            start = Sweep.start(self._unknowns.model(values)._system, PARTICLES)
            return start.through(self._data.values, self._data.gaps, rng)

        def ends(rng: np.random.Generator) -> list[Sweep]:
            pairs = zip(chosen, rng.spawn(len(chosen)), strict=True)
            return thread_map(lambda pair: end(*pair), pairs)

        return predict(self, self._data, ends, steps, paths, 0, rng)

    def summary(self) -> Summary:
        states, table = self.states, Fit.table(self)
        notes = [*self._convergence_notes(), *self._unknowns.notes, *states._notes()]
        facts = states._facts()
        if self.draws:
            facts["error of the estimates"] = f"{self.surrogate_error:.2f} stderr (Monte Carlo)"
        if self.surrogate_error > LARGE_ERROR:
            notes.append("The estimates' Monte Carlo error is large: ask for more particles.")
        for name, (low, high) in table.loc[list(self.draws), ["low", "high"]].iterrows():
            source, _, field = name.rpartition("_")
            if field == "alpha" and low > 1.6 and high > 1.98:
                notes.append(f"The {source} noise may well be normal: its α reaches 2.")
            if field == "scale" and high > 100 * low:
                notes.append(f"The data say little about {name}: its prior shapes the estimate.")
        title = f"State-space fit ({self._unknowns.kind}) of {self._data.frame.columns[0]}"
        caption = "Posterior mean, sd and 95% interval" if self.draws else "Fixed parameters"
        shown = table if self.draws else self.params.to_frame("value")
        return Summary(title, facts, {caption: shown} | states._tables(), notes)

    def to_dict(self) -> dict[str, Any]:
        return (
            super().to_dict() | {"surrogate_error": self.surrogate_error} | self.states._entries()
        )

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.draws import plot_posterior, plot_trace

        plots = dict(self.states._plots())
        if self.draws:
            plots["posterior"] = lambda: plot_posterior(self.draws)
            plots["trace"] = lambda: plot_trace(self.draws)
        return plots


def fit_state_space(
    y: Any,
    model: str = "local-level",
    *,
    state_noise: Any = "stable",
    observation_noise: Any = "stable",
    times: ArrayLike | None = None,
    initial: Any = None,
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, Any] | None = None,
    particles: int = FIT_PARTICLES,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> StateSpaceFit:
    """Learn the noises of a ready-made ``StateSpace``: their posterior, in linear time.

    Parameters
    ----------
    y : array or Series
        NaN is missing. Rows with dates are put in order.
    model : {"local-level", "local-trend", "langevin"}
    state_noise, observation_noise : {"stable", "normal"}, or a known law
        A "stable" noise has unknown α, β and scale; ``fixed={"state_beta": 0}`` makes it symmetric.
        For the local trend, ``state_noise`` may be a pair: level, then slope.
    times : array, optional
        For the Langevin model: numbers or dates, by default the index of ``y``.
    initial : (mean, sd), optional
        The first state. By default it is within ten ranges of the data from the first value.
    fixed, priors : mapping, optional
        By the parameters' names, such as ``state_alpha``, ``observation_scale`` or ``damping``.
        A prior is a frozen SciPy law or a normal (mean, sd). By default α is uniform on (0.5, 2),
        β is uniform, and a scale is log-normal over a wide range round the data's own.
    particles : int
        For each run of the filter. More make the fit's ``surrogate_error`` smaller.
    draws, chains : int
        Chains that have not converged run on, and are thinned to ``draws``.
    rng : seed or Generator, optional
    """
    kind = check_choice("model", model, SOURCES)
    draws, chains = check_count("draws", draws, 1), check_count("chains", chains, 1, MAX_CHAINS)
    count = len(SOURCES[kind]) - 1
    moves = list(state_noise) if isinstance(state_noise, tuple | list) else [state_noise] * count
    if len(moves) != count:
        raise ValueError(f"state_noise must name {count} for the {kind} model, not {len(moves)}")
    data = read_observations(y, times, 1, kind == "langevin")
    noises = [*moves, observation_noise]
    unknowns = read_unknowns(data, kind, noises, initial, fixed or {}, priors or {})
    check_draws_fit(chains, draws, len(unknowns.priors))
    particles = check_count("particles", particles, LEAST_PARTICLES)
    generator = np.random.default_rng(rng)
    finish = partial(_finish, unknowns, data, int(generator.integers(2**63)))
    if not unknowns.priors:
        return finish(np.empty((1, 1, 0)), 0.0)
    if len(data.gaps) > MOST_STEPS:
        raise ValueError(
            f"the series has {len(data.gaps):,} steps, and a fit takes at most {MOST_STEPS:,}: fit "
            "a part of it, then smooth the whole with the parameters fixed"
        )
    table = tabulate(list(unknowns.priors.values()))
    centre = np.array([*map(_centre, unknowns.priors.values())])
    template = unknowns.model(constrained(table, centre))._system
    loglik = partial(_loglik, unknowns, template, data, particles)
    return sample_noisy(table, loglik, centre, draws, chains, generator, finish)


def _finish(
    unknowns: Unknowns, data: Observations, seed: int, values: Floats, error: float
) -> StateSpaceFit:
    """The fit from draws (chain, draw, unknown)."""
    names, mean = list(unknowns.priors), values.mean(axis=(0, 1))
    params = pd.Series(unknowns.known | dict(zip(names, mean, strict=True)))[unknowns.shown]
    return StateSpaceFit(
        n=data.n,
        params=params,
        stderr=pd.Series(values.std(axis=(0, 1)), names).reindex(params.index, fill_value=0.0),
        draws=dict(zip(names, np.moveaxis(values, 2, 0).copy(), strict=True)),
        notes=(*data.notes, *unknowns.notes),
        model=unknowns.model(mean),
        surrogate_error=error,
        _data=data,
        _unknowns=unknowns,
        _seed=seed,
    )


def _centre(prior: Prior) -> float:
    """Where the search starts, in the sampler's coordinate."""
    if prior.high < math.inf:
        return 0.0
    return unconstrain(prior.low, prior.high, max(prior.loc, prior.low) + prior.scale)


def _loglik(
    unknowns: Unknowns,
    template: System,
    data: Observations,
    particles: int,
    values: Floats,
    rng: np.random.Generator,
) -> float:
    (*moves, error), damping = unknowns.noises(values)
    system = replace(template, state_noise=(*moves,), observation_noise=(error,), damping=damping)
    span = data.span if damping is None else math.inf  # a short gap hides a huge kick
    size = REALISATIONS // (4 if len(data.gaps) < LONG else 1)
    try:
        start = Sweep.start(system, particles, size=size, span=span)
        return start.through(data.values, data.gaps, rng).loglik
    except Unexplained:
        return -math.inf
