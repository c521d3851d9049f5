"""The notes of a regression's summary. Each gives a sentence or two, or nothing."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lepage.inference.summary import show
from lepage.models.regression.density import Density
from lepage.models.regression.linear import Linear
from lepage.models.regression.modes import Search
from lepage.models.regression.noise import ALPHA, BETA, DF, FAMILIES, NORMAL, SCALE, STABLE
from lepage.models.regression.problem import thinned
from lepage.numerics.types import Floats
from lepage.stable.tiles import MIN_ALPHA

if TYPE_CHECKING:
    from lepage.models.regression.fit import RegressionFit

CLEARLY = 3.0, 2.0  # a clear lead in log-likelihood: this much, and this many standard errors
REJECTED = 1.95  # √n times Kolmogorov's distance, at the level 0.001
CLUSTERED = 4.0  # standard errors of the rank autocorrelation


def centre(fit: "RegressionFit") -> str:
    """What the intercept means."""
    problem = fit.problem
    if problem.family.code == NORMAL:
        return f"{SCALE} is the standard deviation of the noise."
    if problem.family.code != STABLE or not problem.design.has_intercept or problem.known_law:
        return ""
    note = "The intercept is the S0 location of the noise: near its peak, not its mean. "
    values = fit.draws or fit.params
    alpha, beta, scale = (np.ravel(values[name]) for name in (ALPHA, BETA, SCALE))
    finite = alpha > 1
    if finite.mean() < 0.5:
        return note + "With α ≤ 1 the noise has no mean."
    shifts = (-beta * scale * np.tan(np.pi / 2 * alpha) * (alpha < 2))[finite] + 0.0
    low, middle, high = map(show, np.quantile(shifts, [0.025, 0.5, 0.975]))
    note += f"For the mean, add −β·scale·tan(πα/2) = {middle}"
    if fit.draws:
        note += f" (95% interval {low} to {high})"
    if not finite.all():
        note += f"; with probability {1 - finite.mean():.2g}, α ≤ 1 and there is no mean"
    return note + "."


def smallest_alpha(fit: "RegressionFit") -> str:
    """Whether the posterior presses against the least α."""
    if ALPHA in fit.problem.fixed or np.mean(fit.draws.get(ALPHA, 2) < MIN_ALPHA + 0.01) < 0.1:
        return ""
    return (
        f"The posterior of α presses against the boundary of {MIN_ALPHA}, the least that can be "
        "fitted. The data may want a smaller α."
    )


def misfit(fit: "RegressionFit") -> str:
    """Whether the residuals reject a noise that the user has fixed, by Kolmogorov's distance."""
    problem = fit.problem
    if not problem.fixed.keys() & problem.family.ranges or problem.design.weights is not None:
        return ""
    residuals, scales = problem.residuals(fit.theta)
    cdf = problem.law(fit.theta).cdf(np.sort(thinned(residuals / scales)))
    distance = np.abs(cdf - (np.arange(len(cdf)) + 0.5) / len(cdf)).max()
    if distance < REJECTED / math.sqrt(len(cdf)):
        return ""
    return (
        f"The residuals do not follow the noise as it was fixed: their distribution is up to "
        f"{distance:.2f} away from its own. The estimates and their errors may both mislead."
    )


def student(fit: "RegressionFit") -> str:
    """Whether Student-t noise fits clearly better, by AIC and by Vuong's test."""
    problem, k = fit.problem, fit.problem.scale_index
    if problem.family.code != STABLE or {ALPHA, SCALE} & set(problem.fixed):
        return ""
    rival = replace(
        problem,
        family=FAMILIES["student-t"],
        names=[*problem.names[: k + 1], DF],
        fixed={name: value for name, value in problem.fixed.items() if name != BETA},
        shift=problem.shift[:-1],
        factor=problem.factor[:-1],
    )
    ours, theirs = Density(problem), Density(rival)
    start = np.r_[fit.theta[:-2], fit.theta[-2] ** 2 + 0.3]
    search = Search(Linear.of(rival), theirs, start)
    if not search.proper(top := search.climb(start)):
        return ""
    rows = slice(0, fit.n)
    best = theirs.theta(top.point)
    lead = theirs.pointwise(best[None], rows)[0]
    if not _clear(lead - ours.pointwise(fit.theta[None], rows)[0]):
        return ""
    peak = fit.theta
    if fit.draws:  # a posterior mean can lie well below the top
        peak = ours.theta(Search(Linear.of(problem), ours, peak).climb(peak).point)
    if not _clear(lead := lead - ours.pointwise(peak[None], rows)[0]):
        return ""
    return (
        f"Student-t noise fits these data clearly better: with {best[-1]:.3g} degrees of freedom, "
        f"its log-likelihood is {lead.sum():.1f} higher. The stable law then misjudges the tails; "
        "consider noise='student-t'."
    )


def _clear(lead: Floats) -> bool:
    return bool(lead.sum() > max(CLEARLY[0], CLEARLY[1] * lead.std() * math.sqrt(len(lead))))


def clustering(fit: "RegressionFit") -> str:
    """Whether large residuals follow one another, by the ranks of their sizes."""
    if fit.n < 20:
        return ""
    residuals, scales = fit.problem.residuals(fit.theta)
    sizes = np.abs(residuals / scales)[:100_000]
    if np.ptp(sizes) == 0:
        return ""
    ranks = np.argsort(np.argsort(sizes))
    correlation = np.corrcoef(ranks[1:], ranks[:-1])[0, 1]
    if correlation < max(CLUSTERED / math.sqrt(len(sizes)), 0.05):
        return ""
    return (
        f"The residuals' sizes cluster: from one row to the next their rank autocorrelation is "
        f"{correlation:.2f}. The model takes the noise as independent, so in a time series it "
        "understates the risk in turbulent spells and overstates it in calm ones."
    )
