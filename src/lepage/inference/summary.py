"""A summary: what a result says to a reader, as text or as HTML."""

import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from numbers import Integral, Real

import pandas as pd

WIDTH = 100


def show(value: object) -> str:
    """A cell as text: four significant digits, blank where missing, no control characters."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value) + 0.0  # which takes the sign from −0
        if number != number:
            return ""
        return f"{number:,.0f}" if 999.95 <= abs(number) < 1e15 else f"{number:#.4g}"
    if value is None or value is pd.NA:
        return ""
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in str(value))


def _cells(table: pd.DataFrame) -> list[list[str]]:
    if isinstance(table.index, pd.DatetimeIndex):  # without the time if it is always midnight
        table = table.set_axis(table.index.astype(str))
    header = [show(table.index.name), *map(show, table.columns)]
    return [header, *([show(cell) for cell in row] for row in table.itertuples(name=None))]


@dataclass(frozen=True, repr=False)
class Summary:
    """A title, facts by name, tables by caption, and notes in whole sentences."""

    title: str
    facts: Mapping[str, object] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        pad = max((len(name) for name in self.facts), default=0)
        facts = [f"  {show(name):<{pad}}  {show(value)}" for name, value in self.facts.items()]
        parts = ["\n".join([show(self.title), *facts])]
        for caption, table in self.tables.items():
            rows = _cells(table)
            first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
            lines = [
                "  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip()
                for row in rows
            ]
            parts.append("\n".join([show(caption), *lines]))
        if self.notes:
            wrap = textwrap.TextWrapper(WIDTH, initial_indent="- ", subsequent_indent="  ")
            parts.append("\n".join(wrap.fill(show(note)) for note in self.notes))
        return "\n\n".join(parts)

    def __contains__(self, text: str) -> bool:
        """Whether the summary says ``text``, wherever its lines happen to break."""
        return text in " ".join(repr(self).split())

    def _repr_html_(self) -> str:
        def tags(name: str, texts: Sequence[object]) -> str:
            return "".join(f"<{name}>{escape(show(text))}</{name}>" for text in texts)

        def body(rows: Sequence[Sequence[object]]) -> str:
            return "".join(f"<tr>{tags('th', row[:1])}{tags('td', row[1:])}</tr>" for row in rows)

        html = tags("h3", [self.title])
        html += f'<table class="facts">{body(list(self.facts.items()))}</table>'
        for caption, table in self.tables.items():
            header, *rows = _cells(table)
            html += f"{tags('h4', [caption])}<table><thead><tr>{tags('th', header)}</tr></thead>"
            html += f"<tbody>{body(rows)}</tbody></table>"
        # The classes stop notebooks from reading a user's dollar signs as mathematics.
        return (
            f'<div class="lepage tex2jax_ignore mathjax_ignore">{html}'
            f"<ul>{tags('li', self.notes)}</ul></div>"
        )
