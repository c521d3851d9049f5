"""Regression by the conditionally Gaussian Gibbs sampler of Riabiz, Ardeshiri and Godsill."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import listing
from lepage.data.observations import as_mapping
from lepage.inference.density import Density
from lepage.inference.estimate import Estimate, from_draws, posterior_modes
from lepage.inference.priors import Prior, constrained, tabulate, unconstrain
from lepage.inference.problem import Problem
from lepage.inference.sample import chain_generators, check_draws_fit, run_on
from lepage.models.regression.linear import Linear
from lepage.models.regression.series_chains import SeriesChains
from lepage.models.regression.series_cutoff import (
    JUDGED,
    MOST_SHIFT,
    cdf_error,
    first_cutoff,
    shift_bound,
    sufficient_cutoff,
)
from lepage.models.regression.series_sweep import Model
from lepage.noise.stable import ALPHA, BETA
from lepage.numerics.checks import check_choice, check_memory, check_number
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats

PROPOSALS = "mixture", "prior"
HEAD = 2.0  # the arrivals before this time decide most of a row's variance
PERIOD = 6  # the later ones, which cost most, are updated once in this many sweeps
WARM_UP = 50  # draws of each chain, at the least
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
    shift
        A bound on how far the cut moves any posterior mean, in its standard deviations.
    acceptance
        Each row's share of accepted proposals.
    conditional_mean, conditional_var
        With ``conditionals=True``, arrays (chain, draw, row): given its arrivals, a row's noise
        is normal with this mean and variance.
    """

    cutoff: float
    truncation_error: float
    acceptance: pd.Series
    shift: float = math.nan
    conditional_mean: Floats | None = field(default=None, repr=False)
    conditional_var: Floats | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What there is to report."""
        return {name: value for name, value in vars(self).items() if value is not None}


def series_posterior(
    problem: Problem,
    draws: int,
    chains: int,
    rng: np.random.Generator,
    cutoff: float | None = None,
    tolerance: float | None = None,
    proposal: str = "mixture",
    start: Any = None,
    conditionals: bool = False,
    **unknown: Any,
) -> tuple[Estimate, SeriesReport]:
    """Draws from the posterior under the series, cut at a cutoff or to a tolerance.

    From a ``start``, the draws are the chains' first sweeps: none is discarded or thinned.
    """
    if unknown:
        raise ValueError(
            "method='series' takes cutoff, tolerance, proposal, start and conditionals, "
            f"not {listing(list(unknown))}"
        )
    mixture = check_choice("proposal", proposal, PROPOSALS) == "mixture"
    _check_model(problem)
    check_draws_fit(chains, draws, len(problem.names))
    if conditionals:  # the states, their continuation, and the result
        check_memory("the rows' conditional moments", 48.0 * chains * draws * problem.n)
    density, modes, _ = posterior_modes(problem)
    mode, automatic = density.theta(modes[0].point), cutoff is None and tolerance is None
    given = None if start is None else np.tile(_read_start(density, mode, start), (chains, 1))
    cutoff = first_cutoff(mode, problem.n, cutoff, tolerance)
    gibbs = _Gibbs(density, chain_generators(rng, chains), mode[-2])
    # Each chain starts at a draw from a mode's normal approximation, so R-hat can see a trap.
    masses = np.array([mode.log_mass for mode in modes])
    picks = np.argmax(masses + rng.gumbel(size=(chains, len(modes))), axis=1)
    points = [
        modes[k].point + modes[k].root @ rng.standard_normal(len(modes[k].point)) for k in picks
    ]
    thetas, sampler = density.theta(np.array(points)), None
    if automatic:
        sampler, first_draws = gibbs.warmed_up(thetas, cutoff, True)
        cutoff, thetas = sufficient_cutoff(problem, first_draws, cutoff), first_draws[:, -1]
    if given is not None:
        sampler = gibbs.chains(given, cutoff, mixture)
        thread_map(sampler.start, range(chains))
    elif sampler is None or sampler.edges[2] != cutoff or not mixture:
        sampler = gibbs.warmed_up(thetas, cutoff, mixture)[0]
    sampler.conditionals, kept = bool(conditionals), {}

    def finish(states: Floats) -> Estimate:
        kept["moments"] = states[..., len(gibbs.places) :]
        method = "posterior, by Gibbs sampling on the Poisson series"
        return from_draws(density, gibbs.thetas(states), method)

    if given is None:
        fit = run_on(sampler, chains, draws, finish, gibbs.thin)[0]
    else:
        fit = run_on(sampler, chains, draws, finish, thin=1, doublings=0)[0]
    assert fit.thetas is not None
    shift = shift_bound(problem, fit.thetas[:, draws // 2 :], cutoff)
    acceptance = pd.Series(sampler.acceptance(), problem.index, name="acceptance")
    report = SeriesReport(cutoff, cdf_error(fit.theta, cutoff), acceptance, shift)
    if conditionals:
        mean, var = np.split(kept["moments"], 2, axis=2)
        mean = (problem.noise_loc or 0.0) + problem.y_unit * mean
        report = replace(report, conditional_mean=mean, conditional_var=problem.y_unit**2 * var)
    return replace(fit, notes=_notes(report)), report


class _Gibbs:
    """Between θ and the sampler, whose state is the free coefficients and all of the noise."""

    def __init__(self, density: Density, rngs: list[np.random.Generator], alpha: float) -> None:
        problem, self.rngs = density.problem, rngs
        linear, self.fixed = Linear.of(problem), problem.parameters.theta
        self.places = [*linear.free, *range(problem.scale_index, problem.scale_index + 3)]
        priors = {j: Prior(value, value) for j, value in enumerate(self.fixed)}
        priors |= dict(zip(density.free, density.priors, strict=True))
        table, learns = (
            tabulate([priors[j] for j in self.places]),
            len(density.free) > len(linear.free),
        )
        joint = problem.parameters.joint
        joint = joint._replace(places=np.searchsorted(linear.free, joint.places))
        s1 = not problem.family.steady_location
        intercept = problem.predictor.has_intercept and self.places[0] == 0
        self.model = Model(linear.y, linear.columns, table, learns, True, 0, s1, intercept, joint)
        # About half the sweeps that the slowest parameter takes to forget its value.
        self.thin = math.ceil((8 if learns else 1.5) * max(1.0, 1.4 / alpha) ** 1.5)

    def thetas(self, states: Floats) -> Floats:
        """θ (chain, draw, parameter)."""
        found = np.tile(self.fixed, (*states.shape[:2], 1))
        found[..., self.places] = constrained(self.model.priors, states[..., : len(self.places)])
        return found

    def chains(self, thetas: Floats, cutoff: float, mixture: bool) -> SeriesChains:
        """A chain at each θ."""
        points = np.zeros((len(thetas), len(self.places)))
        for k, (low, high) in enumerate(self.model.priors[:, :2]):
            if low < high:
                points[:, k] = [unconstrain(low, high, x) for x in thetas[:, self.places[k]]]
        head = min(HEAD, cutoff) if mixture else cutoff
        model = self.model._replace(mixture=mixture, period=PERIOD * (head < cutoff))
        return SeriesChains(model, np.array([0.0, head, cutoff]), points, self.rngs)

    def warmed_up(
        self, thetas: Floats, cutoff: float, mixture: bool
    ) -> tuple[SeriesChains, Floats]:
        """Those chains after their warm-up, and its draws of θ."""
        sampler, count = self.chains(thetas, cutoff, mixture), len(thetas)
        draws = max(WARM_UP, JUDGED // count)
        with progress("Warming up", count * draws) as advance:
            states = thread_map(
                lambda c: sampler.warm_up(c, draws, self.thin, advance), range(count)
            )
        return sampler, self.thetas(np.array(states))


def _read_start(density: Density, mode: Floats, start: Any) -> Floats:
    """θ from the user's values by name; the other parameters start at the mode."""
    problem, parameters = density.problem, density.problem.parameters
    free = {
        problem.names[j]: (j, prior) for j, prior in zip(density.free, density.priors, strict=True)
    }
    values = problem.values(mode)
    for name, value in as_mapping(start, "start").items():
        if name not in free:
            raise ValueError(f"start names {name!r}; the free parameters are {listing(list(free))}")
        j, prior = free[name]
        ends = parameters.shift[j] + parameters.factor[j] * np.array(prior[:2])
        values[j] = check_number(f"the start of {name}", value, *ends)
    theta = (values - parameters.shift) / parameters.factor
    theta[0] += (values[0] - problem.values(theta)[0]) / parameters.factor[0]  # centred columns
    return theta


def _check_model(problem: Problem) -> None:
    """Refuse what is not conditionally Gaussian, and name the method that fits it."""
    fixed, own = problem.parameters.fixed, problem.parameters.own
    coefficients = problem.names[: problem.scale_index]
    unsuited = [name for name in coefficients if own.get(name, Prior())[:2] != Prior()[:2]]
    if ALPHA not in problem.names:
        need = "stable noise"
    elif not problem.exact:
        need = "exact rows"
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


def _notes(report: SeriesReport) -> tuple[str, ...]:
    rates, error = report.acceptance, report.truncation_error
    notes = [
        f"The series is cut at {report.cutoff:.3g} arrivals a row, which puts the noise's cdf off "
        f"by at most {error:.1e}. The rows' acceptance is {rates.mean():.2f} on average and "
        f"{rates.min():.2g} at the least."
    ]
    if report.shift > 1.5 * MOST_SHIFT:  # beyond the bound's own Monte Carlo error
        notes.append(
            f"That error may move the posterior by {report.shift:.2g} standard deviations: raise "
            "the cutoff."
        )
    if stuck := int((rates < STUCK).sum()):
        notes.append(
            f"The arrivals of {stuck:,} of the rows hardly moved, so the chains may not have seen "
            "the whole posterior. The default method does not stick."
        )
    return tuple(notes)
