"""The parameters of a ready-made model: which are to be learned, and their priors."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lepage.inference.parameters import Parameter, Parameters
from lepage.inference.priors import Prior, log_normal
from lepage.models.statespace.model import StateSpace
from lepage.models.statespace.noise import Source, read_noise, shape_names
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.rounding import Rounding
from lepage.models.statespace.system import System
from lepage.noise.families import FAMILIES
from lepage.numerics.checks import check_choice
from lepage.numerics.types import Floats

SOURCES = {"local-level": ("state",), "local-trend": ("level", "slope"), "langevin": ("state",)}
LEAST_POWER = 0.5  # of a fitted tail
LOG_SD = 2.0  # of the prior of a scale, or of the damping
ROWS_EACH = 3  # observations needed for each unknown of the noises
# Past this share of unchanged values, the likelihood at the least power grows as the scales vanish.
MOST_TIES = 1 / 3
COARSE = 10  # ties come from rounding if the usual move is at most this many steps


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The ``parameters`` of the noises, then the regressors' coefficients unless they ``drift``.

    ``sources`` holds a family's name or a known noise for each source, the observation's last.
    *Values* are those of the ``free`` parameters.
    """

    kind: str
    sources: Mapping[str, str | Source]
    parameters: Parameters
    free: tuple[Parameter, ...]  # of the noises, each with the prior that holds
    drift: bool
    initial: Any
    step: float

    def named(self, values: Iterable[Any]) -> dict[str, Any]:
        names = (parameter.name for parameter in self.free)
        return {**self.parameters.fixed, **dict(zip(names, values, strict=True))}

    def noises(self, values: Iterable[float]) -> list[Source]:
        named, noises = self.named(values), []
        for prefix, source in self.sources.items():
            if isinstance(source, str):
                shapes = tuple(float(named[f"{prefix}_{name}"]) for name in shape_names(source))
                source = Source.of(source, shapes, 0.0, float(named[f"{prefix}_scale"]))
            noises.append(source)
        return noises

    def idle(self, values: Floats) -> dict[int, float]:
        """The places of the values that mean nothing, as β at α = 2, with the value to show."""
        named, places = self.named(values), [one.name for one in self.free]
        found: dict[str, float] = {}
        for prefix, source in self.sources.items():
            if isinstance(source, str):
                shapes = {
                    f"noise_{name}": named[f"{prefix}_{name}"] for name in shape_names(source)
                }
                idle = FAMILIES[source].idle(shapes)
                found |= {prefix + name.removeprefix("noise"): idle[name] for name in idle}
        return {places.index(name): found[name] for name in found if name in places}

    def features(self, values: Floats) -> Floats:
        """Values (point, ·) in coordinates that make the log-likelihood nearly quadratic.

        Data see a faint noise through its rate of large draws, scale^power, whose root they fix
        evenly down to 0. Degrees of freedom act through their inverse. Further columns hold each
        noise's scale, the weight of its tails, and its skew, which acts only through those.
        """
        named = self.named(values.T)
        features = {one.name: named[one.name] for one in self.free}
        defaults = {one.name: one.prior for one in self.parameters.each}
        further = []
        for prefix, source in self.sources.items():
            if not isinstance(source, str):
                continue
            power: Any = 2.0
            tails, skews = [], []
            for name, shape in zip(shape_names(source), FAMILIES[source].shapes, strict=True):
                value = named[name := f"{prefix}_{name}"]
                power = np.minimum(power, value) if shape.tail else power
                features[name] = 1 / (1 + value) if shape.logarithmic else value
                if shape.tail:
                    tails.append(features[name] if shape.logarithmic else shape.high - value)
                else:
                    skews.append(value)
            name = f"{prefix}_scale"
            scale = named[name] / (3 * defaults[name].scale)
            features[name] = scale ** (power / 2)
            further += [scale, *(np.sqrt(tail) * features[name] for tail in tails)]
            further += [skew * tails[0] * size for skew in skews for size in (1, scale)]
        features["damping"] = np.sqrt(named.get("damping", 0.0))
        own = [features[one.name] for one in self.free]
        return np.column_stack(np.broadcast_arrays(*own, *further))

    def system(self, template: System, values: Floats) -> System:
        """The system of ``model(values)``, made quickly from that at any other values."""
        *moves, error = self.noises(values)
        errors, damping = (error._replace(step=self.step),), self.named(values).get("damping")
        return replace(template, state_noise=(*moves,), observation_noise=errors, damping=damping)

    def model(self, values: Iterable[float], data: Observations) -> StateSpace:
        *moves, error = (noise.law() for noise in self.noises(values))
        initial = self._first_state(data) if self.initial is None else self.initial
        rounding: Any = {"resolution": self.step}
        if self.kind == "langevin":
            time: Any = {"damping": self.named(values)["damping"], "time_unit": data.time_unit}
            return StateSpace.langevin(moves[0], error, initial, **time, **rounding)
        if not self.drift and self.kind == "local-level":
            return StateSpace.local_level(moves[0], error, initial, **rounding)
        if not self.drift:
            return StateSpace.local_trend(moves, error, initial, **rounding)
        names = ["level", *map(str, list(self.sources)[1:-1])]
        own, transition = len(SOURCES[self.kind]), np.eye(len(names))
        transition[0, :own] = 1
        rows = np.hstack([np.eye(1, own).repeat(len(data.gaps), axis=0), data.exog])[:, None]
        return StateSpace(transition, rows, moves, error, initial, names=names, **rounding)

    def _first_state(self, data: Observations) -> tuple[Any, Any]:
        """Within ten ranges of the data from the first value."""
        per = [1.0, data.usual_gap][: 1 if self.kind == "local-level" else 2]
        sd = 10 * (data.span or 1.0) / np.array(per)
        if self.drift:
            sd = np.append(sd, sd[0] / _spreads(data))
            sd[0] += sd[len(per) :] @ np.abs(data.exog[data.seen][0])
        return np.eye(len(sd))[0] * data.values[data.seen][0, 0], sd


def read_unknowns(
    data: Observations,
    kind: str,
    noises: Sequence[Any],
    exog_noise: Any,
    initial: Any,
    rounding: Rounding,
    fixed: Any,
    priors: Any,
) -> Unknowns:
    """Check the user's choices. ``noises`` are those of the states and then of the observation."""
    y, gap, drift = data.values[data.seen, 0], data.usual_gap, exog_noise is not None
    unit, ties = _changes(y, 1 if kind == "local-level" else 2)
    given = dict(zip(SOURCES[kind], noises, strict=False))
    given |= dict.fromkeys(data.regressors.names if drift else (), exog_noise)
    given["observation"] = noises[-1]
    if len(given) < len(noises) + drift * len(data.regressors.names):
        raise ValueError("a drifting regressor has the name of another noise; rename that column")
    step = rounding.step
    size = max(unit, step) or 1.0
    # A position moves as gap^(1 + 1/α), which α leaves open by a power of about a half.
    scales = {"state": log_normal(size / 3 / gap**1.7, LOG_SD + abs(math.log(gap)) / 2)}
    scales["slope"] = log_normal(size / 30, LOG_SD)
    scales["level"] = log_normal(size / 3, LOG_SD)
    scales["observation"] = scales["level"]._replace(low=rounding.least_scale)
    for name, spread in zip(data.regressors.names, _spreads(data), strict=True) if drift else ():
        scales[name] = log_normal(size / 30 / spread, LOG_SD)
    each = [Parameter("damping", log_normal(0.1 / gap, LOG_SD), closed=True, logarithmic=True)]
    each = each if kind == "langevin" else []
    sources: dict[str, str | Source] = {}
    for prefix, noise in given.items():
        if not isinstance(noise, str):
            sources[prefix] = read_noise(f"the {prefix} noise", noise)
            continue
        sources[prefix] = check_choice(f"the {prefix} noise", noise, FAMILIES)
        for name, shape in zip(shape_names(noise), FAMILIES[noise].shapes, strict=True):
            shape = shape._replace(low=max(shape.low, LEAST_POWER)) if shape.tail else shape
            each.append(Parameter.of_shape(shape, f"{prefix}_{name}"))
        each.append(Parameter(f"{prefix}_scale", scales[prefix], logarithmic=True))
    coefficients = [] if drift else [Parameter(name, Prior()) for name in data.regressors.names]
    parameters = Parameters.read([*each, *coefficients], fixed, priors)
    free = free_noises(parameters, len(coefficients))

    if len(y) < (least := ROWS_EACH * len(free) + data.columns.shape[1] + 2):
        raise ValueError(
            f"the series is too short: {len(y)} observations, where "
            f"{len(free) + data.columns.shape[1]} parameters need at least {least}"
        )
    heavy = any((FAMILIES[s] if isinstance(s, str) else s).heavy for s in sources.values())
    if free and (not unit or (heavy and ties > MOST_TIES * len(y) and unit > COARSE * step)):
        raise ValueError(
            f"too many ties: {ties:,} of {len(y) - (1 if kind == 'local-level' else 2):,} "
            f"{'values' if kind == 'local-level' else 'changes'} equal the one before, so the "
            "likelihood grows without bound as the scales shrink. If a reading was carried "
            "forward, make it missing; if the values are rounded, give `resolution=`"
        )
    return Unknowns(kind, sources, parameters, free, drift, initial, step)


def free_noises(parameters: Parameters, coefficients: int) -> tuple[Parameter, ...]:
    """``Unknowns.free``, if so many coefficients end the parameters."""
    each = parameters.each[: len(parameters.each) - coefficients]
    pairs = zip(each, parameters.priors, strict=False)
    return tuple(one._replace(prior=p) for one, p in pairs if one.name not in parameters.fixed)


def _spreads(data: Observations) -> Floats:
    """Of the regressors: their sds, or the size of a constant one."""
    exog = data.exog[data.seen]
    return np.where(np.ptp(exog, axis=0) > 0, exog.std(axis=0), np.abs(exog[0]) + 1e-300)


def _changes(y: Floats, order: int) -> tuple[float, int]:
    """The typical size of the differences that are not zero, and the number that are."""
    sizes = np.abs(np.diff(y, order))
    moved = sizes[sizes > 4 * np.finfo(float).eps * np.abs(y[order:])]
    return float(np.median(moved)) if len(moved) else 0.0, len(sizes) - len(moved)
