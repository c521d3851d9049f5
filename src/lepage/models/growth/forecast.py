"""Output against innovations, as a result with a table, notes and figures."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.inference.results import Result
from lepage.inference.summary import Summary, show
from lepage.models.growth.economy import Economy
from lepage.models.growth.laws import EXACT_UP_TO, NewOutput
from lepage.numerics.checks import check_count, check_number
from lepage.numerics.progress import progress
from lepage.numerics.types import Seed
from lepage.partitions.state import MAX_COUNT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAR = 1.1  # the linear form is called far off once the exponential mean is this many times its own
POOR_COVERAGE = 0.02  # a shortfall of the asymptotic interval's coverage that earns a note
FAN_LEVELS = (0.5, 0.8)  # inside the result's own level
FAN_POINTS = 16
FAN_DRAWS = 4000  # at each point; the error of so many does not show in a figure
FAN_PATHS = 5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GrowthForecast(Result):
    """The result of ``GrowthModel.forecast``.

    It follows ``m`` innovations. ``start`` holds the innovations and sectors of the economy that
    they join, and ``n`` is that economy's size, or ``m`` from nothing. ``plot`` draws ``"fan"`` or
    ``"cv"``.
    """

    model: Economy
    m: int
    start: tuple[int, int]
    level: float
    rows: pd.DataFrame
    seed: int

    def table(self) -> pd.DataFrame:
        """Exact moments, the equal-tail interval, and the paper's interval with its coverage."""
        return self.rows.copy()

    def _facts(self) -> dict[str, Any]:
        n, k = self.start
        limit = self.model.new_limit(n=n, k=k)
        return {
            "regime": self.model.regime,
            "exponent": self.model.exponent,
            "limit_mean": limit.mean(),
            "limit_cv": limit.cv(),
            "self_averaging": self.model.is_self_averaging(n=n, k=k),
        }

    def summary(self) -> Summary:
        """The table, the limit, and what to trust."""
        n, k = self.start
        facts = {name.replace("_", " "): value for name, value in self._facts().items()}
        facts["self averaging"] = "yes" if facts["self averaging"] else "no"
        title = f"new sectors' output, after {n:,} innovations in {k:,} sectors" if n else "output"
        checks = ["asymptotic_low", "asymptotic_high", "coverage", "exponential_mean"]
        tables = {
            f"Linear model, with {100 * self.level:g}% intervals": self.rows.drop(columns=checks),
            "The asymptotic interval, and the unlinearised model": self.rows[checks],
        }
        return Summary(f"Growth model: {title}", self.params.to_dict() | facts, tables, self.notes)

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints; the figures at the top level are those of the last row."""
        given = {"m": self.m, "k": self.start[1], "level": self.level}
        last, table = self.rows.iloc[-1].to_dict(), self.rows.reset_index().to_dict("records")
        return super().to_dict() | self._facts() | given | last | {"table": table}

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        return {"fan": self._fan, "cv": self._cv}

    def _fan(self) -> "Figure":
        from lepage.plots.growth import plot_fan

        n, k = self.start
        # Output rises fastest at first, so the points are closer there.
        steps = np.unique(np.round(self.m * np.linspace(0, 1, FAN_POINTS) ** 2))
        draws = max(FAN_DRAWS, math.ceil(4 / (1 - self.level)))
        law = self.model.new_output(steps, n=n, k=k, draws=draws, rng=self.seed)
        levels = [*(level for level in FAN_LEVELS if level < self.level), self.level]
        bands = {level: law.interval(level) for level in levels}
        paths = self.model.sample_paths(steps, FAN_PATHS, self.seed, n=n, k=k)
        asymptotic = self.model.asymptotic_interval(steps, self.level, n=n, k=k)
        return plot_fan(steps, law.mean(), bands, asymptotic, paths, new=n > 0)

    def _cv(self) -> "Figure":
        from lepage.plots.growth import plot_cv

        steps = np.unique(np.round(np.geomspace(1, self.m, 100)))
        law = self.model.new_output(steps, n=self.start[0], k=self.start[1])
        return plot_cv(steps, law.cv(), self._facts()["limit_cv"])


def forecast(
    model: Economy, m: int, n: int, k: int, level: float, draws: int, rng: Seed
) -> GrowthForecast:
    """A row at each power of ten below ``m``, and at ``m``."""
    m, level = check_count("m", m, 1, MAX_COUNT), check_number("level", level, 0, 1)
    rng = np.random.default_rng(rng)
    steps = np.append(10 ** np.arange(1, len(str(m - 1))), m)
    first, last = model.asymptotic_interval(steps, level, n=n, k=k)
    rows = []
    with progress("Forecasting", steps.size) as advance:
        for step, start, end in zip(steps, first, last, strict=True):
            law = model.new_output(step, n=n, k=k, draws=draws, rng=rng)
            low, high = law.interval(level)
            row = {"mean": law.mean(), "sd": law.std(), "cv": law.cv(), "low": low, "high": high}
            if isinstance(law, NewOutput):
                row["low_error"], row["high_error"] = law.interval_error(level)
            coverage = law.cdf(end) - law.cdf(np.nextafter(start, -np.inf))
            rows.append(
                row | {"asymptotic_low": start, "asymptotic_high": end, "coverage": coverage}
            )
            advance(1)
    table = pd.DataFrame(rows, pd.Index(steps, name="innovations"), dtype=float)
    table["exponential_mean"] = model.exponential_mean(steps, n=n, k=k)
    return GrowthForecast(
        n=n or m,
        m=m,
        params=pd.Series(asdict(model)),
        notes=tuple(_notes(model, table, n, k, level, draws)),
        model=model,
        start=(n, k),
        level=level,
        rows=table,
        seed=int(rng.integers(2**63)),
    )


def _notes(
    model: Economy, table: pd.DataFrame, n: int, k: int, level: float, draws: int
) -> list[str]:
    m, last, notes = table.index[-1], table.iloc[-1], []
    if (far := table["exponential_mean"] > FAR * table["mean"]).any():
        digits = model.exponential_mean(m, n=n, k=k, log=True) / math.log(10)
        mean = show(last["exponential_mean"]) if digits < 15 else f"about 10^{digits:,.0f}"
        notes.append(
            f"The linear form is far from the exponential model once there are {far.idxmax():,} "
            f"innovations. At {m:,} the exponential mean is {mean}, against {show(last['mean'])}. "
            "The intervals and the limit describe only the linear form."
        )
    if last["coverage"] < level - POOR_COVERAGE:
        notes.append(
            f"At {m:,} innovations the asymptotic interval holds {last['coverage']:.0%} of the "
            f"law, not {100 * level:g}%. Use low and high."
        )
    if n and m > EXACT_UP_TO:
        notes.append(
            f"The moments are exact. Past {EXACT_UP_TO:,} innovations, the intervals and coverage "
            f"come from {draws:,} exact draws; low_error and high_error are the standard errors."
        )
    if not model.is_self_averaging(n=n, k=k):
        notes.append(
            "Output is not self-averaging: however many innovations follow, economies differ. Its "
            f"standard deviation tends to {model.new_limit(n=n, k=k).cv():.2g} of its mean."
        )
    return notes
