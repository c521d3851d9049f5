"""Progress on standard error, for work that turns out to be long."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

DELAY = 0.7  # seconds before a bar appears: quick calls stay silent and never import Rich

_one_bar = threading.Lock()  # held by the outermost piece of work; those inside it show nothing


def _quiet() -> bool:
    return bool(os.environ.get("LEPAGE_QUIET")) or sys.stderr is None


@cache
def announce_compiling() -> None:
    """Say, once in a process, why this call is slow."""
    if not _quiet():
        print("lepage: compiling for this machine; later runs skip this step", file=sys.stderr)


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield ``advance(amount)``, which any thread may call.

    The bar shows in a terminal or a notebook, and is erased when the work ends.
    """
    watched = not _quiet() and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    if not (watched and _one_bar.acquire(blocking=False)):
        yield lambda amount: None
        return
    start, lock = time.monotonic(), threading.Lock()
    done = 0.0
    show: Callable[[float], None] | None = None

    def advance(amount: float) -> None:
        nonlocal done, show
        with lock:
            done += amount
            if show is None and time.monotonic() - start > DELAY:
                show = _open_bar(stack, description, total)
            if show is not None:
                show(done)

    with ExitStack() as stack:
        stack.callback(_one_bar.release)
        yield advance


def _open_bar(stack: ExitStack, description: str, total: float) -> Callable[[float], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = stack.enter_context(bar).add_task(escape(description), total=total)
    return lambda done: bar.update(task, completed=done)
