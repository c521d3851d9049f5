"""The effects of groups, in order of size."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from lepage.plots.figure import BLUE, GREY, SKY, Figure, new_figure, plain

LABELLED = 40  # groups whose names fit along an axis
SHOWN = 400  # groups that can be told apart, from evenly spaced ranks
ENDS = 20  # groups at either end, which are always shown


def plot_effects(panels: Mapping[str, pd.DataFrame]) -> Figure:
    """For each title, a frame of the groups' estimates and the two ends of their intervals."""
    columns = min(len(panels), 2 if len(panels) == 4 else 3)
    named = max(len(table) * (len(table) <= LABELLED) for table in panels.values())
    size = 4.2, max(3.4, 0.9 + 0.14 * named)
    figure, axes = new_figure(math.ceil(len(panels) / columns), columns, size)
    for ax in axes[len(panels) :]:
        ax.remove()
    for ax, (title, table) in zip(axes, panels.items(), strict=False):
        table, ranks = table.sort_values(table.columns[0]), np.arange(len(table))
        even = np.linspace(0, len(table) - 1, SHOWN).round().astype(int)
        ranks = np.unique(np.r_[ranks[:ENDS], even, ranks[-ENDS:]])
        estimates, low, high = table.to_numpy()[ranks].T
        few = len(table) <= LABELLED
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.hlines(ranks + 1, low, high, color=SKY, linewidth=1.6 if few else 0.5)
        ax.plot(estimates, ranks + 1, "o", color=BLUE, markersize=4 if few else 1.5)
        ax.set(title=plain(title), xlabel="effect, with its 95% interval")
        if few:
            ax.set_yticks(ranks + 1, [plain(name)[:24] for name in table.index], fontsize="small")
        else:
            ax.set_ylabel("rank")
    return figure
