"""The Langevin model over a step of any length.

A kick to the velocity, a time u before the step ends, moves the state by f(u) = (g, 1 − λg), with
g = (1 − e^(−λu))/λ. The step is cut into windows, whose kicks are independent stable variables.
Within a window a kick acts through the mean of f, plus a normal error with the covariance of f.
Later observations can then adjust the time of a large jump, which no sampled time would match.
"""

import numpy as np

from lepage.models.statespace.noise import Dynamics, Source
from lepage.numerics.types import Floats

# Windows are equal, but end no later than this many damping times, within which f changes most.
WINDOW_ENDS = np.array([0.0, 0.5, 1.1, 2.0, 3.5, 8.0, np.inf])
WINDOWS = len(WINDOW_ENDS) - 1
SERIES_BELOW = 0.01  # the closed forms of a window's moments lose 1e-11 here, the series 1e-14


def _growth(x: Floats) -> Floats:
    """(eˣ − 1)/x."""
    return np.divide(np.expm1(x), x, out=np.ones_like(x), where=x != 0)


def _window_moments(x: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of (1 − e^(−xs))/x, for s uniform on (0, 1)."""
    low, high = np.minimum(x, SERIES_BELOW), np.maximum(x, SERIES_BELOW)
    decay, small = _growth(-x), x < SERIES_BELOW
    mean = np.polyval([1 / 720, -1 / 120, 1 / 24, -1 / 6, 1 / 2], low)
    ratio = np.polyval([1 / 30240, -1 / 720, 1 / 12], low**2)
    ratio = np.where(small, ratio, (high / 2 / np.tanh(high / 2) - 1) / high**2)
    return np.where(small, mean, (1 - decay) / high), decay * np.sqrt(ratio)


def langevin_dynamics(damping: float, noise: Source, gaps: Floats, windows: int) -> Dynamics:
    """The dynamics over each of ``gaps``, where ``noise`` is the kick over unit time.

    The number of ``windows`` divides ``WINDOWS``.
    """
    edges = np.outer(gaps, np.linspace(0, 1, windows + 1))
    if damping > 0:
        edges = np.minimum(edges, WINDOW_ENDS[:: WINDOWS // windows] / damping)
    start, length = edges[:, :-1], np.diff(edges)
    left = np.exp(-damping * start)
    mean, sd = _window_moments(damping * length)
    position = start * _growth(-damping * start) + left * length * mean
    effect = np.stack([position, left * _growth(-damping * length)], axis=1)
    timing = (left * length * sd)[:, None] * np.array([[1.0], [-damping]])

    # A kick over time ℓ has scale ℓ^(1/α), and skew moves its S0 location by
    # β·tan(πα/2)·(ℓ^(1/α) − ℓ), written here without the pole at α = 1.
    (alpha, beta), loc, scale = noise.stable or (2.0, 0.0), noise.loc, noise.scale
    log_length = np.log(np.where(length > 0, length, 1))
    slope = 2 / np.pi * np.cos(np.pi / 2 * (1 - alpha)) / np.sinc((1 - alpha) / 2) / alpha
    drift = length * (
        loc + beta * scale * slope * log_length * _growth((1 / alpha - 1) * log_length)
    )
    size = (scale * length ** (1 / alpha))[:, None]

    transition = np.zeros((len(gaps), 2, 2))
    transition[:, 0, 0] = 1
    transition[:, 0, 1] = gaps * _growth(-damping * gaps)
    transition[:, 1, 1] = np.exp(-damping * gaps)
    parts = np.divide(gaps[:, None], length, out=np.full_like(length, np.inf), where=length > 0)
    return Dynamics(
        transition,
        np.einsum("tkw,tw->tk", effect, drift),
        np.concatenate([effect * size, timing * size], axis=2),
        parts ** (1 / alpha),
    )
