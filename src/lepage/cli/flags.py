"""Python arguments in errors and notes, spelt as the running command's flags.

Code outside ``cli`` names an option as a Python user would type it, between backticks:
`by=`, `returns=True`, `layout='labels'`, `rows=(2, 40)`; or a method, `clustered('firm')`.
"""

import ast
import re
import shlex
from contextlib import suppress
from functools import cache, partial
from types import SimpleNamespace

_ARGUMENT = re.compile(r"`([a-z_]+)(?:=|(?=\('))([^`]*)`")

# A saved fit's notes name the options of the command that made it.
_SAVING, _LOADING = ("regress", "fit", "forecast"), ("predict", "table")

running = SimpleNamespace(app=None, arguments=[])  # set by ``main``


def command_line() -> str:
    """The running command, as a shell would take it."""
    return shlex.join(["lepage", *running.arguments])


def as_flags(text: str) -> str:
    """The text, with a flag for each argument that the running command has as an option."""
    if not (_ARGUMENT.search(text) and running.arguments and running.arguments[0] in running.app):
        return text
    command = running.arguments[0]
    return _ARGUMENT.sub(partial(_flag, [command, *(_SAVING if command in _LOADING else ())]), text)


@cache
def _flags_of(command: str) -> set[str]:
    options = running.app[command].assemble_argument_collection(parse_docstring=False)
    return {name for one in options for name in one.names}


def _flag(commands: list[str], argument: re.Match[str]) -> str:
    flag = "--" + argument[1].replace("_", "-")
    if not any(flag in _flags_of(command) for command in commands):
        return argument[0]
    with suppress(ValueError, SyntaxError):
        value = ast.literal_eval(argument[2])
        if isinstance(value, bool):
            return flag if value else f"{flag}=false"
        values = value if isinstance(value, list | tuple) else [value]
        return shlex.join([flag, *map(str, values)])
    return f"{flag} {argument[2]}".rstrip()
