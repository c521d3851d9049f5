"""How the centre of a value follows from earlier values."""

from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from lepage.data.columns import wrong_cell
from lepage.numerics.types import Bools, Floats


class Structure(NamedTuple):
    """φ(B)·w = c + xb + θ(B)·e, where B steps back and w is y, or its logarithm, differenced.

    φ has a term for each of the ``lags``. Each of the ``differences`` is a factor 1 − Bᵏ, and each
    of the moving ``averages`` a factor 1 + θₖBᵏ of θ(B).
    """

    lags: tuple[int, ...] = ()
    differences: tuple[int, ...] = ()
    averages: tuple[int, ...] = ()
    log: bool = False

    @property
    def order(self) -> int:
        return max(self.lags, default=0)

    @property
    def reach(self) -> int:
        """How many earlier values a row needs."""
        return self.order + sum(self.differences)

    @property
    def seasonal_difference(self) -> bool:
        return max(self.differences, default=0) > 1

    @property
    def differencing(self) -> Floats:
        """The coefficients of the product of the differences, by lag."""
        factors = (np.r_[1.0, np.zeros(lag - 1), -1.0] for lag in self.differences)
        return reduce(np.convolve, factors, np.ones(1))

    def transformed(self, series: pd.Series) -> Floats:
        """The values, or their logarithms."""
        if self.log and (wrong := series <= 0).any():
            raise wrong_cell(series, wrong, "has no logarithm; fit the series with `log=False`")
        return np.log(series.to_numpy()) if self.log else series.to_numpy()

    def carried(self, values: Floats) -> Floats:
        """What differencing subtracts from each value, along the first axis; NaN at the start."""
        terms, total = self.differencing, np.zeros(values.shape)
        for lag in np.flatnonzero(terms)[1:]:
            total[lag:] -= terms[lag] * values[:-lag]
        total[: len(terms) - 1] = np.nan
        return total

    def differenced(self, values: Floats) -> Floats:
        return values - self.carried(values) if self.differences else values

    def spread_out(self, coefficients: Floats) -> Floats:
        """From those of the ``lags``, the coefficients of every lag, along the last axis."""
        full = np.zeros((*coefficients.shape[:-1], self.order))
        full[..., np.array(self.lags, int) - 1] = coefficients
        return full

    def __str__(self) -> str:
        def at(lags: tuple[int, ...]) -> str:
            return f"lag{'s' if len(lags) > 1 else ''} {', '.join(map(str, lags))}"

        parts = [f"order {self.order}" if len(self.lags) == self.order else at(self.lags)]
        if self.differences:
            parts.append(f"differenced at {at(self.differences)}")
        if self.averages:
            parts.append(f"moving average at {at(self.averages)}")
        return "; ".join(parts)


@np.errstate(all="ignore")
def is_stationary(coefficients: Floats) -> Bools:
    """For each row, whether all its partial autocorrelations lie inside (−1, 1).

    They come from the Durbin–Levinson recursion run backwards, which needs no roots.
    """
    stationary = np.ones(len(coefficients), bool)
    while coefficients.shape[1]:
        rest, last = coefficients[:, :-1], coefficients[:, -1:]
        stationary &= np.abs(last[:, 0]) < 1
        coefficients = (rest + last * rest[:, ::-1]) / (1 - last**2)
    return stationary
