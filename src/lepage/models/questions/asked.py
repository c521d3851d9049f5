"""The questions that a regression answers, whatever its predictor and its noise."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import find_column
from lepage.data.design import Design, Rows, new_frame
from lepage.data.faults import Faults
from lepage.data.observations import as_mapping
from lepage.inference.predictive import Predictive
from lepage.models.model_fit import TERMS, ModelFit, NewRows
from lepage.models.questions.censored import Excesses
from lepage.models.questions.clusters import (
    ClusterLogs,
    clustered_errors,
    read_clusters,
    shared_coefficients,
)
from lepage.models.questions.contrasts import by_label, read_contrast
from lepage.models.questions.derived import Quantity, covariance, tabulate, wald_test
from lepage.models.questions.margins import Margins
from lepage.numerics.checks import check_choice, check_number
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Ints

CENTRE_DRAWS = 4000
CENSORED_DRAWS = 400  # each takes two integrals; an interval's end is good to 0.13 deviations
Names = str | Sequence[str]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Questions(ModelFit):
    """A fit that has a design, and so can be asked about its regressors."""

    design: Design  # its arrays are in standard units

    def _new_rows(self, new: Any) -> NewRows:
        raise NotImplementedError

    def _point(self, at_estimate: Floats, draws: Floats) -> Floats:
        """The estimate of some centres, from their values at ``params`` and in rows of draws."""
        return at_estimate

    @cached_property
    def cov(self) -> pd.DataFrame:
        """The covariance of ``params``, whose diagonal holds the squares of ``stderr``."""
        problem, found = self.problem, self.estimate
        places = problem.labelled(np.arange(len(problem.names)))[self.params.index]
        errors = found.errors(lambda thetas: problem.values(thetas, shifted=False)[:, places])
        return covariance(errors, list(places.index), found.pinned)

    def contrast(self, *contrasts: Any, level: float = 0.95) -> pd.DataFrame:
        """Functions of the parameters, such as ``"x1 - x2"`` or ``"exp(group[T.b])"``.

        Give texts, a mapping of labels to texts, or one of parameters to weights. The columns are
        those of ``table``.
        """
        texts = by_label(contrasts)
        return tabulate(self.estimate, self._contrasts([*texts.values()]), pd.Index(texts), level)

    def test(self, *hypotheses: Any) -> pd.Series:
        """The F test that several contrasts are all 0, as in ``test("x1", "x2 = x3")``.

        A term or a factor of the formula stands for all its coefficients. The result has the
        ``statistic``, its ``df`` and ``df_residual``, and the ``p_value``.
        """
        names, texts = self.problem.names, []
        terms = {_factors(term): own for term, own in self._coefficients().items()}
        for text in by_label(hypotheses).values():
            term = terms.get(_factors(text))
            texts += [text] if text in names or not term else [f"`{name}`" for name in term]
        return wald_test(
            self.estimate, self._contrasts(texts), self._residual_df(), self._variances()
        )

    def clustered(self, by: Any, level: float = 0.95) -> pd.DataFrame:
        """The coefficients, with errors that allow for any dependence among a cluster's rows.

        ``by`` is a column of the formula, a Series on the table's index, or a label for each fitted
        row. The columns are those of ``table``, and the ``ratio`` of each error to the fit's own.
        The intervals are Student's, with a degree of freedom less than the clusters. A coefficient
        that rests on one cluster has no such error and is left out, as is then the intercept.
        """
        from scipy.special import stdtrit

        codes, tail = read_clusters(self.design, by), (1 - check_number("level", level, 0, 1)) / 2
        shared = shared_coefficients(self.design, self.params, codes)
        if not len(places := np.intersect1d(self.problem.free, shared)):
            raise ValueError("no free coefficient is shared by several clusters")
        errors = clustered_errors(self.estimate, places, codes, self._cluster_logs(codes))
        estimate = self.params[[self.problem.names[j] for j in places]]
        reach = -stdtrit(codes.max(), tail) * errors
        table = {"estimate": estimate, "stderr": errors, "low": estimate - reach}
        more = {"high": estimate + reach, "ratio": errors / self.stderr[estimate.index]}
        return pd.DataFrame(table | more)

    def _cluster_logs(self, codes: Ints) -> ClusterLogs:
        return lambda _: 0.0

    def _coefficients(self) -> dict[str, list[str]]:
        """By term."""
        names = self.problem.names
        return {term: [names[j] for j in places] for term, places in self.design.terms.items()}

    def _residual_df(self) -> float:
        """The rows, less the coefficients."""
        problem = self.problem
        return problem.size - np.sum(problem.free < problem.scale_index)

    def _variances(self) -> Floats | None:
        """The draws (draw, variance) of the variances, if the noise's is not the only one."""
        return None

    def _contrasts(self, texts: Sequence[str]) -> Quantity:
        each = [read_contrast(text, self.problem.names) for text in texts]

        def quantity(thetas: Floats) -> Floats:
            values = self.problem.values(thetas)
            return np.column_stack([contrast(values) for contrast in each])

        return quantity

    def slopes(
        self,
        names: Names = (),
        *,
        by: Names = (),
        at: Mapping[str, Any] | None = None,
        data: Any = None,
        of: str = "centre",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The change of the response for one unit of a column, averaged over the rows.

        Every term in which the column stands counts. A factor gives the difference of each level
        from its first. Without ``names`` each regressor is given; ``by`` repeats that at each level
        of other columns. The other arguments, and the result, are as in ``means``.
        """
        margins, by = self._margins(data, of), _listed(by)
        at = as_mapping(at, "at")
        keys = {key for group in self.design.groups for key in group.name.split(":")}
        others = [name for name in margins.frame if name not in {*by, *at, *keys}]
        return self._tabulated(*margins.slopes(_listed(names) or others, by, at), of, level)

    def means(
        self,
        names: Names = (),
        *,
        versus: Any = None,
        at: Mapping[str, Any] | None = None,
        data: Any = None,
        of: str = "centre",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The response at each level of a column, as if every row had that level, on average.

        The other regressors keep their own values. The columns are those of ``table``.

        Parameters
        ----------
        names
            A column, or several for each combination of their levels.
        versus
            A level of the first column, from which the others' differences are given.
        at
            Values at which to hold columns, one or a list for each: ``{"dose": [1, 10]}``.
        data
            The rows to average over. By default the fitted ones, which a loaded fit lacks.
        of
            The ``"centre"``, or the ``"mean"`` with its ``p_no_mean``; both before any censoring.
        """
        asked = self._margins(data, of).means(_listed(names), as_mapping(at, "at"), versus)
        return self._tabulated(*asked, of, level)

    def _tabulated(
        self, quantity: Quantity, index: pd.Index, of: str, level: float
    ) -> pd.DataFrame:
        table = tabulate(self.estimate, quantity, index, level, self._point)
        return table if of == "centre" else table.assign(p_no_mean=self._with_mean[1])

    def _margins(self, data: Any, of: str) -> Margins:
        design, problem, frame = self.design, self.problem, self.design.variables
        mean = check_choice("of", of, ("centre", "mean")) == "mean" and bool(self._with_mean)
        if data is None and frame is None:
            raise ValueError(
                "this fit has no copy of its table; give the rows to average as `data=`"
            )
        if data is not None:
            frame = _regressors(design, data)
        assert frame is not None
        counts = problem.observed.counts if data is None else np.ones(len(frame))
        constant = problem.y_centre - (0.0 if mean else problem.noise_loc or 0.0)
        total = partial(self._total, mean=mean)
        return Margins(design, frame, counts, total, constant, self.estimate.theta)

    def _total(self, rows: Rows, weights: Floats, mean: bool) -> Quantity:
        """Σ weight·centre over the rows, or Σ weight·mean, without ``y_centre``."""
        problem = self.problem
        if rows.curve is None and not (mean and problem.predictor.varying):
            rows, weights = _average_row(rows, weights), weights.sum(keepdims=True)
        predictor = problem.predictor.on(rows, problem.y_unit)

        def quantity(thetas: Floats) -> Floats:
            shifts = self._noise_means(thetas) * thetas[:, problem.scale_index] if mean else 0.0

            def block(some: slice) -> Floats:
                centres, logs = predictor.take(some).locate(np.zeros(len(weights[some])), thetas)
                stretch = (
                    np.exp(logs) @ weights[some] if mean and logs.size else weights[some].sum()
                )
                return centres @ weights[some] + shifts * stretch

            parts = thread_map(block, blocks(len(weights), max(TERMS // len(thetas), 1)))
            return np.sum(parts, axis=0) * problem.y_unit

        return quantity

    def _noise_means(self, thetas: Floats) -> Floats:
        """Of the standard noise; NaN where it has none."""
        means = np.broadcast_to(self.problem.law(thetas).mean(), len(thetas))
        return np.where(np.isfinite(means), means, np.nan)

    @cached_property
    def _with_mean(self) -> tuple[Floats, float]:
        """The estimate and then the draws whose noise has a mean, and the others' share."""
        thetas = np.vstack([self.estimate.theta, self.estimate.sample(CENTRE_DRAWS)])
        lacking = np.isnan(self._noise_means(thetas))
        if lacking[0] or lacking[1:].mean() > 0.5:
            raise ValueError(
                f"with probability {lacking[1:].mean():.2g} the noise's tails are too heavy for "
                f"{self.problem.name!r} to have a mean; report its centre"
            )
        return thetas[~lacking], float(lacking[1:].mean())

    def _means(self, law: Predictive, shifts: Floats) -> Floats:
        """By (draw, row), given the standard noise's."""
        return law.centres + law.scales * shifts

    def mean_response(self, new: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The expected response of new rows, or of the fitted ones, within any limits.

        Skewed noise sets it apart from the centre. The columns are ``mean``, its interval from
        ``mean_low`` to ``mean_high``, and ``p_no_mean``, the probability that the tails are too
        heavy for a mean to exist. The interval is given that it does; if that is unlikely, this is
        an error.
        """
        tail, rows = (1 - check_number("level", level, 0, 1)) / 2, self._new_rows(new)
        thetas, lacking = self._with_mean
        excesses = None
        if self.problem.recording.censored:
            thetas = thetas[:: -(-len(thetas) // CENSORED_DRAWS)]
            excesses = Excesses.of(self.problem, thetas)
        shifts = self._noise_means(thetas)[:, None]

        def means(law: Predictive, _: slice) -> Floats:
            values = self._means(law, shifts) + (excesses.added(law) if excesses else 0.0)
            ends = np.quantile(values[1:], [tail, 1 - tail], axis=0)
            return np.vstack([self._point(values[0], values[1:]), ends])

        parts = self._predictive(rows, thetas, means)
        table = pd.DataFrame(parts.T, rows.labels, ["mean", "mean_low", "mean_high"])
        return table.assign(p_no_mean=lacking)


def _factors(term: str) -> frozenset[str]:
    """Whatever their order and spacing, and with or without C()."""
    return frozenset(
        re.sub(r"^C\((.*)\)$", r"\1", "".join(part.split())) for part in term.split(":")
    )


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _regressors(design: Design, data: Any) -> pd.DataFrame:
    """The columns of a table that the design reads, as it reads them."""
    encoder: Any = design.encode
    if not hasattr(encoder, "variables"):
        rows = design.rows(data)
        return pd.DataFrame(rows.columns[1:].T, columns=design.names[1:])
    names = dict.fromkeys(name for each in encoder.expressions() for name in each.columns)
    frame = new_frame(data, names)
    faults = Faults(frame.index)
    table = {n: encoder.variables[n].read(frame[find_column(frame, n)], faults) for n in names}
    faults.refuse()
    return pd.DataFrame(table, range(len(frame))).set_axis(frame.index)


def _average_row(rows: Rows, weights: Floats) -> Rows:
    """One row whose centre is the mean of these, as a linear predictor allows."""
    shares = weights / weights.sum()
    fields = "columns", "scale_columns", "offset", "scale_offset"
    given = {name: values for name in fields if (values := getattr(rows, name)) is not None}
    return replace(rows, **{name: (values @ shares)[..., None] for name, values in given.items()})
