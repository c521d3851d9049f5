"""Equal values and equal rows. They have no variance, and would draw a learned scale down to 0."""

import numpy as np
import pandas as pd

from lepage.numerics.types import Floats, Ints

MIN_LEVELS = 5  # a column with fewer distinct values holds codes, not rounded measurements
CODE_WIDTH = 0.1  # of the step between codes
MIN_WIDTH = 1e-5  # of a column's spread: a column that the others determine keeps this much noise
# A column's last value is a floor or ceiling if it has over this share of the rows, and over so
# many times as many as the next value.
PILE, PILE_RATIO = 0.05, 2.0
MAX_PILE_STEPS = 4.0  # it is spread outward no further, so that the density stays near the data
FEW_COPIES = 0.05  # of the rows; so few do no harm
# A row is a group in itself, and keeps its copies, if it makes up this share of the data or occurs
# so many times as often as the average row. In a resample, about one row in 100,000 does.
ATOM, ATOM_RATIO = 0.1, 5.0
NEAR = 2.5  # steps, in every column
EXAMINED = 50  # repeated rows


def levels(values: Floats) -> list[Floats]:
    """The distinct values of each column."""
    return [np.unique(column[~np.isnan(column)]) for column in values.T]


def _steps(distinct: list[Floats]) -> Floats:
    return np.array([np.median(np.diff(each)) for each in distinct])


def unround(z: Floats) -> Floats:
    """Standardised values, each moved at random within its rounding step. The seed is fixed."""
    distinct = [each if len(each) > 1 else np.zeros(2) for each in levels(z)]
    counts = np.array(list(map(len, distinct)))
    tied = 1 - counts / np.count_nonzero(~np.isnan(z), axis=0)
    widths = _steps(distinct) * tied * np.where(counts >= MIN_LEVELS, 1, CODE_WIDTH)
    shifts = np.random.default_rng(0).uniform(-0.5, 0.5, z.shape)
    for j in np.flatnonzero(counts >= MIN_LEVELS):
        for outward in -1, 1:
            _spread_pile(z[:, j], distinct[j][::-outward], outward, shifts[:, j])
    return z + widths.clip(MIN_WIDTH) * shifts


def _spread_pile(column: Floats, inward: Floats, outward: int, shifts: Floats) -> None:
    """Turn the ``shifts`` of values piled at the end of a scale into a half-normal tail.

    Such a value stands for all that lie beyond it. Left in its own step, it would make a component
    of the rows that happen to have it.
    """
    from scipy.special import erfinv

    pile = column == inward[0]
    ratio = pile.sum() / np.count_nonzero(column == inward[1])
    if pile.mean() > PILE and ratio > PILE_RATIO:
        shifts[pile] = outward * (min(ratio, MAX_PILE_STEPS) * erfinv(shifts[pile] + 0.5) - 0.5)


def originals(values: Floats) -> tuple[Ints, Ints]:
    """The rows to fit, and for every row the place among those of the one that stands for it.

    Rows that are equal by rounding have other rows a step or two away. If most repeated rows have
    none, they are copies, as in a resample or a careless join, and each counts once.
    """
    n = len(values)
    hashes = pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy()
    _, first, kinds, counts = np.unique(hashes, True, True, True)
    repeated = (counts > 1) & (counts < min(ATOM * n, ATOM_RATIO * counts.mean()))
    if (counts[repeated] - 1).sum() > FEW_COPIES * n:
        distinct, steps = values[first], _steps(levels(values))
        alone = [
            np.isclose(distinct, row, 0, NEAR * steps, equal_nan=True).all(axis=1).sum() == 1
            for row in distinct[repeated][:EXAMINED]
        ]
        if np.mean(alone) > 0.5:
            return np.unique(np.where(repeated[kinds], first[kinds], np.arange(n)), False, True)
    return np.arange(n), np.arange(n)
