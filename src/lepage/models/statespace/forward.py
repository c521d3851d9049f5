"""The forward pass: a Rao-Blackwellised particle filter over the cells of the Poisson series."""

import math

import numpy as np

from lepage.inference.particles import Classes, resample, systematic
from lepage.models.statespace.cells import OCTAVES, Cells
from lepage.models.statespace.kalman import (
    Clouds,
    Joint,
    Steps,
    condition,
    jump_probability,
    keep,
    predict,
)
from lepage.models.statespace.proposal import SAMPLED, classify, measure_surprise, propose
from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats
from lepage.numerics.vectormath import exp

LARGEST = 1e300  # of a state's second moment


@kernel
def forward(
    y: Floats,
    steps: Steps,
    cells: Cells,
    clouds: Clouds,
    joint: Joint,
    classes: Classes,
    power: float,
    lattice: Floats,
    uniforms: Floats,
    loglik: Floats,
    jumps: Floats,
) -> None:
    """Fill cloud t + 1 from cloud t and y[t], with the step's ``loglik`` and ``jumps``.

    The log-likelihood is NaN where the model leaves an observation no variance, or overflows.
    """
    sources, n = clouds.cell.shape[1:]
    rows = y.shape[1]
    values, surprise = np.empty((rows, n)), np.empty((rows, min(SAMPLED, n // 4 + 1)))
    mass, aim, picks = np.empty(len(cells.mean)), np.empty(OCTAVES), np.empty(n, np.int64)
    drawn = 0
    for j in range(sources):
        drawn += cells.start[j + 1] - cells.start[j] > 1
    for t in range(len(y)):
        weight, parent, cell = clouds.weight[t + 1], clouds.parent[t + 1], clouds.cell[t + 1]
        classify(classes, steps, clouds, t, power)
        resample(clouds.weight[t], classes, uniforms[t, sources], parent, weight)
        measure_surprise(surprise, y[t], steps, clouds, t, parent)
        for j in range(sources):
            first, size = cells.start[j], cells.start[j + 1] - cells.start[j]
            if size == 1:
                for i in range(n):
                    cell[j, i] = first
                continue
            propose(mass[:size], aim, surprise, y[t], steps, cells, t, j, drawn)
            total = systematic(mass[:size], uniforms[t, sources + 1 + j], picks)
            for c in range(size):
                mass[c] = total * cells.probability[first + c] / mass[c]
            # A shifted lattice deals the cells, so every run of like parents gets a fair sample.
            shift, step = uniforms[t, j], lattice[j]
            for i in range(n):
                u = shift + i * step
                pick = picks[int((u - math.floor(u)) * n)]
                cell[j, i] = first + pick
                weight[i] *= mass[pick]

        for r in range(rows):
            for i in range(n):
                values[r, i] = y[t, r]
        predict(joint, steps, cells, clouds, t, parent, cell)
        condition(joint, values)
        keep(joint, clouds, t + 1)
        peak, total = -math.inf, 0.0
        for i in range(n):
            peak = max(peak, joint.log_density[i])
        for i in range(n):
            weight[i] *= exp(joint.log_density[i] - peak)
            total += weight[i]
        for i in range(n):
            weight[i] /= total
        loglik[t] = peak + math.log(total)
        valid = True
        for r in range(rows):
            valid &= math.isnan(y[t, r]) or joint.pivot[r, 0] > 0
        for k in range(clouds.mean.shape[1]):
            for i in range(n):
                valid &= clouds.var[t + 1, k, i] + clouds.mean[t + 1, k, i] ** 2 < LARGEST
        if not (valid and math.isfinite(loglik[t])):
            loglik[t] = math.nan
            return
        jump_probability(joint, steps, t, weight, jumps[t])
