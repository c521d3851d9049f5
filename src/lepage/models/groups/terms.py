"""Group terms and large factors: their parameters, and where their effects lie in θ.

θ lists the linear model's coefficients, the sds and partial correlations of the group terms, the
levels of the factors, the groups' effects, and then the noise. The sampler's θ lacks the levels and
the effects.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from lepage.data.design import INTERCEPT, Group
from lepage.inference.parameters import Parameter
from lepage.inference.priors import Prior
from lepage.models.regression.pose import place_of
from lepage.numerics.types import Bools, Floats, Ints

SD_PRIOR = Prior(low=0.0, scale=2.5, df=3.0)  # half-t (Gelman, 2006), in standard units


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """All the terms of one grouping. Each group has an effect of each of ``names``.

    In θ, effect j of the group in slot s lies at ``first + j·(count + 1) + s``. The last slot is
    for a group that has no rows. The effects are those of columns less ``centres``, over ``units``.
    """

    name: str
    levels: list
    fitted: Bools  # the levels that have rows
    names: list[str]
    centres: Floats
    units: Floats
    places: Ints  # in θ, of the sds and, below that diagonal, the partial correlations; or −1
    df: float  # 0 for normal effects
    first: int = 0

    @property
    def count(self) -> int:
        """Of the groups that have rows."""
        return int(self.fitted.sum())

    @property
    def slots(self) -> Ints:
        """By level; −1 is the last."""
        return _slots(self.fitted)

    @property
    def width(self) -> int:
        """Its entries of θ."""
        return len(self.names) * (self.count + 1)

    @property
    def shear(self) -> Floats:
        """The user's effects from those of the centred columns."""
        shear = np.eye(len(self.names))
        if self.centres.any():
            shear[self.names.index(INTERCEPT)] -= self.centres
        return shear

    def rows(self, groups: Sequence[Group]) -> tuple[Ints, Floats]:
        """Each row's slot, and its standard columns (effect, row)."""
        own = [group for group in groups if group.name == self.name]
        columns = np.vstack([group.columns for group in own])
        slots = np.append(self.slots, -1)[own[0].codes] % (self.count + 1)
        return slots, (columns - self.centres[:, None]) / self.units[:, None]

    def effects(self, thetas: Floats) -> Floats:
        """A view (..., effect, slot) of θ."""
        own = thetas[..., self.first : self.first + self.width]
        return own.reshape(*thetas.shape[:-1], len(self.names), -1)

    def root(self, thetas: Floats) -> Floats:
        """The Cholesky factor of the effects' covariance, from θ along the last axis."""
        entries = np.where(self.places >= 0, thetas[..., self.places], 0.0)
        partial = np.tril(entries, -1)
        rest = np.cumprod(np.sqrt(1 - np.roll(partial, 1, axis=-1) ** 2), axis=-1)
        sds = np.diagonal(entries, axis1=-2, axis2=-1)
        return sds[..., None] * rest * (partial + np.eye(len(self.names)))

    def log_densities(self, thetas: Floats) -> Floats:
        """Of each group's effects (draw, group), up to a constant."""
        root = self.root(thetas)
        squares = np.sum((np.linalg.inv(root) @ self.effects(thetas)[..., :-1]) ** 2, axis=1)
        if self.df:
            squares = (self.df + len(self.names)) * np.log1p(squares / self.df)
        return -squares / 2 - np.linalg.slogdet(root)[1][:, None]

    def owners(self, groups: Sequence[Group], clusters: Ints) -> Ints | None:
        """Each group's cluster, unless the rows of some group lie in several."""
        slots, owners = self.rows(groups)[0], np.empty(self.count, int)
        owners[slots] = clusters
        return owners if np.array_equal(owners[slots], clusters) else None

    def uncentre(self, values: Floats) -> None:
        """Finish the user's sds and correlations in place."""
        if len(self.names) > 1:
            root = self.shear @ self.root(values)
            sds = np.hypot.reduce(root, axis=-1)
            root = root / sds[..., None]
            entries, diagonal = root @ np.swapaxes(root, -1, -2), np.arange(len(self.names))
            entries[..., diagonal, diagonal] = sds
            values[..., self.places[self.places >= 0]] = entries[..., self.places >= 0]

    def parameters(self, y_unit: float) -> list[Parameter]:
        """The sds, and partial correlations under which all correlations are uniform (LKJ)."""
        found = {}
        for i, j in zip(*np.nonzero(self.places >= 0), strict=True):
            if i == j:
                name, factor = f"{self.name}_sd[{self.names[i]}]", y_unit / self.units[i]
                one = Parameter(name, SD_PRIOR, factor=factor, logarithmic=True)
            else:
                power = (np.count_nonzero(self.places[j + 1 :, j] >= 0) - 1) / 2
                name = f"{self.name}_cor[{self.names[j]},{self.names[i]}]"
                one = Parameter(name, Prior(-1.0, 1.0, -1.0, 2.0, power, power))
            found[self.places[i, j]] = one
        return [found[place] for place in sorted(found)]


@dataclass(frozen=True, eq=False)
class Factor:
    """A fixed factor. The coefficient of the level in slot s lies at ``first + s`` in θ.

    The baseline has no slot. Nor have the ``dense`` levels, which the user has fixed or given a
    prior: they keep their dummies.
    """

    name: str
    levels: list
    slots: Ints
    baseline: int | None
    dense: list[int]
    first: int = 0

    @property
    def width(self) -> int:
        return int(np.count_nonzero(self.slots >= 0))

    @property
    def names(self) -> list[str]:
        """Of the levels' coefficients, as dummies would have them."""
        return _level_names(self.name, self.levels, self.baseline)

    @property
    def dense_names(self) -> list[str]:
        return _level_names(self.name, [self.levels[k] for k in self.dense], self.baseline)

    def dummies(self, group: Group) -> Floats:
        """The columns of the dense levels."""
        return 1.0 * np.equal.outer(self.dense, group.codes)


def bare(name: str) -> str:
    """A factor's column."""
    return name[2:-1] if name.startswith("C(") and name.endswith(")") else name


def _level_names(name: str, levels: list, baseline: int | None) -> list[str]:
    return [f"{name}[{'' if baseline is None else 'T.'}{level}]" for level in levels]


def _slots(present: Bools) -> Ints:
    return np.where(present, np.cumsum(present) - 1, -1)


def read_factor(group: Group, given: Collection[str]) -> Factor:
    """``given`` are the names that are fixed or have priors."""
    names = _level_names(group.name, group.levels, group.baseline)
    rows = np.bincount(group.codes, minlength=len(names))
    if not rows.all():
        raise ValueError(f"no row has the level {group.levels[rows.argmin()]!r} of {group.name!r}")
    own = np.arange(len(names)) != group.baseline
    dense = own & [name in given for name in names]
    places = np.flatnonzero(dense).tolist()
    return Factor(group.name, group.levels, _slots(own & ~dense), group.baseline, places)


def read_terms(
    groups: Sequence[Group], df: float, place: int, given: Collection[str]
) -> list[GroupTerm]:
    """One for each grouping. Their parameters start at this ``place`` in θ."""
    terms = []
    for name in dict.fromkeys(group.name for group in groups):
        terms.append(_read_term([g for g in groups if g.name == name], df, place, given))
        place = terms[-1].places.max() + 1
    return terms


def _read_term(groups: Sequence[Group], df: float, place: int, given: Collection[str]) -> GroupTerm:
    """The terms of one grouping.

    Slopes that are correlated with an intercept are centred, so that the default priors do not
    depend on where a regressor's zero lies; but not if the user says anything of the parameters.
    """
    name, names = groups[0].name, [name for group in groups for name in group.names]
    free = not any(str(key).startswith((f"{name}_sd[", f"{name}_cor[")) for key in given)
    places, standards = np.diag(place + 1 + np.arange(len(names))) - 1, []
    place += len(names)
    for group in groups:
        own = list(map(names.index, group.names))
        for j, i in combinations(own if group.correlated else [], 2):
            places[i, j], place = place, place + 1
            if j != own[0] and (label := f"{name}_cor[{names[j]},{names[i]}]") in given:
                raise ValueError(
                    f"{label} cannot be fixed or have a prior: only correlations with a term's "
                    f"first effect can. For none at all, write (... || {name})"
                )
        centred = free and group.correlated and INTERCEPT in group.names
        for label, column in zip(group.names, group.columns, strict=True):
            standards.append(place_of(column, label, centred and label != INTERCEPT))
    fitted = np.bincount(groups[0].codes, minlength=len(groups[0].levels)) > 0
    centres, units = np.transpose(standards)
    return GroupTerm(name, groups[0].levels, fitted, names, centres, units, places, df)
