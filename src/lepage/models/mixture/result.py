"""What a fitted mixture says about clusters and about the density."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.data.columns import counted, listing
from lepage.inference.diagnostics import MIN_ESS, unconverged
from lepage.inference.results import Fit
from lepage.inference.summary import Summary
from lepage.models.mixture.agreement import CHAINS, LIMITS, SLOW_CHAINS, disagreement
from lepage.models.mixture.base import NormalInverseWishart
from lepage.models.mixture.coordinates import Coordinates
from lepage.models.mixture.data import Data
from lepage.models.mixture.estimate import (
    certainties,
    expected_variation,
    intersections,
    minimise_variation,
    number_clusters,
    place_singletons,
)
from lepage.models.mixture.predictive import Predictive
from lepage.models.mixture.state import DF, KAPPA, TAIL, Draw
from lepage.numerics.checks import check_count, check_memory, check_number
from lepage.numerics.types import Floats, Ints, Seed, Size, Values
from lepage.partitions.gibbs import GibbsProcess

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_CLUSTERS, SHOWN_COLUMNS = 12, 6  # in the summary
BENT = 1.0  # the summary names columns whose slopes differ by this much in the logarithm
TITLES = {"skewed": "skewed Student t", "student-t": "Student t", "normal": "normal"}
SURE = 0.9


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MixtureFit(Fit):
    """The posterior of a mixture; see ``fit_mixture``.

    ``draws`` has ``n_clusters``, ``log_posterior`` (the log-density of the components' partition
    and the data), ``rand_distance`` (the share of pairs of rows on which a draw differs from one
    fixed clustering), and ``alpha`` and ``theta`` if they are learned.
    """

    prior: GibbsProcess | str
    components: str
    covariance: str
    _data: Data
    _coordinates: Coordinates
    _base: NormalInverseWishart | None  # None if it is learned
    _points: Floats  # in the model's coordinates, with one draw of the missing cells
    _owners: Ints  # for each row, the fitted point that stands for it
    _chains: tuple[tuple[Draw, ...], ...]  # the draws that each chain kept
    _scouts: tuple[tuple[Draw, ...], ...]  # those of short chains, which only check the others

    @property
    def _kept(self) -> list[Draw]:
        return [draw for chain in self._chains for draw in chain]

    @cached_property
    def disagreement(self) -> pd.Series:
        """How far the chains differ in the ``clustering``, ``n_clusters`` and the ``density``.

        Each is 0 if they differ only by chance. ``converged`` allows 0.05, 0.1 and 0.25.
        """
        counts = [[draw.groups.max() + 1 for draw in scout] for scout in self._scouts]
        return disagreement(
            self._chains + self._scouts,
            [*self.draws["n_clusters"], *map(np.array, counts)],
            self._data.points,
            partial(Predictive, prior=self.prior, coordinates=self._coordinates),
        )

    @property
    def converged(self) -> bool:
        """Whether chains that began apart agree on the clustering, its size and the density.

        Four or more chains do if they pass R-hat and ESS, or else if the ``disagreement`` of
        twelve, with short ones to make up that number, is small. Fewer must pass both checks.
        """
        if self.draws["n_clusters"].size <= MIN_ESS:
            return False
        if len(self._chains) >= CHAINS:
            many = len(self._chains + self._scouts) >= SLOW_CHAINS
            return super().converged or (many and not self._disputed)
        return super().converged and not self._disputed

    @property
    def _disputed(self) -> list[str]:
        return list(LIMITS.index[~(self.disagreement <= LIMITS)])

    @cached_property
    def partitions(self) -> np.ndarray:
        """The labels (draw, row) of up to 1,000 evenly spaced draws, each numbered in its own way.

        The clustering and the density are computed from these draws.
        """
        return np.array([draw.labels[self._owners] for draw in self._kept])

    @cached_property
    def base(self) -> NormalInverseWishart:
        """The base measure that was given, or an estimate of the learned one.

        Under skewed components it is that of the bent columns, in their units at the centre.
        """
        if self._base is not None:
            return self._base
        numbers, roots = (
            np.array([getattr(d, part) for d in self._kept]) for part in ("numbers", "root")
        )
        kappa, df = np.median(numbers[:, [KAPPA, DF]], axis=0)
        scale = df * np.einsum("sgrc,sgtc,s->grt", roots, roots, 1 / numbers[:, DF]) / len(roots)
        spread = self._coordinates.spread
        scale = scale.ravel() * spread**2 if len(scale) > 1 else scale[0] * spread * spread[:, None]
        return NormalInverseWishart(self._coordinates.undo(0 * spread), kappa, df, scale)

    @property
    def tail_df(self) -> float:
        """The posterior median of the components' degrees of freedom; ∞ for normal ones."""
        return float(np.median([draw.numbers[TAIL] for draw in self._kept]))

    @property
    def bends(self) -> pd.Series:
        """For each column, the log of how much more its low end is stretched than its high end.

        It is 0 for no change, and log(highest / lowest) for the logarithm.
        """
        return pd.Series(self._coordinates.bends, self._data.names[self._data.used], name="bend")

    @cached_property
    def _estimate(self) -> tuple[Ints, float, Floats, Ints]:
        """Labels, their loss and certainty, and the label that each draw's components match."""
        members = number_clusters(self.partitions)
        labels = place_singletons(members, minimise_variation(members))
        loss = expected_variation(members, labels)
        matches = intersections(members, labels).argmax(axis=0)
        firsts = members.min(axis=0)
        groups = [first + draw.groups for first, draw in zip(firsts, self._kept, strict=True)]
        return labels, loss, certainties(members, labels), matches[np.concatenate(groups)]

    @property
    def labels(self) -> Ints:
        """The clustering with the least expected variation of information; 0 is the largest.

        A row that it would leave alone goes to its most probable cluster.
        """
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
        return Predictive(self._kept, self.prior, self._coordinates)

    def logpdf(self, X: Any) -> Values:
        """The log posterior predictive density of each row of X, in the cells that it has."""
        points, shape = self._data.new_points(X)
        values = self._predictive.logpdf(points)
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
        rows = np.tile(np.fmax.reduce(data.values), (count, 1))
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
            **self._component_facts(),
            "clusters": len(clusters),
            f"rows with certainty over {SURE:.0%}": f"{np.mean(self.certainty > SURE):.0%}",
            "draws": f"{counted(chains, 'chain')} of {draws:,}",
        }
        caption = "Clusters"
        if len(clusters) > SHOWN_CLUSTERS:
            caption = f"The {SHOWN_CLUSTERS} largest clusters"
        tables = {
            caption: clusters.iloc[:SHOWN_CLUSTERS, : 2 + SHOWN_COLUMNS],
            "Posterior, with 95% intervals": self.table().drop(self._unsettled),
        }
        notes = [
            *self._convergence_notes(),
            *self.notes,
            *data.notes(self.n - 1 - self._owners.max()),
        ]
        if self.params["n_clusters"] > len(clusters) + 0.5:
            notes.append(
                f"The draws have {self.params['n_clusters']:.1f} clusters on average (n_clusters). "
                "That counts small ones that change from draw to draw; the clustering keeps the "
                f"{len(clusters)} that the draws agree on."
            )
        return Summary(f"Mixture of {TITLES[self.components]} laws", facts, tables, notes)

    @property
    def _unsettled(self) -> list[str]:
        """The parameters for which nothing vouches, though the fit has converged."""
        missed = unconverged(self.diagnostics) if self.converged else []
        return [name for name in ("alpha", "theta") if name in missed]

    def _convergence_notes(self) -> list[str]:
        notes = super()._convergence_notes()
        if self.converged:
            agreed = (
                "The chains agree on the clustering, the number of clusters and the density, but "
                f"miss R-hat < 1.01 or ESS > 400 in {listing(unconverged(self.diagnostics))}."
            )
            if "n_clusters" in unconverged(self.diagnostics):
                agreed += " The probabilities of the numbers of clusters are rough."
            if self._unsettled:
                agreed += f" The table leaves out {listing(self._unsettled)}."
            return [agreed] if notes else []
        if self.draws["n_clusters"].size <= MIN_ESS or not self._disputed:
            return notes or ["NOT CONVERGED: there are too few draws to tell. Ask for more."]
        pooled = "pools the chains, so rows on which they differ have a low certainty"
        if self._scouts:
            pooled = "leaves out the short ones that checked it, so its certainties may be too high"
        return [
            f"NOT CONVERGED: chains that began apart differ in {listing(self._disputed)}. Another "
            f"seed may give another answer. The clustering {pooled}; more chains make it steadier."
        ]

    def _component_facts(self) -> dict[str, Any]:
        if self.components == "normal":
            return {}
        mean = np.mean([len(draw.sizes) for draw in self._kept])
        facts = {"components": f"{mean:.1f}, with {self.tail_df:.3g} degrees of freedom"}
        for side, sign in ("right", 1), ("left", -1):
            if (bent := sign * self.bends > BENT).any():
                facts[f"skewed to the {side}"] = listing(self.bends.index[bent])
        return facts

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "k": int(self.labels.max()) + 1,
            "columns": [str(name) for name in self._data.names[self._data.used]],
            "components": self.components,
            "covariance": self.covariance,
            "n_clusters_posterior": self.n_clusters.to_dict(),
            "clusters": self.clusters().to_dict("records"),
            "labels": self.labels,
            "certainty": self.certainty,
        }

    def _plots(self) -> "Mapping[str, Callable[..., Figure]]":
        from lepage.models.mixture.figures import Figures

        values = pd.DataFrame(self._data.points, columns=self._data.names[self._data.used])
        found = self.labels, self.certainty, lambda: self._predictive, self.coclustering
        return Figures(values, self._points, *found).kinds(
            self.n_clusters, self.draws, self.converged
        )
