"""Named parameters: their ranges and units, and what the user has fixed or given a prior."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lepage.data.columns import listing
from lepage.data.observations import as_mapping
from lepage.inference.priors import Prior, read_prior
from lepage.noise.family import Shape
from lepage.numerics.checks import as_floats, check_number
from lepage.numerics.types import Floats, Ints


class Parameter(NamedTuple):
    """An entry of θ. The user's value is ``shift + factor·θ``."""

    name: str
    prior: Prior  # the default, for θ; its range is the parameter's
    shift: float = 0.0
    factor: float = 1.0
    closed: bool = False  # whether it may lie at the ends of its range
    logarithmic: bool = False  # whether a likelihood is nearer to normal in its logarithm
    error: float = 1.0  # as for a ``Shape``
    reach: float = 2.0

    @classmethod
    def of_shape(cls, shape: Shape, name: str | None = None) -> "Parameter":
        """A noise family's shape, perhaps under another name."""
        prior = Prior(shape.low, shape.high, **shape.prior)
        return cls(
            name or shape.name, prior, 0.0, 1.0, True, shape.logarithmic, shape.error, shape.reach
        )

    @property
    def ends(self) -> tuple[float, float]:
        """Of its range, in the user's units."""
        return self.shift + self.factor * self.prior.low, self.shift + self.factor * self.prior.high


class Joint(NamedTuple):
    """A normal prior on several entries of θ at once."""

    places: Ints = np.zeros(0, np.int64)
    mean: Floats = np.zeros(0)
    precision: Floats = np.zeros((0, 0))


@dataclass(frozen=True, eq=False)
class Parameters:
    """The entries of θ. Those under the ``joint`` prior have a flat one in ``own``."""

    each: tuple[Parameter, ...]
    fixed: Mapping[str, float] = field(default_factory=dict)  # in the user's units
    own: Mapping[str, Prior] = field(default_factory=dict)  # the user's priors, for θ
    joint: Joint = Joint()  # noqa: RUF009

    @classmethod
    def read(cls, each: Sequence[Parameter], fixed: Any = None, priors: Any = None) -> "Parameters":
        """Check the user's ``fixed=`` and ``priors=``, which are in the user's units."""
        fixed, priors = as_mapping(fixed, "fixed"), as_mapping(priors, "priors")
        named = {parameter.name: parameter for parameter in each}
        _check_names([parameter.name for parameter in each], list(fixed), names_in(priors))
        values, own = {}, dict.fromkeys(names_in(priors), Prior())
        for name, one in named.items():
            if name in fixed:
                ends = "()" if not one.closed else "[]" if one.prior.high < math.inf else "[)"
                values[name] = check_number(name, fixed[name], *one.ends, ends)
            elif name in priors:
                prior = read_prior(name, priors[name], *one.ends)
                own[name] = prior.standardised(one.shift, one.factor)
        groups = {key: law for key, law in priors.items() if isinstance(key, tuple)}
        return cls(tuple(each), values, own, _read_joint(named, groups) if groups else Joint())

    @cached_property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.each]

    @cached_property
    def free(self) -> Ints:
        """The places in θ of the parameters to estimate."""
        return np.flatnonzero([name not in self.fixed for name in self.names])

    @cached_property
    def shift(self) -> Floats:
        return np.array([parameter.shift for parameter in self.each])

    @cached_property
    def factor(self) -> Floats:
        return np.array([parameter.factor for parameter in self.each])

    @property
    def theta(self) -> Floats:
        """θ with the fixed parameters in place, and zeros."""
        pairs = zip(self.names, self.shift, strict=True)
        return (np.array([self.fixed.get(*pair) for pair in pairs]) - self.shift) / self.factor

    @property
    def priors(self) -> list[Prior]:
        """The prior of each entry of θ: the user's, or else the default."""
        return [self.own.get(parameter.name, parameter.prior) for parameter in self.each]


def names_in(priors: Mapping[Any, Any]) -> list[Any]:
    """The names that have priors, alone or jointly."""
    return [name for key in priors for name in (key if isinstance(key, tuple) else [key])]


def _check_names(names: list[str], fixed: list[Any], priors: list[Any]) -> None:
    if len(known := set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"two parameters would be called {twice!r}; rename that column")
    for option, given in (("fixed", fixed), ("priors", priors)):
        if unknown := [name for name in given if name not in known]:
            raise ValueError(
                f"{option} names {listing(unknown)}; the parameters are {listing(names)}"
            )
    if both := [name for name in fixed if name in priors]:
        raise ValueError(f"{listing(both)} cannot both be fixed and have a prior")
    if len(set(priors)) < len(priors):
        raise ValueError(f"{max(priors, key=priors.count)!r} has more than one prior")


def _read_joint(named: Mapping[str, Parameter], groups: Mapping[tuple[str, ...], Any]) -> Joint:
    """Frozen ``scipy.stats.multivariate_normal`` laws, or pairs (mean, covariance), as one."""
    from scipy.linalg import block_diag

    means, precisions = [], []
    for names, law in groups.items():
        what = f"the joint prior of {listing(names)}"
        if bounded := [name for name in names if named[name].prior[:2] != Prior()[:2]]:
            raise ValueError(f"{what} is normal, so it cannot cover {listing(bounded)}")
        if type(law).__name__ == "multivariate_normal_frozen":
            law = law.mean, law.cov
        if not isinstance(law, tuple | list) or len(law) != 2:
            raise ValueError(f"{what} must be a multivariate_normal, or a pair (mean, covariance)")
        mean, cov = as_floats(what, law[0]), as_floats(what, law[1])
        if mean.shape != (len(names),) or cov.shape != (len(names), len(names)):
            raise ValueError(f"{what} must have {len(names)} dimensions")
        shift, factor = np.transpose([(named[name].shift, named[name].factor) for name in names])
        finite = np.isfinite(mean).all() and np.isfinite(cov).all()
        if not (finite and np.allclose(cov, cov.T) and np.linalg.eigvalsh(cov)[0] > 0):
            raise ValueError(f"{what} needs a finite mean and a positive definite covariance")
        means.append((mean - shift) / factor)
        precisions.append(np.linalg.inv(cov / factor / factor[:, None]))
    places = np.array([list(named).index(name) for name in names_in(groups)])
    return Joint(places, np.concatenate(means), np.ascontiguousarray(block_diag(*precisions)))
