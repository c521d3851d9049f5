"""What the data say against any fit of the engine. Each remark is a sentence or two, or nothing."""

import math
from collections.abc import Iterable

import numpy as np

from lepage.inference.compare import sum_of
from lepage.inference.estimate import Estimate
from lepage.inference.modes import Search
from lepage.inference.problem import Problem
from lepage.noise.families import FAMILIES
from lepage.noise.family import SCALE, Family
from lepage.numerics.types import Floats

CLEARLY = 3.0, 2.0  # a clear lead in log-likelihood: this much, and this many standard errors
REJECTED = 1.95  # √n times Kolmogorov's distance, at the level 0.001
SAMPLE = 100_000  # rows that a check reads


def pressed(found: Estimate) -> list[str]:
    """Whether the posterior presses against a shape's least value that can be fitted."""
    return [
        f"The posterior of {shape.name.removeprefix('noise_')} presses against the boundary of "
        f"{shape.low}, the least that can be fitted. The data may want a smaller one."
        for shape in found.problem.family.shapes
        if shape.cut_short
        and shape.name in found.draws.keys() - found.problem.parameters.fixed.keys()
        and np.mean(found.draws[shape.name] < shape.low + 0.01) > 0.1
    ]


def recorded(problem: Problem) -> list[str]:
    """Which rows are rounded or censored."""
    if problem.exact:
        return []
    _, _, below, above = problem.observed
    return problem.recording.notes(problem.name, below, above, problem.observed.counts)


def backed(found: Estimate) -> str:
    """Whether a maximum's intervals are the posterior's."""
    if found.backing is None:
        return ""
    return (
        "The likelihood is too far from a normal curve here for the usual intervals to cover, so "
        "these come from the posterior under the default priors."
    )


def misfit(found: Estimate) -> str:
    """Whether the residuals reject a noise that the user has fixed, by Kolmogorov's distance."""
    problem = found.problem
    plain = problem.exact and not len(problem.observed.weights)
    if not (plain and problem.parameters.fixed.keys() & problem.names[problem.scale_index :]):
        return ""
    residuals, scales = problem.residuals(found.theta)
    some = (residuals / scales)[:: problem.n // 4096 + 1]
    cdf = problem.law(found.theta).cdf(np.sort(some))
    distance = np.abs(cdf - (np.arange(len(cdf)) + 0.5) / len(cdf)).max()
    if distance < REJECTED / math.sqrt(len(cdf)):
        return ""
    return (
        f"The residuals do not follow the noise as it was fixed: their distribution is up to "
        f"{distance:.2f} away from its own. The estimates and their errors may both mislead."
    )


def better_families(
    found: Estimate, advice: str = "consider `noise={!r}`", among: Iterable[str] = FAMILIES
) -> list[str]:
    """The families that fit clearly better, by their log-likelihood and by Vuong's test."""
    problem = found.problem
    tails = [shape.name for shape in problem.family.shapes if shape.tail]
    if not tails or problem.parameters.fixed.keys() & {SCALE, *tails}:
        return []
    search, notes = Search(problem, problem.starts, posterior=False), []
    if search.few_rows:
        return []
    ours, at_top = problem.pointwise(found.theta[None])[0], found.maximum is not None
    for family in map(FAMILIES.__getitem__, among):
        if family.name == problem.family.name or not family.heavy:
            continue
        theirs = _best_under(found, family)
        if _lead(theirs - ours, problem) and not at_top:  # a posterior mean lies below the top
            ours, at_top = problem.pointwise(search.theta(search.climb(found.theta))[None])[0], True
        if lead := _lead(theirs - ours, problem):
            note = f"{family.title} fits these data clearly better: its log-likelihood is"
            notes.append((lead, f"{note} {lead:.1f} higher; {advice.format(family.name)}."))
    return [note for _, note in sorted(notes, reverse=True)]


def _best_under(found: Estimate, family: Family) -> Floats:
    """Each row's log-likelihood at another family's maximum near this estimate."""
    problem, rival = found.problem, found.problem.under(family)
    heaviness = max(2 / problem.tail_power(found.theta) - 1, 0.0)
    k, width = problem.scale_index, problem.width(found.theta)
    start = np.r_[found.theta[:k], width, family.guess(heaviness)]
    search = Search(rival, problem.starts, posterior=False)
    return rival.pointwise(search.theta(search.climb(start))[None])[0]


@np.errstate(invalid="ignore")
def _lead(gains: Floats, problem: Problem) -> float:
    """The total gain if it is clear, and otherwise 0."""
    total, stderr = sum_of(gains, problem.observed.counts)
    return total if total > max(CLEARLY[0], CLEARLY[1] * stderr) else 0.0


def rank_correlation(a: Floats, b: Floats) -> float:
    """Spearman's, or 0 if either is constant."""
    if np.ptp(a) == 0 or np.ptp(b) == 0:
        return 0.0
    ranks = []
    for values in (a, b):  # ties that were ranked by row would seem to follow one another
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks.append((np.cumsum(counts) - counts / 2)[places])
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1])
