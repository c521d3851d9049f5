"""Samples of species from a table, in any of the layouts of the field."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import (
    counted,
    find_column,
    holds_numbers,
    listing,
    numbers,
)
from lepage.io import count_words as words
from lepage.io import incidence
from lepage.io.count_formats import CountTable, recognise
from lepage.models.species.samples import Samples, abundances, gather, parts_of, whole_counts
from lepage.numerics.checks import check_choice
from lepage.partitions.counts import Counts

MATRICES = ("samples-in-rows", "samples-in-columns", *incidence.UNITS)
LAYOUTS = ("abundances", "frequencies", "labels", *MATRICES, incidence.FREQUENCIES)
NUMBERED = 20  # rows, from which 1, 2, 3, ... without a gap may number the species


def from_table(
    frame: pd.DataFrame,
    layout: str | None = None,
    column: Hashable | None = None,
    species: Hashable | None = None,
    by: Any = None,
) -> Counts | Samples:
    """The samples in a table. The arguments are those of ``read_counts``."""
    if layout is not None:
        check_choice("layout", layout, LAYOUTS)
    notes = list(frame.attrs.get("notes", ()))
    frame = frame.copy(deep=False)
    frame.attrs = {}  # pandas would copy them into every column
    if frame.index.dtype.kind not in "iu" or frame.index.name not in (None, "row"):
        names = [name or "column1" for name in frame.index.names]
        parts = frame.index.to_frame(index=False, name=names if names[1:] else names[0]), frame
        frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    keys = [] if by is None else by if isinstance(by, list | tuple) else [by]
    frame = incidence.flags_as_numbers(frame)
    column = None if column is None else find_column(frame, column)
    names = [] if species is None else [find_column(frame, species)]
    groups = [find_column(frame, name) for name in keys]
    return _samples(CountTable(frame, layout, column, names, groups, notes))


def _samples(table: CountTable) -> Counts | Samples:
    """The samples in a table whose options are the labels of its columns."""
    table = recognise(table)
    notes = list(table.notes)
    found = _Table(table.frame, table.layout, notes, table.by).read(table.column, table.species)
    if isinstance(found, Counts):
        return replace(found, notes=tuple(notes))
    found.notes = tuple(notes)
    return found


@dataclass
class _Table:
    """A table while its layout is worked out."""

    frame: pd.DataFrame
    layout: str | None
    notes: list[str]
    by: list[Hashable]
    folded: dict[str, Hashable] = field(init=False)

    def __post_init__(self) -> None:
        self.folded = {words.plain(name): name for name in self.frame}

    def read(self, column: Hashable | None, keys: list[Hashable]) -> Counts | Samples:
        frame = self.frame
        values, labels = self._sort_columns(column, keys)
        if self.layout in MATRICES:
            return self._matrix(values, labels)
        if self.layout == incidence.FREQUENCIES:
            return self._incidence_frequencies(values if column is None else [column])
        if self.layout is None and not self.by and self._nameless(labels):
            incidence.check_first_row(frame[values])
        if self.layout == "labels" or not values:
            return self._long(None, keys or self._species(labels or values, None))
        possible = self.layout == "frequencies" or (self.layout is None and column is None)
        if possible and (pair := self._histogram_columns(values, labels)):
            self.notes.append(f"Read as a histogram, with r in {pair[0]!r} and f_r in {pair[1]!r}.")
            return self._split(lambda part: Counts(*(whole_counts(part[name]) for name in pair)))
        if column is not None or len(values) == 1:
            column = values[0] if column is None else column
            return self._long(column, keys or self._species(labels, column))
        named = [name for name in values if words.COUNT.fullmatch(words.plain(name))]
        if len(named) == 1:
            return self._long(named[0], keys or self._species(labels, named[0]))
        if len(frame) == 1:
            return abundances(frame[values].iloc[0])
        if self.layout is None and incidence.is_presence(frame[values]):
            return self._matrix(values, labels)
        if self.layout == "abundances" or named or (self.by and keys):
            raise ValueError(f"name the `column=` of counts, among {listing(named or values)}")
        if self.by and not self._has_samples_in_rows(values, labels):
            raise ValueError(
                f"name the `column=` of counts, among {listing(values)}; or if those are species, "
                "give `layout='pooled-rows'` to add up the rows of each group"
            )
        return self._matrix(values, labels)

    def _has_samples_in_rows(self, values: list, labels: list) -> bool:
        """Whether the headings say so, and no sample has several rows, as in a long table."""
        samples = [name for name in labels if words.SAMPLE.fullmatch(words.plain(name))]
        long = bool(samples) and self.frame.duplicated([*self.by, *samples]).any()
        return not long and words.orientation(labels, [], values) == "samples-in-rows"

    def _sort_columns(self, column: Hashable, keys: list[Hashable]) -> tuple[list, list]:
        """The columns that may hold counts, and those that name or describe the rows."""
        values: list[Hashable] = []
        labels: list[Hashable] = []
        skipped = []
        # R and pandas leave the row names, and only them, without a heading.
        nameless = [text for text in self.folded if words.NAMELESS.fullmatch(text)]
        row_names = len(nameless) == 1 and (nameless == ["column1"] or len(self.folded) > 3)
        for position, (name, dtype) in enumerate(self.frame.dtypes.items()):
            text = words.plain(name)
            if name in self.by:
                continue
            if name == column or self.frame.shape[1] == 1:
                is_label = name != column and not holds_numbers(self.frame[name])
            else:
                numeric = dtype.kind in "iuf" or holds_numbers(self.frame[name])
                names_rows = words.is_identifier(text) or (row_names and text in nameless)
                is_label = name in keys or not numeric or names_rows
                if words.DESCRIPTION.fullmatch(text) and numeric and len(values) + position:
                    skipped.append(name)
                    continue
            (labels if is_label else values).append(name)
        amounts = [name for name in skipped if words.AMOUNT.fullmatch(words.plain(name))]
        if len(amounts) == 1 and not values:  # such as a lone "total"
            values, skipped = amounts, [name for name in skipped if name not in amounts]
        if skipped:
            self.notes.append(f"Not taken for counts: {listing(skipped)}.")
        return values, labels

    def _histogram_columns(self, values: list, labels: list) -> Sequence[Hashable] | None:
        """The columns of r and of f_r, if the table is a histogram."""
        numeric = [name for name in labels if self.frame[name].dtype.kind in "iuf"]
        tallies = [name for name in numeric if words.TALLY.fullmatch(words.plain(name))]
        pair = list(self.frame.columns[self.frame.columns.isin([*values, *tallies])])
        if self.layout == "frequencies" and len(pair) != 2:
            raise ValueError(f"a histogram has two columns of numbers, not {listing(pair)}")
        if len(pair) == 1 and numeric == ["column1"] and str(pair[0]).isdecimal():
            raise ValueError("the first row lacks a value; if it is a header, give `column=`")
        if len(pair) != 2:
            return None
        first, second = map(words.plain, pair)
        if self.layout == "frequencies":
            return (
                pair[::-1]
                if words.TALLY.fullmatch(first) and words.TIMES.fullmatch(second)
                else pair
            )
        if words.TIMES.fullmatch(first) and (
            words.TALLY.fullmatch(second) or words.COUNT.fullmatch(second)
        ):
            return pair
        if words.TALLY.fullmatch(first) and words.TIMES.fullmatch(second):
            return None if self._rises(pair[0]) or not self._rises(pair[1]) else pair[::-1]
        if len(numeric) < len(labels) or pair != values or not self._rises(pair[0]):
            return None
        # A long histogram skips frequencies or lists zeros; numbered species do neither.
        r, f = (numbers(self.frame[name]) for name in pair)
        numbered = r.size >= NUMBERED and r[-1] - r[0] == r.size - 1 and f.all()
        if (first, second) in (("column1", "column2"), ("v1", "v2"), ("0", "1")) and not numbered:
            return pair
        raise ValueError(
            f"the columns {listing(pair)} may be a histogram or not; give `layout='frequencies'`, "
            "`layout='samples-in-columns'`, or the `column=` of counts"
        )

    def _rises(self, name: Hashable) -> bool:
        return bool(np.all(np.diff(numbers(self.frame[name])) > 0))

    def _species(self, labels: list, column: Hashable | None) -> list[Hashable]:
        """The columns that name the species of a row. Finds the samples' column on the way."""
        samples = [name for name in labels if words.SAMPLE.fullmatch(words.plain(name))]
        labels = [name for name in labels if name not in samples] or labels
        if not self.by and samples and samples[0] not in labels:
            self._take_samples(samples[0])
        named = [name for name in labels if words.SPECIES.fullmatch(words.plain(name))]
        keys = (named or labels)[:1]
        if named and "genus" in self.folded:
            keys.append(self.folded["genus"])
        if column is None:
            unclear = len(named or labels) > 1
        else:  # rows of one species that differ in another label may be different samples
            distinct = self.frame[[*self.by, *labels]].drop_duplicates()
            unclear = len(labels) > 1 and distinct.duplicated([*self.by, *keys]).any()
        if unclear:
            raise ValueError(
                f"the columns {listing(labels)} may name species or samples; "
                "name the `species=` column, and with `by=` that of the samples"
            )
        return keys

    def _take_samples(self, name: Hashable) -> None:
        if self.frame[name].nunique() > 1:
            self.by = [name]
            self.notes.append(f"The column {name!r} names the samples.")

    def _split(self, read: Callable[[pd.DataFrame], Counts]) -> Counts | Samples:
        if not self.by:
            return read(self.frame)
        groups = self.frame.groupby(self.by, sort=False, dropna=False, observed=True)
        return gather(read, ((", ".join(map(str, name)), part) for name, part in groups))

    def _long(self, column: Hashable | None, keys: list[Hashable]) -> Counts | Samples:
        """A row holds a count, or is one draw. Rows with the same ``keys`` are one species."""
        if keys and (unnamed := self.frame[keys].isna().all(axis=1)).any():
            self.frame = self.frame[~unnamed]
            self.notes.append(f"Left out {counted(unnamed.sum(), 'row')} with no {listing(keys)}.")
        listed = len(self.by) == len(keys) == 1 and self.layout is None
        if listed and (found := incidence.from_records(self.frame, self.by[0], keys[0], column)):
            self.notes.append(f"Read as incidence data, with the units in {self.by[0]!r}.")
            return found
        what = "Each row is one draw" if column is None else f"The counts are in {column!r}"
        self.notes.append(what + (f"; the species are in {listing(keys)}." if keys else "."))

        def read(part: pd.DataFrame) -> Counts:
            counts = pd.Series(1, part.index) if column is None else whole_counts(part[column])
            if keys:
                names = [part[key] for key in keys]
                counts = counts.groupby(names, sort=False, dropna=False, observed=True).sum()
            return Counts.from_abundances(counts)

        return self._split(read)

    def _nameless(self, labels: list) -> bool:
        """Whether the rows have no names, or only the numbers that R gives them."""
        return not labels or (labels == ["column1"] and holds_numbers(self.frame["column1"]))

    def _incidence_frequencies(self, values: list) -> Counts | Samples:
        self.notes.append("Read as incidence data; the first row is the number of units.")
        if len(values) == 1:
            return self._split(lambda part: incidence.from_frequencies(values[0], part[values[0]]))
        parts = ((name, name) for name in values)
        return gather(lambda name: incidence.from_frequencies(name, self.frame[name]), parts)

    def _matrix(self, values: list, labels: list) -> Counts | Samples:
        """Species against samples, either way round."""
        heading = labels[0] if labels else None
        names = self.frame.index if heading is None else self.frame[heading]
        layout = self.layout or words.orientation(labels, names, values)
        if incidence.is_presence(self.frame[values]):
            layout = incidence.units_layout(layout)
        if layout is None:
            raise ValueError(
                "the table does not show whether its rows or its columns are the samples; "
                "give `layout='samples-in-rows'` or `layout='samples-in-columns'`"
            )
        if self.by and layout == "samples-in-columns":
            raise ValueError(
                "`by=` groups rows, but the samples are in columns; choose a `column=`"
            )
        if self.by and layout == "samples-in-rows":
            layout = "pooled-rows"
        headed = [name for name in labels if not words.NAMELESS.fullmatch(str(name))]
        left = f"; not counted: {listing(headed)}" if headed else ""
        if layout in incidence.UNITS:
            self.notes.append(f"{incidence.describe(layout)}{left}.")
        else:
            self.notes.append(f"Read with the {layout.replace('-', ' ')}{left}.")
        cells = self.frame[values].to_numpy()
        if (blank := pd.isna(cells)).any() and not (cells[~blank] == 0).any():
            cells = np.where(blank, 0, cells)
            self.notes.append("The table has no zeros, so its empty cells are read as 0.")
        if layout in incidence.UNITS:
            table = pd.DataFrame(cells, self.frame.index, values)
            found = self._split(lambda part: incidence.from_units(table.loc[part.index], layout))
            whole = cells.T if layout.endswith("rows") else cells
            return parts_of(whole, found) if isinstance(found, Samples) else found
        if layout == "samples-in-rows":
            places = pd.Index([f"of this sample, column {name!r}" for name in values])  # for errors
            rows = (pd.Series(row, places) for row in cells)
            return parts_of(cells.T, gather(abundances, zip(names, rows, strict=True)))
        parts = zip(values, cells.T, strict=True)
        columns = ((v, pd.Series(c, self.frame.index, name=v)) for v, c in parts)
        return parts_of(cells, gather(abundances, columns))
