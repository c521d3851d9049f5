"""Rows that cannot be used: an error in a fit, but NaN and a warning among new rows."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from lepage.data.columns import MISSING_MARKS, counted, numbers, row_name
from lepage.numerics.types import Bools, Floats

NAMED = 5  # rows that a warning names


class Faults:
    """The faulty rows of a table, and what is wrong with the first few."""

    def __init__(self, index: pd.Index) -> None:
        self.index, self.rows = index, np.zeros(len(index), bool)
        self.messages: list[str] = []

    def add(self, rows: Bools, describe: Callable[[int], str]) -> None:
        """Mark rows; ``describe`` says what is wrong at a position."""
        for place in np.flatnonzero(rows & ~self.rows)[: NAMED - len(self.messages)].tolist():
            self.messages.append(f"{row_name(self.index, place)}: {describe(place)}")
        self.rows |= rows

    def numbers(self, column: pd.Series) -> Floats:
        """A column as floats, with NaN for a cell that is no finite number."""
        try:
            return numbers(column)
        except ValueError:
            if column.dtype.kind in "cmM":
                raise
        values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
        blank = column.isna() | column.astype(str).str.strip().isin(MISSING_MARKS)
        self.add(
            ~np.isfinite(values) & ~blank.to_numpy(),
            lambda i: f"{str(column.iloc[i])[:60]!r} in {column.name!r} is not a finite number",
        )
        return np.where(np.isfinite(values), values, np.nan)

    def refuse(self) -> None:
        """Raise the first fault, if there is one."""
        if self.messages:
            raise ValueError(self.messages[0])

    def warn(self) -> None:
        """Name the faulty rows. If all are, there is nothing to answer, and that is an error."""
        if self.rows.all():
            self.refuse()
        elif self.messages:
            count, more = int(self.rows.sum()), "; ..." if self.rows.sum() > NAMED else ""
            text = f"NaN for {counted(count, 'new row')}: {'; '.join(self.messages)}{more}"
            warnings.warn(text, stacklevel=2)
