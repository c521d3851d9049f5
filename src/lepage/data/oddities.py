"""Notes on values that may not be what they seem: fill values, a change of unit, prices."""

import re

import numpy as np
import pandas as pd

SEARCHED = 20_000, 40  # rows and columns, for fill values
UNIT_SLACK = 0.1  # of a power of ten: the price's own move on the day that its unit changes
# A random walk of n steps has a lag-one correlation of about 1 − 5/n, and seldom below 1 − 20/n.
WALK_REACH = 20
WALK_CORRELATION = 0.8


def fill_values(frame: pd.DataFrame) -> list[str]:
    """Notes on values such as −9999 that lie further from the others than those from each other."""
    notes = []
    for name, column in frame.iloc[: SEARCHED[0], : SEARCHED[1]].select_dtypes("number").items():
        for value in {column.min(), column.max()} if column.count() else ():
            if re.fullmatch(r"(-?9{3,}|-99)(\.9+)?", text := f"{value:.12g}"):
                rest = column[column != value]
                if abs(value - rest.mean()) > 2 * (rest.max() - rest.min()):
                    notes.append(
                        f"Column {name!r} has {text} in row {column.eq(value).idxmax()}, far from "
                        f"its other values. If that marks a missing value, give `missing={text}`."
                    )
    return notes


def unit_changes(prices: pd.Series) -> pd.Series:
    """The factors of 100, 1,000, ... by which a price differs from the one before it."""
    powers = np.log10(prices).diff().abs()
    return 10 ** powers[(powers > 1.5) & ((powers - powers.round()).abs() < UNIT_SLACK)].round()


def looks_like_walk(values: np.ndarray) -> bool:
    """Whether neighbours are as alike as in a random walk, by ranks, which outliers leave be."""
    if len(values) < WALK_REACH or values.min() == values.max():
        return False
    ranks = pd.Series(values[:100_000]).rank().to_numpy()
    steps = np.diff(ranks)
    if steps.min() >= 0 or steps.max() <= 0:  # a sorted sample
        return False
    correlation = 1 - np.mean(steps**2) / (2 * ranks.var())
    return bool(correlation > max(WALK_CORRELATION, min(1 - WALK_REACH / len(ranks), 0.97)))
