"""Slopes and means: averages over the rows, with some columns set to chosen values."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import find_column, listing, numbers
from lepage.data.design import Design, Rows
from lepage.data.variables import match_levels
from lepage.models.questions.derived import Quantity
from lepage.numerics.progress import progress
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Bools, Floats

STEP = 1e-5  # of a column's spread: rounding and curvature then each cost about 1e-10
WIDE = 100.0  # ratio of a positive column's ends, from which the step follows each value's size
FEW_VALUES = 20  # of a numeric column, up to which each gets a mean of its own
DAY = pd.Timedelta(days=1)  # the unit of a time's slope, as in a formula
MAX_CELLS = 10_000
JUMP = 0.01  # share by which a slope may change when its step is doubled


@dataclass(frozen=True, eq=False)
class Margins:
    """``total(rows, weights)`` is the quantity Σ weight·centre, less a constant for each weight."""

    design: Design
    frame: pd.DataFrame  # of the regressors
    counts: Floats
    total: Callable[[Rows, Floats], Quantity]
    constant: float
    theta: Floats

    @cached_property
    def complete(self) -> Bools:
        if not (complete := self.design.rows(self.frame).complete).any():
            raise ValueError("no row has a value of every regressor")
        return complete

    def means(
        self, names: Sequence[str], at: Mapping[str, Any], versus: Any
    ) -> tuple[Quantity, pd.Index]:
        """For each cell of the grid; with ``versus``, less that at this value of the first name."""
        cells, index = self._grid(names, at)
        base: dict[str, Any] = {}
        if versus is not None:
            if not names:
                raise ValueError("`versus=` needs a column whose means are to be compared")
            first = self._name(names[0])
            base = {first: self._value(first, versus)}
            others = np.array([cell[first] != base[first] for cell in cells])
            cells, index = list(itertools.compress(cells, others)), index[others]

        def mean(cell: Mapping[str, Any]) -> Quantity:
            if base:
                return self._difference(cell, cell | base)  # type: ignore[operator]
            average = self._average(cell)
            return lambda thetas: average(thetas) + self.constant

        return _stacked(mean, cells), index

    def slopes(
        self, names: Sequence[str], by: Sequence[str], at: Mapping[str, Any]
    ) -> tuple[Quantity, pd.Index]:
        """For each name and cell. A factor has the difference of each level from its first."""
        (cells, index), jobs, labels = self._grid(by, at), [], []
        for name in map(self._name, names):
            steps: dict[str, Any] = {name: None}
            if not self._is_continuous(name):
                if name in cells[0]:
                    raise ValueError(f"{name!r} has levels to compare, so it cannot also be set")
                first, *others = self._levels(name)
                steps = {f"{name}: {level} - {first}": (level, first) for level in others}
                steps = {name: (1, 0)} if (first, *others) == (0, 1) else steps
            jobs += [(name, ends, cell) for ends in steps.values() for cell in cells]
            labels += list(steps)

        def slope(job: tuple[str, Any, dict[str, Any]]) -> Quantity:
            name, ends, cell = job
            if ends is None:
                return self._slope(name, cell)
            return self._difference(cell | {name: ends[0]}, cell | {name: ends[1]})

        if index.names == [None]:
            return _stacked(slope, jobs), pd.Index(labels)
        places = index.to_frame(index=False).iloc[list(range(len(cells))) * len(labels)]
        columns = [np.repeat(labels, len(cells)), *(column for _, column in places.items())]
        return _stacked(slope, jobs), pd.MultiIndex.from_arrays(columns)

    def _name(self, name: str) -> Any:
        try:
            return find_column(self.frame, name)
        except ValueError:
            raise ValueError(
                f"{name!r} is no regressor of this fit, which has {listing(self.frame.columns)}"
            ) from None

    def _is_labels(self, name: str) -> bool:
        variables = getattr(self.design.encode, "variables", {})
        return name in variables and variables[name].kind == "labels"

    def _is_continuous(self, name: str) -> bool:
        column = self.frame[name].dropna()
        return not self._is_labels(name) and set(column.unique()[:3]) != {0, 1}

    def _levels(self, name: str) -> list[Any]:
        values = self.frame[name].dropna().drop_duplicates()
        if not self._is_labels(name) and len(values) > FEW_VALUES:
            raise ValueError(f"{name!r} has {len(values):,} values; choose some with `at=`")
        return values.sort_values(key=lambda v: v.map(str) if v.dtype == object else v).tolist()

    def _value(self, name: str, value: Any) -> Any:
        """The level that a value names; in a column of numbers, the number."""
        if self._is_labels(name):
            levels = self._levels(name)
            place = match_levels(pd.Series([value]), levels)[0]
            return levels[place] if place >= 0 else value
        if (column := self.frame[name]).dtype.kind in "mM":
            return pd.Series([value]).astype(column.dtype).iloc[0]
        return numbers(pd.Series([value], name=name))[0].item()

    def _grid(
        self, names: Sequence[str], at: Mapping[str, Any]
    ) -> tuple[list[dict[str, Any]], pd.Index]:
        """Every combination of the settings. None stands for each of a column's levels."""
        given = dict.fromkeys(map(self._name, names)) | {self._name(k): at[k] for k in at}
        axes = {
            name: self._levels(name)
            if values is None
            else [self._value(name, value) for value in (values if np.ndim(values) else [values])]
            for name, values in given.items()
        }
        if not 0 < (size := math.prod(map(len, axes.values()))) <= MAX_CELLS:
            raise ValueError(f"that is {size:,} combinations; give from 1 to {MAX_CELLS:,}")
        cells = [dict(zip(axes, cell, strict=True)) for cell in itertools.product(*axes.values())]
        if not axes:
            return cells, pd.Index([self.design.response])
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        return cells, index if len(axes) > 1 else index.get_level_values(0)

    def _average(self, cell: Mapping[str, Any], divisor: Any = 1.0) -> Quantity:
        frame = self.frame.copy()
        for name, value in cell.items():
            frame[name] = value
        rows = self.design.rows(frame)
        if (lost := self.complete & ~rows.complete).any():
            raise ValueError(
                f"the fit has no value for {lost.sum():,} of the rows with {listing(cell)} set so; "
                "give other values, or other rows as `data=`"
            )
        weights = self.counts * self.complete / (self.counts @ self.complete) / divisor
        return self.total(rows, np.nan_to_num(weights[rows.complete]))

    def _difference(
        self, upper: Mapping[str, Any], lower: Mapping[str, Any], divisor: Any = 1.0
    ) -> Quantity:
        above, below = self._average(upper, divisor), self._average(lower, divisor)
        return lambda thetas: above(thetas) - below(thetas)

    def _slope(self, name: str, cell: dict[str, Any]) -> Quantity:
        """By central differences that stay within the column's range, where a spline ends."""
        column, origin = self.frame[name], self.frame[name].min()
        timed = column.dtype.kind in "mM"
        seen = numbers((column - origin) / DAY if timed else column)
        x = seen
        if name in cell:
            x = np.full(len(seen), (cell[name] - origin) / DAY if timed else cell[name])
        least, most = np.nanmin(seen), np.nanmax(seen)
        step = STEP * (np.nanstd(seen) if least < most else abs(most) or 1.0)
        if 0 < WIDE * least < most:
            step = np.where(x > 0, np.minimum(step, STEP * x), step)
        inside = (least <= x) & (x <= most) & (least < most)

        def over(reach: Any) -> Quantity:
            up, down = (
                np.where(inside, np.clip(v, least, most), v) for v in (x + reach, x - reach)
            )
            ends = [origin + pd.to_timedelta(v, "D") if timed else v for v in (up, down)]
            return self._difference(cell | {name: ends[0]}, cell | {name: ends[1]}, up - down)

        slope = over(step)
        near, far = slope(self.theta[None])[0], over(2 * step)(self.theta[None])[0]
        size = abs(self._average(cell)(self.theta[None])[0]) * STEP / np.nanmin(step)
        if not abs(near - far) <= JUMP * abs(near) + 1e-6 * size:
            raise ValueError(
                f"the fit jumps, or has no finite slope, at some values of {name!r}; compare "
                "chosen values by `means=` and `at=`"
            )
        return slope


def _stacked(make: Callable[[Any], Quantity], jobs: Sequence[Any]) -> Quantity:
    """One quantity with a column for each job."""
    if not jobs:
        raise ValueError("there is nothing to compare")
    parts = []
    with progress("Averaging", len(jobs)) as advance:
        for job in jobs:
            checkpoint()
            parts.append(make(job))
            advance(1)
    return lambda thetas: np.column_stack([part(thetas) for part in parts])
