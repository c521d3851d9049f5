"""The ``lepage`` command. A command's module is imported only when it runs."""

import os
import sys
import warnings
from io import TextIOWrapper
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter, UnknownCommandError

from lepage import __version__
from lepage.cli.flags import as_flags, running
from lepage.numerics.extras import MissingExtra

COMMANDS = {
    "demo": "Show what stable noise changes against least squares, on real data.",
    "regress": "Regression with heavy-tailed noise.",
    "fit": "Fit a stable law to a column, with value at risk and expected shortfall.",
    "forecast": "Autoregression with heavy-tailed noise, and its forecast.",
    "filter": "Track a level through jumps and outliers.",
    "species": "Forecast the new species that more sampling will find.",
    "cluster": "Cluster rows and estimate their density.",
    "growth": "Output against innovations in the Pitman–Yor growth model.",
}
BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141  # exit statuses; the last two as shells give them


def _app() -> App:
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
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends with one line and status 2."""
    app, typed = _app(), sys.argv[1:] if arguments is None else arguments
    running.app, running.arguments = app, typed
    if isinstance(sys.stdout, TextIOWrapper):  # a console that lacks α must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}")  # type: ignore[assignment]
            try:
                app(typed, exit_on_error=False, print_error=False)
            finally:
                sys.stdout.flush()
    except UnknownCommandError as error:  # whose own message would import every command
        name = (error.unused_tokens or [""])[0]
        _stop(f"there is no command {name!r}; the commands are {', '.join(COMMANDS)}", BAD_INPUT)
    except (ValueError, MissingExtra, CycloptsError) as error:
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


def _say(message: str) -> None:
    message = as_flags(message)
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in " ".join(message.split()))
    print(f"lepage: {line}", file=sys.stderr)


def _stop(message: str, status: int) -> NoReturn:
    _say(message)
    sys.exit(status)
