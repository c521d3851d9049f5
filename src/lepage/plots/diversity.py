"""The figures of diversity, from its tables."""

from collections.abc import Hashable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from lepage.inference.summary import show
from lepage.plots.figure import BLUE, COLOURS, GREY, Figure, figure_on, plain
from lepage.plots.species import count_ticks

ORDERS = {0: ": richness", 1: ": Shannon diversity", 2: ": Simpson diversity"}
MARKERS = "os^Dv"  # with the six colours, they tell thirty samples apart
MAX_LABELS = len(COLOURS) * len(MARKERS)
BANDS = 10  # beyond so many the bands are paler, so that together they hide no curve
HIGH = 0.95  # if all samples reach this coverage, an even axis would crowd them at its end
LETTERS, HANDLE = 12, 8  # letters in an inch of a legend, and those that a handle is worth


def plot_diversity(
    table: pd.DataFrame,
    own: Mapping[Hashable, int],
    against: str,
    units: bool,
    level: float,
    ax: Any = None,
) -> Figure:
    """A panel for each order: solid up to each sample's ``own`` size, and dashed beyond it."""
    orders = table.groupby("q", sort=False)
    figure, axes = figure_on(ax, len(orders), (4.0, 3.7))
    shared = len(set(axes)) < len(orders)
    styles = dict(zip(list(own)[:MAX_LABELS], zip(cycle(COLOURS), cycle(MARKERS)), strict=False))
    shade = 0.2 * min(BANDS / len(own), 1)
    for axis, (q, rows) in zip(axes, orders, strict=True):
        for name, curve in rows.groupby("sample", sort=False, dropna=False):
            x, y, sizes = curve[against], curve["estimate"], curve["size"]
            if name not in styles:
                axis.plot(x, y, color=GREY, lw=0.5, alpha=0.5, zorder=1)
                continue
            colour, marker = styles[name]
            axis.fill_between(x, curve["low"], curve["high"], color=colour, alpha=shade, lw=0)
            axis.plot(x[sizes <= own[name]], y[sizes <= own[name]], color=colour)
            axis.plot(x[sizes >= own[name]], y[sizes >= own[name]], "--", color=colour)
            axis.plot(x[sizes == own[name]], y[sizes == own[name]], marker, color=colour)
            if shared:
                axis.annotate(f" q = {q:g}", (x.iloc[-1], y.iloc[-1]), color=colour, va="center")
        size, drawn = "units" if units else "draws", table if shared else rows
        axis.set(
            title="Hill numbers" if shared else f"q = {q:g}{ORDERS.get(q, '')}",
            xlabel=size if against == "size" else "sample coverage",
            xlim=(0, table["size"].max() * (1.15 if shared else 1.02) if against == "size" else 1),
            # A band at a coverage that is hardly reached would flatten every curve.
            ylim=(0, 1.05 * min(drawn["high"].max(), 2 * drawn["estimate"].max())),
        )
        if (
            against == "coverage"
            and (reached := table.groupby("sample")["coverage"].max()).min() > HIGH
        ):
            _stretch(axis, reached.max())
        count_ticks(axis.yaxis, *([axis.xaxis] if against == "size" else []))
    axes[0].set_ylabel("effective number of species")
    named = list(styles.items())
    handles = [Line2D([], [], color=colour, marker=marker) for _, (colour, marker) in named]
    handles += [Line2D([], [], color=GREY, ls="--"), Line2D([], [], color=GREY, lw=8, alpha=0.3)]
    labels = [plain(show(str(name))) for name, _ in named]
    labels += ["extrapolated", f"{100 * level:g}% band for the community"]
    title = (
        f"the first {len(named)} of {len(own):,} samples; the rest are grey"
        if len(own) > len(named)
        else None
    )
    if ax is None:
        columns = _legend_columns(labels, figure.get_figwidth())
        figure.set_figheight(figure.get_figheight() + 0.22 * ((len(labels) - 1) // columns))
        place: dict[str, Any] = {"loc": "outside lower center", "ncols": columns}
        figure.legend(handles, labels, title=title, frameon=False, **place)
    else:
        axes[-1].legend(handles, labels, title=title, frameon=False)
    return figure


def _stretch(axis: Any, last: float) -> None:
    """Give each further 9 of the coverage the same length."""
    nines = min(-np.log10(max(1 - last, 1e-9)) + 0.1, 6)
    axis.set_xscale(
        "function", functions=(lambda c: -np.log10(np.maximum(1 - c, 1e-9)), lambda x: 1 - 0.1**x)
    )
    ticks = 1 - 0.1 ** np.arange(0, nines, 1 + (nines > 4))
    if ticks.size < 3:  # too few to read the axis by
        ticks = np.array([c for c in (0, 0.5, 0.8, 0.9, 0.95, 0.98) if c < 1 - 0.1**nines])
    axis.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_xlim(0, 1 - 0.1**nines)


def _legend_columns(labels: list[str], inches: float) -> int:
    """The most columns in which these labels fit."""
    widths = [len(label) + HANDLE for label in labels]
    for columns in range(len(labels), 1, -1):
        if sum(map(max, np.array_split(widths, columns))) <= LETTERS * inches:
            return columns
    return 1


def plot_shared(curve: pd.DataFrame, level: float, ax: Any = None) -> Figure:
    """The species found in both samples, as both grow by the same factor."""
    figure, (axis,) = figure_on(ax)
    label = f"{100 * level:g}% band for continuing these samples"
    axis.fill_between(curve.index, curve["low"], curve["high"], alpha=0.2, lw=0, label=label)
    axis.plot(curve["shared"], "--", color=BLUE, label="forecast")
    axis.plot(curve["shared"].iloc[:1], "o", color="black", label="seen")
    axis.set(
        title="Shared species",
        xlabel="multiple of both samples' sizes",
        ylabel="species found in both",
        ylim=(0, None),
    )
    count_ticks(axis.yaxis)
    axis.legend(frameon=False, loc="lower right")
    return figure
