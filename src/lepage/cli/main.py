"""The ``lepage`` command. Nothing slow is imported before Ctrl-C can be caught."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import NoReturn

from lepage import __version__
from lepage.cli.flags import as_flags, running
from lepage.numerics.extras import MissingExtra

COMMANDS = {
    "demo": "Show what stable noise changes against least squares, on real data.",
    "regress": "Regression with heavy-tailed noise.",
    "fit": "Fit a stable law to a column, with value at risk and expected shortfall.",
    "forecast": "Forecast a series and its risk, with seasons, trend and volatility.",
    "portfolio": "Value at risk and expected shortfall of a portfolio, and each holding's part.",
    "predict": "Predict new rows from a saved fit.",
    "table": "Print saved fits side by side, as text or LaTeX.",
    "filter": "Track a level through jumps and outliers.",
    "species": "Forecast the new species that more sampling will find.",
    "cluster": "Cluster rows and estimate their density.",
    "growth": "Output against innovations in the Pitman–Yor growth model.",
}
RARELY = 1_000_000  # new objects between collections; the imports make about half as many
BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141  # exit statuses; the last two as shells give them


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends with one line and status 2."""
    if arguments is None:  # the process is ours. Its objects are mostly modules', and never garbage
        gc.set_threshold(RARELY)
        atexit.register(gc.freeze)
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, TextIOWrapper):  # a console that lacks α must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _interrupts(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}")  # type: ignore[assignment]
            try:
                _run(sys.argv[1:] if arguments is None else arguments)
            finally:
                sys.stdout.flush()
    except (ValueError, MissingExtra) as error:
        _stop(str(error), BAD_INPUT)
    except MemoryError:
        _stop("this job needs more memory than the machine has", BAD_INPUT)
    except KeyboardInterrupt:
        _stop("interrupted", INTERRUPTED)
    except OSError as error:  # from a standard stream; files are reported where they are opened
        # Python flushes once more on exit, so aim that elsewhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # the reader has what it wanted
            sys.exit(BROKEN_PIPE)
        _stop(str(error), BAD_INPUT)


def _run(arguments: list[str]) -> None:
    from cyclopts import App, CycloptsError, Parameter, UnknownCommandError

    app = App(
        name="lepage",
        help="Inference where averages mislead.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_none",
        suppress_keyboard_interrupt=False,
    )
    for name, description in COMMANDS.items():
        app.command(f"lepage.cli.{name}:{name}", name=name, help=description)
    running.app, running.arguments = app, arguments
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except UnknownCommandError as error:  # whose own message would import every command
        name = (error.unused_tokens or [""])[0]
        _stop(f"there is no command {name!r}; the commands are {', '.join(COMMANDS)}", BAD_INPUT)
    except CycloptsError as error:
        _stop(str(error), BAD_INPUT)


@contextmanager
def _interrupts() -> Iterator[None]:
    """Whatever fails after Ctrl-C was interrupted: imports turn it into errors of other kinds."""
    pressed = []

    def handle(*_: object) -> None:
        pressed.append(True)
        raise KeyboardInterrupt

    ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    ours &= threading.current_thread() is threading.main_thread()
    try:
        if ours:
            signal.signal(signal.SIGINT, handle)
        yield
    except Exception:
        if pressed:
            raise KeyboardInterrupt from None
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _say(message: str) -> None:
    message = as_flags(message)
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in " ".join(message.split()))
    print(f"lepage: {line}", file=sys.stderr)


def _stop(message: str, status: int) -> NoReturn:
    _say(message)
    sys.exit(status)
