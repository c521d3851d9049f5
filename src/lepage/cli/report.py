"""What a command shows and writes: one result, and whatever the command adds to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from lepage.cli.flags import as_flags
from lepage.inference.results import Result
from lepage.inference.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Plots = Mapping[str, Callable[..., "Figure"]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report(Result):
    """Made by ``compose``. A report on many fits has no ``result`` of its own."""

    result: Result | None = None
    shown: tuple[Summary, ...] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    plots: Plots = field(default_factory=dict)
    main_table: Callable[[], pd.DataFrame]

    def summary(self) -> Summary:
        parts = self.shown if self.result is None else (self.result.summary(), *self.shown)
        return Summary(
            parts[0].title,
            {name: value for part in parts for name, value in part.facts.items()},
            {caption: table for part in parts for caption, table in part.tables.items()},
            self._all_notes([note for part in parts for note in part.notes]),
        )

    def to_dict(self) -> dict[str, Any]:
        return self._added_to({} if self.result is None else self.result.to_dict())

    def headline(self) -> dict[str, Any]:
        return self._added_to({} if self.result is None else self.result.headline())

    def table(self) -> pd.DataFrame:
        return self.main_table()

    def _plots(self) -> Plots:
        own = {} if self.result is None else self.result._plots()
        return {**self.plots, **{kind: own[kind] for kind in own if kind not in self.plots}}

    def _added_to(self, record: dict[str, Any]) -> dict[str, Any]:
        return {**record, **self.record, "notes": self._all_notes(record.get("notes", ()))}

    def _all_notes(self, first: Sequence[str]) -> list[str]:
        return [as_flags(note) for note in dict.fromkeys([*first, *self.notes])]


def compose(
    result: Result,
    notes: Sequence[str] = (),
    *,
    shown: Summary | None = None,
    record: Mapping[str, Any] | None = None,
    plots: Plots | None = None,
    table: Callable[[], pd.DataFrame] | None = None,
    **facts: object,
) -> Report:
    """A result or report, with more to say.

    ``notes`` and ``facts`` go to both the summary and the JSON, ``shown`` (less its title) only to
    the summary, and ``record`` only to the JSON. ``plots`` come before the result's own, and
    ``table`` makes the main table in its place.
    """
    if not isinstance(result, Report):
        result = Report(n=result.n, params=result.params, result=result, main_table=result.table)
    return replace(
        result,
        notes=(*result.notes, *notes),
        shown=(*result.shown, *([] if shown is None else [shown]), Summary("", facts)),
        record={**result.record, **(record or {}), **facts},
        plots={**result.plots, **(plots or {})},
        main_table=table or result.main_table,
    )
