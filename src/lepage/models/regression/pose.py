"""From a design and the user's options to a problem in standard units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from lepage.data.design import INTERCEPT, Design
from lepage.data.observations import as_mapping
from lepage.inference.parameters import Parameter, names_in
from lepage.inference.predictor import Inputs
from lepage.inference.priors import Prior
from lepage.inference.problem import Problem, check_enough_rows, read_parameters
from lepage.inference.recording import Recording, Tally
from lepage.inference.rows import NOTHING, Observed
from lepage.models.regression.checks import ROUNDING, tie_error
from lepage.models.regression.linear import Linear, thinned
from lepage.models.regression.predictor import LinearPredictor, standard_offsets
from lepage.models.regression.starts import LinearStarts, nearness_of, robust_line
from lepage.noise.families import choose_noise
from lepage.noise.family import SCALE
from lepage.numerics.checks import check_number
from lepage.numerics.types import Bools, Floats, Values

LARGEST = 1e140  # in standard units, so that squares and their sums stay finite
MOST_WEIGHT = 1e14  # in all; near 1e16 the log-likelihood is rounded by more than 1
LIMITS = "the lower limit", "the upper limit"  # their names in ``Design.extra``

# The default priors, in standard units. Cauchy tails let any effect that the data show through.
COEFFICIENT_PRIOR = Prior(scale=10.0, df=1.0)
SCALE_COEFFICIENT_PRIOR = Prior(scale=2.5, df=3.0)


@dataclass(frozen=True)
class Assumptions:
    """What the user assumes, as ``regress`` takes it. A ``recording`` overrules the last two."""

    noise: Any = "stable"
    parameterization: str = "S0"
    fixed: Any = None
    priors: Any = None
    censored: Any = "auto"
    resolution: Any = "auto"
    recording: Recording | None = field(default=None, kw_only=True)

    @property
    def limits(self) -> tuple[Any, Any]:
        """Each None, a number, or a column by name or by value."""
        if self.censored is False or _is_auto(self.censored):
            return None, None
        if not isinstance(self.censored, tuple | list) or len(self.censored) != 2:
            raise ValueError(
                f"`censored=` must be 'auto', False or a pair (low, high), not {self.censored!r}"
            )
        return self.censored[0], self.censored[1]

    @property
    def columns(self) -> dict[str, Any]:
        """The limits that differ by row, which a design must read as ``extra``."""
        pairs = zip(LIMITS, self.limits, strict=True)
        return {key: limit for key, limit in pairs if not isinstance(limit, Real | None)}


def _is_auto(option: Any) -> bool:
    return isinstance(option, str) and option == "auto"


def pose(
    design: Design,
    assumed: Assumptions,
    more: Sequence[Parameter] | Callable[[float], Sequence[Parameter]] = (),
    spread: Callable[[Problem], float] | None = None,
    coefficients: Callable[[float], list[Parameter]] | None = None,
) -> Problem:
    """The linear problem, with ``more`` parameters after its own. The design is rescaled in place.

    Nothing is centred where the user has fixed the intercept or the scale, or given it a prior.
    ``more`` may be a function of the response's unit. ``spread`` gives the typical residual in
    standard units, if a line leaves more than that.
    ``coefficients(y_unit)`` gives the centre's parameters, if their units are not the columns'.
    """
    fixed, priors = as_mapping(assumed.fixed, "fixed"), as_mapping(assumed.priors, "priors")
    family, known, noise_loc = choose_noise(assumed.noise, assumed.parameterization)
    if twice := known.keys() & fixed.keys():
        raise ValueError(f"{min(twice)} is set by the noise's law, so it cannot be in fixed")
    if not len(design.y):
        raise ValueError(f"no row has a value of {design.response!r} and of every regressor")
    if design.weights is not None:
        check_number("the sum of the weights", design.weights.sum(), 0, MOST_WEIGHT, "(]")
    given, p, raw = {*fixed, *known, *names_in(priors)}, len(design.names), design.y.copy()
    centred = design.has_intercept and INTERCEPT not in given
    net = raw if design.offset is None or coefficients else raw - design.offset
    y_centre, y_unit = place_of(net, design.response, centred, noise_loc or 0.0)
    columns = [*design.columns, *design.scale_columns]
    labels = [*design.names, *design.scale_names]
    centres, units = np.empty((2, len(columns)))
    own = coefficients(y_unit) if coefficients else []
    for j, (column, label) in enumerate(zip(columns, labels, strict=True)):
        own_centre = (centred and j > 0) if j < p else "noise_scale" not in given
        if j < len(own):
            centres[j], units[j] = 0.0, y_unit / own[j].factor
        else:
            centres[j], units[j] = place_of(column, label, own_centre)
        _rescale(column, centres[j], units[j])
    own = own or [
        Parameter(name, prior, 0.0, y_unit / unit)
        for name, prior, unit in zip(design.names, _coefficient_priors(design), units, strict=False)
    ]
    own += [
        Parameter(f"scale_{name}", SCALE_COEFFICIENT_PRIOR, 0.0, 1 / unit)
        for name, unit in zip(design.scale_names, units[p:], strict=True)
    ]
    if centred:
        own[0] = own[0]._replace(shift=y_centre - (noise_loc or 0.0))
    log_scale = 0.0 if design.scale_offset is None else float(np.median(design.scale_offset))
    unit = y_unit * math.exp(-log_scale)
    more = more(y_unit) if callable(more) else more
    parameters = read_parameters([*own, *more], family, unit, fixed | known, priors)
    check_enough_rows(parameters, len(raw), design.dropped)
    inputs = Inputs(
        design.columns, design.scale_columns, standard_offsets(design, y_unit, log_scale)
    )
    rest = centres, units, design.scale_names, log_scale, len(own) + len(more)
    _rescale(design.y, y_centre, y_unit)
    problem = Problem(
        LinearPredictor(inputs, design.has_intercept, *rest),
        family,
        parameters,
        Observed(design.y, NOTHING if design.weights is None else design.weights),
        LinearStarts,
        design.response,
        design.index,
        y_centre,
        y_unit,
        noise_loc=noise_loc,
    )
    return _recorded(problem, raw, design, assumed, spread)


def _coefficient_priors(design: Design) -> list[Prior]:
    """Every dummy of a factor pulls on its baseline. Wider by √k, k of them pull as one does."""
    sizes = {j: len(places) for places in design.terms.values() for j in places}
    scales = (COEFFICIENT_PRIOR.scale * sizes.get(j, 1) ** 0.5 for j in range(len(design.names)))
    return [COEFFICIENT_PRIOR._replace(scale=scale) for scale in scales]


def place_of(values: Floats, name: str, centred: bool, centre: float = 0.0) -> tuple[float, float]:
    """The median, or else ``centre``, and the median distance from it."""
    some = thinned(values)
    if centred:
        centre = float(np.median(some))
    largest = max(values.max() - centre, centre - values.min())
    unit = float(np.median(np.abs(some - centre)) or largest or 1)  # a dummy is mostly 0
    if not largest / unit < LARGEST:
        raise ValueError(f"{name!r} has a value over {LARGEST:g} times its typical size")
    return centre, unit


def _rescale(values: Floats, centre: float, unit: float) -> None:
    if centre:
        values -= centre
    if unit != 1:
        values /= unit


def _recorded(
    problem: Problem, y: Floats, design: Design, assumed: Assumptions, spread: Any
) -> Problem:
    """The problem with its rows rounded and censored as the user says, or else as they show."""
    recording, lattice = assumed.recording, None
    if recording is None:
        recording, lattice = _find_recording(problem, y, design, assumed, spread)
    return replace(problem, lattice=lattice).recorded(recording, _limits(recording, design), y)


def _limits(recording: Recording, design: Design) -> tuple[Values, Values]:
    named = zip((recording.low, recording.high), LIMITS, strict=True)
    limits = recording.limits(
        {name: design.extra[key] for name, key in named if key in design.extra}
    )
    if np.any(limits[0] >= limits[1]):
        raise ValueError("in `censored=`, the lower limit must be below the upper one")
    return limits


def _find_recording(
    problem: Problem, y: Floats, design: Design, assumed: Assumptions, spread: Any
) -> tuple[Recording, Recording | None]:
    """The recording, and one with a rounding that seems too fine to matter, if there is such.

    Only heavy tails can take ties for a peak, so light ones leave rows exact unless asked.
    """
    ends: list[Any] = [-math.inf, math.inf]
    for side, (key, limit) in enumerate(zip(LIMITS, assumed.limits, strict=True)):
        if isinstance(limit, Real):
            ends[side] = check_number(key, limit, ends="[]")
        elif limit is not None:
            ends[side] = limit if isinstance(limit, str) else key
    recording, heavy = Recording(*ends), problem.family.heavy
    if not _is_auto(step := assumed.resolution):
        step = check_number("resolution", step, 0, ends="[)")
    elif not heavy:
        return recording, None
    tally = _tally(y, design)
    if heavy and _is_auto(assumed.censored):
        recording = Recording(*tally.limits())
    low, high = _limits(recording, design)
    inside = (y > low) & (y < high)
    if 0 < inside.sum() < len(y):  # the ties at a limit say nothing of rounding
        tally = _tally(y, design, inside) if np.ptp(y[inside]) else tally
    if not _is_auto(step):
        return tally.rounded(recording, step) if step else recording, None
    if tally.width() and tally.matters(
        spread(problem) * problem.y_unit if spread else _spread(problem, inside)
    ):
        return tally.rounded(recording), None
    fine, p = tally.fallback(recording), len(design.names)
    if not inside.any():
        return recording, fine
    if not (cells := tally.heap(p)).size and fine and tally.spikes(p):
        return fine, None
    return replace(recording, cells=cells), fine


def _tally(y: Floats, design: Design, kept: Bools | None = None) -> Tally:
    """Where the only ties are copies of whole rows they are weights, and no sign of rounding."""
    tally = Tally(y, design.weights, kept)
    if tally.step or not tally.tied:
        return tally
    values, first, places = np.unique(y, return_index=True, return_inverse=True)
    varied = np.unique(design.columns[:, first], axis=1).shape[1] > max(len(values) / 2, 2)
    if varied and all(np.array_equal(column, column[first][places]) for column in design.columns):
        return Tally(
            values,
            np.bincount(places, design.counts).astype(float),
            kept if kept is None else kept[first],
        )
    return tally


def _spread(problem: Problem, inside: Any) -> float:
    """Of robust residuals in the user's units, from the rows inside the limits if they suffice."""
    linear = Linear.of(problem)
    if 3 * len(linear.columns) < inside.sum() < len(inside):
        linear = linear.take(inside)
    y, columns = thinned(linear.y), thinned(linear.columns)
    floor = ROUNDING * (1 + abs(problem.y_centre) / problem.y_unit)
    counts = thinned(linear.weights * np.ones(len(linear.y)))
    weights = nearness_of(columns) * counts
    residuals = robust_line(np.zeros(len(columns)), floor, y, columns, weights)[1]
    if len(y) > len(columns) and np.abs(residuals).max() <= 40 * floor:
        if SCALE in problem.parameters.fixed:
            return problem.parameters.fixed[SCALE]
        if not problem.parameters.own:
            raise tie_error(linear, np.ones(len(linear.y), bool))
    share = min(0.5 + len(columns) / (2 * counts.sum()), 1)  # the line can fit so many exactly
    spread = np.quantile(np.abs(residuals), share, weights=counts, method="inverted_cdf")
    return float(spread) * problem.y_unit
