"""All that a forecast or a back-test knows of a model: the law of its next value."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lepage.inference.predictive import Noises, Predictive
from lepage.inference.recording import Recording
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats

LARGEST_LOG = 300.0  # values are cut here, so that their sums and squares are floats


@dataclass(frozen=True, eq=False)
class Process(ABC):
    """A series just before its next value, which is a centre plus a stretch times the noise.

    Arrays broadcast to (draw of the parameters, starting time, path). With ``log``, that value is
    the logarithm of the user's.
    """

    noises: Noises
    recording: Recording
    log: bool

    @abstractmethod
    def locate(self) -> tuple[Floats, Floats]:
        """The next value's centre and stretch."""

    @abstractmethod
    def after(self, values: Floats) -> Self:
        """One step on."""

    @abstractmethod
    def take(self, draws: Any) -> Self:
        """For some of the draws."""

    def linear(self, steps: int) -> tuple[Floats, Floats] | None:
        """If values are sums of the noise's terms: their centres, and the response to one term.

        Both are (step, draw), from the first starting time.
        """
        return None

    @property
    def unsure(self) -> bool:
        """Whether the state rests on missing values. Each draw then has one guess at them."""
        return False

    def for_paths(self, size: int) -> Self:
        """With a guess at those for each of so many paths."""
        return self

    @property
    def plain(self) -> bool:
        """Whether values reach the user as they are."""
        return not (self.log or self.recording.rounded or self.recording.censored)

    @property
    def scales(self) -> Floats:
        return self.noises.thetas[:, :1, None]

    def law(self) -> Predictive:
        """Of the next value, with a row for each starting time and path."""
        centres, stretches = np.broadcast_arrays(*self.locate())
        flat = centres.reshape(len(centres), -1), np.log(stretches).reshape(len(centres), -1)
        return Predictive(self.noises, *flat, self.recording, self.recording.limits({}))

    def next_values(self, shocks: Floats) -> Floats:
        """As they are recorded, given values of the standard noise."""
        centres, stretches = self.locate()
        values = centres + self.scales * stretches * shocks
        if self.recording.rounded or self.recording.censored:
            values = self.recording.record(values, self.recording.limits({}))
        return np.clip(values, -math.exp(LARGEST_LOG), math.exp(LARGEST_LOG), out=values)

    def shown(self, values: Floats) -> Floats:
        """In the user's units."""
        return np.exp(np.minimum(values, LARGEST_LOG)) if self.log else values

    def run(self, shocks: Iterable[Floats], summed: bool) -> Iterator[tuple[Self, Any, Floats]]:
        """For each step: the process before it, the sum before it, and the user's value or sum."""
        process = self
        total: Any = 0.0
        for shock in shocks:
            checkpoint()
            values = process.next_values(shock)
            outcome = total + self.shown(values)
            yield process, total, outcome
            process, total = process.after(values), outcome if summed else total

    def powers(self, mixed: bool = False) -> Floats:
        """Of the lower and the upper tail of the user's value, (draw, 2); infinite if it is light.

        They are ``mixed`` where a shock of either sign can reach either tail.
        """
        family, thetas = self.noises.family, self.noises.thetas
        powers = np.column_stack(np.broadcast_arrays(*family.powers(*thetas.T[1:]), thetas[:, 0]))
        powers = powers[:, :2].min(axis=1, keepdims=True) * [1, 1] if mixed else powers[:, :2]
        if self.log:
            powers = np.where(np.isfinite(powers) & [False, True], 0.0, math.inf)
        bounded = np.isfinite(self.recording.limits({})) | np.isfinite(self.recording.bounds)
        return np.where(bounded, math.inf, powers)
