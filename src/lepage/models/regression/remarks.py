"""The notes of a regression's summary. Each gives a sentence or two, or nothing."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lepage.inference.compare import sum_of
from lepage.inference.summary import show
from lepage.models.regression.density import Density
from lepage.models.regression.linear import Linear
from lepage.models.regression.modes import Search
from lepage.models.regression.noise import ALPHA, BETA, DF, FAMILIES, NORMAL, SCALE, STABLE
from lepage.models.regression.problem import CENTRE_IT, thinned
from lepage.models.regression.starts import atom, shown_response
from lepage.numerics.types import Floats
from lepage.stable.tiles import MIN_ALPHA

if TYPE_CHECKING:
    from lepage.models.regression.fit import RegressionFit

CLEARLY = 3.0, 2.0  # a clear lead in log-likelihood: this much, and this many standard errors
REJECTED = 1.95  # √n times Kolmogorov's distance, at the level 0.001
CLUSTERED = 4.0  # standard errors of the rank autocorrelation
MANY_TIES = 10, 0.03  # at one value, and as a share: from about there they move α by its error
FEW_VALUES = 7  # as on a rating scale
STOPPED_SHORT = "NOT CONVERGED: the search stopped short of a maximum of the likelihood."


def boundaries(pinned: Mapping[str, float]) -> list[str]:
    """What it means that these shapes' estimates lie at the ends of their ranges."""
    if pinned.get(ALPHA) == 2:
        return [
            "α is at its boundary of 2: the law is normal, with standard deviation √2 times the "
            "scale, and β means nothing there. Neither has a standard error."
        ]
    return [_boundary(name, value) for name, value in pinned.items()]


def _boundary(name: str, value: float) -> str:
    if name == ALPHA:
        return (
            f"α is at the boundary of {value:g}, the least that can be fitted, so it has no "
            "standard error. The data may want a smaller α."
        )
    if name == BETA:
        end, side = ("1", "right") if value > 0 else ("−1", "left")
        return (
            f"β is at its boundary of {end} (only the {side} tail is heavy), so it has no standard "
            "error."
        )
    end, meaning = (
        ("upper", "The noise is as good as normal") if value > 1 else ("lower", "They may be fewer")
    )
    return (
        f"The degrees of freedom are at their {end} boundary, so they have no standard error. "
        f"{meaning}."
    )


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


def uncentred(fit: "RegressionFit") -> str:
    """Whether the scale is reported at regressors so far from the data that it says nothing."""
    problem = fit.problem
    slopes = slice(problem.p, problem.scale_index)
    if np.abs(problem.centres[slopes]) @ fit.stderr.to_numpy()[slopes] < 1:
        return ""
    return f"{problem.uncentred()}, so it says little; {CENTRE_IT}."


def smallest_alpha(fit: "RegressionFit") -> str:
    """Whether the posterior presses against the least α."""
    if ALPHA in fit.problem.fixed or np.mean(fit.draws.get(ALPHA, 2) < MIN_ALPHA + 0.01) < 0.1:
        return ""
    return (
        f"The posterior of α presses against the boundary of {MIN_ALPHA}, the least that can be "
        "fitted. The data may want a smaller α."
    )


def ties(fit: "RegressionFit") -> str:
    """Whether values are tied often enough to distort the fit, though not to be refused."""
    problem, linear = fit.problem, Linear.of(fit.problem)
    if problem.family.code == NORMAL:
        return ""
    if (kinds := len(np.unique(thinned(problem.design.y)))) <= min(FEW_VALUES, fit.n / 5):
        return (
            f"The values of {problem.design.response!r} are tied at only {kinds} levels. The law "
            "is continuous, so its shape means little here."
        )
    value, count, size = atom(linear)
    if count < max(MANY_TIES[0], MANY_TIES[1] * size):
        return ""
    tied = linear.y == value
    return (
        f"{problem.design.counts[tied].sum():,.0f} values of {problem.design.response!r} are tied "
        f"at {shown_response(problem, int(np.argmax(tied)))}, which no continuous law explains. "
        "The fit may take them for a sharp peak, with too heavy tails and too small a scale."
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


def student(fit: "RegressionFit", advice: str = "consider noise='student-t'") -> str:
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
    rows, counts = slice(0, fit.n), problem.design.counts
    best = theirs.theta(top.point)
    lead = theirs.pointwise(best[None], rows)[0]
    if not _clear(lead - ours.pointwise(fit.theta[None], rows)[0], counts):
        return ""
    peak = fit.theta
    if fit.draws:  # a posterior mean can lie well below the top
        peak = ours.theta(Search(Linear.of(problem), ours, peak).climb(peak).point)
    if not _clear(lead := lead - ours.pointwise(peak[None], rows)[0], counts):
        return ""
    return (
        f"Student-t fits these data clearly better: with {best[-1]:.3g} degrees of freedom, its "
        f"log-likelihood is {counts @ lead:.1f} higher. The stable law then misjudges the tails; "
        f"{advice}."
    )


def _clear(lead: Floats, counts: Floats) -> bool:
    total, stderr = sum_of(lead, counts)
    return total > max(CLEARLY[0], CLEARLY[1] * stderr)


def clustering(fit: "RegressionFit", what: str = "residuals") -> str:
    """Whether large residuals follow one another, by the ranks of their sizes."""
    if fit.n < 20:
        return ""
    residuals, scales = fit.problem.residuals(fit.theta)
    sizes = np.abs(residuals / scales)[:100_000]
    if np.ptp(sizes) == 0:
        return ""
    _, places, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[places]  # ties ranked by row would seem to cluster
    correlation = np.corrcoef(ranks[1:], ranks[:-1])[0, 1]
    if correlation < max(CLUSTERED / math.sqrt(len(sizes)), 0.05):
        return ""
    return (
        f"The {what}' sizes cluster: from one row to the next their rank autocorrelation is "
        f"{correlation:.2f}. The model takes them as independent, so in a time series it "
        "understates the risk in turbulent spells and overstates it in calm ones."
    )
