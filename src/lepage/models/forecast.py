"""A forecast of one series, as simulated paths: its quantiles, its risk and its fan chart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.inference.results import Result
from lepage.inference.summary import Summary
from lepage.numerics.checks import check_choice, check_number, check_range
from lepage.numerics.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAN = (0.5, 0.8, 0.95)
RISK = 0.01  # the tail probability that the table reports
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
    shortfalls : callable, optional
        ``shortfalls(p, tail)`` gives the expected shortfall (draw, step), for a model that knows
        it better than the paths do.
    """

    paths: pd.DataFrame
    history: pd.Series
    tail_index: Floats
    shortfalls: Callable[[float, str], Floats] | None = None

    def quantile(self, q: float | Sequence[float]) -> Any:
        """The quantile at each future time: a Series, or a DataFrame with a column for each q."""
        levels = check_range("q", q, 0, 1)
        if (rarest := np.min([levels, 1 - levels])) * self.paths.shape[1] < 0.999:
            raise ValueError(
                f"{self.paths.shape[1]:,} paths cannot show a probability of {rarest:.3g}: ask "
                f"for paths={10 / rarest:.0f} or more"
            )
        values = np.quantile(self.paths.to_numpy(), levels, axis=1)
        if np.ndim(levels):
            return pd.DataFrame(values.T, self.paths.index, levels)
        return pd.Series(values, self.paths.index, name=levels)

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

        Some draws of the parameters may make it infinite, so this is the median over the draws.
        ``shortfall_table`` gives the rest.
        """
        return self.shortfall_table(p, tail)["median"].rename("expected_shortfall")

    def shortfall_table(
        self, p: float = RISK, tail: str = "lower", level: float = 0.95
    ) -> pd.DataFrame:
        """Quantiles of the expected shortfall over the draws, and the share that are infinite."""
        p, upper = check_number("p", p, 0, 1), _is_upper(tail)
        if self.shortfalls is not None:
            values = self.shortfalls(p, tail)
        else:
            sign = -1 if upper else 1
            runs = np.split(sign * self.paths.to_numpy(), len(self.tail_index), axis=1)
            powers = self.tail_index[:, int(upper)]
            values = sign * np.array([*map(_lower_shortfall, runs, powers, [p] * len(runs))])
        edge = (1 - check_number("level", level, 0, 1)) / 2
        quantiles = np.quantile(values, [0.5, edge, 1 - edge], axis=0, method="inverted_cdf")
        table = pd.DataFrame(quantiles.T, self.paths.index, ["median", "low", "high"])
        return table.assign(p_infinite=np.isinf(values).mean(axis=0))

    def table(self, level: float = 0.95, p: float = RISK, tail: str = "lower") -> pd.DataFrame:
        """The median, the interval, and one tail's value at risk and expected shortfall."""
        parts = self.median(), self.interval(level), self.value_at_risk(p, tail)
        return pd.concat([*parts, self.expected_shortfall(p, tail)], axis=1)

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
        facts = {"observations": self.n, "steps": len(self.paths), "paths": self.paths.shape[1]}
        caption = (
            f"Forecast: median, {100 * level:g}% interval, and risk in the {tail} {100 * p:g}%"
        )
        return Summary(title, facts, {caption: table.set_axis(table.index.astype(str))}, notes)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"forecast": self.table().reset_index().to_dict("records")}

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots.forecast import plot_fan

        def fan(levels: Sequence[float] = FAN) -> "Figure":
            bands = {level: self.interval(level) for level in levels}
            return plot_fan(self.history, self.median(), bands)

        return {"fan": fan}


def _is_upper(tail: str) -> bool:
    return check_choice("tail", tail, ("lower", "upper")) == "upper"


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
