"""Maximum likelihood with large factors.

Each level spends some of its rows' information, so the joint maximum understates the noise however
many levels there are (Neyman and Scott, 1948). The noise therefore comes from the likelihood with
the coefficients integrated out, and the coefficients then maximise the likelihood under that noise.
"""

import numpy as np
from scipy import sparse

from lepage.data.columns import counted
from lepage.inference.estimate import CHAINS, DRAWS, STOPPED_SHORT
from lepage.inference.intervals import compiled_noise
from lepage.inference.rows import score_rows
from lepage.models.groups.confounding import dummies, solve_weighted
from lepage.models.groups.estimate import GroupedEstimate
from lepage.models.groups.pose import Posed
from lepage.models.groups.posterior import posterior
from lepage.models.groups.terms import bare
from lepage.numerics.types import Floats

METHOD = "maximum likelihood; for the noise, with the levels integrated out"
NOTE = (
    "With so many levels the joint maximum would understate the noise. So its parameters are their "
    "means under the likelihood with the coefficients integrated out (with the default priors), "
    "and the coefficients maximise the likelihood under that noise. The errors and intervals come "
    "from the same posterior."
)
MAX_STEPS, MAX_HALVINGS = 500, 30
DIFFERENCE = 1e-3  # in scales
TOLERANCE = 1e-7  # on twice the expected gain, for each coefficient


def maximum_likelihood(posed: Posed) -> GroupedEstimate:
    """The same for every seed."""
    _check_bounded(posed)
    backing = posterior(posed, DRAWS, CHAINS, 0)
    theta, converged = _climb(posed, backing.theta.copy())
    notes = (NOTE,) if converged else (STOPPED_SHORT, NOTE)
    return GroupedEstimate(posed.whole, METHOD, theta, notes=notes, posterior=backing)


def _check_bounded(posed: Posed) -> None:
    """A level whose rows are all censored at one end has no maximum."""
    problem = posed.shared
    for factor in [] if problem.exact else posed.coded:
        for reach in problem.observed[2:]:
            if lost := np.sum(np.bincount(factor.codes, np.isfinite(reach)) == 0):
                raise ValueError(
                    f"in {counted(int(lost), 'level')} of {factor.name!r} every row is censored at "
                    "the same end, so the likelihood has no maximum; write "
                    f"(1 | {bare(factor.name)})"
                )


def _climb(posed: Posed, theta: Floats) -> tuple[Floats, bool]:
    """Newton's method, in which an outlier has the weight of reweighted least squares."""
    problem, linear = posed.whole, posed.whole.predictor
    dense = problem.free[problem.free < linear.p]
    places = np.r_[dense, linear.factors[0].first : problem.scale_index]
    matrix = sparse.hstack([linear.inputs.columns[dense].T, dummies(posed.coded)], "csr")
    noise, counts = compiled_noise(problem.family, not problem.exact), problem.observed.counts
    own, ((centres,), log_scales) = theta[None, problem.scale_index :], problem.locate(theta[None])
    scales = problem.residuals(theta)[1]

    def logs(at: Floats) -> Floats:
        given = problem.family, noise, problem.observed, own, at[None], log_scales
        return counts * score_rows(*given)[0]

    here, h = logs(centres), DIFFERENCE * scales
    for _ in range(MAX_STEPS):
        below, above = logs(centres - h), logs(centres + h)
        slopes, curvatures = (above - below) / (2 * h), (2 * here - above - below) / h**2
        least = np.abs(slopes) / (np.abs(problem.observed.y - centres) + scales)
        weights, pull = np.maximum(curvatures, least + 1e-9 / scales**2), matrix.T @ slopes
        step = solve_weighted(matrix, weights, pull, 1e-10)
        if pull @ step < TOLERANCE * len(places):
            theta[places] += step
            return theta, True
        for _ in range(MAX_HALVINGS):
            if (there := logs(moved := centres + matrix @ step)).sum() > here.sum():
                break
            step /= 2
        else:
            break
        theta[places], centres, here = theta[places] + step, moved, there
    return theta, False
