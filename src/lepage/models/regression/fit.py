"""The result of a regression."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.inference.compare import leave_one_out
from lepage.inference.optimise import Maximum
from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.models.regression import remarks
from lepage.models.regression.density import Density
from lepage.models.regression.predict import predict
from lepage.models.regression.problem import Problem
from lepage.numerics.checks import check_memory, check_number
from lepage.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lepage.models.regression.series import SeriesReport

LOO_DRAWS = 4000, 500  # most and least; between them, fewer as rows grow past 1e5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegressionFit(Fit):
    """A fitted regression.

    ``params`` and ``stderr`` name the coefficients, then ``scale_<regressor>`` for each
    coefficient of the log-scale, ``noise_scale``, and ``noise_alpha`` and ``noise_beta`` (S0) or
    ``noise_df``. A fixed parameter has standard error 0; one on a boundary has none (NaN).
    ``series`` says how the sampler of ``method="series"`` ran.
    """

    problem: Problem
    method: str
    theta: Floats  # ``params`` in standard units
    thetas: Floats | None = None  # the draws likewise, (draw, parameter)
    maximum: Maximum | None = None  # of the likelihood
    series: "SeriesReport | None" = None

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood at ``params``."""
        return float(np.sum(self._log_densities(self.theta[None]) * self.problem.design.counts))

    @property
    def dropped(self) -> int:
        """The number of rows that were left out for their missing values."""
        return self.problem.design.dropped

    @property
    def converged(self) -> bool:
        """Whether the search found a maximum, or every R-hat is below 1.01 and ESS above 400."""
        return super().converged if self.maximum is None else self.maximum.converged

    @property
    def residuals(self) -> pd.Series:
        """The response less its centre at ``params``."""
        problem = self.problem
        values = problem.residuals(self.theta)[0] * problem.y_unit + problem.noise_loc
        return pd.Series(values, problem.design.index, name="residual")

    def sample_theta(self, count: int) -> Floats:
        """At most ``count`` draws of θ; for maximum likelihood, from its normal approximation."""
        if self.thetas is not None:
            return self.thetas[:: -(-len(self.thetas) // count)]
        assert self.maximum is not None
        density, top = Density(self.problem), self.maximum
        half = np.random.default_rng(0).standard_normal((count // 2, len(top.point))) @ top.root.T
        points = np.clip(top.point + np.vstack([half, -half]), density.low, density.high)
        return density.theta(points)

    def predict(self, new: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The centre of the response for new rows, or for the fitted ones, with two intervals.

        ``centre_low`` to ``centre_high`` is for the centre, and ``low`` to ``high`` for a new
        value; both allow for the parameters' uncertainty. A row with a missing value gives NaN.
        """
        return predict(self, new, check_number("level", level, 0, 1))

    def outliers(self) -> pd.DataFrame:
        """How outlying each row is, at ``params``.

        ``standardised`` is the residual in scales, ``probability`` twice the noise's chance of
        going at least as far in that direction, and ``score`` is −log₁₀ of that. Among n rows that
        follow the model, the highest score is about log₁₀ n.
        """
        residuals, scales = self.problem.residuals(self.theta)
        z, law = residuals / scales, self.problem.law(self.theta)
        log = np.minimum(math.log(2) + np.minimum(law.logcdf(z), law.logsf(z)), 0)
        columns = {"standardised": z, "probability": np.exp(log), "score": -log / math.log(10)}
        return self.residuals.to_frame().assign(**columns)

    def pointwise(self) -> pd.DataFrame:
        """Each row's log-density in sample (``loglik``) and if it had been left out (``elpd``).

        A row of ``weight`` k stands for k rows, and the figures are those of one of them.
        """
        problem, design = self.problem, self.problem.design
        rows = pd.DataFrame({"response": problem.response, "weight": design.counts}, design.index)
        if self.thetas is None:
            loglik = self._log_densities(self.theta[None])[0]
            return rows.assign(loglik=loglik, elpd=loglik - len(problem.free) / design.size)
        most, least = LOO_DRAWS
        thetas = self.sample_theta(min(max(most * 100_000 // self.n, least), most))
        scores = leave_one_out(lambda r: self._log_densities(thetas, r), self.n, len(thetas))
        return rows.assign(loglik=scores[0], elpd=scores[1], pareto_k=scores[2])

    def _log_densities(self, thetas: Floats, rows: slice | None = None) -> Floats:
        values = Density(self.problem).pointwise(thetas, rows or slice(0, self.n))
        values -= math.log(self.problem.y_unit)
        return values

    @cached_property
    def _remarks(self) -> list[str]:
        """What the data say against the model."""
        checks = [remarks.uncentred, remarks.smallest_alpha, remarks.ties, remarks.misfit]
        checks += [remarks.student, remarks.clustering]
        return [note for check in checks if (note := check(self))]

    def _facts(self) -> dict[str, object]:
        problem = self.problem
        left_out = f" ({self.dropped:,} left out for missing values)" if self.dropped else ""
        facts: dict[str, object] = {"rows": f"{self.n:,}{left_out}", "method": self.method}
        if self.draws:
            facts["draws"] = "{:,} × {:,}".format(*next(iter(self.draws.values())).shape)
        if problem.fixed:
            facts["fixed"] = ", ".join(problem.fixed)
        return facts | {"log-likelihood": f"{self.loglik:,.3f}"}

    def summary(self, level: float = 0.95) -> Summary:
        """Estimates with intervals, ESS and R-hat, and what the data say against the model."""
        problem, table = self.problem, self.table(level)
        notes = [*self._convergence_notes(), *self.notes, *self._remarks, remarks.centre(self)]
        return Summary(
            f"{problem.design.title}, with {problem.family.name} noise",
            self._facts(),
            {f"Parameters, with {100 * level:g}% intervals": table},
            [note for note in notes if note],
        )

    def table(self, level: float = 0.95) -> pd.DataFrame:
        table = super().table(level)
        for name, (low, high) in self.problem.family.ranges.items():
            table.loc[name, ["low", "high"]] = table.loc[name, ["low", "high"]].clip(low, high)
        return table

    def to_dict(self) -> dict[str, Any]:
        extra = {"dropped": self.dropped, "loglik": self.loglik, "noise": self.problem.family.name}
        return super().to_dict() | extra | (vars(self.series) if self.series else {})

    def _arviz_groups(self) -> dict[str, Mapping[str, Any]]:
        assert self.thetas is not None
        name, shape = self.problem.design.response, next(iter(self.draws.values())).shape
        check_memory("The rows' log-likelihoods for ArviZ", 8.0 * len(self.thetas) * self.n)
        logs = self._log_densities(self.thetas)
        logs *= self.problem.design.counts
        return {
            "log_likelihood": {name: logs.reshape(*shape, -1)},
            "observed_data": {name: self.problem.response},
        }

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.models.regression import figures
        from lepage.plots.draws import plot_posterior, plot_trace

        plots = {"fit": lambda: figures.fit(self), "tail": lambda: figures.tail(self)}
        if self.draws:
            plots["posterior"] = lambda: plot_posterior(self.draws)
            plots["trace"] = lambda: plot_trace(self.draws)
        return plots
