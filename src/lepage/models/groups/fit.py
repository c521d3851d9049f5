"""The result of a regression with group effects or large factors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.data.columns import MissingColumn, listing
from lepage.data.design import Rows
from lepage.inference import remarks as shared
from lepage.inference.estimate import STOPPED_SHORT, Estimate
from lepage.inference.results import Fit, with_intervals
from lepage.inference.summary import Summary
from lepage.models.groups import remarks
from lepage.models.groups.effects import effects_of, given_effects
from lepage.models.groups.estimate import GroupedEstimate
from lepage.models.groups.terms import Factor, GroupTerm
from lepage.models.model_fit import NewRows
from lepage.models.questions.clusters import ClusterLogs
from lepage.models.questions.derived import Quantity
from lepage.models.regression import remarks as linear_remarks
from lepage.models.regression.fit import RegressionFit
from lepage.numerics.checks import check_number
from lepage.numerics.types import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUANTILES = {"least": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "greatest": 1}
MAX_PANELS = 9


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GroupedFit(RegressionFit):
    """A regression with terms such as ``(1 + x | g)``, or with a factor of 50 or more levels.

    ``params`` has ``g_sd[Intercept]``, ``g_sd[x]`` and ``g_cor[Intercept,x]`` for such a term, and
    a coefficient for each level of a factor. Predictions for a known group use its effects; those
    for a new group are centred on none, and allow for the spread between groups.
    """

    estimate: GroupedEstimate
    splits: bool = False

    @property
    def _parts(self) -> dict[str, GroupTerm | Factor]:
        linear = self.estimate.problem.predictor
        parts: list[GroupTerm | Factor] = [*linear.factors, *linear.terms]
        return {part.name: part for part in parts}

    def effects(self, group: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """A row for each level of ``group``: how far it lies from the overall coefficients.

        Each effect, such as ``Intercept``, has a column of estimates, and three more that end in
        ``_stderr``, ``_low`` and ``_high``. A fixed factor's levels are measured from its baseline.
        The name may be left out if there is only one.
        """
        parts = self._parts
        if group is None and len(parts) == 1:
            (group,) = parts
        found = parts.get(str(group)) or parts.get(f"C({group})")
        if found is None:
            raise ValueError(f"name one of the fit's groups, {listing(parts)}, not {group!r}")
        return effects_of(self.estimate, found, check_number("level", level, 0, 1))

    @property
    def converged(self) -> bool:
        """Whether the chains of all parameters and effects have, and any search found a maximum."""
        return not self._convergence_notes() and STOPPED_SHORT not in self.notes

    def _convergence_notes(self) -> list[str]:
        slow = (self.estimate.backing or self.estimate).slow
        slow = slow[(slow["share"] <= 1) | (slow["excess"] >= 1)]
        if (notes := super()._convergence_notes()) or slow.empty:
            return notes
        return [
            f"NOT CONVERGED: do not rely on the effects of some groups ({', '.join(slow.index)}). "
            f"R-hat reaches {slow['rhat'].max():.3f} and the effective sample size falls to "
            f"{slow['ess'].min():.0f}. Ask for more draws."
        ]

    def table(self, level: float = 0.95) -> pd.DataFrame:
        table, sampled = Fit.table(self, level), self.estimate.backing or self.estimate
        if rest := [name for name in table.index if name not in self.draws]:
            problem, places = self.problem, self.problem.labelled(np.arange(len(sampled.theta)))
            values = problem.values(sampled.sample(remarks.ALL))[:, places[rest].to_numpy()]
            table.loc[rest] = with_intervals(table.loc[rest], values.T, level)
        return table

    def _new_rows(self, new: Any) -> NewRows:
        try:
            return super()._new_rows(new)
        except MissingColumn as error:
            keys = (key for group in self.design.groups for key in group.name.split(":"))
            if any(f"no column {key!r}" in str(error) for key in keys):
                error.args = (f"{error}. For a new group, give it a label that the fit never saw.",)
            raise

    def _coefficients(self) -> dict[str, list[str]]:
        factors, known = self.estimate.problem.predictor.factors, set(self.problem.names)
        levels = {factor.name: [n for n in factor.names if n in known] for factor in factors}
        return super()._coefficients() | levels

    def _residual_df(self) -> float:
        problem, linear = self.problem, self.estimate.problem.predictor
        spent = np.sum(problem.free < linear.p) + sum(factor.width for factor in linear.factors)
        return problem.size - spent

    def _variances(self) -> Floats | None:
        """The noise's, and in each term those of the effects and of their sums and differences."""
        thetas, terms = self.estimate.thetas, self.estimate.problem.predictor.terms
        if thetas is None or not terms:
            return None
        found = [thetas[..., self.problem.scale_index].ravel() ** 2]
        for term in terms:
            roots = term.root(thetas).reshape(len(found[0]), *term.places.shape)
            rows = list(
                roots.swapaxes(0, 1) / np.median(np.hypot.reduce(roots, 2), 0)[:, None, None]
            )
            rows += [a + sign * b for a, b in combinations(rows, 2) for sign in (-1, 1)]
            found += [np.sum(row**2, axis=1) for row in rows]
        return np.column_stack(found)

    def _cluster_logs(self, codes: Ints) -> ClusterLogs:
        terms, owners = self.estimate.problem.predictor.terms, []
        for term in terms:
            if (own := term.owners(self.design.groups, codes)) is None:
                raise ValueError(f"each group of {term.name!r} must lie within one cluster")
            owners.append(own)
        return lambda thetas: sum(
            np.array([np.bincount(own, logs) for logs in term.log_densities(thetas)])
            for term, own in zip(terms, owners, strict=True)
        )

    def _total(self, rows: Rows, weights: Floats, mean: bool) -> Quantity:
        """For a typical group, unless the rows all lie in one."""
        rest = super()._total(replace(rows, groups=[], factors=[]), weights, mean)
        loadings = self.estimate.problem.predictor.loadings(rows, weights) * self.problem.y_unit
        places = np.flatnonzero(loadings)
        own = loadings[places]
        return lambda thetas: rest(thetas) + thetas[:, places] @ own

    @cached_property
    def _given_effects(self) -> Estimate:
        return given_effects(self.estimate, self.estimate.sample(1)[0])

    def _find_remarks(self) -> list[str]:
        found, plain, design = self.estimate, self._given_effects, self.design
        notes = [*shared.recorded(self.problem), *shared.pressed(found), shared.misfit(plain)]
        notes += shared.better_families(plain) if self.n <= shared.SAMPLE else []
        notes += [*linear_remarks.fill_values(found, design), *remarks.on_terms(self)]
        notes += [*remarks.confounded(self), *remarks.dependent(self)]
        return [*notes, linear_remarks.growing_spread(plain, design)]

    def _facts(self) -> dict[str, object]:
        facts, terms = super()._facts(), self.estimate.problem.predictor.terms
        if terms:
            law = f"Student-t effects with {terms[0].df:g} df" if terms[0].df else "normal effects"
            counts = ", ".join(f"{term.count:,} of {term.name}" for term in terms)
            facts = {"rows": facts.pop("rows"), "groups": f"{counts}, with {law}", **facts}
            facts["log-likelihood"] = f"{facts['log-likelihood']}, given the effects"
        return facts

    def summary(self, level: float = 0.95) -> Summary:
        """Estimates with intervals, and notes. Each large factor takes one line."""
        summary, lines = super().summary(level), {}
        (caption, table), *others = summary.tables.items()
        for factor in self.estimate.problem.predictor.factors:
            own = table.index.isin(factor.names)
            levels, table = table[own], table[~own]
            spread = levels["estimate"].quantile(list(QUANTILES.values()))
            lines[factor.name] = {"levels": len(factor.levels)}
            lines[factor.name] |= dict(zip(QUANTILES, spread, strict=True))
            lines[factor.name]["median stderr"] = levels["stderr"].median()
        tables = {caption: table, **dict(others)}
        if lines:
            caption = "Coefficients of the large factors (the full table lists each)"
            tables[caption] = pd.DataFrame.from_dict(lines, "index")
        return replace(summary, tables=tables)

    def to_dict(self) -> dict[str, Any]:
        terms = self.estimate.problem.predictor.terms
        effects = {t.name: self.effects(t.name).rename(index=str).to_dict("index") for t in terms}
        return super().to_dict() | ({"effects": effects} if effects else {})

    def _arviz_groups(self) -> dict[str, Mapping[str, Any]]:
        thetas, shape = self.estimate.thetas, next(iter(self.draws.values())).shape
        if thetas is not None and thetas.shape[:2] == shape:
            return super()._arviz_groups()
        return {"observed_data": {self.problem.name: self.problem.response}}

    def _plot_effects(self, group: str | None = None) -> "Figure":
        from lepage.plots.effects import plot_effects

        tables = [self.effects(name) for name in (self._parts if group is None else [group])]
        panels = {
            f"{table.index.name}: {name}": table[[name, f"{name}_low", f"{name}_high"]]
            for table in tables
            for name in table.columns[: table.shape[1] // 4]
        }
        return plot_effects(dict(list(panels.items())[:MAX_PANELS]))

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        # A row's leverage would take no account of the effects.
        plots = {kind: plot for kind, plot in super()._plots().items() if kind != "influence"}
        return {"fit": plots.pop("fit"), "effects": self._plot_effects, **plots}
