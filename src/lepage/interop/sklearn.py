"""scikit-learn estimators over lepage's fits."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lepage.models.mixture.base import NormalInverseWishart
from lepage.models.mixture.fit import fit_mixture
from lepage.numerics.extras import require
from lepage.numerics.types import Floats, Ints
from lepage.partitions.pitman_yor import PitmanYor

require("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, DensityMixin  # noqa: E402
from sklearn.exceptions import ConvergenceWarning  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    check_is_fitted,
    check_random_state,
    validate_data,
)

__all__ = ["PitmanYorMixture"]


def _generator(random_state: Any) -> np.random.Generator:
    """A Generator from scikit-learn's ``random_state``, which may also be a Generator."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31, size=4)
    return np.random.default_rng(random_state)


class PitmanYorMixture(DensityMixin, BaseEstimator):
    """A normal mixture with no fixed number of clusters, with ``GaussianMixture``'s methods.

    Parameters
    ----------
    prior, base, covariance, draws, chains
        As in ``lepage.fit_mixture``.
    random_state
        A seed, a RandomState or a Generator.

    Attributes
    ----------
    labels_
        The clustering of the training rows with the least expected variation of information.
    n_clusters_, weights_, means_
        The number of clusters in ``labels_``, their shares of the rows, and their means.
    converged_
        Whether the chains converged. If not, ``fit`` gives a ``ConvergenceWarning``.
    result_
        The whole posterior, a ``lepage.MixtureFit``.
    """

    def __init__(
        self,
        prior: PitmanYor | str = "pitman-yor",
        base: NormalInverseWishart | None = None,
        *,
        covariance: str | None = None,
        draws: int | None = None,
        chains: int = 4,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.base = base
        self.covariance = covariance
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Sample the posterior given the rows of X. ``y`` is ignored."""
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=1 if self.base else 2)
        options = self.get_params(deep=False)
        rng = _generator(options.pop("random_state"))
        self.result_ = fit = fit_mixture(X, rng=rng, **options)
        clusters = fit.clusters()
        self.labels_, self.n_clusters_ = fit.labels, len(clusters)
        self.weights_ = clusters["size"].to_numpy() / fit.n
        self.means_ = clusters.iloc[:, 2:].to_numpy()
        self.converged_ = fit.converged
        if not self.converged_:
            warnings.warn(fit.summary().notes[0], ConvergenceWarning, stacklevel=2)
        return self

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def fit_predict(self, X: ArrayLike, y: None = None) -> Ints:
        """Fit, and return ``labels_``."""
        return self.fit(X).labels_

    def predict(self, X: ArrayLike) -> Ints:
        """The most probable cluster of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability (row, cluster) of each cluster."""
        X = self._checked(X)
        return self.result_.predict_proba(X)

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log of the predictive density at each row."""
        X = self._checked(X)
        return self.result_.logpdf(X)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean of ``score_samples``."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """Rows drawn from the predictive law, and for each a cluster drawn given the row."""
        check_is_fitted(self)
        rng = _generator(self.random_state)
        rows = self.result_.rvs(n_samples, rng)
        return rows, rng.multinomial(1, self.result_.predict_proba(rows)).argmax(axis=1)
