"""A forecast of one series, as simulated paths: its quantiles, its risk and its fan chart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.inference.results import Result
from lepage.inference.summary import Summary
from lepage.models.forecasting.shortfall import mixed, of_paths
from lepage.numerics.checks import check_choice, check_number, check_range
from lepage.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAN = (0.5, 0.8, 0.95)
RISK = 0.01  # the tail probability that the table reports
TAILS = "lower", "upper"
COLUMNS = ["median", "low", "high", "value_at_risk", "expected_shortfall"]
BATCHES = 10  # whose spread gives a Monte Carlo error, to about a quarter of itself
SHOWN = 12  # steps that a summary lists
EXTREME = 0.002  # the share of the paths, in each tail, that the tail's power law stands in for


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Forecast(Result):
    """The law of the next values of a series.

    Attributes
    ----------
    paths : DataFrame
        A row for each future time, a column for each simulated path.
    history : Series
        The values so far.
    tail_index : array (draw, 2)
        The power of the lower and of the upper tail, infinite if it is light, for each draw of the
        parameters. The paths fall into as many equal runs, one for each draw.
    summed : bool
        Whether each row is the sum of the steps so far, as ``total`` makes it.
    """

    paths: pd.DataFrame
    history: pd.Series
    tail_index: Floats
    summed: bool = False
    _answers: dict[Any, Any] = field(init=False, default_factory=dict)

    @property
    def times(self) -> pd.Index:
        """The labels of the steps."""
        return self.paths.index

    @property
    def _count(self) -> int:
        """Of the paths."""
        return self.paths.shape[1]

    def _check_rarest(self, p: float) -> None:
        if p * self._count < 0.999:
            raise ValueError(
                f"{self._count:,} paths cannot show a probability of {p:.3g}: ask for "
                f"`paths={10 / p:.0f}` or more"
            )

    def _quantiles(self, levels: Floats) -> Floats:
        """By (step, level)."""
        return np.quantile(self.paths.to_numpy(), levels, axis=1).T

    def _find_shortfalls(self, p: float, tail: str) -> Floats:
        """Each draw's shortfall, and its part of the mixture's margin, (2, draw, step)."""
        upper = _is_upper(tail)
        runs = np.array_split(self.paths.to_numpy(), len(self.tail_index), axis=1)
        sign, powers, shortest = (
            -1 if upper else 1,
            self.tail_index[:, int(upper)],
            runs[-1].shape[1],
        )
        own = [
            sign * _lower_shortfall(sign * run, power, p)
            for run, power in zip(runs, powers, strict=True)
        ]
        margins = [
            of_paths(np.sort([run[step, :shortest] for run in runs]), p, upper)[1]
            for step in range(len(self.times))
        ]
        return np.array([own, np.hstack(margins)])

    def _shortfalls(self, p: float, tail: str) -> Floats:
        if (p, tail) not in self._answers:
            self._answers[p, tail] = self._find_shortfalls(p, tail)
        return self._answers[p, tail]

    def _mixed_shortfall(self, p: float, tail: str, limit: Floats) -> Floats:
        """It is no milder than the value at risk, ``limit``, or than the draws' median."""
        parts, upper = self._shortfalls(p, tail), _is_upper(tail)
        figures = [limit, _over_draws(parts[0], 0.5), mixed(parts, upper)]
        return np.max(figures, axis=0) if upper else np.min(figures, axis=0)

    def _batches(self) -> Sequence["Forecast"]:
        """Forecasts that each rest on a share of the simulation."""
        count = min(BATCHES, self._count // len(self.tail_index))
        return [replace(self, paths=self.paths.iloc[:, k::count]) for k in range(count)]

    def _summed(self) -> "Forecast":
        return replace(self, paths=self.paths.cumsum(), summed=True)

    def total(self) -> "Forecast":
        """The forecast of the running sums: its last row is the total over all the steps.

        Its ``table`` also has the number of ``steps`` in each sum, and the Monte Carlo standard
        error of each figure.
        """
        if self.summed:
            raise ValueError("this forecast is of the running sums already")
        return self._summed()

    def quantile(self, q: float | Sequence[float]) -> Any:
        """The quantile at each future time: a Series, or a DataFrame with a column for each q."""
        levels = check_range("q", q, 0, 1)
        self._check_rarest(np.min([levels, 1 - levels]))
        values = self._quantiles(np.ravel(levels))
        if np.ndim(levels):
            return pd.DataFrame(values, self.times, levels)
        return pd.Series(values[:, 0], self.times, name=levels)

    def median(self) -> pd.Series:
        """The point forecast. With heavy tails the mean is unsteady, or does not exist."""
        return self.quantile(0.5).rename("median")

    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """The columns ``low`` and ``high`` of the interval with equal tails."""
        tail = (1 - check_number("level", level, 0, 1)) / 2
        return self.quantile([tail, 1 - tail]).set_axis(["low", "high"], axis=1)

    def value_at_risk(self, p: float = RISK, tail: str = "lower") -> pd.Series:
        """The value passed with probability ``p``, in the data's own sign."""
        p = check_number("p", p, 0, 1)
        return self.quantile(1 - p if _is_upper(tail) else p).rename("value_at_risk")

    def expected_shortfall(self, p: float = RISK, tail: str = "lower") -> pd.Series:
        """E[X | X ≤ its p-quantile], in the data's own sign; ``tail="upper"`` is the other side.

        It is of the mixture over the parameters' draws. Those with an outlying or infinite
        shortfall are winsorised, so it is infinite only if half of them are. ``shortfall_table``
        gives the draws' own.
        """
        p, upper = check_number("p", p, 0, 1), _is_upper(tail)
        self._shortfalls(p, tail)  # which refuses too rare a level before any is simulated
        values = self._mixed_shortfall(
            p, tail, self._quantiles(np.array([1 - p if upper else p]))[:, 0]
        )
        return pd.Series(values, self.times, name="expected_shortfall")

    def shortfall_table(
        self, p: float = RISK, tail: str = "lower", level: float = 0.95
    ) -> pd.DataFrame:
        """Quantiles of the expected shortfall over the draws, and the share that are infinite."""
        values = self._shortfalls(check_number("p", p, 0, 1), check_choice("tail", tail, TAILS))[0]
        edge = (1 - check_number("level", level, 0, 1)) / 2
        table = pd.DataFrame(_over_draws(values, [0.5, edge, 1 - edge]).T, self.times)
        table.columns = ["median", "low", "high"]
        return table.assign(p_infinite=np.isinf(values).mean(axis=0))

    def table(self, level: float = 0.95, p: float = RISK, tail: str = "lower") -> pd.DataFrame:
        """The median, the interval, and one tail's value at risk and expected shortfall.

        Each row is of a single step. ``total().table()`` is of the sums.
        """
        edge, p = (1 - check_number("level", level, 0, 1)) / 2, check_number("p", p, 0, 1)
        levels = np.array([0.5, edge, 1 - edge, 1 - p if _is_upper(tail) else p])
        self._check_rarest(min(edge, p, 1 - p))

        def figures(one: Forecast) -> Floats:
            quantiles = one._quantiles(levels)
            return np.c_[quantiles, one._mixed_shortfall(p, tail, quantiles[:, -1])]

        table = pd.DataFrame(figures(self), self.times, COLUMNS)
        if not self.summed:
            return table
        batches = np.array([*map(figures, self._batches())])
        with np.errstate(invalid="ignore", over="ignore"):  # an infinite figure has no error
            errors = batches.std(axis=0) / np.sqrt(len(batches) - 1)
        table.insert(0, "steps", np.arange(1, len(table) + 1))
        return table.assign(**{f"{name}_error": errors[:, j] for j, name in enumerate(COLUMNS)})

    def summary(self, level: float = 0.95, p: float = RISK, tail: str = "lower") -> Summary:
        table, notes = self.table(level, p, tail), list(self.notes)
        if len(table) > SHOWN:
            shown = np.unique(np.geomspace(1, len(table), SHOWN).round()).astype(int)
            table = table.iloc[shown - 1]
        if share := np.mean(self.tail_index[:, int(_is_upper(tail))] <= 1):
            notes.append(
                f"With probability {share:.2g} the {tail} tail is too heavy to have a mean, and "
                "the expected shortfall is infinite."
            )
        title = "Forecast" if self.history.name is None else f"Forecast of {self.history.name}"
        facts = {"observations": self.n, "steps": len(self.times), "paths": self._count}
        caption = (
            f"Forecast of {'the running sum' if self.summed else 'each single step'}: median, "
            f"{100 * level:g}% interval, and risk in the {tail} {100 * p:g}%"
        )
        if self.summed:
            caption += ", with Monte Carlo errors"
            table = table.drop(columns=[f"{name}_error" for name in COLUMNS[:3]])
        times = table.index.map("{:.8g}".format) if table.index.dtype.kind == "f" else table.index
        return Summary(title, facts, {caption: table.set_axis(times.astype(str))}, notes)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"forecast": self.table().reset_index().to_dict("records")}

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.forecast import plot_fan

        def fan(levels: Sequence[float] = FAN) -> "Figure":
            edges = (1 - check_range("levels", levels, 0, 1)) / 2
            table = self.quantile([0.5, *edges, *(1 - edges)])
            bands = {
                level: table.iloc[:, k :: len(edges)].set_axis(["low", "high"], axis=1)
                for k, level in enumerate(levels, 1)
            }
            history = self.history
            if self.summed:  # it runs up to 0, where the sums start
                history = (history.cumsum() - history.sum()).rename(f"sum of {history.name}")
            return plot_fan(history, table.iloc[:, 0], bands)

        return {"fan": fan}


def _is_upper(tail: str) -> bool:
    return check_choice("tail", tail, TAILS) == "upper"


def _over_draws(values: Floats, levels: Any) -> Floats:
    """Quantiles that do not interpolate, since a value may be infinite."""
    return np.quantile(values, levels, axis=0, method="inverted_cdf")


def _lower_shortfall(paths: Floats, power: float, p: float) -> Floats:
    """The mean of the lowest share ``p`` of each row, whose tail falls with this ``power``.

    Below power 2 the plain mean has no variance and is usually too mild. So the most extreme
    values are replaced by the mean of the Pareto tail that starts where they do.
    """
    steps, size = paths.shape
    if power <= 1:
        return np.full(steps, -np.inf)
    ordered, count = np.sort(paths, axis=1), max(round(p * size), 1)
    if power < 2:
        extreme = max(round(EXTREME * size), 1)
        centre = ordered[:, size // 2]
        reach = (ordered[:, extreme - 1] - centre) * max(extreme / (p * size), 1) ** (1 / power)
        ordered[:, :extreme] = (centre + reach * power / (power - 1))[:, None]
    return ordered[:, :count].mean(axis=1)
