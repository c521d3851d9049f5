"""Where later observations will pull a state that cannot jump.

If the level shifts by 60 scales under normal moves, the likely paths climb a ramp that starts well
before the shift. Until the shift is seen they have odds of e⁻⁵⁰, and any filter loses them. So a
robust smoother first finds the likeliest path. Its *tilt* at each time is the slope, in the state,
of the log-likelihood of the later observations. A filter that weighs its components by
exp(tilt @ state) while it merges them, and divides that out again, keeps the ones that will matter.
"""

import math

import numpy as np

from lepage.models.statespace.merging import Components, Work
from lepage.numerics.compile import kernel, lean_subroutine
from lepage.numerics.hints import brief
from lepage.numerics.types import Floats

# Likely paths' ramps are a few rows longer or shorter than the likeliest one's, never far more.
WIDER, SLACK = 1.3, 80.0


@kernel
def reweight(
    y: Floats,
    rows: Floats,
    transition: Floats,
    offset: Floats,
    loading: Floats,
    start: Floats,
    start_cov: Floats,
    noise: Floats,
    var: Floats,
    tilt: Floats,
) -> float:
    """One step of iteratively reweighted least squares. Gives the largest change in a log ``var``.

    A disturbance smoother (Durbin and Koopman, 2012) with the observations' variances ``var`` fills
    ``tilt``, whose last column is a ceiling on the variance of tilt @ state in a component. The
    variances then become those of a Student-t law at the smoothed errors; a row of
    ``noise`` holds a series' squared scale and its inverse degrees of freedom.
    """
    n, series, d = rows.shape
    gain, score = np.empty((n, series, d)), np.empty((n, series))
    predicted = np.empty((n, d, d))
    mean, cov, vector, matrix = start.copy(), start_cov.copy(), np.empty(d), np.empty((d, d))
    for t in range(n):
        for a in range(d):
            vector[a] = offset[t, a]
            for b in range(d):
                vector[a] += transition[t, a, b] * mean[b]
                matrix[a, b] = 0.0
                for c in range(d):
                    matrix[a, b] += transition[t, a, c] * cov[c, b]
        for a in range(d):
            mean[a] = vector[a]
            for b in range(d):
                cov[a, b] = 0.0
                for c in range(d):
                    cov[a, b] += matrix[a, c] * transition[t, b, c]
                for c in range(loading.shape[2]):
                    cov[a, b] += loading[t, a, c] * loading[t, b, c]
                predicted[t, a, b] = cov[a, b]
        for s in range(series):
            if math.isnan(y[t, s]):
                continue
            error, total = y[t, s], var[t, s]
            for a in range(d):
                error -= rows[t, s, a] * mean[a]
                vector[a] = 0.0
                for b in range(d):
                    vector[a] += cov[a, b] * rows[t, s, b]
                total += rows[t, s, a] * vector[a]
            score[t, s] = error / total
            for a in range(d):
                gain[t, s, a] = vector[a] / total
                mean[a] += gain[t, s, a] * error
                for b in range(d):
                    cov[a, b] -= gain[t, s, a] * vector[b]
    most = 1.0
    for a in range(d):
        mean[a] = 0.0  # from here on, the slope
    for t in range(n - 1, -1, -1):
        tilt[t, d] = SLACK
        for a in range(d):
            tilt[t, a] = vector[a] = mean[a]
            for b in range(d):
                tilt[t, d] += WIDER * mean[a] * predicted[t, a, b] * mean[b]
        for s in range(series - 1, -1, -1):
            if math.isnan(y[t, s]):
                continue
            pull = score[t, s]
            for a in range(d):
                pull -= gain[t, s, a] * vector[a]
            for a in range(d):
                vector[a] += rows[t, s, a] * pull
            new = (noise[s, 0] + noise[s, 1] * (pull * var[t, s]) ** 2) / (1 + noise[s, 1])
            most, var[t, s] = max(most, new / var[t, s], var[t, s] / new), new
        for a in range(d):
            mean[a] = 0.0
            for b in range(d):
                mean[a] += transition[t, b, a] * vector[b]
    return math.log(most)


@lean_subroutine
def apply_tilt(sums: Components, work: Work, slope: Floats, sign: float) -> None:
    """Multiply the law by exp(sign·slope @ state), and leave the factors in ``log_factor``."""
    brief()
    size, _, mean, cov, log_factor = sums
    pull = work.direction[-1]
    for i in range(size[0]):
        for a in range(len(pull)):
            pull[a] = 0.0
            for b in range(len(slope)):
                pull[a] += sign * cov[i, a, b] * slope[b]
        for a in range(len(slope)):
            log_factor[i] += sign * slope[a] * (mean[i, a] + pull[a] / 2)
        for a in range(len(pull)):
            mean[i, a] += pull[a]


@lean_subroutine
def drop_wide(sums: Components, slope: Floats, ceiling: float) -> None:
    """Leave out the components in which slope @ state varies far more than on the likeliest path.

    The tilt is right only near that path, and would give these all the weight.
    """
    brief()
    size, weight, _, cov, _ = sums
    narrowest = math.inf
    for drop in (False, True):
        for i in range(size[0]):
            var = 0.0
            for a in range(len(slope)):
                for b in range(len(slope)):
                    var += slope[a] * cov[i, a, b] * slope[b]
            narrowest = min(narrowest, var)
            if drop and var > max(ceiling, 2 * narrowest):
                weight[i] = 0.0


@lean_subroutine
def apply_factors(sums: Components) -> float:
    """Take the factors into the weights, all but the logarithm that is returned."""
    brief()
    size, weight, _, _, log_factor = sums
    peak = -math.inf
    for i in range(size[0]):
        peak = max(peak, log_factor[i] + math.log(weight[i]))
    for i in range(size[0]):
        weight[i], log_factor[i] = math.exp(log_factor[i] + math.log(weight[i]) - peak), 0.0
    return peak
