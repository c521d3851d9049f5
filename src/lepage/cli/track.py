"""What ``lepage filter`` shows: a fit whose main table is the state at each time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.models.statespace.fit import StateSpaceFit, fit_state_space
from lepage.numerics.types import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Track(Fit):
    """The fit's parameters and draws, with its states as the main table."""

    fit: StateSpaceFit

    def table(self, level: float = 0.95) -> pd.DataFrame:
        return self.fit.states.table()

    def summary(self) -> Summary:
        return self.fit.summary()

    def to_dict(self) -> dict[str, Any]:
        return self.fit.to_dict()

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        return self.fit._plots()


def track(keywords: Mapping[str, Any], filtered: bool, y: pd.Series, rng: Seed) -> Track:
    """Fit the series, and smooth it unless ``filtered``."""
    fit = replace(fit_state_space(y, rng=rng, **keywords), _smoothed=not filtered)
    return Track(n=fit.n, params=fit.params, stderr=fit.stderr, draws=fit.draws, fit=fit)
