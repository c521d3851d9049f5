"""The stable log-density at one (α, β) as a native XLA call, for a sampler's inner loop.

A Python callback costs more than the density of 3,000 points. This handler is compiled code that
speaks the C interface of XLA's foreign functions (xla/ffi/api/c_api.h), in the versions whose
structures it knows. It turns to Python for whatever the tiles at hand do not serve.
"""

import _thread
import ctypes
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from llvmlite import binding, ir
from numba import carray, types
from numba.core import cgutils
from numba.core.types.function_type import CompileResultWAP
from numba.extending import intrinsic

from lepage.numerics.compile import callback, subroutine
from lepage.numerics.types import Ints
from lepage.stable import slopes, tiles
from lepage.stable.reading import read_tile
from lepage.stable.tiles import MIN_ALPHA, POOL, STARTS

TARGET = "lepage_stable_log_density"
SINGLE_TOLERANCE = 1e-7  # the rounding of a float32

# Those of JAX 0.8 to 0.10. Compare the header with the places below before adding another.
VERSIONS = (0, 1), (0, 2), (0, 3)
# Places in the interface's structures, in words of eight bytes.
_EXTENSION, _ARGUMENTS, _RESULTS = 1, 9, 14  # of a call frame
_KIND, _METADATA = 1, 3  # of an extension
_VERSION = 3  # of the metadata: the major and the minor version, as two halves
_DATA, _RANK, _SHAPE = 3, 4, 5  # of a buffer
_TYPE, _FLOAT32, _ASKS_FOR_METADATA = 2, 11, 1
_version = np.zeros(2, np.int32)  # the installed one, which XLA asks the handler for

_STARTS_SIZE, _POOL_SIZE = len(STARTS), len(POOL)
_in_python = types.ExternalFunction("lepage_xla_in_python", types.void(*[types.int64] * 9))


@intrinsic
def _pointer(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


@intrinsic(prefer_literal=True)
def _symbol(typing: Any, name: Any) -> Any:
    """An address that is filled in on loading, so that cached code holds none."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.GlobalVariable(builder.module, ir.IntType(8), name.literal_value)

    return types.voidptr(name), generate


@subroutine
def _words(address: int, count: int) -> Ints:
    return carray(_pointer(address), count, np.int64)


@subroutine
def _size(buffer: Ints) -> int:
    size = 1
    for length in _words(buffer[_SHAPE], buffer[_RANK]):
        size *= length
    return size


@subroutine
def _fill(
    x: Ints, alpha: Ints, beta: Ints, s1: bool, out: Ints, kind: Any, tolerance: float
) -> bool:
    """Each of the batches that vmap makes has its own (α, β). False leaves the work to Python."""
    count = _size(alpha)
    size, rows = _size(x) // count, _size(out) // _size(x)
    alphas, betas = (
        carray(_pointer(alpha[_DATA]), count, kind),
        carray(_pointer(beta[_DATA]), count, kind),
    )
    points = carray(_pointer(x[_DATA]), (count, size), kind)
    results = carray(_pointer(out[_DATA]), (count, rows, size), kind)
    starts = carray(_symbol("lepage_tile_starts"), _STARTS_SIZE, np.int64)
    pool = carray(_symbol("lepage_tile_pool"), _POOL_SIZE, np.float64)
    for k in range(count):
        a, b, value = np.float64(alphas[k]), np.float64(betas[k]), results[k, 0]
        if not (MIN_ALPHA <= a <= 2 and abs(b) <= 1):
            return False
        if not read_tile(starts, pool, a, b, s1, points[k], results[k], tolerance):
            return False
        infinite = False
        for i in range(size):
            infinite |= value[i] == -math.inf
        if infinite:
            return False
    return True


@callback
def _handler(address: int) -> int:
    """From a call frame with x, α, β and whether x is in S1, to the null pointer of success."""
    if address == 0:  # the call that compiles it
        return 0
    frame = _words(address, _RESULTS + 1)
    if frame[_EXTENSION]:
        extension = _words(frame[_EXTENSION], _METADATA + 1)
        if np.int32(extension[_KIND]) == _ASKS_FOR_METADATA:
            version = carray(_symbol("lepage_xla_version"), 1, np.int64)[0]
            _words(extension[_METADATA], _VERSION + 1)[_VERSION] = version
            return 0
    given, out = _words(frame[_ARGUMENTS], 4), _words(_words(frame[_RESULTS], 1)[0], _SHAPE + 1)
    x, alpha, beta = (
        _words(given[0], _SHAPE + 1),
        _words(given[1], _SHAPE + 1),
        _words(given[2], _SHAPE + 1),
    )
    if _size(out) == 0:
        return 0
    s1 = carray(_pointer(_words(given[3], _DATA + 1)[_DATA]), 1, np.int32)[0] != 0
    single = np.int32(out[_TYPE]) == _FLOAT32
    if single:
        done = _fill(x, alpha, beta, s1, out, np.float32, SINGLE_TOLERANCE)
    else:
        done = _fill(x, alpha, beta, s1, out, np.float64, tiles.TOLERANCE)
    if not done:
        # An error in Python cannot pass through XLA. ctypes prints it, and these NaNs remain.
        width = 4 if single else 8
        carray(_pointer(out[_DATA]), width * _size(out), np.int8)[:] = -1
        sizes = _size(x), _size(alpha), _size(out)
        _in_python(width, s1, x[_DATA], alpha[_DATA], beta[_DATA], out[_DATA], *sizes)
    return 0


@ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 9)
def _fill_in_python(
    width: int, s1: int, x: int, alpha: int, beta: int, out: int, points: int, count: int, size: int
) -> None:
    def array(address: int, length: int) -> Any:
        memory = (ctypes.c_char * (width * length)).from_address(address)
        return np.frombuffer(memoryview(memory), f"f{width}").reshape(count, -1)

    results = array(out, size).reshape(count, size // points, -1)
    try:
        arguments = array(x, points), array(alpha, count), array(beta, count)
        with np.errstate(over="ignore"):
            results[...] = slopes.log_density(*arguments, bool(s1), size > points).swapaxes(0, 1)
    except KeyboardInterrupt:
        _thread.interrupt_main()


@cache
def installed_version() -> tuple[int, ...]:
    """The interface's major and minor version; empty if this build of JAX has no header."""
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h")
    text = header.read_text(encoding="utf-8") if header.is_file() else ""
    return tuple(map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", text)))


@cache
def _register() -> None:
    _version[:] = installed_version()
    binding.add_symbol("lepage_xla_version", _version.ctypes.data)
    binding.add_symbol("lepage_tile_starts", STARTS.ctypes.data)
    binding.add_symbol("lepage_tile_pool", POOL.ctypes.data)
    binding.add_symbol(_in_python.symbol, ctypes.cast(_fill_in_python, ctypes.c_void_p).value)
    _handler(0)
    compiled: Any = _handler
    address = CompileResultWAP(next(iter(compiled.overloads.values()))).address
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(ctypes.c_void_p(address)), "cpu")


def log_density(
    x: jax.Array, alpha: jax.Array, beta: jax.Array, s1: bool, derivatives: bool
) -> jax.Array:
    """The rows of ``slopes.log_density``, for scalar α and β of the same float type as x."""
    _register()
    form = jax.ShapeDtypeStruct((4 if derivatives else 1, *x.shape), x.dtype)
    call = jax.ffi.ffi_call(TARGET, form, vmap_method="broadcast_all")
    return call(x, alpha, beta, np.int32(s1))
