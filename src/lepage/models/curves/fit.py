"""The result of a regression on a curve."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from lepage.data.curves import Curve
from lepage.data.design import Rows
from lepage.data.faults import Faults
from lepage.models.model_fit import MIXED_DRAWS, TERMS
from lepage.models.questions.derived import Quantity
from lepage.models.regression.fit import RegressionFit
from lepage.numerics.threads import blocks, checkpoint
from lepage.numerics.types import Bools, Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID = 120  # points of the drawn curve, which may bend sharply between the rows
VALUED = 0.995  # share of the draws in which a row needs a value, or its interval has no end
WIDE = 100.0  # ratio of the regressor's ends from which its axis is logarithmic, as for doses


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CurveFit(RegressionFit):
    """A regression whose first parameters are those of ``start``."""

    splits: bool = False  # the search for a majority is one for lines

    def _point(self, at_estimate: Floats, draws: Floats) -> Floats:
        """The posterior median: the curve of the mean parameters can lie well to one side."""
        return np.median(draws, axis=0) if self.draws else at_estimate

    def _valued(self, rows: Rows) -> Bools:
        """Whether the curve has a value in each row, at the estimate and in nearly all draws."""
        curve, found = cast(Curve, rows.curve), self.estimate
        thetas = np.vstack([found.theta, found.sample(MIXED_DRAWS)])
        points = self.problem.values(thetas)[:, : len(curve.parameters)]
        valued = np.empty(curve.inputs.shape[1], bool)
        for some in blocks(len(valued), TERMS // len(points)):
            checkpoint()
            finite = np.isfinite(curve.take(some)(points))
            valued[some] = finite[0] & (finite.mean(axis=0) > VALUED)
        return valued

    def _total(self, rows: Rows, weights: Floats, mean: bool) -> Quantity:
        if not self._valued(rows).all():
            raise ValueError("the curve has no finite value in some of the rows to average over")
        return super()._total(rows, weights, mean)

    def _read(self, new: Any) -> Rows:
        """A row in which the curve has no value is not complete."""
        rows = super()._read(new)
        assert rows.curve is not None
        if (valued := self._valued(rows)).all():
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
        figure = plot_fit((x, self.problem.response), labels, grid, lines, band)
        least = np.min(x, where=x > 0, initial=np.inf)
        if x.min() >= 0 and WIDE * least < x.max() and np.median(x) < x.max() / 10:
            ax = figure.axes[0]
            ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
            ax.xaxis.set_major_formatter("{x:g}")
        return figure
