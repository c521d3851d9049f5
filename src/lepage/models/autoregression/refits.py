"""An autoregression under a back-test."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lepage.inference.problem import Problem
from lepage.models.autoregression.history import PLACE, History
from lepage.models.autoregression.pose import Approximate, Model, run
from lepage.models.autoregression.process import start
from lepage.models.forecasting.backtest import Subject
from lepage.models.forecasting.process import Process
from lepage.models.model_fit import ModelFit
from lepage.models.regression.regress import Method
from lepage.noise.families import FAMILIES
from lepage.numerics.types import Ints, Seed

ROWS_PER_PARAMETER = 5


class Refits(Subject):
    """The same structure and volatility under each family. ``made`` wraps an estimate as a fit."""

    def __init__(
        self,
        history: History,
        model: Model,
        problem: Problem,
        method: str,
        made: Callable[..., ModelFit],
    ) -> None:
        priors = None if method == "ml" else model.assumed.priors
        assumed = replace(model.assumed, recording=problem.recording, priors=priors)
        self.history, self.model, self.made = history, replace(model, assumed=assumed), made
        self.method, self.how = Method(method), f"method {method!r}"
        self.design = history.design(model.structure)
        self.series, self.places = history.series, self.design.extra[PLACE].astype(np.int64)
        self.fewest = ROWS_PER_PARAMETER * (problem.scale_index + 3)
        self.names = list(dict.fromkeys([problem.family.name, *FAMILIES]))

    def refit(self, name: str, rows: slice, rng: Seed) -> ModelFit:
        model = self.model if name == self.names[0] else self.model.with_noise(name)
        design = self.design.take(rows)
        found = run(model.pose(design), replace(self.method, rng=rng))[0]
        return self.made(Approximate.of(found), design, self.history, model)

    def process(self, fit: ModelFit, first: int, starts: Ints, draws: int) -> Process:
        design, thetas = self.design.take(slice(first, starts[-1] + 1)), fit.estimate.sample(draws)
        given = self.model.structure, self.history, design, starts - first
        return start(fit.problem, thetas, *given)
