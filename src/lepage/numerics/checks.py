"""Checks of arguments. Each raises a ``ValueError`` that names the argument and its range."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.types import Floats, Values

MEMORY_LIMIT = 8e9  # bytes that one call may allocate


def as_floats(name: str, value: ArrayLike) -> Floats:
    """The value as a float64 array, without a copy where it is one."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cmM" or value is None:
            raise TypeError(f"got {'None' if value is None else array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be real numbers: {error}") from None


def check_range(
    name: str, value: ArrayLike, low: float = -math.inf, high: float = math.inf, ends: str = "()"
) -> Values:
    """A float, or an array of them, inside the interval whose brackets are ``ends``."""
    checked: Values = value if isinstance(value, float) else as_floats(name, value)[()]
    inside = (checked >= low if ends[0] == "[" else checked > low) & (
        checked <= high if ends[1] == "]" else checked < high
    )
    if inside is not True and not np.all(inside):
        wrong = np.extract(np.logical_not(inside), checked)[0]
        raise ValueError(f"{name} must be in {ends[0]}{low:g}, {high:g}{ends[1]}, not {wrong}")
    return float(checked) if isinstance(checked, float) else checked


def check_number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: str = "()"
) -> float:
    """One float inside the interval whose brackets are ``ends``."""
    checked = check_range(name, value, low, high, ends)
    if not isinstance(checked, float):
        raise ValueError(f"{name} must be one number, not an array of shape {checked.shape}")
    return checked


def check_count(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    """A whole number from ``low`` to ``high``. Floats such as 1e6 pass."""
    try:
        valid = int(value) == value and low <= value <= high
    except (TypeError, ValueError, OverflowError):
        valid = False
    if not valid:
        span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {int(high):,}"
        shown = repr(value) if isinstance(value, str) else value
        raise ValueError(f"{name} must be a whole number {span}, not {shown}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """One of a few names."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_memory(what: str, size: float) -> None:
    """Refuse a job that would allocate ``size`` bytes, if that is past the limit."""
    if size > MEMORY_LIMIT:
        raise ValueError(
            f"{what} would need {size / 1e9:,.1f} GB of memory; "
            f"the limit is {MEMORY_LIMIT / 1e9:g} GB"
        )
