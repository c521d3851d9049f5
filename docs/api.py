"""Writes docs/api.md from the docstrings: ``python docs/api.py``."""

import functools
import inspect
import re
from pathlib import Path

import lepage
from lepage.inference.results import Fit, Result
from lepage.models.model_fit import ModelFit
from lepage.numerics.law import ContinuousLaw, DiscreteLaw, Law

PAGE = Path(__file__).with_suffix(".md")
BASES = Law, ContinuousLaw, DiscreteLaw, Result, Fit, ModelFit


def signature(function):
    """Names and defaults only, which every Python version prints alike."""
    shown = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in ("self", "cls") and not name.startswith("_")
    ]
    return re.sub(r"<[^>]*>", "...", str(inspect.Signature(shown)))


def markdown(docstring, indent=""):
    """A NumPy-style docstring, with its parameters and attributes as a list."""
    sections = r"\n+(?:Parameters|Attributes)\n-+\n"
    text, *rest = re.split(sections, inspect.cleandoc(docstring).replace("``", "`"))
    entries = [
        f"{indent}- `{name.partition(' : ')[0]}`: {' '.join(about.split())}"
        for name, about in re.findall(r"^(\S.*)\n((?: .*\n?)+)", "\n".join(rest), re.M)
    ]
    if indent:  # within an item of a list
        return "\n".join([" ".join(text.split()), *entries])
    return "\n\n".join(filter(None, [text, "\n".join(entries)]))


def members(cls):
    """A line for each documented public member that the shared bases do not have."""
    lines = []
    for name in (name for name in dir(cls) if not name.startswith("_")):
        if any(hasattr(base, name) for base in cls.__mro__[1:] if base in BASES):
            continue
        member = inspect.getattr_static(cls, name)
        if isinstance(member, property | functools.cached_property):
            call = ""
        elif inspect.isroutine(member := getattr(cls, name)):
            call = signature(member)
        else:
            continue
        if member.__doc__ and not hasattr(tuple, name):
            lines.append(f"- `{name}{call}`: {markdown(member.__doc__, '  ')}")
    return "\n".join(lines)


def section(name, thing):
    made = not inspect.isclass(thing) or not (thing in BASES or issubclass(thing, Result))
    parts = [
        f"### {name}",
        f"`{name}{signature(thing)}`" if made else "",
        markdown(inspect.getdoc(thing)),
    ]
    if inspect.isclass(thing):
        parts.append(members(thing))
    return "\n\n".join(filter(None, parts))


def page():
    names = sorted((name for name in lepage.__all__ if not name.startswith("_")), key=str.lower)
    parts = [
        "# API reference",
        "Made from the docstrings by `python docs/api.py`. Every name is in `lepage`; the adapters "
        "are in [libraries.md](libraries.md).",
        " · ".join(f"[{name}](#{name.lower()})" for name in names),
        "## What all laws and results share",
        *(section(base.__name__, base) for base in BASES),
        "## Names",
        *(section(name, getattr(lepage, name)) for name in names),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
