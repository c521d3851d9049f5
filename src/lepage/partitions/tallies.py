"""Counts from what users give: checked numbers, tables of units, and the words of a text."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_range
from lepage.numerics.types import Floats, Ints

MAX_DRAWS = 10**15  # floats hold whole numbers exactly up to 9e15
BLOCKS = 64  # stretches of a text or a table, whose species are kept to measure its clumping


def whole_numbers(name: str, values: ArrayLike) -> Floats:
    """Numbers of draws, as floats: whole, not negative and within the limit."""
    numbers = np.asarray(check_range(name, values, 0, MAX_DRAWS, "[]"))
    if (broken := numbers != np.floor(numbers)).any():
        raise ValueError(f"{name} must be a whole number, not {numbers[broken].flat[0]}")
    return numbers


def as_counts(name: str, values: Any) -> Ints:
    if isinstance(values, Iterable) and not hasattr(values, "__array__"):
        values = list(values)
    numbers = as_floats(name, values)
    if numbers.size != max(numbers.shape, default=1) and numbers.size:
        raise ValueError(
            f"{name} must be those of one sample, not a table of shape {numbers.shape}; "
            "Counts.from_incidence and Counts.from_units take a table of units"
        )
    if missing := np.count_nonzero(np.isnan(numbers)):
        raise ValueError(f"{missing:,} of the {name} are missing; write 0 for a species not seen")
    check_range(name, numbers, 0, MAX_DRAWS, "[]")
    if (broken := numbers != np.floor(numbers)).any():
        raise ValueError(
            f"{name} must be whole numbers, not {numbers[broken].flat[0]:g}: proportions and "
            "normalised values have lost the number of draws, so give the raw counts"
        )
    return numbers.ravel().astype(np.int64)


def as_table(table: Any) -> Ints:
    """Counts with a row for each species and a column for each unit."""
    cells = as_floats("the table", table)
    if cells.ndim != 2 or cells.shape[1] < 2:
        raise ValueError(
            f"the table needs a row for each species and a column for each of at least two units, "
            f"not the shape {cells.shape}"
        )
    return as_counts("counts", cells.ravel()).reshape(cells.shape)


def block_starts(units: int) -> Ints:
    """The first unit of each of at most ``BLOCKS`` runs of consecutive units."""
    return np.unique(np.arange(BLOCKS) * units // BLOCKS)


def blocks_of_units(table: Ints) -> Ints:
    """Each species' count in each of those runs."""
    return np.add.reduceat(table[table.any(axis=1)], block_starts(table.shape[1]), axis=1)


def blocks_of_draws(codes: Ints) -> Ints:
    """Each species' count in each of at most ``BLOCKS`` runs of consecutive draws."""
    size = min(BLOCKS, codes.size)
    cells = codes * size + np.arange(codes.size) * size // codes.size
    return np.bincount(cells, minlength=(codes.max() + 1) * size).reshape(-1, size)


def word_codes(text: str) -> Ints:
    """The words of a text in order, each as a number."""
    import pandas as pd

    text = unicodedata.normalize("NFC", text.casefold()).replace("’", "'")
    # Python's \w leaves out combining marks, such as the vowel signs of Indian scripts.
    letters = "".join(c for c in set(text) if unicodedata.category(c)[0] in "LM") or "a"
    words = np.array(re.findall(f"[{letters}]+(?:'[{letters}]+)*", text), object)
    return pd.factorize(words)[0]
