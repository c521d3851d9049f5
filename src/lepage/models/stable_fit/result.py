"""The result of ``fit_stable``."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.models.risk import check_risks, coverage_test, percent
from lepage.models.stable_fit.bootstrap import GoodnessOfFit, goodness_of_fit
from lepage.models.stable_fit.estimate import LABELS, NAMES, STEP, Estimate, Sample, values_of
from lepage.models.stable_fit.remarks import notes_of
from lepage.numerics.checks import check_number
from lepage.numerics.types import Floats, Seed
from lepage.stable.estimators import LEAST_ALPHA, ecf_errors, quantile_errors
from lepage.stable.law import Stable
from lepage.stable.tiles import MIN_ALPHA

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RISK_DRAWS = 400  # each shortfall is an integral; an interval's end is good to 0.13 deviations


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StableFit(Fit):
    """A stable law fitted to a sample.

    ``params`` and ``stderr`` name ``alpha``, ``beta``, ``loc`` and ``scale``. A fixed parameter has
    standard error 0, and one on a boundary has none (NaN).

    Attributes
    ----------
    law : Stable
        The law at ``params``. A posterior mean is taken in S0, and then converted.
    dropped : int
        The number of missing values that were left out.
    """

    law: Stable
    method: str
    dropped: int
    sample: Sample
    estimate: Estimate
    risks: Floats
    tail: str

    def _stderr(self) -> pd.Series:
        if self.draws:
            units = np.array([1, 1, self.law.scale, self.law.scale])  # so that squares stay finite
            errors = units * np.std(np.array([*self.draws.values()]).T / units, axis=(0, 1))
        else:
            laws = (self._moved(step * self._root) for step in (STEP, -STEP))
            up, down = (values_of(law.to(self.law.parameterization)) for law in laws)
            errors = np.hypot.reduce(up - down, axis=1) / (2 * STEP)
        errors[[name in self.sample.fixed for name in NAMES]] = 0
        errors[[name in self.pinned for name in NAMES]] = math.nan
        return pd.Series(errors, self.params.index)

    stderr: pd.Series = field(init=False, default=cast(Any, cached_property(_stderr)))

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood at ``params``."""
        return float(self.sample.total(self.law.logpdf(self.sample.values.to_numpy())))

    @property
    def converged(self) -> bool:
        """Whether the search found a maximum, or every R-hat is below 1.01 and ESS above 400."""
        return super().converged if self.draws else self.estimate.converged

    @property
    def pinned(self) -> list[str]:
        """The free parameters whose estimates lie on a boundary."""
        alpha, beta = self.law.alpha, self.law.beta
        ends = {"alpha": alpha in (self._least_alpha, 2), "beta": alpha == 2 or abs(beta) == 1}
        free = [name for name in ends if name not in self.sample.fixed and not self.draws]
        return [name for name in free if ends[name]]

    @property
    def _least_alpha(self) -> float:
        return LEAST_ALPHA if self.method in LABELS else MIN_ALPHA

    @cached_property
    def _root(self) -> Floats:
        if self.estimate.root is not None:
            return self.estimate.root
        errors = quantile_errors if self.method == "quantile" else ecf_errors
        root = errors(self._centre, [*self.sample.fixed, *self.pinned], self.sample.size)
        return root * np.array([[1], [1], [self.law.scale], [1]])

    @property
    def _centre(self) -> Stable:
        """The law in the form whose errors are nearest to normal: S0, unless an S1 loc is fixed."""
        tied = "loc" in self.sample.fixed and self.sample.s1_offset is None
        return self.law if tied else self.estimate.law.to("S0")

    def _moved(self, errors: Floats) -> Stable:
        """The laws at these errors in α, β, the location and the log scale."""
        law = self._centre
        alpha = np.clip(law.alpha + errors[0], min(self._least_alpha, law.alpha), 2)
        beta, scale = np.clip(law.beta + errors[1], -1, 1), law.scale * np.exp(errors[3])
        return Stable(alpha, beta, law.loc + errors[2], scale, law.parameterization)

    @cached_property
    def _laws(self) -> Stable:
        """Laws from the posterior, or from the estimate's normal approximation."""
        if self.draws:
            values = np.array([*self.draws.values()]).reshape(len(NAMES), -1)
            alpha, beta, loc, scale = values[:, :: -(-values.shape[1] // RISK_DRAWS)]
            return Stable(alpha, beta, loc, scale, self.law.parameterization)
        half = np.random.default_rng(0).standard_normal((RISK_DRAWS // 2, self._root.shape[1]))
        half = np.linalg.qr(half)[0] * math.sqrt(len(half))  # with exactly unit covariance
        return self._moved(self._root @ np.vstack([half, -half]).T)

    def value_at_risk(
        self, p: ArrayLike = 0.01, tail: str = "lower", level: float = 0.95
    ) -> pd.DataFrame:
        """The value that is passed with probability ``p``, in the data's own sign.

        For each p: the ``estimate`` (under Bayes, the posterior median), its interval from ``low``
        to ``high``, the sample's ``breaches`` of it, the number ``expected``, and the p-value of
        Kupiec's test that they agree.
        """
        risks, size = check_risks(p, tail), self.sample.size
        table = self._over_laws(_quantile, risks, tail, level)[0]
        breaches = self._breaches(table["estimate"].to_numpy(), tail)
        tests = [coverage_test(count, size, p) for count, p in zip(breaches, risks, strict=True)]
        return table.assign(breaches=breaches, expected=size * risks, p_coverage=tests)

    def expected_shortfall(
        self, p: ArrayLike = 0.01, tail: str = "lower", level: float = 0.95
    ) -> pd.DataFrame:
        """The mean of the values beyond the value at risk, in the data's own sign.

        For each p: ``estimate``, ``low`` and ``high`` as in ``value_at_risk``; ``p_infinite``, the
        probability that it is infinite, as α ≤ 1 makes it; and the mean ``observed`` in that share
        of the sample.
        """
        risks = check_risks(p, tail)
        table, values = self._over_laws(Stable.expected_shortfall, risks, tail, level)
        observed = self.sample.tail_means(risks, tail)
        return table.assign(p_infinite=np.isinf(values).mean(axis=1), observed=observed)

    def _over_laws(
        self, measure: Callable[..., Floats], risks: Floats, tail: str, level: float
    ) -> tuple[pd.DataFrame, Floats]:
        edge = (1 - check_number("level", level, 0, 1)) / 2
        values = measure(self._laws, risks[:, None], tail)
        middle, low, high = np.quantile(values, [0.5, edge, 1 - edge], 1, method="inverted_cdf")
        estimate = middle if self.draws else measure(self.law, risks, tail)
        columns = {"estimate": estimate, "low": low, "high": high}
        return pd.DataFrame(columns, pd.Index(risks, name="p")), values

    def _breaches(self, limits: Floats, tail: str) -> Floats:
        beyond = np.less if tail == "lower" else np.greater
        return np.array(
            [self.sample.total(beyond(self.sample.values.to_numpy(), x)) for x in limits]
        )

    @cached_property
    def _risk_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        given = self.risks, self.tail
        return self.value_at_risk(*given), self.expected_shortfall(*given)

    @cached_property
    def _headline_risk(self) -> list[Floats]:
        """The estimates of ``_risk_tables``, without the cost of the intervals."""
        if self.draws:
            return [table["estimate"].to_numpy() for table in self._risk_tables]
        return [f(self.law, self.risks, self.tail) for f in (_quantile, Stable.expected_shortfall)]

    def goodness_of_fit(
        self, statistic: str = "ad", repeats: int = 199, rng: Seed = None
    ) -> GoodnessOfFit:
        """Test that the sample is stable, by parametric bootstrap. A small ``pvalue`` says no.

        Samples of the fitted law are fitted in turn, in the same way; a posterior is tested by way
        of maximum likelihood. The ``statistic`` is Anderson–Darling's (``"ad"``), which weighs the
        tails, Cramér–von Mises's (``"cvm"``) or Kolmogorov–Smirnov's (``"ks"``).
        """
        method = "ml" if self.draws else self.method
        law = self.sample.estimate(method).law if self.draws else self.law
        return goodness_of_fit(self.sample, law, method, statistic, repeats, rng)

    def pointwise(self) -> pd.DataFrame:
        """Each value's log-density in sample and left out, which ``compare`` ranks by."""
        if self.estimate.regression is None:
            raise ValueError("compare takes fits by 'ml' or 'bayes', without a fixed S1 location")
        return self.estimate.regression.pointwise()

    def table(self, level: float = 0.95) -> pd.DataFrame:
        table = super().table(level)
        least = [min(self._least_alpha, self.law.alpha), -1, -math.inf, 0]
        ends = {
            end: np.clip(table[end], least, [2, 1, math.inf, math.inf]) for end in ("low", "high")
        }
        return table.assign(**ends)

    @cached_property
    def _remarks(self) -> list[str]:
        return [*(self._convergence_notes() if self.draws else ()), *self.notes, *notes_of(self)]

    def summary(self, level: float = 0.95) -> Summary:
        """Estimates, value at risk, expected shortfall, and what speaks against the law."""
        sample, regression = self.sample, self.estimate.regression
        left_out = f" ({self.dropped:,} more are missing)" if self.dropped else ""
        method = regression.method if regression else LABELS.get(self.method, "maximum likelihood")
        facts: dict[str, object] = {"n": f"{self.n:,}{left_out}", "method": method}
        if sample.weights is not None:
            facts["total weight"] = f"{sample.size:,.10g}"
        if self.draws:
            facts["draws"] = "{:,} × {:,}".format(*self.draws["alpha"].shape)
        if sample.fixed:
            facts["fixed"] = ", ".join(sample.fixed)
        facts["log-likelihood"] = f"{self.loglik:,.3f}"
        tables = {f"Parameters, with {percent(level)} intervals": self.table(level)}
        risks = self._risk_tables
        if level != 0.95:
            given = self.risks, self.tail, level
            risks = self.value_at_risk(*given), self.expected_shortfall(*given)
        for name, table in zip(("Value at risk", "Expected shortfall"), risks, strict=True):
            tables[f"{name}, {self.tail} tail"] = table.rename(index=percent)
        title = f"Stable law ({self.law.parameterization}) of {sample.values.name}"
        return Summary(title, facts, tables, self._remarks)

    def headline(self) -> dict[str, Any]:
        record = {"n": self.n, "params": self.params.to_dict(), "stderr": self.stderr.to_dict()}
        for p, limit, shortfall in zip(self.risks, *self._headline_risk, strict=True):
            record |= {f"value_at_risk_{p:g}": limit, f"expected_shortfall_{p:g}": shortfall}
        return record | {
            "loglik": self.loglik,
            "dropped": self.dropped,
            "converged": self.converged,
            "parameterization": self.law.parameterization,
            "notes": list(self._remarks),
        }

    def to_dict(self) -> dict[str, Any]:
        tables = dict(zip(("value_at_risk", "expected_shortfall"), self._risk_tables, strict=True))
        return super().to_dict() | self.headline() | {"tail": self.tail} | tables

    def _arviz_groups(self) -> dict[str, Mapping[str, Any]]:
        assert self.estimate.regression is not None
        return self.estimate.regression._arviz_groups()

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots import samples
        from lepage.plots.draws import plot_posterior, plot_trace

        given = self.sample.values, self.sample.weights, self.law
        plots = {
            "density": lambda: samples.plot_density(*given),
            "pp": lambda: samples.plot_pp(*given),
            "tail": lambda: samples.plot_tails(*given),
        }
        if self.draws:
            plots["posterior"] = lambda: plot_posterior(self.draws)
            plots["trace"] = lambda: plot_trace(self.draws)
        return plots


def _quantile(law: Stable, p: Floats, tail: str) -> Floats:
    return law.ppf(p) if tail == "lower" else law.isf(p)
