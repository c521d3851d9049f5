"""The base measure: the prior of one component's mean and covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import check_number, check_range
from lepage.numerics.types import Floats, Ints

MAX_DISTANCE = 1e12  # a whitened value this large keeps four digits after the point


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

    def marginal(self, columns: Ints, d: int, diagonal: bool) -> "NormalInverseWishart":
        """The prior of some of d columns."""
        scale = np.asarray(self.scale)
        if scale.ndim:
            scale = scale[np.ix_(*[columns] * scale.ndim)]
        df = self.df if diagonal else self.df - (d - len(columns))
        return NormalInverseWishart(np.broadcast_to(self.mean, d)[columns], self.kappa, df, scale)


@dataclass(frozen=True, eq=False)
class Whitening:
    """The linear map of d columns under which a base measure has mean 0 and scale I."""

    base: NormalInverseWishart
    d: int
    diagonal: bool

    def __post_init__(self) -> None:
        for name in ("mean", "scale"):
            shape = np.shape(getattr(self.base, name))
            if shape and shape[0] != self.d:
                raise ValueError(f"the base's {name} is for {shape[0]} columns, not {self.d}")
        if not self.diagonal and self.base.df <= self.d - 1:
            raise ValueError(
                f"df must be above {self.d - 1} for full covariances of {self.d} columns, "
                f"not {self.base.df:g}"
            )

    @cached_property
    def _root(self) -> Floats:
        """The Cholesky factor of the scale, as an array (block, row, column)."""
        scale = np.asarray(self.base.scale)
        if scale.ndim == 2 and not self.diagonal:
            return np.linalg.cholesky(scale)[None]
        sd = np.sqrt(np.diag(scale) if scale.ndim == 2 else np.broadcast_to(scale, self.d))
        return sd[:, None, None] if self.diagonal else np.diag(sd)[None]

    @property
    def log_jacobian(self) -> float:
        """What to add to a log-density of whitened points, for one in the data's units."""
        return -float(np.log(np.diagonal(self._root, axis1=1, axis2=2)).sum())

    def __call__(self, data: Floats) -> Floats:
        """Rows of data as the array (block, 1 + column, point) that the kernels take."""
        blocks, width, _ = self._root.shape
        x = np.ones((blocks, width + 1, len(data)))
        centred = (data - np.asarray(self.base.mean)).T.reshape(blocks, width, len(data))
        x[:, 1:] = np.linalg.inv(self._root) @ centred
        return x

    def checked(self, data: Floats) -> Floats:
        """The same, for data to fit: they must be near enough for floats to keep their detail."""
        x = self(data)
        if not (distance := np.abs(x).max()) <= MAX_DISTANCE:
            raise ValueError(
                f"a row lies {distance:.1e} times the clusters' scale from their centre, and the "
                f"limit is {MAX_DISTANCE:.0e}; remove wild values, or take logarithms"
            )
        return x

    def undo(self, points: Floats) -> Floats:
        """Rows of data from whitened points (block, column, point), which have no constant."""
        return (self._root @ points).reshape(self.d, -1).T + np.asarray(self.base.mean)
