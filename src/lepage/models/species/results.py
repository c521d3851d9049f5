"""A fitted model of species: its back-test, summary and plots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.inference.results import Result
from lepage.inference.summary import Summary
from lepage.models.species.backtest import backtest
from lepage.models.species.extrapolation import Extrapolation
from lepage.models.species.report import remarks, summarise
from lepage.numerics.types import Seed
from lepage.partitions.counts import Counts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lepage.models.growth.model import GrowthModel

SHARES = (0.5, 0.1, 0.02)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SpeciesFit(Extrapolation):
    """The result of ``fit_species``.

    ``counts`` is the sample. If the fit left out the ``singletons``, the forecasts and curves are
    those of ``completed``, the sample with their estimated number put back. ``loglik`` compares
    Pitman–Yor with Dirichlet fits only, since the generalized gamma fits just the rare species.
    For incidence data, every number of draws below is one of units.
    """

    _rivals: Mapping[str, Callable[[Counts], Extrapolation]]  # the models of a back-test

    def backtest(
        self, shares: Sequence[float] = SHARES, repeats: int = 20, rng: Seed = None
    ) -> pd.DataFrame:
        """Forecast this sample's own number of species from subsamples of it, with every model.

        A row is one model at one share of the draws. ``error`` and ``bias`` are the mean absolute
        and the mean error of the total, and ``width`` that of its interval, as shares of the true
        total. ``coverage`` is the share of the intervals that held it.
        """
        return backtest(self.completed, self._rivals, shares, repeats, self.level, rng)

    def growth_model(self, sigma: float, beta: float) -> "GrowthModel":
        """The ``GrowthModel`` with this Pitman–Yor fit's estimates of alpha and theta."""
        from lepage.models.growth.model import GrowthModel

        if self.model != "pitman-yor":
            raise ValueError(f"a growth model needs model='pitman-yor', not {self.model!r}")
        return GrowthModel(self.params["alpha"], self.params["theta"], sigma, beta)

    def summary(self) -> Summary:
        """The forecast, the coverage and richness, the parameters, and any doubts."""
        return summarise(self)

    def chao(self) -> dict[str, float]:
        """Chao's lower bound on richness with its interval: Chao1, or for incidence data Chao2."""
        name = "chao1" if self.counts.units is None else "chao2"
        low, high = self.counts.chao_interval(self.level)
        return {name: self.counts.chao1(), f"{name}_low": low, f"{name}_high": high}

    def row(self) -> dict[str, Any]:
        """The main figures, as one row of a table of many samples."""
        first, *others = self._forecast.reset_index().to_dict("records")
        names = "m", "new_species", "low", "high"
        row = {"n": self.n, "k": self.k, "coverage": self.coverage()}
        row |= {name: first[name] for name in names}
        row |= self.chao() | {"good_turing": self.counts.good_turing()}
        for position, record in enumerate(others, 2):
            row |= {f"{name}_{position}": record[name] for name in names}
        row |= self.richness().add_prefix("richness_").to_dict() | self.params.to_dict()
        return row | {"notes": " ".join(remarks(self)) or None}

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        names = "k", "model", "method", "singletons", "level"
        record = Result.to_dict(self) | {name: getattr(self, name) for name in names}
        record |= {
            "stderr": self.stderr.to_dict(),
            "table": self.parameters().to_dict("index"),
            "forecast": self._forecast.reset_index().to_dict("records"),
            "discovery_probability": self.discovery_probability(),
            "coverage": self.coverage(),
            "richness": {
                key: "unbounded" if x == np.inf else x for key, x in self.richness().items()
            },
            "units": self.counts.units,
            "good_turing": self.counts.good_turing(),
        } | self.chao()
        if self.backtested is not None:
            record["backtest"] = self.backtested.to_dict("records")
        return record

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.species import plot_backtest, plot_curve, plot_frequencies

        def backtested(ax: Any = None, **options: Any) -> "Figure":
            stored = self.backtested is not None and not options
            options.setdefault("rng", 0)  # a figure should not change when it is drawn again
            table = self.backtested if stored else self.backtest(**options)
            return plot_backtest(table, self.level, ax)

        return {
            "curve": lambda ax=None, **how: plot_curve(self.curve(**how), self.completed, ax),
            "frequencies": lambda ax=None, **how: plot_frequencies(self.frequencies(**how), ax),
            "backtest": backtested,
        }
