"""The parameters of a ready-made model: which are to be learned, and their priors."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lepage.inference.priors import Prior, log_normal, read_prior
from lepage.models.statespace.model import StateSpace
from lepage.models.statespace.noise import Noise, read_noise
from lepage.models.statespace.observations import Observations
from lepage.numerics.checks import check_choice, check_number
from lepage.numerics.types import Floats
from lepage.stable.law import Stable

SOURCES = {
    "local-level": ("state", "observation"),
    "local-trend": ("level", "slope", "observation"),
    "langevin": ("state", "observation"),
}
# The parameters that a kind of noise leaves open.
KINDS = {"stable": ("alpha", "beta", "scale"), "normal": ("scale",)}
RANGES = {"alpha": (0.5, 2.0), "beta": (-1.0, 1.0), "scale": (0.0, math.inf)}
LOG_SD = 2.0  # of the prior of a scale, or of the damping
ROWS_EACH = 3  # observations needed for each unknown, beyond those that fix the first state
# Past this share of unchanged values, the likelihood at α = 0.5 grows as the scales vanish.
MOST_TIES = 1 / 3
COARSE = 4  # ties come from rounding if the usual move is at most this many of the smallest
ROUNDING = 0.25  # about the scale of a rounding error, in steps of the rounding


@dataclass(frozen=True, eq=False)
class Unknowns:
    """``priors`` of the parameters to learn, and the ``known`` values of the others, by name."""

    kind: str
    priors: dict[str, Prior]
    known: dict[str, float]
    shown: list[str]  # the names that a fit reports
    initial: Any
    notes: tuple[str, ...]

    def noises(self, values: Iterable[float]) -> tuple[list[Noise], float | None]:
        """The sources of noise, and the damping, at these values of the unknowns."""
        named = self.known | dict(zip(self.priors, values, strict=True))
        noises = [
            Noise(*(named[f"{source}_{field}"] for field in Noise._fields))
            for source in SOURCES[self.kind]
        ]
        return noises, named.get("damping")

    def model(self, values: Iterable[float]) -> StateSpace:
        noises, damping = self.noises(values)
        *moves, error = (
            Stable(a, b, loc, scale / (2**0.5 if a == 2 else 1)) if a < 2 or loc else scale
            for a, b, loc, scale in noises
        )
        if damping is not None:
            return StateSpace.langevin(moves[0], error, self.initial, damping=damping)
        if self.kind == "local-trend":
            return StateSpace.local_trend(moves, error, self.initial)
        return StateSpace.local_level(moves[0], error, self.initial)


def read_unknowns(
    data: Observations,
    kind: str,
    noises: Sequence[Any],
    initial: Any,
    fixed: Mapping[str, float],
    priors: Mapping[str, Any],
) -> Unknowns:
    """Check the user's choices. ``noises`` holds a kind or a known law for each source."""
    known: dict[str, float] = {}
    names = ["damping"] if kind == "langevin" else []
    for source, noise in zip(SOURCES[kind], noises, strict=True):
        if isinstance(noise, str):
            opened = KINDS[check_choice(f"the {source} noise", noise, KINDS)]
            names += [f"{source}_{field}" for field in opened]
        law = read_noise(f"the {source} noise", 1.0 if isinstance(noise, str) else noise)
        known |= {f"{source}_{field}": value for field, value in law._asdict().items()}
    for name in (*fixed, *priors):
        check_choice("a name in fixed or priors", name, names)
    for name, value in fixed.items():
        ends = "()" if name.endswith("scale") else "[)" if name == "damping" else "[]"
        known[name] = check_number(name, value, *_range(name), ends)
    shown, names = names, [name for name in names if name not in fixed]

    y = data.values[~np.isnan(data.values)]
    if len(y) < (least := ROWS_EACH * len(names) + 2):
        raise ValueError(
            f"the series is too short: {len(y)} observations, where {len(names)} parameters need "
            f"at least {least}"
        )
    heavy = any(f"{s}_alpha" in names or known[f"{s}_alpha"] < 2 for s in SOURCES[kind])
    free = "observation_scale" in names and "observation_scale" not in priors
    unit, step = _unit(y, 1 if kind == "local-level" else 2, heavy, free) if names else (1.0, 0.0)
    gap = data.usual_gap
    defaults = {
        "damping": log_normal(0.1 / gap, LOG_SD),
        "slope_scale": log_normal(unit / 30, LOG_SD),
        # A position moves as gap^(1 + 1/α), which α leaves open by a power of about a half.
        "state_scale": log_normal(unit / 3 / gap**1.7, LOG_SD + abs(math.log(gap)) / 2),
        "observation_scale": log_normal(unit / 3, LOG_SD)._replace(low=ROUNDING * step),
    }
    chosen = {}
    for name in names:
        low, high = _range(name)
        usual = log_normal(unit / 3, LOG_SD) if high == math.inf else Prior(low, high)
        own = read_prior(name, priors[name], low, high) if name in priors else None
        chosen[name] = own or defaults.get(name, usual)
    if initial is None:
        sd = 10 * data.span
        initial = y[0], sd if kind == "local-level" else [sd, sd / gap]
    note = (
        f"The values seem rounded to steps of {step:.3g}, and many repeat. So observation_scale is "
        f"kept above {ROUNDING * step:.3g}, the size of a rounding error."
    )
    return Unknowns(kind, chosen, known, shown, initial, (note,) if step else ())


def _range(name: str) -> tuple[float, float]:
    return RANGES.get(name.rpartition("_")[2], RANGES["scale"])


def _unit(y: Floats, order: int, heavy: bool, free: bool) -> tuple[float, float]:
    """The typical size of the differences that the noises must explain, and a step of rounding.

    The step is 0 unless ties are so many that the observation's scale, if ``free``, needs a floor.
    """
    sizes = np.abs(np.diff(y, order))
    moved = sizes[sizes > 4 * np.finfo(float).eps * np.abs(y[order:])]
    if len(moved):
        unit, step = float(np.median(moved)), float(moved.min())
        if not heavy or len(moved) >= (1 - MOST_TIES) * len(sizes):
            return unit, 0.0
        if free and unit <= COARSE * step:
            return unit, step
    raise ValueError(
        f"too many ties: {len(sizes) - len(moved):,} of {len(sizes):,} "
        f"{'values' if order == 1 else 'changes'} equal the one before, so the likelihood grows "
        "without bound as the scales shrink; if a reading was carried forward, make it missing"
    )
