"""scikit-learn estimators over lepage's fits."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from lepage.data.design import check_size
from lepage.inference.sample import MAX_CHAINS
from lepage.models.mixture.base import NormalInverseWishart
from lepage.models.mixture.fit import fit_mixture
from lepage.models.regression.regress import regress
from lepage.noise.family import SCALE
from lepage.noise.stable import ALPHA, BETA, StableNoise
from lepage.numerics.checks import check_choice, check_count, check_number
from lepage.numerics.extras import require
from lepage.numerics.types import Floats, Ints
from lepage.partitions.gibbs import GibbsProcess
from lepage.stable.law import Stable

require("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, DensityMixin, RegressorMixin  # noqa: E402
from sklearn.exceptions import ConvergenceWarning  # noqa: E402
from sklearn.linear_model import QuantileRegressor  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    _check_sample_weight,
    check_is_fitted,
    check_random_state,
    validate_data,
)

__all__ = ["PitmanYorMixture", "StableRegressor"]

COLLINEAR = 1e-5  # share of a column's length that must be its own; ``regress`` asks for less


def _generator(random_state: Any) -> np.random.Generator:
    """A Generator from scikit-learn's ``random_state``, which may also be a Generator."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31, size=4)
    return np.random.default_rng(random_state)


class PitmanYorMixture(DensityMixin, BaseEstimator):
    """A mixture with no fixed number of clusters, with ``GaussianMixture``'s methods.

    Parameters
    ----------
    prior, base, components, covariance, draws, chains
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
        prior: GibbsProcess | str = "pitman-yor",
        base: NormalInverseWishart | None = None,
        *,
        components: str | None = None,
        covariance: str | None = None,
        draws: int | None = None,
        chains: int = 4,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.base = base
        self.components = components
        self.covariance = covariance
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Sample the posterior given the rows of X, missing cells allowed. ``y`` is ignored."""
        least = 1 if self.base else 2
        X = validate_data(
            self, X, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=least
        )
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
        return validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)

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


class StableRegressor(RegressorMixin, BaseEstimator):
    """Linear regression with stable noise, which outliers in the response barely move.

    A column that the earlier ones and the intercept determine, as the last one of a one-hot code,
    gets the coefficient 0. Where no stable law can be fitted (many tied responses, an exact fit,
    too few rows), ``fit`` gives the reason in a ``ConvergenceWarning`` and fits the median instead.

    Parameters
    ----------
    method
        ``"ml"`` for maximum likelihood, or ``"bayes"`` for the posterior mean.
    noise_alpha, noise_beta
        The noise's tail index and skew, if they are known.
    draws, chains, random_state
        For ``"bayes"``: the draws of each chain, and a seed, a RandomState or a Generator.

    Attributes
    ----------
    coef_, intercept_
        The plane through the noise's S0 location, which is near its mode.
    noise_, result_
        The noise's ``lepage.Stable`` law, and the fit of ``lepage.regress`` on the independent
        columns. Both are None if the median was fitted.
    """

    def __init__(
        self,
        method: str = "ml",
        *,
        noise_alpha: float | None = None,
        noise_beta: float | None = None,
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.noise_alpha = noise_alpha
        self.noise_beta = noise_beta
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def _options(self) -> dict[str, Any]:
        """The keywords of ``regress``, checked, so that any error from it is about the data."""
        given = {ALPHA: self.noise_alpha, BETA: self.noise_beta}
        ranges = {shape.name: (shape.low, shape.high) for shape in StableNoise.shapes}
        return {
            "method": check_choice("method", self.method, ("ml", "bayes")),
            "fixed": {
                name: check_number(name, value, *ranges[name], "[]")
                for name, value in given.items()
                if value is not None
            },
            "censored": False,  # predictions are of the plane alone
            "draws": check_count("draws", self.draws, 8),
            "chains": check_count("chains", self.chains, 1, MAX_CHAINS),
            "rng": _generator(self.random_state),
        }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the plane and the noise's law together. A sparse X is made dense.

        A row of weight k counts as k rows. Weights that average less than 1, such as shares of 1,
        are first scaled up to that.
        """
        options, weights = self._options(), None
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
            if not weights.any():
                raise ValueError("every sample_weight is zero, so no row is left to fit")
            X, y, weights = (values[weights > 0] for values in (X, y, weights))
            weights = weights / min(weights.mean(), 1)
        if issparse(X):
            check_size(*X.shape)
            X = X.toarray()
        kept = _independent_columns(X)
        check_size(len(X), 1 + len(kept))
        self.coef_, self.noise_, self.result_ = np.zeros(self.n_features_in_), None, None
        names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        try:
            fit = regress(
                y, pd.DataFrame(X[:, kept], columns=names[kept]), weights=weights, **options
            )
        except ValueError as error:
            warnings.warn(f"The median was fitted, as {error}", ConvergenceWarning, stacklevel=2)
            median = QuantileRegressor(alpha=0).fit(X, y, weights)
            self.intercept_, self.coef_ = median.intercept_, median.coef_
            return self
        self.intercept_, self.coef_[kept] = fit.params.iloc[0], fit.params.iloc[1 : 1 + len(kept)]
        self.noise_ = Stable(fit.params[ALPHA], fit.params[BETA], 0.0, fit.params[SCALE])
        self.result_ = fit
        if not (fit.estimate.maximum or fit).converged:  # intervals play no part here
            warnings.warn(fit.summary().notes[0], ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Floats:
        """The centre of the response. Add ``noise_.ppf(p)`` for its p-quantile."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return X @ self.coef_ + self.intercept_


def _independent_columns(X: Floats) -> Ints:
    """The columns that are no combination of a constant and the earlier ones."""
    centred = X - X[0]  # exactly 0 in a constant column
    centred -= centred.mean(axis=0)
    rest: Any = np.linalg.qr(centred, mode="r")  # the same lengths and angles, in fewer rows
    lengths, kept = np.linalg.norm(rest, axis=0), []
    for j, column in enumerate(rest.T):
        if (left := np.linalg.norm(column)) > COLLINEAR * lengths[j]:
            rest -= np.outer(column / left, column / left @ rest)
            kept.append(j)
    return np.array(kept, np.int64)
