"""Maximise a smooth function in a box: Newton's method, with BFGS updates between Hessians."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Bools, Floats

Objective = Callable[[Floats], tuple[float, Floats]]

MAX_STEPS = 300
MAX_HALVINGS = 30
TOLERANCE = 1e-8  # on twice the gain that Newton's method still expects: 1e-4 standard errors
DIFFERENCE = 1e-3  # step of the Hessian's differences, in conditional standard errors
FLATTEST = 1e-10  # least eigenvalue of a curvature that is scaled to a unit diagonal


@dataclass(frozen=True, eq=False)
class Maximum:
    """``root @ root.T`` is the inverse curvature, zero in the coordinates that are ``pinned``."""

    point: Floats
    value: float
    root: Floats
    pinned: Bools
    converged: bool

    @property
    def log_mass(self) -> float:
        """Laplace's approximation to the log of the integral round it, less a constant."""
        return self.value + np.linalg.slogdet(self.root)[1]


def inverse_root(curvature: Floats, flattest: float = FLATTEST) -> Floats:
    """A matrix A with A Aᵀ the inverse of ``curvature``, whose eigenvalues are made positive.

    A varies continuously with its argument, so rounding errors do not change a seed's draws.
    """
    scale = np.sqrt(np.abs(np.diag(curvature)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(curvature / scale / scale[:, None])
    return (vectors / np.sqrt(np.maximum(np.abs(values), flattest))) @ vectors.T / scale[:, None]


@np.errstate(over="ignore", invalid="ignore")  # a step that overflows is simply not taken
def maximise(
    objective: Objective, start: Floats, basis: Floats, low: Floats, high: Floats, reach: Floats
) -> Maximum:
    """Climb from ``start``; ``objective`` gives the value (−inf if impossible) and the gradient.

    The columns of ``basis`` are steps of about one standard error. A coordinate with a bound in
    ``low`` or ``high`` must be moved by its own column alone. No step changes a coordinate by more
    than its ``reach``.
    """
    point = np.clip(start, low, high)
    size = len(point)

    def evaluate(at: Floats) -> tuple[float, Floats]:
        checkpoint()
        value, gradient = objective(at)
        slope = gradient @ basis
        return (value, slope) if np.isfinite(slope).all() else (-np.inf, np.zeros(size))

    def measure() -> Floats:
        steps = DIFFERENCE / np.sqrt(np.maximum(np.abs(np.diag(curvature)), 1))
        steps[point + steps * np.diag(basis) > high] *= -1
        rows = [
            (slope - evaluate(point + h * e)[1]) / h for h, e in zip(steps, basis.T, strict=True)
        ]
        found = np.reshape(rows, (size, size))
        return (found + found.T) / 2

    value, slope = evaluate(point)
    curvature = np.eye(size)
    age, converged = 1, False  # steps since the curvature was measured
    root, pinned = curvature, np.zeros(size, bool)
    for _ in range(MAX_STEPS if np.isfinite(value) else 0):
        root, pinned = free_root(curvature, slope, point <= low, point >= high)
        step = root @ (slope @ root)
        gain = float(slope @ step)
        found = None
        if gain > TOLERANCE:
            found = _search(evaluate, point, value, basis @ step, gain, low, high, reach)
        if found is not None:
            length, point, value, new_slope = found
            curvature = _updated(curvature, length * step, slope - new_slope)
            slope, age = new_slope, age + 1
        elif age == 0:
            converged = gain < 1e-3  # a search fails on rounding noise only this near the top
            break
        if found is None or age > 12 + size:
            curvature, age = measure(), 0
            root, pinned = free_root(curvature, slope, point <= low, point >= high)
            if converged := bool(np.sum((slope @ root) ** 2) < 10 * TOLERANCE):
                break
    return Maximum(point, value, basis @ root, pinned, converged)


def free_root(
    curvature: Floats, slope: Floats, at_low: Bools, at_high: Bools
) -> tuple[Floats, Bools]:
    """Pin the coordinates that the slope, or then Newton's step, would push out of the box."""
    pinned = (at_low & (slope <= 0)) | (at_high & (slope >= 0))
    while True:
        if pinned.any():
            root = np.zeros_like(curvature)
            free = np.ix_(~pinned, ~pinned)
            root[free] = inverse_root(curvature[free])
        else:
            root = inverse_root(curvature)
        step = root @ (slope @ root)
        if not (outward := (at_low & (step < 0)) | (at_high & (step > 0))).any():
            return root, pinned
        pinned = pinned | outward


def _search(
    evaluate: Objective,
    point: Floats,
    value: float,
    direction: Floats,
    gain: float,
    low: Floats,
    high: Floats,
    reach: Floats,
) -> tuple[float, Floats, float, Floats] | None:
    """Backtrack from Newton's step, cut at the box, until the value rises enough."""
    wall = np.where(direction > 0, high, low)
    with np.errstate(divide="ignore", invalid="ignore"):
        room = np.abs((wall - point) / direction)
        length = min(1, np.fmin.reduce(room), np.fmin.reduce(reach / np.abs(direction)))
    for _ in range(MAX_HALVINGS if length > 0 else 0):
        trial = np.where(room <= length, wall, np.clip(point + length * direction, low, high))
        new_value, slope = evaluate(trial)
        if new_value >= value + 1e-4 * length * gain:
            return length, trial, new_value, slope
        if length * gain < TOLERANCE:
            break
        length *= 0.4
    return None


def _updated(curvature: Floats, step: Floats, change: Floats) -> Floats:
    """BFGS's update, skipped where the function or its model is not concave along the step."""
    expected = curvature @ step
    modelled, observed = step @ expected, step @ change
    if min(modelled, observed) <= 0:
        return curvature
    return curvature + np.outer(change, change / observed) - np.outer(expected, expected / modelled)
