"""What a fitted mixture says about clusters and about the density."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.data.columns import counted, find_column, listing
from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.models.mixture.base import NormalInverseWishart, Whitening
from lepage.models.mixture.data import Data
from lepage.models.mixture.estimate import (
    certainties,
    intersections,
    minimise_variation,
    number_clusters,
)
from lepage.models.mixture.predictive import Predictive
from lepage.numerics.checks import check_count, check_memory, check_number
from lepage.numerics.types import Floats, Ints, Seed, Size, Values
from lepage.partitions.pitman_yor import PitmanYor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_CLUSTERS, SHOWN_COLUMNS = 12, 6  # in the summary
SHOWN_POINTS = 400  # in the plot of co-clustering
SURE = 0.9
TIED = 0.1  # the share of rows with one value in a column that earns a note


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MixtureFit(Fit):
    """The posterior of a normal mixture; see ``fit_mixture``.

    ``draws`` has ``n_clusters``, ``log_posterior`` (the joint log-density of the partition, the
    data and what is learned), and ``alpha`` and ``theta`` if they are learned. ``partitions`` holds
    the labels (draw, row) of up to 1,000 evenly spaced draws, from which the clustering and the
    density are computed. Those labels mean nothing from one draw to the next.
    """

    prior: PitmanYor | str
    base: NormalInverseWishart
    covariance: str
    partitions: np.ndarray
    _data: Data
    _priors: Floats  # α and θ of each partition

    @cached_property
    def _estimate(self) -> tuple[Ints, float, Floats, Ints]:
        """Labels, their loss and certainty, and the label matched to each cluster of each draw."""
        members = number_clusters(self.partitions)
        labels, loss = minimise_variation(members)
        matches = intersections(members, labels).argmax(axis=0)
        return labels, loss, certainties(members, labels), matches

    @property
    def labels(self) -> Ints:
        """The clustering with the least expected variation of information; 0 is the largest."""
        return self._estimate[0]

    @property
    def expected_loss(self) -> float:
        """The mean variation of information between ``labels`` and the draws, in nats."""
        return self._estimate[1]

    @property
    def certainty(self) -> Floats:
        """For each row, the posterior probability that it is in the cluster of its label.

        A cluster of a draw counts as the one in ``labels`` with which it shares most rows.
        """
        return self._estimate[2]

    @property
    def n_clusters(self) -> pd.Series:
        """The posterior probability of each number of clusters, down to clusters of one row."""
        counts = pd.Series(self.draws["n_clusters"].ravel(), name="n_clusters")
        return counts.value_counts(normalize=True).sort_index().rename("probability")

    def assignments(self) -> pd.DataFrame:
        """Each row's label and certainty, under the data's own index."""
        columns = {"cluster": self.labels, "certainty": self.certainty}
        return pd.DataFrame(columns, index=self._data.index)

    def clusters(self) -> pd.DataFrame:
        """The size of each cluster of ``labels``, its mean certainty and its columns' means."""
        names = [f"mean {name}" for name in self._data.names]
        rows = pd.DataFrame(self._data.values, columns=names)
        rows.insert(0, "certainty", self.certainty)
        table = rows.groupby(self.labels).mean().rename_axis("cluster")
        table.insert(0, "size", np.bincount(self.labels))
        return table

    def coclustering(self, rows: ArrayLike | None = None) -> Floats:
        """The probability that two rows share a cluster, for all pairs of ``rows`` (positions)."""
        try:
            partitions = self.partitions[:, slice(None) if rows is None else np.ravel(rows)]
        except IndexError:
            raise ValueError(f"rows must be positions from 0 to {self.n - 1}, or a mask") from None
        size = partitions.shape[1]
        check_memory(f"Co-clustering {size:,} rows at once (choose some with rows=)", 11 * size**2)
        together = np.zeros((size, size), np.uint16)
        for labels in partitions:
            together += labels == labels[:, None]
        return together / len(partitions)

    @cached_property
    def _predictive(self) -> Predictive:
        return self._marginal(np.arange(self._data.used.sum()))

    def _marginal(self, columns: Ints) -> Predictive:
        """The predictive law of some of the used columns."""
        d, diagonal = self._data.used.sum(), self.covariance == "diagonal"
        whiten = Whitening(self.base.marginal(columns, d, diagonal), len(columns), diagonal)
        return Predictive(self._data.points[:, columns], whiten, self.partitions, *self._priors)

    def logpdf(self, X: Any) -> Values:
        """The log of the posterior predictive density at each row of X."""
        points, shape = self._data.new_points(X)
        values = self._predictive.log_parts(points)[:, 0]
        return np.where(np.isinf(points).any(axis=1), -np.inf, values).reshape(shape)[()]

    def pdf(self, X: Any) -> Values:
        """The posterior predictive density at each row of X. It integrates to 1."""
        return np.exp(self.logpdf(X))

    def band(self, X: Any, level: float = 0.95, rng: Seed = 0) -> tuple[Values, Values]:
        """The ends of an equal-tail posterior interval for the density at each row of X."""
        points, shape = self._data.new_points(X)
        tail = (1 - check_number("level", level, 0, 1)) / 2
        ends = self._predictive.quantiles(points, [tail, 1 - tail], np.random.default_rng(rng))
        return ends[:, 0].reshape(shape)[()], ends[:, 1].reshape(shape)[()]

    def predict_proba(self, X: Any) -> Floats:
        """The probability (row, cluster) that a new row is in each cluster of ``labels``.

        It is given that the row opens no cluster of its own. ``logpdf`` tells which rows are odd.
        """
        points, shape = self._data.new_points(X)
        parts = self._predictive.log_parts(points, self._estimate[3])
        shares = np.zeros((len(points), self.labels.max() + 1))
        shares[:, : parts.shape[1]] = np.exp(parts - parts.max(axis=1, keepdims=True))
        return (shares / shares.sum(axis=1, keepdims=True)).reshape(*shape, shares.shape[1])

    def predict(self, X: Any) -> Values:
        """The most probable cluster of ``labels`` for each new row."""
        return self.predict_proba(X).argmax(axis=-1)

    def rvs(self, size: Size = None, rng: Seed = None) -> Values:
        """Rows drawn from the posterior predictive law; numbers, if the data were a vector."""
        shape = () if size is None else tuple(check_count("size", s) for s in np.ravel(size))
        count, data = int(np.prod(shape, dtype=float)), self._data
        check_memory(f"{count:,} rows", 40 * count * len(data.names))
        rows = np.tile(data.values[0], (count, 1))
        rows[:, data.used] = self._predictive.rvs(count, np.random.default_rng(rng))
        return rows.reshape(shape if data.flat else (*shape, len(data.names)))[()]

    def summary(self) -> Summary:
        data, clusters = self._data, self.clusters()
        prior = f"{self.prior}, learned" if isinstance(self.prior, str) else repr(self.prior)
        chains, draws = self.draws["n_clusters"].shape
        facts = {
            "rows": self.n,
            "columns": listing(data.names[data.used]),
            "prior": prior,
            "covariances": self.covariance,
            "clusters": len(clusters),
            f"rows with certainty over {SURE:.0%}": f"{np.mean(self.certainty > SURE):.0%}",
            "draws": f"{counted(chains, 'chain')} of {draws:,}",
        }
        caption = "Clusters"
        if len(clusters) > SHOWN_CLUSTERS:
            caption = f"The {SHOWN_CLUSTERS} largest clusters"
        tables = {
            caption: clusters.iloc[:SHOWN_CLUSTERS, : 2 + SHOWN_COLUMNS],
            "Posterior, with 95% intervals": self.table(),
        }
        if notes := self._convergence_notes():
            notes.append(
                "Skewed or long-tailed clusters can be covered by normal laws in several ways, and "
                "a chain may keep to one of them. Logarithms of skewed columns, or fewer columns, "
                "often help."
            )
        notes += [*self.notes, *self._data_notes()]
        if self.params["n_clusters"] > len(clusters) + 0.5:
            notes.append(
                f"The draws have {self.params['n_clusters']:.1f} clusters on average (n_clusters). "
                "That counts small and overlapping ones that change from draw to draw; the "
                f"clustering keeps the {len(clusters)} that the draws agree on."
            )
        return Summary("Mixture of normal laws", facts, tables, notes)

    def _data_notes(self) -> list[str]:
        data, notes = self._data, []
        if not data.used.all():
            notes.append(
                f"Constant columns are left out of the clusters and the density: "
                f"{listing(data.names[~data.used])}."
            )
        ties = np.array(
            [np.unique(column, return_counts=True)[1].max() for column in data.points.T]
        )
        if (tied := ties > max(TIED * self.n, 5)).any():
            notes.append(
                f"Many rows share a value in {listing(data.names[data.used][tied])}. The model is "
                "for continuous measurements, and may make a cluster of such rows."
            )
        return notes

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "k": int(self.labels.max()) + 1,
            "columns": [str(name) for name in self._data.names[self._data.used]],
            "covariance": self.covariance,
            "n_clusters_posterior": self.n_clusters.to_dict(),
            "clusters": self.clusters().to_dict("records"),
            "labels": self.labels,
            "certainty": self.certainty,
        }

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.plots import mixture as plots
        from lepage.plots.draws import plot_trace

        points, names = self._data.points, self._data.names[self._data.used]

        def positions(columns: Sequence[Hashable]) -> Ints:
            frame = pd.DataFrame(columns=names)
            return names.get_indexer([find_column(frame, column) for column in columns])

        def density(column: Hashable | None = None, level: float = 0.95) -> "Figure":
            tail = (1 - check_number("level", level, 0, 1)) / 2
            panels = {}
            for j in positions(names[: plots.MAX_COLUMNS] if column is None else [column]):
                law, grid = self._marginal(np.array([j])), plots.grid(points[:, j])[:, None]
                ends = law.quantiles(grid, [tail, 1 - tail], np.random.default_rng(0))
                curves = np.hstack([grid, np.exp(law.log_parts(grid)), ends]).T
                panels[names[j]] = points[:, j], curves
            return plots.plot_density(panels, level)

        def clusters(columns: Sequence[Hashable] | None = None) -> "Figure":
            shown = positions(names[: plots.MAX_COLUMNS] if columns is None else columns)
            return plots.plot_clusters(points[:, shown], names[shown], self.labels, self.certainty)

        def coclustering() -> "Figure":
            order = np.lexsort((points[:, 0], self.labels))
            rows = order[np.linspace(0, self.n - 1, min(self.n, SHOWN_POINTS)).astype(int)]
            return plots.plot_coclustering(self.coclustering(rows), self.labels[rows], self.n)

        kinds: dict[str, Callable[..., Figure]] = {"density": density} if len(names) == 1 else {}
        kinds |= {"clusters": clusters, "density": density, "coclustering": coclustering}
        kinds["n_clusters"] = lambda: plots.plot_counts(self.n_clusters, self.labels.max() + 1)
        if any(np.ptp(values) for values in self.draws.values()):
            kinds["trace"] = lambda: plot_trace(self.draws)
        return kinds
