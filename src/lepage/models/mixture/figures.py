"""The figures of a fitted mixture, by name."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lepage.data.columns import find_column
from lepage.models.mixture.predictive import Predictive
from lepage.numerics.checks import check_number
from lepage.numerics.types import Floats, Ints
from lepage.plots import mixture as plots
from lepage.plots.draws import plot_trace
from lepage.plots.figure import Figure

SHOWN_POINTS = 400  # in the plot of co-clustering
DIRECTIONS = 3  # the most that are shown, unless the clusters are many
CROWD = 8  # so many clusters get ``MAX_COLUMNS`` directions
SHRINKAGE = 1e-3  # of each variance: keeps directions out of those that the columns all but fix
NAMED = 2  # columns named on a direction's axis


class Figures(NamedTuple):
    """Rows in the data's units and in the model's coordinates, and what was found in them."""

    values: pd.DataFrame
    points: Floats
    labels: Ints
    certainty: Floats
    predictive: Callable[[], Predictive]
    coclustering: Callable[[Ints], Floats]

    def kinds(
        self, n_clusters: pd.Series, draws: Any, converged: bool
    ) -> dict[str, Callable[..., Figure]]:
        """Each figure's maker; the first is the default."""
        kinds: dict[str, Any] = {"density": self.density} if self.values.shape[1] == 1 else {}
        kinds |= {"clusters": self.clusters, "density": self.density, "coclustering": self.pairs}
        kinds["n_clusters"] = partial(plots.plot_counts, n_clusters, self.labels.max() + 1)
        if any(np.ptp(values) for values in draws.values()):
            kinds["trace"] = partial(plot_trace, draws)
        return kinds if converged else {name: _flagged(make) for name, make in kinds.items()}

    def density(self, column: Hashable | None = None, level: float = 0.95) -> Figure:
        tail, frame = (1 - check_number("level", level, 0, 1)) / 2, self.values
        law, panels = self.predictive(), {}
        for name in (
            frame.columns[: plots.MAX_COLUMNS] if column is None else [find_column(frame, column)]
        ):
            if (values := frame[name].dropna().to_numpy()).size:
                grid = plots.grid(values)
                rows = np.where(frame.columns == name, grid[:, None], np.nan)
                ends = law.quantiles(rows, [tail, 1 - tail], np.random.default_rng(0))
                panels[name] = values, np.vstack([grid, np.exp(law.logpdf(rows)), ends.T])
        return plots.plot_density(panels, level)

    def clusters(self, columns: Sequence[Hashable] | None = None) -> Figure:
        frame = self.values
        if columns is not None:
            frame = frame[[find_column(frame, column) for column in columns]]
        elif frame.shape[1] > 2:
            frame = _discriminants(self.points, frame.columns, self.labels)
        return plots.plot_clusters(frame.to_numpy(), list(frame), self.labels, self.certainty)

    def pairs(self) -> Figure:
        n, order = len(self.labels), np.lexsort((self.points[:, 0], self.labels))
        rows = order[np.linspace(0, n - 1, min(n, SHOWN_POINTS)).astype(int)]
        return plots.plot_coclustering(self.coclustering(rows), self.labels[rows], n)


def _flagged(make: Callable[..., Figure]) -> Callable[..., Figure]:
    return lambda **options: plots.flag_unconverged(make(**options))


def _discriminants(points: Floats, names: pd.Index, labels: Ints) -> pd.DataFrame:
    """The points along Fisher's discriminants, in standard deviations within the clusters.

    Where the clusters are too few to fill the figure, the columns' greatest spread comes next.
    """
    sizes, (n, d) = np.bincount(labels), points.shape
    means = pd.DataFrame(points).groupby(labels).mean().to_numpy()
    residuals = points - means[labels]
    sd = np.sqrt((np.square(residuals).sum(axis=0) + SHRINKAGE) / n)
    # Whitening by the thin SVD needs no d × d matrix. With few rows a column, it shrinks more.
    _, lengths, axes = np.linalg.svd(residuals / sd / np.sqrt(n), full_matrices=False)
    ridge = SHRINKAGE + (d / n) ** 2
    factors = 1 / np.sqrt(lengths**2 + ridge) - 1 / np.sqrt(ridge)

    def whiten(rows: Floats) -> Floats:
        return rows / np.sqrt(ridge) + (rows @ axes.T * factors) @ axes

    gaps = whiten((means - points.mean(axis=0)) / sd) * np.sqrt(sizes)[:, None]
    most = plots.MAX_COLUMNS if len(sizes) >= CROWD else DIRECTIONS
    best = np.linalg.svd(gaps, full_matrices=False)[2][: min(len(sizes) - 1, most)]
    rest = np.linalg.qr(np.vstack([best, axes[:2]]).T)[0].T[len(best) : 2]
    weights = whiten(np.vstack([best, rest]))
    scores = (points - points.mean(axis=0)) / sd @ weights.T
    strongest = np.argsort(-np.abs(weights), axis=1)[:, :NAMED]
    titles = [
        f"direction {j + 1} ({', '.join(map(str, names[top]))}, …)"
        for j, top in enumerate(strongest)
    ]
    return pd.DataFrame(scores, columns=titles)
