"""The compile policy: every compiled function in the package goes through this module.

``kernel`` is for functions that Python calls, ``subroutine`` and ``inline`` for those that only
other compiled code calls: they get no Python wrapper, which halves their compile time. All
release the GIL, divide by zero as NumPy does, and keep NaN and infinity meaningful.

Numba's own cache goes stale when a callee in another file changes. Ours lives in a folder named
by a hash of the module's source and of every lepage module that it imports at its top, directly
or not. The hash covers the CPU too: Numba writes index and code apart, so machines that shared a
folder could load each other's code. Without a writable folder, kernels are compiled in each
process; damaged files are replaced.
"""

import hashlib
import os
import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_origin

import numba
import numpy as np
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from lepage.numerics.interrupts import guarded
from lepage.numerics.pipeline import KernelCompiler, SubroutineCompiler
from lepage.numerics.progress import announce_compiling

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from lepage\.([\w.]+) import (.*)", re.MULTILINE)
_BOUNDS_CHECK = bool(numba.config.BOUNDSCHECK)
_EXACT = {"error_model": "numpy", "fastmath": {"contract"}}
# Sums vectorise only if they may be reordered, which would undo compensated arithmetic.
_REORDERED = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

# A fork waits for any thread that is compiling: the child would inherit a lock that nobody frees.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A module's text and the lepage modules that it imports."""
    text = path.read_bytes()
    names = []
    for module, members in _IMPORT.findall(text):
        names += [module, *(module + b"." + member for member in re.findall(rb"\w+", members))]
    paths = (_PACKAGE.joinpath(*name.decode().split(".")).with_suffix(".py") for name in names)
    return text, [path for path in paths if path.is_file()]


@cache
def cache_folder(path: Path) -> str:
    """The folder for whatever is computed from this module. It may not exist yet."""
    reached = [path]
    for module in reached:
        reached += [found for found in dict.fromkeys(_source(module)[1]) if found not in reached]
    digest = hashlib.sha256(b"".join(_source(module)[0] for module in reached))
    cpu = cpu_target.target_context.codegen().magic_tuple()  # system, model and instruction sets
    digest.update(f"{numba.__version__} {_BOUNDS_CHECK} {cpu}".encode())
    root = os.environ.get("LEPAGE_CACHE") or platformdirs.user_cache_dir("lepage")
    return os.path.join(root, f"{path.stem}-{digest.hexdigest()[:16]}")


class _Locator(caching.InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return cache_folder(Path(self._py_file))

    def get_source_stamp(self) -> str:
        return ""  # the folder's name is the stamp

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> "_Locator":
        return cls(py_func, py_file)  # the folder is made on saving, not on import


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        data = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(data), data

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, data = payload
        if zlib.crc32(data) != checksum:
            raise ValueError("the cached machine code is damaged")
        return super().rebuild(target_context, pickle.loads(data))


class _Cache(caching.FunctionCache):
    _impl_class = _Storage

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all its lowering rules and SciPy's BLAS, which takes longer
        # than the rest of our start-up. Finished machine code needs only the allocator.
        rtsys.initialize(target_context)
        try:
            if (found := self._load_overload(sig, target_context)) is not None:
                return found
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
        announce_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # no room, no permission, or a damaged index that must stay
            super().save_overload(sig, data)


class _Kernel(CPUDispatcher):
    def compile(self, sig: Any) -> Any:
        return guarded(super().compile, sig)


class _GuardedKernel(_Kernel):
    """One that takes a Generator or returns a tuple: see ``interrupts``."""

    def __call__(self, *arguments: Any) -> Any:
        return guarded(super().__call__, *arguments)


class _InnerKernel(_Kernel):
    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.__name__} has no wrapper: only compiled code can call it")


def _compile(function: Any, options: dict[str, Any]) -> Any:
    options = {"nogil": True, "no_cfunc_wrapper": True} | options
    compiled = numba.njit(function, pipeline_class=KernelCompiler, **options)
    if not numba.config.DISABLE_JIT:
        kinds = function.__annotations__
        fragile = np.random.Generator in kinds.values() or get_origin(kinds.get("return")) is tuple
        compiled.__class__ = _GuardedKernel if fragile else _Kernel
        if options.get("no_cpython_wrapper"):
            compiled.__class__ = _InnerKernel
        compiled._cache = _Cache(function)
    return compiled


def kernel(function: F) -> F:
    """Compile on first call and cache. Call it with one signature only."""
    return _compile(function, _EXACT)


def summing_kernel(function: F) -> F:
    """A ``kernel`` whose sums may be reordered, so that they vectorise."""
    return _compile(function, _REORDERED)


def lean_kernel(function: F) -> F:
    """A ``summing_kernel`` that is like a ``lean_subroutine``."""
    return _compile(function, _REORDERED | {"_nrt": False})


def inner_kernel(function: F) -> F:
    """A ``lean_kernel`` that only compiled code calls, and that so needs no wrapper for Python."""
    return _compile(function, _REORDERED | {"_nrt": False, "no_cpython_wrapper": True})


def callback(function: F) -> F:
    """A ``kernel`` that C code can call too."""
    return _compile(function, _EXACT | {"no_cfunc_wrapper": False})


def _link(function: Any, **options: Any) -> Any:
    return register_jitable(pipeline_class=SubroutineCompiler, **options)(function)


def subroutine(function: F) -> F:
    """Compile as a part of the kernels that call it. From Python it runs uncompiled."""
    return _link(function, **_EXACT)


def lean_subroutine(function: F) -> F:
    """A ``subroutine`` that makes no array, nor do those it calls, and so counts no references.

    Each slice or tuple of arrays otherwise costs atomic operations, which add up in short calls.
    """
    return _link(function, _nrt=False, **_EXACT)


def allocating_subroutine(function: F) -> F:
    """A ``subroutine`` that may make arrays though a lean function calls it."""
    return _link(function, _nrt=True, **_EXACT)


def summing_subroutine(function: F) -> F:
    """A ``subroutine`` whose sums may be reordered, so that they vectorise."""
    return _link(function, **_REORDERED)


def lean_summing_subroutine(function: F) -> F:
    """A ``summing_subroutine`` that is like a ``lean_subroutine``."""
    return _link(function, _nrt=False, **_REORDERED)


def inline(function: F) -> F:
    """A ``subroutine`` that is always inlined, so that the loop around it can vectorise."""
    return _link(function, forceinline=True, **_EXACT)


def lean_inline(function: F) -> F:
    """An ``inline`` that is like a ``lean_subroutine``."""
    return _link(function, _nrt=False, forceinline=True, **_EXACT)
