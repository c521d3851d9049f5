"""From the design of a curve to its problem, by way of its tangent plane at a first fit."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lepage.data.design import Design
from lepage.data.observations import as_mapping
from lepage.inference.parameters import Parameter, Parameters, names_in
from lepage.inference.priors import Prior
from lepage.inference.problem import Problem, check_enough_rows
from lepage.models.curves.anchors import find_anchors
from lepage.models.curves.pilot import Pilot
from lepage.models.curves.predictor import CurvePredictor
from lepage.models.regression.pose import Assumptions, pose
from lepage.models.regression.predictor import LinearPredictor
from lepage.models.regression.starts import LinearStarts, spread_of
from lepage.noise.families import choose_noise
from lepage.numerics.types import Floats

# A default prior is normal round the first fit. Its tails are light because a curve that saturates
# has a likelihood that never falls to 0. Its standard deviation is the greater of these:
REACH = 2.5  # times the change that moves the curve by as much as it varies over the rows
ERRORS = 5.0  # standard errors, which takes 2% off the posterior's
NEARER = 2.0  # a tangent plane's start is kept unless the curve's residuals are so much larger


class CurveStarts(LinearStarts):
    """Those of the tangent plane, where the curve itself bears them out."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        pilot = self.first.copy()
        pilot[self.linear.free] = 0.0
        if self._spread(self.first) > self._spread(pilot):
            self.first = pilot

    def _spread(self, theta: Floats) -> float:
        return spread_of(self.problem.residuals(theta)[0], self.count)

    def _borne_out(self, theta: Floats) -> bool:
        return self._spread(theta) <= NEARER * spread_of(self.whole.residuals(theta), self.count)

    def smooth(self) -> Floats:
        theta = super().smooth()
        if not self._borne_out(theta):
            theta[self.linear.free] = self.first[self.linear.free]
        return theta

    def rivals(self, theta: Floats) -> list[Floats]:
        return list(filter(self._borne_out, super().rivals(theta)))


def pose_curve(design: Design, assumed: Assumptions, start: Mapping[str, float]) -> Problem:
    """The problem. The design's response is rescaled in place."""
    assert design.curve is not None
    curve, (family, _, noise_loc) = design.curve, choose_noise(assumed.noise)
    given = as_mapping(assumed.fixed, "fixed"), as_mapping(assumed.priors, "priors")
    unknown = [Parameter(name, Prior()) for name in curve.parameters]
    known = [{key: each[key] for key in each if key in curve.parameters} for each in given]
    check_enough_rows(Parameters.read(unknown, *known), len(design.y), design.dropped)
    pilot = Pilot.of(replace(design, y=design.y - (noise_loc or 0.0)), start, *given)
    point = pilot.best(family.heavy)
    if not np.isfinite(curve(point)).all():  # in rows that the pilot passed over
        point = pilot.start
    centres, slopes = curve(point), np.nan_to_num(curve.jacobian(point), posinf=0, neginf=0)
    sizes = np.hypot.reduce(slopes * np.sqrt(design.counts / design.size), axis=1)
    sizes[sizes == 0] = 1.0
    variation = max(
        float(np.cov(centres, aweights=design.counts, ddof=0)) ** 0.5, pilot.spread(point)
    )
    widths = np.maximum(REACH * variation, ERRORS * pilot.errors(point) * sizes)

    def coefficients(y_unit: float) -> list[Parameter]:
        rows = zip(curve.parameters, widths / y_unit, point, y_unit / sizes, strict=True)
        return [Parameter(name, Prior(scale=sd, precision=1.0), *unit) for name, sd, *unit in rows]

    stated = {*given[0], *names_in(given[1])}
    open_ = np.array([name not in stated for name in curve.parameters])
    anchors = find_anchors(pilot, point, open_)
    tangent = replace(
        design, names=curve.parameters, columns=anchors.slopes(slopes), offset=centres
    )
    problem = pose(tangent, assumed, coefficients=coefficients)
    assert isinstance(problem.predictor, LinearPredictor)
    predictor = CurvePredictor.of(problem.predictor, curve, anchors, problem.y_unit)
    return replace(problem, predictor=predictor, make_starts=CurveStarts)
