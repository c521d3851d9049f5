"""The result of a regression on a curve."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lepage.data.design import Rows
from lepage.data.faults import Faults
from lepage.models.regression.fit import RegressionFit
from lepage.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID = 120  # points of the drawn curve, which may bend sharply between the rows


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CurveFit(RegressionFit):
    """A regression whose first parameters are those of ``start``."""

    splits: bool = False  # the search for a majority is one for lines

    def _point(self, at_estimate: Floats, draws: Floats) -> Floats:
        """The posterior median: the curve of the mean parameters can lie well to one side."""
        return np.median(draws, axis=0) if self.draws else at_estimate

    def _read(self, new: Any) -> Rows:
        """A row in which the fitted curve has no value is not complete."""
        rows = super()._read(new)
        assert rows.curve is not None
        valued = np.isfinite(rows.curve(self.params[rows.curve.parameters]))
        if valued.all():
            return rows
        faults, complete = Faults(rows.index), rows.complete.copy()
        complete[complete] = valued
        faults.add(rows.complete & ~complete, lambda _: "the curve has no finite value there")
        faults.warn()
        scale_offset = None if rows.scale_offset is None else rows.scale_offset[valued]
        columns = rows.columns[:, valued], rows.scale_columns[:, valued]
        return Rows(
            rows.index, complete, *columns, None, scale_offset, curve=rows.curve.take(valued)
        )

    def _location_note(self) -> str:
        note = self.problem.family.location_note(self.draws or self.params, True)
        return note.replace("The intercept", "The curve")

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        variables, plots = self.design.variables, dict(super()._plots())
        if variables is not None and len(variables.columns) == 1:
            (name, x), *_ = variables.items()
            if x.dtype.kind in "iuf":
                plots["fit"] = lambda: self._plot_curve(str(name), x.to_numpy(float))
        return plots

    def _plot_curve(self, name: str, x: Any) -> "Figure":
        from lepage.plots.regression import plot_fit

        shares = np.linspace(0, 1, GRID // 2)
        grid = np.unique([np.quantile(np.unique(x), shares), x.min() + np.ptp(x) * shares])
        table = self.predict({name: grid})
        labels, lines = (name, self.problem.name), {"fit": table["centre"].to_numpy()}
        band = table[["low", "high"]].to_numpy().T
        return plot_fit((x, self.problem.response), labels, grid, lines, band)
