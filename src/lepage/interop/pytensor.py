"""The stable law as PyTensor operations, for its C, Numba and JAX backends."""

from functools import cache, partial
from typing import Any

import numba
import numpy as np
from pytensor import tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.graph.rewriting.basic import in2out
from pytensor.link.numba.dispatch import numba_funcify
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify
from pytensor.tensor.random.op import RandomVariable

from lepage.numerics.compile import subroutine
from lepage.numerics.types import Floats
from lepage.stable import slopes
from lepage.stable.contour import tan_half_pi
from lepage.stable.sampling import one_draw

_DOMAIN = "a stable law needs 0 < alpha <= 2, -1 <= beta <= 1 and scale > 0"


class Standard(Op):
    """A function of ``stable.slopes``, by name. Its four outputs are that function's rows.

    The value and its gradient thus share one evaluation.
    """

    __props__ = ("name", "s1")

    def __init__(self, name: str, s1: bool) -> None:
        self.name, self.s1 = name, s1

    def __str__(self) -> str:
        return f"stable_{self.name}{{S{self.s1:d}}}"

    def make_node(self, *arguments: Any) -> Apply:
        tensors = [pt.as_tensor_variable(argument) for argument in arguments]
        like = pt.add(*tensors, np.float32(0))  # has the broadcast shape, and a float type
        inputs = [pt.atleast_Nd(tensor, n=like.ndim).astype(like.dtype) for tensor in tensors]
        return Apply(self, inputs, [like.type() for _ in range(4)])

    def rows(self, x: Floats, alpha: Floats, beta: Floats) -> tuple[Floats, ...]:
        """The outputs, as arrays even where they have no axis."""
        rows = getattr(slopes, self.name)(x, alpha, beta, self.s1, True)
        with np.errstate(over="ignore"):
            return tuple(np.asarray(row, x.dtype, "C") for row in rows)

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        for output, row in zip(outputs, self.rows(*inputs), strict=True):
            output[0] = row

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Any]:
        if not all(isinstance(g.type, DisconnectedType) for g in gradients[1:]):
            why = "The stable law has first derivatives only."
            return [grad_not_implemented(self, k, x, why) for k, x in enumerate(inputs)]
        return [
            pt.sum(gradients[0] * row, np.flatnonzero(x.broadcastable).tolist(), keepdims=True)
            for x, row in zip(inputs, outputs[1:], strict=True)
        ]

    L_op = pullback  # its name before PyTensor 3


class StableRV(RandomVariable):
    """origin + scale·Z for a standard Z in S0, given α, β, the origin and the scale."""

    s1 = False
    name = "stable"
    signature = "(),(),(),()->()"
    dtype = "floatX"
    _print_name = ("Stable", "\\operatorname{Stable}")

    @classmethod
    def rng_fn(cls, rng: Any, alpha: Any, beta: Any, origin: Any, scale: Any, size: Any) -> Floats:
        if not np.all(_is_valid(alpha, beta, scale)):
            raise ValueError(_DOMAIN)
        shape = np.broadcast(alpha, beta, origin, scale).shape if size is None else size
        return origin + scale * slopes.draws(alpha, beta, cls.s1, shape, rng)


class StableS1RV(StableRV):
    """The same with Z in S1."""

    s1 = True
    name = "stable_s1"
    _print_name = ("StableS1", "\\operatorname{StableS1}")


@subroutine
def _is_valid(alpha: Any, beta: Any, scale: Any) -> Any:
    return (alpha > 0) & (alpha <= 2) & (abs(beta) <= 1) & (scale > 0)


@numba_funcify.register(Standard)
def _standard_for_numba(op: Standard, node: Apply, **_: Any) -> Any:
    """By way of Python, which alone can build a missing tile."""
    rows, like = op.rows, node.outputs[0]
    kind = numba.types.UniTuple(numba.types.Array(getattr(numba, like.dtype), like.ndim, "C"), 4)

    @numba.njit
    def standard(x: Floats, alpha: Floats, beta: Floats) -> tuple[Floats, ...]:
        with numba.objmode(out=kind):
            out = rows(x, alpha, beta)
        return out  # noqa: RET504 (objmode names its result)

    return standard


@numba_core_rv_funcify.register(StableRV)
def _draw_for_numba(op: StableRV, node: Apply) -> Any:
    s1 = op.s1

    @numba.njit
    def draw(rng: Any, alpha: float, beta: float, origin: float, scale: float) -> float:
        if not _is_valid(alpha, beta, scale):
            raise ValueError(_DOMAIN)
        alpha = np.float64(alpha)
        shift, uniform = beta * tan_half_pi(alpha), rng.random()
        z = one_draw(alpha, shift, s1 and alpha != 1, uniform, rng.standard_exponential())
        return origin + scale * z

    return draw, None  # PyTensor's cache would not notice a change in lepage


@node_rewriter([Standard, StableRV])
def _on_compiling_for_jax(fgraph: Any, node: Apply) -> None:
    """Rewrites nothing. PyTensor's JAX backend changes JAX's precision, so it is loaded late."""
    _register_for_jax()


@cache
def _register_for_jax() -> None:
    from pytensor.link.jax.dispatch import jax_funcify
    from pytensor.link.jax.dispatch.random import jax_sample_fn

    from lepage.interop import jax

    @jax_funcify.register(Standard)
    def _(op: Standard, **_: Any) -> Any:
        return partial(jax.standard_rows, getattr(slopes, op.name), op.s1)

    @jax_sample_fn.register(StableRV)
    def _(op: StableRV, node: Apply) -> Any:
        form = "S1" if op.s1 else "S0"

        def draw(key: Any, size: Any, dtype: str, *values: Any) -> Any:
            alpha, beta, origin, scale = values
            shape = np.broadcast_shapes(*map(np.shape, values)) if size is None else size
            z = jax.sample(key, alpha, beta, parameterization=form, shape=tuple(map(int, shape)))
            return (origin + scale * z).astype(dtype)

        return draw


optdb.register("lepage_for_jax", in2out(_on_compiling_for_jax), "jax", overwrite_existing=True)
