"""The base measure: the prior of one component's mean and covariance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import check_number, check_range
from lepage.numerics.types import Floats


@dataclass(frozen=True, eq=False)
class NormalInverseWishart:
    """Σ ~ InverseWishart(df, scale), and μ | Σ ~ Normal(mean, Σ / kappa).

    In one dimension, σ² ~ InverseGamma(df / 2, scale / 2). With diagonal covariances, each column
    has that one-dimensional law, with its own entry of ``mean`` and of the diagonal of ``scale``.

    Parameters
    ----------
    mean
        The centre of the components' means: a vector, or one number for all columns.
    kappa
        The weight of ``mean``, in points. A small value lets the means spread widely.
    df
        The weight of ``scale``, in points. Full covariances in d dimensions need df > d − 1.
    scale
        A positive definite matrix, its diagonal, or one number for a multiple of the identity.
        A component's precision matrix has mean df · scale⁻¹.
    """

    mean: ArrayLike
    kappa: float
    df: float
    scale: ArrayLike

    def __post_init__(self) -> None:
        mean, scale = check_range("mean", self.mean), check_range("scale", self.scale)
        if np.ndim(mean) > 1 or np.ndim(scale) > 2 or len(set(np.shape(scale))) > 1:
            raise ValueError(
                "mean must be a number or a vector, and scale a number, a vector or a square "
                f"matrix, not of shapes {np.shape(mean)} and {np.shape(scale)}"
            )
        if np.ndim(scale) < 2:
            check_range("scale", scale, 0)
        else:
            sd = np.sqrt(check_range("the diagonal of scale", np.diag(scale), 0))
            correlation = scale / sd / sd[:, None]
            if not np.allclose(correlation, correlation.T):
                raise ValueError("scale must be a symmetric matrix")
            if np.linalg.eigvalsh(correlation)[0] <= 1e-14 * len(sd):
                raise ValueError("scale must be a positive definite matrix")
        object.__setattr__(self, "mean", np.array(mean)[()])
        object.__setattr__(self, "scale", np.array(scale)[()])
        object.__setattr__(self, "kappa", check_number("kappa", self.kappa, 1e-100, 1e100))
        object.__setattr__(self, "df", check_number("df", self.df, 0, 1e9))

    def root(self, d: int, diagonal: bool) -> Floats:
        """The scale's Cholesky factor (block, row, column), if this law suits d columns."""
        for name in ("mean", "scale"):
            shape = np.shape(getattr(self, name))
            if shape and shape[0] != d:
                raise ValueError(f"the base's {name} is for {shape[0]} columns, not {d}")
        if not diagonal and self.df <= d - 1:
            raise ValueError(
                f"df must be above {d - 1} for full covariances of {d} columns, not {self.df:g}"
            )
        scale = np.asarray(self.scale)
        if scale.ndim == 2 and not diagonal:
            return np.linalg.cholesky(scale)[None]
        sd = np.sqrt(np.diag(scale) if scale.ndim == 2 else np.broadcast_to(scale, d))
        return sd[:, None, None] if diagonal else np.diag(sd)[None]
