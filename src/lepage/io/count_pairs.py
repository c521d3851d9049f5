"""Two samples of a table of species against samples, with the species matched."""

from collections.abc import Sequence

import pandas as pd

from lepage.data.columns import find_column, holds_numbers, listing
from lepage.io import count_words as words


def take_pair(frame: pd.DataFrame, names: Sequence[str]) -> list[pd.Series]:
    """The counts of the samples with these names, which may head two columns or label two rows."""
    if {*names} <= {*map(str, frame.columns)}:
        return [frame[find_column(frame, name)] for name in names]
    for heading, labels in frame.items():
        rows = [(labels.astype(str) == name).to_numpy() for name in names]
        if not all(row.any() for row in rows) or _counts(heading, labels):
            continue
        if any(row.sum() > 1 for row in rows):
            raise ValueError(
                f"{heading!r} names one of {listing(names)} in several rows, not in one"
            )
        counts = frame[[name for name, column in frame.items() if _counts(name, column)]]
        return [counts[row].iloc[0] for row in rows]
    raise ValueError(f"{listing(names)} are not the names of two columns, or of two rows")


def _counts(heading: object, column: pd.Series) -> bool:
    text = words.plain(heading)
    describes = words.DESCRIPTION.fullmatch(text) or words.NAMELESS.fullmatch(text)
    return holds_numbers(column) and not describes and not words.is_identifier(text)
