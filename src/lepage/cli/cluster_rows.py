"""From a file's table to a mixture, and back to the table's rows with their clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lepage.cli.results import Annotated
from lepage.data.columns import counted, find_column, listing, numbers, row_name
from lepage.io.series import series_columns
from lepage.models.mixture.fit import fit_mixture


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusteredRows(Annotated):
    """A mixture whose main table is the input, with each row's cluster and certainty."""

    frame: pd.DataFrame
    assignments: pd.DataFrame  # blank in the rows that were left out

    def table(self) -> pd.DataFrame:
        table = self.frame.copy(deep=False)
        for name, column in self.assignments.items():
            while name in table:
                name += "_new"
            table[name] = column
        return table.rename_axis("row")

    def to_dict(self) -> dict[str, Any]:
        labels, certainty = (column.tolist() for _, column in self.assignments.items())
        return super().to_dict() | {"labels": labels, "certainty": certainty}


def cluster_rows(columns: Sequence[str], frame: pd.DataFrame, **options: Any) -> ClusteredRows:
    """``fit_mixture`` on some columns of the complete rows."""
    if len(columns) == 1 and columns[0] not in frame:
        columns = columns[0].split(",")
    names = [find_column(frame, name) for name in columns] or series_columns(frame)
    if not names:
        raise ValueError(f"there is no column of numbers among {listing(frame.columns)}")
    notes = []
    if not columns and (unused := [name for name in frame if name not in names]):
        notes.append(f"Columns not used: {listing(unused)}. --columns chooses others.")
    values = pd.DataFrame({name: numbers(frame[name]) for name in names}, index=frame.index)
    if (gaps := values.isna().any(axis=1).to_numpy()).any():
        where = listing(values.columns[values.isna().any()])
        if gaps.all():
            raise ValueError(f"every row has a missing value in {where}; choose with --columns")
        notes.append(
            f"Left out for missing values in {where}: {counted(gaps.sum(), 'row')}, first "
            f"{row_name(frame.index, gaps.argmax())}."
        )
    fit = fit_mixture(values[~gaps], **options)
    return ClusteredRows(
        n=fit.n,
        params=fit.params,
        notes=tuple(notes),
        result=fit,
        facts={},
        tables={},
        frame=frame,
        assignments=fit.assignments().astype({"cluster": "Int64"}).reindex(frame.index),
    )
