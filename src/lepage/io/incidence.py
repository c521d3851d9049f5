"""Tables of sampling units, such as plots or traps: presences, pooled counts, and iNEXT's file."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from lepage.models.species.samples import whole_counts
from lepage.numerics.checks import check_memory
from lepage.partitions.counts import Counts
from lepage.partitions.tallies import as_counts

FREQUENCIES = "incidence-frequencies"
UNITS = ("units-in-rows", "units-in-columns", "pooled-rows", "pooled-columns")
SHORTEST = 5  # rows, below which the first is often the largest by chance


def flags_as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """A table of True and False, beside its names, as one of 1 and 0."""
    kinds = np.array([dtype.kind for dtype in frame.dtypes])
    if (kinds == "b").sum() < 2 or np.isin(kinds[1:], [*"iuf"]).any():
        return frame
    return frame.astype(dict.fromkeys(frame.columns[kinds == "b"], float))


def is_presence(table: pd.DataFrame) -> bool:
    """Whether every number in a table is 0 or 1. Its other cells are errors either way."""
    columns = (pd.to_numeric(column, errors="coerce").dropna() for _, column in table.items())
    return min(table.shape) > 1 and all(each.isin([0, 1, np.inf]).all() for each in columns)


def units_layout(layout: str | None) -> str:
    """The layout of a table of presences, from that which a table of counts would have."""
    if layout is None:
        raise ValueError(
            "the table holds presences, but does not show whether its rows or its columns are the "
            "units; give `layout='units-in-rows'` or `layout='units-in-columns'`"
        )
    return "units-in-rows" if layout.endswith("rows") else "units-in-columns"


def from_units(table: pd.DataFrame, layout: str) -> Counts:
    """The one sample that the units of a table make up, in their order."""
    try:
        cells = as_counts("counts", table.to_numpy().T.ravel()).reshape(-1, len(table))
    except ValueError:  # column by column, which is slow, but names the cell
        cells = np.array([whole_counts(column) for _, column in table.items()])
    cells = cells if layout.endswith("rows") else cells.T
    if layout.startswith("units"):
        return Counts.from_incidence(cells)
    return Counts.from_abundances(cells) if cells.shape[1] == 1 else Counts.from_units(cells)


def describe(layout: str) -> str:
    """The note on how such a table was read."""
    side = "row" if layout.endswith("rows") else "column"
    what = "incidence data" if layout.startswith("units") else "pooled draws"
    return f"Read as {what}, with a unit in each {side}"


def from_records(
    frame: pd.DataFrame, unit: Hashable, species: Hashable, column: Hashable | None
) -> Counts | None:
    """The incidence data, if the rows only say which species are present in which unit."""
    present = pd.Series(1, frame.index) if column is None else frame[column]
    if not present.isin([0, 1]).all() or frame.duplicated([unit, species]).any():
        return None
    if frame[species].is_unique or frame[unit].nunique() < 2:
        return None
    rows, columns = (pd.factorize(frame[key], use_na_sentinel=False)[0] for key in (species, unit))
    check_memory("the table of presences", 32.0 * rows.max() * columns.max())
    table = np.zeros((rows.max() + 1, columns.max() + 1), bool)
    table[rows, columns] = present
    return Counts.from_incidence(table)


def check_first_row(table: pd.DataFrame) -> None:
    """Refuse to guess at a table without row names whose first row may count the units."""
    if table.shape[1] < 2 or len(table) < SHORTEST or is_presence(table):
        return
    columns = (pd.to_numeric(column, errors="coerce").astype(float) for _, column in table.items())
    if all(column.iloc[0] >= column.max() for column in columns):
        raise ValueError(
            "the first row is the largest in every column, as in iNEXT's incidence files, where it "
            f"is the number of units: give `layout='{FREQUENCIES}'`, or if it is a species, "
            "`layout='samples-in-columns'`"
        )


def from_frequencies(name: Hashable, column: pd.Series) -> Counts:
    """From the number of units, then each species' number of them. Short columns end in blanks."""
    cells = whole_counts(column.loc[: column.last_valid_index()]).to_numpy()
    if cells[0] < max(cells.max(), 2):
        raise ValueError(
            f"the first row of {name!r} must be the number of units: at least 2, and at least "
            f"{cells.max():,.0f}, the most in which one species was found"
        )
    return Counts.from_incidence(cells[1:], int(cells[0]))
