"""Predictions: quantiles of the centre, and of a mixture of the noise's laws over the draws."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.numerics.compile import summing_kernel
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp, log

if TYPE_CHECKING:
    from lepage.models.regression.fit import RegressionFit

COLUMNS = ["centre", "centre_low", "centre_high", "low", "high"]
CENTRE_DRAWS = 4000
MIXED_DRAWS = 200  # each brings its whole law, so the error is 0.07 posterior deviations
BLOCK = 256  # rows at a time
# Each draw's log tail is interpolated in asinh(z/WIDTH), to about 1e-4 of the probability.
WIDTH, STEP = 0.25, 0.025


def predict(fit: "RegressionFit", new: Any, level: float) -> pd.DataFrame:
    """See ``RegressionFit.predict``."""
    problem, design = fit.problem, fit.problem.design
    index, complete = design.index, np.ones(fit.n, bool)
    columns, scale_columns = design.columns, design.scale_columns
    if new is not None:
        index, complete, *raw = design.read(new)
        columns, scale_columns = problem.standard(*raw)
    table = np.full((len(index), len(COLUMNS)), np.nan)
    table[complete] = intervals(fit, columns, scale_columns, level)
    return pd.DataFrame(table, index, COLUMNS)


def intervals(fit: "RegressionFit", columns: Floats, scale_columns: Floats, level: float) -> Floats:
    """The table of ``COLUMNS`` for rows in standard units."""
    problem, p, tail = fit.problem, fit.problem.p, (1 - level) / 2
    slopes, mixed = fit.sample_theta(CENTRE_DRAWS)[:, :p].T.copy(), fit.sample_theta(MIXED_DRAWS)
    ranks = np.round(np.array([tail, 1 - tail]) * (slopes.shape[1] - 1)).astype(int)
    law, shape = problem.law(mixed[:, None]), (len(mixed), 1)
    lower, upper = np.broadcast_to(law.ppf(tail), shape), np.broadcast_to(law.isf(tail), shape)
    nodes = math.ceil((math.asinh(np.abs([lower, upper]).max() / WIDTH) + 2.5) / STEP)
    z = WIDTH * np.sinh(STEP * np.arange(-nodes, nodes + 1)) + np.zeros(shape)
    below, above = (np.clip(logs, -700, 0, order="C") for logs in (law.logcdf(z), law.logsf(-z)))
    table = np.empty((columns.shape[1], len(COLUMNS)))

    def block(rows: slice) -> None:
        x, out = columns[:, rows].T, table[rows]
        out[:, 0], out[:, 1:3] = x @ fit.theta[:p], np.sort(x @ slopes)[:, ranks]
        out[:, :3] -= problem.noise_loc / problem.y_unit
        centres = x @ mixed[:, :p].T
        scales = problem.scales(mixed, scale_columns[:, rows]).T + np.zeros_like(centres)
        out[:, 3] = _quantiles(centres, scales.copy(), below, lower.flatten(), tail)
        out[:, 4] = -_quantiles(-centres, scales.copy(), above, -upper.flatten(), tail)
        advance(len(x))

    with progress("Predicting", len(table)) as advance:
        thread_map(block, blocks(len(table), BLOCK))
    return table * problem.y_unit + problem.y_centre


@summing_kernel
def _quantiles(centres: Floats, scales: Floats, logcdf: Floats, own: Floats, p: float) -> Floats:
    """By row, the p-quantile of the mixture of the draws, whose ``own`` quantiles enclose it.

    Newton's method on the log of the probability, with bisection where it leaves the bracket.
    """
    count, last = logcdf.shape[0], logcdf.shape[1] - 1
    out, places, speeds = np.empty(len(centres)), np.empty(count), np.empty(count)
    for i in range(len(centres)):
        centre, scale, low, high, y = centres[i], scales[i], math.inf, -math.inf, 0.0
        for d in range(count):
            each = centre[d] + scale[d] * own[d]
            low, high, y = min(low, each), max(high, each), y + each / count
        for _ in range(200):
            for d in range(count):
                z = (y - centre[d]) / (scale[d] * WIDTH)
                root = math.sqrt(1 + z * z)
                places[d] = math.copysign(log(abs(z) + root), z) / STEP + last / 2
                speeds[d] = 1 / (root * scale[d] * WIDTH * STEP)
            for d in range(count):  # past the ends, a straight line continues a power tail
                node = int(min(max(places[d], 0.0), last - 1.0))
                rise = logcdf[d, node + 1] - logcdf[d, node]
                places[d] = min(logcdf[d, node] + rise * (places[d] - node), 0.0)
                speeds[d] *= rise
            mass = density = 0.0
            for d in range(count):
                share = exp(places[d]) / count
                mass, density = mass + share, density + share * speeds[d]
            excess = math.log(mass / p)
            if abs(excess) < 1e-5 or high - low <= 1e-12 * scale[0]:
                break
            low, high = (low, y) if excess > 0 else (y, high)
            y -= excess * mass / density
            y = y if low < y < high else (low + high) / 2
        out[i] = y
    return out
