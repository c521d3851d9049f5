"""The stable law as a NumPyro distribution."""

from typing import Any, ClassVar

from lepage.numerics.checks import check_choice
from lepage.numerics.extras import require
from lepage.stable.law import PARAMETERIZATIONS

require("numpyro", extra="jax")

from jax import Array  # noqa: E402
from jax import numpy as jnp  # noqa: E402
from jax.typing import ArrayLike  # noqa: E402
from numpyro.distributions import Distribution, constraints  # noqa: E402
from numpyro.distributions.util import promote_shapes, validate_sample  # noqa: E402

from lepage.interop import jax as stable  # noqa: E402

__all__ = ["Stable"]


class Stable(Distribution):
    """The stable law, with the arguments of ``lepage.Stable``.

    The density, the cdf, the quantiles and the draws are differentiable in all four parameters.
    The attribute ``loc`` is where the standard law's 0 lies, as ``LocScaleReparam`` needs. It
    differs from the argument only for a skewed S1 law at α = 1.
    """

    arg_constraints: ClassVar = {
        "alpha": constraints.interval(0.0, 2.0),
        "beta": constraints.interval(-1.0, 1.0),
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    support = constraints.real
    reparametrized_params: ClassVar = list(arg_constraints)
    pytree_aux_fields = ("parameterization",)

    def __new__(cls, *arguments: Any, **keywords: Any) -> "Stable":
        s1 = "S1" in (keywords.get("parameterization"), *arguments[4:])
        return super().__new__(_StableS1 if s1 and cls is Stable else cls)

    def __init__(
        self,
        alpha: ArrayLike,
        beta: ArrayLike = 0.0,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        parameterization: str = "S0",
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.parameterization = check_choice(
            "parameterization", parameterization, PARAMETERIZATIONS
        )
        if parameterization == "S1":
            loc = loc + stable.s1_drift(alpha, beta, scale)
        self.alpha, self.beta, self.loc, self.scale = promote_shapes(alpha, beta, loc, scale)
        shape = jnp.broadcast_shapes(*map(jnp.shape, (alpha, beta, loc, scale)))
        super().__init__(batch_shape=shape, validate_args=validate_args)

    @property
    def _arguments(self) -> tuple[Any, Any, Any, Any, str]:
        loc = self.loc
        if self.parameterization == "S1":
            loc = loc - stable.s1_drift(self.alpha, self.beta, self.scale)
        return self.alpha, self.beta, loc, self.scale, self.parameterization

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        """Exact draws."""
        return stable.sample(key, *self._arguments, shape=(*sample_shape, *self.batch_shape))

    @validate_sample
    def log_prob(self, value: ArrayLike) -> Array:
        """The log-density."""
        return stable.logpdf(value, *self._arguments)

    def cdf(self, value: ArrayLike) -> Array:
        """P(X ≤ value)."""
        return stable.cdf(value, *self._arguments)

    def log_cdf(self, value: ArrayLike) -> Array:
        """log P(X ≤ value)."""
        return stable.logcdf(value, *self._arguments)

    def icdf(self, q: ArrayLike) -> Array:
        """The quantile."""
        return stable.ppf(q, *self._arguments)

    @property
    def mean(self) -> Array:
        """The S1 location if α > 1. Otherwise ±∞ if β = ±1, and else NaN."""
        skew = self.beta if self.parameterization == "S0" else 0.0
        mean = self.loc - skew * self.scale * jnp.tan(jnp.pi / 2 * (self.alpha - 2))
        lacking = jnp.where(abs(self.beta) == 1, jnp.copysign(jnp.inf, self.beta), jnp.nan)
        return jnp.where(self.alpha > 1, mean, lacking)

    @property
    def variance(self) -> Array:
        """2·scale² if α = 2, and otherwise infinite."""
        variance = jnp.where(self.alpha == 2, 2 * self.scale**2, jnp.inf)
        return jnp.broadcast_to(variance, self.batch_shape)


class _StableS1(Stable):
    """NumPyro rebuilds a law from its class and its attributes, so S1 needs a class of its own."""

    def __init__(
        self,
        alpha: ArrayLike,
        beta: ArrayLike = 0.0,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        parameterization: str | None = None,
        *,
        validate_args: bool | None = None,
    ) -> None:
        if parameterization is None:  # rebuilt, so ``loc`` is the attribute
            loc = loc - stable.s1_drift(alpha, beta, scale)
        super().__init__(alpha, beta, loc, scale, "S1", validate_args=validate_args)
