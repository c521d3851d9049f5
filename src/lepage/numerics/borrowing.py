"""Subroutines that only borrow their arrays."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

from lepage.numerics.compile import _EXACT

F = TypeVar("F", bound=Callable[..., Any])


def borrowing(function: F) -> F:
    """An ``inline`` subroutine that neither makes nor returns an array.

    It counts no references. With tuples of many arrays, that costs more than a short call's work.
    """
    return register_jitable(_nrt=False, forceinline=True, **_EXACT)(function)
