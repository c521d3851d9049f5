"""The result of ``fit_stable``."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.data.observations import as_series
from lepage.inference.estimate import delta_method, normal_moves, root_sum_of_squares
from lepage.inference.results import Fit, with_intervals
from lepage.inference.summary import Summary
from lepage.models.questions.derived import covariance
from lepage.models.regression.fit import RegressionFit
from lepage.models.risk import breach_note, check_risks, coverage_test, percent
from lepage.models.stable_fit import remarks
from lepage.models.stable_fit.bootstrap import GoodnessOfFit, goodness_of_fit
from lepage.models.stable_fit.estimate import LABELS, NAMES, Found, Sample, law_of, values_of
from lepage.noise.stable import StableNoise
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
    found: Found
    risks: Floats
    tail: str

    @cached_property
    def _errors(self) -> Floats:
        """As ``Estimate.errors`` gives them, for ``params``."""
        form = self.law.parameterization
        if (fit := self.found.regression) is not None:
            rows = fit.estimate.errors(lambda thetas: values_of(law_of(fit, thetas).to(form)).T)
        else:
            rows = delta_method(
                lambda moves: values_of(self._moved(moves.T).to(form)).T, self._root
            )
        return np.where([name in self.sample.fixed for name in NAMES], 0.0, rows)

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of ``params``, whose diagonal holds the squares of ``stderr``."""
        return covariance(self._errors, list(NAMES), self.pinned)

    def _stderr(self) -> pd.Series:
        errors = root_sum_of_squares(self._errors)
        errors[[name in self.pinned for name in NAMES]] = math.nan
        return pd.Series(errors, self.params.index)

    stderr: pd.Series = field(init=False, default=cast(Any, cached_property(_stderr)))

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood at ``params``."""
        if self.found.regression is not None:
            return self.found.regression.loglik
        return float(self.sample.total(self.law.logpdf(self.sample.values.to_numpy())))

    @property
    def converged(self) -> bool:
        """Whether the search found a maximum, or every R-hat is below 1.01 and ESS above 400."""
        return self.found.regression is None or self.found.regression.converged

    @property
    def pinned(self) -> list[str]:
        """The free parameters whose estimates lie on a boundary."""
        if (fit := self.found.regression) is not None:
            return [name for name, theirs in NAMES.items() if theirs in fit.estimate.pinned]
        alpha, beta = self.law.alpha, self.law.beta
        ends = {"alpha": alpha in (self._least_alpha, 2), "beta": alpha == 2 or abs(beta) == 1}
        return [name for name in ends if ends[name] and name not in self.sample.fixed]

    @property
    def _least_alpha(self) -> float:
        return LEAST_ALPHA if self.method in LABELS else MIN_ALPHA

    @cached_property
    def _root(self) -> Floats:
        """Of the covariance of a quick estimate's α, β, location and log scale."""
        if self.found.root is not None:
            return self.found.root
        errors = quantile_errors if self.method == "quantile" else ecf_errors
        root = errors(self._centre, [*self.sample.fixed, *self.pinned], self.sample.size)
        return root * np.array([[1], [1], [self.law.scale], [1]])

    @property
    def _centre(self) -> Stable:
        """The law in the form whose errors are nearest to normal: S0, unless an S1 loc is fixed."""
        return self.law if "loc" in self.sample.fixed else self.found.law.to("S0")

    def _moved(self, errors: Floats) -> Stable:
        """The laws at these errors in α, β, the location and the log scale."""
        law = self._centre
        alpha = np.clip(law.alpha + errors[0], min(self._least_alpha, law.alpha), 2)
        beta, scale = np.clip(law.beta + errors[1], -1, 1), law.scale * np.exp(errors[3])
        return Stable(alpha, beta, law.loc + errors[2], scale, law.parameterization)

    @cached_property
    def _laws(self) -> Stable:
        """Laws from the posterior, or from the estimate's normal approximation."""
        if (fit := self.found.regression) is not None:
            return law_of(fit, fit.estimate.sample(RISK_DRAWS))
        return self._moved(self._root @ normal_moves(RISK_DRAWS, self._root.shape[1]).T)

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
        breaches, rates = self._breaches(table["estimate"].to_numpy(), risks, tail)
        tests = [coverage_test(count, size, p) for count, p in zip(breaches, rates, strict=True)]
        return table.assign(breaches=breaches, expected=size * rates, p_coverage=tests)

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
        # A normal law lies on the edge of the family, where an interval with equal tails never
        # reaches. So it is widened to hold the shortest interval too, and the estimate.
        others = [*_shortest(values, level), estimate]
        low, high = np.min([low, *others], axis=0), np.max([high, *others], axis=0)
        columns = {"estimate": estimate, "low": low, "high": high}
        return pd.DataFrame(columns, pd.Index(risks, name="p")), values

    def _breaches(self, limits: Floats, risks: Floats, tail: str) -> tuple[Floats, Floats]:
        """The values beyond each limit, and their expected share, which their recording changes."""
        values, fit = self.sample.values.to_numpy(), self.found.regression
        if fit is not None and not fit.problem.exact:
            recording, ends = fit.problem.recording, fit.problem.limits
            values, edges = np.clip(values, *ends), recording.upper_edge(limits, ends)
            moved = self.law.cdf(edges) if tail == "lower" else self.law.sf(edges)
            risks = np.where(edges == limits, risks, moved)
        beyond = np.less if tail == "lower" else np.greater
        return np.array([self.sample.total(beyond(values, x)) for x in limits]), risks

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
        found = self.sample.estimate(method) if self.draws else self.found
        return goodness_of_fit(self.sample, found, method, statistic, repeats, rng)

    def pointwise(self) -> pd.DataFrame:
        """Each value's log-density in sample and left out, which ``compare`` ranks by."""
        return self._regression("compare").pointwise()

    def _regression(self, what: str) -> RegressionFit:
        if self.found.regression is None:
            raise ValueError(f"{what} takes fits by 'ml' or 'bayes', not by {self.method!r}")
        return self.found.regression

    def logpdf(self, new: ArrayLike) -> Any:
        """The log of the predictive density, which allows for the parameters' uncertainty.

        For the quick estimators it is that of ``law``.
        """
        return self._predicted("logpdf", new)

    def cdf(self, new: ArrayLike) -> Any:
        """The predictive probability of a value no greater than each of these."""
        return self._predicted("cdf", new)

    def _predicted(self, method: str, new: Any) -> Any:
        y = as_series(new if np.ndim(new) else [new], "new")
        if (fit := self.found.regression) is None:
            values = getattr(self.law, method)(y.to_numpy())
        else:
            values = getattr(fit, method)(pd.DataFrame(index=y.index), y).to_numpy()
        if isinstance(new, pd.Series):
            return pd.Series(values, new.index, name=method)
        return values if np.ndim(new) else values[0]

    @cached_property
    def majority(self) -> "StableFit | None":
        """The fit without a minority of the values that moves the centre, or else None."""
        fit = self.found.regression
        if fit is None or (rest := fit.majority) is None:
            return None
        kept, weights = ~fit._minority, self.sample.weights  # type: ignore[operator]
        sample = replace(
            self.sample,
            values=self.sample.values[kept],
            weights=None if weights is None else weights[kept],
        )
        found = Found(law_of(rest, rest.estimate.theta), rest)
        return replace(self, **fields_of(sample, found))

    def table(self, level: float = 0.95) -> pd.DataFrame:
        table, fit = super().table(level), self.found.regression
        if fit is not None and (backing := fit.estimate.backing) is not None:
            laws = law_of(fit, backing.sample(10**6)).to(self.law.parameterization)
            table = with_intervals(table, values_of(laws), level)
        least = [min(self._least_alpha, self.law.alpha), -1, -math.inf, 0]
        ends = {
            end: np.clip(table[end], least, [2, 1, math.inf, math.inf]) for end in ("low", "high")
        }
        return table.assign(**ends)

    @cached_property
    def _remarks(self) -> list[str]:
        """What is wrong with the estimates, and then what the data say against the law."""
        sample, fit = self.sample, self.found.regression
        if fit is None:
            notes = StableNoise().boundary_notes({NAMES[n]: self.params[n] for n in self.pinned})
            if self.loglik == -np.inf:
                notes.append(remarks.OUTSIDE)
        else:
            notes = [*(self if self.draws else fit)._convergence_notes(), *fit.notes]
            notes = [*remarks.two_answers(fit), *notes, *remarks.of_estimate(fit)]
        if self.law.parameterization == "S1" and not sample.fixed.keys() & {"loc", "beta"}:
            notes.append(remarks.unsteady(self.law.alpha, self.stderr["alpha"]))
        counts, rates = self._breaches(self._headline_risk[0], self.risks, self.tail)
        breaches = [
            breach_note(f"{percent(p)} value at risk", count, sample.size, rate)
            for p, count, rate in zip(self.risks, counts, rates, strict=True)
        ]
        return [
            note for note in (*self.notes, *notes, *remarks.against(sample, fit), *breaches) if note
        ]

    def summary(self, level: float = 0.95) -> Summary:
        """Estimates, value at risk, expected shortfall, and what speaks against the law."""
        sample, regression = self.sample, self.found.regression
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
        if self.majority is not None:
            tables[f"The majority: {self.majority.n:,} values"] = self.majority.table(level)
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
        return self._regression("ArviZ")._arviz_groups()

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


def fields_of(sample: Sample, found: Found) -> dict[str, Any]:
    """What a ``StableFit`` takes from its sample and its estimate."""
    form, fit, draws = sample.parameterization, found.regression, {}
    law = replace(found.law.to(form), **sample.fixed)  # type: ignore[arg-type]
    if fit is not None and fit.estimate.thetas is not None:
        draws = dict(zip(NAMES, values_of(law_of(fit, fit.estimate.thetas).to(form)), strict=True))
        for name, value in sample.fixed.items():
            draws[name][:] = value  # undoes the conversion's rounding
    params = pd.Series(values_of(law), list(NAMES))
    known = {"n": len(sample.values), "params": params, "draws": draws, "law": law}
    return known | {"sample": sample, "found": found}


@np.errstate(invalid="ignore")
def _shortest(values: Floats, level: float) -> Floats:
    """The ends of the shortest interval that holds this share of each row."""
    ordered, count = np.sort(values, axis=1), math.ceil(level * values.shape[1]) - 1
    widths = ordered[:, count:] - ordered[:, : values.shape[1] - count]
    first = np.argmin(np.nan_to_num(widths, nan=0.0, posinf=math.inf), axis=1)
    return ordered[np.arange(len(values)), [first, first + count]]


def _quantile(law: Stable, p: Floats, tail: str) -> Floats:
    return law.ppf(p) if tail == "lower" else law.isf(p)
