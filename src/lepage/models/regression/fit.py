"""The result of a regression."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from lepage.data.columns import find_column, fold, numbers
from lepage.data.design import Rows, new_frame
from lepage.data.observations import as_series
from lepage.inference.estimate import CHAINS, DRAWS, estimate
from lepage.inference.predictive import Predictive
from lepage.inference.summary import Summary
from lepage.models.model_fit import MIXED_DRAWS, NewRows
from lepage.models.questions.asked import CENTRE_DRAWS, Questions
from lepage.models.regression import remarks
from lepage.models.regression.majority import find_minority
from lepage.models.residuals import clustering
from lepage.numerics.checks import check_number
from lepage.numerics.types import Bools, Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lepage.models.regression.series import SeriesReport

COLUMNS = ["centre", "centre_low", "centre_high", "low", "high"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegressionFit(Questions):
    """A fitted regression.

    ``params`` and ``stderr`` name the coefficients, then ``scale_<regressor>`` for each
    coefficient of the log-scale, the noise's shapes, such as ``noise_alpha`` and ``noise_beta``,
    and ``noise_scale``. A fixed parameter has standard error 0; one on a boundary has none (NaN).

    Attributes
    ----------
    series : SeriesReport or None
        How the sampler of ``method="series"`` ran.
    """

    series: "SeriesReport | None" = None
    splits: bool = True  # whether a minority of the rows may be set apart

    @cached_property
    def _minority(self) -> Bools | None:
        return find_minority(self.estimate) if self.splits else None

    @property
    def minority(self) -> pd.Index:
        """The labels of the rows that ``majority`` leaves out; usually none."""
        index = self.problem.index
        return index[:0] if self._minority is None else index[self._minority]

    @cached_property
    def majority(self) -> Self | None:
        """The fit without a minority of the rows that turns the line, or None if there is none."""
        if self._minority is None:
            return None
        kept = ~self._minority
        chains, draws = next(iter(self.draws.values())).shape if self.draws else (CHAINS, DRAWS)
        found = estimate(self.problem.take(kept), "bayes" if self.draws else "ml", draws, chains, 0)
        return self._refitted(found, design=self.design.take(kept), series=None, splits=False)

    def _read(self, new: Any) -> Rows:
        return self.design.rows(new)

    def _new_rows(self, new: Any) -> NewRows:
        if new is None:
            return self._own_rows()
        problem, rows = self.problem, self._read(new)
        named = [
            end for end in (problem.recording.low, problem.recording.high) if isinstance(end, str)
        ]
        columns = {}
        if named and not isinstance(new, np.ndarray | list | tuple):
            frame = new_frame(new, named)
            present = [name for name in named if fold(name) in set(map(fold, frame.columns))]
            columns = {n: numbers(frame[find_column(frame, n)])[rows.complete] for n in present}
        predictor = problem.predictor.on(rows, problem.y_unit)
        y, limits = np.zeros(rows.complete.sum()), problem.recording.limits(columns)
        return NewRows(rows.index, rows.complete, predictor, y, limits)

    def predict(self, new: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The centre of the response for new rows, or for the fitted ones, with two intervals.

        ``centre_low`` to ``centre_high`` is for the centre, and ``low`` to ``high`` for a new
        value; both allow for the parameters' uncertainty. All keep within the limits of a censored
        response, and a new value is rounded as the response was. An incomplete row gives NaN.
        """
        return self._intervals(self._new_rows(new), check_number("level", level, 0, 1))

    def _intervals(self, rows: NewRows, level: float) -> pd.DataFrame:
        tail, found = (1 - level) / 2, self.estimate
        thetas = np.vstack([found.theta, found.sample(CENTRE_DRAWS)])
        ranks = np.round(np.array([tail, 1 - tail]) * (len(thetas) - 2)).astype(int)

        def centres(law: Predictive, _: slice) -> Floats:
            ordered = np.array(law.centres[1:].T, order="C")
            ordered.sort()
            values = np.vstack([self._point(law.centres[0], law.centres[1:]), ordered[:, ranks].T])
            values -= self.problem.noise_loc or 0.0
            return law.recording.clip(values, law.limits)

        def values(law: Predictive, _: slice) -> Floats:
            return np.array([law.ppf(tail), law.isf(tail)])

        parts = self._predictive(rows, thetas, centres)
        parts = np.vstack([parts, self._predictive(rows, found.sample(MIXED_DRAWS), values)])
        return pd.DataFrame(parts.T, rows.labels, COLUMNS)

    def logpdf(self, new: Any = None, y: Any = None) -> pd.Series:
        """The log of the predictive density at each new row's response, or at ``y``.

        A rounded value gets its probability over its step, and a censored one its probability.
        """
        return self._at(*self._with_response(new, y), "logpdf")

    def cdf(self, new: Any = None, y: Any = None) -> pd.Series:
        """The predictive probability of at most each new row's response, or of at most ``y``."""
        return np.exp(self._at(*self._with_response(new, y), "logcdf")).rename("cdf")

    def _with_response(self, new: Any, y: Any) -> tuple[NewRows, Floats]:
        rows = self._new_rows(new)
        if y is None:
            return rows, self.problem.response if new is None else self.design.response_of(new)
        values = as_series(y if np.ndim(y) else np.full(len(rows.labels), y), "y").to_numpy()
        if len(values) != len(rows.labels):
            raise ValueError(f"y has {len(values):,} values for {len(rows.labels):,} rows")
        return rows, values

    def _find_remarks(self) -> list[str]:
        found, design = self.estimate, self.design
        own = [*remarks.fill_values(found, design), remarks.uncentred(found)]
        own.append(remarks.exact_rows(found))
        own.append(remarks.growing_spread(found, design))
        own.append(clustering(found, True) if remarks.is_timed(design) else "")
        return [*super()._find_remarks(), *own]

    def _title(self) -> str:
        return self.design.title

    def summary(self, level: float = 0.95) -> Summary:
        """Estimates with intervals, ESS and R-hat, and what the data say against the model."""
        summary = super().summary(level)
        if self._minority is None or self.majority is None:
            return summary
        caption = f"The majority: {self.majority.n:,} rows, without those that turn the line"
        return replace(
            summary,
            facts={"WARNING": "the data hold two answers; see the first note", **summary.facts},
            tables={**summary.tables, caption: self.majority.table(level)},
            notes=[remarks.minority(self.problem.index, self._minority), *summary.notes],
        )

    def to_dict(self) -> dict[str, Any]:
        record = super().to_dict() | (self.series.to_dict() if self.series else {})
        if self.majority is not None:
            rest = {"n": self.majority.n, "table": self.majority.table().to_dict("index")}
            record["majority"] = rest | {"left_out": self.minority.tolist()}
        return record

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.models.regression import figures

        own = {
            name: figures.bound(name, self) for name in ("fit", "residuals", "influence", "curves")
        }
        return {"fit": own.pop("fit"), **super()._plots(), **own}
