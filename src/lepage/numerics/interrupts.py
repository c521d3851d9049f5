"""Ctrl-C at the moments when Numba cannot take it.

Python raises KeyboardInterrupt in whichever Python code runs next. If Numba's or LLVM's machine
code called that code, the exception is not passed on: unpacking a Generator crashes the process,
packing a tuple of arrays raises SystemError, and the compiler prints a traceback and carries on.
Nor is it passed on from a finaliser. And if it cuts short a call to LLVM, a module is freed twice.
"""

import ctypes
import os
import signal
import threading
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

_FRAGILE = ("ctypes", "llvmlite.binding", "numba.core.serialize")

# ``signal.signal`` also replaces the process's native handler, which may be another library's
# (Polars has one). Only sigaction can save and restore that.
_sigaction = ctypes.PyDLL(None).sigaction if os.name == "posix" else lambda *_: 0
_Action = ctypes.c_uint64 * 32  # room for any system's struct sigaction; Linux's takes 19


def _fragile(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_FRAGILE)


def guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    """``function(*arguments)``. A Ctrl-C that lands in such code waits until it returns."""
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)  # only the main thread sees signals
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):
        return function(*arguments)
    waiting = leaving = False
    raised: list[BaseException] = []

    def hold(number: int, frame: FrameType | None) -> None:
        nonlocal waiting
        if leaving or any(_fragile(each) for each, _ in traceback.walk_stack(frame)):
            waiting = True
            return
        try:
            handler(number, frame)
        except BaseException as error:
            raised.append(error)
            raise

    native = _Action()
    _sigaction(signal.SIGINT, None, native)
    try:
        signal.signal(signal.SIGINT, hold)
        result = function(*arguments)
        if raised:  # in a finaliser, whose exceptions Python drops
            raise raised[0]
        return result
    finally:
        leaving = True  # an interrupt from here on would leave our handler in place
        try:
            signal.signal(signal.SIGINT, handler)
        finally:
            _sigaction(signal.SIGINT, native, None)
        if waiting:
            handler(signal.SIGINT, None)
