"""The figure of a back-test."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lepage.numerics.types import Bools
from lepage.plots.figure import GREY, Figure, new_figure
from lepage.plots.forecast import time_axis

POINTS = 2000
WIDEST, NARROWER = 3.4, 0.8  # the first line, in points, and each further one


def plot_breaches(
    index: pd.Index, panels: Mapping[str, tuple[float, Mapping[str, Bools]]]
) -> Figure:
    """For each limit and its rate, each model's breaches so far beside the number expected."""
    columns = min(len(panels), 2)
    figure, axes = new_figure(-(-len(panels) // columns), columns, (5.0, 3.0))
    shown = np.unique(np.linspace(0, len(index) - 1, POINTS).astype(int))
    for ax, (limit, (p, models)) in zip(axes, panels.items(), strict=False):
        times, expected = time_axis(ax, index)[shown], p * (shown + 1)
        reach = 2 * np.sqrt(expected * (1 - p))
        band = np.maximum(expected - reach, 0), expected + reach
        ax.fill_between(times, *band, color=GREY, alpha=0.2, linewidth=0, label="expected ± 2 sd")
        for rank, (name, breached) in enumerate(models.items()):
            width = max(WIDEST - NARROWER * rank, 1)  # so that lines which coincide all show
            ax.step(times, np.cumsum(breached)[shown], where="post", label=name, linewidth=width)
        ax.yaxis.get_major_locator().set_params(integer=True)
        ax.set(title=limit, ylabel="breaches so far")
    for ax in axes[len(panels) :]:
        ax.remove()
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, frameon=False, loc="outside upper center", ncols=len(labels))
    return figure
