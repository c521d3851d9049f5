"""The sources of noise in a model: a family of ``lepage.noise``, placed and scaled."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lepage.noise.families import FAMILIES
from lepage.noise.mixture import STANDARD_NORMAL, Normals, normal_mixture, with_rounding
from lepage.numerics.checks import check_number
from lepage.numerics.types import Floats
from lepage.stable.law import Stable


class Source(NamedTuple):
    """loc + scale·Z, where Z has the family's standard law, and is then rounded to ``step``."""

    family: str
    shapes: tuple[float, ...]
    loc: float
    scale: float
    step: float = 0.0

    @classmethod
    def of(cls, family: str, shapes: tuple[float, ...], loc: float, scale: float) -> "Source":
        """With a stable law of α = 2 as the normal law that it is."""
        source = cls(family, shapes, loc, scale)
        if (
            source.heavy
            and min(source.powers) >= 2
            and (stable := source.stable)
            and stable[0] == 2
        ):
            return cls("normal", (), loc, scale * 2**0.5)
        return source

    @property
    def heavy(self) -> bool:
        """Whether a draw can be a jump or an outlier."""
        return bool(self.shapes)

    @property
    def normal(self) -> bool:
        return not (self.heavy or self.step)

    @property
    def unit(self) -> float:
        """The usual size of a draw, with its rounding error."""
        return math.hypot(self.scale, self.step / 12**0.5)

    @property
    def powers(self) -> tuple[float, float]:
        """Of the lower and of the upper tail; infinite for a light one."""
        return _powers(self.family, self.shapes)

    @property
    def stable(self) -> tuple[float, float] | None:
        """α and β, if the law is stable or normal."""
        law = FAMILIES[self.family].as_stable(*self.shapes)
        return None if law is None else (float(law.alpha), float(law.beta))

    def law(self) -> Any:
        """As a user gives it."""
        if self.heavy:
            return type(FAMILIES[self.family].law(*self.shapes))(*self.shapes, self.loc, self.scale)
        return Stable(2, 0, self.loc, self.scale / 2**0.5) if self.loc else self.scale

    def draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Draws of Z."""
        if not self.heavy:
            return rng.standard_normal(size)
        return FAMILIES[self.family].law(*self.shapes).rvs(size, rng)

    def normals(self, reach: float, fineness: float) -> Normals:
        """The law of Z as a mixture that is good out to ``reach``."""
        if not self.heavy:
            return STANDARD_NORMAL
        # Whole powers of 4 let nearby scales share a mixture.
        return _normals(self.family, self.shapes, math.ceil(math.log(1 + reach, 4)), fineness)

    def in_units(self, normals: Normals) -> Normals:
        """From the law of Z, that of a rounded draw's distance from ``loc`` over ``unit``."""
        if not self.step:
            return normals
        return with_rounding(normals.scaled(0, self.scale / self.unit), self.step / self.unit)

    def params(self, prefix: str) -> dict[str, float]:
        """The parameters by name. A normal noise has only its standard deviation."""
        named = dict(zip(shape_names(self.family), self.shapes, strict=True))
        named |= {"loc": self.loc} if self.loc else {}
        return {f"{prefix}_{k}": value for k, value in (named | {"scale": self.scale}).items()}


class Noise:
    """How the first stored filters name a source: they are read as ``Source``."""

    def __new__(cls, alpha: float, beta: float, loc: float, scale: float) -> Any:
        if alpha < 2:
            return Source("stable", (alpha, beta), loc, scale)
        return Source("normal", (), loc, scale)


class Dynamics(NamedTuple):
    """New state = transition @ state + offset + loading @ noises, with time as the first index.

    The first noises are the sources' standard draws, and a draw past ``unit`` times the threshold
    is a jump. If there are as many again, each is the error from not knowing when in the step its
    source acted.
    """

    transition: Floats
    offset: Floats
    loading: Floats
    unit: Floats


@lru_cache(maxsize=64)
def _powers(family: str, shapes: tuple[float, ...]) -> tuple[float, float]:
    lower, upper = FAMILIES[family].powers(*shapes)
    return float(lower), float(upper)


@lru_cache(maxsize=64)
def _normals(family: str, shapes: tuple[float, ...], log4_reach: int, fineness: float) -> Normals:
    return normal_mixture(FAMILIES[family].law(*shapes).logpdf, 4.0**log4_reach, fineness)


def shape_names(family: str) -> list[str]:
    """A family's shapes, as its law calls them."""
    return [shape.name.removeprefix("noise_") for shape in FAMILIES[family].shapes]


def read_noise(name: str, law: Any) -> Source:
    """A law of one of the families, or a number that is the standard deviation of a normal law."""
    known = ((each.name, each.identify(law)) for each in FAMILIES.values())
    family, found = next((pair for pair in known if pair[1]), ("normal", None))
    if found is None:
        if np.asarray(law).dtype.kind not in "iuf":
            raise ValueError(
                f"{name} must be a Stable, a StudentT, a SkewT or a standard deviation, not {law!r}"
            )
        return Source("normal", (), 0.0, check_number(name, law, 0, ends="[)"))
    fields = zip(shape_names(family), found[0], FAMILIES[family].shapes, strict=True)
    shapes = tuple(
        check_number(f"{field} of {name}", value, shape.low, shape.high, "[]")
        for field, value, shape in fields
    )
    loc, scale = (
        check_number(f"loc of {name}", found[1]),
        check_number(f"scale of {name}", found[2]),
    )
    return Source.of(family, shapes, loc, scale)


def read_noises(name: str, laws: Any, count: int, each: str) -> tuple[Source, ...]:
    """``count`` independent noises, from a list or from one law that serves for all."""
    if np.ndim(laws) == 0:
        return (read_noise(name, laws),) * count
    if np.ndim(laws) != 1 or len(laws) != count:
        raise ValueError(
            f"{name} must be one law or a list of {count}, one for each {each}, "
            f"not an array of shape {np.shape(laws)}"
        )
    return tuple(read_noise(name, law) for law in laws)
