"""Two samples of a table of species against samples, with the species matched."""

from collections.abc import Sequence

import pandas as pd

from lepage.data.columns import find_column, holds_numbers, listing
from lepage.io import count_words as words
from lepage.io.count_formats import biom_columns
from lepage.models.species.samples import whole_counts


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
                f"{heading!r} names one of {listing(names)} in several rows; for a long table, "
                "name the `species=` column, and with `by=` that of the samples"
            )
        counts = frame[[name for name, column in frame.items() if _counts(name, column)]]
        return [counts[row].iloc[0] for row in rows]
    raise ValueError(f"{listing(names)} are not the names of two columns, or of two rows")


def pair_from_biom(data: bytes, names: Sequence[str]) -> list[pd.Series]:
    """The same from a BIOM table."""
    columns = dict(biom_columns(data))
    if unknown := [name for name in names if name not in columns]:
        raise ValueError(f"there is no sample {listing(unknown)} among {listing(columns)}")
    return [columns[name] for name in names]


def pair_from_records(
    frame: pd.DataFrame, names: Sequence[str], by: str, species: str, column: str | None
) -> list[pd.Series]:
    """The same from a long table, whose rows are single draws unless a ``column`` counts them."""
    samples, kinds = (frame[find_column(frame, name)] for name in (by, species))
    if unknown := [name for name in names if not (samples.astype(str) == name).any()]:
        raise ValueError(f"{samples.name!r} has no sample {listing(unknown)}")
    if column is None and (counted := [name for name in frame if _named_count(name)]):
        raise ValueError(f"name the `column=` of counts, such as {listing(counted)}")
    parts = (frame[samples.astype(str) == name] for name in names)
    if column is None:
        return [part[kinds.name].value_counts() for part in parts]
    counts = find_column(frame, column)
    return [whole_counts(part[counts]).groupby(part[kinds.name]).sum() for part in parts]


def _named_count(heading: object) -> bool:
    return bool(words.COUNT.fullmatch(words.plain(heading)))


def _counts(heading: object, column: pd.Series) -> bool:
    text = words.plain(heading)
    describes = words.DESCRIPTION.fullmatch(text) or words.NAMELESS.fullmatch(text)
    return holds_numbers(column) and not describes and not words.is_identifier(text)
