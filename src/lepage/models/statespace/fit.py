"""Learning the parameters of a state-space model."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.data.observations import as_mapping
from lepage.inference.priors import constrained, tabulate
from lepage.inference.sample import MAX_CHAINS, check_draws_fit
from lepage.inference.surrogate import Posterior, sample_approximate, sample_exact
from lepage.models.statespace.ending import square_roots
from lepage.models.statespace.events import read_burst
from lepage.models.statespace.marginal import COMPONENTS, Marginal
from lepage.models.statespace.model import LEAST_PARTICLES
from lepage.models.statespace.observations import (
    TIME_UNITS,
    read_observations,
    with_regressors,
    without_fill_values,
)
from lepage.models.statespace.result import StateSpaceFit
from lepage.models.statespace.rounding import Rounding, find_rounding
from lepage.models.statespace.search import best_starts, maximum_likelihood, posterior_mode
from lepage.models.statespace.unknowns import SOURCES, read_unknowns
from lepage.numerics.checks import check_choice, check_count, check_memory, check_number
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Seed

MOST_STEPS = 200_000
CALL_SECONDS, STEP_SECONDS = 6e-4, {True: 3e-7, False: 6e-6}  # of a local level, by exactness
SCENARIOS = 25  # draws of the parameters behind a forecast, and behind the coefficients' posterior


def fit_state_space(
    y: Any,
    model: str = "local-level",
    *,
    method: str = "bayes",
    state_noise: Any = "stable",
    observation_noise: Any = "stable",
    season: int | str | None = "auto",
    exog: Any = None,
    exog_noise: Any = None,
    resolution: float | str = "auto",
    burst: int | None = None,
    times: ArrayLike | None = None,
    time_unit: str | None = None,
    initial: Any = None,
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[Any, Any] | None = None,
    particles: int = COMPONENTS,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> StateSpaceFit:
    """Track a series through jumps and outliers, and learn its noises, season and regressors.

    Parameters
    ----------
    y : array or Series
        NaN is missing. Rows with dates are put in order.
    model : {"local-level", "local-trend", "langevin"}
    method : {"bayes", "ml"}
        The posterior, or maximum likelihood for a quick answer.
    state_noise, observation_noise : {"stable", "student-t", "skew-t", "normal"}, or a known law
        A "stable" noise has unknown α, β and scale; ``fixed={"state_beta": 0}`` makes it symmetric.
        For the local trend, ``state_noise`` may be a pair: level, then slope.
    season : int, "auto" or None
        The period of a fixed pattern. By default those that the data show, of the dates' calendar
        if there is one.
    exog : array or DataFrame, optional
        Regressors, with a row for each row of ``y``. Their coefficients go by their names.
    exog_noise : as ``state_noise``, optional
        Makes the coefficients states that drift by this noise.
    resolution : float or "auto"
        The step to which ``y`` is rounded, or 0. By default it is found, if it is coarse.
    burst : int, optional
        A level that returns within this many rows was a burst of outliers, and 0 sees none. By
        default a twentieth of the series, from 5 to 25, or 0 under normal observation noise.
    times : array, optional
        For the Langevin model: numbers or dates, by default the index of ``y``.
    time_unit : {"day", "hour", "minute", "second", "millisecond", "microsecond"}, optional
        In which dates count. By default it suits their gaps, but is a day if you give the damping,
        the state's scale or ``initial``.
    initial : (mean, sd), optional
        The first state. By default it is within ten ranges of the data from the first value.
    fixed, priors : mapping, optional
        By the parameters' names, such as ``state_alpha``, ``observation_scale`` or ``damping``.
        A prior is a frozen SciPy law or a normal (mean, sd). By default α is uniform on (0.5, 2),
        β is uniform, and a scale is log-normal over a wide range round the data's own.
    particles : int
        The most components that the filter keeps while fitting. More also make it finer.
    draws, chains : int
        Chains that have not converged run on, and are thinned to ``draws``.
    rng : seed or Generator, optional
    """
    kind, method = (
        check_choice("model", model, SOURCES),
        check_choice("method", method, ("bayes", "ml")),
    )
    shape = check_count("chains", chains, 1, MAX_CHAINS), check_count("draws", draws, 1)
    particles = check_count("particles", particles, LEAST_PARTICLES)
    fixed, priors = as_mapping(fixed, "fixed"), as_mapping(priors, "priors")
    if priors and method == "ml":
        raise ValueError("`method='ml'` takes no priors; use `method='bayes'`, or `fixed=`")
    count = len(SOURCES[kind])
    moves = list(state_noise) if isinstance(state_noise, tuple | list) else [state_noise] * count
    if len(moves) != count:
        raise ValueError(f"state_noise must name {count} for the {kind} model, not {len(moves)}")
    if exog_noise is not None and (exog is None or kind == "langevin"):
        raise ValueError("`exog_noise=` needs `exog=`, and a local level or trend")
    if time_unit is not None:
        check_choice("time_unit", time_unit, TIME_UNITS)
    elif (
        {"damping", "state_scale"} & {*fixed, *priors}
        or initial is not None
        or not isinstance(moves[0], str)
    ):
        time_unit = "day"  # what the user has given is in days
    data = read_observations(y, times, 1, kind == "langevin", time_unit)
    data = with_regressors(without_fill_values(data), y, times, exog, season)
    if isinstance(resolution, str) and resolution == "auto":
        rounding = find_rounding(data.values[data.seen, 0])
    else:
        rounding = Rounding(check_number("resolution, unless 'auto',", resolution, 0, ends="[)"))
    noises = [*moves, observation_noise]
    unknowns = read_unknowns(data, kind, noises, exog_noise, initial, rounding, fixed, priors)
    if len(data.gaps) > MOST_STEPS and unknowns.free:
        raise ValueError(
            f"the series has {len(data.gaps):,} steps, and a fit takes at most {MOST_STEPS:,}: fit "
            "a part of it, then smooth the whole with the parameters fixed"
        )
    check_draws_fit(*shape, len(unknowns.parameters.free))
    check_memory(f"{particles:,} particles", 1e3 * particles * (5 + data.columns.shape[1]) ** 2)
    generator = np.random.default_rng(rng)
    marginal = Marginal.of(unknowns, data, particles)
    if burst is None and not marginal.template.observation_noise[0].heavy:
        burst = 0  # a normal observation is never an outlier
    kept = {"season": season, "resolution": resolution, "initial": initial, "particles": particles}
    again = partial(fit_state_space, model=kind, method="ml", time_unit=data.time_unit, **kept)
    common = {
        "_fitters": _variants(again, noises, exog_noise, fixed),
        "method": method,
        "notes": (*data.notes, *rounding.notes),
        "n": data.n,
        "_unknowns": unknowns,
        "_burst": read_burst(burst, len(data.gaps)),
        "_seed": int(generator.integers(2**63)),
    }
    if method == "ml" or not len(unknowns.parameters.free):
        return _maximise(marginal, common, generator)
    return _sample(marginal, shape, common, generator)


def _variants(
    fit: Callable[..., StateSpaceFit], noises: list[Any], drift: Any, fixed: Mapping[str, float]
) -> dict[str, Callable[..., StateSpaceFit]]:
    """For a back-test: the user's model, and one with normal noises to compare it with."""
    names = [noise if isinstance(noise, str) else "known" for noise in noises]
    own = {"state_noise": noises[:-1], "observation_noise": noises[-1], "exog_noise": drift}
    normal = {key: "normal" for key, noise in own.items() if noise is not None}
    variants = {"/".join(dict.fromkeys(names)): partial(fit, fixed=fixed, **own)}
    return {**variants, "normal": variants.get("normal", partial(fit, **normal))}


def _maximise(
    marginal: Marginal, common: dict[str, Any], rng: np.random.Generator
) -> StateSpaceFit:
    values, errors, reached = np.empty(0), np.empty(0), True
    if free := marginal.unknowns.free:
        starts = best_starts(marginal)
        marginal, top = maximum_likelihood(marginal.recentred(starts[0]), starts)
        logs, errors = np.array([one.logarithmic for one in free]), np.linalg.norm(top.root, axis=1)
        values, reached = np.where(logs, np.exp(top.point), top.point), top.converged
        errors = np.where(top.pinned, np.nan, np.where(logs, values * errors, errors))
        for k, value in marginal.unknowns.idle(values).items():
            values[k], errors[k] = value, np.nan
    marginal = marginal.recentred(values)
    mean, cov = marginal.coefficients(values)
    drawn = _draw(mean, cov, SCENARIOS, rng) if cov.any() else [mean]
    estimates = np.append(values, mean), np.append(errors, np.sqrt(np.diag(cov)))
    scenarios = [(values, coefficients) for coefficients in drawn]
    return _result(marginal, *estimates, scenarios, _reached=reached, surrogate_error=0.0, **common)


def _sample(
    marginal: Marginal, shape: tuple[int, int], common: dict[str, Any], rng: np.random.Generator
) -> StateSpaceFit:
    if not (free := marginal.unknowns.free):
        return _from_draws(marginal.recentred(np.empty(0)), common, rng, np.empty((*shape, 0)), 0.0)
    priors, starts = tabulate([one.prior for one in free]), best_starts(marginal)
    mode = posterior_mode(marginal := marginal.recentred(starts[0]), starts)
    marginal = marginal.recentred(constrained(priors, mode.point))
    cost = CALL_SECONDS + STEP_SECONDS[marginal.exact] * len(marginal.data.gaps)
    posterior = Posterior(
        priors,
        lambda values, level: marginal(values, level).terms.sum(),
        marginal.unknowns.features,
        cost,
        marginal.remaining,
    )
    sample = sample_exact if marginal.exact else sample_approximate
    return sample(posterior, mode, shape, rng, partial(_from_draws, marginal, common, rng))


def _from_draws(
    marginal: Marginal,
    common: dict[str, Any],
    rng: np.random.Generator,
    values: Floats,
    error: float,
) -> StateSpaceFit:
    """The fit from draws (chain, draw, unknown) of the noises' parameters.

    Each draw gets coefficients from their posterior at the nearest of a few of the draws.
    """
    flat = values.reshape(values.shape[0] * values.shape[1], -1)
    chosen = np.linspace(0, len(flat) - 1, SCENARIOS).astype(int)
    ranks = np.argsort(np.argsort(flat, axis=0), axis=0).astype(float)
    nearest = np.argmin([np.sum((ranks - ranks[k]) ** 2, axis=1) for k in chosen], axis=0)
    drawn = np.empty((len(flat), marginal.data.columns.shape[1]))
    means = np.empty_like(drawn)
    used = np.unique(nearest)
    posteriors = thread_map(marginal.coefficients, flat[chosen[used]])
    for k, (mean, cov) in zip(used, posteriors, strict=True):
        means[nearest == k] = mean
        drawn[nearest == k] = _draw(mean, cov, np.sum(nearest == k), rng)
    whole = np.hstack([flat, drawn])
    draws = dict(zip(_names(marginal), whole.T.reshape(-1, *values.shape[:2]), strict=False))
    parameters = marginal.unknowns.parameters
    draws = {parameters.names[k]: draws[parameters.names[k]] for k in parameters.free}
    estimates = np.hstack([flat, means]).mean(axis=0)
    scenarios = [(flat[k], drawn[k]) for k in chosen]
    extra: dict[str, Any] = {"draws": draws, "surrogate_error": error, "_reached": True}
    return _result(marginal, estimates, whole.std(axis=0), scenarios, **extra, **common)


def _draw(mean: Floats, cov: Floats, size: int, rng: np.random.Generator) -> Floats:
    return mean + rng.standard_normal((size, len(mean))) @ square_roots(cov).T


def _names(marginal: Marginal) -> list[Any]:
    """Of the values, and then of the coefficients that have names."""
    return [*(one.name for one in marginal.unknowns.free), *marginal.data.regressors.names]


def _result(
    marginal: Marginal,
    estimates: Floats,
    errors: Floats,
    scenarios: list[tuple[Floats, Floats]],
    **fields: Any,
) -> StateSpaceFit:
    """``estimates`` and their ``errors`` are of the values and then of all the coefficients."""
    unknowns, names = marginal.unknowns, _names(marginal)
    values, coefficients = np.split(estimates, [len(unknowns.free)])
    data, parameters = marginal.data.less(coefficients), unknowns.parameters
    found = dict(zip(names, estimates, strict=False)) | dict(parameters.fixed)
    spread = dict(zip(names, errors, strict=False)) | dict.fromkeys(parameters.fixed, 0.0)
    return StateSpaceFit(
        params=pd.Series(found, parameters.names, float),
        stderr=pd.Series(spread, parameters.names, float),
        model=unknowns.model(values, data),
        _data=data,
        _scenarios=tuple(scenarios),
        **fields,
    )
