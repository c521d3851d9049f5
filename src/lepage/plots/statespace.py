"""The states of a state-space model through time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lepage.numerics.types import Floats
from lepage.plots.figure import BLUE, GREY, ORANGE, Figure, new_figure, plain
from lepage.plots.forecast import WIDE, time_axis

MOST_STATES = 4
MARGIN = 0.5  # how far the axis may reach past the bulk of the points, as a share of their range


def plot_states(
    observed: pd.DataFrame,
    names: Sequence[str],
    bands: Sequence[Floats],
    level: float,
    chances: Sequence[Floats] | None,
) -> Figure:
    """A panel for each state, the first with the observations, and one for the ``chances``.

    ``bands`` are the median, low and high (time, state); ``chances`` are those of a jump and of an
    outlier (time, ·).
    """
    names = names[:MOST_STATES]
    figure, axes = new_figure(len(names) + (chances is not None), panel=(WIDE[0], 2.6))
    x = time_axis(axes[-1], observed.index)
    for k, (name, ax) in enumerate(zip(names, axes, strict=False)):
        median, low, high = (band[:, k] for band in bands)
        points = observed.to_numpy() if k == 0 else np.empty((len(x), 0))
        for label, column in zip(observed.columns, points.T, strict=False):
            ax.plot(x, column, ".", color=GREY, markersize=3, label=plain(label))
        if chances is not None and k == 0 and points.shape[1] == chances[1].shape[1]:
            rows, columns = np.nonzero(chances[1] > 0.5)
            ax.plot(x[rows], points[rows, columns], ".", color=ORANGE, markersize=5)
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
