"""Threads for kernels that release the GIL.

Threads live for one call, so nothing is left to break after a fork or between concurrent callers.
Python cannot interrupt a kernel: long work calls kernels for a fraction of a second at a time,
with ``checkpoint()`` between the calls.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()  # ``stop`` is set while this thread works for a ``thread_map``


class _Abandoned(BaseException):
    """Another task of the same ``thread_map`` failed, or the user pressed Ctrl-C."""


def _unlock_properties() -> None:
    """In Python 3.11 each ``cached_property`` has a lock, which a fork can leave held for good."""
    modules = [module for name, module in sys.modules.items() if name.startswith("lepage.")]
    for kind in {v for module in modules for v in vars(module).values() if isinstance(v, type)}:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


if sys.version_info < (3, 12) and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_properties)


def thread_count() -> int:
    """The cores that this process may use, or ``LEPAGE_THREADS``; 1 inside a ``thread_map``."""
    if getattr(_local, "stop", None) is not None:
        return 1
    if setting := os.environ.get("LEPAGE_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"LEPAGE_THREADS must be a positive whole number, not {setting!r}")
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def one_thread() -> Iterator[None]:
    """Start no threads from this one, because whoever runs it has shared out the cores."""
    outer = getattr(_local, "stop", None)
    _local.stop = outer or threading.Event()
    try:
        yield
    finally:
        _local.stop = outer


def checkpoint() -> None:
    """End this task if its ``thread_map`` has been interrupted."""
    stop = getattr(_local, "stop", None)
    if stop is not None and stop.is_set():
        raise _Abandoned


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """``[function(item) for item in items]`` on all cores. The first error stops the rest."""
    tasks = list(items)
    count = min(thread_count(), len(tasks)) if len(tasks) > 1 else 1
    results: list[Any] = [None] * len(tasks)
    queue = iter(range(len(tasks)))

    def drain() -> None:
        for index in queue:
            checkpoint()
            results[index] = function(tasks[index])

    if count == 1:
        drain()
        return results
    stop = threading.Event()
    errors: list[BaseException] = []

    def work() -> None:
        _local.stop = stop
        try:
            drain()
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            _local.stop = None

    others = [threading.Thread(target=work, daemon=True) for _ in range(count - 1)]
    try:
        for thread in others:
            thread.start()
        work()
        for thread in others:
            thread.join()
    finally:
        stop.set()
    if errors:
        raise errors[0]
    return results


def blocks(size: int, block: int) -> list[slice]:
    """Cut ``range(size)`` into slices that do not depend on the number of threads."""
    return [slice(start, min(start + block, size)) for start in range(0, size, block)]
