"""One column of observations from whatever a user passes, and the arrays that go with it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, numbers


def as_series(values: Any, name: str) -> pd.Series:
    """Floats, NaN where missing, with their own labels and name or else this ``name``."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        array = np.asarray(values)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            found = f"of shape {array.shape}" if array.ndim else type(values).__name__
            raise ValueError(f"{name} must be one column of numbers, not {found}")
        label = getattr(values, "name", None) or None
        masked = np.ma.getmaskarray(values).ravel() if np.ma.isMaskedArray(values) else None
        values = pd.Series(array.ravel(), name=label, copy=False)
        values = values if masked is None else values.mask(masked)
    label = name if values.name is None else values.name
    return pd.Series(numbers(values.rename(label)), values.index, name=label, copy=False)


def as_mapping(values: Any, name: str) -> dict[str, Any]:
    """An argument that gives something for some parameters, such as ``fixed``; None is empty."""
    if not isinstance(values, Mapping | pd.Series | None):
        raise ValueError(f"{name} must map parameters' names to values, not {values!r}")
    return {} if values is None else dict(values)


def check_same_rows(**given: Any) -> None:
    """Refuse two arguments of different lengths, or of different labels if both have them."""
    (name, first), (other, second) = given.items()
    if len(first) != len(second):
        raise ValueError(f"{name} has {counted(len(first), 'row')} but {other} has {len(second):,}")
    labelled = all(isinstance(value, pd.Series | pd.DataFrame) for value in (first, second))
    if labelled and not first.index.equals(second.index):
        raise ValueError(
            f"{name} and {other} have different row labels; align them, or pass arrays"
        )
