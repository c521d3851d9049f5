"""The base of every result: what the command line, reports and notebooks rely on."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.inference.diagnostics import diagnose, unconverged
from lepage.inference.summary import Summary
from lepage.numerics.checks import check_choice, check_number
from lepage.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """Something computed from ``n`` rows or draws, with named parameters."""

    n: int
    params: pd.Series
    notes: tuple[str, ...] = ()

    @abstractmethod
    def summary(self) -> Summary:
        """The estimates, and what a reader should know about them."""

    @abstractmethod
    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        """The figures by name; the first is the default."""

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        """The names that ``plot`` takes."""
        return tuple(self._plots())

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """A Matplotlib figure: one of ``plot_kinds``, by default the first."""
        plots = self._plots()
        name = next(iter(plots)) if kind is None else check_choice("kind", kind, plots)
        return plots[name](**options)

    def table(self) -> pd.DataFrame:
        """The main table, which ``--csv`` writes."""
        return self.params.to_frame("estimate")

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints. Values may be NumPy or pandas objects."""
        return {"n": self.n, "params": self.params.to_dict(), "notes": list(self.summary().notes)}

    def headline(self) -> dict[str, Any]:
        """The part of ``to_dict`` that a row of many fits shows: its scalars, stderr and notes."""
        return self.to_dict()

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Result):
    """Estimates with their uncertainty.

    ``params`` and ``stderr`` are the posterior mean and standard deviation, or the maximum
    likelihood estimate and its standard error. ``draws`` maps names to arrays (chain, draw), and
    is empty for maximum likelihood.
    """

    stderr: pd.Series
    draws: Mapping[str, Floats] = field(default_factory=dict)

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """Bulk effective sample size and R-hat of each entry of ``draws``."""
        return diagnose(self.draws)

    @property
    def converged(self) -> bool:
        """Whether every R-hat is below 1.01 and every effective sample size above 400."""
        return not unconverged(self.diagnostics)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Estimates, standard errors and equal-tail intervals; with draws, ESS and R-hat too."""
        table, tail = normal_table(self.params, self.stderr, level), (1 - level) / 2
        if not self.draws:
            return table
        names = table.index.intersection(list(self.draws))
        ends = [np.quantile(self.draws[name], [tail, 1 - tail]) for name in names]
        table.loc[names, ["low", "high"]] = np.reshape(ends, (-1, 2))
        return table.join(self.diagnostics)

    def to_dict(self) -> dict[str, Any]:
        table = self.table()
        extra = {"stderr": self.stderr.to_dict(), "table": table.to_dict("index")}
        return super().to_dict() | extra | {"converged": self.converged}

    def to_arviz(self) -> Any:
        """The draws in ArviZ's format, with the rows' log-likelihoods where the model has them."""
        from lepage.interop.arviz import to_arviz

        return to_arviz(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for ``lepage.load`` and ``lepage predict``."""
        from lepage.io.saved.kinds import save

        save(self, path)

    def _arviz_groups(self) -> dict[str, Mapping[str, Any]]:
        """ArviZ's groups other than the posterior."""
        return {}

    def _convergence_notes(self) -> list[str]:
        """A warning for the head of the notes, if the chains have not converged."""
        if not (names := unconverged(self.diagnostics)):
            return []
        worst = self.diagnostics.loc[names]
        named = ", ".join(names if len(names) <= 8 else [*names[:8], "..."])
        return [
            f"NOT CONVERGED: do not rely on these estimates. R-hat reaches "
            f"{worst['rhat'].max():.3f} and the effective sample size falls to "
            f"{worst['ess'].min():.0f} ({named}). Ask for more draws, or simplify the model."
        ]


def normal_table(estimate: pd.Series, stderr: pd.Series | Floats, level: float) -> pd.DataFrame:
    """Estimates and their errors, with the intervals of a normal law."""
    reach = -NormalDist().inv_cdf((1 - check_number("level", level, 0, 1)) / 2) * stderr
    ends = {"low": estimate - reach, "high": estimate + reach}
    return pd.DataFrame({"estimate": estimate, "stderr": stderr, **ends})


def with_intervals(table: pd.DataFrame, draws: Floats, level: float) -> pd.DataFrame:
    """The table with the intervals of draws, a parameter to a row, widened to its estimates."""
    tails = (1 - level) / 2, (1 + level) / 2
    low, high = np.quantile(draws.reshape(len(table), -1), tails, axis=1)
    return table.assign(
        low=np.minimum(low, table["estimate"]), high=np.maximum(high, table["estimate"])
    )
