"""A quick fit and a command on it, for testing what all commands share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lepage.cli.options import File, Options, SeriesOptions
from lepage.cli.runner import run_series
from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.plots.draws import plot_posterior


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Mean(Fit):
    values: np.ndarray

    def summary(self):
        return Summary("Mean", {"rows": self.n}, {"Estimates": self.table()}, self.notes)

    def _plots(self):
        return {"posterior": lambda: plot_posterior(self.draws)}

    def _arviz_groups(self):
        (draws,) = self.draws.values()
        terms = -0.5 * (self.values - draws[..., None]) ** 2 - 0.5 * np.log(2 * np.pi)
        return {"log_likelihood": {"y": terms}, "observed_data": {"y": self.values}}


def fit_mean(column, rng=None):
    """The posterior of the mean of normal values with unit variance, named after the column."""
    values = column.dropna().to_numpy()
    if len(values) < 2:
        raise ValueError("too few values")
    draws = np.random.default_rng(rng).normal(values.mean(), len(values) ** -0.5, (4, 500))
    return Mean(
        n=len(values),
        params=pd.Series({column.name: draws.mean()}),
        stderr=pd.Series({column.name: draws.std()}),
        draws={column.name: draws},
        values=values,
    )


def mean(file: File, /, *, series: SeriesOptions = SeriesOptions(), options: Options = Options()):
    run_series(file, fit_mean, series, options, spacing="none")
