"""The states of a state-space model through time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lepage.numerics.types import Bools, Floats
from lepage.plots.figure import BLUE, GREY, ORANGE, RED, Figure, new_figure, plain
from lepage.plots.forecast import WIDE, time_axis

MOST_STATES = 4
MARGIN = 0.5  # how far the axis may reach past the bulk of the points, as a share of their range


def _mark_events(ax: Any, x: Any, points: Floats, jumps: Bools, outliers: Bools) -> None:
    """A line at each jump, and a dot on each outlier. A point beyond the axis is an arrow."""
    low, high = ax.get_ylim()
    ax.set_ylim(low, high)
    if jumps.any():
        style = {"color": RED, "linewidth": 0.6, "linestyle": ":", "zorder": 1}
        ax.vlines(x[jumps], low, high, label="jump", **style)
    sides = {".": (low <= points) & (points <= high), "^": points > high, "v": points < low}
    for marker, there in sides.items():
        for colour, chosen in (
            (ORANGE, there & outliers),
            (GREY, there & ~outliers & (marker != ".")),
        ):
            if not chosen.any():
                continue
            rows, columns = np.nonzero(chosen)
            label = "outlier" if marker == "." else None
            heights = np.clip(points[rows, columns], low, high)
            ax.plot(
                x[rows], heights, marker, color=colour, markersize=5, clip_on=False, label=label
            )


def plot_states(
    observed: pd.DataFrame,
    names: Sequence[str],
    bands: Sequence[Floats],
    level: float,
    chances: Sequence[Floats] | None,
    jumps: Bools,
    outliers: Bools,
) -> Figure:
    """A panel for each state, the first with the observations, and one for the ``chances``.

    ``bands`` are the median, low and high (time, state); ``chances`` are those of a jump and of an
    outlier (time, ·). The times of ``jumps`` and the ``outliers`` (time, series) are marked.
    """
    names = names[:MOST_STATES]
    figure, axes = new_figure(len(names) + (chances is not None), panel=(WIDE[0], 2.6))
    x = time_axis(axes[-1], observed.index)
    for k, (name, ax) in enumerate(zip(names, axes, strict=False)):
        median, low, high = (band[:, k] for band in bands)
        points = observed.to_numpy() if k == 0 else np.empty((len(x), 0))
        for label, column in zip(observed.columns, points.T, strict=False):
            ax.plot(x, column, ".", color=GREY, markersize=3, label=plain(label))
        ax.fill_between(
            x, low, high, color=BLUE, alpha=0.25, linewidth=0, label=f"{100 * level:g}%"
        )
        ax.plot(x, median, color=BLUE, linewidth=1.2, label="median")
        # One wild outlier, or an unknown first state, must not flatten the rest.
        bulk = np.nanquantile(np.c_[low, high, points], [0.02, 0.98])
        ends = min(bulk[0], median.min()), max(bulk[1], median.max())
        if (room := MARGIN * (ends[1] - ends[0])) > 0:
            ax.set_ylim(np.clip(ax.get_ylim(), ends[0] - room, ends[1] + room))
        ax.set_ylabel(plain(name))
        if k == 0:
            _mark_events(ax, x, points, jumps, outliers)
    if chances is not None:
        jump, outlier = (chance.max(axis=1) for chance in chances)
        for chance, colour, label in (outlier, ORANGE, "outlier"), (jump, BLUE, "jump"):
            axes[-1].vlines(x, 0, chance, color=colour, linewidth=1, label=label)
        axes[-1].set(ylim=(0, 1.02), ylabel="probability")
        axes[-1].legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    axes[0].legend(frameon=False, ncols=6, loc="lower right", bbox_to_anchor=(1, 0.97))
    for ax in axes[:-1]:
        ax.sharex(axes[-1])
        ax.tick_params(labelbottom=False)
    return figure
