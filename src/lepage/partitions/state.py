"""Checks of Pitman–Yor parameters, of a state (n draws in k blocks) and of block sizes."""

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_range
from lepage.numerics.types import Ints, Values

MAX_COUNT = 1e15  # whole numbers up to here, and their sums, are exact as floats
MAX_PARAMETER = 1e100  # in size; θ/α must stay a float as α → 0


def check_parameters(alpha: ArrayLike, theta: ArrayLike) -> tuple[Values, Values]:
    """0 ≤ α < 1 with θ > −α, or α < 0 with θ a positive whole multiple of −α."""
    alpha = check_range("alpha", alpha, -np.inf, 1)
    theta = check_range("theta", theta)
    for name, value in (("alpha", alpha), ("theta", theta)):
        check_range(f"the size of {name}", np.abs(value), 0, MAX_PARAMETER, "[]")
    with np.errstate(all="ignore"):
        multiple = np.divide(theta, np.negative(alpha))
        whole = (multiple > 0.5) & (np.abs(multiple - np.round(multiple)) <= 1e-9 * multiple)
    _require(
        (np.less(alpha, 0) | np.greater(theta, np.negative(alpha))),
        "theta must be above −alpha, not {} with alpha = {}",
        theta,
        alpha,
    )
    _require(
        np.greater_equal(alpha, 0) | whole,
        "with alpha < 0, theta must be −alpha times a positive whole number, the most blocks that "
        "there can be; got theta = {} with alpha = {}",
        theta,
        alpha,
    )
    opening = np.where(np.less(alpha, 0), np.negative(alpha), theta + alpha)
    _require(
        opening >= 1 / MAX_PARAMETER,
        f"theta + alpha, or −alpha if alpha < 0, must be at least {1 / MAX_PARAMETER:g}, not {{}}",
        opening,
    )
    return alpha, theta


def check_counts(name: str, value: ArrayLike, low: int = 0) -> Values:
    """A whole number, or an array of them, from ``low`` to ``MAX_COUNT``."""
    counts = as_floats(name, value)
    valid = (counts == np.floor(counts)) & (low <= counts) & (counts <= MAX_COUNT)
    _require(valid, f"{name} must be a whole number from {low} to {MAX_COUNT:g}, not {{}}", counts)
    return counts.astype(np.int64) if counts.ndim else int(counts)


def check_sizes(sizes: ArrayLike) -> Ints:
    """The sizes of a partition's blocks."""
    if np.ndim(sizes) != 1:
        raise ValueError("sizes must be a flat list of block sizes, such as [3, 2, 1]")
    checked = check_counts("each of sizes", sizes, 1)
    check_counts("the sum of sizes", checked.sum(dtype=float))
    return checked


def max_blocks(alpha: Values, theta: Values) -> Values:
    """The most blocks that a partition can have: infinite unless α < 0."""
    with np.errstate(all="ignore"):
        return np.where(alpha < 0, np.round(np.divide(theta, -alpha)), np.inf)[()]


def check_state(alpha: Values, theta: Values, n: ArrayLike, k: ArrayLike) -> tuple[Values, Values]:
    """n draws in k blocks, which must be possible."""
    n, k = check_counts("n", n), check_counts("k", k)
    _require(np.less_equal(k, n), "k = {} blocks cannot come from n = {} draws", k, n)
    _require(np.greater(k, 0) | np.equal(n, 0), "k must be at least 1 after n = {} draws", n)
    most = max_blocks(alpha, theta)
    message = "k = {} blocks are more than the {} that alpha = {} and theta = {} allow"
    _require(k <= most, message, k, most, alpha, theta)
    return n, k


def weights(alpha: Values, theta: Values, n: Values, k: Values) -> tuple[Values, Values]:
    """The weight θ + kα of a new block, exactly 0 if none is left, and n − kα of the old ones."""
    with np.errstate(invalid="ignore"):
        new = np.where(alpha < 0, (k - max_blocks(alpha, theta)) * alpha, theta + k * alpha)
    return new[()] + 0.0, (n - k) + k * (1 - np.float64(alpha))


def _require(valid: Values, message: str, *values: ArrayLike) -> None:
    if not np.all(valid):
        wrong = (np.broadcast_to(value, np.shape(valid))[~valid].flat[0] for value in values)
        raise ValueError(message.format(*(f"{value:.15g}" for value in wrong)))
