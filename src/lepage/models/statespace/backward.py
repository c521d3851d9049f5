"""The backward pass: paths of the state, drawn from the filter's clouds."""

import math

import numpy as np

from lepage.inference.particles import systematic
from lepage.models.statespace.cells import Cells
from lepage.models.statespace.kalman import (
    Clouds,
    Joint,
    Steps,
    condition,
    jump_probability,
    keep,
    predict,
)
from lepage.numerics.compile import kernel
from lepage.numerics.types import Floats, Ints

MOVES = 2  # changes of ancestor that each path is offered at each step


@kernel
def backward(
    y: Floats,
    steps: Steps,
    cells: Cells,
    clouds: Clouds,
    joint: Joint,
    held: Ints,
    state: Floats,
    uniforms: Floats,
    normals: Floats,
    smoothed: Clouds,
    jumps: Floats,
) -> None:
    """Take paths, at particles ``held`` of the last cloud and at ``state``, back to the first.

    The rows of ``steps`` are the observation, the new state and the old one. A path starts at its
    particle's parent, and Metropolis moves to others keep the paths from merging (Bunch and
    Godsill, 2013). ``smoothed`` gets each path's law of a state, given the next.
    """
    states, n = state.shape
    rows, sources = y.shape[1], clouds.cell.shape[1]
    values, density = np.empty((rows + states, n)), np.empty(n)
    cell, picks, trial = np.empty((sources, n), np.int64), np.empty_like(held), np.empty_like(held)
    for t in range(len(y) - 1, -1, -1):
        for i in range(n):
            for r in range(rows + states):
                values[r, i] = y[t, r] if r < rows else state[r - rows, i]
            for j in range(sources):
                cell[j, i] = clouds.cell[t + 1, j, held[i]]
            held[i], density[i] = clouds.parent[t + 1, held[i]], -math.inf
        systematic(clouds.weight[t], uniforms[t, 0, 0], picks)
        for move in range(MOVES + 2):  # the first and the last rounds stay at the path's particle
            shift = int(uniforms[t, 0, move] * n)
            for i in range(n):
                trial[i] = picks[i + shift - n] if 0 < move <= MOVES else held[i]
            predict(joint, steps, cells, clouds, t, trial, cell)
            condition(joint, values)
            for i in range(n if move <= MOVES else 0):
                if move == 0 or uniforms[t, move, i] < math.exp(joint.log_density[i] - density[i]):
                    held[i], density[i] = trial[i], joint.log_density[i]
        keep(joint, smoothed, t)
        jump_probability(joint, steps, t, smoothed.weight[t], jumps[t])
        for k in range(states):
            for i in range(n):
                normals[t, k, i] *= math.sqrt(smoothed.pivot[t, k, i])
                state[k, i] = smoothed.mean[t, k, i] + normals[t, k, i]
                for c in range(k):
                    state[k, i] += smoothed.factor[t, k, c, i] * normals[t, c, i]


@kernel
def factor_steps(
    steps: Steps, cells: Cells, clouds: Clouds, joint: Joint, factor: Floats, moments: Floats
) -> None:
    """For a single Kalman filter: the factor, and the means and pivots, of each step's rows."""
    nothing = np.empty((0, 1))
    for t in range(len(factor)):
        predict(joint, steps, cells, clouds, t, clouds.parent[t + 1], clouds.cell[t + 1])
        condition(joint, nothing)
        for r in range(len(joint.mean)):
            moments[0, t, r], moments[1, t, r] = joint.mean[r, 0], joint.pivot[r, 0]
            for c in range(r + 1):
                factor[t, r, c] = joint.factor[r, c, 0] if c < r else 1.0
