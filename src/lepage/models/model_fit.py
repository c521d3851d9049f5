"""What every fit of the engine can do, whatever its predictor and its noise."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from lepage.inference import remarks
from lepage.inference.compare import leave_one_out
from lepage.inference.estimate import Estimate
from lepage.inference.predictive import Noises, Predictive
from lepage.inference.predictor import Predictor
from lepage.inference.problem import Problem
from lepage.inference.results import Fit, with_intervals
from lepage.inference.summary import Summary
from lepage.models.residuals import by_weight, caveat, standardised
from lepage.numerics.checks import check_memory
from lepage.numerics.progress import progress
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Bools, Floats, Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LOO_DRAWS = 4000, 400  # most and least; the more rows, the less each one's weights vary
LOO_TERMS = 4_000_000
MIXED_DRAWS = 200  # each brings its whole law, so a quantile errs by 0.07 posterior deviations
DENSITY_DRAWS = 1000  # a density far out rests on the few draws with the heaviest tails
TERMS = 1 << 19  # draws times rows in memory for a thread


class NewRows(NamedTuple):
    """Rows to predict: their labels, which are complete, and the model of those that are.

    ``y`` is in standard units; only a serial predictor reads it. Of that one's rows, the first
    ``history`` lead up to the new ones.
    """

    labels: pd.Index
    complete: Bools
    predictor: Predictor
    y: Floats
    limits: tuple[Values, Values] = (-math.inf, math.inf)
    history: int = 0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelFit(Fit):
    """A fit in which each row has a centre and a scale, and the rest follows a noise law.

    A fixed parameter has standard error 0; one on a boundary has none (NaN).

    Attributes
    ----------
    dropped : int
        The number of rows that were left out for their missing values.
    """

    estimate: Estimate
    dropped: int = 0

    def _stderr(self) -> pd.Series:
        return self.estimate.stderr

    stderr: pd.Series = field(init=False, default=cast(Any, cached_property(_stderr)))

    @classmethod
    def _of(cls, found: Estimate, notes: tuple[str, ...] = (), **more: Any) -> Self:
        return cls(**_taken_from(found, notes), **more)

    def _refitted(self, found: Estimate, **more: Any) -> Self:
        return replace(self, **_taken_from(found, ()), **more)

    @property
    def problem(self) -> Problem:
        return self.estimate.problem

    @property
    def method(self) -> str:
        """How the estimate was made, in words."""
        return self.estimate.method

    @property
    def diagnostics(self) -> pd.DataFrame:  # type: ignore[override]
        """Bulk effective sample size and R-hat of each entry of ``draws``."""
        return self.estimate.diagnostics

    @property
    def converged(self) -> bool:
        """Whether any search found a maximum, and every R-hat is below 1.01 and ESS above 400.

        The chains of a posterior that gives a maximum its intervals count too.
        """
        top = self.estimate.maximum
        return (top is None or top.converged) and not self._convergence_notes()

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood at ``params``. A rounded or censored row gives a probability."""
        return float(self._at_estimate() @ self.problem.observed.counts)

    def _at_estimate(self) -> Floats:
        return self.problem.pointwise(self.estimate.theta[None])[0]

    @property
    def residuals(self) -> pd.Series:
        """The response less its centre at ``params``."""
        problem = self.problem
        values = problem.residuals(self.estimate.theta)[0] * problem.y_unit
        return pd.Series(values + (problem.noise_loc or 0.0), problem.index, name="residual")

    def outliers(self) -> pd.DataFrame:
        """How outlying each row is, at ``params``.

        ``standardised`` is the residual in scales, ``probability`` twice the noise's chance of
        going at least as far in that direction, and ``score`` is −log₁₀ of that. Among n rows that
        follow the model, the highest score is about log₁₀ n.
        """
        problem, theta = self.problem, self.estimate.theta
        (residuals, scales), law = problem.residuals(theta), problem.law(theta)
        below, above = (0, 0) if problem.exact else problem.observed[2:]
        tails = law.logcdf((residuals + above) / scales), law.logsf((residuals - below) / scales)
        log = np.minimum(math.log(2) + np.minimum(*tails), 0)
        columns = {"probability": np.exp(log), "score": -log / math.log(10)}
        return self.residuals.to_frame().assign(standardised=residuals / scales, **columns)

    def pointwise(self) -> pd.DataFrame:
        """Each row's log-likelihood in sample (``loglik``) and if it had been left out (``elpd``).

        A row of ``weight`` k stands for k rows, and the figures are those of one of them. Its
        ``width`` is 0 if it is exact, its step if it is rounded, and infinite if it is censored.
        """
        problem, observed = self.problem, self.problem.observed
        columns = {"response": problem.response, "weight": observed.counts}
        rows = pd.DataFrame(columns | {"width": observed.widths * problem.y_unit}, problem.index)
        if not self.draws:
            loglik = self._at_estimate()
            return rows.assign(loglik=loglik, elpd=loglik - len(problem.free) / problem.size)
        most, least = LOO_DRAWS
        thetas = self.estimate.sample(min(max(LOO_TERMS // self.n, least), most))
        scores = leave_one_out(lambda some: problem.pointwise(thetas, some), self.n, len(thetas))
        return rows.assign(loglik=scores[0], elpd=scores[1], pareto_k=scores[2])

    def _own_rows(self) -> NewRows:
        problem = self.problem
        known = problem.predictor, problem.observed.y, problem.limits
        return NewRows(problem.index, np.ones(self.n, bool), *known)

    def _predictive(
        self,
        new: NewRows,
        thetas: Floats,
        work: Callable[[Predictive, slice], Floats],
        label: str = "Predicting",
    ) -> Floats:
        """``work(law, rows)`` on blocks of complete rows, along the last axis; NaN for others."""
        problem, size = self.problem, int(new.complete.sum())
        own = thetas[:, problem.scale_index :].copy()
        own[:, 0] *= problem.y_unit
        noises = Noises(problem.family, own)
        whole = new.predictor.locate(new.y, thetas) if new.predictor.serial else None

        def block(rows: slice) -> Floats:
            if whole is None:
                centres, log_scales = new.predictor.take(rows).locate(new.y[rows], thetas)
            else:
                centres, log_scales = (part[:, new.history :][:, rows] for part in whole)
            low, high = (limit[rows] if np.ndim(limit) else limit for limit in new.limits)
            centres = centres * problem.y_unit + problem.y_centre
            advance(centres.shape[1])
            return work(
                Predictive(noises, centres, log_scales, problem.recording, (low, high)), rows
            )

        with progress(label, size) as advance:
            parts = thread_map(block, blocks(size, max(TERMS // len(thetas), 1)) or [slice(0, 0)])
        table = np.full((*parts[0].shape[:-1], len(new.labels)), np.nan)
        table[..., new.complete] = np.concatenate(parts, axis=-1)
        return table

    def _at(self, new: NewRows, y: Floats, method: str, draws: int = DENSITY_DRAWS) -> pd.Series:
        """The ``logpdf``, ``logcdf`` or ``logsf`` of the predictive law, at each new row's y."""
        y, thetas = y[new.complete], self.estimate.sample(draws)
        values = self._predictive(new, thetas, lambda law, rows: getattr(law, method)(y[rows]))
        return pd.Series(values, new.labels, name=method)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        table = super().table(level)
        if (backing := self.estimate.backing) is not None:
            table = with_intervals(table, np.array([*backing.draws.values()]), level)
        least, most = np.transpose([one.ends for one in self.problem.parameters.each])
        ends = self.problem.labelled(least), self.problem.labelled(most)
        return table.assign(low=table["low"].clip(*ends), high=table["high"].clip(*ends))

    def _convergence_notes(self) -> list[str]:
        if (backing := self.estimate.backing) is not None:
            return ModelFit._of(backing)._convergence_notes()
        return super()._convergence_notes()

    @cached_property
    def _remarks(self) -> list[str]:
        return self._find_remarks()

    def _find_remarks(self) -> list[str]:
        """What the data say against the model."""
        found = self.estimate
        notes = [*remarks.recorded(self.problem), remarks.backed(found), *remarks.pressed(found)]
        return [*notes, remarks.misfit(found), *self._better_families()]

    def _better_families(self) -> list[str]:
        return remarks.better_families(self.estimate)

    def _facts(self) -> dict[str, object]:
        left_out = f" ({self.dropped:,} left out for missing values)" if self.dropped else ""
        facts: dict[str, object] = {"rows": f"{self.n:,}{left_out}", "method": self.method}
        if len(self.problem.observed.weights):
            facts["total weight"] = f"{self.problem.size:,.10g}"
        if self.draws:
            facts["draws"] = "{:,} × {:,}".format(*next(iter(self.draws.values())).shape)
        if fixed := self.problem.parameters.fixed:
            facts["fixed"] = ", ".join(fixed)
        return facts | {"log-likelihood": f"{self.loglik:,.3f}"}

    def _title(self) -> str:
        return self.problem.name

    def _location_note(self) -> str:
        values, problem = self.draws or self.params, self.problem
        return problem.family.location_note(values, problem.predictor.has_intercept)

    def summary(self, level: float = 0.95) -> Summary:
        """Estimates with intervals, ESS and R-hat, and what the data say against the model."""
        problem, notes = self.problem, [*self._convergence_notes(), *self.notes, *self._remarks]
        if problem.noise_loc is None:
            notes.append(self._location_note())
        return Summary(
            f"{self._title()}, with {problem.family.name} noise",
            self._facts(),
            {f"Parameters, with {100 * level:g}% intervals": self.table(level)},
            [note for note in notes if note],
        )

    def to_dict(self) -> dict[str, Any]:
        extra = {"dropped": self.dropped, "loglik": self.loglik, "noise": self.problem.family.name}
        return super().to_dict() | extra

    def _arviz_groups(self) -> dict[str, Mapping[str, Any]]:
        problem, shape = self.problem, next(iter(self.draws.values())).shape
        thetas = self.estimate.sample(math.prod(shape))
        check_memory("The rows' log-likelihoods for ArviZ", 16.0 * len(thetas) * self.n)
        logs = problem.pointwise(thetas)
        logs *= problem.observed.counts
        values = self._predictive(
            self._own_rows(), thetas, lambda law, rows: law.rvs(rows.start), "Simulating"
        )
        return {
            "log_likelihood": {problem.name: logs.reshape(*shape, -1)},
            "posterior_predictive": {problem.name: values.reshape(*shape, -1)},
            "observed_data": {problem.name: problem.response},
        }

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.draws import plot_posterior, plot_trace
        from lepage.plots.regression import plot_tail

        def tail() -> "Figure":
            problem, theta = self.problem, self.estimate.theta
            values = standardised(problem, theta, by_weight(problem))
            return plot_tail(values, problem.law(theta), caveat(problem))

        plots = {"tail": tail}
        if self.draws:
            plots["posterior"] = lambda: plot_posterior(self.draws)
            plots["trace"] = lambda: plot_trace(self.draws)
        return plots


def _taken_from(found: Estimate, notes: tuple[str, ...]) -> dict[str, Any]:
    return {
        "n": found.problem.n,
        "params": found.params,
        "draws": found.draws,
        "notes": (*found.notes, *notes),
        "estimate": found,
    }
