"""Samples of species from what users hold: sequences, mappings and data frames."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy
from scipy.sparse import issparse

from lepage.data.columns import as_frame, holds_numbers, numbers, wrong_cell
from lepage.inference.results import Result
from lepage.partitions.counts import Counts
from lepage.partitions.tallies import as_table


class Samples(dict[Hashable, Any]):
    """``Counts`` by name. A sample that cannot be read holds its ``ValueError`` instead."""

    notes: tuple[str, ...] = ()


def as_samples(data: Any) -> Counts | Samples:
    """One sample or many, from anything that ``fit_species`` takes."""
    if isinstance(data, ValueError):
        raise data
    if isinstance(data, Counts | Samples):
        return data
    if hasattr(data, "columns"):
        from lepage.io.count_tables import from_table

        try:
            return from_table(as_frame(data))
        except ValueError as error:
            if "=" not in str(error):
                raise
            raise ValueError(f"{error} (to read_counts, and pass on what it returns)") from None
    if isinstance(data, DataFrameGroupBy):
        raise ValueError("for a sample from each group of rows, give read_counts `by=`")
    if isinstance(data, Mapping):
        if any(isinstance(part, Counts | Result | Iterable) for part in data.values()):
            return Samples(data)
        return Counts.from_abundances(data)
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise ValueError(
            f"counts must be Counts, a sequence or a table, not {type(data).__name__}; "
            "read_counts reads files, and Counts.from_text words"
        )
    if getattr(data, "ndim", 1) != 1:
        return Counts.from_abundances(data)
    column = pd.Series(data if hasattr(data, "__array__") else list(data))
    if len(column) and isinstance(column.iloc[0], Counts | Result | list | np.ndarray):
        return Samples(enumerate(column))
    return abundances(column) if holds_numbers(column) else Counts.from_labels(column)


def whole_counts(column: pd.Series) -> pd.Series:
    """A column as counts. A cell that is none is named by row and column."""
    values = numbers(column)
    if (missing := np.isnan(values)).any():
        blanks = pd.Series("NA", column.index, name=column.name)
        raise wrong_cell(blanks, missing, "is a missing count; write 0 for a species not seen")
    if (negative := values < 0).any():
        raise wrong_cell(column, negative, "is a negative count")
    if (broken := values != np.floor(values)).any():
        fault = "is not a whole number: give raw counts, not proportions or normalised values"
        raise wrong_cell(column, broken, fault)
    return pd.Series(values, column.index)


def abundances(column: pd.Series) -> Counts:
    """The sample whose species have the counts in a column."""
    return Counts.from_abundances(whole_counts(column))


def parts_of(table: Any, found: Samples) -> Samples:
    """The samples with the margins of their whole table, which has the species in rows."""
    sound = {name: each for name, each in found.items() if isinstance(each, Counts)}
    try:
        cells = table if issparse(table) or table.dtype.kind in "iu" else as_table(table)
        margins = next(iter(sound.values())).part_of(cells).margins if sound else ()
    except ValueError:  # a bad cell is reported with its own sample
        return found
    found.update({name: replace(each, margins=margins) for name, each in sound.items()})
    return found


def gather(read: Callable[[Any], Counts], parts: Iterable[tuple[Hashable, Any]]) -> Samples:
    """The samples that ``read`` makes of named parts."""
    samples = Samples()
    for name, part in parts:
        while name in samples:
            name = f"{name} (again)"
        try:
            samples[name] = read(part)
        except ValueError as error:
            samples[name] = error
    return samples
