"""The stable law as JAX functions, for ``jit``, ``vmap`` and first derivatives in every argument.

The arguments are those of ``lepage.Stable``, and broadcast. Parameters out of range give NaN.
The standard law is computed on the host in float64, and returned in the arguments' precision.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lepage.numerics.checks import check_choice
from lepage.numerics.extras import require
from lepage.numerics.types import Floats
from lepage.stable import slopes
from lepage.stable.law import PARAMETERIZATIONS

require("jax", extra="jax")

import jax  # noqa: E402
from jax import Array  # noqa: E402
from jax import numpy as jnp  # noqa: E402
from jax.experimental.buffer_callback import buffer_callback  # noqa: E402
from jax.typing import ArrayLike  # noqa: E402

from lepage.interop import xla  # noqa: E402

__all__ = ["cdf", "logcdf", "logpdf", "logsf", "pdf", "ppf", "sample", "sf"]


def _on_host(
    function: Callable[..., Floats], shape: tuple[int, ...], vmap_method: str, *arrays: Array
) -> Array:
    """A NumPy function's result, in the type of the last argument.

    On a CPU it works on XLA's own buffers. ``pure_callback``, which other devices need, copies them
    on the thread pool that is waiting for it: with one core, a large array then never arrives.
    """
    form = jax.ShapeDtypeStruct(shape, arrays[-1].dtype)

    @np.errstate(over="ignore")
    def compute(*given: Any) -> Any:
        return function(*map(np.asarray, given)).astype(form.dtype, copy=False)

    def fill(context: Any, out: Any, *given: Any) -> None:
        np.asarray(out)[...] = compute(*given)

    if jax.default_backend() == "cpu":
        return buffer_callback(fill, form, vmap_method=vmap_method)(*arrays)
    return jax.pure_callback(compute, form, *arrays, vmap_method=vmap_method)


def _rows(function: slopes.Function, s1: bool, derivatives: bool, *arrays: Array) -> Array:
    """One of the functions of ``slopes``."""
    shape = jnp.broadcast_shapes(*(a.shape for a in arrays))
    x, alpha, beta = arrays
    native = jax.default_backend() == "cpu" and alpha.dtype == beta.dtype == x.dtype
    native &= x.dtype in (np.float32, np.float64) and x.size >= slopes.MANY
    native = native and xla.installed_version() in xla.VERSIONS
    if native and function is slopes.log_density and alpha.size == beta.size == 1:
        return xla.log_density(
            x.reshape(shape), alpha.reshape(()), beta.reshape(()), s1, derivatives
        )

    def host(x: Floats, alpha: Floats, beta: Floats) -> Floats:
        rows = function(x, alpha, beta, s1, derivatives)
        mapped = x.ndim - len(shape)  # the axes of vmap, which come first
        return np.moveaxis(rows, 0, mapped) if mapped else rows

    aligned = (jnp.expand_dims(a, range(len(shape) - a.ndim)) for a in arrays)
    return _on_host(host, (4 if derivatives else 1, *shape), "expand_dims", *aligned)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _standard(function: slopes.Function, s1: bool, x: Array, alpha: Array, beta: Array) -> Array:
    return _rows(function, s1, False, x, alpha, beta)[0]


@partial(_standard.defjvp, symbolic_zeros=True)
def _standard_jvp(function: slopes.Function, s1: bool, primals: Any, tangents: Any) -> Any:
    value, *rows = _rows(function, s1, True, *primals)
    # A constant's term is left out: at an end of its range its derivative can be infinite.
    terms = zip(rows, tangents, strict=True)
    zero = jax.custom_derivatives.SymbolicZero
    return value, sum(row * step for row, step in terms if not isinstance(step, zero))


def standard_rows(function: slopes.Function, s1: bool, *arguments: ArrayLike) -> tuple[Array, ...]:
    """The outputs of PyTensor's operation. JAX drops whichever callback is not used."""
    arrays = [jnp.asarray(argument) for argument in arguments]
    derivatives = _rows(function, s1, True, *jax.lax.stop_gradient(arrays))[1:]
    return _standard(function, s1, *arrays), *derivatives


def s1_drift(alpha: Any, beta: Any, scale: Any) -> Array:
    """How far the standard law's 0 lies from the S1 location: not at all, unless α = 1."""
    return jnp.where(alpha == 1, 2 / np.pi * beta * scale * jnp.log(scale), 0)


def _prepare(parameterization: str, *arguments: ArrayLike) -> tuple[Any, ...]:
    """Whether S1, then x, α, β, the standard law's origin and the scale, in one float type."""
    s1 = check_choice("parameterization", parameterization, PARAMETERIZATIONS) == "S1"
    dtype = jnp.result_type(*map(jnp.asarray, arguments), float)
    x, alpha, beta, loc, scale = (jnp.asarray(value, dtype) for value in arguments)
    scale = jnp.where(scale > 0, scale, jnp.nan)
    if s1:
        loc = loc + s1_drift(alpha, beta, scale)
    return s1, x, alpha, beta, loc, scale


def _standardize(x: Array, loc: Array, scale: Array) -> Array:
    """(x − loc)/scale. An infinite x, as an open end of an interval, has no say in a gradient."""
    infinite = jnp.isinf(x)
    return jnp.where(infinite, x, (jnp.where(infinite, 0, x) - loc) / scale)


_compiled = partial(jax.jit, static_argnames="parameterization")


@_compiled
def logpdf(
    x: ArrayLike,
    alpha: ArrayLike,
    beta: ArrayLike = 0.0,
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    parameterization: str = "S0",
) -> Array:
    """The log-density."""
    s1, x, alpha, beta, loc, scale = _prepare(parameterization, x, alpha, beta, loc, scale)
    z = _standardize(x, loc, scale)
    return _standard(slopes.log_density, s1, z, alpha, beta) - jnp.log(scale)


@_compiled
def logcdf(
    x: ArrayLike,
    alpha: ArrayLike,
    beta: ArrayLike = 0.0,
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    parameterization: str = "S0",
) -> Array:
    """log P(X ≤ x)."""
    s1, x, alpha, beta, loc, scale = _prepare(parameterization, x, alpha, beta, loc, scale)
    return _standard(slopes.log_cdf, s1, _standardize(x, loc, scale), alpha, beta)


@_compiled
def logsf(
    x: ArrayLike,
    alpha: ArrayLike,
    beta: ArrayLike = 0.0,
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    parameterization: str = "S0",
) -> Array:
    """log P(X > x)."""
    s1, x, alpha, beta, loc, scale = _prepare(parameterization, x, alpha, beta, loc, scale)
    return _standard(slopes.log_cdf, s1, -_standardize(x, loc, scale), alpha, -beta)


@_compiled
def ppf(
    p: ArrayLike,
    alpha: ArrayLike,
    beta: ArrayLike = 0.0,
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    parameterization: str = "S0",
) -> Array:
    """The quantile."""
    s1, p, alpha, beta, loc, scale = _prepare(parameterization, p, alpha, beta, loc, scale)
    return loc + scale * _standard(slopes.quantile, s1, p, alpha, beta)


def pdf(*arguments: Any, **keywords: Any) -> Array:
    """The density; the arguments are those of ``logpdf``."""
    return jnp.exp(logpdf(*arguments, **keywords))


def cdf(*arguments: Any, **keywords: Any) -> Array:
    """P(X ≤ x); the arguments are those of ``logcdf``."""
    return jnp.exp(logcdf(*arguments, **keywords))


def sf(*arguments: Any, **keywords: Any) -> Array:
    """P(X > x); the arguments are those of ``logsf``."""
    return jnp.exp(logsf(*arguments, **keywords))


@partial(jax.jit, static_argnames=("parameterization", "shape"))
def sample(
    key: Array,
    alpha: ArrayLike,
    beta: ArrayLike = 0.0,
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    parameterization: str = "S0",
    *,
    shape: tuple[int, ...] | None = None,
) -> Array:
    """Exact draws, in the parameters' shape or in ``shape``, to which they must broadcast.

    A draw is differentiable as the quantile at a fixed probability.
    """
    s1, _, alpha, beta, loc, scale = _prepare(parameterization, 0.0, alpha, beta, loc, scale)
    own = jnp.broadcast_shapes(alpha.shape, beta.shape, loc.shape, scale.shape)
    size = own if shape is None else shape
    if jnp.broadcast_shapes(own, size) != size:
        raise ValueError(f"shape {size} does not hold parameters of shape {own}")

    def host(seed: Any, alpha: Floats, beta: Floats) -> Floats:
        return slopes.draws(alpha, beta, s1, size, np.random.default_rng(seed))

    seed = jax.random.bits(key, (4,), "uint32")
    z = _on_host(host, size, "sequential", seed, *jax.lax.stop_gradient((alpha, beta)))
    return loc + scale * _standard(slopes.follow, s1, z, alpha, beta)
