"""An autoregression under a back-test."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from lepage.inference.estimate import estimate
from lepage.inference.problem import Problem
from lepage.models.autoregression.choice import WORKING_NOISE, choose
from lepage.models.autoregression.history import PLACE, History
from lepage.models.autoregression.options import Options, is_auto
from lepage.models.autoregression.pose import Approximate, Model, run
from lepage.models.autoregression.process import start
from lepage.models.forecasting.backtest import Subject
from lepage.models.forecasting.process import Process
from lepage.models.model_fit import ModelFit
from lepage.models.regression.regress import Method
from lepage.noise.families import FAMILIES
from lepage.numerics.types import Bools, Ints, Seed

ROWS_PER_PARAMETER = 5
NEW_SHARE = 0.25  # of a choice's rows; all the choices then cost at most five times the last


class Refits(Subject):
    """Under each family, the structure, volatility and recording that earlier rows suggest.

    ``made`` wraps an estimate as a fit.
    """

    def __init__(
        self,
        history: History,
        model: Model,
        problem: Problem,
        options: Options,
        method: str,
        made: Callable[..., Any],
    ) -> None:
        if options.log is None and history.series.min() <= 0:  # a later value has no logarithm
            options = replace(options, log=False)
        self.history, self.options, self.made = history, options, made
        self.method, self.how = Method(method), f"method {method!r}"
        self.design = cache(history.design)
        self.series, self.places = history.series, self._places(model)
        self.fewest = ROWS_PER_PARAMETER * (problem.scale_index + 3)
        self.names = list(dict.fromkeys([problem.family.name, *FAMILIES]))
        self.own = replace(model, assumed=replace(model.assumed, recording=problem.recording))
        self.models = {len(self.places): self.own}  # by the row at which a fit ends
        self.chosen = slice(0, 0)  # the rows of the last choice

    def _places(self, model: Model) -> Ints:
        return self.design(model.structure).extra[PLACE].astype(np.int64)

    def prepare(self, rows: slice, starts: Ints) -> Bools:
        """A choice stands until enough new rows have come."""
        last = self.chosen
        if rows.stop - last.stop >= NEW_SHARE * (last.stop - last.start):
            self.chosen, self.models[rows.stop] = rows, self._choose(rows)
        model = self.models[rows.stop] = self.models[self.chosen.stop]
        return np.isin(self.places[starts], self._places(model))

    def _choose(self, rows: slice) -> Model:
        first = self.places[rows.start] - self.own.structure.reach if rows.start else 0
        past, assumed = (
            self.history.take(slice(first, self.places[rows.stop - 1] + 1)),
            self.options.assumed,
        )
        if is_auto(assumed.noise):  # every family is tested
            assumed = replace(assumed, noise=WORKING_NOISE)
        model = choose(past, replace(self.options, assumed=assumed)).model
        problem = model.pose(model.design(past))
        if problem.lattice is not None:  # which counts if ties spoil the fit
            problem = estimate(problem, "ml").problem
        return replace(model, assumed=replace(self.own.assumed, recording=problem.recording))

    def _rows(self, model: Model, first: int, last: int) -> slice:
        """Those of this model's design from the subject's ``first`` row to its ``last``."""
        places = self._places(model)
        begin = np.searchsorted(places, self.places[first]) if first else 0
        return slice(begin, np.searchsorted(places, self.places[last], "right"))

    def refit(self, name: str, rows: slice, rng: Seed) -> ModelFit:
        model = self.models[rows.stop]
        if self.method.name == "ml":
            model = replace(model, assumed=replace(model.assumed, priors=None))
        model = model if name == self.names[0] else model.with_noise(name)
        design = self.design(model.structure).take(self._rows(model, rows.start, rows.stop - 1))
        found = run(model.pose(design), replace(self.method, rng=rng))[0]
        return self.made(Approximate.of(found), design, self.history, model)

    def process(self, fit: Any, first: int, starts: Ints, draws: int) -> Process:
        structure, rows = fit.model.structure, self._rows(fit.model, first, starts[-1])
        own = np.searchsorted(self._places(fit.model), self.places[starts]) - rows.start
        given = structure, self.history, self.design(structure).take(rows), own
        return start(fit.problem, fit.estimate.sample(draws), *given)

    def facts(self) -> dict[str, object]:
        kinds = [
            f"{'logarithm; ' * model.structure.log}{model.structure}; {model.volatility} volatility"
            for model in self.models.values()
        ]
        if len(set(kinds)) == 1:
            return {}
        return {"chosen from earlier rows": ", then ".join(kind for kind, _ in groupby(kinds[1:]))}
