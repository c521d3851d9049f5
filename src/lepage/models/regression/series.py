"""Regression by the conditionally Gaussian Gibbs sampler of Riabiz, Ardeshiri and Godsill."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import listing
from lepage.inference.estimate import Estimate, from_draws, posterior_modes
from lepage.inference.priors import Prior, constrained, tabulate, unconstrain
from lepage.inference.problem import Problem
from lepage.inference.sample import chain_generators, check_draws_fit, run_on
from lepage.measures.series import PoissonSeries
from lepage.models.regression.linear import Linear
from lepage.models.regression.series_chains import SeriesChains
from lepage.models.regression.series_sweep import Model
from lepage.noise.stable import ALPHA, BETA
from lepage.numerics.checks import check_choice
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats
from lepage.stable.law import Stable

PROPOSALS = "mixture", "prior"
# An error ε in the noise's cdf moves the posterior by a few times ε·√n standard deviations.
ERROR_PER_ROW = 0.02
LEAST_CUTOFF = 10.0
HEAD = 2.0  # the arrivals before this time decide most of a row's variance
PERIOD = 6  # the later ones, which cost most, are updated once in this many sweeps
WARM_UP = 50  # draws
STUCK = 0.02  # a row's acceptance


@dataclass(frozen=True)
class SeriesReport:
    """How the series sampler ran.

    Attributes
    ----------
    cutoff
        The expected number of arrivals in each row.
    truncation_error
        The Kolmogorov distance between the noise's law at the estimates and its cut series.
    acceptance
        Each row's share of accepted proposals.
    """

    cutoff: float
    truncation_error: float
    acceptance: pd.Series


def series_posterior(
    problem: Problem,
    draws: int,
    chains: int,
    rng: np.random.Generator,
    cutoff: float | None = None,
    tolerance: float | None = None,
    proposal: str = "mixture",
    **unknown: Any,
) -> tuple[Estimate, SeriesReport]:
    """Draws from the posterior under the series, cut at a cutoff or to a tolerance."""
    if unknown:
        raise ValueError(
            f"method='series' takes cutoff, tolerance and proposal, not {listing(list(unknown))}"
        )
    mixture = check_choice("proposal", proposal, PROPOSALS) == "mixture"
    _check_model(problem)
    check_draws_fit(chains, draws, len(problem.names))
    linear = Linear.of(problem)
    density, modes, _ = posterior_modes(problem)
    # Each chain starts at a draw from a mode's normal approximation, so R-hat can see a trap.
    masses = np.array([mode.log_mass for mode in modes])
    picks = np.argmax(masses + rng.gumbel(size=(chains, len(modes))), axis=1)
    starts = [
        modes[k].point + modes[k].root @ rng.standard_normal(len(density.free)) for k in picks
    ]
    thetas = density.theta(np.array(starts))
    alpha, beta = density.theta(modes[0].point)[-2:]
    cutoff = _choose_cutoff(_law(alpha, beta), len(linear.y), cutoff, tolerance)

    p, noise = len(linear.columns), range(problem.scale_index, problem.scale_index + 3)
    places = [*density.free[:p], *noise]
    known = {j: Prior(value, value) for j, value in enumerate(problem.parameters.theta)}
    priors = [(known | dict(zip(density.free, density.priors, strict=True)))[j] for j in places]
    learns = len(density.free) > p
    head = min(HEAD, cutoff) if mixture else cutoff
    model = Model(
        linear.y, linear.columns, tabulate(priors), learns, mixture, PERIOD * (head < cutoff)
    )
    points = np.zeros((chains, p + 3))
    for k, (j, prior) in enumerate(zip(places, priors, strict=True)):
        if prior.low < prior.high:
            points[:, k] = [unconstrain(prior.low, prior.high, value) for value in thetas[:, j]]
    rngs = chain_generators(rng, chains)
    sampler = SeriesChains(model, np.array([0.0, head, cutoff]), points, rngs)

    # About half the sweeps that the slowest parameter takes to forget its value.
    thin = math.ceil((8 if learns else 1.5) * max(1.0, 1.4 / alpha) ** 1.5)
    with progress("Warming up", chains * WARM_UP) as advance:
        thread_map(lambda chain: sampler.warm_up(chain, WARM_UP, thin, advance), range(chains))

    def finish(states: Floats) -> Estimate:
        found = np.tile(problem.parameters.theta, (*states.shape[:2], 1))
        found[..., places] = constrained(model.priors, states)
        return from_draws(density, found, "posterior, by Gibbs sampling on the Poisson series")

    fit = run_on(sampler, chains, draws, finish, thin)[0]
    error = PoissonSeries(_law(*fit.theta[-2:]), cutoff).kolmogorov_distance()
    acceptance = pd.Series(sampler.acceptance(), problem.index, name="acceptance")
    report = SeriesReport(cutoff, error, acceptance)
    return replace(fit, notes=_notes(report)), report


def _check_model(problem: Problem) -> None:
    """Refuse what is not conditionally Gaussian, and name the method that fits it."""
    fixed, own = problem.parameters.fixed, problem.parameters.own
    coefficients = problem.names[: problem.scale_index]
    unsuited = [name for name in coefficients if own.get(name, Prior())[:2] != Prior()[:2]]
    if ALPHA not in problem.names or not problem.family.steady_location:
        need = "stable noise in S0"
    elif not problem.exact or len(problem.parameters.joint.places):
        need = "exact rows, and a prior for each coefficient by itself"
    elif abs(fixed.get(BETA, 0)) == 1:
        need = "|beta| < 1: at 1 the weights have no variance, and the sampler cannot move"
    elif fixed.get(ALPHA) == 2:
        need = "alpha < 2: the normal law has no Poisson series"
    elif problem.predictor.varying or len(problem.observed.weights):
        need = "one scale and one weight for all rows"
    elif unsuited:
        need = f"a normal, Student-t or Cauchy prior on {listing(unsuited)}"
    else:
        return
    raise ValueError(f"method='series' needs {need}; use the default, method='bayes'")


def _law(alpha: float, beta: float) -> Stable:
    return Stable(min(alpha, 2 - 1e-9), beta)


def _choose_cutoff(law: Stable, n: int, cutoff: float | None, tolerance: float | None) -> float:
    if cutoff is not None and tolerance is not None:
        raise ValueError("give a cutoff or a tolerance, not both")
    if cutoff is not None:
        return PoissonSeries(law, cutoff).cutoff
    if tolerance is not None:
        return PoissonSeries.from_tolerance(law, tolerance).cutoff
    series, tolerance = PoissonSeries(law, LEAST_CUTOFF), ERROR_PER_ROW / math.sqrt(n)
    if series.kolmogorov_distance() <= tolerance:
        return LEAST_CUTOFF
    return PoissonSeries.from_tolerance(law, tolerance).cutoff


def _notes(report: SeriesReport) -> tuple[str, ...]:
    rates, error = report.acceptance, report.truncation_error
    notes = [
        f"The series is cut at {report.cutoff:.3g} arrivals a row, which puts the noise's cdf off "
        f"by at most {error:.1e}. The rows' acceptance is {rates.mean():.2f} on average and "
        f"{rates.min():.2g} at the least."
    ]
    if error * math.sqrt(len(rates)) > 5 * ERROR_PER_ROW:
        notes.append("For this many rows, that error can bias the posterior: raise the cutoff.")
    if stuck := int((rates < STUCK).sum()):
        notes.append(
            f"The arrivals of {stuck:,} of the rows hardly moved, so the chains may not have seen "
            "the whole posterior. The default method does not stick."
        )
    return tuple(notes)
