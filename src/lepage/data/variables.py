"""How a formula reads a column: as numbers, dates or labels, and the same way in new rows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import fold, holds_numbers, listing, numbers, show_time
from lepage.data.date_formats import date_readings, holds_dates
from lepage.data.dates import read_times
from lepage.data.faults import Faults
from lepage.numerics.types import Ints

Level = str | bool | int | float
_TRUTH = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Variable:
    """A column's kind: ``numbers``, ``dates``, ``durations`` or ``labels``."""

    kind: str
    date_order: str | None = None
    zone: str | None = None
    order: list[Level] | None = None  # of an ordered categorical, which comparisons follow

    def read(self, column: pd.Series, faults: Faults) -> pd.Series:
        """A column of new rows, numbered from 0."""
        if self.kind == "numbers":
            if column.dtype.kind == "O":  # as a file spells a column of booleans
                truth = column.astype(str).str.strip().str.lower().map(_TRUTH)
                column = column.astype(object).where(truth.isna(), truth)
            return pd.Series(faults.numbers(column), copy=False)
        if self.kind == "labels":
            return self._ordered(_labels(column), column.name, faults)
        try:
            values = self._times(column)
        except (ValueError, TypeError):
            cells = (column.iloc[i : i + 1] for i in range(len(column)))
            values = pd.concat(map(self._time_or_nat, cells), ignore_index=True)
        faults.add(
            (values.isna() & _labels(column).notna()).to_numpy(),
            lambda i: f"{str(column.iloc[i])[:60]!r} in {column.name!r} is not one of {self.kind}",
        )
        return values

    def _ordered(self, labels: pd.Series, name: Any, faults: Faults) -> pd.Series:
        if self.order is None:
            return labels
        codes = match_levels(labels, self.order)
        faults.add((codes < 0) & labels.notna().to_numpy(), lambda i: unseen(name, labels.iloc[i]))
        return pd.Series(pd.Categorical.from_codes(codes, self.order, ordered=True))

    def _times(self, column: pd.Series) -> pd.Series:
        if self.kind == "durations":
            return pd.Series(pd.to_timedelta(column).array)
        dates = _dates(column, self.date_order)[0]
        if dates.dt.tz is None:
            return dates.dt.tz_localize(self.zone)
        return dates.dt.tz_convert(self.zone) if self.zone else dates.dt.tz_localize(None)

    def _time_or_nat(self, cell: pd.Series) -> pd.Series:
        try:
            return self._times(cell)
        except (ValueError, TypeError):
            if self.kind == "durations":
                return pd.Series([pd.NaT], dtype="m8[s]")
            return pd.Series([pd.NaT], dtype="M8[s]").dt.tz_localize(self.zone)


def unseen(name: str, label: Any) -> str:
    return f"{name!r} has a category that the fit never saw: {str(label)!r}"


def learn_variable(
    column: pd.Series, as_labels: bool, computed: bool
) -> tuple[Variable, pd.Series]:
    """A column's kind and its values, numbered from 0.

    One that only names levels is taken as it is. One that is ``computed`` with keeps its order.
    """
    kind = column.dtype.kind
    if computed and column.dtype == "category" and column.cat.ordered:
        return Variable("labels", order=list(map(_plain, column.cat.categories))), _labels(column)
    if as_labels or isinstance(column.dtype, pd.CategoricalDtype):
        return Variable("labels"), _labels(column)
    if kind == "m":
        return Variable("durations"), pd.Series(column.array)
    if kind in "biufc" or pd.api.types.infer_dtype(column) == "boolean":
        return Variable("numbers"), pd.Series(numbers(column), copy=False)
    if kind == "M" or isinstance(column.dtype, pd.PeriodDtype) or holds_dates(column):
        dates, order = _dates(column, None)
        return Variable("dates", order, dates.dt.tz and str(dates.dt.tz)), dates
    if holds_numbers(column):
        return Variable("numbers"), pd.Series(numbers(column), copy=False)
    return Variable("labels"), _labels(column)


def _dates(column: pd.Series, order: str | None) -> tuple[pd.Series, str]:
    """Dates, and the order of day, month and year in which to read such text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.Series(column.dt.start_time.array), "ymd"
    if column.dtype.kind == "M" or column.isna().all():
        return pd.Series(pd.to_datetime(column).array), "ymd"
    if not holds_dates(column):
        raise ValueError(f"column {column.name!r} holds no dates")
    readings = date_readings(column, order)
    if len(readings) > 1:
        chosen = read_times(column.drop_duplicates().dropna())[0]
        readings = {key: dates for key, dates in readings.items() if chosen.isin(dates).all()}
    order, dates = next(iter(readings.items()))
    return pd.Series(dates.array), order


def _labels(column: pd.Series) -> pd.Series:
    """Text loses its padding, and is missing if that was all. Other types stay as they are."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(column.array)
    codes, cells = pd.factorize(column)
    texts = [str(cell).strip() or None for cell in cells.tolist()]
    return pd.Series(np.array([*texts, None], object)[codes], dtype=object)


def find_levels(values: pd.Series, order: Sequence[Any] | None = None) -> tuple[Ints, list[Level]]:
    """Codes and the levels that occur: in the given order, or a categorical's, or sorted."""
    codes, cells = pd.factorize(values, sort=True)
    levels = [_plain(cell) for cell in cells.tolist()]
    if order is None:
        return codes, levels
    given = [_plain(level) for level in order]
    codes = match_levels(values, given)
    if (codes < 0).any():
        others = values[codes < 0].unique()
        raise ValueError(f"its levels leave out {listing(others)}")
    used, codes = np.unique(codes, return_inverse=True)
    return codes, [given[place] for place in used]


def match_levels(values: pd.Series, levels: Sequence[Level]) -> Ints:
    """Each value's place among the levels, or −1. The number 1 matches 1.0 and the text "1"."""
    codes, cells = pd.factorize(values)
    exact = {level: place for place, level in enumerate(levels)}
    found = [_plain(cell) for cell in cells.tolist()]
    places = [exact.get(cell, -1) for cell in found]
    if -1 in places:
        loose = {_meaning(level): place for place, level in enumerate(levels)}
        for i, cell in enumerate(found):
            other = loose.get(_meaning(cell), -1) if places[i] < 0 else -1
            if other >= 0 and isinstance(cell, str) != isinstance(levels[other], str):
                places[i] = other
    return np.array([*places, -1], np.int64)[codes]


def _plain(cell: Any) -> Level:
    cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    return cell if isinstance(cell, Level) else show_time(cell)


def _meaning(level: Level) -> Level:
    try:
        return float(_TRUTH.get(str(level).lower(), level))
    except ValueError:
        return level


def spelling_notes(name: str, levels: Sequence[Level], codes: Ints) -> Iterator[str]:
    """A note if some levels differ only in case, spacing or hyphens."""
    alike = defaultdict(list)
    for place, level in enumerate(levels):
        if isinstance(level, str):
            alike[re.sub(r"(?<=[^\W\d])[ _-]+(?=[^\W\d])", "", fold(level))].append(place)
    if doubles := [places for places in alike.values() if len(places) > 1]:
        counts = np.bincount(codes)
        usual, rare, *_ = sorted(doubles[0], key=lambda place: -counts[place])
        others = [levels[i] for places in doubles for i in places if i not in (usual, rare)]
        column = name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"
        yield (
            f"{name!r} has both {levels[usual]!r} ({counts[usual]:,} of the rows) and "
            f"{levels[rare]!r} ({counts[rare]:,}), which count as two levels. If they are one, "
            f"write {column}.replace({levels[rare]!r}, {levels[usual]!r})."
            + (f" Look at {listing(others)} too." if others else "")
        )
