"""From a series and a model that leaves nothing to choose, to a problem and its estimate."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lepage.data.columns import counted
from lepage.data.design import INTERCEPT, Design
from lepage.inference.estimate import (
    STOPPED_SHORT,
    VAGUE,
    Estimate,
    maximum_likelihood,
    posterior_modes,
)
from lepage.inference.parameters import names_in
from lepage.inference.problem import Problem
from lepage.inference.recording import Recording
from lepage.inference.rows import Observed
from lepage.models.autoregression.garch import GarchPredictor
from lepage.models.autoregression.history import PLACE, History
from lepage.models.autoregression.score import ScorePredictor
from lepage.models.autoregression.serial import SerialPredictor, average_parameters
from lepage.models.autoregression.structure import Structure
from lepage.models.regression.pose import Assumptions, pose
from lepage.models.regression.regress import Method
from lepage.models.regression.starts import LinearStarts
from lepage.numerics.types import Floats

CONSTANT = "constant"
VOLATILITIES: dict[str, type[SerialPredictor]] = {
    CONSTANT: SerialPredictor,
    "score": ScorePredictor,
    "garch": GarchPredictor,
}
SPARE_ROWS = 5  # beyond one for each coefficient: the noise has up to three parameters
HEAP = 0.15  # of the rows; from 1/6, ties would make the heaviest tails' likelihood unbounded
FIRST_AVERAGE = -0.4  # differencing leaves a negative moving average


class OneStart(LinearStarts):
    """The robust start alone. Other lines through the rows mean little to a serial predictor."""

    def blank(self) -> Floats:
        theta, predictor = super().blank(), self.problem.predictor
        if isinstance(predictor, SerialPredictor):
            guesses = [FIRST_AVERAGE] * len(predictor.averages) + [*predictor.parameters.values()]
            for j, guess in enumerate(guesses, predictor.p):
                theta[j] = guess if j in self.problem.free else theta[j]
        return theta

    def rivals(self, theta: Floats) -> list[Floats]:
        return []

    def pivots(self, theta: Floats) -> tuple[Floats, Floats]:
        return np.empty((0, len(theta))), np.empty((0, self.count))


@dataclass(frozen=True)
class Model:
    """The centre's structure, the kind of volatility, and the noise with all else assumed."""

    structure: Structure
    volatility: str
    assumed: Assumptions

    def design(self, history: History) -> Design:
        """Its rows, if there are enough."""
        design = history.design(self.structure)
        if len(design.y) < (needed := len(design.names) + SPARE_ROWS):
            raise ValueError(
                f"the series is too short: it has {counted(history.series.count(), 'value')}, and "
                f"{counted(len(design.y), 'complete row')} at {self.structure}, where {needed:,} "
                "are needed"
            )
        return design

    def pose(self, design: Design) -> Problem:
        """The design is rescaled in place."""
        structure, kind, assumed = self.structure, VOLATILITIES[self.volatility], self.assumed
        fixed = assumed.fixed or {}
        if len(structure.differences) > 1 and INTERCEPT not in names_in(assumed.priors or {}):
            # After two differences an intercept would be a trend that bends for ever.
            assumed = replace(assumed, fixed={INTERCEPT: 0.0, **fixed})
        more = [*average_parameters(structure.averages), *kind.parameters]
        problem = _without_light_heap(pose(design, assumed, more))
        if not more:
            return problem
        places = design.extra[PLACE].astype(np.int64)
        inputs = problem.predictor.inputs._replace(numbers=kind.numbers(problem))
        linear: Any = vars(problem.predictor) | {"inputs": inputs}
        predictor = kind(**linear, averages=structure.averages, fitted=problem.n, places=places)
        return replace(problem, predictor=predictor.at(places), make_starts=OneStart)

    def with_noise(self, noise: str) -> "Model":
        """With another family, less what was assumed of the noise's parameters."""
        fixed, priors = (
            {
                key: value
                for key, value in (given or {}).items()
                if not str(key).startswith("noise_")
            }
            for given in (self.assumed.fixed, self.assumed.priors)
        )
        return replace(self, assumed=replace(self.assumed, noise=noise, fixed=fixed, priors=priors))


def _without_light_heap(problem: Problem) -> Problem:
    """Some returns of exactly 0 are holidays, not wide intervals, and do no harm as they are."""
    recording, observed = problem.recording, problem.observed
    if recording.cells.shape[1] != 1 or recording.censored or np.mean(observed.widths > 0) > HEAP:
        return problem
    return replace(problem, recording=Recording(), observed=Observed(observed.y))


class Approximate(Estimate):
    """A maximum that keeps to its normal approximation, for when many are needed."""

    backing = None

    @classmethod
    def of(cls, found: Estimate) -> Estimate:
        """Shapes that the data leave vague stay still: a normal law would take them anywhere."""
        if (top := found.maximum) is None:
            return found
        problem = found.problem
        vague = (problem.free > problem.scale_index) & (np.hypot.reduce(top.root, axis=1) > VAGUE)
        own = {field.name: getattr(found, field.name) for field in fields(found)}
        return replace(cls(**own), maximum=replace(top, root=top.root * ~vague[:, None]))


def run(problem: Problem, how: Method) -> tuple[Estimate, Any]:
    """As ``Method.run``."""
    if how.name == "series" and problem.predictor.serial:
        raise ValueError("`method='series'` needs constant volatility and no moving average")
    if how.name == "ml" and not problem.parameters.own:
        return maximum(problem), None
    return how.run(problem)


def maximum(problem: Problem) -> Estimate:
    """Of the likelihood; or of the posterior, for a predictor that needs its priors."""
    if getattr(problem.predictor, "penalised", False):
        density, (top, *_), _ = posterior_modes(problem)
        return Estimate(
            problem,
            "penalised maximum likelihood",
            density.theta(top.point),
            maximum=top,
            priors=problem.priors(problem.starts.spread),
            notes=() if top.converged else (STOPPED_SHORT,),
        )
    found = maximum_likelihood(problem)
    assert found.maximum is not None
    own = problem.free[found.maximum.pinned & (problem.free < problem.scale_index)]
    return replace(found, pinned=(*found.pinned, *(problem.names[j] for j in own)))
